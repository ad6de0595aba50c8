"""The macros that a program's text needs, tests and defines, before it is preprocessed."""

import re
from functools import cached_property

from clcheck.project.kernel_text import without_comments


class ProgramText:
    def __init__(self, texts: list[str]) -> None:
        self.texts = texts

    @cached_property
    def _code(self) -> str:
        return "\n".join(map(without_comments, self.texts))

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", self._code))

    @cached_property
    def macros(self) -> set[str]:
        return set(re.findall(r"#[ \t]*define[ \t]+(\w+)", self._code))

    @cached_property
    def defaults(self) -> set[str]:
        """The macros that it defines unless the host does."""
        return self.macros & self.switches

    @cached_property
    def demanded(self) -> set[str]:
        """The macros without which it stops at an `#error`."""
        return set(
            re.findall(
                r"#[ \t]*(?:ifndef|if[ \t]*![ \t]*defined)[\s(]+(\w+)\)?\s*#\s*error", self._code
            )
        )

    @cached_property
    def switches(self) -> set[str]:
        """The macros whose being defined at all is tested."""
        # Apart, each is found by its first letters, which is far quicker than both at once.
        tests = (r"#[ \t]*(?:el)?ifn?def", r"defined(?<!\wdefined)")
        return {name for test in tests for name in re.findall(rf"{test}[\s(]+(\w+)", self._code)}
