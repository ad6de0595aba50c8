"""Findings' pictures, laid out as tables, which are legible at any width and to a screen reader."""

from itertools import groupby, pairwise
from typing import NamedTuple

from clcheck.findings import BufferPicture, LayoutPicture, MemberBytes

ELEMENT_LIMIT = 8  # touched elements in a strip
LANE_LIMIT = 8  # work-items


class Element(NamedTuple):
    number: int | None  # None stands for elements that are left out
    style: str  # inside, outside or clash


class Strip(NamedTuple):
    elements: list[Element]
    lanes: dict[str, list[str]]  # by work-item, what it does to each element
    left_out: int  # accesses


class Block(NamedTuple):
    name: str
    style: str  # same, differs, padding or beyond
    rows: int


class ByteRow(NamedTuple):
    first: int
    last: int
    blocks: list[Block]  # those that start in this row, the device's before the host's


def strip(picture: BufferPicture) -> Strip:
    """The touched elements with their neighbours, and both ends of the buffer."""
    touched = list(dict.fromkeys(touch.element for touch in picture.touches))[:ELEMENT_LIMIT]
    names = list(dict.fromkeys(t.who for t in picture.touches if t.element in touched))[:LANE_LIMIT]
    touches = [t for t in picture.touches if t.element in touched and t.who in names]
    length = picture.length

    def style(number: int) -> str:
        if number < 0 or (length is not None and number >= length):
            return "outside"
        here = [touch for touch in touches if touch.element == number]
        shared = len({touch.who for touch in here}) > 1
        return "clash" if shared and any(touch.writes for touch in here) else "inside"

    near = {n for number in touched for n in (number - 1, number + 1) if style(n) != "outside"}
    numbers = sorted({0, *touched, *near, *([length - 1] if length else [])})
    elements = [Element(numbers[0], style(numbers[0]))]
    for before, number in pairwise(numbers):
        if number > before + 1:
            elements.append(Element(None, style(before + 1)))
        elements.append(Element(number, style(number)))
    if length is None:
        elements.append(Element(None, "inside"))

    def deed(who: str, number: int | None) -> str:
        kinds = {t.writes for t in touches if t.who == who and t.element == number}
        return ", ".join("write" if writes else "read" for writes in sorted(kinds))

    lanes = {who: [deed(who, element.number) for element in elements] for who in names}
    return Strip(elements, lanes, len(picture.touches) - len(touches))


def byte_rows(picture: LayoutPicture) -> list[ByteRow]:
    """A row for each run of bytes in which neither side has a boundary."""
    sides = ((picture.device, picture.device_size), (picture.host, picture.host_size))
    edges = {0, picture.device_size, picture.host_size}
    edges |= {m.offset + size for m in picture.device + picture.host for size in (0, m.size)}
    rows = [ByteRow(start, end - 1, []) for start, end in pairwise(sorted(edges))]
    # By place alone, since the two sides may name a member differently.
    shared = {member[1:] for member in picture.device} & {member[1:] for member in picture.host}
    places = [{member.name: member for member in members} for members, _ in sides]

    def agrees(member: MemberBytes) -> bool:
        return member[1:] in shared and all(p.get(member.name, member) == member for p in places)

    for members, size in sides:
        contents = [
            (row.first >= size, [m for m in members if 0 <= row.first - m.offset < m.size])
            for row in rows
        ]
        at = 0
        for (beyond, held), run in groupby(contents):
            height = len(list(run))
            if held:  # several, in a union
                style = "same" if all(map(agrees, held)) else "differs"
                block = Block(", ".join(member.name for member in held), style, height)
            else:
                block = Block(
                    *(("past the end", "beyond") if beyond else ("padding", "padding")), height
                )
            rows[at].blocks.append(block)
            at += height
    return rows
