"""Putting faults into words."""

from typing import NamedTuple

from clcheck.analysis.concurrency.collisions import Hit, Race
from clcheck.analysis.concurrency.divergence import Divergence
from clcheck.analysis.concurrency.overlap import ACROSS, IN_FLIGHT
from clcheck.analysis.concurrency.waiting import Spin
from clcheck.ir.sizes import part_at
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.semantics.tree import Node
from clcheck.semantics.unit import Unit
from clcheck.symbolic import terms as tm
from clcheck.symbolic.inputs import unknowns
from clcheck.symbolic.sampling import Sample, Shape, WorkItem
from clcheck.symbolic.terms import Term
from clcheck.symbolic.trace import (
    IMAGE_ROW,
    Access,
    Region,
    Sync,
    Trace,
    call_notes,
    ingredients,
    shared_loops,
)
from clcheck.syntax.problems import Problem, Tokens, Where

_FLAGS = {1: "CLK_LOCAL_MEM_FENCE", 2: "CLK_GLOBAL_MEM_FENCE", 4: "CLK_IMAGE_MEM_FENCE"}
_VERBS = {"read": "reads", "write": "writes", "atomic": "atomically updates"}
Notes = list[tuple[Where, str]]


class Fault(NamedTuple):
    rule: str
    problem: Problem
    shape: Shape | None = None  # a launch in which it happens
    arguments: dict[str, int] | None = None


def _tuple(ids: tuple[int, ...], shape: Shape) -> str:
    used = max(
        (d + 1 for d in range(3) if shape.local_size[d] * shape.num_groups[d] > 1), default=1
    )
    return str(ids[0]) if used == 1 else f"({', '.join(map(str, ids[:used]))})"


def who(item: WorkItem, shape: Shape, *, with_group: bool = False) -> str:
    name = f"work-item {_tuple(item.local, shape)}"
    return f"{name} of group {_tuple(item.group, shape)}" if with_group or any(item.group) else name


def element(buffer: Region, offset: int, size: int, address_bits: int) -> str:
    """The smallest part of a buffer that holds these bytes, as it would be written."""
    name, type = buffer.name, buffer.type
    if isinstance(type, t.Image):
        rest, x = divmod(offset, IMAGE_ROW)
        where = (x, *reversed(divmod(rest, IMAGE_ROW)))
        dimensions = 3 if where[2] else 1 if "1d" in type.name and not where[1] else 2
        return f"pixel ({', '.join(map(str, where[:dimensions]))}) of `{name}`"
    if isinstance(type, t.Pointer):
        type = t.array(t.CHAR if type.target is t.VOID else type.target, None)
    return f"`{name}{part_at(type, offset, size, address_bits)[0]}`"


def _given(trace: Trace, sample: Sample, terms: list[Term]) -> dict[str, int]:
    """The arguments that the terms depend on."""
    known = sample.inputs.arguments
    scalars = {p.name for p in trace.function.parameters if p.type.is_integer}
    named = [x for x in unknowns(*terms) if isinstance(x, tm.Argument) and x in known]
    named = [x for x in named if x.name in scalars or x.parameter is None]
    return {x.name: known[x] for x in sorted(named, key=lambda x: x.serial)}


def _setting(trace: Trace, shape: Shape, arguments: dict[str, int]) -> str:
    parts = [f"`{name}` = {value}" for name, value in arguments.items() if value < 1 << 31]
    if None in trace.grid.local_size:
        parts.insert(0, f"a local size of {_tuple(shape.local_size, shape)}")
    return f" (with {', '.join(parts)})" if parts else ""


def divergence(unit: Unit, trace: Trace, found: Divergence, cause: Node | None) -> Fault:
    sync, sample = found.sync, found.sample
    call, shape = sync.node, sample.shape
    one, other = (who(sample.items[i], shape) for i in (found.one, found.other))
    terms = [*sync.at.guard, *sync.uniform.values()]
    arguments = _given(trace, sample, terms)
    setting = _setting(trace, shape, arguments)
    team = "sub-group" if sync.kind == "sub-group" else "work-group"
    severity = "warning" if setting or trace.kinds_of(terms) & tm.DATA else None
    if found.argument is not None:
        argument = call.arguments[found.argument]
        problem = Problem(
            argument,
            f"`{call.name}` needs the same arguments from the whole {team}, but "
            f"`{unit.stream.text(argument)}` differs between {one} and {other}{setting}",
            "compute it from the group id and the kernel's arguments, not from the work-item's id",
            call_notes(sync.at),
            severity=severity,
        )
        return Fault("divergent-argument", problem, shape, arguments)
    is_barrier = "barrier" in call.name
    what = "this barrier" if is_barrier else f"this call of `{call.name}`"
    in_loop = found.test is not None and found.test.mask & tm.COUNTERS and any(found.at)
    when = f" in iteration {', '.join(map(str, found.at))}" if in_loop else ""
    notes: Notes = [(cause, "this condition differs between them")] if cause else []
    problem = Problem(
        call,
        f"{one} reaches {what}{when} and {other} does not{setting}",
        f"every work-item of the {team} must reach it: "
        + (
            "give all the same number of iterations, and test the bound inside the loop"
            if found.test is not None and found.test.mask & tm.COUNTERS
            else "guard the work before and after it instead, and return only after it"
        ),
        notes + call_notes(sync.at),
        severity=severity,
    )
    return Fault(
        "divergent-barrier" if is_barrier else "divergent-collective", problem, shape, arguments
    )


def spin(unit: Unit, found: Spin) -> Fault:
    loop, poll = found.loop.node, found.poll
    where = Tokens(loop.start, loop.start)
    if isinstance(loop, tree.Loop) and loop.condition is not None and loop.condition.value is None:
        where = Tokens(loop.condition.start, loop.condition.end)
    problem = Problem(
        where,
        f"this loop waits for another work-item to change `{poll.region.name}`, "
        "but a device need not run that work-item meanwhile",
        "use a barrier within a group, a second kernel between groups, "
        "or a compare-and-swap loop that retries the update itself",
        [(poll.node, "it is polled here"), *call_notes(poll.at)],
    )
    return Fault("spin-lock", problem)


def unfinished(unit: Unit, copy: Sync) -> Fault:
    problem = Problem(
        copy.node,
        "the kernel ends without waiting for this copy",
        "keep its event and pass that to `wait_group_events`",
        call_notes(copy.at),
    )
    return Fault("async-copy-not-awaited", problem)


def _between(trace: Trace, found: Race, kind: str) -> Sync | None:
    """A barrier or a fence that work-items pass on their way from one access to the other."""
    a, b = found.accesses
    n = shared_loops(a, b)
    later = found.first.at[:n] != found.second.at[:n]
    for sync in trace.syncs:
        at = sync.at
        if sync.kind != kind:
            continue
        straight = a.at.order < at.order < b.at.order
        around = later and at.loops[:n] == a.at.loops[:n] and not b.at.order < at.order < a.at.order
        if (straight or around) and (kind == "fence" or {*at.guard} <= {*a.at.guard, *b.at.guard}):
            if (
                kind == "fence"
                or found.scope == ACROSS
                or (isinstance(sync.flags, tm.Const) and not sync.flags.lo & a.region.fence)
            ):
                return sync
    return None


def _barrier_place(trace: Trace, found: Race) -> Node | None:
    """A statement that all work-items reach, before which a barrier would part the accesses."""
    a, b = found.accesses
    for statement, guard in reversed(b.at.path):
        if not trace.kinds_of(guard) & tm.ITEM:
            inside = any(statement is step for step, _ in a.at.path)
            n = shared_loops(a, b)
            again = found.first.at[:n] != found.second.at[:n] and not isinstance(
                statement, tree.Loop
            )
            return statement if again or not inside else None
    return None


def _doing(hit: Hit, found: Race) -> tuple[str, str]:
    sample, access = found.sample, hit.access
    item = sample.items[hit.item]
    verb = "atomically reads" if access.operation == "load" else _VERBS[access.kind]
    if access.copy:
        group = f" of group {_tuple(item.group, sample.shape)}" if found.scope == ACROSS else ""
        return f"the copy{group}", verb
    return who(item, sample.shape, with_group=found.scope == ACROSS), verb


def race(unit: Unit, trace: Trace, found: Race) -> Fault:
    a, b = found.accesses
    sample = found.sample
    (one, does), (other, also) = _doing(found.first, found), _doing(found.second, found)
    size = min(a.size.lo, b.size.lo)
    start = max(found.first.offset, found.second.offset)
    target = element(a.region, start, max(size, 1), unit.dialect.address_bits)
    terms = [x for access in (a, b) for x in (access.offset, *access.at.guard)]
    arguments = _given(trace, sample, terms)
    setting = _setting(trace, sample.shape, arguments)
    n = shared_loops(a, b)
    earlier = " in an earlier iteration" if found.first.at[:n] != found.second.at[:n] else ""
    clash = f"{other} {also} {target}, which {one} {does}{earlier}"
    notes: Notes = [(a.node, f"{one} {does} it here")] if a.node is not b.node else []
    notes += call_notes(b.at) + [note for note in call_notes(a.at) if note not in call_notes(b.at)]
    flag = _FLAGS[a.region.fence]

    def fault(rule: str, where: Node, message: str, help: str, more: Notes) -> Fault:
        problem = Problem(where, message + setting, help, more + notes)
        return Fault(rule, problem, sample.shape, arguments)

    here: Notes = [(b.node, f"{other} {also} it here")]
    if found.scope == IN_FLIGHT:
        help = (
            "pass the copy's event to `wait_group_events` first; a barrier does not finish a copy"
        )
        message = f"{other} {also} {target} before this copy, which {does} it, is waited for"
        notes = notes[1:]
        return fault("async-copy-not-awaited", a.node, message, help, here)
    if _is_update(trace, a, b) and not (earlier and a.offset is not b.offset):
        message = f"{one} and {other} both update {target}, and one update can be lost"
        help = "use an atomic function, or let each work-item keep a sum of its own and reduce them"
        return fault("non-atomic-update", b.node, message, help, [])
    barrier = _between(trace, found, "barrier")
    if found.scope == ACROSS:
        more: Notes = [(barrier.node, "a barrier orders one work-group only")] if barrier else []
        help = "give each group its own elements, or do the second step in another kernel"
        return fault("race-between-groups", b.node, clash, help, more)
    if barrier:
        memory = {1: "local memory", 2: "global memory", 4: "images"}[a.region.fence]
        message = f"this barrier does not order {memory}, but {clash}"
        return fault(
            "wrong-barrier-fence", barrier.node, message, f"add `{flag}` to its flags", here
        )
    if fence := _between(trace, found, "fence"):
        message = f"`{fence.node.name}` does not wait for other work-items, but {clash}"
        return fault("fence-as-barrier", fence.node, message, f"use `barrier({flag})`", here)
    place = _barrier_place(trace, found)
    more = [(Tokens(place.start, place.start), "the barrier belongs before this")] if place else []
    if _is_lock_step(trace, a, b):
        help = (
            f"work-items need not run in lock-step: put `barrier({flag})` after each step, "
            "outside any `if` on the id"
        )
        return fault("lock-step-race", b.node, f"{clash}, with no barrier between", help, more)
    if place or (a.at.statement is not b.at.statement and a.kind != b.kind):
        help = f"put `barrier({flag})` between them, where every work-item reaches it"
        return fault("missing-barrier", b.node, f"{clash}, with no barrier between", help, more)
    if a.kind == b.kind:
        help = "give each work-item its own element, or let only one of them write"
        return fault(
            "data-race", b.node, f"{one} and {other} write different values to {target}", help, []
        )
    help = f"read into a private variable, then call `barrier({flag})`, then write"
    return fault("data-race", b.node, f"{clash} at the same time", help, [])


def _updates(trace: Trace, access: Access) -> bool:
    """Whether it is half of a plain read, change and write of one element."""
    return any(
        other.offset is access.offset
        and other.region is access.region
        and {other.kind, access.kind} == {"read", "write"}
        and other.at.statement is access.at.statement
        for other in trace.accesses
    )


def _is_update(trace: Trace, a: Access, b: Access) -> bool:
    if a.offset is not b.offset:
        return False
    write, read = (a, b) if a.changes else (b, a)
    if read.kind == "read" and write.kind == "write" and write.value:
        if not trace.kinds(a.offset) & tm.ITEM and read.value in ingredients(write.value):
            return (
                trace.kinds_of(write.at.guard) & tm.ITEM == trace.kinds_of(read.at.guard) & tm.ITEM
            )
    return _updates(trace, a) and _updates(trace, b)


def _is_lock_step(trace: Trace, a: Access, b: Access) -> bool:
    """Whether these are steps of a reduction or a scan, as a warp would take them together."""
    write, read = (a, b) if a.changes else (b, a)
    if read.kind != "read" or write.region.space != t.LOCAL or not _updates(trace, write):
        return False
    return any(
        other.kind == "write"
        and other.offset is write.offset
        and other.at.statement is read.at.statement
        for other in trace.accesses
    )
