"""Constants for which a built-in function is undefined."""

from collections.abc import Iterator, Sequence
from typing import Any

from clcheck.analysis.witness import (
    is_reached,
    lanes_of,
)
from clcheck.checks.registry import Context, rule
from clcheck.ir.instructions import Watch
from clcheck.semantics import tree as n
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import Const, Term
from clcheck.symbolic.trace import Operation
from clcheck.syntax.problems import Problem

_LIMITED = {  # the arguments that have a domain
    "clamp": slice(1, 3),
    "smoothstep": slice(0, 2),
    "mix": slice(2, 3),
    **dict.fromkeys(("powr", "half_powr", "native_powr"), slice(0, 1)),
    **dict.fromkeys(("half_sin", "half_cos", "half_tan"), slice(0, 1)),
    "async_work_group_strided_copy": slice(3, 4),
    "work_group_broadcast": slice(1, 4),
}


def _limited_arguments(call: n.Call, function: n.Function) -> Sequence[n.Expr]:
    """Only constants decide this, so they are followed only where a caller could supply them."""
    arguments = call.arguments[_LIMITED[call.name]]
    plain = []
    for argument in arguments:
        while isinstance(argument, n.Cast | n.Unary) and argument.value is None:
            argument = argument.operand
        if argument.value is None and not isinstance(argument, n.Name | n.VectorLiteral):
            return ()
        plain.append(argument.value)
    is_fine = None not in plain and "group" not in call.name and not _flaw(call.name, plain, ())
    return () if is_fine else arguments


def _are_constants(call: n.Call, values: Sequence[Term]) -> bool:
    kinds = {type(lane) for value in values for lane in lanes_of(value)}
    return kinds <= {Const, tm.Real, tm.Argument}


@rule("undefined-argument", Watch(tuple(_LIMITED), _limited_arguments, _are_constants))
def undefined_argument(operation: Operation, ctx: Context) -> Iterator[Problem]:
    call = operation.node
    columns = [value.args if type(value) is tm.Lanes else (value,) for value in operation.values]
    for lane in range(max(map(len, columns))):
        values = [getattr(column[lane % len(column)], "value", None) for column in columns]
        if None not in values and (flaw := _flaw(call.name, values, ctx.trace.grid.local_size)):
            if is_reached(ctx.trace, operation.at, call):
                yield Problem(call, f"`{call.name}` is undefined {flaw[0]}", flaw[1])
            return


@rule("undefined-argument", "clamp")
def clamp_of_constant(call: n.Call, ctx: Context) -> Iterator[Problem]:
    """`clamp(0, 1, x)` has the order of `smoothstep`."""
    low, high, value = (argument.value for argument in call.arguments)
    if low is not None and high is not None and value is None and low < high:
        text = ctx.stream.text(call.arguments[2])
        yield Problem(
            call,
            f"`clamp` takes the value first, so this is undefined when `{text}` is below {high:g}",
            f"put `{text}` before the two limits",
        )


def _flaw(
    name: str, values: Sequence[Any], local_size: Sequence[int | None]
) -> tuple[str, str] | None:
    """For which arguments a function is undefined, if these are such; and the remedy."""
    first, last = values[0], values[-1]
    if name == "clamp" and first > last:
        return f"when its minimum, {first:g}, is above its maximum, {last:g}", "exchange the two"
    if name == "smoothstep" and first >= last:
        return (
            f"unless its first edge, {first:g}, is below its second, {last:g}",
            "for a falling step, exchange the edges and subtract the result from 1",
        )
    if name == "mix" and not 0 <= first <= 1:
        return f"for a weight of {first:g}, outside 0 to 1", "write `x + (y - x) * a`"
    if name.endswith("powr") and first < 0:
        return f"for a negative base, and this is {first:g}", "call `pow` or `pown`"
    if name in ("half_sin", "half_cos", "half_tan") and abs(first) > 1 << 16:
        return f"beyond 65536, and this is {first:g}", f"call `{name[5:]}`"
    if name.startswith("async") and first == 0:
        return "for a stride of 0", "give the distance between elements, which is at least 1"
    for wanted, size in zip(values, local_size, strict=False) if "broadcast" in name else ():
        if size and wanted >= size:
            return f"for work-item {wanted} in a group of {size}", "name one of the group"
    return None
