"""Starts and ends the command line, with Python's memory management kept out of its way."""

import atexit
import gc
import os
import sys
from contextlib import suppress


def run() -> None:
    gc.set_threshold(5_000_000)  # importing and building trees make many objects and no garbage
    status: list[int] = []
    atexit.register(_leave, status)  # before all other handlers, so that it runs after them
    from clcheck.call_stack import with_room
    from clcheck.cli import main

    try:
        with_room(main)
    except SystemExit as end:
        status += [end.code] if isinstance(end.code, int) else []
        raise
    finally:
        gc.freeze()  # or else everything is walked, only for the process to end


def _leave(status: list[int]) -> None:
    """End the process without freeing each object first. Python reports a stream that fails."""
    if status:
        with suppress(OSError, ValueError):
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(status[0])


if __name__ == "__main__":
    run()
