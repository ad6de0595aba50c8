"""What a function's variables are given and tested by, wherever in it that happens."""

from clcheck.analysis.usage import ASSIGNMENTS, COMPARISONS, holder, names_in
from clcheck.semantics import tree as n
from clcheck.semantics import types as t


def assignments(definition: n.Definition) -> dict[n.Symbol | None, list[n.Assign | n.Increment]]:
    """By the variable that is changed, as a whole or in part."""
    if assignments not in definition.facts:
        by_variable = definition.facts[assignments] = {}
        for key in (*ASSIGNMENTS, n.Increment):
            for node in definition.find(key):
                by_variable.setdefault(holder(node.target), []).append(node)
    found: dict[n.Symbol | None, list[n.Assign | n.Increment]] = definition.facts[assignments]
    return found


def sources(variable: n.Variable, definition: n.Definition) -> list[n.Expr]:
    """Its initial value, and the right side of each assignment to it."""
    changes = assignments(definition).get(variable, ())
    found = [change.source for change in changes if isinstance(change, n.Assign)]
    return [variable.init, *found] if variable.init else found


def tested_variables(definition: n.Definition) -> set[n.Symbol]:
    """Those that are named in a comparison or a condition, other than as a part of an address."""
    if tested_variables not in definition.facts:
        find = definition.find
        tests = [node for op in (*COMPARISONS, "!", "&&", "||") for node in find(op)]
        tests += [it.condition for key in (n.If, n.Conditional, n.Loop) for it in find(key)]
        tests += [
            call for name in ("select", "isequal", "isless", "isgreater") for call in find(name)
        ]
        definition.facts[tested_variables] = {
            name.symbol for test in tests if test for name in names_in(test)
        }
    found: set[n.Symbol] = definition.facts[tested_variables]
    return found


def is_loaded(node: n.Node) -> bool:
    """Whether an expression is itself a read of one of the host's buffers or images."""
    if isinstance(node, n.Call):
        return node.callee is None and node.name.startswith(("vload", "read_image"))
    return isinstance(node, n.Index | n.Deref) and bool(node.place & t.GLOBAL)
