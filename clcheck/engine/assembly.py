"""Making programs of files, as their configuration says."""

import os
import re
from typing import TYPE_CHECKING

from clcheck.project.includes import Includes
from clcheck.project.paths import C_SUFFIXES, PYTHON_SUFFIXES, shown
from clcheck.project.program import Program, Source
from clcheck.project.settings import Entry, Recipe, Settings

if TYPE_CHECKING:
    from clcheck.project.embedded import Embedded


class Assembler:
    """Paths come in absolute, and go into programs as findings show them."""

    def __init__(self, flags: Recipe, includes: Includes) -> None:
        self._flags = flags
        self._includes = includes
        self.embedded: list[Embedded] = []  # all that were met, even those that cannot be checked

    def from_file(self, path: str, settings: Settings, *, plain: bool = False) -> list[Program]:
        """A file's programs: one, or one for each embedded kernel, times the variants.

        A `plain` file is taken as OpenCL C, whatever its name.
        """
        programs = []
        entries = [entry for entry in settings.entries if entry.matches(path)]
        for variant, recipe in self._recipes(settings, entries):
            kernels = None if plain else self._kernels(path, recipe)
            if kernels is None:
                programs.append(
                    self._program(shown(path), [self._includes.source(path)], recipe, variant)
                )
                continue
            self.embedded += kernels
            for kernel in kernels:
                if not kernel.problem:
                    in_host = path.lower().endswith(PYTHON_SUFFIXES + C_SUFFIXES)
                    name = shown(path) + f":{kernel.span.line}" * in_host
                    programs.append(self._program(name, [kernel.source], recipe, variant))
        return programs

    def from_entry(self, entry: Entry, settings: Settings) -> list[Program]:
        sources = [self._includes.source(path) for path in entry.sources]
        return [
            self._program(entry.name or sources[-1].path, sources, recipe, variant)
            for variant, recipe in self._recipes(settings, [entry])
        ]

    def _recipes(self, settings: Settings, entries: list[Entry]) -> list[tuple[str | None, Recipe]]:
        recipe, variants = settings.recipe, settings.variants
        for entry in entries:
            recipe = recipe.under(entry.recipe)
            variants = variants if entry.variants is None else entry.variants
        if not variants:
            return [(None, recipe.under(self._flags) if settings.path else self._flags)]
        return [(name, recipe.under(own).under(self._flags)) for name, own in variants]

    def _kernels(self, path: str, recipe: Recipe) -> "list[Embedded] | None":
        """The kernels in a host file's strings or a template; None for plain OpenCL C."""
        if not path.lower().endswith(PYTHON_SUFFIXES + C_SUFFIXES):
            if self._includes.form(path) != "marked":
                return None
            from clcheck.project.embedded import template_file

            text = self._includes.text(path)
            template = template_file(shown(path), text, dict(recipe.placeholders))
            return template and [template]
        from clcheck.project.embedded import embedded_kernels, is_kernel_source

        text = self._includes.text(path, strict=True)
        kernels = embedded_kernels(shown(path), text, dict(recipe.placeholders))
        if kernels or path.lower().endswith(PYTHON_SUFFIXES) or not is_kernel_source(text):
            return kernels
        return None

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
    """Spaces take their place, so that nothing after them moves."""
    text = re.sub(r"(?m)^[ \t]*#[ \t]*include\b[^\r\n]*", lambda m: " " * len(m[0]), source.read())
    return source._replace(text=text)
