"""The report's two kinds of listing: source with its findings, and logs that link to them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from markupsafe import Markup, escape

from clcheck.findings import Finding, Span
from clcheck.output.highlight import Mark, highlight
from clcheck.output.matrix import FINE, LEVELS
from clcheck.output.sources import CONTEXT, Sources
from clcheck.output.terminal import printable
from clcheck.result import Result

LOG_LIMIT = 200_000  # characters
_PLACE = re.compile(r":(\d{1,9}):(\d{1,9})")


class Line(NamedTuple):
    number: int
    anchor: str
    html: Markup
    findings: list[Finding]


class Hunk(NamedTuple):
    """Consecutive lines, with the findings that they are shown for."""

    lines: list[Line]
    reasons: list[Finding]


@dataclass
class File:
    path: str
    findings: list[Finding] = field(default_factory=list)
    hunks: list[Hunk] = field(default_factory=list)
    unplaced: list[Finding] = field(default_factory=list)  # whose line cannot be shown

    @property
    def reasons(self) -> list[Finding]:
        return self.unplaced + [finding for hunk in self.hunks for finding in hunk.reasons]


def level(findings: list[Finding]) -> int:
    return max((LEVELS[finding.severity] for finding in findings), default=FINE)


class Listings:
    def __init__(self, result: Result) -> None:
        self._numbers = {_key(finding): n for n, finding in enumerate(result.findings, 1)}
        self._line_anchors: dict[tuple[str, int], str] = {}
        marks: dict[str, dict[int, list[tuple[Mark, Finding]]]] = {}
        files: dict[str, File] = {}
        for finding in result.findings:
            own = [(note.span, "related") for note in finding.notes]
            for span, style in [*own, (finding.span, finding.severity)]:
                files.setdefault(span.path, File(span.path))
                on_line = marks.setdefault(span.path, {}).setdefault(span.line, [])
                on_line.append(((span, style), finding))
            files[finding.span.path].findings.append(finding)

        excerpts = Sources(result).excerpts()
        for path, file in files.items():
            lines = excerpts[path].lines if path in excerpts else {}
            file.unplaced = [f for f in file.findings if f.span.line not in lines]
            file.hunks = [self._hunk(path, run, marks[path]) for run in _runs(lines, marks[path])]
        shown = [file for file in files.values() if file.hunks or file.findings]
        self.files = sorted(shown, key=lambda f: (not f.findings, -level(f.findings), f.path))

    def anchor(self, finding: Finding) -> str:
        """Empty for a driver's finding that was suppressed."""
        number = self._numbers.get(_key(finding))
        return f"f{number}" if number else ""

    def line_anchor(self, span: Span) -> str:
        return self._line_anchors.get((span.path, span.line), "")

    def log(self, text: str, findings: tuple[Finding, ...] = ()) -> Markup:
        """A driver's log, in which each line that became a finding links to it."""
        lines = text[:LOG_LIMIT].replace("\r\n", "\n").strip("\n").split("\n")
        html: list[str] = [escape(printable(line)) for line in lines]
        for index, finding in _sayings(lines, filter(self.anchor, findings)).items():
            link = f'class="{finding.severity}" href="#{self.anchor(finding)}"'
            html[index] = f"<a {link}>{html[index]}</a>"
        if len(text) > LOG_LIMIT:
            html.append(f"… {len(text) - LOG_LIMIT:,} more characters are in the JSON result")
        return Markup("\n".join(html))

    def _hunk(
        self, path: str, lines: dict[int, str], marks: dict[int, list[tuple[Mark, Finding]]]
    ) -> Hunk:
        here = {number: marks[number] for number in lines if number in marks}
        drawn = {
            number: sorted((mark for mark, _ in own), key=lambda mark: LEVELS.get(mark[1], -1))
            for number, own in here.items()
        }
        shown = []
        for number, html in zip(lines, highlight(lines, drawn), strict=True):
            if number in here:
                self._line_anchors[path, number] = f"l{len(self._line_anchors) + 1}"
            findings = [f for (_, style), f in here.get(number, ()) if style != "related"]
            shown.append(Line(number, self._line_anchors.get((path, number), ""), html, findings))
        reasons = {_key(finding): finding for own in here.values() for _, finding in own}
        return Hunk(shown, list(reasons.values()))


def _key(finding: Finding) -> tuple[Span, str, str]:
    return finding.span, finding.rule, finding.message


def _runs(
    lines: dict[int, str], marked: dict[int, list[tuple[Mark, Finding]]]
) -> list[dict[int, str]]:
    """The known lines near marked ones, in runs without gaps."""
    near = {
        n for line in marked if line in lines for n in range(line - CONTEXT, line + CONTEXT + 1)
    }
    runs: list[dict[int, str]] = []
    for number in sorted(near & lines.keys()):
        if not runs or number - 1 not in runs[-1]:
            runs.append({})
        runs[-1][number] = lines[number]
    return [run for run in runs if not marked.keys().isdisjoint(run)]


def _sayings(lines: list[str], findings: Iterable[Finding]) -> dict[int, Finding]:
    """The finding that each line of a log became, by the line's index."""
    at_place: dict[tuple[int, int], dict[int, str]] = {}
    for index, line in enumerate(lines):
        if place := _PLACE.search(line):
            at_place.setdefault((int(place[1]), int(place[2])), {})[index] = line
    said: dict[int, Finding] = {}
    moved = []  # by concatenation, say, or given no place by the driver
    for finding in findings:
        here = _quoting(at_place.get(finding.span[1:3], {}), finding.message)
        said |= dict.fromkeys(here, finding)
        moved += [] if here else [finding]
    rest = {index: line for index, line in enumerate(lines) if index not in said}
    for finding in moved:
        for index in _quoting(rest, finding.message)[:1]:
            said[index] = finding
            del rest[index]
    return said


def _quoting(lines: dict[int, str], message: str) -> list[int]:
    """The lines that hold a driver's words, which our own may precede in a message."""
    words = message.partition("\n")[0]
    for text in filter(None, (words, words.partition(": ")[2], words[:40])):
        if found := [index for index, line in lines.items() if text in line]:
            return found
    return []
