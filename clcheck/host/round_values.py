"""Sizes that a host tests for being a multiple, as in `n % 64 == 0`. It may allow no others."""

from clcheck.project.host_numbers import unknowns_in
from clcheck.project.launches import Formula, HostValue, Launch


class RoundValues:
    """They go by their last names: one function may test `a->rows` for another's `b->rows`."""

    def __init__(self) -> None:
        self.remainders: set[Formula] = set()

    def note_test(self, number: object) -> None:
        """The host compares this with zero."""
        if isinstance(number, Formula) and number.operator == "%":
            self.remainders.add(number)

    def marked(self, launch: Launch) -> Launch:
        sizes = unknowns_in(*launch.global_size or ())
        tested = set(map(_key, unknowns_in(*[it.left for it in self.remainders if sizes])))
        return launch._replace(round_values=tuple(x for x in sizes if _key(x) in tested))


def _key(value: HostValue) -> HostValue | str:
    name = value.name.rpartition(">")[2].rpartition(".")[2]
    return value if name == "?" else name
