"""Starts the command line, with Python's collector kept out of its way."""

import gc


def run() -> None:
    gc.set_threshold(5_000_000)  # importing and building trees make many objects and no garbage
    from clcheck.call_stack import with_room
    from clcheck.cli import main

    try:
        with_room(main)
    finally:
        gc.freeze()  # or else everything is walked and freed, only for the process to end


if __name__ == "__main__":
    run()
