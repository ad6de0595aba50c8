"""Source files for a reader that must answer between two keystrokes.

The front end remembers its work on each chunk of a file, but an edit makes a new file. Here a file
is put together from pieces that end with a top-level item, and an edit keeps the other pieces.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from functools import cached_property

from clcheck.findings import Span
from clcheck.server.branches import AS_WRITTEN, Branch, Forced, find_branches
from clcheck.sources import Anchor, Places, Source
from clcheck.syntax.source import Chunk, SourceFile, SourceFiles
from clcheck.syntax.tokens import Token

Pieces = dict[tuple[str, int], SourceFile]  # by their text, and how many before had the same


class File(SourceFile):
    """A file that is cut into pieces, so that an edit leaves the other pieces' chunks cached."""

    def __init__(self, source: Source, text: str, known: Pieces) -> None:
        super().__init__(source, text)
        self.pieces: Pieces = {}
        if source.anchors:  # a host's string, which is short
            return
        # A cut in the wrong place only costs time, as long as it is outside any comment.
        ends = [self.original(*it.span())[1] for it in re.finditer(r"\n\};?[ \t\r]*\n", self.clean)]
        seen = Counter[str]()
        for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
            part = text[start:end]
            key = part, seen[part]
            seen[part] += 1
            piece = self.pieces[key] = known.get(key) or SourceFile(Source(source.path), part)
            placed = Source(source.path, None, (Anchor(0, *self.places.at(start)),))
            if piece.source != placed:
                piece.source = placed
                piece.places = Places(placed, part)
        self.chunks = [chunk for piece in self.pieces.values() for chunk in piece.chunks]

    @cached_property
    def _branches(self) -> tuple[list[Branch], list[Branch | None]]:
        return find_branches(self.chunks)

    @property
    def branches(self) -> list[Branch]:
        return self._branches[0]

    def chunks_in_branches(self) -> Iterator[tuple[Chunk, Branch | None]]:
        return zip(self.chunks, self._branches[1], strict=True)

    def chunk_at(self, line: int, column: int) -> tuple[Chunk, Branch | None] | None:
        """The last that starts at a place or before it."""

        def start(chunk: Chunk) -> tuple[int, int]:
            at = chunk.hash if chunk.directive is not None else chunk.start
            at += chunk.file.clean[at] == "\n"  # text starts with the end of a directive's line
            return chunk.file.span(at, at)[1:3]

        number = bisect_right(self.chunks, (line, column), key=start) - 1
        return (self.chunks[number], self._branches[1][number]) if number >= 0 else None

    def offset(self, line: int, column: int) -> int | None:
        """In `text`; None for a place in the host's code around it."""
        found = bisect_right(range(len(self.text) + 1), (line, column), key=self.places.at) - 1
        exact = found >= 0 and self.places.at(found) == (line, column)
        return found if exact or not self.source.anchors else None

    def cleaned(self, start: int, end: int) -> str:
        """The part of `clean` for a part of `text`."""
        offsets = range(len(self.clean) + 1)
        first, last = (
            bisect_left(offsets, at, key=lambda offset: self.original(offset, offset)[0])
            for at in (start, end)
        )
        return self.clean[first:last]

    def is_in_comment(self, offset: int) -> bool:
        number = bisect_right(self.comments, offset - 1, key=lambda it: self.original(*it)[0])
        if not number:
            return False
        start, end = self.original(*self.comments[number - 1])
        return offset < end or (offset == end and not self.text[start:end].endswith("*/"))


Rewrite = Callable[[File], File]


class Files(SourceFiles):
    """Each reading may impose outcomes on conditions, and have the files' text changed."""

    def __init__(self, overlay: Mapping[str, str]) -> None:
        super().__init__(overlay)
        self._files: dict[tuple[str, tuple[Anchor, ...]], File] = {}
        self._pieces: dict[str, Pieces] = {}  # by path
        self.begin()

    def begin(self, forced: Forced = AS_WRITTEN, rewrite: Rewrite | None = None) -> None:
        self._forced, self._rewrite = dict(forced), rewrite
        self.served: dict[File, SourceFile] = {}  # with what the preprocessor was given for each
        self.stand_ins: dict[Chunk, Chunk] = {}  # the test that each imposed outcome replaces

    def forget_strings(self, path: str) -> None:
        """Those of a host file move with every edit."""
        self._files = {key: it for key, it in self._files.items() if key[0] != path or not key[1]}

    def header(self, path: str) -> SourceFile | None:
        header = super().header(path)
        return header and self._serve(header.source, header.text)

    def sources(self, sources: tuple[Source, ...]) -> list[SourceFile]:
        unsaved = (self._unsaved(it.path) if it.text is None else None for it in sources)
        return [
            self._serve(source, source.read() if text is None else text)
            for source, text in zip(sources, unsaved, strict=True)
        ]

    def edited(self, file: File, text: str, anchors: tuple[Anchor, ...] = ()) -> File:
        """A file with other text, for one reading."""
        pieces = self._pieces.setdefault(file.path, {})
        new = File(file.source._replace(anchors=anchors or file.source.anchors), text, pieces)
        pieces |= new.pieces
        return new

    def _serve(self, source: Source, text: str) -> SourceFile:
        key = source.path, source.anchors
        file = self._files.get(key)
        if file is None or file.text != text:
            file = self._files[key] = File(source, text, self._pieces.get(source.path, {}))
            self._pieces[source.path] = dict(file.pieces)
        file = self._rewrite(file) if self._rewrite else file
        if file not in self.served:
            self.served[file] = self._with_outcomes(file) if self._forced else file
        return self.served[file]

    def _with_outcomes(self, file: File) -> SourceFile:
        replaced = {}
        for branch in file.branches:
            if branch.test and (outcome := self._forced.get(branch.test[0])) is not None:
                text = f"#{'elif' if branch.earlier else 'if'} {int(outcome == branch.test[1])}"
                stand_in = replaced[branch.opening] = copy(self.generated(text).chunks[0])
                self.stand_ins[stand_in] = branch.opening
        forced = copy(file)
        forced.chunks = [replaced.get(chunk, chunk) for chunk in file.chunks]
        return forced


def tokens_named(word: str, chunk: Chunk) -> list[int]:
    """The numbers of a chunk's tokens that spell a word."""
    if chunk.file.clean.find(word, chunk.start, chunk.end) < 0:
        return []
    return [number for number, token in enumerate(chunk.tokens()) if token == word]


def place_of(token: Token) -> Span:
    """Where the token itself is written, be that in a macro's body."""
    return token.file.span(token.start, token.end)


def place_in(chunk: Chunk, number: int) -> Span:
    return chunk.file.span(*chunk.offsets(number))


def covers(span: Span, line: int, column: int) -> bool:
    """A cursor just after a word is still on it."""
    return span[1:3] <= (line, column) <= span[3:5]
