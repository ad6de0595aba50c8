"""From the punctuation around a declared name to its type.

A declarator is read inside out, so its derivations are gathered nearest to the name first, and
applied to the specifiers' type in reverse.
"""

from typing import Any

from msgspec import Struct, field

from clcheck.semantics import constants
from clcheck.semantics import types as t
from clcheck.semantics.attributes import Attribute, Attributes
from clcheck.semantics.expressions import TypeName
from clcheck.semantics.specifiers import OTHER_WORDS, STORAGE, SpecifierActions
from clcheck.semantics.tree import Expr, Specifiers, Variable
from clcheck.syntax.parser import Tok


class Derivation(Struct, eq=False):
    kind: str  # "*", "^", "[" or "("
    start: int
    end: int
    qualifiers: int = 0
    length: int | None = None
    length_expr: Expr | None = None  # if an unknown name is why there is no length
    sized: bool = False
    parameters: list[Variable] = field(default_factory=list)
    variadic: bool = False
    attributes: Attributes = field(default_factory=dict)


class Declarator(Struct, eq=False):
    start: int  # of the name
    end: int
    name: str  # "" if there is none
    derivations: list[Derivation]
    attributes: Attributes


class Declarators(SpecifierActions):
    last_parameters: list[Variable]  # a block literal's come by way of a type name

    def name_declarator(self, name: Tok) -> Declarator:
        return Declarator(name[1], name[1], name[0], [], {})

    def declarator_attribute(self, declarator: Declarator, attribute: Attribute) -> Declarator:
        declarator.attributes |= attribute.items
        return declarator

    def star(self, token: Tok) -> Derivation:
        return Derivation(token[0], token[1], token[1])

    def qualify_star(self, star: Derivation, token: Tok) -> Derivation:
        if token[0].strip("_") in OTHER_WORDS:
            self.error("invalid-declaration", token[1], f"`{token[0]}` cannot qualify a pointer")
        else:
            star.qualifiers = self.qualified(star.qualifiers, token)
        return star

    def attribute_star(self, star: Derivation, attribute: Attribute) -> Derivation:
        star.attributes |= attribute.items
        return star

    def pointer_declarator(self, star: Derivation, inner: Declarator | None = None) -> Declarator:
        inner = inner or Declarator(star.start, star.end, "", [], {})
        inner.derivations.append(star)
        inner.attributes |= star.attributes
        return inner

    def abstract_suffix(self, suffix: Derivation) -> Declarator:
        return Declarator(suffix.start, suffix.end, "", [suffix], {})

    def suffix_declarator(self, declarator: Declarator, suffix: Derivation) -> Declarator:
        declarator.derivations.append(suffix)
        declarator.end = suffix.end
        return declarator

    def array_qualifier(self, _: Any, token: Tok) -> Tok:
        return token

    def open_array(self, opening: Tok, _: Any, closing: Tok) -> Derivation:
        return Derivation("[", opening[1], closing[1])

    def sized_array(self, opening: Tok, _: Any, size: Expr, closing: Tok) -> Derivation:
        length = self.integer_constant(size, "an array's length", "variable-length-array")
        if length is not None and not 0 <= length < 1 << self.dialect.address_bits - 3:
            self.error("invalid-declaration", size, f"an array cannot have {length} elements")
            length = None
        derivation = Derivation("[", opening[1], closing[1], length=length, sized=True)
        if length is None and constants.is_open(size):
            derivation.length_expr = size
        elif length == 0:
            self.index["zero length"].append(size)
        return derivation

    def no_parameters(self, opening: Tok, closing: Tok) -> Derivation:
        return Derivation("(", opening[1], closing[1])

    def parameter_list(self, opening: Tok, parameters: list[Variable], closing: Tok) -> Derivation:
        if len(parameters) == 1 and parameters[0].type is t.VOID and not parameters[0].name:
            parameters = []
        seen = set()
        for parameter in parameters:
            if parameter.type is t.VOID:
                self.error("invalid-declaration", parameter, "a parameter cannot be `void`")
            if parameter.name in seen and parameter.name:
                self.error(
                    "redefinition", parameter, f"two parameters are named `{parameter.name}`"
                )
            seen.add(parameter.name)
        return Derivation("(", opening[1], closing[1], parameters=parameters)

    def variadic_parameter_list(
        self, opening: Tok, parameters: list[Variable], *rest: Tok
    ) -> Derivation:
        derivation = self.parameter_list(opening, parameters, rest[-1])
        derivation.variadic = True
        return derivation

    def type_name(self, specifiers: Specifiers, declarator: Declarator | None = None) -> TypeName:
        if specifiers.words:
            self.refuse_storage(specifiers, "a type name")
        kind, qualifiers = self.derive(specifiers, declarator)
        return TypeName(specifiers.start, (declarator or specifiers).end, kind, qualifiers)

    def refuse_storage(self, specifiers: Specifiers, what: str) -> None:
        for word in specifiers.words.keys() & {"inline", "kernel", *STORAGE}:
            if word == "kernel" and specifiers.words[word] == specifiers.end:
                self.reserved_word(word, specifiers.end)
            else:
                self.error(
                    "invalid-declaration", specifiers.words[word], f"{what} cannot be `{word}`"
                )

    def derive(self, specifiers: Specifiers, declarator: Declarator | None) -> tuple[t.Type, int]:
        """The declared type, and the qualifiers of the declared thing itself."""
        kind, qualifiers = specifiers.type, specifiers.qualifiers
        if specifiers.attributes or (declarator and declarator.attributes):
            attributes = specifiers.attributes | (declarator.attributes if declarator else {})
            kind = _vector_of(kind, attributes)
        if qualifiers & t.RESTRICT and not isinstance(kind, t.Pointer) and not kind.is_unknown:
            help = "put it after the `*`"
            self.error("invalid-declaration", specifiers, "only a pointer can be `restrict`", help)
        sized = True
        for step in reversed(declarator.derivations) if declarator else ():
            if step.kind == "(":
                kind, qualifiers = self._function_of(kind, qualifiers, step), 0
            elif step.kind == "^":
                kind, qualifiers = self._block_of(kind, step), t.CONST
            elif not self._can_contain(kind, step, sized):
                kind = t.UNKNOWN
            elif step.length_expr:
                kind = t.Array(kind, None, step.length_expr)
            elif step.kind == "[":
                kind = t.array(kind, step.length)
            else:
                space = 0 if qualifiers & t.SPACES else self.generic_space
                if kind.is_unknown and not qualifiers & t.SPACES:
                    space = t.ANY_SPACE
                kind, qualifiers = t.pointer(kind, qualifiers | space), step.qualifiers
            sized = step.kind != "[" or step.sized
        return kind, qualifiers

    def _can_contain(self, kind: t.Type, step: Derivation, sized: bool) -> bool:
        what = "a pointer to" if step.kind == "*" else "an array of"
        if isinstance(kind, t.Signature):
            help = "call the functions by name, choosing with `if` or `switch`"
            self.error("function-pointer", step, "OpenCL C has no pointers to functions", help)
        elif isinstance(kind, t.Image | t.Pipe | t.BlockPointer) or kind is t.SAMPLER:
            self.error("opaque-type-use", step, f"there cannot be {what} `{kind}`")
        elif step.kind == "[" and (kind is t.VOID or not sized):
            self.error("invalid-declaration", step, f"there cannot be an array of `{kind}`")
        else:
            return step.kind == "*" or self.check_complete(kind, step, "an array")
        return False

    def _function_of(self, result: t.Type, qualifiers: int, step: Derivation) -> t.Type:
        if qualifiers & t.SPACES not in (0, t.ANY_SPACE):
            self.error("invalid-declaration", step, "a function's result has no address space")
        if (
            isinstance(result, t.Array | t.Signature | t.Image | t.Pipe | t.BlockPointer)
            or result is t.SAMPLER
        ):
            self.error("invalid-declaration", step, f"a function cannot return a `{result}`")
            result = t.UNKNOWN
        elif result is t.HALF:
            self.needs_half(step, "returning a `half`")
        self.last_parameters = step.parameters
        return t.signature(result, tuple([p.type for p in step.parameters]), step.variadic)

    def _block_of(self, kind: t.Type, step: Derivation) -> t.Type:
        self.needs_version(step, "a block", 200)
        if isinstance(kind, t.Signature):
            return t.block_pointer(kind)
        self.error("invalid-declaration", step, "`^` declares a block, which needs parameters")
        return t.UNKNOWN


def _vector_of(kind: t.Type, attributes: Attributes) -> t.Type:
    """The vector type that one of the compilers' attributes makes of a scalar."""
    if isinstance(kind, t.Scalar):
        for name, unit in (("ext_vector_type", 1), ("vector_size", kind.size)):
            if attributes.get(name):
                count = attributes[name][0].value
                return t.vector(kind.plain, count // unit) if isinstance(count, int) else t.UNKNOWN
    return kind
