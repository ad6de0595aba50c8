"""Cache keys for functions, and token addresses, that survive an edit to another function.

A function that shares no line with other code is *separate*: its text is part of only its own key
and its callers'. Everything else is the *frame*, which is part of every key: the other lines, each
directive, and each helper's signature. Blank lines and comments between functions are left out.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from clcheck.engine.outcome import digest_of_text
from clcheck.semantics.tree import Definition, Function, Unknown, Unparsed
from clcheck.semantics.unit import Unit
from clcheck.syntax.source import SourceFile

Address = tuple[str | int, int, int]  # a definition, and runs and tokens from its start

_LOOP_HINT = re.compile(r"#\s*pragma\s+(no)?unroll\b")
_LINES_OF_CODE = re.compile(r"(?m)^(?:[^\S\n]*+\S.*\n?)+")
_COUNTING_MACROS = frozenset(("__LINE__", "__COUNTER__"))


def can_fingerprint(unit: Unit) -> bool:
    """Not if the text of one function may decide the tokens of another."""
    stream = unit.stream
    paths = {file.path for file in stream.sources}
    files = {run.chunk.file for run in stream.runs}
    return (
        len(set(stream.sources)) == len(stream.sources)
        and not any(file.path in paths for file in files.difference(stream.sources))
        and _COUNTING_MACROS.isdisjoint(stream.tested_macros)
        and all(run.reads.found.keys().isdisjoint(_COUNTING_MACROS) for run in stream.runs)
    )


class Fingerprints:
    def __init__(self, unit: Unit, functions: list[Function]) -> None:
        """`functions` are those that may be separate, in the program's order."""
        self._unit, self._stream = unit, unit.stream
        self._frame: list[str] = []
        self._closures: dict[Function, str | None] = {}
        self.separate: dict[Definition, str] = {}  # each one's name, in the program's order
        lines: dict[SourceFile, list[tuple[Function, int, int]]] = {}
        for function in functions:
            if own := self._own_lines(function):
                lines.setdefault(own[0], []).append((function, *own[1:]))
        for file in self._stream.sources:
            self._cut(file, lines.get(file, []))
        others = [it for it in unit.definitions if it not in self.separate]
        gaps = [list(self._gaps(it)) for it in others if it.broken and type(it) is not Function]
        self.frame = digest_of_text(repr((self._frame, len(others), gaps)))
        self._names: dict[Definition, str | int] = {it: n for n, it in enumerate(others)}
        self._names.update(self.separate)

    @cached_property
    def _runs_with_pragmas(self) -> set[int]:
        """The runs with a pragma that affects later code, which an `unroll` hint does not."""
        pragmas = self._stream.pragmas
        return {self._stream.order(at)[0] for text, at in pragmas if not _LOOP_HINT.match(text)}

    def _own_lines(self, function: Function) -> tuple[SourceFile, int, int] | None:
        stream = self._stream
        (number, at), (end_number, end_at) = map(stream.order, (function.start, function.end))
        run, end_run = stream.runs[number], stream.runs[end_number]
        file = run.chunk.file
        if file not in stream.sources or end_run.chunk.file is not file:
            return None
        if not self._runs_with_pragmas.isdisjoint(range(number, end_number + 1)):
            return None
        use, end_use = run.use(at), end_run.use(end_at)
        if end_use or (use and use[0] != at):
            return None  # the macro may give more than this function
        ends = run.trace(at), end_run.trace(end_at)
        first = run.chunk.offsets(use[2])[0] if use else ends[0].start
        start, end = file.clean.rfind("\n", 0, first) + 1, file.clean.find("\n", ends[1].end)
        end = len(file.clean) if end < 0 else end
        is_alone = not (file.clean[start:first] + file.clean[ends[1].end : end]).strip()
        return (file, start, end) if is_alone and not ends[0].use else None

    def _cut(self, file: SourceFile, functions: list[tuple[Function, int, int]]) -> None:
        directives = [chunk for chunk in file.chunks if chunk.directive is not None]
        starts = [chunk.hash for chunk in directives]
        done, taken = 0, set(self.separate.values())
        for function, start, end in functions:
            self._add_to_frame(file, done, start)
            name = digest_of_text(f"{len(self._frame)} {file.written_text(start, end)}")
            while name in taken:
                name = digest_of_text(name)
            taken.add(name)
            self.separate[function] = name
            # A helper's type may show in a `sizeof` anywhere, and a head may define a struct.
            head = [token for token, _ in self._stream.between(function.start, function.body.start)]
            if not function.is_kernel or "{" in head[:-1]:
                self._frame.append(" ".join(head))
            for chunk in directives[bisect_right(starts, start) : bisect_right(starts, end)]:
                if not _LOOP_HINT.match(text := file.clean[chunk.hash : chunk.end]):
                    self._frame.append(text)
            done = end
        self._add_to_frame(file, done, len(file.clean))
        self._frame.append("")

    def _add_to_frame(self, file: SourceFile, start: int, end: int) -> None:
        found = _LINES_OF_CODE.finditer(file.clean, start, end)
        self._frame += [file.written_text(*lines.span()) for lines in found]

    def with_callees(self, function: Function) -> str | None:
        """A digest of a function and all that it calls; None if any of them is recursive."""
        if function not in self._closures:
            self._closures[function] = None
            below = [self.with_callees(callee) for callee in self._unit.callees(function)]
            if None not in below:
                gaps = list(self._gaps(function)) if function.broken else []
                about = self._names[function], list(function.callees), below, gaps
                self._closures[function] = digest_of_text(repr(about))
        return self._closures[function]

    @cached_property
    def _misspelt(self) -> set[str]:
        findings = self._unit.findings
        return {it.message.split("`")[1] for it in findings if it.rule == "undeclared-name"}

    def _gaps(self, definition: Definition) -> Iterator[object]:
        """How a definition's errors were recovered from, which earlier functions can change."""
        yield [len(nodes) for nodes in definition.index.values()]
        for node in (*definition.find(Unknown), *definition.find(Unparsed)):
            what = getattr(node, "name", None) or getattr(node, "cause", None)
            yield type(node).__name__, what, what in self._misspelt
            yield self._offset(definition, node.start), self._offset(definition, node.end)

    def _offset(self, definition: Definition, position: int) -> tuple[int, int]:
        (first, start), (number, at) = map(self._stream.order, (definition.start, position))
        return number - first, at - start if number == first else at

    def address(self, position: int) -> Address:
        """Raises LookupError for a token that is in no definition."""
        order, definitions = self._stream.order, self._unit.definitions
        number = bisect_right(definitions, order(position), key=lambda it: order(it.start)) - 1
        if position <= 0 or number < 0 or order(position) > order(definitions[number].end):
            raise LookupError(position)
        return self._names[definitions[number]], *self._offset(definitions[number], position)

    @cached_property
    def _definitions(self) -> dict[str | int, Definition]:
        return {name: definition for definition, name in self._names.items()}

    def position(self, address: Address) -> int:
        """Raises LookupError if the address is in a function that has been edited."""
        name, runs, tokens = address
        start = self._definitions[name].start
        base = self._stream.runs[self._stream.order(start)[0] + runs].base if runs else start
        return base + tokens
