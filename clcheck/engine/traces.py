"""Runs the symbolic engine on each function that a program uses, and the rules that read traces."""

from collections.abc import Iterator
from typing import NamedTuple

from clcheck.analysis.in_use import definitions_in_use
from clcheck.checks.registry import Context, Rule
from clcheck.engine.known_launches import common_launch
from clcheck.findings import Finding
from clcheck.ir.instructions import Watch
from clcheck.ir.outline import outline
from clcheck.ir.slicing import slice_of
from clcheck.semantics.tree import Function, Node
from clcheck.symbolic.execution import execute
from clcheck.symbolic.job import Job, job_for
from clcheck.symbolic.trace import GaveUpError, Trace, call_notes
from clcheck.syntax.problems import Problem

Rules = dict[object, list[Rule]]


class _Outcome(NamedTuple):
    problems: list[tuple[str, Problem]]
    unchecked: list[tuple[Node, str]]


def check_traces(ctx: Context, rules: Rules, memo: int) -> list[Finding]:
    """`memo` stands for the rules and the target, under which a function's outcome is kept."""
    watches = tuple(key for key in rules if type(key) is Watch)
    if not watches and Trace not in rules:
        return []
    found: dict[object, Finding] = {}
    for job in _jobs(ctx, watches):
        function = job.function
        facts = ctx.unit.facts(function)
        key = (memo, job.launch, *[assumption.text for assumption in job.assumptions])
        if key not in facts:
            facts[key] = _check(ctx, job, rules)
        for rule, problem in facts[key].problems:
            finding = ctx.stream.finding(rule, problem)
            ctx.faults.setdefault(function, []).append(finding)
            # A helper's fault is one finding, however many calls show it.
            found.setdefault((rule, problem.where), finding)
        for node, what in facts[key].unchecked:
            ctx.unchecked.setdefault(node, (function, what))
            for kernel in ctx.unit.kernels:
                if kernel is function or (
                    not job.launch and function in ctx.unit.reachable(kernel)
                ):
                    ctx.gave_up.setdefault(
                        kernel.name, f"line {ctx.stream.span(node).line}: {what}"
                    )
    return list(found.values())


def _jobs(ctx: Context, watches: tuple[Watch, ...]) -> Iterator[Job]:
    """Callees come first, so that each is run once for both its faults and its summary."""
    unit = ctx.unit
    in_kernels = set(unit.reachable(*unit.kernels))
    seen: set[Function] = set()

    def visit(function: Function) -> Iterator[Job]:
        seen.add(function)
        for callee in unit.callees(function):
            if callee not in seen:
                yield from visit(callee)
        if function in unit.kernels:
            launch = common_launch(ctx.program, function.name, outline(unit, function).ids)
            job = job_for(unit, function, launch, ctx.target.sub_group_sizes)
            yield job._replace(watches=watches)
        elif function not in in_kernels or not outline(unit, function).is_always_inlined:
            if (sliced := slice_of(unit, function, watches)) and sliced.has_events:
                yield Job(unit, function, None, watches=watches)

    for definition in definitions_in_use(unit):
        if type(definition) is Function and definition not in seen:
            yield from visit(definition)


def _check(ctx: Context, job: Job, rules: Rules) -> _Outcome:
    problems: list[tuple[str, Problem]] = []
    try:
        with execute(job, sliced=True) as trace:
            ctx.job, ctx.trace = job, trace
            for operation in trace.operations:
                ctx.enter(operation.at)
                for rule in rules[operation.watch]:
                    for problem in rule.check(operation, ctx):
                        notes = [*problem.notes, *call_notes(operation.at)]
                        problems.append((rule.name, problem._replace(notes=notes)))
            for rule in rules.get(Trace, ()):
                problems += [(rule.name, problem) for problem in rule.check(trace, ctx)]
            return _Outcome(problems, trace.unchecked)
    except GaveUpError as error:
        return _Outcome(problems, [(error.node or job.function.prototype, str(error))])
