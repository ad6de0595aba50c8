"""Prepares a host header's tokens for the parsers, and cuts them into declarations.

Neither parser takes attributes and pragmas wherever compilers do, so these are set aside by the
index of the next token. Each declaration is parsed alone, so that an unknown macro in one costs no
other, and with one token on each line, so that a node's line is its token's index.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from clcheck.host.structs.packing import Pack, Packing
from clcheck.host.structs.preprocessing import Word

TAGS = ("struct", "union", "class", "enum")
_ATTRIBUTES = ("__attribute__", "__attribute", "__declspec", "alignas", "_Alignas")
_BEFORE_FUNCTION_BODY = (")", "const", "noexcept", "override")
_SPELLINGS = {
    "__int8": "char",
    "__int16": "short",
    "__int32": "int",
    "__int64": "long long",
    "__signed__": "signed",
    "alignof": "_Alignof",
    **dict.fromkeys(("__extension__", "__restrict", "__restrict__", "__CL_ANON_STRUCT__"), ""),
    **dict.fromkeys(("__cdecl", "__stdcall", "CL_CALLBACK", "CL_API_CALL"), ""),
}


class Attribute(NamedTuple):
    keyword: str  # one of _ATTRIBUTES, or "[["
    name: str  # without underscores or `gnu::`
    arguments: tuple[str, ...]


class Declaration(NamedTuple):
    start: int
    stop: int


class Namespace(NamedTuple):
    names: list[str]  # none if it is anonymous
    inline: bool
    inside: "list[Declaration | Namespace]"


class Outline:
    def __init__(self, words: Iterable[Word], packing: Packing) -> None:
        self.words: list[str] = []
        self.positions: list[int] = []
        self.partners: dict[int, int] = {}  # of each bracket
        self.keywords: dict[int, int] = {}  # the `struct` or `enum` of each such body's `{`
        self.packs: dict[int, Pack] = {}  # at the braces of those bodies
        self.attributes: dict[int, list[Attribute]] = {}
        self._functions: set[int] = set()  # the `{` of their bodies, which are left empty
        self._doubts: list[tuple[float, str]] = []  # at a token's index, or halfway between two
        self._packing = packing
        self._open: list[int] = []
        remaining = iter(words)
        for word in remaining:
            self._add(word, remaining)
        self._doubts.sort()

    def _add(self, word: Word, remaining: Iterator[Word]) -> None:
        text, position, doubt = word
        words, index = self.words, len(self.words)
        if text.startswith("#"):
            self._packing.follow(text.split()[1:], doubt)
            return
        if doubt:
            self._doubts.append((index if text else index - 0.5, doubt))
        if not text or (text == "?" and not position):
            return
        if text == "__pragma":
            self._packing.follow(self._group(remaining, 0)[1:-1], doubt)
        elif text in _ATTRIBUTES:
            self._set_aside(text, self._group(remaining, 0))
        elif text == "[" and words[-1:] == ["["]:
            del words[-1], self.positions[-1], self._open[-1]
            self._set_aside("[[", ["[", "[", *self._group(remaining, 2)])
        elif text == ":" and words[-1:] == [":"] and self.positions[-1] == position - 1:
            words[-1] = "::"
        elif text in _SPELLINGS:
            for spelling in _SPELLINGS[text].split():
                self._append(spelling, position)
        else:
            self._append(text, position)
            if index in self._functions:
                known = len(self._doubts)
                self._group(remaining, 1)
                del self._doubts[known:]
                self._append("}", position)

    def _append(self, text: str, position: int) -> None:
        index = len(self.words)
        if text == "{":
            if (keyword := self._keyword_before(index)) is not None:
                self.keywords[index], self.packs[index] = keyword, self._packing.current
            elif index and self.words[-1] in _BEFORE_FUNCTION_BODY:
                self._functions.add(index)
        if text in ("(", "[", "{"):
            self._open.append(index)
        elif text in (")", "]", "}") and self._open:
            opener = self._open.pop()
            self.partners[opener], self.partners[index] = index, opener
            if opener in self.keywords:
                self.packs[index] = self._packing.current
        self.words.append(text)
        self.positions.append(position)

    def _keyword_before(self, brace: int) -> int | None:
        index = brace - 1
        while index >= 0 and (word := self.words[index]) not in (";", "{", "}", "=", "(", "*"):
            if word in TAGS and self.words[index + 1 : index + 2] not in ([">"], [","]):
                return index - (self.words[max(index - 1, 0)] == "enum" != word)
            if word == ")":  # of a function, unless as in `struct ALIGN(16) S`
                index = self.partners.get(index, 0)
                if index < 2 or self.words[index - 2] not in TAGS:
                    return None
            index -= 1
        return None

    def _group(self, remaining: Iterator[Word], depth: int) -> list[str]:
        """Takes the tokens up to the bracket that closes `depth` open ones, or the first one."""
        taken = []
        for text, position, doubt in remaining:
            if text.startswith("#"):
                self._packing.follow(text.split()[1:], doubt)
                continue
            if doubt:
                self._doubts.append((len(self.words), doubt))
            if position:
                taken += _SPELLINGS.get(text, text).split() if text in _SPELLINGS else [text]
                depth += (text in ("(", "[", "{")) - (text in (")", "]", "}"))
                if depth <= 0:
                    break
        return taken

    def _set_aside(self, keyword: str, group: list[str]) -> None:
        found = self.attributes.setdefault(len(self.words), [])
        if keyword.lower().endswith("alignas"):
            found.append(Attribute(keyword, "aligned", tuple(group[1:-1])))
            return
        depth, start = 0, 0
        inside = group[1:-1] if keyword == "__declspec" else group[2:-2]
        for index, text in enumerate(inside):
            if not depth and text.isidentifier():
                found.append(Attribute(keyword, text.strip("_"), ()))
                start = index + 2
            depth += (text == "(") - (text == ")")
            if not depth and text == ")" and found:
                found[-1] = found[-1]._replace(arguments=tuple(inside[start:index]))

    # Questions

    def doubt(self, first: int, last: int) -> str | None:
        """Why these tokens may not be those that the host's compiler sees."""
        at = bisect_left(self._doubts, (first, ""))
        return (
            self._doubts[at][1] if at < len(self._doubts) and self._doubts[at][0] <= last else None
        )

    def find(self, start: int, wanted: tuple[str, ...]) -> int:
        """The next of these tokens outside brackets; at the end of the enclosing braces, that."""
        index = start
        while index < len(self.words) and self.words[index] not in (*wanted, "}"):
            index = max(self.partners.get(index, 0), index) + 1
        return index

    def start_of_statement(self, index: int) -> int:
        words = self.words
        while index > 0 and words[index - 1] not in (";", "{"):
            opener = min(self.partners.get(index - 1, index), index - 1)
            if words[index - 1] == "}" and opener not in self.keywords and words[index] != ",":
                break
            index = opener
        return index

    def take_record_attributes(self, brace: int) -> list[Attribute]:
        """Those that belong to the struct, union or enum, and not to what is declared with it."""
        keyword = self.keywords[brace]
        taken = [a for at in range(keyword + 1, brace + 1) for a in self.attributes.pop(at, ())]
        after = self.partners.get(brace, brace) + 1
        for at, prefix in ((keyword, "__declspec"), (after, "__attribute")):
            here = self.attributes.get(at, [])
            taken += (it for it in here if it.keyword.startswith(prefix))
            here[:] = (it for it in here if not it.keyword.startswith(prefix))
        return taken

    def attributes_in(self, first: int, last: int) -> list[Attribute]:
        """Those before each of these tokens, but not inside braces or a function's parameters."""
        found: list[Attribute] = []
        while first <= last:
            found += self.attributes.get(first, ())
            opens = self.words[first : first + 1] == ["{"] or self.words[first - 1 : first + 1] == [
                ")",
                "(",
            ]
            first = (self.partners.get(first, first) if opens else first) + 1
        return found

    def declarations(
        self, start: int = 0, stop: int | None = None
    ) -> list[Declaration | Namespace]:
        """With `extern "C"` opened, and without the definitions of functions."""
        found: list[Declaration | Namespace] = []
        stop = len(self.words) if stop is None else stop
        while start < stop:
            end = self.find(start, (";", "{"))
            head = self.words[start:end]
            close = self.partners.get(end, stop)
            if end >= stop or self.words[end] != "{":
                found.append(Declaration(start, min(end + 1, stop)))
                close = end
            elif "namespace" in head:
                at = head.index("namespace")
                names = [word for word in head[at + 1 :] if word not in ("::", "inline")]
                inline = "inline" in head[:at] or head[-2:-1] == ["inline"]
                found.append(Namespace(names, inline, self.declarations(end + 1, close)))
            elif head[-2:-1] == ["extern"] and head[-1].startswith('"'):
                found += self.declarations(end + 1, close)
            elif (
                end in self.keywords or "(" not in head or ("=" in head and "operator" not in head)
            ):
                close = self.find(end, (";",))
                found.append(Declaration(start, min(close + 1, stop)))
            start = max(close, end) + 1
        return found
