"""GitLab's Code Quality report."""

from hashlib import sha256

from clcheck.findings import Span
from clcheck.output import ci, wording
from clcheck.output.stored import dump_list
from clcheck.result import Result

_SEVERITIES = {"error": "critical", "warning": "major", "note": "info"}


def render(result: Result) -> str:
    repository = ci.Repository()

    def issue(name: str, severity: str, text: str, span: Span, fingerprint: str) -> object:
        lines = {"begin": span.line, "end": max(span.end_line, span.line)}
        return {
            "check_name": name,
            "description": text,
            "severity": _SEVERITIES[severity],
            "fingerprint": fingerprint,
            "location": {"path": repository.path(span.path), "lines": lines},
        }

    issues = []
    for finding, mark in zip(result.findings, ci.fingerprints(result, repository), strict=True):
        text = "; ".join(filter(None, (wording.headline(finding), finding.help)))
        issues.append(issue(finding.rule, finding.severity, text, finding.span, mark))
    for gap in ci.gaps(result):
        key = f"{repository.path(gap.span.path)}\0{gap.message}".encode(errors="replace")
        mark = sha256(key).hexdigest()[:32]
        issues.append(issue("not-judged", gap.severity, gap.message, gap.span, mark))
    return dump_list(issues) + "\n"
