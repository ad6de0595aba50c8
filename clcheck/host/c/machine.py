"""The evaluator's memory: frames, names, places, and the objects that functions share."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from clcheck.findings import Span
from clcheck.host.c import nodes as n
from clcheck.host.c.session import CHostState
from clcheck.host.c.state import State, choose, initial_value, unwritten_field
from clcheck.host.c.strings import Hole, Included, String, in_common
from clcheck.host.c.unit import Definition
from clcheck.host.c.values import (
    ANY_ENTRY,
    HANDLES,
    Choice,
    Closure,
    KernelList,
    NDRange,
    Operand,
    Place,
    Pointer,
    Record,
    Test,
    Value,
    Variable,
    alternatives,
    is_null,
    is_symbolic,
    same,
    test,
    unknown,
)
from clcheck.project.host_numbers import show
from clcheck.project.launches import HostValue
from clcheck.project.tracker import KernelObject


class Exhausted(Exception):
    """The evaluator has spent as much on this function as it may."""


class Reference(NamedTuple):
    place: Place
    type: n.Type | None
    text: str


# A list is a pack of parameters, and an `Operand` an enumerator.
Binding = Variable | Reference | n.Type | Definition | Operand | list[Reference]


class Frame:
    def __init__(self, definition: Definition, caller: "Frame | None" = None, at: int = 0) -> None:
        self.definition = definition
        self.code = definition.code
        self.unit = definition.unit
        self.caller = caller
        self.called_at = at
        self.depth: int = caller.depth + 1 if caller else 0
        self.root: object = caller.root if caller else definition.node
        self.scopes: list[dict[str, Binding]] = [{}]
        self.this: Operand | None = None  # the object, not a pointer to it
        self.is_wrapper = False  # findings point at the call of it, not into it
        self.jumps: dict[str, State] = {}  # the paths that wait at each target
        self.result = Variable("result", None)
        self.returned_type: n.Type | None = None
        self.extra_arguments: Value = None  # for `va_arg`

    def find(self, name: str) -> Binding | None:
        for scope in reversed(self.scopes):
            if name in scope:
                return scope[name]
        return None

    def is_within(self, function: n.Function) -> bool:
        frame: Frame | None = self
        while frame and frame.definition.node is not function:
            frame = frame.caller
        return frame is not None

    def span(self, at: int) -> Span:
        """Where a call is, as its user sees it: outside wrappers."""
        frame = self
        while frame.is_wrapper and frame.caller:
            frame, at = frame.caller, frame.called_at
        return frame.code.span(at)


class Machine:
    def __init__(self, session: CHostState, frame: Frame) -> None:
        self.session = session
        self.frame = frame
        self.state = State()
        self.is_reached = True  # False after a jump, when `state` means nothing
        self.steps_left = 0

    def spend(self, steps: int = 1) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise Exhausted

    def closure(self, function: n.Function) -> Closure:
        definition = self.frame.definition._replace(node=function)
        return Closure(definition, list(self.frame.scopes), self.frame.this)

    def hole(self, name: str, at: int | None) -> Hole:
        code = self.frame.code
        return Hole(name) if at is None else Hole(name, code.source, *code.extent(at))

    def load(self, place: Place) -> Value:
        root = place[0]
        value = self.state.store.get(root)
        if value is None:
            value = initial_value(root)
        for key in place[1:]:
            value = self.field(value, key)
        if isinstance(value, Choice):
            return self.state.narrowed(value)
        if isinstance(value, HostValue) and (len(place) > 1 or getattr(root, "is_shared", False)):
            return self.session.shared.find(place) or value
        return value

    def field(self, whole: Value, key: Hashable) -> Value:
        if isinstance(whole, Record) and key in whole.fields:
            return whole.fields[key]
        if isinstance(key, KernelObject):
            return key  # the host's handle for a kernel is an index into a table of them
        if isinstance(key, Test):
            key = choose([(frozenset({(key, holds)}), int(holds)) for holds in (False, True)])
        if isinstance(key, Choice):
            return self.state.map(key, lambda index: self.field(whole, index))
        if isinstance(whole, Record):
            is_any = is_symbolic(key) and whole.fields
            if is_any and len(whole.fields) == 1:
                [(index, entry)] = whole.fields.items()
                if is_symbolic(index) and isinstance(entry, KernelObject):
                    return entry  # a loop has made the same kernel for each device
            entries = [whole.fields.get(index) for index in range(len(whole.fields) * bool(is_any))]
            if entries and all(isinstance(entry, KernelObject) for entry in entries):
                return self._any_entry(entries, key)
            return unknown() if is_any else unwritten_field(whole.rest, key)
        if isinstance(whole, Choice):
            return self.state.map(whole, lambda option: self.field(option, key))
        if isinstance(whole, KernelList) and isinstance(key, str):
            return whole if "kernel" in key.lower() else unknown(key)
        if isinstance(whole, KernelList) and is_symbolic(key):
            return self._any_entry(whole.kernels, key)
        if isinstance(whole, KernelList | NDRange) and isinstance(key, int):
            items = whole.kernels if isinstance(whole, KernelList) else whole.sizes
            return items[key] if 0 <= key < len(items) else unknown()
        return unwritten_field(whole, key)

    def _any_entry(self, kernels: list[Value], index: Value) -> Value:
        options = []
        for at, kernel in enumerate(kernels):
            guard = {(ANY_ENTRY, True), (test("==", index, at), True)}
            options.append((frozenset(guard), kernel))
        return self.state.narrowed(choose(options))

    def store(self, place: Place, value: Value) -> None:
        root = place[0]
        if not getattr(root, "is_lost", False):
            whole = self._replaced(self.stored(root), place[1:], value) if place[1:] else value
            self.state.store[root] = whole
        if isinstance(value, (*HANDLES, Choice, Record)) and not self.session.is_trial:
            self.session.shared.note(place, value, self.state, self.frame.definition.node)

    def stored(self, root: Hashable) -> Value:
        value = self.state.store.get(root)
        return initial_value(root) if value is None else value

    def _replaced(self, whole: Value, path: Place, value: Value) -> Value:
        key = path[0]
        if isinstance(whole, String):  # `text[length] = 0` ends it where it ends anyway
            return whole if is_null(value) else String((*whole.parts, Hole("a character")))
        if len(path) > 1:
            value = self._replaced(self.field(whole, key), path[1:], value)
        if not isinstance(whole, Record):
            whole = Record({}, whole if isinstance(whole, HostValue) else unknown())
        if not isinstance(key, str | int):  # it may be any of the elements
            return Record({key: value}, unknown(), whole.length)
        fields = whole.fields
        if (
            isinstance(key, int)
            and len(fields) == 1
            and not isinstance(next(iter(fields)), int | str)
        ):
            fields = {}
        return Record(fields | {key: value}, whole.rest, whole.length)

    def scramble(self, place: Place, *, keep_handles: bool = True) -> None:
        """Code that is not followed may have stored anything there."""
        root = place[0]
        is_unwritten = isinstance(root, HostValue) and root not in self.state.store
        if (isinstance(root, Variable) and root.is_constant) or (is_unwritten and len(place) == 1):
            return
        name = root.name if isinstance(root, Variable) and len(place) == 1 else "?"
        self.store(place, _scrambled(self.load(place), name, keep_handles))

    def forget_elements(self, place: Place) -> None:
        held = self.load(place)
        if isinstance(held, Record) and held.fields:
            self.store(place, Record({}, unknown(), held.length))

    def widen(self, later: State) -> bool:
        """Make unknown each variable that differs in `later`. Returns whether any was known."""
        lost: list[Value] = []
        for root, value in later.store.items():
            is_variable = not isinstance(root, KernelObject) and not getattr(root, "is_lost", False)
            if is_variable and (old := self.stored(root)) is not value:
                self.state.store[root] = _widened(old, value, getattr(root, "name", "?"), lost)
        return bool(lost)

    def temporary(self, value: Value, type: n.Type | None, name: str = "?") -> Place:
        variable = Variable(name, type)
        variable.initial = value
        return (variable,)

    def target(self, pointer: Value) -> Place:
        """The place that a pointer points at."""
        pointer = self.state.narrowed(pointer)
        if isinstance(pointer, Pointer):
            return pointer.place
        if isinstance(pointer, HostValue):
            return (pointer,)
        # An object of OpenCL's stands for a smart pointer to it, too.
        is_object = isinstance(pointer, (*HANDLES, String)) or (
            isinstance(pointer, Choice)
            and any(isinstance(o, HANDLES) for o in alternatives(pointer))
        )
        lost = Variable("?", None)
        lost.initial, lost.is_lost = pointer if is_object else unknown(), True
        return (lost,)

    def whole_target(self, pointer: Value) -> Place:
        """All of the array that a pointer points into."""
        place = self.target(pointer)
        return place[:-1] if len(place) > 1 and not isinstance(place[-1], str) else place

    def element(self, pointer: Value, index: int) -> Value:
        place = self.target(pointer)
        if len(place) > 1 and isinstance(place[-1], int):
            return self.load((*place[:-1], place[-1] + index))
        if isinstance(pointer, Pointer):
            return unknown() if index else self.load(place)
        return self.load((*place, index))

    def reachable_handles(self, value: Value, depth: int = 4) -> Iterator[Value]:
        """OpenCL's objects in a value, also through its pointers."""
        for option in alternatives(value):
            if isinstance(option, HANDLES):
                yield option
            elif isinstance(option, Pointer) and depth:
                yield from self.reachable_handles(self.load(self.whole_target(option)), depth - 1)
            elif isinstance(option, Record) and depth:
                for field in option.fields.values():
                    yield from self.reachable_handles(field, depth - 1)

    def as_string(self, value: Value) -> Value:
        """The text that a value is or points at: a `String`, a choice of them, or the value."""
        if isinstance(value, Choice):
            return self.state.map(value, self.as_string)
        if isinstance(value, Pointer):
            held = self.load(self.whole_target(value))
            if any(isinstance(option, String) for option in alternatives(held)):
                return held
        return value

    def string(self, value: Value, name: str = "") -> String:
        """With a hole for what differs between paths, or is not text at all."""
        options = self.state.options(self.as_string(value))
        hole = String((Hole(name or (show(value) if is_symbolic(value) else "?")),))
        return in_common([text if isinstance(text, String) else hole for _, text in options])


def _scrambled(value: Value, name: str, keep_handles: bool) -> Value:
    if keep_handles and all(isinstance(option, HANDLES) for option in alternatives(value)):
        return value
    if isinstance(value, String):
        ends_open = value.parts and isinstance(value.parts[-1], Hole)
        return value if ends_open else String((*value.parts, Hole(name)))
    if isinstance(value, Record):
        fields = value.fields.items() if keep_handles else ()
        kept = {
            k: _scrambled(v, name, True) for k, v in fields if isinstance(v, (*HANDLES, Record))
        }
        return Record(kept, unknown(name))
    return unknown(name)


def _widened(old: Value, new: Value, name: str, lost: list[Value]) -> Value:
    if same(old, new):
        return old
    if isinstance(new, Record) and isinstance(old, Record | HostValue):
        before = old if isinstance(old, Record) else Record({}, old, new.length)
        length = before.length if before.length == new.length else None
        if same(before.rest, new.rest):
            fields = dict(before.fields)
            for key, value in new.fields.items():
                earlier = fields[key] if key in fields else unwritten_field(before.rest, key)
                fields[key] = _widened(
                    earlier, value, unwritten_field(unknown(name), key).name, lost
                )
            return Record(fields, before.rest, length)
        lost += before.fields.values()
        return Record({}, unknown(name), length)
    if (
        isinstance(old, String)
        and isinstance(new, String)
        and new.parts[: len(old.parts)] == old.parts
    ):
        files = [part for part in new.parts[len(old.parts) :] if isinstance(part, Included)]
        if len(files) == 1:  # a loop that reads a file line by line
            return old if files[0] in old.parts else String((*old.parts, files[0]))
    if not isinstance(old, HostValue | String):
        lost.append(old)
    return _scrambled(old, name, False)
