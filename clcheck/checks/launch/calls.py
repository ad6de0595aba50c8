"""A launch together with the kernel that it runs, which is what most `launch` rules are given."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from clcheck.analysis.open_options import OpenOptions
from clcheck.checks.registry import Context
from clcheck.findings import Finding, Picture, Span
from clcheck.project.host_numbers import show
from clcheck.project.launches import Argument, Buffer, Launch, Number, Scalar, Sizes
from clcheck.project.program import PLACEHOLDER
from clcheck.semantics import types as t
from clcheck.semantics.tree import Function, Variable
from clcheck.syntax.problems import Problem, Tokens, Where

AFTER_OTHERS = "after the other rules on a KernelCall"
Notes = Sequence[tuple[Where | None, str]]  # those with no place are left out


def kernels_by_name(ctx: Context) -> dict[str, Function]:
    """All that the program has, launched or not."""
    return {it.name: it for it in ctx.unit.functions.values() if it.is_kernel}


def open_options(ctx: Context) -> OpenOptions:
    return OpenOptions(ctx.program, ctx.stream)


class KernelCall:
    def __init__(self, launch: Launch, kernel: Function, ctx: Context) -> None:
        self.launch = launch
        self.kernel = kernel
        self.ctx = ctx
        self.arguments = {argument.position: argument for argument in launch.arguments}
        self.faults: list[Finding] = []  # what the rules have found in it so far
        self.inherited: list[Finding] = []  # of the kernel itself, which this launch runs into
        self.explained: list[Finding] = []  # of the kernel itself, which only follow from a fault
        # Why it cannot be called safe. An analysis that proves it in bounds and free of races sets
        # this to None, and one that gives up puts its own reason here.
        self.doubt: str | None = "its memory accesses were not analysed"

    @property
    def verdict(self) -> tuple[str, str | None]:
        if faults := self.faults or self.inherited:
            return "faulty", faults[0].message
        if self.launch.error:
            return "faulty", f"the driver answered {self.launch.error}"
        return "unknown" if self.doubt else "safe", self.doubt

    @property
    def parameters(self) -> list[Variable]:
        """The kernel's parameters, up to the first that an unknown build option may change."""
        return self._signature[0]

    @property
    def all_parameters_known(self) -> bool:
        return self._signature[1]

    @cached_property
    def _signature(self) -> tuple[list[Variable], bool]:
        known = self.ctx.shared(_signatures)
        if self.kernel not in known:
            known[self.kernel] = _signature(self.kernel, self.ctx)
        return known[self.kernel]

    def type_of(self, parameter: Variable) -> t.Type:
        """Unknown where the host's build options may make it another."""
        options = self.ctx.shared(open_options)
        is_open = options.may_change(parameter.specifiers) or options.may_change_members(
            parameter.type
        )
        return t.UNKNOWN if is_open else parameter.type

    def pairs(self) -> Iterator[tuple[Argument, Variable]]:
        for position, parameter in enumerate(self.parameters):
            if argument := self.arguments.get(position):
                yield argument, parameter

    def buffers(self) -> Iterator[tuple[Argument, Buffer, Variable, t.Pointer]]:
        for argument, parameter in self.pairs():
            pointer = self.type_of(parameter)
            if isinstance(argument.value, Buffer) and isinstance(pointer, t.Pointer):
                yield argument, argument.value, parameter, pointer

    def integer(self, parameter: Variable) -> Number:
        """What the host passes for an integer parameter."""
        argument = next((a for a, p in self.pairs() if p is parameter), None)
        scalar, type = argument and argument.value, parameter.type
        if not (isinstance(scalar, Scalar) and isinstance(type, t.Scalar) and type.is_integer):
            return None
        if scalar.data is not None and len(scalar.data) == type.size:
            return int.from_bytes(scalar.data, "little", signed=type.signed)
        return None if isinstance(scalar.value, float) else scalar.value

    def name(self, parameter: Variable) -> str:
        return f"`{parameter.name}` of kernel `{self.kernel.name}`"

    def problem(
        self,
        subject: Variable | None,
        message: str,
        help: str,
        argument: Argument | None = None,
        notes: Notes = (),
        *,
        error: str | None = None,
        severity: str | None = None,
        picture: Picture | None = None,
    ) -> Problem:
        """On the host's line, with a note on a parameter or else on the kernel."""
        host = (argument and argument.span) or self.launch.span
        if subject:
            where: Where = subject
            said = f"parameter `{subject.name}` is declared here"
        else:
            where, said = self.kernel.prototype, f"kernel `{self.kernel.name}` is declared here"
        problem = on_host(host, (where, said), answered(message, error), help, notes)
        return problem._replace(severity=severity, picture=picture)


def on_host(
    host: Span | None, kernel: tuple[Where, str], message: str, help: str, notes: Notes = ()
) -> Problem:
    """A recording of a host with no debug information has no lines; the kernel's then serves."""
    placed = [(where, text) for where, text in notes if where is not None and where != host]
    return Problem(host or kernel[0], message, help, [kernel, *placed] if host else placed)


def answered(message: str, error: str | None) -> str:
    if error == "TypeError":  # pyopencl refused the call before any driver saw it
        return f"{message}; pyopencl raised {error}"
    return f"{message}; the driver answered {error}" if error else message


def extent(sizes: Sizes) -> str:
    return " x ".join(show(size, 5 * (len(sizes) > 1)) for size in sizes)


def _signatures(ctx: Context) -> dict[Function, tuple[list[Variable], bool]]:
    return {}


def _signature(kernel: Function, ctx: Context) -> tuple[list[Variable], bool]:
    stream, options = ctx.stream, ctx.shared(open_options)
    head, body = stream.span(kernel.prototype), stream.span(kernel.body.start)
    misread = (f.span for f in ctx.unit.findings if f.family == "syntax" and f.severity == "error")
    if any(span.path == head.path and head.line <= span.line <= body.line for span in misread):
        return [], False
    if options.may_choose_signature(kernel.name):
        return [], False
    start = kernel.prototype.start
    whole = Tokens(start, kernel.body.start)
    may_grow = options.may_add_parameters(whole)
    is_open = may_grow or options.may_change(whole)  # seldom, so most lists are read only once
    for position, parameter in enumerate(kernel.parameters):
        # An undefined macro in the list may stand for any number of parameters.
        named = parameter.name and PLACEHOLDER not in parameter.name
        if not named or (is_open and options.may_add_parameters(Tokens(start, parameter.end))):
            return kernel.parameters[:position], False
    return kernel.parameters, not may_grow
