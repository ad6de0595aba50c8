"""From the words before a declaration's first name to a type and its qualifiers."""

from typing import Any, NamedTuple

from clcheck.semantics import types as t
from clcheck.semantics.attributes import Attribute, AttributeActions, Attributes
from clcheck.semantics.expressions import TypeName
from clcheck.semantics.suggestions import symbol_name
from clcheck.semantics.tree import Expr, Specifiers, Typedef
from clcheck.syntax.parser import Tok
from clcheck.syntax.problems import Tokens, Where
from clcheck.syntax.terminals import IMAGE_TYPES

_QUALIFIERS = {
    "const": t.CONST,
    "volatile": t.VOLATILE,
    "restrict": t.RESTRICT,
    **{name.strip("_"): space for space, name in t.SPACE_NAMES.items() if space != t.ANY_SPACE},
}
_ACCESS = ("read_only", "write_only", "read_write")
STORAGE = ("typedef", "extern", "static", "auto", "register")
OTHER_WORDS = ("inline", "kernel", "Noreturn", "pipe", *_ACCESS, *STORAGE)
# By their words in sorted order.
_BASIC: dict[str, t.Type] = {
    "void": t.VOID,
    "bool": t.BOOL,
    "Bool": t.BOOL,
    "half": t.HALF,
    "Float16": t.HALF,
    "float": t.FLOAT,
    "double": t.DOUBLE,
    "double long": t.LONG_DOUBLE,
    **{
        " ".join(sorted(f"{sign} {words}".split())): (
            t.UNSIGNED if sign == "unsigned" else t.SIGNED
        )[size]
        for sign in ("", "signed", "unsigned")
        for size, spellings in {
            1: ["char"],
            2: ["short", "short int"],
            4: ["int", ""],
            8: ["long", "long int"],
            16: ["long long", "long long int", "int128"],
        }.items()
        for words in spellings
    },
}


class WholeType(NamedTuple):
    """A struct, an enum, a typedef's name or a typeof."""

    start: int
    end: int
    type: t.Type
    qualifiers: int = 0
    typedef: Typedef | None = None
    defined: bool = False  # its braces are right here, so an attribute that follows is its own


class SpecifierList:
    """Specifiers while they are read."""

    __slots__ = ("attributes", "basic", "end", "qualifiers", "start", "whole", "words")

    def __init__(self, start: int) -> None:
        self.start = self.end = start
        self.basic: list[Tok] = []
        self.whole: WholeType | None = None
        self.qualifiers = 0
        self.words: dict[str, int] = {}
        self.attributes: Attributes = {}


class SpecifierActions(AttributeActions):
    def _extended(self, draft: SpecifierList, last: Any) -> SpecifierList:
        draft.end = last[1]
        return draft

    def first_modifier(self, modifier: Any) -> SpecifierList:
        return self.add_modifier(SpecifierList(modifier[type(modifier) is tuple]), modifier)

    def add_modifier(self, draft: SpecifierList, modifier: Any) -> SpecifierList:
        if isinstance(modifier, Attribute):
            whole = draft.whole
            if whole and whole.defined and whole.end == draft.end:
                self.tag_attributes(whole.type, modifier.items)
                draft.whole = whole._replace(end=modifier.end)
            else:
                draft.attributes |= modifier.items
            return self._extended(draft, modifier)
        word, at = modifier[0].strip("_"), modifier[1]
        if word in OTHER_WORDS:
            for group in (STORAGE, _ACCESS):
                if word in group and (others := (draft.words.keys() & group) - {word}):
                    self.error(
                        "invalid-declaration", at, f"`{word}` cannot go with `{min(others)}`"
                    )
        else:
            draft.qualifiers = self.qualified(draft.qualifiers, modifier)
        draft.words[word if word in OTHER_WORDS or word in _QUALIFIERS else "unknown"] = at
        return self._extended(draft, modifier)

    def qualified(self, qualifiers: int, token: Tok) -> int:
        text, at = token
        bit = _QUALIFIERS.get(text.strip("_"))
        if bit is None:
            self.undeclared(text, at, "qualifier")
            return qualifiers if qualifiers & t.SPACES else qualifiers | t.ANY_SPACE
        if bit == t.GENERIC and not self.dialect.generic:
            message = "the generic address space needs OpenCL C 2.0"
            self.error("newer-version", at, message, f"pass `--std CL2.0`, or rename `{text}`")
        return self.combined(qualifiers, bit, at)

    def combined(self, first: int, second: int, where: Where) -> int:
        a, b = first & t.SPACES, second & t.SPACES
        if a and b and a != b:
            if t.ANY_SPACE not in (a, b):
                message = f"this is both {t.SPACE_NAMES[a]} and {t.SPACE_NAMES[b]}"
                self.error("invalid-declaration", where, message, "keep one address space")
            return (first | second) & ~t.SPACES | (a if b == t.ANY_SPACE else b)
        return first | second

    def first_type(self, whole: WholeType) -> SpecifierList:
        return self.add_type(SpecifierList(whole.start), whole)

    def add_type(self, draft: SpecifierList, whole: WholeType) -> SpecifierList:
        draft.whole = whole
        return self._extended(draft, whole)

    def first_basic_type(self, token: Tok) -> SpecifierList:
        return self.add_basic_type(SpecifierList(token[1]), token)

    def add_basic_type(self, draft: SpecifierList, token: Tok) -> SpecifierList:
        draft.basic.append(token)
        return self._extended(draft, token)

    def typedef_name(self, token: Tok) -> WholeType:
        text, at = token
        symbol = self.names.get(text)
        if type(symbol) is Typedef:
            return WholeType(at, at, symbol.type, symbol.qualifiers, symbol)
        self.undeclared(text.partition("(")[0], at, "type")  # a macro comes with its arguments
        self.unknown_types.add(text)
        return WholeType(at, at, t.unknown(symbol_name(text)))

    def type_of(self, word: Tok, _: Tok, inner: Expr | TypeName, closing: Tok) -> WholeType:
        self.extension(Tokens(word[1], closing[1]), "`typeof`")
        if isinstance(inner, TypeName):
            return WholeType(word[1], closing[1], inner.type, inner.qualifiers)
        self._forget(inner)
        return WholeType(word[1], closing[1], inner.type, inner.place & ~t.PRIVATE)

    def finish_specifiers(self, draft: SpecifierList) -> Specifiers:
        whole, qualifiers = draft.whole, draft.qualifiers
        if whole and not draft.basic:
            kind = whole.type
            qualifiers = self.combined(qualifiers, whole.qualifiers, draft)
        else:
            kind = self._basic_type(draft)
        if len(draft.words) > ("const" in draft.words):
            kind = self._with_access(kind, draft)
        typedef = whole.typedef if whole else None
        node = Specifiers(
            draft.start, draft.end, kind, qualifiers, draft.words, draft.attributes, typedef
        )
        self.index[Specifiers].append(node)
        return node

    def _basic_type(self, draft: SpecifierList) -> t.Type:
        text, at = draft.basic[-1]
        if len(draft.basic) == 1 and not draft.whole:
            kind = (
                t.image(text, "read_only") if text in IMAGE_TYPES else _BASIC.get(text.strip("_"))
            )
        else:
            words = sorted(word.strip("_") for word, _ in draft.basic)
            for sign in ("signed", "unsigned", "short"):  # compilers let these be said twice
                while words.count(sign) > 1:
                    words.remove(sign)
            kind = None if draft.whole else _BASIC.get(" ".join(words))
        if kind is None:
            if self.is_opencl_word(text):
                self.reserved_word(text, at)
            elif draft.whole and draft.whole.defined:
                self.error("syntax-error", draft.whole.end, "expected `;` after `}`")
            elif not draft.whole or not draft.whole.type.is_unknown:
                self.error(
                    "invalid-declaration", draft, f"`{self.stream.text(draft)}` is not a type"
                )
            return t.UNKNOWN
        if kind is t.DOUBLE and "cl_khr_fp64" not in self.dialect.extensions:
            help = "use `float`, or put this inside `#ifdef cl_khr_fp64`"
            self.once("double-unsupported", at, "this target has no `double`", help)
        return kind

    def is_opencl_word(self, text: str) -> bool:
        """Whether this is a keyword here, though it is a free name in C."""
        plain = ("half", "bool", "kernel", "pipe", "true", "false", *_ACCESS)
        is_word = text in plain or _QUALIFIERS.get(text, 0) >= t.PRIVATE
        return is_word and (text != "pipe" or self.dialect.version >= 200)

    def reserved_word(self, text: str, at: int) -> None:
        self.garbled = self.broken = True
        message = f"`{text}` is a keyword of OpenCL C, and cannot be used as a name"
        self.once("reserved-word", at, message, "rename it", text)

    def _with_access(self, kind: t.Type, draft: SpecifierList) -> t.Type:
        access = next((word for word in _ACCESS if word in draft.words), None)
        if "pipe" in draft.words:
            if access == "read_write":
                self.error("invalid-declaration", draft, "a pipe cannot be `read_write`")
            return t.pipe(kind, access or "read_only")
        if access and isinstance(kind, t.Image):
            if access == "read_write":
                self.needs_version(draft.words[access], "a `read_write` image", 200)
            if draft.whole and kind.access != access:
                message = f"this type is already `{kind.access}`, so it cannot be `{access}`"
                help = "put the access qualifier in the typedef"
                self.error("invalid-declaration", draft.words[access], message, help)
            return t.image(kind.name, access)
        if access and not kind.is_unknown:
            message = f"`{access}` is only for images and pipes"
            help = "use `const` for a buffer that is only read"
            self.error("invalid-declaration", draft.words[access], message, help)
        return kind
