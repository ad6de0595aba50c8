"""Trying a driver or a loader in a process of its own, where it can crash or hang unharmed."""

import json
import re
from collections import deque
from collections.abc import Mapping
from typing import Any

from clcheck.doctor import probe
from clcheck.doctor.model import KernelTest, Trial
from clcheck.supervision import Supervised

DEFAULT_TIMEOUT = 30.0
_MAX_TEXT = 2000
_MAX_CHUNKS = 4096  # a driver may print without end


def run_trial(arguments: list[str], environment: Mapping[str, str], timeout: float) -> Trial:
    # Only the trial of pyopencl needs the installed packages.
    flags = ["-B"] if arguments == ["pyopencl"] else ["-B", "-S"]
    process = Supervised([*flags, probe.__file__, *arguments], environment)
    process.end_input()
    output = b"".join(deque(process.output(timeout), _MAX_CHUNKS))
    if process.ended == "timeout":
        return _read(output, "timeout", process.cause)
    return _read(output, "crashed", f"the process ended with {process.cause}")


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
