"""Choosing arguments with which the work-items have something to do in local memory.

Large arguments keep rows apart, but a large margin or offset leaves no work-item within bounds, and
so hides every race. Each argument is lowered only as far as that brings more work-items into play.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import compress
from math import prod

from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.inputs import Inputs, thresholds, unknowns
from clcheck.symbolic.sampling import Sample, Shape, UnsureError, of, sample_items
from clcheck.symbolic.terms import Term, const
from clcheck.symbolic.trace import Access, Point, Trace, ingredients

_CHOICES = (256, 64, 32, 16, 8, 4, 2, 1, 0)
_MOST_ARGUMENTS = 10


def room_left(sample: Sample, at: Point, index: Term, most: Term) -> int | None:
    """How far an index stays below its limit, in the first and last iterations; -1 if negative."""
    room = []
    for iteration, mask in sample.visits(at, index.mask, ends=True):
        try:
            values, limit = sample.value(index, iteration), sample.value(most)
        except UnsureError:
            continue
        reached = [values] if type(values) is not list else values
        if type(values) is type(mask) is list:
            reached = list(compress(values, mask))
        room += [of(limit, 0) - max(reached)] if max(reached) >= 0 else []
        room += [-1] if min(reached) < 0 else []
    return min(room, default=None)


def reversals(accesses: list[Access]) -> Iterator[tuple[Access, Access, tm.Argument]]:
    """Each read and write as in `a[i] = a[n - 1 - i]`, with its `n`."""
    falling = {a for a in accesses if min(getattr(a.offset, "factors", (0,))) < 0}
    offsets = [access.offset for access in accesses] if falling else []
    if not any(isinstance(part, tm.Argument) for part in ingredients(*offsets)):
        return
    rising = [a for a in accesses if a not in falling and a.offset.mask & tm.ITEM]

    @cache  # unrolled code repeats its offsets
    def opposites(offset: Term) -> list[tuple[Access, tm.Argument]]:
        sums = [(a, list(al.linear(al.unwrap(al.add(offset, a.offset)))[1])) for a in rising]
        return [(a, n[0]) for a, n in sums if len(n) == 1 and isinstance(n[0], tm.Argument)]

    for one in accesses:
        is_reversed = one in falling and one.offset.mask & tm.ITEM
        for other, length in opposites(one.offset) if is_reversed else ():
            write, read = (one, other) if one.changes else (other, one)
            # Half as many work-items may well compute both ends of a buffer, as an FFT does.
            is_move = write.region.space == t.LOCAL or write.value in (None, read.value)
            if is_move and (write.kind, read.kind) == ("write", "read"):
                yield read, write, length


def reversed_lengths(shape: Shape, accesses: list[Access]) -> dict[Term, int]:
    """The length of what is reversed is the number of work-items, not just any large number."""
    found: dict[Term, int] = {}
    for read, _, length in reversals(accesses):
        ids = [x for x in ingredients(read.offset) if isinstance(x, tm.LocalId | tm.GroupId)]
        found[length] = prod(shape[isinstance(x, tm.GroupId)][x.dimension] for x in ids)
    return found


def _wishes(trace: Trace, accesses: list[Access]) -> tuple[list[Term], list[Term]]:
    """What the arguments should satisfy: the accesses' path conditions, and their bounds."""
    tests: list[Term] = []
    bounds: list[Term] = []
    for access in accesses:
        for test in access.at.guard:
            tests += al.conjuncts(test.loop.back) if isinstance(test, tm.Running) else (test,)
        if access.region.size:
            bounds.append(al.not_negative(access.offset))
            bounds.append(al.less(access.offset, const(access.region.size)))

    def wanted(terms: list[Term], unless: int) -> list[Term]:
        kinds = {term: trace.kinds(term) for term in terms}
        return [x for x, kind in kinds.items() if kind & tm.ARGUMENT and not kind & unless]

    return wanted(tests, tm.SCATTERED | tm.UNMODELLED), wanted(bounds, tm.UNMODELLED)


def _shares(sample: Sample, wishes: list[Term], depth: int, exact: list[Term]) -> list[float]:
    """The share of the work-items for which each condition holds."""
    found = []
    for wish in wishes:
        try:
            mask = (sample.value if wish in exact else sample.holds)(wish, (0,) * depth)
        except UnsureError:
            mask = True
        found.append(sum(mask) / len(mask) if type(mask) is list else float(mask))
    return found


def tune(trace: Trace, shape: Shape, inputs: Inputs, accesses: list[Access], rough: bool) -> None:
    tests, bounds = _wishes(trace, accesses)
    if not tests and not bounds:
        return
    # A stride, as in `t[y * pitch + x]`, is lowered only to stay within the array. Lowering it to
    # pass a test would fold rows onto each other, and invent a race.
    rows = {
        factor
        for access in accesses
        for monomial in al.linear(access.offset)[1]
        if monomial.mask & (tm.ITEM | tm.COUNTERS)
        for factor in al.factors_of(monomial)
    }
    key = tune, shape, rough, inputs.settings(), frozenset(rows), *tests, *bounds
    if key in trace.memo:
        inputs.arguments.update(trace.memo[key])
        return
    items = sample_items(shape, groups=0, most_items=36)
    depth = max(len(access.at.loops) for access in accesses)

    def shares(wishes: list[Term]) -> list[float]:
        return _shares(Sample(trace, shape, items, inputs, rough=rough), wishes, depth, bounds)

    def score(argument: tm.Argument, wishes: list[Term], value: int) -> float:
        inputs.arguments[argument] = value
        return sum(share + bool(share) for share in shares(wishes))

    edges = [int(n) for n in thresholds(tests)][:6]
    choices = sorted({*_CHOICES, *edges, *shape.local_size, prod(shape.local_size)}, reverse=True)
    for _ in range(2):
        unmet = [x for x, share in zip(tests, shares(tests), strict=True) if not share]
        unmet += [x for x, share in zip(bounds, shares(bounds), strict=True) if share < 1]
        arguments = [
            x for x in unknowns(*unmet) if isinstance(x, tm.Argument) and x.parameter != ""
        ]
        for argument in arguments[:_MOST_ARGUMENTS]:
            if not argument.type.is_float and argument not in inputs.fixed:
                wishes = bounds if argument in rows else tests + bounds
                first = inputs.argument(argument)
                values = [first, *[n for n in choices if argument.lo <= n < first]]
                inputs.arguments[argument] = _best(values, partial(score, argument, wishes))
    trace.memo[key] = dict(inputs.arguments)


def _best(values: list[int], score: Callable[[int], float]) -> int:
    """The largest number with the best score, which may lie between two of the falling values."""
    scores = [score(value) for value in values]
    at = scores.index(max(scores))
    good, bad = values[at], min(values[max(at - 1, 0)], 2 * values[at] + 2)
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if score(middle) >= scores[at] else (good, middle)
    return good
