"""Launches whose dimensions are not those that the kernel tests its ids in.

The host's formulas show these for any values, where trials with numbers would not.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from clcheck.analysis.contracts.conditions import LaunchCondition
from clcheck.analysis.launches.outcome import Fault
from clcheck.analysis.launches.setups import Setup
from clcheck.ir.outline import outline
from clcheck.project.host_numbers import equal, is_rounded_up, show, unknowns_in
from clcheck.project.launches import Launch, Number
from clcheck.semantics.tree import Call, Function, Loop
from clcheck.semantics.unit import Unit
from clcheck.symbolic import terms as tm
from clcheck.syntax.problems import Problem


class _Bound(NamedTuple):
    dimension: int
    name: str  # of the argument that the id is tested against
    value: Number
    condition: LaunchCondition

    def __str__(self) -> str:
        test = f"`get_global_id({self.dimension})` is tested against `{self.name}`"
        return test if show(self.value) == self.name else f"{test}, which is `{show(self.value)}`"


def _bounds(setup: Setup, conditions: list[LaunchCondition]) -> list[_Bound]:
    values = dict(setup.values)
    return [
        _Bound(it.extent[0], argument.name, value, it)
        for it in conditions
        if it.extent and type(argument := it.extent[1]) is tm.Argument
        if (value := values.get(argument.name)) is not None and not isinstance(value, float)
    ]


def offset_past_the_end(setup: Setup, conditions: list[LaunchCondition]) -> Iterator[Fault]:
    """The C++ bindings take the offset first, where the global size is easily put."""
    for bound in _bounds(setup, conditions):
        if bound.value and equal((*setup.offset, 0, 0)[bound.dimension], bound.value):
            help = "pass no global offset, and this as the global size"
            yield _fault(setup, bound, f"{bound}, and the global offset is as large", help)


def wrong_dimensions(
    launch: Launch, setup: Setup, conditions: list[LaunchCondition]
) -> Iterator[Fault]:
    sizes, limited = setup.global_size, set(launch.limited_values)
    bounds = [it for it in _bounds(setup, conditions) if limited.isdisjoint(unknowns_in(it.value))]
    for bound in bounds:
        if bound.dimension >= len(sizes) and bound.value not in (0, 1):
            help = f"launch it in {bound.dimension + 1} dimensions"
            yield _fault(setup, bound, f"{bound}, but the launch has no such dimension", help)

    def covers(place: _Bound, bound: _Bound) -> bool:
        group = setup.local_size[place.dimension] if setup.local_size else 1
        return is_rounded_up(sizes[place.dimension], bound.value, group)

    for one, other in combinations([it for it in bounds if it.dimension < len(sizes)], 2):
        if one.dimension != other.dimension and equal(one.value, other.value) is None:
            if covers(one, other) and covers(other, one):
                help = "exchange the two global sizes, or the two arguments"
                yield _fault(setup, one, f"{one}, and {other}: the two are exchanged", help)


def ignored_dimensions(unit: Unit, launch: Launch, setup: Setup) -> Iterator[Fault]:
    """The shape of an array is the global size of a kernel that takes the array as flat."""
    ids, sizes = outline(unit, setup.kernel).ids, setup.global_size
    if ids.overall != {0} or ids.linear or (ids.items | ids.groups) != {0}:
        return
    if any(map(_shares_out_work, unit.reachable(setup.kernel))):
        return
    for memory in setup.memories if any(size != 1 for size in sizes[1:]) else ():
        argument = launch.argument(setup.kernel.parameters.index(memory.parameter))
        if argument and getattr(argument.value, "shape", None) in (sizes, sizes[::-1]):
            name = memory.parameter.name
            problem = Problem(
                setup.kernel.prototype,
                f"only `get_global_id(0)` is asked for, so the other dimensions repeat the same "
                f"work, and not all of `{name}` is reached",
                f"launch it in one dimension, with one work-item for each element of `{name}`",
            )
            yield Fault("uncovered-elements", problem, "the kernel is here", (memory.parameter,))


def _shares_out_work(function: Function) -> bool:
    """Whether a work-item may reach other elements than the one that its id names."""
    called = [call.name for call in function.find(Call)]
    return any(function.find(Loop)) or any("group_" in it or "atom" in it for it in called)


def _fault(setup: Setup, bound: _Bound, cause: str, help: str) -> Fault:
    region = bound.condition.regions[0]
    where = bound.condition.node or setup.kernel.prototype
    problem = Problem(where, f"{cause}, so part of `{region.name}` is left out", help)
    parameters = (region.variable,) if region.variable else ()
    return Fault("uncovered-elements", problem, "the id is tested here", parameters)
