"""Saying what the analyses had to leave out."""

from collections.abc import Iterator

from clcheck.checks.registry import Context, rule
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Problem, Tokens


@rule("not-analysed", Unit)
def not_analysed(unit: Unit, ctx: Context) -> Iterator[Problem]:
    errors = {finding.span[:2] for finding in unit.findings if finding.severity == "error"}
    said = set()
    for where, (function, (what, is_misread)) in ctx.unchecked.items():
        if is_misread:
            span = ctx.stream.span(where)
            if any((span.path, line) in errors for line in range(span.line, span.end_line + 1)):
                continue  # the error is the one cause, and has its own finding
            help = "mend it, or define the macros that it uses with `-D`"
        elif "recursive" in what:
            continue  # likewise
        else:
            help = (
                "state the launch and the arguments' limits, or move a part to a kernel of its own"
            )
        if function not in said:
            said.add(function)
            message = f"`{function.name}` is not fully checked for races and bounds: {what}"
            yield Problem(Tokens(where.start, where.start), message, help)
