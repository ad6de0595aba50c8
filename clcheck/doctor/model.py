"""The shape of a snapshot. It is plain JSON data, since users store it and send it around."""

from collections.abc import Iterable
from typing import NamedTuple, NotRequired, TypedDict

from clcheck.doctor.vendors import made_by

VERSION = 1


class SetupProblem(TypedDict):
    kind: str  # a permanent name; docs/troubleshooting.md lists them
    title: str
    evidence: list[str]
    remedy: str
    certain: bool  # if not, it is a possible cause
    driver: str | None  # the library of the one driver that it is about


class KernelTest(TypedDict):
    # ok, skipped, build-failed, suspect, did-nothing, wrong-values, error, crashed or timeout
    outcome: str
    detail: str
    log: str  # the build log, and whatever the driver printed meanwhile


class Device(TypedDict):
    name: str
    type: str
    vendor: str
    driver_version: str
    test: KernelTest | None


class Platform(TypedDict):
    name: str
    version: str
    devices: list[Device]
    error: str | None  # why it lists no device, if it says more than "none found"


class Trial(TypedDict):
    """What one process found on loading one driver or one loader."""

    ended: str  # done, unloadable, not-a-driver, crashed or timeout
    stage: str  # what it was doing last
    error: str | None
    output: str
    platforms: list[Platform]


class Cure(TypedDict):
    """A change after which a failed trial went better: the proof of a cause."""

    kind: str  # variable, cache, rusticl or loader
    change: str  # reads after "With": "LD_PRELOAD unset"
    trial: Trial


class Registration(TypedDict):
    """A driver or a layer as the loader is told of it, and the file that this leads to."""

    library: str
    source: str
    skipped: str | None
    path: str | None  # with symbolic links followed, so that one file has one path
    architecture: str | None  # None if the file is no library of this system
    bits: int | None


class DriverFacts(Registration):
    loaders: list[str]  # the roles of those that meet it
    missing: list[str]  # libraries that it needs, looked for only if it does not load
    trial: Trial | None
    cures: list[Cure]


class LoaderFacts(TypedDict):
    role: str  # system, pyopencl, or given (by --loader, in place of the system's)
    path: str
    kind: str
    api: str | None
    variables: list[str]
    reads_adapters: bool
    shadows: str | None  # the system's own loader, where this one is found before it
    trial: Trial
    cures: list[Cure]


class DeviceNode(TypedDict):
    path: str
    state: str  # ok, denied or absent
    group: str | None


class Gpu(TypedDict):
    name: str
    vendor: str
    kernel_driver: str | None
    nodes: list[str]


class Folder(TypedDict):
    path: str
    source: str  # the variable that chose it, or "default"
    fault: str | None


class LinuxFacts(TypedDict):
    container: str | None
    private_dev: bool  # /dev is not the kernel's
    unit: str | None  # the systemd service that this process belongs to
    gpus: list[Gpu]
    nodes: list[DeviceNode]


class RegistryValue(TypedDict):
    name: str
    number: int | None  # None unless it is a DWORD
    bits: int  # of the processes that see it
    size: NotRequired[int]  # in bytes, as the loader reads it


class Adapter(TypedDict):
    name: str
    vendor: str | None
    key: str
    driver: str | None  # OpenCLDriverName
    driver_wow: str | None  # OpenCLDriverNameWow
    needs_restart: bool
    problem: int  # Device Manager's code


class WindowsFacts(TypedDict):
    bits: int  # of the system
    session: int | None
    elevated: bool
    wine: bool
    adapters: list[Adapter]
    vendors: list[RegistryValue]
    layers: list[RegistryValue]
    mapping_layer: str | None  # the folder of Microsoft's OpenCLOn12 package


class Process(TypedDict):
    system: str  # linux, windows or macos
    release: str
    architecture: str
    bits: int
    user: str
    groups: list[str]


class Interposer(TypedDict):
    kind: str  # layer, preloaded, debugger, tool or options
    name: str
    source: str
    detail: str


class Snapshot(TypedDict):
    version: int
    clcheck: str
    process: Process
    variables: dict[str, str]
    linux: LinuxFacts | None
    windows: WindowsFacts | None
    vendor_folders: list[Folder]
    cache: Folder | None
    pyopencl: str | None  # None if it imports; else the error, or "not installed"
    loaders: list[LoaderFacts]
    drivers: list[DriverFacts]
    hidden_drivers: list[Registration]  # in the usual folder, which a variable has replaced
    other_drivers: list[Registration]  # Windows: what processes of the other bitness get
    layers: list[Registration]
    interposed: list[Interposer]
    problems: list[SetupProblem]
    notes: list[SetupProblem]  # worth knowing, but no fault


class Driver(NamedTuple):
    library: str  # exactly as the loader hands it to the system, stray characters included
    source: str  # the .icd file, variable or registry key that names it
    skipped: str | None = None  # why the loader passes it over


class Diagnosis(NamedTuple):
    problem: SetupProblem
    fault: bool


def diagnosis(
    kind: str,
    title: str,
    evidence: Iterable[str | None],
    remedy: str,
    *,
    certain: bool = True,
    fault: bool = True,
    driver: str | None = None,
) -> Diagnosis:
    lines = [line for text in evidence if text for line in text.split("\n") if line.strip()]
    problem = SetupProblem(
        kind=kind, title=title, evidence=lines, remedy=remedy, certain=certain, driver=driver
    )
    return Diagnosis(problem, fault)


def problems_and_notes(
    diagnoses: Iterable[Diagnosis],
) -> tuple[list[SetupProblem], list[SetupProblem]]:
    """Each in the order found, but certain ones first."""
    ordered = sorted(diagnoses, key=lambda found: not found.problem["certain"])
    return [d.problem for d in ordered if d.fault], [d.problem for d in ordered if not d.fault]


def devices_of(trial: Trial | None) -> dict[str, Device]:
    """By a label that stays the same from one trial or snapshot to the next."""
    devices: dict[str, Device] = {}
    for platform in trial["platforms"] if trial else ():
        for device in platform["devices"]:
            label = name = f"{device['name']} ({platform['name']})"
            count = 1
            while label in devices:
                count += 1
                label = f"{name} #{count}"
            devices[label] = device
    return devices


def outcome_of(device: Device) -> str:
    return device["test"]["outcome"] if device["test"] else "skipped"


def works(device: Device) -> bool:
    return outcome_of(device) in ("ok", "skipped")


def loader_name(loader: LoaderFacts) -> str:
    names = {"system": "the system's loader", "pyopencl": "pyopencl's loader"}
    return names.get(loader["role"], "the given loader")


def trials_of(snapshot: Snapshot) -> list[Trial]:
    drivers = [driver["trial"] for driver in snapshot["drivers"] if driver["trial"]]
    return drivers + [loader["trial"] for loader in snapshot["loaders"]]


def all_devices(snapshot: Snapshot) -> list[Device]:
    """Those that any trial found; a device comes once for each."""
    return [device for trial in trials_of(snapshot) for device in devices_of(trial).values()]


def has_gpu(snapshot: Snapshot, vendor: str | None = None) -> bool:
    return any(
        device["type"] == "GPU"
        and (not vendor or made_by(vendor, f"{device['vendor']} {device['name']}"))
        for device in all_devices(snapshot)
    )


def proof(cure: Cure) -> str:
    """The evidence that a cure gives."""
    devices = devices_of(cure["trial"])
    passed = [label for label, device in devices.items() if outcome_of(device) == "ok"]
    if passed:
        return f"with {cure['change']}, the test kernel runs on {', '.join(passed)}"
    return f"with {cure['change']}, it {'finds ' + ', '.join(devices) if devices else 'loads'}"
