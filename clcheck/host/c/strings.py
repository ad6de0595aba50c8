"""The strings that a host builds. A part remembers where it is written, for findings in kernels."""

import re
from functools import lru_cache
from typing import NamedTuple

from clcheck.project.embedded.text import CLOSE, OPEN, Text, unescape, verbatim
from clcheck.project.paths import KERNEL_SUFFIXES
from clcheck.syntax.source import SourceFile

_SUFFIX = "|".join(map(re.escape, KERNEL_SUFFIXES))
# "blur.cl", or a header that is generated from it: "blur.cl.h", "blur_cl.h".
KERNEL_FILE = re.compile(rf"[\w./\\-]*\w(?:(?:{_SUFFIX})(?:\.(?:h|hpp|inc))?|_cl\.h(?:pp)?)")


class Written(NamedTuple):
    """The body of a literal, by its offsets in the file's text."""

    source: SourceFile
    start: int
    end: int
    kind: str  # plain, raw, stringified, or expanded: stringified after its macros were expanded

    @classmethod
    def literal(cls, source: SourceFile, start: int, end: int) -> "Written":
        """From the offsets of its quotes in `clean`."""
        start, end = source.original(start, end)
        if source.text[start] == '"':
            return cls(source, start + 1, end - 1, "plain")
        body = source.text.find("(", start, end) + 1
        fence = body - source.text.find('"', start, end)
        return cls(source, body, max(end - fence, body), "raw")

    def text(self) -> Text:
        text = verbatim(self.source.text, self.start, self.end)
        return unescape(text, python=False) if self.kind == "plain" else text

    @property
    def value(self) -> str:
        written = self.source.text[self.start : self.end]
        return _unescaped(written) if self.kind == "plain" and "\\" in written else written


class Hole(NamedTuple):
    """A part that only the running host knows."""

    name: str
    source: SourceFile | None = None
    start: int = 0
    end: int = 0


class Included(NamedTuple):
    """What a file holds, whether the host reads it or its build embeds it."""

    name: str

    @classmethod
    def named(cls, name: str) -> "Included":
        return cls(re.sub(rf"({_SUFFIX})\.\w+$", r"\1", name))


Part = Written | Hole | Included | str


class String(NamedTuple):
    parts: tuple[Part, ...] = ()

    @property
    def value(self) -> str:
        """With OPEN and CLOSE around the name of each part that is not known."""
        return "".join(map(value_of, self.parts))

    @property
    def known(self) -> str | None:
        return None if any(isinstance(p, Hole | Included) for p in self.parts) else self.value

    def file_name(self) -> str | None:
        """As much of its end as is known, if that names a file."""
        if not self.parts or isinstance(self.parts[-1], Hole | Included):
            return None
        value = self.value
        match = len(value) < 400 and re.search(
            r"(?:^|(?<=[/\\\ue001]))(?:\w[\w./\\-]*)?\w\.\w+$", value
        )
        if not match or "\n" in value or value[0] == "-":
            return None
        is_cut = value[: match.start()].endswith(CLOSE) and match[0][0] == "_"
        return None if is_cut else match[0].replace("\\", "/")

    def kernel_file(self) -> str | None:
        name = self.file_name()
        return name if name and KERNEL_FILE.fullmatch(name) else None


def value_of(part: Part) -> str:
    if isinstance(part, Hole | Included):
        return OPEN + part.name + CLOSE
    return part if isinstance(part, str) else part.value


def joined(*strings: String) -> String:
    parts = tuple(part for string in strings for part in string.parts)
    return String(parts if len(parts) < 20_000 else (Hole("a long text"),))  # `s += s` in a loop


def in_common(strings: list[String]) -> String:
    """What all of them start with and end with, around a hole."""
    rows = [string.parts for string in strings]
    if len(set(rows)) == 1:
        return strings[0]
    shortest = min(map(len, rows))
    start = next((i for i in range(shortest) if len({row[i] for row in rows}) > 1), shortest)
    rest = range(shortest - start)
    end = next((i for i in rest if len({row[-1 - i] for row in rows}) > 1), len(rest))
    return String((*rows[0][:start], Hole("a choice"), *rows[0][len(rows[0]) - end :]))


@lru_cache(maxsize=4096)
def _unescaped(written: str) -> str:
    return unescape(verbatim(written, 0, len(written)), python=False).value
