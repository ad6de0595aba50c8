"""Showing that a term stays within a range: by intervals, by elimination, and last by z3."""

from typing import Any, NamedTuple

from clcheck.analysis.contracts.cases import is_plain
from clcheck.analysis.contracts.maxima import Maximum, maxima
from clcheck.semantics import types as t
from clcheck.semantics.tree import Node, Variable
from clcheck.symbolic import algebra as al
from clcheck.symbolic import operators
from clcheck.symbolic import terms as tm
from clcheck.symbolic.ranges import Ranges
from clcheck.symbolic.terms import INF, Term, const
from clcheck.symbolic.trace import Point, Trace, ingredients

_DEEPEST = 16  # of a term that is worth elimination


class Obligation(NamedTuple):
    """What has to hold for a launch to be safe."""

    node: Node
    at: Point
    term: Term
    low: Any
    high: Any
    otherwise: str  # the reason to give if it cannot be shown
    buffer: Variable | None = None  # the parameter whose size gives `high`

    @property
    def broken(self) -> Term:
        below = al.less(self.term, const(self.low)) if self.low > -INF else tm.FALSE
        above = al.less(const(self.high), self.term) if self.high < INF else tm.FALSE
        return al.either(below, above)


def stays_within(
    trace: Trace, at: Point, term: Term, low: Any, high: Any, *, eliminating: bool = True
) -> bool:
    if low <= term.lo and term.hi <= high:
        return True
    ranges = Ranges.at(trace, at)
    if not ranges.is_possible:
        return True
    constant = al.constant_of(term)
    base = al.plus(term, -constant)  # neighbours such as `a[i]` and `a[i + 1]` share the work
    least, most = ranges.of(base)
    if eliminating and term.depth <= _DEEPEST and at.guard:
        if least + constant < low:
            least = -_greatest(trace, at, al.scale(base, -1))
        if least + constant >= low and most + constant > high:
            most = _greatest(trace, at, base)
    return bool(low <= least + constant and most + constant <= high)


def _greatest(trace: Trace, at: Point, term: Term) -> Any:
    found = greatest_values(trace, at, term)
    ends = [it.value.hi if it.value and not it.premises else INF for it in found]
    return max(ends, default=-INF)


def greatest_values(trace: Trace, at: Point, term: Term) -> list[Maximum]:
    """`maxima`, made sound for a proof.

    It assumes that nothing wraps, so each subterm that may is replaced by an unknown of its range.
    """
    guard = [test for test in at.guard if _is_literal(test)]
    hidden: dict[Term, Term] = {}
    if any(it.mask & tm.WORD for it in (term, *guard)):
        ranges = Ranges()
        for part in ingredients(term, *guard, through_loads=False):
            if part.mask & tm.WORD and isinstance(part, tm.Wrap | tm.Signed | tm.Carried):
                fields = t.LONG, f"number {part.serial}"
                hidden[part] = tm.make(tm.Apply, (), fields, operators.DATA, *ranges.of(part))
    term, *guard = (al.substitute(it, hidden, tm.WORD) for it in (term, *guard))
    return maxima(trace, term, guard)


def _is_literal(test: Term) -> bool:
    """Whether `maxima` takes a condition as it stands, without assuming away a wrap-around."""
    if isinstance(test, tm.Running):
        return test.loop.monotone and not test.loop.back.mask & (tm.WORD | tm.WRAPPED)
    return not (test.mask & tm.WRAPPED and is_plain(test))


def is_unreachable(trace: Trace, at: Point) -> bool:
    return not Ranges.at(trace, at).is_possible


def rests_on(trace: Trace, *terms: Term) -> str:
    """The end of a reason: what the terms depend on that the launch does not decide."""
    parts = ingredients(*terms)
    for part in parts:
        if isinstance(part, tm.Load) and part.site.region:
            return f", depending on the contents of `{part.site.region.name}`"
    for part in parts:
        if isinstance(part, tm.Argument):
            return f", depending on `{part.name}`, whose value is not known"
    if trace.kinds_of(terms) & tm.DATA:
        return ", depending on the data"
    if trace.kinds_of(terms) & tm.UNMODELLED or any(isinstance(x, tm.Apply) for x in parts):
        return ", depending on a value that the analysis cannot follow"
    return ""
