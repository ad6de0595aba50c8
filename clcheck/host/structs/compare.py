"""Finds the first place at which the host's idea of a type parts from the device's.

Members of the same name must lie at the same offset. Where the two sides spell a stretch
differently, such as `float4 p` and `float x, y, z, w`, the bytes decide: each scalar that the
device reads must be one of the same size and kind on the host.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from clcheck.findings import LayoutPicture, MemberBytes, Span
from clcheck.host.structs.data_types import shape_of
from clcheck.host.structs.shapes import (
    RECORDS,
    SEQUENCES,
    DeviceShapes,
    Member,
    Open,
    TypeShape,
    innermost,
    is_filler,
)
from clcheck.project.launches import DataType
from clcheck.semantics import types as t
from clcheck.semantics.unit import Unit

_MOST_ELEMENTS = 1024  # of a longer array, so many and the last stand for all

_REMEDIES = {
    "offset": "give both sides the same members in the same order, and fill each gap with a "
    "named member",
    "size": "use the matching `cl_` type on the host, with the same array length",
    "type": "use the matching `cl_` type on the host",
    "missing": "declare the member on both sides, at the same place",
}


class Difference(NamedTuple):
    owner: str  # the device's struct or typedef
    member: str | None  # None if the size alone differs
    what: str  # offset, size, type or missing
    device: str  # what each side has, in words
    host: str
    device_span: Span
    host_span: Span
    picture: LayoutPicture | None = None  # of the two structs

    def sentence(self, host: str = "the host") -> str:
        subject = f"member `{self.member}` of `{self.owner}`" if self.member else f"`{self.owner}`"
        if self.what == "missing":
            return f"{subject} {self.device} on the device, but {host} {self.host}"
        return f"{subject} {self.device} on the device, but {self.host.split(' ', 1)[1]} on {host}"

    @property
    def remedy(self) -> str:
        if self.member is None and self.picture:
            return "give both sides the same members, and name the padding at the end"
        return _REMEDIES[self.what]


def compare_data(unit: Unit, type: t.Type, data: DataType, host_span: Span) -> Difference | None:
    """How a host's value differs from a kernel's type. None too if that type is not known."""
    try:
        device = DeviceShapes(unit).of(type)
    except Open:
        return None
    return first_difference(device, shape_of(data, host_span), device.span or host_span, host_span)


def first_difference(
    device: TypeShape, host: TypeShape, device_span: Span, host_span: Span
) -> Difference | None:
    """The spans are those of the two declarations."""
    if device.kind in RECORDS and host.kind in RECORDS:
        found = _records(device, host, device.span or device_span, host.span or host_span)
        if found is None or found.picture:  # an inner struct that differs has drawn its own
            return found
        return found._replace(picture=LayoutPicture(*_drawn(device), *_drawn(host)))
    found = _members(
        device.name, Member("", 0, device, device_span), Member("", 0, host, host_span)
    )
    if found is None and device.size != host.size:
        return _size(device, host, device_span, host_span)
    return found


def _drawn(shape: TypeShape) -> tuple[int, tuple[MemberBytes, ...]]:
    return shape.size, tuple(MemberBytes(m.name, m.offset, m.shape.size) for m in shape.members)


def _records(
    device: TypeShape, host: TypeShape, device_span: Span, host_span: Span
) -> Difference | None:
    twins = _twins(device, host)
    for ours in device.members:
        twin = twins.get(ours.name)
        if is_filler(ours):
            continue
        if twin:
            found = _members(device.name, ours, twin)
        else:
            # The host need spell out only one view of a union.
            views = [it for it in device.members if it.offset < ours.end and ours.offset < it.end]
            if any(it.name in twins for it in views):
                continue
            misses = [_bytes(device, it, host, host_span) for it in views or [ours]]
            found = misses[0] if all(misses) else None
        if found:
            return found
    return _size(device, host, device_span, host_span) if device.size != host.size else None


def _twins(device: TypeShape, host: TypeShape) -> dict[str, Member]:
    """The host's member for each of the device's: `mass` pairs with `Mass`, `m_mass` or `mass_`."""
    exact = {member.name: member for member in host.members}
    twins = {
        member.name: exact.pop(member.name) for member in device.members if member.name in exact
    }
    ours = [(_plain(member.name), member) for member in device.members if member.name not in twins]
    theirs = [(_plain(name), member) for name, member in exact.items()]
    counts = Counter(plain for plain, _ in ours), Counter(plain for plain, _ in theirs)
    alike = {plain: member for plain, member in theirs if counts[0][plain] == counts[1][plain] == 1}
    return twins | {member.name: alike[plain] for plain, member in ours if plain in alike}


def _plain(name: str) -> str:
    return re.sub(r"^m(_|(?=[A-Z]))|_", "", name).lower()


def _size(device: TypeShape, host: TypeShape, device_span: Span, host_span: Span) -> Difference:
    sizes = f"takes {_count(device.size)}", f"takes {_count(host.size)}"
    return Difference(device.name, None, "size", *sizes, device_span, host_span)


def _members(owner: str, ours: Member, theirs: Member) -> Difference | None:
    def differ(what: str, device: str, host: str) -> Difference:
        return Difference(owner, ours.name or None, what, device, host, ours.span, theirs.span)

    if ours.offset != theirs.offset:
        return differ("offset", f"is at offset {ours.offset}", f"is at offset {theirs.offset}")
    device, host = ours.shape, theirs.shape
    left, right = innermost(device), innermost(host)
    alike = _same_rows(device, host) and host.bits in (None, 8 * host.size)
    if (
        alike
        and left.kind in RECORDS
        and right.kind in RECORDS
        and (left is device) == (right is host)
    ):
        inner = first_difference(left, right, ours.span, theirs.span)
        if inner or device.size == host.size:
            return inner
    elif (
        alike
        and host.size <= device.size
        and all(_holds(host, *probe) for probe in _scalars(device, 0))
    ):
        return None  # the host may leave out the idle lane of a three-element vector
    what = "type" if device.size == host.size else "size"
    return differ(what, f"is {_described(device)}", f"is {_described(host)}")


def _same_rows(device: TypeShape, host: TypeShape) -> bool:
    """Whether the rows match. `m[12]` is `m[3][4]` flattened, but `m[4][3]` is another matrix."""
    ours, theirs = _strides(device), _strides(host)
    return ours <= theirs or theirs <= ours


def _strides(shape: TypeShape) -> set[int]:
    if shape.kind not in SEQUENCES or not shape.element or shape.element.kind not in SEQUENCES:
        return set()
    return {shape.element.size} | _strides(shape.element)


def _bytes(device: TypeShape, ours: Member, host: TypeShape, host_span: Span) -> Difference | None:
    """Compare a member that the host has under no such name."""
    names = {member.name for member in _twins(device, host).values()}
    # A host member that is padding, or is paired with another device member, cannot stand for this
    # one.
    free = [m for m in host.members if m.name not in names and not is_filler(m)]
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


def _scalars(
    shape: TypeShape, offset: int, most: int = _MOST_ELEMENTS
) -> Iterator[tuple[int, TypeShape]]:
    """Where the device reads scalars."""
    if shape.kind in SEQUENCES and shape.element:
        ends = {*range(min(shape.length, most)), shape.length - 1}
        for index in sorted(ends - {-1}):
            yield from _scalars(
                shape.element, offset + index * shape.element.size, max(most // len(ends), 16)
            )
    elif shape.kind in RECORDS:
        for member in shape.members[: 1 if shape.kind == "union" else None]:
            if not is_filler(member):
                yield from _scalars(member.shape, offset + member.offset, most)
    else:
        yield offset, shape


def _holds(shape: TypeShape, offset: int, scalar: TypeShape) -> bool:
    """Whether a scalar like this one starts at the offset."""
    if not 0 <= offset < shape.size:
        return False
    if shape.kind == "bytes":
        return offset + scalar.size <= shape.size
    if shape.kind in SEQUENCES and shape.element:
        return _holds(shape.element, offset % shape.element.size, scalar)
    if shape.kind in RECORDS:
        return any(_holds(m.shape, offset - m.offset, scalar) for m in shape.members)
    # A host has no half, and keeps one in a 16-bit integer.
    alike = (shape.kind == "float") == (scalar.kind == "float") or scalar.size == 2
    return offset == 0 and shape.size == scalar.size and alike


def _described(shape: TypeShape) -> str:
    name = "a pointer" if shape.name == "pointer" else f"`{shape.name}`"
    kind = {"float": "floating-point, "}.get(shape.kind, "")
    return f"{name} ({'' if 'float' in name or 'double' in name else kind}{_count(shape.size)})"


def _count(size: int) -> str:
    return f"{size} byte{'s' * (size != 1)}"
