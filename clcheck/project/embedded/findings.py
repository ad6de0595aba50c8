"""Findings on embedded kernels, put right for the reader of the host file."""

import re
from collections.abc import Callable

from clcheck.catalogue import finding
from clcheck.findings import Finding, Fix, Note
from clcheck.project.embedded import Embedded
from clcheck.project.program import PLACEHOLDER

_UNDECLARED = ("undeclared-name", "undefined-macro", "undefined-function")
_SPECIAL = "\"'\\%{}$\n"  # to some host's string or template


def translate(
    findings: list[Finding], kernels: list[Embedded], text_of: Callable[[str], str]
) -> tuple[list[Finding], list[Finding]]:
    """The findings that hold, and one for each kernel that turned out not to be understood."""
    by_line: dict[tuple[str, int], list[Embedded]] = {}
    for kernel in kernels:
        for line in kernel.lines:
            by_line.setdefault((kernel.span.path, line), []).append(kernel)

    skipped = {k.span: _skipped(k, k.problem) for k in kernels if k.problem}
    for item in findings:
        for kernel in by_line.get(item.span[:2], ()):
            if kernel.span not in skipped and (reason := _excuse(kernel, item)):
                note = Note(item.message, item.span)
                skipped[kernel.span] = _skipped(kernel, reason, note)

    hosts = {path: re.split(r"\r\n?|\n", text_of(path)) for path in {k.span.path for k in kernels}}
    kept = []
    for item in findings:
        around = by_line.get(item.span[:2])
        if not around or any(kernel.span not in skipped for kernel in around):
            computed = any(item.span.line in kernel.computed for kernel in around or ())
            fix = item.fix if item.fix and not computed and _can_write(item.fix, hosts) else None
            kept.append(item._replace(fix=fix))
    return kept, list(skipped.values())


def _excuse(kernel: Embedded, item: Finding) -> str:
    """Why an error may be clcheck's misreading of the host, rather than a fault; else empty."""
    if item.family not in ("syntax", "language", "build") and item.rule not in _UNDECLARED:
        return ""
    # Before a statement, a placeholder for more statements reads as the type of a declaration.
    misread = item.family == "syntax" or item.rule == "redefinition" or PLACEHOLDER in item.message
    # `${T}(x)` is wrong for every type that the placeholder may stand for.
    if kernel.templated and misread and "is used as a type" not in item.message:
        return "with its placeholders as unknown values, the template is not OpenCL C"
    name = re.search(r"[`'](\w+)", item.message)
    unknown = item.rule in _UNDECLARED or "undeclared" in item.message
    if unknown and name and name[1] in kernel.elsewhere:
        return f"it needs `{name[1]}` from another string, and how the host joins them is not seen"
    # An unknown type with no similar name is probably no typo: hosts often prepend a typedef.
    if item.message.startswith("there is no type") and "-D" in item.help:
        return "it needs a type that the host adds as it runs"
    if kernel.partial and (unknown or item.family == "syntax" or item.rule == "build-error"):
        return "it needs code that the host adds as it runs"
    lacks_definition = item.rule in ("undefined-macro", "error-directive", "missing-include")
    lacks_definition = lacks_definition or (unknown and item.message.startswith("there is no"))
    if lacks_definition and not (kernel.sought or kernel.followed):
        return "it needs a definition, and how the host builds it is not seen in full"
    return ""


def _skipped(kernel: Embedded, reason: str, *notes: Note) -> Finding:
    skipped = finding(
        "skipped-template",
        kernel.span,
        f"this kernel was skipped: {reason}",
        "give `placeholders` or `prepend` in the configuration, or pass the finished source "
        "to `clcheck.lint()` in a test",
        notes,
    )
    return skipped if kernel.sought else skipped._replace(severity="note")


def _can_write(fix: Fix, hosts: dict[str, list[str]]) -> bool:
    """Whether a fix leaves the host's strings and placeholders whole."""
    for (path, line, column, end_line, end_column), new in fix.edits:
        if path in hosts:
            old = hosts[path][line - 1][column - 1 : end_column - 1]
            if line != end_line or set(old + new) & set(_SPECIAL):
                return False
    return True
