"""Ways of writing vectors that mean something else, or that only some compilers take."""

from collections.abc import Iterator

from clcheck.analysis.usage import is_pure, takes_pointer
from clcheck.checks.fixed_types import safe_while_types_hold
from clcheck.checks.grouping import first_and_rest
from clcheck.checks.registry import Context, rule
from clcheck.semantics import types as t
from clcheck.semantics.tree import (
    Assign,
    Binary,
    Call,
    Cast,
    Conditional,
    Expr,
    Function,
    Increment,
    Index,
    Initializer,
    Node,
    Swizzle,
    Unary,
    VectorLiteral,
    as_written,
)
from clcheck.syntax.problems import Located, Problem, Tokens

_PASSING = (Cast, Binary, Unary, Conditional, VectorLiteral, Initializer)  # hand a value upwards


@rule("vector-literal-comma", ",")
def vector_literal_comma(comma: Binary, ctx: Context) -> Iterator[Problem]:
    if not ctx.in_parentheses(comma):
        return
    items = [comma.right]
    rest = as_written(comma.left)
    while isinstance(rest, Binary) and rest.op == "," and not ctx.in_parentheses(rest):
        items.append(rest.right)
        rest = as_written(rest.left)
    items.append(rest)
    if ctx.definition.broken or any(map(_has_effect, items[1:])):
        return  # the comma operator is meant
    vector = _wanted_vector(comma, ctx)
    if vector is None:
        return
    lanes = sum(getattr(item.type, "length", 1) for item in items)
    above = ctx.parent(comma)
    fits = lanes == vector.length and type(above) is Cast and above.implicit
    yield Problem(
        comma,
        f"this is a comma expression and no `{vector}`: all but its last value are thrown away",
        f"put the type before the parentheses, as in `({vector.element}{lanes})(...)`"
        if lanes in t.VECTOR_LENGTHS
        else f"write `({vector})(...)` with {vector.length} values",
        fix=ctx.fix("make it a vector", (comma, f"({vector}){{}}"), safe=False) if fits else None,
    )


def _has_effect(expr: Expr) -> bool:
    if isinstance(expr, Call):
        return takes_pointer(expr) or expr.type is t.VOID if expr.callee else not is_pure(expr)
    return expr.type is t.VOID or any(isinstance(it, Assign | Increment) for it in expr.walk())


def _wanted_vector(expr: Expr, ctx: Context) -> t.Vector | None:
    """The vector that a value is, becomes or goes into."""
    known: dict[Node | None, t.Vector | None] = ctx.definition.facts.setdefault(_wanted_vector, {})
    path: list[Node] = []
    node: Node | None = expr
    while node not in known and isinstance(node, _PASSING):
        if isinstance(type := t.innermost(node.type), t.Vector):
            known[node] = type
        else:
            path.append(node)
            node = ctx.parent(node)
    known.update(dict.fromkeys(path, known.get(node)))
    return known.get(node)


@rule("vector-subscript", Function)
def vector_subscript(function: Function, ctx: Context) -> Iterator[Problem]:
    found = [it for it in function.find(Index) if type(it.base.type) is t.Vector]
    if not found:
        return
    first, notes = first_and_rest(found, ctx)
    assert isinstance(first, Index)
    lanes = [_lane(index) for index in found]
    changes = [
        (_brackets(index, ctx), lane or "") for index, lane in zip(found, lanes, strict=True)
    ]
    fix = (
        ctx.fix("name the components", *changes, safe=True) if _is_mendable(changes, ctx) else None
    )
    help = "store the vector in an array with `vstore`, or put both in a union, and index that"
    yield Problem(
        first,
        f"`[]` on a `{first.base.type}` is a compiler extension, which some drivers refuse",
        f"write `{ctx.stream.text(first.base)}{_lane(first)}`" if _lane(first) else help,
        notes,
        safe_while_types_hold(fix, found, ctx),
    )


def _lane(index: Index) -> str | None:
    lane = index.index.value
    return f".s{lane:x}" if lane in range(getattr(index.base.type, "length", 0)) else None


def _brackets(index: Index, ctx: Context) -> Tokens:
    return Tokens(index.base.end + 1, index.index.end + 1)


def _is_mendable(changes: list[tuple[Tokens, str]], ctx: Context) -> bool:
    """A lane that a macro gives may be another one under other options."""
    return all(
        lane and "".join((ctx.stream.written(where) or "").split()).strip("[]").isdigit()
        for where, lane in changes
    )


@rule("rgba-swizzle", Function)
def rgba_swizzle(function: Function, ctx: Context) -> Iterator[Problem]:
    found = [it for it in function.find(Swizzle) if it.text[0] in "rgba"]
    if not found or ctx.dialect.version >= 300:
        return
    first, notes = first_and_rest(found, ctx)
    assert isinstance(first, Swizzle)
    positional = str.maketrans("rgba", "xyzw")
    changes: list[tuple[Located | int, str]] = [
        (it.base.end + 2, it.text.translate(positional)) for it in found
    ]
    yield Problem(
        first,
        f"`.{first.text}` needs OpenCL C 3.0; earlier versions name components `.xyzw`",
        f"write `.{first.text.translate(positional)}`",
        notes,
        safe_while_types_hold(ctx.fix("use x, y, z and w", *changes, safe=True), found, ctx),
    )


@rule("byte-order", Function)
def byte_order(function: Function, ctx: Context) -> Iterator[Problem]:
    found = []
    for call in function.find(Call):
        if call.name.startswith("as_") and not call.callee and len(call.arguments) == 1:
            given, wanted = call.arguments[0].type.scalar, call.type.scalar
            if given and wanted and given.size != wanted.size:
                found.append(call)
    if found and "__ENDIAN_LITTLE__" not in ctx.stream.tested:
        first, notes = first_and_rest(found, ctx)
        assert isinstance(first, Call)
        yield Problem(
            first,
            f"`{first.name}` regroups the bytes of a `{first.arguments[0].type}`, in an order that "
            "each device chooses",
            "use shifts or `upsample`, or test `__ENDIAN_LITTLE__`",
            notes,
        )
