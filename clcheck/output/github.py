"""Workflow commands, which GitHub Actions shows as annotations on the changed lines."""

from collections import Counter

from clcheck.findings import SEVERITIES, Span
from clcheck.output import ci, wording
from clcheck.output.terminal import printable, printable_lines
from clcheck.result import Result

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
MOST_SHOWN = 10  # of each level, in one step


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

    annotations = [
        (finding.severity, f"clcheck ({finding.rule})", finding.span, ci.full_text(finding))
        for finding in sorted(result.findings, key=ci.gravity)
    ]
    annotations += [(gap.severity, "clcheck", gap.span, gap.message) for gap in ci.gaps(result)]
    lines = [f"::error title=clcheck::{_data(result.failure)}"] if result.failure else []
    levels = Counter(annotation[0] for annotation in annotations) + Counter(error=len(lines))
    if max(levels.values(), default=0) > MOST_SHOWN:
        levels["note"] += 1  # this one
        lines.append(f"::notice title=clcheck::{_cut(levels)}")
    lines += [annotate(*annotation) for annotation in annotations]
    return "".join(f"{line}\n" for line in [*lines, *wording.summary(result)])


def _cut(levels: Counter[str]) -> str:
    over = [level for level in SEVERITIES if levels[level] > MOST_SHOWN]
    cut = wording.join([wording.count(levels[level] - MOST_SHOWN, level) for level in over])
    return (
        f"GitHub shows only the first {MOST_SHOWN} annotations of each level, and leaves out "
        f"{cut}. The step's log has them all."
    )


def _data(text: str) -> str:
    return "%0A".join(printable_lines(text.replace("%", "%25")))


def _property(text: str) -> str:
    return _data(text.replace("\r", "\n")).replace(":", "%3A").replace(",", "%2C")
