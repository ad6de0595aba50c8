"""Accesses against the lengths that assumptions state, as `elements(out) == n` does."""

from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from clcheck.analysis.contracts.cases import is_plain, leaves
from clcheck.analysis.contracts.conditions import at_most, conditions
from clcheck.analysis.contracts.formulas import formula
from clcheck.analysis.contracts.lengths import element_size, end_of
from clcheck.analysis.contracts.maxima import maxima
from clcheck.analysis.contracts.signs import Signs, gaps_of
from clcheck.analysis.contracts.unseen import unseen_uses
from clcheck.semantics.tree import Node, Variable
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.job import Job
from clcheck.symbolic.terms import ZERO, Term
from clcheck.symbolic.trace import Access, Trace


class Overrun(NamedTuple):
    access: Access
    needed: Term
    stated: Term


class UnprovedAccess(NamedTuple):
    node: Node
    reason: str
    is_refuted: bool = False  # the reason gives arguments and sizes for which it goes outside


def _stated(job: Job, trace: Trace) -> Iterator[tuple[Access, Term, Term]]:
    """Each access to a buffer with a stated length, with its end and that length."""
    for access in trace.accesses:
        buffer = access.region.variable
        if buffer in trace.stated_lengths and not access.partial:
            assert buffer
            yield access, end_of(access, element_size(job, buffer)), trace.stated_lengths[buffer]


def overruns(job: Job, trace: Trace) -> Iterator[Overrun]:
    """For `lint`: the first access to each buffer that passes its end in every ordinary launch.

    That is one with a work-item for each element, and with no size below 2.
    """
    covering = [it.test for it in conditions(job, trace) if it.test and it.kind == "covers"]
    found: set[Variable | None] = set(unseen_uses(job, trace))
    found |= {it.buffer for it in job.assumptions if it.buffer and it.is_least}
    for access, end, stated in _stated(job, trace):
        for it in (
            maxima(trace, end, access.at.guard) if access.region.variable not in found else ()
        ):
            if it.value and it.exact and is_plain(stated):
                given = [*filter(is_plain, trace.facts), *it.options, *it.work, *it.premises]
                gaps = [al.unwrap(gap) for gap in gaps_of([*given, *covering])]
                named = set(leaves(*trace.facts))
                sizes = [x for x in leaves(*it.work) if type(x) is tm.Argument and x not in named]
                signs = Signs([*gaps, *[al.plus(size, -2) for size in sizes]])
                if signs.ranges.is_possible and signs.at_most(al.plus(stated, 1), it.value):
                    if not any(signs.holds(al.combine(-1, [(gap, -1)])) for gap in gaps):
                        found.add(access.region.variable)
                        yield Overrun(access, it.value, stated)
                        break


def doubt(job: Job, trace: Trace) -> UnprovedAccess | None:
    """For `verify`: the first access that cannot be proved to be within its stated length."""
    from clcheck.symbolic.solver import Solver

    for buffer, (node, why) in unseen_uses(job, trace).items():
        if buffer in trace.stated_lengths:
            return UnprovedAccess(node, f"what is used of `{buffer.name}` is not known: {why}")
    facts = [al.unwrap(gap) for gap in gaps_of(filter(is_plain, trace.facts))]
    with closing(Solver(trace, trace.facts)) as solver:
        asked = set()
        for access, end, stated in _stated(job, trace):
            guard = access.at.guard
            sides = ("before", al.scale(al.unwrap(access.offset), -1), ZERO), ("past", end, stated)
            for side, value, limit in sides:
                if (value, limit, guard) in asked or _is_within(trace, facts, value, limit, guard):
                    continue
                asked.add((value, limit, guard))
                question = solver.formula()
                question.require(question.all_hold([*guard, al.negate(at_most(value, limit))], 0))
                if example := solver.example(question):
                    name = access.region.name
                    where = f"before the start of `{name}`"
                    if side == "past":
                        where = f"past the `{formula(stated)}` elements of `{name}`"
                    text = job.unit.stream.text(access.node)
                    if not example.found:
                        said = "the solver could not rule that out within its limit"
                        return UnprovedAccess(access.node, f"`{text}` may be {where}; {said}")
                    if trace.kinds_of([value, *guard]) & (tm.DATA | tm.UNMODELLED):
                        return UnprovedAccess(
                            access.node, f"`{text}` may be {where}, depending on data"
                        )
                    given = ", ".join(f"`{x}` = {n}" for x, n in example.values.items())
                    return UnprovedAccess(
                        access.node, f"`{text}` is {where}" + f" with {given}" * bool(given), True
                    )
    return None


def _is_within(
    trace: Trace, facts: list[Term], value: Term, limit: Term, guard: tuple[Term, ...]
) -> bool:
    """Try to prove a bound by elimination, which handles products of sizes better than z3."""
    if al.sub(limit, value).lo >= 0:
        return True
    if any(test.mask & tm.WRAPPED for test in (value, *guard)) and trace.kinds(value) & tm.DATA:
        return False
    for it in maxima(trace, value, guard):
        # What a maximum takes for granted must be shown here without its help.
        known = [*facts, *gaps_of(it.options)]
        if not it.value or not all(map(Signs(known).holds, gaps_of(it.premises))):
            return False
        if not Signs([*known, *gaps_of(it.work)]).at_most(it.value, limit):
            return False
    return True
