"""The strings that a host builds. A part remembers where it is written, for findings in kernels."""

import re
from functools import lru_cache
from typing import NamedTuple

from clcheck.project.embedded.text import CLOSE, OPEN, Text, stringified_text, unescape, verbatim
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
        if self.kind == "stringified":
            return stringified_text(self.source.text, self.start, self.end)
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
    """The parts that all of them have, with a hole wherever they differ."""
    rows = [string.parts for string in strings]
    if len(set(rows)) == 1:
        return strings[0]
    parts: list[Part] = []
    places = [{part: at for at, part in reversed(list(enumerate(row)))} for row in rows]
    done = [0] * len(rows)
    for part in rows[0]:
        found = [place.get(part, -1) for place in places]
        if all(at >= start for at, start in zip(found, done, strict=True)):
            parts += [*_gap([row[a:b] for row, a, b in zip(rows, done, found, strict=True)]), part]
            done = [at + 1 for at in found]
    return String((*parts, *_gap([row[at:] for row, at in zip(rows, done, strict=True)])))


def _gap(rows: list[tuple[Part, ...]]) -> list[Part]:
    if len(set(rows)) == 1:
        return list(rows[0])
    # An optional " -D FAST" does not change the value of the option before it.
    texts = [text for row in rows if (text := String(row).value)]
    before, after = (all(text[at].isspace() for text in texts) for at in (0, -1))
    return [*" " * before, Hole("a choice"), *" " * after] if texts else []


@lru_cache(maxsize=4096)
def _unescaped(written: str) -> str:
    return unescape(verbatim(written, 0, len(written)), python=False).value
