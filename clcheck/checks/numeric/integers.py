"""Operands for which an operator or a built-in function does not do what it seems to."""

from collections.abc import Iterator, Sequence

from clcheck.analysis.usage import holder, operands_of
from clcheck.analysis.uses import uses
from clcheck.analysis.witness import (
    Allow,
    find,
    is_data,
    is_tested,
    lanes_of,
    outside,
    subjects,
)
from clcheck.checks.registry import Context, rule
from clcheck.ir.instructions import Watch
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import operators
from clcheck.symbolic import terms as tm
from clcheck.symbolic.ranges import Ranges
from clcheck.symbolic.terms import Const, Term
from clcheck.symbolic.trace import Operation, Trace
from clcheck.syntax.problems import Problem

_ORDERINGS = ("<", "<=", ">", ">=")


def _shift_width(node: n.Binary | n.Assign) -> int:
    """The number modulo which a shift's count is taken. A scalar is promoted first."""
    if type(node.type) is t.Vector:
        return 8 * node.type.element.size
    return 8 * max(node.type.size, 4) if isinstance(node.type, t.Scalar) else 64


def _shift_count(node: n.Binary | n.Assign, function: n.Function) -> Sequence[n.Expr]:
    count = node.right if type(node) is n.Binary else operands_of(node)[1]
    is_plain = count.value is not None and 0 <= count.value < _shift_width(node)
    return () if is_plain or node.type.scalar is None else (count,)


def _may_leave(values: Sequence[Term], low: int, high: int) -> bool:
    return any(
        lane.lo < low or lane.hi > high
        for value in values
        for lane in lanes_of(value)
        if not isinstance(lane, tm.Opaque)
    )


def _may_be_large(factor: Term) -> bool:
    """False for a sum of unbounded arguments, counters and ids, whose size is simply not known."""
    constant, parts = al.linear(factor)
    is_index = all(
        isinstance(x, tm.LaunchValue | tm.Argument | tm.Counter | tm.Load | tm.Opaque)
        and x.hi == tm.INF
        for part in parts
        for x in al.factors_of(part)
    )
    return not is_index or max(map(abs, [constant, *parts.values()])) >= 1 << 16


SHIFTS = Watch(
    ("<<", ">>", "<<=", ">>="),
    _shift_count,
    lambda node, values: _may_leave(values, 0, _shift_width(node) - 1),
)


@rule("shift-count-wraps", SHIFTS)
def shift_count_wraps(shift: Operation, ctx: Context) -> Iterator[Problem]:
    node, width = shift.node, _shift_width(shift.node)
    for count in lanes_of(shift.values[0]):
        found = outside(
            ctx.trace, shift.at, node, al.unwrap(count), (0, width - 1), Allow(data=True)
        )
        if found and found.value < 0:
            # That a length in a buffer is an `int` is no sign that it is ever negative.
            limits = (0, width - 1)
            found = outside(ctx.trace, shift.at, node, al.unwrap(count), limits, Allow())
        if found and not _wraps_on_purpose(node, width, ctx):
            message = (
                f"a shift of `{operands_of(node)[0].type}` takes its count modulo {width}, so this "
                f"shifts by {found.value % width}, not by {found.value}"
                f"{',' * bool(found.when)}{found.when}"
            )
            help = f"keep the count between 0 and {width - 1}"
            if found.value >= width and width < 64:
                help = f"convert the value to a wider type before the shift, or {help}"
            yield Problem(node, message, help)
            return


def _wraps_on_purpose(node: n.Binary | n.Assign, width: int, ctx: Context) -> bool:
    """Whether it is a rotation, `x << n | x >> -n`, or a bit set's `w[i / 32] & 1 << i`."""
    above, text, count = ctx.parent(node), ctx.stream.text, operands_of(node)[1]
    if type(above) is n.Binary and above.op == "|" and type(node) is n.Binary:
        other = above.right if above.left is node else above.left
        if type(other) is n.Binary and {node.op, other.op} == {"<<", ">>"}:
            if text(node.left) == text(other.left):
                return True
    words = [it for it in ctx.definition.find("/") if it.right.value == width]
    words += [it for it in ctx.definition.find(">>") if it.right.value == width.bit_length() - 1]
    return count.value is None and any(
        text(it.left).strip("()") == text(count).strip("()") for it in words
    )


def _integer_divisor(node: n.Binary | n.Assign, function: n.Function) -> Sequence[n.Expr]:
    divisor = operands_of(node)[1]
    scalar = divisor.type.scalar
    return (divisor,) if not divisor.value and scalar and scalar.is_integer else ()


DIVISIONS = Watch(
    ("/", "%", "/=", "%="),
    _integer_divisor,
    lambda node, values: any(
        lane.lo <= 0 <= lane.hi and not isinstance(lane, tm.Load | tm.Opaque)
        for lane in lanes_of(values[0])
    ),
)


@rule("division-by-zero", DIVISIONS)
def division_by_zero(division: Operation, ctx: Context) -> Iterator[Problem]:
    node, allow = division.node, Allow(strict=True)
    for divisor in lanes_of(division.values[0]):
        if found := find(ctx.trace, division.at, node, divisor, lambda value: value == 0, allow):
            message = f"the divisor is 0{found.when}"
            message += ", and an integer division by 0 gives an unspecified value"
            yield Problem(node, message, "test the divisor first")
            return


def _narrow_range(call: n.Call) -> tuple[int, int]:
    scalar = call.type.scalar
    return (0, (1 << 24) - 1) if scalar and not scalar.signed else (-(1 << 23), (1 << 23) - 1)


NARROW_PRODUCTS = Watch(
    ("mul24", "mad24"),
    lambda call, function: () if call.type.is_unknown else call.arguments[:2],
    lambda call, values: _may_leave(values, *_narrow_range(call)),
)


@rule("mul24-out-of-range", NARROW_PRODUCTS)
def mul24_out_of_range(product: Operation, ctx: Context) -> Iterator[Problem]:
    call, (low, high) = product.node, _narrow_range(product.node)
    for factor in filter(_may_be_large, [x for value in product.values for x in lanes_of(value)]):
        factor = operators.exact(factor, call.type.scalar or t.INT)
        if found := outside(ctx.trace, product.at, call, factor, (low, high), Allow(data=True)):
            message = (
                f"a factor {'is' if found.certain else 'can be'} {found.value}{found.when}, but "
                f"`{call.name}` is only defined from {low} to {high}"
            )
            yield Problem(call, message, "multiply with `*`")
            return


def _unsigned_operands(node: n.Binary | n.Unary, function: n.Function) -> Sequence[n.Expr]:
    """Of an operation that may meet the unsigned result of `abs`."""
    if not function.callees and "abs" not in function.index and "abs_diff" not in function.index:
        return ()
    operands = [node.operand] if isinstance(node, n.Unary) else [node.left, node.right]
    scalar = operands[0].type.scalar
    if not scalar or scalar.signed or not any(_may_be_magnitude(it, function) for it in operands):
        return ()
    return [n.as_written(operand) for operand in operands]


def _may_be_magnitude(expr: n.Expr, function: n.Function, depth: int = 4) -> bool:
    expr = n.as_written(expr)
    if type(expr) is n.Call:
        given = [it.type for it in expr.arguments]
        if expr.callee is not None:  # a helper that makes signed numbers unsigned
            return any(getattr(it.scalar, "signed", False) and not it.is_float for it in given)
        return expr.name.startswith("abs") or (
            expr.name in ("min", "max")
            and any(_may_be_magnitude(it, function, depth) for it in expr.arguments)
        )
    if type(expr) is n.Name and type(variable := expr.symbol) is n.Variable and depth:
        sources = (
            [it.source for it in function.find("=") if holder(it.target) is variable]
            if "abs" in function.index
            else []
        )
        return any(
            _may_be_magnitude(it, function, depth - 1)
            for it in filter(None, [variable.init, *sources[:4]])
        )
    if type(expr) is n.Binary and expr.op in ("+", "*", "/", ">>") and depth:
        return any(_may_be_magnitude(it, function, depth - 1) for it in (expr.left, expr.right))
    return False


def _is_magnitude(term: Term) -> bool:
    """Whether a term is unsigned only because it comes from `abs`."""
    if type(term) is tm.Sum:
        return min(term.factors) > 0 and any(map(_is_magnitude, term.args))
    if type(term) in (tm.Lanes, tm.Product, tm.Div, tm.Min, tm.Max):
        return any(map(_is_magnitude, term.args))
    return type(term) is tm.Abs


UNSIGNED_ARITHMETIC = Watch(
    ("-", "unary -", "+", "*", "/", "%", *_ORDERINGS),
    _unsigned_operands,
    lambda node, values: any(map(_is_magnitude, values)),
)


@rule("abs-is-unsigned", UNSIGNED_ARITHMETIC)
def abs_is_unsigned(operation: Operation, ctx: Context) -> Iterator[Problem]:
    node, terms = operation.node, [next(lanes_of(value)) for value in operation.values]
    written = [n.as_written(operand) for operand in node.children()]
    magnitudes = [
        operand
        for operand, term in zip(written, terms, strict=True)
        if _is_magnitude(term) and not getattr(operand.type.scalar, "signed", True)
    ]
    if not magnitudes or not _goes_negative(ctx.trace, operation, terms):
        return
    direct = node.op in ("/", "%", *_ORDERINGS)
    is_offset = node.op in ("+", "-") and isinstance(terms[-1], Const)
    if shown := node if direct else _shows_sign(node, is_offset, ctx):
        what = "a negative operand" if direct else "a negative result"
        message = (
            f"`{ctx.stream.text(magnitudes[0])}` is `{magnitudes[0].type}`, because `abs` is "
            f"unsigned in OpenCL C, so {what} of this `{node.op}` becomes a huge number"
        )
        is_elsewhere = ctx.stream.span(shown)[:2] != ctx.stream.span(node)[:2]
        help = "convert the result of `abs` to a signed type first"
        yield Problem(node, message, help, [(shown, "which matters here")] * is_elsewhere)


def _goes_negative(trace: Trace, operation: Operation, terms: list[Term]) -> bool:
    """Whether the operation has a negative operand or result, as its author sees it."""
    node, at = operation.node, operation.at
    ranges = Ranges.at(trace, at)
    if not ranges.is_possible or len(terms) == 1:
        return ranges.is_possible
    magnitude, other = terms[::-1] if _is_magnitude(terms[1]) else terms
    exact = (
        al.add(terms[0], terms[1], -1 if node.op == "-" else 1) if node.op in ("-", "+") else other
    )
    if ranges.of(exact)[0] >= 0:
        return False
    if outside(trace, at, node, exact, (0, tm.INF), Allow(data=True)):
        return True
    if node.op == "-" or (node.op == "+" and isinstance(other, Const)):
        # Data can be as large as it likes; but `max(abs(a), abs(b)) - abs(a)` is never negative.
        is_apart = (
            subjects(trace, other).isdisjoint(subjects(trace, magnitude)) or type(other) is tm.Abs
        )
        is_small = ranges.of(magnitude)[1] <= t.UCHAR.max and not isinstance(other, Const)
        is_free = is_data(trace, magnitude) and not is_tested(trace, at, magnitude)
        return is_apart and is_free and not is_small
    if type(magnitude) is tm.Abs and magnitude.args[0] is other:  # as in `x / abs(x)`
        return node.op not in _ORDERINGS
    # A threshold or a count is signed without ever being negative; data that is divided is not.
    return node.op in ("/", "%") and other is terms[0] and type(other) is tm.Load


def _shows_sign(node: n.Expr, is_offset: bool, ctx: Context) -> n.Node | None:
    """A use at which a wrapped result differs from a negative one. Back in an `int` it does not."""
    own = node.type.scalar
    assert own

    def passes(above: n.Node, child: n.Node) -> bool:
        """What is added later may bring the sum back above zero, so a sum does not pass it on."""
        if type(above) is n.Conditional:
            return child is not above.condition
        same = getattr(above, "type", t.VOID).scalar is own
        return same and (type(above) is n.Swizzle or getattr(above, "op", "") == "*")

    for above, child in uses(node, ctx.definition, ctx.parent, passes):
        to = getattr(above, "type", t.VOID).scalar
        name = above.name if type(above) is n.Call and above.callee is None else ""
        if to and (type(above) is n.Cast or name.startswith("convert_")):
            if to.is_float or to.size > own.size or "_sat" in name:
                return above
        elif name in ("min", "max", "clamp"):
            return above
        elif type(above) is n.Binary and above.op in ("/", "%", ">>", *_ORDERINGS):
            other = above.right if above.left is child else above.left
            # `abs(x) - low < width` is a known way to test both ends of a range at once.
            if above.op not in _ORDERINGS or other.value == 0 or not is_offset:
                return above
    return None
