"""From the calls of a run to its recording."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from clcheck.engine.session import Session
from clcheck.errors import ClcheckError
from clcheck.findings import Span
from clcheck.project.discovery import FileTree
from clcheck.project.launches import Argument, HostUse, Launch, NullPointer, Scalar
from clcheck.project.options import option_words
from clcheck.project.paths import shown
from clcheck.project.patterns import within
from clcheck.recorder.builds import SubmittedBuild
from clcheck.recorder.origins import Origins
from clcheck.recorder.replay import RecordedRun
from clcheck.recording.files import Files
from clcheck.recording.model import OpaqueProgram, Path, Piece, RecordedProgram, Recording
from clcheck.recording.programs import fingerprint, rebuild, why_unreadable
from clcheck.recording.signatures import signatures_of
from clcheck.semantics import types as t
from clcheck.semantics.layout import layout_of, size_of
from clcheck.semantics.tree import Function


class Assembly:
    def __init__(self, run: RecordedRun, root: str, tree: FileTree, files: Files) -> None:
        self._run, self._root, self._files = run, root, files
        self._uses = run.tracker.uses()
        self._session = Session()
        spans = [
            *_spans(tuple(self._uses.values())),
            *(facts.span for facts in run.builds.values()),
        ]
        self._lines: dict[str, set[int]] = defaultdict(set)  # from which the hosts called
        for span in filter(None, spans):
            self._lines[span.path].add(span.line)
        self.origins = Origins(
            {build.text for build in run.builds}, root, set(self._lines), tree, files
        )

    def recording(self) -> Recording:
        made = [self._program(build, facts.span) for build, facts in self._run.builds.items()]
        made += [it._replace(host=_cleaned(self._use(it), {})) for it in self._run.opaque]
        if early := self._uses.get(None):  # calls that failed in a run that made no kernel
            made[0] = made[0]._replace(host=made[0].host._replace(failures=early.failures))
        # Threads and processes build in any order, and the file should not change with it.
        programs = sorted((it for it in made if isinstance(it, RecordedProgram)), key=repr)
        paths = set(self._lines)
        for program in programs:
            paths.update(program.headers, (piece.path for piece in program.pieces if piece.path))
        return Recording(
            tuple(programs),
            tuple(sorted((it for it in made if isinstance(it, OpaqueProgram)), key=repr)),
            tuple(self._files.describe(path, self._lines[path]) for path in sorted(paths)),
            tuple(sorted(self._run.gaps)),
        )

    def _use(self, program: SubmittedBuild | OpaqueProgram) -> HostUse:
        return self._uses.get(program, HostUse(recorded=True, all_launches_seen=True))

    def _program(self, build: SubmittedBuild, span: Span | None) -> RecordedProgram | OpaqueProgram:
        use = self._use(build)
        try:
            options, folders = _options(build)
        except ClcheckError as error:
            return OpaqueProgram(str(error), span, _cleaned(use, {}))
        pieces = tuple(map(self._as_stored, self.origins.pieces(build.text)))
        recorded = RecordedProgram(pieces, options, folders, build.device, span, build.linked)
        if reason := why_unreadable(recorded):
            return OpaqueProgram(reason, span, _cleaned(use, {}))
        program = rebuild(recorded, self._files, set()).program
        try:
            unit = self._session.parse(program)
        except (ClcheckError, RecursionError):  # the check itself will say why
            return recorded._replace(host=_cleaned(use, {}))
        included = unit.stream.files.keys() - {source.path for source in program.sources}
        headers = (path for path in included if within(os.path.abspath(path), self._root))
        return recorded._replace(
            headers=tuple(sorted(Path(shown(path)) for path in headers)),
            signatures=signatures_of(unit),
            host=_cleaned(use, {kernel.name: kernel for kernel in unit.kernels}),
        )

    def _as_stored(self, piece: Piece) -> Piece:
        """The text of a whole kernel file is not kept, as today's is wanted."""
        documents = self._files.documents(piece.path) if piece.whole and piece.path else ()
        is_file = any(not it.string and fingerprint(it) == piece.template for it in documents)
        return Piece(piece.path) if is_file else piece


def _options(build: SubmittedBuild) -> tuple[tuple[str, ...], tuple[Path, ...]]:
    """The options, one in each string, and the folders that are searched for includes."""
    options, folders = [], []
    words = option_words(build.options)
    for word in words:
        word += next(words, "") if word in ("-D", "-U", "-I") else ""
        if word.startswith("-I"):
            folders.append(word[2:])
        elif word.startswith("-"):
            options.append(word)
    if "include" not in build.text:
        return tuple(options), ()
    full = (os.path.normpath(os.path.join(build.folder, folder)) for folder in (*folders, ""))
    # pyopencl adds its own folder to every build, and clcheck knows where those headers are.
    own = (shown(folder) for folder in full if not folder.endswith(os.path.join("pyopencl", "cl")))
    return tuple(options), tuple(map(Path, dict.fromkeys(own)))


def _spans(value: tuple[Any, ...]) -> Iterator[Span]:
    for item in value:
        if isinstance(item, Span):
            yield item
        elif isinstance(item, tuple):
            yield from _spans(item)


def _cleaned(use: HostUse, kernels: dict[str, Function]) -> HostUse:
    """Keep an argument's bytes only where its parameter is known to be passed by value."""
    counts: dict[Launch, int] = defaultdict(int)
    for launch in use.launches:
        kernel = kernels.get(launch.kernel)
        types = dict(enumerate(parameter.type for parameter in kernel.parameters)) if kernel else {}
        arguments = tuple(_clean(it, types.get(it.position), launch) for it in launch.arguments)
        counts[launch._replace(arguments=arguments, times=1)] += launch.times
    launches = (launch._replace(times=times) for launch, times in counts.items() if times)
    return use._replace(launches=tuple(launches))


def _clean(argument: Argument, type: t.Type | None, launch: Launch) -> Argument:
    value = argument.value
    if not isinstance(value, Scalar) or value.data is None:
        return argument
    if isinstance(type, t.Scalar | t.Vector | t.Struct):
        data = _without_padding(value.data, type) if len(value.data) == size_of(type) else None
        return argument._replace(value=value._replace(data=data))
    if type is None or value.type or isinstance(type, t.UnknownType):
        return argument._replace(value=value._replace(data=None))
    if isinstance(type, t.Pointer) and not any(value.data) and type.space != t.LOCAL:
        return argument._replace(value=NullPointer(value.size))
    # The driver took it for an object: one that an extension made, or that the host has released.
    is_handle = (
        value.size in (4, 8)
        and not launch.error
        and not (isinstance(type, t.Pointer) and type.space == t.LOCAL)
    )
    return argument._replace(value=None if is_handle else value._replace(data=None))


def _without_padding(data: bytes, type: t.Type) -> bytes:
    """A struct's padding holds whatever was in the host's memory."""
    if isinstance(type, t.Vector) and type.length == 3:
        return data[: len(data) * 3 // 4].ljust(len(data), b"\0")
    layout = layout_of(type)
    if not (isinstance(type, t.Struct) and layout):
        return data
    kept = bytearray(len(data))
    for member, offset in zip(type.fields, layout.offsets, strict=True):
        part = slice(offset, offset + (size_of(member.type) or 0))
        kept[part] = data[part] if type.is_union else _without_padding(data[part], member.type)
    return bytes(kept)
