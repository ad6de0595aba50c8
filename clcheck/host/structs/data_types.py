"""The `DataType` of an argument, to and from the `TypeShape` in which layouts are compared."""

from clcheck.findings import Span
from clcheck.host.structs.shapes import RECORDS, SEQUENCES, Member, TypeShape, array_of
from clcheck.project import launches
from clcheck.project.launches import DataType


def data_type(shape: TypeShape) -> DataType:
    """Arrays of arrays or of vectors become one row of scalars."""
    element = shape
    while element.kind in SEQUENCES and element.element:
        element = element.element
    length = shape.length if shape.kind == "vector" else shape.size // max(element.size, 1)
    kind = {"enum": "int", "pointer": "uint"}.get(element.kind, element.kind)
    members = tuple(launches.Member(m.name, m.offset, data_type(m.shape)) for m in element.members)
    return DataType(shape.name, "record" if kind in RECORDS else kind, shape.size, length, members)


def shape_of(data: DataType, span: Span) -> TypeShape:
    """A `DataType` has no places of its own, so `span` stands for all its members."""
    if data.kind == "bytes":
        return TypeShape(data.name, "bytes", data.size, 1)
    # A vector of three takes the room of four.
    count = 4 if data.length == 3 and data.size % 3 else data.length
    size = data.size // max(count, 1)
    members = tuple(Member(m.name, m.offset, shape_of(m.type, span), span) for m in data.members)
    if data.kind == "complex":
        element = array_of(TypeShape(data.name, "float", size // 2, 1), 2)._replace(name=data.name)
    else:
        kind = "struct" if data.kind == "record" else data.kind
        element = TypeShape(data.name, kind, size, 1, members=members, span=span)
    if count == 1:
        return element
    return TypeShape(data.name, "array" if members else "vector", data.size, 1, element, count)
