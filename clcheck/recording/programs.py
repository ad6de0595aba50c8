"""From a recorded program to the `Program` that it stands for today."""

import re
from collections import defaultdict
from typing import NamedTuple

from clcheck.errors import ClcheckError
from clcheck.project.embedded.text import OPEN
from clcheck.project.kernel_text import has_kernel
from clcheck.project.options import STANDARD_FLAGS, parse_define, parse_undefine, parse_version
from clcheck.project.program import Anchor, Options, Program, Source
from clcheck.recording.documents import Document
from clcheck.recording.files import Files, digest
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
    outdated: list[str] = []
    for piece in recorded.pieces:
        source = _today(piece, files, changed)
        outdated += [piece.path] if piece.path and not source else []
        sources.append(source or _generated(piece.value))
    with_kernels = (s for s in reversed(sources) if has_kernel(s.text or files.text(s.path)))
    program = Program(
        next(with_kernels, sources[-1]).path,
        tuple(sources),
        options_of(recorded),
        targets=(target_of(recorded.device),),
        host=recorded.host,
        linked=recorded.linked,
    )
    missing = [it.path for it in sources if it.text is None and not files.text(it.path)]
    return Rebuilt(program, outdated, missing)


def _today(piece: Piece, files: Files, changed: set[str]) -> Source | None:
    if piece.path is None or (piece.line and piece.path in changed):
        return None
    if piece.text is None:
        return Source(piece.path)
    if piece.whole:
        string = _origin(piece, files) or _edited_string(piece.value, files.documents(piece.path))
        return string.source() if string else None
    return as_built(piece, files) if piece.line or _origin(piece, files) else None


def as_built(piece: Piece, files: Files) -> Source:
    """Exactly the text that the driver was given, with its places in the project."""
    if piece.path and piece.line:
        return Source(piece.path, piece.value, (Anchor(0, piece.line, 1),))
    origin = _origin(piece, files)
    return origin.placed(piece.value) if origin else _generated(piece.value)


def fingerprint(document: Document) -> str:
    """For `Piece.template`. Comments and indentation do not count."""
    return digest("\n".join(document.codes))


def _origin(piece: Piece, files: Files) -> Document | None:
    documents = files.documents(piece.path) if piece.path else []
    return next((it for it in documents if fingerprint(it) == piece.template), None)


def _edited_string(text: str, documents: list[Document]) -> Document | None:
    """The string that has the same kernels and most of the words, and that is still no template."""
    words, kernels = _words(text), _kernel_names(text)

    def likeness(string: Document) -> float:
        own = _words(string.text)
        return len(words & own) / max(len(words | own), 1)

    strings = (it for it in documents if it.string and OPEN not in it.text)
    best = max(
        (it for it in strings if _kernel_names(it.text) >= kernels), key=likeness, default=None
    )
    return best if best and likeness(best) > 0.5 else None


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _kernel_names(text: str) -> set[str]:
    return set(re.findall(r"(?:kernel|KERNEL)\w*\s[^;{}]{0,200}?\bvoid\s+(\w+)\s*\(", text))


def _generated(text: str) -> Source:
    """Named by what it holds, so that its findings keep their place from run to run."""
    return Source(
        f"{GENERATED}{min(_kernel_names(text), default='text')[:40]}-{digest(text)[:8]}.cl", text
    )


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
