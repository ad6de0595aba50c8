"""Programs and kernels that one function stores and another one uses.

Functions are evaluated one at a time, so `self->blur` in one is tied to `context->blur` in another
by the member's name. A name that stands for several objects stands for none.
"""

from collections.abc import Hashable
from typing import NamedTuple

from clcheck.host.c.state import State, choose
from clcheck.host.c.values import (
    Choice,
    Functor,
    Guard,
    KernelList,
    Place,
    Program,
    Record,
    Value,
    Variable,
    alternatives,
    handles_in,
    is_null,
)
from clcheck.project.launches import HostValue
from clcheck.project.tracker import KernelObject


class _Store(NamedTuple):
    place: Place
    indexes: Place
    value: Value
    guard: Guard
    function: object


class SharedObjects:
    def __init__(self) -> None:
        self.kernels: set[KernelObject] = set()  # that outlive the function that made them
        self._stores: dict[str, list[_Store]] = {}
        self._found: dict[Place, Value] = {}

    def note(self, place: Place, value: Value, state: State, function: object) -> None:
        if isinstance(value, Record):
            for key, field in value.fields.items():
                self.note((*place, key), field, state, function)
            return
        name, indexes = _name_of(place)
        options = [option for option in alternatives(value) if not is_null(option)]
        kinds = (Program, KernelObject, KernelList, Functor)
        if name and any(isinstance(option, kinds) for option in options):
            stores = self._stores.setdefault(name, [])
            if not any(store.value is value and store.indexes == indexes for store in stores):
                guard = frozenset(state.facts.items())
                stores.append(_Store(place, indexes, value, guard, function))
                self.kernels.update(kernels_in(value))
                self._found.clear()

    def named(self, name: str) -> list[Value]:
        return [store.value for store in self._stores.get(name, ())]

    def find(self, place: Place) -> Value:
        """None if nothing, or too much, is stored under that name."""
        name, indexes = _name_of(place)
        if name not in self._stores:
            return None
        if place not in self._found:
            stores = [store for store in self._stores[name] if _may_match(store.indexes, indexes)]
            exact = [store for store in stores if store.place == place]
            self._found[place] = _one_of(exact or stores)
        return self._found[place]


def kernels_in(value: Value) -> list[KernelObject]:
    kernels = []
    for handle in handles_in(value):
        if isinstance(handle, KernelObject):
            kernels.append(handle)
        elif isinstance(handle, KernelList):
            kernels += handle.kernels
        elif isinstance(handle, Functor):
            kernels += kernels_in(handle.kernel)
    return kernels


def _name_of(place: Place) -> tuple[str, Place]:
    """The last member, or else the global variable, and the indexes after it."""
    for at in range(len(place) - 1, 0, -1):
        if isinstance(name := place[at], str):
            return name, place[at + 1 :]
    root = place[0]
    if isinstance(root, Variable):
        return root.name if root.is_shared else "", place[1:]
    # An array behind a pointer: `context->kernels[0]`.
    if isinstance(root, HostValue) and len(place) > 1 and ("->" in root.name or "." in root.name):
        return root.last_name, place[1:]
    return "", place[1:]


def _may_match(stored: Place, wanted: Place) -> bool:
    def differ(one: Hashable, other: Hashable) -> bool:
        return isinstance(one, int) and isinstance(other, int) and one != other

    return len(stored) == len(wanted) and not any(map(differ, stored, wanted))


def _one_of(stores: list[_Store]) -> Value:
    if not stores:
        return None
    first = stores[0]
    if len({frozenset(map(_meaning, alternatives(store.value))) for store in stores}) == 1:
        return first.value
    for index, store in enumerate(stores):
        opposite = {(condition, not holds) for condition, holds in store.guard}
        for earlier in stores[:index]:
            if earlier.function is not store.function or opposite.isdisjoint(earlier.guard):
                return None
    value = choose([(store.guard, store.value) for store in stores])
    return value if isinstance(value, Choice) else None


def _meaning(value: Value) -> Hashable:
    if isinstance(value, KernelObject):
        return value.name, _meaning(value.program)
    return value.sources if isinstance(value, Program) else id(value)
