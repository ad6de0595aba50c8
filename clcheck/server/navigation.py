"""Go to definition, and find references."""

import os

from clcheck.findings import Span
from clcheck.project.includes import file_names
from clcheck.project.paths import HOST_SUFFIXES
from clcheck.project.program import Program
from clcheck.semantics.tree import Prototype
from clcheck.server.files import place_in
from clcheck.server.hosts import HostCall, Surroundings
from clcheck.server.mentions import MACRO, MACRO_PARAMETER, USES
from clcheck.server.reading import Occurrence, Reading, Word
from clcheck.server.references import References
from clcheck.server.symbols import project_symbols
from clcheck.server.workspace import Workspace
from clcheck.syntax.includes import candidates, header_name
from clcheck.syntax.macros import Macro


def definitions(workspace: Workspace, path: str, line: int, column: int) -> list[Span]:
    reading = workspace.reading_at(path, line, column)
    if reading is None:
        called = _kernel_called_at(workspace, path, line, column)
        return [called[1]] if called else []
    word = reading.word_at(path, line, column)
    if word and (found := _definitions_of(word, reading)):
        return found
    if header := _included_at(reading, path, line, column):
        return [Span(header)]
    if word is None:
        return []
    # It is in a macro that nothing uses, or is declared in a branch that is left out.
    if not _is_built_in(word, reading):
        found = [span for span, it in References(workspace, reading, word).found.items() if it.role]
        return sorted(found) or _by_name(word.text, reading) or _in_project(workspace, word)
    return []


def _in_project(workspace: Workspace, word: Word) -> list[Span]:
    """The host may join files in a way that is not known here."""
    around = Surroundings(workspace, word.span.path)
    return [item.name_span for item in project_symbols(workspace, around, word.text, exact=True)]


def references(
    workspace: Workspace, path: str, line: int, column: int, *, declarations: bool
) -> list[Span]:
    start = start_of_search(workspace, path, line, column)
    if start is None:
        return []
    search = References(workspace, *start)
    spans = {span for span, it in search.found.items() if declarations or it.role == USES}
    if kernel := kernel_in(search):
        calls = host_calls(workspace, search, kernel, Surroundings(workspace, kernel.path))
        spans.update(call.span for call in calls)
    return sorted(spans)


def highlights(workspace: Workspace, path: str, line: int, column: int) -> list[Span]:
    """Editors ask at every move of the cursor, so this reads no other program or branch."""
    if not (found := workspace.word_at(path, line, column)):
        return []
    reading, word = found
    meant = {(it.space, it.home) for it in reading.meanings(word)}
    same = (it for it in reading.occurrences(word.text) if (it.space, it.home) in meant)
    return sorted({it.span for it in same if it.span.path == path})


def start_of_search(
    workspace: Workspace, path: str, line: int, column: int
) -> tuple[Reading, Word] | None:
    """The name at a place; from a host's call, that of the kernel."""
    if found := workspace.word_at(path, line, column):
        return found
    called = _kernel_called_at(workspace, path, line, column)
    word = called and called[0].word_at(*called[1][:3])
    return (called[0], word) if called and word else None


def kernel_named_at(
    workspace: Workspace, path: str, line: int, column: int
) -> tuple[Reading, Word] | None:
    """For a hover in a host, which is not read unless some kernel has the name."""
    if not path.lower().endswith(HOST_SUFFIXES):
        return None
    around = Surroundings(workspace, path)
    word = around.word_at(path, line, column)
    is_kernel = word and around.has_kernel_named(around.written(word))
    return start_of_search(workspace, path, line, column) if is_kernel else None


def kernel_in(search: References) -> Span | None:
    """Where it is declared, if what was searched for is a kernel."""
    for span, it in search.found.items():
        if it.role and isinstance(it.meaning, Prototype) and it.meaning.is_kernel:
            return span
    return None


def host_calls(
    workspace: Workspace, search: References, kernel: Span, around: Surroundings
) -> list[HostCall]:
    name = search.word.text
    programs = [it for it in workspace.plan(kernel.path) if _has(workspace, it, name, search)]
    return around.calls_of(name, programs)


def _has(workspace: Workspace, program: Program, name: str, search: References) -> bool:
    """A host file may hold several programs, each with a kernel of this name."""
    return any(word.span in search.found for word in workspace.read(program).words(name))


def _kernel_called_at(
    workspace: Workspace, path: str, line: int, column: int
) -> tuple[Reading, Span] | None:
    if not path.lower().endswith(HOST_SUFFIXES):
        return None
    if called := Surroundings(workspace, path).kernel_called_at(path, line, column):
        reading = workspace.read(called[1])
        for span in _by_name(called[0], reading):
            return reading, span
    return None


def _is_built_in(word: Word, reading: Reading) -> bool:
    return word.text in reading.keywords or any(it.is_built_in for it in reading.meanings(word))


def _definitions_of(word: Word, reading: Reading) -> list[Span]:
    found: set[Span] = set()
    for it in reading.meanings(word):
        if it.space == MACRO:
            found.update(_macro_definitions(it, word.text, reading))
        elif it.space == MACRO_PARAMETER and it.home:
            found.add(it.home)
        elif it.meaning is not None and not it.is_built_in:
            found.update(_declarations(it, word.text, reading))
    return sorted(found)


def _macro_definitions(use: Occurrence, name: str, reading: Reading) -> list[Span]:
    """The one in force; for a macro that is not defined there, all that are written."""
    macros = [use.meaning] if isinstance(use.meaning, Macro) else []
    macros = [it for it in macros if it.chunk and it.chunk.file.written]
    macros = macros or [macro for macro, _ in reading.macros if macro.name == name]
    return [place_in(macro.chunk, 0) for macro in macros if macro.chunk]


def _declarations(use: Occurrence, name: str, reading: Reading) -> list[Span]:
    """The definition, or failing that the declarations."""
    key = getattr(use.meaning, "key", None)  # tells overloads apart
    found = [
        it
        for mention in reading.mentions(name)
        if mention.role and (mention.space, bool(mention.home)) == (use.space, bool(use.home))
        if getattr(mention.meaning, "key", None) == key
        for it in reading.placed(mention)
        if it.home == use.home
    ]
    best = max((it.role for it in found), default=USES)
    return [it.span for it in found if it.role == best]


def _by_name(name: str, reading: Reading) -> list[Span]:
    """What a name is at program scope."""
    found = [it for it in reading.occurrences(name) if it.role and not it.home]
    best = max((it.role for it in found), default=USES)
    macros = [macro.chunk for macro, _ in reading.macros if macro.name == name]
    defined = [place_in(chunk, 0) for chunk in macros if chunk]
    return [it.span for it in found if it.role == best] or defined


def _included_at(reading: Reading, path: str, line: int, column: int) -> str | None:
    chunk = (reading.chunk_at(path, line, column) or (None,))[0]
    if chunk is None or chunk.directive != "include" or chunk.span().end_line < line:
        return None
    written = header_name(chunk.text.strip())
    for name in [written] if written else file_names(chunk.text):
        for place in candidates(name, path, reading.program.options.include_dirs):
            if place in reading.stream.files or os.path.isfile(place):
                return place
    return None
