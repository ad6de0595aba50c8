"""C's operators, conversions, vectors and structs, on terms.

An integer's term is only congruent to its value modulo 2**bits, which is enough for sums and
products. `exact` reduces it before a comparison, a division or a widening. Data wraps as its type
says. Arithmetic on ids and arguments is assumed not to overflow, unless the code relies on that, as
a hash or the carry test `a + b < a` does.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import copysign
from typing import Any

from clcheck.ir.sizes import nominal_size, part_at
from clcheck.semantics import types as t
from clcheck.semantics.tree import Node
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import INF, ONE, ZERO, Const, Term, const

COMPARISONS = frozenset(("<", "<=", ">", ">=", "==", "!="))
DATA = tm.LATE | tm.WORD  # the mask of a term that stands for data
_HASHING = 1 << 24  # a factor this large is a hash's, and is meant to overflow
_MAX_STORES = 80  # earlier stores that a read of an array or a struct searches


def bounds(type: t.Type) -> tuple[Any, Any]:
    """The range of an unknown value. `int` and wider types are treated as unbounded."""
    if not isinstance(type, t.Scalar) or not type.is_integer:
        return -INF, INF
    return (type.min, type.max) if type.size < 4 else (-INF if type.signed else 0, INF)


def apply(name: str, type: t.Type, *args: Term) -> Term:
    return tm.make(tm.Apply, args, (type, name), DATA, *bounds(type))


def argument(name: str, type: t.Type, parameter: str | None, offset: int = 0) -> Term:
    return tm.make(tm.Argument, (), (type, name, parameter, offset), tm.ARGUMENT, *bounds(type))


def number(value: int | float, type: t.Type) -> Term:
    if type.is_float:
        return tm.make(tm.Real, (), (float(value), copysign(1, value) < 0))
    return const(int(value))


def is_real(term: Term) -> bool:
    """Whether a term of unknown type is plainly no integer."""
    while type(term) is tm.Choice:
        term = term.args[1]
    if isinstance(term, tm.Unknown):
        return term.type.is_float or isinstance(term.type, t.Vector)
    return type(term) in (tm.Real, tm.Lanes)


def _overflows(term: Term, type: t.Scalar) -> bool:
    if type.max < term.hi < INF or -INF < term.lo < min(type.min, -type.max):
        return True
    if not isinstance(term, tm.Sum) or (term.hi < INF and term.lo > -INF):
        return False
    # The bounded parts of a sum may overflow by themselves, whatever its unbounded parts are.
    known = abs(term.constant)
    for part, factor in zip(term.args, term.factors, strict=False):
        if abs(factor) >= max(_HASHING, type.max >> 8):
            return True
        if part.hi < INF and part.lo > -INF:
            known += abs(factor) * max(part.hi, -part.lo)
    return bool(known > 1 << 8 * type.size - 1)


def reduced(term: Term, type: t.Scalar) -> Term:
    return al.plus(al.mod(al.plus(term, -type.min), const(type.max - type.min + 1)), type.min)


# Called for each term that is assumed to be within a range. If it returns True, the term is
# modelled as wrapping instead.
Observer = Callable[[Term, t.Scalar, int, int], bool]
_observer: Observer | None = None


@contextmanager
def observed_by(observer: Observer | None) -> Iterator[None]:
    global _observer
    outer, _observer = _observer, observer
    try:
        yield
    finally:
        _observer = outer


def must_wrap(term: Term, type: t.Scalar, low: int, high: int) -> bool:
    """Whether the observer wants a term to wrap. If not, it is assumed to be within the range."""
    if _observer is None or (low <= term.lo and term.hi <= high):
        return False
    return _observer(term, type, low, high)


def exact(term: Term, type: t.Type, *, only_kept: bool = False) -> Term:
    """Reduce a term to the range of its type, so that it can be compared or divided.

    `only_kept` is for a value that is merely stored, which the observer is not told of.
    """
    if not type.is_integer:
        return term
    assert isinstance(type, t.Scalar)
    if type.min <= term.lo and term.hi <= type.max:
        return term
    if type.size < 4 or _overflows(term, type):
        return reduced(term, type)
    if _observer and not only_kept and must_wrap(term, type, t.SIGNED[type.size].min, type.max):
        return reduced(term, type)
    return term if type.signed else al.wrap(term, type.max + 1)


def subscript(term: Term, type: t.Type, *, wrap_data: bool = False) -> Term:
    """An index without its unsigned wrap-around: `a[(uint)i - 1]` is taken as `a[i - 1]`."""
    if not isinstance(type, t.Scalar) or not type.is_integer:
        return al.unwrap(term)
    if type.size < 4 or (wrap_data and term.mask & tm.WORD):
        return exact(term, type)
    term = al.unwrap(term)
    if _overflows(term, type) or (type.size == 4 and must_wrap(term, type, type.min, type.max)):
        return reduced(term, type)
    return term


def is_true(term: Term, type: t.Type) -> Term:
    if isinstance(term, tm.Condition):
        return term
    if type.is_float or (type.is_unknown and is_real(term)):
        return al.truth(apply("!=", t.BOOL, term, number(0, t.FLOAT)))
    if isinstance(term, tm.Sum) and term.mask == tm.ARGUMENT and isinstance(type, t.Scalar):
        if not type.signed and term.lo >= 0:  # `if (n << 16)` tests only the bits that fit the type
            return al.truth(reduced(term, type))
    return al.truth(
        exact(term, type) if _observer or term.hi < INF or term.mask & tm.WORD else term
    )


def top_bit(lane: Term, type: t.Scalar) -> Term:
    """Whether a lane counts as true in `select`, `any` and a vector's `?:`."""
    if isinstance(lane, tm.LaneMask):
        return lane.args[0]
    signed = t.SIGNED[type.size]
    return al.less(exact(convert(lane, type, signed), signed), ZERO)


def convert(term: Term, source: t.Type, target: t.Type) -> Term:
    if source is target:
        return term
    if source.is_unknown:
        if isinstance(target, t.Vector):
            return apply("convert", target, term)
        source = t.FLOAT if is_real(term) else t.LONG
        if target is t.INT and source is t.LONG:
            return term
    if isinstance(target, t.Vector):
        if not isinstance(source, t.Vector):
            if source is t.BOOL:
                return apply("convert", target, term)  # 1 or -1: compilers differ
            return vector([convert(term, source, target.element)] * target.length, target)
        whole = source.element.is_integer and target.element.is_integer
        if type(term) is not tm.Lanes and not whole:
            return apply("convert", target, term)
        items = [convert(lane, source.element, target.element) for lane in lanes(term, source)]
        return vector(items, target)
    if not isinstance(target, t.Scalar):
        return term
    if target is t.BOOL:
        return is_true(term, source)
    if not isinstance(source, t.Scalar):
        return term
    if source.is_float or target.is_float:
        term = exact(term, source)
        if isinstance(term, Const):
            return number(term.value, target)
        return apply("float" if target.is_float else "trunc", target, term)
    if target.size > source.size:
        return exact(term, source)
    term = al.unwrap(term, 1 << 8 * target.size)
    if term.mask & tm.WORD and (target.size < source.size or target.signed > source.signed):
        fits = target.min <= term.lo and term.hi <= target.max
        return term if fits else _narrowed(term, target)
    return exact(term, target) if target.size < 4 or type(term) is Const else term


def _narrowed(term: Term, target: t.Scalar) -> Term:
    """Truncate data to a smaller or signed type. An index such as `data + i` is assumed to fit."""
    if type(term) is tm.Load and getattr(term.type, "size", None) == target.size:
        return tm.make(tm.Load, term.args, (target, term.site), DATA, *bounds(target))
    is_index = term.mask & tm.CARRIED or (
        type(term) is tm.Sum and any(part.mask and not part.mask & tm.WORD for part in term.args)
    )
    return term if is_index and target.size >= 4 else reduced(term, target)


def binary(
    op: str, a: Term, b: Term, left: t.Type, right: t.Type, result: t.Type, node: Node
) -> Term:
    if left.is_unknown or right.is_unknown:
        if is_real(a) or is_real(b) or not _are_scalars(left, right):
            return apply(op, t.BOOL if op in COMPARISONS else t.FLOAT, a, b)
        a, b = exact(a, left), exact(b, right)
        left = right = result = t.LONG
    if isinstance(left, t.Vector) and isinstance(result, t.Vector):
        is_test = op in COMPARISONS or op in ("&&", "||")
        if left.element.is_float and not is_test:
            return apply(op, result, a, b)
        other = right.scalar or right
        seconds = lanes(b, right) if isinstance(right, t.Vector) else [b] * left.length
        pairs = zip(lanes(a, left), seconds, strict=True)
        items = [binary(op, x, y, left.element, other, result.element, node) for x, y in pairs]
        if is_test:
            return vector([al.lane_mask(al.truth(item), node) for item in items], result)
        if result.element.size < 4:
            items = [exact(item, result.element) for item in items]
        return vector(items, result)
    if op in ("&&", "||"):
        return (al.both if op == "&&" else al.either)(is_true(a, left), is_true(b, right))
    if left.is_float or isinstance(left, t.Vector) or isinstance(right, t.Vector):
        return apply(op, t.BOOL if op in COMPARISONS and result.is_integer else result, a, b)
    if op in ("+", "-", "*", "&") and isinstance(left, t.Scalar) and not left.signed:
        # Adding 0xffffffff subtracts 1, and 0xffffffe0 clears low bits as -32 does.
        a, b = (exact(x, t.SIGNED[left.size]) if type(x) is Const else x for x in (a, b))
    if op == "+":
        return al.add(a, b)
    if op == "-":
        return al.sub(a, b)
    if op == "*":
        return al.mul(a, b)
    if op in COMPARISONS:
        return _compare(op, exact(a, left), exact(b, right), left)
    if not isinstance(left, t.Scalar):
        return apply(op, result, a, b)
    if op in ("<<", ">>"):
        factor = al.power_of_two(al.mod(b, const(8 * left.size)))
        return al.mul(a, factor) if op == "<<" else al.div(exact(a, left), factor)
    if op in ("/", "%"):
        return (al.quotient if op == "/" else al.remainder)(exact(a, left), exact(b, right))
    return al.bitwise(op, a, b)


def _are_scalars(*types: t.Type) -> bool:
    return all(type.is_unknown or type.is_integer for type in types)


def _compare(op: str, a: Term, b: Term, type: t.Type) -> Term:
    if op in (">", "<="):
        a, b = b, a
    relation = al.equal if op in ("==", "!=") else al.less
    holds = relation(a, b)
    if a is not b and _asks_for_overflow(holds, a, b, type):
        assert isinstance(type, t.Scalar)
        holds = relation(reduced(a, type), reduced(b, type))
    return holds if op in ("==", "<", ">") else al.negate(holds)


def _asks_for_overflow(holds: Term, a: Term, b: Term, type: t.Type) -> bool:
    """Whether a comparison tests for overflow, as `n + i < n` and `(int)n < 0` do for unsigned n.

    Over unbounded integers they would be constant.
    """
    if type.is_integer and isinstance(holds, Const) and INF in (a.hi, b.hi):
        is_unsigned = isinstance(type, t.Scalar) and not type.signed
        is_carry = holds is ZERO and is_unsigned and a.mask & b.mask & tm.ARGUMENT
        return bool(is_carry) or (a.mask | b.mask == tm.ARGUMENT and not (a.mask and b.mask))
    return False


def unary(op: str, a: Term, type: t.Type, result: t.Type, node: Node) -> Term:
    if op == "+":
        return a
    if isinstance(type, t.Vector):
        if type.element.is_float:
            return apply("unary " + op, result, a)
        items = [unary(op, x, type.element, type.element, node) for x in lanes(a, type)]
        return vector([al.lane_mask(x, node) for x in items] if op == "!" else items, type)
    if op == "!":
        return al.negate(is_true(a, type))
    if type.is_float or (type.is_unknown and is_real(a)):
        return apply("unary -", type if type.is_float else t.FLOAT, a)
    if op == "~" and isinstance(a, tm.LaneMask):
        return al.lane_mask(al.negate(a.args[0]), node)
    return al.combine(-1 if op == "~" else 0, ((a, -1),))


# Vectors, arrays and structs are `Lanes`, or a chain of `Update`s on top of some other value.


def vector(items: list[Term], type: t.Vector) -> Term:
    return tm.make(tm.Lanes, tuple(items), (type.element,))


def lanes(term: Term, type: t.Type) -> list[Term]:
    """The lanes of a vector. A scalar has one."""
    if not isinstance(type, t.Vector):
        return [term]
    if isinstance(term, tm.Lanes) and term.element is type.element:
        if len(term.args) == type.length:
            return list(term.args)
    return elements(term, type.element, type.length)


def elements(whole: Term, type: t.Type, count: int) -> list[Term]:
    size = nominal_size(type, 64)
    return [pick(whole, const(i * size), size, type, _MAX_STORES + count) for i in range(count)]


def select(otherwise: Term, then: Term, test: Term, tested: t.Vector, result: t.Type) -> Term:
    """`select`, or `?:` with a vector condition, lane by lane."""
    if not isinstance(result, t.Vector) or not result.element.is_integer:
        return apply("select", result, otherwise, then, test)
    rows = zip(lanes(test, tested), lanes(then, result), lanes(otherwise, result), strict=True)
    return vector([al.choice(top_bit(bit, tested.element), a, b) for bit, a, b in rows], result)


def store(whole: Term, offset: Term, size: int, type: t.Type, part: Term) -> Term:
    if isinstance(whole, tm.Update) and whole.args[1] is offset and whole.size == size:
        whole = whole.args[0]
    return tm.make(tm.Update, (whole, offset, part), (size, type))


def reinterpret(term: Term, source: t.Type, target: t.Type) -> Term:
    """The same bytes as another type."""
    if source is target or source.plain is target.plain or t.any_unknown(source, target):
        return term
    if type(source) is type(target) is t.Pointer:
        return term
    if isinstance(source, t.Scalar) and isinstance(target, t.Scalar):
        if source.is_integer and target.is_integer and source.size == target.size:
            return convert(term, source, target)
    elif isinstance(source, t.Vector) and isinstance(target, t.Vector):
        alike = source.length == target.length and source.element.size == target.element.size
        if alike and source.element.is_integer and target.element.is_integer:
            return convert(term, source, target)
    return apply(f"as {source}", target, term)


def pick(whole: Term, offset: Term, size: int, type: t.Type, patience: int = _MAX_STORES) -> Term:
    """Read a part of an array, struct or vector, looking back through at most `patience` stores."""
    while isinstance(whole, tm.Update) and patience > 0:
        patience -= 1
        under, at, part = whole.args
        if offset.lo - at.hi >= whole.size or offset.hi - at.lo <= -size:
            whole = under
            continue
        gap = al.sub(offset, at)
        if gap is ZERO and whole.size == size:
            return reinterpret(part, whole.type, type)
        if gap.lo >= whole.size or gap.hi <= -size:
            whole = under
        elif gap.lo >= 0 and gap.hi + size <= whole.size and not isinstance(whole.type, t.Scalar):
            return pick(part, gap, size, type, patience)
        elif whole.size == size and al.mod(gap, const(size)) is ZERO:
            other = pick(under, offset, size, type, patience - 3)
            return al.choice(al.equal(gap, ZERO), reinterpret(part, whole.type, type), other)
        else:
            break
    if isinstance(whole, tm.Lanes) and isinstance(offset, Const):
        lane, odd = divmod(offset.value, size)
        if getattr(whole.element, "size", None) == size and not odd and 0 <= lane < len(whole.args):
            return reinterpret(whole.args[lane], whole.element, type)
    elif isinstance(whole, tm.Choice) and patience > 0:
        condition, then, otherwise = whole.args
        parts = [pick(x, offset, size, type, patience // 2 - 4) for x in (then, otherwise)]
        return al.choice(condition, *parts)
    elif isinstance(whole, tm.Zeroed):
        return number(0, type) if isinstance(type, t.Scalar | t.Pointer) else whole
    elif isinstance(whole, tm.Load):
        args = (al.add(whole.args[0], offset), *whole.args[1:])
        return tm.make(tm.Load, args, (type, whole.site), DATA, *bounds(type))
    elif isinstance(whole, tm.Argument) and isinstance(offset, Const):
        way = part_at(whole.type, offset.value, size)[0]
        return argument(whole.name + way, type, whole.parameter, whole.offset + offset.value)
    return tm.make(tm.Part, (whole, offset), (type, size), DATA, *bounds(type))


def one(type: t.Type) -> Term:
    """What `++` adds."""
    if isinstance(type, t.Vector):
        return vector([one(type.element)] * type.length, type)
    return number(1, type) if type.is_float else ONE


al.BUILDERS[tm.Part] = lambda term, whole, offset: pick(whole, offset, term.size, term.type)
