"""Samplers that no read may use."""

from collections.abc import Iterator

from clcheck.analysis.samplers import CLAMP, CLAMP_TO_EDGE, flaw
from clcheck.checks.registry import Context, rule
from clcheck.semantics import types as t
from clcheck.semantics.tree import Literal, Variable, as_written
from clcheck.syntax.problems import Problem


@rule("invalid-sampler", Variable)
def invalid_sampler(variable: Variable, ctx: Context) -> Iterator[Problem]:
    if variable.type is not t.SAMPLER or variable.init is None:
        return
    bits = as_written(variable.init)
    # The two clamping modes add up to the bits of the repeating one.
    if {CLAMP, CLAMP_TO_EDGE} <= {it.value for it in bits.walk() if type(it) is Literal}:
        yield Problem(variable, "this sampler has two address modes", "keep one of them")
    elif type(bits.value) is int and (flawed := flaw(bits.value)):
        yield Problem(variable, *flawed)
