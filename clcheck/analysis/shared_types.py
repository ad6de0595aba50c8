"""The types that cross between host and device: those that a kernel's parameters reach."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from clcheck.analysis.usage import pointer_conversions
from clcheck.semantics import types as t
from clcheck.semantics.layout import field_alignment, layout_of, round_up
from clcheck.semantics.tree import (
    AddressOf,
    Binary,
    Call,
    Cast,
    Expr,
    Function,
    Index,
    Name,
    Typedef,
    Variable,
)
from clcheck.semantics.unit import Unit


class Crossing(NamedTuple):
    """One way for data to pass between the host and a kernel."""

    kernel: Function
    parameter: Variable
    type: t.Type  # of the argument itself, or of what it points to
    space: int  # 0 for an argument that is passed by value
    typedef: Typedef | None = None  # the one that it was spelt with


class SharedTypes(NamedTuple):
    crossings: list[Crossing]
    structs: dict[t.Struct, Crossing]  # each with the first way to it; inner ones come first


def shared_types(unit: Unit, *, local: bool = False) -> SharedTypes:
    """With `local`, also the types of `__local` arguments, whose size alone the host knows."""
    found = SharedTypes([], {})
    seen: set[t.Struct] = set()

    def reach(type: t.Type, crossing: Crossing) -> None:
        type = t.innermost(type)
        if isinstance(type, t.Struct) and type.complete and type not in seen:
            seen.add(type)
            for field in type.fields:
                if not isinstance(field.type, t.Scalar):
                    reach(field.type, crossing)
            found.structs[type] = crossing
        elif isinstance(type, t.Pointer) and type.space not in (t.LOCAL, t.PRIVATE):
            reach(type.target, crossing)

    declared = [crossing for kernel in unit.kernels for crossing in _crossings(kernel)]
    for crossing in declared + _reinterpreted(unit):
        if local or crossing.space != t.LOCAL:
            found.crossings.append(crossing)
            reach(crossing.type, crossing)
    return found


def _crossings(kernel: Function) -> Iterator[Crossing]:
    for parameter in kernel.parameters:
        type, typedef = parameter.type, parameter.specifiers.typedef
        if isinstance(type, t.Pointer):
            yield Crossing(kernel, parameter, type.target, type.space, typedef)
        elif not isinstance(type, t.Pipe):  # the host cannot read or write a pipe's packets
            yield Crossing(kernel, parameter, type, 0, typedef)


def _reinterpreted(unit: Unit) -> list[Crossing]:
    """A buffer of bytes or words holds whatever structs the kernel or its helpers make of it."""
    functions = unit.reachable(*unit.kernels)
    pending: list[tuple[Function, Expr, t.Type]] = [
        (function, cast.operand, wanted.target)
        for function in functions
        for cast, given, wanted in pointer_conversions(function)
        if type(wanted.target) is t.Struct
        and type(given.target) is not t.Struct
        and given.space != t.PRIVATE
    ]
    callers: dict[Function | None, list[tuple[Function, Call]]] = {}
    for function in functions if pending else ():
        for call in function.find(Call):
            callers.setdefault(unit.definition(call), []).append((function, call))
    found, seen = [], set()
    for function, pointer, struct in pending:
        origin = pointer_origin(pointer)
        if origin is None or (origin, struct) in seen:
            continue
        seen.add((origin, struct))
        if origin not in function.parameters:
            pending += [(function, origin.init, struct)] if origin.init else []
        elif function.is_kernel:
            found.append(Crossing(function, origin, struct, getattr(origin.type, "space", 0)))
        else:
            number = function.parameters.index(origin)
            pending += [
                (it, call.arguments[number], struct) for it, call in callers.get(function, ())
            ]
    return found


def pointer_origin(pointer: Expr) -> Variable | None:
    """The variable that a pointer comes from, through casts and arithmetic."""
    while True:
        if type(pointer) is Cast:
            pointer = pointer.operand
        elif type(pointer) is Binary and pointer.op in "+-":
            pointer = pointer.left
        elif type(pointer) is AddressOf and type(pointer.operand) is Index:
            pointer = pointer.operand.base
        elif type(pointer) is Name and type(pointer.symbol) is Variable:
            return pointer.symbol
        else:
            return None


class Padding(NamedTuple):
    """Padding that no declaration asks for."""

    before: t.Field | None  # None at the end
    offset: int
    size: int
    alignment: int  # that brings it about
    cause: t.Type  # the scalar or vector that is so aligned
    fragile: bool  # some hosts leave less of it, or none


@lru_cache(maxsize=4096)
def gaps(struct: t.Struct, address_bits: int) -> list[Padding]:
    layout = layout_of(struct, address_bits)
    if layout is None:
        return []
    found = []
    end = 0
    for field, offset in zip(struct.fields, layout.offsets, strict=True):
        member = layout_of(field.type, address_bits)
        assert member
        if offset > end:
            found += _gap(struct, field, end, offset, address_bits)
        end = max(end, offset + member.size)
    if layout.size > end:
        found += _gap(struct, None, end, layout.size, address_bits)
    return found


def _gap(
    struct: t.Struct, before: t.Field | None, start: int, end: int, bits: int
) -> list[Padding]:
    if before:
        asked, loosest, alignment, cause = _field_alignments(struct, before, bits)
    else:
        asked, loosest, alignment, cause = _alignments(struct, bits)
    if round_up(start, asked) == end:
        return []
    return [Padding(before, start, end - start, alignment, cause, round_up(start, loosest) != end)]


class _Alignments(NamedTuple):
    asked: int  # by attributes
    loosest: int  # on the host that aligns least
    device: int
    cause: t.Type


@lru_cache(maxsize=4096)
def _alignments(type: t.Type, bits: int) -> _Alignments:
    type = t.innermost(type)
    if isinstance(type, t.Struct):
        least = type.aligned or 1
        fields = [_field_alignments(type, field, bits) for field in type.fields]
        fields.append(_Alignments(least, least, least, type))
        strictest = max(fields, key=lambda field: field.device)
        return strictest._replace(
            asked=max(field.asked for field in fields),
            loosest=max(field.loosest for field in fields),
        )
    layout = layout_of(type, bits)
    assert layout
    # 32-bit Linux aligns nothing to more than 4, and MSVC aligns a cl_ vector as its element.
    element = type.element.size if isinstance(type, t.Vector) else layout.alignment
    return _Alignments(1, min(element, 4), layout.alignment, type)


def _field_alignments(struct: t.Struct, field: t.Field, bits: int) -> _Alignments:
    asked, loosest, device, cause = _alignments(field.type, bits)
    asked, loosest, device = (field_alignment(struct, field, n) for n in (asked, loosest, device))
    return _Alignments(asked, loosest, device, cause)
