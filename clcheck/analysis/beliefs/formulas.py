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
    scaled: tuple[str, int]  # a work-item function and its dimension
    used: tuple[str, int]
    wanted: tuple[str, int]


def wrong_scales(trace: Trace) -> Iterator[WrongScale]:
    seen: set[object] = set()
    for access in buffer_accesses(trace):
        offset = offset_of(trace, access)
        if offset.mask & tm.SIZE and offset not in seen:
            seen.add(offset)
            for found in _in_offset(trace, access, offset):
                if found[1:] not in seen:
                    seen.add(found[1:])
                    yield found


def _in_offset(trace: Trace, access: Access, offset: Term) -> Iterator[WrongScale]:
    grid = trace.grid
    items = [ZERO if it is ZERO else coefficient(trace, offset, it) for it in grid.items]
    for d, step in enumerate(items):
        if step is ZERO or grid.groups[d] is ZERO:
            continue
        size, count = grid.sizes[d], grid.counts[d]
        across = coefficient(trace, offset, grid.groups[d])
        if across is not al.mul(step, size):
            sizes = [(("get_num_groups", d), count), (("get_global_size", d), al.mul(size, count))]
            sizes += [(("get_local_size", e), it) for e, it in enumerate(grid.sizes) if e != d]
            for used, value in sizes:
                if type(value) is not Const and across is al.mul(step, value):
                    yield WrongScale(access, ("get_group_id", d), used, ("get_local_size", d))
        elif d and type(count) is not Const and items[d - 1] is not ZERO:
            # Rows of `get_global_size(1)` elements, in which `get_global_id(0)` is the column.
            if step is al.mul(items[d - 1], al.mul(size, count)):
                used, wanted = ("get_global_size", d), ("get_global_size", d - 1)
                yield WrongScale(access, ("get_global_id", d), used, wanted)
