"""Gives each kernel a verdict on races: `lint` looks first, and then the prover."""

from collections.abc import Sequence
from functools import partial

from clcheck.analysis.concurrency.verdicts import Verdict, stated_assumptions
from clcheck.analysis.contracts.verifying import prove_with_contract
from clcheck.catalogue import Selection
from clcheck.checks.registry import Context
from clcheck.engine.fallback import check_with_fallback
from clcheck.engine.lint import gather
from clcheck.engine.outcome import Outcome
from clcheck.engine.session import Session
from clcheck.engine.workers import run_all
from clcheck.findings import Finding
from clcheck.project.program import Program
from clcheck.result import Kernel, Result
from clcheck.semantics.tree import Function
from clcheck.symbolic.job import job_for

# A proof takes every access to be within bounds, so one that is shown not to be stands in its way.
_RULES = Selection(("concurrency", "out-of-bounds", "null-pointer-access"), (), ("not-analysed",))
_WORST_FIRST = ("racy", "unknown", "race-free")


def verify_programs(
    programs: Sequence[Program],
    *,
    jobs: int | None = None,
    session: Session | None = None,
    contracts: bool = False,
) -> Result:
    """The findings are the races, and whatever kept a program from being read."""
    work = partial(_verify, selection=_RULES._replace(contracts=contracts))
    result = gather(programs, run_all(work, programs, jobs, None, session))
    result.launches = []
    if programs and not (result.kernels or result.findings or result.failure):
        result.failure = "there is no kernel to verify"
    return result


def _verify(session: Session, program: Program, selection: Selection) -> Outcome:
    outcome = check_with_fallback(session, program, selection, _judge_kernels)
    # A kernel is as good as it is on the worst of the targets.
    worst: dict[object, Kernel] = {}
    for kernel in outcome.kernels:
        rivals = worst.get(kernel[:3], kernel), kernel
        worst[kernel[:3]] = min(rivals, key=lambda k: _WORST_FIRST.index(k.verdict or ""))
    return outcome._replace(kernels=list(worst.values()))


def _judge_kernels(ctx: Context) -> list[Finding]:
    errors = [f for f in ctx.unit.findings if f.severity == "error" and not _RULES.enables(f.rule)]
    for kernel in ctx.unit.kernels:
        verdict = _judge(ctx, kernel, errors)
        ctx.verdicts[kernel.name] = verdict.name, verdict.reason, verdict.assumptions
    return errors


def _judge(ctx: Context, kernel: Function, errors: list[Finding]) -> Verdict:
    job = job_for(ctx.unit, kernel, ctx.program.launch(kernel.name), ctx.target.sub_group_sizes)
    functions = ctx.unit.reachable(kernel)
    faults = [it for function in functions for it in ctx.faults.get(function, ())]
    faults += [it for it in errors if it.rule != "undefined-macro" and _is_in(it, functions, ctx)]
    if faults:
        first = min(faults, key=lambda fault: not _is_race(fault))
        reason = f"line {first.span.line}: {first.message}"
        return Verdict("racy" if _is_race(first) else "unknown", reason, stated_assumptions(job))
    verdict, outside = prove_with_contract(job)
    errors += [ctx.stream.finding("out-of-bounds", outside)] if outside else []
    guesses = [it.message for it in ctx.unit.findings if it.rule == "guessed-condition"]
    return verdict._replace(assumptions=(*verdict.assumptions, *guesses))


def _is_race(finding: Finding) -> bool:
    return finding.family == "concurrency" and finding.rule != "spin-lock"


def _is_in(finding: Finding, functions: list[Function], ctx: Context) -> bool:
    place = finding.span
    spans = map(ctx.stream.span, functions)
    return any(s.path == place.path and s.line <= place.line <= s.end_line for s in spans)
