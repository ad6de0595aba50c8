"""Proving that no launch and no input makes two work-items race or disagree about a barrier.

Each question is about two arbitrary work-items, and may take for granted that nothing has gone
wrong before: so two that read one address at one point of the kernel see the same value.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from clcheck.analysis.concurrency.divergence import varying_syncs
from clcheck.analysis.concurrency.overlap import (
    ACROSS,
    IN_FLIGHT,
    WITHIN,
    Arithmetic,
    Family,
    by_region,
)
from clcheck.semantics import types as t
from clcheck.semantics.tree import Node
from clcheck.symbolic import algebra as al
from clcheck.symbolic import invariants
from clcheck.symbolic import terms as tm
from clcheck.symbolic.smt import SmtProblem, all_of, any_of, at_iteration, literal
from clcheck.symbolic.solver import Example, Solver
from clcheck.symbolic.state import Barriers
from clcheck.symbolic.terms import Term
from clcheck.symbolic.trace import (
    Access,
    Region,
    Site,
    Sync,
    Trace,
    ingredients,
    shared_loops,
)

_STEPS = {"inc": 1, "add": 1, "dec": -1, "sub": -1}
_MOST_VALUES = 64  # pairs of writes whose values are compared in one question
_MOST_TERMS = 300  # in those values


class Unmodelled(NamedTuple):
    node: Node
    what: str


class MayDiverge(NamedTuple):
    sync: Sync
    example: Example


class MayRace(NamedTuple):
    first: Access
    second: Access
    scope: str
    example: Example


Doubt = Unmodelled | MayDiverge | MayRace


class Proof:
    def __init__(self, solver: Solver) -> None:
        self.solver, self.trace = solver, solver.trace
        self._tickets = _tickets(self.trace)

    def doubt(self) -> Doubt | None:
        """The first thing that stands in the way of a proof."""
        return self._unmodelled() or self._divergence() or self._race()

    def _unmodelled(self) -> Unmodelled | None:
        trace, solver = self.trace, self.solver
        for node, what in trace.unmodelled:
            return Unmodelled(node, what)
        for access in (*trace.lost, *trace.null):
            if not solver.is_impossible(*access.at.guard):
                what = "may be null" if access in trace.null else "leads to no known buffer"
                return Unmodelled(access.node, f"a pointer that {what}")
        for copy, flying in trace.unfinished.items():
            if not solver.is_impossible(flying):
                return Unmodelled(copy.node, "a copy that may not be waited for")
        return None

    def _endless(self, terms: list[Term]) -> Unmodelled | None:
        """Find a loop that never ends, which would make any proof about later code vacuous."""
        for loop in dict.fromkeys(x.loop for x in ingredients(*terms) if isinstance(x, tm.Trips)):
            if loop not in self.solver.ending:
                self.solver.ending.add(loop)
                ends = (*loop.entry, loop.running, al.negate(loop.back))
                if self.solver.is_impossible(*ends) and not self.solver.is_impossible(*loop.entry):
                    return Unmodelled(loop.node, "a loop that ends only by overflow, if at all")
        return None

    def _ask(self, question: Callable[[], Example | None], terms: list[Term]) -> Example | None:
        """Ask the solver. If that fails, retry with loop invariants, or other case splits."""
        example = question()
        if example and invariants.learn(self.solver, terms):
            example = question()
        if (
            example
            and not example.found
            and any(isinstance(x, tm.PowerOfTwo) for x in ingredients(*terms))
        ):
            # z3 gave up. Splitting `1 << k` into cases helps some queries and hurts others, so try
            # the other way.
            self.solver.cases.enabled = not self.solver.cases.enabled
            example = question()
        return example

    def _divergence(self) -> Doubt | None:
        seen = set()
        for sync in varying_syncs(self.trace):
            arguments = [x for x in sync.uniform.values() if self.trace.kinds(x) & tm.ITEM]
            terms = [*sync.at.guard, *arguments]
            if (key := (sync.kind == "sub-group", *terms)) in seen:
                continue
            seen.add(key)
            example = self._ask(partial(self._diverging, sync, arguments), terms)
            if example is not None:
                return MayDiverge(sync, example)
            if doubt := self._endless(terms):
                return doubt
        return None

    def _diverging(self, sync: Sync, arguments: list[Term]) -> Example | None:
        f = self.solver.formula(tm.ITEM)
        f.require(f.all_hold(sync.at.guard, 0))
        same = [f"(= {f.number(x, 0)} {f.number(x, 1)})" for x in arguments]
        f.require(f"(not {all_of([f.all_hold(sync.at.guard, 1), *same])})")
        if sync.kind == "sub-group" and self.trace.grid.reads_sub_groups:
            team = self.trace.grid.ask("get_sub_group_id", 0)
            assert team
            f.require(f"(= {f.number(team, 0)} {f.number(team, 1)})")
        return self.solver.example(f)

    def _race(self) -> Doubt | None:
        arithmetic = Arithmetic(self.trace, typical=False)
        for accesses in by_region(self.trace.accesses).values():
            for a, b, scope in arithmetic.suspects(accesses):
                terms = [x for f in (a, b) for x in (f.base, *f.first.at.guard)]
                example = self._ask(partial(self._racing, a, b, scope), terms)
                if example is not None:
                    return MayRace(a.first, b.first, scope, example)
                terms += [
                    x
                    for f in (a, b)
                    for o in (*f.first.since, *f.first.since_in_sub_group)
                    for x in (o.condition, *o.counters)
                ]
                if doubt := self._endless(terms):
                    return doubt
        return None

    def _racing(self, a: Family, b: Family, scope: str) -> Example | None:
        one, other = a.first, b.first
        if scope == WITHIN and one.copy and other.copy:
            return None  # either one is in flight during the other, or a wait orders them
        differing = tm.ITEM | tm.COUNTERS & ~_in_step(one, other, scope)
        f = self.solver.formula(differing | (tm.GROUP if scope == ACROSS else 0))
        for side, access in enumerate((one, other)):
            f.require(f.all_hold(access.at.guard, side))
        ids = self.trace.grid.groups if scope == ACROSS else self.trace.grid.items
        if scope == IN_FLIGHT:
            assert one.copy
            f.require(f.holds(other.in_flight[one.copy], 1))
        else:
            f.require(any_of(f"(distinct {f.number(id, 0)} {f.number(id, 1)})" for id in ids))
        if scope == WITHIN:
            f.require(_same_interval(f, one.since, other.since))
            mine, yours = one.since_in_sub_group, other.since_in_sub_group
            if (mine, yours) != (one.since, other.since) and not (one.copy or other.copy):
                team = self.trace.grid.ask("get_sub_group_id", 0) or tm.ZERO
                together = _all_equal(f, (team,), (team,))
                f.require(f"(=> {together} {_same_interval(f, mine, yours)})")
            if one.copy or other.copy:
                f.require(_meets_copy(f, one, other))
        byte = f.fresh()
        for side, family in enumerate((a, b)):
            f.require(_touches(f, family, side, byte))
        if isinstance(one.region.type, t.Image):
            pairs = [(x, y) for x in a.members for y in b.members]
            f.require(any_of(_all_equal(f, x.operands, y.operands) for x, y in pairs))
        self._hand_out_tickets(f, scope)
        if one.kind == other.kind == "write" and _are_comparable(a, b):
            return self.solver.example(f, lambda: f.require(_values_differ(f, a, b, byte)))
        return self.solver.example(f)

    def _hand_out_tickets(self, f: SmtProblem, scope: str) -> None:
        """Assert that `atomic_inc` on a monotonic counter gives each caller another result."""
        drawn: list[list[tuple[Region, str, str, str]]] = [[], []]
        for (term, side), name in list(f.unknowns.items()):
            if isinstance(term, tm.Opaque) and (access := self._tickets.get(term.site)):
                step = access.operands[0] if access.operation in ("add", "sub") else tm.ONE
                where, step = (
                    at_iteration(x, access.at.counters, term.args) for x in (access.offset, step)
                )
                sign = "" if _STEPS[access.operation] > 0 else "- "
                start = f"(- {name})" if sign else name
                drawn[side].append(
                    (access.region, f.number(where, side), start, f.number(step, side))
                )
        for buffer, here, mine, many in drawn[0]:
            for other, there, yours, more in drawn[1]:
                if buffer is other and (scope != ACROSS or buffer.space != t.LOCAL):
                    apart = f"(or (<= (+ {mine} {many}) {yours}) (<= (+ {yours} {more}) {mine}))"
                    f.require(f"(=> (= {here} {there}) {apart})")


def _tickets(trace: Trace) -> dict[Site, Access]:
    """The atomic operations on counters that, once set, only rise or only fall; by their result."""
    found: dict[Site, Access] = {}
    for accesses in by_region(trace.accesses).values():
        atomics = [a for a in accesses if a.kind == "atomic" and a.changes]
        if not atomics or len({(_STEPS.get(a.operation), a.size) for a in atomics}) > 1:
            continue
        first = min(atomics, key=lambda access: access.at.order)
        counting = first.operation in _STEPS and all(
            a.operands[0].lo >= 0 for a in atomics if a.operation in ("add", "sub")
        )
        if counting and all(
            a.at.order < first.at.order and not shared_loops(a, first) and not a.copy
            for a in accesses
            if a.kind == "write"
        ):
            found |= {a.value.site: a for a in atomics if isinstance(a.value, tm.Opaque)}
    sites = [
        a.value.site
        for a in trace.accesses
        if isinstance(a.value, tm.Opaque) and a.kind == "atomic"
    ]
    # One call through a pointer with several targets is several accesses.
    return {site: access for site, access in found.items() if sites.count(site) == 1}


def _in_step(a: Access, b: Access, scope: str) -> int:
    """The loops, as a mask, in which two unordered accesses must be in the same iteration."""
    shared = a.at.counters[: shared_loops(a, b)]
    if scope == IN_FLIGHT:
        return sum(k.mask for k in shared)  # no copy is in flight from one iteration to the next
    if scope == WITHIN and len(a.since) == 1 and a.since == b.since:
        return sum(k.mask for k in shared if k in a.since[0].counters)
    return 0


def _all_equal(f: SmtProblem, mine: tuple[Term, ...], yours: tuple[Term, ...]) -> str:
    return all_of(
        f"(= {f.number(x, 0)} {f.number(y, 1)})" for x, y in zip(mine, yours, strict=False)
    )


def _same_interval(f: SmtProblem, a: Barriers, b: Barriers) -> str:
    return any_of(
        all_of(
            [
                f.holds(x.condition, 0),
                f.holds(y.condition, 1),
                _all_equal(f, x.counters, y.counters),
            ]
        )
        for x in a
        for y in b
        if x.barrier is y.barrier
    )


def _meets_copy(f: SmtProblem, a: Access, b: Access) -> str:
    """Whether a plain access with no barrier between it and a copy may disturb that."""
    side, copy, other = (0, a, b) if a.copy else (1, b, a)
    if copy.kind == "read":
        # `wait_group_events` is no barrier. It says only that the data has arrived, and so does not
        # order a write to the copy's source.
        return "true"
    earlier = "true" if other.at.order < copy.at.order else "false"
    for k in reversed(a.at.counters[: shared_loops(a, b)]):
        mine, its = f.number(k, 1 - side), f.number(k, side)
        earlier = f"(or (< {mine} {its}) (and (= {mine} {its}) {earlier}))"
    return earlier


def _touches(f: SmtProblem, family: Family, side: int, byte: str) -> str:
    base = f.number(family.base, side)
    spans = {(al.constant_of(access.offset), access.size): access for access in family.members}
    choices = []
    for (shift, size), access in spans.items():
        at = f"(- {byte} {base} {literal(shift)})"
        inside = [f"(<= 0 {at})", f"(< {at} {f.number(size, side)})"]
        if access.copy and access.operands and isinstance(access.operands[0], tm.Const):
            stride, run = (x.lo for x in access.operands)
            inside += [f"(< (mod {at} {stride}) {run})"] if stride > 0 else []
        choices.append(all_of(inside))
    return any_of(choices)


def _are_comparable(a: Family, b: Family) -> bool:
    """Whether it is worth asking if the values written are the same."""
    values = [access.value for access in (*a.members, *b.members) if access.value]
    return (
        len(a.members) * len(b.members) <= _MOST_VALUES and len(ingredients(*values)) < _MOST_TERMS
    )


def _values_differ(f: SmtProblem, a: Family, b: Family, byte: str) -> str:
    choices = []
    for x in a.members:
        for y in b.members:
            parts = [
                _touches(f, Family(family.base, [access]), side, byte)
                for side, (family, access) in enumerate(((a, x), (b, y)))
            ]
            if x.value and y.value and x.size is y.size:
                same = _all_equal(f, (x.offset, x.value), (y.offset, y.value))
                parts.append(f"(not {same})")
            choices.append(all_of(parts))
    return any_of(choices)
