"""Lays out the structs, typedefs and enums of a host header for one ABI."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from clcheck.findings import Span
from clcheck.host.structs.abis import Abi, scalar
from clcheck.host.structs.outline import (
    RECORD_WORDS,
    TAGS,
    Item,
    declarations,
    is_function,
    looks_like_macro,
    nest,
    split,
    texts,
    without_macros,
    without_scopes,
)
from clcheck.host.structs.shapes import Member, Open, Shape, array_of, placed
from clcheck.host.structs.simple import BASIC_WORDS, Names
from clcheck.semantics.layout import Layout, arrange, packed_alignment
from clcheck.syntax.stream import Stream

_IDLE_WORDS = {"const", "volatile", "restrict", "mutable", "_Atomic", "typedef", "typename"}
_IDLE_WORDS |= {"static", "extern", "inline", "constexpr"}


class HostType(NamedTuple):
    name: str  # a tag or a typedef's name
    span: Span
    shape: Shape | str  # or why it cannot be laid out
    has_body: bool  # it is the first name of a struct or union that is defined here


class HostEnumerator(NamedTuple):
    name: str
    value: int | None
    span: Span
    scope: str | None  # the name of its `enum class`


@dataclass(eq=False)
class Declared:
    types: list[HostType]
    enumerators: list[HostEnumerator]


class _Attributes(NamedTuple):
    packed: bool = False
    aligned: int | None = None
    vector_size: int | None = None


class _Declarator(NamedTuple):
    name: Item | None  # None for an anonymous struct or union
    shape: Shape | str
    attributes: _Attributes = _Attributes()
    value: Sequence[Item] = ()


def read_declarations(stream: Stream, abi: Abi, spans: dict[int, Span]) -> Declared:
    """`spans` remembers the places of tokens, most of which every ABI reads."""
    reader = _Reader(stream, abi, spans)
    for declaration in declarations(without_scopes(nest(stream.tokens()))):
        # What fails here is no struct and no typedef: their reasons are kept under their names.
        with suppress(Open):
            reader.declare(declaration, member=False)
    return reader.found


class _Reader:
    def __init__(self, stream: Stream, abi: Abi, spans: dict[int, Span]) -> None:
        self.stream = stream
        self.spans = spans
        self.abi = abi
        self.names = Names(abi)
        self.found = Declared([], [])
        self.unnamed = 0
        self.waiting: dict[str, list[Item]] = {}  # typedefs of structs that are yet to come
        self.doubt = ""  # an unknown macro beside the declaration that is being read
        self.tag = ""  # of the struct that is being read

    def span(self, position: int) -> Span:
        if position not in self.spans:
            self.spans[position] = self.stream.span(position)
        return self.spans[position]

    def declare(self, items: list[Item], *, member: bool) -> list[_Declarator]:
        """Take in one declaration. Returns the data members that it adds to a struct."""
        words = texts(items)
        if words[0] == "template" and "<" in words:
            self._skip_template(items)
            return []
        if words[0] == "using" and "=" in words:
            self._define(items[1], self._type_or_reason(items[words.index("=") + 1 :]))
            return []
        if words[0] in ("using", "friend", "static_assert", "_Static_assert"):
            return []
        if not member:
            items, self.doubt = without_macros(items)
            words = texts(items)
        if "typedef" in words:
            known = len(self.found.types)
            for declarator in self._declarators(items):
                named = any(host.has_body for host in self.found.types[known:])
                if len(items) == 4 and items[1].text in TAGS:  # `typedef struct S T;`
                    self.waiting.setdefault(" ".join(words[1:3]), []).append(items[3])
                if declarator.name:
                    self._typedef(declarator.name, declarator, "{" in words and not named)
            return []
        if is_function(items):
            if member:
                self._check_method(words)
            return []
        if member and not {"static", "constexpr"} & set(words):
            return self._declarators(items)
        constant = "const" in words or "constexpr" in words
        if constant or ("{" in words and set(TAGS) & set(words)) or "enum" in words:
            for name, _, _, value in self._declarators(items):
                if name and value and constant:
                    self.names.constants[name.text] = self._value_or_none(value)
        return []

    def _check_method(self, words: list[str]) -> None:
        """A member function takes no room, but an unknown macro looks like one and may."""
        if "virtual" in words:
            raise Open("it has virtual functions")
        name = words[words.index("(") - 1] if "(" in words else ""
        if looks_like_macro(name) and name != self.tag and "{" not in words:
            raise Open(f"`{name}` may be an unknown macro")

    def _skip_template(self, items: list[Item]) -> None:
        words = texts(items)
        if "{" in words and not is_function(items) and ">" in words:
            rest = items[words.index(">") : words.index("{")]
            for keyword, name in pairwise(rest):
                if keyword.text in RECORD_WORDS:
                    self._define(name, "it is a template", body=True)
                    return

    def _define(self, name: Item, shape: Shape | str, tag: str = "", body: bool = False) -> None:
        self.found.types.append(HostType(name.text, self.span(name.position), shape, body))
        if isinstance(shape, str):
            shape = f"it needs `{name.text}`, which was skipped"
        if tag:
            self.names.types[f"{tag} {name.text}"] = shape
        self.names.types[name.text] = shape  # in C++ a tag is a type's name

    def _typedef(self, name: Item, declarator: _Declarator, body: bool) -> None:
        shape = declarator.shape
        if isinstance(shape, Shape):
            if aligned := declarator.attributes.aligned:
                # On a typedef, GCC lets the attribute lower the alignment too.
                alignment = max(aligned, shape.alignment) if self.abi.msvc else aligned
                shape = shape._replace(alignment=alignment, required=max(aligned, shape.required))
            if shape.name.endswith("(unnamed)"):
                shape = shape._replace(name=name.text)
        self._define(name, shape, body=body)

    # Declarators

    def _declarators(self, items: list[Item]) -> list[_Declarator]:
        items = [item for item in items if item.text not in _IDLE_WORDS]
        specifiers, marks, rest, anonymous = self._specifiers(items)
        if not rest:
            if specifiers[0].text not in self.names.types and looks_like_macro(specifiers[0].text):
                raise Open(f"`{specifiers[0].text}` may be an unknown macro")
            shape = self._guarded(specifiers, [Item("_", 0)])
            return [_Declarator(None, shape, self._attributes(marks))] if anonymous else []
        return [self._declarator(specifiers, marks, part) for part in split(rest)]

    def _declarator(
        self, specifiers: list[Item], marks: list[Item], part: list[Item]
    ) -> _Declarator:
        words = texts(part)
        end = next((i for i, word in enumerate(words) if word in ("=", "{", ":")), len(part))
        name, unnamed = _take_name(part[:end])
        if words[end : end + 1] == [":"]:
            return _Declarator(name, "it has a bit-field, which OpenCL C lacks")
        if name is None:
            return _Declarator(part[0], "a member is not plain C")
        if sum(item.is_word for item in unnamed) > 1:
            spelt = " ".join(item.text for item in specifiers + part[:end] if item.is_word)
            plain = (item for item in part if item.is_word and not looks_like_macro(item.text))
            return _Declarator(
                next(plain, name), f"`{spelt}` is not plain C; one word may be an unknown macro"
            )
        try:
            attributes = self._attributes(marks + part[:end])
            shape = self.names.declared_type(specifiers, unnamed)
        except Open as error:
            return _Declarator(name, str(error))
        if size := attributes.vector_size:
            shape = Shape(name.text, "vector", size, size, shape, size // max(shape.size, 1))
        value = part[end + 1 :] or (part[end].inside if end < len(part) else ())
        return _Declarator(name, shape, attributes, value)

    def _guarded(self, specifiers: list[Item], declarator: list[Item]) -> Shape | str:
        try:
            return self.names.declared_type(specifiers, declarator)
        except Open as error:
            return str(error)

    def _type_or_reason(self, items: list[Item]) -> Shape | str:
        """The type that stands where no name is declared, as after `using T =`."""
        items = [item for item in items if item.text not in _IDLE_WORDS]
        specifiers, _, rest, _ = self._specifiers(items)
        stars = sum(item.text in ("*", "&") for item in rest)
        return self._guarded(specifiers, [*rest[:stars], Item("_", 0), *rest[stars:]])

    def _specifiers(self, items: list[Item]) -> tuple[list[Item], list[Item], list[Item], bool]:
        """The type's words, the attributes of all declarators, the rest, and if it has no tag."""
        marks: list[Item] = []
        words: list[Item] = []
        rest = list(items)
        anonymous = False
        while rest:
            item = rest[0]
            if item.text == "@":
                marks.append(rest.pop(0))
            elif item.text in BASIC_WORDS:
                words.append(rest.pop(0))
            elif words or not item.is_word:
                break
            elif item.text in TAGS:
                # `__declspec(align(16)) struct S {...}` aligns the type, not the declarators.
                own = [mark for mark in marks if texts(mark.inside[:1]) == ["align"]]
                shape, anonymous = self._tagged(rest, own)
                words.append(self._stand_in(shape))
            elif texts(rest[1:2]) == ["<"]:
                words.append(self._stand_in(self._template(rest)))
            else:
                words.append(rest.pop(0))
        if not words:
            raise Open("a member is not plain C")
        return words, marks, rest, anonymous

    def _stand_in(self, shape: Shape | str) -> Item:
        """A one-word name for a type that pycparser could not read."""
        self.unnamed += 1
        name = f"__type{self.unnamed}"
        self.names.types[name] = shape
        return Item(name, 0)

    def _template(self, rest: list[Item]) -> Shape | str:
        """Takes `name<...>` off the front. Of all templates, only `std::array` is known."""
        name, depth = rest.pop(0).text, 0
        taken: list[Item] = []
        while rest and (depth or not taken):
            taken.append(rest.pop(0))
            depth += {"<": 1, ">": -1, ">>": -2}.get(taken[-1].text, 0)
        commas = [i for i, item in enumerate(taken) if item.text == ","]
        if name != "array" or not commas or commas[-1] == 1:
            return f"`{name}<...>` is a template"
        element = self._type_or_reason(taken[1 : commas[-1]])
        length = self._value_or_none(taken[commas[-1] + 1 : -1])
        if isinstance(element, str):
            return element
        return "an array's length is not known" if length is None else array_of(element, length)

    def _attributes(self, items: Sequence[Item]) -> _Attributes:
        packed, aligned, vector_size = False, 0, 0
        for item in items:
            for word, *rest in split(item.inside) if item.text == "@" else ():
                name = word.text.strip("_").lower()
                argument = rest[0].inside if rest else ()
                if name == "packed":
                    packed = True
                elif name in ("aligned", "align", "alignas"):
                    aligned = max(aligned, self._alignment(argument))
                elif name == "vector_size":
                    vector_size = self.names.value(argument)
                elif name in ("mode", "ms_struct", "gcc_struct", "ext_vector_type"):
                    raise Open(f"the attribute `{name}` is not understood")
        return _Attributes(packed, aligned or None, vector_size or None)

    def _alignment(self, argument: Sequence[Item]) -> int:
        if not argument:
            return 16
        if argument[0].text in self.names.types or argument[0].text in BASIC_WORDS:
            argument = [Item("_Alignof", 0), Item("(", 0, argument)]
        return self.names.value(argument)

    def _value_or_none(self, expression: Sequence[Item]) -> int | None:
        try:
            return self.names.value(_without_static_casts(expression))
        except Open:
            return None

    # Structs, unions and enums

    def _tagged(self, rest: list[Item], marks: list[Item]) -> tuple[Shape | str, bool]:
        """Takes a struct, union or enum specifier off the front. Says too if it is anonymous."""
        keyword = rest.pop(0)
        kind = "struct" if keyword.text == "class" else keyword.text
        scoped = kind == "enum" and texts(rest[:1]) in (["class"], ["struct"])
        del rest[:scoped]
        words = texts(rest)
        brace = words.index("{") if "{" in words else None
        if brace is None or {"=", "*"} & set(words[:brace]) or self._is_variable(kind, rest):
            return self._reference(kind, keyword, rest), False
        head, body = rest[:brace], rest[brace]
        del rest[: brace + 1]
        while rest and rest[0].text == "@":
            marks.append(rest.pop(0))
        colon = words.index(":") if ":" in words[:brace] else brace
        tags = [item for item in head[:colon] if item.is_word and item.text != "final"]
        name = f"{kind} {tags[-1].text if tags else '(unnamed)'}"
        shape: Shape | str
        try:
            if self.doubt or (tags and (len(tags) > 1 or "(" in words[:colon])):
                raise Open(f"`{self.doubt or tags[0].text}` may be an unknown macro")
            attributes = self._attributes(marks + head)
            if kind == "enum":
                scope = tags[-1].text if scoped and tags else None
                shape = self._enum(name, body, head[colon + 1 :], attributes, scope)
            elif colon < brace:
                raise Open("it has a base class")
            else:
                shape = self._record(name, kind, body, attributes)
            shape = shape._replace(span=self.span(keyword.position))
        except Open as error:
            shape = str(error)
        if tags:
            self._define(tags[-1], shape, kind, body=kind != "enum")
            for alias in self.waiting.pop(name, ()):
                self._define(alias, shape)
        return shape, not tags and kind != "enum"

    def _is_variable(self, kind: str, rest: list[Item]) -> bool:
        """Whether the braces of `struct S s{}` hold a value."""
        return f"{kind} {rest[0].text}" in self.names.types and rest[1].is_word

    def _reference(self, kind: str, keyword: Item, rest: list[Item]) -> Shape | str:
        while rest and rest[0].text == "@":
            del rest[0]
        tag = rest.pop(0) if rest else keyword
        if kind == "enum" and texts(rest[:1]) == [":"]:  # `enum E : short;`
            self._define(tag, self._type_or_reason(rest[1:]), kind)
            rest.clear()
        name = f"{kind} {tag.text}"
        return self.names.types.get(name, f"`{name}` is not defined")

    def _record(self, name: str, kind: str, body: Item, attributes: _Attributes) -> Shape:
        pack = body.pack
        if self.abi.msvc and (pack or 0) > self.abi.pointer:
            pack = None
        fields: list[tuple[Item | None, Shape]] = []
        slots = []
        required = 1
        for declaration in declarations(body.inside):
            self.tag = name.partition(" ")[2]
            for member, shape, own, _ in self.declare(declaration, member=True):
                if isinstance(shape, str):
                    raise Open(shape)
                packed = attributes.packed or own.packed
                alignment = packed_alignment(shape.alignment, packed, own.aligned, pack)
                if self.abi.msvc:
                    # Here no packing undoes an alignment that was asked for.
                    required = max(required, asked := max(own.aligned or 1, shape.required))
                    alignment = max(alignment, asked)
                fields.append((member, shape))
                slots.append(Layout(shape.size, alignment))
        layout = arrange(slots, kind == "union", attributes.aligned)
        members: list[Member] = []
        for (member, shape), offset in zip(fields, layout.offsets, strict=True):
            span = self.span((member or body).position)
            members += placed(member.text if member else None, offset, shape, span)
        if attributes.aligned:
            required = layout.alignment
        return Shape(name, kind, *layout[:2], members=tuple(members), required=required)

    def _enum(
        self, name: str, body: Item, base: list[Item], attributes: _Attributes, scope: str | None
    ) -> Shape:
        values = [0]
        value: int | None = -1
        for word, *rest in split(body.inside):
            if "=" in texts(rest):
                value = self._value_or_none(rest[texts(rest).index("=") + 1 :])
            elif value is not None:
                value += 1
            self.names.constants[word.text] = value
            span = self.span(word.position)
            self.found.enumerators.append(HostEnumerator(word.text, value, span, scope))
            values.append(value or 0)
        if base:
            underlying = self._type_or_reason(base)
            if isinstance(underlying, str):
                raise Open(underlying)
            return scalar(self.abi, name, "enum", underlying.size)
        bits = max(max(values).bit_length(), (~min(values)).bit_length()) + (min(values) < 0)
        sizes = (1, 2, 4, 8) if attributes.packed else (4, 8)
        size = 4 if self.abi.msvc or scope else next((n for n in sizes if bits <= 8 * n), 8)
        return scalar(self.abi, name, "enum", size)


def _take_name(items: Sequence[Item]) -> tuple[Item | None, list[Item]]:
    """A declarator's name, and the declarator with `_` in its place and references as pointers."""
    plain = [Item("*", 0) if item.text == "&" else item for item in items if item.text != "@"]
    for index, item in enumerate(plain):
        if item.is_word:
            return item, [*plain[:index], Item("_", 0), *plain[index + 1 :]]
        if item.text == "(":
            name, inside = _take_name(item.inside)
            # A function's parameters may name any type, and do not bear on a pointer's size.
            after = [Item("(", 0) if next.text == "(" else next for next in plain[index + 1 :]]
            return name, [*plain[:index], item._replace(inside=inside), *after]
    return None, plain


def _without_static_casts(items: Sequence[Item]) -> list[Item]:
    """`static_cast<T>(x)` as `(T)(x)`."""
    plain = [item._replace(inside=_without_static_casts(item.inside)) for item in items]
    while "static_cast" in (words := texts(plain)):
        start = words.index("static_cast")
        if ">" not in words[start:]:
            break
        end = words.index(">", start)
        plain[start : end + 1] = [Item("(", 0, plain[start + 2 : end])]
    return plain
