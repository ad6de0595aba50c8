"""The value of a host language's string, with each character's place in the host file."""

import re
from bisect import bisect_right
from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

from clcheck.project.kernel_text import has_kernel, without_comments
from clcheck.project.program import Anchor

# In `Text.value`, the characters that open and close a part that only the host knows.
OPEN, CLOSE = "\ue000", "\ue001"
IN_STEP = -1  # an offset for a character that is not in the host file

_SIMPLE_ESCAPES = dict(zip("\\'\"abfnrtv", "\\'\"\a\b\f\n\r\t\v", strict=True))


class Text(NamedTuple):
    value: str = ""
    offsets: tuple[int, ...] = ()

    def part(self, start: int, end: int | None = None) -> "Text":
        return Text(self.value[start:end], self.offsets[start:end])

    def standing_for(self, value: str) -> "Text":
        """Another value in this text's place."""
        return at(value, self.offsets[0], self.offsets[-1] + 1)

    def with_each(self, pattern: str, value: Callable[[re.Match[str]], str]) -> "Text":
        """Each match gives way to another value."""
        pieces, done = [], 0
        for match in re.finditer(pattern, self.value):
            new = self.part(*match.span()).standing_for(value(match))
            pieces += [self.part(done, match.start()), new]
            done = match.end()
        return join([*pieces, self.part(done)]) if pieces else self


def at(value: str, start: int, end: int) -> Text:
    """A value that is not written in the host file, but stands for what is from start to end."""
    offsets = (start, *[IN_STEP] * (len(value) - 2), end - 1)
    return Text(value, offsets[: len(value)])


def hole(name: str, start: int, end: int) -> Text:
    """A part that the host computes."""
    return at(OPEN + " ".join(name.split())[:60] + CLOSE, start, end)


def join(texts: list[Text]) -> Text:
    offsets = tuple(chain.from_iterable(text.offsets for text in texts))
    return Text("".join(text.value for text in texts), offsets)


def verbatim(host: str, start: int, end: int) -> Text:
    return Text(host[start:end], tuple(range(start, end)))


def stringified_text(host: str, start: int, end: int) -> Text:
    """In a macro's argument, a `\\n` outside the literals is how a host starts a directive."""
    text = verbatim(host, start, end)
    parts = r""" "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | //.* | (\\n) """
    value = re.sub(parts, lambda match: " \n" if match[1] else match[0], text.value, flags=re.X)
    return Text(value, text.offsets)


def unescape(text: Text, *, python: bool) -> Text:
    """Resolve the backslashes of a string literal's body."""
    hexadecimal = r"x[0-9a-fA-F]{2}" if python else r"x[0-9a-fA-F]+"
    pattern = rf"\\(\r\n|[0-7]{{1,3}}|{hexadecimal}|u[0-9a-fA-F]{{4}}|U[0-9a-fA-F]{{8}}|(?s:.))"

    def resolved(match: re.Match[str]) -> str:
        escape = match[1]
        if escape[0] in "\r\n":
            return ""
        if escape[0] in "01234567":
            return chr(int(escape, 8)).replace("\0", "")
        if len(escape) > 1:
            return chr(min(int(escape[1:], 16), 0x10FFFF)).replace("\0", "")
        return _SIMPLE_ESCAPES.get(escape, match[0] if python else escape)

    return text.with_each(pattern, resolved)


def is_program(text: str) -> bool:
    code = without_comments(text)
    # Prose may say "kernel void" too, but goes on with no parameters and body.
    return has_kernel(code) and re.search(r"void\b[^;]{0,400}?\([^;]*\{", code) is not None


def is_code(text: str) -> bool:
    """A program, or what may be a preamble to one."""
    preamble = r"#\s*(?:define|include)\s|\btypedef\s|[;}]\s*\Z"
    return re.search(preamble, text) is not None or is_program(text)


class Lines:
    """From offsets in a host file to lines and columns."""

    def __init__(self, host: str) -> None:
        self.starts = [0, *(match.end() for match in re.finditer(r"\r\n?|\n", host))]

    def at(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self.starts, offset)
        return line, offset - self.starts[line - 1] + 1

    def anchors(self, text: Text) -> tuple[Anchor, ...]:
        """One wherever the text stops running in step with the host file, and on each line."""
        anchors = []
        expected = -2
        for index, offset in enumerate(text.offsets):
            if offset != IN_STEP and (offset != expected or text.value[index - 1] == "\n"):
                anchors.append(Anchor(index, *self.at(offset)))
            expected = -2 if offset == IN_STEP else offset + 1
        return tuple(anchors)


class Candidate(NamedTuple):
    """A string that a host file builds, and what the host then does to it."""

    text: Text
    styles: frozenset[str] = frozenset()  # of templates: "%", "{", "$"
    replaced: tuple[str, ...] = ()  # substrings that the host replaces
    partial: bool = False  # the host may put more code before it
    path: str = ""  # the file that it is written in, if that is not the host itself
    # Where a value that the host computes was put in: the placeholder's name, the start, the end.
    filled: tuple[tuple[str, int, int], ...] = ()

    def is_whole(self) -> bool:
        """Whether this is just the text that the host has."""
        return not (self.styles or self.replaced or self.partial or OPEN in self.text.value)

    def is_mostly_in(self, offsets: set[int]) -> bool:
        return 2 * len(offsets.intersection(self.text.offsets)) > len(self.text.offsets)
