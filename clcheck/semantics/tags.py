"""Structs, unions and enums."""

from typing import Any, NamedTuple

from clcheck.semantics import types as t
from clcheck.semantics.attributes import Attribute, Attributes
from clcheck.semantics.declarators import Declarator, Declarators
from clcheck.semantics.expressions import TypeName
from clcheck.semantics.specifiers import WholeType
from clcheck.semantics.tree import Enumerator, Expr, Specifiers, Symbol
from clcheck.syntax.parser import Tok


class Keyword(NamedTuple):
    word: str  # struct, union or enum
    start: int
    attributes: Attributes


def _word(kind: t.Struct | t.Enum) -> str:
    return "enum" if isinstance(kind, t.Enum) else "union" if kind.is_union else "struct"


class Tags(Declarators):
    _enum: t.Enum  # the one whose enumerators are being read
    _next_value: int | None
    _enum_attributes: Attributes

    def tag_keyword(self, token: Tok) -> Keyword:
        return Keyword(token[0], token[1], {})

    def tag_attribute(self, keyword: Keyword, attribute: Attribute) -> Keyword:
        return keyword._replace(attributes=keyword.attributes | attribute.items)

    def _tag(self, keyword: Keyword, name: Tok | None, *, defining: bool) -> Any:
        """The type that a tag names, which is declared here if it is new."""
        tag, key = name and name[0], f"tag {name and name[0]}"
        if name:
            self.other_keys.add(key)
            known = self.in_this_scope(key) if defining else self.names.get(key)
            note = [(known.start, "it is declared here")] if known else []
            if known and _word(known) != keyword.word:
                message = f"`{tag}` is the tag of a `{_word(known)}`"
                self.error("redefinition", name[1], message, "", *note)
            elif known and defining and known.complete:
                self.error("redefinition", name[1], f"`{known}` is defined twice", "", *note)
            elif known:
                return known
        kind: t.Struct | t.Enum
        if keyword.word == "enum":
            kind = t.Enum(tag, keyword.start)
        else:
            title = f"{keyword.word} {tag or '(unnamed)'}"
            kind = t.Struct(keyword.start, title, tag, keyword.word == "union")
        if name:
            self.bind(key, kind)
            if len(self.scopes) == 1:
                self.open_tags.append(kind)
        return kind

    def struct_reference(self, keyword: Keyword, name: Tok) -> WholeType:
        return WholeType(keyword.start, name[1], self._tag(keyword, name, defining=False))

    enum_reference = struct_reference

    def open_unnamed_struct(self, keyword: Keyword, opening: Tok) -> t.Struct:
        return self.open_struct(keyword, None, opening)

    def open_struct(self, keyword: Keyword, name: Tok | None, _: Tok) -> t.Struct:
        struct: t.Struct = self._tag(keyword, name, defining=True)
        struct.start, struct.pack = keyword.start, self.pragmas.packs[-1]
        self.tag_attributes(struct, keyword.attributes)
        return struct

    def close_struct(self, struct: t.Struct, fields: list[t.Field], closing: Tok) -> WholeType:
        for field in fields:
            names = [field.name] if field.name else getattr(field.type, "members", {})
            added = dict.fromkeys(names, field)
            for name in sorted(added.keys() & struct.members.keys()):
                self.error("redefinition", field, f"two members are named `{name}`")
            struct.members |= added
            if field in self._flexible and (field is not fields[-1] or struct.is_union):
                message = "only a struct's last member can be an array with no length"
                self.error("invalid-declaration", field, message)
        struct.fields, struct.complete = fields, True
        struct.garbled = self.garbled or self.has_unknown_macro
        self.index[t.Struct].append(struct)
        return WholeType(struct.start, closing[1], struct, defined=True)

    @property
    def _flexible(self) -> list[t.Field]:
        return self.index["flexible array"]

    def no_members(self, _: object) -> list[t.Field]:
        return []

    def anonymous_member(self, specifiers: Specifiers, _: Tok) -> list[t.Field]:
        kind = specifiers.type
        if isinstance(kind, t.Struct) and kind.tag is None and not specifiers.typedef:
            where = specifiers.start, specifiers.end
            return [t.Field(*where, None, kind, specifiers.qualifiers, None, False, *where)]
        self.check_keyword_as_name(specifiers)
        return []

    def check_keyword_as_name(self, specifiers: Specifiers) -> None:
        """`int local;` declares nothing, which compilers let pass; using the name then fails."""
        for word, at in specifiers.words.items():
            if at == specifiers.end != specifiers.start and self.is_opencl_word(word):
                self.warning(
                    "empty-declaration",
                    at,
                    f"`{word}` is a keyword, so this declares nothing",
                    "rename it",
                )

    def members(
        self, specifiers: Specifiers, declarators: list[Declarator], _: Tok
    ) -> list[t.Field]:
        self.refuse_storage(specifiers, "a member")
        return [self._field(specifiers, declarator) for declarator in declarators if declarator]

    def _field(self, specifiers: Specifiers, declarator: Declarator) -> t.Field:
        kind, qualifiers = self.derive(specifiers, declarator)
        where = declarator.start
        if qualifiers & t.SPACES not in (0, t.ANY_SPACE):
            message = "a member has no address space of its own"
            self.error("invalid-declaration", where, message, "qualify the whole variable instead")
        if isinstance(kind, t.Image | t.Pipe | t.BlockPointer) or kind in (t.SAMPLER, t.EVENT):
            self.error("opaque-type-use", where, f"a `{kind}` cannot be a member")
        elif kind is t.VOID or isinstance(kind, t.Signature):
            self.error("invalid-declaration", where, f"a member cannot be a `{kind}`")
        elif not self.check_complete(kind, where, "a member"):
            kind = t.UNKNOWN
        attributes = specifiers.attributes | declarator.attributes
        inherited = specifiers.typedef.aligned if specifiers.typedef else None
        is_pointer = any(step.kind == "*" for step in declarator.derivations)
        field = t.Field(
            where,
            where,
            declarator.name,
            kind,
            qualifiers & ~t.SPACES,
            self.alignment(attributes),
            "packed" in attributes,
            specifiers.start,
            specifiers.end,
            None if is_pointer else inherited,
        )
        if (
            isinstance(kind, t.Array)
            and declarator.derivations
            and not declarator.derivations[0].sized
        ):
            field.type = t.array(kind.element, 0)
            self._flexible.append(field)
        return field

    def bit_field(self, declarator: Declarator, colon: Tok, width: Expr) -> Declarator:
        self.unnamed_bit_field(colon, width)
        return declarator

    def unnamed_bit_field(self, colon: Tok, _: Expr) -> None:
        help = "use a whole integer, with shifts and masks"
        self.error("bit-field", colon[1], "OpenCL C has no bit-fields", help)

    def open_unnamed_enum(self, keyword: Keyword, opening: Tok) -> t.Enum:
        return self.open_enum(keyword, None, opening)

    def open_enum(self, keyword: Keyword, name: Tok | None, _: Tok) -> t.Enum:
        enum: t.Enum = self._tag(keyword, name, defining=True)
        self._enum, self._next_value, self._enum_attributes = enum, 0, keyword.attributes
        return enum

    def open_unnamed_fixed_enum(self, keyword: Keyword, *rest: Any) -> t.Enum:
        return self.open_fixed_enum(keyword, None, *rest)

    def open_fixed_enum(
        self, keyword: Keyword, name: Tok | None, _: Tok, base: TypeName, opening: Tok
    ) -> t.Enum:
        enum = self.open_enum(keyword, name, opening)
        self.extension(base, "an enum with a type of its own")
        if isinstance(base.type, t.Scalar) and base.type.is_integer:
            enum.behave_as(base.type.plain)
            enum.fixed = True
        elif not base.type.is_unknown:
            self.error("type-mismatch", base, f"an enum cannot be a `{base.type}`")
        return enum

    def enumerator(self, name: Tok, _: Tok | None = None, given: Expr | None = None) -> None:
        text, at = name
        value = self._next_value if given is None else self.integer_constant(given, "an enumerator")
        if value is not None:
            value = min(value, t.ULONG_LONG.max)
        kinds = (t.INT, t.UINT, t.LONG, t.ULONG, t.LONG_LONG)
        kind = next((k for k in kinds if k.min <= (value or 0) <= k.max), t.ULONG_LONG)
        symbol = Enumerator(at, at, text, kind, value, self._enum, given)
        self.check_new(symbol)
        self.bind(text, symbol)
        self.index[Enumerator].append(symbol)
        self._enum.enumerators[text] = value
        self._next_value = None if value is None else value + 1

    def check_new(self, symbol: Symbol) -> None:
        if known := self.in_this_scope(symbol.name):
            self.redefinition(symbol, known, f"`{symbol.name}` is already declared in this scope")

    def redefinition(self, symbol: Symbol, known: Symbol, message: str) -> None:
        if known.start:
            self.error("redefinition", symbol, message, "", (known, "the earlier declaration"))
        else:
            self.error("redefinition", symbol, f"`{symbol.name}` is a built-in name", "rename it")

    def close_enum(self, enum: t.Enum, _: None, *closing: Tok) -> WholeType:
        enum.complete = True
        self.choose_base(enum, packed="packed" in self._enum_attributes)
        self.index[t.Enum].append(enum)
        return WholeType(enum.start, closing[-1][1], enum, defined=True)
