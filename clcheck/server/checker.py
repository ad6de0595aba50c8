"""Linting one file of an editor, with all unsaved text, in a session that lasts."""

from typing import NamedTuple

from clcheck.engine.fixes import fix_files
from clcheck.engine.lint import lint_programs
from clcheck.engine.session import Session
from clcheck.errors import ClcheckError
from clcheck.project.plan import plan_for_file
from clcheck.project.program import Program
from clcheck.result import Result


class Checked(NamedTuple):
    programs: list[Program]  # those that the file is part of
    result: Result

    def reads(self, path: str) -> bool:
        return any(path in program.files for program in self.result.programs)


class Checker:
    def __init__(self) -> None:
        self.overlay: dict[str, str] = {}  # by path; the session sees changes to it
        self.restart()

    def restart(self) -> None:
        self.session = Session(overlay=self.overlay)

    def check(self, path: str) -> Checked:
        try:
            plan = plan_for_file(path, self.overlay)
            # Typing would fill the cache on disk with text that is never seen again.
            result = lint_programs(
                plan.programs, plan.selection, jobs=1, cache=False, session=self.session
            )
            return Checked(plan.programs, plan.finish(result, linted=True))
        except ClcheckError as error:
            return Checked([], Result(failure=str(error)))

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
