"""Puts the programs of recordings into a plan, in place of what the project's text suggests."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

from clcheck.engine.plan import Part, Plan
from clcheck.engine.recorded_notices import Notices
from clcheck.engine.session import Session
from clcheck.errors import ClcheckError
from clcheck.findings import Finding, Span
from clcheck.project.launches import HostUse
from clcheck.project.options import combine
from clcheck.project.paths import HOST_SUFFIXES, shown
from clcheck.project.patterns import within
from clcheck.project.policy import stops_reading
from clcheck.project.program import Program, Source
from clcheck.recording.files import Files
from clcheck.recording.host_text import with_host_text
from clcheck.recording.model import OpaqueProgram, RecordedProgram, Recording, Signature
from clcheck.recording.programs import GENERATED, name_variants, rebuild, why_unreadable
from clcheck.recording.signatures import difference, signatures_of, without_kernel
from clcheck.recording.storage import load
from clcheck.result import Result

Wanted = Callable[[Iterable[str]], bool]  # of the files that a program is made of or launched from
_Place = tuple[str, int]


def with_recordings(plan: Plan, recordings: Iterable[str], paths: list[str]) -> Plan:
    """`paths` are the absolute ones of the run. Only the programs that they hold are added."""
    recorded = Recorded(plan)
    named = set(map(os.path.abspath, plan.policy.request.recordings))
    for file in dict.fromkeys(map(os.path.abspath, recordings)):
        # Generated text is under no folder, so it goes with the recording itself.
        if any(within(file, path) for path in paths) or (file in named and os.getcwd() in paths):
            recorded.add(load(shown(file)), shown(file))
        else:
            recorded.add(load(shown(file)), shown(file), partial(_any_within, paths))
    return recorded.plan(plan.programs)


def _any_within(paths: list[str], files: Iterable[str]) -> bool:
    return any(within(os.path.abspath(file), path) for file in files for path in paths)


class Recorded:
    """The recordings of one plan."""

    def __init__(self, plan: Plan, *, as_built: bool = False) -> None:
        """Programs that are checked `as_built` keep their device as their target."""
        self._plan, self._as_built = plan, as_built
        self._session = Session(plan.policy.texts)
        self._notices = Notices()
        self.files = Files(lambda path: plan.policy.text(shown(path)))
        self.texts: dict[str, str] = {}  # generated ones, by path
        self.programs: list[Program] = []

    def add(self, recording: Recording, name: str, wanted: Wanted = lambda _: True) -> None:
        """`name` is the place for what is said of the recording as a whole."""
        home, today = Span(name), self.files.since(recording)
        for recorded in recording.programs:
            sources = {*(piece.path for piece in recorded.pieces if piece.path), *recorded.headers}
            hosts = {launch.span.path for launch in recorded.host.launches if launch.span}
            if not wanted(sources | hosts):
                continue
            recorded = today.placed(recorded)
            if reason := why_unreadable(recorded):
                self._notices.opaque(OpaqueProgram(reason, recorded.span, recorded.host), home)
                continue
            for launch in recorded.host.launches:
                if launch.span and today.changed(launch.span.path):
                    self._notices.host_changed(launch.span, home)
            self._add_program(recorded, set(filter(today.changed, sources)), home)
        for opaque in recording.opaque_programs:
            if wanted([opaque.span.path] if opaque.span else []):
                self._notices.opaque(today.placed(opaque), home)
        for gap in recording.gaps if wanted([]) else ():
            self._notices.gap(gap, home)

    def _add_program(self, recorded: RecordedProgram, changed: set[str], home: Span) -> None:
        program, outdated, missing = rebuild(recorded, self.files, changed)
        if missing:
            self._notices.file_gone(missing[0], recorded.host, home)
            return
        for path in outdated:
            self._notices.template_changed(path, home)
        signatures = recorded.signatures
        if changed:
            program, signatures = self._without_changed_kernels(program, signatures, home)
        if not program.name.startswith(GENERATED):
            self._notices.built(program.name, [it.kernel for it in signatures], recorded.host)
        generated = (source for source in program.sources if source.path.startswith(GENERATED))
        self.texts |= {source.path: source.read() for source in generated}
        # With no line of the host's, a failed call has no place in the kernel's file either.
        failures = tuple(it._replace(span=it.span or home) for it in program.host.failures)
        self.programs.append(program._replace(host=program.host._replace(failures=failures)))

    def _without_changed_kernels(
        self, program: Program, recorded: tuple[Signature, ...], home: Span
    ) -> tuple[Program, tuple[Signature, ...]]:
        """Drop the recorded launches of each kernel whose parameters have changed since."""
        try:
            unit = self._session.parse(program)
        except ClcheckError:  # the check itself will say why
            return program, recorded
        today = {signature.kernel: signature for signature in signatures_of(unit)}
        spans = {kernel.name: unit.stream.span(kernel.prototype) for kernel in unit.kernels}
        unread = any(stops_reading(item.rule) for item in unit.findings)
        host = program.host
        for then in recorded:
            if change := difference(then, today.get(then.kernel)):
                host, dropped = without_kernel(host, then.kernel)
                if unread:  # the error is reported, and may be all that has changed
                    self._notices.skip(dropped, "its source has an error")
                elif dropped.launches:
                    span = spans.get(then.kernel, Span(program.name))
                    self._notices.kernel_changed(
                        f"kernel `{then.kernel}` {change}", dropped, span, home
                    )
        return program._replace(host=host), tuple(today.values())

    def plan(self, read: list[Program]) -> Plan:
        """`read` are the programs that the project's text gives, with what their hosts show."""
        policy = self._plan.policy
        covered = {place for program in self.programs for place in _places(*program.sources)}
        uses: dict[_Place, list[HostUse]] = defaultdict(list)
        for program in read:
            for place in _places(program.sources[-1]):
                uses[place].append(program.host)

        def left(part: Part) -> list[Program]:
            return [it for it in part.programs if covered.isdisjoint(_places(it.sources[-1]))]

        parts = [part._replace(programs=left(part)) for part in self._plan.parts]
        launched = set()
        for program in name_variants(self.programs):
            own = {id(use): use for place in _places(*program.sources) for use in uses[place]}
            host = with_host_text(program.host, own.values()) if own else program.host
            launched |= {launch.span[:2] for launch in host.launches if launch.span}
            part = next(part for part in parts if part.settings is policy.settings(program.name))
            part.programs.append(self._configured(program._replace(host=host), part))
        policy.embedded = [it for it in policy.embedded if covered.isdisjoint(_places(it.source))]
        policy.unmatched = [it for it in policy.unmatched if (it.span or ())[:2] not in launched]
        policy.recorded_sources |= {path for path, _ in covered}
        policy.generated |= self.texts
        policy.amendments.append(self._amend)
        return Plan(parts, policy)

    def _configured(self, program: Program, part: Part) -> Program:
        """The recording gives the sources and the options. The project gives the rest."""
        flags = self._plan.policy.request.recipe
        recipe = part.settings.recipe.under(flags)
        return program._replace(
            options=combine(program.options, flags.options),
            targets=program.targets if self._as_built else recipe.targets or program.targets,
            requires=recipe.requires,
            host_headers=recipe.host_headers,
        )

    def _amend(self, findings: list[Finding], result: Result, linted: bool) -> list[Finding]:
        policy = self._plan.policy
        sources = [(program, source) for program in self.programs for source in program.sources]
        # What the recorded macros leave out is not part of the program, and another part of a
        # linked program may define a function.
        moot = {
            (rule, it.path) for _, it in sources for rule in ("unchecked-kernel", "unchecked-file")
        }
        moot |= {("undefined-function", it.path) for program, it in sources if program.linked}
        moot |= {
            ("unchecked-file", shown(path)) for path in policy.scope.idle if os.path.isdir(path)
        }
        # Columns are only approximate in text that the host has changed.
        unfixable = {source.path for _, source in sources if source.text is not None}
        unique: dict[object, Finding] = {}
        for item in findings:
            if item.fix and any(edit.span.path in unfixable for edit in item.fix.edits):
                item = item._replace(fix=None)
            if (item.rule, item.span.path) not in moot:
                unique.setdefault(self._cause(item), item)
        if policy.request.shard[0] > 1:  # the first shard says it for all
            return list(unique.values())
        result.launches += self._notices.skipped if linted else []
        said = self._notices.findings(linted=linted)
        return [*unique.values(), *(item for item in said if policy.enables(item.span, item.rule))]

    def _cause(self, item: Finding) -> object:
        """A key that merges findings on equal lines of different generated programs."""
        if not item.span.path.startswith(GENERATED):
            return item
        line = self.texts.get(item.span.path, "").split("\n")[item.span.line - 1 : item.span.line]
        return item.rule, item.message, "".join(line).strip()


def _places(*sources: Source) -> set[_Place]:
    """The lines of a host that they stand on; line 0 is all of a kernel file."""
    return {
        (source.path, line)
        for source in sources
        for line in (
            (anchor.line for anchor in source.anchors)
            if source.anchors and source.path.lower().endswith(HOST_SUFFIXES)
            else [0]
        )
    }
