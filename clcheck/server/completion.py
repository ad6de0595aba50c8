"""The names that can stand at the cursor."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from lsprotocol import types as lsp

from clcheck.project.dialect import Dialect
from clcheck.project.paths import DEVICE_SUFFIXES
from clcheck.semantics import builtin_table, builtins, tree
from clcheck.semantics import types as t
from clcheck.semantics.expressions import lanes_of
from clcheck.server.branches import TESTS
from clcheck.server.cursor import Cursor
from clcheck.server.declarations import declaration, declare, macro_head
from clcheck.server.reading import macro_of
from clcheck.sources import PLACEHOLDER
from clcheck.syntax.includes import candidates
from clcheck.syntax.macros import Macro

MOST_ITEMS = 100  # the editor asks again as the word grows
Kind = lsp.CompletionItemKind

_DIRECTIVES = "define elif else endif error if ifdef ifndef include line pragma undef warning"
_SPACES = ("__global", "__local", "__constant", "__private", "__kernel", "__attribute__")
_ACCESS = ("__read_only", "__write_only", "__read_write")
# Nearer names come first.
LOCAL, PROGRAM, BUILT_IN = range(3)


class Candidate(NamedTuple):
    name: str
    kind: Kind
    rank: int = LOCAL
    about: object = None  # a symbol, a type or a macro; spelt out only for those that are sent


def prepare_completion(dialect: Dialect) -> None:
    """List the built-ins now, so that the first completion does not have to."""
    _built_in_functions(dialect)


def complete(cursor: Cursor) -> lsp.CompletionList:
    """In a long list, only those that the typed letters could lead to."""
    typed = cursor.prefix.lower()
    if typed[:1].isdigit() or re.fullmatch(r"\d+\.", "".join(cursor.before[-1:])):
        return lsp.CompletionList(False, [])
    unique: dict[str, Candidate] = {}
    for it in _candidates(cursor):
        if PLACEHOLDER not in it.name and _abbreviates(typed, it.name.lower()):
            unique.setdefault(it.name, it)
    found = sorted(unique.values(), key=lambda it: (not it.name.startswith(cursor.prefix), it.rank))
    items = [
        lsp.CompletionItem(it.name, kind=it.kind, detail=_detail(it), sort_text=f"{number:03}")
        for number, it in enumerate(found[:MOST_ITEMS])
    ]
    is_swizzle = isinstance(cursor.scope.owner, t.Vector)
    return lsp.CompletionList(is_swizzle or len(found) > MOST_ITEMS, items)


def _abbreviates(typed: str, name: str) -> bool:
    """As `ggid` does `get_global_id`."""
    letters = iter(name)
    return name.lstrip("_").startswith(typed.lstrip("_")[:1]) and all(c in letters for c in typed)


def _detail(candidate: Candidate) -> str | None:
    about = candidate.about
    if isinstance(about, tree.Symbol):
        return declaration(about) if about.start else None
    if isinstance(about, t.Type):
        return declare(about, candidate.name)
    if isinstance(about, Dialect):
        overloads = builtin_table.overloads(candidate.name, about)
        more = f", and {len(overloads) - 1} more" * (len(overloads) > 1)
        return f"{overloads[0].signature}{more}" if overloads else None
    return macro_head(about) if isinstance(about, Macro) else None


def _candidates(cursor: Cursor) -> Iterator[Candidate]:
    scope, last = cursor.scope, "".join(cursor.before[-1:])
    directive = cursor.directive and cursor.directive.directive
    if cursor.directive and cursor.before == ["#"]:
        yield from (Candidate(word, Kind.Keyword) for word in _DIRECTIVES.split())
    elif directive == "include":
        yield from _headers(cursor)
    elif directive == "pragma" and cursor.before[2:3] != ["unroll"]:
        yield from _pragma_words(cursor.before[2:], scope.unit.dialect)
    elif directive in (*TESTS, "undef"):
        yield from _macros(cursor)
        yield from [Candidate("defined", Kind.Keyword)] * (directive in ("if", "elif"))
    elif directive not in (None, "define", "pragma") or cursor.is_in_string:
        return
    elif directive and cursor.before[1:] == ["define"]:
        return  # the user is typing a new name
    elif last in (".", "->"):
        yield from _members(scope.owner, cursor.prefix)
    elif last in ("struct", "union", "enum"):
        for key, type in scope.unit.names.items():
            kind = Kind.Enum if isinstance(type, t.Enum) else Kind.Struct
            if key.startswith("tag ") and (kind == Kind.Enum) == (last == "enum"):
                yield Candidate(key.removeprefix("tag "), kind)
    elif last == "goto":
        yield from (Candidate(label, Kind.Reference) for label in _labels(cursor))
    else:
        yield from _names(cursor)


def _names(cursor: Cursor) -> Iterator[Candidate]:
    scope = cursor.scope
    owner = cursor.directive and macro_of(cursor.directive)
    yield from (Candidate(name, Kind.Variable) for name in (owner and owner.parameters) or ())
    yield from _macros(cursor)
    for name, symbol in reversed(scope.unit.names.items()):
        if " " not in name:
            rank = LOCAL if name in scope.locals else PROGRAM if symbol.start else BUILT_IN
            yield Candidate(name, _KINDS.get(type(symbol), Kind.Variable), rank, symbol)
    for word in sorted(cursor.reading.keywords):
        if word in (*_SPACES, *_ACCESS) or not word.startswith("_"):
            yield Candidate(word, Kind.Keyword, BUILT_IN)
    if scope.in_function or owner:
        yield from _built_in_functions(scope.unit.dialect)


_KINDS = {tree.Prototype: Kind.Function, tree.Typedef: Kind.Class, tree.Enumerator: Kind.EnumMember}


@cache
def _built_in_functions(dialect: Dialect) -> list[Candidate]:
    names = (name for name in builtins.all_names() if builtins.is_builtin(name, dialect))
    shortest_first = sorted(names, key=len)
    return [Candidate(name, Kind.Function, BUILT_IN, dialect) for name in shortest_first]


def _macros(cursor: Cursor) -> Iterator[Candidate]:
    given = {name.partition("(")[0] for name, _ in cursor.reading.program.options.defines}
    for name, macro in cursor.scope.unit.stream.final_macros.items():
        if macro.chunk:
            rank = PROGRAM if macro.chunk.file.written or name in given else BUILT_IN
            kind = Kind.Constant if macro.parameters is None else Kind.Function
            yield Candidate(name, kind, rank, macro)


def _labels(cursor: Cursor) -> list[str]:
    """Most lie ahead of their `goto`, so they come from the whole function."""
    stream, here = cursor.reading.stream, cursor.place
    for definition in cursor.reading.unit.definitions:
        if labels := definition.find(tree.Label):
            span = stream.span(definition)
            if span.path == here.path and span.line <= here.line <= span.end_line:
                return [label.name for label in labels]
    return []


def _members(owner: t.Type | None, typed: str) -> Iterator[Candidate]:
    if isinstance(owner, t.Struct):
        for name in owner.members:
            yield Candidate(name, Kind.Field, LOCAL, owner.way_to(name)[-1].type)
    elif isinstance(owner, t.Vector):
        yield from _swizzles(owner, typed)


def _swizzles(vector: t.Vector, typed: str) -> Iterator[Candidate]:
    """Single lanes, the usual groups, and what is typed with one more lane."""
    letters, digits = "xyzw"[: vector.length], "0123456789abcdef"[: vector.length]
    names = [*letters, letters[:2], letters[:3], letters] if vector.length <= 4 else []
    names += [f"s{digit}" for digit in digits] + ["lo", "hi", "even", "odd"]
    names += [typed + lane for lane in ("", *letters, *digits) if typed]
    for name in names:
        if not isinstance(lanes := lanes_of(name, vector.length), str):
            type = vector.element if len(lanes) == 1 else t.vector(vector.element, len(lanes))
            yield Candidate(name, Kind.Field, LOCAL, type)


def _pragma_words(before: list[str], dialect: Dialect) -> Iterator[Candidate]:
    match before:
        case []:
            words = ["OPENCL", "unroll", "once", "pack"]
        case ["OPENCL"]:
            words = ["EXTENSION", "FP_CONTRACT"]
        case ["OPENCL", "EXTENSION"]:
            words = sorted(dialect.extensions)
        case ["OPENCL", "EXTENSION", _, ":"]:
            words = ["enable", "disable"]
        case _:
            words = []
    return (Candidate(word, Kind.Keyword) for word in words)


def _headers(cursor: Cursor) -> Iterator[Candidate]:
    opening, *written = cursor.before[2:] or [""]
    if opening not in ('"', "<"):
        return
    folder, begun = os.path.split("".join(written))
    include_dirs = cursor.reading.program.options.include_dirs
    for place in candidates(folder or ".", cursor.place.path, include_dirs):
        with suppress(OSError, ValueError), os.scandir(place) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                is_header = entry.name.lower().endswith((*DEVICE_SUFFIXES, ".h", ".inc"))
                if entry.name.startswith(begun) and entry.name[0] != ".":
                    if is_header or entry.is_dir():
                        kind = Kind.File if is_header else Kind.Folder
                        yield Candidate(entry.name.removeprefix(begun), kind)
