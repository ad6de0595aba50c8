"""Operands for which an operator or a built-in function does not do what it seems to."""

from clcheck.analysis.values.arithmetic import rough
from clcheck.analysis.values.builtins import MOST_GLOBAL, sizes
from clcheck.analysis.values.frames import Frame
from clcheck.analysis.values.ranges import ranges_at
from clcheck.analysis.values.sites import operands_of, shift_width
from clcheck.analysis.values.terms import Term, subjects
from clcheck.analysis.values.uses import uses
from clcheck.analysis.values.witness import Allow, find, is_free, is_reached, outside
from clcheck.checks.judges.bounds import Verdicts
from clcheck.checks.registry import Context
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.syntax.problems import Problem

_ORDERINGS = ("<", "<=", ">", ">=")


def shift(node: n.Binary | n.Assign, frame: Frame, ctx: Context) -> Verdicts:
    (value, count), width = operands_of(node), shift_width(node)
    low, high = rough(count, ctx.unit)
    if (low >= 0 and high < width) or t.scalar_of(node.type) is None:
        return
    for term in frame.lanes(count):
        found = outside(frame, node, term, (0, width - 1), Allow(data=True))
        if found and not _wraps_on_purpose(node, term, width, frame, ctx):
            effect = found.value % width
            message = (
                f"a shift of `{value.type}` takes its count modulo {width}, so this shifts by "
                f"{effect}, not by {found.value}{',' * bool(found.when)}{found.when}"
            )
            help = f"keep the count between 0 and {width - 1}"
            if found.value >= width and width < 64:
                help = f"convert the value to a wider type before the shift, or {help}"
            yield "shift-count-wraps", Problem(node, message, help)
            return


def _wraps_on_purpose(node: n.Expr, count: Term, width: int, frame: Frame, ctx: Context) -> bool:
    """In a rotation, and for bit `i` of a set whose word is `i / 32`."""
    above = ctx.parent(node)
    if type(above) is n.Binary and above.op == "|" and type(node) is n.Binary:
        other = above.right if above.left is node else above.left
        if type(other) is n.Binary and {node.op, other.op} == {"<<", ">>"}:
            if ctx.stream.text(node.left) == ctx.stream.text(other.left):
                return True
    words = [it for it in frame.function.find("/") if it.right.value == width]
    words += [it for it in frame.function.find(">>") if it.right.value == width.bit_length() - 1]
    return count.value is None and any(frame.term(word.left) is count for word in words)


def division(node: n.Binary | n.Assign, frame: Frame, ctx: Context) -> Verdicts:
    divisor = operands_of(node)[1]
    for term in frame.lanes(divisor):
        if term.range[0] <= 0 <= term.range[1] and term.op not in ("input", "unknown", "load"):
            if found := find(frame, node, term, lambda value: value == 0, Allow(strict=True)):
                message = f"the divisor is 0{found.when}"
                message += ", and an integer division by 0 gives an unspecified value"
                yield "division-by-zero", Problem(node, message, "test the divisor first")
                return


def narrow_multiplication(call: n.Call, frame: Frame, ctx: Context) -> Verdicts:
    scalar = t.scalar_of(call.type)
    allowed = (-(1 << 23), (1 << 23) - 1) if scalar and scalar.signed else (0, (1 << 24) - 1)
    for factor in call.arguments[:2]:
        for term in frame.lanes(factor):
            if term.op == "input" or (term.op == "id" and term.range[1] == MOST_GLOBAL - 1):
                continue  # a width or a row, of which nothing is known
            if found := outside(frame, call, term, allowed, Allow(data=True)):
                verb = "is" if found.certain else "can be"
                message = (
                    f"a factor {verb} {found.value}{found.when}, but "
                    f"`{call.name}` is only defined from {allowed[0]} to {allowed[1]}"
                )
                yield "mul24-out-of-range", Problem(call, message, "multiply with `*`")
                return


def unsigned_abs(node: n.Binary | n.Unary, frame: Frame, ctx: Context) -> Verdicts:
    operands = [node.operand] if isinstance(node, n.Unary) else [node.left, node.right]
    magnitudes = [it for it in operands if _is_magnitude(frame.term(it))]
    if not magnitudes or not _goes_negative(node, operands, frame):
        return
    direct = node.op in ("/", "%", *_ORDERINGS)
    shown = node if direct else _shows_sign(node, frame, ctx)
    if shown:
        what = "a negative operand" if direct else "a negative result"
        message = (
            f"`{ctx.stream.text(magnitudes[0])}` is `{magnitudes[0].type}`, because `abs` is "
            f"unsigned in OpenCL C, so {what} of this `{node.op}` becomes a huge number"
        )
        notes = [(shown, "which matters here")]
        if ctx.stream.span(shown)[:2] == ctx.stream.span(node)[:2]:
            notes = []
        help = "convert the result of `abs` to a signed type first"
        yield "abs-is-unsigned", Problem(node, message, help, notes)


def _is_magnitude(term: Term) -> bool:
    """Whether a term is unsigned only because it comes from `abs`."""
    if term.op in ("+", "*", "/", ">>", "min", "max"):
        return any(_is_magnitude(arg) for arg in term.args)
    return term.op == "abs" and term.type is not None and not term.type.signed


def _goes_negative(node: n.Binary | n.Unary, operands: list[n.Expr], frame: Frame) -> bool:
    """Whether the operation has a negative operand or result, as its author sees it."""
    world = frame.world
    terms = [frame.value(n.as_written(operand)) for operand in operands]
    if isinstance(node, n.Unary):
        return ranges_at(frame, node) is not None
    if node.op in ("-", "+"):
        exact = world.make(node.op, None, *terms)
    else:
        exact = terms[_is_magnitude(terms[0])]
    ranges = ranges_at(frame, node)
    if ranges is None or ranges.of(exact)[0] >= 0:
        return False
    if outside(frame, node, exact, (0, 1 << 64), Allow(data=True)):
        return True
    magnitude, other = terms[::-1] if _is_magnitude(terms[1]) else terms
    if node.op == "-" and magnitude is terms[1]:
        # Data can be as large as it likes; but `max(abs(a), abs(b)) - abs(a)` is never negative.
        apart = subjects(other).isdisjoint(subjects(magnitude)) or other.op == "abs"
        large = other.value is not None or ranges.of(magnitude)[1] > 255
        return apart and large and is_free(frame, node, magnitude)
    if node.op == "-" or (node.op == "+" and other.value is not None):
        apart = subjects(other).isdisjoint(subjects(magnitude)) or other.op == "load"
        return apart and is_free(frame, node, magnitude)
    if magnitude.op == "abs" and magnitude.args[0] is other:  # as in `x / abs(x)`
        return node.op not in _ORDERINGS
    # A threshold or a count is signed without ever being negative; data that is divided is not.
    return node.op in ("/", "%") and other is terms[0] and other.op == "load"


def _shows_sign(node: n.Expr, frame: Frame, ctx: Context) -> n.Node | None:
    """A use at which a wrapped result differs from a negative one. Back in an `int` it does not."""
    own = t.scalar_of(node.type)
    assert own

    def passes(above: n.Node, child: n.Node) -> bool:
        if type(above) is n.Conditional:
            return child is not above.condition
        same = t.scalar_of(getattr(above, "type", t.VOID)) is own
        return same and (type(above) is n.Swizzle or getattr(above, "op", "") in ("*", "-", "+"))

    for above, child in uses(node, frame.function, ctx.parent, passes):
        # What is added later may bring the sum back above zero.
        if child is not node and not _stays_negative(child, frame.term(node), frame):
            continue
        to = t.scalar_of(getattr(above, "type", t.VOID))
        name = above.name if type(above) is n.Call and above.callee is None else ""
        if to and (type(above) is n.Cast or name.startswith("convert_")):
            if to.is_float or to.size > own.size or "_sat" in name:
                return above
        elif name in ("min", "max", "clamp"):
            return above
        elif type(above) is n.Binary and above.op in ("/", "%", ">>", *_ORDERINGS):
            other = above.right if above.left is child else above.left
            # `abs(x) - low < width` is a known way to test both ends of a range at once.
            if above.op not in _ORDERINGS or other.value == 0 or not _is_offset(frame.term(node)):
                return above
    return None


def _is_offset(term: Term) -> bool:
    return term.op == "+" and term.args[1].value is not None


def _stays_negative(carrier: n.Node, wrapped: Term, frame: Frame) -> bool:
    assert isinstance(carrier, n.Expr)
    stack = [frame.term(carrier)]
    for term in stack:
        if term is wrapped:
            return True
        if term.op in ("*", "?:"):
            stack += term.args
    return False


def domain(call: n.Call, frame: Frame, ctx: Context) -> Verdicts:
    lanes = call.type.length if type(call.type) is t.Vector else 1
    arguments = call.arguments
    if call.name == "clamp" and arguments[0].value is None:
        arguments = arguments[1:]
    elif call.name == "mix":
        arguments = arguments[2:]
    # Only constants decide this, so a lane is worked out only if a caller could supply them.
    for lane in range(lanes):
        values: list[float | None] = []
        for argument in arguments:
            if not _may_be_constant(argument):
                values.append(None)
            else:
                values.append(frame.value(argument, lane).value)
        if values.count(None) == len(values):
            return
        broken = _broken_promise(call.name, values, frame)
        if broken and is_reached(frame, call):
            yield (
                "undefined-argument",
                Problem(call, f"`{call.name}` is undefined {broken[0]}", broken[1]),
            )
            return


def _may_be_constant(expr: n.Expr) -> bool:
    while isinstance(expr, n.Cast | n.Unary):
        expr = expr.operand
    return expr.value is not None or isinstance(expr, n.Name | n.VectorLiteral)


def _broken_promise(name: str, values: list[float | None], frame: Frame) -> tuple[str, str] | None:
    """For which arguments a function is undefined, if these are such; and the remedy."""
    first = values[0]
    if name == "clamp":
        low, high = values[-2:]
        if low is not None and high is not None and low > high:
            return f"when its minimum, {low:g}, is above its maximum, {high:g}", "exchange the two"
    elif name == "smoothstep":
        if first is not None and values[1] is not None and first >= values[1]:
            return (
                f"unless its first edge, {first:g}, is below its second, {values[1]:g}",
                "for a falling step, exchange the edges and subtract the result from 1",
            )
    elif name == "mix":
        if first is not None and not 0 <= first <= 1:
            return f"for a weight of {first:g}, outside 0 to 1", "write `x + (y - x) * a`"
    elif name.endswith("powr"):
        if first is not None and first < 0:
            return f"for a negative base, and this is {first:g}", "call `pow` or `pown`"
    elif name.startswith("half_"):
        if first is not None and abs(first) > 1 << 16:
            return f"beyond 65536, and this is {first:g}", f"call `{name[5:]}`"
    elif name == "work_group_broadcast":
        for dimension, wanted in enumerate(values[1:]):
            size = sizes(frame.world, dimension)[0]
            if wanted is not None and size and wanted >= size:
                return f"for work-item {wanted} in a group of {size}", "name one of the group"
    elif values[3] == 0:
        return "for a stride of 0", "give the distance between elements, which is at least 1"
    return None
