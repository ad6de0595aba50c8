"""How neighbouring work-items differ: in the addresses they use, and in how long they loop."""

from contextlib import suppress
from typing import NamedTuple

from clcheck.project.launches import Launch
from clcheck.semantics import types as t
from clcheck.semantics.tree import Function, Loop, Node
from clcheck.semantics.unit import Unit
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.execution import execute
from clcheck.symbolic.job import Job
from clcheck.symbolic.trace import GaveUpError, Trace, ingredients


class Stride(NamedTuple):
    node: Node
    buffer: str
    space: int
    size: int
    writes: bool
    step: int | None  # bytes from one work-item to the next in dimension 0; None if not constant
    by_argument: bool  # the step is a multiple of an argument, such as the length of a row


def strides(unit: Unit, kernel: Function, launch: Launch) -> list[Stride]:
    """The accesses to buffers whose address is linear in the first local id."""
    with suppress(GaveUpError), execute(Job(unit, kernel, launch)) as trace:
        return _strides(trace)
    return []


def _strides(trace: Trace) -> list[Stride]:
    item = trace.grid.items[0]
    if isinstance(item, tm.Const):
        return []
    found = []
    for access in trace.accesses:
        if access.copy or isinstance(access.region.type, t.Image):
            continue
        following = al.substitute(access.offset, {item: al.plus(item, 1)}, tm.ITEM)
        step = al.sub(following, access.offset)
        kinds = trace.kinds(step)
        if not kinds & ~(tm.ARGUMENT | tm.SIZE):
            buffer, size = access.region, access.size.lo
            constant = step.lo if isinstance(step, tm.Const) else None
            by_argument = bool(kinds & tm.ARGUMENT)
            place = access.node, buffer.name, buffer.space, size
            found.append(Stride(*place, access.changes, constant, by_argument))
    return found


def varying_loops(unit: Unit, kernel: Function, launch: Launch) -> list[Loop]:
    """The loops whose number of iterations depends on an id of the work-item."""
    loops: dict[Loop, None] = {}
    with suppress(GaveUpError), execute(Job(unit, kernel, launch)) as trace:
        for run in trace.loops:
            if isinstance(run.node, Loop) and any(
                type(x) is tm.LocalId for x in ingredients(run.back)
            ):
                loops[run.node] = None
    return list(loops)
