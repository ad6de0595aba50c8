"""A program before the options, sources and launches from its hosts are added."""

from typing import TYPE_CHECKING, NamedTuple

from clcheck.project.program import Program

if TYPE_CHECKING:
    from clcheck.project.embedded.text import Candidate


class Planned(NamedTuple):
    """A program as the configuration and the flags alone make it."""

    program: Program
    paths: tuple[str, ...]  # absolute: the files that are its own, and not only prepended
    string: "Candidate | None" = None  # if it is one of a host file's strings
