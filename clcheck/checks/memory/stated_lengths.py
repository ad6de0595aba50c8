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
        source = next(it for it in ctx.job.assumptions if it.buffer is access.region.variable)
        yield Problem(
            access.node,
            f"`{text}` needs `{formula(needed)}` elements of `{name}`, which has `{formula(stated)}`",
            "guard the access, or mend the assumption",
            [(source.span, f"`{source.text}` is assumed here"), *call_notes(access.at)],
        )
