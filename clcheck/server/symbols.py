"""The outline of a file, the symbols of a project, and the lines that no build reads."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from lsprotocol import types as lsp

from clcheck.errors import ClcheckError
from clcheck.findings import Span
from clcheck.project.includes import defined_names
from clcheck.project.kernel_text import kernel_names
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.server.branches import Branch
from clcheck.server.declarations import declaration, macro_head
from clcheck.server.files import covers, place_in, place_of
from clcheck.server.hosts import Surroundings
from clcheck.server.mentions import DEFINES, MEMBER, TAG, Mention
from clcheck.server.reading import Reading
from clcheck.server.workspace import Workspace

MOST_SYMBOLS, MOST_FILES = 200, 50  # for one query; the editor asks again as it grows
Kind = lsp.SymbolKind


class Item(NamedTuple):
    name: str
    kind: Kind
    detail: str
    name_span: Span
    span: Span
    children: "tuple[Item, ...]" = ()


def outline(workspace: Workspace, path: str) -> list[Item]:
    """With what the branches that are left out define, or a kernel under an `#if` would be lost."""
    items: dict[tuple[Span, str], Item] = {}
    readings = list(workspace.readings(path))
    for reading in readings:
        for item in _items(reading, path):
            items.setdefault((item.name_span, item.name), item)
    for reading, branch in _inactive(readings, path):
        if not any(_holds(item.span, branch) for item in items.values()):
            with suppress(ClcheckError):
                forced = workspace.read(reading.program, reading.way_into(branch))
                for item in _items(forced, path):
                    items.setdefault((item.name_span, item.name), item)
    return [items[key] for key in sorted(items)]


def _holds(span: Span, branch: Branch) -> bool:
    return span.line < branch.lines.start <= span.end_line


def project_symbols(
    workspace: Workspace, around: Surroundings, query: str, *, exact: bool = False
) -> list[Item]:
    """Those with the query in their name, in either case."""

    def fits(name: str) -> bool:
        return name == query if exact else query.lower() in name.lower()

    def seems_to_define(path: str) -> bool:
        if query.lower() not in around.text(path).lower():
            return False
        code = around.includes.code(os.path.abspath(path))
        return any(map(fits, (*kernel_names(code), *defined_names(code))))

    found: dict[tuple[Span, str], Item] = {}
    for path in islice(filter(seems_to_define, around.kernel_files()), MOST_FILES):
        for reading in workspace.readings(path):
            for item in _items(reading, path):
                for it in (item, *item.children):
                    if fits(it.name):
                        found.setdefault((it.name_span, it.name), it)
        if len(found) >= MOST_SYMBOLS:
            break
    ranked = sorted(found.values(), key=lambda it: not it.name.lower().startswith(query.lower()))
    return ranked[:MOST_SYMBOLS]


def inactive_lines(workspace: Workspace, path: str) -> list[int]:
    """The lines that the preprocessor skips in every variant."""
    branches = [branch for _, branch in _inactive(list(workspace.readings(path)), path)]
    last = workspace.overlay.get(path, "").count("\n") + 2
    return sorted({n for it in branches for n in range(it.lines.start, min(it.lines.stop, last))})


def _inactive(readings: list[Reading], path: str) -> Iterator[tuple[Reading, Branch]]:
    branches = [
        (reading, branch)
        for reading in readings
        for file in reading.files
        if file.path == path
        for branch in file.branches
    ]
    taken = {branch.lines for reading, branch in branches if reading.reaches(branch)}
    for reading, branch in branches:
        if branch.lines and branch.lines not in taken:
            taken.add(branch.lines)
            yield reading, branch


def _items(reading: Reading, path: str) -> Iterator[Item]:
    for macro, branch in reading.macros:
        if macro.chunk and macro.chunk.file.path == path:
            if not (branch and branch.is_guard and not macro.body):
                kind = Kind.Constant if macro.parameters is None else Kind.Function
                spans = place_in(macro.chunk, 0), macro.chunk.span()
                yield Item(macro.name, kind, macro_head(macro), *spans)
    stream = reading.stream
    for definition in reading.unit.definitions:
        if stream.runs[stream.order(definition.start)[0]].chunk.file.path == path:
            yield from _defined_by(definition, reading)


def _defined_by(definition: tree.Definition, reading: Reading) -> Iterator[Item]:
    whole = reading.stream.span(definition)

    def item(mention: Mention, kind: Kind, detail: str, *children: Item) -> Item:
        name = place_of(reading.token(mention.position).first_written())
        inside = name.path == whole.path and covers(whole, *name[1:3])
        return Item(mention.name, kind, detail, name, whole if inside else name, children)

    declared = [it for it in definition.find(Mention) if it.role and it.name]

    def parts(type: t.Type) -> Iterator[Item]:
        members = [type.way_to(n)[-1] for n in type.members] if isinstance(type, t.Struct) else []
        for it in declared:
            if it.space == MEMBER and it.meaning in members:
                part = item(it, Kind.Field, str(it.meaning.type))
            elif isinstance(it.meaning, tree.Enumerator) and it.meaning.enum is type:
                part = item(it, Kind.EnumMember, declaration(it.meaning))
            else:
                continue
            yield part._replace(span=part.name_span)

    listed = set()
    for it in (it for it in declared if not it.home):
        symbol = it.meaning
        if it.space == TAG or isinstance(symbol, tree.Typedef):
            type = symbol if it.space == TAG else symbol.type
            kind = {t.Enum: Kind.Enum, t.Struct: Kind.Struct}.get(type.__class__, Kind.Class)
            detail = str(type) if it.space == TAG else declaration(symbol)
            yield item(it, kind, detail, *(() if type in listed else parts(type)))
            listed.add(type)
        elif isinstance(symbol, tree.Prototype):
            if it.role == DEFINES or not isinstance(definition, tree.Function):
                yield item(it, Kind.Function, declaration(symbol))
        elif isinstance(symbol, tree.Variable):
            yield item(it, Kind.Constant if symbol.constant else Kind.Variable, declaration(symbol))
    for enum in definition.find(t.Enum) if isinstance(definition, tree.Global) else ():
        yield from parts(enum) if enum not in listed else ()
