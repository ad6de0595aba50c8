"""What a reader of host code returns, whatever the language.

A reader is a function `read(path, text, load) -> HostFile`. It states only what the host's text
says, and opens no kernel file: `clcheck.host.matching` finds the programs that it speaks of. The
result is cached, so it is made of named tuples and plain values alone.
"""

from collections.abc import Callable
from typing import NamedTuple

from clcheck.findings import Span
from clcheck.project.embedded.text import Candidate
from clcheck.project.launches import HostUse
from clcheck.project.program import Options

# Gives the text of another file, such as a header or an imported module, or None if there is no
# such file. A reader opens files only through this, so that the cache knows what it rests on.
Load = Callable[[str], str | None]


class SourceFile(NamedTuple):
    """A file, by as much of the end of its path as is known: "kernels/blur.cl", "blur.cl".

    The name of a header that is generated from it, such as "blur.cl.h", will do.
    """

    name: str
    edited: bool = False  # the host may leave out some of its lines, such as the includes
    rewritten: bool = False  # the host replaces words in it, so its types and sizes may be others


# A `Candidate` is text in the host file itself, and None a part that could not be followed.
Piece = SourceFile | Candidate | None


class HostProgram(NamedTuple):
    """One build of one program."""

    sources: tuple[Piece, ...]  # joined in this order
    options: Options = Options()  # a macro of unknown value is ("N", PLACEHOLDER + "N")
    all_options_seen: bool = False  # no part of the option string is unknown
    span: Span | None = None  # where the host builds it
    use: HostUse = HostUse()  # what `Tracker.uses` gives for it


class HostFile(NamedTuple):
    """A launch of a kernel whose very name is unknown has the name "", and is unmatched."""

    path: str  # as findings show it
    programs: tuple[HostProgram, ...] = ()
    by_name: HostUse = HostUse()  # of kernels whose program is not known
    guessed: HostUse = HostUse()  # what only looks like a launch: one if a kernel has that name
    macros: tuple[str, ...] = ()  # each name that follows a `-D` in any of its strings
    files: tuple[str, ...] = ()  # each kernel file that it names; they tell namesakes apart
    strings: tuple[Candidate, ...] = ()  # its other strings that hold OpenCL C
    all_launches_seen: bool = False  # each kernel that it creates was followed to every use
    problem: tuple[str, Span] | None = None  # why the file could not be read
    # Those of `macros` to which its strings give one literal value, and never another.
    constants: tuple[tuple[str, str], ...] = ()
    functions: tuple[str, ...] = ()  # each that any of its strings defines

    def written_strings(self) -> list[Candidate]:
        """All the OpenCL C that stands in the file itself."""
        pieces = (piece for program in self.programs for piece in program.sources)
        return [*(p for p in pieces if isinstance(p, Candidate) and not p.path), *self.strings]

    def makes_calls(self) -> bool:
        return bool(self.programs or self.by_name.launches or self.by_name.requests)
