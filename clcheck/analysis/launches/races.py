"""Races and divergence in one launch, where arguments that share memory are one buffer."""

from collections.abc import Iterator
from copy import copy
from math import prod
from typing import Any
from zlib import crc32

from clcheck.analysis.concurrency import divergence
from clcheck.analysis.concurrency.collisions import Hit, Race, collisions
from clcheck.analysis.concurrency.overlap import ACROSS, Arithmetic, by_region
from clcheck.analysis.concurrency.waiting import is_excused
from clcheck.analysis.launches.bounds import element_size
from clcheck.analysis.launches.examples import extreme, global_id, is_known, shape_of
from clcheck.analysis.launches.outcome import Doubt, Fault
from clcheck.analysis.launches.setups import Setup, sharing
from clcheck.findings import BufferPicture, Touch
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.inputs import Inputs
from clcheck.symbolic.job import Job
from clcheck.symbolic.sampling import Sample, WorkItem, sample_items
from clcheck.symbolic.trace import Access, Sync, Trace, call_notes
from clcheck.syntax.problems import Problem

_PATIENCE = 400  # pairs in one buffer to try arithmetic on
_MOST_EFFORT = 60_000  # for the search in one buffer
_MOST_ITEMS = 256  # of a group, in a sample
_VERBS = {"read": "reads", "write": "writes", "atomic": "updates"}


class _Data(Inputs):
    """A function gives the same result for the same operands, wherever it is called."""

    def __init__(self) -> None:
        super().__init__(0, [], set())
        self.seed, self.choices = 1, [0, 1, 2, 3, 5, 7, 11, 13]

    def result(self, term: tm.Unknown, given: tuple[Any, ...]) -> Any:
        if isinstance(term, tm.Apply | tm.Part) and term.type.is_arithmetic:
            return self._drawn(term, crc32(getattr(term, "name", "").encode()), given)
        return super().result(term, given)


class Races:
    """Its constructor changes the trace: accesses through aliased arguments get one region."""

    def __init__(self, job: Job, trace: Trace, setup: Setup) -> None:
        self._job, self._trace, self._setup = job, trace, setup
        self.doubts: list[Doubt] = []
        self._as_written: dict[Access, Access] = {}
        self._join_aliases()
        self._syncs = divergence.varying_syncs(trace)
        self._suspects: dict[tuple[object, str], dict[Access, None]] = {}
        arithmetic = Arithmetic(trace, typical=False)
        for region, accesses in by_region(trace.accesses).items():
            for a, b, scope in arithmetic.suspects(accesses, _PATIENCE):
                some = self._suspects.setdefault((region, scope), {})
                some.update(dict.fromkeys(a.members + b.members))

    @property
    def is_clear(self) -> bool:
        trace = self._trace
        return not (self._suspects or self._syncs or trace.lost or trace.null or trace.unfinished)

    def _join_aliases(self) -> None:
        trace, setup = self._trace, self._setup
        regions = {access.region.variable: access.region for access in trace.accesses}
        written = {access.region.variable for access in trace.accesses if access.changes}
        outer = [it for it in setup.memories if getattr(it.parameter.type, "space", 0) != t.LOCAL]
        used = [it for it in outer if it.parameter in regions]
        if len(used) > 1 and any(it.parameter in written for it in used):
            for it in [it for it in used if it.identity is None][:1]:
                self.doubts.append(Doubt(f"`{it.parameter.name}` may share memory with another"))
        for some in sharing(setup):
            names = " and ".join(f"`{it.parameter.name}`" for it in some)
            if written.isdisjoint(it.parameter for it in some):
                continue
            if any(isinstance(it.parameter.type, t.Image) or it.origin is None for it in some):
                self.doubts.append(Doubt(f"{names} share memory, in a way that is not followed"))
                continue
            origins = {it.parameter: it.origin for it in some}
            joint = copy(regions[next(it.parameter for it in some if it.parameter in written)])
            for n, access in enumerate(trace.accesses):
                if isinstance(origin := origins.get(access.region.variable), int):  # type: ignore[arg-type]
                    moved = trace.accesses[n] = copy(access)
                    moved.region, moved.offset = joint, al.plus(access.offset, origin)
                    self._as_written[moved] = access

    def faults(self) -> Iterator[Fault]:
        """The first divergence; or else one race for each buffer."""
        if fault := next(filter(None, map(self._divergence, self._syncs[:8])), None):
            yield fault
            return
        reported = set()
        for (region, scope), suspects in self._suspects.items():
            accesses = [access for access in suspects if self._is_plain(access)]
            if region in reported or not any(access.changes for access in accesses):
                continue
            sample = self._sample(accesses, scope == ACROSS)
            for race in collisions(sample, accesses, scope, self._trace.effort + _MOST_EFFORT):
                if not is_excused(self._trace, *race.accesses) and self._is_real(race):
                    reported.add(region)
                    yield self._race(race)
                    break

    def _is_plain(self, access: Access) -> bool:
        """Whether the launch alone gives its address, and its path condition can be evaluated."""
        trace = self._trace
        tests = [*access.at.guard, *[since.condition for since in access.since]]
        unknown = tm.UNMODELLED | tm.ARGUMENT | tm.SIZE | tm.ATOMIC
        unknown |= 0 if access in self._as_written else tm.DATA
        is_placed = not access.partial and is_known(trace, access.offset, access.size)
        return is_placed and not trace.kinds_of(tests) & unknown

    def _is_real(self, race: Race) -> bool:
        """False if it rests on a guess: a lane's store widened to its vector, or sub-groups."""
        values = [it.value for it in race.accesses if it.kind == "write"]
        if any(isinstance(x, tm.Opaque) and x.site.name == "unknown" for x in values):
            return False
        return not self._trace.grid.reads_sub_groups

    def _sample(self, places: list[Access] | list[Sync], across: bool) -> Sample:
        """Whole groups, or their edges: the first, and those in which the work ends."""
        trace, shape = self._trace, shape_of(self._trace)
        items = sample_items(shape, 5 if across else 2, _MOST_ITEMS)
        last = extreme(trace, places[0].at, al.combine(0, [(id, 1) for id in trace.grid.ids]))[0]
        locals_ = [item.local for item in items if item.group == items[0].group]
        # The edge of the work may lie anywhere in a large group.
        beyond = [tuple(map(min, [n + 1 for n in last.local], [n - 1 for n in shape.local_size]))]
        if prod(shape.local_size) > _MOST_ITEMS:
            locals_ = list(dict.fromkeys([*locals_, last.local, *beyond, *self._rows(places)]))
        groups = dict.fromkeys([*[item.group for item in items], last.group])
        items = [WorkItem(local, group) for group in groups for local in locals_]
        return Sample(trace, shape, items, _Data(), rough=False)

    def _rows(self, places: list[Access] | list[Sync]) -> list[tuple[int, ...]]:
        """The work-items that are a row or a fixed distance away from the first."""
        grid = self._trace.grid
        found: list[tuple[int, ...]] = []
        offsets = [it.offset for it in places if isinstance(it, Access)]
        steps = [al.linear(offset)[1] for offset in offsets]
        distances = {abs(factor) for parts in steps for factor in parts.values()}
        starts = sorted({al.constant_of(offset) for offset in offsets})
        distances |= {start - starts[0] for start in starts}
        for step in {abs(parts.get(grid.items[0], 0)) for parts in steps} - {0}:
            near = [n // step + d for n in sorted(distances)[:16] for d in (0, 1)]
            found += [(x, 0, 0) for x in near if x <= grid.items[0].hi]
        return found

    def _divergence(self, sync: Sync) -> Fault | None:
        trace = self._trace
        if sync.kind in ("unknown", "sub-group"):
            return None
        if not is_known(trace, *sync.at.guard, *sync.uniform.values()):
            return None
        found = divergence.in_sample(self._sample([sync], False), sync)
        if found is None:
            return None
        one, other = (global_id(trace, found.sample.items[i]) for i in (found.one, found.other))
        name, cause = sync.node.name, found.test and divergence.cause_of(trace, found.test)
        if found.argument is None:
            message = f"{one} reaches a `{name}` that {other} of the same group does not"
        else:
            message = f"{one} and {other} of the same group give `{name}` different arguments"
        notes = [(cause, "this condition differs between them")] if cause else []
        help = "use sizes that are multiples of the local size, or keep the call out of the branch"
        problem = Problem(sync.node, message, help, [*notes, *call_notes(sync.at)])
        return Fault("launch-divergence", problem, f"the `{name}` is here")

    def _race(self, race: Race) -> Fault:
        trace = self._trace
        hits = race.first, race.second
        a, b = (self._as_written.get(hit.access, hit.access) for hit in hits)
        one, other = (global_id(trace, race.sample.items[hit.item]) for hit in hits)

        def offset(hit: Hit, access: Access) -> int:
            moved = al.constant_of(hit.access.offset) - al.constant_of(access.offset)
            return max(it.offset(race.sample) for it in hits) - moved

        def element(hit: Hit, access: Access) -> str:
            name = access.region.name
            if isinstance(access.region.type, t.Image):
                return f"a pixel of `{name}`"
            index = offset(hit, access) // element_size(self._job, access.region)
            return f"element {index} of `{name}`"

        message = f"{other} {_VERBS[b.kind]} {element(race.second, b)}"
        if a.region is b.region:
            message += f", which {one} {_VERBS[a.kind]}, in no fixed order"
            help = "check the sizes, pitches and offsets that the host passes against the indices"
        else:
            message += f" while {one} {_VERBS[a.kind]} {element(race.first, a)}, the same memory"
            help = f"give `{a.region.name}` and `{b.region.name}` buffers that do not overlap"
        notes = [(a.node, f"{one} {_VERBS[a.kind]} it here")] * (a.node is not b.node)
        memory, each = self._setup.memory(b.region.variable), element_size(self._job, b.region)
        size, index = memory.size if memory else b.region.size, offset(race.second, b) // each
        touches = Touch(one, index, a.changes), Touch(other, index, b.changes)
        picture = BufferPicture(b.region.name, size // each if type(size) is int else None, touches)
        problem = Problem(b.node, message, help, [*notes, *call_notes(b.at)])
        if not isinstance(b.region.type, t.Image):
            problem = problem._replace(picture=picture)
        given = dict.fromkeys(self._setup.memory(it.region.variable) for it in (b, a))
        parameters = tuple(it.parameter for it in given if it)
        return Fault("launch-race", problem, f"{other} {_VERBS[b.kind]} it here", parameters)
