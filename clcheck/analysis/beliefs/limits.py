"""Guards such as `x < width`, and how an access's offset depends on the guarded coordinate."""

from typing import NamedTuple

from clcheck.analysis.witness import may_hide_a_bound, subjects
from clcheck.semantics import types as t
from clcheck.semantics.tree import Call, Name
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import ZERO, Term
from clcheck.symbolic.trace import Access, Trace

VARYING = tm.IDS | tm.COUNTERS | tm.UNMODELLED


class Limit(NamedTuple):
    """`coordinate < extent + slack`, where the extent is the same for all work-items."""

    test: Term
    coordinate: Term
    extent: Term  # zero if the limit is a number
    slack: int  # 1 for `i <= n`, and -1 for `i + 1 < n`
    # The monomial by which to spot the coordinate in an index, such as `group_id * local_size`.
    anchor: Term
    id: tm.LaunchValue  # the id in the anchor: a group's, if the coordinate has one

    @property
    def is_whole(self) -> bool:
        """Whether it is the end of the data, and not of an interior such as `i < n - radius`."""
        if self.extent is ZERO:
            return self.slack > 1
        return self.slack >= 0 and min(al.linear(self.extent)[1].values()) > 0


class IndexedAccess(NamedTuple):
    """An access whose offset is `stride * coordinate + rest`."""

    access: Access
    stride: Term
    rest: Term


def buffer_accesses(trace: Trace) -> list[Access]:
    """Those to the host's buffers and writable images whose address is known."""
    found: list[Access] | None = trace.memo.get(buffer_accesses)
    if found is None:
        found = trace.memo[buffer_accesses] = [
            access
            for access in (() if trace.is_helper else trace.accesses)
            if isinstance(access.region.type, t.Pointer | t.Image)
            and access.region.space != t.LOCAL
            and not (access.partial or access.copy)
        ]
    return found


def limit_of(trace: Trace, test: Term) -> Limit | None:
    if type(test) is not tm.NotNegative:
        return None
    key = Limit, test
    if key not in trace.memo:
        trace.memo[key] = _limit(trace, test)
    found: Limit | None = trace.memo[key]
    return found


def _limit(trace: Trace, test: Term) -> Limit | None:
    if not test.mask & tm.IDS:
        return None
    constant, parts = al.linear(al.unwrap(test.args[0]))
    varying = {m: -factor for m, factor in parts.items() if trace.kinds(m) & VARYING}
    extent = {m: factor for m, factor in parts.items() if m not in varying}
    if trace.kinds_of(varying) & (tm.DATA | tm.UNMODELLED):
        return None
    if extent and not any(f > 0 and m.mask & (tm.ARGUMENT | tm.LATE) for m, f in extent.items()):
        return None
    ids = [m for m in varying if m.mask & tm.IDS and not m.mask & tm.COUNTERS]
    anchor = min(ids, key=lambda m: (not m.mask & tm.GROUP, m.depth, m.serial), default=None)
    if anchor is None or varying[anchor] < 0:
        return None
    own = [x for x in subjects(trace, anchor) if isinstance(x, tm.GroupId | tm.LocalId)]
    id = min(own, key=lambda x: (type(x) is tm.LocalId, x.serial))
    return Limit(
        test, al.polynomial(0, varying), al.polynomial(0, extent), constant + 1, anchor, id
    )


def limits_at(trace: Trace, access: Access) -> list[Limit]:
    """The guards on a global id in an access's path condition."""
    key = limits_at, access.at.guard
    found: list[Limit] | None = trace.memo.get(key)
    if found is None:
        limits = [limit_of(trace, test) for test in access.at.guard if test.mask & tm.IDS]
        found = trace.memo[key] = [it for it in limits if it and is_global(trace, it.id)]
    return found


def is_global(trace: Trace, id: tm.LaunchValue) -> bool:
    """Whether it is a group id, or a local id in a dimension that has only one group."""
    return type(id) is tm.GroupId or trace.grid.groups[id.dimension] is ZERO


def coefficient(trace: Trace, polynomial: Term, monomial: Term) -> Term:
    """The uniform coefficient of a monomial: `4 * width` for `y` in `4 * (y * width + x)`."""
    key = coefficient, polynomial, monomial
    found: Term | None = trace.memo.get(key)
    if found is None:
        scaled = []
        for part, factor in al.linear(polynomial)[1].items():
            if part.mask & monomial.mask == monomial.mask:
                other = al.cofactor(part, monomial)
                if other is not None and not trace.kinds(other) & VARYING:
                    scaled.append((other, factor))
        found = trace.memo[key] = al.combine(0, scaled)
    return found


def offset_of(trace: Trace, access: Access) -> Term:
    """In bytes, with unsigned arithmetic taken not to wrap."""
    if not access.offset.mask & tm.WRAPPED:
        return access.offset
    key = offset_of, access.offset
    if key not in trace.memo:
        trace.memo[key] = al.unwrap(access.offset)
    found: Term = trace.memo[key]
    return found


def stride_of(trace: Trace, access: Access, limit: Limit) -> Term | None:
    """The bytes by which an access moves for each step of a limit's coordinate, if it does."""
    offset = offset_of(trace, access)
    key = stride_of, offset, limit.coordinate
    if key not in trace.memo:
        trace.memo[key] = _stride(trace, offset, limit)
    found: Term | None = trace.memo[key]
    return found


def _stride(trace: Trace, offset: Term, limit: Limit) -> Term | None:
    parts = al.linear(limit.coordinate)[1]
    constant, moves = al.linear(coefficient(trace, offset, limit.anchor))
    step = parts[limit.anchor]
    if max((constant, *moves.values())) <= 0 or any(f % step for f in (constant, *moves.values())):
        return None
    stride = al.polynomial(constant // step, {m: f // step for m, f in moves.items()})
    item = trace.grid.items[limit.id.dimension]
    if item in parts and item is not limit.anchor:
        # A tile may be loaded in another order, as by `k % 18` and `k / 18`.
        own = coefficient(trace, offset, item)
        is_shuffled = own is ZERO and item in subjects(trace, offset)
        if own is not al.scale(stride, parts[item]) and not is_shuffled:
            return None
    return stride


def use_of(trace: Trace, access: Access, limit: Limit) -> IndexedAccess | None:
    stride = stride_of(trace, access, limit)
    if stride is None:
        return None
    key = use_of, access.offset, limit.coordinate
    if key not in trace.memo:
        trace.memo[key] = al.sub(offset_of(trace, access), al.mul(stride, limit.coordinate))
    return IndexedAccess(access, stride, trace.memo[key])


def may_bound(trace: Trace, test: Term, limit: Limit) -> bool:
    """Whether a test may keep a limit's coordinate from growing, in whatever way."""
    if is_obscure(trace, test):
        return True
    if type(test) is tm.Not and type(test.args[0]) is tm.IsZero:
        if limit.anchor in al.linear(al.unwrap(test.args[0].args[0]))[1]:
            return False  # `i != 0`
    return limit.id in subjects(trace, test) and not is_lower_bound(test, limit)


def is_obscure(trace: Trace, test: Term) -> bool:
    """Whether an unmodelled test may bound an index: it names a variable or calls a function."""
    if not may_hide_a_bound(trace, test):
        return False
    cause = trace.causes.get(test) or trace.causes.get(al.negate(test))
    return cause is None or any(isinstance(node, Name | Call) for node in cause.walk())


def is_lower_bound(test: Term, limit: Limit) -> bool:
    if type(test) is not tm.NotNegative:
        return False
    return al.linear(al.unwrap(test.args[0]))[1].get(limit.anchor, 0) > 0
