"""Work-items that wait for each other by other means than barriers: locks, flags and tickets."""

from typing import NamedTuple

from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency.terms import Term
from clcheck.analysis.concurrency.trace import Access, Cycle, Trace, ingredients
from clcheck.semantics import types as t

_COMPARING = ("cmpxchg", "compare_exchange", "val_compare", "bool_compare")
_COUNTING = ("inc", "dec", "add", "sub", "xor")


class Spin(NamedTuple):
    cycle: Cycle
    poll: Access


def _polls(trace: Trace, cycle: Cycle) -> list[Access]:
    """The atomic and volatile reads in a loop that decide whether it goes on."""
    inside = [a for a in trace.accesses if a.operation and a.value and cycle in a.at.cycles]
    if not inside:
        return []
    deciding = set(ingredients(cycle.back))
    return [access for access in inside if access.value in deciding]


def _makes_progress(poll: Access, cycle: Cycle) -> bool:
    """Whether the next try differs from this one by the work-item's own doing."""
    if poll.operation in _COUNTING and poll.operands[:1] != (tm.ZERO,):
        return True
    return any(term.mask & cycle.bit for term in (poll.offset, *poll.operands))


def _is_counted(cycle: Cycle) -> bool:
    """As in `for (i = 0; i < *count; i++)`, which ends if nobody does anything."""
    limits = [test.args[0] for test in tm.conjuncts(cycle.back) if test.op == "ge"]
    return any(
        factor < 0 and cycle.counter in tm.factors_of(monomial) and limit.mask & tm.LATE
        for limit in limits
        for monomial, factor in tm.linear(limit)[1].items()
    )


def waits(trace: Trace) -> list[Spin]:
    """The loops that go on until another work-item changes something."""
    found = []
    for cycle in trace.cycles if any(access.operation for access in trace.accesses) else ():
        polls = _polls(trace, cycle)
        if (
            polls
            and not _is_counted(cycle)
            and not any(_makes_progress(poll, cycle) for poll in polls)
        ):
            found.append(Spin(cycle, polls[0]))
    return found


def spins(trace: Trace) -> list[Spin]:
    """The waits that never end if the other work-item is not run meanwhile."""
    found = []
    for cycle, poll in waits(trace):
        polls = _polls(trace, cycle)
        tests = tm.conjuncts(cycle.back)
        has_limit = any(test.mask & cycle.bit and not trace.kinds(test) & tm.DATA for test in tests)
        releases = any(
            a.changes and a.buffer is poll.buffer and cycle in a.at.cycles and a not in polls
            for a in trace.accesses
        )
        meets = any(s.kind == "barrier" and cycle in s.at.cycles for s in trace.syncs)
        if not (has_limit or releases or meets or trace.kinds(cycle.back) & tm.SKIPPED):
            found.append(Spin(cycle, poll))
    return found


def is_excused(trace: Trace, a: Access, b: Access) -> bool:
    """Whether a protocol or the data may well keep two accesses apart, or make them harmless."""
    after = max(a.at.order, b.at.order)
    if any(spin.poll.at.order <= after for spin in waits(trace)):
        return True
    if _is_hint(trace, a, b) or _is_hint(trace, b, a):
        return True
    if any(_holds_ticket(trace, access) for access in (a, b) if access.kind != "atomic"):
        return True
    by_colour = a.buffer.space != t.LOCAL and trace.kinds_of([a.offset, b.offset]) & tm.IDS
    return (
        bool(a.kind == b.kind == "write" or by_colour)
        and _is_chosen(trace, a)
        and _is_chosen(trace, b)
    )


def _is_hint(trace: Trace, read: Access, atomic: Access) -> bool:
    """A plain read that only tells whether, or with what, to try an atomic operation."""
    if read.kind != "read" or atomic.kind != "atomic":
        return False
    uses: list[Term] = []
    for other in trace.accesses:
        if other.kind == "atomic" and other.buffer is read.buffer:
            uses += other.at.guard
            uses += other.operands if other.operation.startswith(_COMPARING) else ()
    return (
        any(x.op == "load" and x.data[0] is read.value.data[0] for x in ingredients(*uses))
        if read.value
        else False
    )


def _holds_ticket(trace: Trace, access: Access) -> bool:
    """Whether an atomic operation's result, perhaps passed on in memory, lets it happen."""
    if trace.kinds_of(access.at.guard) & tm.ATOMIC:
        return True
    consulted = {x.data[0].buffer for x in ingredients(*access.at.guard) if x.op == "load"}
    return any(
        other.kind == "write"
        and other.buffer in consulted
        and trace.kinds_of([other.value or tm.ZERO, *other.at.guard]) & tm.ATOMIC
        for other in trace.accesses
    )


def _is_chosen(trace: Trace, write: Access) -> bool:
    """Whether the data may pick out one work-item, as a search for a key or an interval does."""
    tests = [test for test in write.at.guard if test.op != "running"]
    tests = [
        test for test in tests if trace.kinds(test) & tm.SCATTERED and trace.kinds(test) & tm.ITEM
    ]
    return len(tests) > 1 or any(_is_match(test) for test in tests)


def _is_match(test: Term) -> bool:
    if test.op == "not":
        inner = test.args[0]
        if inner.op == "eq" and inner.args[0].op == "call":
            return bool(inner.args[0].data[0] == "==")
        # Either of several things; or a flag, which may be set for just one.
        return inner.op == "and" or (inner.op == "eq" and inner.args[0].hi > 255)
    return test.op == "eq" and test.args[0].op != "call" and test.args[0].hi > 255
