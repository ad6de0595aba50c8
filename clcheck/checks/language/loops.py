"""Loops that cannot end."""

from collections.abc import Iterator

from clcheck.analysis.usage import COMPARISONS, changed_variables, holder
from clcheck.checks.registry import Context, rule
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.syntax.problems import Problem

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_EXITS = (n.Break, n.Return, n.Goto, n.Unparsed, n.Unknown, n.Asm)
_ARITHMETIC = (n.Binary, n.Unary, n.Cast, n.Literal, n.Swizzle, n.Member)


@rule("endless-loop", n.Loop)
def endless_loop(loop: n.Loop, ctx: Context) -> Iterator[Problem]:
    test = loop.condition and n.as_written(loop.condition)
    if type(test) is not n.Binary or test.op not in COMPARISONS or test.value is not None:
        return
    step = loop.step if isinstance(loop.step, n.Assign | n.Increment) else None
    counter = step and step.target.symbol if step and type(step.target) is n.Name else None
    for side, op, limit in (
        (test.left, test.op, test.right),
        (test.right, _MIRRORED[test.op], test.left),
    ):
        if (
            step
            and counter
            and type(name := n.as_written(side)) is n.Name
            and name.symbol is counter
        ):
            reason = _why_never_reached(loop, step, counter, op, limit)
            if reason and _is_fixed(loop, test, ctx, but=step):
                yield _endless(test, reason, [(step, "this is the loop's only step")])
            return
    if _is_fixed(loop, test, ctx):
        notes = [(step, f"this changes `{ctx.stream.text(step.target)}`")] if step else []
        yield _endless(test, "nothing in the loop changes what this tests", notes)


def _endless(test: n.Expr, reason: str, notes: list[tuple[n.Assign | n.Increment, str]]) -> Problem:
    message = f"{reason}, so once the loop starts it does not end"
    return Problem(test, message, "correct the test or the step", notes)


def _why_never_reached(
    loop: n.Loop, step: n.Assign | n.Increment, counter: n.Symbol, op: str, limit: n.Expr
) -> str | None:
    name, of = counter.name, counter.type
    by = step.source.value if isinstance(step, n.Assign) else 1
    if not isinstance(of, t.Scalar) or not of.is_integer or type(by) is not int or by <= 0:
        return None
    rises, falls = step.op in ("++", "+="), step.op in ("--", "-=")
    # `for (uint i = n - 1; i < n; i--)` ends by wrapping around, also when only `n` is unsigned.
    is_signed = of.signed and getattr(limit.type, "signed", False)
    if is_signed and ((rises and op[0] == ">") or (falls and op[0] == "<")):
        return f"`{name}` moves away from its limit"
    if type(end := limit.value) is int and op[0] == "<" and end + (op == "<=") > of.max:
        return f"`{name}` is `{of}` and never passes {of.max}"
    if step.op in (">>=", "/=") and op == ">=" and end == 0 and of.signed:
        return f"`{name}` stays at 0"
    if step.op in ("<<=", "*=") and op[0] == "<" and _start(loop, counter) == 0:
        return f"`{name}` starts at 0 and stays there"
    return None


def _start(loop: n.Loop, counter: n.Symbol) -> object:
    init = loop.init
    if type(init) is n.Assign and init.op == "=" and holder(init.target) is counter:
        return init.source.value
    if type(init) is n.Declaration and counter in init.symbols and type(counter) is n.Variable:
        return counter.init and counter.init.value
    return None


def _is_fixed(loop: n.Loop, test: n.Expr, ctx: Context, but: n.Node | None = None) -> bool:
    """Whether nothing leaves a loop, and nothing in it but one step changes what it tests."""
    tested: set[n.Symbol | None] = set()
    for node in test.walk():
        if type(node) is n.Name:
            if node.value is None and (node.place & t.VOLATILE or not node.place & t.PRIVATE):
                return False
            tested.add(node.symbol)
        elif not isinstance(node, _ARITHMETIC) and not getattr(node, "name", "").startswith("get_"):
            return False
    if tested & changed_variables(ctx.definition):
        if any(holder(it.operand) in tested for it in ctx.definition.find(n.AddressOf)):
            return False
    for part in filter(None, (loop.step, loop.body)):
        for node in part.walk():
            if isinstance(node, _EXITS):
                return False
            if isinstance(node, n.Assign | n.Increment) and node is not but:
                if holder(node.target) in tested:
                    return False
    return True
