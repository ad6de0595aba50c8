"""Symbolic values: polynomials over the whole numbers, and the conditions on them.

Terms are interned and simplified as they are made, so `is` compares them and `gid - lid` comes out
with no local id in it. A condition is a term that is 0 or 1. A pointer is its buffer plus bytes.
"""

from collections.abc import Iterable
from math import gcd
from typing import Any

INF: Any = float("inf")

# What a term is made of, as bits of its `mask`.
ITEM = 1  # a local id: it differs within a work-group
GROUP = 2  # a group id
SIZE = 4  # a size of the launch that is not known
ARGUMENT = 8
DATA = 16  # the contents of memory
SCATTERED = 32  # contents that differ from one work-item or iteration to the next
ATOMIC = 64  # the result of an atomic operation
MURKY = 128  # something that was not modelled
SKIPPED = 256  # something that a slice left out
BUFFER = 512  # the address of shared memory
OBJECT = 1024  # the address of a private variable
LATE = 2048  # what it depends on is known only when the kernel has been run: see `Trace.kinds`
CARRIED = 4096  # from an earlier iteration
WRAPPED = 8192  # a negative number taken as unsigned
COUNTER_SHIFT = 14  # then one bit for the iteration counter of each depth of loop
COUNTERS = -1 << COUNTER_SHIFT
IDS = ITEM | GROUP

_MAX_PRODUCT = 64  # monomials; beyond it a product is not multiplied out


class Term:
    __slots__ = ("args", "data", "depth", "hi", "lo", "mask", "op", "serial")
    op: str
    args: "tuple[Term, ...]"
    data: Any  # of a "sum": its constant, and a coefficient for each argument
    mask: int
    lo: Any  # bounds, which may be infinite
    hi: Any
    depth: int
    serial: int

    def __repr__(self) -> str:
        if self.op == "sum":
            constant, factors = self.data
            parts = [f"{c}*{a}" for c, a in zip(factors, self.args, strict=True)]
            return f"({' + '.join(parts)} + {constant})"
        if self.op == "const":
            return str(self.data)
        label = getattr(self.data, "name", "" if self.data is None else self.data)
        return f"{self.op}[{label}]{list(self.args) or ''}"


_interned: dict[object, Term] = {}
_constants: dict[int, Term] = {}


def make(
    op: str,
    args: tuple[Term, ...] = (),
    data: Any = None,
    mask: int = 0,
    lo: Any = -INF,
    hi: Any = INF,
) -> Term:
    """A term just as it is given."""
    key = (op, args, data)
    term = _interned.get(key)
    if term is None:
        term = _interned[key] = Term()
        depth = 0
        for arg in args:
            mask |= arg.mask
            if arg.depth > depth:
                depth = arg.depth
        if op in ("load", "ge", "eq"):
            mask &= ~(BUFFER | OBJECT)  # made from an address, but none itself
        term.op, term.args, term.data, term.mask = op, args, data, mask
        term.lo, term.hi, term.depth, term.serial = lo, hi, depth + 1, len(_interned)
    return term


def const(value: int) -> Term:
    term = _constants.get(value)
    if term is None:
        term = _constants[value] = make("const", (), int(value), 0, int(value), int(value))
    return term


ZERO = FALSE = const(0)
ONE = TRUE = const(1)


def forget() -> None:
    """Free the terms of the last kernel."""
    _interned.clear()
    _constants.clear()
    _constants.update({0: ZERO, 1: ONE})


def linear(term: Term) -> tuple[int, dict[Term, int]]:
    """The constant, and the coefficient of each monomial."""
    if term.op == "sum":
        return term.data[0], dict(zip(term.args, term.data[1], strict=True))
    return (term.data, {}) if term.op == "const" else (0, {term: 1})


def _serial(term: Term) -> int:
    return term.serial


def polynomial(constant: int, parts: dict[Term, int]) -> Term:
    args = [arg for arg, factor in parts.items() if factor]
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
        low, high = (arg.lo, arg.hi) if factor > 0 else (arg.hi, arg.lo)
        lo += factor * low
        hi += factor * high
    return make("sum", tuple(args), (constant, tuple(factors)), 0, lo, hi)


def combine(constant: int, scaled: Iterable[tuple[Term, int]]) -> Term:
    """The constant plus each term times its factor."""
    parts: dict[Term, int] = {}
    for term, factor in scaled:
        if term.op == "const":
            constant += factor * term.data
        elif term.op == "sum":
            constant += factor * term.data[0]
            for arg, inner in zip(term.args, term.data[1], strict=True):
                parts[arg] = parts.get(arg, 0) + factor * inner
        else:
            parts[term] = parts.get(term, 0) + factor
    return polynomial(constant, parts)


def add(a: Term, b: Term, factor: int = 1) -> Term:
    """a + b * factor"""
    return a if b is ZERO else combine(0, ((a, 1), (b, factor)))


def sub(a: Term, b: Term) -> Term:
    return add(a, b, -1)


def plus(a: Term, constant: int) -> Term:
    return combine(constant, ((a, 1),)) if constant else a


def scale(a: Term, factor: int) -> Term:
    return a if factor == 1 else combine(0, ((a, factor),))


def factors_of(monomial: Term) -> tuple[Term, ...]:
    return monomial.args if monomial.op == "mul" else (monomial,)


def product(factors: Iterable[Term]) -> Term:
    """A monomial."""
    args = sorted(factors, key=_serial)
    if len(args) < 2:
        return args[0] if args else ONE
    lo = hi = 1
    for arg in args:
        ends = [x * y if x and y else 0 for x in (lo, hi) for y in (arg.lo, arg.hi)]
        lo, hi = (_bounded(min(ends), -INF), _bounded(max(ends), INF))
    return make("mul", tuple(args), None, 0, lo, hi)


def _bounded(bound: Any, otherwise: Any) -> Any:
    return bound if -(1 << 256) < bound < 1 << 256 else otherwise


def mul(a: Term, b: Term) -> Term:
    if a.op == "const":
        return scale(b, a.data)
    if b.op == "const":
        return scale(a, b.data)
    (c, left), (d, right) = linear(a), linear(b)
    if len(left) * len(right) > _MAX_PRODUCT or any(len(m.args) > 6 for m in (*left, *right)):
        return product((a, b))
    scaled = [(m, f * d) for m, f in left.items()] + [(m, f * c) for m, f in right.items()]
    for m, f in left.items():
        scaled += [(product(factors_of(m) + factors_of(n)), f * g) for n, g in right.items()]
    return combine(c * d, scaled)


def _split(term: Term, divisor: int) -> tuple[Term, Term]:
    """q and r of term = q * divisor + r, where r has the monomials that do not divide."""
    constant, parts = linear(term)
    whole = {m: f // divisor for m, f in parts.items() if not f % divisor}
    rest = {m: f for m, f in parts.items() if f % divisor}
    return polynomial(constant // divisor, whole), polynomial(constant % divisor, rest)


def _floor(bound: Any, divisor: int) -> Any:
    return bound if bound in (INF, -INF) else bound // divisor


def div(a: Term, b: Term) -> Term:
    """Rounds down. `b` is not negative."""
    if b.op != "const" or b.data <= 0:
        return ZERO if a is ZERO else make("div", (a, b), None, 0, min(a.lo, 0), max(a.hi, 0))
    whole, rest = _split(a, b.data)
    lo, hi = _floor(rest.lo, b.data), _floor(rest.hi, b.data)
    if lo == hi:
        return plus(whole, lo)
    if rest.op == "div" and rest.args[1].op == "const":
        return add(whole, div(rest.args[0], mul(rest.args[1], b)))
    # Splitting must not hide that the quotient is never negative.
    if a.lo >= 0 > whole.lo + lo:
        return make("div", (a, b), None, 0, 0, _floor(a.hi, b.data))
    return add(whole, make("div", (rest, b), None, 0, lo, hi))


def mod(a: Term, b: Term) -> Term:
    """Never negative, and neither is `b`."""
    if b.op != "const" or b.data <= 0:
        hi = min(b.hi - 1, a.hi if a.lo >= 0 else INF)
        return ZERO if a is ZERO else make("mod", (a, b), None, 0, 0, max(hi, 0))
    rest = _split(unwrap(a, b.data), b.data)[1]
    lo = _floor(rest.lo, b.data)
    if lo == _floor(rest.hi, b.data):
        return plus(rest, -lo * b.data)
    return make("mod", (rest, b), None, 0, 0, b.data - 1)


def quotient(a: Term, b: Term) -> Term:
    """Rounds towards zero, as C does."""
    if a.lo >= 0 and b.lo >= 0:
        return div(a, b)
    if b.op == "const" and b.data:
        whole, rest = _split(a, abs(b.data))
        if rest is ZERO:
            return scale(whole, 1 if b.data > 0 else -1)
        if a.op == "const":
            return const(abs(a.data) // abs(b.data) * (1 if a.data * b.data > 0 else -1))
    most = max(a.hi, -a.lo)
    return make("quot", (a, b), None, 0, -most, most)


def remainder(a: Term, b: Term) -> Term:
    """Has the sign of `a`, as in C."""
    if a.lo >= 0 and b.lo >= 0:
        return mod(a, b)
    if a.op == b.op == "const" and b.data:
        return sub(a, mul(quotient(a, b), b))
    most = max(b.hi, -b.lo, 1) - 1
    return make("rem", (a, b), None, 0, 0 if a.lo >= 0 else -most, most)


def power_of_two(exponent: Term) -> Term:
    """The exponent is not negative."""
    if exponent.op == "const" and exponent.data < 128:
        return const(1 << max(exponent.data, 0))
    return make("pow2", (exponent,), None, 0, 1, INF)


def wrap(a: Term, modulus: int) -> Term:
    """What an unsigned type makes of a number that may be negative but has not overflowed."""
    if a.lo >= 0:
        return a
    if a.lo > -INF and a.hi < INF and (a.hi < 0 or a.lo < -modulus or a.hi >= modulus):
        return mod(a, const(modulus))
    return make("wrap", (a,), modulus, WRAPPED, 0, INF)


def unwrap(term: Term, modulus: int = 1) -> Term:
    """A simpler term that leaves the same remainder by the modulus."""
    if not term.mask & WRAPPED:
        return term
    if term.op == "wrap" and not term.data % modulus:
        return unwrap(term.args[0], modulus)
    if term.op in ("sum", "mul"):
        return rebuild(term, [unwrap(arg, modulus) for arg in term.args])
    if term.op == "ite":
        return ite(term.args[0], unwrap(term.args[1], modulus), unwrap(term.args[2], modulus))
    return term


def bitwise(op: str, a: Term, b: Term) -> Term:
    """&, | or ^, on two's complement numbers of no fixed width."""
    if a.op == "const" or (b.op != "const" and b.serial < a.serial):
        a, b = b, a
    if a.op == "const":
        return const(BITWISE[op](a.data, b.data))
    if op == "^" and a.op == "bits" and a.data == "^" and a.args[1] is b:
        return a.args[0]
    if b is ZERO or a is b:
        return ZERO if (op == "^" and a is b) or (op == "&" and b is ZERO) else a
    if a.lo >= 0 and b.lo >= 0 and a.hi <= 1 and b.hi <= 1:
        if op == "^":
            return negate(equal(a, b))
        return (both if op == "&" else either)(truth(a), truth(b))
    if op == "&" and b.op == "const":
        if b.data < 0:
            return sub(a, bitwise("&", a, const(~b.data)))
        low = b.data & -b.data
        if not (b.data + low) & b.data:  # one run of ones
            return scale(mod(div(a, const(low)), const(b.data // low + 1)), low)
    for high, low_bits in ((a, b), (b, a)):
        constant, parts = linear(high)
        step = gcd(constant, *parts.values())
        if low_bits.lo >= 0 and low_bits.hi < step & -step:
            return ZERO if op == "&" else add(a, b)
    if op == "&" and (a.lo >= 0 or b.lo >= 0):
        return make("bits", (a, b), op, 0, 0, min(x.hi for x in (a, b) if x.lo >= 0))
    if a.lo < 0 or b.lo < 0:
        return make("bits", (a, b), op)
    most = max(a.hi, b.hi)
    return make("bits", (a, b), op, 0, 0, INF if most == INF else (1 << most.bit_length()) - 1)


BITWISE = {"&": int.__and__, "|": int.__or__, "^": int.__xor__}


def extreme(op: str, a: Term, b: Term) -> Term:
    """min or max"""
    low, high = (a, b) if op == "min" else (b, a)
    gap = sub(b, a)
    if gap.lo >= 0 or gap.hi <= 0:
        return low if gap.lo >= 0 else high
    pick = min if op == "min" else max
    return make(op, (a, b), None, 0, pick(a.lo, b.lo), pick(a.hi, b.hi))


def lookup(entries: tuple[int, ...], index: Term) -> Term:
    """An index past the end gives the last entry."""
    if index.op == "const":
        return const(entries[index.data if 0 <= index.data < len(entries) else -1])
    return make("table", (index,), entries, 0, min(entries), max(entries))


# Conditions


def not_negative(term: Term) -> Term:
    if term.lo >= 0 or term.hi < 0:
        return TRUE if term.lo >= 0 else FALSE
    if term.op == "sum":
        # 64 * k + lid >= 256 does not depend on lid, if that is below 64.
        steps = [f for m, f in zip(term.args, term.data[1], strict=True) if not m.mask & ITEM]
        step = gcd(*steps) if steps else gcd(*term.data[1])
        if step > 1:
            whole, rest = _split(term, step)
            if _floor(rest.lo, step) == _floor(rest.hi, step):
                return not_negative(plus(whole, rest.lo // step))
    return make("ge", (term,), None, 0, 0, 1)


def less(a: Term, b: Term) -> Term:
    return not_negative(combine(-1, ((b, 1), (a, -1))))


def equal(a: Term, b: Term) -> Term:
    gap = sub(a, b)
    if gap.lo > 0 or gap.hi < 0 or gap is ZERO:
        return TRUE if gap is ZERO else FALSE
    if b.op == "const" and a.op in _CONDITIONS:
        return a if b is ONE else negate(a)
    if b.op == "const" and a.op == "ite" and a.args[1].op == a.args[2].op == "const":
        return ite(a.args[0], equal(a.args[1], b), equal(a.args[2], b))
    if gap.op == "sum" and gap.data[1][0] < 0:
        gap = scale(gap, -1)
    return make("eq", (gap,), None, 0, 0, 1)


_CONDITIONS = frozenset(("ge", "eq", "not", "and", "running"))


def is_condition(term: Term) -> bool:
    return term.op in _CONDITIONS


def truth(term: Term) -> Term:
    return term if term.op in _CONDITIONS else negate(equal(term, ZERO))


def negate(condition: Term) -> Term:
    if condition.op == "const":
        return FALSE if condition.data else TRUE
    if condition.op == "not":
        return condition.args[0]
    if condition.op == "ge":
        return make("ge", (combine(-1, ((condition.args[0], -1),)),), None, 0, 0, 1)
    return make("not", (condition,), None, 0, 0, 1)


def conjuncts(condition: Term) -> tuple[Term, ...]:
    if condition is TRUE:
        return ()
    return condition.args if condition.op == "and" else (condition,)


def both(*conditions: Term) -> Term:
    parts = {part: None for condition in conditions for part in conjuncts(condition)}
    if len(parts) < 2:
        return next(iter(parts), TRUE)
    if FALSE in parts or any(negate(part) in parts for part in parts):
        return FALSE
    return make("and", tuple(parts), None, 0, 0, 1)


def either(*conditions: Term) -> Term:
    return negate(both(*[negate(condition) for condition in conditions]))


def ite(condition: Term, then: Term, otherwise: Term) -> Term:
    if then is otherwise or condition.op == "const":
        return otherwise if condition is FALSE else then
    if then.op in _CONDITIONS or otherwise.op in _CONDITIONS or {then, otherwise} == {ZERO, ONE}:
        if otherwise is ZERO and then.lo >= 0 and then.hi <= 1:
            return both(condition, truth(then))
        if then is ZERO and otherwise.lo >= 0 and otherwise.hi <= 1:
            return both(negate(condition), truth(otherwise))
    lo, hi = min(then.lo, otherwise.lo), max(then.hi, otherwise.hi)
    return make("ite", (condition, then, otherwise), None, 0, lo, hi)


# Rewriting

BUILDERS: dict[str, Any] = {  # how to make a term again from other arguments
    "div": lambda term, a, b: div(a, b),
    "mod": lambda term, a, b: mod(a, b),
    "quot": lambda term, a, b: quotient(a, b),
    "rem": lambda term, a, b: remainder(a, b),
    "pow2": lambda term, a: power_of_two(a),
    "wrap": lambda term, a: wrap(a, term.data),
    "bits": lambda term, a, b: bitwise(term.data, a, b),
    "min": lambda term, a, b: extreme("min", a, b),
    "max": lambda term, a, b: extreme("max", a, b),
    "ge": lambda term, a: not_negative(a),
    "eq": lambda term, a: equal(a, ZERO),
    "not": lambda term, a: negate(a),
    "and": lambda term, *args: both(*args),
    "ite": lambda term, *args: ite(*args),
    "table": lambda term, a: lookup(term.data, a),
}


def rebuild(term: Term, args: list[Term]) -> Term:
    if tuple(args) == term.args:
        return term
    if term.op == "sum":
        return combine(term.data[0], zip(args, term.data[1], strict=True))
    if term.op == "mul":
        result = ONE
        for arg in args:
            result = mul(result, arg)
        return result
    if term.op in BUILDERS:
        built: Term = BUILDERS[term.op](term, *args)
        return built
    own = term.mask & ~COUNTERS if term.op in SITES else 0
    return make(term.op, tuple(args), term.data, own, term.lo, term.hi)


# Terms that stand for something at one place in the code; their last arguments say in which
# iteration of each loop around it.
SITES = frozenset(("carried", "trips", "running", "load", "opaque"))


def substitute(term: Term, done: dict[Term, Term], mask: int | None = COUNTERS) -> Term:
    """Replace the keys of `done`, which all have a bit of the mask, if any. It is also the memo."""
    if mask and not term.mask & mask:
        return term
    result = done.get(term)
    if result is None:
        result = done[term] = rebuild(term, [substitute(arg, done, mask) for arg in term.args])
    return result
