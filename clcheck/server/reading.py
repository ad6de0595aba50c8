"""One program as the front end read it, and what each written name stands for in it."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from clcheck.findings import Span
from clcheck.project.program import Program
from clcheck.semantics.unit import Unit
from clcheck.server.branches import AS_WRITTEN, TESTS, Branch, Forced, combined
from clcheck.server.files import File, covers, place_in, place_of, tokens_named
from clcheck.server.mentions import (
    BUILT_IN,
    DEFINES,
    MACRO,
    MACRO_PARAMETER,
    USES,
    Mention,
    mentions_in,
)
from clcheck.syntax.macros import BadDefinition, Macro
from clcheck.syntax.source import Chunk
from clcheck.syntax.stream import TokenRun
from clcheck.syntax.terminals import terminals
from clcheck.syntax.tokens import Token, is_identifier


class Word(NamedTuple):
    """An identifier as it is written in a file, whether or not the preprocessor gets there."""

    text: str
    span: Span
    chunk: Chunk
    number: int  # among the chunk's tokens
    branch: Branch | None

    @property
    def is_in_macro_body(self) -> bool:
        return self.chunk.directive == "define" and self.number > 0

    def neighbour(self, distance: int) -> str:
        at = self.number + distance
        return "".join(self.chunk.traced(at, at + 1)) if at >= 0 else ""


class Occurrence(NamedTuple):
    """One thing that a written name stands for. In a macro's body, it may stand for several."""

    span: Span
    space: str
    home: Span | None  # the declaration; None at program scope, and for a macro
    role: int
    meaning: object  # None if nothing declares it
    pasted: bool = False  # `##` made the name, and the span is that of the macro's use
    in_macro_body: bool = False

    @property
    def is_built_in(self) -> bool:
        return self.space == BUILT_IN


def macro_of(chunk: Chunk) -> Macro | None:
    """What a chunk defines, even in a branch that is left out."""
    if chunk.directive != "define":
        return None
    try:
        macro: Macro = chunk.memo or Macro.defined_by(chunk)
    except BadDefinition:
        return None
    return macro


class Reading:
    def __init__(
        self, program: Program, forced: Forced, unit: Unit, files: list[File], taken: set[Chunk]
    ) -> None:
        self.program = program
        self.forced = forced
        self.unit = unit
        self.stream = unit.stream
        self.files = files
        self.keywords = terminals(unit.dialect.version).keywords
        self._taken = taken

    def reaches(self, branch: Branch | None) -> bool:
        return branch is None or branch.opening in self._taken

    def way_into(self, branch: Branch | None) -> Forced:
        """The outcomes under which a reading like this one reaches a branch."""
        forced = AS_WRITTEN
        for each in branch.around() if branch else ():
            if not self.reaches(each) and not (each.is_guard and not self.reaches(each.outer)):
                forced = combined(each.turned_on(), forced)
        return combined(self.forced, forced)

    def file_at(self, path: str, line: int, column: int) -> tuple[File, int] | None:
        """With the offset in its text."""
        for file in self.files:
            if file.path == path and (offset := file.offset(line, column)) is not None:
                return file, offset
        return None

    def chunk_at(self, path: str, line: int, column: int) -> tuple[Chunk, Branch | None] | None:
        found = self.file_at(path, line, column)
        return found and found[0].chunk_at(line, column)

    def branch_at(self, path: str, line: int, column: int) -> Branch | None:
        """An empty branch has no chunk, so this goes by the lines."""
        found = self.file_at(path, line, column)
        branches = found[0].branches if found else []
        return next((it for it in reversed(branches) if line in it.lines), None)

    def word_at(self, path: str, line: int, column: int) -> Word | None:
        if (found := self.chunk_at(path, line, column)) and _holds_names(found[0]):
            chunk, branch = found
            for number, token in enumerate(chunk.tokens()):
                if is_identifier(token) and covers(span := place_in(chunk, number), line, column):
                    return Word(token, span, chunk, number, branch)
        return None

    def words(self, text: str) -> Iterator[Word]:
        """Wherever it is written in the program's files, and could be a name."""
        for file in self.files:
            for chunk, branch in file.chunks_in_branches() if text in file.clean else ():
                if _holds_names(chunk):
                    for number in tokens_named(text, chunk):
                        yield Word(text, place_in(chunk, number), chunk, number, branch)

    @cached_property
    def macros(self) -> list[tuple[Macro, Branch | None]]:
        """Every definition in the program's files, in any branch."""
        return [
            (macro, branch)
            for file in self.files
            for chunk, branch in file.chunks_in_branches()
            if (macro := macro_of(chunk))
        ]

    @cached_property
    def runs(self) -> dict[Chunk, list[TokenRun]]:
        runs: dict[Chunk, list[TokenRun]] = {}
        for run in self.stream.runs:
            runs.setdefault(run.chunk, []).append(run)
        return runs

    def token(self, position: int) -> Token:
        number, index = self.stream.order(position)
        return self.stream.runs[number].trace(index)

    def mentions(self, name: str) -> Iterator[Mention]:
        for definition in self.unit.definitions:
            yield from mentions_in(definition).get(name, ())

    def meanings(self, word: Word) -> list[Occurrence]:
        """What one written name stands for."""
        if word.chunk.directive is not None:
            return [it for it in self.occurrences(word.text) if it.span == word.span]
        runs = self.runs.get(word.chunk, ())
        near = (
            mention
            for mention in self.mentions(word.text)
            if any(0 <= mention.position - run.base < len(run.tokens) for run in runs)
        )
        found = [it for mention in near for it in self.placed(mention) if it.span == word.span]
        return found or list(self._as_macro(word, self._expanded(word.text)))

    def occurrences(self, name: str) -> list[Occurrence]:
        """All that the front end met. A name in a branch that it left out is not among them."""
        found = [it for mention in self.mentions(name) for it in self.placed(mention)]
        parsed, expanded = {it.span for it in found}, self._expanded(name)
        for word in self.words(name):
            found += self._as_macro(word, expanded) if word.span not in parsed else ()
        return found

    def placed(self, mention: Mention) -> list[Occurrence]:
        token = self.token(mention.position)
        home = place_of(self.token(mention.home)) if mention.home else None
        about = mention.space, home, mention.role, mention.meaning
        if token.startswith("#pragma"):
            chunk = self.stream.runs[self.stream.order(mention.position)[0]].chunk
            numbers = tokens_named(mention.name, chunk) if chunk.directive else []
            return [Occurrence(place_in(chunk, number), *about) for number in numbers]
        if token.file.written and token.file.clean[token.start : token.end] == mention.name:
            return [Occurrence(place_of(token), *about, in_macro_body=bool(token.use))]
        return [Occurrence(place_of(token.first_written()), *about, pasted=True)]

    def _expanded(self, name: str) -> dict[Chunk | None, Macro]:
        """The chunks of text, and the macros used in them, in which a name is a macro's."""
        found: dict[Chunk | None, Macro] = {}
        for run in self.stream.runs:
            if macro := run.reads.found.get(name):
                found[run.chunk] = macro
                found |= {used.chunk: macro for used in run.reads.found.values()}
        return found

    def _as_macro(self, word: Word, expanded: dict[Chunk | None, Macro]) -> Iterator[Occurrence]:
        directive, owner = word.chunk.directive, macro_of(word.chunk)
        if owner and word.number and word.text in (owner.parameters or ()):
            first = next(filter(None, tokens_named(word.text, word.chunk)))
            role = DEFINES if word.number == first else USES
            yield Occurrence(word.span, MACRO_PARAMETER, place_in(word.chunk, first), role, owner)
        elif owner and not word.number:
            if self.reaches(word.branch):
                yield Occurrence(word.span, MACRO, None, DEFINES, owner)
        elif directive in (*TESTS, "undef", "include", "line") or word.chunk in expanded:
            macro = expanded.get(word.chunk) or self.stream.final_macros.get(word.text)
            may_be_called = word.neighbour(1) == "(" or directive is not None
            is_used = macro and (macro.parameters is None or may_be_called)
            if is_used or directive in (*TESTS, "undef"):
                is_built_in = macro and not (macro.chunk and macro.chunk.file.written)
                space = BUILT_IN if is_built_in and directive is None else MACRO
                yield Occurrence(word.span, space, None, USES, macro or word.text)
        elif word.chunk not in self.runs and directive is None and self.reaches(word.branch):
            # Text that expands to nothing leaves no run.
            if macro := self.stream.final_macros.get(word.text):
                yield Occurrence(word.span, MACRO, None, USES, macro)


def _holds_names(chunk: Chunk) -> bool:
    """A file's name, a message and the words of most pragmas only look like names."""
    if chunk.directive == "include":
        return not chunk.text.lstrip().startswith("<")
    if chunk.directive == "pragma":
        return chunk.tokens()[:1] in (["unroll"], ["clang"])
    return chunk.directive in (None, "define", "undef", "line", *TESTS)
