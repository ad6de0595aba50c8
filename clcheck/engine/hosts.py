"""The hosts' part in a plan: which of them a run reads, and what it takes from them."""

import os
from typing import TYPE_CHECKING

from clcheck.engine.assembly import Assembler
from clcheck.engine.host_search import HostSearch
from clcheck.project.paths import shown
from clcheck.project.planned import Planned
from clcheck.project.program import Program
from clcheck.result import CheckedLaunch

if TYPE_CHECKING:
    from clcheck.host.matching import Matches


class Hosts:
    """Every path here is absolute."""

    def __init__(self, search: HostSearch, assembler: Assembler) -> None:
        # Those that are named or under a folder that is. Others are read for their kernels' sake.
        self.own: dict[str, None] = {}
        self.unmatched: list[CheckedLaunch] = []
        self._search = search
        self._assembler = assembler
        self._matched: tuple[list[str], Matches] | None = None

    def counterparts(self) -> list[str]:
        """The files whose kernels the run's own hosts use."""
        return self._match(list(self.own)).counterparts() if self.own else []

    def inform(self, planned: list[Planned], *, report: bool) -> list[list[Program]]:
        """Each program as its hosts build and launch it."""
        others = [path for path in self._search.hosts if path not in self.own]
        paths = {path for item in planned for path in item.paths}
        hosts = [*self.own, *(self._search.speaking_of(paths, others) if others else ())]
        if not hosts:
            return [[item.program] for item in planned]
        from clcheck.host.programs import Informer

        matches = self._match(hosts)
        programs = Informer(matches, self._search.includes, self._assembler.source).inform(planned)
        own = set(map(shown, self.own)) if report else set()
        self.unmatched = matches.unmatched_of(own)
        return programs

    def _match(self, hosts: list[str]) -> "Matches":
        from clcheck.host.kernel_files import KernelFiles
        from clcheck.host.matching import Matches

        if self._matched is None or self._matched[0] != hosts:
            read = self._search.read_all(sorted(filter(self._exists, hosts)))
            files = KernelFiles(self._search.kernels)
            self._matched = hosts, Matches(read, files, self._search.includes)
        return self._matched[1]

    def _exists(self, path: str) -> bool:
        return path in self._search.includes.given or os.path.isfile(path)
