"""A Python script in a process of its own, where a driver can crash or hang and harm nothing."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO

GRACE_SECONDS = 2.0


class Supervised:
    """`ended` is "running", "timeout" or "exited"; `cause` says the last two in words."""

    def __init__(
        self,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        *,
        stderr: IO[bytes] | None = None,
        own_session: bool = False,
    ) -> None:
        """Without `stderr`, that goes with the output. In its `own_session`, the process is ended
        together with the linkers that it runs, but Ctrl-C does not reach it."""
        self.ended, self.cause = "running", ""
        self._own_session = own_session and sys.platform != "win32"
        self._process = subprocess.Popen(
            [sys.executable, "-P", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr or subprocess.STDOUT,
            env=environment,
            start_new_session=self._own_session,
        )
        self._chunks: SimpleQueue[bytes | None] = SimpleQueue()  # None follows the last
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        threading.Thread(target=self._await_exit, daemon=True).start()

    def send(self, data: bytes) -> None:
        """In the background, since a process that hangs would hold up the writer too."""
        threading.Thread(target=self._write, args=(data,), daemon=True).start()

    def end_input(self) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()

    def output(self, timeout: float) -> Iterator[bytes]:
        """What the process prints, until it exits or its time is up and it is killed."""
        deadline = time.monotonic() + timeout
        with suppress(Empty):
            while (left := deadline - time.monotonic()) > 0:
                chunk = self._chunks.get(timeout=min(left, threading.TIMEOUT_MAX))
                if chunk is None:
                    self.ended, self.cause = "exited", _exit_cause(self._process.returncode)
                    return
                yield chunk
        if (status := self._process.returncode) is not None:  # only a helper of its is left
            self.ended, self.cause = "exited", _exit_cause(status)
        else:
            self.ended, self.cause = "timeout", f"no answer within {timeout:g} s"
            self.close()

    def kill(self) -> None:
        if self._process.returncode is None:
            with suppress(OSError):
                if sys.platform != "win32" and self._own_session:
                    os.killpg(self._process.pid, signal.SIGKILL)
                else:
                    self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(subprocess.TimeoutExpired):  # one stuck in the kernel cannot be killed
            self._process.wait(GRACE_SECONDS)
            self.end_input()

    def _write(self, data: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # it has died, which reading finds out
            self._process.stdin.write(data)
            self._process.stdin.flush()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            while chunk := os.read(pipe.fileno(), 8192):
                if self.ended == "running":
                    self._chunks.put(chunk)

    def _await_exit(self) -> None:
        # Not for the pipe's end, which a driver's helper or a crash reporter may hold off for ever.
        self._process.wait()
        self._reader.join(GRACE_SECONDS)
        self._chunks.put(None)


def _exit_cause(status: int) -> str:
    if status < 0:
        with suppress(ValueError):
            return f"{signal.Signals(-status).name}, signal {-status}"
    return f"exit status 0x{status:08X}" if status > 255 else f"exit status {status}"
