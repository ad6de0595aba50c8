"""The greatest value of a term over all work-items and iterations, as a formula.

This is Fourier-Motzkin elimination with an objective. Each id or counter in turn is set to the end
of its range that makes the term greatest. Whatever does not fit that scheme is left out or widened,
so the answer may be too large, and then says so, but is never too small.
"""

from collections.abc import Sequence
from typing import NamedTuple

from clcheck.analysis.contracts.cases import PathCase, cases_of, is_plain, leaves
from clcheck.analysis.contracts.elimination import MOST_TERMS, Elimination
from clcheck.analysis.contracts.signs import (
    VARIES,
    monomials,
)
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import ZERO, Term
from clcheck.symbolic.trace import Trace, ingredients

_WORTH_EXACTNESS = 12  # words more in a formula


class Maximum(NamedTuple):
    """The maximum in one case. If `exact`, it is reached whenever `options` and `work` hold."""

    value: Term | None  # None if there is no bound
    exact: bool
    options: tuple[Term, ...] = ()  # conditions on the arguments that the source tests
    work: tuple[Term, ...] = ()  # conditions for any work-item and iteration to get there
    premises: tuple[Term, ...] = ()  # taken for granted, such as that a stride is not negative
    obstacle: Term | None = None  # what has no bound


def maxima(trace: Trace, value: Term, guard: Sequence[Term]) -> list[Maximum]:
    """One for each case of the path condition that may be reached."""
    return [found for case in cases_of(value, guard) if (found := maximum(trace, case))]


def maximum(trace: Trace, case: PathCase) -> Maximum | None:
    """None if no work-item meets the case."""
    parts = monomials(case.value)
    fixed = al.combine(0, [(part, factor) for part, factor in parts.items() if is_plain(part)])
    fixed = ZERO if fixed.mask & tm.WRAPPED else fixed
    # The accesses of a stencil differ in this part alone, and so are solved once.
    case = case._replace(value=al.sub(case.value, fixed))
    if case not in trace.memo:
        trace.memo[case] = _solve(trace, case)
    found: Maximum | None = trace.memo[case]
    return found._replace(value=al.add(found.value, fixed)) if found and found.value else found


def _solve(trace: Trace, case: PathCase) -> Maximum | None:
    """Bound `i % w` by `w - 1`, and also by eliminating `i`. The exact one wins if short."""
    system = _System(trace, case, divides=False)
    found = system.solve()
    if found and not found.value and (freed := _with_any_power(case)):
        return _solve(trace, freed)
    if found and system.could_divide:
        other = _System(trace, case, divides=True).solve()
        if not other or not found.value:
            return other
        if other.exact and other.value and not _rounds_up(other.value):
            return other if size(other.value) <= size(found.value) + _WORTH_EXACTNESS else found
    return found


def _with_any_power(case: PathCase) -> PathCase | None:
    """In a loop that doubles `d`, nothing bounds the counter, but the tests bound `d` itself."""
    done: dict[Term, Term] = {}
    for part in ingredients(case.value, *case.tests, through_loads=False):
        if type(part) is tm.PowerOfTwo and part.mask & tm.COUNTERS and not part.mask & tm.LATE:
            shift = max(al.constant_of(part.args[0]), 0)
            rest = al.plus(part.args[0], -shift)
            rest, shift = (rest, shift) if rest.lo >= 0 else (part.args[0], 0)
            power = tm.make(tm.Counter, (), ((tm.PowerOfTwo, rest),), tm.ITEM, 1)
            done[part] = al.scale(power, 1 << min(shift, 64))
    value, *tests = (_outside_data(term, done) for term in (case.value, *case.tests))
    if value is case.value:
        return None
    return PathCase(value, tuple(x for x in tests if x is not tm.TRUE), case.options, False)


def _outside_data(term: Term, done: dict[Term, Term]) -> Term:
    kept = {leaf: leaf for leaf in leaves(term)}
    return al.substitute(term, kept | done, tm.COUNTERS)


def _rounds_up(term: Term) -> bool:
    """Whether it divides a negative number, which takes a long formula in C."""
    dividends = [part.args[0] for part in ingredients(term) if type(part) is tm.Div]
    return any(min(al.linear(x)[1].values(), default=x.hi) < 0 for x in dividends)


def size(term: Term) -> int:
    """About the number of words in a term's formula."""
    return 1 + sum(map(size, term.args)) if term.depth < 16 else MOST_TERMS


class _System(Elimination):
    def solve(self) -> Maximum | None:
        self._set_up()
        obstacle = None
        while variables := [x for x in leaves(self.value, *self.gaps) if x.mask & VARIES]:
            if any(gap.hi < 0 for gap in self.gaps):
                return None
            if self._solve_equation() or self._merge(variables):
                continue
            options = []
            for variable in sorted(variables, key=lambda x: (self._has(self.value, x), -x.serial)):
                options.append(self._limits(variable))
                if options[-1].cost <= 1:
                    break
            limits = min(options, key=lambda option: option.cost)
            if not self._eliminate(limits):
                obstacle = self.origins.get(limits.variable, limits.variable)
                break
        if any(gap.hi < 0 for gap in self.gaps) or not self.signs.ranges.is_possible:
            return None
        if obstacle:
            return Maximum(None, False, self.case.options, obstacle=obstacle)
        work = tuple(al.not_negative(gap) for gap in self.gaps)
        value = self.signs.simplified(self.value)
        return Maximum(value, self.exact, self.case.options, work, tuple(self.premises))
