"""From a function to its trace."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from clcheck.ir.lowering import lower
from clcheck.ir.outline import outline
from clcheck.ir.sizes import ALL_BYTES, values_in
from clcheck.ir.slicing import slice_of
from clcheck.project.launches import Launch
from clcheck.semantics import types as t
from clcheck.semantics.tree import Function, Variable
from clcheck.symbolic import algebra as al
from clcheck.symbolic import operators
from clcheck.symbolic import terms as tm
from clcheck.symbolic.calls import Executor, Summary
from clcheck.symbolic.grid import DIMENSIONS, Grid
from clcheck.symbolic.job import Job
from clcheck.symbolic.loops import resolve, resolve_barriers
from clcheck.symbolic.operators import argument
from clcheck.symbolic.pointers import place
from clcheck.symbolic.ranges import Ranges, bytes_reached
from clcheck.symbolic.state import Barriers
from clcheck.symbolic.terms import FALSE, INF, Const, Term, const
from clcheck.symbolic.trace import GaveUpError, Operand, Point, Region, Trace, Usage, ingredients


@contextmanager
def execute(job: Job, *, sliced: bool = False) -> Iterator[Trace]:
    """The trace and its terms are of use only inside the `with` block. Raises `GaveUpError`."""
    written = outline(job.unit, job.function).writes
    with tm.fresh_terms():
        if job.ranges:
            _make_with_bounds(job)
        trace = _run(job, {*written, *job.aliased}, sliced)
        changed = [access for access in trace.accesses if access.changes]
        if job.launch and (trace.lost or any(access.region.frozen for access in changed)):
            # It wrote through an alias that the outline missed, so run it again with no buffer
            # taken as read-only.
            trace = _run(job, set(job.function.parameters), sliced)
        yield trace


def _make_with_bounds(job: Job) -> None:
    """Intern the terms of `job.ranges` first, so that each later use of them has those bounds."""
    ranges = {name: (low, high) for name, low, high in job.ranges}
    for it in job.function.parameters:
        if it.type.is_integer and it.name in ranges:
            tm.make(tm.Argument, (), (it.type, it.name, it.name, 0), tm.ARGUMENT, *ranges[it.name])
    for d in DIMENSIONS:
        for name, size, id, mask in (
            ("get_local_size", tm.LocalSize, tm.LocalId, tm.ITEM),
            ("get_num_groups", tm.GroupCount, tm.GroupId, tm.GROUP),
        ):
            if ends := ranges.get(f"{name}({d})"):
                tm.make(size, (), (d,), tm.SIZE, *ends)
                tm.make(id, (), (d, None), mask, 0, ends[1] - 1)


def _summary_of(caller: Job, helper: Function) -> Summary | None:
    facts, key = caller.unit.facts(helper), (Summary, caller.watches)
    if key not in facts:
        facts[key] = None
        job = Job(caller.unit, helper, None, watches=caller.watches)
        with suppress(GaveUpError), execute(job, sliced=True):
            pass
    summary: Summary | None = facts[key]
    return summary


def _run(job: Job, written: set[Variable | None], sliced: bool) -> Trace:
    unit, function = job.unit, job.function
    about = outline(unit, function)
    grid = Grid(job.launch or Launch(), about.ids, job.sub_group_sizes)
    if job.any_offset:
        grid.offsets = [argument(f"get_global_offset({d})", t.ULONG, None) for d in DIMENSIONS]
    trace = Trace(function, grid, is_helper=job.launch is None)
    slice = slice_of(unit, function, job.watches) if sliced else None
    body = slice.body if slice else lower(function, unit.dialect.address_bits)
    executor = Executor(job, trace, body, None, partial(_summary_of, job))
    if about.syncs and any("sub_group_barrier" in it.index for it in unit.reachable(function)):
        executor.state.barriers *= 2
    values = executor.state.values
    for parameter in function.parameters:
        values[parameter] = _argument(executor, parameter, parameter in written)
    if job.launch:
        _assume(executor)
    trace.parameters = {parameter: values[parameter] for parameter in function.parameters}
    if slice:
        executor.slice = slice
        executor.state.values = {v: values[v] for v in values if v in slice.followed}
    with operators.observed_by(partial(_note_operand, executor, Ranges()) if job.is_real else None):
        executor.run_body()
    if not executor.state.dead:
        trace.unfinished = executor.state.in_flight
    _finish(trace)
    if trace.is_helper:
        unit.facts(function)[Summary, job.watches] = _summarise(executor)
    return trace


def _note_operand(
    executor: Executor, loosest: Ranges, term: Term, type: t.Scalar, low: int, high: int
) -> bool:
    """Record an operand for the overflow check, or return True if it must be modelled as wrapping.

    Signed arithmetic on buffer contents wraps, since it may overflow in any launch.
    """
    if term.mask & tm.LATE and not term.mask & tm.CARRIED and high == type.max:
        least, most = loosest.of(term)
        return type.signed and (least < low or most > high)
    if not executor.state.dead:
        executor.trace.operands.append(Operand(term, executor.here(), type, low, high))
    return False


def _by_value(executor: Executor, parameter: Variable) -> Term:
    """A by-value argument, with the job's known values put into its members and lanes."""
    whole = value = executor.symbol(parameter.name, parameter.type, parameter.name)
    if executor.job.is_real and isinstance(parameter.type, t.Struct | t.Vector):
        for _, offset, type in values_in(parameter.type, executor.bits):
            at, size = const(offset), executor.size(type)
            part = whole if type is parameter.type else operators.pick(whole, at, size, type)
            lanes = [executor.pinned(lane) for lane in operators.lanes(part, type)]
            part = operators.vector(lanes, type) if isinstance(type, t.Vector) else lanes[0]
            value = part if type is parameter.type else operators.store(value, at, size, type, part)
    return value


def _argument(executor: Executor, parameter: Variable, written: bool) -> Term:
    type = parameter.type
    if not isinstance(type, t.Pointer | t.Image):
        return _by_value(executor, parameter)
    if (parameter.name, 0) in executor.job.values:
        return tm.ZERO
    space = type.space if isinstance(type, t.Pointer) else t.GLOBAL
    region = Region(parameter.name, type, t.GLOBAL if space == t.ANY_SPACE else space, parameter)
    region.frozen = space == t.CONSTANT or not written
    if executor.trace.is_helper and isinstance(type, t.Pointer):
        region.usage, executor.state.unset[region] = Usage(), ALL_BYTES
        region.space = t.PRIVATE if space & (t.PRIVATE | t.GENERIC) else space
        executor.escaped[region] = None
    return executor.address_of(region)


def _assume(executor: Executor) -> None:
    """Make `reqd_work_group_size` and the user's assumptions the trace's facts.

    A fact such as `n == 64` is substituted as a constant.
    """
    trace, grid, state = executor.trace, executor.trace.grid, executor.state
    required = [executor.value(size) for size in trace.function.required_size_exprs]
    if required:
        sizes = zip(required, grid.local_size, strict=False)
        fixed = [size.value if isinstance(size, Const) else stated for size, stated in sizes]
        grid.resize((*fixed, 1, 1)[:3], grid.num_groups)
    facts = [it.fact for it in executor.job.assumptions if it.fact and not it.buffer]

    def conditions() -> list[Term]:
        stated = [executor.test(fact) for fact in facts]
        stated += [_without_conversions(condition) for condition in stated]
        stated += [
            al.equal(size, wanted) for size, wanted in zip(grid.sizes, required, strict=False)
        ]
        return list(dict.fromkeys(x for condition in stated for x in al.conjuncts(condition)))

    pinned: dict[Term, Term] = {}
    for fact in conditions():
        constant, parts = al.linear(al.unwrap(fact.args[0])) if type(fact) is tm.IsZero else (0, {})
        for unknown, factor in parts.items():
            if len(parts) == factor == 1 and unknown.lo <= -constant:
                pinned[unknown] = const(-constant)
    if pinned:
        sizes_and_counts = [[pinned.get(n, n) for n in axis] for axis in (grid.sizes, grid.counts)]
        grid.resize(
            *[
                tuple(getattr(axis[d], "value", None) for d in DIMENSIONS)
                for axis in sizes_and_counts
            ]
        )
        state.values.update({variable: pinned.get(x, x) for variable, x in state.values.items()})
        macros = [(x.name, n.lo) for x, n in pinned.items() if isinstance(x, tm.Argument)]
        executor.job = executor.job._replace(values=(*executor.job.values, *macros))
    trace.facts = conditions()
    for it in executor.job.assumptions:
        if it.buffer and it.fact:
            count = _without_conversions(al.unwrap(executor.value(it.fact)))
            trace.stated_lengths[it.buffer] = al.maximum(
                trace.stated_lengths.get(it.buffer, count), count
            )


def _without_conversions(term: Term) -> Term:
    """Nobody who assumes `n >= get_global_size(0)` means a negative n that is made unsigned."""
    wraps = [x for x in ingredients(term) if type(x) is tm.Wrap and not x.mask & tm.WORD]
    return al.substitute(term, {x: al.unwrap(x) for x in wraps}, tm.WRAPPED)


def _finish(trace: Trace) -> None:
    """Substitute the closed forms of induction variables, and find each access's region."""
    if trace.loops:
        _resolve_loops(trace)
    for found in (trace.accesses, trace.private):
        accesses, found[:] = found[:], []
        for access in accesses:
            if FALSE in access.at.guard:
                continue
            if access.region is None:
                place(trace, access)
            else:
                found.append(access)
    trace.settle_kinds()
    local = [a for a in trace.accesses if a.changes and a.region.space == t.LOCAL]
    outside = {a.region for a in local if not a.value or trace.kinds(a.value) & tm.DATA}
    trace.derived = {access.region for access in local} - outside


def _resolve_loops(trace: Trace) -> None:
    done: dict[Term, Term] = {}
    guards: dict[tuple[Term, ...], tuple[Term, ...]] = {}
    barriers: dict[int, tuple[object, tuple[Barriers, ...]]] = {}

    def guard(conditions: tuple[Term, ...]) -> tuple[Term, ...]:
        if conditions not in guards:
            parts = [part for c in conditions for part in al.conjuncts(resolve(c, done))]
            guards[conditions] = tuple(dict.fromkeys(parts))
        return guards[conditions]

    def point(at: Point) -> Point:
        return Point(guard(at.guard), *at[1:])

    for loop in trace.loops:
        loop.back, loop.entry = resolve(loop.back, done), guard(loop.entry)
        loop.closed = loop.closed and resolve(loop.closed, done)
    for site in trace.sites:
        if site.closed is None:
            site.sources = [resolve(source, done) for source in site.sources]
    for condition, node in list(trace.causes.items()):
        if condition.mask & tm.CARRIED:
            for part in al.conjuncts(resolve(condition, done)):
                trace.causes.setdefault(part, node)
    trace.masks = {resolve(mask, done) for mask in trace.masks}
    for sync in trace.syncs:
        sync.at, sync.flags = point(sync.at), resolve(sync.flags, done)
        sync.uniform = {i: resolve(argument, done) for i, argument in sync.uniform.items()}
    trace.syncs = [sync for sync in trace.syncs if FALSE not in sync.at.guard]
    for subscript in trace.subscripts:
        subscript.at, subscript.index = point(subscript.at), resolve(subscript.index, done)
    for operation in trace.operations:
        operation.at = point(operation.at)
        operation.values = [resolve(value, done) for value in operation.values]
    trace.unfinished = {c: resolve(test, done) for c, test in trace.unfinished.items()}
    for operand in trace.operands:
        operand.at, operand.term = point(operand.at), resolve(operand.term, done)
    for access in trace.private:
        access.at, access.offset = point(access.at), resolve(access.offset, done)
    for access in (*trace.accesses, *trace.pixel_reads):
        access.at = point(access.at)
        access.offset, access.size = resolve(access.offset, done), resolve(access.size, done)
        access.value = access.value and resolve(access.value, done)
        access.operands = tuple([resolve(operand, done) for operand in access.operands])
        access.in_flight = {c: resolve(test, done) for c, test in access.in_flight.items()}
        if id(access.barriers) not in barriers:
            settled = tuple([resolve_barriers(some, done) for some in access.barriers])
            barriers[id(access.barriers)] = access.barriers, settled
        access.barriers = barriers[id(access.barriers)][1]


def _reaches_its_bounds(offset: Term) -> bool:
    """Whether an offset really takes the extremes of its range, as `4 * i + (x & 3)` does."""
    return all(type(part) in (tm.Counter, tm.Mod) for part in al.linear(offset)[1])


def _summarise(executor: Executor) -> Summary:
    """The summary of a helper that has been run alone, with unknown arguments."""
    trace = executor.trace
    open = list(executor.handed_on)  # the terms on which a check may yet depend

    def leave_open(at: Point, *terms: Term) -> None:
        counters = trace.kinds_of(terms) & tm.COUNTERS
        open.extend([*terms, *[test for test in at.guard if test.mask & counters]])

    for operation in trace.operations:
        leave_open(operation.at, *operation.values)
    for subscript in trace.subscripts:
        low, high = Ranges.at(trace, subscript.at).of(subscript.index)
        if low < 0 or high >= subscript.length.lo:
            leave_open(subscript.at, subscript.index)
    for access in trace.private:
        low, high = access.offset.lo, access.offset.hi
        if access.offset.mask & tm.COUNTERS:
            low, high = Ranges.at(trace, access.at).of(access.offset)
        usage, size = access.region.usage, access.region.size
        # A range that depends on arguments or data is an over-approximation, and so no reason for
        # callers to inline the helper.
        is_loose = low == -INF or high >= 1 << 20 or not _reaches_its_bounds(access.offset)
        if usage and not is_loose:
            usage.low, usage.high = min(usage.low, low), max(usage.high, high + access.size.hi)
        elif usage or size is None or low < 0 or high + access.size.hi > size:
            leave_open(access.at, access.offset)
        if usage:
            usage.is_unbounded |= is_loose
            reached = bytes_reached(access, access.offset, access.at.guard)
            if access.changes:
                usage.writes |= reached
            elif reached > 0:
                usage.reads |= reached & access.unset
    parts = ingredients(*open)
    names = {part.parameter for part in parts if isinstance(part, tm.Argument)}
    addressed = ingredients(*open, through_loads=False)
    names |= {part.region.name for part in addressed if isinstance(part, tm.Address)}
    usages = {}
    for position, start in enumerate(trace.parameters.values()):
        if isinstance(start, tm.Address) and (usage := start.region.usage):
            usage.surely_writes = usage.writes & ~executor.state.unset.get(start.region, 0)
            usages[position] = usage
    positions = [i for i, parameter in enumerate(trace.parameters) if parameter.name in names]
    needs_kernel = any(isinstance(part, tm.LaunchValue | tm.Abs) for part in parts)
    return Summary(usages, frozenset(positions), needs_kernel or executor.needs_kernel)
