"""Kernels that stand in a host file's strings."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from clcheck.findings import Span
from clcheck.project.embedded.c import c_strings, without_strings
from clcheck.project.embedded.templates import fill, is_template
from clcheck.project.embedded.text import (
    Candidate,
    Lines,
    is_code,
    is_program,
    join,
    stringified_text,
    verbatim,
)
from clcheck.project.kernel_text import has_kernel, stringified_from, without_comments
from clcheck.project.paths import C_SUFFIXES
from clcheck.project.program import Source


class Embedded(NamedTuple):
    """One program's text in a host file."""

    source: Source
    span: Span  # its first line of code
    lines: frozenset[int]  # of the host file
    templated: bool = False  # it had placeholders, so it may not be what a driver will see
    partial: bool = False  # the host may add declarations that it needs
    problem: str = ""  # why it cannot be checked
    elsewhere: frozenset[str] = frozenset()  # the words of code in the file's other strings
    string: Candidate | None = None  # what it was made of
    computed: frozenset[int] = frozenset()  # the lines into which the host puts values
    sought: bool = True  # the user named its file, which was not just met under a folder
    followed: bool = False  # all the sources and options of its build are known


def embedded_kernels(
    path: str, host: str, strings: Iterable[Candidate], values: dict[str, str]
) -> list[Embedded]:
    """The programs among a host file's strings. `values` fill placeholders, by name."""
    strings = list(dict.fromkeys(strings))
    programs = [string for string in strings if is_program(string.text.value)]
    if not programs:
        return []
    # Code with no kernel in it is a preamble, which the host may join on in a way not seen here.
    texts = (string.text.value for string in strings)
    preambles = (text for text in texts if is_code(text) and not has_kernel(text))
    elsewhere = frozenset(re.findall(r"\w+", " ".join(preambles)))
    lines = Lines(host)
    found = [embed(path, lines, s, values)._replace(elsewhere=elsewhere) for s in programs]
    unique = {item.source: item for item in reversed(found)}.values()
    return sorted(unique, key=lambda item: (item.span, item.source.text))


def unreadable(host: str, problem: str, span: Span) -> list[Embedded]:
    """Stands for the kernels of a host file that could not be read, if it seems to have any."""
    unread = Embedded(Source(span.path), span, frozenset(), problem=problem)
    return [unread] if has_kernel(host) else []


def has_embedded_kernel(path: str, host: str) -> bool:
    """At a glance, for a file that may not be worth reading."""
    if not has_kernel(host):
        return False
    if path.lower().endswith(C_SUFFIXES):
        return any(is_program(string.text.value) for string in c_strings(host))
    return re.search(r"void\s[^;]{0,400}?\([^;]*\{", host) is not None


def template_file(path: str, text: str, values: dict[str, str]) -> Embedded | None:
    """A kernel file that the host fills in before it builds it; None for an ordinary one."""
    if not is_template(text):
        return None
    return embed(path, Lines(text), Candidate(verbatim(text, 0, len(text))), values)


def unwrap(path: str, host: str) -> Source:
    """The text of a file that is one string, there to be included by C++."""
    if (start := stringified_from(host)) is not None:
        text = stringified_text(host, start, without_strings(host).rindex(")"))
    else:
        text = join([string.text for string in c_strings(host)])
    return Source(path, text.value, Lines(host).anchors(text))


def is_kernel_source(host: str) -> bool:
    """Whether a file that is named like C or C++ is OpenCL C itself."""
    code = without_strings(host)
    return has_kernel(code) and not re.search(r"\w::\w|#\s*define\s+_*kernel\s*\n", code)


def embed(path: str, lines: Lines, string: Candidate, values: dict[str, str]) -> Embedded:
    filled = fill(string, values)
    text, problem = filled.text, filled.problem
    code = without_comments(text.value)
    partial = string.partial or filled.partial
    if code.count("{") > code.count("}"):
        partial = True  # the rest may be added elsewhere
    keyword = re.search(r"\w*(?:kernel|KERNEL)\w*(?=\s)", string.text.value)
    first = string.text.offsets[keyword.start() if keyword else 0]
    line, column = lines.at(max(first, 0))
    span = Span(path, line, column, line, column + (len(keyword[0]) if keyword else 0))
    anchors = lines.anchors(text)
    covered = frozenset(anchor.line for anchor in anchors)
    source = Source(path, text.value, anchors)
    starts = (string.text.offsets[start] for _, start, end in string.filled if start < end)
    computed = frozenset(lines.at(offset)[0] for offset in starts if offset >= 0)
    known = (source, span, covered, filled.templated, partial, problem)
    return Embedded(*known, string=string, computed=computed)
