"""Tokens are plain strings, which keeps the front end fast.

A `Token` is a string that also knows where it came from. Tokens are traced like that only when
somebody asks, by reading and expanding that small piece of the source again.
"""

import re
from typing import TYPE_CHECKING, NamedTuple

from clcheck.findings import Span

if TYPE_CHECKING:
    from clcheck.syntax.source import SourceFile

SPACE = " \t\n\r\f\v"
QUOTED = r"""  "(?:[^"\\\n]|\\.)*+"  |  '(?:[^'\\\n]|\\.)*+'  """
TOKEN = re.compile(
    rf"""[{SPACE}]*+(
        [(),;\[\]{{}}?~]
      | [^\W\dL][\w$]*+
      | \.?\d(?:[eEpP][+-]|[\w.])*+
      | L?(?:{QUOTED})
      | [L$][\w$]*+
      | <<=? | >>=? | -> | \+\+ | -- | && | \|\| | \#\# | \.\.\. | <[:%] | [:%]> | %:(?:%:)?
      | [-+*/%&|^<>=!]=
      | [^{SPACE}]
    )""",
    re.VERBOSE,
)


def tokenize(text: str) -> list[str]:
    """The tokens of text that holds no comment."""
    return TOKEN.findall(text.rstrip(SPACE))


def is_identifier(text: str) -> bool:
    return (text[0].isalpha() or text[0] in "_$") and text[-1] not in "\"'"


class MacroUse(NamedTuple):
    """One use of a macro: from its name to its closing parenthesis."""

    name: "Token"
    last: "Token"


class Token(str):
    __slots__ = ("end", "file", "painted", "spaced", "start", "use")

    file: "SourceFile"
    start: int  # offsets in the file's cleaned text
    end: int
    spaced: bool  # whether white space comes before it
    use: MacroUse | None  # the macro whose body it came from
    painted: bool  # it names a macro, but may never be expanded (C99 6.10.3.4)

    @classmethod
    def at(cls, file: "SourceFile", start: int, end: int) -> "Token":
        token = cls(file.clean[start:end])
        token.file, token.start, token.end = file, start, end
        token.spaced = file.clean[start - 1 : start] in SPACE
        token.use, token.painted = None, False
        return token

    def copy(self, text: str | None = None) -> "Token":
        """Another token from the same place."""
        token = Token(self if text is None else text)
        token.file, token.start, token.end = self.file, self.start, self.end
        token.spaced, token.use = self.spaced, self.use
        token.painted = self.painted and text is None
        return token

    def first_written(self) -> "Token":
        """This token, or the name of the outermost macro that it came through."""
        token = self
        while token.use:
            token = token.use.name
        return token

    def last_written(self) -> "Token":
        token = self
        while token.use:
            token = token.use.last
        return token


def span_of(first: Token, last: Token) -> Span:
    """The place where the user wrote these tokens, or the macros that made them."""
    first, end = first.first_written(), last.last_written()
    if end.file is not first.file or end.end < first.end:
        end = first
    return first.file.span(first.start, end.end)
