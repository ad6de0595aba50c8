"""Whether one run can reach a read and miss every write before it.

Conditions are taken apart into comparisons. Those that share no input can each go either way; those
that compare one input with constants are tried with values. Anything else counts as impossible.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from clcheck.analysis.values.arithmetic import COMPARISONS, compute
from clcheck.analysis.values.builtins import sizes
from clcheck.analysis.values.execution import ExhaustedError, Machine
from clcheck.analysis.values.flow import Guard
from clcheck.analysis.values.frames import Frame
from clcheck.analysis.values.ranges import ranges_at
from clcheck.analysis.values.terms import Term, is_opaque, leaves, subjects
from clcheck.semantics import tree as n
from clcheck.semantics import types as t

MOST_CASES = 32
Place = tuple[Frame, n.Node]
Verdicts = dict[Term, bool]


def can_miss(read: Place, writes: Sequence[Place], loops: Sequence[n.Loop]) -> bool:
    """`loops` are to be in their first round, since they write what later rounds read."""
    if ranges_at(*read) is None:
        return False
    try:
        return _Question(read, writes, loops).answer()
    except ExhaustedError:
        return False


def _guards(frame: Frame, node: n.Node) -> list[tuple[Frame, Guard]] | None:
    """Outermost first; None if the node is never evaluated."""
    outer = _guards(frame.caller, frame.call) if frame.caller and frame.call else []
    guard, own = frame.history.guard(node), []
    if guard is None or outer is None:
        return None
    while guard.outer:
        own.append((frame, guard))
        guard = guard.outer
    return outer + own[::-1]


class _Question:
    def __init__(self, read: Place, writes: Sequence[Place], loops: Sequence[n.Loop]) -> None:
        self.read = read
        self.writes = writes
        self.loops = loops
        self.world = read[0].world
        self.machine = Machine()

    def answer(self) -> bool:
        way = _guards(*self.read) or []
        shared, tests = len(way), []
        for write in self.writes:
            guards = _guards(*write)
            if guards is not None:
                own = [step for step in guards if step not in way]
                shared = min(shared, len(guards) - len(own))
                missed = self.world.constant(1)
                for frame, guard in own:
                    missed = self.world.make("&&", t.INT, frame.history.condition(guard), missed)
                tests.append(self.world.make("!", t.INT, missed))
        related = {leaf for test in tests for leaf in subjects(test)}
        for position, (frame, guard) in enumerate(way):
            test = frame.history.condition(guard)
            repeated = frame.caller or any(_is_within(guard, loop) for loop in self.loops)
            if self._is_entry(guard, test):
                if self._value(test) == 0:
                    return False
            elif position >= shared or not related.isdisjoint(subjects(test)):
                tests.append(test)
            elif repeated and (is_opaque(test) or self._counters(test)) and self._value(test) != 1:
                return False  # it may be what keeps the first round away
            elif self._value(test) == 0:
                return False
        cases = self._cases([(test, True) for test in tests], {})
        return any(self._is_possible(case) for case in islice(cases, MOST_CASES))

    def _is_entry(self, guard: Guard, test: Term) -> bool:
        """Whether this is a loop's own test, which a first round is taken to pass."""
        counters = self._counters(test)
        return (
            guard.kind == "true"
            and bool(counters)
            and all(counter.data.loop.condition is guard.of for counter in counters)
        )

    def _counters(self, term: Term) -> list[Term]:
        return [leaf for leaf in subjects(term) if leaf.op == "counter"]

    def _value(self, term: Term) -> Any:
        first = {leaf: 0 for leaf in leaves(term) if leaf.op == "counter"}
        return self.machine.value(term, first)

    def _cases(self, wanted: list[tuple[Term, bool]], case: Verdicts) -> Iterator[Verdicts]:
        """The truth values of comparisons with which all these conditions have theirs."""
        if not wanted:
            yield case
            return
        (test, truth), rest = wanted[0], wanted[1:]
        self.machine.spend()
        if (value := self._value(test)) is not None:
            ways: list[list[tuple[Term, bool]]] = [[]] * (bool(value) == truth)
        elif test.op == "!":
            ways = [[(test.args[0], not truth)]]
        elif test.op in ("&&", "||"):
            both = [(arg, truth) for arg in test.args]
            ways = [both] if (test.op == "&&") == truth else [[one] for one in both]
        elif test.op == "?:":
            choice, then, otherwise = test.args
            ways = [[(choice, True), (then, truth)], [(choice, False), (otherwise, truth)]]
        else:
            ways = [[]] * (case.get(test, truth) == truth)
            case = {**case, test: truth}
        for way in ways:
            yield from self._cases(way + rest, case)

    def _is_possible(self, case: Verdicts) -> bool:
        if any(map(self._counters, case)) or (len(case) > 1 and any(map(is_opaque, case))):
            return False
        groups: dict[Term, Verdicts] = {}
        for test, truth in case.items():
            groups.setdefault(_compared(test), {})[test] = truth
        seen: set[Term] = set()
        for value, tests in groups.items():
            own = set(subjects(value))
            own |= {piece for leaf in own if leaf.op == "id" for piece in leaf.args}
            if not seen.isdisjoint(own) or not self._has_value(value, tests):
                return False
            seen |= own
        return True

    def _has_value(self, value: Term, tests: Verdicts) -> bool:
        """Whether one value passes all the tests that are made of it."""
        ranges = ranges_at(*self.read)
        assert ranges
        low, high = ranges.of(value)
        if value.op in COMPARISONS:
            apart = subjects(value.args[0]).isdisjoint(subjects(value.args[1]))
            return apart and low <= tests.get(value, True) <= high
        raw = value.args[0] if value.op in ("cast", "&", "%") else value
        if len(tests) > 1 and raw.op not in ("input", "unknown", "load", "id"):
            return False
        if any(leaf.op == "id" and not self._is_stated(leaf) for leaf in subjects(value)):
            high = min(high, 1) if value.op not in ("&", "%") else high
        if value.op == "%":
            low = max(low, 0)
        bounds = [arg.value for test in tests for arg in test.args if arg.value is not None]
        tried = {bound + step for bound in [0, *bounds] for step in (-1, 0, 1)}
        return any(
            all(_passes(test, value, number) == truth for test, truth in tests.items())
            for number in tried
            if low <= number <= high
        )

    def _is_stated(self, id: Term) -> bool:
        local, groups = sizes(self.world, id.data[1])
        return bool(local if id.data[0] == "get_local_id" else groups)


def _is_within(guard: Guard, loop: n.Loop) -> bool:
    return not isinstance(guard.of, n.Node) or loop.start <= guard.of.start <= loop.end


def _compared(test: Term) -> Term:
    """What a test compares with a constant, or else the test itself."""
    if test.op in COMPARISONS:
        varying = [arg for arg in test.args if arg.value is None]
        return varying[0] if len(varying) == 1 else test
    return test


def _passes(test: Term, value: Term, number: Any) -> bool:
    if test is value:
        return bool(number)
    return bool(compute(test.op, t.INT, [number if it is value else it.value for it in test.args]))
