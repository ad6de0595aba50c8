"""In a vector, true is -1, and only the top bit of a lane is tested."""

from collections.abc import Iterator, Sequence

from clcheck.analysis.usage import holder, operands_of
from clcheck.analysis.uses import uses
from clcheck.analysis.witness import lanes_of
from clcheck.checks.registry import Context, rule
from clcheck.ir.builtins import PREDICATES
from clcheck.ir.instructions import Watch
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.symbolic import operators
from clcheck.symbolic import terms as tm
from clcheck.symbolic.ranges import Ranges
from clcheck.symbolic.terms import Term
from clcheck.symbolic.trace import Operation
from clcheck.syntax.problems import Problem

_SUMS = ("+", "+=", "atomic_add", "atom_add")
_SHUFFLES = ("shuffle", "shuffle2")
_TESTS = frozenset({"<", "<=", ">", ">=", "==", "!=", "unary !", "&&", "||", *PREDICATES})
_NUMBER_USES = ("+", "+=", "-", "*", "*=", "<<", "==", "!=", ">", ">=", "<", "<=")
_MASK_ARGUMENTS = {  # the positions at which a built-in function takes a mask for a number
    **dict.fromkeys(("dot", "mad", "fma", "mul24", "mad24"), (0, 1)),
    "mix": (2,),
    "atomic_add": (1,),
    "atom_add": (1,),
}


def _has_masks(function: n.Function) -> bool:
    """Whether it makes a vector of signed integers by a comparison, or may be handed one."""
    if _has_masks not in function.facts:
        tests = [node for key in _TESTS & function.index.keys() for node in function.index[key]]
        given: list[n.Variable | n.Call] = [*function.parameters, *function.callees.values()]
        made = any(type(node.type) is t.Vector for node in tests)
        function.facts[_has_masks] = made or any(_is_mask_type(it.type) for it in given)
    return bool(function.facts[_has_masks])


def _may_be_mask(expr: n.Expr, function: n.Function, depth: int = 4) -> bool:
    """Whether a value is, or was converted from, a vector that a comparison could have made."""
    while not _is_mask_type(expr.type):
        if type(expr) is n.Cast:
            expr = expr.operand
        elif type(expr) is n.Swizzle:
            expr = expr.base
        elif type(expr) is n.Call and expr.name.startswith(("convert_", "as_")) and expr.arguments:
            expr = expr.arguments[0]
        elif type(expr) is n.Name and depth and (init := getattr(expr.symbol, "init", None)):
            expr, depth = init, depth - 1
        elif type(expr) is n.Name:
            return expr.symbol in _given_conversions(function)
        else:
            return type(expr) is n.Call and expr.callee is not None and type(expr.type) is t.Vector
    return True


def _given_conversions(function: n.Function) -> set[n.Symbol | None]:
    if "given conversions" not in function.facts:
        function.facts["given conversions"] = {
            holder(it.target)
            for it in function.find("=")
            if type(it.source) is n.Call and it.source.name.startswith("convert_")
        }
    found: set[n.Symbol | None] = function.facts["given conversions"]
    return found


def _is_mask_type(of: t.Type) -> bool:
    return type(of) is t.Vector and of.element.is_integer and of.element.signed


def _operands(node: n.Binary | n.Assign | n.Call) -> Sequence[n.Expr]:
    return node.arguments if isinstance(node, n.Call) else operands_of(node)


def _mask_operands(node: n.Binary | n.Assign | n.Call, function: n.Function) -> Sequence[n.Expr]:
    if _has_masks(function) and any(_may_be_mask(it, function) for it in _operands(node)):
        return _operands(node)
    return ()


def _first_lane(value: Term) -> Term:
    """Without the conversions around it."""
    lane = next(lanes_of(value))
    while type(lane) is tm.Wrap or (isinstance(lane, tm.Apply) and lane.name == "float"):
        lane = lane.args[0]
    return lane


MASKS_AS_NUMBERS = Watch(
    (*_NUMBER_USES, *_MASK_ARGUMENTS),
    _mask_operands,
    lambda node, values: any(type(_first_lane(it)) in (tm.LaneMask, tm.Argument) for it in values),
)


@rule("vector-true-is-minus-one", MASKS_AS_NUMBERS)
def vector_true_is_minus_one(operation: Operation, ctx: Context) -> Iterator[Problem]:
    node, lanes = operation.node, [_first_lane(value) for value in operation.values]
    for position in _MASK_ARGUMENTS[node.name] if isinstance(node, n.Call) else (1, 0):
        mask = lanes[position]
        if isinstance(mask, tm.LaneMask) and Ranges.at(ctx.trace, operation.at).is_possible:
            if effect := _effect(node, mask, position, lanes[position == 0], ctx):
                message = f"a true vector comparison is -1 in each lane, not 1, so {effect}"
                is_elsewhere = ctx.stream.span(mask.node)[:2] != ctx.stream.span(node)[:2]
                help = "negate the comparison, mask it with `& 1`, or choose with `select`"
                yield Problem(
                    node, message, help, [(mask.node, "the comparison is here")] * is_elsewhere
                )
            return


def _effect(
    node: n.Binary | n.Assign | n.Call, mask: tm.LaneMask, position: int, term: Term, ctx: Context
) -> str | None:
    """The wrong result, in words; None if the code already allows for true being -1."""
    op = node.name if isinstance(node, n.Call) else node.op
    other = _operands(node)[position == 0]
    value = _constant(other)
    if op == "mix":
        return "this weight is -1"
    if op in ("==", "!="):
        return "it never equals 1" if value == 1 else None
    if op == "<<":  # a long shift moves the mask to the sign bit, on purpose
        packed = position == 0 and value in range(1, 7) and _is_packed(node, ctx)
        return "this sets all the higher bits too" if packed else None
    if op[0] in "<>":
        above = (op[0] == ">") == (position == 0)
        wrong = value == (1 if op.endswith("=") == above else 0)
        return "this test has the same result for true and false" if wrong else None
    if op == "-":
        if position == 1 and _is_sign(term, mask, ctx):
            return "this is the opposite of the sign"
        return "this is 2 where it is true" if position == 1 and value == 1 else None
    if op in _SUMS:
        # `1 + mask` is its opposite as 0 or 1, and `i + (i > x)` rounds down.
        if value == 1 or _is_compared(other, mask.node, ctx):
            return None
    elif type(term) is tm.LaneMask or _is_negative(other):
        return None
    if _is_made_up_for(node, value is not None and op not in _SUMS, ctx):
        return None
    return "this subtracts 1" if op in _SUMS else "this product has the wrong sign"


def _is_packed(shift: n.Expr, ctx: Context) -> bool:
    return getattr(ctx.parent(shift), "op", None) in ("|", "|=", "+", "+=")


def _is_compared(operand: n.Expr, comparison: n.Node, ctx: Context) -> bool:
    """Whether the operand is on the greater side of the comparison."""
    if not isinstance(comparison, n.Binary) or comparison.op[0] not in "<>":
        return False
    greater = comparison.left if comparison.op[0] == ">" else comparison.right
    while type(greater) is n.Call and greater.name.startswith("convert_"):
        greater = greater.arguments[0]
    return ctx.stream.text(greater) == ctx.stream.text(operand)


def _is_sign(left: Term, right: tm.LaneMask, ctx: Context) -> bool:
    """Whether these are the two sides of `(x > 0) - (x < 0)`."""
    above, below = getattr(left, "node", None), right.node
    if type(above) is not n.Binary or type(below) is not n.Binary:
        return False
    is_same = ctx.stream.text(above.left) == ctx.stream.text(below.left)
    return is_same and (above.op, below.op) == (">", "<") and _constant(above.right) == 0


def _constant(expr: n.Expr) -> float | None:
    while (
        expr.value is None and type(expr) in (n.Cast, n.VectorLiteral) and len(expr.children()) == 1
    ):
        expr = expr.children()[0]  # type: ignore[assignment]
    value: float | None = expr.value
    return value


def _is_negative(expr: n.Expr) -> bool:
    return (_constant(expr) or 0) < 0 or (
        type(it := n.as_written(expr)) is n.Unary and it.op == "-"
    )


def _is_made_up_for(node: n.Expr, scaled: bool, ctx: Context) -> bool:
    """Whether the code compensates for the -1: it negates the result, or has `1 + 2 * mask`."""
    above = ctx.parent(node)
    if scaled and type(above) is n.Binary and above.op == "+":
        if any(_constant(side) is not None for side in (above.left, above.right)):
            return True

    def passes(above: n.Node, child: n.Node) -> bool:
        if isinstance(above, n.Binary | n.Assign):
            negates = any(_is_negative(side) for side in operands_of(above))
            return above.op in _SUMS or (above.op in ("*", "/") and not negates)
        if type(above) is n.Call:
            return above.name.startswith(("convert_", "as_")) or above.name == "dot"
        return isinstance(above, n.Cast | n.Swizzle)

    start = node.target if isinstance(node, n.Assign) else node
    users = list(uses(start, ctx.definition, ctx.parent, passes))
    if users and getattr(node, "op", "") in ("*", "*=") and all(_is_test(*it) for it in users):
        return True  # a product of masks serves as their `&&`
    for user, child in users:
        if type(user) is n.Call and user.name in _SHUFFLES and user.arguments[-1] is child:
            return True  # sorting networks count down from a lane's number, on purpose
        if isinstance(user, n.Binary | n.Assign):
            if user.op in ("*", "/") or (user.op in ("-", "-=") and operands_of(user)[1] is child):
                return True
        elif getattr(user, "op", None) == "-" or getattr(user, "name", None) in ("abs", "fabs"):
            return True
    return False


def _is_test(user: n.Node | None, child: n.Node) -> bool:
    """Whether -1 and 1 would mean the same, true, to the node that uses a value."""
    if isinstance(user, n.Binary) and user.op in ("==", "!="):
        return any(_constant(side) == 0 for side in (user.left, user.right))
    return getattr(user, "op", "") in ("&&", "||", "!") or getattr(user, "condition", None) is child


def _tested(node: n.Call | n.Conditional, function: n.Function) -> Sequence[n.Expr]:
    """What is tested for its top bit, unless it is a vector comparison, which sets every bit."""
    test = node.arguments[-1] if isinstance(node, n.Call) else node.condition
    name, scalar = getattr(node, "name", "?:"), test.type.scalar
    is_vector = type(test.type) is t.Vector
    if scalar is None or scalar.is_float or (is_vector and getattr(test, "op", None) in _TESTS):
        return ()
    if name == "bitselect":
        return (test,) if _is_scalar_comparison(test) else ()
    return (test,) if is_vector or name in ("any", "all") else ()


def _is_scalar_comparison(test: n.Expr) -> bool:
    source = n.as_written(test)
    if type(source) is n.Name and type(source.symbol) is n.Variable and source.symbol.init:
        source = n.as_written(source.symbol.init)
    while type(source) is n.Cast or (type(source) is n.VectorLiteral and len(source.items) == 1):
        source = source.children()[0]  # type: ignore[assignment]
    return type(source) is n.Binary and source.type is t.INT and source.op in _TESTS


@rule("mask-top-bit", Watch(("select", "bitselect", "any", "all", n.Conditional), _tested))
def mask_top_bit(operation: Operation, ctx: Context) -> Iterator[Problem]:
    node, (value,) = operation.node, operation.values
    test = node.arguments[-1] if isinstance(node, n.Call) else node.condition
    name, scalar = getattr(node, "name", "?:"), test.type.scalar
    assert scalar
    if name == "bitselect":
        if isinstance(next(lanes_of(value)), tm.Condition):
            message = "`bitselect` chooses bit by bit, and a scalar comparison sets only the lowest"
            yield Problem(node, message, "choose with `select` or `?:`")
        return
    top, largest = 1 << 8 * scalar.size - 1, 0
    for lane in operators.lanes(value, test.type):
        if isinstance(lane, tm.Apply) and lane.name == "trunc" and lane.args[0].args:
            lane = _first_lane(lane.args[0])
        low, high = Ranges().of(lane)
        if (low < 0 and not (type(lane) is tm.Remainder and high == 1)) or high >= top:
            return
        largest = max(largest, high)
    # A helper may test signs, and happen to be given only positive numbers.
    if not largest or (operation.at.calls and largest > 1):
        return
    if not Ranges.at(ctx.trace, operation.at).is_possible:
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
    yield Problem(node, message, help)
