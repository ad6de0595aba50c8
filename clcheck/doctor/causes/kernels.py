"""Why the test kernel fails, and what stands between a program and its driver."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from clcheck.doctor import variables
from clcheck.doctor.causes.drivers import CACHE_REMEDY, describe_cache
from clcheck.doctor.model import (
    Cure,
    Diagnosis,
    Interposer,
    KernelTest,
    Snapshot,
    Trial,
    devices_of,
    diagnosis,
    loader_name,
    outcome_of,
    proof,
    works,
)

_SYMPTOMS = {
    "build-failed": "A correct kernel does not build",
    "suspect": "A build prints an error but returns success",
    "did-nothing": "A kernel builds with success but does nothing",
    "wrong-values": "A kernel computes wrong values",
    "error": "A kernel cannot be run",
    "crashed": "Building or running a kernel crashes",
    "timeout": "Building or running a kernel hangs",
}
_INTERPOSED = {
    "layer": "A layer sits between programs and the drivers",
    "preloaded": "A library is injected into this process",
    "debugger": "A debugger or tracer is attached",
    "tool": "This process runs under a profiler or debugger",
    "options": "A variable adds options to builds",
}


@dataclass
class _Failure:
    test: KernelTest
    driver: str | None
    ways: list[str] = field(default_factory=list)
    cure: Cure | None = None


def diagnose(snapshot: Snapshot) -> Iterator[Diagnosis]:
    attempts: list[tuple[str, str | None, Trial, list[Cure]]] = [
        *(
            ("straight on the driver", driver["library"], driver["trial"], driver["cures"])
            for driver in snapshot["drivers"]
            if driver["trial"]
        ),
        *(
            (f"through {loader_name(loader)}", None, loader["trial"], loader["cures"])
            for loader in snapshot["loaders"]
        ),
    ]
    failures: dict[str, _Failure] = {}
    passes: dict[str, list[str]] = {}
    for way, library, trial, cures in attempts:
        for label, device in devices_of(trial).items():
            if outcome_of(device) == "ok":
                passes.setdefault(label, []).append(way)
            elif device["test"] and not works(device):
                failure = failures.setdefault(label, _Failure(device["test"], library))
                failure.ways.append(way)
                failure.cure = failure.cure or next((c for c in cures if _heals(c, label)), None)
    for label, failure in failures.items():
        yield from _explain(snapshot, label, failure, passes.get(label, []))
    for kind, title in _INTERPOSED.items():
        if found := [describe(each) for each in snapshot["interposed"] if each["kind"] == kind]:
            remedy = "If a program fails only here, compare a snapshot with one taken without it."
            yield diagnosis(f"interposed-{kind}", title, found, remedy, fault=False)


def _heals(cure: Cure, label: str) -> bool:
    """Whether a failing device works after the change, or is gone with the tool that made it."""
    device = devices_of(cure["trial"]).get(label)
    return device is None or outcome_of(device) == "ok"


def describe(interposer: Interposer) -> str:
    detail = f"; {interposer['detail']}" if interposer["detail"] else ""
    return f"{interposer['name']} ({interposer['source']}{detail})"


def _explain(
    snapshot: Snapshot, label: str, failure: _Failure, passes: list[str]
) -> Iterator[Diagnosis]:
    test, cure = failure.test, failure.cure
    title = f"{_SYMPTOMS[test['outcome']]} on {label}"
    evidence = [
        test["detail"],
        test["log"],
        f"it fails {' and '.join(dict.fromkeys(failure.ways))}",
        f"it works {' and '.join(dict.fromkeys(passes))}" if passes else None,
    ]
    remedy = "The kernel is trivial, so the fault is not in yours. Update or reinstall the driver."
    cache = snapshot["cache"]
    # Where nothing is writable, no trial can prove that the cache is to blame.
    if cache and cache["fault"] and (cure["kind"] == "cache" if cure else not passes):
        yield diagnosis(
            "unwritable-cache",
            f"A cache folder that is not writable breaks kernels on {label}",
            [describe_cache(cache), proof(cure) if cure else None],
            CACHE_REMEDY,
            certain=cure is not None,
            driver=failure.driver,
        )
        remedy = CACHE_REMEDY if cure else f"{CACHE_REMEDY} Failing that, update the driver."
    elif cure:
        names = tuple(cure["change"].removesuffix(" unset").split(" and "))
        evidence += [*variables.settings(snapshot["variables"], names), proof(cure)]
        remedy = f"Run with {cure['change']}. "
        remedy += "If a profiler or debugger brings this, update it or turn off its OpenCL support."
    elif test["outcome"] == "timeout":
        remedy = f"If the machine is only slow, raise --timeout. {remedy}"
    yield diagnosis("kernel-fails", title, evidence, remedy, driver=failure.driver)
    # The trials have ruled out the tools that a variable loads, and ran without the debugger.
    suspects = [
        describe(each)
        for each in snapshot["interposed"]
        if each["source"] not in snapshot["variables"]
    ] + [
        f"{loader['path']} (in the loader's place)"
        for loader in snapshot["loaders"]
        if loader["kind"] == "other" and f"through {loader_name(loader)}" in failure.ways
    ]
    if suspects and not cure:
        yield diagnosis(
            "interposer-suspected",
            f"Something interposed breaks kernels on {label}",
            suspects,
            "Save a snapshot with it and one without it, and run `clcheck doctor --compare`.",
            certain=False,
            driver=failure.driver,
        )
