"""What `lint` reports: each fault that can be shown to happen, once."""

from collections.abc import Sequence
from typing import NamedTuple

from clcheck.analysis.concurrency import waiting
from clcheck.analysis.concurrency.collisions import Race
from clcheck.analysis.concurrency.diagnosis import Cause, RaceDiagnosis, diagnose, lies_between
from clcheck.analysis.concurrency.divergence import Divergence, divergences, varying_syncs
from clcheck.analysis.concurrency.likely_launches import LikelyLaunches
from clcheck.analysis.concurrency.overlap import ACROSS, IN_FLIGHT, WITHIN
from clcheck.analysis.concurrency.races import Search
from clcheck.semantics.tree import Node
from clcheck.symbolic import terms as tm
from clcheck.symbolic.execution import execute
from clcheck.symbolic.job import Job
from clcheck.symbolic.trace import GaveUpError, Sync, Trace, ingredients

_TOO_MANY = "it has too many accesses that may overlap"


class ConcurrencyFaults(NamedTuple):
    """Its terms may be read after their trace has ended, but no new ones made from them."""

    races: Sequence[RaceDiagnosis] = ()
    divergences: Sequence[Divergence] = ()
    spins: Sequence[waiting.Spin] = ()
    unfinished: Sequence[Sync] = ()  # copies that nothing waits for
    unchecked: Sequence[tuple[Node, str]] = ()


def check(job: Job, sliced: Trace) -> ConcurrencyFaults:
    """The slice settles most kernels. For the rest, the whole kernel is run."""
    if not sliced.syncs and not any(access.changes for access in (*sliced.accesses, *sliced.lost)):
        return ConcurrencyFaults()
    if (outcome := _judge_slice(job, sliced)) is not None:
        return outcome
    try:
        with execute(job._replace(watches=())) as trace:
            return examine(job, trace)
    except GaveUpError as error:
        return ConcurrencyFaults(unchecked=[(error.node or job.function.prototype, str(error))])


def _judge_slice(job: Job, trace: Trace) -> ConcurrencyFaults | None:
    """None if it takes the whole kernel to tell."""
    varying = [s for s in varying_syncs(trace) if s.kind != "unknown"]
    terms = [term for sync in varying for term in (*sync.at.guard, *sync.uniform.values())]
    if trace.kinds_of(terms) & tm.SKIPPED or any(access.changes for access in trace.lost):
        return None
    if any(isinstance(x, tm.Load) and x.site.kinds & tm.GROUP for x in ingredients(*terms)):
        return None  # a slice does not say what was stored there
    if any(sync.kind == "copy" for sync in trace.syncs) or waiting.waits(trace):
        return None
    launches = LikelyLaunches(trace)
    search = Search(trace, launches)
    if search.suspects.blind or any(map(search.ordinary_shape, search.candidates([]))):
        return None
    gave_up = [(job.function.prototype, _TOO_MANY)] * search.gave_up
    return ConcurrencyFaults(divergences=_once(divergences(trace, launches)), unchecked=gave_up)


def examine(job: Job, trace: Trace) -> ConcurrencyFaults:
    """The races, divergences and spin locks in a full trace, as opposed to a slice's."""
    launches = LikelyLaunches(trace)
    divergent = divergences(trace, launches)
    diverging = [found.sync for found in divergent]
    search = Search(trace, launches)
    races: list[Race] = []
    diagnoses = []
    for race in search.candidates(races):
        if any(_same_fault(race, earlier) for earlier in races) or _follows(race, diverging):
            continue
        if shown := search.confirmed(race):
            found = diagnose(trace, shown)
            # No barrier is a remedy for two accesses that also race from one group to another.
            by_barrier = found.cause is not Cause.LOST_UPDATE and race.scope == WITHIN
            if by_barrier and (found.place or any(a.kind != "write" for a in race.accesses)):
                found = diagnose(trace, wider) if (wider := search.across(race)) else found
            races += dict.fromkeys((shown, found.race))
            diagnoses.append(found)
    unchecked: list[tuple[Node, str]] = [(job.function.prototype, _TOO_MANY)] * search.gave_up
    unchecked += [
        (access.node, f"where `{job.unit.stream.text(access.node)}` writes to is not known")
        for access in trace.lost
        if access.changes
    ]
    blamed = {race.first.access.copy for race in races if race.scope == IN_FLIGHT} | {*diverging}
    waits = any(sync.kind == "wait" for sync in trace.syncs)
    unfinished = [
        copy
        for copy, condition in trace.unfinished.items()
        if (condition is tm.TRUE or not waits) and copy not in blamed
    ]
    return ConcurrencyFaults(
        diagnoses, _once(divergent), waiting.spins(trace), unfinished, unchecked
    )


def _once(divergent: list[Divergence]) -> list[Divergence]:
    """One for each call, and one for each condition."""
    kept = []
    blamed: set[Node] = set()
    for found in divergent:
        places = {found.cause or found.sync.node, found.sync.node}
        kept += [] if places & blamed else [found]
        blamed |= places
    return kept


def _follows(race: Race, diverging: list[Sync]) -> bool:
    """Whether a race is no more than the effect of a call that diverges."""
    if any(access.copy in diverging for access in race.accesses):
        return True
    return race.scope != ACROSS and any(
        ("barrier" in sync.node.name or sync.kind == "wait") and lies_between(sync, race)
        for sync in diverging
    )


def _same_fault(race: Race, earlier: Race) -> bool:
    """Whether a race likely has the same cause as an earlier one, such as one missing barrier."""
    (a, b), (c, d) = race.accesses, earlier.accesses
    if {a.node, b.node} == {c.node, d.node} or b.at.statement is d.at.statement:
        return True
    if IN_FLIGHT in (race.scope, earlier.scope):
        return bool({a.copy, b.copy} & {c.copy, d.copy} - {None}) or (
            race.scope == earlier.scope and a.copy is not None and c.copy in a.in_flight
        )
    if race.scope == ACROSS:
        return a.region is c.region and (earlier.scope == ACROSS or bool({a, b} & {c, d}))
    if a.region is c.region and a.node is b.node and c.node is d.node:
        return True  # the layout gives two work-items one element, at each step that uses it
    same_interval = bool({last.barrier for last in b.since} & {last.barrier for last in d.since})
    same_loop = {*a.at.loops, *b.at.loops} & {*c.at.loops, *d.at.loops}
    if a.region is c.region or (
        same_loop and same_interval and {a.node, b.node} & {c.node, d.node}
    ):
        return same_interval
    if a.at.order > b.at.order or c.at.order > d.at.order:  # from one iteration into the next
        return same_interval and a.at.order > b.at.order and c.at.order > d.at.order
    return a.at.order < d.at.order <= b.at.order and c.at.statement is not d.at.statement
