"""Strings that are known in part, and that know where each of their parts is written."""

import ast
import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from clcheck.host.mentions import is_kernel_file
from clcheck.host.model import Piece, SourceFile
from clcheck.host.python.modules import FIELD, Module, Site
from clcheck.host.python.values import (
    Array,
    Bound,
    DType,
    Instance,
    List,
    NumpyScalar,
    Unknown,
    Value,
)
from clcheck.project.embedded.text import CLOSE, IN_STEP, OPEN, Candidate, Text, at, hole, join

MAX_LENGTH = 1 << 20  # of one string: `a = a + a` doubles it on every line
_MOST_SEGMENTS = 5000
_TEXT = attrgetter("value")


class Segment(NamedTuple):
    value: str  # a hole's is its name between `OPEN` and `CLOSE`
    site: Site | None = None
    start: int = -1  # its range in the value of the literal at `site`; -1 for the whole node
    end: int = -1
    name: str | None = None  # of the placeholder or operand that it stands in for
    file: SourceFile | None = None  # it is the text of this file

    @property
    def is_hole(self) -> bool:
        return self.value[:1] == OPEN

    def part(self, start: int, end: int) -> "Segment":
        if self.start < 0 or self.name is not None:
            return self._replace(value=self.value[start:end])
        end = min(end, len(self.value))
        return Segment(self.value[start:end], self.site, self.start + start, self.start + end)


class String:
    __slots__ = ("segments", "used_up", "value")

    def __init__(self, segments: Iterable[Segment]) -> None:
        self.segments = tuple(filter(_TEXT, segments))
        self.value = "".join(map(_TEXT, self.segments))
        if len(self.value) > MAX_LENGTH or len(self.segments) > _MOST_SEGMENTS:
            self.segments = unknown_text("a long string").segments
            self.value = self.segments[0].value
        self.used_up = False  # it has become part of another

    @property
    def known(self) -> bool:
        return OPEN not in self.value

    def part(self, start: int, end: int) -> list[Segment]:
        found, offset = [], 0
        for segment in self.segments:
            after = offset + len(segment.value)
            if start < after and offset < end:
                whole = segment.is_hole or (start <= offset and after <= end)
                found.append(
                    segment if whole else segment.part(max(start - offset, 0), end - offset)
                )
            offset = after
        return found

    def substituted(
        self, pattern: str, replacement: "Callable[[re.Match[str]], tuple[str, Value] | str]"
    ) -> "String":
        """Each match gives way to plain text, or to a placeholder's name and its value."""
        segments: list[Segment] = []
        done = 0
        for match in re.finditer(f"{OPEN}[^{CLOSE}]*{CLOSE}|{pattern}", self.value):
            if len(segments) > _MOST_SEGMENTS:
                break
            if match[0] and match[0][0] != OPEN:
                new, place = replacement(match), self.part(*match.span())[0]
                segments += self.part(done, match.start())
                segments += [place.part(0, 1)] if isinstance(new, str) else put(*new, place)
                done = match.end()
        self.used_up = self.used_up or bool(segments)
        return String([*segments, *self.part(done, len(self.value))]) if segments else self


def plain(value: str, site: Site | None = None) -> String:
    return String([Segment(value, site)])


def unknown_text(name: str) -> String:
    return plain(hole(name.replace(OPEN, "").replace(CLOSE, ""), 0, 1).value)


def file_text(file: SourceFile) -> String:
    return String([Segment(unknown_text(file.name).value, file=file)])


def literal(site: Site, value: str | bytes) -> String:
    text = value if isinstance(value, str) else value.decode("latin-1")
    return String([Segment(text.replace(OPEN, "_").replace(CLOSE, "_"), site, 0, len(text))])


def as_string(value: Value) -> String | None:
    """What `str` gives, if anything of that is known."""
    if isinstance(value, NumpyScalar) and isinstance(value.value, int):
        value = value.value
    if isinstance(value, String):
        return value
    if isinstance(value, Unknown) and value.files:
        return String(s for piece in value.files for s in _piece_text(piece).segments)
    return plain(str(value)) if value is None or isinstance(value, int | float) else None


def _piece_text(piece: Piece) -> String:
    return (
        file_text(piece._replace(edited=True))
        if isinstance(piece, SourceFile)
        else unknown_text("")
    )


def known_text(value: Value) -> str | None:
    return value.value if isinstance(value, String) and value.known else None


def put(name: str, value: Value, place: Segment) -> list[Segment]:
    """A value in a placeholder's place. Only whole lines of code keep a place of their own."""
    string = as_string(value) or unknown_text(name)
    string.used_up = True
    if re.search(r"[;\n]", string.value) or any(segment.file for segment in string.segments):
        return list(string.segments)
    return [place._replace(value=segment.value, name=name) for segment in string.segments]


def concatenated(operands: Iterable[tuple[Value, Site | None]]) -> String:
    segments: list[Segment] = []
    for value, site in operands:
        string = as_string(value) or unknown_text(site.text if site else "")
        string.used_up = True
        stand_in = {"site": site, "name": ""}
        segments += (
            s if s.site or s.file or not site else s._replace(**stand_in)  # type: ignore[arg-type]
            for s in string.segments
        )
    return String(segments)


def either(one: String, other: String) -> String:
    """What two strings have in common at their ends, with a hole between."""
    if one.value == other.value:
        return one
    if re.search(r"[{;\n]", one.value + other.value):
        ends = (
            _alike(one.segments, other.segments),
            _alike(one.segments[::-1], other.segments[::-1]),
        )
    else:  # options or a path: by whole words
        words = [re.findall(rf"{OPEN}[^{CLOSE}]*{CLOSE}|[\w.]+|.", s.value) for s in (one, other)]
        ends = (_alike(*words), _alike(words[0][::-1], words[1][::-1]))
    shortest = min(len(one.value), len(other.value))
    head, tail = ends[0], min(ends[1], shortest - ends[0])
    middle = unknown_text("either").segments
    return String([*one.part(0, head), *middle, *one.part(len(one.value) - tail, len(one.value))])


def _alike(first: Iterable[Segment | str], second: Iterable[Segment | str]) -> int:
    length = 0
    for one, other in zip(first, second, strict=False):
        if one != other:
            break
        length += len(one if isinstance(one, str) else one.value)
    return length


def file_named(value: Value) -> SourceFile | None:
    """The file that a path leads to, by the end of it that is known."""
    if isinstance(value, Unknown):
        first = value.files[0] if len(value.files) == 1 else None
        return SourceFile(first.name) if isinstance(first, SourceFile) else None
    tail = value.value.rpartition(CLOSE)[2] if isinstance(value, String) else ""
    if "." not in tail or "\n" in tail:
        return None
    named = os.path.splitext(tail)[0].strip("/\\") and re.search(r"\w\.\w+\Z", tail)
    return SourceFile(tail.lstrip("/\\")) if named else None


def kernel_files_in(value: Value) -> list[Piece]:
    """The kernel files that a value names, or is made from."""
    if isinstance(value, List):
        found = [kernel_files_in(item.value) or [None] for item in value.items[:100]]
        pieces = [piece for each in found for piece in each]
        return pieces if any(pieces) else []
    if isinstance(value, Unknown):
        return list(value.files)
    file = file_named(value)
    return [file] if file and is_kernel_file(file.name) else []


def key_of(value: Value) -> Hashable:
    """Values with one key are equal."""
    if isinstance(value, NumpyScalar):
        value = value.value
    if isinstance(value, slice):
        return Unknown()
    if isinstance(value, String):
        return value.value if value.known else value
    if isinstance(value, DType) and value.type:
        return value.type._replace(name="")
    if isinstance(value, List) and (values := value.values()) is not None:
        return tuple(v if isinstance(v, List) else key_of(v) for v in values)
    return value


def is_constant(key: Hashable) -> bool:
    """Whether a key differs from every other such key."""
    if type(key) is tuple:
        return all(map(is_constant, key))
    return not isinstance(key, Unknown | String | DType | List | Instance | Array | Bound)


def pieces_of(string: String, home: Module) -> Iterator[Piece]:
    """A program's text, cut wherever it passes from one file to another."""
    last: list[Module | None] = [None]

    def owner(segment: Segment) -> SourceFile | Module | None:
        if segment.file:
            last[0] = None
        elif segment.site and (last[0] is None or "\n" in segment.value.strip()):
            last[0] = segment.site.module
        return segment.file or last[0]

    for key, run in groupby(string.segments, owner):
        segments = list(run)
        written = "".join(s.value for s in segments if not s.is_hole)
        if isinstance(key, SourceFile):
            yield key
        elif key and written.strip():
            yield _candidate(segments, key)._replace(path="" if key is home else key.path)
        elif written.strip() or any(segment.is_hole for segment in segments):
            yield None


def _candidate(segments: list[Segment], module: Module) -> Candidate:
    literals: dict[ast.expr, Text | None] = {}
    texts, filled, length = [], [], 0
    for segment in segments:
        site, value = segment.site, segment.value
        text = Text(value, (IN_STEP,) * len(value))
        if site and site.module is module:
            if site.node not in literals:
                literals[site.node] = _literal_text(site)
            whole = literals[site.node] if segment.start >= 0 else None
            place = whole.part(segment.start, segment.end) if whole else None
            if place and segment.name is None and len(place.value) == len(value):
                text = Text(value, place.offsets)
            else:
                offsets = place.offsets if place else module.written(*module.extent(site.node))[1]
                text = at(value, offsets[0], offsets[-1] + 1) if offsets else text
        if segment.name is not None and not segment.is_hole:
            filled.append((segment.name, length, length + len(value)))
        texts.append(text)
        length += len(value)
    return Candidate(join(texts), filled=tuple(filled))


def _literal_text(site: Site) -> Text | None:
    """None if it cannot be laid over the value that Python gives it."""
    node = site.node
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    values = (part.value if isinstance(part, ast.Constant) else FIELD for part in parts)
    length = sum(len(value) for value in values if isinstance(value, str | bytes))
    text = site.module.literal(node) if isinstance(node, ast.Constant | ast.JoinedStr) else None
    return text if text and len(text.value) == length else None
