"""The state of a work-item, and how paths part and join."""

from typing import NamedTuple

from clcheck.symbolic import algebra as al
from clcheck.symbolic.terms import FALSE, TRUE, Term
from clcheck.symbolic.trace import LastBarrier, Region, Sync

Barriers = tuple[LastBarrier, ...]
_START: Barriers = (LastBarrier(None, (), TRUE),)
_DEAD = (FALSE,)


class State:
    __slots__ = ("barriers", "declared_under", "guard", "in_flight", "unset", "values")

    def __init__(self) -> None:
        self.values: dict[object, Term] = {}  # of private variables
        self.guard: tuple[Term, ...] = ()  # the path condition, as its conjuncts
        self.barriers: tuple[Barriers, ...] = (_START,) * 3  # for the local, global and image fence
        self.in_flight: dict[Sync, Term] = {}  # pending async copies; copied on write
        self.unset: dict[Region, int] = {}  # the bytes that have no value on some path to here
        # The path condition at each declaration; shared by all states.
        self.declared_under: dict[Region, tuple[Term, ...]] = {}

    @property
    def dead(self) -> bool:
        return self.guard is _DEAD

    def copy(self) -> "State":
        other = State.__new__(State)
        other.values, other.guard = self.values.copy(), self.guard
        other.barriers, other.in_flight = self.barriers, self.in_flight
        other.unset, other.declared_under = self.unset.copy(), self.declared_under
        return other

    def initialize(self, region: Region, written: int) -> None:
        if left := self.unset.get(region, 0) & ~written:
            self.unset[region] = left
        else:
            self.unset.pop(region, None)

    def assume(self, condition: Term) -> None:
        if condition is FALSE:
            self.guard = _DEAD
        elif not self.dead:
            self.guard += al.conjuncts(condition)

    def stop(self) -> "State":
        """End this path, and give the state in which it ended."""
        last = self.copy()
        self.guard = _DEAD
        return last


class PendingJump(NamedTuple):
    """A path that left by a jump and has not yet arrived."""

    target: object  # as in the `Jump` instruction
    state: State


def merge(states: list[State], shared: int) -> State:
    """Join paths that exclude one another, and whose guards begin with `shared` equal conditions.

    The caller sets the guard.
    """
    result = states[-1]
    if len(states) == 1:
        return result
    for column in zip(*(state.guard[shared:] for state in states), strict=False):
        if any(condition is not column[0] for condition in column):
            break
        shared += 1
    tests = [state.guard[shared] for state in states if len(state.guard) > shared]
    if not len(states) == len(tests) == 2 or al.negate(tests[0]) is not tests[1]:
        tests = [al.both(*state.guard[shared:]) for state in states]
    paths = list(zip(tests, states, strict=True))
    if any(state.barriers != result.barriers for state in states):
        result.barriers = tuple(
            join_barriers([(test, state.barriers[fence]) for test, state in paths])
            for fence in range(len(result.barriers))
        )
    if any(state.in_flight != result.in_flight for state in states):
        copies = {copy: None for state in states for copy in state.in_flight}
        result.in_flight = {
            copy: al.either(*[al.both(test, s.in_flight.get(copy, FALSE)) for test, s in paths])
            for copy in copies
        }
    values = result.values
    for test, state in reversed(paths[:-1]):
        for region, unset in state.unset.items():
            result.unset[region] = result.unset.get(region, 0) | unset
        for variable, value in state.values.items():
            other = values.get(variable)
            if other is not value:
                values[variable] = value if other is None else al.choice(test, value, other)
    return result


def join_barriers(choices: list[tuple[Term, Barriers]]) -> Barriers:
    """Merge the last barriers of several paths, each under that path's condition."""
    if all(barriers == choices[0][1] for _, barriers in choices):
        return choices[0][1]
    return gather_barriers(choices)


def gather_barriers(choices: list[tuple[Term, Barriers]]) -> Barriers:
    conditions: dict[tuple[object, tuple[Term, ...]], list[Term]] = {}
    for test, barriers in choices:
        for barrier, counters, condition in barriers:
            if (joint := al.both(test, condition)) is not FALSE:
                conditions.setdefault((barrier, counters), []).append(joint)
    return tuple(LastBarrier(*key, al.either(*found)) for key, found in conditions.items())


def move_barriers(barriers: Barriers, done: dict[Term, Term]) -> Barriers:
    """The barriers in another iteration."""
    return tuple(
        LastBarrier(
            b, tuple(al.substitute(k, done) for k in counters), al.substitute(condition, done)
        )
        for b, counters, condition in barriers
    )
