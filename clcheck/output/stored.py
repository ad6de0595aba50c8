"""A result as JSON, which users keep, and which every later release must open whole.

Add keys freely, each with a default for the files that lack it. Never rename or reuse one.
"""

import json
import re
from typing import Any

from clcheck import __version__
from clcheck.errors import ClcheckError
from clcheck.findings import Finding
from clcheck.output.sources import Sources
from clcheck.records import from_json, to_json
from clcheck.result import Build, CheckedLaunch, CheckedProgram, Device, Excerpt, Kernel, Result

VERSION = 1
# The lists of a result, by their key
LISTS: dict[str, type] = {
    "findings": Finding,
    "builds": Build,
    "kernels": Kernel,
    "launches": CheckedLaunch,
    "programs": CheckedProgram,
    "devices": Device,
}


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
        "shards": [{"number": number, "of": total} for number, total in result.shards],
        **{key: to_json(getattr(result, key)) for key in LISTS},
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
    from clcheck.output.schema import complaint

    if damage := complaint(data, LISTS):
        raise ClcheckError(f"{path} is damaged: {damage}")
    return _result(data)


def _result(data: dict[str, Any]) -> Result:
    excerpts = {
        source["path"]: Excerpt(source["digest"], {int(n): t for n, t in source["lines"].items()})
        for source in data.get("sources", ())
    }
    plain = ["doctor", "failure", "fixed", "baselined"]
    fields = {key: data[key] for key in plain if key in data}
    for key, kind in LISTS.items():
        fields[key] = [from_json(kind, item) for item in data.get(key, ())]
    shards = [(shard["number"], shard["of"]) for shard in data.get("shards", ())]
    return Result(**fields, shards=shards, excerpts=excerpts)
