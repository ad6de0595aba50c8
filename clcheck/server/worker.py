"""Checks run in a process of their own.

A check of a long file cannot be interrupted, and completion must not wait for it. The two processes
exchange pickles over the worker's standard input and output, and the worker ends with its input.
"""

import asyncio
import gc
import os
import pickle
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any


class WorkerFailure(Exception):
    """The worker raised an exception or died. The message is for the log."""


class Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._thread = ThreadPoolExecutor(1)  # so calls go one at a time, and in order

    def start(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            # With -P, no file of the project that is open can stand in for a module.
            command = [sys.executable, "-P", "-m", __name__]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return self._process

    async def call(self, overlay: dict[str, str], method: str, *arguments: object) -> Any:
        """Run a method of the worker's `Checker`, with this unsaved text."""
        request = pickle.dumps((overlay, method, arguments))
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._ask, request)

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()

    def _ask(self, request: bytes) -> Any:
        process = self.start()
        assert process.stdin and process.stdout
        try:
            process.stdin.write(request)
            process.stdin.flush()
            failure, answer = pickle.load(process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self.stop()
            failure, answer = f"the checking process ended with status {process.returncode}", None
        if failure:
            raise WorkerFailure(failure)
        return answer


def _serve() -> None:
    from clcheck.server.checker import Checker

    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a stray print must not garble an answer
    gc.set_threshold(5_000_000)  # the server asks for a collection when the user rests
    checker = Checker()
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        while True:
            overlay, method, arguments = pickle.load(sys.stdin.buffer)
            checker.overlay.clear()
            checker.overlay.update(overlay)
            try:
                answer = pickle.dumps((None, getattr(checker, method)(*arguments)))
            except Exception:
                answer = pickle.dumps((traceback.format_exc(), None))
                checker.restart()
            answers.write(answer)
            answers.flush()


if __name__ == "__main__":
    _serve()
