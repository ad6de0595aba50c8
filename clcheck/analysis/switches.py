"""Whether a program, or its host, can switch a piece of code off.

Code inside `#ifdef USE_DOUBLE` is built only where somebody has decided that it can be, so it may
use what not every device has. An include guard decides nothing, and neither does a macro that the
source always sets, or a test of the language version or of some other extension.
"""

from functools import lru_cache

from clcheck.syntax.source import Chunk, SourceFile
from clcheck.syntax.stream import Stream
from clcheck.syntax.tokens import is_identifier

_STANDARD = ("cl_", "cles_", "__opencl_c_", "__OPENCL_", "CL_VERSION_", "__IMAGE_SUPPORT__")


def conditions(stream: Stream, position: int) -> set[str]:
    """The macros that decide whether a token is there, but for those that never vary."""
    names = set(stream.guards(position))
    macro = stream.macros.get(stream.macro(position) or "")
    if macro and macro.chunk:
        names |= tested_around(macro.chunk) if macro.chunk.file.written else {macro.name}
    return {name for name in names if not _is_settled(stream, name)}


def _is_settled(stream: Stream, name: str) -> bool:
    macro = stream.macros.get(name)
    if macro is None or macro.chunk is None or not macro.chunk.file.written:
        return False
    if any(map(is_identifier, macro.body)):
        return False
    return all(is_include_guard(stream, tested) for tested in tested_around(macro.chunk))


def is_switched(stream: Stream, position: int) -> bool:
    """Whether a macro of the project's own, or of a vendor's, decides if a token is there."""
    own = (name for name in stream.guards(position) if not name.startswith(_STANDARD))
    if not all(_is_settled(stream, name) for name in own):
        return True  # with no need to trace the token, which is slow
    return any(not name.startswith(_STANDARD) for name in conditions(stream, position))


def tested_around(chunk: Chunk) -> frozenset[str]:
    """The names in the conditions of its own file that enclose a `#define`."""
    return _tests_around_definitions(chunk.file).get(chunk, frozenset())


@lru_cache(maxsize=256)
def _tests_around_definitions(file: SourceFile) -> dict[Chunk, frozenset[str]]:
    found = {}
    tested: list[frozenset[str]] = [frozenset()]  # by the open conditions, at each depth
    for chunk in file.chunks:
        if chunk.directive in ("if", "ifdef", "ifndef", "elif"):
            outer = tested.pop() if chunk.directive == "elif" and len(tested) > 1 else tested[-1]
            tested.append(outer.union(filter(is_identifier, chunk.tokens())) - {"defined"})
        elif chunk.directive == "endif" and len(tested) > 1:
            tested.pop()
        elif chunk.directive == "define":
            found[chunk] = tested[-1]
    return found


def is_include_guard(stream: Stream, name: str) -> bool:
    macro = stream.macros.get(name)
    if macro is None or macro.chunk is None or macro.body not in ([], ["1"]):
        return False
    chunks = macro.chunk.file.chunks
    first = [chunk for chunk in chunks[:3] if chunk.directive != "pragma"]
    return (
        first[1:2] == [macro.chunk]
        and name in first[0].tokens()
        and chunks[-1].directive == "endif"
    )
