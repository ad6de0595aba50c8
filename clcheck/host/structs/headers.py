"""Reads the files that declare the host's types, once for each ABI."""

import os
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from clcheck.errors import ClcheckError
from clcheck.files import read_text
from clcheck.findings import Span
from clcheck.host.structs.abis import ABIS, Abi
from clcheck.host.structs.data_types import shape_of
from clcheck.host.structs.declared import Declared, HostType, bare_layout
from clcheck.host.structs.outline import Outline
from clcheck.host.structs.packing import Packing
from clcheck.host.structs.preprocessing import HostFiles, HostPreprocessor
from clcheck.host.structs.reader import read_declarations
from clcheck.project.program import Options, Program
from clcheck.syntax.limits import LimitExceeded

_CPLUSPLUS = (".hpp", ".hh", ".hxx", ".h++", ".cpp", ".cc", ".cxx", ".c++", ".cu", ".cuh", ".ipp")
_OTHER_LANGUAGES = (".rs", ".java", ".cs", ".go", ".ipynb", ".js", ".ts", ".jl", ".rb", ".pyx")


class Headers(NamedTuple):
    declared: dict[str, Declared]  # by ABI
    doubts: dict[Span, str]  # what could not be read, and so may have changed a layout
    files: set[str]  # read, or looked for

    def skipped_structs(self) -> list[HostType]:
        """Those that are defined, and could not be laid out."""
        types = (host for declared in self.declared.values() for host in declared.types)
        return [host for host in types if host.has_body and isinstance(host.shape, str)]


def program_headers(program: Program, abis: tuple[str, ...]) -> Headers:
    """The kernel's -I folders are searched too. Its macros may or may not be the host's."""
    flags = program.host_cflags
    flags = flags._replace(include_dirs=flags.include_dirs + program.options.include_dirs)
    macros = frozenset(name.partition("(")[0] for name, _ in program.options.defines)
    return read_headers(program.host_headers, flags, abis, macros)


# The programs of a project have the same headers, and an editor's server outlives edits to them.
_read: dict[object, tuple[object, Headers]] = {}


def read_headers(
    paths: tuple[str, ...],
    flags: Options,
    abis: tuple[str, ...],
    device_macros: frozenset[str] = frozenset(),
) -> Headers:
    """C and C++ headers are read in order, as one file, with the host compiler's -D and -I."""
    key = (paths, flags.defines, flags.include_dirs, abis, device_macros, os.getcwd())
    if key in _read and _read[key][0] == _versions(_read[key][1].files):
        return _read[key][1]
    for path in paths:
        if path.lower().endswith(_OTHER_LANGUAGES):
            raise ClcheckError(f"cannot read the types of {path}: a host must be C or C++")
    scripts = [path for path in paths if path.lower().endswith((".py", ".pyw"))]
    reading = _Reading([path for path in paths if path not in scripts], flags, device_macros)
    headers = Headers({}, reading.doubts, reading.seen | set(paths))
    dtypes = [host for path in scripts for host in _dtypes(path)]
    for name in abis:
        try:
            declared = reading.declared(ABIS[name]) if reading.sources else Declared([], [])
        except (LimitExceeded, RecursionError) as error:
            why = error.args[0] if isinstance(error, LimitExceeded) else "it is nested too deeply"
            raise ClcheckError(f"cannot read the host header {paths[-1]}: {why}") from error
        headers.declared[name] = Declared(declared.types + dtypes, declared.enumerators)
    headers.files.update(reading.seen)
    _read[key] = (_versions(headers.files), headers)
    return headers


def _dtypes(path: str) -> Iterator[HostType]:
    """A Python file's record dtypes, by the names of their variables."""
    from clcheck.host.python import record_types

    for name, span, data in record_types(path, read_text(path)):
        shape = shape_of(data, span) if data else "its dtype could not be followed"
        yield HostType(name, span, shape, has_body=True)


class _Reading:
    """What the ABIs share: the files, and the places of their tokens."""

    def __init__(self, paths: list[str], flags: Options, device_macros: frozenset[str]) -> None:
        self.flags, self.device_macros = flags, device_macros
        self.files = HostFiles()
        self.sources = []
        for path in paths:
            file = self.files.header(path)
            if file is None:
                raise ClcheckError(f"cannot read the host header {path}: there is no such file")
            self.sources.append(file)
        self.cplusplus = any(path.lower().endswith(_CPLUSPLUS) for path in paths)
        self.only_c = all(path.endswith(".c") for path in paths)
        self.doubts: dict[Span, str] = {}
        self.seen: set[str] = set()
        self.spans: dict[int, Span] = {}

    def declared(self, abi: Abi) -> Declared:
        outline, host = self._outline(abi, self.cplusplus)
        if self.cplusplus or self.only_c:
            return self._declared(outline, host, abi, self.cplusplus)
        if _is_cplusplus(outline.words):
            self.cplusplus = True
            return self.declared(abi)
        as_c = self._declared(outline, host, abi, False)
        if "__cplusplus" in host.stream.tested:  # a `.h` file may be compiled as either
            other, host = self._outline(abi, True)
            if _differ(outline, other):
                return _either(as_c, self._declared(other, host, abi, True))
        return as_c

    def _outline(self, abi: Abi, cplusplus: bool) -> tuple[Outline, HostPreprocessor]:
        host = HostPreprocessor(
            self.sources, abi, cplusplus, self.flags, self.device_macros, self.files
        )
        outline = Outline(host.words(), Packing(host.macros))
        self.seen.update(host.stream.files, host.stream.not_found)
        return outline, host

    def _declared(
        self, outline: Outline, host: HostPreprocessor, abi: Abi, cplusplus: bool
    ) -> Declared:
        def span(position: int) -> Span:
            if position not in self.spans:
                self.spans[position] = host.stream.span(position)
            return self.spans[position]

        self.doubts.update((finding.span, finding.message) for finding in host.troubles())
        return read_declarations(outline, abi, cplusplus, span)


def _is_cplusplus(words: list[str]) -> bool:
    """C may name a member `class`, but no name follows it then."""
    keywords = ("namespace", "class", "using", "constexpr", "virtual", "template", "operator")
    return "::" in words or any(
        word in keywords and (after.isidentifier() or after in ("<", "{"))
        for word, after in pairwise(words)
    )


def _differ(c: Outline, cplusplus: Outline) -> bool:
    """Whether a header reads differently as C and as C++, `extern "C"` aside."""

    def content(outline: Outline) -> object:
        words = [word for word in outline.words if word not in ("extern", '"C"', "{", "}")]
        return words, list(outline.attributes.values()), list(outline.packs.values())

    return content(c) != content(cplusplus)


def _either(c: Declared, cplusplus: Declared) -> Declared:
    """The types that are the same in both languages, or that only one of them has."""
    others = {host.name: host for host in cplusplus.types}
    why = "it depends on `__cplusplus`, and a `.h` file may be compiled as C or as C++"
    types = []
    for host in c.types:
        other = others.get(host.name, host)
        same = isinstance(host.shape, str) or bare_layout(host.shape) == bare_layout(other.shape)
        types.append(host if same else host._replace(shape=why))
    names = {host.name for host in types}
    types += (host for host in cplusplus.types if host.name not in names)
    enumerators = {(it.name, it.span): it for it in (*cplusplus.enumerators, *c.enumerators)}
    return Declared(types, list(enumerators.values()))


def _versions(paths: set[str]) -> dict[str, tuple[int, int]]:
    statuses = {path: os.stat(path) for path in paths if os.path.exists(path)}
    return {path: (status.st_mtime_ns, status.st_size) for path, status in statuses.items()}
