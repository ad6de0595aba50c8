"""The memory that a built-in function reads or writes through its pointer arguments."""

import re
from functools import cache
from typing import NamedTuple

from clcheck.analysis.values.frames import Frame
from clcheck.analysis.values.terms import Term
from clcheck.semantics import tree as n
from clcheck.semantics import types as t

_ONLY_STORE = ("atomic_init", "atomic_store", "atomic_flag_clear", "atomic_xchg", "atom_xchg")
_SECOND_RESULT = ("sincos", "fract", "modf", "frexp", "lgamma_r", "remquo")


class Transfer(NamedTuple):
    """`length` elements, from `offset * step` elements after the pointer."""

    pointer: n.Expr
    element: t.Type
    reads: bool  # or updates; otherwise it only writes
    length: int | n.Expr = 1
    offset: n.Expr | None = None
    step: int = 1

    def address(self, frame: Frame) -> Term | None:
        world, address = frame.world, frame.value(self.pointer)
        if self.offset is None:
            return address
        offset = frame.signed(frame.value(self.offset))
        skipped = world.make("*", None, offset, world.constant(self.step))
        return frame.moved(address, skipped, self.element)

    def size(self, frame: Frame) -> int | None:
        count = self.length if isinstance(self.length, int) else frame.value(self.length).value
        size = frame.world.size(self.element)
        return count * size if count and size else None


def transfers(call: n.Call) -> list[Transfer]:
    """Those that are known; nothing follows about a pointer that is not among them."""
    name, arguments = call.name, call.arguments
    pointers = [(it, it.type.target) for it in arguments if type(it.type) is t.Pointer]
    if not pointers or call.type is t.UNKNOWN:
        return []
    if shape := _vector_access(name):
        reads, count, step = shape
        return [Transfer(*pointers[0], reads, count, arguments[-2], step)]
    if name.startswith("atom"):
        return [Transfer(*pointers[0], not name.startswith(_ONLY_STORE))]
    if name in _SECOND_RESULT:
        return [Transfer(*pointers[0], False)]
    if name in ("async_work_group_copy", "async_work_group_strided_copy"):
        return [  # the local side is never strided
            Transfer(pointer, element, bool(position), arguments[2])
            for position, (pointer, element) in enumerate(pointers)
            if type(pointer.type) is t.Pointer and pointer.type.space == t.LOCAL
        ]
    return []


@cache
def _vector_access(name: str) -> tuple[bool, int, int] | None:
    match = re.match(r"v(load|store)(a?)(?:_half)?(\d*)", name)
    if match is None:
        return None
    count = int(match[3] or 1)
    return match[1] == "load", count, 4 if match[2] and count == 3 else count
