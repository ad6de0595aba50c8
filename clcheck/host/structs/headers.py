"""Preprocesses and reads the host's headers, once for each ABI."""

import os
from typing import NamedTuple

from clcheck.errors import ClcheckError
from clcheck.findings import Finding, Span
from clcheck.host.structs.abis import ABIS, predefined_macros
from clcheck.host.structs.reader import Declared, HostType, read_declarations
from clcheck.project.program import Options, Source
from clcheck.syntax.limits import LimitExceeded
from clcheck.syntax.preprocessor import preprocess
from clcheck.syntax.source import SourceFiles
from clcheck.syntax.stream import Stream

_CPLUSPLUS = (".hpp", ".hh", ".hxx", ".h++", ".cpp", ".cc", ".cxx", ".cu", ".cuh")
_KNOWN_HEADERS = ("cl.h", "opencl.h", "cl_platform.h", "cl.hpp", "cl2.hpp", "opencl.hpp")


class Headers(NamedTuple):
    declared: dict[str, Declared]  # by ABI
    doubts: dict[Span, str]  # what could not be read, and so may have changed a layout
    files: set[str]  # read, or looked for

    def skipped_structs(self) -> list[HostType]:
        """Those that are defined, and could not be laid out."""
        types = (host for declared in self.declared.values() for host in declared.types)
        return [host for host in types if host.has_body and isinstance(host.shape, str)]


# The programs of a project have the same headers, and an editor's server outlives edits to them.
_read: dict[object, tuple[object, Headers]] = {}


def read_headers(paths: tuple[str, ...], options: Options, abis: tuple[str, ...]) -> Headers:
    """The headers are read in order, as one file, with a program's -D and -I options."""
    key = (paths, options.defines, options.include_dirs, abis, os.getcwd())
    if key in _read and _read[key][0] == _versions(_read[key][1].files):
        return _read[key][1]
    headers = Headers({}, {}, set(paths))
    sources = tuple(Source(path) for path in paths)
    cplusplus = any(path.lower().endswith(_CPLUSPLUS) for path in paths)
    files = SourceFiles()
    spans: dict[int, Span] = {}
    for name in abis:
        try:
            stream = preprocess(sources, options, predefined_macros(ABIS[name], cplusplus), files)
        except LimitExceeded as error:
            raise ClcheckError(
                f"cannot read the host header {paths[-1]}: {error.args[0]}"
            ) from error
        headers.declared[name] = read_declarations(stream, ABIS[name], spans)
        headers.files.update(stream.files, stream.not_found)
        headers.doubts.update((f.span, f.message) for f in stream.findings if _matters(f, stream))
    _read[key] = (_versions(headers.files), headers)
    return headers


def _versions(paths: set[str]) -> dict[str, tuple[int, int]]:
    statuses = {path: os.stat(path) for path in paths if os.path.exists(path)}
    return {path: (status.st_mtime_ns, status.st_size) for path, status in statuses.items()}


def _matters(finding: Finding, stream: Stream) -> bool:
    if finding.rule != "missing-include":
        return finding.severity == "error"
    # A system header is not needed, unless it is one of those with which Windows packs structs.
    line = stream.files[finding.span.path].text.split("\n")[finding.span.line - 1]
    if '"' not in line:
        return "pshpack" in line.lower()
    name = os.path.basename(line.split('"')[1])
    return name not in _KNOWN_HEADERS and not name.startswith("std")
