"""Names, literals, subscripts, members, swizzles, casts and vector literals."""

from functools import cache
from typing import Any, NamedTuple

from clcheck.semantics import builtins, constants, layout
from clcheck.semantics import types as t
from clcheck.semantics.conversions import compatible, encloses
from clcheck.semantics.operators import Operators
from clcheck.semantics.suggestions import looks_like_macro, symbol_name
from clcheck.semantics.tree import (
    Call,
    Cast,
    Expr,
    Index,
    Literal,
    Member,
    Name,
    Node,
    Prototype,
    String,
    Swizzle,
    Typedef,
    TypeQuery,
    UnknownValue,
    Variable,
    VectorLiteral,
)
from clcheck.syntax.literals import unquote
from clcheck.syntax.parser import Tok
from clcheck.syntax.problems import Tokens

_FUNCTION_NAME = ("__func__", "__FUNCTION__", "__PRETTY_FUNCTION__")


class TypeName(NamedTuple):
    start: int
    end: int
    type: t.Type
    qualifiers: int


@cache
def lanes_of(text: str, length: int) -> tuple[int, ...] | str:
    """The lanes that a swizzle names, or what is wrong with it."""
    even = length + length % 2  # a vector of three counts as one of four here
    halves = {"lo": range(even // 2), "hi": range(even // 2, even)}
    halves |= {"even": range(0, even, 2), "odd": range(1, even, 2)}
    if text in halves:
        return tuple(halves[text])
    if text[0] in "sS" and len(text) > 1:
        letters, alphabet = text[1:].lower(), "0123456789abcdef"
        if length > 16:  # Qualcomm's wide vectors go on through the alphabet
            alphabet += "ghijklmnopqrstuvwxyz"
    else:
        letters, alphabet = text, "rgba" if text[0] in "rgba" else "xyzw"
    lanes = tuple(alphabet.find(letter) for letter in letters)
    if -1 in lanes:
        return "lanes are named by x, y, z, w or by s0 to sF, and the two do not mix"
    if max(lanes) >= length:
        return f"it has {length} lanes"
    if len(lanes) not in (1, *t.VECTOR_LENGTHS, length):
        return f"no vector has {len(lanes)} lanes"
    return lanes


class Expressions(Operators):
    def name(self, token: Tok) -> Expr:
        text, at = token
        symbol = self.names.get(text)
        if type(symbol) is Variable:
            node = Name(at, at, symbol.type, symbol.value, symbol.place, symbol)
            if symbol.scope == "program":
                self.index[Name].append(node)
            else:
                symbol.uses += 1
            return node
        if symbol is not None and not isinstance(symbol, Typedef):
            value = None if isinstance(symbol, Prototype) else symbol.value
            return Name(at, at, symbol.type, value, 0, symbol)
        if text in _FUNCTION_NAME:
            return self.string([('""', at)])
        if self.in_attribute:  # such as `device` in endian(device)
            return Literal(at, at, t.UNKNOWN, None, 0, text)
        if symbol is not None:
            self.error("undeclared-name", at, f"`{text}` is a type, but a value is needed here")
        elif builtins.is_builtin(text, self.dialect):
            message = f"`{text}` is a built-in function, and can only be called"
            self.error(
                "undeclared-name", at, message, f"write `{text}(...)`, or declare a variable"
            )
        elif (text in self.forgiven or self.may_declare) and not looks_like_macro(text):
            cause = f"`{text}` may be declared by a macro, or by code that could not be read"
            return self.failed(Tokens(at, at), cause=cause)
        else:
            self.undeclared(text, at, "value")
            return self.unknown(
                UnknownValue(at, at, t.UNKNOWN, None, t.ANY_SPACE, [], symbol_name(text))
            )
        return self.failed(Tokens(at, at))

    def constant(self, token: Tok) -> Expr:
        text, at = token
        found = constants.literal(text)
        if isinstance(found, str):
            self.error("bad-literal", at, found)
            return self.failed(Tokens(at, at))
        kind, value = found
        node = Literal(at, at, kind, value, 0, text)
        if kind.rank > t.LONG.rank:
            self.index[Literal].append(node)
            if kind is t.DOUBLE:
                node.type = constants.unsuffixed_float_type(self.dialect)
            elif kind is t.HALF:
                self.needs_half(at, "a `half` constant")
        elif len(text) > 2 and text[1] in "bB" and text[0] == "0":
            self.extension(node, "a binary constant")
        return node

    def string(self, tokens: list[Tok]) -> Expr:
        text = "".join(unquote(token) for token, _ in tokens)
        kind = t.array(t.CHAR, len(text.encode("utf-8", "replace")) + 1)
        node = String(tokens[0][1], tokens[-1][1], kind, None, t.CONSTANT, text)
        self.index[String].append(node)
        return node

    def parentheses(self, opening: Tok, inner: Expr, closing: Tok) -> Expr:
        inner.start, inner.end = opening[1], closing[1]
        self.index["()"].append(inner)
        return inner

    def subscript(self, base: Expr, _: Tok, index: Expr, closing: Tok) -> Expr:
        kind, start = base.type, base.start
        if kind.is_integer and isinstance(index.type, t.Array | t.Pointer):  # 2[a]
            base, index, kind = index, base, index.type
        element: t.Type
        if type(kind) is t.Array or type(kind) is t.Vector:
            element, place = kind.element, base.place
            if not place and type(kind) is t.Array:
                place = t.PRIVATE
        elif type(kind) is t.Pointer:
            element, place = kind.target, kind.place
            if type(element) is t.Struct:
                self.check_complete(element, base, "a subscript")
        elif isinstance(kind, t.UnknownType):
            # A member is taken to be an array in its struct. Anything else may be a pointer.
            self.broken, element = True, kind.element
            inside = isinstance(base, Member | Index) and "." in kind.name
            place = base.place if inside else t.ANY_SPACE
        else:
            self.last_cause = f"a `{kind}` cannot be subscripted"
            if not index.type.is_unknown:
                self.error("invalid-operands", base, self.last_cause)
            return self.failed(Tokens(start, closing[1]), base, index)
        if not index.type.is_integer and not index.type.is_unknown:
            message = f"a subscript must be an integer, not a `{index.type}`"
            self.error("invalid-operands", index, message)
        node = Index(start, closing[1], element, None, place, base, index)
        self.index[Index].append(node)
        return node

    def member(self, base: Expr, _: Tok, name: Tok) -> Expr:
        kind, (text, at) = base.type, name
        if isinstance(kind, t.Vector):
            return self._swizzle(base, kind, name)
        if isinstance(kind, t.Struct) and text in kind.members:
            for field in kind.way_to(text):
                place = base.place and base.place | field.qualifiers
                base = Member(base.start, at, field.type, None, place, base, field)
                self.index[Member].append(base)
            return base
        if isinstance(kind, t.UnknownType):
            self.broken, field = True, kind.member(text)
            node = Member(base.start, at, field.type, None, base.place, base, field)
            self.index[Member].append(node)
            return node
        if isinstance(kind, t.Struct):
            self.last_cause = f"`{kind}` has no member `{text}` that could be read"
            self._no_member(kind, name)
        else:
            help = "use `->` with a pointer" if isinstance(kind, t.Pointer) else ""
            self.error("unknown-member", at, f"a `{kind}` has no members", help)
        return self.failed(Tokens(base.start, at), base)

    def _no_member(self, kind: t.Struct, name: Tok) -> None:
        if self.check_complete(kind, name[1], "a member access") and not kind.garbled:
            hint = self.did_you_mean(name[0], kind.members)
            self.error("unknown-member", name[1], f"`{kind}` has no member `{name[0]}`", hint)

    def arrow(self, pointer: Expr, operator: Tok, name: Tok) -> Expr:
        if isinstance(pointer.type, t.Struct | t.Vector):
            message = f"a `{pointer.type}` is not a pointer"
            self.error("unknown-member", operator[1], message, "use `.` instead of `->`")
            return self.member(pointer, operator, name)
        target = self.dereference(operator, pointer)
        target.start = pointer.start
        return self.member(target, operator, name)

    def _swizzle(self, base: Expr, kind: t.Vector, name: Tok) -> Expr:
        text, at = name
        lanes = lanes_of(text, kind.length)
        if isinstance(lanes, str):
            self.error("bad-swizzle", at, f"a `{kind}` has no `.{text}`: {lanes}")
            return self.failed(Tokens(base.start, at), base)
        result = kind.element if len(lanes) == 1 else t.vector(kind.element, len(lanes))
        place = base.place if len(lanes) == len(set(lanes)) else 0
        node = Swizzle(base.start, at, result, None, place, base, lanes, text)
        self.index[Swizzle].append(node)
        return node

    # Casts

    def cast_head(self, opening: Tok, name: TypeName, closing: Tok) -> TypeName:
        return TypeName(opening[1], closing[1], name.type, name.qualifiers)

    def after_vector_type(self, value: object) -> bool:
        return type(value) is TypeName and (type(value.type) is t.Vector or value.type.is_unknown)

    def cast(self, head: TypeName, operand: Expr) -> Expr:
        operand = self.rvalue(operand)
        given, wanted, where = operand.type, head.type, Tokens(head.start, operand.end)
        if wanted is t.HALF:
            self.needs_half(head, "a cast to `half`")
        numeric = given.is_arithmetic and wanted.is_arithmetic
        self.broken |= wanted.is_unknown
        if not (numeric or wanted.is_unknown or self._check_cast(operand, wanted, where)):
            return self.failed(where, operand)
        value = operand.value
        if value is not None:
            value = constants.convert(value, wanted)
        node = Cast(head.start, operand.end, wanted, value, 0, operand, False)
        self.index[Cast].append(node)
        return node

    def _check_cast(self, operand: Expr, wanted: t.Type, where: Tokens) -> bool:
        given, help = operand.type, ""
        if (
            wanted is t.VOID
            or given.is_unknown
            or (given is wanted and not isinstance(given, t.Array))
        ):
            return True
        if isinstance(wanted, t.Pointer) and isinstance(given, t.Pointer):
            overlap = encloses(wanted.space, given.space) or encloses(given.space, wanted.space)
            if not overlap and not constants.is_null(operand):
                have, need = t.SPACE_NAMES[given.space], t.SPACE_NAMES[wanted.space]
                message = f"a cast cannot turn a pointer to {have} memory into one to {need} memory"
                self.error("address-space-mismatch", where, message, f"put `{have}` in the cast")
            return True
        if (
            (isinstance(wanted, t.Pointer) and given.is_integer)
            or (wanted.is_integer and isinstance(given, t.Pointer))
            or (isinstance(wanted, t.Vector) and given.is_arithmetic)
            or (wanted is t.EVENT and constants.is_null(operand))
            or (wanted is t.SAMPLER and given.is_integer)
        ):
            return True
        members = wanted.fields if isinstance(wanted, t.Struct) and wanted.is_union else ()
        if any(compatible(field.type, given) for field in members):  # GNU
            return True
        if isinstance(wanted, t.Vector) and isinstance(given, t.Vector):
            help = f"use `convert_{wanted}()` for the values, or `as_{wanted}()` for the bits"
        self.error("type-mismatch", where, f"a `{given}` cannot be cast to `{wanted}`", help)
        return False

    def vector_literal(self, head: TypeName, opening: Tok, items: list[Expr], closing: Tok) -> Expr:
        kind = head.type
        if len(items) == 1 and (kind.is_unknown or not items[0].type.is_arithmetic):
            return self.cast(head, self.parentheses(opening, items[0], closing))
        where = Tokens(head.start, closing[1])
        if not isinstance(kind, t.Vector):
            return self.unknown_aggregate(kind, items, where)
        return self.lanes(kind, items, where, may_fill=True)

    def unknown_aggregate(self, kind: t.Type, items: list[Expr], where: Tokens) -> Expr:
        """`(T)(a, b)` or `{a, b}`, where `T` is not known."""
        self.broken = True
        return VectorLiteral(*where, kind, None, 0, list(map(self.rvalue, items)))

    def lanes(self, kind: t.Vector, items: list[Expr], where: Tokens, *, may_fill: bool) -> Expr:
        count, converted = 0, []
        for item in items:
            part: t.Type = kind.element
            if isinstance(item.type, t.Vector):
                part = t.vector(kind.element, item.type.length)
                count += item.type.length - 1
            count += 1
            converted.append(self.assigned(item, part, f"this part of a `{kind}`"))
        known = all(not item.type.is_unknown for item in items)
        if known and count != kind.length and not (count == 1 and may_fill):
            message = f"a `{kind}` has {kind.length} lanes, but this gives {count}"
            self.error("bad-vector-literal", where, message)
            return self.failed(where, *converted)
        node = VectorLiteral(*where, kind, None, 0, converted)
        self.index[VectorLiteral].append(node)
        return node

    # Questions about types

    def query_expression(self, operator: Tok, operand: Expr) -> Expr:
        return self._query(operator, operand.type, operand.end, operand)

    def query_type(self, operator: Tok, name: TypeName) -> Expr:
        return self._query(operator, name.type, name.end, None)

    def _query(self, operator: Tok, kind: t.Type, end: int, operand: Expr | None) -> Expr:
        op = operator[0].strip("_").lower()
        where, value = Tokens(operator[1], end), None
        if operand is not None:
            self._forget(operand)
        if op == "vec_step" and kind.scalar:
            value = kind.length + (kind.length == 3) if isinstance(kind, t.Vector) else 1
        elif (
            kind is t.VOID
            or isinstance(kind, t.Signature)
            or (op == "vec_step" and not kind.is_unknown)
        ):
            self.error("invalid-operands", where, f"`{op}` cannot take a `{kind}`")
        elif self.check_complete(kind, where, f"`{op}`"):
            found = layout.layout_of(kind, self.dialect.address_bits)
            value = found and (found.size if op == "sizeof" else found.alignment)
        node = TypeQuery(
            *where, t.INT if op == "vec_step" else self.size_t, value, 0, op, kind, operand
        )
        self.index[TypeQuery].append(node)
        return node

    def _forget(self, unevaluated: Expr) -> None:
        """Remove the operand of `sizeof` or the like from the index, where its nodes are last."""
        nodes = set(unevaluated.walk())
        for entries in self.index.values():
            while entries and isinstance(entries[-1], Node) and entries[-1] in nodes:
                entries.pop()

    def offset_of(
        self, word: Tok, _: Tok, name: TypeName, __: Tok, path: list[Any], closing: Tok
    ) -> Expr:
        where, bits = Tokens(word[1], closing[1]), self.dialect.address_bits
        kind, parts = name.type, list[int | None]()
        for step in path:
            if isinstance(step, Expr) and isinstance(kind, t.Array):
                kind = kind.element
                size = layout.size_of(kind, bits)
                parts.append(None if size is None or step.value is None else size * step.value)
            elif type(step) is tuple and isinstance(kind, t.Struct) and step[0] in kind.members:
                for field in kind.way_to(step[0]):
                    assert isinstance(kind, t.Struct)
                    parts.append(layout.offset_of(kind, field, bits))
                    kind = field.type
            else:
                if not kind.is_unknown:
                    self.error("unknown-member", where, f"`{kind}` has no such member")
                return self.failed(where)
        value = None if None in parts else sum(filter(None, parts))
        return TypeQuery(*where, self.size_t, value, 0, "offsetof", name.type, None)

    def types_compatible(
        self, word: Tok, _: Tok, a: TypeName, __: Tok, b: TypeName, closing: Tok
    ) -> Expr:
        return Literal(word[1], closing[1], t.INT, int(compatible(a.type, b.type)), 0, word[0])

    def reinterpret(
        self, word: Tok, _: Tok, operand: Expr, __: Tok, name: TypeName, closing: Tok
    ) -> Expr:
        called = ("as_" if word[0] == "__builtin_astype" else "convert_") + str(name.type)
        node = Call(word[1], closing[1], name.type, None, 0, called, None, [self.rvalue(operand)])
        self.index[Call].append(node)
        return node

    def association(self, key: Any, _: Tok, result: Expr) -> tuple[t.Type | None, Expr]:
        return key.type if isinstance(key, TypeName) else None, result

    def generic_selection(
        self,
        word: Tok,
        _: Tok,
        selector: Expr,
        __: Tok,
        choices: list[tuple[t.Type | None, Expr]],
        closing: Tok,
    ) -> Expr:
        kind, where = self.rvalue(selector).type, Tokens(word[1], closing[1])
        fitting = [result for key, result in choices if key and compatible(key, kind)]
        fitting += [result for key, result in choices if key is None]
        if fitting and not kind.is_unknown:
            return fitting[0]
        if kind.is_unknown:
            return self.failed(where, cause="`_Generic` chooses by a type that is not known")
        self.error("type-mismatch", where, f"`_Generic` has no choice for a `{kind}`")
        return self.failed(where)
