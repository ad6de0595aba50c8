"""The configuration that `clcheck init` is working towards, and its text."""

import json
import os
import textwrap
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from clcheck.init.project_files import Survey

WIDTH = 100
LONG_LIST = 10


class Needs(NamedTuple):
    """What one file's programs need in order to be read."""

    std: str | None = None
    prepend: tuple[str, ...] = ()
    host_macros: frozenset[str] = frozenset()
    strip_includes: bool = False


class Draft(NamedTuple):
    """Every path here is absolute."""

    survey: Survey
    needs: dict[str, Needs]  # for each file that is a program
    defines: dict[str, str]

    def text(self) -> str:
        survey = self.survey
        pieces = {path for own in self.needs.values() for path in own.prepend}
        needs = {path: own for path, own in self.needs.items() if path not in pieces}
        common = _common(list(needs.values()), survey)
        lines = ["# Paths are relative to this file."]
        lines += _list("include-dirs", map(self._relative, survey.include_dirs))
        if self.defines:
            lines.append("# The programs cannot be read without these. Check each value.")
        lines += self._macros("defines", {f"{n}={value}": n for n, value in self.defines.items()})
        lines += self._keys(common)

        groups: dict[Needs, list[str]] = {}
        for path, own in needs.items():
            rest = Needs(
                None if own.std == common.std else own.std,
                own.prepend[len(common.prepend) :],
                own.host_macros - common.host_macros,
                own.strip_includes,
            )
            if any(rest) or path in survey.listed:
                groups.setdefault(rest, []).append(path)
        settled = {*self.defines, *(name for own in needs.values() for name in own.host_macros)}
        lines += _switches([name for name in survey.switches if name not in settled])
        for own, paths in groups.items():
            lines += ["", "[[programs]]", *_list("files", sorted(map(self._relative, paths)))]
            lines += self._keys(own)
        return "\n".join(lines) + "\n"

    def _keys(self, needs: Needs) -> list[str]:
        lines = [f"std = {_string(needs.std)}"] if needs.std else []
        lines += _list("prepend", map(self._relative, needs.prepend))
        if needs.strip_includes:
            lines.append("strip-includes = true  # a header is missing, and nothing needs it")
        if needs.host_macros:
            lines.append("# The host must supply these. For a full check, move each to `defines`.")
        return lines + self._macros("host-macros", {n: n for n in sorted(needs.host_macros)})

    def _macros(self, key: str, names: dict[str, str]) -> list[str]:
        """A list in which each item says where the host passes the macro that it names."""
        seen = {
            item: self.survey.host_defines.get(n.partition("(")[0]) for item, n in names.items()
        }
        if not any(seen.values()):
            return _list(key, names)
        items = (
            f"    {_string(item)},"
            + (f"  # {_string(self._relative(d.path))[1:-1]}:{d.line}" if d else "")
            for item, d in seen.items()
        )
        return [f"{key} = [", *items, "]"]

    def _relative(self, path: str) -> str:
        return os.path.relpath(path, self.survey.root).replace(os.sep, "/")


def _common(every: list[Needs], survey: Survey) -> Needs:
    """What can be said once, at the top."""
    versions = {own.std for own in every}
    in_turn = zip(*(own.prepend for own in every), strict=False)
    users = Counter(name for own in every for name in own.host_macros)
    # A macro that most programs need does the others no harm, and saves a long list of files.
    most = max(len(every) // 2, LONG_LIST)
    macros = (
        name
        for name, count in users.items()
        if count == len(every) or (count > most and name not in survey.definers)
    )
    return Needs(
        versions.pop() if len(versions) == 1 else None,
        tuple(paths[0] for paths in takewhile(lambda paths: len(set(paths)) == 1, in_turn)),
        frozenset(macros),
    )


def _switches(names: list[str]) -> list[str]:
    if not names:
        return []
    said = f"Tested by `#if` and never defined, so taken as off: {', '.join(names)}."
    example = f'# variants = {{ off = {{}}, on = {{ defines = ["{names[0]}"] }} }}'
    lines = textwrap.wrap(f"{said} To check both ways:", WIDTH - 2)
    return ["", *(f"# {line}" for line in lines), example]


def _list(key: str, values: Iterable[str]) -> list[str]:
    items = list(map(_string, values))
    line = f"{key} = [{', '.join(items)}]"
    if len(line) > WIDTH:
        return [f"{key} = [", *(f"    {item}," for item in items), "]"]
    return [line] if items else []


def _string(text: str) -> str:
    """JSON's escapes are TOML's, which also forbids a bare DEL."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
