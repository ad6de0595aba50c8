"""What a host declares, whatever its language."""

from dataclasses import dataclass
from typing import NamedTuple

from clcheck.findings import Span
from clcheck.host.structs.shapes import TypeShape


class HostType(NamedTuple):
    name: str  # a tag or a typedef's name
    span: Span
    shape: TypeShape | str  # or why it cannot be laid out
    has_body: bool  # it is the first name of a struct or union that is defined here
    depth: int = 0  # how many namespaces and structs enclose it


class HostEnumerator(NamedTuple):
    name: str
    value: int | None
    span: Span
    enum: str | None  # the name of its enum
    scoped: bool  # that is an `enum class`
    nested: bool  # in a namespace or a struct


@dataclass(eq=False)
class Declared:
    types: list[HostType]
    enumerators: list[HostEnumerator]


def one_of(candidates: list[HostType]) -> HostType:
    """The outermost type of a name. If several are and they differ, none is laid out."""
    depth = min(host.depth for host in candidates)
    last = [host for host in candidates if host.depth == depth][-1]
    if depth == 0:
        return last
    for other in candidates:
        if bare_layout(other.shape) != bare_layout(last.shape):
            why = f"another scope has a different `{other.name}`, on line {other.span.line}"
            return last._replace(shape=why)
    return last


def bare_layout(shape: TypeShape | str) -> object:
    """A layout without its places and the spellings of its types."""
    if isinstance(shape, str):
        return None
    members = [(member.name, member.offset, bare_layout(member.shape)) for member in shape.members]
    return shape.kind, shape.size, shape.bits, shape.element and bare_layout(shape.element), members
