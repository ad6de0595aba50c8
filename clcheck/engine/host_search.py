"""Finds a project's hosts and kernel files, and reads those hosts that concern a run.

A file is opened again only when its size or time has changed, so that finding one kernel's hosts
in a large repository costs little more than listing it.
"""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from clcheck.errors import ClcheckError
from clcheck.files import read_bytes
from clcheck.host.languages import uses_opencl
from clcheck.project.discovery import FileTree, repository_root
from clcheck.project.includes import Includes
from clcheck.project.kernel_text import kernel_names
from clcheck.project.paths import C_SUFFIXES, DEVICE_SUFFIXES, HOST_SUFFIXES
from clcheck.project.patterns import within
from clcheck.project.settings import Settings

if TYPE_CHECKING:
    from clcheck.engine.host_readings import HostReadings
    from clcheck.engine.tuple_cache import TupleCache
    from clcheck.host.model import HostFile

_SETTLED_NS = 2 * 10**9  # a file that is younger may change again and keep its time
_LISTING_LASTS = 5.0  # seconds; an editor plans anew at every key
_FEW_FILES = 40  # are quicker to read than the cache is
_MOST_NAMES = 200  # with more to look for, reading every host is quicker


class Sighting(NamedTuple):
    stamp: tuple[int, int] | None  # the file's time and size
    is_host: bool
    kernels: tuple[str, ...]


# Within one process, for an editor.
_listings: dict[str, tuple[float, list[str]]] = {}
_sighted: dict[str, tuple[float, dict[str, Sighting]]] = {}


class HostSearch:
    """Every path here is absolute."""

    def __init__(
        self,
        includes: Includes,
        excludes: tuple[str, ...],
        *,
        cache: bool,
        editor: bool,
        jobs: int | None = 1,
    ) -> None:
        self.hosts: dict[str, None] = {}
        self.includes = includes
        self._excludes = excludes
        self._may_cache = cache
        self._jobs = jobs
        self._editor = editor
        self._listed: set[str] = set()
        self._paths: set[str] = set()
        self._sightings: dict[str, Sighting] = {}
        # Kernel files, which matter only if there is a host.
        self._unseen: dict[str, list[str]] = {}

    @cached_property
    def _cache(self) -> "TupleCache":
        from clcheck.engine.tuple_cache import TupleCache

        return TupleCache(self._may_cache)

    @cached_property
    def _readings(self) -> "HostReadings":
        from clcheck.engine.host_readings import HostReadings

        return HostReadings(self.includes, self._cache, editor=self._editor, jobs=self._jobs)

    def look_around(self, path: str, settings: Settings) -> None:
        """List the project that a file or a folder is part of."""
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        root = _project_root(folder, settings)
        self._list(root or folder, settings, deep=root is not None or folder == path)
        # What the project ignores is waived for a place that the user names.
        if path not in self._paths and not any(within(p, path) for p in self._paths):
            self._list(folder, settings, deep=folder == path)

    def kernels(self) -> dict[str, tuple[str, ...]]:
        """The names of those in each kernel file, and in each host's strings."""
        while self._unseen:
            self._sightings |= self._sight_all(*self._unseen.popitem())
        found = {
            path: sighting.kernels
            for path, sighting in self._sightings.items()
            if sighting.kernels or path.lower().endswith(DEVICE_SUFFIXES)
        }
        unsaved = self.includes.given.items()
        return found | {path: tuple(kernel_names(text)) for path, text in unsaved}

    def is_host(self, path: str) -> bool:
        data = self.includes.text(path).encode("utf-8", "replace")
        return path.lower().endswith(HOST_SUFFIXES) and uses_opencl(path, data)

    def speaking_of(self, paths: Iterable[str], others: Iterable[str]) -> list[str]:
        """Those of the `others` that name one of these files, or a kernel in one."""
        others = list(others)
        names: set[str] = set()
        stems: set[str] = set()
        for path in self.includes.reached(paths) if others else ():
            if kernels := kernel_names(self.includes.text(path)):
                names.update(kernels)
                stems.add(os.path.basename(path).partition(".")[0])
        names.update(os.path.basename(path) for path in paths)
        if len(names | stems) > _MOST_NAMES:
            return others
        return [path for path in others if _names_any(path, self.includes.text(path), names, stems)]

    def read(self, path: str) -> "HostFile":
        return self.read_all([path])[0]

    def read_all(self, paths: list[str]) -> "list[HostFile]":
        return self._readings.read(paths)

    def _list(self, folder: str, settings: Settings, *, deep: bool) -> None:
        key = f"{folder} {deep} {settings.path} {self._excludes}"
        if key in self._listed:
            return
        self._listed.add(key)
        when, paths = _listings.get(key, (None, []))
        if not self._editor or when is None or time.monotonic() - when > _LISTING_LASTS:
            suffixes = DEVICE_SUFFIXES + HOST_SUFFIXES
            tree = FileTree(settings, self._excludes, lenient=True)
            walk = tree.walk(folder, lambda path, _: path.lower().endswith(suffixes), deep=deep)
            paths = [path for path, _ in walk]
            if self._editor:
                _listings[key] = (time.monotonic(), paths)
        self._paths.update(paths)
        self._unseen[f"{key} kernels"] = [p for p in paths if p.lower().endswith(DEVICE_SUFFIXES)]
        found = self._sight_all(key, [p for p in paths if p.lower().endswith(HOST_SUFFIXES)])
        self._sightings |= found
        for path, sighting in found.items():
            is_generated = sighting.is_host and os.path.splitext(path)[0] in self._paths
            if sighting.is_host and not is_generated:  # as `blur.cl.h` is
                self.hosts[path] = None

    def _sight_all(self, key: str, paths: list[str]) -> dict[str, Sighting]:
        when, old = _sighted.get(key, (None, {})) if self._editor else (None, {})
        if when is not None and time.monotonic() - when <= _LISTING_LASTS and list(old) == paths:
            return old
        many = len(paths) > _FEW_FILES
        old = old or (many and self._cache.load(key)) or {}
        found = {path: _sight(path, old.get(path)) for path in paths}
        if many and found != old:
            self._cache.store(key, found)
        if self._editor:
            _sighted[key] = (time.monotonic(), found)
        return found


def _project_root(folder: str, settings: Settings) -> str | None:
    """None for a file that lies loose, where a search would cover much that is no project."""
    if settings.root and within(folder, settings.root):
        return settings.root
    temporary = filter(None, (*map(os.environ.get, ("TMPDIR", "TEMP")), "/tmp"))
    too_wide = set(map(os.path.abspath, (os.path.expanduser("~"), os.sep, *temporary)))
    places = (repository_root(folder), os.getcwd(), folder)
    return next((p for p in places if p and within(folder, p) and p not in too_wide), None)


def _sight(path: str, old: Sighting | None) -> Sighting:
    with suppress(OSError, ClcheckError):
        status = os.stat(path)
        stamp = (status.st_mtime_ns, status.st_size)
        if old and old.stamp == stamp:
            return old
        data = read_bytes(path)
        is_host = (
            path.lower().endswith(HOST_SUFFIXES) and uses_opencl(path, data) and b"\0" not in data
        )
        wanted = is_host or path.lower().endswith(DEVICE_SUFFIXES)
        kernels = tuple(kernel_names(data.decode("latin-1"))) if wanted else ()
        settled = time.time_ns() - status.st_mtime_ns > _SETTLED_NS
        return Sighting(stamp if settled else None, is_host, kernels)
    return Sighting(None, False, ())


def _names_any(path: str, text: str, names: set[str], stems: set[str]) -> bool:
    """Whether a host mentions one of these kernels or file stems, outside its comments.

    A kernel's name may have a prefix there, which a macro strips. A stem may not, as it is often a
    common word.
    """
    patterns = [rf"{re.escape(name)}\b" for name in names if name in text]
    words = (re.escape(stem) for stem in stems if stem in text)
    patterns += [rf"{word}\b(?<![A-Za-z]{word})" for word in words]
    first = list(filter(None, (re.search(pattern, text) for pattern in patterns)))
    is_c = path.lower().endswith(C_SUFFIXES)
    if not (first and is_c and all(_may_be_in_comment(text, it.start()) for it in first)):
        return bool(first)
    from clcheck.project.embedded.c import without_host_comments

    code = without_host_comments(text)
    return any(re.search(pattern, code) for pattern in patterns)


def _may_be_in_comment(text: str, at: int) -> bool:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return "//" in line or text.rfind("/*", 0, at) > text.rfind("*/", 0, at)
