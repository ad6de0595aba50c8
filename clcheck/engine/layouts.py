"""The layouts of the types that programs share with their host: what `clcheck layout` shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from clcheck.analysis.host_layouts import Comparison, Counterpart, compare_program, skipped_type
from clcheck.analysis.shared_types import shared_types
from clcheck.catalogue import Selection
from clcheck.engine.session import Session
from clcheck.engine.workers import run_all
from clcheck.findings import merge
from clcheck.host.structs.headers import Headers, program_headers
from clcheck.host.structs.shapes import DeviceShapes, Open, TypeShape
from clcheck.project.program import Program
from clcheck.project.targets import load_target
from clcheck.result import CheckedProgram, Result
from clcheck.semantics import types as t
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Problem


@dataclass
class SharedStruct:
    shape: TypeShape  # on the device
    nameable: bool  # code at program scope can spell its type as `shape.name`
    kernel: str  # the first that reaches it
    programs: list[Program]
    hosts: dict[str, Counterpart]  # by ABI
    uncompared: list[str]  # the ABIs that were asked for, and are not among those
    devices: dict[str, str] = field(default_factory=dict)  # confirmed, differs or unconfirmed


def lay_out(
    programs: Sequence[Program], abis: tuple[str, ...], selection: Selection, jobs: int | None
) -> tuple[list[SharedStruct], Result]:
    """Each shared struct once, inner ones first, and what is wrong or was not checked."""
    structs: dict[object, SharedStruct] = {}
    result = Result()
    programs = [program.with_own_defaults() for program in programs]
    for found, part in run_all(partial(_program, abis), programs, jobs):
        result.programs += part.programs
        result.findings += (f for f in part.findings if selection.enables(f.rule))
        for struct in found:
            first = structs.setdefault((struct.shape, *struct.hosts.items()), struct)
            if first.programs[-1] != struct.programs[0]:
                first.programs += struct.programs
    result.findings = merge(result.findings)
    return list(structs.values()), result


def _program(
    abis: tuple[str, ...], session: Session, program: Program
) -> tuple[list[SharedStruct], Result]:
    headers = None
    if program.host_headers:
        headers = program_headers(program, abis)
    structs, result = [], Result()
    for target in program.targets:
        unit = session.parse(program, load_target(target))
        found, problems = _unit(unit, program, headers)
        structs += found
        # What the front end could not read may be missing from the layouts.
        findings = [f for f in unit.findings if f.severity == "error" or f.family == "setup"]
        findings += [unit.stream.finding(rule, problem) for rule, problem in problems]
        variants = (program.variant,) if program.variant else ()
        result.findings += (finding._replace(variants=variants) for finding in findings)
        result.programs = [CheckedProgram(program.name, program.variant, tuple(unit.stream.files))]
    return structs, result


def _unit(
    unit: Unit, program: Program, headers: Headers | None
) -> tuple[list[SharedStruct], list[tuple[str, Problem]]]:
    shapes = DeviceShapes(unit)
    comparison = compare_program(shapes, shared_types(unit), headers) if headers else Comparison()
    skipped = list(comparison.skipped)
    if headers:
        others = (it for it in headers.skipped_structs() if it.span not in comparison.needed)
        skipped += map(skipped_type, dict.fromkeys(others))
    structs = []
    shared = shared_types(unit, local=True).structs
    inner = {t.innermost(member.type) for struct in shared for member in struct.fields}
    for struct, crossing in shared.items():
        nameable = shapes.spelling(struct) is not None
        if struct in inner and not nameable:
            continue  # it is shown as a part of the struct that holds it
        try:
            shape = shapes.of(struct)
        except Open as error:
            if not headers:
                message = f"`{struct}` was not laid out: {error}"
                skipped.append(Problem(struct.start, message, "pass the host's -D options"))
            continue
        hosts = comparison.counterparts.get(struct, {})
        uncompared = comparison.uncompared.get(struct, [])
        kernel = crossing.kernel.name
        structs.append(SharedStruct(shape, nameable, kernel, [program], hosts, uncompared))
    return structs, [
        *(("host-layout-mismatch", problem) for problem in comparison.layouts),
        *(("host-enum-mismatch", problem) for problem in comparison.enumerators),
        *(("host-type-skipped", problem) for problem in skipped),
    ]
