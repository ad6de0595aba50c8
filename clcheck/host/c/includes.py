"""Finds a host's own headers, although the `-I` options of its build are not known."""

import os
import re
from functools import cached_property, lru_cache

from clcheck.host.model import Load
from clcheck.project.paths import shown

_MOST_LEVELS = 6
_USUAL_FOLDERS = ("include", "inc", "src")
_OPENCL_HEADER = re.compile(r"cl(?:2|_\w+)?\.h(?:pp)?|opencl\.h(?:pp)?")


def is_opencl_header(path: str, text: str) -> bool:
    """Whether a file is a copy of one of the API's own headers, whose meaning is built in."""
    is_named_so = _OPENCL_HEADER.fullmatch(os.path.basename(path))
    return bool(is_named_so and re.search("Copyright.*Khronos", text[:3000]))


class HeaderSearch:
    def __init__(self, path: str, load: Load) -> None:
        self._path = path
        self._load = load
        self._files: dict[str, tuple[str, str] | None] = {}
        self._found: dict[tuple[str, str | None], tuple[str, str] | None] = {}

    def load(self, path: str) -> tuple[str, str] | None:
        """The path as findings show it, and the text."""
        if path not in self._files:
            name = shown(path)
            text = self._load(name)
            self._files[path] = (
                None if text is None or is_opencl_header(path, text) else (name, text)
            )
        return self._files[path]

    def find(self, name: str, includer: str, *, quoted: bool) -> tuple[str, str] | None:
        """Beside the includer, or else in the nearest folder that alone has such a file."""
        key = (name, os.path.dirname(includer) if quoted else None)
        if key not in self._found:
            beside = (
                None if key[1] is None else self.load(os.path.abspath(os.path.join(key[1], name)))
            )
            self._found[key] = beside or (
                self.find(name, "", quoted=False) if quoted else self._search(name)
            )
        return self._found[key]

    def _search(self, name: str) -> tuple[str, str] | None:
        first = name.partition("/")[0]
        for level in self._levels:
            paths = [os.path.join(folder, name) for folder, names in level if first in names]
            if paths := [path for path in paths if os.path.isfile(path)]:
                return self.load(os.path.normpath(paths[0])) if len(paths) == 1 else None
        return None

    @cached_property
    def _levels(self) -> list[list[tuple[str, frozenset[str]]]]:
        """The folders above the file, then their usual sub-folders, then their other ones."""
        above = _folders_above(self._path)
        usual = [[os.path.join(folder, name)] for folder in above for name in _USUAL_FOLDERS]
        others = [[os.path.join(folder, name) for name in _listing(folder)[1]] for folder in above]
        levels = [*([folder] for folder in above), *usual, *others]
        return [[(folder, _listing(folder)[0]) for folder in level] for level in levels]


def _folders_above(path: str) -> list[str]:
    """Up to the top of the repository, or to the working folder where there is none."""
    folders = [os.path.dirname(os.path.abspath(path))]
    for _ in range(_MOST_LEVELS):
        if os.path.exists(os.path.join(folders[-1], ".git")):
            return folders
        folders.append(os.path.dirname(folders[-1]))
    here = os.getcwd()
    return folders[: folders.index(here) + 1] if here in folders else folders[:1]


def _listing(folder: str) -> tuple[frozenset[str], tuple[str, ...]]:
    """All names in a folder, and those of its sub-folders."""
    try:
        return _listing_at(folder, os.stat(folder).st_mtime_ns)
    except OSError:
        return frozenset(), ()


@lru_cache(maxsize=1024)
def _listing_at(folder: str, version: int) -> tuple[frozenset[str], tuple[str, ...]]:
    with os.scandir(folder) as scan:
        entries = [entry for entry in scan if not entry.name.startswith(".")]
    folders = sorted(entry.name for entry in entries if entry.is_dir())
    return frozenset(entry.name for entry in entries), tuple(folders)
