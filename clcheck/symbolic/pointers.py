"""Finding the region that an address is in."""

from copy import copy
from typing import NamedTuple

from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.memory import base_of
from clcheck.symbolic.terms import TRUE, ZERO, Term
from clcheck.symbolic.trace import Access, Site, Trace

_MAX_TARGETS = 16  # buffers that one pointer is followed into
_REACH = tm.BUFFER | tm.OBJECT


class _Target(NamedTuple):
    condition: Term
    base: Term | None  # a buffer, a private variable, or ZERO for null; None if it is not known
    offset: Term = ZERO


def place(trace: Trace, access: Access) -> None:
    """Add an access to the trace, once for each buffer that it may be in."""
    targets = _targets(access.offset)
    for condition, base, offset in targets:
        one = access if len(targets) == 1 else copy(access)
        if condition is not TRUE:
            one.at = one.at._replace(guard=one.at.guard + al.conjuncts(condition))
        is_private = access.space & t.PRIVATE
        if base is ZERO:
            trace.null += [] if _contradicts(condition, access.at.guard) else [one]
        elif not isinstance(base, tm.Address):
            trace.lost += [] if is_private else [one]
        elif base.region.space == t.PRIVATE or base.region.usage:
            one.region, one.offset, one.member = base.region, offset, base.member
            trace.private.append(one)
            trace.lost += (
                [one] if access.changes and not is_private and not base.region.usage else []
            )
        else:
            one.region, one.offset = base.region, offset
            trace.accesses.append(one)


def _contradicts(condition: Term, guard: tuple[Term, ...]) -> bool:
    """As the `!c` that makes `p = c ? buffer : 0` null does with `if (p)`."""
    known = dict.fromkeys(al.conjuncts(condition), TRUE)
    known |= {al.negate(test): tm.FALSE for test in al.conjuncts(condition)}
    return any(al.substitute(test, known, None) is tm.FALSE for test in guard)


def _pointer_in(address: Term) -> Term | None:
    parts = al.linear(address)[1]
    pointers = [part for part in parts if part.mask & _REACH]
    return pointers[0] if len(pointers) == 1 and parts[pointers[0]] == 1 else None


def _targets(address: Term) -> list[_Target]:
    if base := base_of(address):
        return [_Target(TRUE, base, al.sub(address, base))]
    pointer = _pointer_in(address)
    if pointer is None:
        # With no base and no data in it, the address is an offset from a null pointer.
        is_null = not address.mask & ~(tm.IDS | tm.SIZE | tm.COUNTERS)
        return [_Target(TRUE, ZERO if is_null else None)]
    if isinstance(pointer, tm.Choice):
        test, then, otherwise = pointer.args
        rest = al.sub(address, pointer)
        found = []
        for condition, choice in ((test, then), (al.negate(test), otherwise)):
            below = [_Target(TRUE, ZERO)] if choice is ZERO else _targets(al.add(choice, rest))
            found += [x._replace(condition=al.both(condition, x.condition)) for x in below]
            if len(found) > _MAX_TARGETS:
                return [_Target(TRUE, None)]
        return [target for target in found if target.condition is not tm.FALSE]
    bases = _bases(pointer, set())  # of a pointer that a loop changes
    if not bases:
        return [_Target(TRUE, None)]
    if len(bases) == 1:
        return [_Target(TRUE, bases[0], al.sub(address, bases[0]))]
    offsets = [al.sub(address, base) for base in bases]
    return [_Target(_is_near(x), base, x) for base, x in zip(bases, offsets, strict=True)]


def _is_near(offset: Term) -> Term:
    """Whether the distance from a buffer's start is one that an address in it can have."""
    return al.both(al.not_negative(offset), al.less(offset, tm.const(1 << 64)))


def _bases(address: Term, seen: set[Site | Term]) -> list[Term] | None:
    pointer = _pointer_in(address)
    if pointer is None or not isinstance(pointer, tm.Address | tm.Carried | tm.Choice):
        return None
    if isinstance(pointer, tm.Address):
        return [pointer]
    key = pointer.site if isinstance(pointer, tm.Carried) else pointer
    if key in seen:
        return []
    seen.add(key)
    found: list[Term] = []
    for source in pointer.site.sources if isinstance(pointer, tm.Carried) else pointer.args[1:]:
        below = _bases(source, seen)
        if below is None:
            return None
        found += [base for base in below if base not in found]
    return found
