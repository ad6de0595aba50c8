"""Gives each kernel of some programs a verdict on races."""

from collections.abc import Sequence

from clcheck.analysis.concurrency.verdicts import judge
from clcheck.engine.checker import failure_finding
from clcheck.engine.session import Session
from clcheck.engine.workers import run_all
from clcheck.findings import merge
from clcheck.project.program import Program
from clcheck.project.targets import load_target
from clcheck.result import CheckedProgram, Kernel, Result
from clcheck.semantics.unit import Unit
from clcheck.symbolic.assumptions import complaints
from clcheck.symbolic.job import job_for

_WORST_FIRST = ("racy", "unknown", "race-free")


def verify_programs(
    programs: Sequence[Program], *, jobs: int | None = None, session: Session | None = None
) -> Result:
    """The findings are the races, and whatever kept a program from being read."""
    whole = Result()
    parts = run_all(_verify, programs, jobs, None, session)
    for part in parts:
        whole.findings += part.findings
        whole.programs += part.programs
        whole.kernels += part.kernels
    whole.findings = merge(whole.findings)
    if failed := sum(bool(part.failure) for part in parts):
        whole.failure = f"{failed} program{'s' * (failed > 1)} could not be checked"
    elif programs and not whole.kernels and not whole.findings:
        whole.failure = "there is no kernel to verify"
    return whole


def _verify(session: Session, program: Program) -> Result:
    result = Result()
    files = dict.fromkeys(source.path for source in program.sources)
    try:
        for target in program.targets:
            unit = session.parse(program, load_target(target))
            files |= dict.fromkeys(unit.stream.files)
            _judge_kernels(unit, program, result)
    except Exception as error:
        result.findings.append(failure_finding(error, program))
        result.failure = str(error) or repr(error)
    # A kernel is as good as it is on the worst of the targets.
    worst: dict[object, Kernel] = {}
    for kernel in result.kernels:
        rivals = worst.get(kernel[:3], kernel), kernel
        worst[kernel[:3]] = min(rivals, key=lambda k: _WORST_FIRST.index(k.verdict or ""))
    result.kernels = list(worst.values())
    variants = (program.variant,) if program.variant else ()
    result.findings = [finding._replace(variants=variants) for finding in result.findings]
    result.programs.append(CheckedProgram(program.name, program.variant, tuple(files)))
    return result


def _judge_kernels(unit: Unit, program: Program, result: Result) -> None:
    stream = unit.stream
    result.findings += [f for f in unit.findings if f.severity == "error" or f.family == "setup"]
    result.findings += [stream.finding("invalid-assumption", p) for p in complaints(unit)]
    for kernel in unit.kernels:
        verdict = judge(job_for(unit, kernel, program.launch(kernel.name)))
        result.findings += [stream.finding(fault.rule, fault.problem) for fault in verdict.faults]
        span = stream.span(kernel.prototype)
        place = kernel.name, span.path, span.line, program.variant
        result.kernels.append(Kernel(*place, verdict.name, verdict.reason, verdict.assumptions))
