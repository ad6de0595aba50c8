"""Trying a driver or a loader in a process of its own, where it can crash or hang unharmed."""

import json
import re
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, Any

from clcheck.doctor import probe
from clcheck.doctor.model import KernelTest, Trial

DEFAULT_TIMEOUT = 30.0
_GRACE = 2.0
_MAX_TEXT = 2000
_MAX_CHUNKS = 4096  # a driver may print without end


def run_trial(arguments: list[str], environment: Mapping[str, str], timeout: float) -> Trial:
    # Only the trial of pyopencl needs the installed packages.
    flags = ["-B", "-P"] if arguments == ["pyopencl"] else ["-B", "-P", "-S"]
    process = subprocess.Popen(
        [sys.executable, *flags, probe.__file__, *arguments],
        bufsize=0,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
    )
    # Wait for the process and not for the pipe, which a driver's helper or a crash reporter may
    # hold open for ever.
    chunks: deque[bytes] = deque(maxlen=_MAX_CHUNKS)
    reader = threading.Thread(target=_collect, args=(process.stdout, chunks), daemon=True)
    reader.start()
    try:
        ended, cause = "crashed", _describe_exit(process.wait(timeout))
    except subprocess.TimeoutExpired:
        process.kill()
        ended, cause = "timeout", f"no answer within {timeout:g} s"
        with suppress(subprocess.TimeoutExpired):  # one stuck in the kernel cannot be killed
            process.wait(_GRACE)
    reader.join(_GRACE)
    return _read(b"".join(chunks.copy()), ended, cause)


def _collect(pipe: IO[bytes], chunks: deque[bytes]) -> None:
    with pipe:
        while chunk := pipe.read(8192):
            chunks.append(chunk)


def _describe_exit(status: int) -> str:
    if status < 0:
        return f"the process was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"the process ended with status {f'0x{status:08X}' if status > 255 else status}"


def _read(output: bytes, ended: str, cause: str) -> Trial:
    """The last report in `output`. `ended` and `cause` apply if the probe did not finish."""
    text = output.decode(errors="replace").replace("\r\n", "\n")
    general, *parts = text.split(probe.MARK)
    state: dict[str, Any] = {"ended": None, "stage": "starting", "platforms": []}
    printed: dict[int, str] = {}
    for part in parts:
        line, _, after = part.partition("\n")
        try:
            state = json.loads(line)
        except ValueError:  # cut short by a crash
            continue
        if state.get("testing") is None:
            general += after
        else:
            printed[state["testing"]] = printed.get(state["testing"], "") + after
    if state["ended"]:
        ended, cause = state["ended"], state["error"]
    devices = [device for platform in state["platforms"] for device in platform["devices"]]
    for index, after in printed.items():
        test = devices[index]["test"] or KernelTest(outcome=ended, detail=cause, log="")
        test["log"] = _shorten(f"{test['log']}\n{after}")
        if test["outcome"] == "ok" and re.search(r"\berror ?:", test["log"], re.IGNORECASE):
            test["outcome"] = "suspect"
            test["detail"] = "the values are right, but the build printed an error"
        devices[index]["test"] = test
    return Trial(
        ended=ended,
        stage=state["stage"],
        error=cause,
        output=_shorten(general),
        platforms=state["platforms"],
    )


def _shorten(text: str) -> str:
    text = text.strip()
    half = _MAX_TEXT // 2
    return text if len(text) <= _MAX_TEXT else f"{text[:half]}\n[...]\n{text[-half:]}"
