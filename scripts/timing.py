"""Running commands for the benchmarks."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

CLCHECK = str(Path(sys.executable).with_name("clcheck"))
Command = Sequence[str | Path]


class Cost(NamedTuple):
    seconds: float
    cpu: float
    mebibytes: int  # the peak of the largest process
    each: Sequence[float] = ()  # the processor time of each command, in the last run

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.mebibytes} MiB"


def _run(command: Command, folder: Path) -> resource.struct_rusage:
    process = subprocess.Popen(command, cwd=folder, stdout=DEVNULL, stderr=PIPE)
    assert process.stderr
    crashed = b"Traceback" in process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if crashed or process.returncode not in (0, 1):  # such a run is quick, and proves nothing
        sys.exit(f"exit status {process.returncode} from: {' '.join(map(str, command))[:300]}")
    return usage


def cost(commands: Sequence[Command], folder: Path, runs: int = 1) -> Cost:
    """The median of some runs of all the commands, two at a time."""
    found = []
    for _ in range(runs):
        started = time.perf_counter()
        with ThreadPoolExecutor(2) as pool:
            usages = list(pool.map(lambda command: _run(command, folder), commands))
        each = [usage.ru_utime + usage.ru_stime for usage in usages]
        peak = max(usage.ru_maxrss for usage in usages) >> 10
        found.append((time.perf_counter() - started, sum(each), peak))
    seconds, cpu, peak = (median(column) for column in zip(*found, strict=True))
    return Cost(seconds, cpu, int(peak), each)
