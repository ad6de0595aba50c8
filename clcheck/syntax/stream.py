"""A program's tokens after preprocessing, and the way back from them to the user's files.

The tokens come in runs, one for each chunk of text that was reached. A token's *position* is a
number that only it has, so positions stay valid in every program that shares a run. They do not
order tokens across runs.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

from clcheck import catalogue
from clcheck.findings import Finding, Note, Span
from clcheck.syntax.expander import Expander, Mark
from clcheck.syntax.macros import Macro
from clcheck.syntax.memo import Reads
from clcheck.syntax.problems import Located, Problem, Where
from clcheck.syntax.source import Chunk, SourceFile
from clcheck.syntax.tokens import Token, span_of

_FIRST_TOKEN = itemgetter(0)  # of a mark


class Guard(NamedTuple):
    """The macros that an `#if` and its `#elif`s test, inside those of the conditions around it."""

    names: tuple[str, ...]
    outer: "Guard | None"


class TokenRun:
    """What one chunk expanded to."""

    __slots__ = (
        "_traced",
        "base",
        "chunk",
        "facts",
        "findings",
        "marks",
        "parsed",
        "pragmas",
        "produced",
        "reads",
        "tokens",
    )

    def __init__(
        self, base: int, tokens: list[Any], chunk: Chunk, expander: Expander, reads: Reads
    ) -> None:
        self.base = base
        self.tokens = tokens
        self.chunk = chunk
        self.marks = expander.marks
        self.findings = expander.findings
        self.produced = expander.produced
        self.reads = reads
        self.pragmas: list[tuple[str, int]] = []
        if chunk.directive or "_Pragma" in reads.found:
            self.pragmas = [
                (str(token), base + at)
                for at, token in enumerate(tokens)
                if token.startswith("#pragma")
            ]
        self.parsed: list[Any] = []  # the front end's memory of what began with this run
        self.facts: dict[object, Any] = {}  # for rules to keep what follows from this run alone
        self._traced: dict[int, list[Token]] = {}

    def mark(self, index: int) -> Mark | None:
        """The last use of a macro that starts at this token or before it."""
        found = bisect_right(self.marks, index, key=_FIRST_TOKEN)
        return self.marks[found - 1] if found else None

    def use(self, index: int) -> Mark | None:
        """The use of a macro that this token came out of."""
        mark = self.mark(index)
        return mark if mark and index < mark[1] else None

    def trace(self, index: int) -> Token:
        token = self.tokens[index]
        if isinstance(token, Token):
            return token
        start, stop, first, after = self.mark(index) or (0, 0, 0, 0)
        if index >= stop:
            at = after + index - stop
            return self.chunk.traced(at, at + 1)[0]
        if start not in self._traced:
            expander = Expander(self.reads.found, lambda name, _: name)
            self._traced[start] = expander.expand(self.chunk.traced(first, after))[0]
        return self._traced[start][index - start]


class Stream:
    def __init__(self, path: str) -> None:
        self.path = path  # of the last source, where a finding with no place of its own goes
        self.runs: list[TokenRun] = []
        self.run_guards: list[Guard | None] = []
        self.files: dict[str, SourceFile] = {}  # all that were read, sources first
        self.sources: list[SourceFile] = []
        self.not_found: set[str] = set()  # where includes were looked for in vain
        self.findings: list[Finding] = []
        self.incomplete_from: int | None = None  # the first run after a missing include
        self.final_macros: dict[str, Macro] = {}
        self.tested_macros: set[str] = set()
        self.taken: list[Chunk] = []  # each `#if`, `#elif` and `#else` whose branch was read
        # By path and by the line of each `#line`: what it adds to line numbers, and its file.
        self.stated_lines: dict[str, dict[int, tuple[int, str]]] = {}
        # Counts questions whose answer is this program's alone; such work cannot be shared.
        self.questions = 0

    @property
    def incomplete(self) -> bool:
        self.questions += 1
        return self.incomplete_from is not None

    @property
    def macros(self) -> dict[str, Macro]:
        self.questions += 1
        return self.final_macros

    @property
    def tested(self) -> set[str]:
        self.questions += 1
        return self.tested_macros

    @property
    def pragmas(self) -> list[tuple[str, int]]:
        self.questions += 1
        return self._pragmas

    @cached_property
    def _pragmas(self) -> list[tuple[str, int]]:
        return [pragma for run in self.runs if run.pragmas for pragma in run.pragmas]

    def guards(self, position: int) -> frozenset[str]:
        """The macros that the conditions around a token test."""
        self.questions += 1
        names: set[str] = set()
        guard = self.run_guards[self.order(position)[0]]
        while guard:
            names.update(guard.names)
            guard = guard.outer
        return frozenset(names)

    def tokens(self) -> Iterator[tuple[str, int]]:
        for run in self.runs:
            for position, token in enumerate(run.tokens, run.base):
                yield str(token), position

    def between(self, first: int, last: int) -> list[tuple[str, int]]:
        """The tokens from one position to another, both included."""
        (number, start), (last_number, stop) = self.order(first), self.order(last)
        found = []
        for run in self.runs[number : last_number + 1]:
            end = stop + 1 if run is self.runs[last_number] else len(run.tokens)
            found += [(str(run.tokens[at]), run.base + at) for at in range(start, end)]
            start = 0
        return found

    def comments(self, prefix: str) -> list[tuple[str, Span]]:
        """The comments that begin with a prefix, without their delimiters."""
        self.questions += 1
        found = []
        for file in dict.fromkeys([*self.sources, *self.files.values()]):
            for start, end in file.comments if file.mentions(prefix) else ():
                text = file.written_text(start, end)
                text = (text[2:-2] if text[1] == "*" else text[2:]).strip()
                if text.startswith(prefix):
                    found.append((text, file.span(start, end)))
        return found

    @cached_property
    def _bases(self) -> list[tuple[int, int]]:
        return sorted((run.base, number) for number, run in enumerate(self.runs))

    def order(self, position: int) -> tuple[int, int]:
        """A key that sorts positions as they come in the program: a run, and an index in it."""
        base, number = self._bases[bisect_right(self._bases, (position, len(self.runs))) - 1]
        return number, position - base

    def _locate(self, position: int) -> tuple[TokenRun, int]:
        number, index = self.order(position)
        run = self.runs[number]
        return run, max(min(index, len(run.tokens) - 1), 0)

    def token(self, position: int) -> str:
        run, index = self._locate(position)
        return str(run.tokens[index])

    def macro(self, position: int) -> str | None:
        """The macro in whose body a token was written."""
        run, index = self._locate(position)
        use = run.trace(index).use if run.use(index) else None
        return str(use.name) if use else None

    def rest_of_expansion(self, part: Located, outside: int) -> list[str]:
        """What follows some tokens in the use of a macro that gave them, and not `outside`."""
        run, last = self._locate(part.end)
        use = run.use(last)
        if use is None or run.base + use[0] <= outside < run.base + use[1]:
            return []
        return run.tokens[last + 1 : use[1]] if part.start == run.base + use[0] else []

    def _ends(self, where: Where) -> tuple[Token, Token]:
        """The first and the last token as written. Part of a macro's body counts as all its use."""
        assert not isinstance(where, Span)
        start, end = (where, where) if isinstance(where, int) else (where.start, where.end)
        (run, first), (end_run, last) = self._locate(start), self._locate(end)
        ends = [run.trace(first), end_run.trace(last)]
        use, end_use = run.use(first), end_run.use(last)
        if use and use is end_use and not isinstance(run.tokens[first], Token):
            name = run.chunk.offsets(use[2])[0]
            inside = [run.trace(at) for at in range(first, last + 1)]
            if all(token.first_written().start != name for token in inside):
                return ends[0].first_written(), ends[1].last_written()  # within an argument
        if use and not isinstance(run.tokens[first], Token):
            ends[0] = run.chunk.traced(use[2], use[2] + 1)[0]
        if end_use and not isinstance(end_run.tokens[last], Token):
            ends[1] = end_run.chunk.traced(end_use[3] - 1, end_use[3])[0]
        return ends[0].first_written(), ends[1].last_written()

    def span(self, where: Where) -> Span:
        if isinstance(where, Span):
            return where
        if not self.runs or not (where if isinstance(where, int) else where.start):
            return Span(self.path)
        return span_of(*self._ends(where))

    def text(self, where: Where) -> str:
        """Source text for a message: on one line, and cut short if it is long."""
        assert not isinstance(where, Span)
        start, end = (where, where) if isinstance(where, int) else (where.start, where.end)
        (run, at), (end_run, stop) = self._locate(start), self._locate(end)
        use = run.use(at)
        if use and run is end_run and stop < use[1] and stop - at + 1 < use[1] - use[0]:
            tokens = [run.trace(index) for index in range(at, min(stop + 1, at + 60))]
            text = "".join(" " * token.spaced + token for token in tokens)
        else:
            first, last = self._ends(where)
            whole = last.file is first.file and last.end >= first.end
            text = first.file.clean[first.start : (last if whole else first).end][:2000]
        text = " ".join(text.split())
        return text if len(text) <= 60 else text[:57] + "..."

    def whole_text(self, where: Where) -> str:
        """All that is written from the first token to the last, directives included."""
        first, last = self._ends(where)
        return first.file.clean[first.start : (last if last.file is first.file else first).end]

    def written(self, where: Where) -> str | None:
        """The exact text, if editing it in place is sure to change just these tokens."""
        assert not isinstance(where, Span)
        start, end = (where, where) if isinstance(where, int) else (where.start, where.end)
        (run, first), (end_run, last) = self._locate(start), self._locate(end)
        if not start or run is not end_run or run.use(first) or run.use(last):
            return None
        ends = run.trace(first), run.trace(last)
        if ends[0].use or ends[1].use:
            return None
        return run.chunk.file.written_text(ends[0].start, ends[1].end)

    def position_at(self, path: str, line: int, column: int) -> int | None:
        """The token at a place; for the name of a macro, the first token that it gives."""
        for run in self.runs:
            chunk = run.chunk
            if chunk.file.path != path or chunk.directive:
                continue
            around = chunk.file.span(chunk.start, chunk.end)
            if not around.line <= line <= around.end_line:
                continue
            for index in range(len(run.tokens)):
                token = run.trace(index).first_written()
                span = token.file.span(token.start, token.end)
                if span.line == line and span.column <= column < span.end_column:
                    return run.base + index
        return None

    def finding(self, rule: str, problem: Problem) -> Finding:
        notes = [Note(_with_an(message), self.span(where)) for where, message in problem.notes]
        notes += self._macro_notes(problem.where)
        span = self.span(problem.where)
        message = _with_an(problem.message) + self.stated_place(span)
        found = catalogue.finding(rule, span, message, problem.help, tuple(notes))
        severity = problem.severity or found.severity
        return found._replace(fix=problem.fix, severity=severity, picture=problem.picture)

    def stated_place(self, span: Span) -> str:
        """The end of a message, if `#line` says that generated code comes from another place."""
        stated = self.stated_lines.get(span.path, {})
        above = max((line for line in stated if line < span.line), default=None)
        if above is None:
            return ""
        shift, path = stated[above]
        return f" (at {path}:{span.line + shift}, by `#line`)" * bool(shift or path != span.path)

    def _macro_notes(self, where: Where) -> list[Note]:
        """Where in a macro's body the first token was written."""
        if isinstance(where, Span) or not self.runs:
            return []
        position = where if isinstance(where, int) else where.start
        run, index = self._locate(position)
        token = run.trace(index)
        while position and token.use:
            if token.file.written:
                span = token.file.span(token.start, token.end)
                return [Note(f"in the body of macro `{token.use.name}`", span)]
            token = token.use.name
        return []


def _with_an(message: str) -> str:
    """Messages say "a `T`" of any type, which for some must be "an"."""
    return re.sub(r"(?<![\w`])a(?= `(?:[aeio]|uns))", "an", message)
