"""Evaluating terms for a sample of the work-items of one launch, with one set of inputs.

A value is a list with an entry for each work-item, or a plain value if it is the same for all.
"""

import math
import operator
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial, reduce
from itertools import product, repeat, starmap
from math import prod
from typing import Any, NamedTuple

from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.inputs import Inputs, digest
from clcheck.symbolic.terms import Term
from clcheck.symbolic.trace import LoopRun, Point, Trace
from clcheck.syntax.literals import quotient

Value = Any
Iteration = tuple[int, ...]  # of each loop, from the outermost
Triple = tuple[int, ...]
_LONGEST = 160  # iterations that are stepped through where there is no formula
_LONGEST_BY_DATA = 20  # random data that has not ended a loop by then is not going to
_WIDEST = 512  # bits of a number that a loop carries
_ALL_ITEMS = 1024  # a sample has each work-item of a group up to this size
_LOCAL, _GROUP = operator.itemgetter(0), operator.itemgetter(1)  # of a work-item
USUAL_SUB_GROUPS = (16, 32, 64)  # the sizes to reckon with if the device is not known


class UnsureError(Exception):
    """The value depends on something that was not modelled."""


class Shape(NamedTuple):
    local_size: Triple
    num_groups: Triple


class WorkItem(NamedTuple):
    local: Triple
    group: Triple


def _edges(n: int, most: int) -> list[int]:
    return list(range(n)) if n <= most else [*range(most - most // 4), *range(n - most // 4, n)]


@lru_cache(maxsize=256)
def sample_items(shape: Shape, groups: int, most_items: int = _ALL_ITEMS) -> list[WorkItem]:
    """Work-items to evaluate, from about `groups` groups: the first, its neighbours, the last.

    Callers share the list, and must not change it.
    """
    size, counts = shape
    most = max(size)
    while prod(min(n, most) for n in size) > most_items:
        most = most * 3 // 4
    items = [ids[::-1] for ids in product(*[_edges(n, most) for n in reversed(size)])]
    chosen = [(0, 0, 0)]
    if groups and prod(counts) * len(items) <= 256:
        chosen = [(x, y, z) for z, y, x in product(*map(range, reversed(counts)))]
    elif groups:
        last = counts[0] - 1, counts[1] - 1, counts[2] - 1
        near = [(int(d == 0), int(d == 1), int(d == 2)) for d in range(3) if counts[d] > 1]
        chosen += [*near[: groups - 2], last]
    return [WorkItem(item, group) for group in dict.fromkeys(chosen) for item in items]


def corners(shape: Shape) -> list[WorkItem]:
    """The work-items of the first group whose ids are least or greatest in every dimension."""
    ends = product(*[dict.fromkeys((0, n - 1)) for n in shape.local_size])
    return [WorkItem(corner, (0, 0, 0)) for corner in ends]


def widest_sub_group(trace: Trace, shape: Shape) -> int:
    sizes = trace.grid.sub_group_sizes or USUAL_SUB_GROUPS
    return trace.grid.sub_group_size or min(max(sizes), prod(shape.local_size))


def each(function: Callable[..., Any], *values: Value) -> Value:
    if len(values) == 2:
        a, b = values
        if type(a) is list:
            return list(map(function, a, b if type(b) is list else repeat(b)))
        return list(map(function, repeat(a), b)) if type(b) is list else function(a, b)
    if list in map(type, values):
        return list(map(function, *[v if type(v) is list else repeat(v) for v in values]))
    return function(*values)


def tuples(*values: Value) -> Value:
    if list not in map(type, values):
        return values
    return list(zip(*[v if type(v) is list else repeat(v) for v in values], strict=False))


def _each_once(function: Callable[..., Any], *values: Value) -> Value:
    """As `each`, for a slow function of which many work-items may ask the same."""
    given = tuples(*values)
    if type(given) is not list:
        return function(*given)
    distinct = dict.fromkeys(given)
    results = list(starmap(function, distinct))
    if len(results) == len(given):
        return results
    return list(map(dict(zip(distinct, results, strict=True)).__getitem__, given))


def meet(a: Value, b: Value) -> Value:
    """The `&&` of two masks of work-items, as a plain bool if it is the same for all."""
    if type(a) is not list:
        return (_plain(b) if type(b) is list else bool(b)) if a else False
    return _plain(list(map(operator.and_, a, b)) if type(b) is list else b and a)


def _plain(mask: Value) -> Value:
    if type(mask) is not list:
        return bool(mask)
    return any(mask) and (all(mask) or mask)


def _is_list(value: Value) -> bool:
    return type(value) is list


def _unsure() -> int:
    raise UnsureError


_OPERATORS: dict[type, Callable[..., Any]] = {
    tm.Div: lambda a, b: b and a // b,
    tm.Mod: lambda a, b: b and a % b,
    tm.Quotient: lambda a, b: b and quotient(a, b),
    tm.Remainder: lambda a, b: b and a - b * quotient(a, b),
    tm.PowerOfTwo: lambda a: 1 << min(max(a, 0), 400),
    tm.Min: min,
    tm.Max: max,
    tm.Abs: abs,
    tm.LaneMask: lambda holds: -holds,
    tm.NotNegative: lambda a: a >= 0,
    tm.IsZero: operator.not_,
    tm.Not: operator.not_,
    tm.Lanes: lambda *items: items,
    tm.Update: lambda *parts: digest(parts),
    tm.Zeroed: tuple,
}
# The same for a list and a positive number or zero. A built-in is three times as fast as a lambda.
_BY_A_NUMBER: dict[type, Callable[..., Any]] = {
    tm.Div: operator.floordiv,
    tm.Quotient: operator.floordiv,
    tm.Mod: operator.mod,
    tm.Remainder: operator.mod,
    tm.NotNegative: operator.ge,
}
_FLOAT_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "unary -": operator.neg,
    "*": operator.mul,
    "/": lambda a, b: b and a / b,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "float": float,
    # Beyond that, a sum has lost its small terms, such as an id.
    "trunc": lambda a: int(a) if abs(a) < 2**53 else _unsure(),
    "fabs": abs,
    "fmin": min,
    "fmax": max,
    "min": min,
    "max": max,
    "mad": lambda a, b, c: a * b + c,
    "popcount": lambda a: a.bit_count() if a >= 0 else _unsure(),
    "floor": lambda a: float(math.floor(a)),
    "ceil": lambda a: float(math.ceil(a)),
    "exp2": lambda a: 2.0**a,
    **dict.fromkeys(("pow", "pown", "powr"), math.pow),
    **{name: getattr(math, name) for name in ("sqrt", "sin", "cos", "exp", "log", "log2", "fmod")},
}
_REDUCTIONS: dict[str, Callable[..., Any]] = {f.__name__: f for f in (all, any, min, max)}
_REDUCTIONS["add"] = sum


class Sample:
    """Evaluates terms for some work-items of one launch.

    A `rough` sample over-approximates: it assumes each condition on only data or arguments true.
    """

    def __init__(
        self, trace: Trace, shape: Shape, items: list[WorkItem], inputs: Inputs, *, rough: bool
    ) -> None:
        self.trace, self.shape, self.items = trace, shape, items
        self.inputs, self.rough = inputs, rough
        groups = list(map(_GROUP, items))
        self.group_size = groups.count(groups[0]) if items else 0  # in the sample
        self.width = inputs.sub_group_size or widest_sub_group(trace, shape)
        self.brief = False  # try only the first iterations of a data-dependent loop
        self.most_effort = tm.INF  # of the trace, beyond which no loop is stepped through
        self.comparisons = 0  # of stored values, so far
        self._known: dict[tuple[object, Iteration], Value] = {}
        self._sums: dict[object, list[Any]] = {}  # by factors and the ids of lists in `_known`
        self._regions: dict[object, int] = {}
        self._tests: dict[tuple[Term, Iteration], Value] = {}
        self._lengths: dict[tuple[LoopRun, Iteration], Value] = {}

    def of_items(self, *positions: int) -> "Sample":
        """The same launch and inputs, for only some of the work-items."""
        items = [self.items[i] for i in positions]
        part = Sample(self.trace, self.shape, items, self.inputs, rough=self.rough)
        part._regions, part.most_effort = self._regions, self.most_effort
        return part

    def value(self, term: Term, at: Iteration = ()) -> Value:
        if type(term) is tm.Const:
            return term.value
        key = term, at[: (term.mask >> tm.COUNTER_SHIFT).bit_length()]
        found = self._known.get(key)
        if found is None:
            self.trace.effort += 1 + len(self.items) // 32
            found = self.compute(term, at)
            if type(found) is list and found[0] == found[-1]:
                found = found[0] if found.count(found[0]) == len(found) else found
            self._known[key] = found
        return found

    def compute(self, term: Term, at: Iteration) -> Value:
        if type(term) is tm.Sum:
            return self._sum(term, at)
        if (method := _METHODS.get(type(term))) is not None:
            return method(self, term, at)
        if type(term) is tm.Apply and len(term.args) == 2:
            if type(run := term.args[0]) is tm.Opaque and run.site.gathers:
                return self._collective(term, run, at)
        args = []
        for arg in term.args:
            args.append(arg.value if type(arg) is tm.Const else self.value(arg, at))
        if function := _OPERATORS.get(type(term)):
            if type(term) in _BY_A_NUMBER and type(args[0]) is list:
                number = args[1] if len(args) > 1 else 0
                if type(number) is int and (number > 0 or len(args) == 1):
                    if type(term) not in (tm.Quotient, tm.Remainder) or min(args[0]) >= 0:
                        function = _BY_A_NUMBER[type(term)]
                        return list(map(function, args[0], repeat(number)))
            return each(function, *args)
        if (operation := _OPERATIONS.get(type(term))) is not None:
            return operation(term, *args)
        if type(term) in (tm.Carried, tm.Running, tm.Trips):
            return self._in_each_iteration(term, args)
        assert isinstance(term, tm.Unknown)
        return self._unknown(term, args, at)

    def _id(self, term: tm.LaunchValue, at: Iteration) -> Value:
        triples = map(_GROUP if type(term) is tm.GroupId else _LOCAL, self.items)
        return list(map(operator.itemgetter(term.dimension), triples))

    def _and(self, term: tm.And, at: Iteration) -> Value:
        mask = True
        for arg in term.args:
            mask = mask and meet(mask, self.value(arg, at))
        return mask

    def _choice(self, term: tm.Choice, at: Iteration) -> Value:
        test = _plain(self.value(term.args[0], at))
        if type(test) is not list:
            return self.value(term.args[1 if test else 2], at)
        then, otherwise = self.value(term.args[1], at), self.value(term.args[2], at)
        return each(lambda c, x, y: x if c else y, test, then, otherwise)

    def _address(self, term: tm.Address, at: Iteration) -> Value:
        return self._regions.setdefault(term.region, len(self._regions) + 1) << 400

    def _sum(self, term: tm.Sum, at: Iteration) -> Value:
        total: Value = term.constant
        columns = []
        for arg, factor in zip(term.args, term.factors, strict=False):
            value = self.value(arg, at)
            if type(value) is list:
                columns.append((factor, value))
            else:
                total += factor * value
        if not columns:
            return total
        # From one iteration or neighbour to the next, mostly the plain part alone changes.
        key = tuple([(factor, id(column)) for factor, column in columns])
        if key not in self._sums:
            varying = None
            for factor, column in columns:
                part = column if factor == 1 else map(operator.mul, column, repeat(factor))
                varying = part if varying is None else map(operator.add, varying, part)
            self._sums[key] = list(varying or ())
        return list(map(operator.add, self._sums[key], repeat(total))) if total else self._sums[key]

    @cached_property
    def sub_groups(self) -> list[tuple[Triple, int]]:
        """For each work-item, its group and the number of its sub-group."""
        x, y, _ = self.shape.local_size
        return [(group, (i + x * (j + y * k)) // self.width) for (i, j, k), group in self.items]

    def _collective(self, term: tm.Apply, run: tm.Opaque, at: Iteration) -> Value:
        """The one result that each sub-group makes of the operands of its lanes."""
        assert run.site.gathers
        here = tuple(self.value(counter, at) for counter in run.args)
        if self.group_size < prod(self.shape.local_size) or list in map(type, here):
            raise UnsureError
        operand, *source = [self.value(x, here) for x in run.site.gathers.sources]
        lanes: dict[object, list[Any]] = {}
        for i, team in enumerate(self.sub_groups):
            lanes.setdefault(team, []).append(of(operand, i))
        try:
            if source:
                return [lanes[team][of(source[0], i)] for i, team in enumerate(self.sub_groups)]
            combine = _REDUCTIONS[term.name.rsplit("_", 1)[1]]
            results = {team: combine(values) for team, values in lanes.items()}
        except (LookupError, TypeError):
            raise UnsureError from None
        return [results[team] for team in self.sub_groups]

    def _unknown(self, term: tm.Unknown, args: list[Value], at: Iteration) -> Value:
        """What is read from memory, or computed from that, is whatever the inputs say."""
        kinds = self.trace.kinds(term)
        if isinstance(term, tm.Load):
            if kinds & tm.SCATTERED and term.site.region in self.trace.derived:
                raise UnsureError
            return _each_once(partial(self.inputs.contents, term, kinds), *args)
        if isinstance(term, tm.Opaque):
            if term.site.name == "event":
                return term.serial
            if term.site.name == "unknown" and isinstance(term.type, t.Array):
                return ()  # a private array before it is filled
            if term.site.name == "intricate":
                return self._in_each_iteration(term, args)
            if not kinds & tm.DATA or (term.site.kinds & tm.UNMODELLED and kinds & tm.SKIPPED):
                raise UnsureError
            # After its loop, the value is that of the iteration which its arguments name.
            iteration = tuples(*args) if term.args else at
            if type(iteration) is list:
                if any(source.mask & tm.COUNTERS for source in term.site.sources):
                    raise UnsureError
                iteration = at
            args = [self.value(source, iteration) for source in term.site.sources]
            if term.site.kinds & tm.ITEM:
                args.append(list(range(len(self.items))))
        elif (
            isinstance(term, tm.Apply) and term.name in _FLOAT_OPERATORS and term.type.is_arithmetic
        ):
            try:
                return each(_FLOAT_OPERATORS[term.name], *args)
            except (TypeError, OverflowError, ValueError, AttributeError):
                if not kinds & (tm.DATA | tm.ARGUMENT):
                    raise UnsureError from None
        elif kinds & tm.IDS and not kinds & tm.DATA:
            raise UnsureError
        return _each_once(lambda *given: self.inputs.result(term, given), *args)

    def _in_each_iteration(self, term: Term, args: list[Value]) -> Value:
        """A loop's term, whose iteration may differ between work-items once they have left it."""
        iterations = tuples(*args)
        if type(iterations) is not list:
            return self._in_iteration(term, iterations)
        found = {at: self._in_iteration(term, at) for at in dict.fromkeys(iterations)}
        values = list(map(found.__getitem__, iterations))
        if list not in map(type, found.values()):
            return values
        return [value[i] if type(value) is list else value for i, value in enumerate(values)]

    def _in_iteration(self, term: Term, at: Iteration) -> Value:
        if isinstance(term, tm.Trips):
            return self.length(term.loop, at)
        if isinstance(term, tm.Opaque):
            return self.value(term.site.sources[0], at)
        *outer, k = at
        if isinstance(term, tm.Running):
            return self.started(term.loop, at, self.value)
        assert isinstance(term, tm.Carried)
        if k > _LONGEST:
            raise UnsureError
        value = self.value(term.site.sources[0], tuple(outer))
        is_next = k > 1 and (term.site, (*outer, k - 2)) in self._known
        for earlier in range(k - 1 if is_next else 0, k):  # recursion would go too deep
            key = term.site, (*outer, earlier)
            if key not in self._known:
                if self.trace.effort > self.most_effort:
                    raise UnsureError
                following = self.value(term.site.sources[1], (*outer, earlier))
                self._known[key] = _words(following)
            value = self._known[key]
        return value

    def started(self, loop: LoopRun, at: Iteration, holds: Callable[..., Value]) -> Value:
        *outer, k = at
        if k > _LONGEST and not loop.monotone:
            raise UnsureError
        mask: Value = k >= 0
        for earlier in (0, k - 1) if loop.monotone and k > 0 else range(k):
            mask = mask and meet(mask, holds(loop.back, (*outer, earlier)))
        return mask

    def length(self, loop: LoopRun, outer: Iteration) -> Value:
        """The number of the last iteration that starts."""
        if (loop, outer) not in self._lengths:
            self._lengths[loop, outer] = None
            self._lengths[loop, outer] = self._length(loop, outer)
        if self._lengths[loop, outer] is None:
            raise UnsureError
        return self._lengths[loop, outer]

    def _length(self, loop: LoopRun, outer: Iteration) -> Value:
        last: Value = 0
        if loop.monotone:
            last = tm.INF
            for test in al.conjuncts(loop.back):
                if test.mask & loop.bit:
                    ends = [self.value(test.args[0], (*outer, k)) for k in (0, 1)]
                    crossing = _crossings(*ends)
                    last = crossing if last is tm.INF else each(min, last, crossing)
                else:
                    last = each(lambda n, holds: n if holds else 0, last, self.value(test, outer))
            if tm.INF in (last if type(last) is list else [last]):
                raise UnsureError
            return last
        mask: Value = True
        by_data = self.brief and self.trace.kinds(loop.back) & tm.SCATTERED
        for k in range(_LONGEST_BY_DATA if by_data else _LONGEST):
            mask = meet(mask, self.value(loop.back, (*outer, k)))
            if not mask:
                return last
            last = each(operator.add, last, mask)
        raise UnsureError

    # Path conditions and iterations

    def is_lax(self, condition: Term) -> bool:
        """Whether this sample takes a condition to hold, without looking."""
        if not self.rough:
            return False
        kinds = self.trace.kinds(condition)
        if kinds & (tm.SCATTERED | tm.UNMODELLED):
            return True
        free = (
            type(condition) is tm.IsZero or not kinds & (tm.ITEM | tm.COUNTERS) or self.inputs.small
        )
        return free and bool(kinds & (tm.ARGUMENT | tm.DATA))

    def holds(self, condition: Term, at: Iteration) -> Value:
        key = condition, at[: (condition.mask >> tm.COUNTER_SHIFT).bit_length()]
        found = self._tests.get(key)
        if found is None:
            if type(condition) is tm.And:
                found = True
                for part in condition.args:
                    found = found and meet(found, self.holds(part, at))
            elif type(condition) is tm.Running and condition.args == condition.loop.counters:
                found = self.started(condition.loop, key[1], self.holds)
            else:
                try:
                    found = self.is_lax(condition) or _plain(self.value(condition, at))
                except UnsureError:
                    if not self.rough:
                        raise
                    found = True
            self._tests[key] = found
        return found

    def visits(
        self, context: Point, varying: int, *, ends: bool = False
    ) -> Iterator[tuple[Iteration, Value]]:
        """A sample of the iterations in which a place is reached, and by which work-items.

        Only the loops whose bits are in `varying` are of interest beyond their first iteration.
        With `ends`, the first and last iterations are enough.
        """
        levels: list[list[Term]] = [[] for _ in range(len(context.loops) + 1)]
        own = {test for loop in context.loops for test in al.conjuncts(loop.back)}
        for test in context.guard:
            levels[(test.mask >> tm.COUNTER_SHIFT).bit_length()].append(test)
            if type(test) is not tm.Running and test not in own:
                varying |= test.mask
        nested = sum(bool(varying & loop.bit) for loop in context.loops)
        most = int(max(32, 4096 // len(self.items)) ** (1 / max(nested, 1)))
        if ends:
            most, nested = 1, 3
        pending: list[tuple[Iteration, Value]] = [((), True)]
        room, reached = max(96, 20_000 // len(self.items)), [0] * len(context.loops)
        for at, mask in pending:
            try:
                for test in levels[len(at)]:
                    mask = mask and meet(mask, self.holds(test, at))
            except UnsureError:
                continue
            if mask and len(at) == len(context.loops):
                yield at, mask
            elif mask:
                loop = context.loops[len(at)]
                chosen = self.iterations(loop, at, most, nested) if varying & loop.bit else [0]
                chosen = chosen[: max(room - reached[len(at)], 0)]
                reached[len(at)] += len(chosen)
                pending += [((*at, k), mask) for k in chosen]

    def iterations(self, loop: LoopRun, outer: Iteration, most: int, nested: int) -> list[int]:
        kinds = self.trace.kinds(loop.back)
        open_ended = kinds & (tm.ARGUMENT | tm.DATA)
        if open_ended and self.inputs.small and loop.monotone:
            return list(range(self.inputs.rounds))
        try:
            if (self.rough or self.brief) and kinds & (tm.SCATTERED | tm.UNMODELLED):
                raise UnsureError
            if self.rough and open_ended and self.inputs.small:
                raise UnsureError
            lengths = self.length(loop, outer)
        except UnsureError:
            return [0, 1, 2]
        last = max(lengths) if type(lengths) is list else lengths
        if not loop.monotone:
            most = max(most, 12 // nested)
        if last <= most:
            return list(range(last + 1))
        few = 3 if nested < 3 else 2
        first = range(few if open_ended and loop.monotone else max(few, most - 4))
        middle = (last // 2, last // 2 + 1) if nested < 3 else ()
        return sorted({*first, *middle, *range(last - (few if loop.monotone else most), last + 1)})


def _wrapped(term: tm.Wrap, value: Value) -> Value:
    # A stride may be chosen larger than its type allows, and must not wrap for that.
    modulus = term.modulus
    top = modulus * (1 << 8 if term.mask & tm.WORD else 1)
    if type(value) is list and min(value) >= 0 and (top == modulus or max(value) < modulus):
        return value
    return each(lambda a: a % modulus if a < 0 or modulus <= a < top else a, value)


def _signed(term: tm.Signed, value: Value) -> Value:
    half = term.modulus // 2
    if type(value) is list and -half <= min(value) and max(value) < half:
        return value
    return each(lambda a: (a + half) % term.modulus - half, value)


def _entry(term: tm.Table, index: Value) -> Value:
    return each(lambda i: term.entries[i if 0 <= i < len(term.entries) else -1], index)


_OPERATIONS: dict[type, Callable[..., Value]] = {
    tm.Product: lambda _, *args: reduce(partial(each, operator.mul), sorted(args, key=_is_list)),
    tm.Bits: lambda term, *args: each(al.BITWISE[term.operator], *args),
    tm.Wrap: _wrapped,
    tm.Signed: _signed,
    tm.Table: _entry,
}
# The forms that do not need the values of all their arguments.
_METHODS: dict[type, Callable[[Sample, Any, Iteration], Value]] = {
    tm.Counter: lambda _, term, at: at[(term.mask >> tm.COUNTER_SHIFT).bit_length() - 1],
    tm.LocalId: Sample._id,
    tm.GroupId: Sample._id,
    tm.LocalSize: lambda sample, term, _: sample.shape.local_size[term.dimension],
    tm.GroupCount: lambda sample, term, _: sample.shape.num_groups[term.dimension],
    tm.SubGroupSize: lambda sample, *_: sample.width,
    tm.And: Sample._and,
    tm.Choice: Sample._choice,
    tm.Argument: lambda sample, term, _: sample.inputs.argument(term),
    tm.Real: lambda _, term, at: term.value,
    tm.Address: Sample._address,
}


def of(value: Value, index: int) -> Any:
    """One work-item's part of a value."""
    return value[index] if type(value) is list else value


def _crossings(first: Value, second: Value) -> Value:
    if type(first) is type(second) is list and min(first) >= 0:
        # Mostly, all work-items take the same step.
        steps = list(map(operator.sub, first, second))
        if steps[0] > 0 and steps.count(steps[0]) == len(steps):
            rounds = map(operator.floordiv, first, repeat(steps[0]))
            return list(map(operator.add, rounds, repeat(1)))
    return each(_crossing, first, second)


def _crossing(first: int, second: int) -> Any:
    """The first step at which a straight line through two values is negative."""
    if first < 0:
        return 0
    return first // (first - second) + 1 if second < first else tm.INF


def _words(value: Value) -> Value:
    if type(value) is list and set(map(type, value)) == {int}:
        if max(max(value), -min(value)).bit_length() <= _WIDEST:
            return value
    return each(_word, value)


def _word(value: Any) -> Any:
    """Keep a number that is multiplied in every iteration from growing without end."""
    return value % (1 << 64) if type(value) is int and value.bit_length() > _WIDEST else value
