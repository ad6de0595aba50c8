"""The greatest value of a term over all work-items and iterations, as a formula.

This is Fourier-Motzkin elimination with an objective. Each id or counter in turn is set to the end
of its range that makes the term greatest. Whatever does not fit that scheme is left out or widened,
so the answer may be too large, and then says so, but is never too small.
"""

from collections.abc import Iterable, Sequence
from itertools import count, permutations
from typing import NamedTuple

from clcheck.analysis.contracts.cases import Case, cases_of, is_foreign, is_plain, leaves
from clcheck.analysis.contracts.signs import (
    VARIES,
    Signs,
    atoms,
    cofactor,
    exact_quotient,
    gaps_of,
    greatest,
    least,
    monomials,
    replace,
)
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.ranges import Ranges
from clcheck.symbolic.terms import INF, ONE, ZERO, Const, Term, const
from clcheck.symbolic.trace import Trace, ingredients

_WIDEST = 1 << 24  # data that may be larger than this has no bound worth the name
_MOST_ODD = 16
_MOST_GAPS = 60
_WORTH_EXACTNESS = 12  # words more in a formula
_MOST_TERMS = 400  # in the objective


class Maximum(NamedTuple):
    """Of one case. It is reached, if it is `exact`, whenever `options` and `work` hold."""

    value: Term | None  # None if there is no bound
    exact: bool
    options: tuple[Term, ...] = ()  # conditions on the arguments that the source tests
    work: tuple[Term, ...] = ()  # conditions for any work-item and iteration to get there
    premises: tuple[Term, ...] = ()  # taken for granted, such as that a stride is not negative
    obstacle: Term | None = None  # what has no bound


def maxima(trace: Trace, value: Term, guard: Sequence[Term]) -> list[Maximum]:
    """One for each case of the path condition that may be reached."""
    return [found for case in cases_of(value, guard) if (found := maximum(trace, case))]


def maximum(trace: Trace, case: Case) -> Maximum | None:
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


def _solve(trace: Trace, case: Case) -> Maximum | None:
    """`i % w <= w - 1` gives a short formula. Following `i` may give an exact one."""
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


def _with_any_power(case: Case) -> Case | None:
    """In a loop that doubles `d`, nothing bounds the counter, but the tests bound `d` itself."""
    done = {}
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
    return Case(value, tuple(x for x in tests if x is not tm.TRUE), case.options, False)


def _outside_data(term: Term, done: dict[Term, Term]) -> Term:
    kept = {leaf: leaf for leaf in leaves(term)}
    return al.substitute(term, kept | done, tm.COUNTERS)


def _rounds_up(term: Term) -> bool:
    """Whether it divides a negative number, which takes a long formula in C."""
    dividends = [part.args[0] for part in ingredients(term) if type(part) is tm.Div]
    return any(min(al.linear(x)[1].values(), default=x.hi) < 0 for x in dividends)


def size(term: Term) -> int:
    """About the number of words in a term's formula."""
    return 1 + sum(map(size, term.args)) if term.depth < 16 else _MOST_TERMS


class _Limits(NamedTuple):
    """What the inequalities say of one variable, on its way in one direction."""

    variable: Term
    sign: int  # 1 if it is to be as large as it can, or else -1
    ahead: list[Term]  # the ends at which it must stop
    behind: list[Term]  # the inequalities that only get easier on the way
    cost: int  # 0 if the step is plain; from `_INEXACT` on, something is lost


_INEXACT = 100


class _System:
    def __init__(self, trace: Trace, case: Case, *, divides: bool) -> None:
        self.trace, self.case = trace, case
        self.divides, self.could_divide = divides, False
        self.value, self.exact = case.value, case.exact
        self.gaps: list[Term] = []  # none is negative
        self.known = gaps_of(x for x in (*trace.facts, *case.options) if is_plain(x))
        self.known = [al.unwrap(gap) for gap in self.known]
        self.premises: dict[Term, None] = {}
        self.origins: dict[Term, Term] = {}  # what each new variable stands for
        self._numbers = count(1)
        self._signs: Signs | None = None
        self._inside: dict[Term, frozenset[Term]] = {}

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

    # The inequalities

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
        """Whether that can be shown, or is what one expects of a size or a stride."""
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

    # From terms to polynomials in variables

    def _set_up(self) -> None:
        tests = self._relevant()
        grid, ranges = self.trace.grid, Ranges(self.trace.facts)
        done: dict[Term, Term] = {}
        for leaf in leaves(self.value, *tests):
            if is_foreign(leaf):
                low, high = ranges.of(leaf)
                low, high = low if low > -_WIDEST else -INF, high if high < _WIDEST else INF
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
        """Put something that is monotonic in the place of an operation that is not."""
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
        low, high = low if low > -_WIDEST else -INF, high if high < _WIDEST else INF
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
            return [al.add(*positive)] if len(positive) == 2 else []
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

    # Steps that lose nothing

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
        """Take `x + size * y` as one variable, if x and y are never apart and x runs up to size.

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

    # Eliminating one variable

    def _slope(self, term: Term, variable: Term) -> Term | None:
        """The variable's coefficient, if the term is linear in it."""
        parts = []
        for part, factor in al.linear(term)[1].items():
            if self._has(part, variable):
                rest = cofactor(part, variable)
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
        free, pieces = [], {}
        for part, factor in monomials(term).items():
            if self._has(part, variable):
                inside = [x for x in al.factors_of(part) if self._has(x, variable)]
                piece = al.product(inside)
                pieces[piece] = al.add(
                    pieces.get(piece, ZERO), cofactor(part, piece) or ONE, factor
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
        if value is None or len(ingredients(value)) > _MOST_TERMS:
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
        """A term that is greatest where the variable reaches the first of its ends."""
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
        return const(end) if abs(end) < _WIDEST else None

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
        parts = [(cofactor(part, quotient), f) for part, f in al.linear(term)[1].items()]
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


def _times(a: int | None, b: int | None) -> int | None:
    return None if a is None or b is None else a * b


def _is_odd(term: Term) -> bool:
    if type(term) is tm.Wrap:
        return True
    forms = tm.Quotient, tm.Remainder, tm.Mod, tm.Abs, tm.Bits, tm.Choice, tm.Condition, tm.LaneMask
    return isinstance(term, forms) and bool(term.mask & VARIES)


def _divided(a: Term, b: Term) -> Term:
    """Rounds down, and takes whole multiples of a symbolic divisor out."""
    divisor = monomials(b)
    if type(b) is Const or len(divisor) != 1:
        return al.div(a, b)
    ((unit, size),) = divisor.items()
    parts = [(cofactor(m, unit), f) for m, f in al.linear(a)[1].items() if not f % size]
    whole = al.combine(0, [(rest, factor // size) for rest, factor in parts if rest])
    rest = al.sub(a, al.mul(whole, b))
    return al.plus(whole, -1) if rest is const(-1) else al.add(whole, al.div(rest, b))


def _unwrapped(gap: Term) -> list[Term]:
    """`(uint)(i - 1) < n` also says that `i - 1` is not negative."""
    for part, factor in al.linear(gap)[1].items():
        if type(part) is tm.Wrap and factor < 0 and part.mask & VARIES:
            return [part.args[0], *_unwrapped(replace(gap, part, part.args[0]))]
    return [gap]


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
