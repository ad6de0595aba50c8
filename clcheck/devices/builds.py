"""Builds every program on every device, and gathers the verdicts into a result."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from dataclasses import replace
from typing import NamedTuple

from clcheck.catalogue import Selection, finding, page, rule_names
from clcheck.devices import DEFAULT_TIMEOUT
from clcheck.devices.abilities import Abilities
from clcheck.devices.expected import Expected, expect
from clcheck.devices.inventory import Inventory, choose, take_inventory
from clcheck.devices.locations import Headers, Locator
from clcheck.devices.logs import parse_log
from clcheck.devices.processes import WorkerReplies, Workers
from clcheck.devices.submission import Submission, prepare
from clcheck.devices.verdict import BuildJudge
from clcheck.engine.session import Session
from clcheck.errors import ClcheckError
from clcheck.findings import Finding, Span, merge
from clcheck.project.program import Program
from clcheck.result import Build, CheckedProgram, Kernel, Result

Progress = Callable[[int, int, Build | None], None]


class _Job(NamedTuple):
    number: int  # of the program
    submission: Submission
    abilities: Abilities
    debug: bool


def build_programs(
    programs: Sequence[Program],
    *,
    device_filters: Sequence[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
    debug: bool = False,
    progress: Progress | None = None,
    jobs: int | None = None,
    selection: Selection | None = None,
    compile_only: bool = False,
) -> Result:
    """Build on each device that matches a filter, or on all if there is none.

    `timeout` is in seconds for each build. `compile_only` stops at the driver's own verdict and its
    log. `progress` is told how many builds are done, of how many, and the latest.
    """
    if not programs:
        return Result()
    with Workers(timeout, jobs) as workers:
        inventory = take_inventory(workers)
        chosen, failure = choose(inventory, device_filters)
        devices = [Abilities(found, workers) for found in chosen]
        submissions, session = [], Session()
        for program in programs:
            try:
                submissions.append(prepare(program.with_own_defaults(), workers.scratch, session))
            except ClcheckError as error:  # one unreadable file must not cost the others' builds
                failure = failure or str(error)
        run = _Run(workers, submissions, compile_only)
        result = run.build_all(devices, debug, progress or (lambda done, total, build: None))
    result.failure = failure or _nothing_built(result.builds)
    if not chosen:
        from clcheck.doctor.snapshot import take_snapshot

        result.doctor = take_snapshot()
    else:
        start = Span(programs[0].sources[0].path)
        result.findings += _unusable(inventory, devices, start, named=bool(device_filters))
    _keep_selected(result, selection or Selection())
    result.findings = merge(result.findings)
    return result


def add_builds(linted: Result, built: Result) -> Result:
    """The result of `lint`, with the builds of the same programs."""
    return replace(
        linted,
        findings=merge(linted.findings + built.findings),
        builds=built.builds,
        devices=built.devices,
        doctor=built.doctor,
        failure=linted.failure or built.failure,
    )


def _keep_selected(result: Result, selection: Selection) -> None:
    # `--select` with only static rules must not hide the findings of the builds.
    chosen = {page(entry).family if entry in rule_names() else entry for entry in selection.select}
    if "build" not in chosen:
        selection = selection._replace(select=())
    result.findings = [f for f in result.findings if selection.enables(f.rule)]
    result.builds = [
        build._replace(findings=tuple(f for f in build.findings if selection.enables(f.rule)))
        for build in result.builds
    ]


class _Run:
    def __init__(self, workers: Workers, submissions: list[Submission], compile_only: bool) -> None:
        self._workers = workers
        self._submissions = submissions
        self._compile_only = compile_only
        headers = Headers()
        self._locators = [Locator(submission, headers) for submission in submissions]
        self._expected: list[Expected] = []

    def build_all(self, devices: list[Abilities], debug: bool, progress: Progress) -> Result:
        jobs = [
            _Job(number, submission, abilities, is_debug)
            for number, submission in enumerate(self._submissions)
            for abilities in devices
            for is_debug in (False, True)[: 1 + debug]
        ]
        # Longest first, so that the run does not end with one core at work and the rest idle.
        order = sorted(range(len(jobs)), key=lambda i: -sum(map(len, jobs[i].submission.texts)))
        futures = {self._workers.submit(self._attempt, jobs[i]): i for i in order}
        progress(0, len(jobs), None)
        result = self._read_programs()  # while the drivers work
        builds: dict[int, Build] = {}
        for future in as_completed(futures):
            index = futures[future]
            builds[index] = self._judge(jobs[index], *future.result())
            progress(len(builds), len(jobs), builds[index])
        for index, job in enumerate(jobs):
            build = _against(builds[index - 1], builds[index]) if job.debug else builds[index]
            result.builds.append(build)
            result.findings += build.findings
        result.devices = [abilities.device for abilities in devices]
        return result

    def _read_programs(self) -> Result:
        result, session = Result(), Session()
        for submission in self._submissions:
            program = submission.program
            expected = expect(program, session)
            self._expected.append(expected)
            result.programs.append(CheckedProgram(program.name, program.variant, expected.files))
            result.kernels += [
                Kernel(name, kernel.span.path, kernel.span.line, program.variant)
                for name, kernel in expected.kernels.items()
            ]
        return result

    def _attempt(self, job: _Job) -> tuple[WorkerReplies, str, str]:
        """The outcome, the exact options, and the reason if the build is skipped."""
        submission, abilities = job.submission, job.abilities
        program, text = submission.program, submission.text
        std = f"-cl-std={program.options.std}" if program.options.std else ""
        if submission.unknown:
            return WorkerReplies(), "", submission.unknown
        reason = abilities.lacks(program) or abilities.fault(ask=False)
        if (
            reason := reason
            or abilities.refuses(program.options.std)
            or abilities.fault(std, ask=False)
        ):
            return WorkerReplies(), "", reason

        extra = abilities.debug_options() if job.debug else []
        extra += ["-cl-nv-verbose"] * abilities.is_nvidia
        options = " ".join(
            [*submission.options, *(o for o in extra if o not in submission.options)]
        )
        if abilities.may_cache:
            text += f"// {uuid.uuid4()}\n"  # no cache has seen this text
        outcome = self._workers.build(
            abilities.found.address,
            source=text,
            options=options,
            folder=submission.folder,
            compile_only=self._compile_only,
        )
        # A failure that points at no line may be the driver's own, and then is not the program's.
        failed = not outcome.succeeded and outcome.ended != "timeout"
        if failed and not any(message.place for message in parse_log(outcome.log)):
            if reason := abilities.fault() or abilities.fault(std):
                return WorkerReplies(), "", reason
        elif any(kernel.get("local_memory") for kernel in outcome.kernels):
            abilities.control()  # here, so that the verdict need not wait for it
        return outcome, options, ""

    def _judge(self, job: _Job, outcome: WorkerReplies, options: str, skipped: str) -> Build:
        program, device = job.submission.program, job.abilities.device.id
        locator = self._locators[job.number]
        build = Build(program.name, program.variant, device, "skipped", debug=job.debug)
        expected = self._expected[job.number]
        if not skipped:
            judge = BuildJudge(program, locator, expected, job.abilities)
            status, reason, findings, kernels = judge.verdict(outcome)
            built = outcome.succeeded and len(kernels) == len(outcome.kernels)
            if expected.valid and not built:
                skipped = job.abilities.lacks_part_of(program.options.std)
        if skipped:
            findings = [finding("build-skipped", locator.start(), f"not built: {skipped}")]
            build = build._replace(reason=skipped)
        else:
            build = build._replace(
                status=status,
                reason=reason,
                kernels=kernels,
                log=outcome.log,
                stderr=outcome.stderr,
                stage="done" if outcome.succeeded else outcome.stage,
                options=options,
                source_hash=job.submission.source_hash,
                seconds=round(outcome.seconds, 3),
            )
        variants = (program.variant,) if program.variant else ()
        own = merge([f._replace(devices=(device,), variants=variants) for f in findings])
        return build._replace(findings=tuple(own))


def _against(normal: Build, debug: Build) -> Build:
    """The debug build, marked where it differs from the normal one."""
    usual = {(f.span, f.rule, f.message) for f in normal.findings}
    findings = tuple(
        f
        if (f.span, f.rule, f.message) in usual
        else f._replace(message=f"only in the debug build: {f.message}")
        for f in debug.findings
    )
    reason = debug.reason
    if debug.status != normal.status:
        reason = "; ".join(
            filter(None, (f"differs from the normal build ({normal.status})", reason))
        )
    return debug._replace(findings=findings, reason=reason)


def _nothing_built(builds: list[Build]) -> str | None:
    if any(build.status != "skipped" for build in builds):
        return None
    reasons = list(dict.fromkeys(build.reason for build in builds))
    return "nothing was built: " + "; ".join(reasons[:3])


def _unusable(
    inventory: Inventory, devices: list[Abilities], start: Span, *, named: bool
) -> Iterator[Finding]:
    help = "`clcheck doctor` examines it; `--device` builds on the others alone"
    for complaint in () if named else inventory.broken:
        yield finding("driver-unusable", start, complaint, help)
    for abilities in devices:
        if fault := abilities.fault(ask=False):
            problem = finding("driver-unusable", start, fault, help)
            yield problem._replace(devices=(abilities.device.id,))
