"""Making terms. They are simplified as they are made, so `gid - lid` has no local id in it."""

from collections.abc import Callable, Iterable
from math import gcd
from operator import attrgetter
from typing import Any

from msgspec.structs import astuple

from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import FALSE, INF, ONE, TRUE, ZERO, Const, Sum, Term, const, make

BITWISE = {"&": int.__and__, "|": int.__or__, "^": int.__xor__}
_MAX_PRODUCT = 64  # monomials; beyond it a product is not multiplied out
_serial = attrgetter("serial")


def linear(term: Term) -> tuple[int, dict[Term, int]]:
    """The constant, and the coefficient of each monomial."""
    if type(term) is Sum:
        return term.constant, dict(zip(term.args, term.factors, strict=False))
    return (term.value, {}) if type(term) is Const else (0, {term: 1})


def constant_of(term: Term) -> int:
    return term.constant if type(term) is Sum else term.value if type(term) is Const else 0


def polynomial(constant: int, parts: dict[Term, int]) -> Term:
    args = [arg for arg in parts if parts[arg]] if 0 in parts.values() else list(parts)
    if not args:
        return const(constant)
    if len(args) > 1:
        args.sort(key=_serial)
    elif not constant and parts[args[0]] == 1:
        return args[0]
    lo = hi = constant
    factors = []
    for arg in args:
        factor = parts[arg]
        factors.append(factor)
        if factor > 0:
            lo += factor * arg.lo
            hi += factor * arg.hi
        else:
            lo += factor * arg.hi
            hi += factor * arg.lo
    return make(Sum, tuple(args), (constant, tuple(factors)), 0, lo, hi)


def combine(constant: int, scaled: Iterable[tuple[Term, int]]) -> Term:
    """The constant plus each term times its factor."""
    parts: dict[Term, int] = {}
    for term, factor in scaled:
        if type(term) is Const:
            constant += factor * term.value
        elif type(term) is Sum:
            constant += factor * term.constant
            for arg, inner in zip(term.args, term.factors, strict=False):
                parts[arg] = parts.get(arg, 0) + factor * inner
        else:
            parts[term] = parts.get(term, 0) + factor
    return polynomial(constant, parts)


def add(a: Term, b: Term, factor: int = 1) -> Term:
    """a + b * factor"""
    return plus(a, b.value * factor) if type(b) is Const else combine(0, ((a, 1), (b, factor)))


def sub(a: Term, b: Term) -> Term:
    return add(a, b, -1)


def plus(a: Term, constant: int) -> Term:
    if not constant:
        return a
    if type(a) is Const:
        return const(a.value + constant)
    args, start, factors = (a.args, a.constant, a.factors) if type(a) is Sum else ((a,), 0, (1,))
    if start == -constant and factors == (1,):
        return args[0]
    return make(Sum, args, (start + constant, factors), 0, a.lo + constant, a.hi + constant)


def scale(a: Term, factor: int) -> Term:
    if factor == 1:
        return a
    if type(a) is Const or not factor:
        return const(a.lo * factor if factor else 0)
    if type(a) is Sum:
        return combine(0, ((a, factor),))
    lo, hi = (a.lo, a.hi) if factor > 0 else (a.hi, a.lo)
    return make(Sum, (a,), (0, (factor,)), 0, factor * lo, factor * hi)


def factors_of(monomial: Term) -> tuple[Term, ...]:
    return monomial.args if type(monomial) is tm.Product else (monomial,)


def product(factors: Iterable[Term]) -> Term:
    """A monomial."""
    args = sorted(factors, key=_serial)
    if len(args) < 2:
        return args[0] if args else ONE
    bounds = 1, 1
    for arg in args:
        bounds = product_bounds(bounds, (arg.lo, arg.hi))
    return make(tm.Product, tuple(args), (), 0, *bounds)


def cofactor(monomial: Term, divisor: Term) -> Term | None:
    """One monomial divided by another, if that leaves no remainder."""
    if monomial is divisor or divisor is ONE:
        return ONE if monomial is divisor else monomial
    if type(monomial) is not tm.Product:
        return None
    factors = list(monomial.args)
    for factor in factors_of(divisor):
        if factor not in factors:
            return None
        factors.remove(factor)
    return product(factors)


def product_bounds(a: tuple[Any, Any], b: tuple[Any, Any]) -> tuple[Any, Any]:
    if a[0] >= 0 and b[0] >= 0:
        lo, hi = a[0] * b[0], a[1] and b[1] and a[1] * b[1]
    else:
        ends = [x * y if x and y else 0 for x in a for y in b]
        lo, hi = min(ends), max(ends)
    return lo if abs(lo) < 1 << 256 else -INF, hi if abs(hi) < 1 << 256 else INF


def mul(a: Term, b: Term) -> Term:
    if type(a) is Const:
        return scale(b, a.value)
    if type(b) is Const:
        return scale(a, b.value)
    if type(a) is not Sum and type(b) is not Sum and len(a.args) <= 6 >= len(b.args):
        return product(factors_of(a) + factors_of(b))
    (c, left), (d, right) = linear(a), linear(b)
    if len(left) * len(right) > _MAX_PRODUCT or any(len(m.args) > 6 for m in (*left, *right)):
        return product((a, b))
    scaled = [(m, f * d) for m, f in left.items()] + [(m, f * c) for m, f in right.items()]
    for m, f in left.items():
        scaled += [(product(factors_of(m) + factors_of(n)), f * g) for n, g in right.items()]
    return combine(c * d, scaled)


def _split(term: Term, divisor: int) -> tuple[Term, Term]:
    """q and r of term = q * divisor + r, where r has the monomials that do not divide."""
    if type(term) is not Sum and type(term) is not Const and divisor > 1:
        return ZERO, term
    constant, parts = linear(term)
    whole = {m: f // divisor for m, f in parts.items() if not f % divisor}
    rest = {m: f for m, f in parts.items() if f % divisor}
    return polynomial(constant // divisor, whole), polynomial(constant % divisor, rest)


def floor(bound: Any, divisor: int) -> Any:
    """A bound divided by a positive number."""
    return bound if type(bound) is float else bound // divisor


def div(a: Term, b: Term) -> Term:
    """Rounds down. `b` is not negative."""
    if type(b) is not Const or b.value <= 0:
        return ZERO if a is ZERO else make(tm.Div, (a, b), (), 0, min(a.lo, 0), max(a.hi, 0))
    whole, rest = _split(a, b.value)
    lo, hi = floor(rest.lo, b.value), floor(rest.hi, b.value)
    if lo == hi:
        return plus(whole, lo)
    if type(rest) is tm.Div and type(rest.args[1]) is Const:
        return add(whole, div(rest.args[0], mul(rest.args[1], b)))
    # Splitting must not hide that the quotient is never negative.
    if a.lo >= 0 > whole.lo + lo:
        return make(tm.Div, (a, b), (), 0, 0, floor(a.hi, b.value))
    return add(make(tm.Div, (rest, b), (), 0, lo, hi), whole)


def mod(a: Term, b: Term) -> Term:
    """Never negative, and neither is `b`."""
    if type(b) is not Const or b.value <= 0:
        hi = min(b.hi - 1, a.hi if a.lo >= 0 else INF)
        return ZERO if a is ZERO else make(tm.Mod, (a, b), (), 0, 0, max(hi, 0))
    rest = _split(unwrap(a, b.value), b.value)[1]
    lo = floor(rest.lo, b.value)
    if lo == floor(rest.hi, b.value):
        return plus(rest, -lo * b.value)
    return make(tm.Mod, (rest, b), (), 0, 0, b.value - 1)


def quotient(a: Term, b: Term) -> Term:
    """Rounds towards zero, as C does."""
    if a.lo >= 0 and b.lo >= 0:
        return div(a, b)
    if type(b) is Const and b.value:
        whole, rest = _split(a, abs(b.value))
        if rest is ZERO:
            return scale(whole, 1 if b.value > 0 else -1)
        if type(a) is Const:
            return const(abs(a.value) // abs(b.value) * (1 if a.value * b.value > 0 else -1))
    most = max(a.hi, -a.lo)
    return make(tm.Quotient, (a, b), (), 0, -most, most)


def remainder(a: Term, b: Term) -> Term:
    """Has the sign of `a`, as in C."""
    if a.lo >= 0 and b.lo >= 0:
        return mod(a, b)
    if type(a) is Const and type(b) is Const and b.value:
        return sub(a, mul(quotient(a, b), b))
    most = max(b.hi, -b.lo, 1) - 1
    return make(tm.Remainder, (a, b), (), 0, 0 if a.lo >= 0 else -most, most)


def power_of_two(exponent: Term) -> Term:
    """The exponent is not negative."""
    if type(exponent) is Const and exponent.value < 128:
        return const(1 << max(exponent.value, 0))
    return make(tm.PowerOfTwo, (exponent,), (), 0, 1, INF)


def wrap(a: Term, modulus: int) -> Term:
    """Convert to an unsigned type with this modulus, as `(uint)a` does."""
    if a.lo >= 0 and (a.hi < modulus or (a.hi == INF and not _may_overflow(a))):
        return a
    if a.lo > -INF and a.hi < INF and (a.hi < 0 or a.lo < -modulus or a.hi >= modulus):
        return mod(a, const(modulus))
    return make(tm.Wrap, (a,), (modulus,), tm.WRAPPED, 0, INF)


def signed(a: Term, modulus: int) -> Term:
    """Convert data to a signed type with this modulus, as `(int)a` does.

    This stays a term of its own, since an induction variable counts as data until its closed form
    is known. `rebuild` then drops the conversion.
    """
    if not a.mask & tm.WORD or (-modulus <= 2 * a.lo and 2 * a.hi < modulus):
        return a
    return make(tm.Signed, (a,), (modulus,))


def _may_overflow(term: Term) -> bool:
    if not term.mask & tm.WORD:
        return False
    if type(term) in (tm.Choice, tm.Bits):
        return any(map(_may_overflow, term.args[-2:])) if term.depth < 8 else True
    return type(term) in (Sum, tm.Product)


def unwrap(term: Term, modulus: int = 1) -> Term:
    """A simpler term that leaves the same remainder by the modulus."""
    if not term.mask & tm.WRAPPED:
        return term
    if type(term) is tm.Wrap and not term.modulus % modulus:
        return unwrap(term.args[0], modulus)
    if type(term) in (Sum, tm.Product):
        return rebuild(term, [unwrap(arg, modulus) for arg in term.args])
    if type(term) is tm.Choice and term.depth < 16:
        return choice(term.args[0], unwrap(term.args[1], modulus), unwrap(term.args[2], modulus))
    return term


def bitwise(op: str, a: Term, b: Term) -> Term:
    """&, | or ^, on two's complement numbers of no fixed width."""
    if type(a) is Const or (type(b) is not Const and b.serial < a.serial):
        a, b = b, a
    if type(a) is Const:
        return const(BITWISE[op](a.value, b.lo))
    if op == "^" and type(a) is tm.Bits and a.operator == "^" and a.args[1] is b:
        return a.args[0]
    if b is ZERO or a is b:
        return ZERO if (op == "^" and a is b) or (op == "&" and b is ZERO) else a
    if type(a) is tm.LaneMask and type(b) is tm.LaneMask:
        return lane_mask(bitwise(op, a.args[0], b.args[0]), a.node)
    if a.lo >= 0 and b.lo >= 0 and a.hi <= 1 and b.hi <= 1:
        if op == "^":
            return negate(equal(a, b))
        return (both if op == "&" else either)(truth(a), truth(b))
    if op == "&" and type(b) is Const:
        if b.value < 0:
            return sub(a, bitwise("&", a, const(~b.value)))
        low = b.value & -b.value
        if not (b.value + low) & b.value:  # one run of ones
            return scale(mod(div(a, const(low)), const(b.value // low + 1)), low)
    for high, low_bits in ((a, b), (b, a)):
        if low_bits.lo >= 0 and low_bits.hi < INF:
            constant, parts = linear(high)
            step = gcd(constant, *parts.values())
            if low_bits.hi < step & -step:
                return ZERO if op == "&" else add(a, b)
    if op == "&" and (a.lo >= 0 or b.lo >= 0):
        return make(tm.Bits, (a, b), (op,), 0, 0, min(x.hi for x in (a, b) if x.lo >= 0))
    if a.lo < 0 or b.lo < 0:
        return make(tm.Bits, (a, b), (op,))
    most = max(a.hi, b.hi)
    return make(tm.Bits, (a, b), (op,), 0, 0, INF if most == INF else (1 << most.bit_length()) - 1)


def minimum(a: Term, b: Term) -> Term:
    gap = sub(b, a)
    if gap.lo >= 0 or gap.hi <= 0:
        return a if gap.lo >= 0 else b
    return make(tm.Min, (a, b), (), 0, min(a.lo, b.lo), min(a.hi, b.hi))


def maximum(a: Term, b: Term) -> Term:
    gap = sub(b, a)
    if gap.lo >= 0 or gap.hi <= 0:
        return b if gap.lo >= 0 else a
    return make(tm.Max, (a, b), (), 0, max(a.lo, b.lo), max(a.hi, b.hi))


def absolute(a: Term) -> Term:
    if type(a) is Const:
        return const(abs(a.value))
    return make(tm.Abs, (a,), (), 0, max(a.lo, -a.hi, 0), max(a.hi, -a.lo))


def lane_mask(condition: Term, node: object) -> Term:
    if type(condition) is Const:
        return const(-condition.value)
    return make(tm.LaneMask, (condition,), (node,), 0, -1, 0)


def lookup(entries: tuple[int, ...], index: Term) -> Term:
    if type(index) is Const:
        return const(entries[index.value if 0 <= index.value < len(entries) else -1])
    return make(tm.Table, (index,), (entries,), 0, min(entries), max(entries))


# Conditions


def not_negative(term: Term) -> Term:
    if term.lo >= 0 or term.hi < 0:
        return TRUE if term.lo >= 0 else FALSE
    if type(term) is Sum:
        # 64 * k + lid >= 256 does not depend on lid, if that is below 64.
        steps = [f for m, f in zip(term.args, term.factors, strict=False) if not m.mask & tm.ITEM]
        step = gcd(*steps) if steps else gcd(*term.factors)
        if step > 1:
            whole, rest = _split(term, step)
            if floor(rest.lo, step) == floor(rest.hi, step):
                return not_negative(plus(whole, rest.lo // step))
    return make(tm.NotNegative, (term,), (), 0, 0, 1)


def less(a: Term, b: Term) -> Term:
    return not_negative(combine(-1, ((b, 1), (a, -1))))


def equal(a: Term, b: Term) -> Term:
    gap = sub(a, b)
    if gap.lo > 0 or gap.hi < 0 or gap is ZERO:
        return TRUE if gap is ZERO else FALSE
    if type(b) is Const:
        if isinstance(a, tm.Condition):
            return a if b is ONE else negate(a)
        if type(a) is tm.LaneMask:
            return negate(a.args[0]) if b is ZERO else a.args[0]
        if type(a) is tm.Choice and type(a.args[1]) is type(a.args[2]) is Const:
            return choice(a.args[0], equal(a.args[1], b), equal(a.args[2], b))
    if type(gap) is Sum and gap.factors[0] < 0:
        gap = scale(gap, -1)
    return make(tm.IsZero, (gap,), (), 0, 0, 1)


def truth(term: Term) -> Term:
    return term if isinstance(term, tm.Condition) else negate(equal(term, ZERO))


def negate(condition: Term) -> Term:
    if type(condition) is Const:
        return FALSE if condition.value else TRUE
    opposite = condition.opposite
    if opposite is None:
        if type(condition) is tm.NotNegative:
            below = combine(-1, ((condition.args[0], -1),))
            opposite = make(tm.NotNegative, (below,), (), 0, 0, 1)
        else:
            opposite = make(tm.Not, (condition,), (), 0, 0, 1)
        condition.opposite, opposite.opposite = opposite, condition
    return opposite


def conjuncts(condition: Term) -> tuple[Term, ...]:
    if condition is TRUE:
        return ()
    return condition.args if type(condition) is tm.And else (condition,)


def both(*conditions: Term) -> Term:
    parts = {part: None for condition in conditions for part in conjuncts(condition)}
    if len(parts) < 2:
        return next(iter(parts), TRUE)
    if FALSE in parts or any(negate(part) in parts for part in parts):
        return FALSE
    return make(tm.And, tuple(parts), (), 0, 0, 1)


def either(*conditions: Term) -> Term:
    return negate(both(*[negate(condition) for condition in conditions]))


def choice(condition: Term, then: Term, otherwise: Term) -> Term:
    if then is otherwise or type(condition) is Const:
        return otherwise if condition is FALSE else then
    if then is ZERO or otherwise is ZERO:
        other = otherwise if then is ZERO else then
        if other is ONE or isinstance(other, tm.Condition):
            return both(negate(condition) if then is ZERO else condition, other)
    lo, hi = min(then.lo, otherwise.lo), max(then.hi, otherwise.hi)
    return make(tm.Choice, (condition, then, otherwise), (), 0, lo, hi)


# Rewriting

BUILDERS: dict[type, Callable[..., Term]] = {  # how to make a term again from other arguments
    tm.Div: lambda term, a, b: div(a, b),
    tm.Mod: lambda term, a, b: mod(a, b),
    tm.Quotient: lambda term, a, b: quotient(a, b),
    tm.Remainder: lambda term, a, b: remainder(a, b),
    tm.PowerOfTwo: lambda term, a: power_of_two(a),
    tm.Wrap: lambda term, a: wrap(a, term.modulus),
    tm.Signed: lambda term, a: signed(a, term.modulus),
    tm.Bits: lambda term, a, b: bitwise(term.operator, a, b),
    tm.Min: lambda term, a, b: minimum(a, b),
    tm.Max: lambda term, a, b: maximum(a, b),
    tm.Abs: lambda term, a: absolute(a),
    tm.LaneMask: lambda term, a: lane_mask(a, term.node),
    tm.NotNegative: lambda term, a: not_negative(a),
    tm.IsZero: lambda term, a: equal(a, ZERO),
    tm.Not: lambda term, a: negate(a),
    tm.And: lambda term, *args: both(*args),
    tm.Choice: lambda term, *args: choice(*args),
    tm.Table: lambda term, a: lookup(term.entries, a),
}
_COMMON_FIELDS = len(Term.__struct_fields__)
# Each of these is the value of one expression in one iteration. Its last arguments are the counters
# of the enclosing loops.
PER_ITERATION = frozenset((tm.Carried, tm.Trips, tm.Running, tm.Load, tm.Opaque))


def fields_of(term: Term) -> tuple[object, ...]:
    """The fields that the term's class adds to those of `Term`."""
    return astuple(term)[_COMMON_FIELDS:]


def rebuild(term: Term, args: list[Term]) -> Term:
    if tuple(args) == term.args:
        return term
    if type(term) is Sum:
        return combine(term.constant, zip(args, term.factors, strict=True))
    if type(term) is tm.Product:
        result: Term = ONE
        for arg in args:
            result = mul(result, arg)
        return result
    if type(term) in BUILDERS:
        return BUILDERS[type(term)](term, *args)
    own = term.mask & (~tm.COUNTERS if type(term) in PER_ITERATION else tm.LATE | tm.WORD)
    if type(term) is tm.Load:
        own &= tm.LATE | tm.WORD
    return make(type(term), tuple(args), fields_of(term), own, term.lo, term.hi)


def substitute(term: Term, done: dict[Term, Term], mask: int | None = tm.COUNTERS) -> Term:
    """Replace each key of `done` in a term by its value. Results are memoised in `done` too.

    Every key must have a bit of `mask`, so that subterms with none can be skipped.
    """
    if mask and not term.mask & mask:
        return term
    result = done.get(term)
    if result is None:
        result = done[term] = rebuild(term, [substitute(arg, done, mask) for arg in term.args])
    return result
