"""A result as JSON, which users keep, and which every later release must open whole.

Add keys freely, each with a default for the files that lack it. Never rename or reuse one.
"""

import json
import re
from typing import Any, TypeVar, get_args, get_origin

from clcheck import __version__
from clcheck.errors import ClcheckError
from clcheck.findings import SEVERITIES, Finding
from clcheck.output.sources import Sources
from clcheck.result import (
    BUILD_STATUSES,
    Build,
    CheckedProgram,
    Device,
    Excerpt,
    Kernel,
    KernelResources,
    Result,
)

VERSION = 1
_PROBLEM = {"title": str, "evidence": list[str], "remedy": str, "certain": bool}
Record = TypeVar("Record", Build, CheckedProgram, Device, Kernel, KernelResources)


def render(result: Result) -> str:
    sources = [
        {"path": path, "digest": excerpt.digest, "lines": excerpt.lines}
        for path, excerpt in Sources(result).excerpts().items()
    ]
    document = {
        "version": VERSION,
        "clcheck": __version__,
        "failure": result.failure,
        "fixed": result.fixed,
        "baselined": result.baselined,
        "findings": [finding.to_json() for finding in result.findings],
        "builds": [_build_to_json(build) for build in result.builds],
        "kernels": [kernel._asdict() for kernel in result.kernels],
        "programs": [program._asdict() for program in result.programs],
        "devices": [device._asdict() for device in result.devices],
        "sources": sources,
        "doctor": result.doctor,
    }
    members = (f' "{key}": {dump_list(value, " ")}' for key, value in document.items())
    return "{\n" + ",\n".join(members) + "\n}\n"


def dump(value: object, indent: int | None = None) -> str:
    """JSON in ASCII. Bytes that were not UTF-8 become U+FFFD: strict readers refuse the rest."""
    text = json.dumps(value, indent=indent)
    if "\\udc" not in text:
        return text
    whole = json.dumps(value, indent=indent, ensure_ascii=False)
    return json.dumps(json.loads(re.sub("[\ud800-\udfff]", "\ufffd", whole)), indent=indent)


def dump_list(value: object, margin: str = "") -> str:
    """An item on each line, which is good to compare and many times as fast as `indent`."""
    if not value or not isinstance(value, list):
        return dump(value)
    return "[\n" + ",\n".join(f"{margin} {dump(item)}" for item in value) + f"\n{margin}]"


def _build_to_json(build: Build) -> dict[str, Any]:
    return build._asdict() | {
        "kernels": [kernel._asdict() for kernel in build.kernels],
        "findings": [finding.to_json() for finding in build.findings],
    }


def load(path: str) -> Result:
    """Open what `--format json` wrote."""
    try:
        with open(path, "rb") as file:
            data = json.load(file)  # from bytes it also reads the UTF-16 that PowerShell writes
    except OSError as error:
        raise ClcheckError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise ClcheckError(f"{path} is not JSON ({error}); write it with --format json") from error
    if not isinstance(data, dict) or not {"version", "findings", "builds"} <= data.keys():
        raise ClcheckError(f"{path} is not a result of clcheck; write one with --format json")
    if data["version"] != VERSION:
        raise ClcheckError(
            f"{path} has version {data['version']!r}, and this clcheck reads version {VERSION}; "
            "upgrade clcheck"
        )
    try:
        return _result(data)
    except KeyError as error:
        raise ClcheckError(f"{path} is damaged: the key {error} is missing") from error
    except (TypeError, ValueError, AttributeError) as error:
        raise ClcheckError(f"{path} is damaged: {error}") from error


def _result(data: dict[str, Any]) -> Result:
    excerpts = {
        source["path"]: Excerpt(source["digest"], {int(n): t for n, t in source["lines"].items()})
        for source in data.get("sources", ())
    }
    result = Result(
        findings=[_finding(finding) for finding in data["findings"]],
        programs=[_record(CheckedProgram, program) for program in data.get("programs", ())],
        kernels=[_record(Kernel, kernel) for kernel in data.get("kernels", ())],
        builds=[_build(build) for build in data["builds"]],
        devices=[_record(Device, device) for device in data.get("devices", ())],
        doctor=data.get("doctor"),
        failure=data.get("failure"),
        fixed=data.get("fixed", 0),
        baselined=data.get("baselined", 0),
        excerpts=excerpts,
    )
    _check(result, Result, "the result")
    doctor = result.doctor or {}
    for problem in (*doctor.get("problems", ()), *doctor.get("notes", ())):
        for key, kind in _PROBLEM.items():
            _check(problem[key], kind, f"`{key}`")
    return result


def _finding(data: dict[str, Any]) -> Finding:
    if data["severity"] not in SEVERITIES:
        raise ValueError(f"{data['severity']!r} is not a severity")
    return Finding.from_json(data)


def _build(data: dict[str, Any]) -> Build:
    if data["status"] not in BUILD_STATUSES:
        raise ValueError(f"{data['status']!r} is not a build status")
    return _record(Build, data)._replace(
        kernels=tuple(_record(KernelResources, kernel) for kernel in data.get("kernels", ())),
        findings=tuple(_finding(finding) for finding in data.get("findings", ())),
    )


def _record(kind: type[Record], data: dict[str, Any]) -> Record:
    """Keys of later releases are passed over, and absent ones take their defaults."""
    names = (name for name in kind._fields if name in data or name not in kind._field_defaults)
    values: dict[str, Any] = {
        name: tuple(data[name]) if isinstance(data[name], list) else data[name] for name in names
    }
    return kind(**values)


def _check(value: Any, kind: Any, name: str) -> None:
    """Hold a value to its annotation, so that the formats can trust what they are given."""
    if (type(value) is kind and kind in (str, int, bool, float)) or kind is Any:
        return
    origin, arguments = get_origin(kind), get_args(kind)
    allowed: Any = (int, float) if kind is float else origin or kind
    if type(None) in arguments:
        if value is not None:
            _check(value, arguments[0], name)
    elif not isinstance(value, allowed):
        raise TypeError(f"{name} has the wrong type")
    elif origin:
        for item in value.values() if origin is dict else value:
            _check(item, arguments[origin is dict], name)
    else:
        for field, wanted in getattr(kind, "__annotations__", {}).items():
            _check(getattr(value, field), wanted, f"`{field}`")
