"""Expressions that are valid C, but hardly what their author meant."""

from collections.abc import Iterator

from clcheck.analysis.usage import COMPARISONS, is_pure, statements_of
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
    If,
    Increment,
    Index,
    Loop,
    Name,
    Node,
    TypeQuery,
    Unary,
    Variable,
    as_written,
)
from clcheck.syntax.problems import Problem


@rule("assignment-as-condition", Function)
def assignment_as_condition(function: Function, ctx: Context) -> Iterator[Problem]:
    for key in (If, Loop, Conditional):
        for node in function.find(key):
            assign = node.condition and as_written(node.condition)
            if type(assign) is not Assign or assign.op != "=":
                continue
            source = as_written(assign.source)
            constant = source.value is not None
            # Parentheses are how C programmers say that they mean it, but `?:` needs them anyway.
            if ctx.in_parentheses(assign) and not (key is Conditional and constant):
                continue
            sign = assign.target.end + 1
            fixable = ctx.stream.token(sign) == "=" and type(source) not in (Binary, Conditional)
            yield Problem(
                assign,
                f"this condition assigns to `{ctx.stream.text(assign.target)}`",
                "write `==`, or put the assignment in a second pair of parentheses",
                fix=ctx.fix("compare instead", (sign, "=="), safe=False) if fixable else None,
                # `while (x = next())` is more likely meant.
                severity="note"
                if key is Loop and not constant and type(source) is not Name
                else None,
            )


def _is_truth(expr: Expr) -> bool:
    """Whether an expression is spelt or typed as a truth value."""
    expr = as_written(expr)
    if type(expr) is Binary and expr.op in ("&", "|", "^"):
        return _is_truth(expr.right) and _is_truth(expr.left)
    if type(expr) is Call and expr.callee is None:
        return expr.name.startswith("is") or expr.name in ("any", "all", "signbit")
    if isinstance(expr, Binary | Unary):
        return expr.op in (*COMPARISONS, "&&", "||", "!")
    return expr.type is t.BOOL


def _bare(expr: Expr, ops: tuple[str, ...], ctx: Context) -> Binary | Unary | None:
    """An operand that is one of these operations, with no parentheses around it."""
    expr = as_written(expr)
    if isinstance(expr, Binary | Unary) and expr.op in ops and not ctx.in_parentheses(expr):
        return expr
    return None


@rule("suspicious-precedence", Function)
def suspicious_precedence(function: Function, ctx: Context) -> Iterator[Problem]:
    text = ctx.stream.text
    # `x & 1 == 0` parses as `x & (1 == 0)`, so the search starts at the bitwise operator.
    mixed = [
        node
        for op in ("&", "|", "^")
        for node in function.find(op)
        if node.right.type is t.INT or node.left.type is t.INT or _hides_int(node)
    ]
    for node in mixed:
        test = _bare(node.right, COMPARISONS, ctx)
        if type(test) is Binary and _is_mask(test, node) and not _is_truth(node.left):
            grouped = f"({text(node.left)} {node.op} {text(test.left)})"
            yield Problem(
                node,
                f"`{test.op}` binds tighter than `{node.op}`, so `{text(test)}` comes first",
                f"write `{grouped} {test.op} {text(test.right)}`, or put parentheses around the "
                "comparison",
                fix=ctx.fix(
                    f"apply `{node.op}` first",
                    (node.left.start, "({}"),
                    (test.left.end, "{})"),
                    safe=False,
                ),
            )
        elif node.op == "&" and _bare(node.left, ("!",), ctx) and node.right.value not in (None, 1):
            message = f"`!` applies to `{text(as_written(node.left))[1:]}` alone, before the `&`"
            yield Problem(node, message, f"write `!({text(node)[1:]})`")
    for op in ("<", "<=", ">", ">=", "=="):
        for node in function.find(op):
            chained = ("==",) if op == "==" else ("<", "<=", ">", ">=")
            first = _bare(node.left, chained, ctx)
            if type(first) is Binary and not (op == "==" and _is_flag(node.right)):
                middle = text(first.right)
                yield Problem(
                    node,
                    f"comparisons do not chain: this compares the truth of `{text(first)}` with "
                    f"`{text(node.right)}`",
                    f"write `{text(first)} && {middle} {op} {text(node.right)}`",
                )


@rule("suspicious-precedence", Conditional)
def cast_of_condition(choice: Conditional, ctx: Context) -> Iterator[Problem]:
    cast = choice.condition
    if type(cast) is not Cast or cast.implicit or ctx.in_parentheses(cast):
        return
    # With a known type this is harmless, or else an error of its own.
    if cast.type.is_unknown and cast.type in (choice.then.type, choice.otherwise.type):
        yield Problem(
            cast,
            f"this cast applies to the condition alone, and does not build if `{cast.type}` is a "
            "floating-point type",
            "put the whole `?:` in parentheses",
        )


def _hides_int(node: Binary) -> bool:
    return type(node.right) is Cast or type(node.left) is Cast or type(node.type) is t.Vector


def _is_flag(expr: Expr) -> bool:
    return _is_truth(expr) or expr.value in (0, 1)


def _is_mask(test: Binary, node: Binary) -> bool:
    """`flag & x < y` joins two truths; `x & 1 == 0` and `x & mask != 0` test bits."""
    if test.left.value is not None and test.right.value is not None:
        return True
    return (
        test.op in ("==", "!=")
        and node.op == "&"
        and (
            test.right.value == 0
            or _same(test.left, test.right)
            or type(as_written(test.left)) is Binary
        )
    )


def _same(left: Node, right: Node) -> bool:
    """Whether two expressions are the same computation, and one with no side effect."""
    pairs = [(left, right)]
    for one, other in pairs:
        if type(one) is not type(other) or not isinstance(one, Expr):
            return False
        assert isinstance(other, Expr)
        if one.value is not None or other.value is not None:
            if one.value != other.value:
                return False
            continue
        if isinstance(one, Assign | Increment) or one.place & t.VOLATILE:
            return False
        if type(one) is Call and not is_pure(one):
            return False
        details = ("type", "op", "symbol", "field", "lanes", "name", "text", "of")
        if any(getattr(one, key, None) != getattr(other, key, None) for key in details):
            return False
        if one.type.is_unknown or len(one.children()) != len(other.children()):
            return False
        pairs += zip(one.children(), other.children(), strict=True)
    return True


@rule("duplicate-condition", Function)
def duplicate_condition(function: Function, ctx: Context) -> Iterator[Problem]:
    chained = {node.otherwise for node in function.find(If) if type(node.otherwise) is If}
    for node in function.find(If) if chained and not function.broken else ():
        if node in chained or node.otherwise not in chained:
            continue
        # `x == A` and `x == B` are no duplicates even if both macros are 1, so spellings are
        # compared too.
        earlier: dict[object, list[Expr]] = {}
        while type(node) is If:
            condition = node.condition
            if not _same(condition, condition):
                earlier.clear()  # it may change what the others read
            elif condition.value is None:
                key = tuple(part.value for part in condition.walk() if isinstance(part, Expr))
                for twin in earlier.setdefault(key, []):
                    if _same(twin, condition) and _spelt_alike(twin, condition, ctx):
                        yield Problem(
                            condition,
                            "this condition repeats an earlier one, so its branch never runs",
                            "correct one of the two, or join the branches",
                            [(twin, "it is tested here first")],
                        )
                        break
                earlier[key].append(condition)
            node = node.otherwise


def _spelt_alike(one: Expr, other: Expr, ctx: Context) -> bool:
    text = ctx.stream.text
    return text(one).replace(" ", "") == text(other).replace(" ", "")


@rule("unused-result", Function)
def unused_result(function: Function, ctx: Context) -> Iterator[Problem]:
    if function.broken:
        return
    idle = [
        node
        for node in statements_of(function)
        if type(node) is not Assign and isinstance(node, Expr) and node.type is not t.VOID
    ]
    for node in idle:
        if (problem := _wasted(node, ctx)) and not ctx.stream.macro(node.start):
            yield problem


def _wasted(node: Expr, ctx: Context) -> Problem | None:
    if type(node) is Call:
        attributes = getattr(node.callee, "attributes", ())
        if not (is_pure(node) or {"warn_unused_result", "const", "pure"} & set(attributes)):
            return None
        message = f"the result of `{node.name}` is thrown away"
        if node.callee is None and node.arguments:
            message += ", and it does not change its arguments"
        return Problem(node, message, "assign the result, or remove the call")
    if type(node) is Binary and node.op == "==" and node.left.place:
        sign = node.left.end + 1
        return Problem(
            node,
            "this compares, and throws the answer away",
            "write `=` to assign",
            fix=ctx.fix("assign instead", (sign, "="), safe=False)
            if ctx.stream.token(sign) == "==" and not node.left.place & (t.CONST | t.CONSTANT)
            else None,
        )
    if isinstance(node, Binary | Unary) and node.op not in ("&&", "||", ",") and node.value is None:
        assigns = type(node) is Binary and node.op not in COMPARISONS
        help = f"did you mean `{node.op}=`?" if assigns else "use the result, or remove it"
        return Problem(node, f"the result of this `{node.op}` is thrown away", help)
    if type(node) is Index and not node.place & t.VOLATILE:
        return Problem(node, "this element is named, but neither used nor changed", "remove it")
    return None


@rule("self-assignment", "=")
def self_assignment(assign: Assign, ctx: Context) -> Iterator[Problem]:
    if (
        type(assign.source) is type(assign.target)
        and _same(assign.target, assign.source)
        and not ctx.stream.macro(assign.target.end + 1)
    ):
        name = ctx.stream.text(assign.target)
        help = f"correct one side; to mark a variable as unused, write `(void){name}`"
        yield Problem(assign, f"`{name}` is assigned to itself", help)


@rule("sizeof-array-parameter", TypeQuery)
def sizeof_array_parameter(query: TypeQuery, ctx: Context) -> Iterator[Problem]:
    operand = query.operand
    if (
        query.op == "sizeof"
        and type(operand) is Name
        and type(operand.symbol) is Variable
        and operand.symbol.written_as
    ):
        name = operand.symbol.name
        yield Problem(
            query,
            f"this is the size of a pointer, not of the array that `{name}` is declared as",
            f"multiply `sizeof {name}[0]` by the length",
            [(operand.symbol, "an array parameter is a pointer")],
        )
