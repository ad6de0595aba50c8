"""One proof for many launches of a kernel that differ only in their numbers.

The kernel is run once, with each number that differs as an unknown within the range that it takes.
Races, overflow and the kernel's own arrays are settled for the whole range. For the buffers that
leaves formulas, which each launch only has to evaluate. A launch that this does not clear is judged
by itself.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import permutations
from typing import Any

from clcheck.analysis.contracts.maxima import Maximum
from clcheck.analysis.launches import buffer_use, overflow, proving
from clcheck.analysis.launches.bounds import Bounds
from clcheck.analysis.launches.examples import Numbers
from clcheck.analysis.launches.limits import Obligation, greatest_values, stays_within
from clcheck.analysis.launches.races import Races
from clcheck.analysis.launches.setups import Setup, ignores_groups, job_of, local_sizes, sharing
from clcheck.project.launches import Launch
from clcheck.semantics.unit import Unit
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.execution import execute
from clcheck.symbolic.job import Job
from clcheck.symbolic.sampling import UnsureError
from clcheck.symbolic.terms import INF
from clcheck.symbolic.trace import GaveUpError, Trace, ingredients

_FEWEST = 12  # launches that are worth it


def proved_together(unit: Unit, setups: Iterable[Setup], *, with_solver: bool) -> set[Setup]:
    """Those that are found safe in this way. Their sizes must be numbers."""
    alike: dict[object, list[Setup]] = {}
    for setup in dict.fromkeys(setups):
        is_even = not any(map(int.__mod__, setup.global_size, setup.local_size or ()))  # type: ignore[arg-type]
        if is_even and (setup.local_size or ignores_groups(unit, setup.kernel)):
            alike.setdefault(_outline(setup), []).append(setup)
    safe: set[Setup] = set()
    pending = [series for series in alike.values() if len(series) >= _FEWEST]
    for series in pending:
        factors: set[str] = set()
        with suppress(GaveUpError):
            safe.update(_prove(unit, series, factors, with_solver))
        if factors and safe.isdisjoint(series):
            # With the same strides and the same global size, the indices are linear.
            parts: dict[object, list[Setup]] = {}
            for setup in series:
                strides = [value for name, value in setup.values if name in factors]
                parts.setdefault((setup.global_size, *strides), []).append(setup)
            pending += [part for part in parts.values() if _FEWEST <= len(part) < len(series)]
    return safe


def _outline(setup: Setup) -> object:
    """What the launches of a series have in common."""
    origins = [memory.origin for some in sharing(setup) for memory in some]
    memories = [(m.size is None, m.pixels, m.identity, m.access, m.is_null) for m in setup.memories]
    names = [name for name, _ in setup.values]
    return setup.local_size, setup.offset, *names, *origins, *memories


def _prove(
    unit: Unit, series: list[Setup], factors: set[str], with_solver: bool
) -> Iterator[Setup]:
    """Adds to `factors` the arguments that the index of a store is multiplied by."""
    sizes: Any = zip(*[[it.size or 0 for it in setup.memories] for setup in series], strict=True)
    smallest = [
        memory._replace(size=memory.size and min(some))
        for memory, some in zip(series[0].memories, sizes, strict=True)
    ]
    common, job = series[0]._replace(memories=tuple(smallest)), _job(unit, series)
    with execute(job) as trace:
        stored = ingredients(*[access.offset for access in trace.accesses if access.changes])
        products = [x for part in stored if type(part) is tm.Product for x in part.args]
        factors.update(x.name for x in products if isinstance(x, tm.Argument))
        launches = [Numbers(trace, setup, local_sizes(unit, setup)[0]) for setup in series]
        trace.facts = [*trace.facts, *_orders(trace, launches)]
        trace.memo.clear()
        overflow.wrap_loop_variables(trace)
        bounds = Bounds(job, trace, common, eliminating=False)
        limits = [it for it in bounds.open_limits if not it.buffer]
        limits = [it for it in limits if not stays_within(trace, *it[1:5])]
        limits += [*buffer_use.flag_limits(trace, common), *overflow.open_limits(trace)]
        read = {it.region.variable for it in trace.accesses if it.kind != "write"}
        needs = [(it, *_extremes(trace, it)) for it in bounds.open_limits if it.buffer]
        fitting = [
            setup
            for setup, numbers in zip(series, launches, strict=True)
            if all(it.initialized is None or it.parameter not in read for it in setup.memories)
            if all(_fits(numbers, _more_room(setup, common, need[0]), *need) for need in needs)
        ]
        races = Races(job, trace, common)
        if fitting and not (proving.unmodelled(trace) or bounds.doubts or races.doubts):
            if not proving.settle(job, trace, limits, races, with_solver=with_solver):
                yield from fitting


def _job(unit: Unit, series: list[Setup]) -> Job:
    first = series[0]
    job = job_of(unit, first, local_sizes(unit, first)[0])
    ranges: dict[str, tuple[Any, Any]] = {}
    for column in zip(*[setup.values for setup in series], strict=True):
        values: list[Any] = [value for _, value in column]
        if len(set(map(repr, values))) > 1:  # by their text, which is the same for each NaN
            ranges[column[0][0]] = min(values), max(values)
    is_flat, free = not first.local_size, []
    for d, step in enumerate(first.local_size or (1,) * len(first.global_size)):
        counts = {setup.global_size[d] // step for setup in series}  # type: ignore[operator]
        free.append(min(counts) if len(counts) == 1 else None)
        ranges[f"get_{'local_size' if is_flat else 'num_groups'}({d})"] = min(counts), max(counts)
    local_size, groups = (tuple(free), (1,)) if is_flat else (first.local_size, tuple(free))
    return job._replace(
        launch=Launch(local_size, groups, global_offset=first.offset),
        values=tuple(value for value in job.values if value[0] not in ranges),
        ranges=tuple((name, *ends) for name, ends in ranges.items()),
        for_proof=True,
        is_real=True,
    )


def _orders(trace: Trace, launches: list[Numbers]) -> Iterator[tm.Term]:
    """What holds between two arguments in every launch, such as `width <= pitch`."""
    arguments = [x for x in trace.parameters.values() if type(x) is tm.Argument and x.hi < INF]
    for a, b in permutations(arguments, 2):
        with suppress(UnsureError):
            if a.hi > b.lo and all(it.value(a) <= it.value(b) for it in launches):
                yield al.not_negative(al.sub(b, a))


def _extremes(trace: Trace, limit: Obligation) -> tuple[list[Maximum], list[Maximum]]:
    """The maxima of an offset, and of its negation unless the lower bound is already proved."""
    highest = greatest_values(trace, limit.at, limit.term) if limit.high < INF else []
    if stays_within(trace, limit.at, limit.term, limit.low, INF, eliminating=False):
        return highest, []
    return highest, greatest_values(trace, limit.at, al.scale(limit.term, -1))


def _more_room(setup: Setup, common: Setup, limit: Obligation) -> int:
    own, least = (getattr(it.memory(limit.buffer), "size", 0) for it in (setup, common))
    return int(own - least)


def _fits(
    numbers: Numbers, room: int, limit: Obligation, highest: list[Maximum], lowest: list[Maximum]
) -> bool:
    ends = [(it, limit.high + room) for it in highest] + [(it, -limit.low) for it in lowest]
    try:
        return all(
            it.value and all(map(numbers.value, it.premises)) and numbers.value(it.value) <= end
            for it, end in ends
            if all(map(numbers.value, it.options))
        )
    except UnsureError:
        return False
