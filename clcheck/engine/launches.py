"""Runs the rules on what a host does with a program, and gives each launch its verdict."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from clcheck.checks.launch.calls import AFTER_OTHERS, KernelCall, kernels_by_name
from clcheck.checks.registry import Context
from clcheck.findings import Finding, Note, Span
from clcheck.project.launches import FailedCall, Hazard, HostUse, KernelRequest, Sizes
from clcheck.project.policy import stops_reading
from clcheck.result import CheckedLaunch
from clcheck.semantics.tree import Function
from clcheck.semantics.unit import Unit

Apply = Callable[[object, object], list[Finding]]  # runs the rules for a key on one thing


def check_host(
    context: Context, apply: Apply, of_kernels: list[Finding]
) -> tuple[list[Finding], list[CheckedLaunch]]:
    """The launches' verdicts, and all findings: the launch rules' and `of_kernels`.

    A kernel's own finding gets a note on the line of a launch that triggers it.
    """
    host, kernels = context.program.host, context.shared(kernels_by_name)
    found = [finding for it in host.requests for finding in apply(KernelRequest, it)]
    found += [finding for it in host.failures for finding in apply(FailedCall, it)]
    hazards: dict[tuple[str, Span | None], list[Finding]] = {}  # by the launch that they are in
    for hazard in host.hazards:
        findings = apply(Hazard, hazard)
        found += findings
        hazards.setdefault((hazard.second.kernel, hazard.second.span), []).extend(findings)
    checked = []
    amended: dict[Finding, Finding | None] = {}
    for launch in host.launches:
        verdict: tuple[str, str | None] = "unknown", "the program has no kernel of this name"
        if kernel := kernels.get(launch.kernel):
            call = KernelCall(launch, kernel, context)
            for key in (KernelCall, AFTER_OTHERS):
                call.faults += apply(key, call)
            found += call.faults
            amended |= dict.fromkeys(call.explained)
            if launch.span:
                note = Note(f"this launch of `{launch.kernel}` runs into it", launch.span)
                for it in call.inherited:
                    amended.setdefault(it, it._replace(notes=(*it.notes, note)))
            call.faults += hazards.get((launch.kernel, launch.span), [])
            verdict = call.verdict
        if launch.enqueued:
            program = context.program.name if kernel else None
            sizes = _numbers(launch.global_size), _numbers(launch.local_size)
            entry = CheckedLaunch(launch.kernel, launch.times, *sizes, *verdict, program)
            checked.append(entry._replace(span=launch.span, recorded=host.recorded))
    kept = [amended.get(it, it) for it in of_kernels] if amended else of_kernels
    return [*filter(None, kept), *_once(found)], checked


def _numbers(sizes: Sizes | None) -> tuple[int | None, ...] | None:
    return None if sizes is None else tuple(n if isinstance(n, int) else None for n in sizes)


def _once(findings: list[Finding]) -> list[Finding]:
    """A line of the host that is wrong for one parameter is one fault, whatever the numbers."""
    first: dict[object, Finding] = {}
    for finding in findings:
        words = "".join(letter for letter in finding.message if letter.isalpha())
        first.setdefault((finding.rule, finding.span, finding.notes[:1], words), finding)
    return list(first.values())


def launched_part(unit: Unit, host: HostUse) -> Unit:
    """The unit with only its launched kernels.

    A host may build a whole file with one kernel's macros, which are wrong for the others.
    """
    names = {launch.kernel for launch in host.launches if launch.enqueued}
    return replace(unit, kernels=[kernel for kernel in unit.kernels if kernel.name in names])


def in_launched_code(findings: list[Finding], whole: Unit, part: Unit) -> list[Finding]:
    """An error that fails the build counts wherever it is."""
    if not findings or len(whole.kernels) == len(part.kernels):
        return findings
    running = set(part.reachable(*part.kernels))

    def spans(functions: Iterable[Function]) -> list[Span]:
        return [whole.stream.span(function) for function in functions]

    idle, live = spans(set(whole.reachable(*whole.kernels)) - running), spans(running)
    # One macro may define several kernels, which then all have its span.
    return [
        finding
        for finding in findings
        if stops_reading(finding.rule) or not _within(finding, idle) or _within(finding, live)
    ]


def _within(finding: Finding, spans: list[Span]) -> bool:
    path, *start = finding.span[:3]
    return any(path == s.path and s[1:3] <= tuple(start) < s[3:5] for s in spans)
