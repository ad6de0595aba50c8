"""The places in a host from which it calls OpenCL, and what it passes there."""

import ast
import json
import os
import re
import warnings
from functools import cache, cached_property
from typing import Any

from clcheck.findings import Span
from clcheck.project.launches import DataType, Member
from clcheck.project.paths import shown
from clcheck.recorder.call_sites import source_line
from clcheck.recorder.hook.records import PYTHON_SITE
from clcheck.recorder.log import Record
from clcheck.recording.files import Files

_LONGEST_EXPRESSION = 60
# The value in `clSetKernelArg(k, 2, sizeof(int), (void *)&height)` or `k.setArg(2, height)`.
_C_ARGUMENT = re.compile(
    r"(?:clSetKernelArg\s*\([^;]*,\s*(?:\([\w\s]+\*\s*\))?\s*&|\bsetArg\s*\([^,;]*,)\s*([\w.>\[\]-]+)\s*\)"
)


class CallSite:
    """One that is not known, as in a host with no debug information."""

    span: Span | None = None
    types: tuple[DataType | None, ...] = ()  # of the values that Python passes to a kernel
    element: DataType | None = None  # of the array that Python transfers
    shape: tuple[int, ...] | None = None
    strides: tuple[int, ...] | None = None

    def expression(self, position: int) -> str:
        """What the host calls the argument that it sets here."""
        return ""


def read_site(record: Record, files: Files) -> CallSite:
    return (_PythonSite if record.words[0] & PYTHON_SITE else _NativeSite)(record, files)


class _NativeSite(CallSite):
    def __init__(self, record: Record, files: Files) -> None:
        self._frames = list(
            zip(os.fsdecode(record.text).split("\0"), record.words[1:], strict=False)
        )
        self._files = files

    @cached_property
    def span(self) -> Span | None:  # type: ignore[override]
        span = source_line(self._frames)
        return span and span._replace(path=shown(span.path))

    def expression(self, position: int) -> str:
        return self._expression

    @cached_property
    def _expression(self) -> str:
        line = (
            self._files.lines(self.span.path)[self.span.line - 1 : self.span.line]
            if self.span
            else []
        )
        found = _C_ARGUMENT.findall(line[0][:500]) if line else []
        return (
            found[0]
            if len(found) == 1 and len(re.findall("(?i)set(?:kernel)?arg", line[0])) == 1
            else ""
        )


class _PythonSite(CallSite):
    def __init__(self, record: Record, files: Files) -> None:
        site = json.loads(record.text)
        if os.path.isfile(site["path"]) and site["line"]:
            self.span = Span(shown(site["path"]), site["line"], 1, site["line"], 1)
        self.types = tuple(kind and _data_type(kind) for kind in site["types"])
        if "element" in site:
            self.element, self.shape = _data_type(site["element"]), tuple(site["shape"])
            self.strides = tuple(site["strides"]) if min(site["strides"], default=0) >= 0 else None
        self._direct: bool = site["direct"]
        self._files = files

    def expression(self, position: int) -> str:
        return self._expressions.get(position, "")

    @cached_property
    def _expressions(self) -> dict[int, str]:
        if not (self.span and self._direct and self.types):
            return {}
        count, found = len(self.types), []
        for call in _python_calls(self._files.text(self.span.path)).get(self.span.line, ()):
            name, given = getattr(call.func, "attr", ""), call.args
            if name == "set_arg" and len(given) == 2:
                found.append({count - 1: given[1]})
            elif len(given) == count + 3 * (name != "set_args"):
                found.append(dict(enumerate(given[-count:])))
        texts = (
            {at: ast.unparse(value) for at, value in found[0].items()} if len(found) == 1 else {}
        )
        return {at: text for at, text in texts.items() if len(text) <= _LONGEST_EXPRESSION}


@cache
def _python_calls(text: str) -> dict[int, list[ast.Call]]:
    """By the line that Python reports for each, those whose arguments are all written out."""
    calls: dict[int, list[ast.Call]] = {}
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):  # the host's Python may be newer than ours
        return calls
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and not any(isinstance(a, ast.Starred) for a in node.args):
            for line in {node.lineno, node.func.end_lineno or 0}:
                calls.setdefault(line, []).append(node)
    return calls


def _data_type(fields: dict[str, Any]) -> DataType:
    members = tuple(
        Member(m["name"], m["offset"], _data_type(m["type"])) for m in fields.get("members", ())
    )
    return DataType(
        fields["name"], fields["kind"], fields["size"], fields.get("length", 1), members
    )
