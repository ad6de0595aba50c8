"""Which commands are sure to be over before which: vector clocks over a host's queues.

A lane is a chain of commands of which each waits for the one before. An in-order queue is one
lane, and an out-of-order queue has as many as it has commands that may run at once. A command of
which too little is known counts as a barrier across all queues, so doubt never yields a hazard.
"""

from collections.abc import Iterable
from typing import NamedTuple

from clcheck.project.launches import DeviceLimits

Clock = dict[int, int]  # for each lane, the number of the last command that is over
_MOST_LANES = 64  # in use at once


class Queue:
    __slots__ = ("barrier", "device", "lanes", "out_of_order")

    def __init__(self, out_of_order: bool | None, device: DeviceLimits | None) -> None:
        self.out_of_order = out_of_order  # None if the order of its commands is not known
        self.device = device
        self.lanes: dict[int, Event] = {}  # the last command of each
        self.barrier: Event | None = None  # what all of its later commands wait for


class Event(NamedTuple):
    queue: Queue
    lane: int
    number: int  # counts all commands of the host, from 1
    clock: Clock  # what is over when this command is, itself included

    def is_over_at(self, clock: Clock) -> bool:
        return clock.get(self.lane, 0) >= self.number


Events = Iterable[Event | None]  # None is a user event, or one whose command is not known


class CommandOrder:
    def __init__(self) -> None:
        self.count = 0
        self._host: Clock = {}  # what the host has waited for
        self._running: dict[int, Event] = {}  # the last command of each lane that it has not
        self._doubtful: Event | None = None  # the last command that is a barrier to all queues
        self._any_queue = Queue(None, None)

    def enqueue(self, queue: Queue | None, wait: Events = (), *, after_all: bool = False) -> Event:
        """`after_all` is for a marker or a barrier with no wait list."""
        queue = queue or self._any_queue
        before = [queue.barrier, self._doubtful]
        for event in wait:
            before.append(event)
            if event is None:  # it may hold the queue back until after later commands, too
                queue.out_of_order = None
        doubtful = queue.out_of_order is None or len(self._running) >= _MOST_LANES
        if doubtful:
            before += self._running.values()
        elif after_all:
            before += queue.lanes.values()
        clock: Clock = {}
        for event in before:
            if event and not self.is_over(event):
                self._join(clock, event.clock)
        self.count += 1
        free = (n for n, last in queue.lanes.items() if self.is_over(last, clock))
        lane = next(free, self.count)
        clock[lane] = self.count
        event = queue.lanes[lane] = self._running[lane] = Event(queue, lane, self.count, clock)
        if doubtful:
            self._doubtful = event
            self._running = {lane: event}
        if not queue.out_of_order:
            queue.barrier = event
        return event

    def is_over(self, event: Event, at: Clock | None = None) -> bool:
        """Whether the host has waited for it, or else the command whose clock is given does."""
        return event.is_over_at(self._host) or (at is not None and event.is_over_at(at))

    def wait(self, events: Events) -> None:
        for event in events:
            for known in [event] if event else self._running.values():
                self._join(self._host, known.clock)
        self._running = {n: last for n, last in self._running.items() if not self.is_over(last)}

    def _join(self, clock: Clock, other: Clock) -> None:
        host = self._host
        for lane, number in other.items():
            if number > clock.get(lane, 0) and number > host.get(lane, 0):
                clock[lane] = number
