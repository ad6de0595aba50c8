"""What only the whole call graph shows."""

from collections.abc import Iterator
from itertools import pairwise

from clcheck.checks.registry import Context, rule
from clcheck.semantics import builtins
from clcheck.semantics.tree import BlockLiteral, Call, Function, Prototype
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Problem


@rule("recursion", Unit)
def recursion(unit: Unit, ctx: Context) -> Iterator[Problem]:
    # Every cycle has a call to a function that is not finished yet, so searches start only there.
    place = {key: number for number, key in enumerate(unit.functions)}
    finished: set[Function] = set()
    for key, function in unit.functions.items():
        here = place[key]
        for callee in function.callees:
            if place.get(callee, -1) >= here and function not in finished:
                yield from _cycles(function, unit, finished)


def _calls(function: Function) -> Iterator[tuple[str, Call]]:
    """A call in a block that is enqueued starts a new kernel, and so is not this function's."""
    if not function.find("enqueue_kernel"):
        return iter(function.callees.items())
    later = {node for block in function.find(BlockLiteral) for node in block.walk()}
    calls = (call for call in function.find(Call) if call not in later)
    return iter({c.callee.key: c for c in calls if type(c.callee) is Prototype}.items())


def _cycles(root: Function, unit: Unit, finished: set[Function]) -> Iterator[Problem]:
    """A depth-first search; each call back into its path closes a cycle."""
    path = {root: _calls(root)}
    while path:
        caller = next(reversed(path))
        key, call = next(path[caller], ("", None))
        callee = unit.functions.get(key)
        if call is None:
            finished.add(path.popitem()[0])
        elif callee in path:
            cycle = list(path)[list(path).index(callee) :]
            steps = pairwise(cycle)
            notes = [(a.callees[b.prototype.key], f"`{a.name}` calls `{b.name}`") for a, b in steps]
            way = f", through `{'`, `'.join(f.name for f in cycle[1:6])}`" * (len(cycle) > 1)
            message = f"`{call.name}` calls itself{way}, and OpenCL C has no recursion"
            yield Problem(
                call, message, "write a loop, with a stack of its own if need be", notes[:6]
            )
        elif callee and callee not in finished:
            path[callee] = _calls(callee)


@rule("undefined-function", Unit)
def undefined_function(unit: Unit, ctx: Context) -> Iterator[Problem]:
    if ctx.stream.incomplete or any(f.family == "syntax" for f in unit.findings):
        return
    said = set()
    for function in unit.reachable(*unit.kernels):
        for key, call in function.callees.items():
            if key in unit.functions or key in said or type(call.callee) is not Prototype:
                continue
            said.add(key)
            if call.name in ctx.program.host_functions:
                continue
            # A driver supplies its own, which kernels sometimes declare in order to call them.
            if not call.name.startswith("__") and not builtins.is_builtin(call.name, ctx.dialect):
                message = f"`{call.name}` is declared but never defined, so the program cannot link"
                help = "define it, or add its file to the program's `sources`"
                # `extern` says that the author knows it to be in another source.
                elsewhere = "extern" in call.callee.specifiers.words
                notes = [(call.callee, "it is declared here")]
                yield Problem(call, message, help, notes, severity="note" if elsewhere else None)
