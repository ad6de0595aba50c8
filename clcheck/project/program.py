"""The unit of checking: what a host hands to `clBuildProgram`."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from clcheck.project.launches import HostUse, Launch
from clcheck.sources import PLACEHOLDER, Anchor, Source

__all__ = ["PLACEHOLDER", "Anchor", "Options", "Program", "Source"]


class Options(NamedTuple):
    """A `clBuildProgram` option string, taken apart."""

    # In order. ("N", "4"), ("F(x)", "x+1"), or ("N", None) for -U.
    defines: tuple[tuple[str, str | None], ...] = ()
    include_dirs: tuple[str, ...] = ()
    std: str | None = None  # "CL1.2"
    flags: tuple[str, ...] = ()  # the rest, such as "-cl-fast-relaxed-math"
    optional: tuple[str, ...] = ()  # macros that the host defines for some of its builds only
    switches: tuple[str, ...] = ()  # macros that select other branches in some of its builds


class Program(NamedTuple):
    name: str
    sources: tuple[Source, ...]  # concatenated in this order
    options: Options = Options()
    variant: str | None = None
    targets: tuple[str, ...] = ("portable",)  # profile names, or paths of saved profiles
    requires: tuple[str, ...] = ()  # extensions and features that the project declares it needs
    launches: tuple[tuple[str, Launch], ...] = ()  # by kernel name, or a pattern such as "*"
    host_headers: tuple[str, ...] = ()
    host: HostUse = HostUse()  # from a recording, or from the host's text
    # The program without what was read from its host, in case that was misread: see
    # `engine/fallback.py`.
    fallback: "Program | None" = None
    certain: bool = False  # they were read in full, so a build error under them is the host's too
    host_cflags: Options = Options()  # the -D, -U and -I with which `host_headers` are compiled
    linked: bool = False  # the host compiles it apart, and links it with others
    host_functions: tuple[str, ...] = ()  # defined in the host's strings, which it may join on

    def with_own_defaults(self) -> "Program":
        """With `#ifndef N / #define N 16` in force, where the host's value of N is not known."""
        other = self.fallback
        return other if other and other.fallback and other.sources == self.sources else self

    def launch(self, kernel: str) -> Launch:
        """What the configuration and the flags state of every launch of a kernel."""
        known = dict(self.launches)
        launch = known.get("*", Launch())
        for pattern in known:
            if pattern not in ("*", kernel) and fnmatchcase(kernel, pattern):
                launch = launch.under(known[pattern])
        return launch.under(known.get(kernel, Launch()))
