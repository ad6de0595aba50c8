"""Checking a program without its host's options, in case the host was misread.

Options and sources that were read from a host's text may be wrong or incomplete. So a program that
has them also has a `fallback` without them. That is checked instead if they add build errors, and
as well if they switch off a kernel or leave a macro unknown.
"""

from clcheck.catalogue import Selection
from clcheck.engine.checker import Sequel, check_program
from clcheck.engine.outcome import Outcome, inputs_of
from clcheck.engine.session import Session
from clcheck.errors import ClcheckError
from clcheck.project.launches import HostUse
from clcheck.project.program import PLACEHOLDER, Program
from clcheck.semantics.unit import Unit
from clcheck.syntax.limits import LimitExceeded


def check_with_fallback(
    session: Session, program: Program, selection: Selection, then: Sequel | None = None
) -> Outcome:
    if program.options.optional and not program.host.recorded:
        return _check_each_build(session, program, selection, then)
    return _with_switches(session, program, selection, _check(session, program, selection, then))


def _with_switches(
    session: Session, program: Program, selection: Selection, outcome: Outcome
) -> Outcome:
    if not program.options.switches or program.host.recorded:
        return outcome
    from clcheck.engine.switches import check_switches

    return _with(outcome, check_switches(session, program, selection))


def _check_each_build(
    session: Session, program: Program, selection: Selection, then: Sequel | None
) -> Outcome:
    from clcheck.engine.optional_macros import BuildSearch

    search = BuildSearch(session, program)
    try:
        first, *others = search.every()
    except (ClcheckError, LimitExceeded):
        return _check(session, program, selection, then)  # which reports it
    outcome = _check(session, first.program, selection, then)
    for build in others:
        host = _launches_of_new_kernels(program.host, build.unit, outcome)
        new = check_program(
            session, build.program._replace(host=host, fallback=None), selection, then
        )
        # This build has the macros of one kernel, so drop its findings in kernels that were already
        # checked.
        checked = {(kernel.path, kernel.line) for kernel in outcome.kernels}
        stream = build.unit.stream
        old = [
            stream.span(k) for k in build.unit.kernels if stream.span(k.prototype)[:2] in checked
        ]
        findings = [
            item
            for item in new.findings
            if not any(
                s.path == item.span.path and s.line <= item.span.line <= s.end_line for s in old
            )
        ]
        outcome = _with(outcome, new._replace(findings=findings))
        judged = {launch.kernel for launch in new.launches}
        earlier = [launch for launch in outcome.launches if launch.kernel not in judged]
        outcome = outcome._replace(launches=(*earlier, *new.launches))
    outcome = _with_switches(session, first.program, selection, outcome)
    inputs = {path: digest for it in search.streams for path, digest in inputs_of(it).items()}
    return outcome._replace(inputs=inputs | outcome.inputs)


def _launches_of_new_kernels(host: HostUse, unit: Unit, so_far: Outcome) -> HostUse:
    names = {kernel.name for kernel in unit.kernels} - {kernel.name for kernel in so_far.kernels}
    launches = tuple(launch for launch in host.launches if launch.kernel in names)
    # This build's macros are a guess, and the host's may differ.
    return HostUse(launches, unknown_options=True) if launches else HostUse()


def _check(
    session: Session, program: Program, selection: Selection, then: Sequel | None
) -> Outcome:
    if program.fallback is None:
        return check_program(session, program, selection, then)
    errors, kernels, inputs = _read(session, program)
    other_errors, other_kernels, other_inputs = _read(session, program.fallback)
    fewest, last = other_errors, program.fallback
    while errors and fewest >= errors and last.fallback:
        last = last.fallback
        fewest, _, more_inputs = _read(session, last)
        inputs |= more_inputs
    if errors > fewest and not program.certain:
        outcome = _check(session, program.fallback, selection, then)
    else:
        outcome = check_program(session, program, selection, then)
        symbols = any(PLACEHOLDER in (value or "") for _, value in program.options.defines)
        if not other_errors and (other_kernels - kernels or (symbols and then is None)):
            unlaunched = program.fallback._replace(host=HostUse(), fallback=None)
            outcome = _with(outcome, check_program(session, unlaunched, selection, then))
    return outcome._replace(inputs=inputs | other_inputs | outcome.inputs)


def _read(session: Session, program: Program) -> tuple[float, set[str], dict[str, str | None]]:
    """The number of its build errors, its kernels, and the files on which that rests."""
    try:
        unit = session.parse(program)
    except (ClcheckError, LimitExceeded):
        return float("inf"), set(), {}
    errors = sum(finding.severity == "error" for finding in unit.findings)
    return errors, {kernel.name for kernel in unit.kernels}, inputs_of(unit.stream)


def _with(first: Outcome, second: Outcome) -> Outcome:
    """A kernel counts as analysed if it was in either."""
    said = {(finding.span, finding.rule) for finding in first.findings}
    kernels = {kernel[:3]: kernel for kernel in first.kernels}  # by name and place
    for kernel in second.kernels:
        old = kernels.get(kernel[:3])
        if old is None or (old.reason and not kernel.reason and not kernel.verdict):
            kernels[kernel[:3]] = kernel
    return first._replace(
        findings=first.findings + [f for f in second.findings if (f.span, f.rule) not in said],
        kernels=list(kernels.values()),
        files=list(dict.fromkeys(first.files + second.files)),
        inputs=first.inputs | second.inputs,
        failed=first.failed or second.failed,
    )
