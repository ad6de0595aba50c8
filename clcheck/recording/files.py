"""The files that a recording names, as they are today."""

import os
from collections.abc import Callable
from functools import cache
from hashlib import blake2b
from typing import Any, TypeVar

from clcheck.findings import Span
from clcheck.project.launches import DataType
from clcheck.recording.documents import Document, documents_in
from clcheck.recording.model import Device, File, Line, Path, Piece, Recording, Signature

Record = TypeVar("Record", bound=tuple[Any, ...])


def digest(text: str) -> str:
    """A checkout may change the line ends."""
    return blake2b(text.replace("\r\n", "\n").encode("utf-8", "replace"), digest_size=6).hexdigest()


class Files:
    def __init__(self, read: Callable[[str], str]) -> None:
        """`read` gives the text at an absolute path, and "" for a file that cannot be read."""
        self.read: Callable[[str], str] = lambda path: read(os.path.abspath(path))
        self.text: Callable[[str], str] = cache(self.read)
        self.lines: Callable[[str], list[str]] = cache(lambda path: self.text(path).split("\n"))
        self.documents: Callable[[str], list[Document]]
        self.documents = cache(lambda path: documents_in(path, self.text(path)))

    def describe(self, path: str, line_numbers: set[int]) -> File:
        lines = self.lines(path)
        numbers = sorted(number for number in line_numbers if number <= len(lines))
        marks = tuple(Line(number, digest(lines[number - 1].strip())) for number in numbers)
        return File(Path(path), digest(self.text(path)), marks)

    def since(self, recording: Recording) -> "Changes":
        return Changes(self, recording)


class Changes:
    """What has become of one recording's files. Each is read only when it is asked about."""

    def __init__(self, files: Files, recording: Recording) -> None:
        self._files = files
        self._then: dict[str, File] = {file.path: file for file in recording.files}
        self.changed: Callable[[str], bool] = cache(self._changed)
        self._digests = cache(lambda path: [digest(line.strip()) for line in files.lines(path)])
        self._placed: dict[int, tuple[Any, Any]] = {}  # by `id`, as launches share their arguments

    def _changed(self, path: str) -> bool:
        return path in self._then and digest(self._files.text(path)) != self._then[path].digest

    def placed(self, record: Record) -> Record:
        """A record whose spans are moved to where their lines are now, and cover their code."""
        if id(record) not in self._placed:
            self._placed[id(record)] = (record, self._place(record))
        placed: Record = self._placed[id(record)][1]
        return placed

    def _place(self, record: tuple[Any, ...]) -> tuple[Any, ...]:
        if isinstance(record, Span):
            return self._span(record)
        if isinstance(record, DataType | Device | Piece | Signature):
            return record
        items = [self.placed(item) if isinstance(item, tuple) else item for item in record]
        return tuple.__new__(type(record), items)

    def _span(self, span: Span) -> Span:
        number, lines = span.line, self._files.lines(span.path)
        if self.changed(span.path):
            mark = next(
                (it.digest for it in self._then[span.path].lines if it.number == number), ""
            )
            same = (n for n, today in enumerate(self._digests(span.path), 1) if today == mark)
            number = min(same, key=lambda n: abs(n - span.line), default=number)
        line = lines[number - 1].rstrip() if number <= len(lines) else ""
        return Span(span.path, number, len(line) - len(line.lstrip()) + 1, number, len(line) + 1)
