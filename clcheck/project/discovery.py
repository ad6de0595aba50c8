"""Finding kernel files under folders, and the configuration that governs each."""

import os
import re
from collections.abc import Callable, Iterator

from clcheck.errors import ClcheckError
from clcheck.files import read_bytes
from clcheck.project.paths import KERNEL_SUFFIXES, shown
from clcheck.project.patterns import Glob, Ignores, within
from clcheck.project.settings import Entry, Settings

NO_SETTINGS = Settings()
_FILE_NAMES = ("clcheck.toml", ".clcheck.toml", "pyproject.toml")
_NEVER_ENTERED = ("node_modules", "site-packages", "__pycache__")

Wanted = Callable[[str, Settings], bool]


def is_program_file(path: str, settings: Settings) -> bool:
    return path.endswith(KERNEL_SUFFIXES) or settings.claims(path)


def _matching(glob: Glob) -> Wanted:
    return lambda path, _: glob.matches(path)


class Tree:
    """The disk as one run sees it. Every path here is absolute."""

    def __init__(self, only: Settings | None = None, excludes: tuple[str, ...] = ()) -> None:
        """`only` stands in for every configuration file; `excludes` are the command line's."""
        self._only = only
        self._excludes = Ignores(os.getcwd(), list(excludes))
        self._settings: dict[str, Settings] = {}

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

    def walk(self, top: str, wanted: Wanted = is_program_file) -> Iterator[tuple[str, Settings]]:
        """The files under a folder, in order. What would leave out the folder itself is waived."""
        above = tuple(
            layer for layer in _gitignores_above(top) if not layer.verdict(top, is_folder=True)
        )
        waived = [
            layer
            for layer in (*self.settings(top).excludes, self._excludes)
            if layer.verdict(top, is_folder=True)
        ]
        waiting = [(top, above)]
        while waiting:
            folder, gitignores = waiting.pop()
            entries = _entries(folder)
            if folder != top and ("pyvenv.cfg" in entries or "conda-meta" in entries):
                continue
            if ".gitignore" in entries:
                gitignores += _gitignore(folder, ".gitignore")
            settings = self.settings(folder)
            layers = [
                layer for layer in (*settings.excludes, self._excludes) if layer not in waived
            ]
            stacks = (layers, gitignores if settings.respect_gitignore else ())
            below = []
            for name, entry in entries.items():
                if name.startswith("."):
                    continue
                is_folder = entry.is_dir(follow_symlinks=False)
                if name in _NEVER_ENTERED if is_folder else not wanted(entry.path, settings):
                    continue
                if any(_left_out(stack, entry.path, is_folder) for stack in stacks):
                    continue
                if is_folder:
                    below.append((entry.path, gitignores))
                elif not entry.is_dir():
                    yield entry.path, settings
            waiting += reversed(below)

    def matches(self, entry: Entry, settings: Settings, folder: str | None) -> list[str]:
        """An entry's `files`, or those in a folder. A place that it names is never ignored."""
        found = sorted(entry.listed)
        for glob in entry.globs:
            if folder is None or within(glob.base, folder):
                found += (path for path, _ in self.walk(glob.base, _matching(glob)))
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


def _entries(folder: str) -> dict[str, os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return {entry.name: entry for entry in sorted(entries, key=lambda entry: entry.name)}
    except OSError as error:
        problem = f"cannot read the folder {shown(folder)}: {error.strerror}"
        raise ClcheckError(f"{problem}; `--exclude` leaves a folder out") from error


def _left_out(layers: "tuple[Ignores, ...] | list[Ignores]", path: str, is_folder: bool) -> bool:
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
    return re.search(as_key, read_bytes(path)) is not None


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
