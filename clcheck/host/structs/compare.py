"""Finds the first place at which the host's idea of a type parts from the device's.

Members of the same name must lie at the same offset. Where the two sides spell a stretch
differently, such as `float4 p` and `float x, y, z, w`, the bytes decide: each scalar that the
device reads must be one of the same size and kind on the host.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from clcheck.findings import Span
from clcheck.host.structs.shapes import RECORDS, SEQUENCES, Member, Shape

_FILLER = r"(?i)_*(pad(ding)?|reserved|rsvd?|unused|dummy|filler|spare|align(ment)?)[_\d]*[a-z]?$"


class Difference(NamedTuple):
    owner: str  # the device's struct or typedef
    member: str | None  # None if the size alone differs
    what: str  # offset, size, type or missing
    device: str  # what each side has, in words
    host: str
    device_span: Span
    host_span: Span


def first_difference(
    device: Shape, host: Shape, device_span: Span, host_span: Span
) -> Difference | None:
    """The spans are those of the two declarations."""
    if device.kind in RECORDS and host.kind in RECORDS:
        return _records(device, host, device.span or device_span, host.span or host_span)
    found = _members(
        device.name, Member("", 0, device, device_span), Member("", 0, host, host_span)
    )
    if found is None and device.size != host.size:
        return _size(device, host, device_span, host_span)
    return found


def _records(device: Shape, host: Shape, device_span: Span, host_span: Span) -> Difference | None:
    theirs = {member.name: member for member in host.members}
    for ours in device.members:
        twin = theirs.get(ours.name)
        if re.match(_FILLER, ours.name):
            continue
        if twin:
            found = _members(device.name, ours, twin)
        elif _overlaps_another(ours, device):
            continue  # the host need not spell out every view of a union
        else:
            found = _bytes(device, ours, host, host_span)
        if found:
            return found
    return _size(device, host, device_span, host_span) if device.size != host.size else None


def _size(device: Shape, host: Shape, device_span: Span, host_span: Span) -> Difference:
    sizes = f"takes {_count(device.size)}", f"takes {_count(host.size)}"
    return Difference(device.name, None, "size", *sizes, device_span, host_span)


def _overlaps_another(member: Member, shape: Shape) -> bool:
    return any(
        other is not member and other.offset < member.end and member.offset < other.end
        for other in shape.members
    )


def _members(owner: str, ours: Member, theirs: Member) -> Difference | None:
    def differ(what: str, device: str, host: str) -> Difference:
        return Difference(owner, ours.name or None, what, device, host, ours.span, theirs.span)

    if ours.offset != theirs.offset:
        return differ("offset", f"is at offset {ours.offset}", f"is at offset {theirs.offset}")
    device, host = ours.shape, theirs.shape
    left, right = device, host
    while left.kind == right.kind == "array" and left.element and right.element:
        left, right = left.element, right.element
    if left.kind in RECORDS and right.kind in RECORDS:
        inner = first_difference(left, right, ours.span, theirs.span)
        if inner or device.size == host.size:
            return inner
    elif host.size <= device.size and all(_holds(host, *probe) for probe in _scalars(device, 0)):
        return None  # the host may leave out the idle lane of a three-element vector
    what = "type" if device.size == host.size else "size"
    return differ(what, f"is {_described(device)}", f"is {_described(host)}")


def _bytes(device: Shape, ours: Member, host: Shape, host_span: Span) -> Difference | None:
    """Compare a member that the host has under no such name."""
    names = {member.name for member in device.members}
    # What the host calls by another device member's name, or fills in, cannot stand for this one.
    free = [m for m in host.members if m.name not in names and not re.match(_FILLER, m.name)]
    rest = host._replace(members=tuple(free))
    for offset, scalar in _scalars(ours.shape, ours.offset):
        if not _holds(rest, offset, scalar):
            there = next((m for m in host.members if m.end > offset), None)
            has = "is missing"
            if there:
                has = f"has `{there.name}` in its place, {_described(there.shape)}"
                has += f" at offset {there.offset}"
            return Difference(
                device.name,
                ours.name,
                "missing",
                f"is {_described(ours.shape)} at offset {ours.offset}",
                has,
                ours.span,
                there.span if there else host_span,
            )
    return None


def _scalars(shape: Shape, offset: int) -> Iterator[tuple[int, Shape]]:
    """Where the device reads scalars. Of a long array, the ends stand for all."""
    if shape.kind in SEQUENCES and shape.element:
        ends = {*range(min(shape.length, 4 if shape.kind == "array" else 16)), shape.length - 1}
        for index in sorted(ends - {-1}):
            yield from _scalars(shape.element, offset + index * shape.element.size)
    elif shape.kind in RECORDS:
        for member in shape.members[: 1 if shape.kind == "union" else None]:
            if not re.match(_FILLER, member.name):
                yield from _scalars(member.shape, offset + member.offset)
    else:
        yield offset, shape


def _holds(shape: Shape, offset: int, scalar: Shape) -> bool:
    """Whether a scalar like this one starts at the offset."""
    if not 0 <= offset < shape.size:
        return False
    if shape.kind in SEQUENCES and shape.element:
        return _holds(shape.element, offset % shape.element.size, scalar)
    if shape.kind in RECORDS:
        return any(_holds(m.shape, offset - m.offset, scalar) for m in shape.members)
    # A host has no half, and keeps one in a 16-bit integer.
    alike = (shape.kind == "float") == (scalar.kind == "float") or scalar.size == 2
    return offset == 0 and shape.size == scalar.size and alike


def _described(shape: Shape) -> str:
    name = "a pointer" if shape.name == "pointer" else f"`{shape.name}`"
    kind = {"float": "floating-point, "}.get(shape.kind, "")
    return f"{name} ({'' if 'float' in name or 'double' in name else kind}{_count(shape.size)})"


def _count(size: int) -> str:
    return f"{size} byte{'s' * (size != 1)}"
