"""Making a product, a quotient or a mask linear, by going through the values of one operand.

`lid * step` is hard for a solver. If `step` is doubled in each iteration it has few values, and
for each of them the product is easy.
"""

from collections.abc import Callable

from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency.terms import INF, Term, const
from clcheck.analysis.concurrency.trace import Cycle, Trace

WIDEST = 64  # bits; without overflow, shifting any further changes nothing
_FEW = 16  # values of an operand that is known by its bounds alone
_NONLINEAR = frozenset(("mul", "div", "mod", "quot", "rem", "bits"))


class Cases:
    """`most` gives the highest number that an iteration of a loop can have, or INF."""

    def __init__(self, trace: Trace, most: Callable[[Cycle], int]) -> None:
        self._cycles, self._most = trace.cycles, most
        self.enabled = True
        self._selectors: dict[Term, Term | None] = {}
        self._done: dict[tuple[Term, int], list[tuple[Term, Term]]] = {}

    def selector(self, term: Term) -> Term | None:
        """A part with few values, if the term is made of nothing but such parts."""
        if term not in self._selectors:
            found = None
            if term.op in ("pow2", "table") or tm.is_condition(term):
                found = term
            elif term.op in _NONLINEAR or term.op in ("sum", "ite", "min", "max", "wrap"):
                below = [self.selector(arg) for arg in term.args if arg.op != "const"]
                found = below[0] if below and all(below) else None
            self._selectors[term] = found
        return self._selectors[term]

    def _choice(self, term: Term) -> Term | None:
        if not self.enabled:
            return None
        if term.op == "pow2":
            return term
        if term.op not in _NONLINEAR or term.args[1].op == "const":
            return None
        operands = term.args if term.op in ("mul", "bits") else term.args[1:]
        few = (x for x in operands if x.hi - x.lo < _FEW and not x.mask & tm.ITEM)
        return next(filter(None, map(self.selector, operands)), None) or next(few, None)

    def applies(self, term: Term) -> bool:
        return self._choice(term) is not None

    def of(self, term: Term) -> list[tuple[Term, Term]]:
        """Conditions, each with a simpler term. Where none holds, nothing is known."""
        part = self._choice(term)
        assert part
        choices = self._values(part)
        key = term, len(choices)
        if key not in self._done:
            self._done[key] = [
                (test, tm.substitute(term, {part: const(value)}, part.mask or None))
                for test, value in choices
                if test is not tm.FALSE
            ]
        return self._done[key]

    def _values(self, part: Term) -> list[tuple[Term, int]]:
        if part.op != "pow2":
            values = sorted({*part.data}) if part.op == "table" else range(part.lo, part.hi + 1)
            return [(tm.equal(part, const(value)), value) for value in values]
        exponent = part.args[0]
        most = self._highest(exponent)
        found = [(tm.less(exponent, tm.ONE), 1)]
        found += [(tm.equal(exponent, const(n)), 1 << n) for n in range(1, min(most + 1, WIDEST))]
        if most >= WIDEST:
            found.append((tm.less(const(WIDEST - 1), exponent), 1 << WIDEST))
        return found

    def _highest(self, term: Term) -> int:
        constant, parts = tm.linear(term)
        for part, factor in parts.items():
            bound = part.hi if factor > 0 else part.lo
            if bound == INF and part.op in ("counter", "trips"):
                bound = self._most(part.data if part.op == "trips" else self._cycles[part.data])
            constant += factor * bound
        return min(constant, WIDEST)
