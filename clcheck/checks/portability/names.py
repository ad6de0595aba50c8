"""Names that the language keeps for itself, or that only some compilers can read."""

import re
from collections.abc import Iterator

from clcheck.checks.registry import Context, rule
from clcheck.semantics import types as t
from clcheck.semantics.tree import Definition, Function, Global, Symbol, Typedef, Variable
from clcheck.syntax.problems import Problem, Where

_RESERVED = (
    r"(?P<vector>(?:bool|quad|half|u?char|u?short|u?int|u?long|float|double)(?P<length>[1-9]\d*))"
    r"|(?P<matrix>(?:float|double)(?:2|3|4|8|16)x(?:2|3|4|8|16))|quad|complex|imaginary"
)
# To clang these are typedefs, which a variable may hide.
_TYPE_KEYWORDS = {"uchar", "ushort", "uint", "ulong", "sampler_t", "event_t"} | {
    f"{element}{length}" for element in t.ELEMENTS for length in t.VECTOR_LENGTHS
}


@rule("reserved-type-name", Function, Global)
def reserved_type_name(definition: Definition, ctx: Context) -> Iterator[Problem]:
    find = definition.find
    # One that repeats a built-in or an earlier typedef is a matter for `typedef-redefinition`.
    places: dict[str, list[Where]] = {it.name: [it] for it in find(Typedef) if not it.previous}
    for tagged in find(t.Struct) + find(t.Enum):
        if tagged.tag:
            places.setdefault(tagged.tag, []).append(tagged.start)
    for name, (where, *others) in places.items():
        if match := re.fullmatch(_RESERVED, name):
            kind = "a vector" if match["vector"] else "a matrix" if match["matrix"] else "itself"
            yield Problem(
                where,
                f"`{name}` is a type name that OpenCL C reserves for {kind}",
                "choose another name; a driver may define this one itself, or refuse it",
                [(tag, "the tag has that name too") for tag in others],
                # `uint32` and its like are reserved as vectors, of a length that no device has.
                severity="note" if int(match["length"] or 0) >= 32 else None,
            )


def _declared(definition: Definition) -> list[Symbol]:
    found: list[Symbol] = definition.find(Variable) + definition.find(Typedef)
    if isinstance(definition, Function):
        found += (definition.prototype, *definition.parameters)
    return found


@rule("keyword-as-name", Function, Global)
def keyword_as_name(definition: Definition, ctx: Context) -> Iterator[Problem]:
    for symbol in () if definition.broken else _declared(definition):
        name = symbol.name
        if name in _TYPE_KEYWORDS and type(symbol) is Variable:
            message = f"`{name}` is a built-in type, which not every compiler lets a variable hide"
            yield Problem(symbol, message, "rename it")
        elif name == "uniform" and ctx.dialect.version >= 200:
            yield Problem(symbol, "`uniform` is a keyword since OpenCL C 2.0", "rename it")


@rule("non-ascii-name", Function, Global)
def non_ascii_name(definition: Definition, ctx: Context) -> Iterator[Problem]:
    members = [field for struct in definition.find(t.Struct) for field in struct.fields]
    for named in (*_declared(definition), *members):
        if named.name and not named.name.isascii():
            letter = next(letter for letter in named.name if not letter.isascii())
            message = f"`{named.name}` holds U+{ord(letter):04X}, which not every compiler can read"
            yield Problem(named, message, "spell the name in ASCII")
