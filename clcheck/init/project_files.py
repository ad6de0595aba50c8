"""What a project's files say about how its kernels are built, judged from their text alone."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, cached_property

from clcheck.host.languages import uses_opencl
from clcheck.host.structs.system import OPENCL_HEADERS
from clcheck.project.discovery import NO_SETTINGS, FileTree
from clcheck.project.embedded import has_embedded_kernel, is_kernel_source
from clcheck.project.includes import Includes, defined_names, mentions
from clcheck.project.kernel_text import has_kernel, without_comments
from clcheck.project.paths import C_SUFFIXES, DEVICE_SUFFIXES, HOST_SUFFIXES, is_kernel_path

_DEVICE_SUFFIXES = (*DEVICE_SUFFIXES, ".inl")
_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".inc")
_IF_0 = r"#[ \t]*if[ \t]+0\b(?:[^#]|#[ \t]*include)*"  # as far as its first other directive
# Commas may part them, since MSVC limits the length of one string.
_RUN_OF_INCLUDES = r'(?:#[ \t]*include[ \t]*".*\n(?:[\s,]|//.*)*+){2,}'
MOST_PROVIDERS = 4  # of one name


class ProjectFiles:
    """Every path here is absolute."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.includes = Includes({})
        suffixes = _DEVICE_SUFFIXES + HOST_SUFFIXES
        walk = FileTree(NO_SETTINGS).walk(root, lambda path, _: path.lower().endswith(suffixes))
        self.files = [path for path, _ in walk]
        self.kernel_files = list(filter(is_kernel_path, self.files))
        # Those that lint checks only if they are listed.
        self.listed = [path for path in self.files if self._hides_kernels(path)]
        self.include_dirs = self._find_include_dirs()
        self._code = cache(lambda path: without_comments(self.includes.code(path)))
        self._names = cache(lambda path: defined_names(self._code(path)))
        self._declaring_headers = cache(self._find_declaring_headers)

    def _hides_kernels(self, path: str) -> bool:
        """OpenCL C under a name of C's, or a kernel in a file with no other sign of OpenCL."""
        if path.lower().endswith(_DEVICE_SUFFIXES) or not has_kernel(
            text := self.includes.text(path)
        ):
            return False
        if has_embedded_kernel(path, text):
            # Metal has kernels too, and gives their parameters attributes.
            return "[[" not in text and not uses_opencl(path, text.encode("utf-8", "replace"))
        calls = re.search(r"\bget_(?:global|local|group)_id\s*\(|\bGLOBAL_ID\b", text)
        is_source = path.lower().endswith(C_SUFFIXES) and not path.lower().endswith(
            _HEADER_SUFFIXES
        )
        return bool(calls) and is_source and is_kernel_source(text)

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
        own = (path for path in self.files if path.lower().endswith(_DEVICE_SUFFIXES))
        return sorted(self.includes.reached(own))

    @cached_property
    def host_files(self) -> list[str]:
        return sorted(set(self.files).difference(self.device_files))

    @cached_property
    def definers(self) -> dict[str, list[str]]:
        """For each name, the device files that define it."""
        found: dict[str, list[str]] = {}
        for path in self.device_files:
            for name in self._names(path):
                found.setdefault(name, []).append(path)
        return found

    @cached_property
    def _included(self) -> set[str]:
        """Less what an `#if 0` includes, as is done with a header that the host joins on."""
        switched_off = [
            header
            for path in self.device_files
            for block in re.findall(_IF_0, self._code(path))
            for header in self.includes.named_in(block, path)
        ]
        return set(self.includes.includers(self.device_files)) - self.includes.reached(switched_off)

    def has_kernel(self, path: str) -> bool:
        return has_kernel(self._code(path))

    def macros(self, path: str) -> set[str]:
        return self._names(path) - defined_names(self._code(path), macros=False)

    @cached_property
    def _joined_before(self) -> dict[str, set[str]]:
        """For a file that is one string literal, those that a host includes just before it."""
        found: dict[str, set[str]] = {}
        parts = {path for path in self.device_files if self.includes.form(path) == "wrapped"}
        for host in self.host_files if parts else ():
            for run in re.findall(_RUN_OF_INCLUDES, self.includes.text(host)):
                joined = [path for path in self.includes.named_in(run, host) if path in parts]
                for at in range(1, len(joined)):
                    found.setdefault(joined[at], set()).update(joined[:at])
        return found

    def providers(self, missing: list[str], user: str) -> list[tuple[str, str]]:
        """Each name with a file that a host might put first for its sake, the likeliest first."""
        unfit = {user, *self._included}  # a host does not prepend a file that some kernel includes
        definers = {n: [p for p in self.definers.get(n, ()) if p not in unfit] for n in missing}
        given = Counter(path for paths in definers.values() for path in paths)
        found, doubtful = [], []
        for name, paths in definers.items():
            if joined := [path for path in paths if path in self._joined_before.get(user, ())]:
                found += [(name, path) for path in joined]
                continue
            helpers = [path for path in paths if not self.has_kernel(path)]
            headers = [] if helpers else self._declaring_headers(name, os.path.dirname(user))
            found += [(name, path) for path in _nearest(user, helpers + headers)[:MOST_PROVIDERS]]
            # Two kernels may share a name by chance, so a file with kernels needs better grounds.
            doubtful += [
                (name, path)
                for path in paths
                if os.path.dirname(path) == os.path.dirname(user)
                and (given[path] > 1 or (len(paths) == 1 and not name.isupper()))
            ]
        return found + doubtful

    def _find_declaring_headers(self, name: str, folder: str) -> list[str]:
        """Headers that the host and its kernels share lie near the kernels."""
        near = os.path.join(os.path.dirname(os.path.dirname(folder)), "")
        return [
            path
            for path in self.host_files
            if path.startswith(near)
            and path.lower().endswith(_HEADER_SUFFIXES)
            and name in self._code(path)
            and name in self._names(path)
        ]

    @cached_property
    def may_use_version_2(self) -> bool:
        """Whether a host passes a `-cl-std` of 2.0 or later, or one that it computes.

        One that also passes 1.x needs code that builds with both. A copy of Khronos's C++ bindings
        mentions the option, but is no host.
        """
        hosts = (path for path in self.host_files if os.path.basename(path) not in OPENCL_HEADERS)
        texts = map(self.includes.text, hosts)
        return any("-cl-std=" in text and "-cl-std=CL1." not in text for text in texts)

    def include_roots(self) -> list[str]:
        """As in `#include STR(ROOT/a.h)`, for which the host passes the kernels' own folder."""
        texts = map(self._code, self.device_files)
        return sorted({n for text in texts for n in re.findall(r"include\s+\w+\(([A-Z_]+)/", text)})

    @cached_property
    def directive_words(self) -> set[str]:
        """Those that an `#if` or an `#include` may come to read."""
        lines = {line for path in self.device_files for line in re.findall("#.*", self._code(path))}
        return set(re.findall(r"\w+", " ".join(lines)))


def _nearest(path: str, others: Iterable[str]) -> list[str]:
    """Those with the most folders in common first; of these, the ones that lie highest."""
    return sorted(others, key=lambda p: (-len(os.path.commonpath([path, p])), p.count(os.sep), p))
