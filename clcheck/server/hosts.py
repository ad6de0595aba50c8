"""The way between a kernel and the places where its hosts ask for it and launch it."""

import os
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from clcheck.engine.host_search import HostSearch
from clcheck.findings import Span
from clcheck.host.kernel_files import KernelFiles
from clcheck.host.matching import Matches
from clcheck.project.discovery import FileTree
from clcheck.project.includes import Includes
from clcheck.project.ownership import Ownership
from clcheck.project.paths import C_SUFFIXES, DEVICE_SUFFIXES, shown
from clcheck.project.program import Program
from clcheck.server.files import covers
from clcheck.server.workspace import Workspace
from clcheck.sources import Places, Source


class HostCall(NamedTuple):
    span: Span  # of the kernel's name if the call spells it out, and else of the call
    spells_name: bool
    is_request: bool = False  # it asks the program for the kernel, by name


class Surroundings:
    """The project around a file. Every path here is as findings show it."""

    def __init__(self, workspace: Workspace, *paths: str) -> None:
        """`settings` are those of the last of the files or folders."""
        self._workspace = workspace
        self._lines: dict[str, list[str]] = {}
        self.unknown_calls: list[Span] = []  # met by `calls_of`: launches of any kernel at all
        self.includes = Includes({os.path.abspath(p): t for p, t in workspace.overlay.items()})
        self._search = HostSearch(self.includes, (), cache=True, editor=True)
        tree = FileTree(None)
        self.ownership = Ownership(tree, map(os.path.abspath, paths))
        for path in map(os.path.abspath, paths):
            folder = path if os.path.isdir(path) else os.path.dirname(path)
            self.settings = tree.settings(folder)
            self._search.look_around(path, self.settings)

    def text(self, path: str) -> str:
        return self.includes.text(os.path.abspath(path))

    def written(self, span: Span) -> str:
        """The text of a span within one line."""
        if span.path not in self._lines:
            self._lines[span.path] = re.split(r"\r\n?|\n", self.text(span.path))
        line = "".join(self._lines[span.path][span.line - 1 : span.line])
        return line[span.column - 1 : span.end_column - 1]

    def word_at(self, path: str, line: int, column: int) -> Span | None:
        words = re.finditer(r"\w+", self.written(Span(path, line, 1, line, sys.maxsize)))
        spans = (Span(path, line, it.start() + 1, line, it.end() + 1) for it in words)
        return next((span for span in spans if covers(span, line, column)), None)

    def has_kernel_named(self, name: str) -> bool:
        return any(name in names for names in self._search.kernels().values())

    def kernel_files(self) -> list[str]:
        """With their headers, and the hosts that have kernels in their strings."""
        files = self._search.kernels()
        headers = self.includes.reached(it for it in files if it.lower().endswith(DEVICE_SUFFIXES))
        return sorted(map(shown, {*files, *headers}))

    @cached_property
    def hosts(self) -> list[str]:
        unsaved = filter(self._search.is_host, self.includes.given)
        return sorted(map(shown, {*self._search.hosts, *unsaved}))

    def c_files(self) -> list[str]:
        """Any of them may include a header that kernels use, whether or not it calls OpenCL."""
        tree = FileTree(self.settings, lenient=True)
        return [
            shown(path)
            for folder in self.ownership.project_folders
            for path, _ in tree.walk(folder, lambda path, _: path.lower().endswith(C_SUFFIXES))
        ]

    def matches(self, pattern: str, path: str) -> Iterator[Span]:
        """Of the pattern's last group."""
        text = self.text(path)
        if found := list(re.finditer(pattern, text)):
            places = Places(Source(path), text)
            for start, end in (match.span(match.lastindex or 0) for match in found):
                yield Span(path, *places.at(start), *places.at(end))

    def calls_of(self, kernel: str, programs: list[Program]) -> list[HostCall]:
        """`programs` are those that have the kernel, with what their hosts do."""
        launches = (it for program in programs for it in program.host.launches)
        calls = [self._call(it.span, kernel) for it in launches if it.kernel == kernel and it.span]
        calls += (
            self._call(span, kernel)._replace(is_request=True)
            for span in self._requests(kernel, programs)
        )
        return sorted({call.span: call for call in calls}.values())

    def kernel_called_at(self, path: str, line: int, column: int) -> tuple[str, Program] | None:
        """For a cursor in a host, on a kernel's name or on the start of a launch."""
        if not (word := self.word_at(path, line, column)):
            return None
        name, programs = self.written(word), self._workspace.programs(path)
        for program in programs:
            for launch in program.host.launches:
                if launch.span and launch.span.path == path:
                    call = self._call(launch.span, launch.kernel)
                    if call.span[:3] == word[:3]:
                        return launch.kernel, program
        if word in self.matches(named(name), path):
            for program in programs:
                if self._requests(name, [program], [path]):
                    return name, program
        return None

    def _requests(
        self, kernel: str, programs: list[Program], hosts: list[str] | None = None
    ) -> set[Span]:
        """A program keeps only those of its hosts' requests that may fail, so these are matched."""
        if not self.settings.read_hosts:
            return set()
        words = {kernel, *(os.path.basename(program.sources[-1].path) for program in programs)}
        launching = {it.span.path for p in programs for it in p.host.launches if it.span}
        naming = (
            path
            for path in hosts or self.hosts
            if path in launching or any(word in self.text(path) for word in words)
        )
        read = [self._search.read(os.path.abspath(path)) for path in naming]
        matches = Matches(read, KernelFiles(self._search.kernels), self.includes)
        own = {os.path.abspath(it.path) for program in programs for it in program.sources}
        own = self.includes.reached(own)
        found = set()
        for host in read:
            homes = [
                target
                for target, claims in matches.claims.items()
                if kernel in matches.kernels(target) and any(it.host is host for it in claims)
            ]
            if homes and all(target.path in own for target in homes):
                for use in (host.by_name, *(build.use for build in host.programs)):
                    found |= {it.span for it in use.requests if it.name == kernel and it.span}
                    self.unknown_calls += (
                        it.span for it in use.launches if it.span and not it.kernel
                    )
        return found

    def _call(self, span: Span, kernel: str) -> HostCall:
        for place in self.matches(named(kernel), span.path):
            # A recording knows only the line.
            on_line = span[1:3] == span[3:5] and place.line == span.line
            if on_line or covers(span, *place[1:3]):
                return HostCall(place, True)
        return HostCall(span, False)


def quoted(name: str) -> str:
    return rf"""["']({re.escape(name)})["']"""


def named(kernel: str) -> str:
    """A pattern for `"blur"`, and for pyopencl's `program.blur`."""
    return rf"{quoted(kernel)}|(?<=[\w)\]])\.({re.escape(kernel)})\b(?![\"'.])"
