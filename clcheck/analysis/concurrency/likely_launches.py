"""Ordinary launches, for a kernel whose sizes are not given."""

from functools import cached_property
from itertools import product
from math import prod
from operator import ne

from clcheck.analysis.concurrency.collisions import Race
from clcheck.analysis.concurrency.likely_arguments import room_left
from clcheck.analysis.concurrency.likely_macros import TiedMacros
from clcheck.analysis.concurrency.overlap import ACROSS, LARGEST_GROUP
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.grid import DIMENSIONS
from clcheck.symbolic.inputs import Inputs, thresholds, unknowns
from clcheck.symbolic.sampling import (
    USUAL_SUB_GROUPS,
    Sample,
    Shape,
    UnsureError,
    corners,
    sample_items,
)
from clcheck.symbolic.terms import Term
from clcheck.symbolic.trace import Access, Point, Subscript, Trace, ingredients

_SIDES = {1: (8, 64, 256), 2: (4, 8, 16), 3: (2, 4, 6)}  # small, middling and large groups
_FEW = 8  # work-items
_KNOWN = tm.IDS | tm.SIZE | tm.COUNTERS


class LikelyLaunches:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        grid = trace.grid
        # A kernel that asks for local ids in some dimensions is flat in the others.
        wide = grid.asks.local or grid.asks.overall or ({0} if trace.syncs else set())
        self._free = [d for d in DIMENSIONS if grid.local_size[d] is None and d in wide]
        if len(self._free) > 1 or (self._free and grid.asks.local and not trace.syncs):
            self._free = _laid_out(trace, self._free)
        several = [d for d in DIMENSIONS if grid.num_groups[d] is None and d in grid.asks.groups]
        count = 4 if len(several) == 1 else 2
        self._counts = tuple(
            grid.num_groups[d] or (count if d in several else 1) for d in DIMENSIONS
        )
        self.macros = TiedMacros(trace)
        self._roles: dict[object, tuple[list[Term], set[Term]]] = {}

    def _shape(self, sides: list[int]) -> Shape:
        chosen = dict(zip(self._free, sides, strict=False))
        size = self.trace.grid.local_size
        return Shape(tuple(chosen.get(d) or size[d] or 1 for d in DIMENSIONS), self._counts)

    @cached_property
    def usual(self) -> list[Shape]:
        """Launches from small to large, up to the largest that the local arrays allow."""
        if not self._free:
            return [self._shape([])]
        limit = self._fit[0] or [LARGEST_GROUP] * 3
        sides = [[min(n, most) for most in limit] for n in _SIDES[len(self._free)]]
        if self.trace.grid.reads_sub_groups:  # a group holds a whole number of sub-groups
            least = self._widths[-1] * (2 if self._numbers_sub_groups else 1)
            others = prod(self._shape([1] * len(self._free)).local_size)
            for some in sides:
                some[0] = min(max(some[0], least // others // prod(some[1:])), limit[0])
        shapes = [self._shape(some) for some in ([*sides, limit] if self._fit[0] else sides)]
        return list(dict.fromkeys(shapes))

    @property
    def _widths(self) -> list[int]:
        grid = self.trace.grid
        sizes = grid.sub_group_sizes or USUAL_SUB_GROUPS
        return [grid.sub_group_size] if grid.sub_group_size else sorted(sizes)

    @property
    def _numbers_sub_groups(self) -> bool:
        """A kernel that asks which sub-group it is in expects several."""
        return not self.trace.grid.asked.isdisjoint(("get_sub_group_id", "get_num_sub_groups"))

    def narrower_sub_groups(self, shape: Shape) -> list[int]:
        """The sizes that the device may choose instead of the widest, which samples start with."""
        fitting = [n for n in self._widths if n <= prod(shape.local_size)]
        return fitting[:-1] if self.trace.grid.reads_sub_groups else []

    @property
    def likely(self) -> list[Shape]:
        """The launches in which a race must happen, for it to be reported."""
        return self.usual[-1:] if self._free and self._fit[1] else self.usual

    @property
    def is_single(self) -> bool:
        """Whether a group has one work-item."""
        return not self._free and prod(self._shape([]).local_size) == 1

    @property
    def is_open(self) -> bool:
        return bool(self._free)

    @property
    def is_bounded(self) -> bool:
        return self._fit[0] is not None

    def splitting(self, accesses: list[Access]) -> list[Shape]:
        """The launches in which a test such as `lid < 128` holds for only a part of the group."""
        tests = [x for a in accesses for x in a.at.guard if self.trace.kinds(x) == tm.ITEM]
        larger = [] if self.is_bounded or len(self._free) != 1 else [512, LARGEST_GROUP]

        def parts(shape: Shape) -> bool:
            sample = Sample(self.trace, shape, corners(shape), Inputs(0, [], set()), rough=True)
            return all(
                type(sample.holds(test, ())) is list
                for test in tests
                if isinstance(test, tm.NotNegative)
                and all(isinstance(x, tm.LocalId) for x in al.linear(test.args[0])[1])
            )

        found = list(filter(parts, self.likely))
        return found or list(filter(parts, (self._shape([n]) for n in larger)))[:1]

    def roomiest(self, accesses: list[Access]) -> Shape:
        """The largest launch, where most tests pass; or the smallest, if indices scale with it."""
        shapes = self.splitting(accesses) or self.likely
        kinds = [self.trace.kinds(m) for a in accesses for m in al.linear(a.offset)[1]]
        suits_any = not self.is_bounded and any(
            kind & (tm.SIZE | tm.ARGUMENT) and not kind & tm.GROUP for kind in kinds
        )
        return shapes[0 if suits_any else -1]

    def doubled(self, shape: Shape) -> Shape | None:
        """The next larger group of one dimension, within the usual sizes."""
        size = 2 * prod(shape.local_size[d] for d in self._free)
        largest = self.usual[-1].local_size[self._free[0]]
        return self._shape([size]) if len(self._free) == 1 and size < largest else None

    def along_its_lanes(self, shape: Shape) -> list[Shape]:
        """A group laid out in another dimension than the first, if the text points to one.

        It does by asking for the local id there alone, or for the group's id but not the item's.
        """
        grid = self.trace.grid
        calls = self.trace.function.find("get_local_id")
        asked = {call.arguments[0].value for call in calls if call.arguments}
        asked = asked or set(grid.asks.group - grid.asks.overall)
        if asked not in ({1}, {2}) or grid.local_size[0] or grid.local_size[min(asked)]:
            return []
        size = prod(shape.local_size)
        return [shape._replace(local_size=tuple(size if d in asked else 1 for d in DIMENSIONS))]

    def flatter(self, shape: Shape) -> list[Shape]:
        """Groups of the same width with fewer and fewer rows, while the text allows so few."""
        found = []
        for d in self._free[:0:-1]:
            while shape.local_size[d] > (2 if d in self._tested else 1):
                shape = shape._replace(
                    local_size=_with(shape.local_size, d, shape.local_size[d] // 2)
                )
                found.append(shape)
        return found

    @cached_property
    def _tested(self) -> set[int]:
        """The dimensions in which the text shows several work-items, as `if (ly == 0)` does."""
        trace = self.trace
        tests = {test for access in trace.accesses for test in access.at.guard}
        terms: list[Term] = [x for x in tests if isinstance(x, tm.IsZero | tm.NotNegative)]
        terms += [subscript.index for subscript in rows_of_local_arrays(trace)]
        found = set()
        for term in terms:
            ids = [x for x in ingredients(term) if isinstance(x, tm.LocalId | tm.GroupId)]
            if len(ids) == 1 and isinstance(ids[0], tm.LocalId):
                found.add(ids[0].dimension)
        return found

    def plausible(self, shape: Shape, race: Race) -> list[Shape]:
        """Other launches that fit the kernel, and in which this race might not happen."""
        trace, pair = self.trace, list(race.accesses)
        found = [shape._replace(local_size=tuple(map(min, shape.local_size, self._tiles)))]
        for d in self._idle_dimensions if all(it.kind == "write" for it in pair) else ():
            found.append(Shape(_with(shape.local_size, d, 1), _with(shape.num_groups, d, 1)))
        if race.scope == ACROSS:
            guessed = [d for d in DIMENSIONS if trace.grid.num_groups[d] != shape.num_groups[d] > 1]
            counts = [_with(shape.num_groups, d, 2) for d in guessed]
            one, other = (race.sample.items[hit.item].group for hit in (race.first, race.second))
            # Groups (0, 1) and (1, 0) meet only if both dimensions have several.
            is_diagonal = sum(map(ne, one, other)) > 1
            for d in guessed if sum(n > 1 for n in shape.num_groups) > 1 else ():
                if (is_diagonal and one[d] != other[d]) or self._may_be_one(d, pair):
                    counts.append(_with(shape.num_groups, d, 1))
            if len(guessed) == 1 and (self._treats_global_as_local or self._ignores_its_group):
                counts.append(_with(shape.num_groups, guessed[0], 1))
            found += [shape._replace(num_groups=some) for some in counts]
            # `get_global_id(0) / 32` may be the author's way to number groups of 32.
            for x, d in product(ingredients(*[access.offset for access in pair]), self._free):
                if type(x) is tm.Div and trace.grid.items[d] in x.args[0].args:
                    if x.mask & tm.GROUP and shape.local_size[d] < x.args[1].hi <= LARGEST_GROUP:
                        size = _with(shape.local_size, d, x.args[1].hi)
                        found.append(shape._replace(local_size=size))
        elif len(self._free) > 1:
            used = ingredients(*[access.offset for access in pair])
            for d in self._free:
                if d and d not in self._tested and trace.grid.items[d] not in used:
                    found.append(shape._replace(local_size=_with(shape.local_size, d, 1)))
        if len(self._free) == 2 and not self.is_bounded and pair[0].region.space != t.LOCAL:
            if all(access.kind == "write" for access in pair):
                found += [self._shape([16, 1]), self._shape([1, 16])]
        return [other for other in found if other != shape]

    @cached_property
    def _tiles(self) -> list[int]:
        """The most work-items in each dimension: `get_group_id(1) * 8 + get_local_id(1)` says 8."""
        trace, most = self.trace, [tm.INF] * 3
        grid = trace.grid
        flat = {n: tm.ONE for d, n in enumerate(grid.sizes) if n.mask and d not in self._free}
        whole = [a for a in trace.accesses if tm.ITEM not in map(trace.kinds, a.at.guard)]
        for offset in {access.offset for access in whole}:
            parts = al.linear(al.substitute(offset, flat, tm.SIZE))[1]
            for (monomial, factor), d in product(parts.items(), self._free):
                factors = al.factors_of(monomial)
                for group in grid.groups if grid.items[d] in factors else ():
                    twin = al.product(group if x is grid.items[d] else x for x in factors)
                    if (side := parts.get(twin, 0) // factor) > 1:
                        most[d] = min(most[d], side)
        return most

    @cached_property
    def _working_terms(self) -> set[Term]:
        """All that the addresses and the stored values are made of."""
        accesses, grid = (*self.trace.accesses, *self.trace.pixel_reads), self.trace.grid
        if any(it.kind == "write" and it.value is None for it in accesses):
            return set(grid.symbols)  # a slice leaves values out, and they may use any id
        return set(ingredients(*[x for it in accesses for x in (it.offset, it.value) if x]))

    @cached_property
    def _idle_dimensions(self) -> list[int]:
        """Those whose id is at most tested, while the ids of others do the work."""
        grid = self.trace.grid
        asked = [d for d in grid.asks.overall if grid.num_groups[d] is None]
        idle = [d for d in asked if self._working_terms.isdisjoint((grid.items[d], grid.groups[d]))]
        idle = [d for d in idle if d not in grid.asks.local | grid.asks.group]
        return [d for d in idle if grid.local_size[d] is None] if len(idle) < len(asked) else []

    @cached_property
    def _ignores_its_group(self) -> bool:
        """Whether one group's work-items share out a buffer, and any other would repeat that."""
        trace = self.trace
        is_shared_out = any(
            it.changes and it.region.space == t.GLOBAL and trace.kinds(it.offset) & tm.ITEM
            for it in trace.accesses
        )
        is_alike = self._working_terms.isdisjoint(x for x in trace.grid.groups if x.mask)
        return bool(trace.syncs) and is_shared_out and is_alike and not trace.grid.asks.group

    @cached_property
    def _treats_global_as_local(self) -> bool:
        """The last step of a reduction, for one group: it works in place, in a global buffer that
        it indexes by the local id, with barriers on global memory in its loop.
        """
        trace = self.trace
        written = {access.region for access in trace.accesses if access.changes}
        return not trace.grid.asks.group and any(
            sync.at.loops[:1] == access.at.loops[:1] and sync.flags.lo & access.region.fence
            for access in trace.accesses
            if access.region in written and access.region.space == t.GLOBAL and access.at.loops
            if trace.kinds(access.offset) & tm.IDS == tm.ITEM
            for sync in trace.syncs
            if type(sync.flags) is tm.Const
        )

    def _may_be_one(self, d: int, pair: list[Access]) -> bool:
        """Whether a single group may span a dimension, while the others have several."""
        trace, grid = self.trace, self.trace.grid
        terms = [x for access in trace.accesses for x in (access.offset, *access.at.guard)]
        used = set(ingredients(*terms))
        if d in grid.asks.group:
            return grid.groups[d] not in used
        # A kernel that strides by the global size and has barriers on this buffer is written for
        # one group.
        flags = [sync.flags for sync in trace.syncs if type(sync.flags) is tm.Const]
        return grid.counts[d] in used and any(x.lo & pair[0].region.fence for x in flags)

    @cached_property
    def _limits(self) -> list[tuple[Point, Term, int]]:
        """Indices into local arrays that depend on ids alone, and the most that each may be."""
        trace = self.trace
        # An array of the host's type has no size in bytes, so only its subscripts show its length.
        unsized = [s for s in trace.subscripts if s.node.place & t.LOCAL and s.node.type.is_unknown]
        found = [
            (s.at, s.index, s.length.lo - 1)
            for s in rows_of_local_arrays(trace) + unsized
            if not s.length.mask
        ]
        for access in trace.accesses:
            if (
                access.region.space == t.LOCAL
                and access.region.size
                and isinstance(access.size, tm.Const)
            ):
                found.append((access.at, access.offset, access.region.size - access.size.lo))
        wanted = {}
        for at, index, most in found:
            kinds = trace.kinds(index)
            if (
                kinds & (tm.ITEM | tm.SIZE)
                and not kinds & ~(_KNOWN | tm.WRAPPED)
                and (
                    not trace.kinds_of([g for g in at.guard if g.mask & index.mask & tm.COUNTERS])
                    & ~_KNOWN
                )
            ):
                wanted[at.guard, index, most] = at, index, most
        return list(wanted.values())

    def _room(self, sides: list[int]) -> dict[int, int]:
        """How far each of the limits is from being broken, in a group of this size."""
        shape = self._shape(sides)
        sample = Sample(self.trace, shape, corners(shape), Inputs(1 << 20, [], set()), rough=True)
        room: dict[int, int] = {}
        for number, (at, index, most) in enumerate(self._limits):
            # Behind `lid < n`, the array's length says nothing of the group's size.
            tests = [test for test in at.guard if test.mask & tm.ITEM and not test.mask & tm.LATE]
            if not any(map(sample.is_lax, tests)):
                if (left := room_left(sample, at, index, tm.const(most))) is not None:
                    room[number] = left
        return room

    @cached_property
    def _fit(self) -> tuple[list[int] | None, bool]:
        """The largest group that stays within the local arrays, and whether it fills one."""
        if not self._free or not self._limits:
            return None, False
        sides = [2] * len(self._free)
        room = self._room(sides)
        hopeless = {number for number, left in room.items() if left < 0}
        steps = [range(len(sides))] + [range(i, i + 1) for i in range(len(sides)) if len(sides) > 1]
        for step in steps:
            while True:
                larger = [n * 2 if i in step else n for i, n in enumerate(sides)]
                more = self._room(larger)
                if any(left < 0 for number, left in more.items() if number not in hopeless):
                    break
                if prod(larger) > LARGEST_GROUP:
                    return None, False
                sides, room = larger, more
        return sides, 0 in room.values()

    def inputs(
        self, shape: Shape, offsets: list[Term], guards: list[Term], order: int = 0
    ) -> Inputs:
        key = tuple(offsets), tuple(guards)
        if key not in self._roles:
            self._roles[key] = _strides(self.trace, offsets), _shift_counts([*offsets, *guards])
        widest = max(n * count for n, count in zip(*shape, strict=True))
        inputs = Inputs(max(1024, 4 << widest.bit_length()), *self._roles[key], order)
        return inputs.fix(self._selectors)

    @cached_property
    def _selectors(self) -> dict[Term, int]:
        """An argument that picks from a private array, as in `size[axis]`, is not large."""
        found: dict[Term, int] = {}
        for it in self.trace.subscripts:
            if type(it.index) is tm.Argument and it.node.place & t.PRIVATE and not it.length.mask:
                found.setdefault(it.index, len(found) % max(it.length.lo, 1))
        return found

    def sample(
        self, shape: Shape, inputs: Inputs, groups: int, *, rough: bool, few: bool = False
    ) -> Sample | None:
        """With so many groups, or a `few` work-items of each. None if it breaks an assumption."""

        def made() -> Sample:
            items = sample_items(shape, groups, _FEW) if few else sample_items(shape, groups)
            return Sample(self.trace, shape, items, inputs, rough=rough)

        facts = self.trace.facts
        if not facts:
            return made()
        broken = _broken(made(), facts)
        total = prod(shape.local_size)
        edges = [int(n) for n in thresholds(facts)]
        edges += [x.value for x in ingredients(*facts) if isinstance(x, tm.Const)]
        for argument in unknowns(*facts) * 2:
            if broken and isinstance(argument, tm.Argument):
                best = inputs.argument(argument)
                others = list(inputs.arguments.values())
                near = [best - best % n + n for n in edges if n > 0]
                sizes = [*shape.local_size, total, total * prod(shape.num_groups)]
                for value in (*near, *edges, *others, *[2 * n for n in others], *sizes, 1):
                    inputs.arguments[argument] = value
                    if argument.lo <= value and (fewer := _broken(made(), facts)) < broken:
                        best, broken = value, fewer
                inputs.arguments[argument] = best
        return None if broken else made()


def _strides(trace: Trace, offsets: list[Term]) -> list[Term]:
    forms = tm.Argument, tm.Load, tm.Apply, tm.Part
    return [
        x for x in ingredients(*offsets) if type(x) in forms and not trace.kinds(x) & tm.SCATTERED
    ]


def _shift_counts(terms: list[Term]) -> set[Term]:
    exponents = [x.args[0] for x in ingredients(*terms) if type(x) is tm.PowerOfTwo]
    parts = [x for exponent in exponents for x in al.linear(exponent)[1]]
    return set(unknowns(*[x for x in parts if type(x) is not tm.Trips]))


def rows_of_local_arrays(trace: Trace) -> list[Subscript]:
    """The indices into local arrays of several dimensions."""
    return [
        subscript
        for subscript in trace.subscripts
        if (node := subscript.node).place & t.LOCAL and type(node.base.type) is t.Array
        if t.Array in (type(node.type), type(getattr(node.base, "base", node).type))
    ]


def _with(sizes: tuple[int, ...], dimension: int, size: int) -> tuple[int, ...]:
    return (*sizes[:dimension], size, *sizes[dimension + 1 :])


def side_of(shape: Shape) -> int:
    """The shortest side of a group, of those that are not flat."""
    return min((n for n in shape.local_size if n > 1), default=1)


def _laid_out(trace: Trace, dimensions: list[int]) -> list[int]:
    """The dimensions whose local id indexes local memory. In the others, the size is 1."""
    local = [access for access in trace.accesses if access.region.space == t.LOCAL]
    places = [access.at for access in local] + [sync.at for sync in trace.syncs]
    tests = [test for place in places for test in place.guard]
    terms = [test for test in tests if not trace.kinds(test) & tm.GROUP]
    terms += [access.offset for access in local]
    used = set(ingredients(*terms, through_loads=False))
    found = [d for d in dimensions if trace.grid.items[d] in used]
    if found:
        unsure = trace.kinds_of([access.offset for access in local]) & tm.UNMODELLED
        return dimensions if unsure or not local else found
    # A kernel that asks for its local id, yet loops over all of a local array with no barrier, has
    # been configured for groups of one work-item, as is usual for CPUs.
    scratch = any(access.changes and access.offset.mask & tm.COUNTERS for access in local)
    return [] if scratch and trace.grid.asks.local and not trace.syncs else dimensions


def _broken(sample: Sample, facts: list[Term]) -> int:
    """How many of the assumptions do not hold."""
    broken = 0
    for fact in facts:
        try:
            value = sample.value(fact)
            broken += not (all(value) if type(value) is list else value)
        except UnsureError:
            broken += 1
    return broken
