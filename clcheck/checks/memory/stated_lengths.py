"""Accesses past the end of a buffer whose length an assumption states."""

from collections.abc import Iterator

from clcheck.checks.registry import Context, rule
from clcheck.symbolic.trace import Trace, call_notes
from clcheck.syntax.problems import Problem


@rule("out-of-bounds", Trace)
def past_stated_length(trace: Trace, ctx: Context) -> Iterator[Problem]:
    if not trace.stated_lengths:
        return
    from clcheck.analysis.contracts.formulas import formula
    from clcheck.analysis.contracts.stated_lengths import overruns

    for access, needed, stated in overruns(ctx.job, trace):
        name, text = access.region.name, ctx.stream.text(access.node)
        needs, has = formula(needed), formula(stated)
        source = next(it for it in ctx.job.assumptions if it.buffer is access.region.variable)
        yield Problem(
            access.node,
            f"`{text}` needs `{needs}` elements of `{name}`, which has `{has}`",
            "guard the access, or mend the assumption",
            [(source.span, f"`{source.text}` is assumed here"), *call_notes(access.at)],
        )
