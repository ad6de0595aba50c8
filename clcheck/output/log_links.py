"""A driver's log as HTML, in which each message links to its line of source."""

import re
from collections.abc import Iterable

from markupsafe import Markup, escape

from clcheck.devices.logs import parse_log
from clcheck.findings import Finding
from clcheck.output.listings import Listings
from clcheck.output.terminal import printable

LOG_LIMIT = 200_000  # characters
_PLACE = re.compile(r":(\d{1,9}):(\d{1,9})")


def linked_log(text: str, findings: Iterable[Finding], listings: Listings) -> Markup:
    lines = text[:LOG_LIMIT].replace("\r\n", "\n").strip("\n").split("\n")
    said = _sayings(lines, filter(listings.anchor, findings))
    html, last = [], None
    for index, line in enumerate(lines):
        style = anchor = ""
        if index in said:
            last = said[index]
            style, anchor = last.severity, listings.anchor(last)
        elif last and (place := _PLACE.search(line)):
            # A note follows its message. Nested macros' notes may differ in their place alone.
            notes = [note for note in last.notes if note.message in line]
            notes.sort(key=lambda note: note.span.line != int(place[1]))
            style, anchor = "note", listings.note_anchor(last, notes[0]) if notes else ""
        shown = escape(printable(line))
        html.append(f'<a class="{style}" href="#{anchor}">{shown}</a>' if anchor else shown)
    if len(text) > LOG_LIMIT:
        html.append(f"… {len(text) - LOG_LIMIT:,} more characters are in the JSON result")
    return Markup("\n".join(html))


def _sayings(lines: list[str], findings: Iterable[Finding]) -> dict[int, Finding]:
    """The finding that was made from each line of a log, by the line's index."""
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
    # Each linker has its own words for an undefined function, and the finding has ours.
    for index, line in rest.items() if moved else ():
        rest[index] = "\n".join([line, *(m.text for m in parse_log(line) if m.symbol)])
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
