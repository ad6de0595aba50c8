"""What a configuration file, the command line or a caller of the API asks for."""

from typing import NamedTuple

from clcheck.catalogue import Selection
from clcheck.project.options import combine
from clcheck.project.program import Launch, Options, Program, Source


class Recipe(NamedTuple):
    """How sources become programs. Recipes are layered: the file's, a program's, the flags'."""

    options: Options = Options()
    targets: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    launches: tuple[tuple[str, Launch], ...] = ()
    host_headers: tuple[str, ...] = ()
    prepend: tuple[str, ...] = ()  # files that go before the program's own sources

    def under(self, over: "Recipe") -> "Recipe":
        """Both recipes; where they disagree, `over` wins."""
        launches = dict(self.launches)
        for kernel, launch in over.launches:
            known = launches.get(kernel, Launch())
            launches[kernel] = Launch(
                launch.local_size or known.local_size, launch.num_groups or known.num_groups
            )
        return Recipe(
            combine(self.options, over.options),
            over.targets or self.targets,
            tuple(dict.fromkeys(self.requires + over.requires)),
            tuple(launches.items()),
            tuple(dict.fromkeys(self.host_headers + over.host_headers)),
            tuple(dict.fromkeys(self.prepend + over.prepend)),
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
        )


class Settings(NamedTuple):
    """One configuration file. Its paths are absolute."""

    path: str | None = None
    selection: Selection = Selection()
    recipe: Recipe = Recipe()
