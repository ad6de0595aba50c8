"""Barrier divergence, data races and waits that may never end. One analysis finds them all."""

from collections.abc import Iterator
from functools import partial

from clcheck.analysis.concurrency.outline import SHARED, outline
from clcheck.analysis.concurrency.plain import is_plain
from clcheck.checks.registry import Context, rule
from clcheck.semantics import types as t
from clcheck.semantics.tree import Cast, Function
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


def _has_assumptions(unit: Unit) -> bool:
    return any("assume" in text for text, _ in unit.stream.comments("clcheck:"))


def _has_null(kernel: Function) -> bool:
    if _has_null not in kernel.facts:
        casts = [
            c for c in kernel.find("implicit") + kernel.find(Cast) if type(c.type) is t.Pointer
        ]
        kernel.facts[_has_null] = any(c.type.space & SHARED and _is_zero(c) for c in casts)
    return bool(kernel.facts[_has_null])


def _is_zero(cast: Cast) -> bool:
    return cast.operand.value == 0 or (type(cast.operand) is Cast and _is_zero(cast.operand))


def _faults(ctx: Context) -> list[tuple[str, Problem]]:
    unit = ctx.unit
    found: list[tuple[str, Problem]] = []
    annotated = _has_assumptions(unit)
    for kernel in unit.kernels:
        about = outline(unit, kernel)
        launch = ctx.program.launch(kernel.name)
        if not (about.syncs or about.writes or _has_null(kernel)):
            continue
        if not (annotated or _has_null(kernel)) and is_plain(unit, kernel, launch):
            continue
        from clcheck.analysis.concurrency.execution import job_for
        from clcheck.analysis.concurrency.faults import check

        outcome = check(job_for(unit, kernel, launch))
        found += [(fault.rule, fault.problem) for fault in outcome.faults]
        if outcome.gave_up:
            ctx.gave_up[kernel.name] = outcome.gave_up
    return found


def _report(name: str, unit: Unit, ctx: Context) -> list[Problem]:
    return [problem for found, problem in ctx.shared(_faults) if found == name]


for _name in RULES:
    rule(_name, Unit)(partial(_report, _name))


@rule("null-pointer-access", Unit)
def null_pointer_access(unit: Unit, ctx: Context) -> list[Problem]:
    wanted = any(map(_has_null, unit.kernels))  # or choosing `memory` would run all the analysis
    return _report("null-pointer-access", unit, ctx) if wanted else []


@rule("invalid-assumption", Unit)
def invalid_assumption(unit: Unit, ctx: Context) -> Iterator[Problem]:
    if _has_assumptions(unit):
        from clcheck.analysis.concurrency.assumptions import complaints

        yield from complaints(unit)
