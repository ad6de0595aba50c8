"""Accesses that lack a test which the rest of the kernel shows to be needed."""

from collections.abc import Iterator
from typing import NamedTuple

from clcheck.analysis.beliefs.limits import (
    Limit,
    buffer_accesses,
    is_lower_bound,
    limits_at,
    may_bound,
    stride_of,
)
from clcheck.analysis.witness import subjects
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.ranges import Ranges
from clcheck.symbolic.trace import Access, Trace


class Unguarded(NamedTuple):
    access: Access
    limit: Limit
    guarded: Access  # one that has the test


def unguarded_accesses(trace: Trace) -> Iterator[Unguarded]:
    accesses = buffer_accesses(trace)
    holders: dict[Limit, list[Access]] = {}
    for access in accesses:
        for limit in limits_at(trace, access):
            holders.setdefault(limit, []).append(access)
    for limit, under in holders.items():
        if len(under) == len(accesses) or _is_of_whole_groups(trace, limit):
            continue
        outside = [
            access
            for access in accesses
            if limit.test not in access.at.guard and stride_of(trace, access, limit)
        ]
        guarded = [access for access in under if outside and stride_of(trace, access, limit)]
        if guarded:
            yield from _against(trace, limit, guarded, outside)


def is_discarded(trace: Trace, found: Unguarded) -> bool:
    """Whether spare work-items read in a loop only because they must stay for a barrier.

    Such a kernel tests its final stores alone, on purpose, and its host often pads the inputs. The
    load of a local tile is no such read, since other work-items use what it brings.
    """
    read, limit, store = found
    if read.changes or not read.at.loops or store.region is read.region:
        return False
    if any(not it.changes and limit.test in it.at.guard for it in buffer_accesses(trace)):
        return False
    following = next((it for it in trace.accesses if it.at.order > read.at.order), store)
    is_tile = following.changes and following.region.space == t.LOCAL
    stays = any(read.at.order < sync.at.order <= store.at.order for sync in trace.syncs)
    return stays and not (is_tile and following.at.loops == read.at.loops)


def _is_of_whole_groups(trace: Trace, limit: Limit) -> bool:
    """`group * 64 < n` lets all of the last group through, so the buffers must be padded."""
    grid, d = trace.grid, limit.id.dimension
    return grid.items[d] is not tm.ZERO and limit.coordinate is al.mul(
        grid.groups[d], grid.sizes[d]
    )


def _against(
    trace: Trace, limit: Limit, guarded: list[Access], outside: list[Access]
) -> Iterator[Unguarded]:
    # A test that the guarded accesses have too is no substitute for the guard, or they would not
    # need both.
    shared = set(guarded[0].at.guard).intersection(*[access.at.guard for access in guarded])
    shared -= {it.test for it in limits_at(trace, guarded[0]) if it.anchor is limit.anchor}
    bare = [
        access
        for access in outside
        if not any(may_bound(trace, x, limit) for x in access.at.guard if x not in shared)
        and Ranges.at(trace, access.at).is_possible
    ]
    beyond = al.negate(limit.test)
    bare = [access for access in bare if beyond not in access.at.guard]  # the `else` is deliberate
    if not bare or any(beyond in access.at.guard and access.changes for access in outside):
        return  # the work-items past the limit have work of their own, such as padding
    is_window = any(is_lower_bound(test, limit) for test in shared)
    is_end = limit.is_whole and not is_window
    stores = [access for access in guarded if access.changes]
    bare_stores = {access.node for access in bare if access.changes}
    for access in bare:
        stride = stride_of(trace, access, limit)
        twins = [it for it in guarded if it.region is access.region]
        twins = [it for it in twins if stride_of(trace, it, limit) is stride]
        if twins and is_end and not _is_neighbour(limit, twins, access):
            yield Unguarded(access, limit, twins[0])
        elif _strides_by_the_launch(limit) and not access.region.frozen:
            continue  # it has an element for each work-item or group, such as a partial sum
        elif not stores:
            # Only loads are guarded, as in a reduction, whose stores are not indexed by the global
            # id.
            if (
                is_end
                and not any(it.changes for it in outside)
                and guarded[0].at.loops == access.at.loops
            ):
                if stride_of(trace, guarded[0], limit) is stride:
                    yield Unguarded(access, limit, guarded[0])
        elif access.changes:
            # Buffers may differ in length, so report a store only if it is the single one without
            # the guard.
            if is_end and len(bare_stores) == 1 and len({it.node for it in guarded}) > 1:
                if all(it.node is access.node for it in bare):
                    yield Unguarded(access, limit, stores[0])
        elif _takes_turns(limit, stores[0], access):
            continue
        elif not bare_stores and (is_end or _fills_tile(trace, access, limit)):
            later = [store for store in stores if store.at.order > access.at.order]
            yield from (Unguarded(access, limit, store) for store in later[:1])


def _strides_by_the_launch(limit: Limit) -> bool:
    """As the test of `for (i = id; i < n; i += get_global_size(0))` does."""
    steps = al.linear(limit.coordinate)[1]
    return any(step.mask & tm.COUNTERS and step.mask & tm.SIZE for step in steps)


def _is_neighbour(limit: Limit, twins: list[Access], access: Access) -> bool:
    """`if (i + k < n) v[i + k]` tests the step to a neighbour, and says nothing of `v[i]`."""
    counters = limit.coordinate.mask & tm.COUNTERS
    return all(twin.offset is not access.offset for twin in twins) and bool(
        counters or not any(twin.changes for twin in twins)
    )


def _takes_turns(limit: Limit, store: Access, read: Access) -> bool:
    """Whether the test only ends a loop over a row, which another loop reads in as many turns.

    `for (i = id; i < n; i += size)` does not show that any work-item is spare.
    """
    ends_loop = any(limit.test in al.conjuncts(loop.back) for loop in store.at.loops)
    steps = [f for m, f in al.linear(limit.coordinate)[1].items() if type(m) is tm.Counter]
    return (
        ends_loop
        and steps != [1]
        and any(
            loop.bit & read.offset.mask and loop not in store.at.loops and not loop.kinds & tm.IDS
            for loop in read.at.loops
        )
    )


def _fills_tile(trace: Trace, access: Access, limit: Limit) -> bool:
    """Whether a group loads more than one element for each work-item, as it does for a halo."""
    item = trace.grid.items[limit.id.dimension]
    return any(
        loop.counter in subjects(trace, access.offset) and item in subjects(trace, loop.back)
        for loop in access.at.loops
    )
