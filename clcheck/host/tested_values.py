"""Sizes that a host tests, as in `n % 64 == 0` or `rows == cols`. It may allow no others."""

from clcheck.project.host_numbers import unknowns_in
from clcheck.project.launches import DEVICE_MAXIMUM, Formula, HostValue, Launch, Number, Scalar

_Key = HostValue | str


class TestedValues:
    """They go by their last names: one function may test `a->rows` for another's `b->rows`."""

    def __init__(self) -> None:
        self.remainders: set[Formula] = set()
        # By the values that a launch must have for a comparison to be about it: those it limits.
        self._limits: dict[frozenset[_Key], set[_Key]] = {}

    def note_test(self, number: object) -> None:
        """The host compares this with zero."""
        if isinstance(number, Formula) and number.operator == "%":
            self.remainders.add(number)

    def note_comparison(self, one: Number, other: Number) -> None:
        """A comparison with anything but constants and a launch's values may be a loop's test."""
        if other == 0:
            self.note_test(one)
        elif one != 0 and (unknowns := unknowns_in(one, other)):
            has_maximum = any(x.identity == DEVICE_MAXIMUM for x in unknowns)
            needed = [] if has_maximum else [x for x in unknowns if not x.name.isupper()]
            self._limits.setdefault(frozenset(_keys(*needed)), set()).update(_keys(*unknowns))

    def marked(self, launch: Launch) -> Launch:
        sizes = unknowns_in(*launch.global_size or ())
        tested = _keys(*[it.left for it in self.remainders if sizes])
        scalars = [it.value.value for it in launch.arguments if isinstance(it.value, Scalar)]
        own = unknowns_in(*sizes, *launch.local_size or (), *scalars)
        keys = _keys(*own)
        limited = {key for needed, its in self._limits.items() if needed <= keys for key in its}
        return launch._replace(
            round_values=tuple(x for x in sizes if _key(x) in tested),
            limited_values=tuple(x for x in own if _key(x) in limited),
        )


def _keys(*numbers: Number) -> set[_Key]:
    return set(map(_key, unknowns_in(*numbers)))


def _key(value: HostValue) -> _Key:
    return value if value.last_name == "?" else value.last_name
