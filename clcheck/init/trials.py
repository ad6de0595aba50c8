"""Works out a project's first configuration by trial.

The project's files suggest what a program may lack: a define, a file to go before it, a later
version. The front end then says whether that helps. Trials start from the programs as lint makes
them of the hosts' text, so nothing is repeated that lint learns by itself, and a change that would
hide a kernel is never kept.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from clcheck.engine.optional_macros import missing_name
from clcheck.engine.planner import make_plan
from clcheck.engine.switches import other_settings
from clcheck.engine.workers import paused_collector
from clcheck.errors import ClcheckError
from clcheck.host.options import is_symbol
from clcheck.init.host_macros import find_host_macros
from clcheck.init.project_files import ProjectFiles
from clcheck.init.proposal import Needs, Proposal
from clcheck.init.readings import Reader, Reading
from clcheck.project import extensions
from clcheck.project.paths import HOST_SUFFIXES, shown
from clcheck.project.program import Program
from clcheck.syntax.hidden import may_be_hosts

MOST_GUESSES = 24  # for one file
MOST_FAILURES = 8  # in a row, of one guess on different files, before it is given up
_OTHER_LANGUAGE = r"(?:^|_)(?:CUDA|HIP|METAL|SYCL)(?:_|$)"  # a switch for one builds no OpenCL C
SAMPLE = 6  # files on which a define is tried before it is tried on all


class Proposed(NamedTuple):
    proposal: Proposal
    programs: int
    kernels: int
    errors: int  # that are left in kernel files


def propose(root: str) -> Proposed:
    project = ProjectFiles(root)
    if not project.kernel_files and not any(map(project.has_kernel, project.files)):
        raise ClcheckError(f"there is no kernel under {shown(root)}, in a file or in a string")
    proposal = Proposal(project)
    programs: dict[str, list[Program]] = {}
    for program in make_plan([root], proposal.request()).programs:
        programs.setdefault(os.path.abspath(program.sources[-1].path), []).append(program)
    proposal.needs = dict.fromkeys(programs, Needs())
    proposal.origins = find_host_macros(root, project.host_files, project.includes)
    with paused_collector():
        return _Trials(proposal, Reader(project, programs, proposal.origins)).run()


class _Trials:
    def __init__(self, proposal: Proposal, reader: Reader) -> None:
        self._proposal = proposal
        self._project = proposal.project
        self._reader = reader
        self._readings: dict[str, Reading] = {}  # under the proposal as it stands
        self._failures: Counter[Needs] = Counter()
        self._did_without: Counter[str] = Counter()  # files, by the header that they are missing

    def run(self) -> Proposed:
        proposal = self._proposal
        self._lead_to_headers()
        self._readings = {path: self._read(path) for path in proposal.needs}
        self._add_host_constants()
        for path in proposal.needs:
            self._mend(path)
        self._strip_idle_includes()
        self._share_within_folders()
        self._excuse_spliced_files()
        final = {path: self._readings[path] for path in proposal.programs()}
        self._list_macros(final)
        errors = (
            (item.span, item.rule)
            for path, reading in final.items()
            for build in reading.checked
            for item in build.errors
            # Lint knows which errors come of its own misreading of a string, or of a host's build.
            if not (self._is_host(path) or self._reader.programs[path][0].fallback)
        )
        return Proposed(
            proposal,
            sum(len(self._reader.programs[path]) for path in final),
            len({kernel for reading in final.values() for kernel in reading.kernels}),
            len(set(errors)),
        )

    def _read(
        self, path: str, needs: Needs | None = None, more: dict[str, str] | None = None
    ) -> Reading:
        defines = self._proposal.defines | (more or {})
        return self._reader.read(path, needs or self._proposal.needs[path], defines)

    def _is_host(self, path: str) -> bool:
        embedded = self._reader.programs[path][0].sources[-1].anchors
        return bool(embedded) and path.lower().endswith(HOST_SUFFIXES)

    # Defines, which hold for the whole project

    def _constants(self) -> dict[str, dict[str, str]]:
        """By name, the definition of each macro that the hosts give one value."""
        macros = self._proposal.origins.items()
        return {name: {it.name: it.value} for name, it in macros if it.value is not None}

    def _lead_to_headers(self) -> None:
        """Find the defines of a computed include: add all candidates, then drop the needless."""
        roots, constants = self._project.include_roots(), self._constants()
        words = set(self._project.directive_words)
        for name in words.intersection(constants):
            words.update(re.findall(r"\w+", " ".join(constants[name].values())))
        defines = dict.fromkeys(roots, ".")
        for name in sorted(words.intersection(constants)):
            defines |= constants[name]
        sample = _sample(list(self._proposal.needs))

        def headers(defines: dict[str, str]) -> int:
            return sum(self._reader.count_files(path, defines) for path in sample)

        if not roots or (most := headers(defines)) <= headers({}):
            return
        for name in list(defines):
            fewer = {other: value for other, value in defines.items() if other != name}
            if headers(fewer) >= most:
                defines = fewer
        self._proposal.defines |= defines

    def _add_host_constants(self) -> None:
        """Those that an `#if` tests and that mend errors, as `-D ON_DEVICE` may in a header."""
        constants = self._constants()
        broken = {path: it.undefined for path, it in self._readings.items() if _troubles(it)}
        testers = Counter(name for names in broken.values() for name in sorted(names))
        for name in [name for name, _ in testers.most_common() if name in constants]:
            users = [p for p in broken if name in broken[p] and _troubles(self._readings[p])]
            sample = (
                (self._read(p, more=constants[name]), self._readings[p]) for p in _sample(users)
            )
            if any(_troubles(new) < _troubles(old) for new, old in sample):
                self._define_if_harmless(name, constants[name])

    def _define_if_harmless(self, name: str, definition: dict[str, str]) -> None:
        readings = {}
        for path, old in self._readings.items():
            if self._mentions(old, name):
                readings[path] = self._read(path, more=definition)
                if not readings[path].is_no_worse_than(old):
                    return
        self._proposal.defines |= definition
        self._readings |= readings

    def _mentions(self, reading: Reading, name: str) -> bool:
        files = (file for build in reading.builds for file in build.unit.stream.files.values())
        return any(name in self._reader.words(file) for file in files)

    # What each file needs

    def _mend(self, path: str) -> None:
        tried = {it for it, n in self._failures.items() if n >= MOST_FAILURES}
        most = len(tried) + MOST_GUESSES
        while len(tried) < most:
            fresh = ([it for it in rivals if it not in tried] for rivals in self._guesses(path))
            if not (rivals := next(filter(None, fresh), [])):
                break
            rivals = list(dict.fromkeys(rivals))
            tried.update(rivals)
            better = []
            for guess in rivals:
                if self._is_better(path, guess, new := self._read(path, guess)):
                    better.append((guess, new))
                    del self._failures[guess]
                    if not any(new.faults):
                        break
                else:
                    self._failures[guess] += 1
            if better:
                best = min(better, key=lambda pair: pair[1].faults)
                self._proposal.needs[path], self._readings[path] = best

    def _guesses(self, path: str) -> Iterator[list[Needs]]:
        """Each list holds rival remedies for one fault."""
        needs, reading = self._proposal.needs[path], self._readings[path]
        rules = {item.rule for item in reading.errors}
        # From OpenCL C 2.0 on, a plain pointer may point to any address space.
        is_generic = "address-space-mismatch" in rules and self._project.may_use_version_2
        if "newer-version" in rules or is_generic:
            yield [needs._replace(std=std) for std in ("CL2.0", "CL3.0")]
        if self._is_host(path):
            return  # what a string lacks is more likely in another string
        if "missing-include" in rules:
            yield [needs._replace(strip_includes=True)]
        if any(reading.faults):
            # Those that an `#ifdef` tests, and those that it enables and whose functions it calls.
            helps = (it.help for it in reading.errors if it.rule == "newer-version")
            called = {
                word for help in helps for word in help.split() if self._mentions(reading, word)
            }
            tested = sorted((reading.undefined | called).intersection(extensions.known()))
            yield [needs._replace(requires=(*needs.requires, name)) for name in tested]
        users = {missing_name(it): os.path.abspath(it.span.path) for it in reversed(reading.errors)}
        providers = self._project.providers(reading.missing, path)
        providers.sort(key=lambda pair: pair[0] not in users)  # errors go before assumed macros
        for name, pairs in groupby(providers, key=lambda pair: pair[0]):
            user, old = users.get(name), needs.prepend
            at = old.index(user) if user in old else len(old)
            files = (file for _, file in pairs if file not in old)
            yield [needs._replace(prepend=(*old[:at], file, *old[at:])) for file in files]

    def _is_better(self, path: str, guess: Needs, new: Reading) -> bool:
        needs, old = self._proposal.needs[path], self._readings[path]
        if not new.kernels >= old.kernels:
            return False
        if guess.strip_includes != needs.strip_includes:
            # A missing include hides later errors. It is not needed if another file of the project
            # defines each name that is then undeclared.
            provided = dict(self._project.providers(new.missing, path))
            is_idle = all(missing_name(item) in provided for item in new.errors)
            self._did_without.update(_missing_includes(old) if is_idle else ())
            return is_idle
        if guess.prepend == needs.prepend:
            return new.faults < old.faults
        # A file that is put first may lack names of its own, which the next guess looks for.
        added = shown(*set(guess.prepend).difference(needs.prepend))
        its_own = [item for item in new.errors if item.span.path == added]
        provided = dict(self._project.providers(list(map(missing_name, its_own)), path))
        return (
            all(missing_name(item) in provided or item.rule == "newer-version" for item in its_own)
            and _clashes(new) <= _clashes(old)
            and _missing_includes(new) <= _missing_includes(old)  # one would only hide the names
            and bool(set(old.missing) - set(new.missing))
        )

    def _strip_idle_includes(self) -> None:
        """Where most files do without a missing header, the errors of the others are their own."""
        missing = {path: _missing_includes(it) for path, it in self._readings.items()}
        left = Counter(header for headers in missing.values() for header in headers)
        for path, headers in missing.items():
            if headers and all(self._did_without[it] > left[it] for it in headers):
                needs = self._proposal.needs[path]._replace(strip_includes=True)
                if (new := self._read(path, needs)).kernels >= self._readings[path].kernels:
                    self._proposal.needs[path], self._readings[path] = needs, new

    def _share_within_folders(self) -> None:
        """What many files of a folder need, the host most likely gives to all of them."""
        folders: dict[str, list[str]] = {}
        for path in self._proposal.programs():
            if not self._is_host(path):
                folders.setdefault(os.path.dirname(path), []).append(path)
        for paths in folders.values():
            every = [self._proposal.needs[path] for path in paths]
            parts = Counter(part for needs in every for part in _parts(needs))
            shared = Needs()
            for part, count in parts.most_common():
                if count > 2 and (not part.prepend or 3 * count > len(paths)):
                    wider = _joined(shared, part)
                    shared = wider if self._give_to_all(wider, paths) else shared

    def _excuse_spliced_files(self) -> None:
        """A file that is one string literal may be put in the middle of another."""
        for path in self._proposal.programs():
            if self._readings[path].errors and self._project.includes.form(path) == "wrapped":
                self._reader.spliced.add(path)
                if (new := self._read(path)).is_no_worse_than(self._readings[path]):
                    self._readings[path] = new

    def _give_to_all(self, shared: Needs, paths: list[str]) -> bool:
        changed = {}
        for path in paths:
            needs = _joined(shared, self._proposal.needs[path])
            if needs != self._proposal.needs[path]:
                # A header that the file does not need must not replace its `#ifndef` defaults.
                added = set(needs.prepend).difference(self._proposal.needs[path].prepend)
                if any(self._project.macros(it) & self._project.macros(path) for it in added):
                    return False
                changed[path] = needs, self._read(path, needs)
                new, old = changed[path][1], self._readings[path]
                if not new.is_no_worse_than(old) or _clashes(new) > _clashes(old):
                    return False
        for path, (needs, reading) in changed.items():
            self._proposal.needs[path], self._readings[path] = needs, reading
        return True

    # The macros that are left to the host

    def _list_macros(self, readings: dict[str, Reading]) -> None:
        """A macro is defined for all only if each build that has the word lacks it."""
        proposal = self._proposal
        builds = [
            build
            for path, reading in readings.items()
            for build in reading.checked
            if not (self._is_host(path) and build.errors)
        ]
        words = [
            set[str]().union(*map(self._reader.words, build.unit.stream.files.values()))
            for build in builds
        ]
        for name in sorted({name for build in builds for name in build.values}):
            users = [build for build, own in zip(builds, words, strict=True) if name in own]
            values = [dict(build.program.options.defines).get(name) for build in users]
            origin = proposal.origins.get(name)
            if not all(map(is_symbol, values)) or not users:
                proposal.optional_macros.add(name)
            elif origin and origin.value is not None and not origin.is_flag:
                proposal.defines[origin.name] = origin.value
            else:
                proposal.host_macros.add(name)
        proposal.switches = {
            name
            for build in builds
            for name in build.unit.stream.tested_macros & proposal.origins.keys()
            if name not in proposal.defines
            and may_be_hosts(name)
            and not re.search(_OTHER_LANGUAGE, name)
            and other_settings(build.unit.stream, build.program, name)
        }
        tested = {name for reading in readings.values() for name in reading.undefined}
        tested -= {*proposal.optional_macros, *proposal.host_macros, *proposal.switches}
        tested.difference_update(self._project.definers)
        proposal.left_off = {name for name in tested if name.isupper() and may_be_hosts(name)}


def _sample(paths: list[str]) -> list[str]:
    return paths[:: len(paths) // SAMPLE + 1]


def _troubles(reading: Reading) -> int:
    """What lint would report for lack of a define."""
    return sum(len(build.errors) for build in reading.checked) + _clashes(reading)


def _missing_includes(reading: Reading) -> set[str]:
    return {item.message for item in reading.errors if item.rule == "missing-include"}


def _clashes(reading: Reading) -> int:
    findings = (item for build in reading.builds for item in build.unit.findings)
    return len({item.span for item in findings if item.rule in ("redefinition", "macro-redefined")})


def _parts(needs: Needs) -> Iterator[Needs]:
    yield from [Needs(std=needs.std)] if needs.std else ()
    yield from (Needs(requires=(name,)) for name in needs.requires)
    yield from (Needs(prepend=(path,)) for path in needs.prepend)


def _joined(first: Needs, second: Needs) -> Needs:
    return Needs(
        max(first.std or "", second.std or "") or None,
        tuple(dict.fromkeys(first.requires + second.requires)),
        tuple(dict.fromkeys(first.prepend + second.prepend)),
        second.strip_includes,
    )
