"""Sizes that a host tests, as in `n % 64 == 0` or `rows == cols`. It may allow no others."""

from clcheck.project.host_numbers import unknowns_in
from clcheck.project.launches import DEVICE_MAXIMUM, Formula, HostValue, Launch, Number, Scalar

_Key = HostValue | str


class TestedValues:
    """They go by their last names: one function may test `a->rows` for another's `b->rows`."""

    def __init__(self) -> None:
        self.remainders: set[Formula] = set()
        self._comparisons: set[tuple[Number, Number]] = set()

    def note_test(self, number: object) -> None:
        """The host compares this with zero."""
        if isinstance(number, Formula) and number.operator == "%":
            self.remainders.add(number)

    def note_comparison(self, one: Number, other: Number) -> None:
        if other == 0:
            self.note_test(one)
        elif one != 0:
            self._comparisons.add((one, other))

    def marked(self, launch: Launch) -> Launch:
        sizes = unknowns_in(*launch.global_size or ())
        tested = _keys(*[it.left for it in self.remainders if sizes])
        scalars = [it.value.value for it in launch.arguments if isinstance(it.value, Scalar)]
        own = unknowns_in(*sizes, *launch.local_size or (), *scalars)
        limited = self._limited(_keys(*own)) if own else set()
        return launch._replace(
            round_values=tuple(x for x in sizes if _key(x) in tested),
            limited_values=tuple(x for x in own if _key(x) in limited),
        )

    def _limited(self, own: set[_Key]) -> set[_Key]:
        """A comparison with anything but constants and its own values may be a loop's test."""
        found: set[_Key] = set()
        for sides in self._comparisons:
            unknowns = unknowns_in(*sides)
            keys = _keys(*[x for x in unknowns if not x.name.isupper()])
            if keys <= own or any(x.identity == DEVICE_MAXIMUM for x in unknowns):
                found |= _keys(*unknowns)
        return found


def _keys(*numbers: Number) -> set[_Key]:
    return set(map(_key, unknowns_in(*numbers)))


def _key(value: HostValue) -> _Key:
    name = value.name.rpartition(">")[2].rpartition(".")[2]
    return value if name == "?" else name
