"""Choosing the variables of a case, so that its terms are monotonic in them."""

from itertools import permutations

from clcheck.analysis.contracts.cases import is_foreign, is_plain, leaves
from clcheck.analysis.contracts.inequalities import WIDEST, Inequalities
from clcheck.analysis.contracts.signs import (
    VARIES,
    atoms,
    gaps_of,
    greatest,
    least,
    replace,
)
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.ranges import Ranges
from clcheck.symbolic.terms import INF, ZERO, Const, Term, const
from clcheck.symbolic.trace import ingredients

_MOST_ODD = 16


class Variables(Inequalities):
    def _set_up(self) -> None:
        tests = self._relevant()
        grid, ranges = self.trace.grid, Ranges(self.trace.facts)
        done: dict[Term, Term] = {}
        for leaf in leaves(self.value, *tests):
            if is_foreign(leaf):
                low, high = ranges.of(leaf)
                low, high = low if low > -WIDEST else -INF, high if high < WIDEST else INF
                done[leaf], self.exact = self._variable(leaf, low, high), False
            elif leaf.mask & VARIES:
                self.gaps.append(al.plus(leaf, -leaf.lo))
                if isinstance(leaf, tm.LaunchValue):
                    extents = grid.sizes if type(leaf) is tm.LocalId else grid.counts
                    self.gaps.append(al.plus(al.sub(extents[leaf.dimension], leaf), -1))
        gaps = gaps_of(tests)
        if done:
            self.value = al.substitute(self.value, done, None)
            gaps = [al.substitute(gap, done, None) for gap in gaps]
        self._keep([*self.gaps, *[x for gap in gaps for x in _unwrapped(gap)]])
        while self._merge([x for x in leaves(self.value, *self.gaps) if x.mask & VARIES]):
            pass
        seen: set[Term] = set()
        while odd := [
            x for x in ingredients(self.value, *self.gaps) if _is_odd(x) and x not in seen
        ]:
            # Beyond a few, the outermost is bounded first, which does away with the others.
            term = (min if len(odd) < _MOST_ODD else max)(odd, key=lambda x: x.depth)
            seen.add(term)
            self._tame(term)

    def _relevant(self) -> list[Term]:
        """Without the tests of data that say nothing of the value."""
        related = {x for x in leaves(self.value) if not is_plain(x)}
        kept = []
        for test in self.case.tests:
            mentioned = leaves(test)
            foreign = [x for x in mentioned if is_foreign(x)]
            if foreign and related.isdisjoint(mentioned):
                self.exact = False
            else:
                kept.append(test)
        return kept

    def _tame(self, term: Term) -> None:
        """Replace a non-monotonic operation, such as `i % w`, by a term or a bounded variable."""
        a, b = term.args[0], term.args[-1]
        if type(term) is tm.Wrap:
            if not term.mask & VARIES and not self.signs.holds(a):
                self.premises[al.not_negative(a)] = None
            if not term.mask & VARIES or self.signs.holds(a):
                return self._put(term, a)
        elif type(term) is tm.Abs:
            return self._put(term, al.maximum(a, al.scale(a, -1)))
        elif type(term) in (tm.Quotient, tm.Remainder, tm.Mod):
            is_positive = self._is_at_least(b, 1)
            if is_positive and (type(term) is tm.Mod or self._is_at_least(a, 0)):
                if type(term) is tm.Quotient:
                    return self._put(term, al.div(a, b))
                if self._divide(term):
                    return None
            elif type(term) is tm.Quotient:
                return None
        low, high = self.signs.ranges.of(term)
        low, high = low if low > -WIDEST else -INF, high if high < WIDEST else INF
        origin = next((self.origins[x] for x in leaves(term) if x in self.origins), term)
        bounds = self._bounds_of(term)
        variable = self._variable(origin, low, high)
        self.gaps += [al.sub(bound, variable) for bound in bounds]
        if type(term) is tm.Choice:
            self.gaps.append(al.sub(variable, least(term.args[1:])))
        self.exact = False
        return self._put(term, variable)

    def _bounds_of(self, term: Term) -> list[Term]:
        if type(term) in (tm.Mod, tm.Remainder):
            a, b = term.args
            below = [al.plus(b, -1)] if self._is_at_least(b, 1) else []
            is_count = not below or (b.mask and not any(x.args for x in atoms(a)))
            return below + [a] * bool(is_count and self.signs.holds(a))
        if type(term) is tm.Choice:
            return [greatest(term.args[1:])]
        if type(term) is tm.Bits:
            positive = [x for x in term.args if self._is_at_least(x, 0)]
            if term.operator == "&":
                return positive
            return [al.add(positive[0], positive[1])] if len(positive) == 2 else []
        return []

    def _divide(self, remainder: Term) -> bool:
        """`i % w` and `i / w` become two variables r and q, and `i` becomes `q * w + r`."""
        a, b = remainder.args
        if b.mask & VARIES or not self.exact:
            return False
        for variable, factor in al.linear(a)[1].items():
            rest = al.sub(a, variable)
            if factor == 1 and variable.mask & VARIES and not variable.args:
                if not self._has(rest, variable):
                    break
        else:
            return False
        self.could_divide = True
        if not self.divides:
            return False
        q = self._variable(variable, 0 if self.signs.holds(a) else -INF)
        r = self._variable(variable, 0, b.hi - 1)
        self.gaps.append(al.plus(al.sub(b, r), -1))
        whole = al.add(al.mul(q, b), r)
        self._put(remainder, r)
        for term in ingredients(self.value, *self.gaps):
            if type(term) in (tm.Div, tm.Quotient) and term.args == (a, b):
                if type(term) is tm.Div or q.lo == 0:
                    self._put(term, q)
        self._put(variable, al.sub(whole, rest))
        return True

    def _solve_equation(self) -> bool:
        gaps = set(self.gaps)
        for gap in self.gaps:
            if gap.mask & VARIES and al.scale(gap, -1) in gaps:
                for variable, factor in al.linear(gap)[1].items():
                    rest = al.sub(variable, gap)
                    if factor == 1 and variable.mask & VARIES and not variable.args:
                        if not self._has(rest, variable) and len(atoms(gap)) <= 1:
                            self._put(variable, rest)
                            return True
        return False

    def _merge(self, variables: list[Term]) -> bool:
        """Take `x + size * y` as one variable, if x and y occur only so and `0 <= x < size`.

        That makes a global id of a local id and a group id, and one index of a strided loop.
        """
        for x, y in permutations([v for v in variables if v.lo == 0], 2):
            shared = [t for t in (self.value, *self.gaps) if self._has(t, x) and self._has(t, y)]
            own = [gap for gap in self.gaps if self._has(gap, x) and not self._has(gap, y)]
            ends = [al.add(gap, x) for gap in own if gap is not x]
            if not shared or not ends or any(end.mask & VARIES for end in ends):
                continue
            end, *rivals = self.signs.smallest(ends)
            if not rivals and self._merge_pair(x, y, al.plus(end, 1), own):
                return True
        return False

    def _merge_pair(self, x: Term, y: Term, size: Term, own: list[Term]) -> bool:
        gaps = [gap for gap in self.gaps if gap not in own and gap is not y]
        whole = tm.make(tm.Counter, (), ((x, y),), tm.ITEM, 0, INF)
        done = {x: al.sub(whole, al.mul(size, y))}
        value = al.substitute(self.value, done, x.mask)
        if self._has(value, y):
            return False
        merged = [whole, al.plus(size, -1)]
        for gap in gaps:
            new = al.substitute(gap, done, x.mask)
            if self._has(new, y):
                slope = None if self._has(gap, x) else self._slope(gap, y)
                if slope is None or type(slope) is not Const:
                    return False
                # The first or the last y stands for a whole row of x.
                start = replace(gap, y, ZERO)
                if slope.value > 0:
                    new = al.add(whole, al.mul(size, al.div(start, slope)))
                else:
                    rows = al.plus(al.div(start, const(-slope.value)), 1)
                    new = al.plus(al.sub(al.mul(size, rows), whole), -1)
            merged.append(new)
        self.origins[whole] = self.origins.get(y, y)
        self.value = value
        self._keep(merged)
        return True


def _is_odd(term: Term) -> bool:
    if type(term) is tm.Wrap:
        return True
    forms = tm.Quotient, tm.Remainder, tm.Mod, tm.Abs, tm.Bits, tm.Choice, tm.Condition, tm.LaneMask
    return isinstance(term, forms) and bool(term.mask & VARIES)


def _unwrapped(gap: Term) -> list[Term]:
    """`(uint)(i - 1) < n` also says that `i - 1` is not negative."""
    for part, factor in al.linear(gap)[1].items():
        if type(part) is tm.Wrap and factor < 0 and part.mask & VARIES:
            return [part.args[0], *_unwrapped(replace(gap, part, part.args[0]))]
    return [gap]
