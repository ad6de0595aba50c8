"""Values that are kept in a type too narrow for them, as the code around them shows."""

from collections.abc import Iterator
from math import isfinite

from clcheck.analysis.usage import counted_loop, names_by_symbol
from clcheck.checks.registry import Context, rule
from clcheck.project.extensions import FP16
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.syntax.problems import Problem

_WHOLE = ("floor", "ceil", "round", "rint", "trunc", "sign", "step", "pown", "exp2", "ldexp")


def _local_variable(expr: n.Expr) -> n.Variable | None:
    symbol = expr.symbol if type(expr) is n.Name else None
    return symbol if type(symbol) is n.Variable and symbol.scope == "block" else None


def _consumer(expr: n.Expr, ctx: Context) -> tuple[n.Node | None, n.Expr]:
    """The node that takes a value, and the value after any conversions on the way there."""
    above = ctx.parent(expr)
    while type(above) is n.Cast or (type(above) is n.Call and above.name.startswith("convert_")):
        expr, above = above, ctx.parent(above)
    return above, expr


@rule("narrow-sum", n.Function)
def narrow_sum(function: n.Function, ctx: Context) -> Iterator[Problem]:
    for step in function.find("+=") + function.find("=") if function.find(n.Loop) else ():
        held = step.type.scalar
        if not held or held.size > 2 or not held.is_integer or held is t.BOOL:
            continue
        total = _local_variable(step.target)
        term = total and _added(step, total)
        if not total or not term or not _fills(term, held) or not _repeats(step, total, ctx):
            continue
        uses = names_by_symbol(function)[total]
        if use := next((name for name in uses if _wants_more(name, held, ctx)), None):
            wide = t.INT if held.signed else t.UINT
            length = total.type.length if isinstance(total.type, t.Vector) else ""
            yield Problem(
                step,
                f"`{total.name}` is a `{total.type}`, so this sum wraps around above {held.max}",
                f"declare it `{wide}{length}`",
                [(use, "the whole sum is wanted here")],
            )


def _added(step: n.Assign, total: n.Variable) -> n.Expr | None:
    """`x` in `total += x` or in `total = total + x`."""
    source = n.as_written(step.source)
    if step.op == "+=":
        return source
    if type(source) is n.Binary and source.op == "+":
        left, right = n.as_written(source.left), n.as_written(source.right)
        return right if _local_variable(left) is total else None
    return None


def _fills(term: n.Expr, held: t.Scalar) -> bool:
    """Whether one term can take up the whole type: it is data that is at least as wide."""
    term = n.as_written(term)
    if variable := _local_variable(term):
        term = n.as_written(variable.init or term)
    if type(term) is n.Binary and term.op in ("+", "*"):
        return _fills(term.left, held) or _fills(term.right, held)
    if type(term) is n.Call and term.name in ("abs", "abs_diff"):
        return any(_fills(argument, held) for argument in term.arguments)
    scalar = term.type.scalar
    is_load = isinstance(term, n.Index | n.Deref) and bool(term.place & (t.GLOBAL | t.LOCAL))
    is_load |= type(term) is n.Call and term.name.startswith("vload")
    return is_load and scalar is not None and scalar.size >= held.size


def _repeats(step: n.Node, total: n.Variable, ctx: Context) -> bool:
    """Whether a loop that begins after the declaration takes a step more than once."""
    order, above = ctx.stream.order, ctx.parent(step)
    while above and order(above.start) > order(total.start):
        if type(above) is n.Loop and (counted_loop(above) or (None, 2))[1] > 1:
            return not (above.condition and above.condition.value == 0)
        above = ctx.parent(above)
    return False


def _wants_more(name: n.Name, held: t.Scalar, ctx: Context) -> bool:
    """A checksum wraps on purpose. A sum that is averaged, or stored in more bits, does not."""
    above, value = _consumer(name, ctx)
    if type(above) is n.Binary:
        return above.op == "/" and above.left is value
    if type(above) is n.Assign and above.target is value:
        return above.op == "/="
    wider = (above.type if type(above) is n.Assign else value.type).scalar
    is_kept = isinstance(above, n.Return) or (type(above) is n.Assign and above.op in ("=", "+="))
    return is_kept and wider is not None and wider.size > held.size


@rule("float-kept-in-integer", n.Function)
def float_kept_in_integer(function: n.Function, ctx: Context) -> Iterator[Problem]:
    for variable in function.find(n.Variable):
        cut = variable.init
        if type(cut) is not n.Cast or not cut.implicit or not cut.operand.type.is_float:
            continue
        if not cut.type.is_integer or cut.type is t.BOOL or _is_rounded(cut.operand):
            continue
        uses = [_consumer(name, ctx) for name in names_by_symbol(function).get(variable, ())]
        uses = [(above, value) for above, value in uses if not _tests_or_sets(above, value)]
        # `x - whole` takes the fraction, so the truncation is meant.
        fraction = any(getattr(above, "op", "") in ("-", "-=") for above, _ in uses)
        if uses and not fraction and all(_is_float(value.type) for _, value in uses):
            yield Problem(
                variable,
                f"`{variable.name}` is a `{variable.type}`, so it drops the fraction of a value "
                "that is then only used as a float",
                f"declare it `{cut.operand.type}`, or call `trunc` if the fraction is to go",
                [(uses[0][1], "it is converted back here")],
            )


def _is_float(type: t.Type) -> bool:
    scalar = type.scalar
    return scalar is not None and scalar.is_float


def _tests_or_sets(above: n.Node | None, value: n.Expr) -> bool:
    if type(above) is n.Binary and above.op in ("==", "!="):
        return 0 in (above.left.value, above.right.value)
    return type(above) is n.Assign and above.op == "=" and above.target is value


def _is_rounded(expr: n.Expr) -> bool:
    """Whether an expression is spelt to give a whole number, or to be cut to one."""
    if type(expr) is n.Binary and expr.op == "+" and 0.5 in (expr.left.value, expr.right.value):
        return True
    if any(type(node) is n.Call and node.name in _WHOLE for node in expr.walk()):
        return True
    return _is_whole(expr)


def _is_whole(expr: n.Expr) -> bool:
    """Whether this only adds, subtracts and multiplies whole numbers, as in `1.0f * a - b`."""
    if type(expr) is n.Cast:
        return expr.type.is_integer or _is_whole(expr.operand)
    if type(expr) is n.Binary and expr.op in ("+", "-", "*"):
        return _is_whole(expr.left) and _is_whole(expr.right)
    return expr.type.is_integer or (expr.value is not None and expr.value % 1 == 0)


# From here on a number rounds to infinity as a half, and up to there to zero.
_HALF_OVERFLOW, _HALF_UNDERFLOW = 65520, 2**-25


@rule("half-out-of-range", n.Function, n.Global)
def half_out_of_range(definition: n.Definition, ctx: Context) -> Iterator[Problem]:
    if FP16 not in definition.extensions:
        return
    casts = definition.find("implicit") + definition.find(n.Cast)
    constants = [cast.operand for cast in casts if cast.type.scalar is t.HALF]
    constants = [constant for constant in constants if constant.type is not t.HALF]
    for constant in constants + [it for it in definition.find(n.Literal) if it.type is t.HALF]:
        size = abs(constant.value or 0)
        if size and isfinite(size) and not _HALF_UNDERFLOW < size < _HALF_OVERFLOW:
            becomes, limit = ("infinity", "HALF_MAX") if size > 1 else ("zero", "HALF_MIN")
            yield Problem(
                constant,
                f"a `half` cannot hold {constant.value:.6g}, so this becomes {becomes}",
                f"compute in `float`, or use `{limit}`" + " or `INFINITY`" * (size > 1),
            )
