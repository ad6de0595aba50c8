"""Sizes, alignments and offsets on a device. Each is None where a problem left a type open."""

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
    if type is t.UNKNOWN or type is t.VOID or isinstance(type, t.Signature):
        return None
    return Layout(address_bits // 8, address_bits // 8)


@lru_cache(maxsize=4096)
def _struct_layout(struct: t.Struct, address_bits: int) -> Layout | None:
    members = [layout_of(field.type, address_bits) for field in struct.fields]
    return arrange(struct, members)


def arrange(struct: t.Struct, members: list[Layout | None]) -> Layout | None:
    """Place members of these layouts as C does, honouring packing and alignment attributes."""
    size, alignment, offsets = 0, struct.aligned or 1, []
    for field, member in zip(struct.fields, members, strict=True):
        if member is None:
            return None
        wanted = max(1 if struct.packed or field.packed else member.alignment, field.aligned or 1)
        wanted = min(wanted, struct.pack or wanted)
        offset = 0 if struct.is_union else _round_up(size, wanted)
        offsets.append(offset)
        size = max(size, offset + member.size)
        alignment = max(alignment, wanted)
    return Layout(_round_up(size, alignment), alignment, tuple(offsets))


def offset_of(struct: t.Struct, field: t.Field, address_bits: int = 64) -> int | None:
    layout = layout_of(struct, address_bits)
    return layout.offsets[struct.fields.index(field)] if layout else None


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
