"""Finding a work-item of a real launch that gets to a place, and the value that it has there.

It looks at the edges of the launch and where the ranges say that the value is greatest, so the
search costs the same for a launch of any size.
"""

import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from clcheck.analysis.launches.setups import Setup
from clcheck.analysis.witness import NoInputs, subjects
from clcheck.project.launches import known_sizes
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.grid import DIMENSIONS
from clcheck.symbolic.ranges import Ranges
from clcheck.symbolic.sampling import (
    Iteration,
    Sample,
    Shape,
    UnsureError,
    Value,
    WorkItem,
    each,
    of,
    sample_items,
)
from clcheck.symbolic.terms import INF, Term, const
from clcheck.symbolic.trace import LoopRun, Point, Trace, ingredients

_MOST_EFFORT = 20_000  # for one search


class Counterexample(NamedTuple):
    value: int
    item: WorkItem
    needs_data: bool  # it gets there only if the buffers' contents let it


def shape_of(trace: Trace) -> Shape:
    return Shape(*[tuple(n.lo for n in axis) for axis in (trace.grid.sizes, trace.grid.counts)])


def global_id(trace: Trace, item: WorkItem) -> str:
    """As messages show it: "work-item 7", "work-item (7, 2)"."""
    grid = trace.grid
    ids = [
        item.group[d] * grid.sizes[d].lo + item.local[d] + grid.offsets[d].lo for d in DIMENSIONS
    ]
    used = max((d + 1 for d in DIMENSIONS if grid.ids[d].mask or ids[d]), default=1)
    return f"work-item {ids[0] if used == 1 else tuple(ids[:used])}"


def is_known(trace: Trace, *terms: Term) -> bool:
    """Whether the launch alone decides them."""
    return not trace.kinds_of(terms) & (tm.DATA | tm.UNMODELLED | tm.ARGUMENT | tm.SIZE)


def farthest(
    trace: Trace, at: Point, term: Term, bad: Callable[[int], bool]
) -> Counterexample | None:
    """The greatest bad value that is found, if possible on a path with no test of data."""
    item, rounds = extreme(trace, at, term)
    items = [item, *sample_items(shape_of(trace), 5, 32)]
    data_tests = _tests_of_data(trace, at, term)
    for lax in (set(), data_tests) if data_tests else (set(),):
        sample, start = _RealLaunch(trace, items, rounds, lax), trace.effort
        found: list[Counterexample] = []
        for iteration, mask in sample.visits(at, term.mask, ends=True):
            with suppress(UnsureError):
                value = sample.value(term, iteration)
                reached = [(of(value, i), it) for i, it in enumerate(items) if of(mask, i)]
                found += [Counterexample(n, it, bool(lax)) for n, it in reached if bad(n)]
            if trace.effort - start > _MOST_EFFORT:
                break
        trace.effort = start
        if found:
            return max(found, key=lambda example: example.value)
    return None


def reached(trace: Trace, at: Point) -> Counterexample | None:
    return farthest(trace, at, tm.ZERO, lambda _: True)


def extreme(trace: Trace, at: Point, term: Term) -> tuple[WorkItem, dict[Term, int]]:
    """A guess at where a term is greatest: each id and counter in turn, the weightiest first."""
    grid, ranges = trace.grid, Ranges.at(trace, at)
    weights, inside = al.linear(al.unwrap(term))[1], subjects(trace, term)
    variables = [x for x in (*at.counters, *grid.groups, *grid.items) if x.mask]
    tests = [test for test in at.guard if not test.mask & tm.LATE]
    chosen: dict[Term, int] = {}
    for variable in sorted(variables, key=lambda x: -abs(weights.get(x, 0))):
        low, high = ranges.of(variable)
        rises = weights.get(variable, variable in inside) > 0
        value = chosen[variable] = max(high if rises and high < INF else low, variable.lo)
        tests = [al.substitute(it, {variable: const(value)}, variable.mask) for it in tests]
        narrower = Ranges(tests, ranges)
        ranges = narrower if narrower.is_possible else ranges
    ids = [tuple(min(chosen.get(x, 0), x.hi) for x in axis) for axis in (grid.items, grid.groups)]
    return WorkItem(*ids), chosen


def _tests_of_data(trace: Trace, at: Point, term: Term) -> set[Term]:
    """The tests in a path condition, such as `x[i] > 0`, that bound no index and end no loop."""
    ending = {test for loop in at.loops for test in al.conjuncts(loop.back)}
    own = subjects(trace, term)
    return {
        test
        for test in at.guard
        if trace.kinds(test) & tm.SCATTERED and test not in ending
        if not trace.kinds(test) & (tm.UNMODELLED | tm.ATOMIC)
        if own.isdisjoint(subjects(trace, test))
        if not any(_may_steer(x) for x in ingredients(test, through_loads=False))
    }


def _may_steer(term: Term) -> bool:
    is_integer_argument = isinstance(term, tm.Argument) and not term.type.is_float
    return is_integer_argument or isinstance(term, tm.Counter | tm.LaunchValue | tm.Trips)


class Numbers(Sample):
    """Evaluates a formula over the arguments and the sizes, such as a contract's, for a launch."""

    def __init__(self, trace: Trace, setup: Setup, local_size: tuple[int, ...]) -> None:
        total, local = (
            (*sizes, 1, 1)[:3] for sizes in (known_sizes(setup.global_size) or (), local_size)
        )
        shape = Shape(local, tuple(-(-n // size) for n, size in zip(total, local, strict=True)))
        items = [WorkItem((0, 0, 0), (0, 0, 0))]
        super().__init__(trace, shape, items, NoInputs(0, [], set()), rough=False)
        self._values = dict(setup.values)

    def compute(self, term: Term, at: Iteration) -> Value:
        if isinstance(term, tm.Argument) and term.name in self._values:
            return self._values[term.name]
        if type(term) is tm.SubGroupSize:
            raise UnsureError
        return super().compute(term, at)


class _RealLaunch(Sample):
    def __init__(
        self, trace: Trace, items: list[WorkItem], rounds: dict[Term, int], lax: set[Term]
    ) -> None:
        super().__init__(trace, shape_of(trace), items, NoInputs(0, [], set()), rough=False)
        self._rounds, self._lax = rounds, lax

    def is_lax(self, condition: Term) -> bool:
        return condition in self._lax

    def compute(self, term: Term, at: Iteration) -> Value:
        if type(term) is tm.SubGroupSize:
            raise UnsureError
        value = super().compute(term, at)
        return (
            each(_single, value) if isinstance(term, tm.Apply) and term.type is t.FLOAT else value
        )

    def iterations(self, loop: LoopRun, outer: Iteration, most: int, nested: int) -> list[int]:
        some = super().iterations(loop, outer, most, nested)
        return list(dict.fromkeys([self._rounds.get(loop.counter, 0), *some]))


def _single(number: Any) -> Any:
    """Rounded as a `float` is, which decides on which side of an integer it falls."""
    try:
        return struct.unpack("f", struct.pack("f", number))[0]
    except (OverflowError, struct.error):
        raise UnsureError from None
