"""From the strings that a host builds to the sources of programs."""

import re
from itertools import groupby

from clcheck.host.c.session import CHostState
from clcheck.host.c.source import HostSource
from clcheck.host.c.strings import Hole, Included, Part, String, Written, joined, value_of
from clcheck.host.model import Piece, SourceFile
from clcheck.project.embedded.c import c_strings
from clcheck.project.embedded.text import IN_STEP, Candidate, Text, at, hole, is_code, join
from clcheck.project.kernel_text import has_kernel

_DIRECTIVE = re.compile(r"\s*#\s*(?:if|el|endif|define|undef|pragma|include)")


def pieces_of(sources: String, main: HostSource) -> tuple[Piece, ...]:
    pieces: list[Piece] = []
    for is_file, group in groupby(sources.parts, key=lambda part: isinstance(part, Included)):
        parts = list(group)
        if is_file:
            pieces += (SourceFile(part.name) for part in parts if isinstance(part, Included))
        elif any(value_of(part).strip() for part in parts):
            candidate = candidate_of(parts, main)
            has_code = candidate and re.search(r"[;{}#]", candidate.text.value)
            pieces.append(candidate if has_code else None)
    return tuple(pieces)


def candidate_of(parts: list[Part], main: HostSource) -> Candidate | None:
    """Text from other files, and what the host computes, take the place of the text beside it."""
    written = [part for part in parts if isinstance(part, Written)]
    if not written:
        return None
    homes = [part.source for part in written if "kernel" in part.value.lower()] or [
        p.source for p in written
    ]
    home = main if main in homes else homes[0]
    place = next(part.start for part in written if part.source is home)
    is_stringified = any(part.kind == "stringified" for part in written)
    texts: list[Text] = []
    for part in parts:
        if isinstance(part, Written) and part.source is home:
            text, place = part.text(), part.end
            if is_stringified and part.kind == "plain" and _DIRECTIVE.match(text.value):
                # Stringifying drops line breaks, so such a host puts them back as it runs.
                text = join(
                    [at("\n", part.start, part.start + 1), text, at("\n", place, place + 1)]
                )
        elif isinstance(part, Hole) and part.source is home:
            text = hole(part.name, *home.original(part.start, max(part.end, part.start + 1)))
        elif isinstance(part, Hole | Included):
            text = hole(part.name, place, place + 1)
        else:
            value = value_of(part)
            text = Text(value, (place, *[IN_STEP] * (len(value) - 1))[: len(value)])
        texts.append(text)
    partial = any(part.kind == "expanded" for part in written)  # it is read as it is written
    return Candidate(join(texts), partial=partial, path="" if home is main else home.path)


def loose_strings(session: CHostState) -> tuple[Candidate, ...]:
    """The OpenCL C in the file that no program is seen to be made of, so that none is dropped."""
    main = session.main
    if "kernel" not in main.text and "KERNEL" not in main.text:
        return ()
    taken = {part for program in session.programs for part in program.sources.parts}
    found = []
    # A literal belongs to the longest string that it is seen to be part of.
    lists = {joined(*lines): lines for lines in session.lists if _are_lines(lines)}
    for string in sorted(lists | session.strings, key=lambda string: -len(string.parts)):
        if any(isinstance(it, Hole) and _is_console(it.name) for it in string.parts[:1]):
            continue  # it is printed, and not built
        own = [part for part in string.parts if isinstance(part, Written) and part.source is main]
        new = [part for part in own if part not in taken]
        if new and has_kernel("".join(map(value_of, string.parts if new == own else new))):
            taken.update(own)
            if candidate := candidate_of(list(string.parts), main):
                are_lines = all(line.value.endswith("\n") for line in lists.get(string, [])[:-1])
                found.append(candidate._replace(partial=candidate.partial or not are_lines))
    if found or has_kernel(main.text):
        parts = (part for part in taken if isinstance(part, Written) and part.source is main)
        covered = {offset for part in parts for offset in range(part.start, part.end)}
        rest = (string for string in c_strings(main.text) if not string.is_mostly_in(covered))
        found += (string for string in rest if is_code(string.text.value))
    return tuple(found)


def _is_console(name: str) -> bool:
    return name.removeprefix("std::") in ("cout", "cerr", "clog")


def _are_lines(strings: list[String]) -> bool:
    """An array may also hold whole programs, or versions of one to choose from."""
    texts = [string.value for string in strings]
    names = [
        name
        for text in texts
        if has_kernel(text)
        for name in set(re.findall(r"void\s+(\w+)\s*\(", text))
    ]
    return len(set(names)) == len(names)
