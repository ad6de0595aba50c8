"""Summaries of loops: formulas for what they count, and the last barrier before each iteration.

A loop's body is run once, with a "carried" term for each variable that it may change. Its value at
the end of the body then shows whether the variable is added to, multiplied or shifted.
"""

from collections.abc import Callable

from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency import values
from clcheck.analysis.concurrency.flow import Origins, gather_origins, move_origins
from clcheck.analysis.concurrency.terms import FALSE, ONE, ZERO, Term, const
from clcheck.analysis.concurrency.trace import Cycle
from clcheck.semantics import types as t


def resolve(term: Term, done: dict[Term, Term]) -> Term:
    """Put in the formulas that have been found."""
    if not term.mask & tm.CARRIED:
        return term
    result = done.get(term)
    if result is None:
        args = [resolve(arg, done) for arg in term.args]
        if term.op in ("carried", "trips") and term.data.closed is not None:
            cycle = term.data if term.op == "trips" else term.data.cycle
            moved = {k: arg for k, arg in zip(cycle.counters, args, strict=False) if k is not arg}
            result = resolve(term.data.closed, done)
            result = tm.substitute(result, moved) if moved else result
        else:
            result = tm.rebuild(term, args)
        done[term] = result
    return result


def summarise(cycle: Cycle, heads: list[tuple[Term, t.Type]]) -> None:
    """Find formulas for the variables, and then for the number of iterations."""
    positive = {tm.truth(head): tm.less(ZERO, head) for head, _ in heads if head.lo == 0}
    cycle.back = tm.both(*[positive.get(test, test) for test in tm.conjuncts(cycle.back)])
    waiting = heads
    while waiting:
        done: dict[Term, Term] = {}
        for head, type in waiting:
            following = resolve(head.data.sources[1], done)
            head.data.closed = _formula(cycle, head, following, type)
        if all(head.data.closed is None for head, _ in waiting):
            _alternate(cycle, [head for head, _ in waiting], done)
        left = [(head, type) for head, type in waiting if head.data.closed is None]
        waiting = left if len(left) < len(waiting) else []
    cycle.back = resolve(cycle.back, {})
    tests = [test for test in tm.conjuncts(cycle.back) if test.mask & cycle.bit]
    slopes = [_slope(test.args[0], cycle) if test.op == "ge" else None for test in tests]
    cycle.monotone = None not in slopes
    if cycle.back is FALSE:
        cycle.closed = ZERO
    elif tests and all(s is not None and s.op == "const" and s.data < 0 for s in slopes):
        last = None
        for test, slope in zip(tests, slopes, strict=True):
            start = tm.substitute(test.args[0], {cycle.counter: ZERO})
            end = tm.plus(tm.div(start, tm.scale(slope or ONE, -1)), 1)
            last = end if last is None else tm.extreme("min", last, end)
        steady = tm.both(*[test for test in tm.conjuncts(cycle.back) if test not in tests])
        cycle.closed = tm.ite(steady, tm.extreme("max", last or ZERO, ZERO), ZERO)


def _slope(term: Term, cycle: Cycle) -> Term | None:
    """By how much a term grows in each iteration, if that is always the same."""
    slope = tm.sub(tm.substitute(term, {cycle.counter: tm.plus(cycle.counter, 1)}), term)
    return None if slope.mask & cycle.bit else slope


def _formula(cycle: Cycle, head: Term, following: Term, type: t.Type) -> Term | None:
    first: Term = head.data.sources[0]
    k = cycle.counter
    if following is head or following is first:
        return first
    if not _recurs(following, cycle):
        return tm.ite(tm.equal(k, ZERO), first, tm.substitute(following, {k: tm.plus(k, -1)}))
    if not type.is_integer and not isinstance(type, t.Pointer):
        return None
    step = tm.sub(tm.unwrap(following), head)
    if not step.mask & cycle.bit:
        value = tm.add(first, tm.mul(step, k))
        if _stays_above_zero(cycle, head, step):
            return value
        return values.exact(value, type)
    if following.op in ("div", "quot") and following.args[0] is head:
        if shift := _log2(following.args[1]):
            return tm.rebuild(following, [first, tm.power_of_two(tm.scale(k, shift))])
    elif following.op == "sum" and following.args == (head,) and not following.data[0]:
        # A bit that is shifted until it falls off the end is no geometric series.
        ends = {tm.truth(head), tm.less(ZERO, head)} & set(tm.conjuncts(cycle.back))
        if (shift := _log2(const(following.data[1][0]))) and not ends:
            return tm.mul(first, tm.power_of_two(tm.scale(k, shift)))
    return None


def _recurs(term: Term, cycle: Cycle) -> bool:
    """Whether a term may depend on a variable of the loop that has no formula yet."""
    return bool(term.mask & cycle.bit and term.mask & tm.LATE)


def _alternate(cycle: Cycle, heads: list[Term], done: dict[Term, Term]) -> None:
    """Find variables that go back and forth, as those of a double buffer do."""
    steps = {head: resolve(head.data.sources[1], done) for head in heads}
    starts = {head: head.data.sources[0] for head in heads} | {cycle.counter: ZERO}
    even = tm.equal(tm.mod(cycle.counter, const(2)), ZERO)
    for head, following in steps.items():
        if following.depth > 6:
            continue
        second = tm.substitute(following, dict(starts))
        if tm.unwrap(tm.substitute(following, dict(steps))) is head:
            head.data.closed = tm.ite(even, starts[head], second)
        elif second.op == starts[head].op == "const":
            third = tm.substitute(following, {head: second})
            if third is starts[head]:
                head.data.closed = tm.ite(even, third, second)


def _log2(term: Term) -> int:
    is_power = term.op == "const" and term.data > 1 and not term.data & term.data - 1
    return term.data.bit_length() - 1 if is_power else 0


def _stays_above_zero(cycle: Cycle, head: Term, step: Term) -> bool:
    """Whether the loop's test keeps an unsigned variable from wrapping."""
    if head.lo < 0 or step.op != "const":
        return False
    tests = [test.args[0] for test in tm.conjuncts(cycle.back) if test.op == "ge"]
    return any(tm.sub(tm.add(head, step), test).lo >= 0 for test in tests)


def head_origins(cycle: Cycle, entry: Origins, end: Origins, guess: Callable[[], Term]) -> Origins:
    """The origins at the start of an iteration, from those before the loop and at its end.

    In `end`, the cycle itself stands for "no barrier in this iteration". `guess` makes an unknown.
    """
    k = cycle.counter
    done: dict[Term, Term] = {}
    end = tuple(o._replace(condition=resolve(o.condition, done)) for o in end)
    passed = tuple(o for o in end if o.barrier is not cycle and o.condition is not FALSE)
    if not passed:
        return entry
    skips = tm.either(*[origin.condition for origin in end if origin.barrier is cycle])

    def earlier(distance: int) -> tuple[Term, Origins, Term]:
        moved = {k: tm.plus(k, -distance)}
        return tm.not_negative(moved[k]), move_origins(passed, moved), tm.substitute(skips, moved)

    later, last, skipped = earlier(1)
    choices = [(later, last)]
    if skips.mask & cycle.bit:
        later, before, skipped_before = earlier(2)
        choices.append((tm.both(later, skipped), before))
        long_ago = tm.both(tm.less(const(2), k), skipped, skipped_before)
        j = guess()  # the last iteration with a barrier, or -1
        within = tm.both(tm.not_negative(j), tm.less(j, tm.plus(k, -2)))
        choices.append((tm.both(long_ago, within), move_origins(passed, {k: j})))
        never = tm.either(tm.less(k, const(2)), skipped_before)
        skips = tm.both(skipped, never, tm.either(tm.less(k, const(3)), tm.less(j, ZERO)))
    choices.append((tm.either(tm.equal(k, ZERO), skips), entry))
    return gather_origins(choices)


def expand(origins: Origins, cycle: Cycle, head: Origins) -> Origins:
    """Replace the cycle, where it stands for its own head."""
    if len(origins) == 1 and origins[0].barrier is cycle and origins[0].condition is tm.TRUE:
        return head
    if all(origin.barrier is not cycle for origin in origins):
        return origins
    return gather_origins(
        [(o.condition, head) if o.barrier is cycle else (tm.TRUE, (o,)) for o in origins]
    )
