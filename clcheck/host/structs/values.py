"""The integer constants of a host header: array lengths, alignments and enumerators."""

from collections.abc import Callable
from typing import Any

from pycparser import c_ast

from clcheck.host.structs.abis import Abi
from clcheck.host.structs.cplusplus import Unreadable
from clcheck.host.structs.scopes import Scope, Value
from clcheck.host.structs.shapes import Open, TypeShape
from clcheck.semantics import types as t
from clcheck.semantics.constants import convert, fold, literal
from clcheck.semantics.conversions import common_type, promoted
from clcheck.syntax.literals import OPERATIONS

_SIGNED = {1: t.CHAR, 2: t.SHORT, 4: t.INT, 8: t.LONG}
_UNSIGNED = {1: t.UCHAR, 2: t.USHORT, 4: t.UINT, 8: t.ULONG}
_UNARY = {"+": (0, "+"), "-": (0, "-"), "~": (-1, "^"), "!": (0, "==")}  # `-x` is `0 - x`
_COMPARISONS = ("<", ">", "<=", ">=", "==", "!=", "&&", "||")
_NOT_CONSTANT = "a length or a value is not an integer constant"


def cast(number: int, shape: TypeShape) -> Value:
    if shape.kind == "enum" and shape.element:
        shape = shape.element
    types = {"int": _SIGNED, "uint": _UNSIGNED, "bool": {1: t.BOOL}}.get(shape.kind, {})
    if shape.size not in types:
        raise Open(_NOT_CONSTANT)
    return Value(convert(number, types[shape.size]), types[shape.size])


def evaluate(node: Any, scope: Scope, abi: Abi, shape_of: Callable[[Any], TypeShape]) -> Value:
    """`shape_of` lays out the type in a cast or a `sizeof`."""

    def value(node: Any) -> Value:
        if isinstance(node, c_ast.Constant):
            return _constant(node.value, abi)
        if isinstance(node, c_ast.ID):
            return _named(node.name, scope)
        if isinstance(node, c_ast.Typename) and isinstance(node.type.type, c_ast.IdentifierType):
            return _named(node.type.type.names[0], scope)  # to a parser, `N` in `array<T, N>`
        if isinstance(node, c_ast.Cast):
            return cast(value(node.expr).number, shape_of(node.to_type))
        if isinstance(node, c_ast.UnaryOp) and node.op in ("sizeof", "_Alignof"):
            shape = shape_of(node.expr)
            return Value(
                shape.size if node.op == "sizeof" else shape.alignment, _UNSIGNED[abi.pointer]
            )
        if isinstance(node, c_ast.UnaryOp) and node.op in _UNARY:
            left, op = _UNARY[node.op]
            return _operate(op, Value(left, t.INT), value(node.expr))
        if isinstance(node, c_ast.BinaryOp):
            return _operate(node.op, value(node.left), value(node.right))
        if isinstance(node, c_ast.TernaryOp):
            then, otherwise = value(node.iftrue), value(node.iffalse)
            type = common_type(then.type, otherwise.type)
            return Value(
                convert((then if value(node.cond).number else otherwise).number, type), type
            )
        raise Open(node.why if isinstance(node, Unreadable) else _NOT_CONSTANT)

    return value(node)


def _constant(text: str, abi: Abi) -> Value:
    if text[0] in "+-":  # tree-sitter takes the sign for a part of the number
        return _operate(text[0], Value(0, t.INT), _constant(text[1:], abi))
    if abi.long == 4 and text[0].isdigit() and text.lower().count("l") == 1:
        text = text.lower().replace("l", "")  # this host's `long` is as wide as an `int`
    found = literal(text)
    if isinstance(found, str) or not found[0].is_integer:
        raise Open(_NOT_CONSTANT)
    type, number = found
    return Value(number, type if type.size < 8 else (_SIGNED if type.signed else _UNSIGNED)[8])


def _named(name: str, scope: Scope) -> Value:
    found = Value(int(name == "true"), t.BOOL) if name in ("true", "false") else scope.find(name)
    if not isinstance(found, Value):
        why = f": {found}" if isinstance(found, str) else ""
        raise Open(f"the value of `{name}` is not known{why}")
    return found


def _operate(op: str, left: Value, right: Value) -> Value:
    shifts = op in ("<<", ">>")
    type = promoted(left.type) if shifts else common_type(left.type, right.type)
    result = t.INT if op in _COMPARISONS else type
    number = None
    if op in OPERATIONS and (not shifts or 0 <= right.number < 8 * type.size):
        number = fold(op, convert(left.number, type), convert(right.number, type), result)
    if number is None:
        raise Open(_NOT_CONSTANT)
    return Value(number, result)
