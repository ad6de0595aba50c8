"""The values of constant expressions, as a device computes them."""

import math
from functools import lru_cache
from typing import Any

from clcheck.project.dialect import Dialect
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.syntax.literals import OPERATIONS, parse_character, parse_float, parse_integer


def convert(value: Any, type: t.Type) -> Any:
    """A constant as another scalar type holds it; None if that is undefined, or no scalar."""
    if not isinstance(type, t.Scalar):
        return None
    if type.is_float:
        return float(value)
    if type is t.BOOL:
        return int(value != 0)
    if isinstance(value, float):
        return int(value) if math.isfinite(value) and type.min - 1 < value < type.max + 1 else None
    if type.min <= value <= type.max:
        return int(value)
    return (value - type.min) % (type.max - type.min + 1) + type.min


def fold(op: str, left: Any, right: Any, type: t.Type) -> Any:
    if op in ("<<", ">>") and isinstance(type, t.Scalar):
        right &= 8 * type.size - 1  # OpenCL C takes the count modulo the width
    if not right and op in ("/", "%"):
        return (math.copysign(math.inf, left) if left else math.nan) if type.is_float else None
    return convert(OPERATIONS[op](left, right), type)


@lru_cache(maxsize=1 << 16)
def literal(text: str) -> tuple[t.Scalar, Any] | str:
    """The type and the value of a number or a character, or what is wrong with it."""
    if text in ("true", "false"):
        return t.BOOL, int(text == "true")
    if text[-1] == "'":
        code = parse_character(text)
        return (
            "a character constant cannot be empty"
            if code is None
            else (t.INT, convert(code, t.INT))
        )
    if integer := parse_integer(text):
        value, suffix = integer
        signed = () if "u" in suffix else (t.INT, t.LONG, t.LONG_LONG)
        unsigned = (t.UINT, t.ULONG, t.ULONG_LONG) if "u" in suffix or text[0] == "0" else ()
        for type in sorted(signed + unsigned, key=lambda type: type.rank):
            if type.rank >= t.INT.rank + suffix.count("l") and value <= type.max:
                return type, value
        return f"`{text[:40]}` is too large for any integer type"
    if real := parse_float(text):
        return {"": t.DOUBLE, "f": t.FLOAT, "h": t.HALF, "l": t.LONG_DOUBLE}[real[1]], real[0]
    if text[:-1].isdigit() and text[-1] in "fF":
        return f"`{text}` is not a number; write `{text[:-1]}.0f`"
    return f"`{text[:40]}` is not a number"


def unsuffixed_float_type(dialect: Dialect) -> t.Scalar:
    single = "-cl-single-precision-constant" in dialect.flags
    return t.DOUBLE if "cl_khr_fp64" in dialect.extensions and not single else t.FLOAT


def is_null(expr: tree.Expr) -> bool:
    """Whether this is a null pointer constant: 0, or 0 cast to a plain `void *`."""
    if type(expr) is tree.Cast and isinstance(expr.type, t.Pointer):
        plain = expr.type.target is t.VOID and expr.type.place in (t.PRIVATE, t.GENERIC)
        return plain and is_null(expr.operand)
    return expr.value == 0 and expr.type.is_integer


def has_static_storage(variable: tree.Variable) -> bool:
    words = variable.specifiers.words
    at_top = variable.scope == "program" or "static" in words or "extern" in words
    return at_top or variable.place & t.SPACES == t.CONSTANT


def is_constant(expr: tree.Expr) -> bool:
    """Whether a compiler can work this out, so that it may initialise a program-scope variable."""
    if expr.value is not None or expr.type.is_unknown:
        return True
    if type(expr) is tree.Binary:  # the most common by far
        return is_constant(expr.left) and is_constant(expr.right)
    if type(expr) is tree.Name:
        symbol = expr.symbol
        if type(symbol) is not tree.Variable:
            return True
        fixed = symbol.place & (t.CONST | t.CONSTANT) and not symbol.place & t.VOLATILE
        return bool(fixed and symbol.constant)
    if isinstance(expr, tree.Call) and not expr.name.startswith(("__builtin_", "as_")):
        return False
    if isinstance(expr, tree.String | tree.TypeQuery | tree.BlockLiteral):
        return True
    if isinstance(expr, tree.AddressOf):
        return _has_constant_address(expr.operand)
    if isinstance(expr, tree.Cast) and isinstance(expr.operand.type, t.Array):
        return _has_constant_address(expr.operand)
    if isinstance(expr, tree.Assign | tree.Increment | tree.Deref | tree.StatementExpr):
        return False
    for child in expr.children():
        if isinstance(child, tree.Expr) and not is_constant(child):
            return False
    return True


def _has_constant_address(expr: tree.Expr) -> bool:
    if isinstance(expr, tree.Name):
        return isinstance(expr.symbol, tree.Variable) and has_static_storage(expr.symbol)
    if isinstance(expr, tree.Member):
        return _has_constant_address(expr.base)
    if isinstance(expr, tree.Index) and isinstance(expr.base.type, t.Array):
        return _has_constant_address(expr.base) and is_constant(expr.index)
    return is_constant(expr.pointer if isinstance(expr, tree.Deref) else expr)


def is_open(expr: tree.Expr) -> bool:
    """Whether an undefined macro or an earlier error is why this has no value."""
    for node in expr.walk():
        if isinstance(node, tree.Expr) and node.type.is_unknown:
            return True
        if isinstance(node, tree.TypeQuery) and node.value is None:
            return True
        if isinstance(node, tree.Name) and node.value is None:
            symbol = node.symbol
            if isinstance(symbol, tree.Enumerator) or (
                getattr(symbol, "constant", False) and node.type.is_integer
            ):
                return True
    return False
