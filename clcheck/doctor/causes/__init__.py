"""From the facts of a snapshot to its problems. Nothing here looks at the machine."""

from collections.abc import Iterator

from clcheck.doctor.causes import drivers, kernels, linux, loaders, windows
from clcheck.doctor.model import Diagnosis, Snapshot


def diagnose(snapshot: Snapshot) -> Iterator[Diagnosis]:
    yield from drivers.diagnose(snapshot)
    if snapshot["linux"]:
        yield from linux.diagnose(snapshot, snapshot["linux"])
    if snapshot["windows"]:
        yield from windows.diagnose(snapshot, snapshot["windows"])
    yield from loaders.diagnose(snapshot)
    yield from kernels.diagnose(snapshot)
