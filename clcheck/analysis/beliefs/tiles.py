"""Arrays of which the kernel reads more than it has filled, or fills more than there is."""

from collections.abc import Iterator
from typing import NamedTuple

from clcheck.analysis.beliefs.limits import (
    Limit,
    buffer_accesses,
    coefficient,
    is_obscure,
    limit_of,
    offset_of,
)
from clcheck.analysis.witness import subjects
from clcheck.semantics import types as t
from clcheck.semantics.tree import Node
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import ZERO, Const, Term
from clcheck.symbolic.trace import Access, Region, Subscript, Trace, ingredients


class PartialFill(NamedTuple):
    store: Access
    limit: Limit
    read: Access


def partial_fills(trace: Trace) -> Iterator[PartialFill]:
    """Tiles that are filled under a guard, `if (gid < n) t[lid] = in[gid]`, and read in full."""
    tiles: dict[Region, list[Access]] = {}
    for access in trace.accesses if trace.syncs and not trace.is_helper else ():
        if access.region.space == t.LOCAL:
            tiles.setdefault(access.region, []).append(access)
    for accesses in tiles.values():
        accesses.sort(key=lambda access: access.at.order)
        store = accesses[0]
        if store.kind != "write" or store.partial or store.copy:
            continue
        for test in store.at.guard:
            limit = limit_of(trace, test)
            # If the guard skips the barrier too, `divergent-barrier` reports that one cause.
            is_skipped = any(test in sync.at.guard for sync in trace.syncs if sync.kind != "fence")
            if limit and not is_skipped and _is_own_data(trace, store, limit):
                if read := _read_of_gap(trace, accesses, limit):
                    yield PartialFill(store, limit, read)
                    break


def _is_own_data(trace: Trace, store: Access, limit: Limit) -> bool:
    """Whether the guard is on a global index, while the store is at a local one."""
    item = trace.grid.items[limit.id.dimension]
    moving = limit.coordinate.mask & (tm.GROUP | tm.COUNTERS) & ~store.offset.mask
    has_length = any(type(x) is tm.Argument and x.parameter for x in subjects(trace, limit.extent))
    if not (moving and has_length and item in al.linear(limit.coordinate)[1]):
        return False
    # A loop over `n / TILE` whole tiles never gets to a partial one.
    quotients = [x for x in ingredients(*store.at.guard) if type(x) in (tm.Div, tm.Quotient)]
    return all(al.unwrap(x.args[0]) is not limit.extent for x in quotients)


def _read_of_gap(trace: Trace, accesses: list[Access], limit: Limit) -> Access | None:
    store, item = accesses[0], trace.grid.items[limit.id.dimension]
    step = coefficient(trace, offset_of(trace, store), item)
    lengths = subjects(trace, limit.extent)
    if type(step) is not Const or step is ZERO:
        return None
    # `if (gid < n) t[lid] = table[lid]` copies a lookup table, of which any element may be read.
    copied = [it for it in buffer_accesses(trace) if it.at.statement is store.at.statement]
    is_table = bool(copied) and not any(it.offset.mask & (tm.GROUP | tm.LATE) for it in copied)
    is_table &= not limit.coordinate.mask & tm.COUNTERS
    for access in accesses[1:]:
        if access.kind != "read" or access.partial:
            if limit.test not in access.at.guard:
                return None
            continue
        offset = offset_of(trace, access)
        tests = [x for x in access.at.guard if x is not limit.test and x not in store.at.guard]
        if (offset.mask & tm.LATE and not is_table) or access.since == store.since:
            continue
        if any(
            is_obscure(trace, x)
            or trace.kinds(x) & tm.DATA
            or not lengths.isdisjoint(subjects(trace, x))
            for x in tests
        ):
            continue
        if is_table and offset.mask & tm.LATE:
            return access
        if item not in subjects(trace, offset):
            # A loop over the elements of all work-items.
            counters = [loop.counter for loop in access.at.loops if loop not in store.at.loops]
            if any(al.linear(offset)[1].get(counter) == step.value for counter in counters):
                return access
        elif len([it for it in accesses if it.changes and it.at.order < access.at.order]) == 1:
            # A later work-item's element, as in a reduction or a reversal.
            distance = al.sub(offset, offset_of(trace, store))
            if coefficient(trace, offset, item) is al.scale(step, -1):
                return access
            if not store.offset.mask & tm.COUNTERS and not distance.mask & tm.ITEM:
                if limit.slack >= 0 and _is_forward(distance, step.value, store):
                    return access
    return None


def _is_forward(distance: Term, step: int, store: Access) -> bool:
    constant, parts = al.linear(distance)
    steps = [constant, *parts.values()]
    return distance is not ZERO and all(it >= 0 and it % step == 0 for it in steps)


class ShortArray(NamedTuple):
    subscript: Subscript
    group_size: Term
    evidence: Node


def short_arrays(trace: Trace) -> Iterator[ShortArray]:
    """Local arrays with no element for the last work-item of the group that the code implies."""
    for subscript in () if trace.is_helper else trace.subscripts:
        constant, parts = al.linear(al.unwrap(subscript.index))
        item = next(iter(parts), None)
        if not subscript.node.place & t.LOCAL or type(item) is not tm.LocalId or item.limit:
            continue
        if parts != {item: 1} or any(trace.kinds(x) & tm.ITEM for x in subscript.at.guard):
            continue
        size = al.plus(subscript.length, 1 - constant)
        if constant >= 0 and (evidence := _implies_size(trace, item, size)):
            yield ShortArray(subscript, size, evidence)


def _implies_size(trace: Trace, item: tm.LocalId, size: Term) -> Node | None:
    """The code that is written for a group of this size."""
    if type(size) is not tm.Argument and not (type(size) is Const and size.value % 8 == 0):
        return None
    last, group = al.equal(item, al.plus(size, -1)), trace.grid.groups[item.dimension]
    for access in trace.accesses:
        guard, offset = access.at.guard, offset_of(trace, access)
        if last in guard and last in trace.causes:
            return trace.causes[last]
        whole_group = al.mul(coefficient(trace, offset, item), size)
        if whole_group is ZERO:
            continue
        if group is not ZERO and coefficient(trace, offset, group) is whole_group:
            return access.node
        for loop in access.at.loops:
            if any(test.mask & loop.bit and test.mask & tm.ITEM for test in guard):
                doubles = al.less(al.power_of_two(loop.counter), size)
                if doubles in guard or coefficient(trace, offset, loop.counter) is whole_group:
                    return trace.causes.get(doubles, loop.node)
    return None


class PastCount(NamedTuple):
    read: Subscript
    store: Subscript
    counter: str
    test: Term


def reads_past_count(trace: Trace) -> Iterator[PastCount]:
    """Reads of `list[count]`, where the list was filled by `list[count++] = x`."""
    for store in trace.subscripts:
        head = store.index
        if not store.is_store or type(head) is not tm.Carried or head.site.sources[0] is not ZERO:
            continue
        others = [it for it in trace.subscripts if it.array == store.array and it is not store]
        for read in others:
            if read.is_store:
                break  # it may have been cleared, or given a sentinel
            if read.at.order > store.at.order and head.site.loop not in read.at.loops:
                if test := _admits_count(read, head):
                    yield PastCount(read, store, head.site.name, test)
                    break


def _admits_count(read: Subscript, head: tm.Carried) -> Term | None:
    start: dict[Term, Term] = {loop.counter: ZERO for loop in read.at.loops}
    found = []
    for test in read.at.guard:
        if type(test) is tm.Running or not test.mask & read.index.mask & tm.COUNTERS:
            continue
        if type(test) is not tm.NotNegative:
            return None
        # The highest index that the test admits.
        highest = al.add(al.unwrap(read.index), al.unwrap(test.args[0]))
        if highest.mask & read.index.mask & tm.COUNTERS:
            return None
        constant, parts = al.linear(al.substitute(highest, dict(start)))
        counts = [
            part
            for part in parts
            if any(type(x) is tm.Carried and x.site is head.site for x in ingredients(part))
        ]
        if len(parts) != 1 or not counts or parts[counts[0]] != 1 or constant < 0:
            return None
        found.append(test)
    return found[0] if found else None
