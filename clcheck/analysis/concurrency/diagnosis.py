"""What a race's cause is, which decides the rule that reports it and the remedy."""

from enum import Enum, auto
from typing import NamedTuple

from clcheck.analysis.concurrency.collisions import Race
from clcheck.analysis.concurrency.overlap import ACROSS, IN_FLIGHT
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.semantics.tree import Node
from clcheck.symbolic import terms as tm
from clcheck.symbolic.sampling import UnsureError, of
from clcheck.symbolic.trace import Access, Sync, Trace, ingredients, shared_loops


class Cause(Enum):
    COPY_IN_FLIGHT = auto()
    LOST_UPDATE = auto()
    OTHER_GROUP = auto()
    WRONG_FENCE = auto()
    FENCE_ALONE = auto()
    LOCK_STEP = auto()
    NO_BARRIER = auto()
    SAME_STEP = auto()  # no barrier can go between the two accesses


class RaceDiagnosis(NamedTuple):
    cause: Cause
    race: Race
    sync: Sync | None = None  # a barrier or a fence between the accesses that does not order them
    place: Node | None = None  # the statement before which a barrier would order them


def diagnose(trace: Trace, race: Race) -> RaceDiagnosis:
    a, b = race.accesses
    if race.scope == IN_FLIGHT:
        return RaceDiagnosis(Cause.COPY_IN_FLIGHT, race)
    if _both_update(trace, race):
        return RaceDiagnosis(Cause.LOST_UPDATE, race)
    barriers = _between(trace, race, "barrier")
    if race.scope == ACROSS:
        return RaceDiagnosis(Cause.OTHER_GROUP, race, next(iter(barriers), None))
    for barrier in barriers:
        if isinstance(barrier.flags, tm.Const) and not barrier.flags.value & a.region.fence:
            return RaceDiagnosis(Cause.WRONG_FENCE, race, barrier)
    for fence in _between(trace, race, "fence"):
        return RaceDiagnosis(Cause.FENCE_ALONE, race, fence)
    place = _barrier_place(trace, race)
    narrow = [s for s in _between(trace, race, "sub-group") if s.node.name == "sub_group_barrier"]
    if _is_lock_step(trace, a, b):
        cause = Cause.LOCK_STEP
    elif place or (a.at.statement is not b.at.statement and a.kind != b.kind):
        cause = Cause.NO_BARRIER
    else:
        cause = Cause.SAME_STEP
    return RaceDiagnosis(cause, race, next(iter(narrow), None), place)


def lies_between(sync: Sync, race: Race) -> bool:
    """Whether the text puts a call on the way from the first access to the second."""
    a, b = race.accesses
    at, n = sync.at, shared_loops(a, b)
    if not race.crosses_iterations:
        return a.at.order < at.order < b.at.order
    outer = next(i for i in range(n) if race.first.at[i] != race.second.at[i])
    return a.at.loops[outer] in at.loops and not b.at.order < at.order < a.at.order


def _between(trace: Trace, race: Race, kind: str) -> list[Sync]:
    """The barriers or fences that work-items pass on their way from one access to the other."""
    a, b = race.accesses
    return [
        sync
        for sync in trace.syncs
        if sync.kind == kind and lies_between(sync, race)
        if kind == "fence" or {*sync.at.guard} <= {*a.at.guard, *b.at.guard}
    ]


def _barrier_place(trace: Trace, race: Race) -> Node | None:
    """A statement that all work-items reach, before which a barrier would part the accesses."""
    a, b = race.accesses
    for statement, guard in reversed(b.at.path):
        if not trace.kinds_of(guard) & tm.ITEM:
            inside = any(statement is step for step, _ in a.at.path)
            again = race.crosses_iterations and not isinstance(statement, tree.Loop)
            return statement if again or not inside else None
    return None


def other_half(trace: Trace, access: Access) -> Access | None:
    """For the read of `t[i] += x` its write, and for the write its read."""
    for other in trace.accesses:
        if other.offset is access.offset and other.at.statement is access.at.statement:
            if other.region is access.region and {other.kind, access.kind} == {"read", "write"}:
                return other
    return None


def _both_update(trace: Trace, race: Race) -> bool:
    """Whether each of the two work-items reads the element and stores what it makes of it."""
    a, b = race.accesses
    if a.offset is not b.offset:
        return False
    write, read = (race.first, race.second) if a.changes else (race.second, race.first)
    stored, loaded = write.access.value, read.access.value
    if read.access.kind == "read" and write.access.kind == "write" and stored:
        if not trace.kinds(a.offset) & tm.ITEM and loaded in ingredients(stored):
            tests = [x for x in write.access.at.guard if trace.kinds(x) & tm.IDS]
            try:
                return all(of(race.sample.holds(x, write.at), read.item) for x in tests)
            except UnsureError:
                return False
    return bool(other_half(trace, a) and other_half(trace, b))


def _is_lock_step(trace: Trace, a: Access, b: Access) -> bool:
    """Whether these are steps of a reduction or a scan, as a warp would take them together."""
    write, read = (a, b) if a.changes else (b, a)
    if read.kind != "read" or write.region.space != t.LOCAL or not other_half(trace, write):
        return False
    return any(
        other.kind == "write"
        and other.offset is write.offset
        and other.at.statement is read.at.statement
        for other in trace.accesses
    )
