"""The rules that values decide. One survey answers them all; `judges` holds their decisions."""

from collections import defaultdict
from functools import partial

from clcheck.analysis.in_use import definitions_in_use
from clcheck.analysis.values.sites import sites_in
from clcheck.checks.registry import Context, rule
from clcheck.semantics.tree import Function
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Problem

NAMES = (
    *("out-of-bounds", "unchecked-index", "null-dereference", "dangling-pointer"),
    *("uninitialized-private", "uninitialized-local", "misaligned-access", "type-punning"),
    *("vector-true-is-minus-one", "mask-top-bit", "shift-count-wraps", "abs-is-unsigned"),
    *("mul24-out-of-range", "division-by-zero", "undefined-argument"),
    *("invalid-sampler", "sampler-mismatch", "image-out-of-bounds"),
)


def _problems(ctx: Context) -> dict[str, list[Problem]]:
    unit = ctx.unit
    functions = [it for it in definitions_in_use(unit) if type(it) is Function]
    if any(finding.family == "syntax" for finding in unit.findings):
        # A statement that was lost may be the very test or assignment that makes the rest right.
        functions = [it for it in functions if not it.broken]
    if not any(sites_in(function, unit) for function in functions):
        return {}
    from clcheck.analysis.values.survey import Survey
    from clcheck.checks.judges import judge

    survey = Survey(unit, ctx.program, partial(judge, ctx))
    found = defaultdict(list)
    said = set()  # a helper's fault is one finding, however many calls show it
    for function in functions:
        summary = survey.summary(function, as_kernel=function.is_kernel)
        for name, problem in summary.problems:
            if (name, problem.where) not in said:
                said.add((name, problem.where))
                found[name].append(problem)
        if summary.gave_up and function.is_kernel:
            ctx.gave_up.setdefault(function.name, "it makes too many calls to follow every value")
    return found


def _report(name: str, unit: Unit, ctx: Context) -> list[Problem]:
    return ctx.shared(_problems).get(name, [])


for _name in NAMES:
    rule(_name, Unit)(partial(_report, _name))
