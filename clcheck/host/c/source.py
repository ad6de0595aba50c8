"""One host file: its directives, and its top-level items, found without parsing it.

Most of a host has nothing to do with OpenCL. So a file is only cut at its outermost braces and
semicolons, and an item is parsed when the evaluator asks for a name that it may declare.
"""

import re
from bisect import bisect_left
from collections.abc import Hashable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from clcheck.project.embedded.c import mask_raw_strings
from clcheck.project.program import Source
from clcheck.syntax.source import Chunk, SourceFile
from clcheck.syntax.tokens import QUOTED

if TYPE_CHECKING:
    from clcheck.host.c.expansion import Expansion

Range = tuple[int, int]

_QUOTED = re.compile(QUOTED, re.VERBOSE)
_PUNCTUATION = re.compile(r"\([^()]*\)|[(){};]")
_OPENS_SCOPE = re.compile(r'(?:\bnamespace\b[\w\s:()]*|\bextern\s*"\s*"\s*)\Z')
_OPENS_RECORD = re.compile(
    r"\b(?:struct|class|union|enum)\s+(?:(?:[A-Z_]+|__\w+|alignas)\s*\(\)\s*)*[^()]*\Z"
)
_GOES_ON = re.compile(r"\s*(?:[,{]|catch\b)")
_CALLED = re.compile(r"\b([A-Za-z_]\w*+)(?:<[^(){};]*>)?(?:[ \t]+(\w++))?\s*\)?\(")
_DECLARED = re.compile(r"\b([A-Za-z_]\w*)\s*(?:[(\[=;,{]|:(?!:)|final\b)")


class Item:
    """A declaration or a definition, outside all braces but those of namespaces."""

    def __init__(self, source: "HostSource", start: int, end: int, is_function: bool) -> None:
        self.source = source
        self.start = start
        self.end = end
        self.is_function = is_function
        self.names: list[str] = []  # that it may declare
        # What the files that include a header can share of the work on its items.
        self.plain_code: Expansion | None = None  # for those in which it uses no macro
        self.lowered: dict[Hashable, list[Any]] = {}  # by its expansion and language

    @property
    def text(self) -> str:
        return self.source.clean[self.start : self.end]

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self.source.bare[self.start : self.end]))

    @cached_property
    def calls(self) -> frozenset[str]:
        """The names that arguments follow; in `Type name(...)`, the type too."""
        found = _CALLED.findall(self.source.bare, self.start, self.end)
        return frozenset(name for names in found for name in names if name)


class Outline(NamedTuple):
    items: list[Item]
    by_name: dict[str, list[Item]]


class HostSource(SourceFile):
    """In `clean`, a raw string is a plain one that is filled with spaces."""

    def __init__(self, path: str, text: str) -> None:
        super().__init__(Source(path), text)
        self.directives = [chunk for chunk in self.chunks if chunk.directive is not None]
        self._hashes = [chunk.hash for chunk in self.directives]
        self._outlines: dict[tuple[Range, ...], Outline] = {}

    def _spliced(self, text: str) -> str:
        return super()._spliced(mask_raw_strings(text))

    @cached_property
    def bare(self) -> str:
        """`clean`, with nothing in its strings."""
        return _QUOTED.sub(lambda match: '"'.ljust(len(match[0]) - 1) + '"', self.clean)

    @cached_property
    def calls_opencl(self) -> bool:
        return re.search(r"cl[A-Z][a-z]|cl::|[Kk]ernel|-D", self.clean) is not None

    def directives_in(self, start: int, end: int) -> list[Chunk]:
        return self.directives[bisect_left(self._hashes, start) : bisect_left(self._hashes, end)]

    def outline(self, left_out: tuple[Range, ...]) -> Outline:
        """`left_out` is the text that conditional directives exclude."""
        if left_out not in self._outlines:
            directives = [(chunk.hash, chunk.end) for chunk in self.directives]
            items = self._cut_items(blanked(self.bare, [*left_out, *directives]))
            by_name: dict[str, list[Item]] = {}
            for item in items:
                for name in item.names:
                    by_name.setdefault(name, []).append(item)
            self._outlines[left_out] = Outline(items, by_name)
        return self._outlines[left_out]

    def _cut_items(self, text: str) -> list[Item]:
        items = []
        start = done = braces = parentheses = 0
        head = ""  # the item so far, without what its brackets hold
        is_function = False
        for match in _PUNCTUATION.finditer(text):
            mark = match[0]
            if not braces and not parentheses:
                head += text[done : match.start()]
            done = match.end()
            if mark[0] == "(":
                head += "" if braces or parentheses else "()"
                parentheses += mark == "("
            elif parentheses:
                parentheses -= mark == ")"
            elif mark == "{" and not braces and _OPENS_SCOPE.search(head[-200:]):
                start, head = done, ""
            elif mark == "{":
                if not braces:
                    is_function = is_function or _opens_function(head[-400:])
                    head += "{"
                braces += 1
            elif mark == "}" and not braces:  # the end of a namespace
                start, head = done, ""
            else:
                braces -= mark == "}"
                ends_body = mark == "}" and is_function and not _GOES_ON.match(text, done)
                if not braces and (mark == ";" or ends_body):
                    written = text[start:done]
                    item = Item(self, done - len(written.lstrip()), done, is_function)
                    has_enumerators = not is_function and re.search(r"\benum\b", head)
                    names = _DECLARED.findall(head + ";")
                    if has_enumerators:
                        names += re.findall(r"[{,]\s*(\w+)", written)
                    item.names = list(dict.fromkeys(names))
                    items.append(item)
                    start, head, is_function = done, "", False
        return items


def _opens_function(head: str) -> bool:
    is_initializer = "=" in head and not re.search(r"\boperator\b|\btemplate\b", head)
    return ")" in head and not is_initializer and not _OPENS_RECORD.search(head)


def blanked(text: str, ranges: list[Range]) -> str:
    pieces, done = [], 0
    for start, end in sorted(ranges):
        if end > done:
            start = max(start, done)
            pieces += [text[done:start], " " * (end - start)]
            done = end
    return "".join([*pieces, text[done:]])


@lru_cache(maxsize=512)
def host_source(path: str, text: str) -> HostSource:
    """The files of a project share their headers."""
    return HostSource(path, text)
