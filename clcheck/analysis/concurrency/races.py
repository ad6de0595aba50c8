"""Finding two work-items that touch the same bytes, in every ordinary launch."""

from collections.abc import Iterator

from clcheck.analysis.concurrency.collisions import Race, collisions
from clcheck.analysis.concurrency.likely_arguments import tune
from clcheck.analysis.concurrency.likely_launches import LikelyLaunches
from clcheck.analysis.concurrency.overlap import ACROSS, IN_FLIGHT, WITHIN, Arithmetic, by_region
from clcheck.analysis.concurrency.waiting import is_excused
from clcheck.semantics import types as t
from clcheck.semantics.layout import size_of
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.inputs import Inputs, thresholds
from clcheck.symbolic.sampling import Sample, Shape
from clcheck.symbolic.trace import Access, Trace, ingredients

MOST_EFFORT = 600_000  # a second or two, to find candidates; as much again to confirm them
_PATIENCE = 60  # pairs in one buffer to try arithmetic on, beyond which a search is cheaper
_MOST_SCATTERED = 8
_SEEDS = 14
_HUGE = 1 << 30


class Search:
    def __init__(self, trace: Trace, launches: LikelyLaunches) -> None:
        self.trace, self.launches = trace, launches
        self.blind = False  # a slice has left out an index that matters
        self._suspects: list[tuple[list[Access], str]] = []
        self._crowding: dict[Shape, bool] = {}

    def candidates(self) -> list[Race]:
        """The pairs that collide in a first, rough sample or two; in the order of the code."""
        self._find_suspects()
        found: dict[object, Race] = {}
        for accesses, scope in self._suspects:
            shapes = self.launches.likely[:1]
            if accesses[0].region.space == t.LOCAL:
                shapes = [*shapes, self.launches.roomiest(accesses)]
            for shape in dict.fromkeys(shapes):
                for race in self._races(shape, accesses, scope):
                    found.setdefault((scope, frozenset(race.accesses)), race)
        races = [race for race in found.values() if not all(map(self._is_scattered, race.accesses))]
        return sorted(races, key=_position)

    def _find_suspects(self) -> None:
        trace = self.trace
        typical, strict = (Arithmetic(trace, typical=x) for x in (True, False))
        for buffer, accesses in by_region(trace.accesses).items():
            if buffer.space == t.LOCAL and self.launches.is_single and not trace.syncs:
                continue
            # Where an index from data leads is no finding, unless it meets others wherever it does.
            plain = [access for access in accesses if not self._is_scattered(access)]
            if buffer.space != t.LOCAL or not plain:
                accesses = plain
            elif len(accesses) - len(plain) > _MOST_SCATTERED:
                accesses = plain + self._lookups(accesses)
            if all(a.kind == "atomic" for a in accesses) or not any(a.changes for a in accesses):
                continue
            # An argument in the index of a small array cannot be large.
            offsets = [access.offset for access in accesses]
            arithmetic = (
                strict if buffer.size and trace.kinds_of(offsets) & tm.ARGUMENT else typical
            )
            suspects: dict[str, dict[Access, None]] = {}
            for a, b, scope in arithmetic.suspects(accesses, _PATIENCE):
                if not (self._is_scattered(a.first) and self._is_scattered(b.first)):
                    suspects.setdefault(scope, {}).update(dict.fromkeys(a.members + b.members))
            for scope, some in suspects.items():
                self.blind |= any(a.partial or trace.kinds(a.offset) & tm.SKIPPED for a in some)
                known = [access for access in some if self._is_known(access, scope)]
                if any(access.changes for access in known):
                    self._suspects.append((known, scope))

    def _lookups(self, accesses: list[Access]) -> list[Access]:
        """A few after each barrier of the accesses whose index is data, with no id added."""
        found: dict[object, list[Access]] = {}
        for access in filter(self._is_scattered, accesses):
            some = found.setdefault(access.since[0].barrier if access.since else None, [])
            if len(some) < _MOST_SCATTERED:
                some.append(access)
        return [
            access
            for some in found.values()
            for access in some
            if all(
                not isinstance(x, tm.LocalId)
                for x in ingredients(access.offset, through_loads=False)
            )
        ]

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
            # An argument that is shifted by an id is a table, and as much data as one in memory.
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
        return self.launches.inputs(shape, offsets, guards, order)

    def _sample(
        self, shape: Shape, accesses: list[Access], scope: str, inputs: Inputs, rough: bool
    ) -> Sample | None:
        """None if the assumptions rule it out."""
        terms = [x for access in accesses for x in (access.offset, *access.at.guard)]
        groups = 2 * bool(self.trace.kinds_of(terms) & tm.GROUP)
        if accesses[0].region.space == t.LOCAL and not inputs.small:
            tune(self.trace, shape, inputs, accesses, rough)
        return self.launches.sample(shape, inputs, 5 if scope == ACROSS else groups, rough=rough)

    def _races(self, shape: Shape, accesses: list[Access], scope: str) -> Iterator[Race]:
        sample = self._sample(shape, accesses, scope, self._inputs(shape, accesses), True)
        return collisions(sample, accesses, scope, MOST_EFFORT) if sample else iter(())

    def _again(self, race: Race, sample: Sample) -> Race | None:
        pair = list(dict.fromkeys(race.accesses))
        found = collisions(sample, pair, race.scope, 2 * MOST_EFFORT)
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
        if pair[0].region.space != t.LOCAL:
            return likely + (launches.flat if all(a.kind == "write" for a in pair) else [])
        if not launches.is_open:
            return likely
        if self.trace.kinds_of([access.offset for access in pair]) & tm.ARGUMENT:
            return launches.usual
        if len(likely) > 1:
            # The layout of local memory shows how large a group was meant to be at most.
            roomy = [shape for shape in likely if not self._is_crowded(shape)]
            if roomy and roomy != likely:
                shape = roomy[-1]
                while (larger := launches.doubled(shape)) and not self._is_crowded(larger):
                    shape = larger
                return [shape]
            if roomy and launches.is_bounded:
                return roomy[-1:]
        return launches.telling(pair) or likely

    def ordinary_shape(self, race: Race) -> Shape | None:
        """A launch to show it in, if it happens whatever the sizes and the arguments."""
        if is_excused(self.trace, *race.accesses):
            return None
        pair = list(race.accesses)
        shapes = self._shapes(pair)
        for shape, inputs in self._trials(shapes, pair):
            sample = self._sample(shape, pair, race.scope, inputs, True)
            if sample and not self._again(race, sample):
                return None
        return shapes[0]

    def _trials(self, shapes: list[Shape], pair: list[Access]) -> Iterator[tuple[Shape, Inputs]]:
        shape = shapes[0]
        strides = len(self._inputs(shape, pair).strides)
        for order in range(min(2 * strides, 8) if strides > 1 else 1):
            yield shape, self._inputs(shape, pair, order)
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
            yield shape, inputs
        yield from ((other, self._inputs(other, pair)) for other in shapes[1:])

    def _has_open_row(self, access: Access) -> bool:
        """As in `out[gid * 16 + i]` for i < n, which is right as long as n is small."""
        kinds = self.trace.kinds(access.offset)
        return bool(kinds & tm.IDS) and any(
            kinds & loop.bit and loop.monotone and loop.kinds & (tm.ARGUMENT | tm.DATA)
            for loop in access.at.loops
        )

    def witness(self, race: Race, shape: Shape) -> Race | None:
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


def _walks_member(access: Access) -> bool:
    """Whether a loop moves it along an array in a struct, which a second round may overrun."""
    element = getattr(access.region.type, "target", None)
    size = size_of(element, 64) if isinstance(element, t.Struct) else None
    steps = [
        c for monomial, c in al.linear(access.offset)[1].items() if monomial.mask & tm.COUNTERS
    ]
    return bool(size) and any(abs(step) < (size or 0) for step in steps)


def _position(race: Race) -> tuple[int, ...]:
    """Reads come first among equals: a missing barrier is easiest to see at one."""
    a, b = race.accesses
    backwards = a.at.order > b.at.order
    return race.scope != IN_FLIGHT, race.scope == ACROSS, backwards, b.at.order, a is b, -a.at.order
