"""Finding two work-items that touch the same bytes, in every ordinary launch."""

from collections.abc import Iterator
from itertools import chain
from math import prod

from clcheck.analysis.concurrency.collisions import Race, collisions
from clcheck.analysis.concurrency.diagnosis import other_half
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
    LARGEST_GROUP,
    WITHIN,
    Arithmetic,
    by_region,
)
from clcheck.analysis.concurrency.specialised import still_suspect
from clcheck.analysis.concurrency.waiting import is_excused
from clcheck.semantics import types as t
from clcheck.semantics.layout import size_of
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.inputs import Inputs, thresholds, unknowns
from clcheck.symbolic.sampling import Sample, Shape, widest_sub_group
from clcheck.symbolic.trace import Access, Trace, ingredients

MOST_EFFORT = 1_200_000  # a few seconds
_PATIENCE = 60  # pairs in one buffer to try arithmetic on, beyond which a search is cheaper
_MOST_SCATTERED = 8
_SEEDS = 14
_FIRST_FEW = 8
_SMALL_MACRO = 4  # a radius, or the elements that each work-item takes
_HUGE = 1 << 30


class Search:
    def __init__(self, trace: Trace, launches: LikelyLaunches) -> None:
        self.trace, self.launches = trace, launches
        self.blind = False  # a slice has left out an index that matters
        self.gave_up = False
        self._suspects: list[tuple[list[Access], str]] = []
        self._samples: dict[object, Sample | None] = {}
        self._crowding: dict[Shape, bool] = {}
        self._find_suspects()

    def candidates(self, reported: list[Race]) -> Iterator[Race]:
        """The pairs that collide in a first, rough sample or two; in the order of the code.

        Where a buffer has many accesses, the first few go ahead. If they show a race, which the
        caller adds to `reported`, all others up to the next barrier have the same cause.
        """
        seen: set[object] = set()
        heads = [(_first_few(accesses), scope) for accesses, scope in self._suspects]
        yield from self._candidates(heads, seen)
        rest = [
            (_unexplained(accesses, scope, reported), scope)
            for (accesses, scope), (head, _) in zip(self._suspects, heads, strict=True)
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
                    if key not in seen and self._is_telling(*race.accesses):
                        seen.add(key)
                        found.append(race)
        for race in sorted(found, key=_position):
            if self.trace.effort > MOST_EFFORT:
                self.gave_up = True
                break
            yield race

    def _is_telling(self, a: Access, b: Access) -> bool:
        """Two indices from data meet only for special data, unless they count in a histogram."""
        if not (self._is_scattered(a) and self._is_scattered(b)):
            return True
        return a.offset is b.offset and a.node is b.node and self._is_tally(a if a.changes else b)

    def _is_tally(self, write: Access) -> bool:
        """As in `bins[data[gid]]++`, where work-items are expected to pick the same element.

        `row[column[k]] += x` is none: a table of indices may well have each only once.
        """
        if write.kind != "write" or write.region.space != t.LOCAL or not _is_lookup(write):
            return False
        if (
            not (read := other_half(self.trace, write))
            or self.trace.kinds(write.offset) & tm.ATOMIC
        ):
            return False
        indices = [x for x in al.linear(write.offset)[1] if self.trace.kinds(x) & tm.SCATTERED]
        if not all(isinstance(x, tm.Load) and x.hi > LARGEST_GROUP for x in indices):
            return True
        if write.value is None or read.value is None:
            return True  # a slice does not say
        return isinstance(al.sub(al.unwrap(write.value), read.value), tm.Const)

    def _find_suspects(self) -> None:
        trace = self.trace
        typical, strict = (Arithmetic(trace, typical=x) for x in (True, False))
        for buffer, accesses in by_region(trace.accesses).items():
            if buffer.space == t.LOCAL and self.launches.is_single and not trace.syncs:
                continue
            # An index from data is suspect only against a plain one in local memory, as in a lookup
            # in a table that is still being filled.
            plain = [access for access in accesses if not self._is_scattered(access)]
            for write in accesses if buffer.space == t.LOCAL else ():
                if self._is_scattered(write) and self._is_tally(write):
                    self._suspect([other_half(trace, write) or write, write], WITHIN)
            if buffer.space != t.LOCAL or not plain:
                accesses = plain
            elif len(accesses) - len(plain) > _MOST_SCATTERED:
                accesses = plain + self._lookups(accesses)
            if all(a.kind == "atomic" for a in accesses) or not any(a.changes for a in accesses):
                continue
            # An argument or a macro in the index of a small array cannot be large.
            is_small = buffer.size or isinstance(buffer.type, t.Array)
            kinds = trace.kinds_of([access.offset for access in accesses])
            arithmetic = strict if is_small and kinds & tm.ARGUMENT else typical
            suspects: dict[str, dict[Access, None]] = {}
            for a, b, scope in arithmetic.suspects(accesses, _PATIENCE):
                if not (self._is_scattered(a.first) and self._is_scattered(b.first)):
                    suspects.setdefault(scope, {}).update(dict.fromkeys(a.members + b.members))
            for read, write, _ in reversals(plain):
                for scope in arithmetic.scopes(buffer):
                    suspects.setdefault(scope, {}).update({read: None, write: None})
            for scope, some in suspects.items():
                self._suspect(list(some), scope)

    def _suspect(self, accesses: list[Access], scope: str) -> None:
        self.blind |= any(a.partial or self.trace.kinds(a.offset) & tm.SKIPPED for a in accesses)
        known = [access for access in accesses if self._is_known(access, scope)]
        if any(access.changes for access in known):
            self._suspects.append((known, scope))

    def _lookups(self, accesses: list[Access]) -> list[Access]:
        """Of the accesses whose index is data alone, a few after each barrier."""
        found: dict[object, list[Access]] = {}
        for access in filter(self._is_scattered, accesses):
            some = found.setdefault(access.since[0].barrier if access.since else None, [])
            if len(some) < _MOST_SCATTERED:
                some.append(access)
        return [access for some in found.values() for access in some if _is_lookup(access)]

    def _is_scattered(self, access: Access) -> bool:
        return bool(self.trace.kinds(access.offset) & tm.SCATTERED)

    def _is_known(self, access: Access, scope: str) -> bool:
        kinds = self.trace.kinds
        if kinds(access.offset) & (tm.UNMODELLED | tm.ATOMIC):
            return False
        for part in (
            ingredients(access.offset) if kinds(access.offset) & (tm.DATA | tm.ARGUMENT) else ()
        ):
            if isinstance(part, tm.Load) and scope == ACROSS and kinds(part) & tm.GROUP:
                return False
            # `packed >> 4 * lid` looks up a table in an argument, which is data like any other.
            if (
                isinstance(part, tm.Div)
                and isinstance(part.args[0], tm.Argument)
                and kinds(part) & tm.IDS
            ):
                return False
        return True

    def _inputs(self, shape: Shape, accesses: list[Access], order: int = 0) -> Inputs:
        offsets = [term for access in accesses for term in (access.offset, access.size)]
        guards = [test for access in accesses for test in access.at.guard]
        inputs = self.launches.inputs(shape, offsets, guards, order)
        inputs.fix(self.launches.macros.fitted(shape, side_of(shape)))
        return inputs.fix(reversed_lengths(shape, accesses))

    def _sample(
        self, shape: Shape, accesses: list[Access], scope: str, inputs: Inputs, rough: bool
    ) -> Sample | None:
        """None if the assumptions rule it out."""
        terms = [x for access in accesses for x in (access.offset, *access.at.guard)]
        groups = 2 * bool(self.trace.kinds_of(terms) & tm.GROUP)
        groups = 5 if scope == ACROSS else groups
        if accesses[0].region.space == t.LOCAL and not inputs.small:
            tune(self.trace, shape, inputs, accesses, rough)
        # Pairs in one loop share their conditions, so they share a sample where they can.
        key = shape, groups, rough, inputs.settings()
        if key not in self._samples:
            self._samples[key] = self.launches.sample(shape, inputs, groups, rough=rough)
        if sample := self._samples[key]:
            sample.brief, sample.comparisons = True, 0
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
        return next((other for other in found if set(other.accesses) == set(pair)), None)

    def _is_crowded(self, shape: Shape) -> bool:
        """Whether the group is so large that one store puts two work-items in a local element."""
        if shape not in self._crowding:
            self._crowding[shape] = any(
                any(self._races(shape, [access], WITHIN))
                for accesses, _ in self._suspects
                for access in accesses
                if access.region.space == t.LOCAL
                and access.kind == "write"
                and not self._is_scattered(access)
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
        return shape and self._witness(race, shape)

    def across(self, race: Race) -> Race | None:
        """The same two accesses, made by different groups."""
        pair = list(dict.fromkeys(race.accesses))
        if not any(scope == ACROSS and {*pair} <= {*some} for some, scope in self._suspects):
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
        if any(self._is_scattered(access) for access in pair):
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
        """As in `out[gid * 16 + i]` for i < n, which is right as long as n is small."""
        kinds = self.trace.kinds(access.offset)
        return bool(kinds & tm.IDS) and any(
            kinds & loop.bit and loop.monotone and loop.kinds & (tm.ARGUMENT | tm.DATA)
            for loop in access.at.loops
        )

    def _witness(self, race: Race, shape: Shape) -> Race | None:
        """The race in a sample where every condition on the way has been seen to hold."""
        pair = list(race.accesses)
        conditions = [test for access in pair for test in access.at.guard]
        conditions += [origin.condition for access in pair for origin in access.since]
        edges = thresholds(conditions)
        for seed in range(_SEEDS):
            inputs = self._inputs(shape, pair)
            inputs.seed = seed
            inputs.choices = (
                [0, 1, *edges] if seed % 2 else [0, 1, 2, 3, 7, -1, inputs.large, *edges]
            )
            sample = self._sample(shape, pair, race.scope, inputs, False)
            if sample and (found := self._again(race, sample)):
                return found
        return None


def _happens(sample: Sample, access: Access) -> bool:
    """Whether some work-item makes an access, and all that do stay within its array."""
    room = room_left(sample, access.at, access.offset, tm.const(access.region.size or _HUGE**4))
    return room is not None and room > 0


def _is_lookup(access: Access) -> bool:
    """Whether no local id is added to the data that an index is made of."""
    return not any(
        isinstance(x, tm.LocalId) for x in ingredients(access.offset, through_loads=False)
    )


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
    """As `out[gid].key[i]` runs into the next struct only if the host gives too great a length."""
    return race.crosses_iterations and all(
        _walks_member(access) and any(x.kinds & (tm.ARGUMENT | tm.DATA) for x in access.at.loops)
        for access in race.accesses
    )


def _walks_member(access: Access) -> bool:
    """As in `out[gid].row[i]`, where a second iteration may already leave the member."""
    element = getattr(access.region.type, "target", None)
    size = size_of(element, 64) if isinstance(element, t.Struct) else None
    steps = [
        c for monomial, c in al.linear(access.offset)[1].items() if monomial.mask & tm.COUNTERS
    ]
    return bool(size) and any(abs(step) < (size or 0) for step in steps)


def _position(race: Race) -> tuple[int, ...]:
    """In the order of the code, with a write against itself last: a read shows more."""
    a, b = race.accesses
    backwards = a.at.order > b.at.order
    return race.scope != IN_FLIGHT, race.scope == ACROSS, backwards, b.at.order, a is b, -a.at.order
