"""From the words and the punctuation of a declaration to a type.

A declarator is read inside out, so its derivations are gathered nearest to the name first, and
applied to the specifiers' type in reverse.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from clcheck.semantics import layout
from clcheck.semantics import types as t
from clcheck.semantics.expressions import TypeName
from clcheck.semantics.initializers import Initializers
from clcheck.semantics.tree import Expr, Specifiers, Typedef, TypeQuery, Variable
from clcheck.syntax.parser import Tok
from clcheck.syntax.problems import Tokens, Where
from clcheck.syntax.terminals import IMAGE_TYPES

Attributes = dict[str, list[Expr]]

_QUALIFIERS = {
    "const": t.CONST,
    "volatile": t.VOLATILE,
    "restrict": t.RESTRICT,
    **{name.strip("_"): space for space, name in t.SPACE_NAMES.items() if space != t.ANY_SPACE},
}
_ACCESS = ("read_only", "write_only", "read_write")
_STORAGE = ("typedef", "extern", "static", "auto", "register")
_OTHER_WORDS = ("inline", "kernel", "Noreturn", "pipe", *_ACCESS, *_STORAGE)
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


class WholeType(NamedTuple):
    """A struct, an enum, a typedef's name or a typeof."""

    start: int
    end: int
    type: t.Type
    qualifiers: int = 0
    typedef: Typedef | None = None
    defined: bool = False  # its braces are right here, so an attribute that follows is its own


class Draft:
    """Specifiers while they are read."""

    __slots__ = ("attributes", "basic", "end", "qualifiers", "start", "whole", "words")

    def __init__(self, start: int) -> None:
        self.start = self.end = start
        self.basic: list[Tok] = []
        self.whole: WholeType | None = None
        self.qualifiers = 0
        self.words: dict[str, int] = {}
        self.attributes: Attributes = {}


@dataclass(slots=True, eq=False, repr=False)
class Derivation:
    kind: str  # "*", "^", "[" or "("
    start: int
    end: int
    qualifiers: int = 0
    length: int | None = None
    sized: bool = False
    parameters: list[Variable] = field(default_factory=list)
    variadic: bool = False
    attributes: Attributes = field(default_factory=dict)


@dataclass(slots=True, eq=False, repr=False)
class Declarator:
    start: int  # of the name
    end: int
    name: str  # "" if there is none
    derivations: list[Derivation]
    attributes: Attributes


class SpecifierActions(Initializers):
    last_parameters: list[Variable]  # a block literal's come by way of a type name

    def _extended(self, draft: Draft, last: Any) -> Draft:
        draft.end = last[1]
        return draft

    def first_modifier(self, modifier: Any) -> Draft:
        return self.add_modifier(Draft(modifier[type(modifier) is tuple]), modifier)

    def add_modifier(self, draft: Draft, modifier: Any) -> Draft:
        if isinstance(modifier, Attribute):
            whole = draft.whole
            if whole and whole.defined and whole.end == draft.end:
                self.tag_attributes(whole.type, modifier.items)
                draft.whole = whole._replace(end=modifier.end)
            else:
                draft.attributes |= modifier.items
            return self._extended(draft, modifier)
        word, at = modifier[0].strip("_"), modifier[1]
        if word in _OTHER_WORDS:
            for group in (_STORAGE, _ACCESS):
                if word in group and (others := (draft.words.keys() & group) - {word}):
                    self.error(
                        "invalid-declaration", at, f"`{word}` cannot go with `{min(others)}`"
                    )
        else:
            draft.qualifiers = self._qualified(draft.qualifiers, modifier)
        draft.words[word if word in _OTHER_WORDS or word in _QUALIFIERS else "unknown"] = at
        return self._extended(draft, modifier)

    def _qualified(self, qualifiers: int, token: Tok) -> int:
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

    def first_type(self, whole: WholeType) -> Draft:
        return self.add_type(Draft(whole.start), whole)

    def add_type(self, draft: Draft, whole: WholeType) -> Draft:
        draft.whole = whole
        return self._extended(draft, whole)

    def first_basic_type(self, token: Tok) -> Draft:
        return self.add_basic_type(Draft(token[1]), token)

    def add_basic_type(self, draft: Draft, token: Tok) -> Draft:
        draft.basic.append(token)
        return self._extended(draft, token)

    def typedef_name(self, token: Tok) -> WholeType:
        text, at = token
        symbol = self.names.get(text)
        if type(symbol) is Typedef:
            return WholeType(at, at, symbol.type, symbol.qualifiers, symbol)
        self.undeclared(text, at, "type")
        return WholeType(at, at, t.UNKNOWN)

    def type_of(self, word: Tok, _: Tok, inner: Expr | TypeName, closing: Tok) -> WholeType:
        self.extension(Tokens(word[1], closing[1]), "`typeof`")
        if isinstance(inner, TypeName):
            return WholeType(word[1], closing[1], inner.type, inner.qualifiers)
        self._forget(inner)
        return WholeType(word[1], closing[1], inner.type, inner.place & ~t.PRIVATE)

    def finish_specifiers(self, draft: Draft) -> Specifiers:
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

    def _basic_type(self, draft: Draft) -> t.Type:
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
            elif not draft.whole or draft.whole.type is not t.UNKNOWN:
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

    def _with_access(self, kind: t.Type, draft: Draft) -> t.Type:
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
        if access and kind is not t.UNKNOWN:
            message = f"`{access}` is only for images and pipes"
            help = "use `const` for a buffer that is only read"
            self.error("invalid-declaration", draft.words[access], message, help)
        return kind

    # Attributes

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

    # Declarators

    def name_declarator(self, name: Tok) -> Declarator:
        return Declarator(name[1], name[1], name[0], [], {})

    def declarator_attribute(self, declarator: Declarator, attribute: Attribute) -> Declarator:
        declarator.attributes |= attribute.items
        return declarator

    def star(self, token: Tok) -> Derivation:
        return Derivation(token[0], token[1], token[1])

    def qualify_star(self, star: Derivation, token: Tok) -> Derivation:
        if token[0].strip("_") in _OTHER_WORDS:
            self.error("invalid-declaration", token[1], f"`{token[0]}` cannot qualify a pointer")
        else:
            star.qualifiers = self._qualified(star.qualifiers, token)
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
        if length == 0:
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
        for word in specifiers.words.keys() & {"inline", "kernel", *_STORAGE}:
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
        if qualifiers & t.RESTRICT and not isinstance(kind, t.Pointer) and kind is not t.UNKNOWN:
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
            elif step.kind == "[":
                kind = t.array(kind, step.length)
            else:
                space = 0 if qualifiers & t.SPACES else self.generic_space
                if kind is t.UNKNOWN and not qualifiers & t.SPACES:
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
