"""Source files, cut into chunks: directives, and the stretches of text between them.

A chunk is tokenised only if it is reached, and it remembers what it expanded to. That memory is
what lets many programs share the work on a header.
"""

import os
import re
from bisect import bisect_right
from collections.abc import Mapping
from functools import cache, cached_property
from itertools import islice
from typing import Any

from clcheck.files import read_text
from clcheck.findings import Span
from clcheck.sources import COMMENT, NAMED_KERNEL, Places, Source
from clcheck.syntax.tokens import QUOTED, SPACE, TOKEN, Token

_TRIGRAPHS = dict(zip("=/'()!<>-", "#\\^[]|{}~", strict=True))
_SPLICE_OR_TRIGRAPH = re.compile(r"\\[ \t]*\r?\n|\?\?(?:/\r?\n|[=/'()!<>-])")
# The last is a long line with an open quote, which each later quote would scan to its end again.
_COMMENT_OR_QUOTED = re.compile(
    rf"""{COMMENT} | {QUOTED} | "[^\n]{{999,}}() | '[^\n]{{999,}}()""",
    re.VERBOSE,
)
_DIRECTIVE = re.compile(r"\n[ \t\f\v\r]*+(#|%:)[ \t]*([A-Za-z_]\w*|)[^\n]*")
_ANY_DIRECTIVE = r"(?m)^[^\S\n]*+(?:#|%:).*"
_PAGE = 16  # tokens that are placed together
_ODD_SPACE = r"[^\S\x00-\x7f]"


@cache
def _page_pattern() -> re.Pattern[str]:
    return re.compile(f"(?>{TOKEN.pattern.replace('*+(', '*+(?:', 1)}){{{_PAGE}}}", TOKEN.flags)


class Chunk:
    __slots__ = ("_pages", "_starts", "directive", "end", "file", "hash", "memo", "start")

    def __init__(
        self, file: "SourceFile", start: int, end: int, directive: str | None, hash: int = 0
    ) -> None:
        self.file = file
        self.start = start  # of a directive, what follows its name
        self.end = end
        self.directive = directive  # its name; None for text
        self.hash = hash  # where the directive's `#` is
        self.memo: Any = None  # the preprocessor's
        self._starts: list[int] | None = None  # of its pages, as far as they have been needed
        self._pages: dict[int, list[tuple[int, int]]]

    @property
    def text(self) -> str:
        return self.file.clean[self.start : self.end]

    def tokens(self) -> list[str]:
        return TOKEN.findall(self.file.clean, self.start, self.end)

    def offsets(self, index: int) -> tuple[int, int]:
        """Where a token starts and ends."""
        return self._page(index // _PAGE)[index % _PAGE]

    def _page(self, number: int) -> list[tuple[int, int]]:
        """Few tokens of a long chunk are ever placed, so the pages before one are only skipped."""
        if self._starts is None:
            self._starts, self._pages = [self.start], {}
        if number not in self._pages:
            text, starts = self.file.clean, self._starts
            while len(starts) <= number:
                page = _page_pattern().match(text, starts[-1], self.end)
                starts.append(page.end() if page else self.end)
            matches = islice(TOKEN.finditer(text, starts[number], self.end), _PAGE)
            self._pages[number] = [match.span(1) for match in matches]
        return self._pages[number]

    def traced(self, first: int = 0, stop: int | None = None) -> list[Token]:
        found: list[tuple[int, int]] = []
        number, skipped = divmod(first, _PAGE)
        wanted = None if stop is None else stop - number * _PAGE
        while not len(found) % _PAGE and (wanted is None or len(found) < wanted):
            if not (page := self._page(number + len(found) // _PAGE)):
                break
            found += page
        return [Token.at(self.file, start, end) for start, end in found[skipped:wanted]]

    def span(self) -> Span:
        return self.file.span(self.hash, self.end)


class SourceFile:
    def __init__(self, source: Source, text: str, *, written: bool = True) -> None:
        self.source = source
        self.path = source.path
        self.text = text
        self.written = written  # False for predefined macros and -D options
        self.digest: str | None = None  # the cache's, so that a header is hashed once
        self.comments: list[tuple[int, int]] = []
        self._mentions: dict[str, bool] = {}
        self._shifts = [(0, 0)]  # from this offset in `clean` on, `text` is so much further
        # Without splices, trigraphs and comments. Each comment leaves as many spaces.
        self.clean = _COMMENT_OR_QUOTED.sub(self._blank, self._spliced(text))
        self.odd_spaces: list[int] = []  # in `clean`: the first of each directive that had any
        if not self.clean.isascii() and re.search(_ODD_SPACE, self.clean):
            self.clean = re.sub(_ANY_DIRECTIVE, self._with_plain_spaces, self.clean)
        self.chunks = self._cut()

    def _spliced(self, text: str) -> str:
        def replace(match: re.Match[str]) -> str:
            rest = "" if match[0][-1] == "\n" else _TRIGRAPHS[match[0][2]]
            shift = self._shifts[-1][1] + len(match[0]) - len(rest)
            self._shifts.append((match.end() - shift, shift))
            return rest

        if "\r" in text:
            text = re.sub(r"\r(?!\n)", "\n", text)
        return _SPLICE_OR_TRIGRAPH.sub(replace, text) if "\\" in text or "??" in text else text

    def _blank(self, match: re.Match[str]) -> str:
        text = match[0]
        if text[0] != "/":
            return text[0].ljust(len(text)) if match.lastindex else text
        self.comments.append(match.span())
        return " " * len(text)

    def _with_plain_spaces(self, line: re.Match[str]) -> str:
        """clang reads a no-break space as a space. Outside directives, the parser sees to that."""
        found = re.finditer(f"(?x){QUOTED}|({_ODD_SPACE})", line[0])
        odd = [match.start() for match in found if match[1]]
        self.odd_spaces += [line.start() + at for at in odd[:1]]
        letters = list(line[0])
        for at in odd:
            letters[at] = " "
        return "".join(letters)

    def _cut(self) -> list[Chunk]:
        chunks: list[Chunk] = []
        clean, done = self.clean, 0

        def add_text(end: int) -> None:
            if length := len(clean[done:end].rstrip(SPACE)):
                chunks.append(Chunk(self, done, done + length, None))

        for match in _DIRECTIVE.finditer("\n" + clean):  # so every offset is one too large
            add_text(match.start())
            done = match.end() - 1
            end = match.start() - 1 + len(match[0].rstrip(SPACE))
            start = min(match.end(2) - 1, end)
            chunks.append(Chunk(self, start, end, match[2], match.start(1) - 1))
        add_text(len(clean))
        return chunks

    @cached_property
    def places(self) -> Places:
        return Places(self.source, self.text)

    @cached_property
    def kernels(self) -> list[tuple[int, int]]:
        """Where the names are of what reads like a kernel, whether or not it is reached."""
        return [match.span(1) for match in re.finditer(NAMED_KERNEL, self.clean)]

    def original(self, start: int, end: int) -> tuple[int, int]:
        """The part of `text` that a part of `clean` stands for."""
        first = self._shifts[bisect_right(self._shifts, (start, len(self.text))) - 1]
        last = self._shifts[bisect_right(self._shifts, (max(end - 1, start), len(self.text))) - 1]
        return start + first[1], end + last[1]

    def written_text(self, start: int, end: int) -> str:
        start, end = self.original(start, end)
        return self.text[start:end]

    def span(self, start: int, end: int) -> Span:
        start, end = self.original(start, end)
        line, column = self.places.at(start)
        if end <= start:
            return Span(self.path, line, column, line, column)
        end_line, end_column = self.places.at(end - 1)
        return Span(self.path, line, column, end_line, end_column + 1)

    def mentions(self, word: str) -> bool:
        if word not in self._mentions:
            self._mentions[word] = word in self.text
        return self._mentions[word]

    def unterminated_comment(self) -> Span | None:
        if self.comments:
            start, end = self.comments[-1]
            text = self.written_text(start, end)
            if end == len(self.clean) and text[1] == "*" and not text[2:].endswith("*/"):
                return self.span(start, start + 2)
        return None

    def release(self) -> None:
        """Break the cycles between a file and its memos, so that it is freed at once."""
        for chunk in self.chunks:
            if chunk.directive is None:
                for run in chunk.memo or ():
                    run.parsed.clear()
            chunk.memo = None
        self.chunks = []


class SourceFiles:
    """The files of one run. Headers are kept; a program's own sources only until the next one."""

    def __init__(self, overlay: Mapping[str, str] | None = None) -> None:
        self.overlay = {} if overlay is None else overlay  # unsaved text, by path
        self._headers: dict[str, tuple[object, SourceFile]] = {}
        self._sources: dict[tuple[Source, str], SourceFile] = {}
        self._generated: dict[str, SourceFile] = {}
        self._next_position = 1

    def allocate(self, count: int) -> int:
        """The first of so many token positions that nothing else has."""
        self._next_position += count + 1
        return self._next_position - count - 1

    def header(self, path: str) -> SourceFile | None:
        """None if there is no such file; a ClcheckError if it cannot be read."""
        unsaved = self._unsaved(path)
        version: object = unsaved
        if unsaved is None:
            try:
                status = os.stat(path)
            except (OSError, ValueError):
                return None
            if os.path.isdir(path):
                return None
            version = (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        known = self._headers.get(path)
        if known is None or known[0] != version:
            text = read_text(path) if unsaved is None else unsaved
            known = self._headers[path] = (version, SourceFile(Source(path), text))
        return known[1]

    def sources(self, sources: tuple[Source, ...]) -> list[SourceFile]:
        keys = []
        for source in sources:
            unsaved = self._unsaved(source.path) if source.text is None else None
            keys.append((source, source.read() if unsaved is None else unsaved))
        previous = self._sources
        self._sources = {key: previous.get(key) or SourceFile(*key) for key in keys}
        for key in previous.keys() - self._sources.keys():
            previous[key].release()
        return [self._sources[key] for key in keys]

    def generated(self, text: str) -> SourceFile:
        if text not in self._generated:
            self._generated[text] = SourceFile(Source("<options>"), text, written=False)
        return self._generated[text]

    def _unsaved(self, path: str) -> str | None:
        if not self.overlay:
            return None
        return self.overlay.get(path, self.overlay.get(os.path.abspath(path)))
