"""What the engine is asked to run."""

from typing import NamedTuple

from clcheck.ir.instructions import Watch
from clcheck.project.launches import Launch
from clcheck.semantics.tree import Function, Variable
from clcheck.semantics.unit import Unit
from clcheck.symbolic.assumptions import Assumption, configured, stated


class Job(NamedTuple):
    """A function, and all that is known about how it is run."""

    unit: Unit
    function: Function
    launch: Launch | None = Launch()  # None for a helper that is run by itself
    assumptions: tuple[Assumption, ...] = ()
    watches: tuple[Watch, ...] = ()
    # Values of scalar arguments and of undefined macros, by `Argument.name`.
    values: tuple[tuple[str, int | float], ...] = ()
    # Also model what only odd data or a compiler can bring about: data that wraps around in an
    # index, and the store of a whole vector for one lane. A search for faults does not want that.
    for_proof: bool = False
    sub_group_sizes: tuple[int, ...] = ()  # that the device may choose; empty if not known
    # For judging one concrete launch. `aliased` are the pointer parameters that share a buffer.
    # With `is_real`, every call is inlined, and `Trace.operands` and `pixel_reads` are recorded.
    aliased: tuple[Variable, ...] = ()
    is_real: bool = False
    # The least and the greatest value of integer parameters, `get_local_size(d)` and
    # `get_num_groups(d)`, by those names.
    ranges: tuple[tuple[str, int, int], ...] = ()
    any_offset: bool = False  # `get_global_offset` is a symbol, and not the launch's number or 0


def job_for(
    unit: Unit, kernel: Function, launch: Launch, sub_group_sizes: tuple[int, ...] = ()
) -> Job:
    """`sub_group_sizes` are the target's, which the kernel's attribute and the launch override."""
    facts = tuple(a for a in stated(unit) if a.kernel is kernel and a.fact)
    facts += tuple(configured(unit, kernel, launch.assumptions))
    size = kernel.required_sub_group_size or launch.sub_group_size
    return Job(unit, kernel, launch, facts, sub_group_sizes=(size,) if size else sub_group_sizes)
