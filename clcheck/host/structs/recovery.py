"""What can be told of a declaration without parsing it, or when an unknown macro prevents that."""

from collections.abc import Container, Iterator

from clcheck.host.structs.abis import BASIC_WORDS
from clcheck.host.structs.outline import TAGS, Declaration, Outline

DECLARING = frozenset({"typedef", "using", "namespace", "template", *TAGS})


def looks_like_macro(word: str) -> bool:
    return word.isidentifier() and ((len(word) > 2 and word.isupper()) or word.startswith("__"))


def may_matter(words: list[str]) -> bool:
    """Whether it may declare a type or an integer constant. Prototypes and tables do not."""
    end = next((i for i, word in enumerate(words) if word in ("(", "[", "=", "{")), len(words))
    head = set(words[:end])
    if "typedef" in words or head & {"using", "namespace", "template"}:
        return True
    if set(words) & set(TAGS) and "{" in words:
        return True
    if head & set(TAGS) and end == len(words):
        return True
    return bool(head & {"const", "constexpr"}) and "*" not in head and words[end:][:1] != ["["]


def leading_macros(outline: Outline, declaration: Declaration) -> tuple[list[str], int]:
    """The unknown macros before a declaration, such as `BEGIN_DECLS`, and where it starts."""
    macros, index = [], declaration.start
    while index < declaration.stop and looks_like_macro(outline.words[index]):
        macros.append(outline.words[index])
        index = max(outline.partners.get(index + 1, 0), index) + 1
    declares = index < declaration.stop and outline.words[index] in DECLARING
    return macros, index if declares else declaration.start


def why_unreadable(words: list[str], declared: Container[str]) -> str:
    for before, word in zip(["", *words], words, strict=False):
        if looks_like_macro(word) and before != "[" and word not in declared:
            return f"`{word}` may be an unknown macro"
    return "its declaration is not understood"


def possible_names(outline: Outline, declaration: Declaration) -> Iterator[int]:
    """The tokens that may be names which an unreadable declaration declares."""
    index, stop = declaration
    while index < stop - 1:
        word, after = outline.words[index : index + 2]
        ends = after in (";", ",", "[", "=", "{", ":") or looks_like_macro(after)
        if ends and word.isidentifier() and word not in DECLARING and word not in BASIC_WORDS:
            yield index
        if word in ("=", ":"):
            index = outline.find(index, ("{", ";")) - 1
        index = max(outline.partners.get(index, 0), index) + 1
