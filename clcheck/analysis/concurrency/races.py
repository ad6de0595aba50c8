"""Finding two work-items that touch the same bytes, in every ordinary launch."""

from collections.abc import Iterator
from itertools import chain, product
from math import prod

from clcheck.analysis.concurrency.collisions import Race, collisions
from clcheck.analysis.concurrency.likely_arguments import (
    reversals,
    reversed_lengths,
    room_left,
    tune,
)
from clcheck.analysis.concurrency.likely_launches import LikelyLaunches, side_of
from clcheck.analysis.concurrency.likely_macros import macros_in
from clcheck.analysis.concurrency.overlap import (
    ACROSS,
    IN_FLIGHT,
    WITHIN,
)
from clcheck.analysis.concurrency.specialised import still_suspect
from clcheck.analysis.concurrency.suspects import Suspects
from clcheck.analysis.concurrency.waiting import is_excused
from clcheck.semantics import types as t
from clcheck.semantics.layout import size_of
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.inputs import Inputs, thresholds, unknowns
from clcheck.symbolic.sampling import Sample, Shape, widest_sub_group
from clcheck.symbolic.trace import Access, Trace, ingredients

MOST_EFFORT = 1_200_000  # a few seconds
_SEEDS = 14
_LARGE = 64  # work-items in a group
_FIRST_FEW = 8
_SMALL_MACRO = 4  # a radius, or the elements that each work-item takes
_HUGE = 1 << 30


class Search:
    def __init__(self, trace: Trace, launches: LikelyLaunches) -> None:
        self.trace, self.launches = trace, launches
        self.gave_up = False
        self.suspects = Suspects(trace, is_single=launches.is_single)
        self._samples: dict[object, Sample | None] = {}
        self._crowding: dict[Shape, bool] = {}

    def candidates(self, reported: list[Race]) -> Iterator[Race]:
        """The pairs that collide in a first, rough sample or two; in the order of the code.

        Where a buffer has many accesses, the first few go ahead. If they show a race, which the
        caller adds to `reported`, all others up to the next barrier have the same cause.
        """
        seen: set[object] = set()
        heads = [(_first_few(accesses), scope) for accesses, scope in self.suspects.groups]
        yield from self._candidates(heads, seen)
        rest = [
            (_unexplained(accesses, scope, reported), scope)
            for (accesses, scope), (head, _) in zip(self.suspects.groups, heads, strict=True)
            if len(head) < len(accesses)
        ]
        yield from self._candidates(rest, seen)

    def _candidates(
        self, suspects: list[tuple[list[Access], str]], seen: set[object]
    ) -> Iterator[Race]:
        found = []
        for accesses, scope in suspects:
            shapes = self.launches.likely[:1] if accesses else []
            if accesses and accesses[0].region.space == t.LOCAL:
                shapes = [*shapes, self.launches.roomiest(accesses)]
            for shape in dict.fromkeys(shapes):
                for race in self._races(shape, accesses, scope):
                    key = scope, frozenset(race.accesses)
                    if key not in seen and self.suspects.is_telling(*race.accesses):
                        seen.add(key)
                        found.append(race)
        for race in sorted(found, key=_position):
            if self.trace.effort > MOST_EFFORT:
                self.gave_up = True
                break
            yield race

    def _inputs(self, shape: Shape, accesses: list[Access], order: int = 0) -> Inputs:
        offsets = [term for access in accesses for term in (access.offset, access.size)]
        guards = [test for access in accesses for test in access.at.guard]
        inputs = self.launches.inputs(shape, offsets, guards, order)
        inputs.fix(self.launches.macros.fitted(shape, side_of(shape)))
        return inputs.fix(reversed_lengths(shape, accesses))

    def _sample(
        self,
        shape: Shape,
        accesses: list[Access],
        scope: str,
        inputs: Inputs,
        rough: bool,
        few: bool = False,
    ) -> Sample | None:
        """None if the assumptions rule it out."""
        terms = [x for access in accesses for x in (access.offset, *access.at.guard)]
        groups = 2 * bool(self.trace.kinds_of(terms) & tm.GROUP)
        groups = 5 if scope == ACROSS else groups
        if accesses[0].region.space == t.LOCAL and not inputs.small:
            tune(self.trace, shape, inputs, accesses, rough)
        # Pairs in one loop share their conditions, so they share a sample where they can.
        key = shape, groups, rough, few, inputs.settings()
        if key not in self._samples:
            self._samples[key] = self.launches.sample(shape, inputs, groups, rough=rough, few=few)
        if sample := self._samples[key]:
            sample.brief, sample.comparisons, sample.most_effort = True, 0, MOST_EFFORT
        return sample

    def _races(self, shape: Shape, accesses: list[Access], scope: str) -> Iterator[Race]:
        if (
            scope != IN_FLIGHT
            and not any(a.copy for a in accesses)
            and not any(reversals(accesses))
        ):
            macros = self.launches.macros.fitted(shape, side_of(shape))
            width = widest_sub_group(self.trace, shape)
            if not (accesses := still_suspect(self.trace, shape, width, macros, accesses, scope)):
                return
        sample = self._sample(shape, accesses, scope, self._inputs(shape, accesses), True)
        if sample:
            yield from collisions(sample, accesses, scope, MOST_EFFORT)
            self.gave_up |= self.trace.effort > MOST_EFFORT

    def _again(self, race: Race, sample: Sample) -> Race | None:
        pair = list(dict.fromkeys(race.accesses))
        found = collisions(sample, pair, race.scope, MOST_EFFORT)
        same = next((other for other in found if set(other.accesses) == set(pair)), None)
        # Past the limit, values are missing, so neither answer can be trusted.
        self.gave_up |= self.trace.effort > MOST_EFFORT
        return None if self.trace.effort > MOST_EFFORT else same

    def _is_crowded(self, shape: Shape) -> bool:
        """Whether the group is so large that one store puts two work-items in a local element."""
        if shape not in self._crowding:
            self._crowding[shape] = any(
                any(self._races(shape, [access], WITHIN))
                for accesses, _ in self.suspects.groups
                for access in accesses
                if access.region.space == t.LOCAL
                and access.kind == "write"
                and not self.suspects.is_scattered(access)
            )
        return self._crowding[shape]

    def _shapes(self, pair: list[Access]) -> list[Shape]:
        """The launches in which a race must happen, for it to be reported."""
        launches = self.launches
        likely = launches.likely
        if pair[0].region.space != t.LOCAL or not launches.is_open:
            return likely
        # The layout of local memory shows how tall and how large a group was meant to be at most.
        if all(map(self._is_crowded, likely)):
            for shape in launches.flatter(likely[-1]):
                if not self._is_crowded(shape):
                    return [shape]
        kinds = self.trace.kinds_of([access.offset for access in pair])
        if kinds & tm.ARGUMENT and not kinds & tm.SCATTERED:
            return launches.usual
        if len(likely) > 1:
            roomy = [shape for shape in likely if not self._is_crowded(shape)]
            if roomy and roomy != likely:
                shape = roomy[-1]
                while (larger := launches.doubled(shape)) and not self._is_crowded(larger):
                    shape = larger
                return [shape]
            if roomy and launches.is_bounded:
                return roomy[-1:]
        return launches.splitting(pair) or likely

    def confirmed(self, race: Race) -> Race | None:
        shape = self.ordinary_shape(race)
        return shape and (self._witness(race, shape) or self._early_reset(race))

    def _early_reset(self, race: Race) -> Race | None:
        """`if (id == 0) *count = 0;`, while others update it under a test of, say, a whole hash.

        No witness can pass such a test. But an atomic is there because several work-items may.
        """
        atomic, store = sorted(race.accesses, key=lambda access: access.kind)
        if (
            (atomic.kind, store.kind) != ("atomic", "write")
            or store.offset.mask
            or atomic.offset.mask
        ):
            return None
        is_plain = not self.trace.kinds_of(store.at.guard) & ~(
            tm.IDS | tm.SIZE | tm.WRAPPED | tm.WORD
        )
        is_obscure = self.trace.kinds_of(atomic.at.guard) & (tm.UNMODELLED | tm.DATA)
        return race if is_plain and is_obscure else None

    def across(self, race: Race) -> Race | None:
        """The same two accesses, made by different groups."""
        pair = list(dict.fromkeys(race.accesses))
        if not any(scope == ACROSS and {*pair} <= {*some} for some, scope in self.suspects.groups):
            return None
        found = self._races(self.launches.likely[0], pair, ACROSS)
        wider = next((other for other in found if {*other.accesses} == {*pair}), None)
        return wider and self.confirmed(wider)

    def ordinary_shape(self, race: Race) -> Shape | None:
        """A launch to show it in, if it happens whatever the sizes and the arguments."""
        if is_excused(self.trace, *race.accesses) or _overruns_member(race):
            return None
        pair = list(race.accesses)
        shape, *others = self._shapes(pair)
        others += self.launches.plausible(shape, race)
        trials = chain(
            ((shape, inputs) for inputs in self._other_inputs(shape, pair)),
            ((other, self._inputs(other, pair)) for other in others),
        )
        for trial, inputs in trials:
            sample = self._sample(trial, pair, race.scope, inputs, True)
            if sample and not self._again(race, sample):
                return None
        for inputs in self._other_choices(shape, pair):
            sample = self._sample(shape, pair, race.scope, inputs, True)
            # A value that switches one of the accesses off says nothing for the code.
            if sample and all(_happens(sample, access) for access in pair):
                if not self._again(race, sample):
                    return None
        return shape

    def _other_inputs(self, shape: Shape, pair: list[Access]) -> Iterator[Inputs]:
        strides = len(self._inputs(shape, pair).strides)
        for order in range(min(2 * strides, 8) if strides > 1 else 1):
            yield self._inputs(shape, pair, order)
        changes: list[dict[str, object]] = []
        if any(self._has_open_row(access) for access in pair):
            changes.append({"small": True, "rounds": 1 if any(map(_walks_member, pair)) else 2})
        if strides:  # `i & (n - 1)` wraps around only if n is too small
            changes.append({"large": _HUGE})
        if any(self.suspects.is_scattered(access) for access in pair):
            changes += [{"choices": [0]}, {"choices": [1]}]
        for change in changes:
            inputs = self._inputs(shape, pair)
            vars(inputs).update(change)
            yield inputs

    def _other_choices(self, shape: Shape, pair: list[Access]) -> Iterator[Inputs]:
        """With other sensible sizes of a sub-group, and values of macros and lowered arguments."""
        tuned = self._inputs(shape, pair)
        self._sample(shape, pair, WITHIN, tuned, True)
        for argument in unknowns(*[access.offset for access in pair]):
            is_lowered = tuned.arguments.get(argument, _HUGE) < tuned.large
            if is_lowered and argument not in tuned.fixed and isinstance(argument, tm.Argument):
                inputs = self._inputs(shape, pair)
                yield inputs.fix({argument: inputs.argument(argument)})
        for width in self.launches.narrower_sub_groups(shape):
            inputs = self._inputs(shape, pair)
            inputs.sub_group_size = width
            yield inputs
        macros = macros_in(*[x for a in pair for x in (a.offset, a.size, *a.at.guard)])
        total = prod(shape.local_size)
        for least in dict.fromkeys((*shape.local_size, total, _SMALL_MACRO)) if macros else ():
            if least > 1:
                tied = self.launches.macros.fitted(shape, min(least, side_of(shape)))
                yield self._inputs(shape, pair).fix(dict.fromkeys(macros, least) | tied)

    def _has_open_row(self, access: Access) -> bool:
        """Whether an input ends a loop or a copy, as in `out[gid * 16 + i]`: safe for few i."""
        kinds = self.trace.kinds(access.offset)
        if access.copy and kinds & tm.IDS:
            return bool(self.trace.kinds(access.size) & (tm.ARGUMENT | tm.DATA))
        return bool(kinds & tm.IDS) and any(
            kinds & loop.bit and loop.monotone and loop.kinds & (tm.ARGUMENT | tm.DATA)
            for loop in access.at.loops
        )

    def _witness(self, race: Race, shape: Shape) -> Race | None:
        """A witness: the race in a sample where both path conditions are evaluated and hold."""
        pair = list(race.accesses)
        conditions = [test for access in pair for test in access.at.guard]
        conditions += [origin.condition for access in pair for origin in access.since]
        edges = thresholds(conditions)
        # Stepping through a loop, such as the rounds of a hash, is slow for a whole large group.
        terms = ingredients(*conditions, *[x for a in pair for x in (a.offset, a.value) if x])
        is_slow = prod(shape.local_size) > _LARGE and any(type(x) is tm.Carried for x in terms)
        starts_small = is_slow and not self.trace.grid.reads_sub_groups
        for few, seed in product((True, False) if starts_small else (False,), range(_SEEDS)):
            inputs = self._inputs(shape, pair)
            inputs.seed = seed
            inputs.choices = (
                [0, 1, *edges] if seed % 2 else [0, 1, 2, 3, 7, -1, inputs.large, *edges]
            )
            sample = self._sample(shape, pair, race.scope, inputs, False, few)
            if sample and (found := self._again(race, sample)):
                return found
        return None


def _happens(sample: Sample, access: Access) -> bool:
    """Whether some work-item makes an access, and all that do stay within its array."""
    room = room_left(sample, access.at, access.offset, tm.const(access.region.size or _HUGE**4))
    return room is not None and room > 0


def _first_few(accesses: list[Access]) -> list[Access]:
    if len(accesses) <= 4 * _FIRST_FEW:
        return accesses
    ordered = sorted(accesses, key=lambda access: access.at.order)
    writes, reads = ([a for a in ordered if a.changes == changes] for changes in (True, False))
    return writes[:_FIRST_FEW] + reads[:_FIRST_FEW]


def _unexplained(accesses: list[Access], scope: str, reported: list[Race]) -> list[Access]:
    """Those that may race for another cause than the reported races have."""
    found = [race.second.access for race in reported if race.scope == scope != IN_FLIGHT]
    found = [access for access in found if access.region is accesses[0].region]
    if found and scope == ACROSS:
        return []
    explained = {last.barrier for access in found for last in access.since}
    return [a for a in accesses if not explained >= {last.barrier for last in a.since}]


def _overruns_member(race: Race) -> bool:
    """Whether it needs `out[gid].key[i]` to run into the next struct, by too great a length."""
    hits = race.first, race.second
    walks = [
        _walks_member(hit.access)
        and any(loop.kinds & (tm.ARGUMENT | tm.DATA) for loop in hit.access.at.loops)
        for hit in hits
    ]
    if all(walks):
        return race.crosses_iterations
    one, other = (_by_ids(hit.access) for hit in hits)
    ids = {type(x) for monomial in one for x in al.factors_of(monomial)}
    is_own = one == other and ids >= {tm.LocalId, tm.GroupId}
    return is_own and any(walk and any(hit.at) for walk, hit in zip(walks, hits, strict=True))


def _by_ids(access: Access) -> dict[tm.Term, int]:
    parts = al.linear(access.offset)[1].items()
    return {x: factor for x, factor in parts if x.mask & tm.IDS and not x.mask & tm.COUNTERS}


def _walks_member(access: Access) -> bool:
    """As in `out[gid].row[i]`, where a second iteration may already leave the member."""
    element = getattr(access.region.type, "target", None)
    if not isinstance(element, t.Struct):
        return False
    steps = {x: c for x, c in al.linear(access.offset)[1].items() if x.mask & tm.COUNTERS}
    if size := size_of(element, 64):
        return any(abs(step) < size for step in steps.values())
    # The host's macros set the size, so a step to the next struct has it as a factor.
    return any(len(al.factors_of(x)) == 1 for x in steps)


def _position(race: Race) -> tuple[int, ...]:
    """Sorts races in code order. A write against itself is last, as a read explains more."""
    a, b = race.accesses
    backwards = a.at.order > b.at.order
    return race.scope != IN_FLIGHT, race.scope == ACROSS, backwards, b.at.order, a is b, -a.at.order
