"""Barrier divergence, data races and waits that may never end. One analysis finds them all."""

from collections.abc import Iterator
from functools import partial

from clcheck.analysis.concurrency.outline import outline
from clcheck.checks.registry import Context, rule
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Problem

RULES = (
    "async-copy-not-awaited",
    "data-race",
    "divergent-argument",
    "divergent-barrier",
    "divergent-collective",
    "fence-as-barrier",
    "lock-step-race",
    "missing-barrier",
    "non-atomic-update",
    "race-between-groups",
    "spin-lock",
    "wrong-barrier-fence",
)


def _faults(ctx: Context) -> list[tuple[str, Problem]]:
    unit = ctx.unit
    found: list[tuple[str, Problem]] = []
    for kernel in unit.kernels:
        about = outline(unit, kernel)
        if not (about.syncs or about.writes):
            continue
        from clcheck.analysis.concurrency.execution import job_for
        from clcheck.analysis.concurrency.faults import check

        outcome = check(job_for(unit, kernel, ctx.program.launch(kernel.name)))
        found += [(fault.rule, fault.problem) for fault in outcome.faults]
        if outcome.gave_up:
            ctx.gave_up[kernel.name] = outcome.gave_up
    return found


def _report(name: str, unit: Unit, ctx: Context) -> list[Problem]:
    return [problem for found, problem in ctx.shared(_faults) if found == name]


for _name in RULES:
    rule(_name, Unit)(partial(_report, _name))


@rule("invalid-assumption", Unit)
def invalid_assumption(unit: Unit, ctx: Context) -> Iterator[Problem]:
    if unit.stream.comments("clcheck:"):
        from clcheck.analysis.concurrency.assumptions import complaints

        yield from complaints(unit)
