"""From a recorded program to the `Program` that it stands for today."""

import re
from collections import defaultdict
from hashlib import blake2b
from typing import NamedTuple

from clcheck.errors import ClcheckError
from clcheck.project.embedded.text import OPEN
from clcheck.project.kernel_text import has_kernel
from clcheck.project.options import STANDARD_FLAGS, parse_define, parse_undefine, parse_version
from clcheck.project.program import Anchor, Options, Program, Source
from clcheck.recording.documents import Document, code_lines
from clcheck.recording.files import Files
from clcheck.recording.model import Piece, RecordedProgram
from clcheck.recording.targets import target_of

GENERATED = "<generated>/"  # the paths of text that is in no file start so
# A recording may come from a stranger, and `build` hands its flags to a compiler. Others can load
# plug-ins or write files.
_HARMLESS_FLAGS = (*STANDARD_FLAGS, "-w", "-Werror", "-g")
_LONGEST_VARIANT = 60


class Rebuilt(NamedTuple):
    program: Program
    outdated: list[str]  # files that changed, and whose part in it is still the recorded text
    missing: list[str]  # files that are gone, so that it cannot be checked


def rebuild(recorded: RecordedProgram, files: Files, changed: set[str]) -> Rebuilt:
    sources = []
    outdated, missing = [], []
    for piece in recorded.pieces:
        path, text = piece.path, piece.text.value if piece.text else ""
        if path and not piece.text:
            source = Source(path)
            missing += [path] * (not files.text(path))
        elif path and piece.whole and (string := _origin(piece, files, whole=True)):
            source = string.source()
        elif path and path not in changed and (placed := as_built(piece, files)).path == path:
            source = placed
        else:
            source = _generated(text)
            outdated += [str(path)] if path else []
        sources.append(source)
    with_kernels = (s for s in reversed(sources) if has_kernel(s.text or files.text(s.path)))
    program = Program(
        next(with_kernels, sources[-1]).path,
        tuple(sources),
        options_of(recorded),
        targets=(target_of(recorded.device),),
        host=recorded.host,
    )
    return Rebuilt(program, outdated, list(map(str, missing)))


def as_built(piece: Piece, files: Files) -> Source:
    """Exactly the text that the driver was given, with its places in the project."""
    text = piece.text.value if piece.text else ""
    if piece.path and piece.line:
        return Source(piece.path, text, (Anchor(0, piece.line, 1),))
    origin = _origin(piece, files)
    return origin.placed(text) if origin else _generated(text)


def _origin(piece: Piece, files: Files, *, whole: bool = False) -> Document | None:
    """The document of the piece's file that is most like it.

    For the `whole` of a host's string, that must be one which is still built as it is written.
    """
    text = piece.text.value if piece.text else ""
    codes = [line.code for line in code_lines(text)]
    documents = files.documents(piece.path) if piece.path else []
    if same := next((document for document in documents if document.codes == codes), None):
        return same
    if whole:
        words = _words(text)
        likeness = {
            d: len(words & _words(d.text)) / len(words | _words(d.text) | {""})
            for d in documents
            if d.string and OPEN not in d.text
        }
        best = max(likeness, key=lambda document: likeness[document], default=None)
        return (
            best
            if best and likeness[best] > 0.5 and _kernel_names(best.text) >= _kernel_names(text)
            else None
        )
    shared = {d: sum(map(len, set(codes).intersection(d.codes))) for d in documents}
    return max((d for d in shared if shared[d]), key=lambda d: shared[d], default=None)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _kernel_names(text: str) -> set[str]:
    return set(re.findall(r"(?:kernel|KERNEL)\w*\s[^;{}]{0,200}?\bvoid\s+(\w+)\s*\(", text))


def _generated(text: str) -> Source:
    """Named by what it holds, so that its findings keep their place from run to run."""
    digest = blake2b(text.encode("utf-8", "replace"), digest_size=4).hexdigest()
    return Source(f"{GENERATED}{min(_kernel_names(text), default='text')[:40]}-{digest}.cl", text)


def options_of(recorded: RecordedProgram) -> Options:
    defines: list[tuple[str, str | None]] = []
    flags, std = [], None
    for option in recorded.options:
        if option[:2] in ("-D", "-U"):
            defines.append((parse_define if option[1] == "D" else parse_undefine)(option[2:]))
        elif option.startswith("-cl-std="):
            std = parse_version(option.partition("=")[2])
        elif option in _HARMLESS_FLAGS:
            flags.append(option)
    return Options(tuple(defines), recorded.include_dirs, std, tuple(flags))


def why_unreadable(recorded: RecordedProgram) -> str | None:
    try:
        options_of(recorded)
    except ClcheckError as error:
        return str(error)
    return None if recorded.pieces else "it has no source"


def name_variants(programs: list[Program]) -> list[Program]:
    """Tell the builds of one file apart, by the macros in which they differ."""
    by_name = defaultdict(list)
    for at, program in enumerate(programs):
        by_name[program.name].append(at)
    named = list(programs)
    for places in (places for places in by_name.values() if len(places) > 1):
        common = set.intersection(*(set(programs[at].options.defines) for at in places))
        for number, at in enumerate(places, 1):
            own = (f"{n}={v}" for n, v in programs[at].options.defines if (n, v) not in common)
            label = f"#{number} {' '.join(own)}".strip()
            cut = label if len(label) <= _LONGEST_VARIANT else label[: _LONGEST_VARIANT - 3] + "..."
            named[at] = programs[at]._replace(variant=cut)
    return named
