"""The findings that a project has accepted for now, so that only new ones fail it.

A finding is known by its file, its rule and the text of its line, never by a line number. Each has
an entry of its own, so one more on an equal line is new.
"""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, Protocol

from clcheck.errors import ClcheckError
from clcheck.files import read_text, write_atomically
from clcheck.findings import Finding
from clcheck.project.discovery import is_installed
from clcheck.project.paths import shown
from clcheck.project.patterns import within

VERSION = 1
MAX_TEXT = 200  # characters kept of a line
EXTERNAL = "<external>/"  # in place of a folder that differs from one machine to the next
NO_FLAGS = ("",)


class Accepted(NamedTuple):
    path: str  # relative to the baseline, with `/`
    rule: str
    text: str  # the line, less its indentation
    after: str  # the line before, which tells which of several equal findings is the new one
    flags: tuple[str, ...] = NO_FLAGS  # of each run that found it, such as "-D N=4"

    @property
    def loose(self) -> tuple[str, str, str]:
        """What must match. Formatting may change."""
        return self.path, self.rule, "".join(self.text.split())

    def to_json(self) -> str:
        fields = self._asdict()
        if self.flags == NO_FLAGS:
            del fields["flags"]
        return json.dumps(fields)


class BaselineRun(Protocol):
    """What an update needs to know of the run; see `baseline_update.py`."""

    def flags(self, rule: str) -> str: ...

    def rechecked(self, path: str | None, rule: str) -> bool: ...

    def saw_all_users(self, path: str | None) -> bool: ...


class Baseline:
    def __init__(
        self, path: str, text_of: Callable[[str], str], owns: Callable[[str], bool]
    ) -> None:
        self.path = path
        self.folder = os.path.dirname(path)
        self.entries: list[Accepted] = []
        self._owns = owns
        self._stored_paths: set[str] = set()
        self._name = cache(self._name_in_entries)
        self._lines = cache(lambda path: re.split(r"\r\n?|\n", text_of(path)))

    def load(self) -> "Baseline":
        name = shown(self.path)
        if not os.path.exists(self.path):
            raise ClcheckError(f"there is no baseline {name}; `--update-baseline` writes it")
        try:
            data = json.loads(read_text(name))
            if data["version"] > VERSION:
                raise ClcheckError(f"{name} was written by a later clcheck; upgrade to read it")
            self.entries = [_accepted(entry) for entry in data["findings"]]
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ClcheckError(f"{name} is not a baseline: {cause}") from error
        self._stored_paths = {entry.path for entry in self.entries}
        return self

    def new_among(self, findings: list[Finding]) -> list[Finding]:
        return [
            item for item, at in zip(findings, self._match(findings), strict=True) if at is None
        ]

    def update(self, findings: list[Finding], run: BaselineRun) -> None:
        """Accept the findings, and drop the entries that no run can need any more."""
        matched = self._match(findings)
        found = dict(zip(matched, findings, strict=True))
        texts = cache(lambda path: {"".join(_short(line).split()) for line in self._lines(path)})
        kept = []
        for at, entry in enumerate(self.entries):
            flags, path = set(entry.flags), self._file(entry)
            if at in found:
                entry = self._entry(found[at])
                flags.add(run.flags(entry.rule))
            elif path and not os.path.exists(path):
                continue
            elif run.rechecked(path, entry.rule):
                if path and entry.loose[2] not in texts(shown(path)):
                    continue
                if run.saw_all_users(path):
                    flags.discard(run.flags(entry.rule))  # under other flags it may still be found
            if flags:
                kept.append(entry._replace(flags=tuple(sorted(flags))))
        new = (self._entry(item) for item, at in zip(findings, matched, strict=True) if at is None)
        self.entries = kept + [entry._replace(flags=(run.flags(entry.rule),)) for entry in new]
        # One entry a line, in order, keeps diffs and merge conflicts small.
        lines = ",\n".join(f"  {entry.to_json()}" for entry in sorted(self.entries))
        text = f'{{"version": {VERSION}, "findings": [\n{lines}\n]}}\n'.replace("\n\n", "\n")
        os.makedirs(self.folder, exist_ok=True)
        write_atomically(shown(self.path), text.encode())

    def portable(self, path: str) -> str:
        """A name for a file or folder that holds in every checkout and environment."""
        full = folder = os.path.abspath(path)
        ours = within(full, self.folder) or self._owns(full)
        while ours and not within(self.folder, folder := os.path.dirname(folder)):
            ours = not is_installed(folder) and folder != os.path.dirname(folder)
        if ours:
            return os.path.relpath(full, self.folder).replace(os.sep, "/")
        return _in_package(full.replace(os.sep, "/")) or EXTERNAL + os.path.basename(full)

    def _name_in_entries(self, path: str) -> str:
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            relative = os.path.relpath(path, self.folder).replace(os.sep, "/")
            if relative in self._stored_paths:
                return relative
        return self.portable(path)

    def _file(self, entry: Accepted) -> str | None:
        external = entry.path.startswith(EXTERNAL)
        return None if external else os.path.normpath(os.path.join(self.folder, entry.path))

    def _match(self, findings: list[Finding]) -> list[int | None]:
        """The number of the entry that accepts each finding. One after the same line goes first."""
        wanted = [self._entry(item) for item in findings]
        matched: list[int | None] = [None] * len(findings)
        for exact in (True, False):
            free: dict[object, list[int]] = {}
            for at in sorted(set(range(len(self.entries))).difference(matched), reverse=True):
                entry = self.entries[at]
                free.setdefault((entry.loose, exact and entry.after), []).append(at)
            for number, entry in enumerate(wanted):
                fitting = free.get((entry.loose, exact and entry.after))
                if fitting and matched[number] is None:
                    matched[number] = fitting.pop()
        return matched

    def _entry(self, item: Finding) -> Accepted:
        path, line = item.span[:2]
        name, lines = self._name(path), self._lines(path)

        def text(number: int) -> str:
            return _short(lines[number - 1]) if 0 < number <= len(lines) else ""

        # A baseline is committed, so of someone else's file it quotes no more than it must.
        above = () if name.startswith(EXTERNAL) else range(line - 1, 0, -1)
        return Accepted(name, item.rule, text(line), next(filter(None, map(text, above)), ""))


def _short(line: str) -> str:
    return " ".join(line.split())[:MAX_TEXT]


def _in_package(path: str) -> str | None:
    """The name of a file of an installed Python package, whatever the environment."""
    *environment, name = re.split(r"(?:^|/)(?:site|dist)-packages/", path)
    return EXTERNAL + name if environment else None


def _accepted(stored: dict[str, Any]) -> Accepted:
    path, rule, text, after = (stored[key] for key in ("path", "rule", "text", "after"))
    flags = stored.get("flags", [""])
    if not isinstance(flags, list) or not all(
        isinstance(field, str) for field in (path, rule, text, after, *flags)
    ):
        raise TypeError("an entry's fields must be strings")
    return Accepted(_in_package(path) or path, rule, text, after, tuple(flags))
