"""Constants that are not what their author took them for."""

from collections.abc import Iterator

from clcheck.analysis.assignments import assignments, sources
from clcheck.analysis.usage import holder
from clcheck.checks.registry import Context, rule
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.syntax.problems import Problem

_SMALLEST = {"FLT_MIN": "FLT_MAX", "DBL_MIN": "DBL_MAX", "HALF_MIN": "HALF_MAX"}
_NEVER_NEGATIVE = ("abs", "sqrt", "exp", "length", "distance", "hypot")


@rule("integer-division", "/")
def integer_division(node: n.Binary, ctx: Context) -> Iterator[Problem]:
    top, bottom = n.as_written(node.left), n.as_written(node.right)
    if not node.type.is_integer or type(top) is not n.Literal:
        return
    if type(bottom) is n.Literal:
        if not bottom.value or not top.value % bottom.value:
            return
        result = f"{node.value}"
    elif top.value == 1:
        result = "0 unless the divisor is 1"
    else:
        return
    above = ctx.parent(node)
    while type(above) is n.Unary and above.op == "-":
        above = ctx.parent(above)
    if type(above) is not n.Cast or not (to := above.type.scalar) or not to.is_float:
        return
    # `WIDTH / 2` may well be meant to round down.
    if ctx.stream.macro(top.start) == ctx.stream.macro(top.end + 1) and (
        top.value == 1 or ctx.stream.macro(bottom.start) == ctx.stream.macro(top.start)
    ):
        suffix = "f" * (to is not t.DOUBLE)
        yield Problem(
            node,
            f"`{ctx.stream.text(node)}` divides integers, so it is {result} before it becomes "
            f"a `{to}`",
            f"write `{top.value}.0{suffix}`",
            fix=ctx.fix("divide as floats", (top, f"{top.value}.0{suffix}"), safe=False),
        )


@rule("comparison-out-of-range", "==", "!=")
def comparison_out_of_range(node: n.Binary, ctx: Context) -> Iterator[Problem]:
    value, constant = (
        (node.right, node.left) if node.right.value is None else (node.left, node.right)
    )
    if type(value) is not n.Cast or type(constant.value) is not int or value.value is not None:
        return
    value = n.as_written(value)
    of = value.type
    if of not in (t.CHAR, t.UCHAR, t.SHORT, t.USHORT) or not isinstance(of, t.Scalar):
        return
    # The same bits in the other signedness were meant, as in 0xFF for -1.
    span = of.max - of.min + 1
    meant = constant.value + (-span if of.signed else span)
    if constant.type.plain is t.INT and of.min <= meant <= of.max:
        if not of.min <= constant.value <= of.max:
            yield Problem(
                node,
                f"`{ctx.stream.text(value)}` is `{of}` and is never {constant.value}, so this is "
                f"always {'false' if node.op == '==' else 'true'}",
                f"compare it with {meant}, or change its type",
            )


@rule("smallest-as-lowest", n.Literal)
def smallest_as_lowest(literal: n.Literal, ctx: Context) -> Iterator[Problem]:
    if type(literal.value) is not float or not 0 < literal.value < 1e-4:
        return
    name = ctx.stream.macro(literal.start)
    if name not in _SMALLEST:
        return
    above = ctx.parent(literal)
    while isinstance(above, n.Cast | n.Unary | n.VectorLiteral):
        above = ctx.parent(above)
    variable = holder(above.target) if type(above) is n.Assign and above.op == "=" else above
    if type(variable) is not n.Variable:
        return
    for change in assignments(ctx.definition).get(variable, ()):
        if type(change) is n.Assign and (value := _rival(change, variable, ctx)):
            if not _is_never_negative(value, ctx.definition):
                yield Problem(
                    literal,
                    f"`{name}` is the smallest number above 0, so this maximum is wrong when all "
                    "values are negative",
                    f"start from `-{_SMALLEST[name]}`",
                    [(change, f"`{variable.name}` keeps a maximum")],
                )
                return


def _rival(change: n.Assign, variable: n.Variable, ctx: Context) -> n.Expr | None:
    """The `x` in `best = max(best, x)`, and in `if (x > best) best = x`."""

    def other(sides: list[n.Expr]) -> n.Expr | None:
        rest = [it for it in sides if holder(n.as_written(it)) is not variable]
        return rest[0] if len(rest) == 1 else None

    source = n.as_written(change.source)
    if type(source) is n.Call and source.name in ("max", "fmax"):
        return other(source.arguments)
    choice = source if type(source) is n.Conditional else ctx.parent(change)
    choice = ctx.parent(choice) if type(choice) is n.Block else choice
    test = n.as_written(choice.condition) if isinstance(choice, n.If | n.Conditional) else None
    if type(test) is n.Binary and test.op in ("<", "<=", ">", ">="):
        return other([test.left, test.right])
    return None


def _is_never_negative(value: n.Expr, definition: n.Definition) -> bool:
    value = n.as_written(value)
    symbol = value.symbol if type(value) is n.Name else None
    given = sources(symbol, definition) if type(symbol) is n.Variable else [value]
    calls = [it.name for source in given for it in source.walk() if type(it) is n.Call]
    return any(word in name for name in calls for word in _NEVER_NEGATIVE)
