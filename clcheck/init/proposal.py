"""The configuration that `clcheck init` proposes, and its text."""

import glob
import json
import os
import textwrap
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from clcheck.init.host_macros import HostMacro
from clcheck.init.project_files import ProjectFiles
from clcheck.project.config import read_settings
from clcheck.project.settings import Request
from clcheck.project.tables import TomlTable

WIDTH = 100
MOST_NAMED = 12  # that a comment names


class Needs(NamedTuple):
    """What one file's programs need in order to be read."""

    std: str | None = None
    requires: tuple[str, ...] = ()
    prepend: tuple[str, ...] = ()
    strip_includes: bool = False

    def beyond(self, common: "Needs") -> "Needs":
        return Needs(
            None if self.std == common.std else self.std,
            tuple(name for name in self.requires if name not in common.requires),
            self.prepend[len(common.prepend) :],
            self.strip_includes and not common.strip_includes,
        )


@dataclass
class Proposal:
    """Every path here is absolute."""

    project: ProjectFiles
    needs: dict[str, Needs] = field(default_factory=dict)  # for each file that is a program
    defines: dict[str, str] = field(default_factory=dict)
    host_macros: set[str] = field(default_factory=set)
    optional_macros: set[str] = field(default_factory=set)
    switches: set[str] = field(default_factory=set)
    left_off: set[str] = field(default_factory=set)  # tested by `#if`, and passed by no host
    origins: dict[str, HostMacro] = field(default_factory=dict)

    def request(self) -> Request:
        """A run under the proposal, as if it had been written."""
        table = TomlTable(
            tomllib.loads(self.text()), os.path.join(self.project.root, "clcheck.toml")
        )
        return Request(settings=read_settings(table), use_baseline=False)

    def programs(self) -> dict[str, Needs]:
        """A file that is put before others is still a program if it has kernels."""
        pieces = self._pieces()
        return {
            path: own
            for path, own in self.needs.items()
            if path not in pieces or self.project.has_kernel(path)
        }

    def _pieces(self) -> set[str]:
        return {path for own in self.needs.values() for path in own.prepend}

    def text(self) -> str:
        needs = self.programs()
        common = _common(list(needs.values()))
        lines = ["# Paths are relative to this file."]
        lines += _list("include-dirs", map(self._relative, self.project.include_dirs))
        lines += self._keys(common) + self._macros() + _left_off(sorted(self.left_off))
        needs = {path: own.beyond(common) for path, own in needs.items()}
        for pattern, paths in _by_pattern(needs).items():
            shared = _common([needs[path] for path in paths])
            if len(paths) > 2 and any(shared):
                folder, name = os.path.split(pattern)
                lines += self._table([self._pattern(folder, "") + name], shared)
                needs |= {path: needs[path].beyond(shared) for path in paths}
        listed = {*self.project.listed, *self._pieces()}
        groups: dict[Needs, list[str]] = {}
        for path, own in ({path: Needs() for path in self.project.listed} | needs).items():
            if any(own) or path in listed:
                groups.setdefault(own, []).append(path)
        for own, paths in groups.items():
            lines += self._table(self._patterns(paths), own)
        return "\n".join(lines) + "\n"

    def _table(self, patterns: list[str], needs: Needs) -> list[str]:
        return ["", "[[programs]]", *_list("files", patterns), *self._keys(needs)]

    def _keys(self, needs: Needs) -> list[str]:
        lines = [f"std = {_string(needs.std)}"] if needs.std else []
        lines += _list("requires", needs.requires)
        lines += _list("prepend", (self._pattern(*os.path.split(path)) for path in needs.prepend))
        if needs.strip_includes:
            lines.append("strip-includes = true  # a header is missing, and nothing needs it")
        return lines

    def _macros(self) -> list[str]:
        lines = []
        if self.defines:
            lines += [
                "# The programs cannot be read without these. Check each value.",
                "defines = [",
            ]
            by_origin: dict[str, list[str]] = {}
            for name, value in self.defines.items():
                origin = self.origins.get(name.partition("(")[0])
                comment = f"  # {_string(self._relative(origin.path))[1:-1]}" if origin else ""
                by_origin.setdefault(comment, []).append(f"{name}={value}")
            for comment, items in by_origin.items():
                *rows, last = _rows(items)
                lines += [*rows, last + comment]
            lines.append("]")
        if self.host_macros:
            lines.append("# The host must supply these. For a full check, move each to `defines`.")
            lines += _list("host-macros", sorted(self.host_macros))
        if self.optional_macros:
            lines.append("# Each of these is defined only for the kernels that need it.")
            lines += _list("optional-macros", sorted(self.optional_macros))
        if self.switches:
            lines.append("# The branches that these select are checked for build errors too.")
            lines += _list("switches", sorted(self.switches))
        return lines

    def _patterns(self, paths: list[str]) -> list[str]:
        """The files of one folder share a pattern, as in `kernels/{blur,scale}.cl`."""
        patterns: list[str] = []
        for pattern, alike in _by_pattern(sorted(paths)).items():
            folder, suffix = (
                self._pattern(os.path.dirname(pattern), ""),
                os.path.splitext(pattern)[1],
            )
            stems = [glob.escape(os.path.basename(path).removesuffix(suffix)) for path in alike]
            plain = [stem for stem in stems if folder and not set(stem) & set("{,} ")]
            room = max(WIDTH - len(folder + suffix) - 10, 1)
            rows = textwrap.wrap(
                " ".join(plain), room, break_long_words=False, break_on_hyphens=False
            )
            choices = [f"{{{row.replace(' ', ',')}}}" if " " in row else row for row in rows]
            choices += (stem for stem in stems if stem not in plain)
            patterns += (folder + choice + suffix for choice in choices)
        return patterns

    def _pattern(self, folder: str, name: str) -> str:
        start = "" if folder == self.project.root else self._relative(folder) + "/"
        return glob.escape(start + name)

    def _relative(self, path: str) -> str:
        return os.path.relpath(path, self.project.root).replace(os.sep, "/")


def _by_pattern(paths: Iterable[str]) -> dict[str, list[str]]:
    """Files of one folder and suffix, by the pattern for all such."""
    found: dict[str, list[str]] = {}
    for path in paths:
        pattern = os.path.join(os.path.dirname(path), "*" + os.path.splitext(path)[1])
        found.setdefault(pattern, []).append(path)
    return found


def _common(every: list[Needs]) -> Needs:
    """What can be said once for all of them."""
    if not every:
        return Needs()
    first = every[0]
    in_turn = zip(*(own.prepend for own in every), strict=False)
    return Needs(
        first.std if all(own.std == first.std for own in every) else None,
        tuple(name for name in first.requires if all(name in own.requires for own in every)),
        tuple(paths[0] for paths in takewhile(lambda paths: len(set(paths)) == 1, in_turn)),
        all(own.strip_includes for own in every),
    )


def _left_off(names: list[str]) -> list[str]:
    if not names:
        return []
    more = f", and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    said = f"Tested by `#if` and never defined, so taken as off: {', '.join(names[:MOST_NAMED])}"
    example = f'# variants = {{ off = {{}}, on = {{ defines = ["{names[0]}"] }} }}'
    lines = textwrap.wrap(f"{said}{more}. To check both ways:", WIDTH - 2)
    return ["", *(f"# {line}" for line in lines), example]


def _list(key: str, values: Iterable[str]) -> list[str]:
    items = list(values)
    line = f"{key} = [{', '.join(map(_string, items))}]"
    if len(line) > WIDTH and len(items) > 1:
        return [f"{key} = [", *_rows(items), "]"]
    return [line] if items else []


def _rows(items: list[str]) -> list[str]:
    rows: list[str] = []
    for item in map(_string, items):
        fits = rows and len(rows[-1]) + len(item) + 2 <= WIDTH
        rows.append(f"{rows.pop() if fits else '   '} {item},")
    return rows


def _string(text: str) -> str:
    """JSON's escapes are TOML's, which also forbids a bare DEL."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
