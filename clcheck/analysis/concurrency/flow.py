"""The state of a work-item, and how paths part and join."""

from typing import NamedTuple

from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency.terms import FALSE, TRUE, Term
from clcheck.analysis.concurrency.trace import Origin, Sync

Origins = tuple[Origin, ...]
_START: Origins = (Origin(None, (), TRUE),)
_DEAD = (FALSE,)


class State:
    __slots__ = ("guard", "in_flight", "origins", "values")

    def __init__(self) -> None:
        self.values: dict[object, Term] = {}  # of private variables
        self.guard: tuple[Term, ...] = ()  # the conditions of being here
        self.origins: tuple[Origins, ...] = (_START,) * 3  # for the local, global and image fence
        self.in_flight: dict[Sync, Term] = {}  # replaced, never changed

    @property
    def dead(self) -> bool:
        return self.guard is _DEAD

    def copy(self) -> "State":
        other = State.__new__(State)
        other.values, other.guard = self.values.copy(), self.guard
        other.origins, other.in_flight = self.origins, self.in_flight
        return other

    def assume(self, condition: Term) -> None:
        if condition is FALSE:
            self.guard = _DEAD
        elif not self.dead:
            self.guard += tm.conjuncts(condition)

    def stop(self) -> "State":
        """End this path, and give the state in which it ended."""
        last = self.copy()
        self.guard = _DEAD
        return last


class Jump(NamedTuple):
    """A path that left by a jump and has not yet arrived."""

    target: object  # "break", "continue", "return", a Case, or ("goto", label)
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
    if not len(states) == len(tests) == 2 or tm.negate(tests[0]) is not tests[1]:
        tests = [tm.both(*state.guard[shared:]) for state in states]
    paths = list(zip(tests, states, strict=True))
    if any(state.origins != result.origins for state in states):
        result.origins = tuple(
            join_origins([(test, state.origins[fence]) for test, state in paths])
            for fence in range(3)
        )
    if any(state.in_flight != result.in_flight for state in states):
        copies = {copy: None for state in states for copy in state.in_flight}
        result.in_flight = {
            copy: tm.either(*[tm.both(test, s.in_flight.get(copy, FALSE)) for test, s in paths])
            for copy in copies
        }
    values = result.values
    for test, state in reversed(paths[:-1]):
        for variable, value in state.values.items():
            other = values.get(variable)
            if other is not value:
                values[variable] = value if other is None else tm.ite(test, value, other)
    return result


def join_origins(choices: list[tuple[Term, Origins]]) -> Origins:
    """Each choice of origins holds under its condition."""
    if all(origins == choices[0][1] for _, origins in choices):
        return choices[0][1]
    return gather_origins(choices)


def gather_origins(choices: list[tuple[Term, Origins]]) -> Origins:
    conditions: dict[tuple[object, tuple[Term, ...]], list[Term]] = {}
    for test, origins in choices:
        for barrier, counters, condition in origins:
            if (joint := tm.both(test, condition)) is not FALSE:
                conditions.setdefault((barrier, counters), []).append(joint)
    return tuple(Origin(*key, tm.either(*found)) for key, found in conditions.items())


def move_origins(origins: Origins, done: dict[Term, Term]) -> Origins:
    """The origins in another iteration."""
    return tuple(
        Origin(b, tuple(tm.substitute(k, done) for k in counters), tm.substitute(condition, done))
        for b, counters, condition in origins
    )
