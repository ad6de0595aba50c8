"""Memory that is used while something else may still be using it."""

from collections.abc import Iterator
from typing import NamedTuple

from clcheck.analysis.parameter_use import parameter_use
from clcheck.checks.launch.calls import kernels_by_name, on_host
from clcheck.checks.registry import Context, rule
from clcheck.findings import Span
from clcheck.project.launches import Hazard, Use
from clcheck.semantics.tree import Variable
from clcheck.syntax.problems import Problem, Where


class _Access(NamedTuple):
    who: str
    writes: bool
    parameter: Variable | None = None

    @property
    def said(self) -> str:
        what = f"`{self.parameter.name}`" if self.parameter else "the buffer"
        return f"{self.who} {'writes' if self.writes else 'reads'} {what}"


def _access(use: Use, ctx: Context) -> _Access | None:
    """None if the kernel does not touch it, or is not there to be asked."""
    if not use.kernel:
        return _Access(f"a {use.action}", bool(use.writes))
    who = f"kernel `{use.kernel}`"
    if use.elsewhere:
        return _Access(who, False)
    kernel = ctx.shared(kernels_by_name).get(use.kernel)
    if kernel is None or use.position is None or not 0 <= use.position < len(kernel.parameters):
        return None
    parameter = kernel.parameters[use.position]
    found = parameter_use(ctx.unit, kernel, parameter)
    return _Access(who, bool(found.write), parameter) if found.read or found.write else None


def _conflict(hazard: Hazard, ctx: Context) -> tuple[_Access, _Access] | None:
    first, second = _access(hazard.first, ctx), _access(hazard.second, ctx)
    return (first, second) if first and second and (first.writes or second.writes) else None


def _problem(
    hazard: Hazard, sides: tuple[_Access, _Access], message: str, help: str, note: str, ctx: Context
) -> Problem:
    notes: list[tuple[Where, str]] = [
        (it.parameter, f"parameter `{it.parameter.name}` of {it.who} is declared here")
        for it in sides[::-1]
        if it.parameter
    ]
    if not notes:
        placed = [(hazard.first.span, note)] if hazard.first.span else []
        return Problem(hazard.second.span or Span(ctx.stream.path), message, help, placed)
    others = [(hazard.first.span, note), *notes[1:]]
    return on_host(hazard.second.span, notes[0], message, help, others)


@rule("mapped-buffer", Hazard)
def mapped_buffer(hazard: Hazard, ctx: Context) -> Iterator[Problem]:
    if hazard.kind == "mapped" and (sides := _conflict(hazard, ctx)):
        purpose = "writing" if hazard.first.writes else "reading"
        message = f"{sides[1].said} while the host has it mapped for {purpose}"
        help = "unmap it before the launch, and map it again afterwards"
        yield _problem(hazard, sides, message, help, "it is mapped here", ctx)


@rule("unordered-commands", Hazard)
def unordered_commands(hazard: Hazard, ctx: Context) -> Iterator[Problem]:
    where = {"two-queues": "on another queue", "out-of-order": "on this out-of-order queue"}
    if hazard.kind in where and (sides := _conflict(hazard, ctx)):
        first, second = sides
        message = (
            f"{second.said} without waiting for {first.who}, which "
            f"{'writes' if first.writes else 'uses'} the same buffer {where[hazard.kind]}"
        )
        help = "put the earlier command's event into this one's wait list"
        yield _problem(hazard, sides, message, help, "the earlier command is enqueued here", ctx)


@rule("unfinished-transfer", Hazard)
def unfinished_transfer(hazard: Hazard, ctx: Context) -> Iterator[Problem]:
    if hazard.kind == "unfinished-transfer":
        transfer, use = hazard.first, hazard.second
        array = f"`{use.text}`" if use.text else "an array"
        message = (
            f"the host {'changes' if use.writes else 'uses'} {array} before the non-blocking "
            f"{transfer.action} {'into' if transfer.writes else 'from'} it is sure to be over"
        )
        help = f"make the {transfer.action} blocking, or wait for its event or its queue first"
        producer = _access(hazard.source, ctx) if hazard.source else None
        sides = producer or _Access("", False), _Access("", False)
        yield _problem(hazard, sides, message, help, f"the {transfer.action} starts here", ctx)
