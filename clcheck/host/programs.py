"""Gives each program what its hosts say of it: options, sources that go first, and launches.

A file stays one program however the host joins it to others, with only those before it that it
needs. So a library file that is part of ten builds is still analysed once.
"""

import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from clcheck.host import options as host_options
from clcheck.host.matching import (
    Claim,
    KernelSource,
    Matches,
    Unmatched,
    kernels_in,
    part_of,
    together,
)
from clcheck.host.program_text import ProgramText
from clcheck.project.embedded.text import Candidate
from clcheck.project.includes import Includes, defined_names
from clcheck.project.kernel_text import has_conditional_kernel
from clcheck.project.launches import HostUse, Launch
from clcheck.project.planned import Planned
from clcheck.project.program import PLACEHOLDER, Options, Program, Source

MOST_BUILDS = 4  # of one program; more are checked as one, with symbols for what differs


class _Build(NamedTuple):
    options: Options
    before: tuple[KernelSource, ...]
    claims: list[Claim]
    certain: bool  # it is just what the host builds


class Informer:
    def __init__(
        self,
        matches: Matches,
        includes: Includes,
        source_of: Callable[[str, Candidate | None], Source],
    ) -> None:
        self._matches = matches
        self._includes = includes
        self._source_of = source_of
        self._texts: dict[tuple[KernelSource, ...], ProgramText] = {}
        self._defined: dict[KernelSource, set[str]] = {}

    def inform(self, planned: list[Planned]) -> list[list[Program]]:
        """For each of them, one program for each way in which a host builds it."""
        claims = self._assign(planned)
        return [
            list(self._programs(item, claims[at])) if at in claims else [item.program]
            for at, item in enumerate(planned)
        ]

    def _assign(self, planned: list[Planned]) -> dict[int, list[Claim]]:
        by_path: dict[str, list[int]] = {}
        for at, item in enumerate(planned):
            for path in item.paths:
                by_path.setdefault(path, []).append(at)
        assigned: dict[int, list[Claim]] = {}
        for target, claims in self._matches.claims.items():
            own = by_path.get(target.path, ())
            takers = [at for at in own if planned[at].string == target.string]
            for at in takers:
                assigned.setdefault(at, []).extend(claims)
            if not takers and any(claim.use.launches for claim in claims):
                around = own or self._includers(target.path, planned)
                for at, claim in self._by_kernel(claims, {at: planned[at] for at in around}):
                    assigned.setdefault(at, []).append(claim)
        return assigned

    def _includers(self, path: str, planned: list[Planned]) -> list[int]:
        return [at for at, item in enumerate(planned) if path in self._includes.reached(item.paths)]

    def _by_kernel(
        self, claims: list[Claim], around: dict[int, Planned]
    ) -> Iterator[tuple[int, Claim]]:
        """For a file that is no program itself: one that is included, or a host with strings."""
        for claim in claims:
            for name in kernels_in(claim.use):
                use = part_of(claim.use, {name})._replace(requests=())
                homes = {
                    at: KernelSource(item.paths[-1], item.string)
                    for at, item in around.items()
                    if name in self._matches.kernels(KernelSource(item.paths[-1], item.string))
                }
                if len(set(homes.values())) == 1:
                    yield from ((at, Claim(claim.host, use)) for at in homes)
                else:
                    reason = "several programs have its kernel" if homes else _NOT_CHECKED
                    self._leave(claim, use.launches, reason)

    def _programs(self, item: Planned, claims: list[Claim]) -> Iterator[Program]:
        own = [KernelSource(path, item.string) for path in item.paths]
        builds = self._builds(own, claims)
        followed = not self._matches.unmatched and all(c.host.all_launches_seen for c in claims)
        for at, build in enumerate(builds):
            program = self._program(item, own, build, followed)
            span = next((c.build.span for c in build.claims if c.build), None)
            where = f"{span.path}:{span.line}" if span else build.claims[0].host.path
            yield (
                program._replace(name=f"{program.name} (build {at + 1}, {where})")
                if at
                else program
            )

    def _text(self, targets: list[KernelSource]) -> ProgramText:
        key = tuple(targets)
        if key not in self._texts:
            self._texts[key] = ProgramText(
                [t for each in targets for t in self._matches.texts(each)]
            )
        return self._texts[key]

    def _builds(self, own: list[KernelSource], claims: list[Claim]) -> list[_Build]:
        builds: dict[object, _Build] = {}

        def add(
            options: Options, before: tuple[KernelSource, ...], claim: Claim, certain: bool
        ) -> None:
            if options.defines or (claim.host.macros and not certain):
                text = self._text([*before, *own])
                if not (claim.build and claim.build.all_options_seen):
                    options = host_options.with_symbols(options, claim.host.macros, text)
                key = host_options.that_matter(options, text)
            else:
                key = Options(std=options.std)
            first = builds.setdefault((key, before), _Build(options, before, [], certain))
            first.claims.append(claim)

        for claim in claims:
            if claim.build:
                folders = (os.path.dirname(os.path.abspath(claim.host.path)), os.getcwd())
                options = host_options.usable(claim.build.options, folders)
                if options.include_dirs:  # more of the includes may now be found
                    self._includes.search(options.include_dirs)
                    self._texts.clear()
                before = self._needed(claim.before, own) if len(own) == 1 else ()
                add(options, before, claim, _is_certain(claim))
        seen = list(builds.values())
        for claim in claims:
            if not claim.build:
                its = [b for b in seen if any(c.host is claim.host for c in b.claims)]
                if len(its) == 1 or (seen and claim.use == HostUse()):
                    (its or seen)[0].claims.append(claim)
                else:
                    known = host_options.common([b.options for b in its]) if its else Options()
                    add(known, seen[0].before if seen else (), claim, False)
        found = list(builds.values())
        if len(found) > MOST_BUILDS or (len(found) > 1 and not seen):
            macros = [name for claim in claims for name in claim.host.macros]
            macros += [name for build in found for name, _ in build.options.defines]
            options = host_options.common([build.options for build in found])
            options = host_options.with_symbols(options, macros, self._text([*found[0][1], *own]))
            loose = [claim._replace(build=None) for claim in claims]
            return [_Build(options, found[0].before, loose, False)]
        return found

    def _needed(
        self, before: tuple[KernelSource, ...], own: list[KernelSource]
    ) -> tuple[KernelSource, ...]:
        """Those that have no kernel, and those that define a name which a later one uses."""
        needed: list[KernelSource] = []
        for target in reversed(before):
            if kernels := self._matches.kernels(target):
                if target not in self._defined:
                    code = self._matches.texts(target)[0]
                    self._defined[target] = defined_names(code) - kernels - {"__attribute__"}
                if self._defined[target].isdisjoint(self._text([*needed, *own]).words):
                    continue
            needed.insert(0, target)
        return tuple(needed)

    def _program(
        self, item: Planned, own: list[KernelSource], build: _Build, followed: bool
    ) -> Program:
        functions = {name for claim in build.claims for name in claim.host.functions}
        plain = item.program._replace(host_functions=tuple(sorted(functions)))
        text = self._text([*build.before, *own])
        uses = [self._use(claim, plain, build) for claim in build.claims]
        followed = followed and all(
            len(use.launches) == len(claim.use.launches)
            for use, claim in zip(uses, build.claims, strict=True)
        )
        use = together(uses)
        if use != HostUse():
            doubtful = any(
                not _is_certain(claim) for claim in build.claims if claim.use != HostUse()
            )
            seen = followed and bool(use.launches)
            use = use._replace(all_launches_seen=seen, unknown_options=doubtful)
        informed = plain._replace(
            sources=self._sources(item, build),
            options=host_options.under_users(build.options, plain.options),
            host=use,
            certain=build.certain,
        )
        lacking = any(claim.lacking for claim in build.claims)
        if informed.sources == plain.sources and informed.options == plain.options and not lacking:
            return informed
        counted = HostUse(tuple(map(_counted, use.launches)))
        counted = counted._replace(unknown_options=bool(counted.launches))
        fallback = plain._replace(host=counted)
        if lacking:  # an include that cannot be resolved excuses the names that are not declared
            unknown = Source(_LACKING, f"#include {PLACEHOLDER}file\n")
            fallback = informed._replace(sources=(unknown, *informed.sources), fallback=fallback)
        defaults = host_options.without_symbols(informed.options, text.defaults)
        if defaults != informed.options:
            fallback = informed._replace(options=defaults, host=counted, fallback=fallback)
        elif build.certain and not any(map(has_conditional_kernel, text.texts)):
            return informed
        return informed._replace(fallback=fallback)

    def _sources(self, item: Planned, build: _Build) -> tuple[Source, ...]:
        """What the user prepends stays, and goes first unless the host has a place for it."""
        sources = item.program.sources
        joined = [self._source_of(*target) for target in build.before]
        taken = {source.path for source in joined if not source.anchors}
        *first, last = sources
        sources = (*(source for source in first if source.path not in taken), *joined, last)
        if not any(claim.file and claim.file.edited for claim in build.claims):
            return sources
        return tuple(self._without_idle_includes(source, taken) for source in sources)

    def _without_idle_includes(self, source: Source, joined: set[str]) -> Source:
        """A host that joins files often takes out the includes which are there for an editor."""
        folder = os.path.dirname(os.path.abspath(source.path))
        names = set(map(os.path.basename, joined))

        def blank(match: re.Match[str]) -> str:
            idle = os.path.basename(match[1]) in names or not self._includes.find(match[1], folder)
            return " " * len(match[0]) if idle else match[0]

        old = source.read()
        new = re.sub(r'(?m)^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', blank, old)
        return source if new == old else source._replace(text=new)

    def _use(self, claim: Claim, plain: Program, build: _Build) -> HostUse:
        """A host's use of a program, less what does not hold under the options being checked."""
        use = claim.use
        if host_options.contradict(build.options, plain.options):
            if plain.variant is None:
                self._leave(claim, use.launches, "the program is checked with other options")
            return HostUse()
        given = {name for name, _ in build.options.defines}
        varies = plain.variant and any(name not in given for name, _ in plain.options.defines)
        if varies or (claim.file and claim.file.rewritten):
            return HostUse(tuple(map(_counted, use.launches)))
        return use

    def _leave(self, claim: Claim, launches: tuple[Launch, ...], why: str) -> None:
        self._matches.unmatched += (Unmatched(claim.host.path, each, why) for each in launches)


_LACKING = "<a file that the host joins on>"
_NOT_CHECKED = "its kernel is not among those that were checked"


def _is_certain(claim: Claim) -> bool:
    return bool(claim.build and claim.build.all_options_seen and claim.complete)


def _counted(launch: Launch) -> Launch:
    """A launch with only its arguments' positions and names, and no values or sizes."""
    arguments = tuple(argument._replace(value=None) for argument in launch.arguments)
    return launch._replace(
        local_size=None, global_size=None, driver_picks_local_size=False, arguments=arguments
    )
