"""Making programs of files, as their configuration says."""

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from clcheck.project.includes import Includes
from clcheck.project.paths import C_SUFFIXES, HOST_SUFFIXES, shown
from clcheck.project.planned import Planned
from clcheck.project.program import Program, Source
from clcheck.project.settings import Entry, Recipe, Settings

if TYPE_CHECKING:
    from clcheck.host.model import HostFile
    from clcheck.project.embedded import Embedded
    from clcheck.project.embedded.text import Candidate


class Assembler:
    """Paths come in absolute, and go into programs as findings show them."""

    def __init__(
        self, flags: Recipe, includes: Includes, read_host: "Callable[[str], HostFile]"
    ) -> None:
        self._read_host = read_host
        self._flags = flags
        self._includes = includes
        self.embedded: list[Embedded] = []  # all that were met, even those that cannot be checked

    def from_file(
        self, path: str, settings: Settings, *, plain: bool = False, sought: bool = True
    ) -> list[Planned]:
        """A file's programs: one, or one for each embedded kernel, times the variants.

        A `plain` file is taken as OpenCL C, whatever its name. A host that was not `sought`, but
        met under a folder, counts only for its strings.
        """
        planned = []
        entries = settings.entries.matching(path)
        in_host = path.lower().endswith(HOST_SUFFIXES)
        for variant, recipe in self._recipes(settings, entries):
            kernels = None if plain else self._kernels(path, recipe, sought)
            if kernels is None:
                program = self._program(shown(path), [self._includes.source(path)], recipe, variant)
                planned.append(Planned(program, (path,)))
                continue
            self.embedded += (kernel._replace(sought=sought) for kernel in kernels)
            for kernel in kernels:
                if not kernel.problem:
                    name = shown(path) + f":{kernel.span.line}" * in_host
                    program = self._program(name, [kernel.source], recipe, variant)
                    planned.append(Planned(program, (path,), kernel.string if in_host else None))
        return planned

    def from_entry(self, entry: Entry, settings: Settings) -> list[Planned]:
        sources = [self._includes.source(path) for path in entry.sources]
        name = entry.name or sources[-1].path
        return [
            Planned(self._program(name, sources, recipe, variant), entry.sources)
            for variant, recipe in self._recipes(settings, [entry])
        ]

    def source(self, path: str, string: "Candidate | None") -> Source:
        """A file, or one of its strings, that a host puts before a program."""
        if string is None:
            return self._includes.source(path)
        from clcheck.project.embedded import embed
        from clcheck.project.embedded.text import Lines

        return embed(shown(path), Lines(self._includes.text(path)), string, {}).source

    def _recipes(self, settings: Settings, entries: list[Entry]) -> list[tuple[str | None, Recipe]]:
        recipe, variants = settings.recipe, settings.variants
        for entry in entries:
            recipe = recipe.under(entry.recipe)
            variants = variants if entry.variants is None else entry.variants
        if not variants:
            return [(None, recipe.under(self._flags) if settings.path else self._flags)]
        return [(name, recipe.under(own).under(self._flags)) for name, own in variants]

    def _kernels(self, path: str, recipe: Recipe, sought: bool) -> "list[Embedded] | None":
        """The kernels in a host file's strings or a template; None for plain OpenCL C."""
        if not path.lower().endswith(HOST_SUFFIXES):
            if self._includes.form(path) != "marked":
                return None
            from clcheck.project.embedded import template_file

            text = self._includes.text(path)
            template = template_file(shown(path), text, dict(recipe.placeholders))
            return template and [template]
        from clcheck.project.embedded import embedded_kernels, is_kernel_source, unreadable

        text = self._includes.text(path, strict=True)
        host = self._read_host(path)
        if host.problem:
            return unreadable(text, *host.problem)
        values = dict(recipe.placeholders)
        kernels = embedded_kernels(shown(path), text, host.written_strings(), values)
        may_be_plain = not kernels and sought and path.lower().endswith(C_SUFFIXES)
        return None if may_be_plain and is_kernel_source(text) else kernels

    def _program(
        self, name: str, sources: list[Source], recipe: Recipe, variant: str | None
    ) -> Program:
        own = {source.path for source in sources}
        first = [
            self._includes.source(os.path.abspath(path))
            for path in recipe.prepend
            if path not in own
        ]
        joined = first + sources
        if recipe.strip_includes:
            joined = [without_includes(source) for source in joined]
        return recipe.program(name, tuple(joined), variant)


def without_includes(source: Source) -> Source:
    """Blank out the `#include` lines with spaces, so that offsets stay the same."""
    text = re.sub(r"(?m)^[ \t]*#[ \t]*include\b[^\r\n]*", lambda m: " " * len(m[0]), source.read())
    return source._replace(text=text)
