"""Reads of private or local memory that may come before any write.

To avoid false findings, writes are over-approximated. A loop is assumed to run, and `a[i] = x` to
write each element in the range of `i`. In local memory, a write that one work-item makes under a
condition counts for the whole group.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clcheck.analysis.reachability import is_exhaustive
from clcheck.analysis.witness import Allow, find, subjects
from clcheck.ir.sizes import ALL_BYTES, LARGEST_FOLLOWED, byte_range, value_bytes
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.inputs import Inputs, thresholds
from clcheck.symbolic.ranges import Ranges, bytes_reached
from clcheck.symbolic.sampling import Sample, Shape, UnsureError, meet, sample_items
from clcheck.symbolic.terms import FALSE, ZERO, Const, Term
from clcheck.symbolic.trace import Access, LoopRun, Region, Trace, ingredients

_ONLY_STORE = ("store", "xchg", "exchange", "flag_clear")  # atomic operations
_MOST_SUSPECTS = 24  # for one variable
_SEEDS = 32


class UnwrittenRead(NamedTuple):
    read: Access
    wanted: int  # the bytes of the variable that it reads
    empty: int  # of those, the ones that may have no value
    missed: Sequence[Access] = ()  # the writes that would give them one, and do not always run
    when: str = ""
    is_flag: bool = False  # `int found; if (a[i]) found = 1;`, which never stores the 0


def unwritten_reads(trace: Trace, space: int) -> Iterator[Iterator[UnwrittenRead]]:
    """For each variable in this address space, its reads in order."""
    by_region: dict[Region, list[Access]] = {}
    for access in trace.private if space == t.PRIVATE else trace.accesses:
        region = access.region
        # Where a member's type is unknown, so are the bytes that its neighbours share with it.
        is_vague = region.size is None and isinstance(t.innermost(region.type), t.Struct)
        if region.space == space and region.variable and not region.usage and not is_vague:
            by_region.setdefault(region, []).append(access)
    for accesses in by_region.values():
        accesses.sort(key=lambda access: access.at.order)
        yield _reads(trace, accesses)


def _reads(trace: Trace, accesses: list[Access]) -> Iterator[UnwrittenRead]:
    region = accesses[0].region
    full = value_bytes(region.type, 64) if region.size else ALL_BYTES
    updated = {access.node for access in accesses if access.kind == "read"}
    # `x += 1` gives no value to what had none.
    writes = [a for a in accesses if _stores(a) and a.node not in updated]
    earlier: list[tuple[Access, int]] = []
    assumed, patience = 0, _MOST_SUSPECTS
    for access in accesses:
        if _stores(access) and access.node not in updated:
            reached = bytes_reached(access, access.offset, (*trace.facts, *access.at.guard))
            is_exact = type(access.offset) is Const and not access.partial
            if is_exact and region.space == t.PRIVATE:
                earlier.append((access, reached))
            else:
                assumed |= reached
        elif access.kind != "write" and not access.partial and patience:
            unset = access.unset & full & ~assumed
            if unset and (found := _check(trace, access, unset, earlier, writes)):
                yield found
            elif not region.type.is_arithmetic or (flag := _flag(trace, access, writes)) is None:
                patience -= bool(unset)
            else:
                yield flag
        if not full & ~assumed and not region.type.is_arithmetic:
            return


def _stores(access: Access) -> bool:
    return access.kind == "write" or access.operation.startswith(_ONLY_STORE)


def _check(
    trace: Trace, read: Access, unset: int, earlier: list[tuple[Access, int]], writes: list[Access]
) -> UnwrittenRead | None:
    at, offset, size = read.at, read.offset, read.size.hi
    # Only a loop that writes the variable can give it a value for a later iteration.
    first = tuple(loop for loop in at.loops if any(loop in write.at.loops for write in writes))
    conditional = []
    for write, reached in earlier:
        own = [test for test in write.at.guard if test not in at.guard]
        if not own or trace.kinds_of(own) & tm.COUNTERS or _is_in_every_case(trace, own):
            unset &= ~reached
        else:
            conditional.append((write, reached))
    never = unset
    for _, reached in conditional:
        never &= ~reached
    if size == tm.INF or not unset:
        return None
    shape = read.bytes if read.bytes > 0 else byte_range(0, size)
    if not isinstance(offset, Const):
        if never < 0 and never == ALL_BYTES and _can_miss(trace, read, (), first):
            return UnwrittenRead(read, ALL_BYTES, ALL_BYTES)
        if never == value_bytes(read.region.type, 64) and _can_miss(trace, read, (), first):
            return UnwrittenRead(read, never, never)

        def is_empty(start: int) -> bool:
            return 0 <= start < LARGEST_FOLLOWED and not shape << start & ~never

        if not never or isinstance(getattr(read.node, "type", None), t.Struct):
            return None
        found = find(trace, at, read.node, offset, is_empty, Allow(data=True, first=first))
        return found and UnwrittenRead(read, ALL_BYTES, shape << found.value, (), found.when)
    if not 0 <= offset.value < LARGEST_FOLLOWED:
        return None
    wanted = shape << offset.value
    if not wanted & unset:
        return None
    lowest = (wanted & never or wanted & unset) & -(wanted & never or wanted & unset)
    missed = [write for write, reached in conditional if reached & lowest]
    if not _can_miss(trace, read, missed, first):
        return None
    return UnwrittenRead(read, wanted, wanted & never or wanted & unset, missed)


def _is_in_every_case(trace: Trace, tests: list[Term]) -> bool:
    """Whether a test picks a case of a `switch` that has one for each value of an enum."""
    causes = {trace.causes.get(test) for test in tests}
    return any(
        isinstance(tree.as_written(switch.selector).type, t.Enum) and is_exhaustive(switch)
        for switch in trace.function.find(tree.Switch)
        if switch.selector in causes
    )


def _can_miss(
    trace: Trace, read: Access, writes: Sequence[Access], first: Sequence[LoopRun]
) -> bool:
    """Whether a witness reaches the read while skipping all these writes, in first iterations."""
    at = read.at
    if not Ranges.at(trace, at).is_possible:
        return False
    start: dict[Term, Term] = {loop.counter: ZERO for loop in at.loops}
    entries = {test for loop in at.loops for test in al.conjuncts(loop.back)}
    misses = [al.negate(al.both(*[x for x in w.at.guard if x not in at.guard])) for w in writes]
    tests = list(al.conjuncts(al.both(*misses)))
    related = {x for test in tests for x in subjects(trace, test)}
    repeated = sum(loop.bit for loop in first)
    unsure = tm.UNMODELLED | (tm.ARGUMENT if trace.is_helper else 0)
    for test in (*trace.facts, *at.guard):
        if type(test) is tm.Running:
            continue
        now, kinds = al.substitute(test, start), trace.kinds(test)
        if now is FALSE and (kinds & repeated or writes):
            return False
        if test in entries:
            continue
        if not related.isdisjoint(subjects(trace, test)) or (
            tests and kinds & trace.kinds_of(tests) & unsure
        ):
            tests.append(now)
        elif (first or at.calls) and kinds & tm.UNMODELLED:
            return False  # an unmodelled test may exclude the first iteration, or this call
        elif kinds & repeated and now is not tm.TRUE and not kinds & tm.SCATTERED:
            tests.append(now)
    condition = al.both(*tests)
    if isinstance(condition, Const):
        return condition is tm.TRUE
    if trace.kinds(condition) & unsure:
        # Two unmodelled tests may be correlated, so only a single one is taken to be satisfiable.
        return sum(type(x) in (tm.NotNegative, tm.IsZero) for x in ingredients(condition)) == 1
    return _is_satisfiable(trace, condition, len(at.loops))


def _is_satisfiable(trace: Trace, condition: Term, depth: int) -> bool:
    grid = trace.grid
    shape = Shape(tuple(n or 2 for n in grid.local_size), tuple(n or 1 for n in grid.num_groups))
    items = (
        sample_items(shape, 2, 64) if trace.kinds(condition) & tm.IDS else sample_items(shape, 0, 1)
    )
    edges = thresholds([condition])
    values = list(dict.fromkeys([0, 1, *edges, *[edge + 1 for edge in edges]]))
    for seed in range(1, _SEEDS if trace.kinds(condition) & (tm.DATA | tm.ARGUMENT) else 2):
        inputs = Inputs(1024, [], set())
        # The first seeds give all inputs one value. Later ones draw a value for each.
        inputs.seed, inputs.choices = seed, values[seed - 1 : seed] or values
        try:
            if meet(
                True,
                Sample(trace, shape, items, inputs, rough=False).value(condition, (0,) * depth),
            ):
                return True
        except UnsureError:
            return False
    return False


def _flag(trace: Trace, read: Access, writes: list[Access]) -> UnwrittenRead | None:
    """Find a flag that is set for some data and never cleared: `int hit; if (a[i]) hit = 1;`."""
    if not writes or any(write.at.order > read.at.order for write in writes):
        return None
    values = {_assigned_constant(write) for write in writes}
    if len(values) > 1 or None in values or not read.unset:
        return None
    shared = {x for test in read.at.guard for x in subjects(trace, test)}
    for write in writes:
        own = [
            test
            for test in write.at.guard
            if test not in read.at.guard and type(test) is not tm.Running
        ]
        data = {x for test in own for x in subjects(trace, test) if x.mask & tm.DATA}
        if not data or not data.isdisjoint(shared) or trace.kinds_of(read.at.guard) & tm.UNMODELLED:
            return None
    return UnwrittenRead(read, ALL_BYTES, ALL_BYTES, writes[:1], is_flag=True)


def _assigned_constant(write: Access) -> object:
    statement = write.at.statement
    return (
        statement.source.value if type(statement) is tree.Assign and statement.op == "=" else None
    )
