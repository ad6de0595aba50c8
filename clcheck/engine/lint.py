"""Lints programs: from the cache where nothing has changed, and through the rules otherwise."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from clcheck.catalogue import Selection
from clcheck.engine.cache import Cache
from clcheck.engine.outcome import Outcome
from clcheck.findings import merge
from clcheck.project.program import Program
from clcheck.result import CheckedProgram, Result

if TYPE_CHECKING:
    from clcheck.engine.session import Session

_DEFAULT_RULES = Selection()


def lint_programs(
    programs: Sequence[Program],
    selection: Selection = _DEFAULT_RULES,
    *,
    jobs: int | None = None,
    cache: bool = True,
    session: "Session | None" = None,
    progress: Callable[[int, int], None] | None = None,
) -> Result:
    """A caller's own session may hold unsaved text, so the cache is not used with one."""
    stored = Cache(selection) if cache and session is None else None
    outcomes = [stored.load(program) if stored else None for program in programs]
    missing = [at for at, outcome in enumerate(outcomes) if outcome is None]
    if missing:
        # Only now, so that a run with nothing changed loads no front end.
        from clcheck.engine.checker import selected_rules
        from clcheck.engine.workers import run_all

        selected_rules(selection)  # once, before workers are forked
        pending = [programs[at] for at in missing]
        work = partial(_check, selection, stored is not None)
        fresh = run_all(work, pending, jobs, progress, session)
        for at, new in zip(missing, fresh, strict=True):
            outcomes[at] = new
        if stored:
            stored.store(list(zip(pending, fresh, strict=True)))
    return gather(programs, outcomes)


def _check(selection: Selection, may_cache: bool, session: "Session", program: Program) -> Outcome:
    from clcheck.engine.fallback import check_with_fallback

    session.may_cache = may_cache
    return check_with_fallback(session, program, selection)


def gather(programs: Sequence[Program], outcomes: Sequence[Outcome | None]) -> Result:
    result, failed = Result(), 0
    for program, outcome in zip(programs, outcomes, strict=True):
        assert outcome
        result.findings += outcome.findings
        result.kernels += outcome.kernels
        result.launches += outcome.launches
        result.programs.append(CheckedProgram(program.name, program.variant, tuple(outcome.files)))
        failed += outcome.failed
    result.findings = merge(result.findings)
    if failed:
        result.failure = f"{failed} program{'s' * (failed > 1)} could not be checked"
    return result
