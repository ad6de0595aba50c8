"""Whether a program, or its host, can switch a piece of code off.

Code inside `#ifdef USE_DOUBLE` is built only where somebody has decided that it can be, so it may
use what not every device has. An include guard decides nothing, and neither does a macro that the
source always sets, or a test of the language version or of some other extension.
"""

from clcheck.syntax.source import Chunk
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
    return any(not name.startswith(_STANDARD) for name in conditions(stream, position))


def tested_around(chunk: Chunk) -> set[str]:
    """The names in the conditions of its own file that enclose a directive."""
    open_conditions: list[list[Chunk]] = []
    for other in chunk.file.chunks:
        if other is chunk:
            break
        if other.directive in ("if", "ifdef", "ifndef"):
            open_conditions.append([other])
        elif other.directive == "elif" and open_conditions:
            open_conditions[-1].append(other)
        elif other.directive == "endif" and open_conditions:
            open_conditions.pop()
    tokens = {token for tests in open_conditions for test in tests for token in test.tokens()}
    return set(filter(is_identifier, tokens)) - {"defined"}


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
