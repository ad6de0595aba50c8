"""Finding two work-items of a group that disagree about a barrier or a collective function."""

from math import prod
from typing import Any, NamedTuple

from clcheck.analysis.concurrency.likely_launches import LikelyLaunches, side_of
from clcheck.analysis.concurrency.likely_macros import macros_in
from clcheck.semantics.tree import Node
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.inputs import thresholds
from clcheck.symbolic.sampling import Iteration, Sample, Shape, UnsureError, of
from clcheck.symbolic.terms import Term
from clcheck.symbolic.trace import Sync, Trace

_SEEDS = 12


class Divergence(NamedTuple):
    sync: Sync
    sample: Sample
    at: Iteration
    one: int  # a work-item that makes the call
    other: int  # one that does not, or that passes something else
    argument: int | None  # the position of the argument that differs
    test: Term | None  # the condition that the other fails
    cause: Node | None = None  # where that is written


def varying_syncs(trace: Trace) -> list[Sync]:
    """The barriers and collectives whose path condition or arguments depend on a local id."""
    return [
        sync
        for sync in trace.syncs
        if sync.kind != "fence"
        and trace.kinds_of([*sync.at.guard, *sync.uniform.values()]) & tm.ITEM
    ]


def divergences(trace: Trace, launches: LikelyLaunches) -> list[Divergence]:
    """A witness for each barrier or collective that diverges in a sampled launch."""
    found = []
    tried: dict[object, Divergence | None] = {}
    for sync in varying_syncs(trace):
        varying = [x for x in sync.uniform.items() if trace.kinds(x[1]) & tm.ITEM]
        key = sync.at.guard, tuple(varying), sync.kind == "sub-group"
        if sync.kind != "unknown" and not (
            sync.kind == "sub-group" and _is_by_sub_group(trace, sync)
        ):
            if key not in tried:
                tried[key] = _find(trace, launches, sync)
            if same := tried[key]:
                cause = cause_of(trace, same.test) if same.test else None
                found.append(same._replace(sync=sync, cause=cause))
    return found


def _is_by_sub_group(trace: Trace, sync: Sync) -> bool:
    """Whether local ids decide about a call only by way of `get_sub_group_id()`."""
    team = trace.grid.sub_group_value("get_sub_group_id")
    pending = [*sync.at.guard, *sync.uniform.values()]
    seen = {team}
    for term in pending:
        if term not in seen and trace.kinds(term) & tm.ITEM:
            seen.add(term)
            if isinstance(term, tm.LocalId | tm.Opaque):
                return False
            pending += term.args
            pending += term.site.sources if isinstance(term, tm.Carried) else ()
            pending += [term.loop.back] if isinstance(term, tm.Running | tm.Trips) else ()
    return True


def cause_of(trace: Trace, test: Term) -> Node | None:
    """Where the part of a condition that differs between work-items is written."""
    if isinstance(test, tm.Running):
        parts = al.conjuncts(test.loop.back)
    elif isinstance(test, tm.Not | tm.And):
        parts = test.args
    else:
        parts = ()
    for part in parts:
        if trace.kinds(part) & tm.ITEM and (found := cause_of(trace, part)):
            return found
    return trace.causes.get(test) or trace.causes.get(al.negate(test))


def _find(trace: Trace, launches: LikelyLaunches, sync: Sync) -> Divergence | None:
    tests = [test for test in sync.at.guard if trace.kinds(test) & tm.ITEM]
    # `lid < 128` splits only large groups, so the largest decides. But a loop such as
    # `for (i = lid; i < 64; i += 64)` may be right for one size, so it must diverge in the others.
    suits_one_size = trace.kinds_of([*tests, *sync.uniform.values()]) & (
        tm.COUNTERS | tm.ARGUMENT | tm.GROUP
    )
    shapes = launches.likely
    shapes = shapes[1:] or shapes if suits_one_size else shapes[-1:]
    if sync.kind == "sub-group":
        shapes = [*shapes, *launches.along_its_lanes(shapes[-1])]
    found = None
    for shape in reversed(shapes):
        found = _in_launch(launches, shape, sync, tests)
        if found is None:
            break
    return found


def _in_launch(
    launches: LikelyLaunches, shape: Shape, sync: Sync, tests: list[Term]
) -> Divergence | None:
    terms = [*sync.at.guard, *sync.uniform.values()]
    kinds = launches.trace.kinds_of(terms)
    size = prod(shape.local_size)
    edges = thresholds(terms)
    for seed in range(1, _SEEDS) if kinds & (tm.ARGUMENT | tm.DATA) else (1,):
        inputs = launches.inputs(shape, [], terms)
        inputs.seed = seed
        # A host chooses a macro that bounds or steps a loop to suit the group.
        tied = launches.macros.fitted(shape, side_of(shape))
        loops = [loop.back for loop in sync.at.loops]
        inputs.fix({macro: tied.get(macro, size) for macro in macros_in(*loops)})
        inputs.choices = [1] if seed == 1 else [0, 1, 3, 5, size + 3, inputs.large, *edges]
        sample = launches.sample(shape, inputs, 5 * bool(kinds & tm.GROUP), rough=False)
        if sample:
            sample.brief = True
        if sample and (found := in_sample(sample, sync)):
            return found
    return None


def in_sample(sample: Sample, sync: Sync) -> Divergence | None:
    size = sample.group_size
    grid = sample.trace.grid
    # Lanes that disagree within the narrowest sub-group do so in a wider one too.
    narrowest = grid.sub_group_size or min(grid.sub_group_sizes or (8,))
    block = min(size, narrowest) if sync.kind == "sub-group" else size
    for at, mask in sample.visits(sync.at, tm.COUNTERS):
        try:
            arguments = {
                i: sample.value(term, at)
                for i, term in sync.uniform.items()
                if sample.trace.kinds(term) & tm.ITEM
            }
        except UnsureError:
            arguments = {}
        if mask is True and not arguments:
            continue
        for start in range(0, len(sample.items) - block + 1, block):
            peers = range(start, start + block)
            calling = [True] if mask is True else list(map(bool, mask[start : start + block]))
            if True not in calling:
                continue
            one = start + calling.index(True)
            if False in calling:
                other = start + calling.index(False)
                test = next(g for g in sync.at.guard if not of(sample.holds(g, at), other))
                return Divergence(sync, sample, at, one, other, None, test)
            for position, values in arguments.items():
                mine: Any = of(values, one)
                for other in peers:
                    if of(values, other) != mine:
                        return Divergence(sync, sample, at, one, other, position, None)
    return None
