"""Buffers that one function keeps in a member or a global, and that another one launches with.

Where `init` makes `self->input` of `n` floats and sets `self->count = n`, `run` sees a buffer of
`self->count` floats. That holds for every object of the type if no other code stores to the two.
Only the size and the flags carry over, since anything may have been written.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from clcheck.host.c.state import State, initial_value, unwritten_field
from clcheck.host.c.types import element_type
from clcheck.host.c.values import Record, Value, Variable
from clcheck.project.host_numbers import substituted, unknowns_in
from clcheck.project.launches import Buffer, HostValue, Number
from clcheck.project.tracker import MemoryObject

_NULL = "(?:0|NULL|nullptr)"
_ROOT = re.compile(r"\w*")


class _Path(NamedTuple):
    owner: str  # the name of a parameter's type or of a class, or the identity of a global
    members: str  # such as `->images.input`; empty for the global itself


class _Kept(NamedTuple):
    buffer: Buffer
    holders: dict[HostValue, HostValue]  # where each unknown of the size is left


class KeptBuffers:
    def __init__(self, code: str) -> None:
        self._code = code
        self._kept: dict[_Path, _Kept] = {}
        self._types: dict[str, str] = {}  # by the identity of a parameter's value

    def note_parameter(self, parameter: Variable) -> None:
        type = element_type(parameter.type) or parameter.type
        if type:
            self._types[initial_value(parameter).identity] = type.name

    def note(self, state: State, function_text: str) -> None:
        """Take what a function has left behind."""
        left = {
            place: value
            for root, whole in state.store.items()
            if not isinstance(root, Variable) or root.is_shared or isinstance(whole, Record)
            for place, value in _stored(initial_value(root), whole)
        }
        for place, value in left.items():
            if not isinstance(value, MemoryObject) or value.opaque:
                continue
            made = value.value
            if isinstance(made, Buffer) and self._stores(place, function_text) == (1, 1):
                buffer = Buffer(size=made.size, access=made.access, created=made.created)
                holders = self._holders(made.size, place, left, function_text)
                self._kept[self._path(place)] = _Kept(buffer, holders)

    def buffer(self, handle: HostValue) -> Buffer:
        """What is known of a `cl_mem` that this function did not make."""
        path = self._path(handle)
        if path not in self._kept:
            return Buffer()
        buffer, holders = self._kept[path]
        root = handle.name.removesuffix(path.members)
        values: dict[HostValue, Number] = dict.fromkeys(unknowns_in(buffer.size))
        for unknown, holder in holders.items():
            owner, members = self._path(holder)
            is_beside = owner == path.owner and members
            values[unknown] = HostValue(root + members, handle.identity) if is_beside else holder
        return buffer._replace(size=substituted(buffer.size, values))

    def _holders(
        self, size: Number, buffer: HostValue, left: dict[HostValue, Value], function_text: str
    ) -> dict[HostValue, HostValue]:
        """Members of the buffer's object, or globals, that no other function changes."""
        holders = {}
        for unknown in unknowns_in(size):
            places = [place for place, value in left.items() if value == unknown]
            for place in places + [unknown] * (unknown not in left):
                is_beside = place.identity == buffer.identity and self._path(place).members
                if place.identity in self._types and not is_beside:
                    continue  # a parameter, or a member of another one
                here, in_file = self._stores(place, function_text)
                if here == in_file:
                    holders[unknown] = place
        return holders

    def _path(self, place: HostValue) -> _Path:
        return _Path(self._types.get(place.identity, place.identity), _ROOT.sub("", place.name, 1))

    def _stores(self, place: HostValue, function_text: str) -> tuple[int, int]:
        """How many statements of the function, and of the whole file, may change it."""
        name = place.last_name
        return _count_stores(name, function_text), _count_stores(name, self._code)


def _count_stores(name: str, code: str) -> int:
    word = rf"{re.escape(name)}(?<!\w{re.escape(name)})\b"
    assigned = rf"(?:[-+*/%&|^]|<<|>>)?=(?!=|\s*{_NULL}\b)|\+\+|--"
    constructed = rf"[({{](?!\s*{_NULL}?[)}}])"
    lines = re.findall(rf"(?m)^.*\b{re.escape(name)}\b.*", code)
    # Its address goes to `clSetKernelArg`, but any other function may store through it.
    lent = sum(
        bool(re.search(rf"(?i:swap).*{word}|&\s*\(?[\w.>-]*{word}", line))
        for line in lines
        if not re.search("(?i)arg|sizeof", line)
    )
    return lent + len(re.findall(rf"{word}\s*(?:{assigned}|{constructed})", "\n".join(lines)))


def _stored(place: Value, value: Value) -> Iterator[tuple[HostValue, Value]]:
    """Each value, with the unknown that another function reads from its place."""
    if isinstance(value, Record):
        for name, member in value.fields.items():
            if isinstance(name, str):
                yield from _stored(unwritten_field(place, name), member)
    elif isinstance(place, HostValue):
        yield place, value
