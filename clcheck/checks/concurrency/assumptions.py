"""`assume` comments that cannot be read."""

from collections.abc import Iterator

from clcheck.checks.registry import Context, rule
from clcheck.semantics.unit import Unit
from clcheck.symbolic.assumptions import complaints
from clcheck.syntax.problems import Problem


@rule("invalid-assumption", Unit)
def invalid_assumption(unit: Unit, ctx: Context) -> Iterator[Problem]:
    yield from complaints(unit, ctx.program)
