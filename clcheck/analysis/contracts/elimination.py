"""Eliminating one variable, by setting it to the end of its range."""

from typing import NamedTuple

from clcheck.analysis.contracts.inequalities import WIDEST
from clcheck.analysis.contracts.signs import (
    VARIES,
    Signs,
    atoms,
    exact_quotient,
    greatest,
    least,
    monomials,
    replace,
)
from clcheck.analysis.contracts.variables import Variables
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import ONE, ZERO, Const, Term, const
from clcheck.symbolic.trace import ingredients

MOST_TERMS = 400  # in the objective
_INEXACT = 100


class _Limits(NamedTuple):
    """The bounds that the inequalities put on a variable, as it is maximised or minimised."""

    variable: Term
    sign: int  # 1 if it is to be as large as it can, or else -1
    ahead: list[Term]  # the ends at which it must stop
    behind: list[Term]  # the inequalities that bound it on the other side
    cost: int  # lower is eliminated first; from `_INEXACT` on, the maximum is an over-approximation


class Elimination(Variables):
    def _end(self, gap: Term, variable: Term, sign: int) -> Term | None:
        """The last value of the variable for which an inequality holds."""
        slope = self._slope(gap, variable)
        step = slope and al.scale(slope, -sign)
        if step is None or not self._is_at_least(step, 1):
            return None
        return al.scale(_divided(replace(gap, variable, ZERO), step), sign)

    def _limits(self, variable: Term) -> _Limits:
        direction = self._direction(self.value, variable)
        gaps = [(g, self._direction(g, variable)) for g in self.gaps if self._has(g, variable)]
        found = []
        for sign in (direction,) if direction else (-1, 1):
            ends = [self._end(gap, variable, sign) for gap, way in gaps if way == -sign]
            ahead = [end for end in ends if end]
            behind = [gap for gap, way in gaps if way == sign]
            cost = _INEXACT * (len(gaps) - len(ahead) - len(behind) + 2 * (direction is None))
            if direction and not ahead:
                cost += 4 * _INEXACT
            for end in ahead:
                if end.mask & VARIES:
                    cost += 1 + 4 * any(x.args and x.mask & VARIES for x in atoms(end))
            found.append(_Limits(variable, sign, ahead, behind, cost + bool(direction)))
        return min(found, key=lambda limits: limits.cost)

    def _eliminate(self, limits: _Limits) -> bool:
        """Whether the value is still bounded."""
        variable, sign, ahead, behind, cost = limits
        pick = least if sign > 0 else greatest
        others = [gap for gap in self.gaps if not self._has(gap, variable)]
        # An end is compared with another under what is known without the variable.
        ahead = Signs([*self.known, *others]).smallest(ahead, sign)
        value: Term | None = self.value
        self.exact &= cost < _INEXACT
        if self._has(self.value, variable):
            if not ahead or self._direction(self.value, variable) is None:
                value = self._widen(self.value, variable, 1)
            else:
                value = self._at_end(self.value, variable, sign, ahead)
        if value is None or len(ingredients(value)) > MOST_TERMS:
            return False
        for gap in behind if ahead else ():
            is_linear = self._slope(gap, variable) is not None
            others += [
                replace(gap, variable, end) for end in (ahead if is_linear else [pick(ahead)])
            ]
        self.value = value
        self._keep(others)
        return True

    def _at_end(self, term: Term, variable: Term, sign: int, ends: list[Term]) -> Term:
        """The value of a monotonic term when the variable is at the tightest of its bounds."""
        pick = least if sign > 0 else greatest
        moving = [end for end in ends if end.mask & VARIES]
        if not moving or self._slope(term, variable) is None:
            split = next((x for x in atoms(term) if type(x) is tm.Min), None)
            if moving and split and self._slope(term, split) is ONE:
                arms = [replace(term, split, arg) for arg in split.args]
                return least(self._at_end(arm, variable, sign, ends) for arm in arms)
            return replace(term, variable, pick(ends))
        # Other variables may cancel, as i does in `i + min(taps, n - i)`.
        fixed = [end for end in ends if end not in moving]
        return least(replace(term, variable, end) for end in (*moving, pick(fixed or moving[:1])))

    def _widen(self, term: Term, variable: Term, sign: int) -> Term | None:
        """A bound on a term, from above or below, with each part at its own extreme."""
        if not self._has(term, variable):
            return term
        direction = self._direction(term, variable)
        if direction and (ends := self._ends(variable, direction * sign)):
            return replace(term, variable, (least if direction == sign else greatest)(ends))
        if type(term) in (tm.Min, tm.Max):
            arms = [self._widen(arg, variable, sign) for arg in term.args]
            bounded = [arm for arm in arms if arm]
            if len(bounded) == 2 or (bounded and (type(term) is tm.Min) == (sign > 0)):
                return (least if type(term) is tm.Min else greatest)(bounded)
        elif type(term) in (tm.Div, tm.Quotient):
            a, b = term.args
            if self._has(b, variable):
                if self.signs.holds(a) and b.lo >= 0:
                    return self._widen(a, variable, 1) if sign > 0 else ZERO
            elif self._is_at_least(b, 1) and (bound := self._widen(a, variable, sign)):
                return al.rebuild(term, [bound, b])
        elif type(term) in (tm.Sum, tm.Product):
            if bound := self._widen_polynomial(term, variable, sign):
                return bound
        end = self.signs.ranges.of(term)[sign > 0]
        return const(end) if abs(end) < WIDEST else None

    def _ends(self, variable: Term, sign: int) -> list[Term]:
        gaps = [gap for gap in self.gaps if self._direction(gap, variable) == -sign]
        return [end for gap in gaps if (end := self._end(gap, variable, sign))]

    def _widen_polynomial(self, term: Term, variable: Term, sign: int) -> Term | None:
        total, pieces = self._parts(term, variable)
        for piece, coefficient in list(pieces.items()):
            # A strided loop ends at `i + step * ((n - i) / step)`, which is at most n.
            for atom in al.factors_of(piece):
                if type(atom) is tm.Div and (times := self._multiple(term, atom, sign)):
                    rest = al.sub(atom.args[0], al.mul(atom, atom.args[1]))
                    return self._widen(al.add(term, al.mul(times, rest)), variable, sign)
            way = self._sign(coefficient)
            bounds = [
                self._widen_piece(piece, variable, s * sign) for s in ((way,) if way else (1, -1))
            ]
            if None in bounds:
                return None
            scaled = [al.mul(coefficient, bound) for bound in bounds if bound]
            total = al.add(total, (greatest if sign > 0 else least)(scaled))
        return total

    def _multiple(self, term: Term, quotient: Term, sign: int) -> Term | None:
        """c, if a term has `c * b * (a / b)` in it, so that `c * a` is a bound on that part."""
        if not self._is_at_least(quotient.args[1], 1):
            return None
        parts = [(al.cofactor(part, quotient), f) for part, f in al.linear(term)[1].items()]
        coefficient = al.combine(0, [(rest, factor) for rest, factor in parts if rest])
        times = exact_quotient(coefficient, quotient.args[1])
        return times if times and self._sign(times) == sign else None

    def _widen_piece(self, piece: Term, variable: Term, sign: int) -> Term | None:
        factors, total = al.factors_of(piece), ONE
        if len(factors) > 1 and not all(map(self.signs.holds, factors)):
            return None
        for factor in factors:
            bound = self._widen(factor, variable, sign)
            if bound is None or (len(factors) > 1 and sign < 0):
                return ZERO if len(factors) > 1 and sign < 0 else None
            total = al.mul(total, bound)
        return total


def _divided(a: Term, b: Term) -> Term:
    """Rounds down, and takes whole multiples of a symbolic divisor out."""
    divisor = monomials(b)
    if type(b) is Const or len(divisor) != 1:
        return al.div(a, b)
    ((unit, size),) = divisor.items()
    parts = [(al.cofactor(m, unit), f) for m, f in al.linear(a)[1].items() if not f % size]
    whole = al.combine(0, [(rest, factor // size) for rest, factor in parts if rest])
    rest = al.sub(a, al.mul(whole, b))
    return al.plus(whole, -1) if rest is const(-1) else al.add(whole, al.div(rest, b))
