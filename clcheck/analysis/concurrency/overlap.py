"""Which accesses may touch the same bytes, by arithmetic alone.

An offset such as `4 * lid + 256 * k` is a number written in mixed radix. If two are equal then so
are their digits, and if every id is such a digit, the two work-items are one and the same.
"""

from collections.abc import Collection, Iterator
from math import gcd
from typing import Any, NamedTuple

from msgspec import Struct, field

from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.grid import Grid
from clcheck.symbolic.ranges import Range, times
from clcheck.symbolic.terms import INF, Term
from clcheck.symbolic.trace import Access, Region, Trace

WITHIN, ACROSS, IN_FLIGHT = "within a group", "across groups", "during a copy"
_FEW = 8
LARGEST_GROUP = 1024  # on the devices of today
_TYPICAL_COUNT = 16


class Family(Struct, eq=False):
    """Accesses such as `t[i]` and `t[i + 1]`: the same but for a constant in the offset."""

    base: Term
    members: list[Access] = field(default_factory=list)
    low: int = 0  # the bytes that they span, from the base
    high: Any = 0
    digits: dict[Term, tuple[int, Range]] | None = None
    shift: int = 0

    @property
    def first(self) -> Access:
        return self.members[0]


class Suspect(NamedTuple):
    first: Family
    second: Family
    scope: str


def may_conflict(a: Access, b: Access) -> bool:
    return (a.changes or b.changes) and not a.kind == b.kind == "atomic"


def by_region(accesses: list[Access]) -> dict[Region, list[Access]]:
    """The accesses to each buffer that is changed."""
    found: dict[Region, list[Access]] = {}
    for access in accesses:
        found.setdefault(access.region, []).append(access)
    return {b: some for b, some in found.items() if any(access.changes for access in some)}


def _families(accesses: list[Access], *, whole: bool) -> list[Family]:
    found: dict[object, Family] = {}
    for access in accesses:
        constant = al.constant_of(access.offset)
        base = al.plus(access.offset, -constant)
        key: object = base
        if not whole:
            copying = (access.copy, *access.in_flight.items(), access.copy and access.size)
            timing = access.at.order if access.copy or access.in_flight else 0
            key = (
                base,
                access.kind,
                access.changes,
                access.at.guard,
                access.since,
                access.since_in_sub_group,
                copying,
                timing,
            )
        family = found.get(key)
        if family is None:
            family = found[key] = Family(base, [], constant, constant)
        family.members.append(access)
        family.low = min(family.low, constant)
        family.high = max(family.high, constant + access.size.hi)
    return list(found.values())


class Arithmetic:
    """Shows by algebra that accesses are disjoint.

    With `typical` it assumes usual sizes and large strides, which suits `lint` but is no proof.
    """

    def __init__(self, trace: Trace, *, typical: bool, grid: Grid | None = None) -> None:
        self.trace, self.typical = trace, typical
        self._numbers: dict[Term, int] = {}
        self._ranges: dict[tuple[Term, ...], dict[Term, Range]] = {}
        grid = grid or trace.grid
        self._ids = {WITHIN: grid.items, ACROSS: grid.groups}

    def scopes(self, buffer: Region) -> list[str]:
        scopes = [WITHIN] if buffer.space == t.LOCAL else [WITHIN, ACROSS]
        return [
            scope
            for scope in scopes
            if any(not isinstance(id, tm.Const) for id in self._ids[scope])
        ]

    def suspects(
        self, accesses: list[Access], patience: Any = INF, only: str = ""
    ) -> Iterator[Suspect]:
        """The pairs in one buffer that arithmetic cannot clear. It tries only so many."""
        copies = any(access.copy for access in accesses)
        scopes = [scope for scope in self.scopes(accesses[0].region) if only in ("", scope)]
        whole = _families(accesses, whole=True)
        if len(whole) == 1 and not copies:
            scopes = [s for s in scopes if not self._apart(whole[0], whole[0], s, guarded=False)]
        elif not copies and len(accesses) > _FEW and self._has_slices(accesses):
            scopes = [scope for scope in scopes if scope != WITHIN]
        if copies:
            scopes = list(dict.fromkeys([WITHIN, *scopes, IN_FLIGHT]))
        families = _families(accesses, whole=False) if scopes else []
        for scope in scopes:
            for a, b in _pairs(families, scope):
                if may_conflict(a.first, b.first):
                    patience -= 1
                    by_copy = scope != ACROSS and (a.first.copy or b.first.copy)
                    if patience < 0:  # so all are suspects, with no need to list every pair
                        yield from (Suspect(a, other, scope) for other in families)
                        break
                    if by_copy or not self._apart(a, b, scope, guarded=True):
                        yield Suspect(a, b, scope)

    def _has_slices(self, accesses: list[Access]) -> bool:
        """Whether each work-item keeps to its own part, as in `t[8 * lid + (x & 7)]`."""
        ids: dict[Term, int] | None = None
        for access in accesses:
            constant, parts = self._linear(access.offset)
            own = {m: c for m, c in parts.items() if self.trace.kinds(m) == tm.ITEM}
            if ids is None and all(_tells(id, own) for id in self._ids[WITHIN] if id.mask):
                ids = own
            if own != ids or not own or min(own.values()) < 0:
                return False
            known = self._narrowed(access.at.guard)
            for digit, weight in own.items():
                lo, hi = self._range(digit, {})
                period = 0 if hi == INF or isinstance(digit, tm.Div) else weight * (hi + 1)
                least = constant % period if period else constant
                most = least + access.size.hi
                for monomial, c in parts.items():
                    if monomial is not digit and (not period or c % period):
                        low, high = times(c, self._range(monomial, known))
                        least, most = least + low, most + high
                if lo < 0 or least < 0 or most > weight:
                    return False
        return True

    def _number(self, factor: Term) -> int | None:
        if isinstance(factor, tm.LocalSize | tm.GroupCount):
            return LARGEST_GROUP if isinstance(factor, tm.LocalSize) else _TYPICAL_COUNT
        if factor.hi < INF or self.trace.kinds(factor) & (tm.IDS | tm.COUNTERS):
            return None
        if not self.trace.kinds(factor) & (tm.ARGUMENT | tm.DATA) or len(self._numbers) > 20:
            return self._numbers.get(factor)
        return self._numbers.setdefault(factor, 1 << 40 * (len(self._numbers) + 1) + 20)

    def _linear(self, term: Term) -> tuple[int, dict[Term, int]]:
        constant, parts = al.linear(term)
        if not self.typical:
            return constant, parts
        found: dict[Term, int] = {}
        for monomial, coefficient in parts.items():
            rest = []
            for factor in al.factors_of(monomial):
                number = self._number(factor)
                if number is None:
                    rest.append(factor)
                else:
                    coefficient *= number
            if rest:
                key = al.product(rest)
                found[key] = found.get(key, 0) + coefficient
            else:
                constant += coefficient
        return constant, {key: coefficient for key, coefficient in found.items() if coefficient}

    def _range(self, term: Term, known: dict[Term, Range]) -> Range:
        if term in known:
            return known[term]
        if self.typical and term.hi == INF and isinstance(term, tm.LocalId | tm.GroupId):
            return 0, (LARGEST_GROUP if isinstance(term, tm.LocalId) else _TYPICAL_COUNT) - 1
        return term.lo, term.hi

    def _narrowed(self, guard: tuple[Term, ...]) -> dict[Term, Range]:
        """The bounds that a condition puts on monomials."""
        known = self._ranges.get(guard)
        if known is None:
            known = self._ranges[guard] = {}
            for test in guard:
                if isinstance(test, tm.NotNegative | tm.IsZero) and test.mask & (
                    tm.IDS | tm.COUNTERS
                ):
                    constant, parts = self._linear(test.args[0])
                    self._narrow(constant, parts, known)
                    if isinstance(test, tm.IsZero) and not test.mask & (tm.ARGUMENT | tm.LATE):
                        self._narrow(-constant, {m: -c for m, c in parts.items()}, known)
        return known

    def _narrow(self, constant: int, parts: dict[Term, int], known: dict[Term, Range]) -> None:
        """Use that the sum is not negative."""
        most = {m: times(c, self._range(m, known))[1] for m, c in parts.items()}
        for monomial, coefficient in parts.items():
            others = [value for m, value in most.items() if m is not monomial]
            if INF not in others:
                slack = (constant + sum(others)) // abs(coefficient)
                lo, hi = self._range(monomial, known)
                lo, hi = (max(lo, -slack), hi) if coefficient > 0 else (lo, min(hi, slack))
                if lo <= hi:
                    known[monomial] = lo, hi

    def _digits(self, family: Family, known: dict[Term, Range]) -> dict[Term, tuple[int, Range]]:
        if family.digits is None:
            family.shift, parts = self._linear(family.base)
            family.digits = {m: (c, self._range(m, known)) for m, c in parts.items()}
        return family.digits

    def _apart(self, a: Family, b: Family, scope: str, *, guarded: bool) -> bool:
        """Whether two work-items that differ as the scope says never share a byte."""
        mine, theirs = (self._narrowed(f.first.at.guard) if guarded else {} for f in (a, b))
        left, right = self._digits(a, mine), self._digits(b, theirs)
        if INF in (a.high, b.high):
            return False
        differing = tm.ITEM | tm.COUNTERS | (tm.GROUP if scope == ACROSS else 0)
        # They overlap if the sum of coefficient * value, over all of these, is within the window.
        terms: list[tuple[int, Range, Term | None]] = []
        for monomial, (c, (lo, hi)) in left.items():
            d, (other_lo, other_hi) = right.get(monomial, (0, (0, 0)))
            if not self.trace.kinds(monomial) & differing:
                if c != d:
                    terms.append((c - d, (lo, hi), None))
            elif c == d:
                terms.append((c, (lo - other_hi, hi - other_lo), monomial))
            else:
                terms.append((c, (lo, hi), None))
                if d:
                    terms.append((-d, (other_lo, other_hi), None))
        terms += [(-d, span, None) for m, (d, span) in right.items() if m not in left]
        shift = b.shift - a.shift
        ids = [id for id in self._ids[scope] if not self._is_one_value(id, mine, theirs)]

        def is_apart(terms: list[tuple[int, Range, Term | None]], window: Range) -> bool:
            same = _zero_digits(terms, window)
            return same is None or all(_tells(id, same) for id in ids)

        if is_apart(terms, (shift + b.low - a.high + 1, shift + b.high - a.low - 1)):
            return True
        # Members that lie far apart, as in `t[i]` and `t[i + 64]`, are one more digit.
        starts = [[al.constant_of(x.offset) - f.low for x in f.members] for f in (a, b)]
        step = gcd(*starts[0], *starts[1])
        size = max(access.size.hi for access in a.members + b.members)
        if step <= size:
            return False
        terms.append((step, (-max(starts[1]) // step, max(starts[0]) // step), None))
        shift += b.low - a.low
        return is_apart(terms, (shift - size + 1, shift + size - 1))

    def _is_one_value(self, id: Term, mine: dict[Term, Range], theirs: dict[Term, Range]) -> bool:
        lo, hi = self._range(id, mine)
        return lo == hi and (lo, hi) == self._range(id, theirs)


def _tells(id: Term, digits: Collection[Term]) -> bool:
    """Whether the digits determine an id: it is one of them, or `id / c` and `id % c` both are."""
    return id in digits or any(
        isinstance(digit, tm.Div)
        and digit.args[0] is id
        and not digit.args[1].mask
        and al.mod(*digit.args) in digits
        for digit in digits
    )


def _pairs(families: list[Family], scope: str) -> Iterator[tuple[Family, Family]]:
    if scope == IN_FLIGHT:
        yield from ((a, b) for a in families for b in families if a.first.copy in b.first.in_flight)
        return
    intervals: dict[object, list[Family]] = {}
    for family in families:
        barriers = [origin.barrier for origin in family.first.since] if scope == WITHIN else [None]
        for barrier in dict.fromkeys(barriers):
            intervals.setdefault(barrier, []).append(family)
    seen = set()
    for together in intervals.values():
        for i, a in enumerate(together):
            if a.first.changes:
                for j, b in enumerate(together):
                    if (j >= i or not b.first.changes) and (a, b) not in seen:
                        seen.add((a, b))
                        yield a, b


def _zero_digits(terms: list[tuple[int, Range, Term | None]], window: Range) -> set[Term] | None:
    """The differences that must be zero for the sum to be in the window; None if it cannot be."""
    terms = sorted(terms, key=lambda term: abs(term[0]))
    lo, hi = window  # what the terms from here on must add up to
    same = set()
    for i, (coefficient, span, monomial) in enumerate(terms):
        step = gcd(*[term[0] for term in terms[i:]])
        lo, hi = -(-lo // step) * step, hi // step * step
        if lo > hi:
            return None
        least, most = times(coefficient, span)
        if least == -INF or most == INF:
            if monomial is not None and i == len(terms) - 1 and lo == hi == 0:
                same.add(monomial)
            return same
        above = gcd(*[term[0] for term in terms[i + 1 :]])
        alone = not above or (-above < lo - most and hi - least < above)
        if monomial is not None and alone and -abs(coefficient) < lo and hi < abs(coefficient):
            same.add(monomial)
            least = most = 0
        lo, hi = lo - most, hi - least
    return same if lo <= 0 <= hi else None
