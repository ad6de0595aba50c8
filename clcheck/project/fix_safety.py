"""Whether a fix that is safe in one program is safe in all that its file is part of.

A rule sees one program under one set of options. Here the text is searched instead: every branch of
every `#if`, in every file that is ever compiled together with the one to be edited.
"""

import os
import re
from collections.abc import Iterator
from functools import cache, cached_property

from clcheck.errors import ClcheckError
from clcheck.findings import Finding, Fix
from clcheck.project.includes import Includes
from clcheck.project.kernel_text import without_comments
from clcheck.project.ownership import Ownership
from clcheck.project.settings import Recipe, Request
from clcheck.result import Result

_SPLICE = r"\\\r?\n"
# Each starts with a literal, which makes two searches far quicker than one alternation.
_MACROS = r"#[ \t]*(?:define|undef|ifn?def)[ \t]+(\w+)", r"defined(?<!\wdefined)[ \t(]+(\w+)"
# `int f(` or `int *f(`. A line that opens with `a * f(x)` counts too, to be on the safe side.
_FUNCTION = r"(?:\b(?!return\b|else\b|do\b)\w++\s++|(?m:^|[;}])[\w \t]++\*[\s*]*+)(?=(\w+)\s*\()"


class _Code:
    """What a file says in any of its branches. Few files hold a name, so each is first searched."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._spliced = re.sub(_SPLICE, "", text)

    def has_macro(self, name: str) -> bool:
        """Whether it is defined, or tested and so perhaps the host's."""
        return name in self._spliced and name in self._macros

    def declarations(self, function: str) -> int:
        if function not in self._spliced:
            return 0
        code, count = self._without_directives, 0
        for use in re.finditer(rf"{re.escape(function)}\s*\(", code):
            # The result type starts on the line of whatever comes before the name.
            start = use.start()
            while start and code[start - 1] in " \t\r\n*":
                start -= 1
            start = max(code.rfind("\n", 0, start), code.rfind(";", 0, start), 0)
            heads = re.compile(_FUNCTION).finditer(code, start, use.end())
            count += any(head.end() == use.start() for head in heads)
        return count

    @cached_property
    def _code(self) -> str:
        return re.sub(_SPLICE, "", without_comments(self._text))

    @cached_property
    def _macros(self) -> set[str]:
        return {name for pattern in _MACROS for name in re.findall(pattern, self._code)}

    @cached_property
    def _without_directives(self) -> str:
        """The `N` of `#define N f()` or `#ifdef N` is no result type."""
        return re.sub(r"#[ \t]*(?:(?:define|undef|ifn?def)[ \t]+)?\w+", ";", self._code)


class FixSafety:
    def __init__(self, request: Request, includes: Includes, ownership: Ownership) -> None:
        self._request = request
        self._tree = ownership.tree
        self._includes = includes
        self._ownership = ownership
        self._code = cache(lambda path: _Code(includes.text(path)))

    def judged(self, findings: list[Finding], result: Result) -> list[Finding]:
        """The findings, less the fixes of others' files, and with doubtful fixes marked unsafe."""
        around: dict[str, list[_Code] | None] = {}

        def judge(fix: Fix) -> Fix | None:
            paths = {edit.span.path for edit in fix.edits}
            if not all(path in result.texts or self._ownership.owns(path) for path in paths):
                return None
            if not (fix.safe and (fix.not_macros or fix.function)):
                return fix
            around.update((path, self._around(path, result)) for path in paths - around.keys())
            return fix._replace(safe=all(self._holds(fix, around[path]) for path in paths))

        return [item._replace(fix=judge(item.fix)) if item.fix else item for item in findings]

    def _around(self, path: str, result: Result) -> list[_Code] | None:
        """All that is compiled together with a file; None if that cannot be told."""
        programs = [program.files for program in result.programs if path in program.files]
        starts = {os.path.abspath(file) for files in programs for file in files}
        try:
            # Finding the programs outside this run takes a walk of the project. They seldom include
            # a program of this run, so for such a file the walk waits until it is really to be
            # fixed.
            if self._request.fixing or any(files[0] != path for files in programs):
                starts.update(self._other_programs(os.path.realpath(path)))
        except ClcheckError:
            return None
        files = {os.path.realpath(file): file for file in self._includes.reached(starts)}
        return list(map(self._code, files.values()))

    def _holds(self, fix: Fix, files: list[_Code] | None) -> bool:
        if files is None or not self._given_macros.isdisjoint(fix.not_macros):
            return False
        if any(file.has_macro(name) for name in fix.not_macros for file in files):
            return False
        return not fix.function or len(fix.edits) == sum(
            file.declarations(fix.function) for file in files
        )

    @property
    def _given_macros(self) -> set[str]:
        return {name for recipe in self._recipes() for name, _ in recipe.options.defines}

    def _other_programs(self, real: str) -> Iterator[str]:
        """The sources of the project's programs that a file is part of."""
        for sources, files in self._project_programs:
            if real in files:
                yield from sources

    @cached_property
    def _project_programs(self) -> list[tuple[list[str], set[str]]]:
        """Each one's sources, and the real paths of all that it may include."""
        roots = self._ownership.project_folders
        programs = [([path], own) for root in roots for path, own in self._tree.walk(root)]
        for settings in self._tree.settings_met():
            programs += [(list(e.sources), settings) for e in settings.entries if e.sources]
        self._includes.search(path for r in self._recipes() for path in r.options.include_dirs)
        prepended = {
            settings.path: [os.path.abspath(path) for r in settings.recipes() for path in r.prepend]
            for settings in self._tree.settings_met()
        }
        joined = (sources + prepended.get(settings.path, []) for sources, settings in programs)
        return [(it, set(map(os.path.realpath, self._includes.reached(it)))) for it in joined]

    def _recipes(self) -> list[Recipe]:
        configured = (r for settings in self._tree.settings_met() for r in settings.recipes())
        return [self._request.recipe, *configured]
