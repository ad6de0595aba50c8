"""Findings as an editor's diagnostics, and their fixes as its code actions."""

import os
import re

from lsprotocol import types as lsp

from clcheck.engine.fixes import splice
from clcheck.findings import Edit, Finding, Note, Span
from clcheck.output import ci, wording
from clcheck.project.paths import HOST_SUFFIXES
from clcheck.project.policy import partly_read
from clcheck.server.checker import Checked
from clcheck.server.documents import Document, Documents
from clcheck.server.spelling import respelling

SOURCE = "clcheck"
_SEVERITIES = {
    "error": lsp.DiagnosticSeverity.Error,
    "warning": lsp.DiagnosticSeverity.Warning,
    "note": lsp.DiagnosticSeverity.Information,
}


def findings_in(document: Document, checked: Checked) -> list[Finding]:
    """A document's own findings, and those of other files that its author has to know of."""
    path, found = document.path, []
    is_source = any(source.path == path for p in checked.programs for source in p.sources)
    told: set[str] = set()
    for finding in checked.result.findings:
        if finding.span.path == path:
            found.append(finding)
            continue
        here = next((note.span for note in finding.notes if note.span.path == path), None)
        grave = finding.severity == "error" or finding.family == "setup"
        if not here and is_source and grave and finding.span.path not in told:
            told.add(finding.span.path)
            here = _include_of(finding.span.path, document)
        if here:
            message = f"in {finding.span.path}: {finding.message}"
            notes = (Note(finding.message, finding.span), *finding.notes)
            found.append(finding._replace(span=here, message=message, notes=notes))
    return found


def diagnostics(document: Document, checked: Checked, documents: Documents) -> list[lsp.Diagnostic]:
    found = [_diagnostic(f, document, documents) for f in findings_in(document, checked)]
    remarks = []
    # Where half-typed code stopped the analyses, its errors are enough.
    if document.path not in partly_read(checked.result.findings, checked.result):
        remarks += [gap for gap in ci.gaps(checked.result) if gap.span.path == document.path]
    if failure := checked.result.failure:
        remarks.append(ci.Unjudged("error", f"not checked: {failure}", Span(document.path)))
    for severity, message, span in remarks:
        where = document.range(_whole_line(document, span.line))
        found.append(lsp.Diagnostic(where, message, _SEVERITIES[severity], source=SOURCE))
    return found


def quick_fixes(
    document: Document, checked: Checked, documents: Documents, lines: range
) -> list[lsp.CodeAction]:
    """The fixes of the findings on some lines, and then the comments that would hide them."""
    fixes, comments = [], {}

    def action(title: str, edits: tuple[Edit, ...], finding: Finding) -> lsp.CodeAction:
        changes: dict[str, list[lsp.TextEdit]] = {}
        for edit in edits:
            target = documents.at(edit.span.path)
            change = lsp.TextEdit(target.range(edit.span), splice(target.text, edit).text)
            changes.setdefault(target.uri, []).append(change)
        mended = [_diagnostic(finding, document, documents)]
        change_set = lsp.WorkspaceEdit(changes=changes)
        return lsp.CodeAction(title, lsp.CodeActionKind.QuickFix, mended, edit=change_set)

    own = set(checked.result.findings)
    for finding in findings_in(document, checked):
        if finding.span.line >= lines.stop or finding.span.end_line < lines.start:
            continue
        if fix := finding.fix or respelling(finding, documents):
            is_risky = finding.fix is not None and not fix.safe
            title = fix.title[:1].upper() + fix.title[1:] + " (may change results)" * is_risky
            fixes.append(action(title, fix.edits, finding))
            fixes[-1].is_preferred = fix.safe
        if finding in own and (comment := _suppression(finding, document)):
            comments[comment] = action(f"Ignore {finding.rule} on this line", (comment,), finding)
    return [*fixes, *comments.values()]


def _diagnostic(finding: Finding, document: Document, documents: Documents) -> lsp.Diagnostic:
    unused = finding.rule.startswith("unused-") and finding.severity == "note"
    return lsp.Diagnostic(
        range=document.range(finding.span),
        message=wording.headline(finding) + (finding.help and f"\nhelp: {finding.help}"),
        severity=_SEVERITIES[finding.severity],
        code=finding.rule,
        source=SOURCE,
        tags=[lsp.DiagnosticTag.Unnecessary] if unused else None,
        related_information=[
            lsp.DiagnosticRelatedInformation(documents.location(note.span), note.message)
            for note in finding.notes
        ],
    )


def _suppression(finding: Finding, document: Document) -> Edit | None:
    """A comment on a line of its own, where one is sure to be a comment and to do some good."""
    number = finding.span.line
    in_host = document.path.lower().endswith(HOST_SUFFIXES) and document.path[-2:].lower() != ".h"
    hopeless = finding.family in ("syntax", "language") or finding.rule.endswith("-suppression")
    if in_host or hopeless or document.line(number - 1).rstrip().endswith("\\"):
        return None
    line = document.line(number)
    indent = line[: len(line) - len(line.lstrip())]
    start = Span(document.path, number, 1, number, 1)
    return Edit(start, f"{indent}// clcheck: ignore[{finding.rule}]\n")


def _include_of(path: str, document: Document) -> Span:
    """The line that includes a file; failing that the first include, or the first line."""
    name = os.path.basename(path)
    includes = [n for n, line in enumerate(document.lines, 1) if re.match(r"\s*#\s*include", line)]
    naming = [number for number in includes if name in document.line(number)]
    return _whole_line(document, [*naming, *includes, 1][0])


def _whole_line(document: Document, number: int) -> Span:
    return Span(document.path, number, 1, number, len(document.line(number)) + 1)
