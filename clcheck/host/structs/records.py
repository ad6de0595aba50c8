"""Lays out structs, unions, enums, vectors and atomics, as GCC and MSVC do."""

from typing import NamedTuple

from clcheck.findings import Span
from clcheck.host.structs.abis import Abi, scalar
from clcheck.host.structs.shapes import Member, Open, TypeShape, innermost, placed
from clcheck.semantics.layout import packed_alignment, round_up


class Attributes(NamedTuple):
    packed: bool = False
    aligned: int | None = None
    vector_size: int | None = None


class Field(NamedTuple):
    name: str | None
    shape: TypeShape
    span: Span
    attributes: Attributes = Attributes()
    bits: int | None = None


def lay_out_record(
    name: str, kind: str, fields: list[Field], attributes: Attributes, pack: int | None, abi: Abi
) -> TypeShape:
    if abi.msvc and (pack or 0) > abi.pointer:
        pack = None
    members: list[Member] = []
    size, alignment, required = 0, attributes.aligned or 1, 1
    end = 0  # of the last member, in bits
    unit: tuple[int, int] | None = None  # the offset and size of MSVC's open unit of bit-fields
    for field in fields:
        shape, bits = field.shape, field.bits
        packed = attributes.packed or field.attributes.packed
        if attributes.packed and not innermost(shape).plain and not abi.msvc:
            raise Open("compilers differ on whether to pack a member that has a constructor")
        wanted = packed_alignment(shape.alignment, packed, field.attributes.aligned, pack)
        if abi.msvc:
            # Here no packing undoes an alignment that was asked for.
            required = max(required, asked := max(field.attributes.aligned or 1, shape.required))
            wanted = max(wanted, asked)
        offset = 0 if kind == "union" else round_up(size, wanted)
        if bits is None:
            unit, end = None, 8 * (offset + shape.size)
            members += placed(field.name, offset, shape, field.span)
        else:
            if packed or pack or field.attributes.aligned or shape.required > 1 or kind == "union":
                raise Open("it has a bit-field in a union, or one that is packed or aligned")
            if abi.msvc:
                if not bits and not unit:
                    continue
                if bits and unit and unit[1] == shape.size and end + bits <= 8 * sum(unit):
                    offset, end = unit[0], end + bits
                else:
                    unit, end = (offset, shape.size) if bits else None, 8 * offset + bits
            else:
                if not bits or end % (8 * wanted) + bits > 8 * shape.size:
                    end = round_up(end, 8 * wanted)
                offset, end = end // (8 * wanted) * wanted, end + bits
                wanted = wanted if field.name else 1
            if field.name:
                narrow = shape._replace(name=f"{shape.name} : {bits}", bits=bits)
                members.append(Member(field.name, offset, narrow, field.span))
        size = max(size, sum(unit) if unit else round_up(end, 8) // 8)
        alignment = max(alignment, wanted)
    return TypeShape(
        name,
        kind,
        round_up(size, alignment),
        alignment,
        members=tuple(members),
        required=alignment if attributes.aligned else required,
    )


def enum_shape(name: str, values: list[int], attributes: Attributes, abi: Abi) -> TypeShape:
    """Of an enum that does not name its integer type."""
    signed = min(values) < 0 or abi.msvc
    bits = max(max(values).bit_length(), (~min(values)).bit_length()) + signed
    sizes = (1, 2, 4, 8) if attributes.packed else (4, 8)
    size = 4 if abi.msvc else next((n for n in sizes if bits <= 8 * n), 8)
    base = scalar(abi, name, "int" if signed else "uint", size)
    return base._replace(kind="enum", element=base)


def vectorised(name: str, shape: TypeShape, attributes: Attributes) -> TypeShape:
    if size := attributes.vector_size:
        if shape.kind not in ("int", "uint", "float"):
            raise Open("`vector_size` is understood only on a scalar")
        if size > 16:
            raise Open("the alignment of a vector of over 16 bytes depends on the compiler's flags")
        return TypeShape(name, "vector", size, size, shape, size // max(shape.size, 1))
    return shape


def atomic(shape: TypeShape, abi: Abi) -> TypeShape:
    if shape.size not in (1, 2, 4, 8, 2 * abi.pointer):
        raise Open("compilers differ on the layout of an atomic of this size")
    return shape._replace(alignment=max(shape.size, shape.alignment))
