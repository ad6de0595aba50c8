"""Two work-items that touch the same bytes, in one launch with one set of inputs."""

from collections.abc import Iterable, Iterator
from itertools import chain
from math import gcd

from msgspec import Struct

from clcheck.analysis.concurrency.overlap import ACROSS, WITHIN
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.sampling import Iteration, Sample, UnsureError, Value, each, meet, of
from clcheck.symbolic.terms import Term
from clcheck.symbolic.trace import Access, shared_loops

_MOST_CELLS = 4096
_FEW_PAIRS = 6
# A `sub_group_barrier` orders only its own lanes, so these two kinds of pair are looked at apart.
_INSIDE, _BETWEEN = "inside a sub-group", "between sub-groups"


class Hit(Struct, frozen=True):
    """One work-item's access."""

    access: Access
    at: Iteration
    item: int  # its position in `Sample.items`
    offset: int


class Race(Struct, frozen=True):
    first: Hit  # the earlier, if one work-item made both
    second: Hit
    scope: str
    sample: Sample

    @property
    def accesses(self) -> tuple[Access, Access]:
        return self.first.access, self.second.access

    @property
    def crosses_iterations(self) -> bool:
        n = shared_loops(*self.accesses)
        return self.first.at[:n] != self.second.at[:n]


def _is_before(a: Hit, b: Hit) -> bool:
    n = shared_loops(a.access, b.access)
    return (a.at[:n], a.access.at.order) < (b.at[:n], b.access.at.order)


def _rounds(
    sample: Sample, access: Access, scope: str, teams: str
) -> Iterator[tuple[Iteration, list[int], Value, Value]]:
    """Iterations, each with who makes the access, where, and in which interval between barriers."""
    barriers = access.since_in_sub_group if teams == _INSIDE else access.since
    barriers = barriers if scope == WITHIN else ()
    varying = access.offset.mask | access.size.mask
    for origin in barriers:
        for term in (origin.condition, *origin.counters):
            varying |= term.mask
    items = sample.items
    # The group as a whole makes a copy.
    everyone = [i for i, item in enumerate(items) if not access.copy or not any(item.local)]
    for at, reached in sample.visits(access.at, varying):
        for since in barriers or (None,):
            try:
                mask = meet(reached, sample.holds(since.condition, at)) if since else reached
                if not mask:
                    continue
                offsets = sample.value(access.offset, at)
                counters = [sample.value(k, at) for k in since.counters] if since else []
            except UnsureError:
                continue
            interval = each(lambda *ks: ks, since and since.barrier, *counters)
            who = everyone if mask is True else [i for i in everyone if mask[i]]
            if not (access.changes or teams or list in (type(offsets), type(interval))):
                who = _two_of_each_group(sample, who)
            sample.trace.effort += 8 + len(who)
            yield at, who, offsets, interval


def _two_of_each_group(sample: Sample, who: list[int]) -> list[int]:
    """When all read one place, two show whatever all of them would."""
    size = sample.group_size
    return [i for n, i in enumerate(who) if n < 2 or who[n - 2] // size != i // size]


def _cells(sample: Sample, hit: Hit, unit: int) -> Iterable[int]:
    """Of a copy, which has a length and perhaps a stride."""
    access = hit.access
    start = hit.offset // unit
    try:
        size, *gaps = (
            of(sample.value(x, hit.at), hit.item) for x in (access.size, *access.operands)
        )
    except UnsureError:
        return ()
    stride, run = (n // unit for n in gaps) if gaps else (1, 1)
    starts = range(start, start + size // unit, max(stride, 1))[:_MOST_CELLS]
    return [cell + i for cell in starts for i in range(run)]


def _equal(sample: Sample, a: Hit, b: Hit, x: Term, y: Term) -> bool:
    """Stored values are the largest terms, and the first pair of work-items nearly always differs.

    So the first few pairs are worked out alone, and only then the whole sample at once.
    """
    sample.comparisons += 1
    if sample.comparisons <= _FEW_PAIRS and not sample.trace.grid.reads_sub_groups:
        sample, one, other = sample.of_items(a.item, b.item), 0, 1
    else:
        one, other = a.item, b.item
    return bool(of(sample.value(x, a.at), one) == of(sample.value(y, b.at), other))


def _same_value(sample: Sample, a: Hit, b: Hit, scope: str) -> bool:
    """Whether two writes leave the same bytes, for all that can be told."""
    x, y = a.access.value, b.access.value
    if x is None or y is None or not a.access.kind == b.access.kind == "write":
        return False
    if a.offset != b.offset or a.access.size is not b.access.size:
        return x is y and isinstance(x, tm.Const)
    try:
        return _equal(sample, a, b, x, y)
    except UnsureError:
        differing = tm.ITEM | (tm.GROUP if scope == ACROSS else 0)
        kinds = sample.trace.kinds(x)
        return not sample.rough and (
            (x is y and not kinds & differing)
            or (not kinds & tm.DATA and kinds & tm.UNMODELLED != 0)
        )


def _is_unordered(sample: Sample, a: Hit, b: Hit, scope: str) -> bool:
    """For a copy: whether the other access may still be going on, or may begin too soon."""
    if scope == WITHIN:
        copy, other = (a, b) if a.access.copy else (b, a)
        return not copy.access.copy or (not other.access.copy and _is_before(other, copy))
    if scope == ACROSS:
        return True
    copy, other = (a, b) if a.access.copy in b.access.in_flight else (b, a)
    if copy.access.copy is None or copy.access.copy not in other.access.in_flight:
        return False
    n = shared_loops(copy.access, other.access)
    loops = {*copy.access.at.loops[:n]}
    waits = any(s.kind == "wait" and loops & {*s.at.loops} for s in sample.trace.syncs)
    if waits and copy.at[:n] != other.at[:n]:
        return False  # the copy that is in flight is that of this iteration
    try:
        flying = sample.holds(other.access.in_flight[copy.access.copy], other.at)
    except UnsureError:
        return False
    return of(flying, other.item) and _is_before(copy, other)


def collisions(sample: Sample, accesses: list[Access], scope: str, most: int) -> Iterator[Race]:
    """One race for each pair that has any in this sample, until the effort has reached `most`."""
    if scope != WITHIN or all(a.since == a.since_in_sub_group for a in accesses):
        return _collisions(sample, accesses, scope, most, "")
    return chain(*[_collisions(sample, accesses, scope, most, x) for x in (_INSIDE, _BETWEEN)])


def _collisions(
    sample: Sample, accesses: list[Access], scope: str, most: int, teams: str
) -> Iterator[Race]:
    unit = 0
    for access in accesses:
        for term in (access.offset, access.size, *(access.operands if access.copy else ())):
            constant, parts = al.linear(term)
            unit = gcd(unit, constant, *parts.values())
    unit = unit or 1
    writes = [access for access in accesses if access.changes]
    atomics = {access for access in writes if access.kind == "atomic"}
    # For each cell of memory and each access that changes it, two of the work-items that do.
    table: dict[object, dict[Access, dict[object, Hit]]] = {}
    for n, access in enumerate(writes + [access for access in accesses if not access.changes]):
        # The accesses that `may_conflict` with this one, and have not yet been seen to.
        rivals = set(writes[: n + 1]) - (atomics if access.kind == "atomic" else set())
        changes, limit = access.changes, access.region.size
        length = 1 if access.copy else min(max(access.size.lo // unit, 1), _MOST_CELLS)
        for at, who, offsets, intervals in _rounds(sample, access, scope, teams):
            if sample.trace.effort > most:
                return
            for i in who:
                offset = offsets[i] if type(offsets) is list else offsets
                if limit is not None and not 0 <= offset < limit:
                    continue
                hit = Hit(access, at, i, offset)
                group: object = i // sample.group_size
                owner = group if scope == ACROSS else access.copy or i
                if teams == _INSIDE:
                    group = sample.sub_groups[i]
                elif teams == _BETWEEN:
                    owner = access.copy or sample.sub_groups[i]
                interval = intervals[i] if type(intervals) is list else intervals
                first = offset // unit
                for cell in (
                    _cells(sample, hit, unit) if access.copy else range(first, first + length)
                ):
                    key = cell if scope == ACROSS else (cell, group, interval)
                    earlier = table.get(key)
                    for rival in rivals.intersection(earlier) if earlier else ():
                        if race := _race(sample, hit, owner, table[key][rival], scope):
                            rivals.remove(rival)
                            yield race
                    if changes:
                        owners = table.setdefault(key, {}).setdefault(access, {})
                        if len(owners) < 2:
                            owners.setdefault(owner, hit)
            if not rivals and not changes:
                break


def _race(
    sample: Sample, hit: Hit, owner: object, others: dict[object, Hit], scope: str
) -> Race | None:
    for other_owner, other in others.items():
        if other_owner != owner and _is_unordered(sample, hit, other, scope):
            if not _same_value(sample, hit, other, scope):
                first, second = (hit, other) if _is_before(hit, other) else (other, hit)
                return Race(first, second, scope, sample)
    return None
