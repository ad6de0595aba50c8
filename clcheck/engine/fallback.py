"""Keeps a misread host from costing anything.

Options and sources that were read from a host's text may be wrong or incomplete. So a program that
has them also has a `fallback` without, which stands in if they break the build, and is checked as
well if they hide something from the analyses.
"""

from clcheck.catalogue import Selection
from clcheck.engine.checker import Sequel, check_program, inputs_of
from clcheck.engine.outcome import Outcome
from clcheck.engine.session import Session
from clcheck.errors import ClcheckError
from clcheck.project.launches import HostUse
from clcheck.project.program import PLACEHOLDER, Program
from clcheck.syntax.limits import LimitExceeded


def check_with_fallback(
    session: Session, program: Program, selection: Selection, then: Sequel | None = None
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
        outcome = check_with_fallback(session, program.fallback, selection, then)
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
    kernels = {kernel.name: kernel for kernel in first.kernels}
    for kernel in second.kernels:
        if kernel.name not in kernels or (
            kernels[kernel.name].reason and not kernel.reason and not kernel.verdict
        ):
            kernels[kernel.name] = kernel
    return first._replace(
        findings=first.findings + [f for f in second.findings if (f.span, f.rule) not in said],
        kernels=list(kernels.values()),
        files=list(dict.fromkeys(first.files + second.files)),
        inputs=first.inputs | second.inputs,
        failed=first.failed or second.failed,
    )
