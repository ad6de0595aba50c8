"""Ranges that hold every value of a term, given the conditions on the way to an expression."""

from math import inf

from clcheck.analysis.values.arithmetic import (
    COMPARISONS,
    TRUTHS,
    Range,
    interval,
    limits,
    unwrapped,
)
from clcheck.analysis.values.flow import Guard
from clcheck.analysis.values.frames import Frame
from clcheck.analysis.values.terms import Term, stride
from clcheck.semantics.tree import Node

_OPPOSITE = {"<": "<=", "<=": "<", "==": "!=", "!=": "=="}  # with the operands exchanged
MOST_FACTS = 200  # a long chain of conditions keeps only its latest


class Ranges:
    def __init__(self, outer: "Ranges | None" = None) -> None:
        self.facts: dict[Term, Range] = {}
        if outer and len(outer.facts) < MOST_FACTS:
            self.facts.update(outer.facts)
        self.possible: bool = outer.possible if outer else True
        self._found: dict[Term, Range] = {}

    def of(self, term: Term) -> Range:
        if term.value is not None:
            return term.range
        found = self._found.get(term)
        if found is None:
            low, high = self._work_out(term)
            if term in self.facts:
                least, most = self.facts[term]
                low, high = max(low, least), min(high, most)
                if term.op == "carried" and (step := stride(term)) > 1 and high != inf:
                    low, high = low + -low % step, high - high % step
            found = self._found[term] = low, high
        return found

    def _work_out(self, term: Term) -> Range:
        if term.op == "carried":
            return self._carried(term)
        if term.op == "after":
            return Ranges().of(term.args[0])
        if not term.args or term.op in ("id", "load", "table"):
            return term.range
        ranges = [self.of(arg) for arg in term.args]
        if any(low > high for low, high in ranges):
            return term.range
        low, high = interval(term.op, term.type, ranges)
        return max(low, term.range[0]), min(high, term.range[1])

    def _carried(self, term: Term) -> Range:
        """A variable that only grows stays above its first value, and likewise downwards."""
        least, most = whole = limits(term.type)
        following = term.data.next
        if following is None or most == inf:
            return whole
        self._found[term] = whole
        low, high = self.of(term.args[1])
        if term.data.step:
            down, up = self.of(term.data.step)
            return low if down >= 0 else least, high if up <= 0 else most
        if following.args and following.args[0] is term and low >= 0:
            by = following.args[-1].range[0]
            if following.op in ("*", "<<") and by >= 1:
                return low, most
            if following.op in ("/", ">>") and by >= 1:
                return 0, high
        return min(low, following.range[0]), max(high, following.range[1])

    def assume(self, term: Term, truth: bool = True) -> None:
        op, args = term.op, term.args
        if op == "!":
            self.assume(args[0], not truth)
        elif op == ("&&" if truth else "||"):
            self.assume(args[0], truth)
            self.assume(args[1], truth)
        else:
            if op in TRUTHS:
                self._narrow(term, int(truth), int(truth))
            if op in COMPARISONS:
                self._compare(op if truth else _OPPOSITE[op], args[not truth], args[truth])
            elif not truth:
                self._narrow(term, 0, 0)
            else:
                self._exclude(term, 0)

    def _compare(self, op: str, left: Term, right: Term) -> None:
        (a, b), (c, d) = self.of(left), self.of(right)
        if isinstance(b, float) or isinstance(d, float):
            return
        if op == "!=":
            if c == d:
                self._exclude(left, c)
            elif a == b:
                self._exclude(right, a)
        elif op == "==":
            self._narrow(left, c, d)
            self._narrow(right, a, b)
        else:
            self._narrow(left, a, d - (op == "<"))
            self._narrow(right, a + (op == "<"), d)

    def _exclude(self, term: Term, value: int) -> None:
        low, high = self.of(term)
        if not isinstance(high, float):
            self._narrow(term, low + (low == value), high - (high == value))

    def _narrow(self, term: Term, low: int, high: int) -> None:
        least, most = self.of(term)
        if low <= least and most <= high:
            return
        low, high = max(low, least), min(high, most)
        if low > high:
            self.possible = False
            return
        self.facts[term] = low, high
        self._found = {}
        if term.op not in ("+", "cast") or isinstance(most, float):
            return
        ranges = [self.of(arg) for arg in term.args]
        exact, (least, most) = unwrapped(term.op, term.type, ranges), limits(term.type)
        overflow_is_a_fault = term.op == "+" and least < 0
        if exact and (overflow_is_a_fault or (least <= exact[0] and exact[1] <= most)):
            if term.op == "cast":
                self._narrow(term.args[0], low, high)
            else:
                for arg, (c, d) in zip(term.args, ranges[::-1], strict=True):
                    self._narrow(arg, low - d, high - c)


def ranges_at(frame: Frame, node: Node) -> Ranges | None:
    """What holds where an expression is evaluated; None if it never is."""
    guard = frame.history.guard(node)
    ranges = _under(frame, guard) if guard else None
    return ranges if ranges and ranges.possible else None


def _under(frame: Frame, guard: Guard) -> Ranges:
    ranges: Ranges | None = frame.facts.get(guard)
    if ranges is None:
        if guard.outer:
            ranges = Ranges(_under(frame, guard.outer))
            ranges.assume(frame.history.condition(guard))
        elif frame.caller and frame.call:
            ranges = ranges_at(frame.caller, frame.call)
            if ranges is None:
                frame.world.doubt()
                ranges = Ranges()
                ranges.possible = False
        else:
            ranges = Ranges()
        frame.facts[guard] = ranges
    return ranges


def conditions_at(frame: Frame, node: Node) -> list[tuple[Term, Frame]]:
    """The conditions on the way to an expression, those of its callers too, nearest first."""
    found = []
    guard = frame.history.guard(node)
    while guard and guard.outer:
        found.append((frame.history.condition(guard), frame))
        guard = guard.outer
    if frame.caller and frame.call:
        found += conditions_at(frame.caller, frame.call)
    return found
