"""Linting one file of an editor, with all unsaved text, in a session that lasts."""

import gc
import re
import time
from functools import cache
from typing import NamedTuple

from clcheck.catalogue import Selection, page, rule_names
from clcheck.engine.fixes import fix_files
from clcheck.engine.lint import lint_programs
from clcheck.engine.planner import plan_for_file
from clcheck.engine.session import Session
from clcheck.errors import ClcheckError
from clcheck.findings import Finding, Note, Span, merge
from clcheck.project.program import PLACEHOLDER, Program, Source
from clcheck.result import Contract, Kernel, Result

# The slow families.
ANALYSES = ("concurrency", "memory", "numeric", "image", "launch", "performance")


class Checked(NamedTuple):
    programs: list[Program]  # those that the file is part of
    result: Result
    text: str = ""
    seconds: float = 0.0  # that a full check takes

    def reads(self, path: str) -> bool:
        return any(path in program.files for program in self.result.programs)


class Checker:
    def __init__(self) -> None:
        self.overlay: dict[str, str] = {}  # by path; the session sees changes to it
        self.restart()

    def restart(self) -> None:
        self.session = Session(overlay=self.overlay)
        self._last: dict[str, Checked] = {}

    def check_again(self, path: str, quick: bool) -> Checked:
        """As much of the outcome as the server needs, since it has to be sent there."""
        checked = self._last[path] = self.check(path, self._last.get(path) if quick else None)
        whole = checked.result
        result = Result(whole.findings, whole.programs, whole.kernels, failure=whole.failure)
        programs = [
            Program(it.name, tuple(Source(s.path) for s in it.sources)) for it in checked.programs
        ]
        return checked._replace(programs=programs, result=result)

    def rest(self, open_paths: list[str]) -> None:
        self._last = {path: it for path, it in self._last.items() if path in open_paths}
        gc.collect()

    def check(self, path: str, last: Checked | None = None) -> Checked:
        """Given the `last` check, this is a quick one, which borrows what it does not look for."""
        started, text = time.process_time(), self.overlay[path]
        try:
            plan = plan_for_file(path, self.overlay)
            programs, selection = plan.programs, plan.selection
            if last:
                programs = [p for p in programs if p.variant == programs[0].variant]
                selection = _without_analyses(selection)
            # Typing would fill the cache on disk with text that is never seen again.
            result = lint_programs(programs, selection, jobs=1, cache=False, session=self.session)
            result = plan.finish(result, linted=not last)
        except ClcheckError as error:
            return Checked([], Result(failure=str(error)))
        if not last:
            return Checked(plan.programs, result, text, time.process_time() - started)
        variants = {program.variant for program in programs}
        borrowed = [
            item
            for item in last.result.findings
            if item.family in ANALYSES
            or item.rule.endswith("-suppression")
            or (item.variants and variants.isdisjoint(item.variants))
        ]
        result.findings = merge(result.findings + _moved(borrowed, path, last.text, text))
        return Checked(plan.programs, result, text, last.seconds)

    def contract(self, program: Program, name: str, parameter: str | None) -> str:
        """What a kernel needs from its host, or of one parameter, in Markdown."""
        from clcheck.analysis.contracts.contract import contract_of
        from clcheck.output.contracts import markdown
        from clcheck.symbolic.trace import GaveUpError

        unit = self.session.parse(program)
        function = next((it for it in unit.kernels if it.name == name), None)
        if function is None:  # it is in a branch that no build takes
            return ""
        kernel = Kernel(name, *unit.stream.span(function.prototype)[:2])
        try:
            contract = contract_of(unit, function)
        except GaveUpError as error:
            return "" if parameter else markdown(kernel._replace(reason=str(error)))
        if parameter:
            contract = Contract(tuple(it for it in contract.buffers if it.parameter == parameter))
            if not contract.buffers:
                return ""
        return markdown(kernel._replace(contract=contract)).replace(PLACEHOLDER, "")

    def fixed(self, path: str) -> str | None:
        """A file's text after all the safe fixes that stay within it; None if there are none."""
        text = self.overlay[path]

        def check(overlay: dict[str, str]) -> Result:
            self.overlay[path] = overlay.get(path, text)
            result = self.check(path).result
            result.findings = [
                finding._replace(fix=None)
                if finding.fix and any(edit.span.path != path for edit in finding.fix.edits)
                else finding
                for finding in result.findings
            ]
            return result

        try:
            _, changes = fix_files(check, unsafe=False, write=False)
        finally:
            self.overlay[path] = text
        return changes[path].new if path in changes else None


@cache
def _without_analyses(selection: Selection) -> Selection:
    on = [name for name in rule_names() if selection.enables(name)]
    quick = tuple(name for name in on if page(name).family not in ANALYSES)
    return Selection(quick, ignore=("all",))


def _moved(findings: list[Finding], path: str, old: str, new: str) -> list[Finding]:
    """A file's findings where they stand after an edit, less those on the edited lines."""
    before, after = (re.split(r"\r\n?|\n", text) for text in (old, new))
    head = _equal_lines(before, after)
    tail = len(before) - _equal_lines(before[head:][::-1], after[head:][::-1])

    def moved(span: Span) -> Span | None:
        if span.path != path or span.end_line <= head:
            return span
        shift = len(after) - len(before)
        later = span._replace(line=span.line + shift, end_line=span.end_line + shift)
        return later if span.line > tail else None

    kept = []
    for item in findings:
        if span := moved(item.span):
            # A finding on a host's line shows in the kernel's file through its note.
            notes = tuple(Note(text, to) for text, at in item.notes if (to := moved(at)))
            kept.append(item._replace(span=span, notes=notes, fix=None))
    return kept


def _equal_lines(first: list[str], second: list[str]) -> int:
    differing = (n for n, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(first), len(second)))
