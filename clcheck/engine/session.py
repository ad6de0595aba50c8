"""A session reads programs one after another, and keeps the work on their headers."""

import sys
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from clcheck.project.dialect import Dialect
from clcheck.project.predefined import predefined_macros
from clcheck.project.program import Program
from clcheck.project.targets import Target, dialect_for, load_target
from clcheck.semantics.frontend import analyse
from clcheck.semantics.unit import Unit
from clcheck.syntax import limits
from clcheck.syntax.preprocessor import preprocess
from clcheck.syntax.source import SourceFiles
from clcheck.syntax.stream import Stream

if TYPE_CHECKING:
    from clcheck.engine.tuple_cache import TupleCache


class Session:
    """Files that change on disk are noticed. `overlay` holds unsaved text, by path."""

    def __init__(self, overlay: Mapping[str, str] | None = None) -> None:
        self.files = SourceFiles(overlay)
        self.may_cache = False  # what the traces of its functions show, on disk
        self.processes = 1  # among which one program's kernels may be shared out
        self._dialects: dict[Dialect, tuple[Dialect, dict[str, str]]] = {}
        sys.setrecursionlimit(max(sys.getrecursionlimit(), limits.RECURSION))

    @cached_property
    def cache(self) -> "TupleCache":
        from clcheck.engine.tuple_cache import TupleCache

        return TupleCache(self.may_cache)

    def update(self, overlay: Mapping[str, str]) -> None:
        self.files.overlay = overlay

    def parse(self, program: Program, target: Target | None = None) -> Unit:
        """Raises ClcheckError if a source cannot be read, or is past one of the limits."""
        return analyse(*self.preprocess(program, target))

    def preprocess(self, program: Program, target: Target | None = None) -> tuple[Stream, Dialect]:
        dialect = dialect_for(program, target or load_target(program.targets[0]))
        if dialect not in self._dialects:
            self._dialects[dialect] = dialect, predefined_macros(dialect)
        dialect, predefined = self._dialects[dialect]  # one object, so that `is` compares it
        return preprocess(program.sources, program.options, predefined, self.files), dialect
