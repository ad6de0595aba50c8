"""An editor's text, and the way between its positions and ours."""

import os
import re
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

from lsprotocol import types as lsp
from pygls.uris import from_fs_path, to_fs_path
from pygls.workspace import PositionCodec

from clcheck.engine.fixes import BOM
from clcheck.errors import ClcheckError
from clcheck.files import read_text
from clcheck.findings import Span
from clcheck.project.paths import shown


class Document:
    """The editor counts from 0, mostly in UTF-16 units; a `Span` from 1, in characters."""

    def __init__(self, uri: str, text: str, version: int | None, codec: PositionCodec) -> None:
        self.uri = uri
        self.version = version
        self.path = path_of(uri)
        self.text = text.removeprefix(BOM)
        self._units = codec.client_num_units
        self._mark = self._units(BOM) * text.startswith(BOM)

    @cached_property
    def lines(self) -> list[str]:
        return re.split(r"\r\n?|\n", self.text)

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else ""

    def position(self, line: int, column: int) -> lsp.Position:
        before = self.line(line)[: max(column - 1, 0)]
        units = len(before) if before.isascii() else self._units(before)
        return lsp.Position(max(line - 1, 0), units + self._mark * (line == 1))

    def range(self, span: Span) -> lsp.Range:
        return lsp.Range(self.position(*span[1:3]), self.position(*max(span[1:3], span[3:5])))

    def whole(self) -> lsp.Range:
        return self.range(Span(self.path, 1, 1, len(self.lines), len(self.lines[-1]) + 1))

    def place(self, position: lsp.Position) -> tuple[int, int]:
        """A line and a column."""
        line = position.line + 1
        ends = list(accumulate(map(self._units, self.line(line))))
        return line, bisect_right(ends, position.character - self._mark * (line == 1)) + 1


class Documents:
    """The open documents, and any other file that a finding points into."""

    def __init__(self, codec: PositionCodec) -> None:
        self.codec = codec
        self.open: dict[str, Document] = {}  # by path
        self._closed: dict[str, Document] = {}

    def put(self, uri: str, text: str, version: int) -> Document:
        self.forget_closed()
        document = self.open[path_of(uri)] = Document(uri, text, version, self.codec)
        return document

    def forget_closed(self) -> None:
        self._closed.clear()

    def at(self, path: str) -> Document:
        path = shown(path)
        if path in self.open:
            return self.open[path]
        if path not in self._closed:
            try:
                text = read_text(path)
            except (ClcheckError, ValueError):
                text = ""
            uri = from_fs_path(os.path.abspath(path)) or path
            self._closed[path] = Document(uri, text, None, self.codec)
        return self._closed[path]

    def location(self, span: Span) -> lsp.Location:
        document = self.at(span.path)
        return lsp.Location(document.uri, document.range(span))


def path_of(uri: str) -> str:
    """As findings give it. Text that was never saved stands for a kernel in the working folder."""
    return shown(to_fs_path(uri) or "".join(c if c.isalnum() else "-" for c in uri) + ".cl")
