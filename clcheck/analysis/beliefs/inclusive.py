"""Clamps and loops that use a length as the last index: `v[min(i, n)]`, or `k <= n`."""

from collections.abc import Iterator
from typing import NamedTuple

from clcheck.analysis.beliefs.limits import buffer_accesses, limits_at, offset_of
from clcheck.analysis.beliefs.names import LENGTHS, role_of
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import Term
from clcheck.symbolic.trace import Access, Trace


class Inclusive(NamedTuple):
    access: Access
    length: Term
    test: Term | None  # of the loop; None for a clamp


def inclusive_ends(trace: Trace) -> Iterator[Inclusive]:
    seen: set[Term] = set()
    for access in buffer_accesses(trace):
        if (not access.offset.mask & tm.ARGUMENT and not access.at.loops) or access.offset in seen:
            continue
        seen.add(access.offset)
        offset = offset_of(trace, access)
        constant, parts = al.linear(offset)
        if constant < 0 or any(f < 0 and not m.mask & tm.COUNTERS for m, f in parts.items()):
            continue
        for factor in {factor for part in parts for factor in al.factors_of(part)}:
            if type(factor) is tm.Min and factor.mask & tm.IDS:
                for length in factor.args:
                    if _is_length(trace, length, offset):
                        yield Inclusive(access, length, None)
            elif type(factor) is tm.Choice and factor.mask & tm.IDS:
                if (limit := _clamped_to(factor)) and _is_length(trace, limit, offset):
                    yield Inclusive(access, limit, None)
        for loop in access.at.loops if not constant else ():
            if parts.get(loop.counter) == access.size.lo:
                tests = [x for x in access.at.guard if x.mask & loop.bit and x is not loop.running]
                if len(tests) == 1 and type(tests[0]) is tm.NotNegative:
                    length = al.add(al.unwrap(tests[0].args[0]), loop.counter)
                    if _is_length(trace, length, offset):
                        yield Inclusive(access, length, tests[0])


def _clamped_to(choice: tm.Choice) -> Term | None:
    """The `n` of `i > n ? ... : i`, which lets `i` equal it."""
    test, then, otherwise = choice.args
    if type(test) is tm.NotNegative:
        for holds, index in ((test, then), (al.negate(test), otherwise)):
            if index.mask & tm.IDS:
                limit = al.add(al.unwrap(holds.args[0]), al.unwrap(index))
                if not limit.mask & tm.IDS:
                    return limit
    return None


def _is_length(trace: Trace, term: Term, offset: Term) -> bool:
    """Whether an argument is named like a length, and is used as a row pitch or in `i < n`."""
    if type(term) is tm.Product:  # `width * height`
        return all(_is_length(trace, factor, offset) for factor in term.args)
    if type(term) is not tm.Argument or role_of(term.name) is not LENGTHS:
        return False
    rows = [al.cofactor(part, term) for part in al.linear(offset)[1]]
    if any(row and row.mask & (tm.IDS | tm.COUNTERS) for row in rows):
        # `y * (width + 1)` expands to `y * width + y`. Such a row does have an element `width`.
        return not any(row in al.linear(offset)[1] for row in rows)
    return any(
        limit.extent is term and limit.slack == 0
        for it in buffer_accesses(trace)
        for limit in limits_at(trace, it)
    )
