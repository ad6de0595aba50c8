"""Expressions whose result depends on an order that C leaves open (C99 6.5, paragraph 2)."""

from collections.abc import Iterator

from clcheck.analysis.usage import ASSIGNMENTS, statements_of
from clcheck.checks.registry import Context, rule
from clcheck.semantics.tree import (
    Assign,
    Binary,
    Call,
    Conditional,
    Expr,
    Function,
    Increment,
    Initializer,
    Name,
    Node,
    Symbol,
)
from clcheck.syntax.problems import Problem

_Names = dict[Symbol, Name]


@rule("unsequenced-change", Function)
def unsequenced_change(function: Function, ctx: Context) -> Iterator[Problem]:
    changes = [node for key in (Increment, *ASSIGNMENTS) for node in function.find(key)]
    if function.broken or not changes:
        return
    # Nearly every `i++` and `x = y` is a statement by itself, and finding parents takes a walk.
    alone = set(statements_of(function))
    climbed: set[Node] = set()
    for node in [it for it in changes if it not in alone and type(it.target) is Name]:
        while node not in climbed:
            climbed.add(node)
            above = ctx.parent(node)
            if not isinstance(above, Expr):
                yield from _clashes(node)
                break
            node = above


def _clashes(whole: Node) -> Iterator[Problem]:
    """Walk an expression bottom-up, with the variables that each operand uses and modifies."""
    gathered: dict[Node, tuple[_Names, _Names]] = {}
    for node in reversed(list(whole.walk())):
        operands = [gathered.pop(child) for child in node.children()]
        # Merging the smaller sets into the largest keeps the cost of a long expression low.
        operands.sort(key=lambda operand: -len(operand[0]))
        named, changed = operands[0] if operands else ({}, {})
        for other_named, other_changed in operands[1:]:
            for symbol, name in other_named.items() if _is_unordered(node) else ():
                change = changed.get(symbol) or other_changed.get(symbol)
                if change and symbol in named and not _is_finished_first(node, symbol):
                    yield Problem(
                        change,
                        f"`{symbol.name}` is changed here and used again in the same expression, "
                        "in an order that each compiler chooses",
                        "make the change a statement of its own",
                        [(named[symbol] if symbol in other_changed else name, "the other use")],
                    )
                    return
            named |= other_named
            changed |= other_changed
        if type(node) is Name:
            named[node.symbol] = node
        elif isinstance(node, Increment | Assign) and type(node.target) is Name:
            changed[node.target.symbol] = node.target
        gathered[node] = named, changed


def _is_unordered(node: Node) -> bool:
    if type(node) is Binary:
        return node.op not in (",", "&&", "||")
    return isinstance(node, Expr) and not isinstance(node, Conditional | Initializer)


def _is_finished_first(node: Node, symbol: Symbol) -> bool:
    """In `i = f(i++)`, a sequence point comes between the change and the store."""
    if type(node) is not Assign or node.op != "=" or type(node.target) is not Name:
        return False
    ordering = (it for it in node.source.walk() if type(it) is Call or not _is_unordered(it))
    return node.target.symbol is symbol and any(ordering)
