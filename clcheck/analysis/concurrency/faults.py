"""What `lint` reports: each fault that can be shown to happen, once."""

from collections.abc import Sequence
from typing import NamedTuple

from clcheck.analysis.concurrency import divergence, explain, waiting
from clcheck.analysis.concurrency.collisions import Race
from clcheck.analysis.concurrency.explain import Fault
from clcheck.analysis.concurrency.likely_launches import LikelyLaunches
from clcheck.analysis.concurrency.overlap import ACROSS, IN_FLIGHT
from clcheck.analysis.concurrency.races import MOST_EFFORT, Search
from clcheck.semantics.tree import Node
from clcheck.symbolic import terms as tm
from clcheck.symbolic.execution import execute
from clcheck.symbolic.job import Job
from clcheck.symbolic.trace import GaveUpError, Sync, Trace, ingredients

_TOO_MANY = "it has too many accesses that may overlap"


class Outcome(NamedTuple):
    faults: list[Fault]
    unchecked: Sequence[tuple[Node, str]] = ()


def check(job: Job, sliced: Trace) -> Outcome:
    if not sliced.syncs and not any(access.changes for access in (*sliced.accesses, *sliced.lost)):
        return Outcome([])
    if (outcome := _judge_slice(job, sliced)) is not None:
        return outcome
    try:
        with execute(job._replace(watches=())) as trace:
            return examine(job, trace)
    except GaveUpError as error:
        return Outcome([], [(error.node or job.function.prototype, str(error))])


def _judge_slice(job: Job, trace: Trace) -> Outcome | None:
    """None if it takes the whole kernel to tell."""
    varying = [s for s in divergence.varying_syncs(trace) if s.kind != "unknown"]
    terms = [term for sync in varying for term in (*sync.at.guard, *sync.uniform.values())]
    if trace.kinds_of(terms) & tm.SKIPPED or any(access.changes for access in trace.lost):
        return None
    if any(isinstance(x, tm.Load) and x.site.kinds & tm.GROUP for x in ingredients(*terms)):
        return None  # a slice does not say what was stored there
    if any(sync.kind == "copy" for sync in trace.syncs) or waiting.waits(trace):
        return None
    launches = LikelyLaunches(trace)
    search = Search(trace, launches)
    candidates = search.candidates()
    if search.blind or any(map(search.ordinary_shape, candidates)):
        return None
    gave_up = [(job.function.prototype, _TOO_MANY)] * (trace.effort > MOST_EFFORT)
    return Outcome(_divergences(job, trace, launches)[0], gave_up)


def examine(job: Job, trace: Trace) -> Outcome:
    launches = LikelyLaunches(trace)
    faults, diverging = _divergences(job, trace, launches)
    faults += [explain.spin(job.unit, spin) for spin in waiting.spins(trace)]
    search = Search(trace, launches)
    reported: list[Race] = []
    candidates = search.candidates()
    gave_up: list[tuple[Node, str]] = []
    gave_up += [(job.function.prototype, _TOO_MANY)] * (trace.effort > MOST_EFFORT)
    for race in candidates:
        if any(_same_fault(race, earlier) for earlier in reported) or _follows(race, diverging):
            continue
        if (shape := search.ordinary_shape(race)) and (shown := search.witness(race, shape)):
            reported.append(shown)
            faults.append(explain.race(job.unit, trace, shown))
        if trace.effort > 2 * MOST_EFFORT:
            gave_up = [(race.accesses[1].node, _TOO_MANY)]
            break
    in_use = {race.first.access.copy for race in reported if race.scope == IN_FLIGHT}
    for copy, condition in trace.unfinished.items():
        if condition is tm.TRUE or not any(sync.kind == "wait" for sync in trace.syncs):
            if copy not in in_use and copy not in diverging:
                faults.append(explain.unfinished(job.unit, copy))
    for access in trace.lost:
        if access.changes:
            gave_up.append(
                (access.node, f"where `{job.unit.stream.text(access.node)}` writes to is not known")
            )
    return Outcome(faults, gave_up)


def _divergences(
    job: Job, trace: Trace, launches: LikelyLaunches
) -> tuple[list[Fault], list[Sync]]:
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
    loops = {*a.at.loops, *b.at.loops}
    return race.scope != ACROSS and any(
        sync.kind in ("barrier", "wait") and (sync.at.order < last or loops & {*sync.at.loops})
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
        return a.region is c.region and (earlier.scope == ACROSS or bool({a, b} & {c, d}))
    if (
        {a.node, b.node} & {c.node, d.node}
        and {*a.at.loops, *b.at.loops}
        & {
            *c.at.loops,
            *d.at.loops,
        }
        and {o.barrier for o in b.since} & {o.barrier for o in d.since}
    ):
        return True
    barriers = {origin.barrier for origin in b.since} & {origin.barrier for origin in d.since}
    if a.region is c.region:
        return bool(barriers)
    if a.at.order > b.at.order or c.at.order > d.at.order:  # from one iteration into the next
        return bool(barriers) and a.at.order > b.at.order and c.at.order > d.at.order
    return a.at.order < d.at.order <= b.at.order and c.at.statement is not d.at.statement
