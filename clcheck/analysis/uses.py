"""Where a value goes, in the text of its function."""

from bisect import bisect
from collections.abc import Callable

from clcheck.analysis.usage import names_by_symbol
from clcheck.semantics import tree as n

MOST_FOLLOWED = 32  # later mentions of one variable
Parent = Callable[[n.Node], n.Node | None]


def uses(
    value: n.Expr, function: n.Definition, parent: Parent, passes: Callable[[n.Node, n.Node], bool]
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
                names = names_by_symbol(function).get(holder, [])
                later = bisect(names, child.end, key=lambda name: name.start)
                carriers += names[later : later + MOST_FOLLOWED]
        elif passes(above, child):
            followed.add(above)
            carriers.append(above)
        else:
            found.append((above, child))
    return found
