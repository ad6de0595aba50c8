"""The texts in a project's files that a program may have been made of, to compare line by line.

Hosts strip comments, indent and join what they build, so lines are compared by their code alone.
"""

import re
from bisect import bisect_right
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from clcheck.host.languages import read_host
from clcheck.project.embedded import is_kernel_source
from clcheck.project.embedded.c import c_strings
from clcheck.project.embedded.text import IN_STEP, Lines, Text
from clcheck.project.includes import is_wrapped
from clcheck.project.paths import C_SUFFIXES, HOST_SUFFIXES
from clcheck.project.program import Anchor, Source
from clcheck.sources import COMMENT
from clcheck.syntax.tokens import QUOTED

_COMMENT = rf"//(?:\\\r?\n|[^\n])*|{COMMENT}"  # a backslash carries a `//` on to the next line
_LINE = re.compile(rf"""(?:[^\n/"'\\]+|{_COMMENT}|{QUOTED}|\\\r?\n|[^\n])*+\n?""", re.VERBOSE)
_COMMENT_OR_QUOTED = re.compile(rf"{_COMMENT}|({QUOTED})", re.VERBOSE)
_SHORTEST_STRING = 24


class CodeLine(NamedTuple):
    """A line that holds code, with all that a backslash or a comment joins to it."""

    code: str
    start: int  # of its first character that is no space
    end: int  # just past its line break


def code_lines(text: str) -> list[CodeLine]:
    lines = []
    for match in _LINE.finditer(text):
        line = match[0]
        code = _COMMENT_OR_QUOTED.sub(lambda it: it[1] or " ", line) if "/" in line else line
        if words := code.split():
            lines.append(CodeLine(" ".join(words), match.end() - len(line.lstrip()), match.end()))
    return lines


class Document:
    """A kernel file, or one string of a host file."""

    def __init__(self, path: str, file_text: str, string: Text | None = None) -> None:
        self.path = path
        self.string = string
        self.text = string.value if string else file_text
        self._file_text = file_text
        self.lines = code_lines(self.text)
        self.codes = [line.code for line in self.lines]
        self.weight = sum(map(len, self.codes))

    @cached_property
    def _file_lines(self) -> Lines:
        return Lines(self._file_text)

    @cached_property
    def _matcher(self) -> SequenceMatcher[str]:
        return SequenceMatcher(b=self.codes)

    def matches(self, codes: list[str]) -> list[tuple[int, int]]:
        """The pairs of an index into `codes` and one of the document's lines that are equal."""
        self._matcher.set_seq1(codes)
        blocks = self._matcher.get_matching_blocks()
        return [(theirs + n, ours + n) for theirs, ours, size in blocks for n in range(size)]

    def source(self) -> Source:
        if self.string is None:
            return Source(self.path)
        return Source(self.path, self.text, self._file_lines.anchors(self.string))

    def placed(self, text: str) -> Source:
        """Text that the host made from this document, each line at the one that it came from.

        A line that the host changed or added is put at the next line that is still free.
        """
        lines = code_lines(text)
        equal = dict(self.matches([line.code for line in lines]))
        anchors: list[Anchor] = []
        upcoming = sorted(equal)
        own = -1
        for index, line in enumerate(lines):
            following = upcoming[bisect_right(upcoming, index) :][:1]
            if index in equal:
                own = equal[index]
            elif own < 0 and following:
                own = max(equal[following[0]] - (following[0] - index), 0)
            else:
                own = min(own + 1, equal[following[0]] if following else len(self.lines) - 1)
            anchors.append(Anchor(line.start, *self._place(self.lines[own].start)))
        return Source(self.path, text, tuple(anchors))

    def _place(self, offset: int) -> tuple[int, int]:
        if self.string:
            written = (at for at in self.string.offsets[offset : offset + 200] if at != IN_STEP)
            offset = next(written, 0)
        return self._file_lines.at(offset)


def documents_in(path: str, text: str) -> list[Document]:
    name = path.lower()
    is_kernel_text = not name.endswith(HOST_SUFFIXES) and not is_wrapped(text)
    if is_kernel_text:
        strings = []
    elif name.endswith(C_SUFFIXES) or is_wrapped(text):
        strings = c_strings(text)
        # A header may be built as it is, and need hold no kernel then.
        may_be_built = name.endswith((".h", ".inc")) or is_kernel_source(text)
        is_kernel_text = may_be_built and not is_wrapped(text)
    else:
        strings = read_host(path, text, lambda path: None).written_strings()
    long = dict.fromkeys(it.text for it in strings if len(it.text.value) >= _SHORTEST_STRING)
    found = [Document(path, text, string) for string in long]
    found += [Document(path, text)] if is_kernel_text else []
    return [document for document in found if document.lines]
