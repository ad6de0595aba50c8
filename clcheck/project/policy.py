"""What a project's own choices do to the findings of a run."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from clcheck.catalogue import Selection, finding, page
from clcheck.errors import ClcheckError
from clcheck.files import read_text
from clcheck.findings import Finding, Span, merge
from clcheck.project.discovery import repository_root
from clcheck.project.includes import Includes
from clcheck.project.kernel_text import has_conditional_kernel
from clcheck.project.noise import (
    once_for_each_file,
    without_checked_kernels,
    without_foreign_warnings,
    without_generated_copies,
)
from clcheck.project.ownership import Ownership
from clcheck.project.paths import BASELINE_NAME, KERNEL_SUFFIXES, is_kernel_path, shown
from clcheck.project.patterns import within
from clcheck.project.program import PLACEHOLDER
from clcheck.project.settings import Request, Settings
from clcheck.result import CheckedLaunch, Kernel, Result, once_for_each_place

if TYPE_CHECKING:
    from clcheck.project.embedded import Embedded


class Scope(NamedTuple):
    """What a run checked in full, and so may report as unused or mended. Paths are absolute."""

    start: str  # the first path that it was given
    folders: tuple[str, ...] = ()
    headers: frozenset[str] = frozenset()  # checked through every program that includes them
    fragments: frozenset[str] = frozenset()  # left to the programs that seem to include them
    idle: tuple[str, ...] = ()  # the paths that it was given, and found no kernel in


class Policy:
    def __init__(
        self,
        request: Request,
        parts: list[tuple[Settings, Selection]],
        scope: Scope,
        texts: dict[str, str],
        embedded: "list[Embedded]",
        ownership: Ownership,
        includes: Includes,
    ) -> None:
        self._ownership = ownership
        self._includes = includes
        self.owns = ownership.owns
        self.request = request
        self.scope = scope
        self.texts = texts
        self.embedded = embedded
        self.unmatched: list[CheckedLaunch] = []  # launches in the hosts' text
        self.recorded_sources: set[str] = set()  # what a run built, wherever it is from
        self.generated: dict[str, str] = {}  # recorded text that is in no file, by its path
        # Each is given the findings, the result and whether it was linted, before suppressions.
        self.amendments: list[Callable[[list[Finding], Result, bool], list[Finding]]] = []
        self._parts = parts
        self._governing: dict[str, tuple[Settings, Selection]] = {}
        self._covered: set[str] = set()

    def apply(self, result: Result, *, linted: bool) -> Result:
        result.texts.update(self.generated | self.texts)
        result.owns = self.owns
        if linted and (result.launches or self.unmatched):
            result.launches = once_for_each_place(result.launches + self.unmatched)
        result.shards = [self.request.shard] if self.request.shard[1] > 1 else []
        findings = result.findings
        notices: list[Finding] = []
        if self.embedded:
            from clcheck.project.embedded.findings import translate

            findings, notices = translate(findings, self.embedded, self.text)
            if self.request.shard[0] > 1:  # the first shard says it for all
                unread = {item.span for item in self.embedded if item.problem}
                notices = [notice for notice in notices if notice.span not in unread]
        read = {path for program in result.programs for path in program.files}
        notices += self._idle(read, result)
        if unreadable := {item.message for item in findings if item.rule == "unreadable-file"}:
            result.failure = result.failure or min(unreadable)
        if not self.request.variants:
            self._covered = self._covered_in(result, read)
            notices += self._unread(read) + self._switched_off(read, result) if linted else []
        findings = findings + [
            notice for notice in notices if self.enables(notice.span, notice.rule)
        ]
        for amend in self.amendments:
            findings = amend(findings, result, linted)
        if hosts := {it.span.path for it in self.embedded if not is_kernel_path(it.span.path)}:
            findings = without_generated_copies(findings, hosts)
        findings = self._suppress(findings, result, read if linted else None)
        findings = without_foreign_warnings(findings, result, self._is_users)
        some_variants = bool(self.request.variants)
        findings = without_checked_kernels(findings, result, some_variants=some_variants)
        if any(item.fix for item in findings):  # while each still says what its safety rests on
            from clcheck.project.fix_safety import FixSafety

            safety = FixSafety(self.request, self._includes, self._ownership)
            findings = safety.judged(findings, result)
        findings = once_for_each_file(findings)
        findings = [self._graded(_plainly(item)) for item in findings if not self._ignored(item)]
        if self.request.use_baseline:
            findings = self._without_baselines(findings, result)
        result.findings = merge(findings)
        result.kernels = list(map(_plain_kernel, result.kernels))
        kept = {(item.span, item.rule) for item in findings}
        result.builds = [
            build._replace(findings=tuple(f for f in build.findings if (f.span, f.rule) in kept))
            for build in result.builds
        ]
        return result

    def _is_users(self, path: str) -> bool:
        return path in self.recorded_sources or self.owns(path)

    def text(self, path: str) -> str:
        """Empty for a place that is no file, such as one that a driver's log made up."""
        if path in self.generated:
            return self.generated[path]
        try:
            return self.texts[path] if path in self.texts else read_text(path)
        except (ClcheckError, ValueError):
            return ""

    def settings(self, path: str) -> Settings:
        return self._part(path)[0]

    def enables(self, span: Span, rule: str) -> bool:
        return self._part(span.path)[1].enables(rule)

    def covers(self, path: str) -> bool:
        """Whether the run found all that there is to find in a file."""
        return os.path.abspath(path) in self._covered

    def baseline(self, settings: Settings) -> str:
        """Where the baseline is, or would be written."""
        if self.request.baseline:
            return os.path.abspath(self.request.baseline)
        home = settings.root or repository_root(self.scope.start) or os.getcwd()
        return settings.baseline or os.path.join(home, BASELINE_NAME)

    def by_baseline(self, findings: list[Finding]) -> dict[str, list[Finding]]:
        """Each baseline of the run, with the findings that it answers for."""
        places = {settings.path: self.baseline(settings) for settings, _ in self._parts}
        grouped: dict[str, list[Finding]] = {place: [] for place in places.values()}
        for item in findings:
            grouped[places[self.settings(item.span.path).path]].append(item)
        return grouped

    def _part(self, path: str) -> tuple[Settings, Selection]:
        """That of the innermost configuration file that the path is under."""
        if len(self._parts) > 1 and path not in self._governing:
            full = os.path.abspath(path)
            under = [part for part in self._parts if within(full, part[0].root or full)]
            self._governing[path] = max(under or self._parts, key=lambda p: len(p[0].root or ""))
        return self._governing.get(path, self._parts[0])

    def _covered_in(self, result: Result, read: set[str]) -> set[str]:
        included = {path for program in result.programs for path in program.files[1:]}
        own = read - included if self.request.shard[1] == 1 else set()
        return {
            full
            for path in read
            if (full := os.path.abspath(path)) in self.scope.headers
            or path in own
            or any(within(full, folder) for folder in self.scope.folders)
        }

    def _idle(self, read: set[str], result: Result) -> list[Finding]:
        """Say which of the paths that were given played no part."""
        used = read | {launch.span.path for launch in result.launches if launch.span}
        used |= {item.span.path for item in result.findings}
        return [
            finding(
                "unchecked-file",
                Span(path),
                "nothing here was checked: "
                + ("no kernel file is under it" if os.path.isdir(path) else "it shows no kernel"),
                "name the files that hold the kernels, or leave this path out",
            )
            for path in map(shown, self.scope.idle)
            if path not in used
        ]

    def _unread(self, read: set[str]) -> list[Finding]:
        """Say which files seemed to be included, so were no programs, and then never were."""
        seen = set(map(os.path.realpath, read)) if self.scope.fragments else set()
        unread = sorted(shown(p) for p in self.scope.fragments if os.path.realpath(p) not in seen)
        if not unread:
            return []
        others = f", nor were {len(unread) - 1} more like it" if len(unread) > 1 else ""
        return [
            finding(
                "unchecked-file",
                Span(unread[0]),
                f"this file was not checked{others}: it is included only under conditions "
                "that no program meets",
                "define the macro that selects it, name it by itself, or exclude it",
            )
        ]

    def _switched_off(self, read: set[str], result: Result) -> list[Finding]:
        """Say which files were read, and lost every one of their kernels to an `#if`."""
        idle = read - {kernel.path for kernel in result.kernels}
        idle -= partly_read(result.findings, result)
        return [
            finding(
                "unchecked-file",
                Span(path),
                "no kernel of this file was checked: each is under an `#if` that is false",
                "define the macro that switches them on, or exclude the file",
            )
            for path in sorted(idle)
            if path.lower().endswith(KERNEL_SUFFIXES)
            and self.covers(path)
            and has_conditional_kernel(self.text(path))
        ]

    def _suppress(
        self, findings: list[Finding], result: Result, linted: set[str] | None
    ) -> list[Finding]:
        """Obey suppression comments, and report the faulty ones in the files that were linted."""
        paths = sorted({item.span.path for item in findings}.union(linted or ()))
        marked = {path: text for path in paths if "clcheck:" in (text := self.text(path))}
        if not marked:
            return findings
        from clcheck.project.suppressions import Suppressions

        suppressions = Suppressions(marked)
        kept = [item for item in findings if not suppressions.hide(item)]
        if linted is None:
            return kept
        # Code that could not be read has no findings for a comment to hide.
        unsure = partly_read(findings, result)

        def ran(span: Span, rule: str) -> bool:
            return self.covers(span.path) and span.path not in unsure and self.enables(span, rule)

        problems = suppressions.problems(ran)
        return kept + [item for item in problems if self.enables(item.span, item.rule)]

    def _ignored(self, item: Finding) -> bool:
        return any(
            files.verdict(os.path.abspath(item.span.path))
            for files, names in self.settings(item.span.path).per_file_ignores
            if item.rule in names or item.family in names or "all" in names
        )

    def _graded(self, item: Finding) -> Finding:
        severities = dict(self.settings(item.span.path).severities)
        for name in (item.rule, item.family, "all"):
            if name in severities:
                return item._replace(severity=severities[name])
        return item

    def _without_baselines(self, findings: list[Finding], result: Result) -> list[Finding]:
        named = {self.baseline(s) for s, _ in self._parts if s.baseline or self.request.baseline}
        kept = []
        for path, own in self.by_baseline(findings).items():
            if path in named or (os.path.exists(path) and not self.request.isolated):
                from clcheck.project.baseline import Baseline

                own = Baseline(path, self.text, self.owns).load().new_among(own)
            kept += own
        result.baselined = len(findings) - len(kept)
        return kept


def stops_reading(rule: str) -> bool:
    """Whether a finding of this rule means that the code around it was not understood."""
    about = page(rule)
    fatal = about.family in ("syntax", "language", "setup") and about.severity == "error"
    return fatal or rule == "skipped-template"


def partly_read(findings: list[Finding], result: Result) -> set[str]:
    """The files of the programs in which some code may not have reached the rules."""
    broken = {item.span.path for item in findings if stops_reading(item.rule)}
    return {path for p in result.programs if broken.intersection(p.files) for path in p.files}


def _plain(text: str) -> str:
    """Call each placeholder and host macro by the name that the user gave it."""
    return text.replace(PLACEHOLDER, "")


def _plainly(item: Finding) -> Finding:
    writable = item.fix and not any(PLACEHOLDER in edit.text for edit in item.fix.edits)
    return item._replace(
        message=_plain(item.message),
        help=_plain(item.help),
        notes=tuple(note._replace(message=_plain(note.message)) for note in item.notes),
        fix=item.fix if writable else None,
    )


def _plain_kernel(kernel: Kernel) -> Kernel:
    return kernel._replace(
        name=_plain(kernel.name),
        reason=kernel.reason and _plain(kernel.reason),
        assumptions=tuple(map(_plain, kernel.assumptions)),
    )
