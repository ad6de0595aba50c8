"""What `lint` reports: each fault that can be shown to happen, once."""

from typing import NamedTuple

from clcheck.analysis.concurrency import divergence, explain, waiting
from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency.execution import Job, execute
from clcheck.analysis.concurrency.explain import Fault
from clcheck.analysis.concurrency.launches import Launches
from clcheck.analysis.concurrency.overlap import ACROSS, IN_FLIGHT
from clcheck.analysis.concurrency.races import Race, Search
from clcheck.analysis.concurrency.trace import GaveUpError, Sync, Trace

_MOST_EFFORT = 1_500_000  # a few seconds


class Outcome(NamedTuple):
    faults: list[Fault]
    gave_up: str | None = None


def check(job: Job) -> Outcome:
    try:
        trace = execute(job, sliced=True)
        outcome = _judge_slice(job, trace)
        return outcome if outcome is not None else examine(job, execute(job))
    except GaveUpError as error:
        return Outcome([], str(error))


def _judge_slice(job: Job, trace: Trace) -> Outcome | None:
    """None if it takes the whole kernel to tell."""
    varying = [s for s in divergence.varying_syncs(trace) if s.kind != "unknown"]
    terms = [term for sync in varying for term in (*sync.at.guard, *sync.uniform.values())]
    if trace.kinds_of(terms) & tm.SKIPPED or any(access.changes for access in trace.lost):
        return None
    if any(sync.kind == "copy" for sync in trace.syncs) or waiting.waits(trace):
        return None
    launches = Launches(trace)
    search = Search(trace, launches)
    candidates = search.candidates()
    if search.blind or any(
        trace.effort > _MOST_EFFORT or search.is_ordinary(race) for race in candidates
    ):
        return None
    return Outcome(_divergences(job, trace, launches)[0])


def examine(job: Job, trace: Trace) -> Outcome:
    launches = Launches(trace)
    faults, diverging = _divergences(job, trace, launches)
    faults += [explain.spin(job.unit, spin) for spin in waiting.spins(trace)]
    search = Search(trace, launches)
    reported: list[Race] = []
    gave_up = None
    for race in search.candidates():
        if any(_same_fault(race, earlier) for earlier in reported) or _follows(race, diverging):
            continue
        if trace.effort > _MOST_EFFORT:
            gave_up = "it has too many accesses that may overlap"
            break
        if search.is_ordinary(race) and (shown := search.witness(race)):
            reported.append(shown)
            faults.append(explain.race(job.unit, trace, shown))
    in_use = {race.first.access.copy for race in reported if race.scope == IN_FLIGHT}
    for copy, condition in trace.unfinished.items():
        if condition is tm.TRUE or not any(sync.kind == "wait" for sync in trace.syncs):
            if copy not in in_use and copy not in diverging:
                faults.append(explain.unfinished(job.unit, copy))
    for access in trace.lost:
        if access.changes:
            gave_up = f"where `{job.unit.stream.text(access.node)}` writes to is not known"
    return Outcome(faults, gave_up)


def _divergences(job: Job, trace: Trace, launches: Launches) -> tuple[list[Fault], list[Sync]]:
    faults, diverging = [], []
    blamed: set[object] = set()
    tried: dict[object, divergence.Divergence | None] = {}
    for sync in divergence.varying_syncs(trace):
        if sync.kind == "unknown":
            continue
        varying = [x for x in sync.uniform.values() if trace.kinds(x) & tm.ITEM]
        key = sync.at.guard, tuple(varying), sync.kind == "sub-group"
        if key not in tried:
            tried[key] = divergence.find(trace, launches, sync)
        if found := tried[key]:
            diverging.append(sync)
            place = divergence.cause(trace, found.test) if found.test else None
            if not {place or found.sync.node, found.sync.node} & blamed:
                faults.append(explain.divergence(job.unit, trace, found, place))
            blamed |= {place, sync.node} - {None}
    return faults, diverging


def _follows(race: Race, diverging: list[Sync]) -> bool:
    """Whether a race may be no more than the effect of a call that diverges."""
    a, b = race.accesses
    if a.copy in diverging or b.copy in diverging:
        return True
    last = max(a.at.order, b.at.order)
    loops = {*a.at.cycles, *b.at.cycles}
    return race.scope != ACROSS and any(
        sync.kind in ("barrier", "wait") and (sync.at.order < last or loops & {*sync.at.cycles})
        for sync in diverging
    )


def _same_fault(race: Race, earlier: Race) -> bool:
    """Whether the remedy for an earlier race is likely to be the one for this."""
    (a, b), (c, d) = race.accesses, earlier.accesses
    if {a.node, b.node} == {c.node, d.node} or b.at.statement is d.at.statement:
        return True
    if IN_FLIGHT in (race.scope, earlier.scope):
        return bool({a.copy, b.copy} & {c.copy, d.copy} - {None}) or (
            race.scope == earlier.scope and a.copy is not None and c.copy in a.in_flight
        )
    if race.scope == ACROSS:
        return a.buffer is c.buffer and (earlier.scope == ACROSS or bool({a, b} & {c, d}))
    barriers = {origin.barrier for origin in b.since} & {origin.barrier for origin in d.since}
    if a.buffer is c.buffer:
        return bool(barriers)
    if a.at.order > b.at.order or c.at.order > d.at.order:  # from one iteration into the next
        return bool(barriers) and a.at.order > b.at.order and c.at.order > d.at.order
    return a.at.order < d.at.order <= b.at.order and c.at.statement is not d.at.statement
