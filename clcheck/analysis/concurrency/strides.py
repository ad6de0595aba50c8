"""How neighbouring work-items differ: in the addresses they use, and in how long they loop."""

from typing import NamedTuple

from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency.execution import Job, execute
from clcheck.analysis.concurrency.trace import GaveUpError, Trace, ingredients
from clcheck.project.launches import Launch
from clcheck.semantics import types as t
from clcheck.semantics.tree import Function, Loop, Node
from clcheck.semantics.unit import Unit


class Stride(NamedTuple):
    node: Node
    buffer: str
    space: int
    size: int
    writes: bool
    step: int | None  # bytes from one work-item to the next in dimension 0; None if not constant
    by_argument: bool  # the step is a multiple of an argument, such as the length of a row


def _trace(unit: Unit, kernel: Function, launch: Launch) -> Trace | None:
    try:
        return execute(Job(unit, kernel, launch), all_reads=True)
    except GaveUpError:
        return None


def strides(unit: Unit, kernel: Function, launch: Launch) -> list[Stride]:
    """The accesses to buffers whose address is linear in the first local id."""
    trace = _trace(unit, kernel, launch)
    if trace is None or (item := trace.grid.items[0]).op == "const":
        return []
    found = []
    for access in trace.accesses:
        if access.copy or isinstance(access.buffer.type, t.Image):
            continue
        following = tm.substitute(access.offset, {item: tm.plus(item, 1)}, tm.ITEM)
        step = tm.sub(following, access.offset)
        kinds = trace.kinds(step)
        if not kinds & ~(tm.ARGUMENT | tm.SIZE):
            buffer, size = access.buffer, access.size.data
            constant = step.data if step.op == "const" else None
            by_argument = bool(kinds & tm.ARGUMENT)
            place = access.node, buffer.name, buffer.space, size
            found.append(Stride(*place, access.changes, constant, by_argument))
    return found


def varying_loops(unit: Unit, kernel: Function, launch: Launch) -> list[Loop]:
    """The loops whose number of iterations depends on an id of the work-item."""
    trace = _trace(unit, kernel, launch)
    loops = [
        cycle.node
        for cycle in (trace.cycles if trace else ())
        if isinstance(cycle.node, Loop) and any(x.op == "item" for x in ingredients(cycle.back))
    ]
    return list(dict.fromkeys(loops))
