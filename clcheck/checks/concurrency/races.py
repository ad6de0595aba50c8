"""Barrier divergence, data races and waits that may never end. One analysis finds them all."""

from collections.abc import Iterator
from functools import partial

from clcheck.analysis.concurrency.faults import Outcome, check
from clcheck.checks.registry import Context, rule
from clcheck.semantics.unit import Unit
from clcheck.symbolic.assumptions import complaints
from clcheck.symbolic.trace import Trace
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


def _report(name: str, trace: Trace, ctx: Context) -> list[Problem]:
    if trace.is_helper:
        return []
    if Outcome not in trace.memo:
        outcome = trace.memo[Outcome] = check(ctx.job, trace)
        trace.unchecked += outcome.unchecked
    return [fault.problem for fault in trace.memo[Outcome].faults if fault.rule == name]


for _name in RULES:
    rule(_name, Trace)(partial(_report, _name))


@rule("invalid-assumption", Unit)
def invalid_assumption(unit: Unit, ctx: Context) -> Iterator[Problem]:
    yield from complaints(unit, ctx.program)
