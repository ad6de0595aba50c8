"""Finding two work-items that touch the same bytes, in every ordinary launch."""

from collections.abc import Iterable, Iterator
from math import gcd
from typing import NamedTuple

from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency.inputs import Inputs, thresholds
from clcheck.analysis.concurrency.launches import Launches
from clcheck.analysis.concurrency.overlap import (
    ACROSS,
    IN_FLIGHT,
    WITHIN,
    Arithmetic,
    by_buffer,
    may_conflict,
)
from clcheck.analysis.concurrency.trace import Access, Trace, ingredients
from clcheck.analysis.concurrency.waiting import is_excused
from clcheck.analysis.concurrency.worlds import Iteration, Shape, UnsureError, World, each, meet, of

_PATIENCE = 60  # pairs in one buffer to try arithmetic on, beyond which a search is cheaper
_SEEDS = 14
_MOST_CELLS = 4096


class Hit(NamedTuple):
    """One work-item's access."""

    access: Access
    at: Iteration
    item: int  # in the world's sample
    offset: int


class Race(NamedTuple):
    first: Hit  # the earlier, if one work-item made both
    second: Hit
    scope: str
    world: World

    @property
    def accesses(self) -> tuple[Access, Access]:
        return self.first.access, self.second.access


def shared_loops(a: Access, b: Access) -> int:
    return sum(x is y for x, y in zip(a.at.cycles, b.at.cycles, strict=False))


def is_before(a: Hit, b: Hit) -> bool:
    n = shared_loops(a.access, b.access)
    return (a.at[:n], a.access.at.order) < (b.at[:n], b.access.at.order)


def _hits(world: World, access: Access, scope: str) -> Iterator[tuple[Hit, object]]:
    """Each with the barrier interval that it is in, if that matters in this scope."""
    origins = access.since if scope == WITHIN else ()
    varying = access.offset.mask | access.size.mask
    for origin in origins:
        for term in (origin.condition, *origin.counters):
            varying |= term.mask
    everyone = range(len(world.items))
    if access.copy:  # the group as a whole makes it
        everyone = [i for i in everyone if not any(world.items[i].local)]  # type: ignore[assignment]
    limit = access.buffer.size
    for at, reached in world.visits(access.at, varying):
        world.trace.effort += len(everyone) // 4
        try:
            offsets = world.value(access.offset, at)
        except UnsureError:
            continue
        for since in origins or (None,):
            mask, interval = reached, None
            if since is not None:
                try:
                    mask = meet(mask, world.holds(since.condition, at))
                    counters = [world.value(k, at) for k in since.counters] if mask else []
                except UnsureError:
                    continue
                interval = each(lambda *ks: ks, since.barrier, *counters)
            for i in everyone if mask else ():
                if mask is True or mask[i]:
                    offset = offsets[i] if type(offsets) is list else offsets
                    if limit is None or 0 <= offset < limit:
                        yield Hit(access, at, i, offset), of(interval, i)


def _cells(world: World, hit: Hit, unit: int) -> Iterable[int]:
    access = hit.access
    start = hit.offset // unit
    if access.size.op == "const" and not access.copy:
        return range(start, start + min(max(access.size.data // unit, 1), _MOST_CELLS))
    try:
        size, *gaps = (
            of(world.value(x, hit.at), hit.item) for x in (access.size, *access.operands)
        )
    except UnsureError:
        return ()
    stride, run = (n // unit for n in gaps) if gaps else (1, 1)
    starts = range(start, start + size // unit, max(stride, 1))[:_MOST_CELLS]
    return [cell + i for cell in starts for i in range(run)]


def _same_value(world: World, a: Hit, b: Hit, scope: str) -> bool:
    """Whether two writes leave the same bytes, for all that can be told."""
    x, y = a.access.value, b.access.value
    if x is None or y is None or not a.access.kind == b.access.kind == "write":
        return False
    if a.offset != b.offset or a.access.size is not b.access.size:
        return x is y and x.op == "const"
    try:
        return bool(of(world.value(x, a.at), a.item) == of(world.value(y, b.at), b.item))
    except UnsureError:
        differing = tm.ITEM | (tm.GROUP if scope == ACROSS else 0)
        kinds = world.trace.kinds(x)
        return not world.rough and (
            (x is y and not kinds & differing) or (not kinds & tm.DATA and kinds & tm.MURKY != 0)
        )


def _is_unordered(world: World, a: Hit, b: Hit, scope: str) -> bool:
    """For a copy: whether the other access may still be going on, or may begin too soon."""
    if scope == WITHIN:
        copy, other = (a, b) if a.access.copy else (b, a)
        return not copy.access.copy or (not other.access.copy and is_before(other, copy))
    if scope == ACROSS:
        return True
    copy, other = (a, b) if a.access.copy in b.access.in_flight else (b, a)
    if copy.access.copy is None or copy.access.copy not in other.access.in_flight:
        return False
    try:
        flying = world.holds(other.access.in_flight[copy.access.copy], other.at)
    except UnsureError:
        return False
    return of(flying, other.item) and is_before(copy, other)


def collisions(world: World, accesses: list[Access], scope: str) -> list[Race]:
    """One race for each pair of accesses that has any in this world."""
    unit = 0
    for access in accesses:
        for term in (access.offset, access.size, *(access.operands if access.copy else ())):
            constant, parts = tm.linear(term)
            unit = gcd(unit, constant, *parts.values())
    found: dict[frozenset[Access], Race] = {}
    table: dict[object, dict[object, dict[Access, Hit]]] = {}
    items = world.items
    for access in sorted(accesses, key=lambda access: not access.changes):
        changes = access.changes
        for hit, interval in _hits(world, access, scope):
            group = items[hit.item].group
            owner = group if scope == ACROSS else access.copy or hit.item
            for cell in _cells(world, hit, unit or 1):
                key = cell if scope == ACROSS else (cell, group, interval)
                owners = table.get(key)
                if owners is None:
                    if changes:
                        table[key] = {owner: {access: hit}}
                    continue
                for other_owner, earlier in owners.items():
                    for other in earlier.values() if other_owner != owner else ():
                        pair = frozenset((access, other.access))
                        if (
                            pair not in found
                            and may_conflict(access, other.access)
                            and _is_unordered(world, hit, other, scope)
                            and not _same_value(world, hit, other, scope)
                        ):
                            hits = (hit, other) if is_before(hit, other) else (other, hit)
                            found[pair] = Race(*hits, scope, world)
                if changes and (owner in owners or sum(access in o for o in owners.values()) < 2):
                    owners.setdefault(owner, {}).setdefault(access, hit)
    return list(found.values())


class Search:
    def __init__(self, trace: Trace, launches: Launches) -> None:
        self.trace, self.launches = trace, launches
        self.blind = False  # a slice has left out an index that matters

    def candidates(self) -> list[Race]:
        """The pairs that collide in a first, rough world; in the order of the code."""
        trace = self.trace
        arithmetic = Arithmetic(trace, typical=True)
        found = []
        for accesses in by_buffer(trace.accesses).values():
            if len({access.kind for access in accesses}) == 1 and accesses[0].kind == "atomic":
                continue
            # What an index from data does depends on the data, so it is no finding.
            accesses = [a for a in accesses if not trace.kinds(a.offset) & tm.SCATTERED]
            if not any(access.changes for access in accesses):
                continue
            suspects: dict[str, dict[Access, None]] = {}
            for a, b, scope in arithmetic.suspects(accesses, _PATIENCE):
                suspects.setdefault(scope, {}).update(dict.fromkeys(a.members + b.members))
            for scope, some in suspects.items():
                self.blind |= any(a.partial or trace.kinds(a.offset) & tm.SKIPPED for a in some)
                known = [a for a in some if self._is_known(a, scope)]
                if world := self._world(self.launches.likely[0], known, scope):
                    found += collisions(world, known, scope)
        return sorted(found, key=lambda race: _position(race))

    def _is_known(self, access: Access, scope: str) -> bool:
        kinds = self.trace.kinds(access.offset)
        if scope == ACROSS and kinds & tm.DATA:
            loads = [x for x in ingredients(access.offset) if x.op == "load"]
            if self.trace.kinds_of(loads) & tm.GROUP:
                return False
        return not kinds & tm.MURKY

    def _inputs(self, shape: Shape, accesses: list[Access], order: int) -> Inputs:
        offsets = [term for access in accesses for term in (access.offset, access.size)]
        guards = [test for access in accesses for test in access.at.guard]
        return self.launches.inputs(shape, offsets, guards, order)

    def _world(
        self,
        shape: Shape,
        accesses: list[Access],
        scope: str,
        inputs: Inputs | None = None,
        *,
        rough: bool = True,
    ) -> World | None:
        if not any(access.changes for access in accesses):
            return None
        terms = [x for access in accesses for x in (access.offset, *access.at.guard)]
        groups = scope == ACROSS or bool(self.trace.kinds_of(terms) & tm.GROUP)
        inputs = inputs or self._inputs(shape, accesses, 0)
        return self.launches.world(shape, inputs, groups=groups, rough=rough)

    def _again(
        self, race: Race, shape: Shape, inputs: Inputs, *, rough: bool = True
    ) -> list[Race] | None:
        """The same pair in another world; None if the assumptions rule that world out."""
        pair = list(dict.fromkeys(race.accesses))
        world = self._world(shape, pair, race.scope, inputs, rough=rough)
        if world is None:
            return None
        return [r for r in collisions(world, pair, race.scope) if set(r.accesses) == set(pair)]

    def is_ordinary(self, race: Race) -> bool:
        """Whether it happens whatever the sizes and however the arguments compare."""
        if is_excused(self.trace, *race.accesses):
            return False
        pair = list(race.accesses)
        shape, *others = self.launches.likely
        strides = len(self._inputs(shape, pair, 0).strides)
        orders = range(min(2 * strides, 8) if strides > 1 else 1)
        worlds = [(shape, self._inputs(shape, pair, order)) for order in orders]
        if any(self._has_open_row(access) for access in pair):
            worlds.append((shape, self._inputs(shape, pair, 0)))
            worlds[-1][1].small = True
        worlds += [(other, self._inputs(other, pair, 0)) for other in others]
        return all(self._again(race, *world) != [] for world in worlds)

    def _has_open_row(self, access: Access) -> bool:
        """As in `out[gid * 16 + i]` for i < n, which is right as long as n is small."""
        kinds = self.trace.kinds(access.offset)
        return bool(kinds & tm.IDS) and any(
            kinds & cycle.bit and cycle.monotone and cycle.kinds & (tm.ARGUMENT | tm.DATA)
            for cycle in access.at.cycles
        )

    def witness(self, race: Race) -> Race | None:
        """The race in a world where every condition on the way has been seen to hold."""
        pair = list(race.accesses)
        shape = race.world.shape
        conditions = [test for access in pair for test in access.at.guard]
        conditions += [origin.condition for access in pair for origin in access.since]
        edges = thresholds(conditions)
        for seed in range(_SEEDS):
            inputs = self._inputs(shape, pair, 0)
            inputs.seed = seed
            inputs.choices = (
                [0, 1, *edges] if seed % 2 else [0, 1, 2, 3, 7, -1, inputs.large, *edges]
            )
            if found := self._again(race, shape, inputs, rough=False):
                return found[0]
        return None


def _position(race: Race) -> tuple[int, ...]:
    """Reads come first among equals: a missing barrier is easiest to see at one."""
    a, b = race.accesses
    backwards = a.at.order > b.at.order
    return race.scope != IN_FLIGHT, race.scope == ACROSS, backwards, b.at.order, -a.at.order
