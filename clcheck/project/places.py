"""Between offsets in a source's text and lines and columns in the user's file."""

import re
from bisect import bisect_right

from clcheck.project.program import Anchor, Source


class Places:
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
