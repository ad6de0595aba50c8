"""From paths and flags to the programs that a run checks."""

import os
from typing import NamedTuple

from clcheck.catalogue import Selection
from clcheck.errors import ClcheckError
from clcheck.project.discovery import shown, walk
from clcheck.project.program import Program, Source
from clcheck.project.settings import Recipe, Settings
from clcheck.result import Result


class Request(NamedTuple):
    """What the flags say. They override the configuration."""

    recipe: Recipe = Recipe()
    selection: Selection = Selection()
    shard: tuple[int, int] = (1, 1)


class Plan(NamedTuple):
    programs: list[Program]
    selection: Selection
    settings: Settings
    texts: dict[str, str]  # by path: text that is not on this disk

    def finish(self, result: Result) -> Result:
        """Apply the project's own choices to a result, before it is shown."""
        result.texts.update(self.texts)
        return result


def make_plan(paths: list[str], request: Request, texts: dict[str, str]) -> Plan:
    files = []
    for path in paths:
        if os.path.isdir(path):
            files += walk(path)
        elif path in texts or os.path.exists(path):
            files.append(path)
        else:
            raise ClcheckError(f"there is no file or folder {path}")
    programs = [
        request.recipe.program(path, (Source(path, texts.get(path)),), None)
        for path in dict.fromkeys(map(shown, files))
    ]
    index, count = request.shard
    return Plan(programs[index - 1 :: count], request.selection, Settings(), texts)
