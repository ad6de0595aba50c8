"""The source that the report shows, with each finding under its line."""

from dataclasses import dataclass, field
from typing import NamedTuple

from markupsafe import Markup

from clcheck.findings import Finding, Note, Span
from clcheck.output.highlight import Mark, highlight
from clcheck.output.matrix import LEVELS, level
from clcheck.output.sources import CONTEXT, Sources
from clcheck.result import Result


class Line(NamedTuple):
    number: int
    anchors: list[str]  # links to a finding or to one of its notes land on its line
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


class Listings:
    def __init__(self, result: Result) -> None:
        self._numbers = {_key(finding): n for n, finding in enumerate(result.findings, 1)}
        self._merged = {_key(finding): finding for finding in result.findings}
        self._anchors: dict[tuple[str, int], list[str]] = {}
        marks: dict[str, dict[int, list[tuple[Mark, Finding]]]] = {}
        files: dict[str, File] = {}
        for finding in result.findings:
            own = [(note.span, "related") for note in finding.notes]
            for span, style in [*own, (finding.span, finding.severity)]:
                files.setdefault(span.path, File(span.path))
                on_line = marks.setdefault(span.path, {}).setdefault(span.line, [])
                on_line.append(((span, style), finding))
            files[finding.span.path].findings.append(finding)

        self._excerpts = excerpts = Sources(result).excerpts()
        for finding in result.findings:
            places = [(finding.span, self.anchor(finding))]
            places += [(n.span, self.note_anchor(finding, n)) for n in finding.notes]
            for span, anchor in dict.fromkeys(places):
                self._anchors.setdefault(span[:2], []).append(anchor)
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

    def note_anchor(self, finding: Finding, note: Note) -> str:
        """Empty if the note's line cannot be shown."""
        excerpt = self._excerpts.get(note.span.path)
        merged = self._merged[_key(finding)]  # a build has its own copy, with its driver's notes
        spans = [known.span for known in merged.notes]
        if excerpt and note.span.line in excerpt.lines and note.span in spans:
            return f"{self.anchor(finding)}-{spans.index(note.span) + 1}"
        return ""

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
            findings = [f for (_, style), f in here.get(number, ()) if style != "related"]
            shown.append(Line(number, self._anchors.get((path, number), []), html, findings))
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
