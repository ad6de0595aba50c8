"""Lays out the structs, typedefs and enums of a host header for one ABI."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from pycparser import c_ast

from clcheck.findings import Span
from clcheck.host.structs import cplusplus as cpp
from clcheck.host.structs.abis import BASIC_WORDS, Abi, basic_type, known_types, scalar
from clcheck.host.structs.declared import Declared, HostEnumerator, HostType
from clcheck.host.structs.outline import (
    TAGS,
    Attribute,
    Declaration,
    Namespace,
    Outline,
)
from clcheck.host.structs.parsing import parse
from clcheck.host.structs.records import (
    Attributes,
    Field,
    atomic,
    enum_shape,
    lay_out_record,
    vectorised,
)
from clcheck.host.structs.recovery import (
    DECLARING,
    leading_macros,
    looks_like_macro,
    may_matter,
    possible_names,
    why_unreadable,
)
from clcheck.host.structs.scopes import Entity, Scope, Value
from clcheck.host.structs.shapes import Open, TypeShape, array_of, innermost
from clcheck.host.structs.values import cast, evaluate
from clcheck.semantics import types as t

_RECORDS = (c_ast.Struct, c_ast.Union, cpp.Class)
_ENUMS = (c_ast.Enum, cpp.Enum)
_NOT_UNDERSTOOD = (
    *("mode", "ms_struct", "gcc_struct", "ext_vector_type", "no_unique_address"),
    *("scalar_storage_order", "copy", "property"),
)


def read_declarations(
    outline: Outline, abi: Abi, cplusplus: bool, span: Callable[[int], Span]
) -> Declared:
    """`span` gives the place of a token's position."""
    reader = _Reader(outline, abi, cplusplus, span)
    reader.read(outline.declarations(), reader.top)
    types = [host._replace(shape=scope.shape) for host, scope in reader.types]
    return Declared(types, reader.enumerators)


class _Reader:
    def __init__(
        self, outline: Outline, abi: Abi, cplusplus: bool, span: Callable[[int], Span]
    ) -> None:
        self.outline = outline
        self.abi = abi
        self.cplusplus = cplusplus
        self.span_at = span
        self.top = Scope(is_namespace=True)
        self.types: list[tuple[HostType, Scope]] = []  # a typedef may precede its struct's body
        self.enumerators: list[HostEnumerator] = []
        self.start = 0  # of the declaration that is being read
        self.defined: dict[int, Scope] = {}  # by `{`, as in `struct {...} a, b;` both reach it
        self.first_names: dict[int, int] = {}  # of each statement, by its start
        self.attributed: set[Scope] = set()  # as in `struct alignas(16) S;`
        self.packing_doubt: str | None = None

    def index(self, node: Any) -> int:
        return min(self.start + int(node.coord.line) - 2, len(self.outline.words) - 1)

    def span(self, index: int) -> Span:
        return self.span_at(self.outline.positions[index])

    def read(self, items: Sequence[Declaration | Namespace], scope: Scope) -> None:
        for item in items:
            if isinstance(item, Declaration):
                self._declaration(item, scope)
                continue
            outer = inner = scope
            for name in item.names or ["(anonymous)"]:
                outer, known = inner, inner.names.get(name)
                inner = known if isinstance(known, Scope) else Scope(outer, is_namespace=True)
                outer.names[name] = inner
            if (item.inline or not item.names) and inner not in outer.used:
                outer.used.append(inner)
            self.read(item.inside, inner)

    def _declaration(self, declaration: Declaration, scope: Scope) -> None:
        macros, self.start = leading_macros(self.outline, declaration)
        doubt = None
        for macro in macros:
            if {"PACK", "PACKED", "PACKING"} & set(macro.upper().split("_")):
                self.packing_doubt = f"`{macro}` may be an unknown macro that packs what follows"
            if "ALIGN" in macro.upper():
                doubt = f"`{macro}` may be an unknown macro"
        words = self.outline.words[self.start : declaration.stop]
        if not may_matter(words):
            return
        nodes = parse(words, self._typedefs(words))
        if doubt or any(isinstance(node, cpp.Unreadable) for node in nodes):
            why = doubt or why_unreadable(words, self.top.names)
            self._give_up(Declaration(self.start, declaration.stop), scope, why)
            return
        for node in nodes:
            # What fails here is no struct and no typedef: their reasons are kept under their names.
            with suppress(Open):
                self._declare(node, scope)

    def _typedefs(self, words: list[str]) -> list[str] | None:
        """The words that name types, which a parser of C must be told."""
        if self.cplusplus:
            return None
        return [
            word
            for word in dict.fromkeys(words)
            if word in known_types(self.abi) or isinstance(self.top.names.get(word), Scope)
        ]

    def _give_up(self, declaration: Declaration, scope: Scope, why: str) -> None:
        """Marks each name that it may declare, so that an outer one is not taken in its place."""
        words = self.outline.words[declaration.start : declaration.stop]
        for index in possible_names(self.outline, declaration):
            name = self.outline.words[index]
            if DECLARING.isdisjoint(words):
                scope.names[name] = why
            else:
                body = "{" in words and not looks_like_macro(name)
                self._define(name, index, Scope(scope, why), scope, body)

    # Declarations

    def _declare(self, node: Any, scope: Scope) -> Field | None:
        """Takes in one declarator. Inside a struct, returns the member that it is."""
        if isinstance(node, cpp.Using):
            self._using(node, scope)
        elif isinstance(node, c_ast.Typedef):
            self._typedef(node, scope)
        elif isinstance(node, c_ast.Decl):
            if scope.is_namespace or "static" in node.storage:
                self._variable(node, scope)
            elif not isinstance(node.type, c_ast.FuncDecl):
                return self._member(node, scope)
        return None

    def _using(self, node: cpp.Using, scope: Scope) -> None:
        found = self._find(node.name, scope)
        if node.namespace and not node.alias:
            if isinstance(found, Scope):
                scope.used.append(found)
        else:
            name = node.alias or node.name.rpartition("::")[2]
            scope.names[name] = f"`{node.name}` is not declared" if found is None else found

    def _define(self, name: str, index: int, type: Scope, scope: Scope, body: bool) -> None:
        scope.names[name] = type
        depth = sum(1 for _ in scope.outwards()) - 1
        host = HostType(name.removeprefix("struct "), self.span(index), "", body, depth)
        self.types.append((host, type))

    def _typedef(self, node: Any, scope: Scope) -> None:
        index = self.index(node)
        specifier = getattr(node.type, "type", None)
        body = isinstance(specifier, _RECORDS) and not specifier.name
        try:
            alias = self._aliased(node.type, scope)
            attributes = self._declarator_attributes(index, scope)
            unnamed = isinstance(alias.shape, TypeShape) and alias.shape.name.endswith("(unnamed)")
            if unnamed or attributes.aligned or attributes.vector_size:
                shape = self._typedef_shape(node.name, _laid_out(alias, node.name), attributes)
                alias = Scope(scope, shape, alias.names)
        except Open as error:
            alias = Scope(scope, str(error))
        self._define(node.name, index, alias, scope, body or isinstance(node.type, cpp.Unreadable))

    def _aliased(self, type: Any, scope: Scope) -> Scope:
        if isinstance(type, c_ast.TypeDecl) and "_Atomic" not in type.quals:
            return self._specified(type.type, scope)
        return Scope(scope, self._shape(type, scope))

    def _typedef_shape(self, name: str, shape: TypeShape, attributes: Attributes) -> TypeShape:
        shape = vectorised(name, shape, attributes)
        if aligned := attributes.aligned:
            # On a typedef, GCC lets the attribute lower the alignment too.
            alignment = max(aligned, shape.alignment) if self.abi.msvc else aligned
            shape = shape._replace(alignment=alignment, required=max(aligned, shape.required))
        return shape._replace(name=name) if shape.name.endswith("(unnamed)") else shape

    def _variable(self, node: Any, scope: Scope) -> None:
        specifier = node.type
        while isinstance(specifier, c_ast.TypeDecl | c_ast.ArrayDecl | c_ast.PtrDecl):
            specifier = specifier.type
        if isinstance(specifier, _RECORDS + _ENUMS):
            type = self._specified(specifier, scope, alone=not node.name)
            if (
                node.name
                and looks_like_macro(node.name)
                and getattr(specifier, "decls", None)
                and not node.init
            ):
                type.shape = f"`{node.name}` may be an unknown macro"  # `struct S {...} PACKED;`
        if node.name and isinstance(node.type, c_ast.TypeDecl):
            try:
                self._declarator_attributes(self.index(node), scope)
                if not node.init or not {"const", "constexpr"} & set(node.quals):
                    raise Open("it is no constant")
                value = self._value(node.init, scope)
                if getattr(specifier, "names", None) != ["auto"]:
                    value = cast(value.number, self._shape(node.type, scope))
                scope.names[node.name] = value
            except Open as error:
                scope.names[node.name] = str(error)

    def _member(self, node: Any, scope: Scope) -> Field | None:
        if node.name is None and node.bitsize is None:
            return self._anonymous(node, scope)
        shape = self._shape(node.type, scope)
        bits = node.bitsize and self._value(node.bitsize, scope).number
        if bits is not None and not 0 <= bits <= 8 * shape.size:
            raise Open("a bit-field is wider than its type")
        if not node.name:
            return Field(None, shape, self.span(self.start), bits=bits)
        index = self.index(node)
        attributes = self._declarator_attributes(index, scope)
        shape = vectorised(node.name, shape, attributes)
        return Field(node.name, shape, self.span(index), attributes, bits)

    def _anonymous(self, node: Any, scope: Scope) -> Field | None:
        specifier = node.type
        if not isinstance(specifier, _RECORDS + _ENUMS):
            raise Open(f"`{' '.join(getattr(specifier, 'names', '?'))}` may be an unknown macro")
        type = self._specified(specifier, scope, alone=True)
        if isinstance(specifier, _ENUMS):
            return None
        if specifier.name:
            if self.abi.msvc and not self.cplusplus:
                raise Open(
                    f"MSVC takes the inner `{specifier.name}` for a member, and GCC does not"
                )
            return None
        brace = self._brace(specifier)
        if self.outline.attributes_in(
            self.outline.keywords[brace], self.outline.find(brace, (";",))
        ):
            raise Open("compilers differ on the attributes before an anonymous member")
        return Field(None, _laid_out(type, ""), self.span(brace))

    def _declarator_attributes(self, name: int, scope: Scope) -> Attributes:
        """Those of the declarator with this name, and those before the first of its statement."""
        outline = self.outline
        start, end = outline.start_of_statement(name), outline.find(name, (",", ";"))
        if doubt := outline.doubt(start, end):
            raise Open(doubt)
        first = self.first_names.setdefault(start, name)
        own = name
        while own > first + 1 and outline.words[own - 1] != ",":
            own -= 1
        found = outline.attributes_in(start, first) + outline.attributes_in(
            max(own, first + 1), end
        )
        return self._attributes(found, scope)

    def _attributes(self, found: list[Attribute], scope: Scope) -> Attributes:
        packed, aligned, vector_size = False, 0, None
        for _, name, arguments in found:
            if name == "packed":
                packed = True
            elif name in ("aligned", "align"):
                aligned = max(aligned, self._alignment(arguments, scope))
            elif name == "vector_size":
                vector_size = self._spelt_value(arguments, scope)
            elif name in _NOT_UNDERSTOOD:
                raise Open(f"the attribute `{name}` is not understood")
        return Attributes(packed, aligned or None, vector_size)

    def _alignment(self, words: Sequence[str], scope: Scope) -> int:
        if not words:
            return 16
        if words[0] in (*BASIC_WORDS, *TAGS) or isinstance(
            self._find("".join(words), scope), Scope
        ):
            words = ["_Alignof", "(", *words, ")"]
        return self._spelt_value(words, scope)

    def _spelt_value(self, words: Sequence[str], scope: Scope) -> int:
        words = ["int", "_", "=", *words, ";"]
        nodes = parse(words, self._typedefs(words))
        return self._value(getattr(nodes[0], "init", None) if nodes else None, scope).number

    def _value(self, node: Any, scope: Scope) -> Value:
        return evaluate(node, scope, self.abi, lambda type: self._shape(type, scope))

    # Types

    def _find(self, name: str, scope: Scope) -> Entity | None:
        found = scope.find(name)
        plain = name.removeprefix("::").removeprefix("std::")
        if found is None and plain in known_types(self.abi):
            return Scope(None, known_types(self.abi)[plain])
        return found

    def _shape(self, node: Any, scope: Scope) -> TypeShape:
        if isinstance(node, c_ast.PtrDecl):
            with suppress(Open):
                self._shape(node.type, scope)  # which may define a struct
            return scalar(self.abi, "pointer", "pointer", self.abi.pointer)
        if isinstance(node, c_ast.ArrayDecl):
            length = self._value(node.dim, scope).number if node.dim else 0
            if length < 0:
                raise Open("an array's length is negative")
            if (
                "_Atomic" in getattr(node.type, "quals", ())
                and self._shape(node.type, scope).members
            ):
                raise Open("compilers differ on the alignment of an array of atomic structs")
            return array_of(self._shape(node.type, scope), length)
        if isinstance(node, c_ast.TypeDecl | c_ast.Typename):
            shape = self._shape(node.type, scope)
            return atomic(shape, self.abi) if "_Atomic" in (node.quals or ()) else shape
        if isinstance(node, c_ast.ID):  # to a parser, `T` in `sizeof(T)`
            node = c_ast.IdentifierType([node.name])
        type = self._specified(node, scope)
        return _laid_out(type, " ".join(getattr(node, "names", ())) or getattr(node, "name", ""))

    def _specified(self, node: Any, scope: Scope, *, alone: bool = False) -> Scope:
        """The type that a declaration starts with. `alone` if no declarator follows."""
        if isinstance(node, c_ast.IdentifierType):
            if BASIC_WORDS.issuperset(node.names) and "void" not in node.names:
                return Scope(None, basic_type(self.abi, node.names))
            name = " ".join(node.names)
            found = self._find(name, scope)
            if not isinstance(found, Scope):
                raise Open(
                    found if isinstance(found, str) else f"the type `{name}` is not declared"
                )
            return found
        if isinstance(node, _RECORDS + _ENUMS):
            return self._tagged(node, scope, alone)
        if isinstance(node, cpp.Template):
            return Scope(None, self._template(node, scope))
        raise Open(node.why if isinstance(node, cpp.Unreadable) else "it is no type of data")

    def _template(self, node: cpp.Template, scope: Scope) -> TypeShape:
        name = "" if scope.find(node.name) else node.name.removeprefix("::").removeprefix("std::")
        if (name, len(node.arguments)) not in (("array", 2), ("atomic", 1), ("complex", 1)):
            raise Open(f"`{node.name}<...>` is a template")
        element = self._shape(node.arguments[0], scope)
        if name == "atomic":
            return atomic(element, self.abi)
        length = self._value(node.arguments[1], scope).number if name == "array" else 2
        if length < 1:
            raise Open("libraries differ on the size of an empty `std::array`")
        return array_of(element, length)

    # Structs, unions and enums

    def _brace(self, node: Any) -> int:
        brace = self.outline.find(self.index(node), ("{",))
        if brace not in self.outline.keywords or brace not in self.outline.partners:
            raise Open("its declaration is not understood")
        return brace

    def _tagged(self, node: Any, scope: Scope, alone: bool) -> Scope:
        is_enum = isinstance(node, _ENUMS)
        kind = "enum" if is_enum else getattr(node, "keyword", type(node).__name__.lower())
        kind = "struct" if kind == "class" else kind
        name = f"{kind} {node.name or '(unnamed)'}"
        has_body = (node.values if is_enum else node.decls) is not None
        if has_body and self._brace(node) in self.defined:
            return self.defined[self._brace(node)]
        tagged = self._tag(node.name, scope, declares=has_body or alone, missing=name)
        if not has_body:
            index = self.index(node)
            if alone and self.outline.attributes_in(index, index + 1):
                self.attributed.add(tagged)
            if getattr(node, "base", None) or getattr(node, "scoped", False):  # `enum E : short;`
                tagged.shape = self._fixed_enum(name, node, scope)
            return tagged
        brace = self._brace(node)
        self.defined[brace] = tagged
        keyword, close = self.outline.keywords[brace], self.outline.partners[brace]
        found = self.outline.take_record_attributes(brace)
        try:
            if is_enum:
                shape = self._enum(name, node, tagged, found)
            else:
                shape = self._record(name, node, tagged, found)
            if doubt := self.outline.doubt(keyword, close + 1):
                raise Open(doubt)
            if tagged in self.attributed:
                raise Open("compilers differ on the attributes of its earlier declaration")
            tagged.shape = shape._replace(span=self.span(keyword))
        except Open as error:
            tagged.shape = self.outline.doubt(keyword, close + 1) or str(error)
        if node.name and tagged.parent:
            plain = node.name.rpartition("::")[2]
            at = next((i for i in range(keyword, brace) if self.outline.words[i] == plain), keyword)
            self._define(f"struct {plain}", at, tagged, tagged.parent, not is_enum)
        return tagged

    def _tag(self, tag: str | None, scope: Scope, *, declares: bool, missing: str) -> Scope:
        """The type of this tag, which is declared here if it is new."""
        new = Scope(scope, f"`{missing}` is not defined")
        if tag is None:
            return new
        key = f"struct {tag}"
        found = scope.names.get(key) if declares and "::" not in tag else scope.find(tag, tag=True)
        if found is None and not self.cplusplus:
            # In C a struct's braces are no scope, so this may complete a tag of the file's.
            outer = self.top.names.setdefault(key, new)
            found = outer if isinstance(outer, Scope) and isinstance(outer.shape, str) else None
        if isinstance(found, Scope):
            return found
        (scope if declares else scope.namespace()).names[key] = new
        return new

    def _record(self, name: str, node: Any, scope: Scope, found: list[Attribute]) -> TypeShape:
        brace = self._brace(node)
        close = self.outline.partners[brace]
        bases = [scope.find(base) for base in getattr(node, "bases", ())]
        scope.bases = [
            b if isinstance(b, Scope) and b is not scope and scope not in _ancestors(b) else None
            for b in bases
        ]
        fields, failures = [], ["it has a base class"] * bool(bases)
        for decl in node.decls:  # all of them, as other structs may use the types declared here
            try:
                if isinstance(decl, cpp.Unreadable):
                    scope.bases += [None] * (not decl.why)  # it may declare any name
                    words = self.outline.words[brace:close]
                    raise Open(decl.why or why_unreadable(words, self.top.names))
                if (
                    isinstance(decl, c_ast.FuncDef)
                    and looks_like_macro(decl.decl)
                    and decl.decl != node.name
                ):
                    raise Open(f"`{decl.decl}` may be an unknown macro")
                if field := self._declare(decl, scope):
                    fields.append(field)
            except Open as error:
                failures.append(str(error))
        if failures:
            raise Open(failures[0])
        # GCC packs a struct as the pragma stands at its closing brace.
        pack, opening = self.outline.packs[close], self.outline.packs[brace]
        if isinstance(pack, str) or self.packing_doubt:
            raise Open(self.packing_doubt or pack)
        if self.abi.msvc and pack != opening:
            raise Open("it has a `#pragma pack` between its braces")
        attributes = self._attributes(found, scope)
        shape = lay_out_record(name, name.split()[0], fields, attributes, pack, self.abi)
        if not shape.size and (self.abi.msvc or (self.cplusplus and fields)):
            raise Open("compilers differ on the size of an empty struct")
        plain = getattr(node, "plain", True) and all(innermost(f.shape).plain for f in fields)
        return shape._replace(size=shape.size or shape.alignment * self.cplusplus, plain=plain)

    def _fixed_enum(self, name: str, node: Any, scope: Scope) -> TypeShape:
        base = self._shape(node.base, scope) if node.base else basic_type(self.abi, ["int"])
        return base._replace(name=name, kind="enum", element=base)

    def _enum(self, name: str, node: Any, scope: Scope, found: list[Attribute]) -> TypeShape:
        values = list(self._enumerators(node, scope))
        attributes = self._attributes(found, scope)
        if attributes.aligned:
            raise Open("compilers differ on an aligned enum")
        if getattr(node, "base", None) or getattr(node, "scoped", False):
            return self._fixed_enum(name, node, scope)
        numbers = [0, *(value.number for value in values if isinstance(value, Value))]
        if not self.abi.msvc and len(numbers) <= len(values):
            raise Open(next(value for value in values if isinstance(value, str)))
        return enum_shape(name, numbers, attributes, self.abi)

    def _enumerators(self, node: Any, scope: Scope) -> Iterator[Value | str]:
        scoped = getattr(node, "scoped", False)
        outer = scope.parent or self.top
        value: Value | str = Value(-1, t.INT)
        previous = self._brace(node)
        for enumerator in node.values.enumerators:
            index = self.index(enumerator)
            end = self.outline.find(index, (",",))
            try:
                if doubt := self.outline.doubt(index if enumerator.value else previous, end - 1):
                    raise Open(doubt)
                if enumerator.value:
                    value = self._value(enumerator.value, scope)
                elif isinstance(value, Value):
                    value = value._replace(number=value.number + 1)
                if isinstance(value, Value) and getattr(node, "base", None):
                    value = cast(value.number, self._shape(node.base, scope))
                elif isinstance(value, Value) and t.INT.min <= value.number <= t.INT.max:
                    value = value._replace(type=t.INT)
            except Open as error:
                value = str(error)
            previous = index
            scope.names[enumerator.name] = value
            if not scoped:
                outer.names[enumerator.name] = value
                if not self.cplusplus:
                    self.top.names.setdefault(enumerator.name, value)
            number = value.number if isinstance(value, Value) else None
            nested = self.cplusplus and outer is not self.top
            self.enumerators.append(
                HostEnumerator(enumerator.name, number, self.span(index), node.name, scoped, nested)
            )
            yield value


def _ancestors(scope: Scope) -> Iterator[Scope]:
    for base in filter(None, scope.bases):
        yield from (base, *_ancestors(base))


def _laid_out(type: Scope, name: str) -> TypeShape:
    if isinstance(type.shape, str):
        raise Open(
            f"it needs `{name}`, which was skipped: {type.shape.split('skipped: ')[-1]}"
            if name
            else type.shape
        )
    return type.shape
