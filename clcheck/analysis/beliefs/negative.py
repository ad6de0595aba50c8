"""Indices that are below zero for one of the first work-items."""

from collections.abc import Iterator

from clcheck.analysis.beliefs.limits import buffer_accesses, limit_of, offset_of
from clcheck.analysis.witness import Allow, Witness, find, subjects
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import Term
from clcheck.symbolic.trace import Access, Trace

_LENGTH, _MARGIN = 64, 2  # ordinary values for an argument that limits an id, and for any other
_FIRST_ITEMS = 4


def negative_indices(trace: Trace) -> Iterator[tuple[Access, Witness, dict[Term, int]]]:
    """Each with the work-item, and the values that were taken for arguments."""
    found = set()
    for access in (*buffer_accesses(trace), *_to_local_arguments(trace)):
        if access.region in found or (
            access.offset.lo >= 0 and not access.offset.mask & tm.WRAPPED
        ):
            continue
        if type(access.region.type) is not t.Pointer:
            continue  # `image-out-of-bounds` reports these
        offset = offset_of(trace, access)
        if not _may_start_below_zero(offset):
            continue
        given = _ordinary_values(trace, access, offset)
        allow = Allow(items=_FIRST_ITEMS, given=tuple(given.items()), roomy=True)
        witness = find(trace, access.at, access.node, offset, lambda value: value < 0, allow)
        if witness:
            found.add(access.region)
            own = subjects(trace, offset)
            yield access, witness, {x: value for x, value in given.items() if x in own}


def _to_local_arguments(trace: Trace) -> list[Access]:
    accesses = () if trace.is_helper else trace.accesses
    return [it for it in accesses if it.region.space == t.LOCAL and not (it.partial or it.copy)]


def _may_start_below_zero(offset: Term) -> bool:
    """Something is subtracted, and the host adds nothing that could make up for it."""
    if offset.mask & tm.LATE or not offset.mask & tm.IDS:
        return False
    constant, parts = al.linear(offset)
    if len(parts) == 1 and not constant and type(only := next(iter(parts))) is tm.Remainder:
        return _may_start_below_zero(only.args[0])  # `(i - 1) % n` is -1 in C
    fixed = [f for m, f in parts.items() if not m.mask & (tm.IDS | tm.COUNTERS)]
    moving = [f for m, f in parts.items() if m.mask & tm.COUNTERS and not m.mask & tm.IDS]
    return max(fixed, default=0) <= 0 and min(constant, *fixed, *moving, 0) < 0


def _ordinary_values(trace: Trace, access: Access, offset: Term) -> dict[Term, int]:
    margins = {
        factor
        for part, times in al.linear(offset)[1].items()
        for factor in al.factors_of(part)
        if times < 0
    }
    given = {x: _MARGIN for x in subjects(trace, offset) if type(x) is tm.Argument}
    for test in access.at.guard:
        if limit := limit_of(trace, test):
            for part, times in al.linear(limit.extent)[1].items():
                if times > 0 and type(part) is tm.Argument:
                    is_margin = part in margins and len(al.linear(limit.extent)[1]) > 1
                    given[part] = _MARGIN if is_margin else _LENGTH
    return dict(sorted(given.items(), key=lambda item: item[0].serial))
