"""From the places that a driver names to the user's own files, lines and columns."""

import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from itertools import accumulate
from typing import NamedTuple

from clcheck.catalogue import finding
from clcheck.devices.logs import LogPlace, Message
from clcheck.devices.submission import Submission
from clcheck.errors import ClcheckError
from clcheck.files import read_text
from clcheck.findings import Finding, Note, Span
from clcheck.project.paths import shown
from clcheck.project.program import Source
from clcheck.sources import COMMENT, Places

# What drivers call the text that they were given.
_MAIN = re.compile(
    r"(?:.*[/\\])?(?:tempfile[_-]\w+\.cl|OCL\w+(?:\.tmp)?\.cl|CompileSource|CompileCLSource)"
    r"|input\.cl|\d*|<kernel>|<source>|<stdin>|<program source>|program_source|BC-src-code"
)
_DRIVERS_HEADER = re.compile(r"(?:opencl-c(?:-[\w-]+)?|_kernel(?:_\w+)?|cl_kernel)\.h|CTHeader\.h")
_LINE_DIRECTIVE = re.compile(r'[ \t]*#[ \t]*(?:line)?[ \t]+(\d{1,9})(?:[ \t]+"(.*?)")?')
_CONDITIONAL = re.compile(r"[ \t]*#[ \t]*(if|endif)")
_LINE_END = re.compile(r"\r\n|\n|\r")
_TOKEN = re.compile(r"\d[\w.]*|\w+|\S|")
_NOT_CODE = re.compile(COMMENT)


def obeys_line_directives(platform: str, extensions: Iterable[str]) -> bool:
    """Whether a driver's log numbers lines as `#line` says."""
    return platform != "Oclgrind" and "cl_nv_compiler_options" not in extensions


class _File:
    """The lines of one text."""

    def __init__(self, source: Source, text: str) -> None:
        self.source = source
        self.text = text

    @cached_property
    def starts(self) -> list[int]:
        ends = (match.end() for match in _LINE_END.finditer(self.text))
        return [0, *(end for end in ends if end < len(self.text))]

    @cached_property
    def _places(self) -> Places:
        return Places(self.source, self.text)

    @cached_property
    def code(self) -> str:
        """The text with its comments blanked."""
        return _NOT_CODE.sub(lambda comment: re.sub(r"[^\r\n]", " ", comment[0]), self.text)

    def span(self, line: int, byte_column: int) -> Span:
        line = min(line, len(self.starts))
        start = self.starts[line - 1]
        end = self.starts[line] if line < len(self.starts) else len(self.text)
        text = self.text[start:end].rstrip("\r\n")
        if not byte_column:
            return self.token_at(start + len(text) - len(text.lstrip()))
        before = text.encode("utf-8", "surrogateescape")[: byte_column - 1]
        return self.token_at(start + min(len(before.decode("utf-8", "surrogateescape")), len(text)))

    def token_at(self, offset: int) -> Span:
        # The end comes from the source, not from the log's underline, so that drivers agree on it.
        token = _TOKEN.match(self.text, offset)
        line, column = self._places.at(offset)
        return Span(self.source.path, line, column, line, column + len(token[0] if token else ""))


class Headers:
    """The headers that logs have named, each read once however many programs include it."""

    def __init__(self) -> None:
        self._files: dict[str, _File | None] = {}

    def get(self, path: str) -> _File | None:
        if path not in self._files:
            try:
                self._files[path] = _File(Source(path), read_text(path))
            except ClcheckError:
                self._files[path] = None
        return self._files[path]


class _Renumbering(NamedTuple):
    """The lines that follow one `#line` directive."""

    file: str | None  # None if it keeps the driver's name
    number: int  # that it gives to the first of them
    first: int  # the real numbers
    last: int


class Locator:
    """Finds places in one submission and its headers."""

    def __init__(self, submission: Submission, headers: Headers | None = None) -> None:
        self._submission = submission
        self._sources = list(map(_File, submission.program.sources, submission.texts))
        self._header = (headers or Headers()).get

    def start(self) -> Span:
        return self._sources[0].token_at(0)

    def span(self, place: LogPlace, *, obeys_line: bool = True, said: str = "") -> Span | None:
        """None for a place that is not the user's, such as the driver's own header.

        Where `#line` gives several lines one number, the column and what was `said` choose.
        """
        main = bool(_MAIN.fullmatch(place.file))
        lines = [
            line
            for run in (self._renumberings if obeys_line else ())
            if run.file == place.file or (main and run.file is None)
            if run.first <= (line := run.first + place.line - run.number) <= run.last
        ]
        if lines:
            likeliest = max(lines, key=lambda line: self._likeness(line, place.column, said))
            return self._in_sources(likeliest, place.column)
        if main:
            return self._in_sources(place.line, place.column)
        if _DRIVERS_HEADER.fullmatch(os.path.basename(place.file)):
            return None
        header = self._header(self._users_path(place.file))
        return header.span(place.line, place.column) if header else None

    def finding(
        self,
        rule: str,
        message: Message,
        *,
        obeys_line: bool,
        function: Callable[[str], Span] | None = None,
    ) -> Finding:
        """A driver's message at the nearest place that is the user's own."""
        locate = partial(self.span, obeys_line=obeys_line, said=message.text)
        notes = [Note(text, span) for text, place in message.notes if (span := locate(place))]
        span = message.place and locate(message.place)
        if not span and message.included_from:
            span = locate(message.included_from)
        if not span and notes:
            span = notes[0].span
        if not span and message.symbol:
            span = function(message.symbol) if function else self.symbol(message.symbol, ())
        # A guess among the driver's own names is noise: Oclgrind offers `isinf` for `missing`.
        hint = message.hint if any("declared here" in note.message for note in notes) else ""
        return finding(rule, span or self.start(), message.text, hint, tuple(notes))

    def symbol(self, name: str, headers: Iterable[str]) -> Span | None:
        """Where a function is first called, or else first named. Linkers give no place."""
        pattern = re.compile(rf"(?<![\w$]){re.escape(name)}\s*\(")
        first = None
        for file in (*self._sources, *filter(None, map(self._header, headers))):
            for match in pattern.finditer(file.code) if name in file.text else ():
                before = file.code[max(0, match.start() - 80) : match.start()]
                declares = re.search(r"(?<!\breturn)(?<!\belse)(?<=\w)\s+$", before)
                if not declares:
                    return file.token_at(match.start())
                first = first or file.token_at(match.start())
        return first

    @cached_property
    def _first_lines(self) -> list[int]:
        first = self._submission.prelude.count("\n") + 1
        return list(accumulate((len(file.starts) for file in self._sources[:-1]), initial=first))

    def _in_sources(self, line: int, column: int) -> Span | None:
        index = bisect_right(self._first_lines, line) - 1
        if index < 0:
            return None
        return self._sources[index].span(line - self._first_lines[index] + 1, column)

    @cached_property
    def _code_lines(self) -> list[str]:
        code = self._submission.prelude + "".join(file.code for file in self._sources)
        return _LINE_END.split(code)

    def _likeness(self, line: int, column: int, said: str) -> int:
        """2 if the message quotes the token at this place, 1 if a token starts there, else 0."""
        for token in _TOKEN.finditer(self._code_lines[line - 1]):
            if token[0] and token.start() == column - 1:
                return 1 + (f"'{token[0]}'" in said)
        return 0

    @cached_property
    def _renumberings(self) -> list[_Renumbering]:
        """Each `#line` that may be in force. One under an `#if` leaves the earlier ones open."""
        end = len(self._code_lines)
        ended: list[_Renumbering] = []
        running = [_Renumbering(None, 1, 1, end)]
        depth = 0
        for number, line in enumerate(self._code_lines, 1):
            if match := _CONDITIONAL.match(line):
                depth += 1 if match[1] == "if" else -1
            elif match := _LINE_DIRECTIVE.match(line):
                name = match[2].replace("\\\\", "\\") if match[2] else running[0].file
                if depth <= 0:
                    ended += [run._replace(last=number) for run in running]
                    running = []
                running.insert(0, _Renumbering(name, int(match[1]), number + 1, end))
        return ended + running

    def _users_path(self, path: str) -> str:
        for given, folder in self._submission.include_dirs.items():
            if path.startswith((given + "/", given + os.sep)):
                return shown(os.path.join(folder, path[len(given) + 1 :]))
        own_folder = os.path.dirname(self._sources[0].source.path)
        return shown(os.path.join(own_folder, path))
