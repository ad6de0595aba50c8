"""Hosts in Rust, Java, C# and Go. Their strings are read, and their calls are not."""

import os
import re
from collections.abc import Iterator

from clcheck.host.mentions import files_in, functions_in, macros_in
from clcheck.host.model import HostFile, Load
from clcheck.project.embedded.templates import settle
from clcheck.project.embedded.text import (
    Candidate,
    Text,
    hole,
    is_code,
    join,
    unescape,
    verbatim,
)
from clcheck.sources import COMMENT

_PASSED_OVER = COMMENT + r"|'(?:\\.[^'\n]{0,9}|[^'\\\n])'"
_PLAIN = r'"(?P<plain>(?:\\(?s:.)|[^"\\])*+)"'
# The group `raw` has no escapes, `quoted` has only `""`, and `prefix` may ask for interpolation.
_LITERALS = {
    ".rs": rf'\b[bc]?r(?P<fence>#*)"(?P<raw>(?s:.*?))"(?P=fence)|{_PLAIN}',
    ".java": rf'"""(?P<block>(?:\\(?s:.)|(?!""")(?s:.))*+)"""|{_PLAIN}',
    ".go": rf"`(?P<raw>[^`]*)`|{_PLAIN}",
    ".cs": r'(?P<prefix>\$*)(?:(?P<fence>"{3,})(?P<raw>(?s:.*?))(?P=fence)'
    rf'|@(?P<after>\$?)"(?P<quoted>(?:""|[^"])*+)"|{_PLAIN})',
}
_OPERAND = r"[\w.:]+(?:\((?:[^;()]|\([^;()]*\))*\))?"
_FORMATTED = {
    r"\b(?:format|formatdoc|write|writeln)!\s*\((?:[\w& ]+,)?\s*\Z|\.Format\s*\(\s*\Z": "{",
    r"\.(?:format|Sprintf)\s*\(\s*\Z": "%",
}


def read(path: str, text: str, load: Load) -> HostFile:
    strings = list(_strings(text, _LITERALS[os.path.splitext(path)[1].lower()]))
    values = [string.text.value for string in strings]
    code = tuple(string for string in strings if is_code(string.text.value))
    return HostFile(
        path,
        macros=macros_in(values),
        files=files_in(values),
        strings=code,
        functions=functions_in(values),
    )


def _strings(host: str, literal: str) -> Iterator[Candidate]:
    """Literals that `+` joins are one string, and so are those of Rust's `concat!`."""
    named: dict[str, Text] = {}
    pieces: list[Text] = []
    before, gap, done, gap_start = "", "", 0, 0
    for match in re.finditer(f"(?P<other>{_PASSED_OVER})|{literal}", host):
        gap += host[done : match.start()]
        done = match.end()
        if match["other"]:
            continue
        operands = re.fullmatch(rf"\+(?:\s*({_OPERAND})\s*\+)?", gap.strip()[:400])
        if pieces and operands:
            if operands[1]:
                pieces.append(named.get(operands[1]) or hole(operands[1], gap_start, match.start()))
        elif not (pieces and gap.strip() == "," and re.search(r"concat!\s*\(\s*\Z", before)):
            yield from _finish(pieces, before, gap, named)
            before, pieces = gap[-200:], []
        pieces.append(_value(host, match))
        gap, gap_start = "", done
    yield from _finish(pieces, before, gap + host[done:], named)


def _finish(
    pieces: list[Text], before: str, after: str, named: dict[str, Text]
) -> Iterator[Candidate]:
    if not pieces:
        return
    first = re.search(r"=\s*(\w+)\s*\+\s*\Z", before)
    if first and first[1] in named:
        pieces, before = [named[first[1]], *pieces], before[: first.start() + 1]
    styles = {style for call, style in _FORMATTED.items() if re.search(call, before)}
    styles |= {"%"} if after.startswith(".formatted") else set()
    partial = before.rstrip().endswith(("+", "+=")) or after.lstrip().startswith("+")
    string = Candidate(join(pieces), frozenset(styles), partial=partial)
    if (name := re.search(r"(\w+)\s*(?::[^=;]*)?=\s*\Z", before)) and not partial:
        named[name[1]] = string.text
    yield string


def _value(host: str, match: re.Match[str]) -> Text:
    groups = match.groupdict()
    kind = next(k for k in ("raw", "quoted", "block", "plain") if groups.get(k) is not None)
    text = verbatim(host, *match.span(kind))
    if kind == "quoted":
        text = text.with_each('""', lambda _: '"')
    elif kind != "raw":
        text = unescape(text, python=True)
    if "$" in (groups.get("prefix"), groups.get("after")):
        return settle(Candidate(text, frozenset("{")))
    return text
