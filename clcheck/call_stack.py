"""Room for deep recursion.

CPython keeps frames in blocks of 16 KiB, and gives a block back to the system as soon as it is
empty. A loop whose calls happen to cross the end of a block then maps and unmaps memory for each
call, which makes it several times as slow. One very large frame gets a block twice its size, and
the calls below it fit into the rest.
"""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def with_room(work: Callable[[], T]) -> T:
    return work()


with_room.__code__ = with_room.__code__.replace(co_stacksize=1 << 17)
