"""The unit of checking: what a host hands to `clBuildProgram`."""

from typing import NamedTuple

from clcheck.files import read_text
from clcheck.project.launches import HostUse, Launch

# An identifier with this prefix stands for a template's placeholder: an unknown value or type.
PLACEHOLDER = "__clcheck_unknown_"


class Anchor(NamedTuple):
    """From this offset on, embedded text runs in step with its host file from this place."""

    offset: int
    line: int
    column: int


class Source(NamedTuple):
    path: str  # as findings show it; absolute, or relative to the working folder
    text: str | None = None  # None stands for the whole file on disk
    anchors: tuple[Anchor, ...] = ()  # sorted; empty unless the text is embedded in a host file

    def read(self) -> str:
        return read_text(self.path) if self.text is None else self.text


class Options(NamedTuple):
    """A `clBuildProgram` option string, taken apart."""

    # In order. ("N", "4"), ("F(x)", "x+1"), or ("N", None) for -U.
    defines: tuple[tuple[str, str | None], ...] = ()
    include_dirs: tuple[str, ...] = ()
    std: str | None = None  # "CL1.2"
    flags: tuple[str, ...] = ()  # the rest, such as "-cl-fast-relaxed-math"


class Program(NamedTuple):
    name: str
    sources: tuple[Source, ...]  # concatenated in this order
    options: Options = Options()
    variant: str | None = None
    targets: tuple[str, ...] = ("portable",)  # profile names, or paths of saved profiles
    requires: tuple[str, ...] = ()  # extensions and features that the project declares it needs
    launches: tuple[tuple[str, Launch], ...] = ()  # by kernel name; "*" is for every kernel
    host_headers: tuple[str, ...] = ()
    host: HostUse = HostUse()  # from a recording, or from the host's text
    # What to check if the options and sources that were read from the host's text do harm.
    fallback: "Program | None" = None
    certain: bool = False  # they were read in full, so a build error under them is the host's too

    def launch(self, kernel: str) -> Launch:
        """What the configuration and the flags state of every launch of a kernel."""
        known = dict(self.launches)
        return known.get("*", Launch()).under(known.get(kernel, Launch()))
