"""Branches: every change is logged, so that each arm starts from the same state.

After the arms, a variable holds what their values have in common. A finding needs only one path
that the host can take, so an object that one arm makes wins over the None of another.
"""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from clcheck.host.python.strings import String, either
from clcheck.host.python.values import (
    MISSING,
    Array,
    Cell,
    Choices,
    Class,
    Dict,
    DType,
    Entries,
    External,
    Function,
    Handle,
    Import,
    Instance,
    Item,
    Items,
    Kernel,
    List,
    NumpyScalar,
    Program,
    Scope,
    Unknown,
    Value,
    clock,
    gap,
    number_of,
)
from clcheck.project.launches import Buffer, HostValue, LocalMemory
from clcheck.project.tracker import MemoryObject, Tracker

_OBJECTS = (
    Array,
    Class,
    Dict,
    External,
    Function,
    Handle,
    Import,
    Instance,
    Kernel,
    Program,
    Scope,
)
_MOST_DEPTH = 5


class Mark(NamedTuple):
    length: int  # of the log
    time: int


class PathEnd(NamedTuple):
    """The state at the end of one path, as its changes since a mark."""

    changes: dict[tuple[int, Hashable], tuple[Cell, Any]]
    start: int
    end: int


class State:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._log: list[tuple[Cell, Hashable, Any]] = []
        self.depth = 0  # of the branches that are open
        self.lost_track = False  # of a program or a kernel, whose launches may then be missed

    def set(self, cell: Cell, key: Hashable, value: Any) -> None:
        self._log.append((cell, key, cell.get(key, MISSING)))
        cell[key] = value

    def mark(self) -> Mark:
        return Mark(len(self._log), next(clock))

    def outcome(self, mark: Mark) -> PathEnd:
        changes = {(id(c), key): (c, c[key]) for c, key, _ in self._log[mark.length :]}
        return PathEnd(changes, mark.time, next(clock))

    def undo(self, mark: Mark) -> None:
        while len(self._log) > mark.length:
            cell, key, old = self._log.pop()
            if old is MISSING:
                del cell[key]
            else:
                cell[key] = old

    def keep(self, mark: Mark) -> None:
        """The changes since the mark can no longer be undone."""
        del self._log[mark.length :]

    def merge(self, mark: Mark, outcomes: list[PathEnd], private: Cell | None = None) -> None:
        """Go back to the mark, and then on to what these paths have in common.

        The `private` variables are those of a function that is over. They keep their last values.
        """
        self.undo(mark)
        changed = {place: cell for o in outcomes for place, (cell, _) in o.changes.items()}
        # An object that a path made exists on that path alone, and is whole before any is joined.
        for place, cell in sorted(changed.items(), key=lambda pair: -pair[1].born):
            old = cell.get(place[1], MISSING)
            values = [
                outcome.changes[place][1] if place in outcome.changes else old
                for outcome in outcomes
                if place in outcome.changes
                or cell.born < mark.time
                or outcome.start < cell.born < outcome.end
            ]
            values = [value for value in values if value is not MISSING]
            before = next(clock)
            if (value := self.join_all(values[-1:] if cell is private else values)) is not MISSING:
                if (
                    type(value) is Unknown
                    and value.cell.born > before
                    and isinstance(place[1], str)
                ):
                    value.name = place[1]  # for messages, as nothing has used it yet
                    value.number = HostValue(value.name, str(value.cell.born))
                self.set(cell, place[1], value)

    def join_all(self, values: list[Value]) -> Value:
        joined = MISSING
        for value in values:
            joined = self.join(joined, value)
        return joined

    def join(self, one: Value, other: Value, depth: int = 0) -> Value:
        if one is other or other is MISSING or (other is None and isinstance(one, _OBJECTS)):
            return one
        if one is MISSING or (one is None and isinstance(other, _OBJECTS)):
            return other
        names = (*_names(one), *_names(other))
        if _names(one) and _names(other) and len(set(names)) > 1:
            return self.one_of(names)
        if type(one) is type(other) and depth < _MOST_DEPTH:
            if (joined := self._join_alike(one, other, depth + 1)) is not MISSING:
                return joined
        # A library, and what stands in for it where it is not installed.
        for library, stand_in in ((one, other), (other, one)):
            if isinstance(library, External | Import) and isinstance(stand_in, Class | Import):
                return library
        return self._lose(one, other)

    def one_of(self, names: Iterable[str]) -> Unknown:
        chosen = Unknown()
        chosen.choices = Choices(tuple(dict.fromkeys(names)), self.depth)
        return chosen

    def _lose(self, one: Value, other: Value) -> Value:
        for value in (one, other):
            self.lost_track |= isinstance(value, Program | Kernel)
            if memory := memory_of(value):
                self._tracker.forget(memory)
            elif isinstance(value, Kernel):
                self._tracker.forget(value.tracked)
        unknown = Unknown(is_int=all(is_python_int(value) for value in (one, other)))
        if isinstance(one, Kernel) or isinstance(other, Kernel):
            return Kernel(None, "", None)
        return unknown

    def _join_alike(self, one: Any, other: Any, depth: int) -> Value:
        match one:
            case bool() | int() | float() | DType() if one == other:
                return one
            case Import():
                return one
            case String():
                return either(one, other)
            case DType():
                return DType(None)
            case NumpyScalar():
                value = self.join(one.value, other.value, depth)
                return NumpyScalar(
                    _dtype(one.dtype, other.dtype), value, one.several or other.several
                )
            case Items():
                return self._join_items(one, other, depth)
            case List():
                return List(self._join_items(one.items, other.items, depth), is_tuple=one.is_tuple)
            case Entries():
                return self._join_entries(one, other, depth)
            case Dict():
                return Dict(self._join_entries(one.entries, other.entries, depth))
            case Array() if bool(one.memory) == bool(other.memory):
                shape = self.join(one.shape, other.shape, depth)
                order = one.order if one.order == other.order else None
                memory = self._join_memory(one.memory, other.memory)
                return Array(_dtype(one.dtype, other.dtype), shape, order, memory)
            case Handle() if one.thing is other.thing:
                return one
            case Handle(thing=MemoryObject()) if isinstance(other.thing, MemoryObject):
                memory = self._join_memory(one.thing, other.thing)
                return Handle(memory) if memory else MISSING
            case Handle(thing=LocalMemory()) if isinstance(other.thing, LocalMemory):
                return one if one.thing == other.thing else Handle(LocalMemory())
            case Program() if (one.sources, one.build) == (other.sources, other.build):
                return one
            case Kernel() if one.name == other.name and not (one.tracked or other.tracked):
                same = one.program == other.program and not (one.cell or other.cell)
                return one if same else Kernel(None, one.name, one.site, sure=False, era=-1)
            case Unknown() if one.files and one.files == other.files:
                return one
            case Unknown() if number_of(one) == number_of(other):
                return one
        return MISSING

    def _join_memory(
        self, one: MemoryObject | None, other: MemoryObject | None
    ) -> MemoryObject | None:
        if one is other or one is None or other is None:
            return one
        self._tracker.forget(one)
        self._tracker.forget(other)
        if not (isinstance(one.value, Buffer) and isinstance(other.value, Buffer)):
            return None
        pairs = zip(Buffer._fields, one.value, other.value, strict=True)
        alike = {name: a if a == b else None for name, a, b in pairs}
        return self._tracker.memory(Buffer(**alike), opaque=True, typed=one.typed and other.typed)  # type: ignore[arg-type]

    def _join_item(self, one: Item, other: Item, depth: int) -> Item:
        return one._replace(value=self.join(one.value, other.value, depth))

    def _join_items(self, one: Items, other: Items, depth: int) -> Items:
        if [item.many for item in one] == [item.many for item in other]:
            return Items(self._join_item(a, b, depth) for a, b in zip(one, other, strict=True))
        pairs = list(zip(one, other, strict=False))
        head = next((at for at, (a, b) in enumerate(pairs) if a is not b), len(pairs))
        rest = [item.value for item in (*one[head:], *other[head:])]
        return Items((*one[:head], gap(self._like(rest, depth))))

    def _like(self, values: list[Value], depth: int) -> Value:
        """The lines of one file are worth keeping. Other elements would only be taken for sure."""
        lines = all(isinstance(v, String) and any(s.file for s in v.segments) for v in values)
        return self.join_all(values) if lines and depth < _MOST_DEPTH else Unknown()

    def _join_entries(self, one: Entries, other: Entries, depth: int) -> Entries:
        known = one.known | other.known
        for key, (name, item) in one.known.items():
            if key in other.known and other.known[key][1] is not item:
                known[key] = name, self._join_item(item, other.known[key][1], depth)
        others = self.join(one.others, other.others, depth)
        if others is MISSING and list(one.known) != list(other.known):
            others = Unknown()
        return Entries(known, others)


def _names(value: Value) -> tuple[str, ...]:
    """The identifiers of which a value is one."""
    if isinstance(value, Unknown):
        return value.choices.names if value.choices else ()
    return (value.value,) if isinstance(value, String) and value.value.isidentifier() else ()


def _dtype(one: DType, other: DType) -> DType:
    return one if one == other else DType(None)


def is_python_int(value: Value) -> bool:
    return isinstance(value, int) or (isinstance(value, Unknown) and value.is_int)


def memory_of(value: Value) -> MemoryObject | None:
    thing = value.memory if isinstance(value, Array) else getattr(value, "thing", None)
    return thing if isinstance(thing, MemoryObject) else None


def blurred(value: Value, name: str) -> Value:
    """What is left of a variable's value if code that is not followed may have assigned to it."""
    if isinstance(value, NumpyScalar):
        return NumpyScalar(value.dtype, Unknown(name), value.several)
    if isinstance(value, List):
        values = value.values()
        if value.is_tuple and values:
            return List(
                (i._replace(value=blurred(i.value, name)) for i in value.items), is_tuple=True
            )
        return value if values else List([gap()])
    if isinstance(value, String) and not any(mark in value.value for mark in (";", "#", "-D")):
        return Unknown(name)
    if isinstance(value, Unknown) and (value.files or isinstance(value, External)):
        return value
    return Unknown(name) if value is None or isinstance(value, int | float | Unknown) else value
