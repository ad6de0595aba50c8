"""Ordinary launches, for a kernel whose sizes are not given."""

from functools import cached_property
from itertools import product
from math import prod

from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency.grid import DIMENSIONS
from clcheck.analysis.concurrency.inputs import Inputs, thresholds, unknowns
from clcheck.analysis.concurrency.terms import Term
from clcheck.analysis.concurrency.trace import Context, Trace, ingredients
from clcheck.analysis.concurrency.worlds import Shape, UnsureError, WorkItem, World, of, sample
from clcheck.semantics import types as t

_SIDES = {1: (8, 64, 256), 2: (4, 8, 16), 3: (2, 4, 6)}  # small, middling and large groups
_LARGEST = 1024
_KNOWN = tm.IDS | tm.SIZE | tm.COUNTERS


class Launches:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        grid = trace.grid
        # A kernel that asks for local ids in some dimensions is flat in the others.
        wide = grid.asks.local or grid.asks.overall
        self._free = [d for d in DIMENSIONS if grid.local_size[d] is None and d in wide]
        several = [d for d in DIMENSIONS if grid.num_groups[d] is None and d in grid.asks.groups]
        count = 4 if len(several) == 1 else 2
        self._counts = tuple(
            grid.num_groups[d] or (count if d in several else 1) for d in DIMENSIONS
        )
        self._samples: dict[tuple[Shape, bool], list[WorkItem]] = {}

    def _shape(self, sides: list[int]) -> Shape:
        chosen = dict(zip(self._free, sides, strict=False))
        size = self.trace.grid.local_size
        return Shape(tuple(chosen.get(d) or size[d] or 1 for d in DIMENSIONS), self._counts)

    @cached_property
    def usual(self) -> list[Shape]:
        """Launches from small to large, up to the largest that the local arrays allow."""
        if not self._free:
            return [self._shape([])]
        limit = self._fit[0] or [_LARGEST] * 3
        sides = [[min(n, most) for most in limit] for n in _SIDES[len(self._free)]]
        shapes = [self._shape(some) for some in ([*sides, limit] if self._fit[0] else sides)]
        return list(dict.fromkeys(shapes))

    @property
    def likely(self) -> list[Shape]:
        """The launches in which a race must happen, for it to be reported."""
        return self.usual[-1:] if self._free and self._fit[1] else self.usual

    @cached_property
    def _limits(self) -> list[tuple[Context, Term, int]]:
        """Indices into local arrays that depend on ids alone, and the most that each may be."""
        trace = self.trace
        found = [(s.at, s.index, s.length - 1) for s in trace.subscripts]
        for access in trace.accesses:
            if access.buffer.space == t.LOCAL and access.buffer.size and access.size.op == "const":
                found.append((access.at, access.offset, access.buffer.size - access.size.data))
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
        corners = product(*[dict.fromkeys((0, n - 1)) for n in shape.local_size])
        items = [WorkItem(corner, (0, 0, 0)) for corner in corners]
        world = World(self.trace, shape, items, Inputs(1 << 20, [], set()), rough=True)
        room: dict[int, int] = {}
        for number, (context, index, most) in enumerate(self._limits):
            if any(
                world.is_lax(g) and g.op != "running" and g.mask & tm.ITEM and not g.mask & tm.LATE
                for g in context.guard
            ):
                continue
            for at, mask in world.visits(context, index.mask, ends=True):
                try:
                    value = world.value(index, at)
                except UnsureError:
                    continue
                for i in range(len(items)):
                    if of(mask, i):
                        left = most - of(value, i) if of(value, i) >= 0 else -1
                        room[number] = min(room.get(number, left), left)
        return room

    @cached_property
    def _fit(self) -> tuple[list[int] | None, bool]:
        """The largest group that stays within the local arrays, and whether it fills one."""
        if not self._limits:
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
                if prod(larger) > _LARGEST:
                    return None, False
                sides, room = larger, more
        return sides, 0 in room.values()

    def inputs(
        self, shape: Shape, offsets: list[Term], guards: list[Term], order: int = 0
    ) -> Inputs:
        widest = max(n * count for n, count in zip(*shape, strict=True))
        everything = ingredients(*offsets, *guards)
        exponents = [term.args[0] for term in everything if term.op == "pow2"]
        counts = [
            x for e in exponents for x in unknowns(*[m for m in tm.linear(e)[1] if m.op != "trips"])
        ]
        strides = [x for x in ingredients(*offsets) if x.op in ("argument", "load", "call", "pick")]
        return Inputs(max(1024, 4 << widest.bit_length()), strides, set(counts), order)

    def world(self, shape: Shape, inputs: Inputs, *, groups: bool, rough: bool) -> World | None:
        """None if the assumptions cannot be met in it."""
        if (shape, groups) not in self._samples:
            self._samples[shape, groups] = sample(shape, groups=groups)

        def made() -> World:
            return World(self.trace, shape, self._samples[shape, groups], inputs, rough=rough)

        facts = self.trace.facts
        if not facts:
            return made()
        broken = _broken(made(), facts)
        total = prod(shape.local_size)
        edges = [int(n) for n in thresholds(facts)]
        edges += [x.data for x in ingredients(*facts) if x.op == "const"]
        for argument in unknowns(*facts) * 2:
            if broken and argument.op == "argument":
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


def _broken(world: World, facts: list[Term]) -> int:
    """How many of the assumptions do not hold."""
    broken = 0
    for fact in facts:
        try:
            value = world.value(fact)
            broken += not (all(value) if type(value) is list else value)
        except UnsureError:
            broken += 1
    return broken
