"""Work-items that wait for each other by other means than barriers: locks, flags and tickets."""

from typing import NamedTuple

from clcheck.analysis.concurrency.overlap import LARGEST_GROUP
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import Term
from clcheck.symbolic.trace import Access, LoopRun, Trace, ingredients

_COMPARING = ("cmpxchg", "compare_exchange", "val_compare", "bool_compare")
_COUNTING = ("inc", "dec", "add", "sub", "xor")


class Spin(NamedTuple):
    loop: LoopRun
    poll: Access


def _polls(trace: Trace, loop: LoopRun) -> list[Access]:
    """The atomic and volatile reads in a loop that decide whether it goes on."""
    inside = [a for a in trace.accesses if a.operation and a.value and loop in a.at.loops]
    if not inside:
        return []
    deciding = set(ingredients(loop.back))
    return [access for access in inside if access.value in deciding]


def _makes_progress(poll: Access, loop: LoopRun) -> bool:
    """Whether a retry changes something itself, as a compare-and-swap loop's new value does."""
    if poll.operation in _COUNTING and poll.operands[:1] != (tm.ZERO,):
        return True
    return any(term.mask & loop.bit for term in (poll.offset, *poll.operands))


def _is_counted(loop: LoopRun) -> bool:
    """Whether the loop ends without another work-item, as `for (i = 0; i < *n; i++)` does."""
    limits = [test.args[0] for test in al.conjuncts(loop.back) if isinstance(test, tm.NotNegative)]
    return any(
        factor < 0 and loop.counter in al.factors_of(monomial) and limit.mask & tm.LATE
        for limit in limits
        for monomial, factor in al.linear(limit)[1].items()
    )


def waits(trace: Trace) -> list[Spin]:
    """The loops that go on until another work-item changes something."""
    found = []
    for loop in trace.loops if any(access.operation for access in trace.accesses) else ():
        polls = _polls(trace, loop)
        if (
            polls
            and not _is_counted(loop)
            and not any(_makes_progress(poll, loop) for poll in polls)
        ):
            found.append(Spin(loop, polls[0]))
    return found


def spins(trace: Trace) -> list[Spin]:
    """The waits that never end if the other work-item is not run meanwhile."""
    found = []
    for loop, poll in waits(trace):
        polls = _polls(trace, loop)
        tests = al.conjuncts(loop.back)
        has_limit = any(test.mask & loop.bit and not trace.kinds(test) & tm.DATA for test in tests)
        releases = any(
            a.changes and a.region is poll.region and loop in a.at.loops and a not in polls
            for a in trace.accesses
        )
        meets = any(s.kind == "barrier" and loop in s.at.loops for s in trace.syncs)
        if not (has_limit or releases or meets or trace.kinds(loop.back) & tm.SKIPPED):
            found.append(Spin(loop, poll))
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
    if {a.kind, b.kind} == {"atomic", "write"}:
        return False  # the atomic shows that the data does not pick out one work-item
    # In a buffer, data may mark the elements that are active in this launch, as in graph colouring.
    is_marked = a.region.space != t.LOCAL and trace.kinds_of([a.offset, b.offset]) & tm.IDS
    return (
        bool(a.kind == b.kind == "write" or is_marked)
        and _is_chosen(trace, a)
        and _is_chosen(trace, b)
    )


def _is_hint(trace: Trace, read: Access, atomic: Access) -> bool:
    """A plain read that only tells whether, or with what, to try an atomic operation."""
    if read.kind != "read" or atomic.kind != "atomic":
        return False
    uses: list[Term] = []
    for other in trace.accesses:
        if other.kind == "atomic" and other.region is read.region:
            uses += other.at.guard
            uses += other.operands if other.operation.startswith(_COMPARING) else ()
    return isinstance(read.value, tm.Load) and any(
        isinstance(x, tm.Load) and x.site is read.value.site for x in ingredients(*uses)
    )


def _holds_ticket(trace: Trace, access: Access) -> bool:
    """Whether an atomic's result guards an access, as in `if (atomic_inc(done) == last)`.

    The result may have been passed on through memory.
    """
    if trace.kinds_of(access.at.guard) & tm.ATOMIC:
        return True
    consulted = {x.site.region for x in ingredients(*access.at.guard) if isinstance(x, tm.Load)}
    return any(
        other.kind == "write"
        and other.region in consulted
        and trace.kinds_of([other.value or tm.ZERO, *other.at.guard]) & tm.ATOMIC
        for other in trace.accesses
    )


def _is_chosen(trace: Trace, write: Access) -> bool:
    """Whether the data may pick out one work-item, as a search for a key or an interval does."""
    tests = [test for test in write.at.guard if not isinstance(test, tm.Running)]
    tests = [
        test for test in tests if trace.kinds(test) & tm.SCATTERED and trace.kinds(test) & tm.ITEM
    ]
    return len(tests) > 1 or any(_is_match(test) for test in tests)


def _is_match(test: Term) -> bool:
    if isinstance(test, tm.Not):
        inner = test.args[0]
        if isinstance(inner, tm.IsZero) and isinstance(inner.args[0], tm.Apply):
            return inner.args[0].name == "=="
        # `a || b`, or `if (flag[i])`: either may hold for just one work-item.
        return isinstance(inner, tm.And) or (
            isinstance(inner, tm.IsZero) and _may_be_unique(inner.args[0])
        )
    is_equality = isinstance(test, tm.IsZero) and not isinstance(test.args[0], tm.Apply)
    return is_equality and _may_be_unique(test.args[0])


def _may_be_unique(key: Term) -> bool:
    """Whether each work-item of a group can have another value. With `x & 1`, many share one."""
    return bool(key.hi - key.lo >= LARGEST_GROUP)
