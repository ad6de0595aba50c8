"""From the names by which a host knows its files and kernels to the project's files."""

import os
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import PurePath
from typing import NamedTuple

from clcheck.project.paths import DEVICE_SUFFIXES
from clcheck.project.patterns import within


class Resolved(NamedTuple):
    path: str
    sure: bool  # otherwise only the last part of the name fits


class KernelFiles:
    """Every path here is absolute."""

    def __init__(self, find_kernels: Callable[[], Mapping[str, tuple[str, ...]]]) -> None:
        """Finding the kernels of each file reads them all, and a host may name none."""
        self._find_kernels = find_kernels

    @cached_property
    def _kernels(self) -> Mapping[str, tuple[str, ...]]:
        return self._find_kernels()

    @cached_property
    def _by_file_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._kernels:
            found.setdefault(os.path.basename(path), []).append(path)
        return found

    @cached_property
    def _by_kernel(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path, names in self._kernels.items():
            for name in set(names):
                found.setdefault(name, []).append(path)
        return found

    def defining(self, kernel: str) -> list[str]:
        return self._by_kernel.get(kernel, [])

    def beside(self, host: str) -> list[str]:
        """The kernel files in a host's folder."""
        folder = os.path.dirname(host)
        paths = (path for path in self._kernels if os.path.dirname(path) == folder)
        return sorted(path for path in paths if path.lower().endswith(DEVICE_SUFFIXES))

    def resolve(self, name: str, host: str) -> Resolved | None:
        """The file that fits most of the name; of several, the one nearest to the host."""
        parts = [part for part in re.split(r"[/\\:]", original_of(name)) if part not in ("", ".")]
        if not parts or "\0" in name:
            return None
        folder = os.path.dirname(host)
        beside = os.path.normpath(os.path.join(folder, *parts))
        if beside != host and os.path.isfile(beside):
            return Resolved(beside, True)
        parts = [part for part in parts if part != ".."]

        folders = list(map(str, PurePath(host).parents))

        def fit(path: str) -> tuple[int, int]:
            pairs = enumerate(zip(reversed(parts), reversed(path.split(os.sep)), strict=False))
            matching = next((count for count, (a, b) in pairs if a != b), len(parts))
            return matching, sum(within(path, above) for above in folders)

        paths = sorted(self._by_file_name.get(parts[-1], ()) if parts else (), key=fit)
        if not paths or (len(paths) > 1 and fit(paths[-1]) == fit(paths[-2])):
            return None
        return Resolved(paths[-1], fit(paths[-1])[0] == len(parts) or within(paths[-1], folder))


def original_of(name: str) -> str:
    """`blur.cl` for `blur.cl.h`, a header that the build makes of it."""
    stem = os.path.splitext(name)[0]
    return stem if stem.lower().endswith(DEVICE_SUFFIXES) else name
