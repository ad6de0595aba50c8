"""The findings that a project has accepted for now, so that only new ones fail it.

A finding is known by its file, its rule and the text of its line, never by a line number. Each has
an entry of its own, so one more on an equal line is new.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from clcheck.catalogue import page, rule_names
from clcheck.errors import ClcheckError
from clcheck.files import read_text, write_atomically
from clcheck.findings import Finding, Span
from clcheck.project.paths import shown
from clcheck.project.review import Review, partly_read, stops_reading
from clcheck.result import Result

VERSION = 1
MAX_TEXT = 200  # characters kept of a line


class Accepted(NamedTuple):
    path: str  # relative to the baseline, with `/`
    rule: str
    text: str  # the line, less its indentation
    after: str  # the line before, which tells which of several equal findings is the new one

    @property
    def loose(self) -> tuple[str, str, str]:
        """What must match. Formatting may change."""
        return self.path, self.rule, "".join(self.text.split())


class Baseline:
    def __init__(self, path: str, text_of: Callable[[str], str]) -> None:
        self.path = path
        self.entries: list[Accepted] = []
        self._folder = os.path.dirname(path)
        self._text_of = text_of
        self._lines: dict[str, list[str]] = {}

    def load(self) -> "Baseline":
        name = shown(self.path)
        if not os.path.exists(self.path):
            raise ClcheckError(f"there is no baseline {name}; `--update-baseline` writes it")
        try:
            data = json.loads(read_text(name))
            if data["version"] > VERSION:
                raise ClcheckError(f"{name} was written by a later clcheck; upgrade to read it")
            self.entries = [
                Accepted(*(e[key] for key in Accepted._fields)) for e in data["findings"]
            ]
            if not all(isinstance(field, str) for entry in self.entries for field in entry):
                raise TypeError("an entry's fields must be strings")
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ClcheckError(f"{name} is not a baseline: {cause}") from error
        return self

    def new_among(self, findings: list[Finding]) -> list[Finding]:
        exact = Counter((entry.loose, entry.after) for entry in self.entries)
        loose = Counter(entry.loose for entry in self.entries)
        moved = []
        for item in findings:
            entry = self._entry(item)
            if exact[entry.loose, entry.after] > 0:
                exact[entry.loose, entry.after] -= 1
                loose[entry.loose] -= 1
            else:
                moved.append((item, entry.loose))
        new = []
        for item, key in moved:
            loose[key] -= 1
            if loose[key] < 0:
                new.append(item)
        return new

    def update(self, findings: list[Finding], rechecked: Callable[[str, str], bool]) -> None:
        """Accept the findings. An old entry goes only if its file is gone, or was `rechecked`."""
        paths = {e.path: os.path.normpath(os.path.join(self._folder, e.path)) for e in self.entries}
        self.entries = [
            entry
            for entry in self.entries
            if os.path.exists(paths[entry.path]) and not rechecked(paths[entry.path], entry.rule)
        ]
        self.entries += [self._entry(item) for item in self.new_among(findings)]
        # One entry a line, in order, keeps diffs and merge conflicts small.
        lines = ",\n".join(f"  {json.dumps(entry._asdict())}" for entry in sorted(self.entries))
        text = f'{{"version": {VERSION}, "findings": [\n{lines}\n]}}\n'.replace("\n\n", "\n")
        os.makedirs(self._folder, exist_ok=True)
        write_atomically(shown(self.path), text.encode())

    def _entry(self, item: Finding) -> Accepted:
        path, line = item.span[:2]
        if path not in self._lines:
            self._lines[path] = re.split(r"\r\n?|\n", self._text_of(path))
        lines = self._lines[path]

        def text(number: int) -> str:
            return (
                " ".join(lines[number - 1].split())[:MAX_TEXT] if 0 < number <= len(lines) else ""
            )

        before = next(filter(None, map(text, range(line - 1, 0, -1))), "")
        relative = os.path.relpath(path, self._folder).replace(os.sep, "/")
        return Accepted(relative, item.rule, text(line), before)


def update_baselines(review: Review, result: Result) -> dict[str, int]:
    """Accept a run's findings. Gives the number of entries in each baseline, by its path."""
    if result.failure:
        raise ClcheckError(f"the baseline is left as it was, since {result.failure}")

    unsure = partly_read(result.findings, result)

    def rechecked(path: str, rule: str) -> bool:
        if rule not in rule_names():
            return False  # a later release's, which someone else in the project may run
        ran = page(rule).family != "build" or bool(result.builds)
        if shown(path) in unsure and not stops_reading(rule):
            return False  # the rule may have had no code to look at
        return ran and review.covers(path) and review.enables(Span(path), rule)

    sizes = {}
    for path, findings in review.by_baseline(result.findings).items():
        baseline = Baseline(path, review.text)
        if os.path.exists(path):
            baseline.load()
        baseline.update(findings, rechecked)
        sizes[shown(path)] = len(baseline.entries)
    return sizes
