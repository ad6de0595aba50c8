"""Arithmetic that is wider than its author meant: stray doubles, and `long long`."""

import re
import struct
from collections.abc import Iterator
from typing import TypeGuard

from clcheck.analysis.spelling import inside_parentheses
from clcheck.checks.grouping import first_and_rest
from clcheck.checks.registry import Context, rule
from clcheck.findings import Edit, Fix
from clcheck.project.extensions import FP64
from clcheck.project.targets import required
from clcheck.semantics import types as t
from clcheck.semantics.tree import (
    Assign,
    Binary,
    Call,
    Cast,
    Conditional,
    Expr,
    Function,
    Global,
    Literal,
    Specifiers,
    Unary,
)
from clcheck.syntax.problems import Located, Problem, Tokens

_COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")


@rule("double-literal", Function)
def double_literal(function: Function, ctx: Context) -> Iterator[Problem]:
    literals = [it for it in function.find(Literal) if it.type is t.DOUBLE]
    if not literals or FP64 in required(ctx.program.requires):
        return
    # A pragma says that doubles are wanted, unless it is there only for the devices that have them.
    if FP64 in function.extensions and FP64 not in ctx.stream.tested:
        return
    tops: dict[Expr, Expr] = {}
    stray: dict[Expr, bool] = {}
    guilty = []
    for literal in literals:
        top = _top(literal, tops, ctx)
        if top not in stray:
            stray[top] = _is_stray(top, ctx)
        if stray[top]:
            guilty.append(literal)
    if not guilty or FP64 in ctx.stream.guards(guilty[0].start):
        return
    # Where every device has doubles, only speed is lost.
    bites = FP64 not in ctx.target.guarantees(ctx.dialect.version) and (
        any(_is_constant(ctx.stream.macro(literal.start) or "") for literal in guilty)
        or any(_calls_in_double(top) for top in stray if stray[top])
        or any(literal.type is t.FLOAT for literal in function.find(Literal))
    )
    first, notes = first_and_rest(guilty, ctx)
    assert isinstance(first, Literal)
    macro = ctx.stream.macro(first.start) or ""
    name, better = (macro, f"{macro}_F") if _is_constant(macro) else (first.text, f"{first.text}f")
    others = f", as do {len(guilty) - 1} more in `{function.name}`" * (len(guilty) > 2)
    yield Problem(
        first,
        f"`{name}` is a double, and makes this arithmetic double precision{others}",
        f"write `{better}`; doubles are slow on most GPUs, and missing on many",
        notes,
        _single_precision(guilty, ctx),
        None if bites else "note",
    )


def _calls_in_double(top: Expr) -> bool:
    return any(type(node) is Call and _computes(node) for node in top.walk())


def _computes(node: object) -> bool:
    """Whether a node is a double because one of its operands is."""
    if not isinstance(node, Expr) or node.type is not t.DOUBLE:
        return False
    builtin = (
        isinstance(node, Call)
        and not node.callee
        and not node.name.startswith(("as_", "convert_", "vload", "atomic_"))
    )
    return builtin or isinstance(node, Binary | Unary | Conditional)


def _top(node: Expr, known: dict[Expr, Expr], ctx: Context) -> Expr:
    """The largest expression that a double operand makes a double."""
    path = []
    while node not in known and _computes(above := ctx.parent(node)):
        assert isinstance(above, Expr)
        path.append(node)
        node = above
    top = known.get(node, node)
    known.update(dict.fromkeys(path, top))
    return top


def _is_stray(top: Expr, ctx: Context) -> bool:
    """Whether only literals make this a double, and something is computed with it at run time."""
    consumer = ctx.parent(top)
    roots = [top]
    if isinstance(consumer, Binary) and consumer.op in _COMPARISONS:
        roots = [consumer.left, consumer.right]
        at_run_time = consumer.value is None and not _fits_float(top.value)
    elif isinstance(consumer, Assign) and consumer.target.type is not t.DOUBLE:
        at_run_time = True
    elif _converts(consumer) and consumer.type.scalar is not t.DOUBLE:
        at_run_time = False
    else:
        return False  # a double is wanted here
    for node in roots:
        if _computes(node):
            at_run_time |= node.value is None and isinstance(node, Binary | Call)
            roots += [it for it in node.children() if isinstance(it, Expr) and it.type is t.DOUBLE]
        elif not isinstance(node, Literal) and not (isinstance(node, Cast) and node.implicit):
            return False
    return at_run_time


def _converts(node: object) -> TypeGuard[Cast | Call]:
    if isinstance(node, Call):
        return not node.callee and node.name.startswith(("convert_", "printf"))
    return isinstance(node, Cast)


def _fits_float(value: float | None) -> bool:
    if value is None or abs(value) > 3e38:
        return False
    return bool(struct.unpack("f", struct.pack("f", value))[0] == value)


def _is_constant(macro: str) -> bool:
    return bool(
        re.fullmatch(r"M_(E|LOG(2|10)E|LN(2|10)|PI(_[24])?|[12]_PI|2_SQRTPI|SQRT(1_)?2)", macro)
    )


def _single_precision(literals: list[Literal], ctx: Context) -> Fix | None:
    edits = {}
    for literal in literals:
        position = inside_parentheses(ctx.stream, literal)
        span, macro = ctx.stream.span(position), ctx.stream.macro(position) or ""
        if ctx.stream.written(position) == literal.text and abs(literal.value) < 3e38:
            edits[span] = Edit(span, f"{literal.text}f")
        elif _is_constant(macro) and ctx.stream.text(position) == macro:
            edits[span] = Edit(span, f"{macro}_F")
        else:
            return None
    return Fix("use single precision", tuple(edits.values()), safe=False)


_RESERVED = (t.LONG_LONG, t.ULONG_LONG, t.LONG_DOUBLE)


@rule("long-long", Function, Global)
def long_long(definition: Function | Global, ctx: Context) -> Iterator[Problem]:
    spellings: dict[Located, t.Type] = {
        specifiers: specifiers.type
        for specifiers in definition.find(Specifiers)
        if specifiers.type in _RESERVED and _longs(specifiers, ctx)  # not by a typedef's name
    }
    spellings |= {it: it.type for it in definition.find(Literal) if it.type in _RESERVED}
    if not spellings:
        return

    first, notes = first_and_rest(list(spellings), ctx)
    type = spellings[first]
    if type is t.LONG_DOUBLE:
        message, help = "`long double` is reserved in OpenCL C", "use `double` or `float`"
    else:
        message = f"`{type}` is reserved in OpenCL C, for a type of 128 bits"
        help = f"use `{'long' if type is t.LONG_LONG else 'ulong'}`, which has 64 on every device"
    if isinstance(first, Literal):
        message = f"the suffix of `{first.text}` makes it `{type}`, which is reserved in OpenCL C"
        help = f"write `{_narrower(first.text)}`"
    yield Problem(first, message, help, notes, _drop_one_long(list(spellings), ctx))


def _longs(place: Located, ctx: Context) -> list[int]:
    """The positions of the keyword `long` among a few tokens."""
    positions = range(place.start, min(place.end, place.start + 12) + 1)
    return [position for position in positions if ctx.stream.token(position) == "long"]


def _narrower(literal: str) -> str:
    return re.sub(r"[lL](?=[uU]?$)", "", literal)


def _drop_one_long(places: list[Located], ctx: Context) -> Fix | None:
    changes: list[tuple[Located | int, str]] = []
    for place in places:
        if isinstance(place, Literal):
            changes.append((inside_parentheses(ctx.stream, place), _narrower(place.text)))
        else:
            first = _longs(place, ctx)[0]
            after = ctx.stream.token(first + 1)
            if after not in ("long", "double"):
                return None
            changes.append((Tokens(first, first + 1), after))
    return ctx.fix("use the 64-bit type", *changes, safe=False)
