"""Reads a file's programs as lint would under some configuration, and says how that went."""

import re
from dataclasses import dataclass
from functools import cache, cached_property

from clcheck.engine.assembly import without_includes
from clcheck.engine.optional_macros import Build, BuildSearch, missing_name
from clcheck.engine.session import Session
from clcheck.engine.workers import run_all
from clcheck.errors import ClcheckError
from clcheck.findings import Finding
from clcheck.host.options import is_symbol, under_users
from clcheck.init.host_macros import HostMacro
from clcheck.init.project_files import ProjectFiles
from clcheck.init.proposal import Needs
from clcheck.project.program import Options, Program
from clcheck.semantics.suggestions import looks_like_macro
from clcheck.semantics.tree import Invalid, Unknown, Unparsed
from clcheck.syntax.hidden import may_be_hosts
from clcheck.syntax.limits import LimitExceeded


@dataclass
class Reading:
    """Of all the programs of one file."""

    builds: list[Build]
    checked: list[Build]  # by lint, which leaves out a hidden kernel that does not build
    # The names that were taken for the host's macros, though no host is seen to pass them.
    assumed: list[str]

    @cached_property
    def errors(self) -> list[Finding]:
        return [item for build in self.builds for item in build.errors]

    @cached_property
    def missing(self) -> list[str]:
        return list(dict.fromkeys([*filter(None, map(missing_name, self.errors)), *self.assumed]))

    @cached_property
    def faults(self) -> tuple[int, int, int]:
        """Fewer is better. After a symbol, an error may show only as a gap in the tree."""
        broken = {it for build in self.builds for it in build.unit.definitions if it.broken}
        nodes = (node for it in broken for node in (*it.find(Unknown), *it.find(Unparsed)))
        gaps = sum(isinstance(node, Invalid | Unparsed) for node in nodes)
        return len(self.errors), gaps, len(self.assumed)

    @cached_property
    def kernels(self) -> set[tuple[str, int]]:
        """Where each is that lint checks."""
        units = (build.unit for build in self.checked)
        return {unit.stream.span(k.prototype)[:2] for unit in units for k in unit.kernels}

    @cached_property
    def undefined(self) -> set[str]:
        """The macros that an `#if` tests and nothing defines."""
        streams = (build.unit.stream for build in self.builds)
        return {name for it in streams for name in it.tested_macros - it.final_macros.keys()}

    def is_no_worse_than(self, old: "Reading") -> bool:
        return self.faults <= old.faults and self.kernels >= old.kernels


class Reader:
    def __init__(
        self,
        project: ProjectFiles,
        programs: dict[str, list[Program]],
        host_macros: dict[str, HostMacro],
    ) -> None:
        self.programs = programs  # of each file, as its hosts build them
        self.spliced: set[str] = set()  # files that a host puts in the middle of another
        self._project = project
        self._host_macros = tuple(host_macros)
        self._session = Session()
        self.words = cache(lambda file: set(re.findall(r"\w+", file.clean)))

    def read(self, path: str, needs: Needs, defines: dict[str, str]) -> Reading:
        """Any macro may be defined that a host names, or that has the look of one."""

        def may_be_given(name: str) -> bool:
            return _may_be_macro(name) or (path in self.spliced and name in self._project.definers)

        def search(session: Session, program: Program) -> tuple[list[Build], list[Build]]:
            found = BuildSearch(session, program, may_be_given)
            try:
                return found.every(), found.broken
            except (ClcheckError, LimitExceeded):
                return [], []  # no configuration mends that, and `lint` will speak of it

        programs = [self._configured(p, needs, defines) for p in self.programs[path]]
        results = run_all(search, programs, session=self._session)
        checked = [build for own, _ in results for build in own]
        builds = checked + [build for _, broken in results for build in broken]
        assumed = (
            name
            for build in builds
            for name, value in build.values.items()
            if name not in self._host_macros and is_symbol(value) and _is_used(name, build)
        )
        return Reading(builds, checked, list(dict.fromkeys(assumed)))

    def count_files(self, path: str, defines: dict[str, str]) -> int:
        """Preprocessing alone tells this, and is far quicker than reading a broken program."""
        program = self._configured(self.programs[path][0], Needs(), defines)
        try:
            return len(self._session.preprocess(program)[0].files)
        except (ClcheckError, LimitExceeded):
            return 0

    def _configured(self, program: Program, needs: Needs, defines: dict[str, str]) -> Program:
        joined = {source.path for source in program.sources}
        first = map(self._project.includes.source, needs.prepend)
        sources = (*(source for source in first if source.path not in joined), *program.sources)
        options = Options(tuple(defines.items()), std=needs.std, optional=self._host_macros)
        return program._replace(
            sources=tuple(map(without_includes, sources)) if needs.strip_includes else sources,
            options=under_users(program.options, options),
            requires=needs.requires,
            fallback=None,
        )


def _is_used(name: str, build: Build) -> bool:
    """In code, and not only tested by an `#if`."""
    return any(name in run.reads.found for run in build.unit.stream.runs)


def _may_be_macro(name: str) -> bool:
    """A lower-case name is more likely a slip."""
    return may_be_hosts(name) and looks_like_macro(name)
