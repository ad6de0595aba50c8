"""What contracts add to `verify`: proofs of stated lengths, and an assumption to propose."""

import re

from clcheck.analysis.concurrency.verdicts import Verdict, prove, stated_assumptions
from clcheck.analysis.contracts.proposals import propose
from clcheck.analysis.contracts.stated_lengths import UnprovedAccess, doubt
from clcheck.symbolic.execution import execute
from clcheck.symbolic.job import Job
from clcheck.symbolic.trace import GaveUpError
from clcheck.syntax.problems import Problem


def prove_with_contract(job: Job) -> tuple[Verdict, Problem | None]:
    """The verdict, and the access that is shown to be outside a stated length."""
    verdict, outside = _prove(job)
    reason = verdict.reason or ""
    if verdict.name == "unknown":
        if condition := propose(job, lambda more: _prove(more)[0].name == "race-free"):
            cause = re.split(", as with|, depending on|; ", reason)[0]
            advice = f"it is proved with `// clcheck: assume {condition}`"
            verdict = verdict._replace(reason=f"{cause}; {advice}")
    help = "guard the access, state more of what the host guarantees, or mend the length"
    return verdict, outside and Problem(outside.node, outside.reason, help)


def _prove(job: Job) -> tuple[Verdict, UnprovedAccess | None]:
    buffers = dict.fromkeys(f"`{it.buffer.name}`" for it in job.assumptions if it.buffer)
    if not buffers:
        return prove(job), None
    try:
        with execute(job._replace(for_proof=True)) as trace:
            found = doubt(job, trace)
    except GaveUpError as error:
        return Verdict("unknown", str(error), stated_assumptions(job)), None
    if found:
        reason = f"line {job.unit.stream.span(found.node).line}: {found.reason}"
        return Verdict(
            "unknown", reason, stated_assumptions(job)
        ), found if found.is_refuted else None
    verdict = prove(job)
    if verdict.name == "race-free":
        proved = f"every access to {', '.join(buffers)} is proved to be within its stated length"
        verdict = verdict._replace(assumptions=(*verdict.assumptions, proved))
    return verdict, None
