"""SARIF 2.1.0, as GitHub's code scanning and editors' viewers read it."""

import os
import re
from typing import Any
from urllib.parse import quote

from clcheck import __version__
from clcheck.catalogue import page, rule_names
from clcheck.findings import Edit, Finding, Span
from clcheck.output import ci, wording
from clcheck.output.stored import dump
from clcheck.result import Result

SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
DESCRIPTION_LIMIT = 1024  # GitHub's
MOST_RESULTS = 25_000  # GitHub refuses a file that has more

Json = dict[str, Any]


def render(result: Result) -> str:
    repository = ci.Repository()
    examples = {finding.rule: finding for finding in result.findings}
    index = {name: number for number, name in enumerate(sorted(examples))}
    marked = zip(result.findings, ci.fingerprints(result, repository), strict=True)
    kept = sorted(marked, key=lambda pair: ci.gravity(pair[0]))[:MOST_RESULTS]
    notifications = [
        {
            "level": gap.severity,
            "message": _message(gap.message),
            "locations": [_location(gap.span, repository)],
        }
        for gap in ci.gaps(result)
    ]
    if result.failure:
        notifications.append({"level": "error", "message": _message(result.failure)})
    if said := what_is_cut(result):
        notifications.append({"level": "warning", "message": _message(said)})
    run = {
        "tool": {
            "driver": {
                "name": "clcheck",
                "version": __version__,
                "rules": [_rule(examples[name]) for name in index],
            }
        },
        "invocations": [
            {"executionSuccessful": not result.failure, "toolExecutionNotifications": notifications}
        ],
        "columnKind": "unicodeCodePoints",
        "results": [
            _result(finding, index[finding.rule], fingerprint, repository)
            for finding, fingerprint in kept
        ],
    }
    return dump({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"


def what_is_cut(result: Result) -> str:
    """A sentence on the findings for which the file has no room, or nothing."""
    if len(result.findings) <= MOST_RESULTS:
        return ""
    cut = sorted(result.findings, key=ci.gravity)[MOST_RESULTS:]
    return (
        f"GitHub takes at most {MOST_RESULTS:,} results, so the SARIF has the gravest and leaves "
        f"out {wording.join(wording.severity_counts(cut))}; --format json has them all"
    )


def _rule(example: Finding) -> Json:
    name = example.rule
    summary, text, severity = name, name, example.severity
    if name in rule_names():  # a stored result may name the rule of another release
        _, _, severity, _, summary, text = page(name)
    return {
        "id": name,
        "name": name.title().replace("-", ""),
        "shortDescription": {"text": summary[:DESCRIPTION_LIMIT]},
        "fullDescription": {"text": summary[:DESCRIPTION_LIMIT]},
        "help": {"text": text, "markdown": text},
        "defaultConfiguration": {"level": severity},
        "properties": {"tags": [example.family]},
    }


def _result(finding: Finding, rule: int, fingerprint: str, repository: ci.Repository) -> Json:
    message = _message(wording.headline(finding))
    # GitHub shows a related location only where the message links to it.
    for number, note in enumerate(finding.notes, 1):
        label = re.sub(r"[\[\]\\]", r"\\\g<0>", _braces(note.message))
        message["text"] += f"\n[{label}]({number})"
    if finding.help:
        message["text"] += "\n" + _message(f"help: {finding.help}")["text"]
    entry: Json = {
        "ruleId": finding.rule,
        "ruleIndex": rule,
        "level": finding.severity,
        "message": message,
        "locations": [_location(finding.span, repository)],
        "partialFingerprints": {"clcheck/v1": fingerprint},
    }
    if finding.notes:
        entry["relatedLocations"] = [
            {"id": number, "message": _message(note.message), **_location(note.span, repository)}
            for number, note in enumerate(finding.notes, 1)
        ]
    if (fix := finding.fix) and fix.edits:
        paths = dict.fromkeys(edit.span.path for edit in fix.edits)
        changes = [_change(path, fix.edits, repository) for path in paths]
        about = {"description": _message(fix.title), "properties": {"safe": fix.safe}}
        entry["fixes"] = [{**about, "artifactChanges": changes}]
    return entry


def _change(path: str, edits: tuple[Edit, ...], repository: ci.Repository) -> Json:
    replacements = [
        {"deletedRegion": _region(edit.span), "insertedContent": {"text": edit.text}}
        for edit in edits
        if edit.span.path == path
    ]
    return {"artifactLocation": _artifact(path, repository), "replacements": replacements}


def _location(span: Span, repository: ci.Repository) -> Json:
    artifact = _artifact(span.path, repository)
    return {"physicalLocation": {"artifactLocation": artifact, "region": _region(span)}}


def _artifact(path: str, repository: ci.Repository) -> Json:
    path = repository.path(path)
    if os.path.isabs(path):
        return {"uri": "file:///" + quote(path.lstrip("/"), safe="/:", errors="surrogateescape")}
    return {"uri": quote(path, errors="surrogateescape"), "uriBaseId": "%SRCROOT%"}


def _region(span: Span) -> Json:
    start = (max(span.line, 1), max(span.column, 1))
    end = max(start, (span.end_line, max(span.end_column, 1)))
    return {"startLine": start[0], "startColumn": start[1], "endLine": end[0], "endColumn": end[1]}


def _message(text: str) -> Json:
    """Plain text, in which `table[i](1)` must not become a link."""
    if "](" in text:
        text = re.sub(r"[\[\]]", r"\\\g<0>", text)
    return {"text": _braces(text)}


def _braces(text: str) -> str:
    """SARIF takes a single brace for the start or end of a placeholder."""
    return text.replace("{", "{{").replace("}", "}}")
