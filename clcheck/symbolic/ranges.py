"""Interval analysis: a range that holds every value of a term, under a path condition.

Ranges can only clear code. A finding needs a witness.
"""

from collections.abc import Iterable, Sequence
from math import gcd
from typing import Any

from clcheck.ir.sizes import ALL_BYTES, LARGEST_FOLLOWED, byte_range, repeated
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.float_ranges import converted_range
from clcheck.symbolic.terms import INF, Const, Sum, Term
from clcheck.symbolic.trace import Access, Point, Trace

Range = tuple[Any, Any]
_MOST_CONDITIONS = 200  # a longer chain keeps only its latest


def times(coefficient: int, span: Range) -> Range:
    lo, hi = span if coefficient > 0 else (-span[1], -span[0])
    size = abs(coefficient)
    return lo if lo == -INF else lo * size, hi if hi == INF else hi * size


def congruence(term: Term) -> tuple[int, int]:
    """The `(step, rest)` for which `term % step == rest`: `(4, 1)` for `4 * i + 1`."""
    constant, parts = al.linear(term)
    step = gcd(*parts.values())
    return step, constant % step if step else constant


class Ranges:
    def __init__(self, conditions: Sequence[Term] = (), outer: "Ranges | None" = None) -> None:
        self.is_possible: bool = outer.is_possible if outer else True
        # What the conditions say of monomials and of sums.
        self.narrowed: dict[Term, Range] = dict(outer.narrowed) if outer else {}
        self._found: dict[Term, Range] = {}
        for test in conditions:
            self.assume(test)

    @classmethod
    def at(cls, trace: Trace, point: Point) -> "Ranges":
        """The ranges under a point's path condition. Each prefix of a condition is cached."""
        guard, known = point.guard[-_MOST_CONDITIONS:], trace.memo
        ranges: Ranges | None = known.get(guard)
        if ranges is None:
            if () not in known:
                # Twice, since a later fact may tighten an earlier one.
                known[()] = cls([*trace.facts, *trace.facts])
            start = next(n for n in range(len(guard), -1, -1) if guard[:n] in known)
            ranges = known[guard[:start]]
            for end in range(start + 1, len(guard) + 1):
                ranges = known[guard[:end]] = cls(guard[end - 1 : end], ranges)
        assert ranges
        return ranges

    def of(self, term: Term) -> Range:
        if type(term) is Const:
            return term.lo, term.hi
        found = self._found.get(term)
        if found is None:
            self._found[term] = term.lo, term.hi
            low, high = self._sum(term) if type(term) is Sum else self._work_out(term)
            if (known := self.narrowed.get(term)) is not None:
                low, high = max(low, known[0]), min(high, known[1])
            found = term.lo if term.lo > low else low, term.hi if term.hi < high else high
            self._found[term] = found
        return found

    def _work_out(self, term: Term) -> Range:
        if type(term) is tm.Product:
            found = 1, 1
            for arg in term.args:
                found = al.product_bounds(found, self.of(arg))
            return found
        if isinstance(term, tm.Unknown):
            if isinstance(term, tm.Carried):
                return self._carried(term)
            if isinstance(term, tm.Apply) and term.args and term.type.is_integer:
                if converted := converted_range(term, self.of):
                    return converted
            type_ = term.type
            return (
                (type_.min, type_.max)
                if isinstance(type_, t.Scalar) and type_.is_integer
                else (-INF, INF)
            )
        if not term.args or isinstance(term, tm.Condition | tm.Table | tm.Trips):
            return term.lo, term.hi
        if type(term) is tm.Choice:
            return self._choice(term)
        (low, high), (least, most) = self.of(term.args[0]), self.of(term.args[-1])
        match term:
            case tm.Div() | tm.Quotient() if least > 0 and (low >= 0 or least == most):
                rounds_up = type(term) is tm.Quotient and high < 0
                first = 0 if most == INF else al.floor(low, most)
                return first, al.floor(high, least) + rounds_up
            case tm.Mod() | tm.Remainder() if least > 0 and low >= 0:
                return (low, high) if high < least else (0, min(high, most - 1))
            case tm.Wrap() if low >= 0 and (high < term.modulus or not term.mask & tm.WORD):
                return low, high
            case tm.Wrap():
                return 0, term.modulus - 1
            case tm.Signed():
                half = term.modulus // 2
                return (low, high) if -half <= low and high < half else (-half, half - 1)
            case tm.Min() | tm.Max():
                pick = min if type(term) is tm.Min else max
                return pick(low, least), pick(high, most)
            case tm.Abs():
                return max(low, -high, 0), max(high, -low)
            case tm.PowerOfTwo():
                return 1 << min(max(low, 0), 128), INF if high > 128 else 1 << max(high, 0)
            case tm.Bits() if term.operator == "&" and max(low, least) >= 0:
                return 0, min(high if low >= 0 else INF, most if least >= 0 else INF)
            case tm.Bits() if min(low, least) >= 0 and max(high, most) < INF:
                floor = max(low, least) if term.operator == "|" else 0
                return floor, (1 << max(high, most).bit_length()) - 1
        return term.lo, term.hi

    def _sum(self, term: Sum) -> Range:
        low = high = 0
        for part, factor in zip(term.args, term.factors, strict=False):
            span = self._found.get(part) or self.of(part)
            least, most = span if factor == 1 else times(factor, span)
            low, high = low + least, high + most
        if len(term.args) > 1 and self.narrowed:
            step, shape = _shape(term)
            least, most = times(step, self.narrowed.get(shape, (-INF, INF)))
            low, high = max(low, least), min(high, most)
        return low + term.constant, high + term.constant

    def _choice(self, term: Term) -> Range:
        test, then, otherwise = term.args
        found = []
        for condition, arm in ((test, then), (al.negate(test), otherwise)):
            inner = self
            if term.depth < 9 and arm.mask & test.mask:
                inner = Ranges((condition,), self)
            found += [inner.of(arm)] if inner.is_possible else []
        return min((low for low, _ in found), default=0), max(
            (high for _, high in found), default=0
        )

    def _carried(self, term: tm.Carried) -> Range:
        """A variable that only grows stays above its first value, and likewise downwards."""
        if len(term.site.sources) < 2 or term.site.head is None:
            return -INF, INF
        first, following = term.site.sources
        low, high = Ranges().of(first) if not first.mask & tm.CARRIED else (first.lo, first.hi)
        if type(following) is tm.Choice and term.site.head in following.args[1:] and term.site.loop:
            # As `best` in `if (x[i] < x[best]) best = i;`, it is kept or replaced.
            [new] = [arm for arm in following.args[1:] if arm is not term.site.head]
            if not new.mask & tm.CARRIED:
                tests = [x for x in al.conjuncts(term.site.loop.back) if not x.mask & tm.LATE]
                least, most = Ranges(tests).of(new)
                return min(low, least), max(high, most)
        step = al.sub(al.unwrap(following), term.site.head)
        return (
            low if step.lo >= 0 else min(low, following.lo),
            high if step.hi <= 0 else max(high, following.hi),
        )

    def assume(self, test: Term) -> None:
        if type(test) is tm.NotNegative:
            self._narrow(test.args[0], 0, INF)
        elif type(test) is tm.IsZero:
            self._narrow(test.args[0], 0, 0)
        elif type(test) is tm.Not and type(test.args[0]) is tm.IsZero:
            value = test.args[0].args[0]
            low, high = self.of(value)
            self._narrow(value, low + (low == 0), high - (high == 0))
        elif type(test) is tm.And:
            for part in test.args:
                self.assume(part)
        elif type(test) is tm.Running and test.loop.closed is not None:
            if test.args == test.loop.counters:
                self._narrow(test.loop.counter, 0, self.of(test.loop.closed)[1])
        elif test is tm.FALSE:
            self.is_possible = False

    def _narrow(self, term: Term, low: Any, high: Any) -> None:
        least, most = self.of(term)
        if low > most or high < least or low > high:
            self.is_possible = False
            return
        if low <= least and most <= high:
            return
        if type(term) is not Sum:
            self.narrowed[term], self._found = (max(low, least), min(high, most)), {}
            self._narrow_operand(term, low, high)
            return
        low, high = low - term.constant, high - term.constant
        if len(term.args) > 1:
            step, shape = _shape(term)
            least, most = self.narrowed.get(shape, (-INF, INF))
            first, last = _divided(low, high, step)
            self.narrowed[shape], self._found = (max(first, least), min(last, most)), {}
        spans = [times(f, self.of(part)) for part, f in zip(term.args, term.factors, strict=False)]
        if (
            min(sum([span[0] == -INF for span in spans]), sum([span[1] == INF for span in spans]))
            > 1
        ):
            return
        for i, (part, factor) in enumerate(zip(term.args, term.factors, strict=False)):
            others = spans[:i] + spans[i + 1 :]
            least, most = sum([lo for lo, _ in others]), sum([hi for _, hi in others])
            self._narrow(part, *_divided(low - most, high - least, factor))

    def _narrow_operand(self, term: Term, low: Any, high: Any) -> None:
        if type(term) is tm.Wrap and high < term.modulus // 2 and not term.args[0].mask & tm.WORD:
            self._narrow(term.args[0], max(low, 0), high)  # a negative number would be huge
        elif type(term) is tm.Abs:
            self._narrow(term.args[0], -high, high)
        elif type(term) is tm.Div and isinstance(divisor := term.args[1], Const):
            self._narrow(term.args[0], low * divisor.value, (high + 1) * divisor.value - 1)


def _shape(term: Sum) -> tuple[int, Term]:
    """Normalise a sum, so that its multiples share one range: `4*x + 8*y + 3` is `(4, x + 2*y)`."""
    step = gcd(*term.factors) * (1 if term.factors[0] > 0 else -1)
    factors = tuple([factor // step for factor in term.factors])
    return step, al.polynomial(0, dict(zip(term.args, factors, strict=False)))


def _divided(low: Any, high: Any, factor: int) -> Range:
    """The whole numbers x for which `factor * x` is in a range."""
    if factor < 0:
        low, high, factor = -high, -low, -factor
    return -al.floor(-low, factor), al.floor(high, factor)


def bytes_reached(access: Access, offset: Term, guard: Iterable[Term]) -> int:
    """The bytes of its region that an access may touch, in any work-item and iteration."""
    size = access.size.hi
    if access.partial:
        return access.bytes if offset is tm.ZERO else ALL_BYTES
    each = ALL_BYTES if size == INF else access.bytes if access.bytes > 0 else byte_range(0, size)
    if isinstance(offset, Const):
        return each << offset.value if 0 <= offset.value < LARGEST_FOLLOWED else ALL_BYTES
    varying = offset.mask & (tm.IDS | tm.COUNTERS)
    ranges = Ranges([test for test in guard if test.mask & varying and test.depth < 8])
    if not ranges.is_possible:
        return 0
    low, high = ranges.of(offset)
    low, high = max(low, 0), min(high, access.region.size or high)
    if each < 0 or high + size > LARGEST_FOLLOWED:
        return ALL_BYTES
    step, rest = congruence(offset)
    low += (rest - low) % step
    if low > high:
        return 0
    if step < size:
        return byte_range(low, high + size - low)
    return repeated(each << low, step, (high - low) // step + 1)
