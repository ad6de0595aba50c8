"""What the front end says that a built program should hold."""

import re
from typing import NamedTuple

from clcheck.engine.checker import failure_finding
from clcheck.engine.session import Session
from clcheck.findings import Span
from clcheck.project.program import Program
from clcheck.semantics.layout import size_of
from clcheck.semantics.tree import Function
from clcheck.semantics.types import CONSTANT, Pointer
from clcheck.semantics.unit import Unit

# Macros that a driver may define, and so may define differently from the front end.
_DRIVERS_MACRO = re.compile(r"_[_A-Z]|cl_|cles_|CL_|CLK_|FP_FAST_|POCL_|LLVM_|NV_|AMD_")


class ExpectedKernel(NamedTuple):
    span: Span
    constant_args: int
    parameter_size: int  # with 32-bit pointers, so no device needs less
    certain: bool  # it is there whatever macros the driver defines


class Expected(NamedTuple):
    kernels: dict[str, ExpectedKernel]
    complete: bool  # no driver should find a kernel that is not among them
    files: tuple[str, ...]
    unread: str = ""  # why the front end could not read the program at all
    valid: bool = False  # the front end found no error in it


def expect(program: Program, session: Session) -> Expected:
    sources = [source.path for source in program.sources]
    try:
        unit = session.parse(program)
    except Exception as error:  # the drivers' verdicts are worth having all the same
        return Expected({}, False, tuple(sources), failure_finding(error, program).message)
    varies = any(_DRIVERS_MACRO.match(name) for name in unit.stream.tested)
    understood = not unit.stream.incomplete and not any(
        finding.severity == "error" or finding.family == "setup" for finding in unit.findings
    )
    kernels = {
        kernel.name: _kernel(kernel, unit, sources, sure=understood and not varies)
        for kernel in unit.kernels
    }
    files = tuple(dict.fromkeys([*sources, *unit.stream.files]))
    return Expected(kernels, understood and not varies, files, valid=understood)


def _kernel(kernel: Function, unit: Unit, sources: list[str], *, sure: bool) -> ExpectedKernel:
    stream, name = unit.stream, kernel.prototype
    span = stream.span(name)
    types = [parameter.type for parameter in kernel.parameters]
    constant_args = sum(isinstance(t, Pointer) and t.space == CONSTANT for t in types)
    parameter_size = sum(size_of(t, 32) or 0 for t in types)
    plain = span.path in sources and not stream.guards(name.start) and not stream.macro(name.start)
    return ExpectedKernel(span, constant_args, parameter_size, sure or plain)
