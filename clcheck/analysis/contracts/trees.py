"""How far a scan or a reduction that doubles its stride reaches in local memory.

Elimination loses track of `2 * d * lid` as `d` doubles. But if nothing but the group's size
decides, there are few launches, and each can be run.
"""

from collections.abc import Iterator
from typing import NamedTuple

from clcheck.semantics import types as t
from clcheck.semantics.tree import Node
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.inputs import Inputs
from clcheck.symbolic.sampling import Iteration, Sample, Shape, UnsureError, WorkItem, meet, of
from clcheck.symbolic.terms import ZERO, Const, Term, const
from clcheck.symbolic.trace import Access, Region, Trace, ingredients

LARGEST_GROUP = 1024  # no condition is stated that only larger groups break
_POWERS = [1 << n for n in range(1, LARGEST_GROUP.bit_length())]
_OTHERS = (3, 5, 6, 12, 20, 48)
_MOST_ACCESSES = 24
_MOST_ROUNDS = 16


class TreeLength(NamedTuple):
    bytes: Term
    node: Node
    premises: tuple[Term, ...]
    outside: Node | None  # an access that goes further, if the size is no power of two


def is_power_of_two(n: Term) -> Term:
    return al.equal(al.bitwise("&", n, al.plus(n, -1)), ZERO)


def tree_length(trace: Trace, region: Region) -> TreeLength | None:
    if (TreeLength, region) not in trace.memo:
        accesses = [access for access in trace.accesses if access.region is region]
        try:
            trace.memo[TreeLength, region] = (
                _run(trace, accesses) if _is_tree(trace, accesses) else None
            )
        except UnsureError:
            trace.memo[TreeLength, region] = None
    found: TreeLength | None = trace.memo[TreeLength, region]
    return found


def _is_tree(trace: Trace, accesses: list[Access]) -> bool:
    if accesses[0].region.space != t.LOCAL or len(accesses) > _MOST_ACCESSES:
        return False
    doubles = any(
        type(factor) is tm.PowerOfTwo
        for access in accesses
        for part in al.linear(access.offset)[1]
        for factor in al.factors_of(part)
    )
    terms = [x for a in accesses for x in (a.offset, *_tests(trace, a))]
    sizes = {x for x in ingredients(*terms) if isinstance(x, tm.LaunchValue)}
    return (
        doubles
        and all(type(access.size) is Const and not access.partial for access in accesses)
        and not trace.kinds_of(terms) & (tm.ARGUMENT | tm.DATA | tm.UNMODELLED)
        and sizes == {trace.grid.items[0], trace.grid.sizes[0]}
    )


def _tests(trace: Trace, access: Access) -> list[Term]:
    """The path condition, less tests such as `gid < n` outside loops: either arm may run."""
    if access.at.loops:
        return list(access.at.guard)
    return [x for x in access.at.guard if not trace.kinds(x) & (tm.ARGUMENT | tm.GROUP | tm.DATA)]


def _run(trace: Trace, accesses: list[Access]) -> TreeLength | None:
    ends = {size: _furthest(trace, accesses, size) for size in _POWERS}
    (small, _), (large, node) = ends[LARGEST_GROUP // 2], ends[LARGEST_GROUP]
    slope, rest = divmod(large - small, LARGEST_GROUP // 2)
    start = large - slope * LARGEST_GROUP
    if rest or any(end != start + slope * size for size, (end, _) in ends.items()):
        return None
    if _furthest(trace, accesses, 1)[0] > start + slope:
        return None
    others = ((size, *_furthest(trace, accesses, size)) for size in _OTHERS)
    outside = next((at for size, end, at in others if end > start + slope * size), None)
    size = trace.grid.sizes[0]
    return TreeLength(al.add(const(start), size, slope), node, (is_power_of_two(size),), outside)


def _furthest(trace: Trace, accesses: list[Access], size: int) -> tuple[int, Node]:
    items = [WorkItem((n, 0, 0), (0, 0, 0)) for n in range(size)]
    sample = Sample(trace, Shape((size, 1, 1), (1, 1, 1)), items, Inputs(0, [], set()), rough=False)
    found = 0, accesses[0].node
    for access in {(a.offset, a.size, a.at.guard): a for a in accesses}.values():
        for at in _iterations(sample, access, ()):
            mask = True
            for test in _tests(trace, access):
                mask = mask and meet(mask, sample.holds(test, at))
            offsets = sample.value(access.offset, at) if mask else None
            ends = [of(offsets, i) + access.size.lo for i in range(size) if of(mask, i)]
            if ends and max(ends) > found[0]:
                found = max(ends), access.node
    return found


def _iterations(sample: Sample, access: Access, outer: Iteration) -> Iterator[Iteration]:
    if len(outer) == len(access.at.loops):
        yield outer
        return
    lengths = sample.length(access.at.loops[len(outer)], outer)
    last = max(lengths) if type(lengths) is list else lengths
    if last > _MOST_ROUNDS or len(outer) > 1:
        raise UnsureError
    for k in range(last + 1):
        yield from _iterations(sample, access, (*outer, k))
