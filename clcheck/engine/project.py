"""Linting a whole plan, in which each configuration file chooses its own rules."""

from collections.abc import Callable

from clcheck.catalogue import Selection
from clcheck.engine.lint import lint_programs
from clcheck.engine.plan import Plan
from clcheck.project.program import Program
from clcheck.result import Result


def lint_plan(
    plan: Plan,
    *,
    jobs: int | None = None,
    cache: bool = True,
    progress: Callable[[int, int], None] | None = None,
    contracts: bool = False,
) -> Result:
    """The findings of every part. `plan.finish` is still to be applied to them."""
    by_selection: dict[Selection, list[Program]] = {}
    for part in plan.parts:
        selection = part.selection._replace(contracts=True) if contracts else part.selection
        by_selection.setdefault(selection, []).extend(part.programs)
    session = None
    if plan.policy.texts:
        from clcheck.engine.session import Session

        session = Session(overlay=plan.policy.texts)
    whole, *others = (
        lint_programs(
            programs, selection, jobs=jobs, cache=cache, session=session, progress=progress
        )
        for selection, programs in by_selection.items()
    )
    for result in others:
        whole.findings += result.findings
        whole.programs += result.programs
        whole.kernels += result.kernels
        whole.launches += result.launches
        whole.texts |= result.texts
        whole.failure = whole.failure or result.failure
    return whole


def contracts_of_plan(plan: Plan, *, jobs: int | None = None, cache: bool = True) -> Result:
    """Finished. Its findings are only those that say why a contract may be incomplete."""
    reading = Selection(("syntax", "language"))
    parts = [part._replace(selection=reading) for part in plan.parts]
    result = lint_plan(plan._replace(parts=parts), jobs=jobs, cache=cache, contracts=True)
    result.findings = [f for f in result.findings if f.severity == "error" or f.family == "setup"]
    result.launches = []
    return plan.finish(result)
