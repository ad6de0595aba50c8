"""Buffers that one function keeps in a member or a global, and that another one launches with.

Where `init` makes `self->input` of `n` floats and sets `self->count = n`, `run` sees a buffer of
`self->count` floats. Only the size and the flags carry over, since anything may have been written.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from clcheck.host.c.state import State, initial_value, unwritten_field
from clcheck.host.c.values import Record, Value, Variable
from clcheck.project.host_numbers import substituted
from clcheck.project.launches import Buffer, HostValue, Number
from clcheck.project.tracker import MemoryObject

_NULL = "(?:0|NULL|nullptr)"
# For each unknown of a size: the member beside the buffer that holds it, or a global's own value.
# None for what a member or a global held before it was overwritten.
_Holders = dict[HostValue, str | HostValue | None]


class _Kept(NamedTuple):
    buffer: Buffer
    holders: _Holders
    is_member: bool


class KeptBuffers:
    def __init__(self, code: str) -> None:
        self._code = code
        self._kept: dict[str, _Kept] = {}

    def note(self, state: State) -> None:
        """Take what a function has left behind."""
        held = [(it, value) for it, value in state.store.items() if isinstance(it, Variable)]
        shared = [(it, value) for it, value in held if it.is_shared]
        in_globals: _Holders = {initial_value(it): None for it, _ in shared}
        in_globals |= {value: initial_value(it) for it, value in shared if type(value) is HostValue}
        for variable, value in shared:
            self._keep(variable.name, value, in_globals, is_member=False)
        for record in _records(list(state.store.values())):
            members = {name: it for name, it in record.fields.items() if isinstance(name, str)}
            beside: _Holders = {unwritten_field(record.rest, name): None for name in members}
            beside |= {it: name for name, it in members.items() if type(it) is HostValue}
            for name, value in members.items():
                self._keep(name, value, in_globals | beside, is_member=True)

    def _keep(self, name: str, value: Value, holders: _Holders, *, is_member: bool) -> None:
        if isinstance(value, MemoryObject) and isinstance(made := value.value, Buffer):
            if not value.opaque and name not in self._kept and self._is_set_once(name):
                buffer = Buffer(size=made.size, access=made.access, created=made.created)
                self._kept[name] = _Kept(buffer, holders, is_member)

    def _is_set_once(self, name: str) -> bool:
        word = rf"{re.escape(name)}(?<!\w{re.escape(name)})\b"
        stores = rf"{word}\s*(?:=(?!=|\s*{_NULL}\b)|[({{](?!\s*{_NULL}?[)}}]))"
        lines = re.findall(rf"(?m)^.*\b{re.escape(name)}\b.*", self._code)
        # Its address goes to `clSetKernelArg`, but any other function may store through it.
        is_lent = any(
            re.search(rf"(?i:swap).*{word}|&\s*\(?[\w.>-]*{word}", line)
            and not re.search("(?i)arg|sizeof", line)
            for line in lines
        )
        return not is_lent and len(re.findall(stores, "\n".join(lines))) == 1

    def buffer(self, handle: HostValue) -> Buffer:
        """What is known of a `cl_mem` that this function did not make."""
        owner, _, name = handle.name.replace("->", ".").rpartition(".")
        if name not in self._kept or bool(owner) != self._kept[name].is_member:
            return Buffer()
        buffer, holders = self._kept[name][:2]
        prefix = handle.name.removesuffix(name)
        values: dict[HostValue, Number] = {
            x: HostValue(prefix + holder, handle.identity) if isinstance(holder, str) else holder
            for x, holder in holders.items()
        }
        return buffer._replace(size=substituted(buffer.size, values))


def _records(values: list[Value]) -> Iterator[Record]:
    for value in values:
        if isinstance(value, Record):
            yield value
            yield from _records(list(value.fields.values()))
