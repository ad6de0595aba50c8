"""Choosing arguments with which the work-items have something to do in local memory.

Large arguments keep rows apart, but a large margin or offset leaves no work-item within bounds, and
so hides every race. Each argument is lowered only as far as that brings more work-items into play.
"""

from collections.abc import Callable
from functools import partial
from math import prod

from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.inputs import Inputs, thresholds, unknowns
from clcheck.symbolic.sampling import Sample, Shape, UnsureError, sample_items
from clcheck.symbolic.terms import Term, const
from clcheck.symbolic.trace import Access, Trace

_CHOICES = (256, 64, 32, 16, 8, 4, 2, 1, 0)
_MOST_ARGUMENTS = 10


def _wishes(trace: Trace, accesses: list[Access]) -> tuple[list[Term], list[Term]]:
    """What should hold in a first iteration: the tests on the way, and the bounds of the array."""
    tests: list[Term] = []
    bounds: list[Term] = []
    for access in accesses:
        for test in access.at.guard:
            tests += al.conjuncts(test.loop.back) if isinstance(test, tm.Running) else (test,)
        if access.region.size:
            bounds.append(al.not_negative(access.offset))
            bounds.append(al.less(access.offset, const(access.region.size)))

    def wanted(terms: list[Term]) -> list[Term]:
        kinds = {term: trace.kinds(term) for term in terms}
        return [
            x
            for x, k in kinds.items()
            if k & tm.ARGUMENT and not k & (tm.SCATTERED | tm.UNMODELLED)
        ]

    return wanted(tests), wanted(bounds)


def _shares(sample: Sample, wishes: list[Term], depth: int) -> list[float]:
    """For what part of the work-items each wish comes true."""
    found = []
    for wish in wishes:
        try:
            mask = sample.holds(wish, (0,) * depth)
        except UnsureError:
            mask = True
        found.append(sum(mask) / len(mask) if type(mask) is list else float(mask))
    return found


def tune(trace: Trace, shape: Shape, inputs: Inputs, accesses: list[Access], rough: bool) -> None:
    tests, bounds = _wishes(trace, accesses)
    if not tests and not bounds:
        return
    items = sample_items(shape, groups=0, most_items=36)
    depth = max(len(access.at.loops) for access in accesses)

    def shares(wishes: list[Term]) -> list[float]:
        return _shares(Sample(trace, shape, items, inputs, rough=rough), wishes, depth)

    def score(argument: tm.Argument, wishes: list[Term], value: int) -> float:
        inputs.arguments[argument] = value
        return sum(share + bool(share) for share in shares(wishes))

    # The length of a row gives way to the end of the array, but to no test.
    rows = {
        factor
        for access in accesses
        for monomial in al.linear(access.offset)[1]
        if monomial.mask & (tm.ITEM | tm.COUNTERS)
        for factor in al.factors_of(monomial)
    }
    edges = [int(n) for n in thresholds(tests)][:6]
    choices = sorted({*_CHOICES, *edges, *shape.local_size, prod(shape.local_size)}, reverse=True)
    for _ in range(2):
        unmet = [x for x, share in zip(tests, shares(tests), strict=True) if not share]
        unmet += [x for x, share in zip(bounds, shares(bounds), strict=True) if share < 1]
        arguments = [
            x for x in unknowns(*unmet) if isinstance(x, tm.Argument) and x.parameter != ""
        ]
        for argument in arguments[:_MOST_ARGUMENTS]:
            if not argument.type.is_float:
                wishes = bounds if argument in rows else tests + bounds
                first = inputs.argument(argument)
                values = [first, *[n for n in choices if argument.lo <= n < first]]
                inputs.arguments[argument] = _best(values, partial(score, argument, wishes))


def _best(values: list[int], score: Callable[[int], float]) -> int:
    """The largest number with the best score, which may lie between two of the falling values."""
    scores = [score(value) for value in values]
    at = scores.index(max(scores))
    good, bad = values[at], min(values[max(at - 1, 0)], 2 * values[at] + 2)
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if score(middle) >= scores[at] else (good, middle)
    return good
