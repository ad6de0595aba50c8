"""From the facts of a snapshot to its problems. Nothing here looks at the machine."""

from collections.abc import Iterator

from clcheck.doctor.causes import drivers, kernels, linux, loaders, windows
from clcheck.doctor.model import Diagnosis, Snapshot

# Kinds of problem that keep a GPU from its driver.
OF_GPUS = {"device-access", "container", "private-devices", "no-device-node", "no-kernel-driver"}
OF_GPUS |= {"session-0", "adapter-not-working", "gpu-without-driver"}
SYMPTOM = "driver-without-device"


def diagnose(snapshot: Snapshot) -> list[Diagnosis]:
    found = list(_all(snapshot))
    if any(d.fault and d.problem["certain"] and d.problem["kind"] in OF_GPUS for d in found):
        return [d._replace(fault=False) if d.problem["kind"] == SYMPTOM else d for d in found]
    return found


def _all(snapshot: Snapshot) -> Iterator[Diagnosis]:
    yield from drivers.diagnose(snapshot)
    if snapshot["linux"]:
        yield from linux.diagnose(snapshot, snapshot["linux"])
    if snapshot["windows"]:
        yield from windows.diagnose(snapshot, snapshot["windows"])
    yield from loaders.diagnose(snapshot)
    yield from kernels.diagnose(snapshot)
