"""Loop conditions that read an element before they test its index."""

from collections.abc import Iterator

from clcheck.analysis.usage import holder
from clcheck.checks.registry import Context, rule
from clcheck.semantics import tree as n
from clcheck.syntax.problems import Problem


@rule("index-before-test", n.Loop)
def index_before_test(loop: n.Loop, ctx: Context) -> Iterator[Problem]:
    test = loop.condition and n.as_written(loop.condition)
    if type(test) is not n.Binary or test.op != "&&":
        return
    unbounded: dict[n.Symbol, n.Index] = {}
    compared: set[n.Symbol] = set()
    for part in _conjuncts(test):
        if counter := _bounded(part):
            if counter in unbounded and counter not in compared and _steps(loop, counter):
                read = unbounded[counter]
                yield Problem(
                    read,
                    f"`{ctx.stream.text(read)}` is read before `{ctx.stream.text(part)}` is "
                    "tested, so the last test of the loop reads one element outside",
                    "put the test of the index first",
                )
                return
            compared.add(counter)
        for node in part.walk():
            if type(node) is n.Index and type(index := n.as_written(node.index)) is n.Name:
                unbounded.setdefault(index.symbol, node)


def _conjuncts(test: n.Expr) -> list[n.Expr]:
    found: list[n.Expr] = []
    while type(test := n.as_written(test)) is n.Binary and test.op == "&&":
        found.append(n.as_written(test.right))
        test = test.left
    return [test, *reversed(found)]


def _bounded(test: n.Expr) -> n.Symbol | None:
    """The variable in `i < n` or `i >= 0`. In `i < n - 1` and `i > 0`, one more is still inside."""
    if type(test) is n.Binary and type(name := n.as_written(test.left)) is n.Name:
        is_length = test.op == "<" and type(n.as_written(test.right)) is not n.Binary
        if is_length or (test.op == ">=" and test.right.value == 0):
            return name.symbol
    return None


def _steps(loop: n.Loop, counter: n.Symbol) -> bool:
    nodes = (node for part in filter(None, (loop.step, loop.body)) for node in part.walk())
    return any(type(it) is n.Increment and holder(it.target) is counter for it in nodes)
