"""What a reader of host code returns, whatever the language.

A reader is a function `read(path, text, load) -> HostFile`. It states only what the host's text
says, and opens no kernel file: `clcheck.host.matching` finds the programs that it speaks of. The
result is cached, so it is made of named tuples and plain values alone.
"""

from collections.abc import Callable
from typing import NamedTuple

from clcheck.findings import Span
from clcheck.project.embedded.text import Candidate
from clcheck.project.launches import KernelRequest, Launch
from clcheck.project.program import Options

# Gives the text of another file, such as a header or an imported module, or None if there is no
# such file. A reader opens files only through this, so that the cache knows what it rests on.
Load = Callable[[str], str | None]


class SourceFile(NamedTuple):
    """A file, by as much of the end of its path as is known: "kernels/blur.cl", "blur.cl".

    The name of a header that is generated from it, such as "blur.cl.h", will do.
    """

    name: str


# A `Candidate` is text in the host file itself, and None a part that could not be followed.
Piece = SourceFile | Candidate | None


class HostProgram(NamedTuple):
    """One build of one program."""

    sources: tuple[Piece, ...]  # joined in this order
    options: Options = Options()  # a macro of unknown value is ("N", PLACEHOLDER + "N")
    all_options_seen: bool = False  # no part of the option string is unknown
    span: Span | None = None  # where the host builds it


class HostLaunch(NamedTuple):
    launch: Launch  # `launch.kernel` is empty if not even the kernel's name is known
    program: int | None = None  # an index into `HostFile.programs`; None matches by name alone
    guessed: bool = False  # it only looks like a launch, and is one if some kernel has that name


class HostRequest(NamedTuple):
    """A kernel is asked for by name. It can be reported as missing only if `program` is known."""

    request: KernelRequest
    program: int | None = None


class HostFile(NamedTuple):
    path: str  # as findings show it
    programs: tuple[HostProgram, ...] = ()
    launches: tuple[HostLaunch, ...] = ()
    requests: tuple[HostRequest, ...] = ()
    macros: tuple[str, ...] = ()  # each name that follows a `-D` in any of its strings
    files: tuple[str, ...] = ()  # each kernel file that it names; they tell namesakes apart
    strings: tuple[Candidate, ...] = ()  # its other strings that hold OpenCL C
    all_launches_seen: bool = False  # each kernel that it creates was followed to every use
