"""The last layer of the grammar's actions: lists, pragmas, and what the reader meets on the way."""

import unicodedata
from typing import Any

from clcheck.project import extensions
from clcheck.semantics.predeclared import wide_vectors
from clcheck.semantics.statements import Statements
from clcheck.semantics.tree import Variable
from clcheck.syntax.terminals import terminals
from clcheck.syntax.tokens import is_identifier

_LOOP_PRAGMAS = ("unroll", "nounroll", "unroll_and_jam", "nounroll_and_jam")
_LOOK_ALIKES = {"“": '"', "”": '"', "\u2018": "'", "\u2019": "'", "\u2212": "-", "\u2013": "-"}


class Actions(Statements):
    def nothing(self, *_: Any) -> None:
        return None

    no_items = add_item = nothing

    def first(self, value: Any, *_: Any) -> Any:
        return value

    def second(self, *values: Any) -> Any:
        return values[1]

    def third(self, *values: Any) -> Any:
        return values[2]

    def last(self, *values: Any) -> Any:
        return values[-1]

    def empty_list(self) -> list[Any]:
        return []

    def new_list(self, item: Any) -> list[Any]:
        return [item]

    def append(self, items: list[Any], *rest: Any) -> list[Any]:
        items.append(rest[-1])
        return items

    def extend(self, items: list[Any], more: list[Any]) -> list[Any]:
        items += more
        return items

    def pragma(self, text: str, position: int, following: str) -> None:
        words = text.split()[1:] or [""]
        if words[0] in _LOOP_PRAGMAS or words[:2] == ["clang", "loop"]:
            self._loop_pragma(words, position, following)
        elif words[:2] == ["OPENCL", "EXTENSION"] and len(words) == 5:
            name, enabled = words[2], self.pragmas.extensions
            if words[4] == "enable":
                self._enable(name)
            elif words[4] == "disable":
                enabled = frozenset() if name == "all" else enabled - {name}
                self.pragmas = self.pragmas._replace(extensions=enabled)
        elif words[0] == "pack":
            self.pragmas = self.pragmas._replace(packs=packs_after(self.pragmas.packs, words))

    def _enable(self, name: str) -> None:
        if name in self.dialect.extensions:
            self.pragmas = self.pragmas._replace(extensions=self.pragmas.extensions | {name})
        if not extensions.vendor_of(name) or not self.dialect.may_have(name):
            return
        if name == extensions.WIDE_VECTORS:
            for typedef in wide_vectors():
                self.other_keys.add(typedef.name)
                if typedef.name not in self.names:
                    self.bind(typedef.name, typedef)
        elif extensions.is_opaque(name):
            self.pragmas = self.pragmas._replace(opaque=self.pragmas.opaque | {name})

    def _loop_pragma(self, words: list[str], position: int, following: str) -> None:
        if following not in ("for", "while", "do", "__attribute__"):
            if not self.garbled and not following.isupper():
                message = f"`#pragma {words[0]}` must come just before a loop"
                self.error("misplaced-statement", position, message)
        elif words[0] == "unroll":
            self.unroll = "".join(words[1:]).removeprefix("(").removesuffix(")")
            self._check_unroll_count(words[1:], position)
        elif words[0] == "nounroll":
            self.unroll = "1"

    def _check_unroll_count(self, words: list[str], position: int) -> None:
        if words[:1] == ["-"]:
            self.error("bad-attribute", position, "an unroll count cannot be negative")
        keywords = terminals(self.dialect.version).keywords
        for name in filter(is_identifier, words if keywords.isdisjoint(words) else ()):
            self.other_keys.add(name)
            symbol = self.names.get(name)
            if symbol is None:
                self.undeclared(name, position, "value")
            elif type(symbol) is Variable and not symbol.constant:
                message = f"an unroll count must be known when the kernel is built, unlike `{name}`"
                self.error("not-constant", position, message, "use a macro, or give no count")
            elif type(symbol) is Variable and symbol.scope != "program":
                symbol.uses += 1

    def stray(self, text: str, position: int) -> bool:
        """Report a token that C does not have. Returns whether its statement is lost."""
        if text in "\"'":
            self.syntax_error(position, f"this `{text}` has no closing `{text}` on its line")
            return True
        if text.isascii():
            self.garbled = True
            self.error("stray-character", position, f"`{text}` has no meaning here", "remove it")
            return True
        text = text[0]  # a digit such as ² takes the letters after it
        is_byte = "\udc80" <= text <= "\udcff"
        title = (
            "a byte order mark"
            if text == "\ufeff"
            else unicodedata.name(text, "a character").lower()
        )
        what = f"the byte 0x{ord(text) & 255:X}" if is_byte else f"U+{ord(text):04X} ({title})"
        help = f"write `{_LOOK_ALIKES[text]}`" if text in _LOOK_ALIKES else "remove it"
        if text.isspace():  # recent compilers let these pass
            self.warning("unicode-space", position, f"{what} is not an ASCII space", "use a space")
            return False
        self.error("stray-character", position, f"{what} is outside any comment or string", help)
        return text != "\ufeff"

    def missing_type(self, name: str, position: int) -> None:
        if not self.has_unknown_macro and not self.garbled:
            message = f"`{name}` is declared with no type"
            self.error("implicit-int", position, message, "give it one; C99 does not assume `int`")

    def forgive(self, text: str) -> None:
        self.forgiven.add(text)


def packs_after(packs: tuple[int | None, ...], words: list[str]) -> tuple[int | None, ...]:
    """The stack of `#pragma pack` after one more."""
    size = next((int(word) for word in words if word in ("1", "2", "4", "8", "16")), None)
    if "push" in words:
        return (*packs, size or packs[-1])
    if "pop" in words:
        packs = packs[:-1] or packs
        return (*packs[:-1], size or packs[-1])
    return (*packs[:-1], size)
