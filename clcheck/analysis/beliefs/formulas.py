"""Formulas for a work-item's position that scale an id by the wrong size."""

from collections.abc import Iterator
from typing import NamedTuple

from clcheck.analysis.beliefs.limits import buffer_accesses, coefficient, offset_of
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import ZERO, Const, Term
from clcheck.symbolic.trace import Access, Trace


class WrongScale(NamedTuple):
    access: Access
    what: str
    used: tuple[str, int]  # a work-item function and its dimension
    wanted: tuple[str, int]


def wrong_scales(trace: Trace) -> Iterator[WrongScale]:
    seen: set[object] = set()
    for access in buffer_accesses(trace):
        offset = offset_of(trace, access)
        if offset.mask & tm.SIZE and offset not in seen:
            seen.add(offset)
            for found in _in_offset(trace, access, offset) if _is_unusual(trace, offset) else ():
                if found[1:] not in seen:
                    seen.add(found[1:])
                    yield found


def _is_unusual(trace: Trace, offset: Term) -> bool:
    """Whether an offset uses a launch size other than in `group_id(d) * local_size(d)`."""
    grid = trace.grid
    for part in al.linear(offset)[1]:
        factors = al.factors_of(part) if part.mask & tm.SIZE else ()
        for factor in factors:
            if type(factor) is tm.GroupCount or (
                type(factor) is tm.LocalSize
                and part.mask & tm.GROUP
                and grid.groups[factor.dimension] not in factors
            ):
                return True
    return False


def _in_offset(trace: Trace, access: Access, offset: Term) -> Iterator[WrongScale]:
    grid = trace.grid
    items = [ZERO if it is ZERO else coefficient(trace, offset, it) for it in grid.items]
    for d, step in enumerate(items):
        size, count = grid.sizes[d], grid.counts[d]
        if step is ZERO or type(count) is Const or (_has_factor(step, count) and not d):
            continue
        across = coefficient(trace, offset, grid.groups[d])
        per_group, per_launch = al.mul(step, size), al.mul(al.mul(step, size), count)
        local, total, groups = ("get_local_size", d), ("get_global_size", d), ("get_num_groups", d)
        if across is not per_group and across is not ZERO:
            what = f"`get_group_id({d})` is scaled"
            if _has_factor(across, count) and not _has_factor(step, count):
                is_total = across is per_launch or _has_factor(across, size)
                yield WrongScale(access, what, total if is_total else groups, local)
            for e, other in enumerate(grid.sizes):
                if e != d and type(other) is not Const and across is al.mul(step, other):
                    yield WrongScale(access, what, ("get_local_size", e), local)
        elif d and items[d - 1] is not ZERO and step is al.mul(items[d - 1], al.mul(size, count)):
            # Rows of `get_global_size(1)` elements, in which `get_global_id(0)` is the column.
            what = f"`get_global_id({d})` is scaled"
            yield WrongScale(access, what, total, ("get_global_size", d - 1))
        for loop in access.at.loops:
            each_round = coefficient(trace, offset, loop.counter)
            if across is per_group and each_round is al.mul(step, count):
                yield WrongScale(access, "a loop over the launch steps", groups, total)
            elif each_round is per_launch and across is not ZERO and not across.mask & tm.SIZE:
                if type(size) is not Const:
                    yield WrongScale(access, "a loop within a group steps", total, local)


def _has_factor(polynomial: Term, factor: Term) -> bool:
    constant, parts = al.linear(polynomial)
    return bool(parts) and not constant and all(factor in al.factors_of(part) for part in parts)
