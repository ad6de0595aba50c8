"""Applying the fixes that findings offer.

Fixes are tried in memory, in rounds: each round applies those that do not overlap and checks again,
until none is left. A fix that makes a program fail to build, as one that suits a single variant
may, is taken back. Files are written once, at the end.
"""

import os
import re
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from clcheck.errors import ClcheckError
from clcheck.files import decode, is_writable, read_bytes, write_atomically
from clcheck.findings import Edit, Finding
from clcheck.result import Result

MAX_ROUNDS = 100
BOM = "\ufeff"

Check = Callable[[dict[str, str]], Result]  # lints with this unsaved text, by path


class FileChange(NamedTuple):
    """A whole file before and after, each with its byte-order mark if it has one."""

    old: str
    new: str


class Splice(NamedTuple):
    """An edit, by offsets."""

    start: int
    end: int
    text: str


def fix_files(check: Check, *, unsafe: bool, write: bool) -> tuple[Result, dict[str, FileChange]]:
    """The findings that remain after fixing, and how each file changes, by path.

    Text that came from no file, such as standard input, is fixed too, but never written.
    """
    result = check({})
    if not any(finding.fix for finding in result.findings):
        return result, {}
    files = _Files(result)
    refused: set[object] = set()
    fixed = rounds = 0

    def attempt(findings: list[Finding]) -> Result:
        return check(files.overlay(files.edited(findings)))

    while batch := files.next_batch(result, refused, unsafe):
        trial = attempt(batch)
        errors = _build_errors(result)
        # Mending one error may bring the next to light, so that is not held against a fix.
        if _build_errors(trial) > errors and not _stops_build(batch[0]):
            culprit = bisect_left(
                range(len(batch) - 1),
                True,
                key=lambda n: _build_errors(attempt(batch[: n + 1])) > errors,
            )
            refused.add(files.identity(batch[culprit]))
            continue
        rounds += 1
        if rounds > MAX_ROUNDS:
            raise ClcheckError(
                f"the fix of `{batch[0].rule}` in {batch[0].span.path} does not settle, so nothing "
                f"was changed; add --ignore {batch[0].rule}, and please report this"
            )
        files.texts = files.edited(batch)
        result, fixed = trial, fixed + len(batch)

    result.fixed = fixed
    result.texts |= files.overlay(files.texts)
    result.findings = [
        finding._replace(fix=None) if files.identity(finding) in refused else finding
        for finding in result.findings
    ]
    if write:
        files.write()
    return result, files.changes()


def splice(text: str, edit: Edit) -> Splice:
    """Place an edit in a text, and give it that text's line ends."""
    starts, line_end = _lines(text)
    span = edit.span

    def offset(line: int, column: int) -> int:
        return starts[line - 1] + column - 1 if line <= len(starts) else len(text)

    start, end = offset(span.line, span.column), offset(span.end_line, span.end_column)
    if not edit.text:
        # A deletion also removes its line if that becomes blank, or else the spaces after it.
        line_start, next_line = offset(span.line, 1), offset(span.end_line + 1, 1)
        before, after = text[line_start:start], text[end:next_line]
        continued = text[max(line_start - 3, 0) : line_start].rstrip("\r\n").endswith("\\")
        if not (before + after).strip() and not continued:
            start, end = line_start, next_line
        elif before[-1:] in " \t(":
            end = next_line - len(after.lstrip(" \t"))
    return Splice(start, end, re.sub(r"\r?\n", line_end, edit.text))


def apply(text: str, splices: Iterable[Splice]) -> str:
    """The text after edits that do not overlap. Insertions at one place keep their order."""
    parts, done = [], 0
    for start, end, new in sorted(dict.fromkeys(splices), key=lambda splice: splice[:2]):
        parts += [text[done:start], new]
        done = end
    return "".join([*parts, text[done:]])


def compatible(findings: Iterable[Finding], text_of: Callable[[str], str]) -> list[Finding]:
    """Those whose fixes can be made together. Of two that touch, the later one has to wait."""
    taken: dict[str, list[Splice]] = {}
    chosen = []
    for finding in findings:
        edits = [(e.span.path, splice(text_of(e.span.path), e)) for e in _edits(finding)]
        if edits and not any(_touches(taken.setdefault(path, []), new) for path, new in edits):
            chosen.append(finding)
            for path, new in edits:
                insort(taken[path], new)
    return chosen


def _touches(taken: list[Splice], new: Splice) -> bool:
    at = bisect_left(taken, new)
    if taken[at : at + 1] == [new]:
        return False  # several findings may share an edit, such as a pragma that each one needs
    neighbours = taken[max(at - 1, 0) : at + 1]
    return any(old.start <= new.end and new.start <= old.end for old in neighbours)


@lru_cache(maxsize=16)
def _lines(text: str) -> tuple[list[int], str]:
    """Where each line starts, and how the first one ends."""
    ends = list(re.finditer(r"\r\n|\r|\n", text))
    return [0, *(end.end() for end in ends)], ends[0][0] if ends else "\n"


def _edits(finding: Finding) -> tuple[Edit, ...]:
    return finding.fix.edits if finding.fix else ()


def _stops_build(finding: Finding) -> bool:
    return finding.severity == "error" and finding.family in ("syntax", "language", "setup")


def _build_errors(result: Result) -> int:
    return sum(len(f.variants) or 1 for f in result.findings if _stops_build(f))


class _Files:
    """The text of each file as it is being fixed. A file with two names has one text."""

    def __init__(self, result: Result) -> None:
        names = {path for program in result.programs for path in program.files}
        self.real: dict[str, str] = {}  # of all the names that a file has, the first
        self._inodes: dict[object, str] = {}
        for path in sorted(names | set(result.texts)):
            self._real(path)
        self.unsaved = {self.real[path]: text for path, text in result.texts.items()}
        self.old: dict[str, str] = {}  # by real path, as are `texts`
        self.texts: dict[str, str] = {}
        self.names: dict[str, str] = {}
        self.owns = result.owns

    def text(self, path: str) -> str:
        real = self._real(path)
        if real not in self.texts:
            self.old[real] = self.unsaved[real] if real in self.unsaved else _read(path)
            self.texts[real] = self.old[real].removeprefix(BOM)
            self.names[real] = path
        return self.texts[real]

    def next_batch(self, result: Result, refused: set[object], unsafe: bool) -> list[Finding]:
        wanted = [
            finding
            for finding in result.findings
            if finding.fix
            and (unsafe or finding.fix.safe)
            and all(self._is_ours(edit.span.path) for edit in finding.fix.edits)
            and not (refused and self.identity(finding) in refused)
        ]
        return compatible([f for f in wanted if _stops_build(f)] or wanted, self.text)

    def identity(self, finding: Finding) -> object:
        """What tells a fix from others even after its lines have moved."""
        if not finding.fix or not all(self._is_ours(e.span.path) for e in finding.fix.edits):
            return None
        context = []
        for edit in finding.fix.edits:
            text = self.text(edit.span.path)
            start, end, new = splice(text, edit)
            context.append((edit.span.path, text[start - edit.span.column + 1 : end], new))
        return finding.rule, finding.message, *context

    def edited(self, findings: list[Finding]) -> dict[str, str]:
        splices: dict[str, list[Splice]] = {}
        for finding in findings:
            for edit in _edits(finding):
                path = edit.span.path
                splices.setdefault(self._real(path), []).append(splice(self.text(path), edit))
        return self.texts | {real: apply(self.texts[real], own) for real, own in splices.items()}

    def overlay(self, texts: dict[str, str]) -> dict[str, str]:
        return {path: texts[real] for path, real in self.real.items() if real in texts}

    def changes(self) -> dict[str, FileChange]:
        changes = {
            self.names[real]: FileChange(old, BOM * old.startswith(BOM) + self.texts[real])
            for real, old in self.old.items()
        }
        return {path: change for path, change in sorted(changes.items()) if len(set(change)) > 1}

    def write(self) -> None:
        changes = {p: c for p, c in self.changes().items() if self.real[p] not in self.unsaved}
        # One fix may span several files, so none is written unless all can be.
        for path, change in changes.items():
            if not is_writable(path):
                raise ClcheckError(f"{path} is read-only, so nothing was fixed")
            if _read(path) != change.old:
                raise ClcheckError(f"{path} changed while it was checked, so nothing was fixed")
        written: list[str] = []
        try:
            for path, change in changes.items():
                _write(path, change.new)
                written.append(path)
        except (ClcheckError, KeyboardInterrupt) as error:
            stuck = [path for path in written if not _restore(path, changes[path].old)]
            if isinstance(error, KeyboardInterrupt):
                raise
            outcome = f"only {', '.join(stuck)} could be fixed" if stuck else "nothing was fixed"
            raise ClcheckError(f"{error}, so {outcome}") from error

    def _real(self, path: str) -> str:
        if path not in self.real:
            real = os.path.realpath(path)
            status = os.stat(real) if os.path.isfile(real) else None
            key = (status.st_dev, status.st_ino) if status and status.st_nlink > 1 else real
            self.real[path] = self._inodes.setdefault(key, real)
        return self.real[path]

    def _is_ours(self, path: str) -> bool:
        """Whether to edit a file. Of the names that a file has, only the first is used."""
        real = self._real(path)
        known = real in self.texts or real in self.unsaved
        if not known and not (self.owns(path) and os.path.isfile(real)):
            return False
        self.text(path)
        return self.names[real] == path


def _read(path: str) -> str:
    data = read_bytes(path)
    return BOM * data.startswith(BOM.encode()) + decode(data, path)


def _write(path: str, text: str) -> None:
    write_atomically(path, text.encode("utf-8", "surrogateescape"))


def _restore(path: str, text: str) -> bool:
    try:
        _write(path, text)
    except ClcheckError:
        return False
    return True
