"""Several stored results as one: the shards of a project, or the runners of a CI matrix."""

from dataclasses import replace
from itertools import islice

from clcheck.findings import Finding, Span, merge
from clcheck.output import wording
from clcheck.result import (
    Build,
    CheckedLaunch,
    CheckedProgram,
    Contract,
    Device,
    Excerpt,
    Kernel,
    Result,
)


def merge_results(runs: dict[str, Result]) -> Result:
    """`runs` is by name, which tells apart devices and files that would otherwise be confused."""
    excerpts: dict[str, Excerpt] = {}
    columns = _Columns()
    merged = Result(excerpts=excerpts)
    programs: dict[tuple[str, str | None], CheckedProgram] = {}
    kernels: dict[Kernel, None] = {}
    launches: dict[CheckedLaunch, int] = {}
    failures = []
    for name, run in runs.items():
        run = _renamed(run, _place_sources(run, name, excerpts), columns.place(run, name))
        merged.findings += run.findings
        merged.builds += [build for build in run.builds if columns.add(build)]
        merged.fixed += run.fixed
        merged.baselined += run.baselined
        merged.doctor = merged.doctor or run.doctor
        kernels |= dict.fromkeys(run.kernels)
        # Each shard or runner sees the same launches, so their counts are not added up.
        for launch in run.launches:
            key = launch._replace(count=0)
            launches[key] = max(launches.get(key, 0), launch.count)
        for program in run.programs:
            known = programs.get(program[:2], program)
            files = tuple(dict.fromkeys(known.files + program.files))
            programs[program[:2]] = program._replace(files=files)
        merged.shards = sorted({*merged.shards, *run.shards})
        # A result that was merged before may lack shards that are here now.
        if failure := (run.failure or "").removesuffix(_missing_shards(run.shards)).strip():
            failures.append(f"{name}: {failure}" if len(runs) > 1 else failure)

    merged.kernels = _merge_kernels(list(kernels))
    # A shard cannot match a launch whose kernel is in another shard.
    matched = {(launch.kernel, launch.span) for launch in launches if launch.program is not None}
    merged.launches = [
        launch._replace(count=count)
        for launch, count in launches.items()
        if launch.program is not None or (launch.kernel, launch.span) not in matched
    ]
    merged.findings = merge(merged.findings)
    merged.programs = list(programs.values())
    merged.devices = [device for device in columns.devices.values() if device]
    merged.failure = "\n".join([*failures, _missing_shards(merged.shards)]).strip() or None
    return merged


def _missing_shards(shards: list[tuple[int, int]]) -> str:
    """A sentence on those that were not given, or nothing."""
    given, totals = set(shards), sorted({total for _, total in shards})
    lacking = sum(totals) - len(given)
    every = ((number, total) for total in totals for number in range(1, total + 1))
    named = [f"{n}/{total}" for n, total in islice((s for s in every if s not in given), 10)]
    if not named:
        return ""
    named += [f"{lacking - len(named):,} more"] * (lacking > len(named))
    subject = f"shards {wording.join(named)} are" if lacking > 1 else f"shard {named[0]} is"
    return f"{subject} missing, so some programs were not checked; give the result of every shard"


def _merge_kernels(kernels: list[Kernel]) -> list[Kernel]:
    """A run that only lists a kernel adds nothing to one that judged it, but for its contract."""
    contracts = {kernel[:4]: kernel.contract for kernel in kernels if kernel.contract}
    judged = {kernel[:4] for kernel in kernels if kernel.verdict or kernel.reason}
    kept = (k for k in kernels if k.verdict or k.reason or k[:4] not in judged)
    return list(
        dict.fromkeys(k._replace(contract=k.contract or contracts.get(k[:4])) for k in kept)
    )


def _place_sources(run: Result, name: str, excerpts: dict[str, Excerpt]) -> dict[str, str]:
    """Add a run's source lines. A file whose text is another here gets a new path."""
    paths = {}
    for path, excerpt in (run.excerpts or {}).items():
        new = path
        if path in excerpts and excerpts[path].digest != excerpt.digest:
            versions = (p for p, known in excerpts.items() if known.digest == excerpt.digest)
            new = next((p for p in versions if p.startswith(f"{path} (")), f"{path} ({name})")
            paths[path] = new
        lines = excerpts.get(new, excerpt).lines | excerpt.lines
        excerpts[new] = Excerpt(excerpt.digest, dict(sorted(lines.items())))
    return paths


class _Columns:
    """Like devices of several runs share a column, unless one build would hide another."""

    def __init__(self) -> None:
        self.devices: dict[str, Device | None] = {}
        self._ids: dict[str, list[str]] = {}  # the columns of each id that runs use
        self._cells: dict[tuple[str, str, str | None, bool], Build] = {}

    def place(self, run: Result, name: str) -> dict[str, str]:
        """The column for each device of a run."""
        described = {device.id: device for device in run.devices}
        placed = {}
        for old in dict.fromkeys([*described, *(build.device for build in run.builds)]):
            device = described.get(old)
            builds = [build for build in run.builds if build.device == old]
            fitting = (c for c in self._ids.get(old, ()) if self._fits(c, device, builds))
            column = next(fitting, None)
            if column is None:
                column = old
                while column in self.devices:
                    column += f" ({name})"
                self._ids.setdefault(old, []).append(column)
                self.devices[column] = device and device._replace(id=column)
            placed[old] = column
        return placed

    def add(self, build: Build) -> bool:
        """Whether the build is new."""
        key = (build.device, build.program, build.variant, build.debug)
        known = self._cells.setdefault(key, build)
        return known is build or _outcome(known) != _outcome(build)

    def _fits(self, column: str, device: Device | None, builds: list[Build]) -> bool:
        if self.devices[column] != (device and device._replace(id=column)):
            return False
        for build in builds:
            known = self._cells.get((column, build.program, build.variant, build.debug))
            if known and _outcome(known) != _outcome(build):
                return False
        return True


def _outcome(build: Build) -> Build:
    return build._replace(device="", seconds=0.0, findings=())


def _renamed(run: Result, paths: dict[str, str], devices: dict[str, str]) -> Result:
    def moved(span: Span) -> Span:
        return span._replace(path=paths.get(span.path, span.path))

    def changed(finding: Finding) -> Finding:
        fix = finding.fix and finding.fix._replace(
            edits=tuple(edit._replace(span=moved(edit.span)) for edit in finding.fix.edits)
        )
        return finding._replace(
            span=moved(finding.span),
            notes=tuple(note._replace(span=moved(note.span)) for note in finding.notes),
            fix=fix,
            devices=tuple(devices.get(device, device) for device in finding.devices),
        )

    def moved_kernel(kernel: Kernel) -> Kernel:
        contract = kernel.contract and Contract(
            tuple(b._replace(span=b.span and moved(b.span)) for b in kernel.contract.buffers),
            kernel.contract.requires,
            tuple(r._replace(span=r.span and moved(r.span)) for r in kernel.contract.requirements),
        )
        return kernel._replace(path=paths.get(kernel.path, kernel.path), contract=contract)

    return replace(
        run,
        findings=[changed(finding) for finding in run.findings],
        programs=[p._replace(files=tuple(paths.get(f, f) for f in p.files)) for p in run.programs],
        kernels=[moved_kernel(kernel) for kernel in run.kernels],
        launches=[each._replace(span=each.span and moved(each.span)) for each in run.launches],
        builds=[
            build._replace(device=devices[build.device], findings=(*map(changed, build.findings),))
            for build in run.builds
        ],
    )
