"""One `clcheck run`, from the command to a plan that checks what it did."""

import os
import shlex
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

from clcheck.engine.plan import Plan
from clcheck.engine.planner import make_plan
from clcheck.engine.project import lint_plan
from clcheck.engine.recorded import Recorded
from clcheck.errors import ClcheckError
from clcheck.findings import Finding
from clcheck.project.discovery import FileTree, repository_root
from clcheck.project.program import Program
from clcheck.recorder.assembly import Assembly
from clcheck.recorder.build_logs import build_findings
from clcheck.recorder.environment import prepare
from clcheck.recorder.process import describe_status, run_command
from clcheck.recorder.replay import RecordedRun, replay
from clcheck.recording import storage
from clcheck.result import Result

COMMAND = "<command>"  # the place of a finding that is about the run as a whole
# Reading more host code than this takes longer than all the rest, and is left to `lint`.
_MOST_HOST_TEXT = 300_000


class Capture(NamedTuple):
    status: int  # the command's
    plan: Plan
    saved: bytes  # the recording, for a file at the path that was given
    build_findings: list[Finding]

    def check(self, *, jobs: int | None, cache: bool = True, contracts: bool = False) -> Result:
        """Lint what was recorded, and add the drivers' errors on lines where `lint` found none."""
        result = lint_plan(self.plan, jobs=jobs, cache=cache, contracts=contracts)
        linted = {item.span[:2] for item in result.findings if item.severity == "error"}
        result.findings += (
            item
            for item in self.build_findings
            if item.span[:2] not in linted and self.plan.policy.enables(item.span, item.rule)
        )
        return self.plan.finish(result, linted=True)


def capture(command: Sequence[str], empty: Plan, save: str | None) -> Capture:
    """`empty` is a plan with the project's settings, and no programs yet."""
    recorded = Recorded(empty, as_built=True)
    # A child that outlives the command may still be writing to the folder.
    with tempfile.TemporaryDirectory(prefix="clcheck-run-", ignore_cleanup_errors=True) as folder:
        variables, obstacle = prepare(command[0], folder)
        status = run_command(command, variables)
        run = replay(folder, recorded.files)
    if not (run.builds or run.opaque):
        raise ClcheckError(
            f"nothing was recorded: {_why_nothing(command[0], status, run, obstacle)}"
        )
    if obstacle:
        run.gaps[f"what was not called through pyopencl, as {obstacle}"] = None
    here = os.getcwd()
    root = repository_root(here) or empty.settings.root or here
    assembly = Assembly(run, root, FileTree(empty.settings), recorded.files)
    file = save or os.path.join(root, "recording.json")
    saved = storage.encode(assembly.recording(), root, file)
    # What is checked is what was saved, so that `lint --recording` finds the same.
    recorded.add(storage.decode(saved, file), COMMAND)
    findings, texts = build_findings(run.builds, assembly.origins, recorded.files)
    recorded.texts |= {**texts, COMMAND: shlex.quote(os.path.basename(command[0]))}
    is_small = assembly.origins.host_size <= _MOST_HOST_TEXT
    read = _as_read(recorded.programs, empty) if is_small else []
    return Capture(status, recorded.plan(read), saved, findings)


def _as_read(programs: list[Program], empty: Plan) -> list[Program]:
    """The same programs as `lint` finds them, with what it reads in their hosts' text."""
    launched = [program for program in programs if program.host.launches]
    hosts = {it.span.path for program in launched for it in program.host.launches if it.span}
    paths = hosts | {program.name for program in launched}
    own = sorted(path for path in paths if os.path.isfile(path) and empty.policy.owns(path))
    try:
        return make_plan(own, empty.policy.request).programs if own else []
    except ClcheckError:  # it finds none
        return []


def _why_nothing(name: str, status: int, run: RecordedRun, obstacle: str | None) -> str:
    ending = f", and {describe_status(status)}" if status else ""
    if run.processes:
        failures = (failure for use in run.tracker.uses().values() for failure in use.failures)
        failed = next((f"; {it.call} failed with {it.error}" for it in failures), "")
        advice = "; `clcheck doctor` tells whether it has a device"
        return f"{name} started OpenCL but built no program{ending}{failed or advice}"
    if obstacle:
        return f"{name} made no call through pyopencl{ending}; {obstacle}"
    return (
        f"{name} made no OpenCL call that could be seen{ending}. Either it uses no OpenCL device, "
        "or it clears its environment, or it brings a loader that has no layers; "
        f"`clcheck doctor --binary {shlex.quote(name)}` shows its loader"
    )
