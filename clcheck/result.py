"""Everything that one run found out. Each output format is written from this alone."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from clcheck.findings import Finding, Span

BUILD_STATUSES = ("ok", "warnings", "failed", "suspect", "crashed", "timeout", "skipped")
KERNEL_VERDICTS = ("race-free", "racy", "unknown")
LAUNCH_VERDICTS = ("safe", "faulty", "unknown")
# These only add a note, which leaves the exit status at 0, though some code was not checked.
_SKIP_RULES = (
    "host-type-skipped",
    "not-analysed",
    "unchecked-file",
    "unchecked-kernel",
    "unchecked-launch",
)


class BufferNeed(NamedTuple):
    """What a kernel does with one buffer or `__local` argument."""

    parameter: str
    access: str  # read, write, read-write or none
    elements: str | None  # the least length, as a C expression; None where `reason` says why not
    exact: bool = False  # a shorter buffer is overrun for sure; otherwise it is only sufficient
    reason: str | None = None
    span: Span | None = None  # the access that needs the most, or that depends on data


class Requirement(NamedTuple):
    """Why a contract holds a condition."""

    condition: str | None  # a C expression; None if it has none, as for "must not overlap"
    reason: str
    span: Span | None = None


class Contract(NamedTuple):
    """What a kernel needs from its host."""

    buffers: tuple[BufferNeed, ...] = ()
    requires: tuple[str, ...] = ()  # the conditions of `requirements`
    requirements: tuple[Requirement, ...] = ()


class CheckedLaunch(NamedTuple):
    """One distinct launch, from a recording or from the host's text. An unknown size is None."""

    kernel: str
    count: int  # type: ignore[assignment]
    global_size: tuple[int | None, ...] | None
    local_size: tuple[int | None, ...] | None
    verdict: str  # safe, faulty or unknown
    reason: str | None = None
    program: str | None = None  # None if the launch could not be matched to a kernel
    span: Span | None = None  # where the host enqueues it
    recorded: bool = False


def once_for_each_place(launches: list[CheckedLaunch]) -> list[CheckedLaunch]:
    """A call in a host's text is one launch, however many callers and builds lead to it.

    It has its worst verdict, and the sizes that all agree on. Recorded launches stay as they are.
    """
    order = ("safe", "unknown", "faulty")
    merged: dict[object, CheckedLaunch] = {}
    for at, launch in enumerate(launches):
        key = at if launch.recorded or not launch.span else (launch.kernel, launch.span)
        pair = (merged.get(key, launch), launch)
        matched = next((it.program for it in pair if it.program), None)
        merged[key] = max(pair, key=lambda it: order.index(it.verdict))._replace(
            count=launch.count if launch.recorded else 1,
            global_size=launch.global_size if pair[0].global_size == launch.global_size else None,
            local_size=launch.local_size if pair[0].local_size == launch.local_size else None,
            program=matched,
        )
    return list(merged.values())


class Kernel(NamedTuple):
    name: str
    path: str
    line: int
    variant: str | None = None
    verdict: str | None = None  # from `verify`: race-free, racy or unknown
    reason: str | None = None  # why it is racy or unknown; from `lint`, why the analysis gave up
    assumptions: tuple[str, ...] = ()
    contract: Contract | None = None


class CheckedProgram(NamedTuple):
    name: str
    variant: str | None
    files: tuple[str, ...]  # its sources, and then each header that it included


class Device(NamedTuple):
    id: str  # unique in a result, and readable; `Build.device` and `Finding.devices` hold it
    name: str
    platform: str
    vendor: str
    type: str
    version: str
    driver_version: str
    languages: tuple[str, ...]  # "CL1.2", ...
    extensions: tuple[str, ...]
    features: tuple[str, ...]
    address_bits: int
    # local_memory, constant_memory, constant_args, parameter_size, work_group_size
    limits: dict[str, int]


class KernelResources(NamedTuple):
    """What a driver tells of one built kernel; None where it tells nothing meaningful."""

    name: str
    work_group_size: int | None = None
    local_memory: int | None = None
    private_memory: int | None = None
    registers: int | None = None
    spill_bytes: int | None = None


class Build(NamedTuple):
    program: str
    variant: str | None
    device: str
    status: str
    log: str = ""
    reason: str = ""  # why it is suspect, crashed, timed out or was skipped
    stage: str = ""  # how far it got
    stderr: str = ""
    options: str = ""
    source_hash: str = ""
    seconds: float = 0.0
    debug: bool = False  # the extra build of --debug
    kernels: tuple[KernelResources, ...] = ()
    findings: tuple[Finding, ...] = ()  # its own; `Result.findings` holds them merged


class Excerpt(NamedTuple):
    """The part of a source file that a stored result carries to other machines."""

    digest: str  # of the whole text, whatever its line ends
    lines: dict[int, str]  # by line number


class Change(NamedTuple):
    """One difference from an earlier result."""

    effect: str  # new, mended, changed, or unchecked for a fault that this run did not look for
    subject: Finding | Build | Kernel
    detail: str = ""


def _any_file(path: str) -> bool:
    return True


@dataclass
class Result:
    findings: list[Finding] = field(default_factory=list)
    programs: list[CheckedProgram] = field(default_factory=list)
    kernels: list[Kernel] = field(default_factory=list)
    launches: list[CheckedLaunch] = field(default_factory=list)
    builds: list[Build] = field(default_factory=list)
    devices: list[Device] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)  # by path: text that is not on this disk
    doctor: dict[str, Any] | None = None  # a snapshot, when a build found no device
    failure: str | None = None  # why part of the job could not be done
    baselined: int = 0  # how many findings the baseline hid
    fixed: int = 0  # how many findings --fix mended; they are no longer in `findings`
    shards: list[tuple[int, int]] = field(default_factory=list)  # each K and N of --shard
    # By path, in a result that was read from JSON. The files on this disk are then never opened.
    excerpts: dict[str, Excerpt] | None = None
    changes: list[Change] | None = None  # with `report --since`; the exit status follows them
    # Whether a file is the project's own (`project/ownership.py`). `Plan.finish` sets it.
    owns: Callable[[str], bool] = field(default=_any_file, compare=False, repr=False)
    configuration: set[str] = field(default_factory=set, compare=False)  # its files

    @property
    def inputs(self) -> set[str]:
        """The files that the run read."""
        checked = {path for program in self.programs for path in program.files}
        return checked | self.configuration | {finding.span.path for finding in self.findings}

    @property
    def unchecked(self) -> list[str]:
        """A sentence for each thing that was left out, and so may have faults with no finding."""
        skips = [item for item in self.findings if item.rule in _SKIP_RULES]
        said = [f"{item.span.path}:{item.span.line}: {item.message}" for item in skips]
        if not any(item.rule == "not-analysed" for item in skips):  # it is off, or suppressed
            gave_up = (kernel for kernel in self.kernels if kernel.reason and not kernel.verdict)
            said += (f"{it.path}: kernel `{it.name}`, {it.reason}" for it in gave_up)
        skipped = (build for build in self.builds if build.status == "skipped")
        said += (f"{it.program} was not built on {it.device}: {it.reason}" for it in skipped)
        if self.failure:
            said.append(self.failure)
        elif not (self.kernels or self.builds):
            said.append("there is no kernel")
        return said

    @property
    def clean(self) -> bool:
        """Whether everything was checked, and no error or warning was found."""
        return self.exit_status == 0 and not self.unchecked

    def news(self) -> "Result":
        """The findings, builds and verdicts that `changes` calls new."""
        new = [change.subject for change in self.changes or () if change.effect == "new"]
        return Result(
            findings=[subject for subject in new if isinstance(subject, Finding)],
            kernels=[subject for subject in new if isinstance(subject, Kernel)],
            builds=[subject for subject in new if isinstance(subject, Build)],
        )

    @property
    def exit_status(self) -> int:
        if self.failure:
            return 2
        if self.changes is not None:
            return self.news().exit_status
        wrong = (
            any(finding.severity != "note" for finding in self.findings)
            or any(build.status not in ("ok", "warnings", "skipped") for build in self.builds)
            or any(kernel.verdict in ("racy", "unknown") for kernel in self.kernels)
        )
        return int(wrong)
