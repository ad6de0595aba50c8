"""Which devices differ between two snapshots, and what explains it."""

from collections.abc import Iterator
from typing import NamedTuple, TypedDict

from clcheck.doctor import variables
from clcheck.doctor.causes import OF_GPUS, SYMPTOM
from clcheck.doctor.causes.kernels import describe
from clcheck.doctor.model import (
    VERSION,
    Diagnosis,
    DriverFacts,
    SetupProblem,
    Snapshot,
    devices_of,
    diagnosis,
    loader_name,
    outcome_of,
    problems_and_notes,
)
from clcheck.doctor.snapshot import load_snapshot
from clcheck.doctor.vendors import family, made_by
from clcheck.errors import ClcheckError

# Problems that are not about one driver, but take devices away.
_GENERAL = {"no-loader", "unloadable-loader", "loader-fails", "driver-crashes", "driver-hangs"}


class SnapshotDifference(TypedDict):
    what: str
    a: str | None
    b: str | None


class SnapshotComparison(TypedDict):
    version: int
    a: str
    b: str
    devices: list[SnapshotDifference]  # with the outcome of the test kernel; None if it is absent
    differences: list[SnapshotDifference]  # in the circumstances
    problems: list[SetupProblem]


class _Side(NamedTuple):
    name: str
    snapshot: Snapshot
    devices: dict[str, dict[str, str]]  # the outcome for each device, by the loader's role
    facts: dict[str, str]


def compare_files(path_a: str, path_b: str) -> SnapshotComparison:
    try:
        return compare(path_a, load_snapshot(path_a), path_b, load_snapshot(path_b))
    except (KeyError, TypeError, AttributeError) as error:
        raise ClcheckError(f"{path_a} or {path_b} is a damaged snapshot: {error!r}") from error


def compare(
    name_a: str, snapshot_a: Snapshot, name_b: str, snapshot_b: Snapshot
) -> SnapshotComparison:
    a, b = _side(name_a, snapshot_a), _side(name_b, snapshot_b)
    differences = [
        SnapshotDifference(what=what, a=a.facts.get(what), b=b.facts.get(what))
        for what in a.facts | b.facts
        if a.facts.get(what) != b.facts.get(what)
    ]
    # pyopencl's loader counts only if both have one.
    roles = ["system", *({"pyopencl"} & a.devices.keys() & b.devices.keys())]
    changed: dict[tuple[str, str | None, str | None], list[str]] = {}
    for role in roles:
        here, there = a.devices.get(role, {}), b.devices.get(role, {})
        for label in here | there:
            if here.get(label) != there.get(label):
                changed.setdefault((label, here.get(label), there.get(label)), []).append(role)
    devices, diagnoses = [], []
    for (label, in_a, in_b), where in changed.items():
        only = "pyopencl's" if where == ["pyopencl"] else "the system's"
        what = label if where == roles else f"{label}, through {only} loader"
        devices.append(SnapshotDifference(what=what, a=in_a, b=in_b))
        a_is_better = in_b is None or in_a == "ok"
        better, worse, outcome = (a, b, in_b) if a_is_better else (b, a, in_a)
        diagnoses.append(_explain(label, what, outcome, better, worse))
    return SnapshotComparison(
        version=VERSION,
        a=name_a,
        b=name_b,
        devices=devices,
        differences=differences,
        problems=problems_and_notes(diagnoses)[0],
    )


def _side(name: str, snapshot: Snapshot) -> _Side:
    devices = {
        loader["role"].replace("given", "system"): {
            label: outcome_of(device) for label, device in devices_of(loader["trial"]).items()
        }
        for loader in snapshot["loaders"]
    }
    return _Side(name, snapshot, devices, dict(_facts(snapshot)))


def _facts(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    process, linux, windows = snapshot["process"], snapshot["linux"], snapshot["windows"]
    yield "system", f"{process['system']} {process['release']}"
    yield "process", process["architecture"]
    yield "user", process["user"]
    yield "groups", ", ".join(process["groups"])
    if windows:
        yield "session", str(windows["session"])
        yield "elevated", "yes" if windows["elevated"] else "no"
        for adapter in windows["adapters"]:
            yield f"adapter {adapter['name']}", "present"
    if linux:
        yield "container", linux["container"] or "none"
        yield "service", linux["unit"] or "none"
        yield "/dev", "private" if linux["private_dev"] else "the kernel's"
        for node in linux["nodes"]:
            yield node["path"], node["state"]
    if cache := snapshot["cache"]:
        yield "cache folder", cache["fault"] or "writable"
    for loader in snapshot["loaders"]:
        yield loader_name(loader), f"{loader['path']} (OpenCL {loader['api'] or 'unknown'})"
    for driver in snapshot["drivers"]:
        versions = {device["driver_version"] for device in devices_of(driver["trial"]).values()}
        state = driver["skipped"] or ", ".join(sorted(versions)) or "no device"
        yield f"driver {driver['library'] or driver['source']}", state
    yield from snapshot["variables"].items()
    for interposer in snapshot["interposed"]:
        if interposer["source"] not in snapshot["variables"]:
            yield f"{interposer['kind']} {interposer['name']}", interposer["source"]


def _explain(label: str, what: str, outcome: str | None, better: _Side, worse: _Side) -> Diagnosis:
    driver = next((d for d in better.snapshot["drivers"] if label in devices_of(d["trial"])), None)
    known = [*better.snapshot["problems"], *better.snapshot["notes"]]
    if _differs("process", better, worse):  # with two bitnesses, each side has this problem
        known = [problem for problem in known if problem["kind"] != "other-bitness-only"]
    new = [p for p in (*worse.snapshot["problems"], *worse.snapshot["notes"]) if p not in known]
    interposed = [
        f"only in {side.name}: {describe(each)}"
        for side, other in ((worse, better), (better, worse))
        for each in side.snapshot["interposed"]
        if each not in other.snapshot["interposed"]
    ]
    if outcome is None:
        kind, title = "device-missing", f"{what} is in {better.name} but not in {worse.name}"
        causes = [problem for problem in new if _takes_away(problem, label, driver, better)]
        if not any(cause["driver"] for cause in causes):
            causes = [*_unregistered(driver, better, worse), *causes]
    else:
        kind, title = "device-differs", f"{what} fails the test kernel in {worse.name}"
        causes = [problem for problem in new if problem["title"].endswith(f" on {label}")]
    causes.sort(key=lambda cause: (cause["kind"] == SYMPTOM, not cause["certain"]))
    evidence = []
    for cause in causes:
        evidence.append(
            f"{'because' if cause['certain'] else 'possibly because'}: {cause['title']}"
        )
        evidence += [f"  {line}" for line in cause["evidence"]]
    if all(cause["kind"] == SYMPTOM for cause in causes):
        suspects = [what for what in better.facts | worse.facts if _differs(what, better, worse)]
        evidence.append(
            f"no cause is proven; it may be one of these, which differ: {', '.join(suspects)}"
            if suspects
            else "nothing else that the doctor records differs"
        )
        remedy = "Make the two runs alike, one step at a time, and take the snapshot again."
    else:
        remedy = causes[0]["remedy"]
    return diagnosis(
        kind,
        title,
        evidence + interposed,
        remedy,
        driver=driver["library"] if driver else None,
    )


def _differs(what: str, a: _Side, b: _Side) -> bool:
    return a.facts.get(what) != b.facts.get(what) and not what.startswith("driver ")


def _takes_away(
    problem: SetupProblem, label: str, driver: DriverFacts | None, better: _Side
) -> bool:
    if problem["kind"] in _GENERAL:
        return True
    if problem["driver"]:
        own = driver and family(problem["driver"]) == family(driver["library"])
        return bool(own) and problem["kind"] not in ("listed-twice", "kernel-fails")
    if driver and problem["kind"] in ("elevated", "bad-icd-file"):
        return any(driver["source"] in line for line in (problem["title"], *problem["evidence"]))
    if problem["kind"] not in OF_GPUS:
        return False
    device = next(
        found[label]
        for loader in better.snapshot["loaders"]
        if label in (found := devices_of(loader["trial"]))
    )
    # A problem that names a maker is about that maker's GPU alone.
    text = " ".join((problem["title"], *problem["evidence"]))
    named = [vendor for vendor in ("NVIDIA", "AMD", "Intel") if made_by(vendor, text)]
    fits = not named or any(made_by(vendor, f"{device['vendor']} {label}") for vendor in named)
    return device["type"] == "GPU" and fits


def _unregistered(
    driver: DriverFacts | None, better: _Side, worse: _Side
) -> Iterator[SetupProblem]:
    if driver is None:
        return
    if any(family(d["library"]) == family(driver["library"]) for d in worse.snapshot["drivers"]):
        return
    steering = [
        f"{what}: {better.facts.get(what, 'unset')} in {better.name}, "
        f"{worse.facts.get(what, 'unset')} in {worse.name}"
        for what in (*variables.SEARCH, "process", "container")
        if _differs(what, better, worse)
    ]
    yield diagnosis(
        "no-driver",
        f"The search in {worse.name} never meets the driver {driver['library']}",
        [f"in {better.name}, {driver['source']} names it", *steering],
        f"Give it the setting of {better.name}, or register the driver for the whole system."
        if steering
        else "Install and register the driver there too.",
    ).problem
