"""What a project's files say about how its kernels are built, judged from their text alone."""

import os
import re
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from clcheck.project.discovery import NO_SETTINGS, FileTree
from clcheck.project.embedded import has_embedded_kernel, is_kernel_source
from clcheck.project.includes import Includes, defined_names, mentions
from clcheck.project.kernel_text import has_kernel, without_comments
from clcheck.project.paths import C_SUFFIXES, KERNEL_SUFFIXES, PYTHON_SUFFIXES

_HEADER_SUFFIXES = (".clh", ".inl")
# `-D N=4`, or `#define N 4` at the start of a string, up to the end of the value or the string.
_HOST_DEFINE = (
    r"""(?:(?<=[\s"'])-D ?|(?<=["'])#define +)([A-Za-z_]\w*(?:\([\w, ]*\))?)"""
    r"""(?:(=|(?<=[\w)]) +(?=[^-\s]))([^\s"'\\]*))?(\\n|["']\s*(?:\+|<<)|["'\s])"""
)


class HostDefine(NamedTuple):
    """A macro that the host's own source is seen to pass."""

    name: str  # with its parameters, if it has any
    value: str | None  # None if the host computes it, or has several
    path: str
    line: int


class Survey:
    """Every path here is absolute."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.includes = Includes({})
        suffixes = KERNEL_SUFFIXES + _HEADER_SUFFIXES + C_SUFFIXES + PYTHON_SUFFIXES
        walk = FileTree(NO_SETTINGS).walk(root, lambda path, _: path.endswith(suffixes))
        self.files = [path for path, _ in walk]
        self.kernel_files = [path for path in self.files if path.lower().endswith(KERNEL_SUFFIXES)]
        # Those that are checked only if listed: hosts, and OpenCL C under a name of C's.
        self.listed = [path for path in self.files if self._hides_kernels(path)]
        self.include_dirs = self._find_include_dirs()

    def _hides_kernels(self, path: str) -> bool:
        if path.lower().endswith(KERNEL_SUFFIXES + _HEADER_SUFFIXES):
            return False
        text = self.includes.text(path)
        if has_embedded_kernel(path, text):
            return True
        # Metal and CUDA have kernels too, so this asks for OpenCL's own functions.
        calls = re.search(r"\bget_(?:global|local|group)_id\s*\(|\bGLOBAL_ID\b", text)
        is_header = path.lower().endswith((".h", ".hh", ".hpp", ".hxx", ".inc", *PYTHON_SUFFIXES))
        return bool(calls) and not is_header and is_kernel_source(text)

    def _find_include_dirs(self) -> list[str]:
        """The folders in which to find what is not beside the file that includes it."""
        by_name: dict[str, list[str]] = {}
        for path in self.files:
            by_name.setdefault(os.path.basename(path), []).append(path)
        folders: list[str] = []
        waiting, seen = list(self.kernel_files), set(self.kernel_files)
        for path in waiting:
            for name, _ in mentions(self.includes.text(path)):
                ending = os.sep + os.path.normpath(name)
                if not (found := self._find(name, [os.path.dirname(path), *folders])):
                    fits = [
                        p for p in by_name.get(os.path.basename(name), ()) if p.endswith(ending)
                    ]
                    if not fits:
                        continue
                    found = _nearest(path, fits)[0]
                    folders.append(found.removesuffix(ending))
                if found not in seen:
                    seen.add(found)
                    waiting.append(found)
        self.includes.search(folders)
        return folders

    @staticmethod
    def _find(name: str, folders: list[str]) -> str | None:
        paths = (os.path.normpath(os.path.join(folder, name)) for folder in folders)
        return next(filter(os.path.isfile, paths), None)

    @cached_property
    def device_files(self) -> list[str]:
        """All that may be OpenCL C."""
        own = (
            path for path in self.files if path.lower().endswith(KERNEL_SUFFIXES + _HEADER_SUFFIXES)
        )
        return sorted(self.includes.reached(own))

    @cached_property
    def definers(self) -> dict[str, list[str]]:
        """For each name, the device files that define it."""
        found: dict[str, list[str]] = {}
        for path in self.device_files:
            for name in defined_names(self._code(path)):
                found.setdefault(name, []).append(path)
        return found

    def _code(self, path: str) -> str:
        return without_comments(self.includes.code(path))

    @cached_property
    def _included(self) -> set[str]:
        return set(self.includes.includers(self.device_files))

    @cached_property
    def _with_kernels(self) -> set[str]:
        return {path for path in self.device_files if has_kernel(self._code(path))}

    def providers(self, missing: list[str], user: str) -> list[tuple[str, str]]:
        """Each name with a file that a host might put first for its sake, the likeliest first."""
        unfit = {user, *self._included}  # what is included somewhere, the host does not join on
        definers = {n: [p for p in self.definers.get(n, ()) if p not in unfit] for n in missing}
        given = Counter(path for paths in definers.values() for path in paths)
        found, doubtful = [], []
        for name, paths in definers.items():
            helpers = [path for path in paths if path not in self._with_kernels]
            found += [(name, path) for path in _nearest(user, helpers)[:2]]
            # Two kernels may share a name by chance, so a file with kernels needs better grounds.
            doubtful += [
                (name, path)
                for path in paths
                if os.path.dirname(path) == os.path.dirname(user)
                and (given[path] > 1 or (len(paths) == 1 and not name.isupper()))
            ]
        return found + doubtful

    @cached_property
    def host_defines(self) -> dict[str, HostDefine]:
        """By name, less the parameters."""
        found: dict[str, HostDefine] = {}
        for path in sorted(set(self.files).difference(self.device_files)):
            text = self.includes.text(path)
            for match in re.finditer(_HOST_DEFINE, text):
                name, separator, value, after = match.groups()
                if separator != "=" and match[0].startswith("-"):
                    value = "1"
                elif len(after.strip("\\n")) > 1 or (
                    separator and not re.fullmatch(r"[^%{$]+", value)
                ):
                    value = None
                elif not separator:
                    value = "1"
                line = text.count("\n", 0, match.start()) + 1
                first = found.setdefault(
                    name.partition("(")[0], HostDefine(name, value, path, line)
                )
                if first.value != value:
                    found[name.partition("(")[0]] = first._replace(value=None)
        return found

    def fixed_defines(self) -> dict[str, str]:
        """Those of the host's defines that have one value, and that a directive may read."""
        fixed = {name: d for name, d in self.host_defines.items() if d.value is not None}
        lines = (m for path in self.device_files for m in re.findall("#.*", self._code(path)))
        directives = "\n".join(sorted(set(lines)))
        words = set(re.findall(r"\w+", directives))
        words.update(*(re.findall(r"\w+", d.value or "") for n, d in fixed.items() if n in words))
        # As in `#include STR(ROOT/a.h)`, for which the host passes the kernels' own folder.
        roots = dict.fromkeys(re.findall(r"include\s+\w+\(([A-Z_]+)/", directives), ".")
        return roots | {d.name: d.value or "" for name, d in fixed.items() if name in words}

    @cached_property
    def switches(self) -> dict[str, str | None]:
        """Macros that `#if` tests and nothing defines, each with a value it is compared to."""
        found: dict[str, str | None] = {}
        for path in self.device_files:
            for condition in re.findall(
                r"(?m)^[ \t]*#[ \t]*(?:el)?if(?:n?def)?\b(.*)", self._code(path)
            ):
                for name, value in re.findall(
                    r"\b([A-Z][A-Z_0-9]*)\b(?:\s*==\s*(\d+))?", condition
                ):
                    if name not in self.definers and not name.startswith("CL_"):
                        found[name] = found.get(name) or value or None
        return dict(sorted(found.items()))


def _nearest(path: str, others: list[str]) -> list[str]:
    """Those with the most folders in common first; of these, the ones that lie highest."""
    return sorted(others, key=lambda p: (-len(os.path.commonpath([path, p])), p.count(os.sep), p))
