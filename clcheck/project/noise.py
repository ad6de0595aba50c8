"""Leaves out of a run's findings what nobody would act on, or what another finding has said."""

import os
import re
from collections.abc import Callable

from clcheck.findings import SEVERITIES, Finding, Fix, Note, Span, merge
from clcheck.project.paths import is_kernel_path
from clcheck.result import Result

# Rules whose findings in one file have one cause and one remedy.
_HABITS = (
    "double-literal",
    "fast-math-test",
    "guessed-condition",
    "inline-without-static",
    "null-before-2-0",
    "typedef-redefinition",
    "unchecked-kernel",
)
_MOST_NOTES = 12


def without_foreign_warnings(
    findings: list[Finding], result: Result, owns: Callable[[str], bool]
) -> list[Finding]:
    """In somebody else's header only errors count, and what a note ties to the user's code."""
    if all(item.severity == "error" for item in findings):
        return findings
    headers = {path for program in result.programs for path in program.files[1:]}
    headers -= {path for program in result.programs for path in program.files[:1]}

    def is_foreign(path: str) -> bool:
        return path in headers and not owns(path)

    return [
        item
        for item in findings
        if item.severity == "error"
        or not is_foreign(item.span.path)
        or not all(is_foreign(note.span.path) for note in item.notes)
    ]


def without_checked_kernels(
    findings: list[Finding], result: Result, *, some_variants: bool
) -> list[Finding]:
    """An `#if` may hide a kernel from one program, and show it to another or to another variant."""
    if not any(item.rule == "unchecked-kernel" for item in findings):
        return findings
    checked = {(kernel.path, kernel.line) for kernel in result.kernels}
    idle = {item.span.path for item in findings if item.rule == "unchecked-file"}
    return [
        item
        for item in findings
        if item.rule != "unchecked-kernel"
        or not (some_variants or item.span.path in idle or item.span[:2] in checked)
    ]


def without_generated_copies(findings: list[Finding], hosts: set[str]) -> list[Finding]:
    """A script may turn `scan.cl` into a string in `scan_kernels.h`, which is not to be edited."""

    def claim(item: Finding) -> tuple[str, str]:
        # The script may drop spaces, and then long code is cut short at another place.
        return item.rule, re.sub(r"`[^`]*\.\.\.`|\s", "", item.message)

    def stem(item: Finding) -> str:
        return os.path.basename(item.span.path).partition(".")[0]

    originals: dict[tuple[str, str], set[str]] = {}
    for item in findings:
        if is_kernel_path(item.span.path):
            originals.setdefault(claim(item), set()).add(stem(item))
    return [
        item
        for item in findings
        if item.span.path not in hosts
        or not stem(item).startswith(tuple(originals.get(claim(item), ())))
    ]


def once_for_each_file(findings: list[Finding]) -> list[Finding]:
    """Merge a file's findings of each rule in `_HABITS` into one, with a note for each other."""
    by_file: dict[tuple[str, str], list[Finding]] = {}
    for item in merge([item for item in findings if item.rule in _HABITS]):
        by_file.setdefault((item.rule, item.span.path), []).append(item)
    others = [item for item in findings if item.rule not in _HABITS]
    return _once_for_each_macro_use(others) + [_joined(habit) for habit in by_file.values()]


def _once_for_each_macro_use(findings: list[Finding]) -> list[Finding]:
    """One use of a macro may name a hundred things that are not declared, for one reason."""
    by_place: dict[Span, list[Finding]] = {}
    for item in merge([item for item in findings if item.rule == "undeclared-name"]):
        by_place.setdefault(item.span, []).append(item)
    kept = [item for item in findings if item.rule != "undeclared-name"]
    for first, *rest in by_place.values():
        more = f"; likewise {len(rest)} more here" * bool(rest)
        kept.append(first._replace(message=first.message + more))
    return kept


def _joined(habit: list[Finding]) -> Finding:
    first = min(habit, key=lambda item: SEVERITIES.index(item.severity))
    lines = {item.span.line: item for item in habit if item.span.line != first.span.line}
    more = f"; likewise in {len(lines)} more place{'s' * (len(lines) > 1)} in this file" * bool(
        lines
    )
    notes = [Note("and here", item.span) for item in lines.values()][:_MOST_NOTES]
    fix, fixes = first.fix, [item.fix for item in habit if item.fix]
    if fixes:
        edits = tuple(dict.fromkeys(edit for each in fixes for edit in each.edits))
        fix = Fix(fixes[0].title, edits, all(each.safe for each in fixes))
    alike = [
        item._replace(message=first.message + more, span=first.span) for item in (first, *habit)
    ]
    (whole,) = merge(alike)  # which gathers their variants and targets
    return whole._replace(notes=(*first.notes, *notes), fix=fix)
