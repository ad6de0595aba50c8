"""Making a product, a quotient or a mask linear, by going through the values of one operand.

`lid * step` is hard for a solver. If `step` is doubled in each iteration it has few values, and
for each of them the product is easy.
"""

from collections.abc import Callable

from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import INF, Term, const
from clcheck.symbolic.trace import LoopRun, Trace

WIDEST = 64  # bits; without overflow, shifting any further changes nothing
_FEW = 16  # values of an operand that is known by its bounds alone
_NONLINEAR = (tm.Product, tm.Div, tm.Mod, tm.Quotient, tm.Remainder, tm.Bits)


class CaseSplits:
    """`most` gives the highest number that an iteration of a loop can have, or INF."""

    def __init__(self, trace: Trace, most: Callable[[LoopRun], int]) -> None:
        self._loops, self._most = trace.loops, most
        self.enabled = True
        self._selectors: dict[Term, Term | None] = {}
        self._done: dict[tuple[Term, int], list[tuple[Term, Term]]] = {}

    def selector(self, term: Term) -> Term | None:
        """A subterm to split on, such as `1 << k`, if all the term's unknowns have few values."""
        if term not in self._selectors:
            found: Term | None = None
            if isinstance(term, tm.PowerOfTwo | tm.Table | tm.Condition):
                found = term
            elif isinstance(
                term, (*_NONLINEAR, tm.Sum, tm.Choice, tm.Min, tm.Max, tm.Abs, tm.Wrap)
            ):
                below = [self.selector(arg) for arg in term.args if not isinstance(arg, tm.Const)]
                found = below[0] if below and all(below) else None
            self._selectors[term] = found
        return self._selectors[term]

    def _choice(self, term: Term) -> Term | None:
        if not self.enabled:
            return None
        if isinstance(term, tm.PowerOfTwo):
            return term
        if not isinstance(term, _NONLINEAR) or isinstance(term.args[1], tm.Const):
            return None
        operands = term.args if isinstance(term, tm.Product | tm.Bits) else term.args[1:]
        few = (x for x in operands if x.hi - x.lo < _FEW and not x.mask & tm.ITEM)
        return next(filter(None, map(self.selector, operands)), None) or next(few, None)

    def applies(self, term: Term) -> bool:
        return self._choice(term) is not None

    def of(self, term: Term) -> list[tuple[Term, Term]]:
        """Each case's condition, and the term's value in it. Elsewhere it is unconstrained."""
        part = self._choice(term)
        assert part
        choices = self._values(part)
        key = term, len(choices)
        if key not in self._done:
            self._done[key] = [
                (test, al.substitute(term, {part: const(value)}, part.mask or None))
                for test, value in choices
                if test is not tm.FALSE
            ]
        return self._done[key]

    def _values(self, part: Term) -> list[tuple[Term, int]]:
        if not isinstance(part, tm.PowerOfTwo):
            values = (
                sorted({*part.entries})
                if isinstance(part, tm.Table)
                else range(part.lo, part.hi + 1)
            )
            return [(al.equal(part, const(value)), value) for value in values]
        exponent = part.args[0]
        most = self._highest(exponent)
        found = [(al.less(exponent, tm.ONE), 1)]
        found += [(al.equal(exponent, const(n)), 1 << n) for n in range(1, min(most + 1, WIDEST))]
        if most >= WIDEST:
            found.append((al.less(const(WIDEST - 1), exponent), 1 << WIDEST))
        return found

    def _highest(self, term: Term) -> int:
        constant, parts = al.linear(term)
        for part, factor in parts.items():
            bound = part.hi if factor > 0 else part.lo
            if bound == INF and isinstance(part, tm.Counter | tm.Trips):
                bound = self._most(
                    part.loop if isinstance(part, tm.Trips) else self._loops[part.loop]
                )
            constant += factor * bound
        return min(constant, WIDEST)
