"""Runs the command as a shell would: on our terminal, with our files and our signals."""

import os
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from types import FrameType

from clcheck.errors import ClcheckError

# A terminal sends the first two to the command as well as to us.
_SIGNALS = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_GRACE_SECONDS = 1.0


def run_command(command: Sequence[str], variables: dict[str, str]) -> int:
    """Its exit status, or minus the signal that ended it. We outlive it, to check its log."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, frame: FrameType | None) -> None:
        if child is None:
            early.append(number)
        elif signal.Signals(number).name not in _SIGNALS[:2]:
            child.send_signal(number)
        elif not _in_foreground():
            # It may have gone to our whole group, and a second one would cut the clean-up short.
            timer = threading.Timer(_GRACE_SECONDS, child.send_signal, [number])
            timer.daemon = True
            timer.start()

    numbers = [getattr(signal, name) for name in _SIGNALS if hasattr(signal, name)]
    if threading.current_thread() is not threading.main_thread():
        numbers = []  # only the main thread may set handlers
    # One that is ignored, as under `nohup`, stays so for the command.
    before = {
        n: signal.signal(n, pass_on) for n in numbers if signal.getsignal(n) != signal.SIG_IGN
    }
    try:
        try:
            child = subprocess.Popen(command, env=variables, close_fds=False)
        except OSError as error:
            raise ClcheckError(f"cannot run {command[0]}: {error.strerror}") from error
        for number in early:
            child.send_signal(number)
        return child.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _in_foreground() -> bool:
    if os.name == "nt":  # a console interrupts all of its processes
        return True
    with suppress(OSError), open(os.ctermid(), "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def describe_status(status: int) -> str:
    if status > 0:
        return f"exited with status {status}"
    with suppress(ValueError):
        return f"was ended by {signal.Signals(-status).name}"
    return f"was ended by signal {-status}"
