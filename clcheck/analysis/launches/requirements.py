"""Checking a launch against the conditions of a contract that concern only its result.

A halving reduction in groups of 48 stays in bounds and has no race, and yet drops terms.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from clcheck.analysis.contracts.cases import leaves
from clcheck.analysis.contracts.conditions import LaunchCondition, about_results
from clcheck.analysis.contracts.formulas import formula
from clcheck.analysis.launches.examples import Numbers
from clcheck.analysis.launches.outcome import Fault
from clcheck.analysis.launches.setups import Setup, job_of, local_sizes
from clcheck.findings import BufferPicture, Touch
from clcheck.project.launches import Launch
from clcheck.semantics.tree import Function
from clcheck.semantics.unit import Unit
from clcheck.symbolic import terms as tm
from clcheck.symbolic.execution import execute
from clcheck.symbolic.job import Job, job_for
from clcheck.symbolic.sampling import UnsureError
from clcheck.symbolic.trace import GaveUpError
from clcheck.syntax.problems import Problem

_MOST_LOCAL_SIZES = 64


class Requirements:
    """Worked out once for a kernel. Its terms outlive their trace, so they are only evaluated."""

    def __init__(self, unit: Unit, kernel: Function, assumptions: tuple[str, ...]) -> None:
        self._unit, self._kernel = unit, kernel
        self._conditions: list[tuple[LaunchCondition, str]] = []
        self._assumptions = job_for(unit, kernel, Launch(assumptions=assumptions)).assumptions
        with suppress(GaveUpError), execute(Job(unit, kernel), sliced=True) as self._trace:
            found = about_results(self._trace)
            self._conditions = [(it, formula(it.test)) for it in found if it.test]

    def broken(self, setup: Setup) -> Iterator[Fault]:
        """The first that the launch breaks, with any local size that the driver may choose."""
        if fault := self._false_assumption(setup):
            yield fault
            return
        conditions = [pair for pair in self._conditions if pair[0].kind != "covers"]
        for local_size in local_sizes(self._unit, setup)[:_MOST_LOCAL_SIZES] if conditions else ():
            numbers = Numbers(self._trace, setup, local_size)
            for condition, text in conditions:
                assert condition.test
                with suppress(UnsureError):
                    if not numbers.value(condition.test):
                        yield self._fault(condition, text, numbers, setup)
                        return

    def _false_assumption(self, setup: Setup) -> Fault | None:
        for assumption in self._assumptions:
            job = job_of(self._unit, setup, local_sizes(self._unit, setup)[0])
            if not setup.local_size and re.search("_local_|_groups?", assumption.text):
                continue  # the local size of this job is a stand-in
            with (
                suppress(GaveUpError),
                execute(job._replace(assumptions=(assumption,)), sliced=True) as trace,
            ):
                if tm.FALSE in trace.facts:
                    words = re.findall(r"\w+", assumption.text)
                    given = [
                        f"`{name}` is {value}" for name, value in setup.values if name in words
                    ]
                    message = f"the assumption `{assumption.text}` does not hold"
                    message += f", as {' and '.join(given)}" * bool(given)
                    help = "pass what the kernel is made for, or correct the assumption"
                    problem = Problem(self._kernel.prototype, message, help)
                    return Fault("broken-contract", problem, "the kernel is declared here")
        return None

    def _fault(
        self, condition: LaunchCondition, text: str, numbers: Numbers, setup: Setup
    ) -> Fault:
        assert condition.test
        named = leaves(condition.test)
        given = " and ".join(f"`{formula(x)}` is {numbers.value(x)}" for x in named)
        if not setup.local_size and any(type(x) is tm.LocalSize for x in named):
            given = f"the driver may choose that {given}"
        if condition.kind == "power-of-two":
            text = f"{'it' if len(named) == 1 else 'their product'} must be a power of two"
        else:
            text = f"`{text}` must hold"
        problem = Problem(
            condition.node or self._kernel.prototype,
            f"{given}, but {text}, {condition.reason}",
            "launch it with sizes that it is made for, or make it handle these",
        )
        return Fault("broken-contract", problem, "the kernel relies on that here")

    @property
    def covering(self) -> list[LaunchCondition]:
        return [it for it, _ in self._conditions if it.kind == "covers"]

    def uncovered(self, setup: Setup) -> Iterator[tuple[Fault, Setup]]:
        """Each with the launch that would reach the bound that the kernel tests its id against."""
        if not self.covering or any(setup.offset):
            return
        local_size = local_sizes(self._unit, setup)[0]
        numbers = Numbers(self._trace, setup, local_size)
        for condition in self.covering:
            assert condition.extent
            d, bound = condition.extent
            with suppress(UnsureError):
                has, wanted = (*setup.global_size, 1, 1)[d], numbers.value(bound)
                if wanted > has and d < len(setup.global_size):
                    step = local_size[d] if setup.local_size else 1
                    sizes = [*setup.global_size]
                    sizes[d] = -(-wanted // step) * step
                    fault = self._uncovered(condition, has, wanted)  # type: ignore[arg-type]
                    yield fault, setup._replace(global_size=tuple(sizes))

    def _uncovered(self, condition: LaunchCondition, has: int, wanted: int) -> Fault:
        assert condition.extent
        region, d = condition.regions[0], condition.extent[0]
        problem = Problem(
            condition.node or self._kernel.prototype,
            f"`get_global_id({d})` ends at {has - 1}, but the kernel's own test lets it go up to "
            f"{wanted - 1}, so part of `{region.name}` is left out",
            f"make the global size at least {wanted}: round it up, and not down",
        )
        if not any(id.mask for id in self._trace.grid.ids[1:]):
            touch = Touch(f"work-item {has - 1}, the last,", has - 1, not region.frozen)
            problem = problem._replace(picture=BufferPicture(region.name, wanted, (touch,)))
        parameters = (region.variable,) if region.variable else ()
        return Fault("uncovered-elements", problem, "the id is tested here", parameters)
