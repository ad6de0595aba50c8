"""Two work-items that touch the same bytes, in one launch with one set of inputs."""

from collections.abc import Iterator, Sequence
from itertools import chain, compress, repeat
from math import gcd
from operator import add, mul, ne
from typing import Any

from msgspec import Struct

from clcheck.analysis.concurrency.overlap import ACROSS, WITHIN, may_conflict
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.sampling import Iteration, Sample, UnsureError, Value, meet, of, tuples
from clcheck.symbolic.state import Barriers
from clcheck.symbolic.terms import Term
from clcheck.symbolic.trace import Access, Trace, ingredients, shared_loops

_MOST_CELLS = 4096
_FEW_PAIRS = 6
_SEVERAL = object()  # stands for the owner of a cell that several work-items write
# A `sub_group_barrier` orders only its own lanes, so these two kinds of pair are looked at apart.
_INSIDE, _BETWEEN = "inside a sub-group", "between sub-groups"


class Hit(Struct, frozen=True):
    """One work-item's access."""

    access: Access
    at: Iteration
    item: int  # its position in `Sample.items`

    def offset(self, sample: Sample) -> int:
        return int(of(sample.value(self.access.offset, self.at), self.item))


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


class _Round(Struct, frozen=True):
    """One access in one iteration, by the work-items that are in the same barrier interval."""

    at: Iteration
    interval: object
    items: Sequence[int]
    offsets: list[int]


def _rounds(sample: Sample, access: Access, barriers: Barriers) -> Iterator[_Round]:
    varying = access.offset.mask | access.size.mask
    for last in barriers:
        for term in (last.condition, *last.counters):
            varying |= term.mask
    stride = sample.group_size if access.copy else 1  # the group as a whole makes a copy
    everyone: Sequence[int] = range(0, len(sample.items), stride)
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
            who = everyone if mask is True else list(compress(everyone, mask[::stride]))
            sample.trace.effort += 8 + len(who) // 8
            intervals = tuples(since and since.barrier, *counters)
            parties: dict[object, Any] = {}
            if type(intervals) is not list:
                parties[intervals] = who
            for i in who if type(intervals) is list else ():
                parties.setdefault(intervals[i], []).append(i)
            for interval, items in parties.items():
                places = _picked(offsets, items)
                limit = access.region.size
                if limit is not None and places and not 0 <= min(places) <= max(places) < limit:
                    items = [i for i in items if 0 <= of(offsets, i) < limit]
                    places = _picked(offsets, items)
                yield _Round(at, interval, items, places)


def _picked(values: Value, items: Sequence[int]) -> list[Any]:
    if type(values) is not list:
        return [values] * len(items)
    return values if len(values) == len(items) else list(map(values.__getitem__, items))


def _spread(
    sample: Sample, access: Access, round: _Round, unit: int
) -> tuple[Sequence[int], list[int]]:
    """Each cell of `unit` bytes that is touched in a round, with the work-item that does."""
    if not access.copy:
        steps = range(unit, min(access.size.lo, _MOST_CELLS * unit), unit)
        if not steps:
            return round.items, round.offsets
        shifted = [map(add, round.offsets, repeat(step)) for step in steps]
        return [*round.items] * (1 + len(steps)), list(chain(round.offsets, *shifted))
    items: list[int] = []
    cells: list[int] = []
    for item, start in zip(round.items, round.offsets, strict=True):
        try:
            size, *gaps = (
                of(sample.value(x, round.at), item) for x in (access.size, *access.operands)
            )
        except UnsureError:
            continue
        stride, run = gaps or (unit, unit)
        starts = range(start, start + size, max(stride, unit))[:_MOST_CELLS]
        cells += [cell + i for cell in starts for i in range(0, run, unit)]
        items += [item] * (len(cells) - len(items))
    return items, cells


def _equal(sample: Sample, a: Hit, b: Hit, x: Term, y: Term) -> bool:
    """Whether two work-items store the same value.

    Stored values are large terms, and the first pair compared nearly always differs. So the first
    few pairs are evaluated alone, and only later ones with the whole sample at once.
    """
    sample.comparisons += 1
    if sample.comparisons <= _FEW_PAIRS and not sample.trace.grid.reads_sub_groups:
        sample, one, other = sample.of_items(a.item, b.item), 0, 1
    else:
        one, other = a.item, b.item
    return bool(of(sample.value(x, a.at), one) == of(sample.value(y, b.at), other))


def _is_accumulated(trace: Trace, value: Term) -> bool:
    """Whether a loop builds a value up from data."""
    key = _is_accumulated, value
    if key not in trace.memo:
        parts = ingredients(value) if trace.kinds(value) & (tm.DATA | tm.UNMODELLED) else []
        trace.memo[key] = any(
            isinstance(x, tm.Carried) or (isinstance(x, tm.Opaque) and x.site.gathers)
            for x in parts
        )
    return bool(trace.memo[key])


def _same_value(sample: Sample, a: Hit, b: Hit, scope: str) -> bool:
    """Whether two writes store the same value, which is no race. In doubt, they may count as so."""
    x, y = a.access.value, b.access.value
    if x is None or y is None or not a.access.kind == b.access.kind == "write":
        return False
    if a.offset(sample) != b.offset(sample) or a.access.size is not b.access.size:
        return x is y and isinstance(x, tm.Const)
    if sample.rough and scope == ACROSS and x.mask & tm.GROUP and sample.trace.kinds(x) & tm.DATA:
        return False  # a rough sample gives every group the same data
    if sample.rough and _is_accumulated(sample.trace, x) and _is_accumulated(sample.trace, y):
        return False  # stepping through its loops is left to the search for a witness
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
    """Whether two accesses in one barrier interval are unordered. Only an async copy may not be."""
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


class _Touches(Struct, frozen=True):
    """The cells of one round. Lists are compared whole, which is many times as fast as a loop."""

    round: _Round
    items: Sequence[int]
    cells: list[int]  # each with the number of its group or sub-group in the low bits
    # Who makes each access: a work-item, a sub-group or a group. One owner cannot race with itself.
    owners: list[object]


def _collisions(
    sample: Sample, accesses: list[Access], scope: str, most: int, teams: str
) -> Iterator[Race]:
    unit = 0
    for access in accesses:
        for term in (access.offset, access.size, *(access.operands if access.copy else ())):
            constant, parts = al.linear(term)
            unit = gcd(unit, constant, *parts.values())
    everyone = list(range(len(sample.items)))
    groups = [i // sample.group_size for i in everyone]
    if teams:
        numbers: dict[object, int] = {}
        sub_groups = [numbers.setdefault(team, len(numbers)) for team in sample.sub_groups]
    owner_of = groups if scope == ACROSS else sub_groups if teams == _BETWEEN else everyone
    party_of = [0] if scope == ACROSS else sub_groups if teams == _INSIDE else groups
    parties = max(party_of) + 1

    def chosen(values: list[Any], items: Sequence[int]) -> list[Any]:
        is_everyone = type(items) is range and len(items) == len(values)
        return values if is_everyone else list(map(values.__getitem__, items))

    def touches(access: Access) -> Iterator[_Touches]:
        barriers = access.since_in_sub_group if teams == _INSIDE else access.since
        for round in _rounds(sample, access, barriers if scope == WITHIN else ()):
            items, cells = _spread(sample, access, round, unit or 1)
            if parties > 1:
                cells = list(map(add, map(mul, cells, repeat(parties)), chosen(party_of, items)))
            is_copied = access.copy and scope != ACROSS
            owners = [access.copy] * len(items) if is_copied else chosen(owner_of, items)
            yield _Touches(round, items, cells, owners)

    written: dict[object, dict[int, object]] = {}  # for each interval and cell, who changes it
    writes: dict[Access, _Writes] = {}
    for access in sorted(accesses, key=lambda access: not access.changes):
        if access.changes:
            writes[access] = _Writes(access, sample)
        rivals = None  # the accesses that may conflict with this one, and have not been seen to
        for it in touches(access):
            if sample.trace.effort > most:
                return
            table = written.setdefault(it.round.interval, {})
            found = list(
                map(table.setdefault if access.changes else table.get, it.cells, it.owners)
            )
            if access.changes:
                writes[access].pending.setdefault(it.round.interval, []).append(it)
            if found == it.owners:
                continue
            contested = list(compress(range(len(found)), map(ne, found, it.owners)))
            if access.changes:
                table.update(zip(map(it.cells.__getitem__, contested), repeat(_SEVERAL)))
            if rivals is None:
                rivals = [other for other in writes if _may_differ(access, other)]
            for rival in rivals[:]:
                cells = writes[rival].cells(it.round.interval)
                shared = [n for n in contested if it.cells[n] in cells]
                sample.trace.effort += 1 + len(contested) // 32
                for n in shared:
                    sample.trace.effort += 2
                    item = it.items[n]
                    hit = Hit(access, it.round.at, item)
                    if race := _race(sample, hit, it.owners[n], cells[it.cells[n]], scope):
                        rivals.remove(rival)
                        yield race
                        break
            if not rivals and not access.changes:
                break


class _Writes:
    """Who changes each cell through one access. It is worked out only once a cell is contested."""

    def __init__(self, access: Access, sample: Sample) -> None:
        self.access, self.trace = access, sample.trace
        self.pending: dict[object, list[_Touches]] = {}  # by interval
        self._cells: dict[object, dict[int, dict[object, Hit]]] = {}

    def cells(self, interval: object) -> dict[int, dict[object, Hit]]:
        """The writers of each cell. Two are enough, since any other access differs from one."""
        table = self._cells.setdefault(interval, {})
        for it in self.pending.pop(interval, ()):
            self.trace.effort += len(it.items) // 4
            for item, cell, owner in zip(it.items, it.cells, it.owners, strict=True):
                owners = table.setdefault(cell, {})
                if len(owners) < 2 and owner not in owners:
                    owners[owner] = Hit(self.access, it.round.at, item)
        return table


def _may_differ(a: Access, b: Access) -> bool:
    """Whether their order can matter. Two stores of one constant are alike wherever they meet."""
    is_constant = a.kind == b.kind == "write" and isinstance(a.value, tm.Const | tm.Real)
    return may_conflict(a, b) and not (is_constant and a.value is b.value and a.size is b.size)


def _race(
    sample: Sample, hit: Hit, owner: object, others: dict[object, Hit], scope: str
) -> Race | None:
    for other_owner, other in others.items():
        if other_owner != owner and _is_unordered(sample, hit, other, scope):
            if not _same_value(sample, hit, other, scope):
                first, second = (hit, other) if _is_before(hit, other) else (other, hit)
                return Race(first, second, scope, sample)
    return None
