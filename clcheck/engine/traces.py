"""Runs the symbolic engine on each function that a program uses, and the rules that read traces."""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from clcheck.analysis.in_use import definitions_in_use
from clcheck.checks.grouping import one_for_each_cause
from clcheck.checks.registry import Context, Gap, Rule
from clcheck.engine.known_launches import common_launch
from clcheck.engine.trace_outcome import TraceOutcome
from clcheck.engine.workers import run_parts
from clcheck.findings import Finding, Span
from clcheck.ir.instructions import Watch
from clcheck.ir.outline import outline
from clcheck.ir.slicing import slice_of
from clcheck.semantics.tree import Function, Invalid, Unparsed
from clcheck.symbolic.execution import execute
from clcheck.symbolic.job import Job, job_for
from clcheck.symbolic.trace import GaveUpError, Trace, call_notes
from clcheck.syntax.problems import Problem, Tokens, Where

if TYPE_CHECKING:
    from clcheck.engine.trace_cache import TraceCache

Rules = dict[object, list[Rule]]

_WORTH_STORING = 0.02  # seconds that a program's traces took
_NODE, _NODE_WITH_BARRIERS = 10e-6, 60e-6  # about the seconds that one node of a kernel costs


def check_traces(
    ctx: Context, rules: Rules, memo: int, stored: "TraceCache | None", processes: int
) -> list[Finding]:
    """`memo` stands for the rules and the target, under which a function's outcome is kept."""
    watches = tuple(key for key in rules if type(key) is Watch)
    if not watches and Trace not in rules:
        return []
    jobs = list(_jobs(ctx, watches))
    outcomes = stored.load(jobs) if stored else {}
    if missing := [job for job in jobs if job.function not in outcomes]:
        had_entry, started = bool(outcomes), time.perf_counter()
        if had_entry:  # their helpers run again, callees first, for their summaries
            called = set(ctx.unit.reachable(*[job.function for job in missing]))
            outcomes = {f: it for f, it in outcomes.items() if f.is_kernel or f not in called}
            missing = [job for job in jobs if job.function not in outcomes]
        outcomes |= _run(ctx, missing, rules, memo, processes)
        if stored and (had_entry or time.perf_counter() - started >= _WORTH_STORING):
            stored.store(jobs, outcomes)
    return _findings(ctx, jobs, outcomes)


def _run(
    ctx: Context, jobs: list[Job], rules: Rules, memo: int, processes: int
) -> dict[Function, TraceOutcome]:
    unit = ctx.unit

    def key(job: Job) -> object:
        return memo, job.launch, *[assumption.text for assumption in job.assumptions]

    kernels = []
    for job in jobs:
        if key(job) not in (facts := unit.facts(job.function)):
            if job.launch:
                kernels.append(job)
            else:
                facts[key(job)] = _check(ctx, rules, job)
    outlines = [outline(unit, job.function) for job in kernels]
    guesses = [it.weight * (_NODE_WITH_BARRIERS if it.syncs else _NODE) for it in outlines]
    outcomes = run_parts(partial(_check, ctx, rules), kernels, guesses, processes)
    for job, outcome in zip(kernels, outcomes, strict=True):
        unit.facts(job.function)[key(job)] = outcome
    return {job.function: unit.facts(job.function)[key(job)] for job in jobs}


def _findings(
    ctx: Context, jobs: list[Job], outcomes: dict[Function, TraceOutcome]
) -> list[Finding]:
    found: dict[object, Finding] = {}
    for job in jobs:
        function = job.function
        for rule, problem in outcomes[function].problems:
            finding = ctx.stream.finding(rule, problem)
            ctx.faults.setdefault(function, []).append(finding)
            # A helper's fault is one finding, however many calls show it.
            found.setdefault((rule, problem.where), finding)
        for where, gap in outcomes[function].unchecked:
            assert isinstance(where, Tokens)
            ctx.unchecked.setdefault(where, (function, gap))
            reason = f"line {ctx.stream.span(where).line}: {gap.what}"
            for kernel in [function] if job.launch else ctx.unit.kernels:
                if kernel.name not in ctx.gave_up and function in ctx.unit.reachable(kernel):
                    ctx.gave_up[kernel.name] = reason
    return list(found.values())


def _jobs(ctx: Context, watches: tuple[Watch, ...]) -> Iterator[Job]:
    """Callees come first, so that each is run once for both its faults and its summary."""
    unit = ctx.unit
    in_kernels = set(unit.reachable(*unit.kernels))
    kernels = set(unit.kernels)
    seen: set[Function] = set()

    def visit(function: Function) -> Iterator[Job]:
        seen.add(function)
        for callee in unit.callees(function):
            if callee not in seen:
                yield from visit(callee)
        if function in kernels:
            launch = common_launch(ctx.program, function.name, outline(unit, function).ids)
            job = job_for(unit, function, launch, ctx.target.sub_group_sizes)
            yield job._replace(watches=watches)
        elif function not in in_kernels or not outline(unit, function).is_always_inlined:
            if (sliced := slice_of(unit, function, watches)) and sliced.has_events:
                yield Job(unit, function, None, watches=watches)

    for definition in definitions_in_use(unit):
        if type(definition) is Function and definition not in seen:
            yield from visit(definition)


def _check(ctx: Context, rules: Rules, job: Job) -> TraceOutcome:
    found: defaultdict[str, list[Problem]] = defaultdict(list)  # by rule
    try:
        with execute(job, sliced=True) as trace:
            ctx.job, ctx.trace = job, trace
            for operation in trace.operations:
                ctx.enter(operation.at)
                for rule in rules[operation.watch]:
                    for problem in rule.check(operation, ctx):
                        notes = [*problem.notes, *call_notes(operation.at)]
                        found[rule.name].append(problem._replace(notes=notes))
            for rule in rules.get(Trace, ()):
                found[rule.name] += rule.check(trace, ctx)
            unchecked = trace.unchecked
    except GaveUpError as error:
        unchecked = [(error.node or job.function.prototype, str(error))]
    gaps: list[tuple[Where, Gap]] = [
        (node, Gap(what, isinstance(node, Unparsed | Invalid))) for node, what in unchecked
    ]
    problems = [(name, it) for name, own in found.items() if own for it in one_for_each_cause(own)]
    return TraceOutcome(problems, gaps).placed(_without_nodes)


def _without_nodes(where: Where) -> Where:
    """An outcome may go to another process, or into the cache."""
    if isinstance(where, Span):
        return where
    return Tokens(where, where) if isinstance(where, int) else Tokens(where.start, where.end)
