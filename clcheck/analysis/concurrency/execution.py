"""From a kernel to its trace."""

from typing import NamedTuple

from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency import values
from clcheck.analysis.concurrency.assumptions import Assumption, stated
from clcheck.analysis.concurrency.flow import Origins
from clcheck.analysis.concurrency.grid import DIMENSIONS, Grid
from clcheck.analysis.concurrency.loops import resolve
from clcheck.analysis.concurrency.outline import outline
from clcheck.analysis.concurrency.pointers import place
from clcheck.analysis.concurrency.slicing import slice_of
from clcheck.analysis.concurrency.statements import Statements
from clcheck.analysis.concurrency.terms import FALSE, Term, const
from clcheck.analysis.concurrency.trace import (
    Context,
    GaveUpError,
    Trace,
)
from clcheck.project.launches import Launch
from clcheck.semantics import types as t
from clcheck.semantics.tree import Function, Variable
from clcheck.semantics.unit import Unit

_BUDGET = 400_000  # statements and branches


class Job(NamedTuple):
    """A kernel, and all that is known about how it is run."""

    unit: Unit
    kernel: Function
    launch: Launch = Launch()
    assumptions: tuple[Assumption, ...] = ()


def job_for(unit: Unit, kernel: Function, launch: Launch) -> Job:
    facts = tuple(a for a in stated(unit) if a.kernel is kernel and a.fact)
    return Job(unit, kernel, launch, facts)


def execute(job: Job, *, sliced: bool = False, all_reads: bool = False) -> Trace:
    """Reads of buffers that nobody writes to are left out, unless `all_reads`."""
    tm.forget()
    about = outline(job.unit, job.kernel)
    if about.broken:
        raise GaveUpError(f"`{about.broken.name}` has an error, or a name that the host defines")
    written = set(job.kernel.parameters if all_reads else about.writes)
    trace = _run(job, written, sliced)
    if any(access.changes and access.buffer.frozen for access in trace.accesses) or trace.lost:
        trace = _run(job, set(job.kernel.parameters), sliced)  # the outline missed a way there
    return trace


def _run(job: Job, written: set[Variable | None], sliced: bool) -> Trace:
    unit, kernel = job.unit, job.kernel
    about = outline(unit, kernel)
    launch = job.launch._replace(local_size=kernel.required_size or job.launch.local_size)
    trace = Trace(kernel, Grid(launch, about.ids))
    machine = Statements(unit, trace, None, _BUDGET)
    for parameter in kernel.parameters:
        machine.state.values[parameter] = _argument(machine, parameter, parameter in written)
    facts = [assumption.fact for assumption in job.assumptions if assumption.fact]
    _pin(machine, [machine.test(fact) for fact in facts])
    trace.facts = [part for fact in facts for part in tm.conjuncts(machine.test(fact))]
    trace.accesses.clear()
    if sliced:
        live = frozenset(v for v in written if v is not None)
        machine.slice = slice_of(unit, kernel, live, is_whole=True)
        known = machine.state.values
        machine.state.values = {v: known[v] for v in known if v in machine.slice.tracked}
    machine.body(kernel)
    if not machine.state.dead:
        trace.unfinished = machine.state.in_flight
    _finish(trace)
    return trace


def _argument(machine: Statements, parameter: Variable, written: bool) -> Term:
    type = parameter.type
    if isinstance(type, t.Pointer | t.Image):
        space = type.space if isinstance(type, t.Pointer) else t.GLOBAL
        base = machine.buffer(parameter, parameter.name, type, space)
        base.data.frozen = space == t.CONSTANT or not written
        return base
    return tm.make("argument", (), (parameter.name, 0, type), tm.ARGUMENT, *values.bounds(type))


def _pin(machine: Statements, facts: list[Term]) -> None:
    """Put in the value of each argument or size that is assumed to equal a number."""
    grid = machine.trace.grid
    pinned: dict[Term, Term] = {}
    for fact in tm.conjuncts(tm.both(*facts)):
        if fact.op == "eq":
            constant, parts = tm.linear(tm.unwrap(fact.args[0]))
            for unknown, factor in parts.items():
                if len(parts) == factor == 1 and unknown.op in ("argument", "size", "count"):
                    if unknown.lo <= -constant:
                        pinned[unknown] = const(-constant)
    if not pinned:
        return
    sizes = [[pinned.get(n, n) for n in axis] for axis in (grid.sizes, grid.counts)]
    known = [
        tuple(axis[d].data if axis[d].op == "const" else None for d in DIMENSIONS) for axis in sizes
    ]
    grid.resize(*known)
    state = machine.state
    state.values = {variable: pinned.get(x, x) for variable, x in state.values.items()}


def _finish(trace: Trace) -> None:
    """Put the loops' formulas into everything, and find each access's buffer."""
    done: dict[Term, Term] = {}
    guards: dict[tuple[Term, ...], tuple[Term, ...]] = {}
    origins: dict[int, tuple[object, tuple[Origins, ...]]] = {}

    def guard(conditions: tuple[Term, ...]) -> tuple[Term, ...]:
        if conditions not in guards:
            parts = [part for c in conditions for part in tm.conjuncts(resolve(c, done))]
            guards[conditions] = tuple(dict.fromkeys(parts))
        return guards[conditions]

    def context(at: Context) -> Context:
        return at._replace(guard=guard(at.guard)) if trace.cycles else at

    def settled(before: Origins) -> Origins:
        after = [
            o._replace(
                counters=tuple(resolve(k, done) for k in o.counters),
                condition=resolve(o.condition, done),
            )
            for o in before
        ]
        return tuple(origin for origin in after if origin.condition is not FALSE)

    for cycle in trace.cycles:
        cycle.back, cycle.entry = resolve(cycle.back, done), guard(cycle.entry)
        cycle.closed = cycle.closed and resolve(cycle.closed, done)
    for site in trace.sites:
        if site.closed is None and site.sources:
            site.sources = [resolve(source, done) for source in site.sources]
    trace.sites = [site for site in trace.sites if site.closed is None]
    for condition, node in list(trace.causes.items()):
        for part in tm.conjuncts(resolve(condition, done)):
            trace.causes.setdefault(part, node)
    for sync in trace.syncs:
        sync.at, sync.flags = context(sync.at), resolve(sync.flags, done)
        sync.uniform = {i: resolve(argument, done) for i, argument in sync.uniform.items()}
    trace.syncs = [sync for sync in trace.syncs if FALSE not in sync.at.guard]
    trace.subscripts = [
        s._replace(at=context(s.at), index=resolve(s.index, done)) for s in trace.subscripts
    ]
    trace.unfinished = {c: resolve(test, done) for c, test in trace.unfinished.items()}
    accesses, trace.accesses = trace.accesses, []
    for access in accesses:
        if trace.cycles:
            access.at = context(access.at)
            access.offset, access.size = resolve(access.offset, done), resolve(access.size, done)
            access.value = access.value and resolve(access.value, done)
            access.operands = tuple(resolve(operand, done) for operand in access.operands)
            access.in_flight = {c: resolve(test, done) for c, test in access.in_flight.items()}
            if id(access.origins) not in origins:
                origins[id(access.origins)] = access.origins, tuple(map(settled, access.origins))
            access.origins = origins[id(access.origins)][1]
        if FALSE not in access.at.guard:
            place(trace, access)
    trace.settle_kinds()
    local = [a for a in trace.accesses if a.changes and a.buffer.space == t.LOCAL]
    outside = {a.buffer for a in local if not a.value or trace.kinds(a.value) & tm.DATA}
    trace.derived = {access.buffer for access in local} - outside
