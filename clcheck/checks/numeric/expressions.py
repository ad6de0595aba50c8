"""Numeric faults that show in one expression, with no need to follow values."""

from collections import Counter
from collections.abc import Iterator
from math import isinf, isnan

from clcheck.analysis.usage import changed_variables
from clcheck.checks.registry import Context, rule
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.syntax.literals import OPERATIONS
from clcheck.syntax.problems import Problem

_FINITE_ONLY = ("-cl-fast-relaxed-math", "-cl-finite-math-only")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_SPECIAL = {"isnan": "NaN", "isunordered": "NaN", "isordered": "NaN", "isinf": "infinity"}
_SPECIAL["isfinite"] = "NaN or infinity"
_TO_INTEGERS = [
    f"convert_{name}{length}{rounding}"
    for name, scalar in t.ELEMENTS.items()
    if scalar.is_integer
    for length in ("", *t.VECTOR_LENGTHS)
    for rounding in ("", "_rte", "_rtz", "_rtp", "_rtn")
]


@rule("fast-math-test", *_SPECIAL, "isequal", "isnotequal", *_COMPARISONS)
def fast_math_test(node: n.Call | n.Binary, ctx: Context) -> Iterator[Problem]:
    if flag := _finite_only(ctx):
        if sought := _sought(node, ctx):
            yield Problem(
                node,
                f"`{flag}` promises that no value is {sought}, so a compiler may drop this test",
                "build without that option, or test the bits before they are ever a float",
            )


@rule("fast-math-test", "__builtin_inff", "__builtin_huge_valf", "__builtin_huge_val")
def fast_math_infinity(call: n.Call, ctx: Context) -> Iterator[Problem]:
    if not (flag := _finite_only(ctx)):
        return
    above = ctx.parent(call)
    while isinstance(above, n.Cast | n.Unary | n.VectorLiteral):
        above = ctx.parent(above)
    if not (type(above) is n.Binary and above.op in _COMPARISONS):
        yield Problem(
            call,
            f"`{flag}` promises that no value is infinity, so this value is undefined",
            "use `FLT_MAX`, or build without that option",
        )


def _finite_only(ctx: Context) -> str | None:
    flags = ctx.dialect.flags
    return next((flag for flag in _FINITE_ONLY if flag in flags), None) if flags else None


def _sought(node: n.Call | n.Binary, ctx: Context) -> str | None:
    if isinstance(node, n.Call) and node.name in _SPECIAL:
        return _SPECIAL[node.name]
    sides = node.arguments if isinstance(node, n.Call) else [node.left, node.right]
    scalar = sides[0].type.scalar
    if scalar is None or not scalar.is_float:
        return None
    if any(isinf(_constant(side) or 0) for side in sides):
        return "infinity"
    return "NaN" if _spelling(sides[0]) == _spelling(sides[1]) else None


def _spelling(expr: n.Expr) -> tuple[object, ...]:
    """Equal for two expressions that are written alike and change nothing."""
    details = ("op", "symbol", "value", "lanes", "field", "name")
    return tuple(
        part
        if isinstance(part, n.Assign | n.Increment) or getattr(part, "callee", None)
        else (type(part), *[getattr(part, detail, None) for detail in details])
        for part in expr.walk()
    )


def _constant(expr: n.Expr) -> float | None:
    """A floating-point constant, also in every lane of a vector, with INFINITY and NAN."""
    while expr.value is None:
        if type(expr) is n.Cast or (type(expr) is n.VectorLiteral and len(expr.items) == 1):
            expr = expr.operand if isinstance(expr, n.Cast) else expr.items[0]
        elif type(expr) is n.Unary and expr.op == "-":
            value = _constant(expr.operand)
            return value and -value
        elif type(expr) is n.Call and expr.name.startswith(("__builtin_inf", "__builtin_huge")):
            return float("inf")
        elif type(expr) is n.Call and expr.name == "as_float" and expr.arguments:
            return float("nan") if expr.arguments[0].value == t.INT.max else None
        else:
            return None
    return float(expr.value)


@rule("nan-comparison", *_COMPARISONS)
def nan_comparison(node: n.Binary, ctx: Context) -> Iterator[Problem]:
    scalar = node.left.type.scalar
    if scalar and scalar.is_float:
        if isnan(_constant(node.left) or 0) or isnan(_constant(node.right) or 0):
            always = "true" if node.op == "!=" else "false"
            yield Problem(node, f"`{node.op}` with NaN is always {always}", "call `isnan`")


@rule("conversion-out-of-range", n.Cast, *_TO_INTEGERS)
def conversion_out_of_range(node: n.Cast | n.Call, ctx: Context) -> Iterator[Problem]:
    source = node.operand if isinstance(node, n.Cast) else node.arguments[0]
    to, held = node.type.scalar, source.type.scalar
    if not held or not held.is_float or not to or to.is_float or to is t.BOOL:
        return
    values = [source]
    if type(source) is n.Call and source.name == "clamp":
        values = source.arguments[1:]
    for value in map(_constant, values):
        # An integer limit such as INT_MAX is rounded up on its way into a float.
        rounded = value == to.max and to.max >= 1 << 24 and held is t.FLOAT
        if value is not None and (rounded or not to.min - 1 < value < to.max + 1):
            shown = f"{to.max + 1}" if rounded else f"{value:.10g}"
            yield Problem(
                node,
                f"`{to}` cannot hold {shown}, so what this conversion gives depends on the device",
                f"call `convert_{node.type.plain}_sat`, which gives the nearest value that fits",
            )
            return


@rule("integer-overflow", "+", "-", "*")
def integer_overflow(node: n.Binary, ctx: Context) -> Iterator[Problem]:
    of = node.type
    if type(node.value) is int and isinstance(of, t.Scalar) and of.signed:
        operands = node.left.value, node.right.value
        if None not in operands and (exact := OPERATIONS[node.op](*operands)) != node.value:
            # `(1 << 31) - 1` wraps twice, and comes out as meant.
            if operands[0] != of.min:
                message = f"this comes to {exact}, which overflows `{of}`"
                yield Problem(node, message, "make one operand wider or unsigned, with `L` or `u`")


@rule("unsigned-below-zero", "<", ">=", ">", "<=")
def unsigned_below_zero(node: n.Binary, ctx: Context) -> Iterator[Problem]:
    value, zero = (node.left, node.right) if node.op in ("<", ">=") else (node.right, node.left)
    if zero.value != 0 or value.value is not None:
        return
    value = n.as_written(value)
    of = value.type
    if not isinstance(of, t.Scalar) or of.signed or of is t.BOOL:
        return
    always = "=" in node.op
    above = ctx.parent(node)
    if always and type(above) is n.Loop:
        message = (
            f"`{ctx.stream.text(value)}` is `{of}` and never negative, so this never ends the loop"
        )
    elif _is_difference(value) and not _is_one_of_several(node, ctx):
        message = (
            f"`{ctx.stream.text(value)}` is `{of}`, so it wraps around instead of going negative"
        )
        message += f", and this is always {'true' if always else 'false'}"
    else:
        return
    yield Problem(node, message, "use a signed type, or compare before subtracting")


def _is_difference(expr: n.Expr) -> bool:
    if type(expr) is n.Name and type(expr.symbol) is n.Variable and expr.symbol.init:
        expr = n.as_written(expr.symbol.init)
    if type(expr) is not n.Binary or expr.op != "-":
        return False
    # Those are left to `abs-is-unsigned`, which names the cause.
    return not any(getattr(side, "name", "").startswith("abs") for side in expr.children())


def _is_one_of_several(test: n.Binary, ctx: Context) -> bool:
    """In `i >= 0 && i < n` the second test catches what has wrapped."""
    facts = ctx.definition.facts
    if _compared_together not in facts:
        facts[_compared_together] = _compared_together(ctx.definition)
    value = n.as_written(test.left if test.right.value == 0 else test.right)
    return bool(facts[_compared_together].get(test, Counter())[_spelling(value)] > 1)


def _compared_together(definition: n.Definition) -> dict[n.Node, Counter[object]]:
    """For each comparison under `&&` and `||`, how often that whole condition compares a value."""
    found: dict[n.Node, Counter[object]] = {}
    joins = definition.find("&&") + definition.find("||")
    inner = {side for join in joins for side in join.children()}
    for whole in (join for join in joins if join not in inner):
        tests = [it for it in whole.walk() if type(it) is n.Binary and it.op in _COMPARISONS]
        sides = (side for test in tests for side in (test.left, test.right))
        counts = Counter[object](_spelling(n.as_written(side)) for side in sides)
        found.update((test, counts) for test in tests)
    return found


@rule("host-flags-as-mask", n.Conditional)
def host_flags_as_mask(choice: n.Conditional, ctx: Context) -> Iterator[Problem]:
    mask, function = choice.condition, ctx.definition
    if not isinstance(mask.type, t.Vector) or not isinstance(function, n.Function):
        return
    while type(mask) is n.Swizzle:
        mask = mask.base
    if type(mask) is not n.Name or not function.is_kernel:
        return
    if mask.symbol in function.parameters and mask.symbol not in changed_variables(function):
        text = ctx.stream.text(choice.condition)
        yield Problem(
            choice.condition,
            f"a vector `?:` tests each lane's top bit, so a 1 that the host puts in `{text}` "
            "counts as false",
            f"write `{text} != 0`",
            fix=ctx.fix("compare with zero", (choice.condition, "{} != 0"), safe=False),
        )
