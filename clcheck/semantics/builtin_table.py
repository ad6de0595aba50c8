"""Reading `grammar/builtins.txt`, whose first lines explain its notation.

The table stands for tens of thousands of overloads, so a name's are spelt out only once it is used.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

from clcheck.files import data_path, read_text
from clcheck.project import extensions
from clcheck.project.dialect import Dialect
from clcheck.semantics import types as t
from clcheck.semantics.predeclared import MEMORY_ORDER, MEMORY_SCOPE, named_types

# Parameters that take every type of a kind, and results that follow from the first argument.
ANY, POINTER, BLOCK, TARGET = map(t.Opaque, ("any value", "a pointer", "a block", "its target"))
PIPE, READ_PIPE, WRITE_PIPE = map(t.Opaque, ("a pipe", "a read_only pipe", "a write_only pipe"))

_WORDS: dict[str, t.Type] = {
    "any": ANY,
    "pointer": POINTER,
    "block": BLOCK,
    "target": TARGET,
    "pipe": PIPE,
    "read_pipe": READ_PIPE,
    "write_pipe": WRITE_PIPE,
    "unknown": t.UNKNOWN,
    "void": t.VOID,
    "bool": t.BOOL,
    "memory_order": MEMORY_ORDER,
    "memory_scope": MEMORY_SCOPE,
    **t.ELEMENTS,
}
_QUALIFIERS = {"const": t.CONST, "volatile": t.VOLATILE}
_SPACES = {"global": t.GLOBAL, "local": t.LOCAL, "constant": t.CONSTANT, "private": t.PRIVATE}
_ACCESS = {
    "": ("read_only", "write_only", "read_write"),
    "readable": ("read_only", "read_write"),
    "writable": ("write_only", "read_write"),
}

Binding = dict[int, str]  # for `str.translate`


class Entry(NamedTuple):
    condition: str
    variables: dict[str, str]  # by letter: the line that defines it
    template: str


class Overload(NamedTuple):
    signature: t.Signature
    condition: str


@cache
def _table() -> tuple[dict[str, list[Entry]], dict[str, list[tuple[str, Entry]]]]:
    """Entries by plain name, and those whose name has variables by what precedes the first."""
    plain: dict[str, list[Entry]] = {}
    patterns: dict[str, list[tuple[str, Entry]]] = {}
    condition = ""
    names: list[str] = []
    variables: dict[str, str] = {}
    for line in read_text(data_path("grammar", "builtins.txt")).splitlines():
        if not line or line[0] == "#":
            continue
        if line[0] == "[":
            condition = line[1:-1]
        elif " = " in line:
            variables = variables | dict.fromkeys(line.partition(" = ")[0].split(), line)
        else:
            left, _, template = line.partition(" : ")
            names = left.split() or names
            entry = Entry(condition, variables, template)
            for name in names:
                if name.islower() or "D" in name:  # ndrange_2D has no variable
                    plain.setdefault(name, []).append(entry)
                else:
                    first = next(i for i, letter in enumerate(name) if letter.isupper())
                    patterns.setdefault(name[:first], []).append((name, entry))
    return plain, patterns


@cache
def _rows(definition: str) -> list[Binding]:
    letters, _, rows = definition.partition(" = ")
    keys = [ord(letter) for letter in letters.split()]
    return [
        dict(zip(keys, row.replace("-", "").split(" "), strict=True)) for row in rows.split(", ")
    ]


def _bindings(text: str, variables: dict[str, str]) -> list[Binding]:
    """Every way to choose the variables that a text mentions."""
    found: list[Binding] = [{}]
    for definition in dict.fromkeys(variables[letter] for letter in text if letter in variables):
        current = {ord(letter) for letter in variables if variables[letter] is definition}
        rows = [{key: row[key] for key in current} for row in _rows(definition)]
        found = [binding | row for binding in found for row in rows]
    return found


@cache
def _named(prefix: str) -> dict[str, list[Entry]]:
    """The entries of each name that the patterns with this prefix stand for."""
    found: dict[str, list[Entry]] = {}
    for pattern, (condition, variables, template) in _table()[1][prefix]:
        for binding in _bindings(pattern, variables):
            entry = Entry(condition, variables, template.translate(binding))
            found.setdefault(pattern.translate(binding), []).append(entry)
    return found


@cache
def entries(name: str) -> list[Entry]:
    plain, patterns = _table()
    found = list(plain.get(name, ()))
    for prefix in filter(name.startswith, patterns):
        found += _named(prefix).get(name, ())
    return found


def table_names() -> list[str]:
    plain, patterns = _table()
    return [*plain, *(name for prefix in patterns for name in _named(prefix))]


@cache
def overloads(name: str, dialect: Dialect) -> list[Overload]:
    """The overloads of a name that can be called in this dialect."""
    found: dict[t.Signature, Overload] = {}
    for condition, variables, template in entries(name):
        if dialect.meets(condition):
            for binding in _bindings(template, variables):
                for signature in _signatures(template.translate(binding), dialect):
                    found.setdefault(signature.plain, Overload(signature, condition))
    return list(found.values())


@cache
def _signatures(text: str, dialect: Dialect) -> list[t.Signature]:
    result, _, rest = text.partition(" (")
    words = rest[:-1].split(", ") if rest != ")" else []
    variadic = words[-1:] == ["..."]
    choices = [_types(word, dialect) for word in (result, *words[: len(words) - variadic])]
    return [t.signature(first, tuple(others), variadic) for first, *others in product(*choices)]


@cache
def _types(text: str, dialect: Dialect) -> list[t.Type]:
    """The types that a parameter stands for: none if the dialect lacks it."""
    *words, last = text.split()
    if last == "*":
        space, *qualifiers, target = words
        if space in _SPACES:
            spaces = [_SPACES[space]]
        elif dialect.generic:
            spaces = [t.GENERIC]
        else:
            spaces = [t.GLOBAL, t.LOCAL] + [t.PRIVATE] * (space == "generic")
        bits = sum(_QUALIFIERS[word] for word in qualifiers)
        # Every device can store halves, even if it cannot compute with them.
        targets = [t.HALF] if target == "half" else _types(target, dialect)
        return [t.pointer(type, space | bits) for type in targets for space in spaces]
    if last.startswith("image"):
        access = words[0] if words else ""
        both = "__opencl_c_read_write_images" in dialect.features
        choices = _ACCESS.get(access, (access,))
        return [t.image(last, choice) for choice in choices if both or choice != "read_write"]
    type = _WORDS.get(last) or named_types(dialect).get(last)
    needed = {t.DOUBLE: extensions.FP64, t.HALF: extensions.FP16}
    scalar = type and type.scalar
    if type is None or (scalar in needed and scalar and needed[scalar] not in dialect.extensions):
        return []
    return [type]
