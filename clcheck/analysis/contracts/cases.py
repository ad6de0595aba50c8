"""A path condition as a few cases, each of which is a plain system of inequalities."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from clcheck.analysis.contracts.signs import VARIES, exact_quotient, replace
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.ranges import Ranges
from clcheck.symbolic.terms import FALSE, ONE, TRUE, ZERO, Term, const
from clcheck.symbolic.trace import ingredients

_MOST_CASES = 12
_MOST_CHOICES = 4  # in one index; more are taken as any value between their arms
_MOST_PARTS = 150  # of one test, or of one operand in an index
_FOREIGN = tm.LATE | tm.BUFFER | tm.OBJECT | tm.DATA | tm.UNMODELLED
_OPAQUE = (tm.Unknown, tm.Trips, tm.Running, tm.Address, tm.Real, tm.Table, tm.SubGroupSize)


class PathCase(NamedTuple):
    value: Term
    tests: tuple[Term, ...]  # inequalities and equations
    options: tuple[Term, ...]  # conditions on the arguments and the sizes alone
    exact: bool  # no condition was left out


def is_foreign(term: Term) -> bool:
    """Whether a contract's formulas cannot name this, as they cannot a buffer's contents."""
    if type(term) is tm.Argument:
        return term.parameter == "" or not (term.type.is_integer or term.type.is_unknown)
    return isinstance(term, _OPAQUE)


def leaves(*terms: Term) -> list[Term]:
    """The ids, counters, sizes, arguments and foreign values that the terms are made of."""
    return list(_leaves(terms))


@lru_cache(maxsize=1024)
def _leaves(terms: tuple[Term, ...]) -> tuple[Term, ...]:
    seen = dict.fromkeys(terms)
    pending, found = list(seen), []
    for term in pending:
        if (term.mask and not term.args) or is_foreign(term):
            found.append(term)
            continue
        for arg in term.args:
            if arg not in seen:
                seen[arg] = None
                pending.append(arg)
    return tuple(found)


def is_plain(term: Term) -> bool:
    """Whether the host can work a term out from the arguments, the macros and the sizes."""
    return not term.mask & (VARIES | _FOREIGN) and not any(map(is_foreign, leaves(term)))


def cases_of(value: Term, guard: Sequence[Term], most: int = _MOST_CASES) -> list[PathCase]:
    """Split a path condition into conjunctions. Beyond `most`, disjunctions are dropped."""
    tests, exact = _without_running(guard)
    if any(map(_is_intricate, tests)):
        tests, exact = [test for test in tests if not _is_intricate(test)], False
    value = _outline(value)
    for part in ingredients(value, through_loads=False) if value.mask & tm.COUNTERS else ():
        # The closed form of such a variable as `_counted` finds is hard to eliminate.
        if type(part) is tm.Min and [*map(type, part.args)] == [tm.Counter, tm.Max]:
            k = part.args[0]
            times = tm.make(tm.Counter, (), (part,), k.mask, 0)
            value, *tests = (replace(term, part, times) for term in (value, *tests))
            tests, exact = [*tests, al.not_negative(al.sub(k, times))], False
    if any(term.mask & tm.CARRIED for term in (value, *tests)):
        counted, limits = _counted(leaves(value, *tests))
        value, *tests = (al.substitute(x, counted, tm.CARRIED) for x in (value, *tests, *limits))
        exact &= not limits
    return list(_Splitter(most).split(value, tests, PathCase(value, (), (), exact)))


def _is_intricate(term: Term) -> bool:
    return term.depth > 8 and len(ingredients(term, through_loads=False)) > _MOST_PARTS


def _outline(value: Term) -> Term:
    """Replace each very large subterm, such as a hash, by an unknown of the same range."""
    if type(value) in (tm.Sum, tm.Product):
        return al.rebuild(value, [_outline(arg) for arg in value.args])
    if is_foreign(value) or not _is_intricate(value):
        return value
    return tm.make(tm.Apply, (value,), (t.LONG, "intricate"), tm.LATE, value.lo, value.hi)


def _counted(parts: list[Term]) -> tuple[dict[Term, Term], list[Term]]:
    """A variable of `if (y < rows) at += step` has grown some number of times, at most k.

    Gives such variables in terms of those numbers, and the limits of the numbers.
    """
    formulas: dict[Term, Term] = {}
    limits = []
    for part in parts:
        if type(part) is tm.Carried and part is part.site.head and len(part.site.sources) == 2:
            first, following = part.site.sources[0], al.unwrap(part.site.sources[1])
            if type(following) is tm.Choice and part in following.args[1:]:
                test, then, otherwise = following.args
                step, k = al.sub(otherwise if then is part else then, part), part.args[-1]
                if not step.mask & k.mask and not first.mask & tm.CARRIED:
                    times = tm.make(tm.Counter, (), ((test, then is part),), k.mask, 0)
                    formulas[part] = al.add(al.unwrap(first), al.mul(step, times))
                    limits.append(al.not_negative(al.sub(k, times)))
    return formulas, limits


def _without_running(guard: Sequence[Term]) -> tuple[list[Term], bool]:
    """ "Iteration k starts" becomes "k is 0, or the loop's test held in iteration k - 1"."""
    tests, exact = [test for test in guard if type(test) is not tm.Running], True
    for running in guard:
        if type(running) is not tm.Running:
            continue
        loop, k = running.loop, running.loop.counter
        if running.args != loop.counters:
            exact = False
            continue
        earlier = []
        for test in al.conjuncts(loop.back):
            if test.mask & loop.bit and (until := _as_inequality(test, k)):
                tests = [until if other is test else other for other in tests]
                test = until
            if test.mask & loop.bit and not _only_falls(test, k):
                exact = False
            if test not in tests:
                earlier.append(replace(test, k, al.plus(k, -1)))
        if earlier:
            tests.append(al.either(al.less(k, ONE), al.both(al.less(ZERO, k), *earlier)))
    return tests, exact


def _as_inequality(test: Term, k: Term) -> Term | None:
    """Rewrite the loop test `i != n` as `i < n`. They agree in any loop that ends."""
    if type(test) is tm.Not and type(test.args[0]) is tm.IsZero and not test.mask & tm.LATE:
        gap = al.unwrap(test.args[0].args[0])
        slope = al.sub(replace(gap, k, al.plus(k, 1)), gap)
        if k not in leaves(slope) and (steps := exact_quotient(gap, slope)):
            return al.less(steps, ZERO)
    return None


def _only_falls(test: Term, k: Term) -> bool:
    """Whether a loop's test, once false, stays false."""
    if type(test) is not tm.NotNegative:
        return False
    for part, factor in al.linear(al.unwrap(test.args[0]))[1].items():
        if k in leaves(part):
            halves = type(part) in (tm.Div, tm.Quotient) and k not in leaves(part.args[0])
            grows = any(x is k or type(x) is tm.PowerOfTwo for x in al.factors_of(part))
            if not (halves if factor > 0 else grows):
                return False
    return True


def _first_choice(term: Term) -> Term | None:
    """A `?:`, or a comparison that is used as a number, in a term."""
    pending = [term]
    seen = set(pending)
    for part in pending:
        if not is_foreign(part):
            if isinstance(part, tm.Choice | tm.Condition | tm.LaneMask):
                return part
            pending += [arg for arg in part.args if arg not in seen]
            seen.update(part.args)
    return None


class _Splitter:
    def __init__(self, most: int) -> None:
        self.room = self.most = most

    def split(self, value: Term, waiting: list[Term], case: PathCase) -> Iterator[PathCase]:
        tests, options, exact = list(case.tests), list(case.options), case.exact
        hard = []
        for test in (part for whole in waiting for part in al.conjuncts(whole)):
            if test is FALSE or al.negate(test) in (*tests, *options):
                return
            if is_plain(test):
                options.append(test)
            elif type(test) in (tm.NotNegative, tm.IsZero) and not _first_choice(test.args[0]):
                tests.append(test)
            else:
                hard.append(test)
        if self.room < self.most and not Ranges([*options, *tests]).is_possible:
            return
        own = set(leaves(value))
        # What is said of the index itself comes first, while there is room for more cases.
        hard.sort(key=lambda test: own.isdisjoint(leaves(test)))
        choice = _first_choice(value)
        if (
            choice
            and sum(type(x) is tm.Choice for x in ingredients(value, through_loads=False))
            > _MOST_CHOICES
        ):
            choice, self.room = None, min(self.room, 0)
        while (self.room > 0 and hard) or (choice and self.room > -_MOST_CASES):
            case = PathCase(value, tuple(tests), tuple(options), exact)
            if choice is None:
                test = hard.pop(0)
                mentioned = leaves(test)
                if any(is_foreign(x) and x not in own for x in mentioned):
                    if own.isdisjoint(mentioned) or type(test) is tm.Not:
                        exact = False
                        continue
                if ways := _alternatives(test):
                    self.room -= len(ways) - 1
                    for way in ways:
                        yield from self.split(value, [way, *hard], case)
                    return
                choice = _first_choice(test.args[0]) if type(test) is not tm.Not else None
                if choice is None:
                    exact = False
                    continue
                hard.append(test)
            self.room -= 1
            for condition, arm in _arms(choice):
                done = {choice: arm}
                rest = [al.substitute(test, done, choice.mask) for test in hard]
                yield from self.split(replace(value, choice, arm), [condition, *rest], case)
            return
        tests += [test for test in hard if type(test) is tm.NotNegative]
        yield PathCase(value, tuple(tests), tuple(dict.fromkeys(options)), exact and not hard)


def _arms(choice: Term) -> list[tuple[Term, Term]]:
    if type(choice) is tm.Choice:
        test, then, otherwise = choice.args
    elif type(choice) is tm.LaneMask:
        test, then, otherwise = choice.args[0], const(-1), ZERO
    else:
        test, then, otherwise = choice, TRUE, FALSE
    return [(test, then), (al.negate(test), otherwise)]


def _alternatives(test: Term) -> list[Term]:
    """The ways in which `a || b`, `a != b` or `a ? b : c` may hold."""
    if type(test) is tm.Choice:
        return [al.both(condition, al.truth(arm)) for condition, arm in _arms(test)]
    inner = test.args[0] if type(test) is tm.Not else None
    if type(inner) is tm.And:
        return [al.negate(part) for part in inner.args]
    if type(inner) is tm.IsZero:
        return [al.less(ZERO, inner.args[0]), al.less(inner.args[0], ZERO)]
    return []
