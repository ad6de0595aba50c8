"""A type with its layout worked out, in one form for both the device and the host."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from clcheck.findings import Span
from clcheck.semantics import types as t
from clcheck.semantics.layout import layout_of
from clcheck.semantics.tree import Typedef
from clcheck.semantics.unit import Unit

RECORDS = ("struct", "union")
SEQUENCES = ("vector", "array")
_FILLER = r"(?i)_*(pad(ding)?|reserved|rsvd?|unused|dummy|filler|spare|align(ment)?)[_\d]*[a-z]?$"


class TypeShape(NamedTuple):
    name: str
    kind: str  # int, uint, float, bool, enum or pointer; or one of RECORDS or SEQUENCES
    size: int
    alignment: int
    element: "TypeShape | None" = None
    length: int = 0
    members: "tuple[Member, ...]" = ()  # those of anonymous structs and unions among them
    span: Span | None = None  # of a struct's or a typedef's declaration
    required: int = 1  # the alignment that attributes demand, which MSVC's packing leaves alone
    bits: int | None = None  # of a bit-field, whose size is that of its type
    plain: bool = True  # False for a C++ class with a constructor or a default value


class Member(NamedTuple):
    name: str
    offset: int
    shape: TypeShape
    span: Span
    used: bool = False  # the kernel names it, so it is no filler, whatever it is called

    @property
    def end(self) -> int:
        return self.offset + self.shape.size


def is_filler(member: Member) -> bool:
    """Whether a member is there only to take up room."""
    return not member.used and re.match(_FILLER, member.name) is not None


class Open(Exception):
    """A type cannot be laid out. The message says why."""


def array_of(element: TypeShape, length: int) -> TypeShape:
    base, bracket, inner = element.name.partition("[")
    name = f"{base}[{length}]{bracket}{inner}"
    size = element.size * length
    return TypeShape(
        name, "array", size, element.alignment, element, length, required=element.required
    )


def placed(name: str | None, offset: int, shape: TypeShape, span: Span) -> list[Member]:
    """What a field adds to its struct: itself, or its own members if it is anonymous."""
    if name is None:
        return [inner._replace(offset=offset + inner.offset) for inner in shape.members]
    return [Member(name, offset, shape, span)]


def holes(shape: TypeShape) -> Iterator[tuple[int, int]]:
    """The offset and the size of each stretch of a struct that no member covers."""
    end = 0
    for member in sorted(shape.members, key=lambda member: member.offset):
        if member.offset > end:
            yield end, member.offset - end
        end = max(end, member.end)
    if shape.size > end:
        yield end, shape.size - end


def innermost(shape: TypeShape) -> TypeShape:
    while shape.kind == "array" and shape.element:
        shape = shape.element
    return shape


def designators(
    shape: TypeShape, prefix: str = "", base: int = 0
) -> Iterator[tuple[str, int, Member]]:
    """Each member as `offsetof` takes it, with its offset; also those of structs with no name."""
    for member in shape.members:
        path, offset = prefix + member.name, base + member.offset
        yield path, offset, member
        inner = innermost(member.shape)
        if inner.name.endswith("(unnamed)"):
            yield from designators(inner, f"{path}{'[0]' * member.shape.name.count('[')}.", offset)


class DeviceShapes:
    """Shapes of one program's types."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self._known: dict[t.Type, TypeShape] = {}
        self._typedefs: dict[t.Type, list[str]] = {}
        for symbol in unit.names.values():
            if type(symbol) is Typedef:
                self._typedefs.setdefault(symbol.type, []).append(symbol.name)

    @cached_property
    def _selected(self) -> set[str]:
        """The names that follow a `.` or a `->`."""
        tokens = (token for token, _ in self.unit.stream.tokens())
        return {name for before, name in pairwise(tokens) if before in (".", "->")}

    def names(self, struct: t.Struct) -> list[str]:
        """Its typedefs' names, and then its tag."""
        return [*self._typedefs.get(struct, ()), *([struct.tag] if struct.tag else ())]

    def spelling(self, struct: t.Struct) -> str | None:
        """How code at program scope can name it."""
        return next(iter(self._typedefs.get(struct, ())), struct.name if struct.tag else None)

    def of(self, type: t.Type) -> TypeShape:
        if type not in self._known:
            self._known[type] = self._build(type)
        return self._known[type]

    def _build(self, type: t.Type) -> TypeShape:
        if isinstance(type, t.Atomic):
            return self.of(type.value)._replace(name=str(type))
        layout = layout_of(type, self.unit.dialect.address_bits)
        if layout is None:
            raise Open("a member's type or length is not known")
        if isinstance(type, t.Array):
            return array_of(self.of(type.element), type.length or 0)
        shape = TypeShape(str(type), _kind(type), layout.size, layout.alignment)
        if isinstance(type, t.Vector):
            return shape._replace(element=self.of(type.element), length=type.length)
        if isinstance(type, t.Struct):
            span = self.unit.stream.span
            members: list[Member] = []
            for field, offset in zip(type.fields, layout.offsets, strict=True):
                members += placed(field.name, offset, self.of(field.type), span(field))
            members = [m._replace(used=is_filler(m) and m.name in self._selected) for m in members]
            name = self.spelling(type) or shape.name
            return shape._replace(name=name, members=tuple(members), span=span(type.start))
        return shape


def _kind(type: t.Type) -> str:
    if isinstance(type, t.Struct):
        return "union" if type.is_union else "struct"
    if isinstance(type, t.Vector):
        return "vector"
    if isinstance(type, t.Enum):
        return "enum"
    if not isinstance(type, t.Scalar):
        return "pointer"
    if type is t.BOOL:
        return "bool"
    return "float" if type.is_float else "int" if type.signed else "uint"
