"""Indices that are put together from the wrong parts."""

from collections.abc import Iterator

from clcheck.analysis.assignments import assignments, sources
from clcheck.analysis.beliefs.descriptors import ignored_arguments
from clcheck.analysis.beliefs.formulas import wrong_scales
from clcheck.analysis.usage import holder, names_in, takes_pointer
from clcheck.checks.registry import Context, rule
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.symbolic.trace import Trace, call_notes
from clcheck.syntax.problems import Problem, Where

_VECTOR_ACCESSES = {
    f"{name}{lanes}": lanes
    for name in ("vload", "vstore", "vload_half", "vstore_half")
    for lanes in t.VECTOR_LENGTHS
}


@rule("ignored-offset", Trace)
def ignored_offset(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for access, name, parameter, sibling, other, is_borrowed in ignored_arguments(trace):
        buffer = access.region.name
        message = f"`{buffer}` is indexed without its `{name}`"
        if is_borrowed:
            message = f"`{buffer}` is indexed with `{sibling}`, and not with its own `{name}`"
        names = names_in(trace.function)
        start = next((it for it in names if it.symbol is access.region.variable), None)
        notes: list[tuple[Where, str]] = [(parameter, f"`{parameter.name}` describes `{buffer}`")]
        if other:
            notes.append((other.node, f"`{other.region.name}` is indexed with its `{sibling}`"))
        if start and ctx.stream.span(start)[:2] != ctx.stream.span(access.node)[:2]:
            notes.append((start, f"the address is taken from `{buffer}` here"))
        yield Problem(
            access.node,
            f"{message}, so each work-item gets the wrong element of a view",
            f"use `{name}` in the index",
            notes + call_notes(access.at),
        )


@rule("wrong-id-formula", Trace)
def wrong_id_formula(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for access, what, *functions in wrong_scales(trace):
        used, wanted = (f"{name}({dimension})" for name, dimension in functions)
        calls = [
            call
            for function in ctx.unit.reachable(trace.function)
            for call in function.find(functions[0][0])
            if call.arguments and call.arguments[0].value == functions[0][1]
        ]
        yield Problem(
            calls[0] if calls else access.node,
            f"{what} by `{used}`, not by `{wanted}`: unless the two are equal, "
            f"work-items share elements of `{access.region.name}` or leave some out",
            f"use `{wanted}`",
            [(access.node, "the result is an index here"), *call_notes(access.at)],
        )


@rule("loop-counter-ignored", n.Loop)
def loop_counter_ignored(loop: n.Loop, ctx: Context) -> Iterator[Problem]:
    """`for (k = i; ...; k += step) v[i]`: the body uses the start in place of the counter."""
    for counter, start in _starts(loop):
        if type(start) not in (n.Name, n.Call, n.Binary) or start.value is not None:
            continue
        if _is_advanced_in_vain(counter, loop):
            text = ctx.stream.text(start)
            for user in _in_indices(loop.body):
                if type(user) is type(start) and ctx.stream.text(user) == text:
                    yield Problem(
                        user,
                        f"the loop advances `{counter.name}`, but its body uses `{text}`, so every "
                        "round takes the element of the first",
                        f"use `{counter.name}` here",
                        [(start, f"`{counter.name}` starts here, and the body ignores it")],
                    )
                    break


def _starts(loop: n.Loop) -> Iterator[tuple[n.Variable, n.Expr]]:
    """The variables that the head of a `for` sets, each with its first value."""
    for node in loop.init.walk() if loop.init and loop.step else ():
        if type(node) is n.Variable and node.init:
            yield node, n.as_written(node.init)
        elif type(node) is n.Assign and node.op == "=" and type(node.target) is n.Name:
            if isinstance(node.target.symbol, n.Variable):
                yield node.target.symbol, n.as_written(node.source)


def _is_advanced_in_vain(counter: n.Variable, loop: n.Loop) -> bool:
    assert loop.step
    steps = [it for it in loop.step.walk() if isinstance(it, n.Assign | n.Increment)]
    if all(holder(step.target) is not counter for step in steps):
        return False
    if any(type(it) is n.Name and it.symbol is counter for it in loop.body.walk()):
        return False
    if loop.condition and any(name.symbol is counter for name in names_in(loop.condition)):
        # If the body advances another index or pointer, this variable is only a trip count.
        return len(steps) == 1 and not any(map(_moves_on, loop.body.walk()))
    return sum(name.symbol is counter for name in names_in(loop.step)) == 1


def _in_indices(body: n.Node) -> Iterator[n.Node]:
    """What is in the subscripts, and in the arguments of calls that are given a pointer."""
    for node in body.walk():
        if type(node) is n.Index:
            yield from node.index.walk()
        elif type(node) is n.Call and takes_pointer(node):
            yield from (part for argument in node.arguments for part in argument.walk())


def _moves_on(node: n.Node) -> bool:
    """Whether a node changes an index or a pointer."""
    if not isinstance(node, n.Assign | n.Increment) or type(node.target) is not n.Name:
        return False
    return not node.target.type.scalar or node.target.type.is_integer


@rule("vector-offset-in-elements", *_VECTOR_ACCESSES)
def vector_offset_in_elements(call: n.Call, ctx: Context) -> Iterator[Problem]:
    """`for (i = 0; i < n; i += 4) vload4(i, p)`: the offset is multiplied by 4 again."""
    offset, pointer = map(n.as_written, call.arguments[-2:])
    lanes = _VECTOR_ACCESSES[call.name]
    if type(offset) is not n.Name or type(index := offset.symbol) is not n.Variable:
        return
    changes = assignments(ctx.definition).get(index, ())
    scales = [it for it in changes if it.op != "="] or sources(index, ctx.definition)
    if len(scales) != 1 or _factor(scales[0]) != lanes:
        return
    # An unrolled loop takes the vectors between, at `i + 1` and so on.
    text = ctx.stream.text(pointer)
    for other in ctx.definition.find(call.name):
        if getattr(n.as_written(other.arguments[-2]), "symbol", None) is not index:
            return
        if (there := ctx.stream.text(other.arguments[-1])) != text and there.startswith(text + " "):
            return
    yield Problem(
        call,
        f"`{index.name}` counts elements, but `{call.name}` multiplies its offset by {lanes}, so "
        f"this reaches {lanes} times as far into `{text}`",
        f"pass an offset of 0, and `{text} + {index.name}` as the pointer",
        [(scales[0], f"`{index.name}` goes in steps of {lanes}")],
    )


def _factor(node: n.Expr) -> object:
    """The 4 in `i += 4`, `id * 4` or `id << 2`."""
    if type(node) is n.Assign:
        return node.source.value if node.op == "+=" else None
    node = n.as_written(node)
    if type(node) is n.Binary and node.op == "<<" and type(node.right.value) is int:
        return 1 << node.right.value % 64
    if type(node) is n.Binary and node.op == "*":
        return node.right.value or node.left.value
    return None
