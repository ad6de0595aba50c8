"""Sizes and offsets for the engine, which needs them even where a type is the host's to define.

An unknown type counts as one byte. That keeps its elements apart just as its real size would, as
long as the same memory is not also used as another type.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from clcheck.semantics import types as t
from clcheck.semantics.layout import Layout, arrange, layout_of

_NOMINAL_LENGTH = 1 << 20  # of an array in a struct, so that no index reaches the next member
_MOST_VALUES = 64  # that `values_in` lists for one type


@lru_cache(maxsize=4096)
def nominal_layout(type: t.Type, address_bits: int) -> Layout:
    if layout := layout_of(type, address_bits):
        return layout
    if isinstance(type, t.Array):
        element = nominal_layout(type.element, address_bits)
        return Layout(element.size * (type.length or _NOMINAL_LENGTH), element.alignment)
    if isinstance(type, t.Struct) and type.fields:
        members = [nominal_layout(field.type, address_bits) for field in type.fields]
        return arrange(members, type.is_union, None)
    return Layout(1, 1)


def nominal_size(type: t.Type, address_bits: int) -> int:
    return type.size if isinstance(type, t.Scalar) else nominal_layout(type, address_bits).size


def nominal_offset(struct: t.Struct, field: t.Field, address_bits: int) -> int:
    return nominal_layout(struct, address_bits).offsets[struct.fields.index(field)]


def part_at(type: t.Type, offset: int, size: int, address_bits: int = 64) -> tuple[str, t.Type]:
    """The innermost member, element or lane at these bytes: its path, as `[2].x`, and its type."""
    way = ""
    while True:
        if isinstance(type, t.Array | t.Vector):
            step = nominal_size(type.element, address_bits) or 1
            if size > step and (way or isinstance(type, t.Vector)):
                return way, type
            index, offset = divmod(offset, step)
            if isinstance(type, t.Array):
                way += f"[{index}]"
            else:
                way += f".{'xyzw'[index % 4]}" if type.length <= 4 else f".s{index:x}"
            type = type.element
        elif isinstance(type, t.Struct) and type.fields:
            starts = nominal_layout(type, address_bits).offsets
            for field, start in zip(type.fields, starts, strict=True):
                if start <= offset <= start + nominal_size(field.type, address_bits) - size:
                    way += f".{field.name}" if field.name else ""
                    type, offset = field.type, offset - start
                    break
            else:
                return way, type
        else:
            return way, type


def values_in(
    type: t.Type, address_bits: int, *, lanes: bool = False
) -> list[tuple[str, int, t.Type]]:
    """The path, offset and type of each scalar and vector in a type; with `lanes`, of each lane."""

    def walk(part: t.Type, offset: int) -> Iterator[tuple[int, t.Type]]:
        if isinstance(part, t.Array) or (lanes and isinstance(part, t.Vector)):
            step = nominal_size(part.element, address_bits)
            for index in range(part.length or 0):
                yield from walk(part.element, offset + index * step)
        elif isinstance(part, t.Struct) and not part.is_union:
            starts = nominal_layout(part, address_bits).offsets
            for field, start in zip(part.fields, starts, strict=False):
                yield from walk(field.type, offset + start)
        elif isinstance(part, t.Vector) or part.is_arithmetic:
            yield offset, part

    return [
        (part_at(type, offset, nominal_size(part, address_bits), address_bits)[0], offset, part)
        for offset, part in islice(walk(type, 0), _MOST_VALUES)
    ]


# A set of a variable's bytes is an int, with a bit for each.

ALL_BYTES = -1
LARGEST_FOLLOWED = 1 << 17  # bytes; a larger variable is either untouched or all written


def byte_range(offset: int, size: int) -> int:
    if offset < 0 or offset + size > LARGEST_FOLLOWED:
        return ALL_BYTES
    return (1 << size) - 1 << offset


def repeated(some: int, step: int, count: int) -> int:
    return some * ((1 << step * count) - 1) // ((1 << step) - 1)


@lru_cache(maxsize=4096)
def value_bytes(type: t.Type, address_bits: int) -> int:
    """The bytes of a type that are not padding."""
    layout = nominal_layout(type, address_bits)
    if not 0 < layout.size <= LARGEST_FOLLOWED:
        return ALL_BYTES
    if isinstance(type, t.Vector):
        return byte_range(0, type.length * type.element.size)
    if isinstance(type, t.Array) and type.length:
        each = value_bytes(type.element, address_bits)
        return repeated(each, layout.size // type.length, type.length)
    if isinstance(type, t.Struct) and type.fields:
        found = 0
        for field, offset in zip(type.fields, layout.offsets, strict=True):
            if nominal_size(field.type, address_bits):
                found |= value_bytes(field.type, address_bits) << offset
        return found
    return byte_range(0, layout.size)
