"""A value to make as large as it can be, and the inequalities that its variables must meet."""

from collections.abc import Iterable
from itertools import count

from clcheck.analysis.contracts.cases import PathCase, is_plain, leaves
from clcheck.analysis.contracts.signs import (
    VARIES,
    Signs,
    atoms,
    gaps_of,
    monomials,
)
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import INF, ONE, ZERO, Const, Term, const
from clcheck.symbolic.trace import Trace

WIDEST = 1 << 24  # data that may be larger than this has no bound worth the name
_MOST_GAPS = 60


class Inequalities:
    def __init__(self, trace: Trace, case: PathCase, *, divides: bool) -> None:
        self.trace, self.case = trace, case
        self.divides, self.could_divide = divides, False
        self.value, self.exact = case.value, case.exact
        self.gaps: list[Term] = []  # each stands for the inequality `gap >= 0`
        self.known = gaps_of(x for x in (*trace.facts, *case.options) if is_plain(x))
        self.known = [al.unwrap(gap) for gap in self.known]
        self.premises: dict[Term, None] = {}
        self.origins: dict[Term, Term] = {}  # what each new variable stands for
        self._numbers = count(1)
        self._signs: Signs | None = None
        self._inside: dict[Term, frozenset[Term]] = {}

    @property
    def signs(self) -> Signs:
        if self._signs is None:
            self._signs = Signs([*self.known, *self.gaps])
        return self._signs

    def _keep(self, gaps: Iterable[Term]) -> None:
        kept = dict.fromkeys(x for gap in gaps for x in _simpler(gap))
        # `v >= 0` is plain from the variable's own bounds, but it is still one end of its range.
        self.gaps = [gap for gap in kept if gap.lo < 0 or self._is_range(gap)]
        if len(self.gaps) > _MOST_GAPS:
            self.gaps, self.exact = sorted(self.gaps, key=lambda x: x.depth)[:_MOST_GAPS], False
        self._signs = None

    def _is_range(self, gap: Term) -> bool:
        return len(al.linear(gap)[1]) == 1 and bool(gap.mask & VARIES) and gap.depth <= 2

    def _put(self, old: Term, new: Term) -> None:
        done = {old: new}
        self.value = al.substitute(self.value, done, old.mask)
        self._keep([al.substitute(gap, done, old.mask) for gap in self.gaps])

    def _has(self, term: Term, variable: Term) -> bool:
        if not term.mask & variable.mask:
            return False
        if term not in self._inside:
            self._inside[term] = frozenset(leaves(term))
        return variable in self._inside[term]

    def _variable(self, origin: Term, low: int | float = 0, high: int | float = INF) -> Term:
        variable = tm.make(
            tm.Counter, (), ((origin, next(self._numbers), low, high),), tm.ITEM, low, high
        )
        self.origins[variable] = self.origins.get(origin, origin)
        self.gaps += [al.plus(variable, -int(low))] if low > -INF else []
        self.gaps += [al.sub(const(int(high)), variable)] if high < INF else []
        self._signs = None
        return variable

    def _is_at_least(self, term: Term, bound: int) -> bool:
        """Whether `term >= bound` is proved, or can join the `premises`, as `pitch >= 0` can."""
        gap = al.plus(term, -bound)
        if self.signs.holds(gap):
            return True
        parts = al.linear(term)[1]
        if not parts or any(factor < 0 for factor in parts.values()):
            return False
        if not term.mask & VARIES:
            wanted = [gap]
            if not bound and al.constant_of(term) >= 0:
                wanted = [atom for atom in atoms(term) if not self.signs.holds(atom)]
        else:
            wanted = [atom for atom in atoms(term) if not self.signs.holds(atom)]
            if any(atom.mask & VARIES for atom in wanted) or al.constant_of(gap) < 0:
                return False
        self.premises.update(dict.fromkeys(map(al.not_negative, wanted)))
        self.known, self._signs = [*self.known, *wanted], None
        return True

    def _slope(self, term: Term, variable: Term) -> Term | None:
        """The variable's coefficient, if the term is linear in it."""
        parts = []
        for part, factor in al.linear(term)[1].items():
            if self._has(part, variable):
                rest = al.cofactor(part, variable)
                if rest is None or self._has(rest, variable):
                    return None
                parts.append((rest, factor))
        return al.combine(0, parts)

    def _sign(self, term: Term) -> int | None:
        if type(term) is Const:
            return (term.value > 0) - (term.value < 0)
        for sign in (1, -1):
            if self.signs.holds(al.scale(term, sign)):
                return sign
        return next((s for s in (1, -1) if self._is_at_least(al.scale(term, s), 0)), None)

    def _parts(self, term: Term, variable: Term) -> tuple[Term, dict[Term, Term]]:
        """What is free of a variable, and the coefficient of each piece that is not."""
        free = []
        pieces: dict[Term, Term] = {}
        for part, factor in monomials(term).items():
            if self._has(part, variable):
                inside = [x for x in al.factors_of(part) if self._has(x, variable)]
                piece = al.product(inside)
                pieces[piece] = al.add(
                    pieces.get(piece, ZERO), al.cofactor(part, piece) or ONE, factor
                )
            else:
                free.append((part, factor))
        return al.combine(0, free), pieces

    def _direction(self, term: Term, variable: Term) -> int | None:
        """1 if a term never falls as the variable rises, -1 for the opposite, 0 if it is fixed."""
        if term is variable or not self._has(term, variable):
            return int(term is variable)
        found: set[int | None] = set()
        if type(term) in (tm.Min, tm.Max, tm.PowerOfTwo):
            found = {self._direction(arg, variable) for arg in term.args}
        elif type(term) in (tm.Div, tm.Quotient):
            a, b = term.args
            if self._has(b, variable):
                is_safe = b.lo > 0 and not self._has(a, variable) and self._is_at_least(a, 0)
                return _times(self._direction(b, variable), -1) if is_safe else None
            return self._direction(a, variable) if self._is_at_least(b, 1) else None
        elif type(term) in (tm.Sum, tm.Product):
            for piece, coefficient in self._parts(term, variable)[1].items():
                factors = al.factors_of(piece)
                if len(factors) > 1 and any(x.lo < 0 for x in factors):
                    return None
                sign = self._sign(coefficient)
                found |= {_times(self._direction(x, variable), sign) for x in factors}
        else:
            return None
        found.discard(0)
        return found.pop() if len(found) == 1 else None if found else 0


def _times(a: int | None, b: int | None) -> int | None:
    return None if a is None or b is None else a * b


def _simpler(gap: Term) -> list[Term]:
    """Inequalities that together say the same, with less around the variables."""
    for part, factor in al.linear(gap)[1].items():
        if type(part) is (tm.Min if factor > 0 else tm.Max):
            rest = al.add(gap, part, -factor)
            return [x for arg in part.args for x in _simpler(al.add(rest, arg, factor))]
        if type(part) is tm.Div and abs(factor) == 1 and part.args[1].lo > 0:
            (a, b), rest = part.args, al.add(gap, part, -factor)
            if not b.mask & VARIES and (a.mask & VARIES or not gap.mask & VARIES):
                if factor > 0:
                    return _simpler(al.add(a, al.mul(rest, b)))
                return _simpler(al.plus(al.sub(al.mul(al.plus(rest, 1), b), a), -1))
    return [gap]
