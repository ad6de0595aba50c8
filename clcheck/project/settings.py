"""What a configuration file, the command line or a caller of the API asks for."""

import os
from functools import cached_property
from typing import NamedTuple

from clcheck.catalogue import Selection
from clcheck.project.launches import Launch
from clcheck.project.options import combine
from clcheck.project.patterns import Glob, Ignores
from clcheck.project.program import Options, Program, Source


class Recipe(NamedTuple):
    """How sources become programs. Recipes are layered: the file's, a program's, the flags'."""

    options: Options = Options()
    targets: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    launches: tuple[tuple[str, Launch], ...] = ()
    host_headers: tuple[str, ...] = ()
    prepend: tuple[str, ...] = ()  # files that go before the program's own sources
    placeholders: tuple[tuple[str, str], ...] = ()  # values for those of embedded templates
    strip_includes: bool | None = None
    host_cflags: Options = Options()

    def under(self, over: "Recipe") -> "Recipe":
        """Both recipes; where they disagree, `over` wins."""
        launches = dict(self.launches)
        for kernel, launch in over.launches:
            launches[kernel] = launches.get(kernel, Launch()).under(launch)
        return Recipe(
            combine(self.options, over.options),
            over.targets or self.targets,
            tuple(dict.fromkeys(self.requires + over.requires)),
            tuple(launches.items()),
            tuple(dict.fromkeys(self.host_headers + over.host_headers)),
            tuple(dict.fromkeys(self.prepend + over.prepend)),
            self.placeholders + over.placeholders,
            self.strip_includes if over.strip_includes is None else over.strip_includes,
            host_cflags=combine(self.host_cflags, over.host_cflags),
        )

    def program(self, name: str, sources: tuple[Source, ...], variant: str | None) -> Program:
        return Program(
            name,
            sources,
            self.options,
            variant,
            self.targets or ("portable",),
            self.requires,
            self.launches,
            self.host_headers,
            host_cflags=self.host_cflags,
        )


Variants = tuple[tuple[str, Recipe], ...]


class Entry(NamedTuple):
    """One of a configuration's `programs`. It has `files` or `sources`."""

    key: str  # "clcheck.toml: `programs[2]`", for messages
    listed: frozenset[str]  # the `files` that have no wildcard; each is a program
    globs: tuple[Glob, ...]  # the others
    sources: tuple[str, ...]  # together they are one program
    name: str | None
    recipe: Recipe
    variants: Variants | None  # None leaves those of the layer below


class Entries(tuple[Entry, ...]):
    """A configuration's `programs`, which a generator may have written hundreds of."""

    def matching(self, path: str) -> list[Entry]:
        """Those whose `files` have this one, in order."""
        found = {n for clue, glob, n in self._globs if clue in path and glob.matches(path)}
        return [self[n] for n in sorted(found.union(self.listed.get(path, ())))]

    @cached_property
    def listed(self) -> dict[str, list[int]]:
        """For each file that is named without a wildcard, the numbers of the entries that do."""
        listed: dict[str, list[int]] = {}
        for number, entry in enumerate(self):
            for path in entry.listed:
                listed.setdefault(path, []).append(number)
        return listed

    @cached_property
    def _globs(self) -> list[tuple[str, Glob, int]]:
        return [(glob.clue, glob, n) for n, entry in enumerate(self) for glob in entry.globs]


class Settings(NamedTuple):
    """One configuration file. Paths are absolute, but those in recipes, which are as shown."""

    path: str | None = None
    selection: Selection = Selection()
    recipe: Recipe = Recipe()
    variants: Variants = ()
    entries: Entries = Entries()
    severities: tuple[tuple[str, str], ...] = ()  # by rule or family; later ones win
    per_file_ignores: tuple[tuple[Ignores, tuple[str, ...]], ...] = ()
    excludes: tuple[Ignores, ...] = ()
    respect_gitignore: bool = True
    baseline: str | None = None
    extended: tuple[str, ...] = ()  # the files that it builds on
    read_hosts: bool = True
    recordings: tuple[str, ...] = ()

    @property
    def root(self) -> str | None:
        return self.path and os.path.dirname(self.path)

    def claims(self, path: str) -> bool:
        return bool(self.entries.matching(path))

    def lists(self, path: str) -> bool:
        """Whether the file is declared a program by name, not by a wildcard."""
        return path in self.entries.listed

    def recipes(self) -> list[Recipe]:
        found = [self.recipe, *(recipe for _, recipe in self.variants)]
        for entry in self.entries:
            found += [entry.recipe, *(recipe for _, recipe in entry.variants or ())]
        return found

    def pieces(self) -> set[str]:
        """The files that are joined to others, and so are no programs by themselves."""
        prepended = (path for recipe in self.recipes() for path in recipe.prepend)
        joined = (path for entry in self.entries for path in entry.sources)
        return {*map(os.path.abspath, prepended), *joined}


class Request(NamedTuple):
    """What the flags say. They override the configuration."""

    recipe: Recipe = Recipe()
    selection: Selection = Selection()
    config: str | None = None  # the one file to use, in place of the nearest
    isolated: bool = False  # use none
    variants: tuple[str, ...] = ()  # only these
    excludes: tuple[str, ...] = ()
    force_exclude: bool = False
    changed: bool = False  # the paths are files that changed: check whatever they are part of
    shard: tuple[int, int] = (1, 1)
    baseline: str | None = None
    use_baseline: bool = True
    settings: Settings | None = None  # to use in place of any file's
    fixing: bool = False  # the fixes are to be made, not just offered
    read_hosts: bool = True
    cache: bool = True  # what was read of hosts may be kept on disk
    jobs: int | None = 1  # processes that may read hosts; None for one on each core
    recordings: tuple[str, ...] = ()  # beside those of the configuration


def override(base: Selection, over: Selection) -> Selection:
    """A new `select` starts afresh; `extend` and `ignore` amend what there is."""
    if over.select:
        return over
    return Selection(
        base.select,
        base.extend + over.extend,
        tuple(name for name in base.ignore if name not in over.extend) + over.ignore,
    )
