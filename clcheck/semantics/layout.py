"""Sizes, alignments and offsets on a device. Each is None where a problem left a type open."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from clcheck.semantics import types as t


class Layout(NamedTuple):
    size: int
    alignment: int
    offsets: tuple[int, ...] = ()  # of a struct's fields, in order


def size_of(type: t.Type, address_bits: int = 64) -> int | None:
    layout = layout_of(type, address_bits)
    return layout.size if layout else None


def layout_of(type: t.Type, address_bits: int = 64) -> Layout | None:
    if isinstance(type, t.Scalar):
        return Layout(type.size, type.size)
    if isinstance(type, t.Vector):
        size = type.element.size * (4 if type.length == 3 else type.length)
        return Layout(size, size)
    if isinstance(type, t.Array):
        element = layout_of(type.element, address_bits)
        if element is None or type.length is None:
            return None
        return Layout(element.size * type.length, element.alignment)
    if isinstance(type, t.Struct):
        return _struct_layout(type, address_bits) if type.complete else None
    if isinstance(type, t.Atomic):
        return layout_of(type.value)
    if type.is_unknown or type is t.VOID or isinstance(type, t.Signature):
        return None
    return Layout(address_bits // 8, address_bits // 8)


@lru_cache(maxsize=4096)
def _struct_layout(struct: t.Struct, address_bits: int) -> Layout | None:
    members = []
    for field in struct.fields:
        member = layout_of(field.type, address_bits)
        if member is None:
            return None
        members.append(Layout(member.size, field_alignment(struct, field, member.alignment)))
    return arrange(members, struct.is_union, struct.aligned)


def field_alignment(struct: t.Struct, field: t.Field, natural: int) -> int:
    """Where a field may start, if its type is aligned to `natural`."""
    natural = field.type_aligned or natural
    return packed_alignment(natural, struct.packed or field.packed, field.aligned, struct.pack)


def packed_alignment(natural: int, packed: bool, aligned: int | None, pack: int | None) -> int:
    """A member's alignment under `packed`, `aligned` and `#pragma pack`, as GCC has it."""
    wanted = max(1 if packed else natural, aligned or 1)
    return min(wanted, pack or wanted)


def arrange(members: Iterable[Layout], is_union: bool, aligned: int | None) -> Layout:
    """Place members as C does."""
    size, alignment, offsets = 0, aligned or 1, []
    for member in members:
        offset = 0 if is_union else round_up(size, member.alignment)
        offsets.append(offset)
        size = max(size, offset + member.size)
        alignment = max(alignment, member.alignment)
    return Layout(round_up(size, alignment), alignment, tuple(offsets))


def offset_of(struct: t.Struct, field: t.Field, address_bits: int = 64) -> int | None:
    layout = layout_of(struct, address_bits)
    return layout.offsets[struct.fields.index(field)] if layout else None


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
