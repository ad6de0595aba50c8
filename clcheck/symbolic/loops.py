"""Loop summaries: closed forms of induction variables, trip counts, and barriers.

A loop's body is run once, with a `Carried` term for each variable that it may change. The value at
the end of the body then gives the recurrence. In iteration k, `i += 4` has the closed form
`i0 + 4 * k`, and `s >>= 1` has `s0 / 2**k`.
"""

from collections.abc import Callable

from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import operators
from clcheck.symbolic import terms as tm
from clcheck.symbolic.state import Barriers, gather_barriers, move_barriers
from clcheck.symbolic.terms import FALSE, ONE, ZERO, Term, const
from clcheck.symbolic.trace import LastBarrier, LoopRun


def resolve(term: Term, done: dict[Term, Term]) -> Term:
    """Replace induction variables and trip counts by their closed forms, where known."""
    if not term.mask & tm.CARRIED:
        return term
    result = done.get(term)
    if result is None:
        args = [resolve(arg, done) if arg.mask & tm.CARRIED else arg for arg in term.args]
        loop = closed = None
        if type(term) is tm.Carried:
            loop, closed = term.site.loop, term.site.closed
        elif type(term) is tm.Trips:
            loop, closed = term.loop, term.loop.closed
        if loop is None or closed is None:
            result = al.rebuild(term, args)
        else:
            moved = {k: arg for k, arg in zip(loop.counters, args, strict=False) if k is not arg}
            result = resolve(closed, done)
            result = al.substitute(result, moved) if moved else result
        done[term] = result
    return result


def resolve_barriers(barriers: Barriers, done: dict[Term, Term]) -> Barriers:
    resolved = [
        LastBarrier(barrier, tuple([resolve(k, done) for k in counters]), resolve(condition, done))
        for barrier, counters, condition in barriers
    ]
    return tuple([last for last in resolved if last.condition is not FALSE])


def summarise(loop: LoopRun, heads: list[tm.Carried]) -> None:
    """Find the closed forms of a loop's variables, and then its trip count."""
    positive = {al.truth(head): al.less(ZERO, head) for head in heads if head.lo == 0}
    loop.back = al.both(*[positive.get(test, test) for test in al.conjuncts(loop.back)])
    waiting = heads
    while waiting:
        done: dict[Term, Term] = {}
        for head in waiting:
            head.site.closed = _formula(loop, head, resolve(head.site.sources[1], done))
        if all(head.site.closed is None for head in waiting):
            _alternate(loop, waiting, done)
            _stop_at_limit(loop, waiting, done)
        left = [head for head in waiting if head.site.closed is None]
        waiting = left if len(left) < len(waiting) else []
    loop.back = resolve(loop.back, {})
    tests = [test for test in al.conjuncts(loop.back) if test.mask & loop.bit]
    slopes = [_slope(x.args[0], loop) if type(x) is tm.NotNegative else None for x in tests]
    loop.monotone = None not in slopes
    if loop.back is FALSE:
        loop.closed = ZERO
    elif tests and all(type(slope) is tm.Const and slope.value < 0 for slope in slopes):
        last = None
        for test, slope in zip(tests, slopes, strict=True):
            start = al.substitute(test.args[0], {loop.counter: ZERO})
            end = al.plus(al.div(start, al.scale(slope or ONE, -1)), 1)
            last = end if last is None else al.minimum(last, end)
        steady = al.both(*[test for test in al.conjuncts(loop.back) if test not in tests])
        loop.closed = al.choice(steady, al.maximum(last or ZERO, ZERO), ZERO)


def _slope(term: Term, loop: LoopRun) -> Term | None:
    """By how much a term grows in each iteration, if that is always the same."""
    slope = al.sub(al.substitute(term, {loop.counter: al.plus(loop.counter, 1)}), term)
    return None if slope.mask & loop.bit else slope


def _formula(loop: LoopRun, head: tm.Carried, following: Term) -> Term | None:
    first, type, k = head.site.sources[0], head.type, loop.counter
    if following is head or following is first:
        return first
    if not _recurs(following, loop):
        return al.choice(al.equal(k, ZERO), first, al.substitute(following, {k: al.plus(k, -1)}))
    if not (type.is_integer or type.is_unknown or isinstance(type, t.Pointer)):
        return None
    is_narrowed = isinstance(following, tm.Signed)
    step = al.sub(al.unwrap(following.args[0] if is_narrowed else following), head)
    if not step.mask & loop.bit:
        value = al.add(first, al.mul(step, k))
        if is_narrowed:
            return al.rebuild(following, [value])
        if _stays_above_zero(loop, head, step):
            return value
        return operators.exact(value, type, only_kept=True)
    if isinstance(following, tm.Div | tm.Quotient) and following.args[0] is head:
        if shift := _log2(following.args[1]):
            return al.rebuild(following, [first, al.power_of_two(al.scale(k, shift))])
    elif isinstance(following, tm.Sum) and following.args == (head,) and not following.constant:
        # `for (m = 1; m; m <<= 1)` ends by overflowing, which `first * 2**k` never does.
        ends = {al.truth(head), al.less(ZERO, head)} & set(al.conjuncts(loop.back))
        if (shift := _log2(const(following.factors[0]))) and not ends:
            return al.mul(first, al.power_of_two(al.scale(k, shift)))
    return None


def _recurs(term: Term, loop: LoopRun) -> bool:
    """Whether a term may depend on a variable of the loop that has no formula yet."""
    return bool(term.mask & loop.bit and term.mask & tm.LATE)


def _alternate(loop: LoopRun, heads: list[tm.Carried], done: dict[Term, Term]) -> None:
    """Find closed forms of period two, as that of `side = 1 - side` in a double buffer."""
    steps: dict[Term, Term] = {head: resolve(head.site.sources[1], done) for head in heads}
    starts: dict[Term, Term] = {head: head.site.sources[0] for head in heads}
    starts[loop.counter] = ZERO
    even = al.equal(al.mod(loop.counter, const(2)), ZERO)
    for head in heads:
        following = steps[head]
        if following.depth > 6:
            continue
        second = al.substitute(following, dict(starts))
        if al.unwrap(al.substitute(following, dict(steps))) is head:
            head.site.closed = al.choice(even, starts[head], second)
        elif type(second) is type(starts[head]) is tm.Const:
            third = al.substitute(following, {head: second})
            if third is starts[head]:
                head.site.closed = al.choice(even, third, second)


def _stop_at_limit(loop: LoopRun, heads: list[tm.Carried], done: dict[Term, Term]) -> None:
    """Find variables that advance until one meets a limit: `if (y < rows) { y++; at += step; }`."""
    steps: dict[Term, dict[tm.Carried, Term]] = {}  # by the test under which they are taken
    for head in heads:
        following = resolve(head.site.sources[1], done)
        if type(following) is tm.Choice and following.args[2] is head and not head.site.closed:
            step = al.sub(al.unwrap(following.args[1]), head)
            if not step.mask & loop.bit and (head.type.is_integer or head.mask & tm.BUFFER):
                steps.setdefault(following.args[0], {})[head] = step
    for test, moving in steps.items():
        for counter in moving if type(test) is tm.NotNegative else ():
            limit = al.add(test.args[0], counter)
            if moving[counter] is ONE and not limit.mask & loop.bit:
                room = al.plus(al.sub(limit, counter.site.sources[0]), 1)
                times = al.minimum(loop.counter, al.maximum(room, ZERO))
                for head, step in moving.items():
                    value = al.add(head.site.sources[0], al.mul(step, times))
                    head.site.closed = operators.exact(value, head.type)


def _log2(term: Term) -> int:
    n = term.value if isinstance(term, tm.Const) else 0
    return n.bit_length() - 1 if n > 1 and not n & n - 1 else 0


def _stays_above_zero(loop: LoopRun, head: Term, step: Term) -> bool:
    """Whether the loop's test keeps an unsigned variable from wrapping."""
    if head.lo < 0 or not isinstance(step, tm.Const):
        return False
    tests = [test.args[0] for test in al.conjuncts(loop.back) if isinstance(test, tm.NotNegative)]
    return any(al.sub(al.add(head, step), test).lo >= 0 for test in tests)


def head_barriers(
    loop: LoopRun, entry: Barriers, end: Barriers, guess: Callable[[], Term]
) -> Barriers:
    """The barriers at the start of an iteration, from those before the loop and at its end.

    In `end`, the loop itself stands for "no barrier in this iteration". `guess` makes an unknown.
    """
    k = loop.counter
    done: dict[Term, Term] = {}
    end = tuple(o._replace(condition=resolve(o.condition, done)) for o in end)
    passed = tuple(o for o in end if o.barrier is not loop and o.condition is not FALSE)
    if not passed:
        return entry
    skips = al.either(*[origin.condition for origin in end if origin.barrier is loop])

    def earlier(distance: int) -> tuple[Term, Barriers, Term]:
        moved = {k: al.plus(k, -distance)}
        return al.not_negative(moved[k]), move_barriers(passed, moved), al.substitute(skips, moved)

    later, last, skipped = earlier(1)
    choices = [(later, last)]
    if skips.mask & loop.bit:
        later, before, skipped_before = earlier(2)
        choices.append((al.both(later, skipped), before))
        long_ago = al.both(al.less(const(2), k), skipped, skipped_before)
        j = guess()  # the last iteration with a barrier, or -1
        within = al.both(al.not_negative(j), al.less(j, al.plus(k, -2)))
        choices.append((al.both(long_ago, within), move_barriers(passed, {k: j})))
        never = al.either(al.less(k, const(2)), skipped_before)
        skips = al.both(skipped, never, al.either(al.less(k, const(3)), al.less(j, ZERO)))
    choices.append((al.either(al.equal(k, ZERO), skips), entry))
    return gather_barriers(choices)


def expand(barriers: Barriers, loop: LoopRun, head: Barriers) -> Barriers:
    """Replace the placeholder "no barrier yet in this iteration" by the barriers at its start."""
    if len(barriers) == 1 and barriers[0].barrier is loop and barriers[0].condition is tm.TRUE:
        return head
    if all(origin.barrier is not loop for origin in barriers):
        return barriers
    return gather_barriers(
        [(o.condition, head) if o.barrier is loop else (tm.TRUE, (o,)) for o in barriers]
    )
