"""The search for a witness: a work-item and an iteration in which a term has a bad value.

A witness gives values to ids and loop counters that satisfy the path condition. A conjunct that
cannot be evaluated, such as `flags[i] != 0`, is assumed true only if it shares no unknown with the
term.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, product
from typing import Any, NamedTuple

from clcheck.analysis.usage import names_in
from clcheck.semantics import types as t
from clcheck.semantics.tree import Node
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.grid import DIMENSIONS
from clcheck.symbolic.inputs import Inputs
from clcheck.symbolic.loops import resolve
from clcheck.symbolic.ranges import Range, Ranges
from clcheck.symbolic.sampling import (
    Iteration,
    Sample,
    Shape,
    UnsureError,
    Value,
    WorkItem,
    each,
    meet,
    of,
    sample_items,
)
from clcheck.symbolic.terms import INF, Const, Term
from clcheck.symbolic.trace import LoopRun, Point, Trace, ingredients

_MOST_EFFORT = 60_000  # for one search: a count, so that every machine gives the same answer
_MOST_CHOICES = 16  # of values for data
_DEEPEST = 24
_LONGEST = 1 << 16  # a larger bound on a counter comes from its type, and not from the source
_FEW = 16  # iterations of a loop that are all tried
_LAUNCH_VALUES = (*tm.LaunchValue.__subclasses__(), tm.SubGroupSize)
_LEAVES = frozenset((*_LAUNCH_VALUES, tm.Counter, tm.Argument, tm.Load, tm.Opaque))
_CHOSEN = (tm.LocalId, tm.GroupId, tm.Counter)


class Witness(NamedTuple):
    value: Any
    when: str  # such as " when `i` is 4", or nothing
    certain: bool  # it does not rest on particular data, or on a launch that was not stated
    item: WorkItem | None = None


class Allow(NamedTuple):
    """The assumptions that a search for a witness may make."""

    data: bool = False  # data reaches the bounds that a mask, `%`, `min` or `?:` sets for it
    tested: bool = False  # a value reaches the bounds that a condition sets for it
    groups: bool = False  # there is a second work-group
    items: int = 1  # a work-group of unknown size has this many work-items
    strict: bool = False  # conditions inside an inlined helper must be evaluated, never assumed
    # The bound is an array's declared length, which no test before the loop can justify exceeding.
    declared: bool = False
    roomy: bool = False  # a size that the host chooses is larger than the ids in the witness
    given: tuple[tuple[Term, int], ...] = ()
    first: tuple[LoopRun, ...] = ()  # these loops are in their first iteration


def subjects(trace: Trace, term: Term) -> frozenset[Term]:
    """The unknowns in a term: ids, counters, arguments and loads. `a[i] + n` has `a[i]` and `n`."""
    found: frozenset[Term] | None = trace.memo.get((subjects, term))
    if found is None:
        parts, seen, leaves = [term], {term}, []
        for part in parts:
            if type(part) in _LEAVES:
                leaves.append(_identity(part))
                continue
            below = part.args
            if type(part) is tm.Carried:
                below += tuple(part.site.sources)
            elif type(part) is tm.Trips or type(part) is tm.Running:
                below += (part.loop.back,)
            for new in below:
                if new not in seen:
                    seen.add(new)
                    parts.append(new)
        found = trace.memo[subjects, term] = frozenset(leaves)
    return found


def _identity(leaf: Term) -> Term:
    """Map all loads from one address to one unknown, whichever iteration makes them."""
    if type(leaf) is tm.Load:
        return tm.make(tm.Apply, leaf.args[:1], (leaf.type, "contents"), tm.DATA)
    return leaf


def is_data(trace: Trace, term: Term) -> bool:
    """Whether a term depends only on inputs: arguments and buffer contents.

    A global id counts as an input too if the local size is unknown.
    """
    if trace.kinds(term) & tm.UNMODELLED or (trace.is_helper and term.mask & tm.ARGUMENT):
        return False
    found = subjects(trace, term)
    if any(type(x) is tm.GroupId for x in found) and any(type(x) is tm.LocalSize for x in found):
        found = frozenset([x for x in found if not isinstance(x, tm.LaunchValue)] or [tm.ZERO])
    return bool(found) and not any(isinstance(x, tm.LaunchValue | tm.Counter) for x in found)


def is_tested(trace: Trace, at: Point, term: Term, ids: bool = True) -> bool:
    """Whether the path condition may constrain a term. Without `ids`, only its data counts."""
    own = {x for x in subjects(trace, term) if ids or not isinstance(x, _CHOSEN)}
    tests = [test for test in (*trace.facts, *at.guard) if type(test) is not tm.Running]
    return any(may_hide_a_bound(trace, x) or not own.isdisjoint(subjects(trace, x)) for x in tests)


def may_hide_a_bound(trace: Trace, test: Term) -> bool:
    """Whether a test is of an unmodelled integer, which may be a copy of the index in question."""
    return bool(trace.kinds(test) & tm.UNMODELLED) and any(
        isinstance(x, tm.Opaque) and x.site.kinds & tm.UNMODELLED and not _is_float(x.type)
        for x in subjects(trace, test)
    )


def _is_float(type: t.Type) -> bool:
    scalar = t.innermost(type).scalar
    return bool(scalar and scalar.is_float)


def outside(
    trace: Trace, at: Point, node: Node, term: Term, allowed: Range, allow: Allow
) -> Witness | None:
    """A witness that a term leaves a range."""
    low, high = allowed
    if (low <= term.lo and term.hi <= high) or not _is_searchable(trace, term):
        return None
    least, most = Ranges.at(trace, at).of(term)
    if low <= least and most <= high:
        return None
    if allow.data and (least > high or most < low):
        allow = allow._replace(tested=True)
    elif allow.data and (most == high + 1 or least == low - 1):
        # In `if (n <= 16) t[n]`, try only the bound that is off by one; `n` is not taken to go
        # negative.
        edges = (high + 1, low - 1)
        if found := find(trace, at, node, term, edges.__contains__, allow._replace(tested=True)):
            return found
    return find(trace, at, node, term, lambda value: not low <= value <= high, allow)


def _is_searchable(trace: Trace, term: Term) -> bool:
    """Not a very deep term, which is a hash, nor a helper's argument, which its calls decide."""
    unknown = tm.UNMODELLED | (tm.IDS | tm.SIZE | tm.ARGUMENT if trace.is_helper else 0)
    return term.depth <= _DEEPEST and not trace.kinds(term) & unknown


def is_reached(trace: Trace, at: Point, node: Node) -> bool:
    """Whether a witness reaches a point, with each condition inside helpers evaluated."""
    return find(trace, at, node, tm.ZERO, lambda _: True, Allow(strict=True)) is not None


def find(
    trace: Trace, at: Point, node: Node, term: Term, bad: Callable[[Any], bool], allow: Allow
) -> Witness | None:
    if not _is_searchable(trace, term):
        return None
    ranges = Ranges.at(trace, at)
    return _Search(trace, at, term, allow, ranges).run(node, bad) if ranges.is_possible else None


def _is_plain_bound(test: Term) -> bool:
    return type(test) is tm.Running or (
        type(test) is tm.NotNegative
        and not any(isinstance(x, tm.Div | tm.Mod | tm.Bits) for x in ingredients(test))
    )


class NoInputs(Inputs):
    def argument(self, *_: object, **__: object) -> Any:
        raise UnsureError

    contents = result = argument


class _Search(Sample):
    def __init__(self, trace: Trace, at: Point, term: Term, allow: Allow, ranges: Ranges) -> None:
        self.trace, self.at, self.term, self.allow, self.ranges = trace, at, term, allow, ranges
        self.subjects = subjects(trace, term)
        self.free: dict[Term, list[int]] = {}  # data, with the values that the source allows it
        self.chosen: dict[Term, int] = {}

    def run(self, node: Node, bad: Callable[[Any], bool]) -> Witness | None:
        trace, term = self.trace, self.term
        if not self._collect(term, set(), no_masks=False):
            return None
        if term.mask & (tm.LATE | tm.ARGUMENT | tm.SIZE) and self._is_hopeless():
            return None
        related, guard = self._related()
        if guard is None:
            return None
        for loop in self.at.loops:
            # `i < (n & 63)` is defensive, and does not mean that the count gets to 63.
            if loop.counter in related:
                self._collect(loop.back, set(), no_masks=True)
        shape, items = self._work_items(related)
        start = trace.effort
        for values in islice(product(*self.free.values()), _MOST_CHOICES):
            Sample.__init__(self, trace, shape, items, NoInputs(0, [], set()), rough=False)
            self.chosen = dict((*self.allow.given, *zip(self.free, values, strict=True)))
            for iteration, mask in self.visits(self.at._replace(guard=guard), term.mask):
                with suppress(UnsureError):
                    value = self.value(term, iteration)
                    for i in range(len(items)):
                        if of(mask, i) and bad(of(value, i)):
                            trace.effort = start
                            return self._describe(node, of(value, i), i, iteration)
                if trace.effort - start > _MOST_EFFORT:
                    trace.unchecked.append((node, "the search for a bad value reached its limit"))
                    trace.effort = start
                    return None
        trace.effort = start
        return None

    def _is_hopeless(self) -> bool:
        """Whether the term needs an input that the search has no value for, as most do."""
        one = [WorkItem((0, 0, 0), (0, 0, 0))]
        Sample.__init__(self, self.trace, Shape(*one[0]), one, NoInputs(0, [], set()), rough=False)
        self.chosen = dict(self.allow.given) | {x: values[0] for x, values in self.free.items()}
        try:
            self.value(self.term, (0,) * len(self.at.loops))
        except UnsureError:
            return not any(type(x) is tm.Trips for x in ingredients(self.term))
        return False

    # What to choose

    def _collect(self, term: Term, seen: set[Term], no_masks: bool) -> bool:
        """Put the term's bounded inputs into `free`. Returns whether it can be evaluated."""
        if term in seen or term in self.free or not term.mask & (tm.LATE | tm.ARGUMENT | tm.SIZE):
            return True
        seen.add(term)
        if (values := self._stated_bounds(term, no_masks)) and self._stands_alone(term):
            own = subjects(self.trace, term)
            if all(own.isdisjoint(subjects(self.trace, other)) for other in self.free):
                self.free[term] = values
                return True
        if isinstance(term, tm.Load | tm.Argument | tm.Opaque):
            return any(term is given for given, _ in self.allow.given)
        if type(term) is tm.Div and any(type(x) is tm.Mod for x in al.linear(term.args[0])[1]):
            no_masks = True  # `((x & 63) + 3) / 4` unpacks a field, which need not be full
        parts = list(term.args)
        if isinstance(term, tm.Carried):
            parts += term.site.sources
        elif isinstance(term, tm.Trips):
            parts, no_masks = [term.loop.back], True
        elif type(term) is tm.Choice and self.allow.data and is_data(self.trace, parts[0]):
            if not is_tested(self.trace, self.at, parts[0]):
                self.free.setdefault(parts.pop(0), [0, 1])
        known = [self._collect(part, seen, no_masks) for part in parts]
        return all(known) or type(term) in (tm.Choice, tm.Product, tm.Carried)

    def _stands_alone(self, part: Term) -> bool:
        """Whether a subterm's ids occur nowhere else, so that its value can be chosen freely.

        In `gid - (gid & 7)` they do occur elsewhere, and `gid & 7` is not free.
        """
        ids = {x for x in subjects(self.trace, part) if isinstance(x, _CHOSEN)}
        chosen = tm.make(tm.Apply, (), (t.INT, "chosen"), tm.DATA)
        # The bounds of the part already follow a test such as `gid < n`.
        tests = [x for x in self.at.guard if not _is_plain_bound(x)]
        return not ids or all(
            ids.isdisjoint(subjects(self.trace, al.substitute(x, {part: chosen}, part.mask)))
            for x in (self.term, *tests)
        )

    def _stated_bounds(self, term: Term, no_masks: bool) -> list[int]:
        """The extreme values that the source allows an input: 0 and 31 for `x & 31`."""
        if not self.allow.data or not is_data(self.trace, term):
            return []
        low, high = self.ranges.of(term)
        if self.allow.tested and term in self.ranges.narrowed:
            loose = Ranges().of(term)
            return [end for end in (low, high) if end not in loose]
        if self.allow.tested and isinstance(term, tm.Load) and term.type is t.UCHAR:
            return [high]  # bytes take all their values
        if len(term.args) != 2 or not isinstance(limit := term.args[1], Const):
            return []
        operand = term.args[0]
        if type(term) in (tm.Min, tm.Max):
            other = [low, high] if type(operand) in (tm.Min, tm.Max) else []
            return [limit.value, *other] if low <= limit.value <= high else []
        if no_masks or (type(operand) is tm.Sum and operand.factors not in ((1,), (1, 1))):
            return []
        widest = self.ranges.of(operand)[1]
        if isinstance(term, tm.Bits):
            return [limit.value] if term.operator != "^" and operand.lo >= 0 else []
        if type(term) is tm.Div:
            return [high] if high <= t.UCHAR.max and t.UINT.max <= widest < INF else []
        is_field = type(operand) is tm.Div and type(operand.args[1]) is not Const
        is_mask = term in self.trace.masks and not is_field
        return [low, high] if is_mask and widest >= high == limit.value - 1 else []

    def _related(self) -> tuple[set[Term], tuple[Term, ...] | None]:
        """The unknowns linked to the term, and the tests in the path condition that bound them.

        The second is None if an unmodelled test may bound the term, so that no witness is safe.
        """
        trace, allow = self.trace, self.allow
        related = {*self.subjects, *[loop.counter for loop in allow.first]}
        waiting = [*trace.facts, *self.at.guard]
        tests: set[Term] = set()
        while near := [x for x in waiting if not related.isdisjoint(self._mentions(x))]:
            tests.update(near)
            related.update(x for y in near for x in subjects(trace, y) if isinstance(x, _CHOSEN))
            waiting = [test for test in waiting if test not in tests]
        only_counters = all(type(x) is tm.Counter for x in self.subjects)
        for test in waiting:
            if self._is_strict(test) and type(test) is not tm.Running:
                tests.add(test)
            elif may_hide_a_bound(trace, test) and (self.subjects or self.at.calls):
                is_earlier = only_counters and not test.mask & self.term.mask & tm.COUNTERS
                if type(test) is not tm.Running and not (allow.declared and is_earlier):
                    return related, None
        return related, tuple([test for test in (*trace.facts, *self.at.guard) if test in tests])

    def _mentions(self, test: Term) -> frozenset[Term]:
        return frozenset(test.args[-1:]) if type(test) is tm.Running else subjects(self.trace, test)

    def _is_strict(self, test: Term) -> bool:
        if not self.allow.strict or not self.at.calls or test in self.trace.facts:
            return False
        cause = self.trace.causes.get(test) or self.trace.causes.get(al.negate(test))
        return cause is None or cause in self.trace.conditions_in_helpers

    def _work_items(self, related: set[Term]) -> tuple[Shape, list[WorkItem]]:
        grid, allow = self.trace.grid, self.allow
        sizes, counts, extra = [], [], []
        for d in DIMENSIONS:
            size, count, item = grid.local_size[d], grid.num_groups[d], grid.items[d]
            sizes.append((size or allow.items) if item in related else 1)
            if not size and allow.tested and self.ranges.of(item)[1] < INF:
                extra.append(tuple(self.ranges.of(item)[1] * (d == other) for other in DIMENSIONS))
            # Try a second group to satisfy a condition. If the term itself uses the group id, that
            # needs `allow.groups`.
            second = size and (allow.groups or grid.groups[d] not in self.subjects)
            counts.append((count or 1 + bool(second)) if grid.groups[d] in related else 1)
        shape = Shape(tuple(sizes), tuple(counts))
        return shape, sample_items(shape, 5, 256) + [WorkItem(ids, (0, 0, 0)) for ids in extra]

    # Evaluating

    def compute(self, term: Term, at: Iteration) -> Value:
        if term in self.chosen:
            return self.chosen[term]
        if type(term) in (tm.LocalSize, tm.GroupCount, tm.SubGroupSize):
            raise UnsureError
        if type(term) is tm.Product:
            for factor in term.args:
                with suppress(UnsureError):
                    if self.value(factor, at) == 0:
                        return 0
        return super().compute(term, at)

    def holds(self, condition: Term, at: Iteration) -> Value:
        if isinstance(condition, tm.Running) and condition.args == condition.loop.counters:
            depth = len(condition.args)
            return self.started(condition.loop, at[:depth], self._goes_on)
        return self._may_hold(condition, at, entering=True)

    def _goes_on(self, condition: Term, at: Iteration) -> Value:
        return self._may_hold(condition, at, entering=False)

    def _may_hold(self, test: Term, at: Iteration, entering: bool) -> Value:
        """The work-items that pass a test. One that is independent of the term passes."""
        with suppress(UnsureError):
            return meet(True, self.value(test, at))
        if type(test) is tm.And:
            mask = True
            for part in test.args:
                mask = mask and meet(mask, self._may_hold(part, at, entering))
            return mask
        if type(test) is tm.Not and type(test.args[0]) is tm.And:
            ways = [self._may_hold(al.negate(part), at, entering) for part in test.args[0].args]
            return meet(True, each(lambda *holding: any(holding), *ways))
        trace = self.trace
        own = subjects(trace, test)
        if may_hide_a_bound(trace, test):
            return False
        unknown = [x for x in own if not isinstance(x, tm.LaunchValue | tm.Counter)]
        if type(test) is tm.NotNegative and self.subjects.isdisjoint(unknown):
            is_counted = any(type(x) is tm.Counter for x in own & self.subjects)
            if not is_counted and any(type(x) is tm.GroupId for x in own - self.subjects):
                return not self._is_strict(test)  # `gid < n` says nothing of the local id
            if (room := self._has_room(test.args[0], at)) is not None:
                return room
        # A test of this iteration's data, as in `if (a[i])`, does not rule the iteration out. A
        # loop's test may, as `while (s[i])` does.
        is_apart = entering or not trace.kinds(test) & self.term.mask & tm.COUNTERS
        return is_apart and own.isdisjoint(self.subjects) and not self._is_strict(test)

    def _has_room(self, gap: Term, at: Iteration) -> Value | None:
        """Decide `i < n` for an unknown `n`: true for the least `i`, or for all with `allow.roomy`.

        Returns None for a test of another form.
        """
        parts = al.linear(gap)[1]
        limits = {
            m: c for m, c in parts.items() if not self.trace.kinds(m) & (tm.IDS | tm.COUNTERS)
        }
        if len(limits) == len(parts) or not any(factor > 0 for factor in limits.values()):
            return None
        used = al.polynomial(0, {m: -c for m, c in parts.items() if m not in limits})
        with suppress(UnsureError):
            if self.allow.roomy:
                return self.value(used, at) is not None
            return meet(True, each(lambda n: n <= max(used.lo, 0), self.value(used, at)))
        return None

    def iterations(self, loop: LoopRun, outer: Iteration, most: int, nested: int) -> list[int]:
        if loop in self.allow.first:
            return [0]
        ends = [end for end in self.ranges.of(loop.counter) if end < _LONGEST]
        try:
            lengths = self.length(loop, outer)
        except UnsureError:
            return sorted({0, 1, *ends}) if loop.monotone else [0, 1]
        last = max(lengths) if type(lengths) is list else lengths
        some = range(last + 1) if last <= _FEW // nested else (0, 1, last - 2, last - 1, last)
        return sorted({*some, *[end for end in ends if end < last]})

    def _describe(self, node: Node, value: Any, index: int, at: Iteration) -> Witness:
        grid, item = self.trace.grid, self.items[index]
        said: dict[str, int] = {}
        certain = not self.free
        free = {x for part in self.free for x in subjects(self.trace, part)}
        for d in DIMENSIONS:
            size, local, group = grid.local_size[d], item.local[d], item.group[d]
            has_item, has_group = grid.items[d] in self.subjects, grid.groups[d] in self.subjects
            if grid.groups[d] in free:
                continue
            if has_group and (has_item or size == 1):
                said[f"get_global_id({d})"] = group * (size or 0) + local + grid.offsets[d].lo
            elif has_item or has_group:
                said[f"get_{'local' if has_item else 'group'}_id({d})"] = (
                    local if has_item else group
                )
            certain &= bool(size or not local) and bool(
                grid.num_groups[d] or not (group and has_group)
            )
        names = {name.symbol.name for name in names_in(node)}
        for loop in self.at.loops:
            sites = [s for s in self.trace.sites if s.loop is loop and s.type.is_integer and s.head]
            named = [site for site in sites if site.name in names] or sites[-1:]
            for site in named if loop.counter in self.subjects else ():
                with suppress(UnsureError):
                    said[site.name] = of(self.value(resolve(site.head or tm.ZERO, {}), at), index)
        when = " and ".join(f"`{name}` is {number}" for name, number in said.items())
        return Witness(value, f" when {when}" if when else "", certain, item if said else None)


def lanes_of(value: Term) -> Iterator[Term]:
    """The different lanes of a vector that is known lane by lane, or else the value itself."""
    return iter(dict.fromkeys(value.args if type(value) is tm.Lanes else (value,)))
