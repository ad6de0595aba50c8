"""The programs that a run checks, each under its configuration."""

from typing import NamedTuple

from clcheck.catalogue import Selection
from clcheck.project.policy import Policy
from clcheck.project.program import Program
from clcheck.project.settings import Settings
from clcheck.result import Result


class Part(NamedTuple):
    """The programs under one configuration file."""

    settings: Settings
    selection: Selection
    programs: list[Program]


class Plan(NamedTuple):
    parts: list[Part]  # never empty, though their programs may be
    policy: Policy

    @property
    def programs(self) -> list[Program]:
        return [program for part in self.parts for program in part.programs]

    @property
    def selection(self) -> Selection:
        return self.parts[0].selection

    @property
    def settings(self) -> Settings:
        return self.parts[0].settings

    def finish(self, result: Result, *, linted: bool = False) -> Result:
        """Apply the project's own choices to a result, just before it is shown.

        Only a result that `linted` can tell that a suppression is unused.
        """
        for settings in (part.settings for part in self.parts):
            result.configuration.update(filter(None, (settings.path, *settings.extended)))
        return self.policy.apply(result, linted=linted)
