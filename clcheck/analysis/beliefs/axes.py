"""Tests and indices that mix up two dimensions."""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from clcheck.analysis.beliefs.limits import (
    Limit,
    buffer_accesses,
    limit_of,
    limits_at,
    may_bound,
    stride_of,
)
from clcheck.analysis.beliefs.names import along_other_axis
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.trace import Access, Trace


class LimitPair(NamedTuple):
    access: Access
    column: Limit
    row: Limit


def either_suffices(trace: Trace) -> Iterator[LimitPair]:
    """After `if (x >= width && y >= height) return;`, only one of the two is sure to be inside."""
    for access in buffer_accesses(trace):
        for test in access.at.guard:
            if type(test) is tm.Not and type(test.args[0]) is tm.And:
                limits = [limit_of(trace, al.negate(part)) for part in test.args[0].args]
                ends = [it for it in limits if it and it.is_whole and stride_of(trace, access, it)]
                if len(ends) == len(limits) == len({it.id.dimension for it in ends}):
                    others = [x for x in access.at.guard if x is not test]
                    if not any(may_bound(trace, x, end) for x in others for end in ends):
                        yield LimitPair(access, ends[0], ends[1])
                        return


def mixed_extents(trace: Trace) -> Iterator[LimitPair]:
    """`y * height + x`, where `x < width` and `y < height`. The two may also have one id."""
    found: set[tm.Term] = set()
    for access in buffer_accesses(trace):
        for column, row in permutations(limits_at(trace, access), 2):
            if type(column.extent) is type(row.extent) is tm.Argument and row.extent not in found:
                if _are_siblings(column, row) and _is_mixed(trace, access, column, row):
                    found.update((column.extent, row.extent))
                    yield LimitPair(access, column, row)


def _are_siblings(one: Limit, other: Limit) -> bool:
    """A matrix of `n` by `n` may be worked on up to column `k`; `width` and `height` are a pair."""
    names = [along_other_axis(repr(one.extent), steps) for steps in (1, -1)]
    return one.slack == other.slack == 0 and repr(other.extent) in names


def _is_mixed(trace: Trace, access: Access, column: Limit, row: Limit) -> bool:
    across, down = stride_of(trace, access, column), stride_of(trace, access, row)
    if across is None or down is None:
        return False
    if column.coordinate is not row.coordinate:
        return type(across) is tm.Const and down is al.mul(across, row.extent)
    # One id alone walks the diagonal, which is meant if the kernel asks for that id just once.
    calls = trace.function.find("get_global_id")
    asked = [call for call in calls if call.arguments[0].value == row.id.dimension]
    element = al.constant_of(across)
    return len(asked) > 1 and across is al.scale(al.plus(column.extent, 1), element)
