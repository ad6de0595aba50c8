"""When earlier work still holds: it does if every name that it read still means the same."""

from collections.abc import Mapping
from typing import Any, NamedTuple

# How many results one piece of source keeps. Real headers are read in two or three ways.
REMEMBERED = 8


class Reads(NamedTuple):
    """What some work found in a table of macros or of symbols. Values compare by identity."""

    found: Mapping[str, Any]
    absent: set[str]

    def hold_in(self, table: Mapping[str, Any]) -> bool:
        return self.found.items() <= table.items() and table.keys().isdisjoint(self.absent)


def remember(memo: list[Any], result: object) -> None:
    memo.insert(0, result)
    del memo[REMEMBERED:]
