"""The arguments of one kernel on one path through the host.

The tracker knows one sequence of calls, while the evaluator holds several paths at once. So each
path keeps what it has set, and hands that to the tracker when it reaches a launch.
"""

from typing import NamedTuple

from clcheck.findings import Span
from clcheck.project.launches import ArgumentValue, Scalar
from clcheck.project.tracker import MemoryObject


class Setting(NamedTuple):
    position: int
    value: MemoryObject | ArgumentValue
    text: str = ""
    span: Span | None = None
    handle_size: int | None = None
    conditional: bool = False


class Arguments(NamedTuple):
    launched: tuple[Setting, ...] = ()  # as they were at the last launch
    new: tuple[Setting, ...] = ()  # set since, in order
    complete: bool = True  # no call that sets one was missed

    def current(self) -> dict[int, Setting]:
        return {setting.position: setting for setting in (*self.launched, *self.new)}

    def after_launch(self) -> "Arguments":
        return Arguments(tuple(self.current().values()), (), self.complete)


def either(paths: list[Arguments]) -> Arguments:
    """What holds whichever of the paths was taken."""
    # A path that launches a kernel and sets none of its arguments is one that is never taken.
    paths = [path for path in paths if path != Arguments()] or paths
    if len(paths) == 1:
        return paths[0]
    tables = [path.current() for path in paths]
    settings = []
    for position in sorted({position for table in tables for position in table}):
        found = [table[position] for table in tables if position in table]
        if len(found) < len(tables) or any(setting.conditional for setting in found):
            settings.append(Setting(position, None, conditional=True))
        elif all(setting == found[0] for setting in found):
            settings.append(found[0])
        else:
            values = [setting.value for setting in found]
            scalars = {value._replace(value=None) for value in values if isinstance(value, Scalar)}
            alike = len(scalars) == 1 and all(isinstance(value, Scalar) for value in values)
            settings.append(Setting(position, scalars.pop() if alike else None, "", found[0].span))
    return Arguments(tuple(settings), (), all(path.complete for path in paths))
