"""Finding kernel files under folders, and the configuration that governs each."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from clcheck.errors import ClcheckError
from clcheck.files import read_bytes
from clcheck.project.paths import is_kernel_path, shown
from clcheck.project.patterns import Ignores, ignore_lines, within
from clcheck.project.settings import Entry, Settings

NO_SETTINGS = Settings()
_FILE_NAMES = ("clcheck.toml", ".clcheck.toml", "pyproject.toml")
_INSTALLED_NAMES = ("node_modules", "site-packages", "dist-packages", "__pycache__")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_TELLING_NAMES = frozenset((*_FILE_NAMES, *_ENVIRONMENT_MARKS, ".gitignore"))

Wanted = Callable[[str, Settings], bool]


def is_program_file(path: str, settings: Settings) -> bool:
    return is_kernel_path(path) or settings.claims(path)


class _Folder(NamedTuple):
    """A folder on a walk, with the patterns that hold in it."""

    path: str
    settings: Settings
    waived: list[Ignores]
    excludes: tuple[Ignores, ...]
    gitignores: tuple[Ignores, ...]

    def admits(self, path: str, *, is_folder: bool = False) -> bool:
        return not (
            os.path.basename(path).startswith(".")
            or _left_out(self.excludes, path, is_folder)
            or (self.settings.respect_gitignore and _left_out(self.gitignores, path, is_folder))
        )


class FileTree:
    """The disk as one run sees it. Every path here is absolute."""

    def __init__(
        self, only: Settings | None = None, excludes: tuple[str, ...] = (), *, lenient: bool = False
    ) -> None:
        """`only` stands in for every configuration file; `excludes` are the command line's.

        A `lenient` walk passes over the folders that it may not read.
        """
        self._lenient = lenient
        self._only = only
        here = os.getcwd()
        anchored = ("./" + shown(text) if within(text, here) else text for text in excludes)
        self._excludes = Ignores(here, [line for text in anchored for line in ignore_lines(text)])
        self._settings: dict[str, Settings] = {}
        self._folders: dict[tuple[str, str], _Folder | None] = {}
        self._entries = cache(_entries)
        self._files_under = cache(self._list_files)

    def settings(self, folder: str) -> Settings:
        """Those of the nearest configuration file, in this folder or above it."""
        if self._only:
            return self._only
        if folder not in self._settings:
            parent = os.path.dirname(folder)
            self._settings[folder] = _own_settings(folder) or (
                NO_SETTINGS if parent == folder else self.settings(parent)
            )
        return self._settings[folder]

    def settings_met(self) -> list[Settings]:
        met = [self._only] if self._only else self._settings.values()
        return list({settings.path: settings for settings in met}.values())

    def excluded(self, path: str, settings: Settings, *, is_folder: bool = False) -> bool:
        layers = (*settings.excludes, self._excludes)
        return _left_out(layers, path, is_folder)

    def walk(
        self, top: str, wanted: Wanted = is_program_file, *, deep: bool = True
    ) -> Iterator[tuple[str, Settings]]:
        """The files under a folder, in order. The folder is entered even if it is excluded."""
        for path, folder in self._files_under(top, deep):
            if wanted(path, folder.settings) and folder.admits(path):
                yield path, folder.settings

    def _list_files(self, top: str, deep: bool) -> list[tuple[str, _Folder]]:
        """Linked folders come last, so that a folder with two names goes by its own."""
        files = []
        waiting = [self._folder(top, top)]
        linked: list[_Folder | None] = []
        entered: set[str] = set()
        while waiting or linked:
            folder = waiting.pop() if waiting else linked.pop(0)
            if folder is None or (real := os.path.realpath(folder.path)) in entered:
                continue
            entered.add(real)
            if self._lenient and not os.access(real, os.R_OK | os.X_OK):
                continue
            below: list[_Folder | None] = []
            for entry in self._entries(folder.path):
                if not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()):
                    files.append((entry.path, folder))
                elif not deep:
                    continue
                elif not entry.is_symlink():
                    below.append(self._folder(top, entry.path))
                elif not within(os.path.realpath(top), os.path.realpath(entry)):
                    linked.append(self._folder(top, entry.path))
            waiting += reversed(below)
        return files

    def reaches(self, top: str, path: str) -> bool:
        """Whether a walk from a folder comes to a file under it."""
        folder = self._folder(top, os.path.dirname(path))
        return folder is not None and folder.admits(path)

    def _folder(self, top: str, path: str) -> "_Folder | None":
        """A folder as a walk from `top` finds it; None if the walk does not enter it."""
        if (top, path) not in self._folders:
            self._folders[top, path] = self._enter(top, path)
        return self._folders[top, path]

    def _enter(self, top: str, path: str) -> "_Folder | None":
        if path == top:
            gitignores = _gitignores_above(top)
            layers = (*gitignores, *self.settings(top).excludes, self._excludes)
            waived = [layer for layer in layers if layer.verdict(top, is_folder=True)]
        else:
            parent = self._folder(top, os.path.dirname(path))
            if parent is None or not parent.admits(path, is_folder=True):
                return None
            if self._is_ordinary(path):
                self._settings.setdefault(path, parent.settings)
                return parent._replace(path=path)
            if is_installed(path):
                return None
            gitignores, waived = parent.gitignores, parent.waived
        gitignores += _gitignore(path, ".gitignore")
        settings = self.settings(path)
        excludes = (*settings.excludes, self._excludes)
        kept = (tuple(x for x in stack if x not in waived) for stack in (excludes, gitignores))
        return _Folder(path, settings, waived, *kept)

    def _is_ordinary(self, folder: str) -> bool:
        """Whether its listing shows that nothing changes in it, with no look for each file."""
        if os.path.basename(folder) in _INSTALLED_NAMES:
            return False
        try:
            return _TELLING_NAMES.isdisjoint(it.name.lower() for it in self._entries(folder))
        except ClcheckError:
            return False

    def matches(self, entry: Entry, settings: Settings, folder: str | None) -> list[str]:
        """An entry's `files`, or those in a folder. A place that it names is never ignored."""
        found = sorted(entry.listed)
        for glob in entry.globs:
            if folder is None or within(glob.base, folder):
                clue, files = glob.clue, self._files_under(glob.base, True)
                found += [p for p, at in files if clue in p and glob.matches(p) and at.admits(p)]
        if entry.globs and not found and folder is None:
            raise ClcheckError(f"{entry.key}: no file that is not excluded matches its `files`")
        return [
            path
            for path in found
            if (folder is None or within(path, folder)) and not self.excluded(path, settings)
        ]


def repository_root(folder: str) -> str | None:
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return None
    return folder


def is_installed(folder: str) -> bool:
    """Whether a package manager fills the folder."""
    marks = (os.path.join(folder, mark) for mark in _ENVIRONMENT_MARKS)
    return os.path.basename(folder) in _INSTALLED_NAMES or any(map(os.path.exists, marks))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError as error:
        problem = f"cannot read the folder {shown(folder)}: {error.strerror}"
        raise ClcheckError(f"{problem}; `--exclude` leaves a folder out") from error


def _left_out(layers: tuple[Ignores, ...], path: str, is_folder: bool) -> bool:
    """The last layer that speaks of a path decides."""
    for layer in reversed(layers):
        if (verdict := layer.verdict(path, is_folder=is_folder)) is not None:
            return verdict
    return False


def configuration_in(folder: str) -> str | None:
    """The path of a folder's own configuration file, valid or not."""
    for name in _FILE_NAMES[:-1]:
        if os.path.lexists(path := os.path.join(folder, name)):
            return path
    return (_own_settings(folder) or NO_SETTINGS).path


def _own_settings(folder: str) -> Settings | None:
    for name in _FILE_NAMES:
        path = os.path.join(folder, name)
        if os.path.isfile(path) and (name != "pyproject.toml" or _mentions_us(path)):
            from clcheck.project.config import load_settings

            if settings := load_settings(path):
                return settings
    return None


def _mentions_us(path: str) -> bool:
    """Most `pyproject.toml` files do not, and need not be parsed, or even valid."""
    as_key = rb"""\.\s*["']?clcheck|clcheck["']?\s*(?:\.[a-z"'-]+\s*[.=]|=\s*\{)"""
    return re.search(as_key, read_bytes(path).replace(b"\0", b"")) is not None  # UTF-16 too


def _gitignore(folder: str, name: str) -> tuple[Ignores, ...]:
    path = os.path.join(folder, name)
    if not os.path.isfile(path):
        return ()
    return (Ignores(folder, read_bytes(path).decode("utf-8-sig", "surrogateescape").splitlines()),)


def _gitignores_above(folder: str) -> tuple[Ignores, ...]:
    """Those of the repository that a folder is in, the outermost first."""
    root = repository_root(folder)
    if root is None:
        return ()
    found: tuple[Ignores, ...] = ()
    while folder != root:
        folder = os.path.dirname(folder)
        found = _gitignore(folder, ".gitignore") + found
    return _gitignore(root, os.path.join(".git", "info", "exclude")) + found
