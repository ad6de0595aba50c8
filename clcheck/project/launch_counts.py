"""Counts the launches of a host, so that a million equal ones are judged once."""

from collections import Counter, defaultdict
from collections.abc import Hashable

from clcheck.findings import Span
from clcheck.project.host_numbers import exceeds
from clcheck.project.launches import Argument, Buffer, DataType, Launch, Number, Scalar

# A loop that passes its counter makes each launch a new one. Beyond this many from one place, the
# values of scalars are dropped: one launch with unknown values then stands for all the rest.
MOST_DISTINCT = 200

BufferStates = dict[int, tuple[Number, bool]]  # `initialized` and `overwritten`, by position


class CountedLaunch:
    """Launches that differ at most in what their buffers held."""

    __slots__ = ("read_back", "states", "times")

    def __init__(self, states: BufferStates) -> None:
        self.times = 0
        # For each buffer, the least that had been written at any of these launches.
        self.states = states
        self.read_back: dict[int, tuple[DataType, Span | None]] = {}

    def describe(self, argument: Argument) -> Argument:
        if not isinstance(argument.value, Buffer) or argument.position not in self.states:
            return argument
        initialized, overwritten = self.states[argument.position]
        read_as, read_back = self.read_back.get(argument.position, (None, None))
        buffer = argument.value._replace(
            initialized=initialized, overwritten=overwritten, read_as=read_as, read_back=read_back
        )
        return argument._replace(value=buffer)


class LaunchCounts:
    def __init__(self) -> None:
        self._launches: dict[Hashable, dict[Launch, CountedLaunch]] = defaultdict(dict)
        self._distinct: Counter[Hashable] = Counter()

    def add(
        self, program: Hashable, launch: Launch, states: BufferStates, times: int
    ) -> CountedLaunch:
        launches = self._launches[program]
        counted = launches.get(launch)
        if counted is None:
            place = (program, launch.kernel, launch.span)
            self._distinct[place] += 1
            if self._distinct[place] > MOST_DISTINCT:
                launch = launch._replace(arguments=tuple(map(_without_value, launch.arguments)))
            counted = launches.setdefault(launch, CountedLaunch(states))
        if states != counted.states:
            for position, (initialized, overwritten) in states.items():
                least, always = counted.states.get(position, (None, True))
                if least is None or exceeds(least, initialized):
                    least = initialized
                counted.states[position] = (least, always and overwritten)
        counted.times += times
        return counted

    def of(self, program: Hashable) -> tuple[Launch, ...]:
        return tuple(
            launch._replace(
                arguments=tuple(map(counted.describe, launch.arguments)), times=counted.times
            )
            for launch, counted in self._launches[program].items()
        )


def _without_value(argument: Argument) -> Argument:
    if isinstance(argument.value, Scalar):
        return argument._replace(value=argument.value._replace(value=None, data=None))
    return argument
