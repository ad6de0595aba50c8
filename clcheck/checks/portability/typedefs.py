"""Typedefs that are made twice, and enums that are misused."""

import re
from collections.abc import Iterator
from functools import lru_cache

from clcheck.analysis.spelling import lines_of, tokens_from
from clcheck.checks.registry import Context, rule
from clcheck.findings import Fix
from clcheck.semantics import types as t
from clcheck.semantics.tree import (
    Binary,
    Block,
    Cast,
    Conditional,
    Declaration,
    Definition,
    Enumerator,
    Expr,
    Function,
    Global,
    Name,
    Switch,
    Typedef,
    as_written,
)
from clcheck.syntax.problems import Problem


@rule("typedef-redefinition", Typedef)
def typedef_redefinition(typedef: Typedef, ctx: Context) -> Iterator[Problem]:
    previous = typedef.previous
    if previous is None:
        return
    name = typedef.name
    same = previous.type.plain is typedef.type.plain
    outermost = isinstance(ctx.definition, Global)
    built_in = _first(previous).specifiers is None
    if built_in and not outermost:
        yield Problem(typedef, f"this typedef hides the built-in type `{name}`", "rename it")
    elif not same:
        return  # it hides one of an outer scope, as C allows, or the front end has refused it
    elif built_in:
        yield Problem(
            typedef,
            f"`{name}` is a built-in type, and some compilers refuse a second definition",
            "remove the typedef, or keep it for the host inside `#ifndef __OPENCL_VERSION__`",
            fix=_hide_from_device(typedef, ctx),
        )
    elif outermost or _scope(typedef, ctx) is _scope(previous, ctx):
        yield Problem(
            typedef,
            f"`{name}` is defined a second time, which C99 and some OpenCL compilers refuse",
            "keep one of the two; if a header is included twice, give it an include guard",
            [(previous, "it was first defined here")],
        )


@lru_cache(maxsize=64)
def _first(typedef: Typedef) -> Typedef:
    return _first(typedef.previous) if typedef.previous else typedef


def _scope(typedef: Typedef, ctx: Context) -> object:
    declaration = ctx.parent(typedef)
    block = declaration and ctx.parent(declaration)
    return block if isinstance(block, Block) else typedef


def _hide_from_device(typedef: Typedef, ctx: Context) -> Fix | None:
    """Put a typedef that has its line to itself under a condition; the host may need it."""
    assert isinstance(ctx.definition, Global)
    declaration: Declaration = ctx.definition.declaration
    written = ctx.stream.written(declaration) or ""
    span = ctx.stream.span(declaration)
    lines = lines_of(ctx.stream.files[span.path])
    alone = span.line <= len(lines) and lines[span.line - 1].split("//")[0].rstrip() == written
    if not alone or len(declaration.symbols) > 1 or typedef.qualifiers or typedef.aligned:
        return None
    guarded = "#ifndef __OPENCL_VERSION__\n{}\n#endif"
    fix = ctx.fix("hide the typedef from OpenCL compilers", (declaration, guarded), safe=True)
    return fix and fix._replace(not_macros=tuple(re.findall(r"\w+", written)))


@rule("enumerator-range", t.Enum)
def enumerator_range(enum: t.Enum, ctx: Context) -> Iterator[Problem]:
    outside = {
        name: value
        for name, value in enum.enumerators.items()
        if value is not None and not t.INT.min <= value <= t.INT.max
    }
    if not outside:
        return
    places = _enumerator_places(enum, ctx)
    first, *others = outside
    yield Problem(
        places[first],
        f"enumerator `{first}` is {outside[first]:#x}, which does not fit in an `int`",
        "make it a macro or a `__constant` of type `uint` or `ulong`; as an enumerator, each "
        "compiler gives it a type and a sign of its own",
        [(places[name], f"nor does `{name}`") for name in others],
    )


def _enumerator_places(enum: t.Enum, ctx: Context) -> dict[str, int]:
    places: dict[str, int] = {}
    for token, position in tokens_from(ctx.stream, enum.start):
        if token in enum.enumerators:
            places.setdefault(token, position)  # none can be used before it is declared
        if len(places) == len(enum.enumerators):
            break
    return places


def _enum_of(expr: Expr) -> t.Enum | None:
    """The named enum that a value belongs to. One with no name is only a list of constants."""
    expr = as_written(expr)
    enum: t.Type | None = expr.type
    if type(expr) is Name and type(expr.symbol) is Enumerator:
        enum = expr.symbol.enum
    elif type(expr) is Conditional:
        enum = _enum_of(expr.then)
        if enum is not _enum_of(expr.otherwise):
            return None
    return enum if isinstance(enum, t.Enum) and not enum.name.endswith("(unnamed)") else None


_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_REMEDY = "use the enumerator that was meant, or cast if the two enums are kept in step"


@rule("enum-mismatch", Function, Global)
def enum_mismatch(definition: Definition, ctx: Context) -> Iterator[Problem]:
    find = definition.find
    comparison: Binary
    for op in _COMPARISONS:
        for comparison in find(op):
            left = _enum_of(comparison.left)
            if left and (right := _enum_of(comparison.right)) and left is not right:
                yield Problem(comparison, f"`{left}` is compared with `{right}`", _REMEDY)
    cast: Cast
    for cast in [cast for cast in find("implicit") if type(cast.type) is t.Enum]:
        operand = cast.operand
        arms = (operand.then, operand.otherwise) if type(operand) is Conditional else (operand,)
        for arm in arms:
            if (source := _enum_of(arm)) and source is not cast.type:
                yield Problem(arm, f"a value of `{source}` is used as `{cast.type}`", _REMEDY)
    switch: Switch
    for switch in find(Switch):
        selector = _enum_of(switch.selector)
        for case in switch.cases if selector else ():
            if case.low and (label := _enum_of(case.low)) and label is not selector:
                message = f"this case is of `{label}`, but the switch is on `{selector}`"
                yield Problem(case.low, message, _REMEDY)
