"""What the engine is asked to run."""

from typing import NamedTuple

from clcheck.ir.instructions import Watch
from clcheck.project.launches import Launch
from clcheck.semantics.tree import Function
from clcheck.semantics.unit import Unit
from clcheck.symbolic.assumptions import Assumption, stated


class Job(NamedTuple):
    """A function, and all that is known about how it is run."""

    unit: Unit
    function: Function
    launch: Launch | None = Launch()  # None for a helper that is run by itself
    assumptions: tuple[Assumption, ...] = ()
    watches: tuple[Watch, ...] = ()
    # Values of scalar arguments and of undefined macros, by `Argument.name`.
    values: tuple[tuple[str, int | float], ...] = ()
    # Data wraps around in an index too. A proof needs that; a search for faults does not want it.
    wraps_indices: bool = False


def job_for(unit: Unit, kernel: Function, launch: Launch) -> Job:
    facts = tuple(a for a in stated(unit) if a.kernel is kernel and a.fact)
    return Job(unit, kernel, launch, facts)
