"""Finds, for each build and launch of a host, the program that it is about.

A launch goes to a kernel of its own program. If that is not known it goes by the kernel's name,
but only if the name leaves no choice: a launch that is held against the wrong kernel gives false
findings, and one that is left unmatched only counts in the summary.
"""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from clcheck.catalogue import did_you_mean
from clcheck.host.kernel_files import KernelFiles
from clcheck.host.model import HostFile, HostProgram, Piece, SourceFile
from clcheck.project.embedded.text import Candidate, is_program
from clcheck.project.includes import Includes
from clcheck.project.kernel_text import kernel_names, without_comments
from clcheck.project.launches import HostUse, Launch
from clcheck.project.paths import DEVICE_SUFFIXES, shown
from clcheck.result import CheckedLaunch


class KernelSource(NamedTuple):
    """A file, or one string of a host file."""

    path: str  # absolute
    string: Candidate | None = None


class Claim(NamedTuple):
    """What one host does with one target."""

    host: HostFile
    use: HostUse = HostUse()
    build: HostProgram | None = None  # None if the host is not seen to build it
    file: SourceFile | None = None  # what the host does to the file's text
    before: tuple[KernelSource, ...] = ()  # what the host joins on in front
    complete: bool = False  # every source of the build is known
    lacking: tuple[str, ...] = ()  # the files among those in front that are not in the project


class Unmatched(NamedTuple):
    host: str  # the path, as findings show it
    launch: Launch
    reason: str


class Matches:
    def __init__(self, hosts: Iterable[HostFile], files: KernelFiles, includes: Includes) -> None:
        self.claims: dict[KernelSource, list[Claim]] = {}
        self.unmatched: list[Unmatched] = []
        self._files = files
        self._includes = includes
        self._kernels: dict[KernelSource, set[str]] = {}
        for host in hosts:
            self._add_host(host)

    def counterparts(self) -> list[str]:
        """The files that the hosts use."""
        return list(dict.fromkeys(target.path for target in self.claims))

    def unmatched_of(self, hosts: set[str]) -> list[CheckedLaunch]:
        """Each place in these hosts once."""
        found = {
            (launch.kernel, launch.span): CheckedLaunch(
                launch.kernel or "?", 1, None, None, "unknown", reason, None, launch.span
            )
            for host, launch, reason in self.unmatched
            if host in hosts and launch.enqueued
        }
        return list(found.values())

    def kernels(self, target: KernelSource) -> set[str]:
        """Those that are written in a target, or in a file that it includes."""
        if target not in self._kernels:
            texts = map(without_comments, self.texts(target))
            self._kernels[target] = {name for text in texts for name in kernel_names(text)}
        return self._kernels[target]

    def texts(self, target: KernelSource) -> list[str]:
        if target.string is None:
            return [self._includes.code(path) for path in self._includes.reached([target.path])]
        text = target.string.text.value
        included = self._includes.reached(self._includes.named_in(text, target.path))
        return [text, *map(self._includes.code, included)]

    def _add_host(self, host: HostFile) -> None:
        path = os.path.abspath(host.path)
        if host.problem:  # it stands for whatever the file launches
            self.unmatched.append(
                Unmatched(host.path, Launch(span=host.problem[1]), host.problem[0])
            )
        own = [
            KernelSource(path, string) for string in host.strings if is_program(string.text.value)
        ]
        found = (self._files.resolve(name, path) for name in host.files)
        own += [KernelSource(file.path) for file in found if file]
        loose = [host.by_name]
        for build in host.programs:
            targets, rest = self._add_build(host, build)
            own += targets
            loose.append(rest)
        own = list(dict.fromkeys(own))
        for target in own:
            self._claim(target, Claim(host))
        for use in (*loose, host.guessed):
            self._add_by_name(host, use, own, guessed=use is host.guessed)

    def _add_build(self, host: HostFile, build: HostProgram) -> tuple[list[KernelSource], HostUse]:
        """The build's targets, and its use of the kernels that are in none of them."""
        path = os.path.abspath(host.path)
        resolved = [self._resolve(piece, path) for piece in build.sources]
        complete = all(sure for _, sure in resolved)
        pieces = {t: piece for (t, _), piece in zip(resolved, build.sources, strict=True) if t}
        targets = list(pieces)
        holders = [t for t in targets if self.kernels(t)] or targets
        names: dict[KernelSource | None, set[str]] = {}
        for name in kernels_in(build.use):
            # One that is not written out may come from a macro, or else is reported as missing.
            unwritten = holders[-1] if holders and complete and name else None
            home = next((t for t in targets if name in self.kernels(t)), unwritten)
            names.setdefault(home, set()).add(name)
        for at, (target, piece) in enumerate(pieces.items()):
            use = part_of(build.use, names.get(target, set()), with_rest=target == holders[-1])
            # A kernel that is written may be under an `#if`, as the host's request may be.
            requests = (r for r in use.requests if r.name not in self.kernels(target))
            file = piece if isinstance(piece, SourceFile) else None
            use = use._replace(requests=tuple(requests))
            earlier = list(zip(resolved, build.sources, strict=True))[: build.sources.index(piece)]
            lacking = tuple(p.name for (t, _), p in earlier if not t and isinstance(p, SourceFile))
            before = tuple(targets[:at])
            self._claim(target, Claim(host, use, build, file, before, complete, lacking))
        return targets, part_of(build.use, names.get(None, set()), with_rest=not targets)

    def _resolve(self, piece: Piece, host: str) -> tuple[KernelSource | None, bool]:
        """With whether that is all of its text, for sure."""
        if isinstance(piece, SourceFile):
            file = self._files.resolve(piece.name, host)
            return (
                (KernelSource(file.path), file.sure and not piece.edited) if file else (None, False)
            )
        if piece is None:
            return None, False
        return KernelSource(os.path.abspath(piece.path or host), piece), piece.is_whole()

    def _add_by_name(
        self, host: HostFile, use: HostUse, own: list[KernelSource], *, guessed: bool
    ) -> None:
        names: dict[KernelSource, set[str]] = {}
        for name in kernels_in(use):
            homes = self._homes(name, own)
            if len(homes) == 1:
                names.setdefault(homes[0], set()).add(name)
            elif not homes and not guessed and (home := self._renamed_in(host, name, own)):
                self._claim(home, Claim(host, part_of(use, {name})))
            elif homes or not guessed:
                launches = (each for each in use.launches if each.kernel == name)
                reason = _why_unmatched(name, homes)
                self.unmatched += (Unmatched(host.path, each, reason) for each in launches)
        if not names and own and (use.hazards or use.failures):
            names[own[0]] = set()
        for at, (target, kernels) in enumerate(names.items()):
            part = part_of(use, kernels, with_rest=at == 0)._replace(requests=())
            self._claim(target, Claim(host, part))

    def _renamed_in(
        self, host: HostFile, name: str, own: list[KernelSource]
    ) -> KernelSource | None:
        """For a name that no kernel has: the host's file with a kernel that the host never names.

        That is the only file which the host names, or else one beside it with a name much like it.
        """
        path = os.path.abspath(host.path)
        if not name or self._files.defining(name) or any(target.string for target in own):
            return None
        near = own or list(map(KernelSource, self._files.beside(path)))
        text = self._includes.text(path)
        # An option such as `-D NAME=blur` may give a kernel its name.
        if re.search(rf"={re.escape(name)}\b", text) or any(map(self._may_make_names, near)):
            return None
        words = set(re.findall(r"\w+", text)) if near else set()
        for target in near:
            unused = sorted(self.kernels(target) - words)
            if unused and (len(own) == 1 or did_you_mean(name, unused)):
                return target
        return None

    def _may_make_names(self, target: KernelSource) -> bool:
        is_pasted = any("##" in text for text in self.texts(target))
        return is_pasted or any(name.isupper() for name in self.kernels(target))

    def _homes(self, name: str, own: list[KernelSource]) -> list[KernelSource]:
        """Where a kernel of this name is: among the host's own targets, or else anywhere."""
        homes = [target for target in own if name in self.kernels(target)]
        # A host that has kernels in its strings may well make this one up, too.
        if homes or not name or any(target.string for target in own):
            return homes
        paths = self._files.defining(name)
        paths = [path for path in paths if path.lower().endswith(DEVICE_SUFFIXES)] or paths
        return [KernelSource(path) for path in paths if name in self.kernels(KernelSource(path))]

    def _claim(self, target: KernelSource, claim: Claim) -> None:
        self.claims.setdefault(target, []).append(claim)


def _why_unmatched(name: str, homes: list[KernelSource]) -> str:
    if not name:
        return "which kernel it launches is not known"
    if not homes:
        return "no kernel of this name was found"
    paths = sorted({shown(home.path) for home in homes})
    return f"{len(homes)} kernels have this name, in {', '.join(paths[:3])}"


def kernels_in(use: HostUse) -> Iterator[str]:
    names = [launch.kernel for launch in use.launches] + [request.name for request in use.requests]
    return iter(dict.fromkeys(names))


def part_of(use: HostUse, kernels: set[str], *, with_rest: bool = False) -> HostUse:
    """What concerns these kernels. The rest is what concerns none, such as a failed transfer."""
    hazards = []
    for hazard in use.hazards:
        first, second = hazard.first.kernel, hazard.second.kernel
        if (second or first) in kernels if second or first else with_rest:
            elsewhere = hazard.first.elsewhere or bool(first and first not in kernels)
            hazards.append(hazard._replace(first=hazard.first._replace(elsewhere=elsewhere)))
    return use._replace(
        launches=tuple(launch for launch in use.launches if launch.kernel in kernels),
        requests=tuple(request for request in use.requests if request.name in kernels),
        hazards=tuple(hazards),
        failures=use.failures if with_rest else (),
    )


def together(uses: list[HostUse]) -> HostUse:
    return HostUse(
        tuple(dict.fromkeys(launch for use in uses for launch in use.launches)),
        tuple(dict.fromkeys(request for use in uses for request in use.requests)),
        hazards=tuple(dict.fromkeys(hazard for use in uses for hazard in use.hazards)),
        failures=tuple(dict.fromkeys(failure for use in uses for failure in use.failures)),
    )
