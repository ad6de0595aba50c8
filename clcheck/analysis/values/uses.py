"""Where a value goes: the other way round from the rest of this package."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable

from clcheck.analysis.usage import names_in
from clcheck.semantics import tree as n

MOST_FOLLOWED = 32  # later mentions of one variable
Parent = Callable[[n.Node], n.Node | None]


def mentions(function: n.Function, variable: n.Symbol) -> list[n.Name]:
    if "mentions" not in function.facts:
        function.facts["mentions"] = defaultdict(list)
        for name in names_in(function):
            function.facts["mentions"][name.symbol].append(name)
    found: list[n.Name] = function.facts["mentions"][variable]
    return found


def uses(
    value: n.Expr, function: n.Function, parent: Parent, passes: Callable[[n.Node, n.Node], bool]
) -> list[tuple[n.Node, n.Node]]:
    """Each node that consumes a value, with the child that brings it.

    The value is followed into variables, and through each node that `passes` it on from a child.
    """
    carriers: list[n.Node] = [value]
    followed: set[n.Node] = set()
    found = []
    for child in carriers:
        above = parent(child)
        if above is None or above in followed:
            continue
        holder: n.Symbol | None = above if type(above) is n.Variable else None
        if type(above) is n.Assign and type(above.target) is n.Name:
            if above.op == "=" and above.target is child:
                continue
            if above.op == "=" or passes(above, child):
                holder = above.target.symbol
        if holder:
            if holder not in followed:
                followed.add(holder)
                names = mentions(function, holder)
                later = bisect(names, child.end, key=lambda name: name.start)
                carriers += names[later : later + MOST_FOLLOWED]
        elif passes(above, child):
            followed.add(above)
            carriers.append(above)
        else:
            found.append((above, child))
    return found
