"""The two kinds of path pattern: those that leave files out, and those that choose them."""

import os
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from clcheck.errors import ClcheckError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_ALTERNATIVES = 1000


def within(path: str, folder: str) -> bool:
    """Whether one absolute path is the other, or lies under it. On Windows, `c:` is `C:`."""
    if os.name == "nt":
        path, folder = os.path.normcase(path), os.path.normcase(folder)
    return path == folder or path.startswith(os.path.join(folder, ""))


class Ignores:
    """Lines in the syntax of `.gitignore`, relative to a folder."""

    def __init__(self, folder: str, lines: list[str]) -> None:
        self.prefix = os.path.join(folder, "")
        self.lines = [line for line in lines if line.strip() and not line.startswith("#")]
        # A path that lacks a line's longest plain part cannot match it. That settles most runs,
        # which then need not import pathspec.
        self._parts = [
            "" if "\\" in line else max(re.split(r"\[.*\]|[*?/!\s]", line), key=len)
            for line in self.lines
        ]

    def verdict(self, path: str, *, is_folder: bool = False) -> bool | None:
        """True if the path is left out, False if a `!` line takes it back, else None."""
        if not within(path, self.prefix):
            return None
        relative = path[len(self.prefix) :].replace(os.sep, "/") + "/" * is_folder
        if not any(part in relative for part in self._parts):
            return None
        return self._spec.check_file(relative).include

    @cached_property
    def _spec(self) -> "GitIgnoreSpec":
        from pathspec import GitIgnoreSpec

        return GitIgnoreSpec.from_lines(filter(is_ignore_pattern, self.lines))


def ignore_lines(pattern: str) -> list[str]:
    """A pattern as users write it, with `{a,b}`, `./` or `\\`, as lines of a `.gitignore`."""
    lines = expand_braces(pattern.replace("\\", "/"))
    if not all(map(is_ignore_pattern, lines)):
        raise ClcheckError(f"`{pattern}` is not a valid pattern")
    return [line[1:] if line.startswith("./") else line for line in lines]


def is_ignore_pattern(line: str) -> bool:
    """Git passes over a malformed line, where pathspec refuses the whole file."""
    if "\\" not in line and "[" not in line and line.strip() != "!":
        return True
    import warnings

    from pathspec import GitIgnoreSpec

    try:
        with warnings.catch_warnings(action="error"):
            GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error, Warning):
        return False
    return True


class Glob(NamedTuple):
    """A shell's pattern, with `**` for any depth of folders."""

    base: str  # absolute: all that comes before the first wildcard
    rest: tuple[str, ...]  # empty if the pattern names just one path

    @classmethod
    def parse(cls, absolute: Callable[[str], str], pattern: str) -> "Glob":
        parts = pattern.split("/")
        first = next((n for n, part in enumerate(parts) if set(part) & set("*?[")), len(parts))
        base = "/".join(parts[:first]) or "/" * pattern.startswith("/")
        rest = tuple(part for part in parts[first:] if part)
        return cls(absolute(base), rest)

    @property
    def clue(self) -> str:
        """Text that each matching path has, and few others. Looking for it is quick."""
        stems = (re.sub(r"\.\w+$", "", part) for part in self.rest)
        plain = [text for stem in stems for text in re.split(r"\[.*\]|[*?]", stem)]
        clue = max(plain, key=len, default="") or os.path.basename(self.base)
        return clue if os.name != "nt" or clue in plain else ""  # there a base has any letter case

    def matches(self, path: str) -> bool:
        if not within(path, self.base):
            return False
        names = path[len(self.base) :].lstrip(os.sep).split(os.sep)
        reached = {0}  # how many of the names the parts so far can have matched
        for part in self.rest:
            if part == "**":
                reached = set(range(min(reached, default=len(names) + 1), len(names) + 1))
            else:
                reached = {n + 1 for n in reached if n < len(names) and fnmatchcase(names[n], part)}
        return len(names) in reached


def any_case(pattern: str) -> str:
    """`*.cl` as `*.[cC][lL]`."""
    return re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", pattern)


def expand_braces(pattern: str) -> list[str]:
    """`a/{x,y}.cl` as `a/x.cl` and `a/y.cl`, in that order."""
    done, waiting = [], [pattern]
    while waiting:
        text = waiting.pop()
        if found := re.search(r"\{([^{},]*,[^{}]*)\}", text):
            before, after = text[: found.start()], text[found.end() :]
            waiting += [before + choice + after for choice in reversed(found[1].split(","))]
        else:
            done.append(text)
        if len(done) + len(waiting) > MAX_ALTERNATIVES:
            raise ClcheckError(f"`{pattern}` stands for more than {MAX_ALTERNATIVES} paths")
    return list(dict.fromkeys(done))
