"""The string literals of a C or C++ file, at a glance. `clcheck.host.c` follows how they join."""

import re
from collections.abc import Iterator

from clcheck.project.embedded.text import (
    Candidate,
    Text,
    join,
    stringified_text,
    unescape,
    verbatim,
)
from clcheck.project.kernel_text import has_kernel
from clcheck.sources import COMMENT

_TOKEN = (
    r"""(?=[/"'RuUL])(?:"""  # spares the search from trying each alternative at each character
    rf"{COMMENT}"
    r'|(?:\b(?:u8|[uUL]))?(?:R"(?P<fence>[^\s()\\]{0,16})\((?P<raw>(?s:.*?))\)(?P=fence)"'
    r'|"(?P<plain>(?:\\(?:\r\n|(?s:.))|[^"\\\n])*+)")(?:sv?\b)?'
    r"|(?<!\w)'(?:\\.|[^'\\\n]){1,8}')"
)


def c_strings(host: str) -> list[Candidate]:
    """Literals that stand side by side are one string. So is what a macro stringifies."""
    rows: list[tuple[int, int, list[Text]]] = []
    bare = without_strings(host)
    for match in re.finditer(_TOKEN, host):
        if match["raw"] is not None:
            piece = verbatim(host, *match.span("raw"))
        elif match["plain"] is not None:
            piece = unescape(verbatim(host, *match.span("plain")), python=False)
        else:
            continue
        is_adjacent = rows and not bare[rows[-1][1] : match.start()].strip(" \t\r\n\\")
        start, _, pieces = rows.pop() if is_adjacent else (match.start(), 0, [])
        pieces.append(piece)
        rows.append((start, match.end(), pieces))
    found = [Candidate(join(row), partial=_is_part(bare, start, end)) for start, end, row in rows]
    return found + [
        Candidate(stringified_text(host, *at), partial=True) for _, at in stringified(bare)
    ]


def _is_part(bare: str, start: int, end: int) -> bool:
    """Whether more may be joined on: it is not all of an initializer, an argument or a macro."""
    before, after = bare[max(start - 200, 0) : start], bare[end : end + 200]
    is_first = re.search(r"(?:[^+]=|\(|\breturn|#\s*define\s+\w+|\A)[\s\\]*\Z", before)
    return not is_first or after.lstrip().startswith(("+", "<<", ","))


def stringified(bare: str) -> Iterator[tuple[str, tuple[int, int]]]:
    """A kernel inside the parentheses of a call can only be a macro's argument, made a string.

    Gives the macro's name, and where the argument is. `bare` has no comments and strings.
    """
    depth, start, name = 0, 0, ""
    for match in re.finditer(r"\b(\w++)\s*\(|[()]", bare) if has_kernel(bare) else ():
        if match[0] != ")":
            start, name = (start, name) if depth else (match.end(), match[1])
            depth += 1
        elif (
            depth and not (depth := depth - 1) and name and has_kernel(bare[start : match.start()])
        ):
            yield name, (start, match.start())


def without_strings(host: str) -> str:
    """Spaces stand in place of comments and literals."""
    return re.sub(_TOKEN, lambda match: " " * len(match[0]), host)


def without_host_comments(host: str) -> str:
    """What only looks like a comment, inside a string, stays."""
    return re.sub(_TOKEN, lambda match: " " if match[0][0] == "/" else match[0], host)


def mask_raw_strings(host: str) -> str:
    """Each raw string as a plain one of the same length, which a reader of C can pass over."""

    def mask(match: re.Match[str]) -> str:
        return match[0] if match["raw"] is None else '"'.ljust(len(match[0]) - 1) + '"'

    return re.sub(_TOKEN, mask, host) if re.search(r'R"[^\s()\\"]{0,16}\(', host) else host
