"""Numbers to try for the sizes that only the running host knows.

A fault is reported only if it shows with ordinary values, and again with each unknown very small
and very large, so that it rests on no relation between them that the host's text does not state.
Values are round, unless the host itself rounds them: it then expects any, if it
never tests their remainders.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from clcheck.analysis.launches.outcome import Fault
from clcheck.analysis.launches.setups import LARGEST_GROUP, MemoryArgument, Setup
from clcheck.project.host_numbers import evaluate, unknowns_in
from clcheck.project.launches import (
    DEVICE_MAXIMUM,
    Formula,
    HostValue,
    Launch,
    Number,
    Sizes,
    known_sizes,
)

Trial = dict[HostValue, int]
_ROUND, _HUGE, _GROUP = 256, 1 << 20, 16
_MOST_UNKNOWNS = 8


class Trials:
    def __init__(self, setup: Setup, launch: Launch) -> None:
        self._round_values, self._limited = launch.round_values, set(launch.limited_values)
        grid = (*setup.global_size, *(setup.local_size or ()), *setup.offset)
        steering = unknowns_in(*grid, *[value for _, value in setup.values])
        memories = tuple(_related(memory, steering) for memory in setup.memories)
        self.setup = setup._replace(memories=memories)
        self._of_memory = unknowns_in(*[n for it in memories for n in _numbers(it)])
        self._of_group = unknowns_in(*(setup.local_size or ()))
        self.unknowns = list(dict.fromkeys([*unknowns_in(*grid), *self._of_memory]))
        self.known = None if self.unknowns else self._put_in({})  # if there is nothing to choose

    def in_all(
        self, search: Callable[[Setup], Iterable[Fault]], *, rounded_down: bool = False
    ) -> Sequence[Fault]:
        """With `rounded_down`, what the global size is a quotient of is not round either."""
        if self.known:
            return [*search(self.known)]
        ordinary = self._ordinary(rounded_down)
        if rounded_down and not self._put_in(ordinary):
            # A global size such as `n / 256` is made of whole groups only for rounder values.
            ordinary |= {x: n // 2 * 2 * _ROUND for x, n in ordinary.items() if n > _GROUP}
        setup = self._put_in(ordinary) if len(ordinary) <= _MOST_UNKNOWNS else None
        faults = [*search(setup)] if setup else []
        least = _GROUP if all(map(_needs_several_elements, faults)) else 1
        for extreme in self._extremes(ordinary, least) if faults else ():
            again = set(map(_identity, search(extreme))) if faults else set()
            faults = [it for it in faults if _identity(it) in again]
        names = ("another value" if it.name == "?" else f"`{it.name}`" for it in ordinary)
        values = " and ".join(map("{} is {}".format, names, ordinary.values()))
        return [it.saying(f", as when {values}") for it in faults]

    def wide_and_tall(self) -> list[Setup]:
        """With the first of two global sizes the larger, and then the smaller."""
        sides = [unknowns_in(size) for size in self.setup.global_size[:2]]
        if list(map(len, sides)) != [1, 1] or sides[0] == sides[1] or sides[0][0] in self._limited:
            return []
        (x,), (y,), trial = *sides, self._ordinary(False)
        setups = map(self._put_in, (trial, trial | {x: trial[y], y: trial[x]}))
        return [*filter(None, setups)]

    def with_largest_groups(self) -> Setup | None:
        """In groups as large as many devices allow, if the host leaves that to the device."""
        setup, trial = self.setup, self._ordinary(False)
        maxima = [x for x in self._of_group if x.identity == DEVICE_MAXIMUM]
        along = unknowns_in(*setup.global_size[:1])
        deciding = maxima if setup.local_size else along
        if not deciding or self._limited.intersection(deciding):
            return None
        trial |= {x: trial[x] // _ROUND * LARGEST_GROUP for x in along if x not in self._of_group}
        found = self._put_in(trial | dict.fromkeys(maxima, LARGEST_GROUP))
        if found and not found.local_size:
            local = (LARGEST_GROUP, *[1] * (len(found.global_size) - 1))
            found = found._replace(local_size=local)
        return found

    def _ordinary(self, rounded_down: bool) -> Trial:
        uneven = [x for size in self.setup.global_size for x in _divided(size, rounded_down)]
        uneven = [x for x in uneven if x not in self._round_values]
        return {
            x: _GROUP if x in self._of_group else _ROUND * (1 + i) + (x in uneven)
            for i, x in enumerate(self.unknowns)
        }

    def _extremes(self, ordinary: Trial, least: int) -> Iterator[Setup]:
        for unknown, usual in ordinary.items():
            odd = usual % 2
            small = [1] * (unknown not in self._of_memory) + [(1 << n) + odd for n in range(1, 9)]
            large = [_ROUND if unknown in self._of_group else _HUGE + odd]
            for values in ([n for n in small if n >= least], large):
                setups = (self._put_in(ordinary | {unknown: value}) for value in values)
                yield from islice(filter(None, setups), 1)

    def _put_in(self, trial: Trial) -> Setup | None:
        """None if no driver would take such a launch."""

        def each(sizes: Sizes | None) -> Any:
            return sizes and tuple(evaluate(size, trial) for size in sizes)

        setup = self.setup
        total, local, offset = each(setup.global_size), each(setup.local_size), each(setup.offset)
        sizes = known_sizes((*total, *(local or ())))
        if not sizes or min(sizes) < 1 or None in offset:
            return None
        if trial and any(size % group for size, group in zip(total, local or (), strict=False)):
            return None
        values = [(name, v if type(v) is float else evaluate(v, trial)) for name, v in setup.values]
        memories = [
            it._replace(
                size=evaluate(it.size, trial),
                pixels=each(it.pixels),
                origin=evaluate(it.origin, trial),
                initialized=evaluate(it.initialized, trial),
            )
            for it in setup.memories
        ]
        return setup._replace(
            global_size=total,
            local_size=local,
            offset=offset,
            values=tuple(value for value in values if value[1] is not None),
            memories=tuple(memories),
        )


def _needs_several_elements(fault: Fault) -> bool:
    """With one, no element is left out, and two arguments may well be one buffer."""
    is_alias = fault.rule == "launch-race" and len(fault.parameters) > 1
    return is_alias or fault.rule == "uncovered-elements"


def _identity(fault: Fault) -> object:
    """A size that falls short in one dimension says nothing of another, which has its own test."""
    test = fault.problem.where if fault.rule == "uncovered-elements" else None
    return fault.rule, fault.parameters, test


def _numbers(memory: MemoryArgument) -> Sizes:
    return memory.size, memory.initialized, *(memory.pixels or ())


def _related(memory: MemoryArgument, steering: list[HostValue]) -> MemoryArgument:
    """A size in other terms than the launch's may be anything, so it counts as not known."""

    def kept(number: Number) -> Number:
        return number if all(x in steering for x in unknowns_in(number)) else None

    pixels = memory.pixels and tuple(map(kept, memory.pixels))
    return memory._replace(
        size=kept(memory.size), initialized=kept(memory.initialized), pixels=pixels
    )


def _divided(number: Number, rounded_down: bool) -> list[HostValue]:
    """The unknowns that are rounded up, as n is in `(n + 63) / 64 * 64`."""
    if not isinstance(number, Formula):
        return []
    found = _divided(number.left, rounded_down) + _divided(number.right, rounded_down)
    if number.operator in ("/", ">>", "&", "%"):
        is_up = isinstance(number.left, Formula) and number.left.operator in ("+", "-")
        if is_up or rounded_down or number.operator == "%":
            found += unknowns_in(number.left)
    return found
