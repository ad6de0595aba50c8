"""What is said of the parts of a recording that are stale, or that cannot be checked."""

from collections.abc import Iterable

from clcheck.catalogue import finding
from clcheck.findings import Finding, Note, Span
from clcheck.project.launches import HostUse, known_sizes
from clcheck.recording.model import OpaqueProgram
from clcheck.result import CheckedLaunch

_RECORD_AGAIN = "record the run again, with `clcheck run --save {} -- COMMAND`"
_MOST_NAMED = 5


class Notices:
    """`home` is always the recording's own place."""

    def __init__(self) -> None:
        self.skipped: list[CheckedLaunch] = []
        self._findings: list[Finding] = []
        self._changed_hosts: set[tuple[str, Span]] = set()
        self._built: dict[tuple[str, str], None] = {}  # a file and a kernel
        self._launched: set[tuple[str, str]] = set()

    def findings(self, *, linted: bool) -> list[Finding]:
        if linted:
            return self._findings + self._never_launched()
        return [item for item in self._findings if item.family == "setup"]

    def skip(self, host: HostUse, reason: str) -> None:
        for launch in host.launches:
            if launch.enqueued:
                sizes = known_sizes(launch.global_size), known_sizes(launch.local_size)
                entry = CheckedLaunch(launch.kernel, launch.times, *sizes, "unknown", reason)
                self.skipped.append(entry._replace(span=launch.span, recorded=True))

    # Staleness

    def _stale(self, span: Span, message: str, home: Span, severity: str = "warning") -> None:
        stale = finding("stale-recording", span, message, _RECORD_AGAIN.format(home.path))
        self._findings.append(stale._replace(severity=severity))

    def file_gone(self, path: str, host: HostUse, home: Span) -> None:
        self._stale(home, f"{path} is gone, so its recorded launches are not checked", home)
        self.skip(host, f"the recording is stale: {path} is gone")

    def template_changed(self, path: str, home: Span) -> None:
        message = "the recording cannot follow this file's change, so the old text is checked"
        self._stale(Span(path), message, home)

    def kernel_changed(self, change: str, host: HostUse, span: Span, home: Span) -> None:
        self._stale(span, f"{change}, so its recorded launches are not checked", home)
        self.skip(host, f"the recording is stale: {change}")

    def host_changed(self, launch: Span, home: Span) -> None:
        if (launch.path, home) not in self._changed_hosts:
            self._changed_hosts.add((launch.path, home))
            message = "this file has changed since it was recorded, so its launches may differ now"
            self._stale(launch, message, home, "note")

    # What cannot be checked

    def gap(self, what: str, home: Span) -> None:
        self._findings.append(finding("unchecked-launch", home, f"not recorded: {what}"))

    def opaque(self, program: OpaqueProgram, home: Span) -> None:
        launches = program.host.launches
        kernels = sorted({launch.kernel for launch in launches if launch.enqueued})
        having = f" with {_listed(kernels)}" if kernels else ""
        message = f"a program{having} is not checked: {program.reason}"
        help = "have the application build it from source" * ("binary" in program.reason)
        self._findings.append(finding("unchecked-launch", program.span or home, message, help))
        self.skip(program.host, f"its program is not checked: {program.reason}")
        failures = [(it.call, it.error, it.span) for it in program.host.failures]
        failures += [
            (f"the launch of `{it.kernel}`", it.error, it.span) for it in launches if it.error
        ]
        for call, error, span in failures:
            self._findings.append(
                finding("failed-call", span or home, f"{call} failed with {error}")
            )

    def built(self, path: str, kernels: Iterable[str], host: HostUse) -> None:
        self._built |= dict.fromkeys((path, kernel) for kernel in kernels)
        self._launched |= {(path, launch.kernel) for launch in host.launches if launch.enqueued}

    def _never_launched(self) -> list[Finding]:
        idle = sorted(self._built.keys() - self._launched)
        if not idle:
            return []
        names = list(dict.fromkeys(kernel for _, kernel in idle))
        first, *others = dict.fromkeys(path for path, _ in idle)
        verb, them = ("is", "it") if len(names) == 1 else ("are", "them")
        message = f"{_listed(names)} {verb} not judged: the run built but never launched {them}"
        help = "record a run that does, or lint without the recording"
        notes = tuple(Note("some are in this file", Span(path)) for path in others[:_MOST_NAMED])
        return [finding("unchecked-launch", Span(first), message, help, notes)]


def _listed(kernels: list[str]) -> str:
    names = [f"`{name}`" for name in kernels[:_MOST_NAMED]]
    names += [f"{len(kernels) - _MOST_NAMED} more"] * (len(kernels) > _MOST_NAMED)
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
