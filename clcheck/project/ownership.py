"""Which files are the project's own: not ignored, not excluded, not installed, not elsewhere.

Only those are edited by `--fix`, and only their code is quoted at length in a report.
"""

import os
from collections.abc import Iterable
from functools import cached_property

from clcheck.project.discovery import FileTree, repository_root
from clcheck.project.patterns import within


class Ownership:
    def __init__(self, tree: FileTree, given: Iterable[str], *, by_user: bool = True) -> None:
        """`given` are the absolute paths of a run. What a user names is theirs, even if it is
        ignored; that does not go for what a hook names."""
        self.tree = tree
        self._given = list(given)
        self._by_user = by_user
        self._known: dict[str, bool] = {}

    def owns(self, path: str) -> bool:
        """A symbolic link is judged by the file that it leads to."""
        if path not in self._known:
            real = os.path.realpath(path)
            self._known[path] = real in self._named_files or any(
                self.tree.reaches(root, os.path.join(root, os.path.relpath(real, real_root)))
                for root, real_root in self._roots.items()
                if within(real, real_root)
            )
        return self._known[path]

    @property
    def project_folders(self) -> list[str]:
        """Where to look for the project's other files."""
        return [root for root in self._roots if _is_narrow(root)]

    @cached_property
    def _named_files(self) -> set[str]:
        named = self._given if self._by_user else ()
        return {os.path.realpath(path) for path in named if not os.path.islink(path)}

    @cached_property
    def _roots(self) -> dict[str, str]:
        """The folders that hold the project, each with its real path."""
        folders = {path for path in self._given if os.path.isdir(path)}
        starts = folders | {os.path.dirname(path) for path in self._given if path not in folders}
        roots = {root for start in starts for root in self._projects_around(start)}
        return {root: os.path.realpath(root) for root in sorted(roots | folders)}

    def _projects_around(self, folder: str) -> list[str]:
        """Its repository and its configuration's folder; for want of both, the working folder."""
        marked = (repository_root(folder), self.tree.settings(folder).root)
        roots = [root for root in marked if root and within(folder, root) and _is_narrow(root)]
        if not roots and _is_narrow(here := os.getcwd()):
            return [here] if within(folder, here) else [here, folder]
        return roots or [folder]


def _is_narrow(folder: str) -> bool:
    """The home folder and those above it hold everyone's code, whatever marks them."""
    return not within(os.path.expanduser("~"), folder) and os.path.dirname(folder) != folder
