"""Puts the programs of recordings into a plan, in place of what the project's text suggests."""

import os
from collections.abc import Callable, Iterable

from clcheck.catalogue import finding
from clcheck.engine.plan import Part, Plan
from clcheck.engine.session import Session
from clcheck.errors import ClcheckError
from clcheck.findings import Finding, Note, Span
from clcheck.project.launches import HostUse, known_sizes
from clcheck.project.options import combine
from clcheck.project.paths import HOST_SUFFIXES, shown
from clcheck.project.patterns import within
from clcheck.project.program import Program, Source
from clcheck.project.review import stops_reading
from clcheck.recording.files import Files
from clcheck.recording.model import OpaqueProgram, RecordedProgram, Recording, Signature
from clcheck.recording.programs import GENERATED, name_variants, rebuild, why_unreadable
from clcheck.recording.signatures import difference, signatures_of
from clcheck.recording.storage import load
from clcheck.result import CheckedLaunch, Result

_RECORD_AGAIN = "record the run again, with `clcheck run --save FILE -- COMMAND`"
_MOST_NAMED = 5


def with_recordings(plan: Plan, recordings: Iterable[str], paths: list[str]) -> Plan:
    """`paths` are the absolute ones of the run. Only the programs that they hold are added."""
    recorded = Recorded(plan)
    for file in dict.fromkeys(map(os.path.abspath, recordings)):
        named = file in map(os.path.abspath, plan.review.request.recordings)
        # Generated text is under no folder, so it goes with the recording itself.
        takes_all = any(within(file, path) or (named and path == os.getcwd()) for path in paths)

        def wanted(files: Iterable[str], takes_all: bool = takes_all) -> bool:
            return takes_all or any(
                within(os.path.abspath(f), path) for f in files for path in paths
            )

        recorded.add(load(shown(file), recorded.files.placer), shown(file), wanted)
    return recorded.plan()


class Recorded:
    """The recordings of one plan, and what they add to its result."""

    def __init__(self, plan: Plan, *, as_built: bool = False) -> None:
        """Programs that are checked `as_built` keep their device as their target."""
        self._plan, self._as_built = plan, as_built
        self._session = Session(plan.review.texts)
        self.files = Files(lambda path: plan.review.text(shown(path)))
        self.texts: dict[str, str] = {}  # generated ones, by path
        self._programs: list[Program] = []
        self._linked: set[str] = set()
        self._findings: list[Finding] = []
        self._unchecked: list[CheckedLaunch] = []
        self._unlaunched: dict[tuple[str, str], Span] = {}
        self._launched: set[tuple[str, str]] = set()

    def add(
        self,
        recording: Recording,
        name: str,
        wanted: Callable[[Iterable[str]], bool] = lambda _: True,
    ) -> None:
        """`name` is the place for what is said of the recording as a whole."""
        changed = self.files.changed(recording)
        hosts: set[str] = set()
        for recorded in recording.programs:
            own = {launch.span.path for launch in recorded.host.launches if launch.span}
            if wanted([*(p.path for p in recorded.pieces if p.path), *recorded.headers, *own]):
                hosts |= own
                self._add_program(recorded, changed, Span(name))
        for opaque in recording.opaque_programs:
            if wanted([opaque.span.path] if opaque.span else []):
                self._add_opaque(opaque, Span(name))
        for gap in recording.gaps if wanted([]) else ():
            self._findings.append(finding("unchecked-launch", Span(name), f"not recorded: {gap}"))
        if edited := sorted(hosts & changed):
            message = f"{_listed(edited)} changed since the recording; the launches may differ now"
            self._stale(Span(name), message, severity="note")

    def _stale(self, span: Span, message: str, severity: str = "warning") -> None:
        self._findings.append(
            finding("stale-recording", span, message, _RECORD_AGAIN)._replace(severity=severity)
        )

    def _add_program(self, recorded: RecordedProgram, changed: set[str], home: Span) -> None:
        if reason := why_unreadable(recorded):
            self._add_opaque(OpaqueProgram(reason, recorded.span, recorded.host), home)
            return
        program, outdated, missing = rebuild(recorded, self.files, changed)
        for path in missing:
            self._stale(home, f"{path} is gone, so its recorded launches are not checked")
        for path in outdated:
            self._stale(
                home,
                f"{path} has changed, and only the host can fill it in; the old text is checked",
            )
        if missing:
            self._skip(recorded.host, f"{missing[0]} is gone")
            return
        self.texts |= {
            s.path: s.text or "" for s in program.sources if s.path.startswith(GENERATED)
        }
        signatures = recorded.signatures
        if changed.intersection((*(piece.path for piece in recorded.pieces), *recorded.headers)):
            program, signatures = self._without_changed_kernels(program, signatures, home)
        if not program.name.startswith(GENERATED):
            self._launched |= {(program.name, launch.kernel) for launch in program.host.launches}
            self._unlaunched |= {(program.name, it.kernel): Span(program.name) for it in signatures}
        self._linked.update(source.path for source in program.sources if recorded.linked)
        # With no line of the host's, a failed call has no place in the kernel's file either.
        failures = tuple(it._replace(span=it.span or home) for it in program.host.failures)
        self._programs.append(program._replace(host=program.host._replace(failures=failures)))

    def _without_changed_kernels(
        self, program: Program, recorded: tuple[Signature, ...], home: Span
    ) -> tuple[Program, tuple[Signature, ...]]:
        """Old arguments say nothing of a kernel that now takes others."""
        try:
            unit = self._session.parse(program)
        except ClcheckError:  # the check itself will say why
            return program, recorded
        if any(stops_reading(item.rule) for item in unit.findings):
            # Such an error must be seen, even in a kernel that it has made unrecognizable.
            self._skip(program.host, "its source has an error")
            return program._replace(host=HostUse()), ()
        today = {signature.kernel: signature for signature in signatures_of(unit)}
        spans = {kernel.name: unit.stream.span(kernel.prototype) for kernel in unit.kernels}
        host = program.host
        for then in recorded:
            name, change = then.kernel, difference(then, today.get(then.kernel))
            own = tuple(launch for launch in host.launches if launch.kernel == name)
            if change and own:
                message = (
                    f"kernel `{name}` {change}, so its launches in {home.path} are not checked"
                )
                self._stale(spans.get(name, Span(program.name)), message)
                self._skip(HostUse(own), f"the recording is stale: the kernel {change}")
            if change:
                host = host._replace(
                    launches=tuple(launch for launch in host.launches if launch.kernel != name),
                    requests=tuple(request for request in host.requests if request.name != name),
                    hazards=tuple(
                        h for h in host.hazards if name not in (h.first.kernel, h.second.kernel)
                    ),
                )
                self._launched.add((program.name, name))
        return program._replace(host=host), tuple(today.values())

    def _add_opaque(self, program: OpaqueProgram, home: Span) -> None:
        kernels = sorted({launch.kernel for launch in program.host.launches if launch.enqueued})
        having = f" with {_listed([f'`{name}`' for name in kernels])}" if kernels else ""
        help = "turn off the application's cache of binaries, so that it builds from source"
        self._findings.append(
            finding(
                "unchecked-launch",
                program.span or home,
                f"a program{having} is not checked: {program.reason}",
                help if "binary" in program.reason else "",
            )
        )
        self._skip(program.host, f"its program is not checked: {program.reason}")
        failures = [(f.call, f.error, f.span) for f in program.host.failures]
        failures += [
            (f"the launch of `{it.kernel}`", it.error, it.span)
            for it in program.host.launches
            if it.error
        ]
        for call, error, span in failures:
            self._findings.append(
                finding("failed-call", span or home, f"{call} failed with {error}")
            )

    def _skip(self, host: HostUse, reason: str) -> None:
        self._unchecked += (
            CheckedLaunch(
                it.kernel,
                it.times,
                known_sizes(it.global_size),
                known_sizes(it.local_size),
                "unknown",
                reason,
                None,
                it.span,
                True,
            )
            for it in host.launches
            if it.enqueued
        )

    def plan(self) -> Plan:
        review, parts = self._plan.review, self._plan.parts
        covered = {
            place for program in self._programs for s in program.sources for place in _places(s)
        }
        kept = [
            part._replace(
                programs=[p for p in part.programs if covered.isdisjoint(_places(p.sources[-1]))]
            )
            for part in parts
        ]
        for program in name_variants(self._programs):
            settings = review.settings(program.name)
            part = next(part for part in kept if part.settings is settings)
            part.programs.append(self._configured(program, part))
        review.embedded = [it for it in review.embedded if covered.isdisjoint(_places(it.source))]
        lines = {
            launch.span[:2] for p in self._programs for launch in p.host.launches if launch.span
        }
        review.unmatched = [it for it in review.unmatched if not (it.span and it.span[:2] in lines)]
        review.generated |= self.texts
        review.amendments.append(self._amend)
        return Plan(kept, review)

    def _configured(self, program: Program, part: Part) -> Program:
        """The recording gives the sources and the options. The project gives the rest."""
        flags = self._plan.review.request.recipe
        recipe = part.settings.recipe.under(flags)
        return program._replace(
            options=combine(program.options, flags.options),
            targets=program.targets if self._as_built else recipe.targets or program.targets,
            requires=recipe.requires,
            host_headers=recipe.host_headers,
        )

    def _amend(self, findings: list[Finding], result: Result, linted: bool) -> list[Finding]:
        said = list(self._findings) if self._plan.review.request.shard[0] == 1 else []
        if linted:
            result.launches += self._unchecked
            said += self._never_launched()
        else:
            said = [item for item in said if item.rule != "failed-call"]
        # Another part of a linked program may define the function.
        moot = {("undefined-function", path) for path in self._linked}
        # What the recorded macros leave out is not part of the program.
        paths = {source.path for program in self._programs for source in program.sources}
        moot |= {(rule, path) for rule in ("unchecked-kernel", "unchecked-file") for path in paths}
        findings = [item for item in findings if (item.rule, item.span.path) not in moot]
        filled_in = {s.path for p in self._programs for s in p.sources if s.text is not None}
        unique: dict[object, Finding] = {}
        for item in findings:
            if item.fix and any(edit.span.path in filled_in for edit in item.fix.edits):
                item = item._replace(fix=None)
            unique.setdefault(self._cause(item), item)
        enabled = (item for item in said if self._plan.review.enables(item.span, item.rule))
        return [*unique.values(), *enabled]

    def _cause(self, item: Finding) -> object:
        """A generator makes the same line many times over, in texts that differ elsewhere."""
        if item.span.path not in self.texts:
            return item
        line = self.texts[item.span.path].split("\n")[item.span.line - 1 : item.span.line]
        return item.rule, item.message, "".join(line).strip()

    def _never_launched(self) -> list[Finding]:
        idle = {
            key: span for key, span in sorted(self._unlaunched.items()) if key not in self._launched
        }
        if not idle:
            return []
        names = _listed([f"`{name}`" for name in dict.fromkeys(name for _, name in idle)])
        first, *others = dict.fromkeys(idle.values())
        notes = tuple(Note("some are in this file", span) for span in others[:_MOST_NAMED])
        verb, them = ("is", "it") if len(idle) == 1 else ("are", "them")
        message = f"{names} {verb} not judged: the run built but never launched {them}"
        return [
            finding(
                "unchecked-launch",
                first,
                message,
                "record a run that does, or lint without the recording",
                notes,
            )
        ]


def _places(source: Source) -> set[tuple[str, int]]:
    """The lines of a host that a source stands on; line 0 is all of a kernel file."""
    if source.anchors and source.path.lower().endswith(HOST_SUFFIXES):
        return {(source.path, anchor.line) for anchor in source.anchors}
    return {(source.path, 0)}


def _listed(names: list[str]) -> str:
    shown = names[:_MOST_NAMED] + [f"{len(names) - _MOST_NAMED} more"] * (len(names) > _MOST_NAMED)
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))
