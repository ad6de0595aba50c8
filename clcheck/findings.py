"""What clcheck has to say about a place in a file, from a rule or from a driver's log."""

import re
from typing import Any, NamedTuple

from clcheck import records

SEVERITIES = ("error", "warning", "note")


class Span(NamedTuple):
    """Lines and columns count from 1, in characters; `end_column` is just past the end."""

    path: str
    line: int = 1
    column: int = 1
    end_line: int = 1
    end_column: int = 1


class Note(NamedTuple):
    message: str
    span: Span


class Edit(NamedTuple):
    """Replace the span with the text. An empty span inserts."""

    span: Span
    text: str


class Fix(NamedTuple):
    title: str
    edits: tuple[Edit, ...]
    safe: bool  # it cannot change the results of a kernel that built before
    # What its safety rests on, in branches and programs that the rule did not see:
    not_macros: tuple[str, ...] = ()  # none of these words is ever a macro
    function: str | None = None  # this function has no declarations but the edited ones


class Touch(NamedTuple):
    who: str  # "work-item 3"
    element: int
    writes: bool


class BufferPicture(NamedTuple):
    """The accesses of a race or an overrun, for the report to draw on a strip of the buffer."""

    buffer: str
    length: int | None  # in elements
    touches: tuple[Touch, ...]
    kind: str = "buffer"


class MemberBytes(NamedTuple):
    name: str
    offset: int
    size: int


class LayoutPicture(NamedTuple):
    """A struct's bytes on the device and on the host, for the report to draw side by side."""

    device_size: int
    device: tuple[MemberBytes, ...]
    host_size: int
    host: tuple[MemberBytes, ...]
    kind: str = "layout"


Picture = BufferPicture | LayoutPicture


class Finding(NamedTuple):
    rule: str
    family: str
    severity: str
    message: str
    span: Span
    notes: tuple[Note, ...] = ()
    help: str = ""  # the remedy
    fix: Fix | None = None
    variants: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    picture: Picture | None = None

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = records.to_json(self)
        return data

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Finding":
        return records.from_json(cls, data)


def merge(findings: list[Finding]) -> list[Finding]:
    """Sort by place, and say once what several programs, variants, targets or devices share."""
    merged: dict[tuple[Span, str, str], Finding] = {}
    # Each program that includes a header brings the same objects.
    for finding in dict(zip(map(id, findings), findings, strict=True)).values():
        key = (finding.span, finding.rule, _claim(finding))
        first = merged.setdefault(key, finding)
        if first != finding:
            merged[key] = first._replace(
                variants=_union(first.variants, finding.variants),
                targets=_union(first.targets, finding.targets),
                devices=_union(first.devices, finding.devices),
                notes=_notes(first, finding),
                picture=first.picture or finding.picture,
                fix=_common_fix(first.fix, finding.fix),
            )
    return [merged[key] for key in sorted(merged)]


def _claim(finding: Finding) -> str:
    """The message without its example, which differs between the callers of a shared helper."""
    if finding.family != "concurrency":
        return finding.message
    claim = finding.message.partition(" (with ")[0]
    return re.sub(r"( of group)? (\d+|\([\d, ]+\))|\[\d+\]", "", claim)


def _common_fix(first: Fix | None, second: Fix | None) -> Fix | None:
    """A fix is safe only if every program and variant asks for just that one."""
    either = first or second
    return either if first == second or either is None else either._replace(safe=False)


def _notes(first: Finding, second: Finding) -> tuple[Note, ...]:
    """Drivers tell of more or fewer macro expansions, and each log's notes link to the source."""
    if first.family != "build":
        return first.notes
    known = {note.span for note in first.notes}
    return first.notes + tuple(note for note in second.notes if note.span not in known)


def _union(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(first + second))
