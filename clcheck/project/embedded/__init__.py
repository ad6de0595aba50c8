"""Kernels that stand in a host file's strings."""

import re
from typing import NamedTuple

from clcheck.findings import Span
from clcheck.project.embedded.c import c_strings, without_strings
from clcheck.project.embedded.templates import fill, is_template
from clcheck.project.embedded.text import Candidate, Lines, is_program, join, verbatim
from clcheck.project.includes import has_kernel, without_comments
from clcheck.project.paths import PYTHON_SUFFIXES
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


def embedded_kernels(path: str, host: str, values: dict[str, str]) -> list[Embedded]:
    """The programs in a Python, C or C++ file. `values` fill placeholders, by name."""
    if "kernel" not in host and "KERNEL" not in host:
        return []
    if not path.lower().endswith(PYTHON_SUFFIXES):
        strings = c_strings(host)
    else:
        from clcheck.project.embedded.python import python_strings

        try:
            strings = python_strings(host)
        except (SyntaxError, RecursionError, MemoryError) as error:
            line = getattr(error, "lineno", None) or 1
            problem = f"the file cannot be read as Python ({getattr(error, 'msg', 'too deep')})"
            span = Span(path, line, 1, line, 1)
            unread = Embedded(Source(path), span, frozenset(), problem=problem)
            return [unread] if has_kernel(host) else []

    programs = [string for string in strings if is_program(string.text.value)]
    # Code with no kernel in it is a preamble, which the host may join on in a way not seen here.
    preambles = (
        text
        for text in (string.text.value for string in strings)
        if re.search(r"#\s*(?:define|include)\s|\btypedef\s|[;}]\s*\Z", text)
        and not has_kernel(text)
    )
    elsewhere = frozenset(re.findall(r"\w+", " ".join(preambles)))
    lines = Lines(host)
    found = [_embed(path, lines, s, values)._replace(elsewhere=elsewhere) for s in programs]
    return sorted({item.source: item for item in found}.values(), key=lambda item: item.span)


def template_file(path: str, text: str, values: dict[str, str]) -> Embedded | None:
    """A kernel file that the host fills in before it builds it; None for an ordinary one."""
    if not is_template(text):
        return None
    return _embed(path, Lines(text), Candidate(verbatim(text, 0, len(text))), values)


def unwrap(path: str, host: str) -> Source:
    """The text of a file that is one string, there to be included by C++."""
    text = join([string.text for string in c_strings(host)])
    return Source(path, text.value, Lines(host).anchors(text))


def is_kernel_source(host: str) -> bool:
    """Whether a file that is named like C or C++ is OpenCL C itself."""
    return has_kernel(without_strings(host))


def _embed(path: str, lines: Lines, string: Candidate, values: dict[str, str]) -> Embedded:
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
    return Embedded(source, span, covered, filled.templated, partial, problem)
