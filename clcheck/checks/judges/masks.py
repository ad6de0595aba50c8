"""In a vector, true is -1, and only the top bit of a lane is tested."""

from clcheck.analysis.values.arithmetic import TRUTHS
from clcheck.analysis.values.frames import Frame
from clcheck.analysis.values.ranges import ranges_at
from clcheck.analysis.values.sites import MASK_ARGUMENTS, may_be_mask, operands_of
from clcheck.analysis.values.terms import Term
from clcheck.analysis.values.uses import uses
from clcheck.checks.judges.bounds import Verdicts
from clcheck.checks.registry import Context
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.syntax.problems import Problem

_SUMS = ("+", "+=", "atomic_add", "atom_add")


def as_number(node: n.Binary | n.Assign | n.Call, frame: Frame, ctx: Context) -> Verdicts:
    operands = node.arguments if isinstance(node, n.Call) else operands_of(node)
    for position in MASK_ARGUMENTS[node.name] if isinstance(node, n.Call) else (1, 0):
        mask = _mask(operands[position], frame)
        if mask is None or ranges_at(frame, node) is None:
            continue
        if effect := _effect(node, mask, position, operands[position == 0], frame, ctx):
            message = f"a true vector comparison is -1 in each lane, not 1, so {effect}"
            notes = [(mask.data, "the comparison is here")]
            if ctx.stream.span(mask.data)[:2] == ctx.stream.span(node)[:2]:
                notes = []
            help = "negate the comparison, mask it with `& 1`, or choose with `select`"
            yield "vector-true-is-minus-one", Problem(node, message, help, notes)
        return


def _mask(expr: n.Expr, frame: Frame) -> Term | None:
    """The comparison that an operand is, in whatever type it has been put."""
    if not may_be_mask(expr, frame.function):
        return None
    term = _uncast(frame.value(expr))
    return term if term.op == "mask" else None


def _uncast(term: Term) -> Term:
    while term.op == "cast":
        term = term.args[0]
    return term


def _effect(
    node: n.Binary | n.Assign | n.Call,
    mask: Term,
    position: int,
    other: n.Expr,
    frame: Frame,
    ctx: Context,
) -> str | None:
    """What goes wrong; None if the code shows that its author knows of the -1."""
    op = node.name if isinstance(node, n.Call) else node.op
    term = _uncast(frame.term(other))
    if op == "mix":
        return "this weight is -1"
    if op in ("==", "!="):
        return "it never equals 1" if term.value == 1 else None
    if op == "<<":  # a long shift moves the mask to the sign bit, on purpose
        packed = position == 0 and term.value in range(1, 7) and _is_packed(node, ctx)
        return "this sets all the higher bits too" if packed else None
    if op[0] in "<>":
        above = (op[0] == ">") == (position == 0)
        wrong = term.value == (1 if op.endswith("=") == above else 0)
        return "this test has the same result for true and false" if wrong else None
    if op == "-":
        if position == 1 and _is_sign(term, mask):
            return "this is the opposite of the sign"
        return "this is 2 where it is true" if position == 1 and term.value == 1 else None
    if op in _SUMS:
        # `1 + mask` is its opposite as 0 or 1, and `i + (i > x)` rounds down.
        test = mask.args[0]
        if term.value == 1 or (test.op in ("<", "<=") and _uncast(test.args[1]) is term):
            return None
    elif term.op == "mask" or _is_negative(term):
        return None
    if _is_made_up_for(node, term.value is not None and op not in _SUMS, frame, ctx):
        return None
    return "this subtracts 1" if op in _SUMS else "this product has the wrong sign"


def _is_packed(shift: n.Expr, ctx: Context) -> bool:
    return getattr(ctx.parent(shift), "op", None) in ("|", "|=", "+", "+=")


def _is_sign(left: Term, right: Term) -> bool:
    """Whether these are the two sides of `(x > 0) - (x < 0)`."""
    if left.op != "mask" or not left.args[0].op == right.args[0].op == "<":
        return False
    zero, value = left.args[0].args
    return zero.value == 0 and right.args[0].args == (value, zero)


def _is_negative(term: Term) -> bool:
    return (term.value or 0) < 0 or (term.op == "-" and term.args[0].value == 0)


def _is_made_up_for(node: n.Expr, scaled: bool, frame: Frame, ctx: Context) -> bool:
    """Whether the result is negated later, or is a step down from a constant: `1 + 2 * mask`."""
    above = ctx.parent(node)
    if scaled and type(above) is n.Binary and above.op == "+":
        if any(frame.term(side).value is not None for side in (above.left, above.right)):
            return True

    def passes(above: n.Node, child: n.Node) -> bool:
        if isinstance(above, n.Binary | n.Assign):
            negates = any(_is_negative(frame.term(side)) for side in operands_of(above))
            return above.op in _SUMS or (above.op in ("*", "/") and not negates)
        if type(above) is n.Call:
            return above.name.startswith("convert_") or above.name == "dot"
        return isinstance(above, n.Cast | n.Swizzle)

    start = node.target if isinstance(node, n.Assign) else node
    for user, child in uses(start, frame.function, ctx.parent, passes):
        if isinstance(user, n.Binary | n.Assign):
            if user.op in ("*", "/") or (user.op in ("-", "-=") and operands_of(user)[1] is child):
                return True
        elif getattr(user, "op", None) == "-" or getattr(user, "name", None) in ("abs", "fabs"):
            return True
    return False


def top_bit(node: n.Call | n.Conditional, frame: Frame, ctx: Context) -> Verdicts:
    name, test = (
        (node.name, node.arguments[-1]) if isinstance(node, n.Call) else ("?:", node.condition)
    )
    scalar = t.scalar_of(test.type)
    if scalar is None or scalar.is_float or (name == "select" and type(test.type) is not t.Vector):
        return
    if name == "bitselect":
        yield from _lowest_bit(node, test, frame, ctx)
        return
    top, largest = 1 << 8 * scalar.size - 1, 0
    for lane in range(test.type.length if type(test.type) is t.Vector else 1):
        term = frame.value(test, lane)
        low, high = term.range
        if (low < 0 and not (term.op == "%" and high == 1)) or high >= top:
            return
        largest = max(largest, high)
    # A helper may test signs, and happen to be given only positive numbers.
    if largest == 0 or (frame.caller and largest > 1) or ranges_at(frame, node) is None:
        return
    result = {
        "select": "it always picks its first operand",
        "?:": "it always picks its last operand",
    }
    message = (
        f"`{name}` tests the top bit of each lane, and a true `{ctx.stream.text(test)}` "
        "does not set it, so " + result.get(name, "it is always false")
    )
    help = "compare the vector with `!= 0`, which sets every bit of a true lane"
    if type(test.type) is not t.Vector:
        help = "test a scalar as it is"
    elif type(n.as_written(test)) is n.VectorLiteral:
        help = "write true as -1"
    yield "mask-top-bit", Problem(node, message, help)


def _lowest_bit(node: n.Expr, test: n.Expr, frame: Frame, ctx: Context) -> Verdicts:
    source = n.as_written(test)
    # Ciphers pass whole words to `bitselect`, and those are not worth working out.
    if type(source) is n.Name and type(source.symbol) is n.Variable and source.symbol.init:
        source = n.as_written(source.symbol.init)
    while type(source) is n.Cast or (type(source) is n.VectorLiteral and len(source.items) == 1):
        source = source.children()[0]  # type: ignore[assignment]
    if type(source) is n.Binary and source.type is t.INT and source.op in (">", ">=", *TRUTHS):
        if frame.term(test).op in TRUTHS:
            message = "`bitselect` chooses bit by bit, and a scalar comparison sets only the lowest"
            yield "mask-top-bit", Problem(node, message, "choose with `select` or `?:`")
