"""Workflow commands, which GitHub Actions shows as annotations on the changed lines."""

from clcheck.findings import Span
from clcheck.output import ci, wording
from clcheck.output.terminal import printable, printable_lines
from clcheck.result import Result

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}


def render(result: Result) -> str:
    repository = ci.Repository()

    def annotate(severity: str, title: str, span: Span, message: str) -> str:
        properties: dict[str, object] = {"title": title, "file": repository.path(span.path)}
        properties |= {"line": span.line, "endLine": max(span.end_line, span.line)}
        if span.end_line <= span.line:  # GitHub drops an annotation with columns on several lines
            properties |= {"col": span.column, "endColumn": max(span.end_column - 1, span.column)}
        listed = ",".join(f"{key}={_property(str(value))}" for key, value in properties.items())
        # The job's log shows the message alone, so it has the place too.
        text = _data(f"{printable(wording.place(span))}: {message}")
        return f"::{_COMMANDS[severity]} {listed}::{text}"

    lines = [
        annotate(finding.severity, f"clcheck ({finding.rule})", finding.span, ci.full_text(finding))
        for finding in result.findings
    ]
    lines += [annotate(gap.severity, "clcheck", gap.span, gap.message) for gap in ci.gaps(result)]
    if result.failure:
        lines.append(f"::error title=clcheck::{_data(result.failure)}")
    return "".join(f"{line}\n" for line in [*lines, *wording.summary(result)])


def _data(text: str) -> str:
    return "%0A".join(printable_lines(text.replace("%", "%25")))


def _property(text: str) -> str:
    return _data(text.replace("\r", "\n")).replace(":", "%3A").replace(",", "%2C")
