"""OpenCL C's scalar operations, on numbers and on ranges of integers.

A type of None stands for an integer that never wraps, as a pointer's offset is.
"""

import operator
from collections.abc import Callable, Sequence
from math import inf, isfinite
from typing import Any

from clcheck.semantics.tree import Binary, Call, Cast, Expr, Name, Return
from clcheck.semantics.types import BOOL, CONST, Scalar, Struct, Type, Vector, scalar_of
from clcheck.semantics.unit import Unit
from clcheck.syntax.literals import quotient

Range = tuple[Any, Any]  # both ends are included; they are infinite only for floats
COMPARISONS = ("<", "<=", "==", "!=")  # `>` and `>=` are written the other way round
TRUTHS = frozenset((*COMPARISONS, "!", "&&", "||"))
FAR = 1 << 70

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    "!": operator.not_,
    "min": min,
    "max": max,
    "abs": abs,
    "mask": operator.neg,  # a truth value in a vector's lane
    "cast": operator.pos,
}


def limits(type: Scalar | None) -> Range:
    if type is None:
        return -FAR, FAR
    return (-inf, inf) if type.is_float else (type.min, type.max)


def lane_count(of: Type) -> int:
    """A vector is followed lane by lane, and a struct member by member as if they were lanes."""
    if type(of) is Struct:
        return len(of.fields)
    return of.length if type(of) is Vector else 1


def lane_type(of: Type, lane: int) -> Scalar | None:
    return scalar_of(of.fields[lane].type if type(of) is Struct and of.fields else of)


def convert(value: Any, type: Scalar | None) -> Any:
    """A number as a value of a type; None if the language leaves that open."""
    if type is BOOL:
        return int(value != 0)
    if type is not None and type.is_float:
        return float(value)
    low, high = limits(type)
    if isinstance(value, float):
        return int(value) if isfinite(value) and low <= int(value) <= high else None
    return (value - low) % (high - low + 1) + low


def compute(op: str, type: Scalar | None, values: Sequence[Any]) -> Any:
    """An operation's result. None is a value that is not known, among the operands too."""
    if op == "&&":
        return 0 if 0 in values else None if None in values else 1
    if op == "||":
        return 1 if any(values) else None if None in values else 0
    if None in values:
        if type is not None and type.is_float:
            return None
        absorbed = 0 in values if op in ("*", "&") else values[0] == 0 and op in ("/", "%", ">>")
        return 0 if absorbed else None
    if op in _OPERATIONS:
        return convert(_OPERATIONS[op](*values), type)
    if op in ("<<", ">>") and type is not None:
        count = values[1] % (8 * type.size)
        return convert(values[0] << count if op == "<<" else values[0] >> count, type)
    if op in ("/", "%") and values[1]:
        a, b = values
        if type is not None and type.is_float:
            return a / b
        return convert(quotient(a, b) if op == "/" else a - b * quotient(a, b), type)
    return None


def interval(op: str, type: Scalar | None, ranges: Sequence[Range]) -> Range:
    """A range that holds every result, given that signed arithmetic does not overflow."""
    if op in TRUTHS:
        return _truth(op, ranges)
    whole = least, most = limits(type)
    if most == inf:
        return whole
    found = unwrapped(op, type, ranges)
    if found is None:
        return whole
    low, high = found
    if least <= low and high <= most:
        return found
    if least < 0 and op in ("+", "-", "*") and low <= most and high >= least:
        return max(low, least), min(high, most)
    return whole


def unwrapped(op: str, type: Scalar | None, ranges: Sequence[Range]) -> Range | None:
    """The range of an integer operation's exact result, before it is made to fit its type."""
    if len(ranges) == 1:
        a, b = ranges[0]
        if op == "abs":
            return max(a, -b, 0), max(-a, b)
        return (a, b) if op == "cast" else (-b, -a) if op == "mask" else None
    if op == "?:":
        test, then, otherwise = ranges
        if test == (0, 0):
            return otherwise
        if not test[0] <= 0 <= test[1]:
            return then
        return min(then[0], otherwise[0]), max(then[1], otherwise[1])
    if len(ranges) != 2:
        return None
    (a, b), (c, d) = ranges
    if op == "+":
        return a + c, b + d
    if op == "-":
        return a - d, b - c
    if op == "*":
        corners = (a * c, a * d, b * c, b * d)
        return min(corners), max(corners)
    if op == "&":
        if a >= 0 or c >= 0:
            return 0, min(b if a >= 0 else d, d if c >= 0 else b)
        return (-1, 0) if a == c == -1 and b <= 0 and d <= 0 else None
    if op in ("<<", ">>") and type is not None:
        if c < 0 or d >= 8 * type.size:
            c, d = 0, 8 * type.size - 1
        if op == "<<":
            return min(a << c, a << d), max(b << c, b << d)
        return min(a >> c, a >> d), max(b >> c, b >> d)
    if op == "/" and c >= 0 and d > 0:
        c = c or 1
        return min(quotient(a, c), quotient(a, d)), max(quotient(b, c), quotient(b, d))
    if op == "%":
        most = max(-c, d, 1) - 1
        return max(min(a, 0), -most), min(max(b, 0), most)
    if op in ("|", "^"):
        bits = max(b, d, ~a, ~c).bit_length()
        return 0 if a >= 0 and c >= 0 else -(1 << bits), (1 << bits) - 1 if max(b, d) > 0 else 0
    if op == "min":
        return min(a, c), min(b, d)
    if op == "max":
        return max(a, c), max(b, d)
    return None


def _truth(op: str, ranges: Sequence[Range]) -> Range:
    if op in COMPARISONS:
        (a, b), (c, d) = ranges
        if op == "<":
            return int(b < c), int(a < d)
        if op == "<=":
            return int(b <= c != inf), int(a <= d)
        same, apart = a == b == c == d, b < c or d < a
        return (int(same), int(not apart)) if op == "==" else (int(apart), int(not same))
    always = [not low <= 0 <= high for low, high in ranges]
    ever = [low != 0 or high != 0 for low, high in ranges]
    if op == "!":
        return int(not ever[0]), int(not always[0])
    combine = all if op == "&&" else any
    return int(combine(always)), int(combine(ever))


def rough(expr: Expr, unit: Unit, depth: int = 6) -> Range:
    """A range from an expression's own types, masks and constants, in every lane."""
    if expr.value is not None:
        return expr.value, expr.value
    scalar = scalar_of(expr.type)
    if not depth:
        return limits(scalar)
    if type(expr) is Cast and scalar_of(expr.operand.type) is not BOOL:
        return interval("cast", scalar, (rough(expr.operand, unit, depth),))
    if type(expr) is Name and expr.place & CONST and (init := getattr(expr.symbol, "init", None)):
        return rough(init, unit, depth - 1)
    if type(expr) is Call and (callee := unit.definition(expr)):
        returns = callee.find(Return)
        if len(returns) == 1 and returns[0].result:
            return rough(returns[0].result, unit, depth - 1)
    if type(expr) is Binary and expr.op not in TRUTHS and scalar_of(expr.left.type) is scalar:
        # Under a mask the rest matters little, and may be a whole round of a cipher.
        masked = expr.op == "&" and expr.right.value is not None
        left = limits(scalar) if masked else rough(expr.left, unit, depth - 1)
        return interval(expr.op, scalar, (left, rough(expr.right, unit, depth - 1)))
    return limits(scalar)
