"""What a recording holds. These are stored field by field, so their names are its format."""

from typing import NamedTuple, NewType

from clcheck.findings import Span
from clcheck.project.launches import HostUse

Path = NewType("Path", str)  # as findings show it; in the file it is relative to the project


class Text(NamedTuple):
    lines: tuple[str, ...]  # without their line breaks

    @classmethod
    def of(cls, text: str) -> "Text":
        return cls(tuple(text.split("\n")))


class Piece(NamedTuple):
    """A stretch of a program's source, and where in the project it came from."""

    path: Path | None = None  # None for text that the host generated
    text: Text | None = None  # None for a whole kernel file, which is read as it is today
    whole: bool = False  # it is all of one string of a host file
    template: str = ""  # the digest of the file or the string that it was made from
    line: int | None = None  # of its first line, where only a `#line` tells

    @property
    def value(self) -> str:
        return "\n".join(self.text.lines) if self.text else ""


class Device(NamedTuple):
    name: str
    platform: str
    vendor: str = ""
    version: str = ""
    driver_version: str = ""
    address_bits: int = 64
    extensions: tuple[str, ...] = ()
    images: bool = True
    local_memory: int | None = None
    constant_memory: int | None = None
    constant_args: int | None = None
    parameter_size: int | None = None
    work_group_size: int | None = None


class Parameter(NamedTuple):
    name: str
    type: str


class Signature(NamedTuple):
    """A kernel's parameters when it was recorded. Its launches hold only while they stay so."""

    kernel: str
    parameters: tuple[Parameter, ...]


class RecordedProgram(NamedTuple):
    pieces: tuple[Piece, ...]
    options: tuple[str, ...] = ()  # one option in each, but for the `-I` ones
    include_dirs: tuple[Path, ...] = ()
    device: Device | None = None
    span: Span | None = None  # where the host builds it
    linked: bool = False  # it is one of several that are compiled apart
    headers: tuple[Path, ...] = ()  # the project's files that it included
    signatures: tuple[Signature, ...] = ()
    host: HostUse = HostUse()


class OpaqueProgram(NamedTuple):
    """One whose source was not seen, or cannot be read."""

    reason: str
    span: Span | None = None
    host: HostUse = HostUse()


class Line(NamedTuple):
    """A line of a host that made a call, so that it is found again after edits above it."""

    number: int
    digest: str


class File(NamedTuple):
    path: Path
    digest: str  # of its text when it was recorded
    lines: tuple[Line, ...] = ()


class Recording(NamedTuple):
    programs: tuple[RecordedProgram, ...] = ()
    opaque_programs: tuple[OpaqueProgram, ...] = ()
    files: tuple[File, ...] = ()
    gaps: tuple[str, ...] = ()  # what the run did that could not be recorded
