"""Works out a project's first configuration by trial.

The survey suggests what a program may lack: a define, a file to go before it, a later version. The
front end then says whether that helps. What is still undefined at the end is the host's to supply.
"""

import os
import re
import tomllib
from collections.abc import Iterator
from typing import NamedTuple

from clcheck.engine.assembly import without_includes
from clcheck.engine.plan import make_plan
from clcheck.engine.session import Session
from clcheck.engine.workers import run_all
from clcheck.errors import ClcheckError
from clcheck.findings import Finding, merge
from clcheck.init.project_files import Survey
from clcheck.init.proposal import Draft, Needs
from clcheck.project.config import read_settings
from clcheck.project.paths import shown
from clcheck.project.predefined import predefined_macros
from clcheck.project.program import PLACEHOLDER, Options, Program
from clcheck.project.settings import Request
from clcheck.project.tables import TomlTable
from clcheck.project.targets import dialect_for, load_target
from clcheck.syntax.limits import LimitExceeded
from clcheck.syntax.preprocessor import preprocess

ROUNDS = 16  # each can add one file to those that go before a program
SAMPLE = 6  # programs on which the host's defines are tried
_UNDECLARED = ("undeclared-name", "undefined-macro")


def draft_for(root: str) -> Draft:
    survey = Survey(root)
    if not survey.kernel_files and not survey.listed:
        raise ClcheckError(f"there is no kernel under {shown(root)}, in a file or in a string")
    draft = Draft(survey, dict.fromkeys(survey.listed, Needs()), {})
    programs: dict[str, list[Program]] = {}
    for program in make_plan([root], request_for(draft)).programs:
        programs.setdefault(os.path.abspath(program.sources[-1].path), []).append(program)
    trials = _Trials(
        draft._replace(needs=dict.fromkeys([*programs, *survey.listed], Needs())), programs
    )
    trials.choose_defines()
    trials.mend()
    return trials.draft


def request_for(draft: Draft) -> Request:
    """A run under the draft, as if it had been written."""
    table = TomlTable(tomllib.loads(draft.text()), os.path.join(draft.survey.root, "clcheck.toml"))
    return Request(settings=read_settings(table), use_baseline=False)


class _Trials:
    def __init__(self, draft: Draft, programs: dict[str, list[Program]]) -> None:
        self.draft = draft
        self._survey = draft.survey
        self._programs = programs  # of each file, as they are with nothing added

    def choose_defines(self) -> None:
        """Find the defines without which the programs do not even take their proper shape."""
        files = list(self._programs)
        sample = [
            p for path in files[:: len(files) // SAMPLE + 1] for p in self._programs[path][:1]
        ]
        session = Session()

        def given(defines: dict[str, str]) -> list[Program]:
            options = tuple(defines.items())
            return [p._replace(options=p.options._replace(defines=options)) for p in sample]

        def headers(defines: dict[str, str]) -> int:
            return sum(_count_files(session, program) for program in given(defines))

        def read(defines: dict[str, str]) -> _Reading:
            readings = run_all(_read, given(defines), session=session)
            errors = [item for reading in readings for item in reading.errors]
            return _Reading(errors, sum(reading.kernels for reading in readings))

        # Those that lead to the headers work only together, so all go in, and then each may go.
        defines = self._survey.fixed_defines()
        most = headers(defines) if defines else 0
        if defines and most <= headers({}):
            defines = {}
        for name in list(defines):
            fewer = {other: value for other, value in defines.items() if other != name}
            if headers(fewer) >= most:
                defines = fewer
        best = read(defines)
        # `#if WIDTH == 1` may be all that declares a type.
        for name, value in self._survey.switches.items():
            if value and best.errors and name not in defines:
                new = read(defines | {name: value})
                if len(new.errors) < len(best.errors) and new.kernels >= best.kernels:
                    defines[name], best = value, new
        self.draft.defines.update(defines)

    def mend(self) -> None:
        needs = self.draft.needs
        errors = self._errors({path: needs[path] for path in self._programs})
        tried: set[tuple[str, Needs]] = set()
        for _ in range(ROUNDS):
            guesses = {}
            for path, found in errors.items():
                fresh = (g for g in self._guesses(path, found) if (path, g) not in tried)
                if guess := next(fresh, None):
                    guesses[path] = guess
            if not guesses:
                break
            tried.update(guesses.items())
            for path, found in self._errors(guesses).items():
                if self._is_better(path, guesses[path], found, errors[path]):
                    needs[path], errors[path] = guesses[path], found
        self._leave_to_host(errors)

    def _guesses(self, path: str, errors: list[Finding]) -> Iterator[Needs]:
        needs = self.draft.needs[path]
        if demanded := {name for item in errors for name in self._demanded(item)}:
            yield needs._replace(host_macros=needs.host_macros | demanded)
        if any(item.rule == "missing-include" for item in errors):
            yield needs._replace(strip_includes=True)
        if any(item.rule == "newer-version" for item in errors):
            yield from (needs._replace(std=std) for std in ("CL2.0", "CL3.0"))
        if path in self._survey.listed and self._programs[path][0].sources[-1].anchors:
            return  # what a string lacks is more likely in another string
        users = {_missing_name(item): os.path.abspath(item.span.path) for item in reversed(errors)}
        for name, provider in self._survey.providers(list(reversed(users)), path):
            if provider not in needs.prepend:
                at = (*needs.prepend, users[name]).index(users[name])
                yield needs._replace(prepend=(*needs.prepend[:at], provider, *needs.prepend[at:]))

    def _demanded(self, item: Finding) -> list[str]:
        """The macros in an `#ifndef` that leads straight to an `#error`."""
        if item.rule != "error-directive":
            return []
        text = self._survey.includes.text(os.path.abspath(item.span.path))
        before = "\n".join(text.split("\n")[: item.span.line - 1]).rstrip().rpartition("\n")[2]
        return re.findall(r"(?:#\s*ifndef\s|!\s*defined)[\s(]*([A-Z]\w*)", before)

    def _is_better(self, path: str, guess: Needs, new: list[Finding], old: list[Finding]) -> bool:
        needs = self.draft.needs[path]
        if guess.host_macros != needs.host_macros:
            return True
        if guess.strip_includes != needs.strip_includes:
            # A missing include hides errors. It was idle if all that come to light have a remedy.
            names = [_missing_name(item) for item in new]
            provided = dict(self._survey.providers(names, path))
            return all(i.rule == "undefined-macro" or _missing_name(i) in provided for i in new)
        return _has_fewer_errors(new, old, path)

    def _leave_to_host(self, errors: dict[str, list[Finding]]) -> None:
        """A lower-case name is more likely a slip, unless the host is seen to define it."""
        seen = self._survey.host_defines
        for path, found in errors.items():
            names = {
                name
                for item in found
                if (name := _missing_name(item))
                and (item.rule == "undefined-macro" or name in seen)
            }
            known = {name for name in names if name in seen and seen[name].value is not None}
            self.draft.defines.update((seen[n].name, seen[n].value or "") for n in sorted(known))
            needs = self.draft.needs[path]
            self.draft.needs[path] = needs._replace(host_macros=needs.host_macros | (names - known))

    def _errors(self, needs: dict[str, Needs]) -> dict[str, list[Finding]]:
        """The front end's errors in each of these files, if it is given what it `needs`."""
        jobs = [(path, p) for path, own in needs.items() for p in self._with(path, own)]
        results = run_all(_read, [program for _, program in jobs])
        errors: dict[str, list[Finding]] = {path: [] for path in needs}
        for (path, _), reading in zip(jobs, results, strict=True):
            errors[path] += reading.errors
        return errors

    def _with(self, path: str, needs: Needs) -> Iterator[Program]:
        unknown = ((name, PLACEHOLDER + name) for name in sorted(needs.host_macros))
        defines = (*self.draft.defines.items(), *unknown)
        first = tuple(map(self._survey.includes.source, needs.prepend))
        for program in self._programs[path]:
            options = Options(defines, program.options.include_dirs, needs.std)
            sources = first + program.sources
            if needs.strip_includes:
                sources = tuple(map(without_includes, sources))
            yield program._replace(sources=sources, options=options)


class _Reading(NamedTuple):
    errors: list[Finding]
    kernels: int = 0


def _read(session: Session, program: Program) -> _Reading:
    try:
        unit = session.parse(program)
    except (ClcheckError, LimitExceeded):
        return _Reading([])  # no configuration mends that, and `lint` will speak of it
    errors = [item for item in unit.findings if item.severity == "error"]
    return _Reading(errors, len(unit.kernels))


def _count_files(session: Session, program: Program) -> int:
    """Preprocessing alone tells this, and is far quicker than reading a broken program."""
    predefined = predefined_macros(dialect_for(program, load_target(program.targets[0])))
    try:
        return len(preprocess(program.sources, program.options, predefined, session.files).files)
    except (ClcheckError, LimitExceeded):
        return 0


def _missing_name(item: Finding) -> str:
    named = re.search(r"`(\w+)`", item.message) if item.rule in _UNDECLARED else None
    return named[1] if named and PLACEHOLDER not in named[1] else ""


def _has_fewer_errors(new: list[Finding], old: list[Finding], path: str) -> bool:
    """A file that is put first may lack names of its own, which the next round looks for."""

    def clashes(errors: list[Finding]) -> int:
        return sum(item.rule.endswith("redefinition") for item in errors)

    def own(errors: list[Finding]) -> int:
        return sum(item.span.path == shown(path) for item in merge(errors))

    gone = set(map(_missing_name, old)) - set(map(_missing_name, new)) - {""}
    return clashes(new) <= clashes(old) and (
        bool(gone) or own(new) < own(old) or len(new) < len(old)
    )
