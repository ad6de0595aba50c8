"""Cuts a host header's tokens into declarations, and takes out of each what is not plain C.

pycparser reads C99 without attributes, and stops at its first error. So it is given one simple
declaration at a time, and all that has brackets around it is dealt with here.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_ATTRIBUTES = ("__attribute__", "__attribute", "__declspec", "alignas", "_Alignas")
RECORD_WORDS = ("struct", "union", "class")
TAGS = (*RECORD_WORDS, "enum")
_SPELLINGS = {
    "__int8": "char",
    "__int16": "short",
    "__int32": "int",
    "__int64": "long long",
    "__signed__": "signed",
    "alignof": "_Alignof",
    "__alignof__": "_Alignof",
    "__extension__": "",
    "__restrict": "",
    "__restrict__": "",
    "__CL_ANON_STRUCT__": "",
}


class Item(NamedTuple):
    """A token, or a pair of brackets with what is between them."""

    text: str  # "(" for all of "( ... )"; "@" for an attribute
    position: int
    inside: "Sequence[Item]" = ()
    pack: int | None = None  # what `#pragma pack` says here

    @property
    def is_word(self) -> bool:
        return self.text.isidentifier()


def nest(tokens: Iterable[tuple[str, int]]) -> list[Item]:
    """Pair the brackets, follow `#pragma pack`, and make one item of each attribute."""
    levels: list[list[Item]] = [[]]
    packing = _Packing()
    for text, position in tokens:
        level = levels[-1]
        if text.startswith("#"):
            packing.follow(text.split()[1:])
        elif text in _CLOSERS:
            inside: list[Item] = []
            level.append(Item(text, position, inside, packing.current))
            levels.append(inside)
        elif text in ")]}" and len(levels) > 1:
            levels.pop()
            _close(levels[-1], packing)
        elif text == ":" and level and level[-1][:2] == (":", position - 1):
            level[-1] = Item("::", position - 1)
        elif text in _SPELLINGS:
            level += (Item(word, position) for word in _SPELLINGS[text].split())
        else:
            level.append(Item(text, position))
    return levels[0]


def _close(level: list[Item], packing: "_Packing") -> None:
    group = level[-1]
    before = level[-2].text if len(level) > 1 else ""
    if group.text == "(" and before == "__pragma":
        packing.follow([text for text, _ in flatten(group.inside)])
        del level[-2:]
    elif group.text == "(" and before in _ATTRIBUTES:
        if before.startswith("__attribute"):
            inside = group.inside[0].inside if group.inside else ()
        else:
            inside = group.inside if before == "__declspec" else level[-2:]
        level[-2:] = [Item("@", level[-2].position, inside)]
    elif group.text == "[" and len(group.inside) == 1 and group.inside[0].text == "[":
        level[-1] = Item("@", group.position, group.inside[0].inside)


class _Packing:
    def __init__(self) -> None:
        self.current: int | None = None
        self._saved: list[tuple[str | None, int | None]] = []

    def follow(self, words: list[str]) -> None:
        if words[:2] != ["pack", "("] or "show" in words:
            return
        arguments = [word for word in words[2:] if word not in (",", ")")]
        label = next((word for word in arguments[1:] if not word.isdecimal()), None)
        if not arguments:
            self.current = None
        elif arguments[0] == "push":
            self._saved.append((label, self.current))
        elif arguments[0] == "pop":
            while self._saved:
                name, self.current = self._saved.pop()
                if label in (None, name):
                    break
        if arguments and arguments[-1].isdecimal():
            self.current = int(arguments[-1]) or None


def flatten(items: Sequence[Item]) -> list[tuple[str, int]]:
    tokens = []
    for item in items:
        if item.text != "@":
            tokens.append((item.text, item.position))
        if item.text in _CLOSERS:
            tokens += [*flatten(item.inside), (_CLOSERS[item.text], item.position)]
    return tokens


def split(items: Sequence[Item], separator: str = ",") -> list[list[Item]]:
    parts: list[list[Item]] = [[]]
    for item in items:
        if item.text == separator:
            parts.append([])
        else:
            parts[-1].append(item)
    return [part for part in parts if part]


def texts(items: Sequence[Item]) -> list[str]:
    return [item.text for item in items]


def declarations(items: Sequence[Item]) -> Iterator[list[Item]]:
    """Each declaration or function definition, with namespaces and `extern "C"` opened."""
    current: list[Item] = []
    for item in items:
        if item.text == ";":
            if current:
                yield current
            current = []
        elif item.text == ":" and texts(current[-1:]) in (["public"], ["protected"], ["private"]):
            current = []
        elif item.text == "{" and _opens_scope(texts(current)):
            yield from declarations(item.inside)
            current = []
        elif item.text == "{" and _opens_function(texts(current)):
            yield [*current, item]
            current = []
        else:
            current.append(item)


def _opens_scope(head: list[str]) -> bool:
    return "namespace" in head or (head[-2:-1] == ["extern"] and head[-1].startswith('"'))


def _opens_function(head: list[str]) -> bool:
    if "(" not in head:
        return False
    rest = head[head.index("(") :]
    if head[-3:-2] in (["struct"], ["union"], ["class"]):
        return False  # `struct ALIGN(16) {`
    if head[-1] in ("(", "{", "const", "noexcept", "override", "final"):
        return "=" not in head or "operator" in head
    if ":" in rest:
        return False  # the braces initialise a member, as in `Point() : x{0} {}`
    return "->" in rest or not {*RECORD_WORDS, "enum", "="} & set(head)


def is_function(items: Sequence[Item]) -> bool:
    """Whether a declaration is of a function. That of a pointer to a function is not."""
    for item in items:
        if item.text == "operator":
            return True
        if item.text in ("=", "{"):
            return False
        if item.text == "(":
            return texts(item.inside[:1]) not in (["*"], ["&"])
    return False


def looks_like_macro(word: str) -> bool:
    return len(word) > 2 and word.isupper()


def without_macros(items: list[Item]) -> tuple[list[Item], str]:
    """A declaration without the unknown macros around it, and one that may change its layout."""
    words = texts(items)
    start = next((i for i, word in enumerate(words) if word in ("typedef", *TAGS)), 0)
    if "=" in words[:start] or not looks_like_macro(words[0]):
        start = 0
    # What stands before it, such as `BEGIN_DECLS`, is mostly harmless.
    doubts = [word for word in words[:start] if _hints_at_layout(word)]
    items, words = items[start:], words[start:]
    brace = words.index("{") if "{" in words else 0
    if not set(TAGS) & set(words[:brace]) or _opens_function(words[:brace]) or "=" in words:
        return items, ""
    dropped = set()
    for index, word in enumerate(words):
        called = words[index + 1 : index + 2] == ["("]
        variable = index > brace and "typedef" not in words
        crowded = index > brace and sum(item.is_word for item in items[index - 1 : index + 2]) > 1
        if (called and looks_like_macro(word)) or (
            (variable or crowded) and _hints_at_layout(word)
        ):
            doubts.append(word)
            dropped |= {index, index + called}
    return [item for i, item in enumerate(items) if i not in dropped], next(iter(doubts), "")


def _hints_at_layout(word: str) -> bool:
    return word.isupper() and ("PACK" in word or "ALIGN" in word)


def without_scopes(items: Sequence[Item]) -> list[Item]:
    """`std::uint32_t` as `uint32_t`: all namespaces are read as one."""
    plain: list[Item] = []
    for item in items:
        if item.inside:
            item = item._replace(inside=without_scopes(item.inside))
        if item.is_word and texts(plain[-1:]) == ["::"]:
            plain.pop()
            if plain and plain[-1].is_word and plain[-1].text not in _BEFORE_GLOBAL_NAME:
                plain.pop()
        plain.append(item)
    return plain


_BEFORE_GLOBAL_NAME = ("typedef", "const", "constexpr", "static", "mutable", "volatile", "struct")
