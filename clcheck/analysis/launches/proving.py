"""The last steps to calling a launch safe, once no fault has been found in it."""

from contextlib import closing

from clcheck.analysis.concurrency.proof import Proof
from clcheck.analysis.concurrency.verdicts import reason_for
from clcheck.analysis.launches.limits import Obligation, rests_on
from clcheck.analysis.launches.outcome import Doubt
from clcheck.analysis.launches.races import Races
from clcheck.analysis.witness import subjects
from clcheck.symbolic import invariants
from clcheck.symbolic import terms as tm
from clcheck.symbolic.job import Job
from clcheck.symbolic.solver import Solver
from clcheck.symbolic.trace import Trace

_BUDGET = 4_000_000  # of z3's steps for one launch


def unknown_name(trace: Trace) -> Doubt | None:
    return next((Doubt(f"`{name}` is not defined") for name in trace.unknown_names), None)


def unmodelled(trace: Trace) -> Doubt | None:
    for node, what in trace.unmodelled:
        return Doubt(f"the analysis cannot follow {what}", node)
    if trace.grid.reads_sub_groups:
        return Doubt("the device decides which work-items make a sub-group")
    return unknown_name(trace)


def settle(
    job: Job, trace: Trace, limits: list[Obligation], races: Races, *, with_solver: bool
) -> Doubt | None:
    """Prove what arithmetic has left open, or say what stands in the way."""
    # An index from data is likeliest to end the attempt.
    limits = sorted(limits, key=lambda it: not trace.kinds(it.term) & tm.DATA)
    if not limits and races.is_clear:
        return None
    if not with_solver:
        unproved = Doubt("it takes a recording to prove it free of races")
        return _unproved(trace, limits[0]) if limits else unproved
    with closing(Solver(trace, trace.facts, _BUDGET)) as solver:
        for limit in limits:
            conditions = [*_telling(trace, limit), limit.broken]
            if not solver.is_impossible(*conditions):
                if not (invariants.learn(solver, conditions) and solver.is_impossible(*conditions)):
                    return _unproved(trace, limit)
        doubt = None if races.is_clear else Proof(solver).doubt()
        return doubt and Doubt(reason_for(job, trace, doubt))


def _telling(trace: Trace, limit: Obligation) -> list[tm.Term]:
    """The path condition without its tests of unrelated data, which can be huge."""
    own = subjects(trace, limit.term)
    return [
        test
        for test in limit.at.guard
        if not (trace.kinds(test) & tm.DATA and own.isdisjoint(subjects(trace, test)))
    ]


def _unproved(trace: Trace, limit: Obligation) -> Doubt:
    why = rests_on(trace, limit.term) or rests_on(trace, *limit.at.guard)
    return Doubt(limit.otherwise + why, limit.node)
