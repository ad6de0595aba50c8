"""Finding the buffer that an address is in."""

from copy import copy
from typing import NamedTuple

from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency.machine import base_of
from clcheck.analysis.concurrency.terms import TRUE, ZERO, Term
from clcheck.analysis.concurrency.trace import Access, Site, Trace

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
            one.at = one.at._replace(guard=one.at.guard + tm.conjuncts(condition))
        if base is None or (base.op == "object" and access.changes):
            trace.lost.append(one)
        elif base is ZERO:
            trace.null.append(one)
        elif base.op == "buffer":
            one.buffer, one.offset = base.data, offset
            trace.accesses.append(one)


def _pointer_in(address: Term) -> Term | None:
    parts = tm.linear(address)[1]
    pointers = [part for part in parts if part.mask & _REACH]
    return pointers[0] if len(pointers) == 1 and parts[pointers[0]] == 1 else None


def _targets(address: Term) -> list[_Target]:
    if base := base_of(address):
        return [_Target(TRUE, base, tm.sub(address, base))]
    pointer = _pointer_in(address)
    if pointer is None:
        # Ids and sizes alone make no address.
        is_null = not address.mask & ~(tm.IDS | tm.SIZE | tm.COUNTERS)
        return [_Target(TRUE, ZERO if is_null else None)]
    if pointer.op == "ite":
        test, then, otherwise = pointer.args
        rest = tm.sub(address, pointer)
        found = []
        for condition, choice in ((test, then), (tm.negate(test), otherwise)):
            below = [_Target(TRUE, ZERO)] if choice is ZERO else _targets(tm.add(choice, rest))
            found += [x._replace(condition=tm.both(condition, x.condition)) for x in below]
            if len(found) > _MAX_TARGETS:
                return [_Target(TRUE, None)]
        return [target for target in found if target.condition is not tm.FALSE]
    bases = _bases(pointer, set())  # of a pointer that a loop moves about
    if not bases:
        return [_Target(TRUE, None)]
    if len(bases) == 1:
        return [_Target(TRUE, bases[0], tm.sub(address, bases[0]))]
    offsets = [tm.sub(address, base) for base in bases]
    return [_Target(_is_near(x), base, x) for base, x in zip(bases, offsets, strict=True)]


def _is_near(offset: Term) -> Term:
    """Whether the distance from a buffer's start is one that an address in it can have."""
    return tm.both(tm.not_negative(offset), tm.less(offset, tm.const(1 << 64)))


def _bases(address: Term, seen: set[Site | Term]) -> list[Term] | None:
    pointer = _pointer_in(address)
    if pointer is None or pointer.op not in ("buffer", "carried", "ite"):
        return None
    if pointer.op == "buffer":
        return [pointer]
    key = pointer.data if pointer.op == "carried" else pointer
    if key in seen:
        return []
    seen.add(key)
    found: list[Term] = []
    for source in pointer.args[1:] if pointer.op == "ite" else pointer.data.sources:
        below = _bases(source, seen)
        if below is None:
            return None
        found += [base for base in below if base not in found]
    return found
