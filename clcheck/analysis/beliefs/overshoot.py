"""Guarded accesses that still pass the end: `if (i <= n) v[i]`, or `if (i < n) v[i + 1]`."""

from collections.abc import Iterator
from math import gcd
from typing import Any, NamedTuple

from clcheck.analysis.beliefs.limits import (
    IndexedAccess,
    Limit,
    buffer_accesses,
    coefficient,
    is_lower_bound,
    limit_of,
    limits_at,
    may_bound,
    offset_of,
    use_of,
)
from clcheck.analysis.beliefs.names import may_be_last_index
from clcheck.analysis.witness import subjects
from clcheck.semantics import types as t
from clcheck.semantics.tree import Call
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.ranges import Ranges
from clcheck.symbolic.terms import INF, ONE, ZERO, Const, Term
from clcheck.symbolic.trace import IMAGE_ROW, Access, Trace, ingredients

_FARTHEST = 1 << 24  # a range beyond it is that of a type, and no bound of the author's


class Overshoot(NamedTuple):
    access: Access
    limit: Limit
    added: Term  # to the coordinate after the test; zero if the test itself is off by one
    # An access that is clamped or guarded at the edge, which shows that the buffer is not padded.
    careful: Access | None = None
    is_latent: bool = False  # the loop that adds it has one iteration, as it is configured now


class _Reach(NamedTuple):
    """How far an access is from the guarded coordinate: `v[i + k]` is from `first` to `last`."""

    use: IndexedAccess
    limit: Limit
    shift: Term
    first: Any
    last: Any  # infinite if it rests on an argument


def overshoots(trace: Trace) -> list[Overshoot]:
    found: list[Overshoot] | None = trace.memo.get(overshoots)
    if found is None:
        found = trace.memo[overshoots] = list(_overshoots(trace))
    return found


def _overshoots(trace: Trace) -> Iterator[Overshoot]:
    accesses = buffer_accesses(trace)
    if not any(_may_overshoot(it, limit) for it in accesses for limit in limits_at(trace, it)):
        return
    reaches: list[_Reach] = []
    for access in accesses:
        for limit in limits_at(trace, access):
            if limit.extent is not ZERO and (use := use_of(trace, access, limit)):
                reaches += filter(None, [_reach(trace, use, limit)])
    for reach in reaches:
        (access, _, _), limit, shift, _, last = reach
        is_strided = any(m.mask & tm.SIZE and f > 0 for m, f in al.linear(shift)[1].items())
        if (last + limit.slack <= 0 and not is_strided) or _is_tested_again(trace, reach):
            continue
        if not Ranges.at(trace, access.at).is_possible:
            continue
        same = [it for it in reaches if it.limit.anchor is limit.anchor]
        if limit.slack == 1 and _is_length(trace, limit, same):
            yield Overshoot(access, limit, ZERO)
        elif last <= 0:
            if is_strided and last == 0 and _counts_elements(trace, reach):
                yield Overshoot(access, limit, shift, is_latent=True)
        elif is_strided or _steps_by_groups(trace, reach):
            if _counts_elements(trace, reach):
                yield Overshoot(access, limit, shift)
        elif careful := _minds_the_edge(trace, reach, same):
            yield Overshoot(access, limit, shift, careful)
        elif _is_lane(reach) and limit.is_whole and _is_flat(reach):
            yield Overshoot(access, limit, shift)


def _may_overshoot(access: Access, limit: Limit) -> bool:
    """A quick filter, which drops the usual `if (i < n) v[i]`."""
    if limit.slack > 0 or (type(access.node) is Call and access.size is not ONE):
        return True
    constant, parts = al.linear(access.offset)
    is_added = any(
        part.mask & (tm.COUNTERS | tm.WRAPPED) or not part.mask & tm.IDS for part in parts
    )
    return constant > 0 or is_added


def _reach(trace: Trace, use: IndexedAccess, limit: Limit) -> _Reach | None:
    access, stride, rest = use
    constant, parts = al.linear(rest)
    step, scaled = al.linear(stride)
    if len(scaled) + bool(step) != 1 or any(al.cofactor(m, limit.anchor) for m in parts):
        return None
    unit, step = next(iter(scaled.items()), (ONE, step))
    extent = al.linear(limit.extent)[1]
    along: list[tuple[Term, int]] = []
    margins: list[tuple[Term, int]] = []
    for part, factor in parts.items():
        other = al.cofactor(part, unit)
        if other is None or factor % step or other.mask & tm.IDS:
            continue
        if _is_step(other, limit):
            along.append((other, factor // step))
        elif factor < 0:
            margins.append((other, factor // step))
    first = last = 0
    if type(access.region.type) is t.Image:
        # The offset is `x + y * IMAGE_ROW + ...`. Take out this coordinate, which may be negative.
        middle = IMAGE_ROW // 2
        first = last = ((constant + step // 2) // step + middle) % IMAGE_ROW - middle
    elif unit is ONE:
        first, last = constant // step, (constant + access.size.lo - 1) // step
    shift = al.combine(0, along)
    low, high = (
        (shift.lo, shift.hi) if type(shift) is Const else Ranges.at(trace, access.at).of(shift)
    )
    if high > _FARTHEST:
        high = INF
    if margins and all(extent.get(margin) == -factor for margin, factor in margins):
        # `i + k - radius < n` tests the index itself, though it reads `i + k < n + radius`.
        moved = al.combine(0, margins)
        limit = limit._replace(
            extent=al.add(limit.extent, moved), coordinate=al.add(limit.coordinate, moved)
        )
    elif margins:
        # `v[i + k - radius]` lies on both sides if `k` runs up to `2 * radius`.
        shift = al.combine(0, along + margins)
        highest = _highest(access, shift)
        if highest is None or min(al.linear(highest)[1].values(), default=0) <= 0:
            return None
        low, high = -INF, INF
    return _Reach(use, limit, al.plus(shift, last), first + low, last + high)


def _is_step(monomial: Term, limit: Limit) -> bool:
    """Whether a monomial steps along this coordinate: by loop counters, or by its own sizes."""
    own = al.factors_of(limit.anchor) if monomial.mask & tm.COUNTERS else ()
    return all(
        factor is ONE
        or type(factor) is tm.Counter
        or (type(factor) is tm.Argument and factor.parameter is None and factor in own)
        or (isinstance(factor, tm.LaunchValue) and factor.dimension == limit.id.dimension)
        for factor in al.factors_of(monomial)
    )


def _highest(access: Access, term: Term) -> Term | None:
    """A term's value in the last iteration: `n - 1` for `k`, under `k < n`."""
    for test in access.at.guard:
        if type(test) is tm.NotNegative and test.mask & tm.COUNTERS and not test.mask & tm.IDS:
            if not (found := al.add(term, al.unwrap(test.args[0]))).mask & tm.COUNTERS:
                return found
    return None


def _is_tested_again(trace: Trace, reach: _Reach) -> bool:
    """Whether another test in the path condition may keep the access in bounds."""
    access, limit = reach.use.access, reach.limit
    lengths = subjects(trace, limit.extent)
    looser = {
        it.test
        for it in limits_at(trace, access)
        if al.sub(it.extent, it.coordinate) is al.sub(limit.extent, limit.coordinate)
        if it.slack >= limit.slack
    }
    # Where the limit is `i + k < n`, an outer `i < n` is weaker, and so is no second guard.
    counters = limit.coordinate.mask & tm.COUNTERS
    looser |= {
        it.test for it in limits_at(trace, access) if counters and not it.test.mask & tm.COUNTERS
    }
    tests = [test for test in access.at.guard if type(test) is not tm.Running]
    for loop in access.at.loops:
        if loop.bit & reach.shift.mask:
            tests += al.conjuncts(loop.back)
    # The length itself may be tested: `i != n - 1`, `n % 4 == 0`, or a loop of `n / step` rounds.
    return any(
        may_bound(trace, test, limit) or not lengths.isdisjoint(subjects(trace, test))
        for test in tests
        if test not in looser and not _is_about_another_axis(trace, test, limit)
    )


def _is_about_another_axis(trace: Trace, test: Term, limit: Limit) -> bool:
    """`y < n` says nothing of `x` in a square."""
    other = limit_of(trace, test)
    return other is not None and limit.id not in subjects(trace, test)


def _is_length(trace: Trace, limit: Limit, same: list[_Reach]) -> bool:
    """Whether the `n` of `i <= n` counts elements, and is not the number of the last."""
    extent, factors = limit.extent, al.factors_of(limit.extent)
    if any(f < 0 and m.mask & tm.ITEM for m, f in al.linear(limit.coordinate)[1].items()):
        return False  # `x <= y + n` is a diagonal
    if not all(type(it) is tm.Argument and not may_be_last_index(it.name) for it in factors):
        return False
    for (access, _, _), other, _, first, _ in same:
        if limit.test not in access.at.guard:
            continue
        if other.test is limit.test and (first < 0 or _starts_above_zero(access, limit)):
            return False  # it counts from 1, or counts the boundaries between elements
        if other.coordinate is limit.coordinate and other.extent is extent and other.slack == 0:
            return False  # `i < n` inside `i <= n`: the author knows of the extra work-item
    for access in buffer_accesses(trace):
        if access.changes and al.negate(limit.test) in access.at.guard:
            return False  # the test chooses what to store
        if any(_has_rows_of(trace, access, al.plus(extent, 1), id) for id in trace.grid.items):
            return False
    return True


def _has_rows_of(trace: Trace, access: Access, length: Term, id: Term) -> bool:
    step = ZERO if id is ZERO else coefficient(trace, offset_of(trace, access), id)
    return step is al.mul(length, access.size)


def _starts_above_zero(access: Access, limit: Limit) -> bool:
    return any(
        test is al.truth(limit.coordinate)
        or (is_lower_bound(test, limit) and test is not al.not_negative(limit.coordinate))
        for test in access.at.guard
    )


def _steps_by_groups(trace: Trace, reach: _Reach) -> bool:
    """Whether the shift is in whole groups, as `i + k * 64` is with a local size of 64."""
    limit = reach.limit
    if any(m.mask & tm.COUNTERS and m.mask & tm.ARGUMENT for m in al.linear(reach.shift)[1]):
        return True
    size = trace.grid.local_size[limit.id.dimension] or 1
    constant, parts = al.linear(reach.shift)
    share = al.linear(limit.coordinate)[1][limit.anchor]
    return size > 1 and gcd(constant, *parts.values()) % size == 0 and reach.last < share


def _counts_elements(trace: Trace, reach: _Reach) -> bool:
    """In `i < n / 2`, the author has allowed for the second element of each work-item."""
    return reach.limit.is_whole and not any(
        isinstance(it, tm.Div | tm.Quotient) and type(it.args[1]) is Const
        for it in ingredients(reach.limit.extent)
    )


def _minds_the_edge(trace: Trace, reach: _Reach, same: list[_Reach]) -> Access | None:
    """An access that guards or clamps a neighbour, and so shows that the buffer is not padded."""
    access, limit = reach.use.access, reach.limit
    for other in same:
        if other.use.access.region is not access.region or other.use.stride is not reach.use.stride:
            continue
        if other.limit.extent is not limit.extent:
            continue
        if other.last > 0 and other.limit.slack < 0 and other.last < INF:
            return other.use.access
        if other.first < 0 and _starts_above_zero(other.use.access, limit) and not _is_lane(reach):
            return other.use.access
    for it in buffer_accesses(trace):
        if it.region is access.region and _is_clamped(trace, it.offset, limit):
            return it
    return None


def _is_clamped(trace: Trace, offset: Term, limit: Limit) -> bool:
    ends = {tm.Min: al.plus(limit.extent, -1), tm.Max: ZERO}
    return any(
        ends.get(type(it)) in it.args and limit.id in subjects(trace, it)
        for it in ingredients(offset, through_loads=False)
    )


def _is_flat(reach: _Reach) -> bool:
    """Whether the buffer is a 1-D array of `n` elements. Rows of an image are often padded."""
    is_listed = type(reach.use.stride) is Const and not reach.use.rest.mask & (tm.IDS | tm.ARGUMENT)
    return is_listed and type(reach.limit.extent) is tm.Argument


def _is_lane(reach: _Reach) -> bool:
    """`i = 4 * id; if (i < n) v[i + 3]` stays in the work-item's own run of elements."""
    parts = al.linear(reach.limit.coordinate)[1]
    if reach.last == INF and (highest := _highest(reach.use.access, reach.shift)):
        run = al.plus(highest, 1)
        return type(run) is tm.Argument and all(al.cofactor(part, run) for part in parts)
    return bool(reach.last < gcd(*parts.values()))
