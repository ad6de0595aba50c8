"""C's operators, conversions, vectors and structs, on terms.

An integer's term may be off by a multiple of 2**bits, which sums and products do not mind. `exact`
puts that right where it matters. A number with no known bound is taken not to overflow.
"""

from typing import Any

from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency.terms import INF, ONE, ZERO, Term, const
from clcheck.semantics import types as t

COMPARISONS = frozenset(("<", "<=", ">", ">=", "==", "!="))
_DATA = frozenset(("load", "pick", "call"))
_HASHING = 1 << 24  # a factor this large is there to overflow
_MAX_STORES = 80  # to look back through


def bounds(type: t.Type) -> tuple[Any, Any]:
    """Of an unknown value of this type."""
    if not isinstance(type, t.Scalar) or not type.is_integer:
        return -INF, INF
    return (type.min, type.max) if type.size < 4 else (-INF if type.signed else 0, INF)


def call(name: str, type: t.Type, *args: Term) -> Term:
    """The result of a function of which no more is known than that it is a function."""
    return tm.make("call", args, (name, type), tm.LATE, *bounds(type))


def number(value: int | float, type: t.Type) -> Term:
    return tm.make("real", (), float(value)) if type.is_float else const(int(value))


def _overflows(term: Term, type: t.Scalar) -> bool:
    if type.max < term.hi < INF or -INF < term.lo < min(type.min, -type.max):
        return True
    if term.op != "sum" or (term.hi < INF and term.lo > -INF):
        return False
    constant, factors = term.data
    # What is known of a sum may be too large already, whatever the rest of it is.
    known = abs(constant)
    for part, factor in zip(term.args, factors, strict=True):
        if abs(factor) >= max(_HASHING, type.max >> 8):
            return True
        if part.hi < INF and part.lo > -INF:
            known += abs(factor) * max(part.hi, -part.lo)
    return bool(known > 1 << 8 * type.size - 1)


def _reduced(term: Term, type: t.Scalar) -> Term:
    return tm.plus(tm.mod(tm.plus(term, -type.min), const(type.max - type.min + 1)), type.min)


def exact(term: Term, type: t.Type) -> Term:
    """The number that the bits of this type stand for."""
    if not isinstance(type, t.Scalar) or not type.is_integer:
        return term
    if type.min <= term.lo and term.hi <= type.max:
        return term
    if type.size < 4 or _overflows(term, type):
        return _reduced(term, type)
    return term if type.signed else tm.wrap(term, type.max + 1)


def subscript(term: Term, type: t.Type) -> Term:
    """An index, which has not wrapped below zero if it is within bounds."""
    term = tm.unwrap(term)
    if isinstance(type, t.Scalar) and type.is_integer and _overflows(term, type):
        return _reduced(term, type)
    return term


def is_true(term: Term, type: t.Type) -> Term:
    if type.is_float:
        return tm.truth(call("!=", t.BOOL, term, number(0, type)))
    return tm.truth(exact(term, type) if term.hi < INF else term)


def convert(term: Term, source: t.Type, target: t.Type) -> Term:
    if source is target:
        return term
    if isinstance(target, t.Vector):
        if not isinstance(source, t.Vector):
            return vector([convert(term, source, target.element)] * target.length, target)
        if term.op != "lanes" and not (source.element.is_integer and target.element.is_integer):
            return call("convert", target, term)
        items = [convert(lane, source.element, target.element) for lane in lanes(term, source)]
        return vector(items, target)
    if not isinstance(target, t.Scalar):
        return term
    if target is t.BOOL:
        return is_true(term, source)
    if not isinstance(source, t.Scalar):
        return term
    if source.is_float or target.is_float:
        if term.op == "const":
            return number(exact(term, source).data, target)
        return call("float" if target.is_float else "trunc", target, exact(term, source))
    if target.size > source.size:
        return exact(term, source)
    term = tm.unwrap(term, 1 << 8 * target.size)
    if term.op in _DATA and (target.size < source.size or target.signed > source.signed):
        return _reduced(term, target)  # data, unlike an index, may use all of its bits
    return exact(term, target) if target.size < 4 or term.op == "const" else term


def binary(op: str, a: Term, b: Term, type: t.Type, right: t.Type, result: t.Type) -> Term:
    """`type` is that of the left operand."""
    if isinstance(type, t.Vector) and isinstance(result, t.Vector):
        if type.element.is_float:
            return call(op, result, a, b)
        other = t.scalar_of(right) or right
        seconds = lanes(b, right) if isinstance(right, t.Vector) else [b] * type.length
        pairs = zip(lanes(a, type), seconds, strict=True)
        items = [binary(op, x, y, type.element, other, result.element) for x, y in pairs]
        if op in COMPARISONS or op in ("&&", "||"):
            return vector([tm.scale(item, -1) for item in items], result)
        return vector([convert(item, t.LONG, result.element) for item in items], result)
    if type.is_float or isinstance(type, t.Vector) or isinstance(right, t.Vector):
        return call(op, t.BOOL if op in COMPARISONS and result.is_integer else result, a, b)
    if op in ("+", "-", "*", "&") and isinstance(type, t.Scalar) and not type.signed:
        # Adding 0xffffffff subtracts 1, and 0xffffffe0 clears low bits as -32 does.
        a, b = (exact(x, t.SIGNED[type.size]) if x.op == "const" else x for x in (a, b))
    if op == "+":
        return tm.add(a, b)
    if op == "-":
        return tm.sub(a, b)
    if op == "*":
        return tm.mul(a, b)
    if op in COMPARISONS:
        return _compare(op, exact(a, type), exact(b, right))
    if op in ("&&", "||"):
        return (tm.both if op == "&&" else tm.either)(is_true(a, type), is_true(b, right))
    if not isinstance(type, t.Scalar):
        return call(op, result, a, b)
    if op in ("<<", ">>"):
        factor = tm.power_of_two(tm.mod(b, const(8 * type.size)))
        return tm.mul(a, factor) if op == "<<" else tm.div(exact(a, type), factor)
    if op in ("/", "%"):
        return (tm.quotient if op == "/" else tm.remainder)(exact(a, type), exact(b, right))
    return tm.bitwise(op, a, b)


def _compare(op: str, a: Term, b: Term) -> Term:
    if op in ("==", "!="):
        same = tm.equal(a, b)
        return same if op == "==" else tm.negate(same)
    below = tm.less(a, b) if op in ("<", ">=") else tm.less(b, a)
    return below if op in ("<", ">") else tm.negate(below)


def unary(op: str, a: Term, type: t.Type, result: t.Type) -> Term:
    if op == "+":
        return a
    if isinstance(type, t.Vector):
        if type.element.is_float or op == "!":
            return call("unary " + op, result, a)
        return vector([unary(op, x, type.element, type.element) for x in lanes(a, type)], type)
    if op == "!":
        return tm.negate(is_true(a, type))
    if type.is_float:
        return call("-", type, number(0, type), a)
    return tm.combine(-1 if op == "~" else 0, ((a, -1),))


# Vectors, arrays and structs are "lanes", or a chain of "store"s on top of some other value.

ZEROED = "zeroed"


def vector(items: list[Term], type: t.Vector) -> Term:
    return tm.make("lanes", tuple(items), type.element)


def lanes(term: Term, type: t.Vector) -> list[Term]:
    size = type.element.size
    return [pick(term, const(i * size), size, type.element) for i in range(type.length)]


def store(whole: Term, offset: Term, size: int, type: t.Type, part: Term) -> Term:
    if whole.op == "store" and whole.args[1] is offset and whole.data[0] == size:
        whole = whole.args[0]
    return tm.make("store", (whole, offset, part), (size, type))


def reinterpret(term: Term, source: t.Type, target: t.Type) -> Term:
    """The same bytes as another type."""
    if source.plain is target.plain or (type(source) is type(target) is t.Pointer):
        return term
    if isinstance(source, t.Scalar) and isinstance(target, t.Scalar):
        if source.is_integer and target.is_integer and source.size == target.size:
            return convert(term, source, target)
    elif isinstance(source, t.Vector) and isinstance(target, t.Vector):
        alike = source.length == target.length and source.element.size == target.element.size
        if alike and source.element.is_integer and target.element.is_integer:
            return convert(term, source, target)
    return call(f"as {source}", target, term)


def pick(whole: Term, offset: Term, size: int, type: t.Type, patience: int = _MAX_STORES) -> Term:
    """The value at a byte offset in another."""
    while whole.op == "store" and patience > 0:
        patience -= 1
        under, at, part = whole.args
        length, held = whole.data
        gap = tm.sub(offset, at)
        if gap is ZERO and length == size:
            return reinterpret(part, held, type)
        if gap.lo >= length or gap.hi <= -size:
            whole = under
        elif gap.lo >= 0 and gap.hi + size <= length and not isinstance(held, t.Scalar):
            return pick(part, gap, size, type, patience)
        elif length == size and tm.mod(gap, const(size)) is ZERO:
            other = pick(under, offset, size, type, patience - 3)
            return tm.ite(tm.equal(gap, ZERO), reinterpret(part, held, type), other)
        else:
            break
    if whole.op == "lanes" and whole.data.size == size and offset.op == "const":
        lane, odd = divmod(offset.data, size)
        if not odd and 0 <= lane < len(whole.args):
            return reinterpret(whole.args[lane], whole.data, type)
    elif whole.op == "ite" and patience > 0:
        condition, then, otherwise = whole.args
        parts = [pick(x, offset, size, type, patience // 2 - 4) for x in (then, otherwise)]
        return tm.ite(condition, *parts)
    elif whole.op == ZEROED:
        return number(0, type) if isinstance(type, t.Scalar | t.Pointer) else whole
    elif whole.op == "load":
        args = (tm.add(whole.args[0], offset), *whole.args[1:])
        return tm.make("load", args, (whole.data[0], type), tm.LATE, *bounds(type))
    elif whole.op == "argument" and offset.op == "const":
        name, at = whole.data[:2]
        return tm.make("argument", (), (name, at + offset.data, type), tm.ARGUMENT, *bounds(type))
    return tm.make("pick", (whole, offset), (size, type), tm.LATE, *bounds(type))


def one(type: t.Type) -> Term:
    """What `++` adds."""
    if isinstance(type, t.Vector):
        return vector([one(type.element)] * type.length, type)
    return number(1, type) if type.is_float else ONE


tm.BUILDERS["pick"] = lambda term, whole, offset: pick(whole, offset, *term.data)
