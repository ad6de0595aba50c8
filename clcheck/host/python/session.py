"""What the reading of one host has seen it do with OpenCL."""

import ast
import re
from collections.abc import Hashable
from pathlib import PurePath
from typing import NamedTuple

from clcheck.findings import Span
from clcheck.host.model import HostProgram, Piece, SourceFile
from clcheck.host.options import read_options
from clcheck.host.python.modules import Module, Site
from clcheck.host.python.state import State, memory_of
from clcheck.host.python.strings import String, as_string, unknown_text
from clcheck.host.python.values import (
    MISSING,
    Array,
    Class,
    Dict,
    Handle,
    Instance,
    Item,
    Kernel,
    List,
    Program,
    Unknown,
    Value,
)
from clcheck.host.tested_values import TestedValues
from clcheck.project.embedded.text import Candidate
from clcheck.project.launches import Buffer, Image
from clcheck.project.tracker import MemoryObject, Tracker


class Guess(NamedTuple):
    """The tracker's key for what only looks like a launch."""

    sources: tuple[Piece, ...]  # of what looked like its build, if anything did


class PythonHostState:
    def __init__(self, home: Module) -> None:
        self.home = home  # the file that is being read
        self.tracker = Tracker()
        self.state = State(self.tracker)
        self.tested_values = TestedValues()
        self.builds: dict[HostProgram, int] = {}  # each with its key in the tracker
        self.own_builds: set[Hashable] = set()
        self.guessed_builds: dict[tuple[Piece, ...], list[HostProgram]] = {}
        self.last_guess: tuple[Piece, ...] = ()  # the sources of the latest of those
        self.made: list[Program] = []
        self.repeated_builds: set[Hashable] = set()
        self.tentative: set[tuple[str, Span]] = set()  # requests that the host can do without
        self.tested_names: set[str | None] = set()  # that it has given to `hasattr`
        self.instances: dict[Class, Instance] = {}  # the last of each class
        self.repeating = False  # functions now run for the second time, with unknown arguments
        self.launches = 0
        self.called_from_within = False  # a public function that launches may have other callers
        self.callers: list[Site] = []  # of the functions that are running, the outermost first
        self.era = 0  # counts the entry points
        self.launched: dict[tuple[Span, str], int] = {}  # each place, with the era that saw it
        self.bound: ast.expr | None = None  # the expression whose value is about to get a name
        self.catching = 0  # how many `try` statements around here catch a missing attribute
        self.sets_dtypes = home.sets_dtypes  # some module calls `set_scalar_arg_dtypes`
        self._live: list[MemoryObject | Kernel] = []

    def here(self, site: Site) -> Site:
        """The place in the file itself that leads to this one."""
        sites = (site, *reversed(self.callers))
        return next((each for each in sites if each.module is self.home), site)

    def memory(self, value: Buffer | Image, *, filled: bool, typed: bool = False) -> MemoryObject:
        memory = self.tracker.memory(value, filled=filled, typed=typed)
        self._live.append(memory)
        return memory

    def watch(self, kernel: Kernel) -> None:
        self._live.append(kernel)

    def next_era(self) -> None:
        """Before a function whose callers are not seen: they may have done anything meanwhile."""
        self.era += 1
        self.abandon()

    def abandon(self) -> None:
        """Code that is not followed may now do anything with what has been made."""
        self.tracker.finish(None)
        for thing in self._live[-500:]:
            self.tracker.forget(thing.tracked if isinstance(thing, Kernel) else thing)

    def build(self, program: Program, options: Value, site: Site) -> None:
        built = self.described(program.sources, options, site)
        if self.repeating and built not in self.builds:
            self.repeated_builds.add(len(self.builds))
        program.build = self.builds.setdefault(built, len(self.builds))
        if program.own or site.module is self.home:
            self.own_builds.add(program.build)

    def names_sources(self, site: Site, pieces: tuple[Piece, ...]) -> bool:
        """Whether the file itself makes this program, or names or holds one of its sources."""
        names = (
            PurePath(p.name.rpartition(":")[2]).stem for p in pieces if isinstance(p, SourceFile)
        )
        named = any(re.search(rf"[\"'/:]{re.escape(name)}[\"'.]", self.home.code) for name in names)
        written = any(isinstance(piece, Candidate) and not piece.path for piece in pieces)
        return site.module is self.home or named or written

    def described(self, sources: tuple[Piece, ...], options: Value, site: Site) -> HostProgram:
        items = options.items if isinstance(options, List) else [Item(options)]
        words = [Unknown() if item.many else item.value for item in items]
        texts = (
            as_string(word) or unknown_text("")
            for word in words
            if word is not None and word is not MISSING
        )
        parsed, complete = read_options(" ".join(text.value for text in texts))
        return HostProgram(sources, parsed, complete, self.here(site).span)

    def touch(self, value: Value, site: Site, *, writes: bool = False) -> None:
        """The host's own code uses what an array holds."""
        if isinstance(value, Array) and value.memory:
            self.tracker.forget(value.memory)
        elif isinstance(value, Array) and value.storage.member:
            self.tracker.touch(value.storage.member, self.here(site).span, writes=writes)

    def escape(self, value: Value, depth: int = 0) -> None:
        """A value goes to code that is not followed."""
        if memory := memory_of(value):
            self.tracker.forget(memory)
        elif isinstance(value, Handle):
            self.tracker.forget(value.thing)
        elif isinstance(value, Kernel | Program):
            self.state.lost_track = True
            if isinstance(value, Kernel):
                self.tracker.forget(value.tracked)
                value.era = -1
        elif isinstance(value, Array) and value.mapping:
            self.tracker.forget(value.mapping[0])
        elif isinstance(value, List) and depth < 3:
            for item in value.items:
                self.escape(item.value, depth + 1)
        elif isinstance(value, Dict) and depth < 3:
            for _, item in value.entries.known.values():
                self.escape(item.value, depth + 1)

    def is_spelt_here(self, item: Item) -> bool:
        return item.site is not None and item.site.module is self.home

    def is_own(self, value: Value) -> bool:
        """Whether some of a string is written in the file itself."""
        segments = value.segments if isinstance(value, String) else ()
        return any(s.site and s.site.module is self.home for s in segments)
