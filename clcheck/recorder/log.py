"""Reads the logs that the recorded processes left."""

import mmap
import os
from collections import deque
from collections.abc import Iterator
from itertools import cycle, islice
from typing import NamedTuple

from clcheck.recorder.hook.records import HEAD, HISTORY, RECENT, Kind

_LOOKAHEAD = 1 << 12  # other threads' records may stand between a command and its failure


class Record(NamedTuple):
    kind: int
    site: int
    words: tuple[int, ...]
    text: bytes


class Step(NamedTuple):
    """A call of the process, or the same call in many rounds of a loop."""

    record: Record
    times: int
    failure: Record | None = None  # of a command


def log_names(folder: str) -> list[str]:
    """In the order in which the processes started."""
    return sorted(name for name in os.listdir(folder) if name.endswith(".log"))


def read_steps(folder: str, name: str) -> Iterator[Step]:
    """The calls of one process. Those made before it was forked count 0 times."""
    waiting: deque[Step] = deque()
    for step in _unrolled(_records(folder, name)):
        record = step.record
        back = record.words[0] if record.kind == Kind.FAILED else 0
        if 0 < back <= len(waiting):
            waiting[-back] = waiting[-back]._replace(failure=record)
        waiting.append(step)
        if len(waiting) > _LOOKAHEAD:
            yield waiting.popleft()
    yield from waiting


def _records(folder: str, name: str, inherited: int | None = None) -> Iterator[Step]:
    with open(os.path.join(folder, name), "rb") as file:
        if not os.fstat(file.fileno()).st_size:
            return
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    position, end = 0, len(data) if inherited is None else inherited
    while position + HEAD.size <= end:
        size, kind, count, site, length = HEAD.unpack_from(data, position)
        text_start = position + HEAD.size + 8 * count
        if not text_start + length <= position + size <= end:
            return  # the end, or where the process was stopped as it wrote
        words = tuple(memoryview(data[position + HEAD.size : text_start]).cast("Q"))
        record = Record(kind, site, words, data[text_start : text_start + length])
        if kind != Kind.PROCESS:
            yield Step(record, int(inherited is None))
        elif record.text:
            yield from _records(folder, record.text.decode(), words[1])
        position += size


def _unrolled(steps: Iterator[Step]) -> Iterator[Step]:
    """Of a long loop, enough rounds to reach a steady state, and one that stands for the rest."""
    history: list[Record] = []
    for step in steps:
        if step.record.kind != Kind.REPEAT:
            history.append(step.record)
            yield step
        else:
            period, count = step.record.words
            start = len(history) - period
            body = history[start : start + min(period, count)]
            # A command refers to an event by how many were made since, so replay enough rounds to
            # fill that window.
            warm_up = 2 + RECENT // period
            rounds, rest = divmod(count, period)
            weights = [1] * min(rounds, warm_up) + [rounds - warm_up] * (rounds > warm_up)
            for weight in weights:
                yield from (Step(record, weight * step.times) for record in body)
            yield from (Step(record, step.times) for record in body[:rest])
            history += islice(cycle(body), min(rounds, HISTORY // period + 1) * period + rest)
        if len(history) > 3 * HISTORY:
            del history[:-HISTORY]
