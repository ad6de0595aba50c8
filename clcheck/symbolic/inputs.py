"""Values for a kernel's arguments and for the contents of its buffers.

Ordinary arguments are large and far apart, so that `y * width + x` is a different element for each
work-item. Arguments that only choose what is done, and data, are drawn from the numbers that the
kernel compares them with.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import Term
from clcheck.symbolic.trace import ingredients

_MOST_RANKS = 6


def unknowns(*roots: Term) -> list[tm.Argument | tm.Load]:
    """The arguments and loads that the terms depend on."""
    return [
        term for term in ingredients(*roots) if type(term) is tm.Argument or type(term) is tm.Load
    ]


def thresholds(roots: Iterable[Term]) -> list[Any]:
    """Numbers at which the conditions in the terms may change."""
    found: list[Any] = []
    for term in ingredients(*roots):
        if type(term) in (tm.NotNegative, tm.IsZero) and term.mask & (tm.ARGUMENT | tm.LATE):
            constant = abs(al.linear(term.args[0])[0])
            found += [constant] if type(term) is tm.IsZero else [constant + 1, constant - 1]
        elif type(term) is tm.Real and abs(term.value) < 1e30:
            found += [term.value + 1, term.value - 1, term.value]
    return list(dict.fromkeys(found))


def digest(parts: tuple[Any, ...]) -> tuple[int]:
    """The value of an array or struct, which is only compared. Whole, it would keep growing."""
    return (hash(parts),)


class Inputs:
    """One assignment of values to arguments and buffer contents, made as they are asked for.

    `strides` are the arguments that scale an index, as `width` does in `y * width + x`. Each gets
    another power of `large`, in a permutation that `order` picks. With `seed` 0 the other arguments
    are large too; any other seed draws them from `choices`.
    """

    def __init__(
        self, large: int, strides: Sequence[Term], shifts: set[Term], order: int = 0
    ) -> None:
        self.large, self.shifts, self.order = large, shifts, order
        self.strides = {term: rank for rank, term in enumerate(strides)}
        self.small = False  # every argument is 2
        self.rounds = 2  # if `small`, the iterations of a loop that an argument or data ends
        self.sub_group_size: int | None = None  # where the device has a choice
        self.seed = 0
        self.choices: list[Any] = [0, 1]
        self.arguments: dict[Term, Any] = {}  # as they are asked for, or as they were set
        self.fixed: set[Term] = set()  # those among them that nothing may change
        self._memory: dict[object, Any] = {}
        self._places: dict[object, int] = {}

    def settings(self) -> tuple[object, ...]:
        """Two with the same settings give the same values."""
        sizes = self.large, self.order, self.small, self.rounds, self.sub_group_size
        terms = tuple(self.strides), frozenset(self.shifts), frozenset(self.arguments.items())
        return sizes, terms, self.seed, tuple(self.choices)

    def fix(self, values: dict[Term, int]) -> "Inputs":
        self.arguments.update(values)
        self.fixed.update(values)
        return self

    def _ordinary(self, term: Term, nth: int = 0) -> Any:
        ranks = min(len(self.strides), _MOST_RANKS)
        rank = 0
        if term in self.strides:
            rank = (self.strides[term] + self.order // 2) % ranks
            rank = ranks - 1 - rank if self.order % 2 else rank
        if self.small:
            return 2
        if term in self.shifts:
            return 5 + rank
        return min(self.large ** (1 + rank) * (1 + nth), term.hi)

    def _drawn(self, term: tm.Unknown, *key: object) -> Any:
        # The hash of numbers, unlike that of text, is the same in every run.
        value = self.choices[hash((self.seed, *key)) // 7 % len(self.choices)]
        if term.type.is_float:
            return float(value)
        return int(max(term.lo, min(term.hi, value)))

    def argument(self, term: tm.Argument) -> Any:
        if term not in self.arguments:
            ordinary = term in self.strides or not self.seed
            value = self._ordinary(term) if ordinary else self._drawn(term, term.serial)
            self.arguments[term] = value
        return self.arguments[term]

    def contents(self, term: tm.Load, kinds: int, address: int, *iteration: int) -> Any:
        if term in self.strides:
            nth = self._places.setdefault((term.site, address, iteration), len(self._places))
            return self._ordinary(term, nth)
        # Contents are kept by address, so that `t[8]` and `t[lid]` agree for work-item 8.
        value = self._memory.get((address, term.type))
        if value is None:
            if kinds & tm.SCATTERED or self.seed:
                value = self._drawn(term, *divmod(address, 1 << 61), address >> 400)
            else:
                value = self._ordinary(term)
            self._memory[address, term.type] = value
        return value

    def result(self, term: tm.Unknown, given: tuple[Any, ...]) -> Any:
        """A value for an uninterpreted function: the same one for the same arguments."""
        if not term.type.is_arithmetic and not term.type.is_unknown:
            return digest(given)
        if term in self.strides:
            return self._ordinary(term)
        return self._drawn(term, term.serial, given)
