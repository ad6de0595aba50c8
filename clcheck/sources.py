"""A piece of OpenCL C, and where its text lies in the user's file."""

import re
from bisect import bisect_right
from typing import NamedTuple

from clcheck.files import read_text

# An identifier with this prefix stands for a template's placeholder: an unknown value or type.
PLACEHOLDER = "__clcheck_unknown_"

# A comment of C and its relatives. One that is never closed runs to the end.
COMMENT = r"(?://[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z))"

# What comes before a kernel's name.
# Also under a macro's name, such as `KERNEL_FQ void`, and with `#endif` or comments in between.
_GAP = r"(?:\s|(?:#|//).*|/\*[^*]{0,400}\*/)"
KERNEL_HEAD = (
    rf"(?:kernel|KERNEL)\w*+{_GAP}++(?:[\w$]++\s*+(?:\([^;{{}}]{{0,400}}\))?{_GAP}*+){{0,3}}?void\b"
)
NAMED_KERNEL = KERNEL_HEAD + rf"(?:{_GAP}|__attribute__\s*\(\([^;{{}}]{{0,200}}?\)\)+)*+(\w+)\s*\("


class Anchor(NamedTuple):
    """From this offset on, embedded text runs in step with its host file from this place."""

    offset: int
    line: int
    column: int


class Source(NamedTuple):
    path: str  # as findings show it; absolute, or relative to the working folder
    text: str | None = None  # None stands for the whole file on disk
    anchors: tuple[Anchor, ...] = ()  # sorted; empty unless the text is embedded in a host file

    def read(self) -> str:
        return read_text(self.path) if self.text is None else self.text


class Places:
    """Between offsets in a source's text and lines and columns in the user's file."""

    def __init__(self, source: Source, text: str) -> None:
        self._anchors = source.anchors or (Anchor(0, 1, 1),)
        self._line_starts = [0] + [match.end() for match in re.finditer(r"\r\n?|\n", text)]

    def at(self, offset: int) -> tuple[int, int]:
        """The line and the column of an offset."""
        found = bisect_right(self._anchors, offset, key=lambda anchor: anchor.offset)
        anchor = self._anchors[max(found - 1, 0)]
        row = bisect_right(self._line_starts, offset)
        rows_down = row - bisect_right(self._line_starts, anchor.offset)
        if rows_down <= 0:
            return anchor.line, anchor.column + max(offset - anchor.offset, 0)
        return anchor.line + rows_down, offset - self._line_starts[row - 1] + 1
