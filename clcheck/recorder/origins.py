"""Finds the project's files in the text that a host built."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from clcheck.errors import ClcheckError
from clcheck.host.languages import uses_opencl
from clcheck.project.discovery import FileTree
from clcheck.project.kernel_text import has_kernel
from clcheck.project.paths import HOST_SUFFIXES, KERNEL_SUFFIXES, shown
from clcheck.recording.documents import CodeLine, Document, code_lines
from clcheck.recording.files import Files
from clcheck.recording.model import Path, Piece, Text
from clcheck.recording.programs import fingerprint

_LINE_DIRECTIVE = re.compile(
    r'^[ \t]*#[ \t]*(?:line)?[ \t]+(\d{1,9})[ \t]+"(.+?)".*\n', re.MULTILINE
)
_FUNCTION = re.compile(r"void\s+(\w+)\s*\(")
_ONLY_HOSTS = (".c", ".cc", ".cpp", ".cxx")
_SUFFIXES = (
    *KERNEL_SUFFIXES,
    *HOST_SUFFIXES,
    ".clh",
    ".mako",
    ".in",
    ".j2",
    ".jinja",
    ".tmpl",
)
# In characters of code. A shorter line or document is too common to tell where a text came from.
_TELLING_LINE, _TELLING_DOCUMENT, _TELLING_PART = 12, 40, 400
_LONGEST_INSERTION = 8  # in lines; more than that in the midst of a file is looked for in others
_MOST_FILES = 50_000  # to look through, in case the command was run from far above its project


class _Stretch(NamedTuple):
    """Of a program's lines of code."""

    start: int
    stop: int
    document: Document | None = None
    whole: bool = False


class Origins:
    def __init__(
        self, texts: Iterable[str], root: str, hosts: set[str], tree: FileTree, files: Files
    ) -> None:
        """`hosts` are the files that are known to have called OpenCL."""
        self._files, self._root = files, root
        self.host_size = 0  # of the project's host files that use OpenCL, in characters
        self._lines = {text: code_lines(text) for text in texts}
        wanted = {
            line.code
            for lines in self._lines.values()
            for line in lines
            if len(line.code) >= _TELLING_LINE
        }
        named = (
            self._named_file(match[2])
            for text in self._lines
            for match in _LINE_DIRECTIVE.finditer(text)
        )
        paths = {*hosts, *filter(None, named), *self._mentioning(wanted, tree)}
        # Of equal files, such as a kernel and its copy in a build folder, the first one wins.
        near = {os.path.dirname(path) for path in hosts} | {""}
        self._having: dict[str, list[Document]] = defaultdict(list)
        self._rank: dict[Document, int] = {}
        self._telling: dict[Document, int] = {}
        for path in sorted(
            paths,
            key=lambda p: (
                p not in hosts,
                os.path.dirname(p) not in near,
                os.path.isabs(p),
                "build" in p,
                p,
            ),
        ):
            for document in files.documents(path):
                self._rank[document] = len(self._rank)
                telling = {code for code in document.codes if len(code) >= _TELLING_LINE}
                self._telling[document] = sum(map(len, telling))
                for code in telling & wanted:
                    self._having[code].append(document)

    def _mentioning(self, wanted: set[str], tree: FileTree) -> Iterator[str]:
        """The project's files that a quick look does not rule out."""
        kernels = set(_FUNCTION.findall("\n".join(code for code in wanted if "void" in code)))

        def may_hold(path: str) -> bool:
            if path.endswith(KERNEL_SUFFIXES):
                return True
            text = self._files.read(path)
            self.host_size += len(text) * uses_opencl(path, text.encode("utf-8", "replace"))
            if ("kernel" in text or "KERNEL" in text) and has_kernel(text):
                return not kernels.isdisjoint(_FUNCTION.findall(text))
            # A header that is put before the kernels, in a file or in a string.
            lines = {
                line for line in map(str.strip, text.split("\n")) if len(line) >= _TELLING_LINE
            }
            return not path.endswith(_ONLY_HOSTS) and len(lines & wanted) * 4 > len(lines)

        with suppress(ClcheckError):  # a folder that cannot be read
            walk = tree.walk(
                self._root, lambda path, it: path.endswith(_SUFFIXES) or it.claims(path)
            )
            yield from (shown(path) for path, _ in islice(walk, _MOST_FILES) if may_hold(path))

    def _named_file(self, name: str) -> str | None:
        places = (
            os.path.join(folder, name.replace("\\\\", "\\")) for folder in (os.getcwd(), self._root)
        )
        return next(
            (shown(path) for path in places if "\0" not in path and os.path.isfile(path)), None
        )

    def pieces(self, text: str) -> list[Piece]:
        """The text cut into pieces, each of which keeps its own text."""
        lines = self._lines[text]
        pieces: list[Piece] = []
        for stretch in self._cut(lines, 0, len(lines)):
            start = lines[stretch.start - 1].end if stretch.start else 0
            part = text[start : lines[stretch.stop - 1].end if stretch.stop < len(lines) else None]
            if stretch.document:
                path, template = Path(stretch.document.path), fingerprint(stretch.document)
                pieces.append(Piece(path, Text.of(part), stretch.whole, template))
            else:
                pieces += self._by_line_directives(part)
        return pieces or [Piece(text=Text.of(text))]

    def _cut(self, lines: list[CodeLine], start: int, stop: int) -> list[_Stretch]:
        if start >= stop:
            return []
        codes = [line.code for line in lines[start:stop]]
        shared: Counter[Document] = Counter()
        for code in set(codes):
            for document in self._having.get(code, ()):
                shared[document] += len(code)
        likeliest = sorted(shared, key=lambda document: (-shared[document], self._rank[document]))
        contained = (
            d for d in likeliest if shared[d] == self._telling[d] and d.weight >= _TELLING_DOCUMENT
        )
        found = next(filter(None, (_whole(document, codes) for document in contained)), None)
        found = found or next(
            filter(None, (_parts(document, codes) for document in likeliest[:3])), None
        )
        if not found:
            return [_Stretch(start, stop)]
        stretches, done = [], start
        for stretch in found:
            stretches += self._cut(lines, done, start + stretch.start)
            stretches.append(
                stretch._replace(start=start + stretch.start, stop=(done := start + stretch.stop))
            )
        return stretches + self._cut(lines, done, stop)

    def _by_line_directives(self, text: str) -> list[Piece]:
        """Text that is like no file is still where a `#line` says, if that file exists."""
        pieces, done, place = [], 0, Piece()
        for match in _LINE_DIRECTIVE.finditer(text):
            path = self._named_file(match[2])
            if path or place.path:
                pieces.append(place._replace(text=Text.of(text[done : match.end()])))
                done, place = (
                    match.end(),
                    Piece(Path(path), line=max(int(match[1]), 1)) if path else Piece(),
                )
        return [*pieces, place._replace(text=Text.of(text[done:]))] if done < len(text) else pieces


def _whole(document: Document, codes: list[str]) -> list[_Stretch]:
    length, first = len(document.codes), document.codes[0]
    starts = (at for at, code in enumerate(codes) if code == first)
    at = next((at for at in starts if codes[at : at + length] == document.codes), None)
    return [] if at is None else [_Stretch(at, at + length, document, whole=True)]


def _parts(document: Document, codes: list[str]) -> list[_Stretch]:
    """Where the host filled in a template, took a part of a file, or put other files into it."""
    runs: list[list[tuple[int, int]]] = []
    for theirs, ours in document.matches(codes):
        if not runs or (theirs - runs[-1][-1][0]) - (ours - runs[-1][-1][1]) > _LONGEST_INSERTION:
            runs.append([])
        runs[-1].append((theirs, ours))
    stretches: list[_Stretch] = []
    matched = 0
    for run in runs:
        (start, first), (last, final) = run[0], run[-1]
        equal = sum(len(codes[theirs]) for theirs, _ in run)
        if equal >= _TELLING_DOCUMENT // 2 and 3 * equal >= sum(map(len, codes[start : last + 1])):
            # A template's first and last lines may be among those that were filled in.
            before, after = first, len(document.codes) - 1 - final
            start -= before if len(runs) == 1 and before <= min(start, 3) else 0
            last += after if len(runs) == 1 and after <= min(len(codes) - 1 - last, 3) else 0
            stretches.append(_Stretch(start, last + 1, document))
            matched += equal
    enough = max(_TELLING_DOCUMENT, min(document.weight // 3, _TELLING_PART))
    return stretches if matched >= enough else []
