"""Has each real device's compiler confirm the layouts that were worked out without one.

Each figure becomes one line of source, after the program's own, that builds only if the compiler
agrees. So nothing is run, and a log's line number says which figure is wrong.
"""

from collections.abc import Sequence
from typing import NamedTuple

from clcheck.catalogue import finding
from clcheck.devices.builds import build_programs
from clcheck.engine.layouts import SharedStruct
from clcheck.findings import Finding, Span, merge
from clcheck.host.structs.shapes import designators
from clcheck.project.program import Program, Source
from clcheck.result import Build, Result

_PROBE = "<layout probe>"


class _Claim(NamedTuple):
    struct: SharedStruct
    span: Span
    words: str


def confirm_layouts(
    structs: list[SharedStruct], device_filters: Sequence[str], timeout: float, jobs: int | None
) -> Result:
    """Fills in each struct's `devices`. Of the programs that share a struct, the first is built."""
    owned: dict[Program, list[SharedStruct]] = {}
    for struct in structs:
        if struct.nameable:
            owned.setdefault(struct.programs[0], []).append(struct)
    programs, claims = [], {}
    for program, own in owned.items():
        text, claims[program.name, program.variant] = _probe(own)
        programs.append(program._replace(sources=(*program.sources, Source(_PROBE, text))))
    result = build_programs(
        programs, device_filters=device_filters, timeout=timeout, jobs=jobs, compile_only=True
    )
    findings = [f for f in result.findings if f.span.path != _PROBE and f.rule != "build-warning"]
    for index, build in enumerate(result.builds):
        result.builds[index], refuted = _judge(build, claims[build.program, build.variant])
        findings += refuted
    result.findings = merge(findings)
    result.kernels = []
    return result


def _probe(structs: list[SharedStruct]) -> tuple[str, dict[int, _Claim]]:
    """The source, and what each of its lines claims."""
    # The first claim is true everywhere; a compiler that refuses it cannot be asked this way.
    lines = ["", "typedef struct { char clcheck_a; } clcheck_control;"]
    lines.append(_assertion(0, "__builtin_offsetof(clcheck_control, clcheck_a) == 0"))
    claims = {}

    def claim(test: str, struct: SharedStruct, span: Span, words: str) -> None:
        lines.append(_assertion(len(lines), test))
        claims[len(lines)] = _Claim(struct, span, words)

    for struct in structs:
        name, span = struct.shape.name, struct.shape.span
        assert span
        for path, offset, member in designators(struct.shape):
            lines.append(f"#undef {member.name}")  # a later macro may have taken the name
            words = f"member `{path}` of `{name}` is not at offset {offset}"
            claim(f"__builtin_offsetof({name}, {path}) == {offset}", struct, member.span, words)
        size, alignment = struct.shape.size, struct.shape.alignment
        claim(f"sizeof({name}) == {size}", struct, span, f"`{name}` does not take {size} bytes")
        words = f"`{name}` is not aligned to {alignment}"
        claim(f"__alignof__({name}) == {alignment}", struct, span, words)
    return "\n".join(lines) + "\n", claims


def _assertion(number: int, test: str) -> str:
    return f"typedef char clcheck_layout_{number}[({test}) ? 1 : -1];"


def _judge(build: Build, claims: dict[int, _Claim]) -> tuple[Build, list[Finding]]:
    errors = [f for f in build.findings if f.severity == "error"]
    lines = sorted(f.span.line for f in errors if f.span.path == _PROBE)
    # With an error elsewhere, the claims may have failed for that reason.
    telling = bool(lines) and len(lines) == len(errors) and all(line in claims for line in lines)
    built = build.status in ("ok", "warnings")
    refuted: dict[int, _Claim] = {}
    for line in lines if telling else ():
        refuted.setdefault(id(claims[line].struct), claims[line])
    for line, (struct, _, _) in claims.items():
        # A compiler stops after so many errors, so silence after the last one proves nothing.
        confirmed = built or (telling and (line < lines[-1] or len(lines) < 10))
        verdict = "confirmed" if confirmed else "unconfirmed"
        struct.devices[build.device] = "differs" if id(struct) in refuted else verdict
    help = "if the struct depends on the device, lint for that device with `--target`"
    findings = [
        finding("device-layout-mismatch", claim.span, f"on this device, {claim.words}", help)
        for claim in refuted.values()
    ]
    findings = [found._replace(devices=(build.device,)) for found in findings]
    if built or telling:
        build = build._replace(status="ok", log="", reason="", stderr="", findings=tuple(findings))
    return build, findings
