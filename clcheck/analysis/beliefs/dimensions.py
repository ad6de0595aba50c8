"""Stores that are guarded in only some dimensions: `if (x < width) out[y * width + x] = v;`."""

from collections.abc import Iterator
from typing import NamedTuple

from clcheck.analysis.beliefs.lengths import sole_unused_parameter
from clcheck.analysis.beliefs.limits import (
    Limit,
    buffer_accesses,
    coefficient,
    is_obscure,
    limits_at,
    offset_of,
    stride_of,
)
from clcheck.analysis.beliefs.names import LENGTHS, along_other_axis, role_of
from clcheck.analysis.witness import subjects
from clcheck.semantics.tree import Variable
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import ZERO, Term
from clcheck.symbolic.trace import Access, Trace, ingredients


class OpenDimension(NamedTuple):
    access: Access
    dimension: int
    tested: Limit  # of another dimension
    reason: str  # the evidence that this dimension needs a guard too
    idle: Limit | None = None  # a guard that was meant for it, and has no effect


def open_dimensions(trace: Trace) -> Iterator[OpenDimension]:
    grid = trace.grid
    if sum(group is not ZERO for group in grid.groups) < 2:
        return
    for access in buffer_accesses(trace):
        if not access.changes:
            continue
        limits = [it for it in limits_at(trace, access) if it.extent is not ZERO]
        tested = {
            ZERO,
            *[it.id for it in limits if it.anchor.depth <= 2 and type(it.anchor) is not tm.Div],
        }
        if tested.issuperset(grid.groups):
            continue
        # `4 * x + 1 < n` is about the last work-item's lanes, and shows no spare work-item.
        used = [it for it in limits if it.slack >= 0 and stride_of(trace, access, it)]
        own = subjects(trace, access.offset) if used else frozenset()
        for d, (group, item) in enumerate(zip(grid.groups, grid.items, strict=True)):
            others = [it for it in used if it.id is not group]
            if others and group in own and item in own:
                if not any(_may_bound(trace, test, group) for test in access.at.guard):
                    if found := _evidence(trace, access, d, others, limits):
                        yield found
                        return


def _may_bound(trace: Trace, test: Term, group: Term) -> bool:
    if is_obscure(trace, test):
        return True
    if group not in subjects(trace, test) or type(test) is tm.Running:
        return False
    if type(test) is tm.Not and type(test.args[0]) is tm.IsZero:
        return False
    if type(test) is not tm.NotNegative:
        return True
    parts = al.linear(al.unwrap(test.args[0]))[1]
    if any(type(part) is tm.Load and part.mask & tm.IDS for part in parts):
        return False  # `i < ends[row]` is the end of a segment, and not of the buffer
    mine = {m: f for m, f in parts.items() if group in subjects(trace, m)}
    # `id % n < w` passes for any id. `group / tiles < batches` does not bound the id within the
    # last tile.
    return any(
        f < 0 and not any(type(x) is tm.Mod for x in al.factors_of(m)) and not _is_batch(m)
        for m, f in mine.items()
    )


def _is_batch(monomial: Term) -> bool:
    return type(monomial) is tm.Div and not monomial.mask & tm.ITEM


def _evidence(
    trace: Trace, access: Access, d: int, others: list[Limit], limits: list[Limit]
) -> OpenDimension | None:
    """What shows that the launch can be too large in a dimension that is not tested."""
    grid, tested = trace.grid, others[0]
    for limit in limits:
        anchor = limit.anchor
        if type(anchor) is tm.Mod and limit.id is grid.groups[d]:
            if al.unwrap(anchor.args[1]) is limit.extent and limit.slack == 0:
                reason = "a remainder always passes this test"
                return OpenDimension(access, d, tested, reason, limit)
    for limit in others:
        for twin in limits:
            if twin.coordinate is limit.coordinate and twin.extent is not limit.extent:
                if along_other_axis(repr(limit.extent), d - limit.id.dimension) == repr(
                    twin.extent
                ):
                    reason = f"this tests the id of dimension {limit.id.dimension} again"
                    return OpenDimension(access, d, limit, reason, twin)
    for limit in others:
        name = along_other_axis(repr(limit.extent), d - limit.id.dimension)
        if type(limit.extent) is not tm.Argument or not name:
            continue
        # In the third dimension an unused member of a struct is no evidence: the struct is passed
        # whole, and that dimension is usually a batch, which is not rounded up.
        if (d < 2 or limit.extent.name == limit.extent.parameter) and _is_ignored(
            trace, name, limit.extent
        ):
            return OpenDimension(access, d, limit, f"`{name}` is passed, and is never used")
        column = coefficient(trace, offset_of(trace, access), grid.items[d])
        if d < 2 and column is not ZERO and name in [it.name for it in trace.function.parameters]:
            return OpenDimension(access, d, limit, f"it is never compared with `{name}`")
        stride = stride_of(trace, access, limit)
        if d < limit.id.dimension and type(column) is tm.Const and stride:
            if repr(al.div(stride, column)) == name:
                return OpenDimension(access, d, limit, f"a row has only `{name}` elements")
    unused = sole_unused_parameter(trace)
    if unused and role_of(unused.name) is LENGTHS:
        return OpenDimension(access, d, tested, f"`{unused.name}` is passed, and is never used")
    return None


def _is_ignored(trace: Trace, name: str, sibling: tm.Argument) -> bool:
    parameters: dict[str, Variable] = {it.name: it for it in trace.function.parameters}
    if sibling.name == sibling.parameter:
        return name in parameters and not parameters[name].uses
    if sibling.parameter is None or not name.startswith(sibling.parameter):
        return False
    terms = [x for it in trace.accesses for x in (it.offset, *it.at.guard)]
    return all(type(x) is not tm.Argument or x.name != name for x in ingredients(*terms))
