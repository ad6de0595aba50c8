"""Showing that a polynomial is not negative, given others that are not.

`Ranges` bounds a term by numbers. Lengths are compared with each other, as in `w * h >= w`, which
takes subtracting multiples of the known facts.
"""

from collections.abc import Iterable
from functools import cached_property
from math import gcd

from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.ranges import Ranges
from clcheck.symbolic.terms import ONE, Term
from clcheck.symbolic.trace import ingredients

VARIES = tm.IDS | tm.COUNTERS  # the mask of a term that differs between work-items or iterations
_MOST_STEPS = 40  # for one question
_MOST_FACTS_USED = 3


def monomials(term: Term) -> dict[Term, int]:
    """Each with its coefficient; `ONE` has the constant."""
    constant, parts = al.linear(term)
    return parts | {ONE: constant} if constant else parts


def atoms(term: Term) -> list[Term]:
    """The variables of a polynomial: `x`, `y` and `n / 2` for `x * y + n / 2`."""
    return list(dict.fromkeys(x for part in al.linear(term)[1] for x in al.factors_of(part)))


def exact_quotient(a: Term, b: Term) -> Term | None:
    """Of a polynomial and a monomial that divides each part of it."""
    if len(monomials(b)) != 1:
        return None
    ((unit, size),) = monomials(b).items()
    parts = [(al.cofactor(part, unit), factor) for part, factor in monomials(a).items()]
    if not all(rest and not factor % size for rest, factor in parts):
        return None
    return al.combine(0, [(rest or ONE, factor // size) for rest, factor in parts])


def replace(term: Term, old: Term, new: Term) -> Term:
    return al.substitute(term, {old: new}, old.mask)


def gaps_of(conditions: Iterable[Term]) -> list[Term]:
    """The terms that the conditions say are not negative."""
    found = []
    for test in conditions:
        if type(test) in (tm.NotNegative, tm.IsZero):
            found.append(test.args[0])
        if type(test) is tm.IsZero:
            found.append(al.scale(test.args[0], -1))
    return found


def least(terms: Iterable[Term]) -> Term:
    return _extreme(terms, tm.Min)


def greatest(terms: Iterable[Term]) -> Term:
    return _extreme(terms, tm.Max)


def _extreme(terms: Iterable[Term], form: type[Term]) -> Term:
    """With what all have in common outside: `min(n - 1, m - 1)` is `min(n, m) - 1`."""
    sums = [monomials(term) for term in dict.fromkeys(terms)]
    common = {m: f for m, f in sums[0].items() if all(other.get(m) == f for other in sums)}
    constants = [parts.get(ONE, 0) for parts in sums]
    if max(constants) < 0 or (-1 in constants and all(len(p) > (ONE in p) for p in sums)):
        common[ONE] = max(c for c in constants if c < 0)
    elif min(constants) == -1 and form is tm.Min:
        common[ONE] = -1
    shared = al.combine(0, common.items())
    rests = [al.sub(al.combine(0, parts.items()), shared) for parts in sums]
    step = gcd(*[factor for rest in rests for factor in monomials(rest).values()]) or 1
    rests = [al.div(rest, tm.const(step)) for rest in rests]
    flat = dict.fromkeys(x for rest in rests for x in _operands(rest, form))
    # Arguments first, then sizes, then numbers.
    found, *others = sorted(flat, key=lambda x: (not x.mask, bool(x.mask & tm.SIZE), x.serial))
    for other in others:
        found = al.minimum(found, other) if form is tm.Min else al.maximum(found, other)
    return al.add(shared, found, step)


def _operands(term: Term, form: type[Term]) -> list[Term]:
    return [x for arg in term.args for x in _operands(arg, form)] if type(term) is form else [term]


class Signs:
    """What follows from some terms not being negative."""

    def __init__(self, gaps: Iterable[Term]) -> None:
        self.gaps = list(dict.fromkeys(gaps))
        self._answers: dict[Term, bool] = {}
        self._steps = 0

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges([al.not_negative(gap) for gap in self.gaps])

    def at_most(self, a: Term, b: Term) -> bool:
        return self.holds(al.sub(b, a))

    def holds(self, gap: Term) -> bool:
        """Whether `gap >= 0` can be shown."""
        if gap.lo >= 0 or gap.hi < 0:
            return bool(gap.lo >= 0)
        if gap not in self._answers:
            self._steps = _MOST_STEPS
            self._answers[gap] = self._by_cases(gap, self.gaps)
        return self._answers[gap]

    def smallest(self, terms: Iterable[Term], sign: int = 1) -> list[Term]:
        """Those that may be the least; with a sign of -1, the greatest."""
        kept: list[Term] = []
        for term in dict.fromkeys(terms):
            if not any(self.holds(al.scale(al.sub(term, x), sign)) for x in kept):
                kept = [x for x in kept if not self.holds(al.scale(al.sub(x, term), sign))]
                kept.append(term)
        return kept

    def simplified(self, term: Term) -> Term:
        """Without the operands of `min` and `max` that never decide."""
        if not any(type(part) in (tm.Min, tm.Max) for part in ingredients(term)):
            return term
        if type(term) not in (tm.Min, tm.Max):
            return al.rebuild(term, [self.simplified(arg) for arg in term.args])
        form, operands = type(term), []
        for arg in map(self.simplified, _operands(term, type(term))):
            shift = al.constant_of(arg)
            operands += [al.plus(x, shift) for x in _operands(al.plus(arg, -shift), form)]
        return _extreme(self.smallest(operands, 1 if form is tm.Min else -1), form)

    def _by_cases(self, gap: Term, facts: list[Term]) -> bool:
        """A `min` or a `max` is one of its operands."""
        split = next((x for x in atoms(gap) if type(x) in (tm.Min, tm.Max)), None)
        if self._by_facts(gap, facts, 1 if split else _MOST_FACTS_USED):
            return True
        if split is None or self._steps <= 0:
            return False
        sign = 1 if type(split) is tm.Min else -1
        return all(
            self._by_cases(replace(gap, split, a), [al.scale(al.sub(b, a), sign), *facts])
            for a, b in (split.args, split.args[::-1])
        )

    def _by_facts(self, gap: Term, facts: list[Term], depth: int) -> bool:
        self._steps -= 1
        if gap.lo >= 0 or gap in facts or self.ranges.of(gap)[0] >= 0:
            return True
        if not depth or self._steps <= 0:
            return False
        parts = monomials(gap)
        if all(factor < 0 for factor in parts.values()):
            return False
        own = [fact for atom in atoms(gap) for fact in self._facts_about(atom)]
        for fact in (*facts, *own):
            if fact.mask & ~gap.mask & ~tm.WRAPPED and depth < _MOST_FACTS_USED:
                continue  # subtracting it would add unknowns that the goal does not have
            for multiple in self._multiples(monomials(fact), parts):
                if self._by_facts(al.sub(gap, al.mul(fact, multiple)), facts, depth - 1):
                    return True
        return False

    def _multiples(self, fact: dict[Term, int], parts: dict[Term, int]) -> list[Term]:
        """By what to multiply a fact, so that subtracting it cancels monomials of both signs."""
        found = []
        lead = next((m for m, factor in fact.items() if factor > 0 and m is not ONE), None)
        lead = lead or next((m for m in fact if m is not ONE), None)
        for part, factor in parts.items() if lead else ():
            assert lead
            times, rest = divmod(factor, fact[lead])
            by = al.cofactor(part, lead) if times > 0 and not rest and part is not ONE else None
            if by is None or self.ranges.of(by)[0] < 0:
                continue
            others = [al.mul(m, by) for m, f in fact.items() if f < 0 and m is not lead]
            if by is ONE or any(parts.get(other, 0) < 0 for other in others):
                found.append(al.scale(by, times))
        return found

    def _facts_about(self, atom: Term) -> list[Term]:
        if type(atom) in (tm.Div, tm.Quotient) and self.ranges.of(atom.args[1])[0] > 0:
            dividend, divisor = atom.args
            rest = al.sub(dividend, al.mul(atom, divisor))
            around = [rest, al.plus(al.sub(divisor, rest), -1)]
            if self.ranges.of(dividend)[0] >= 0:
                return [*around, al.sub(dividend, atom)]
            return around if type(atom) is tm.Div else []
        return [al.plus(atom, -1)] if atom.lo == 1 else []
