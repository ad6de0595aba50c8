"""The files that a recording names, as they are today."""

import os
from collections.abc import Callable
from functools import cache
from hashlib import blake2b

from clcheck.findings import Span
from clcheck.recording.documents import Document, documents_in
from clcheck.recording.model import File, Line, Path, Recording


def _digest(text: str) -> str:
    """A checkout may change the line ends."""
    return blake2b(text.replace("\r\n", "\n").encode("utf-8", "replace"), digest_size=6).hexdigest()


class Files:
    def __init__(self, read: Callable[[str], str]) -> None:
        """`read` gives the text at an absolute path, and "" for a file that cannot be read."""
        self.text: Callable[[str], str] = cache(lambda path: read(os.path.abspath(path)))
        self.lines: Callable[[str], list[str]] = cache(lambda path: self.text(path).split("\n"))
        self.documents: Callable[[str], list[Document]]
        self.documents = cache(lambda path: documents_in(path, self.text(path)))

    def describe(self, path: str, line_numbers: set[int]) -> File:
        lines = self.lines(path)
        numbers = sorted(number for number in line_numbers if number <= len(lines))
        marks = tuple(Line(number, _digest(lines[number - 1].strip())) for number in numbers)
        return File(Path(path), _digest(self.text(path)), marks)

    def changed(self, recording: Recording) -> set[str]:
        return {
            file.path for file in recording.files if _digest(self.text(file.path)) != file.digest
        }

    def placer(self, recording: Recording) -> Callable[[Span], Span]:
        """From a host's line as it was recorded to all the code on it, wherever it is now."""
        changed = self.changed(recording)
        edited = (file for file in recording.files if file.path in changed)
        marks = {(file.path, line.number): line.digest for file in edited for line in file.lines}
        digests = cache(lambda path: [_digest(line.strip()) for line in self.lines(path)])

        def place(span: Span) -> Span:
            number, lines = span.line, self.lines(span.path)
            if mark := marks.get((Path(span.path), number)):
                same = (n for n, digest in enumerate(digests(span.path), 1) if digest == mark)
                number = min(same, key=lambda n: abs(n - span.line), default=number)
            line = lines[number - 1].rstrip() if number <= len(lines) else ""
            return Span(
                span.path, number, len(line) - len(line.lstrip()) + 1, number, len(line) + 1
            )

        return place
