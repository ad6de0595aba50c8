"""Attributes, and what they do to the types that they are on."""

from typing import Any, NamedTuple

from clcheck.semantics import layout
from clcheck.semantics import types as t
from clcheck.semantics.expressions import TypeName
from clcheck.semantics.initializers import Initializers
from clcheck.semantics.tree import Expr, TypeQuery
from clcheck.syntax.parser import Tok
from clcheck.syntax.problems import Tokens

Attributes = dict[str, list[Expr]]

_INTEGER_ARGUMENTS = {
    "reqd_work_group_size": 3,
    "work_group_size_hint": 3,
    "intel_reqd_sub_group_size": 1,
    "ext_vector_type": 1,
    "vector_size": 1,
}


class Attribute(NamedTuple):
    start: int
    end: int
    items: Attributes


class AttributeActions(Initializers):
    def no_attribute(self) -> Attributes:
        return {}

    def plain_attribute(self, name: Tok) -> Attributes:
        return self.close_attribute(self.open_attribute(name, name), name)

    def open_attribute(self, name: Tok, _: Tok) -> Tok:
        word = name[0].strip("_")
        self.in_attribute = word not in (*_INTEGER_ARGUMENTS, "aligned", "opencl_unroll_hint")
        return word, name[1]

    def close_attribute(self, name: Tok, *rest: Any) -> Attributes:
        word, where = name[0], Tokens(name[1], rest[-1][1])
        arguments = rest[0] if len(rest) == 2 else []
        self.in_attribute = False
        count = _INTEGER_ARGUMENTS.get(word, min(len(arguments), 1) if word == "aligned" else None)
        if count is None:
            return {word: arguments}
        values = [self.integer_constant(item, f"an argument of `{word}`") for item in arguments]
        if None in values:
            return {word: arguments}
        if len(values) != count:
            self.error(
                "bad-attribute", where, f"`{word}` takes {count} argument{'s' * (count > 1)}"
            )
        elif any(value <= 0 or (word == "aligned" and value & value - 1) for value in values):  # type: ignore[operator]
            wanted = "a power of two" if word == "aligned" else "greater than zero"
            self.error("bad-attribute", where, f"an argument of `{word}` must be {wanted}")
        else:
            return {word: arguments}
        return {}

    def join_attributes(self, first: Attributes, _: Tok, second: Attributes) -> Attributes:
        return first | second

    def attribute(self, word: Tok, _: Tok, __: Tok, items: Attributes, *closing: Tok) -> Attribute:
        return Attribute(word[1], closing[-1][1], items)

    def standard_attribute(self, first: Tok, _: Tok, items: Attributes, *rest: Tok) -> Attribute:
        where = Tokens(first[1], rest[-1][1])
        self.extension(where, "an attribute in `[[ ]]`")
        return Attribute(*where, items)

    def alignas(self, word: Tok, _: Tok, argument: Expr, closing: Tok) -> Attribute:
        return Attribute(word[1], closing[1], {"aligned": [argument]})

    def type_argument(self, name: TypeName) -> Expr:
        found = layout.layout_of(name.type, self.dialect.address_bits)
        alignment = found and found.alignment
        return TypeQuery(
            name.start, name.end, self.size_t, alignment, 0, "alignof", name.type, None
        )

    def alignment(self, attributes: Attributes) -> int | None:
        if "aligned" not in attributes:
            return None
        value = attributes["aligned"][0].value if attributes["aligned"] else 16
        return value if isinstance(value, int) and value > 0 else None

    def tag_attributes(self, kind: t.Type, attributes: Attributes) -> None:
        if isinstance(kind, t.Struct):
            kind.packed |= "packed" in attributes
            kind.aligned = self.alignment(attributes) or kind.aligned
        elif isinstance(kind, t.Enum) and "packed" in attributes and kind.complete:
            self.choose_base(kind, packed=True)

    def choose_base(self, enum: t.Enum, *, packed: bool = False) -> None:
        if enum.fixed:
            return
        values = [value or 0 for value in enum.enumerators.values()] or [0]
        bases = (t.SIGNED if min(values) < 0 else t.UNSIGNED).values()
        fitting = (
            base
            for base in bases
            if (packed or base.size >= 4) and base.min <= min(values) and max(values) <= base.max
        )
        enum.behave_as(next(fitting, t.LONG))
