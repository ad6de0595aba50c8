"""The faults of a launch; or, if none is found, a proof that it is safe or the reason for none."""

from contextlib import closing
from math import prod

from clcheck.analysis.concurrency.proof import Proof
from clcheck.analysis.concurrency.verdicts import reason_for
from clcheck.analysis.launches import buffer_use, overflow
from clcheck.analysis.launches.bounds import OVERRUN, Bounds
from clcheck.analysis.launches.limits import Limit, rests_on
from clcheck.analysis.launches.outcome import Doubt, Fault, Outcome
from clcheck.analysis.launches.races import Races
from clcheck.analysis.launches.requirements import Requirements
from clcheck.analysis.launches.setups import Setup, ignores_groups, job_of, local_sizes
from clcheck.analysis.launches.trials import Trials
from clcheck.ir.outline import outline
from clcheck.project.program import Program
from clcheck.semantics.tree import Function
from clcheck.semantics.unit import Unit
from clcheck.symbolic import invariants
from clcheck.symbolic import terms as tm
from clcheck.symbolic.execution import execute
from clcheck.symbolic.job import Job
from clcheck.symbolic.solver import Solver
from clcheck.symbolic.trace import GaveUpError, Trace

_HEAVY = 3000  # the weight of a kernel that only a recording is worth running whole
_BUDGET = 6_000_000  # of z3's steps for one launch
_MOST_LOCAL_SIZES = 64  # that are each proved, where the driver chooses
_FEW_LOCAL_SIZES = 4  # that are searched, once there can be no proof


class Judge:
    """For the launches of one program. It loads z3 only for recorded ones."""

    def __init__(self, unit: Unit, program: Program) -> None:
        self._unit, self._program = unit, program
        self._thorough = program.host.recorded
        self._judged: dict[tuple[Setup, bool], Outcome] = {}
        self._requirements: dict[Function, Requirements] = {}

    def judge(self, setup: Setup) -> Outcome:
        trials = Trials(setup)
        if trials.unknowns:
            name = trials.unknowns[0].name
            doubt: Doubt | None = Doubt(f"its sizes depend on `{name}`, which is not known")
            faults = trials.in_all(lambda it: self._with_numbers(it, False).faults)
        elif concrete := trials.put_in({}):
            faults, doubt = self._with_numbers(concrete, True)
        else:
            return Outcome((), Doubt("its global size is zero"))
        faults = faults or trials.in_all(lambda it: self._needs(it.kernel).broken(it))
        return Outcome(faults or trials.in_all(self._uncovered, rounded_down=True), doubt)

    def _needs(self, kernel: Function) -> Requirements:
        if kernel not in self._requirements:
            assumptions = self._program.launch(kernel.name).assumptions
            self._requirements[kernel] = Requirements(self._unit, kernel, assumptions)
        return self._requirements[kernel]

    def _uncovered(self, setup: Setup) -> list[Fault]:
        """Unless the host works in parts: it gives offsets, or a buffer with no room for more."""
        launches = self._program.host.launches
        for fault, larger in self._needs(setup.kernel).uncovered(setup):
            if any(
                it.kernel == setup.kernel.name and any(it.global_offset or ()) for it in launches
            ):
                break
            overruns = [it for it in self._with_numbers(larger, False).faults if it.rule == OVERRUN]
            if not any(it.parameters == fault.parameters for it in overruns):
                return [fault]
        return []

    def _with_numbers(self, setup: Setup, proving: bool) -> Outcome:
        if (setup, proving) not in self._judged:
            self._judged[setup, proving] = self._in_any_groups(setup, proving)
        return self._judged[setup, proving]

    def _in_any_groups(self, setup: Setup, proving: bool) -> Outcome:
        choices = local_sizes(self._unit, setup)
        if any(map(int.__mod__, setup.global_size, choices[0])):  # type: ignore[arg-type]
            return Outcome((), Doubt("its work-groups are not all of one size"))
        is_free = not setup.local_size and not ignores_groups(self._unit, setup.kernel)
        doubt = None
        if len(choices) > (_MOST_LOCAL_SIZES if self._thorough else _FEW_LOCAL_SIZES):
            doubt = Doubt(f"the driver may choose any of {len(choices)} local sizes")
        elif is_free and self._unit.dialect.version >= 200:
            doubt = Doubt("the driver may choose work-groups that are not all of one size")
        # Faults show soonest in the largest groups and in the smallest.
        for n, local_size in enumerate(dict.fromkeys([choices[0], choices[-1], *choices])):
            if n >= _FEW_LOCAL_SIZES and (doubt or not proving):
                break
            outcome = self._run(setup, local_size, proving and not doubt)
            if outcome.faults:
                return Outcome(
                    [_chosen(it, local_size) if is_free else it for it in outcome.faults]
                )
            doubt = doubt or outcome.doubt
        return Outcome((), doubt)

    def _run(self, setup: Setup, local_size: tuple[int, ...], proving: bool) -> Outcome:
        is_heavy = not self._thorough and outline(self._unit, setup.kernel).weight > _HEAVY
        proving = proving and not is_heavy
        job = job_of(self._unit, setup, local_size)._replace(
            for_proof=proving, is_real=not is_heavy
        )
        try:
            with execute(job, sliced=is_heavy) as trace:
                if "type" in trace.unknown_names.values():
                    return Outcome((), _unknown_name(trace))
                return self._examine(job, trace, setup)
        except GaveUpError as error:
            return Outcome((), Doubt(str(error), error.node))

    def _examine(self, job: Job, trace: Trace, setup: Setup) -> Outcome:
        if job.for_proof:
            overflow.wrap_loop_variables(trace)
        bounds = Bounds(job, trace, setup)
        faults = [*bounds.faults(), *buffer_use.flag_faults(trace, setup)]
        faults = faults or [*buffer_use.unwritten_reads(job, trace, setup)]
        limits = [*bounds.open_limits, *buffer_use.flag_limits(trace, setup)]
        if faults:
            return Outcome(faults)
        races = Races(job, trace, setup)
        if job.is_real and (faults := [*races.faults()]):
            return Outcome(faults)
        if not job.for_proof:
            return Outcome((), Doubt("the kernel is too large to prove without a recording"))
        if doubt := _unmodelled(trace) or next(iter([*bounds.doubts, *races.doubts]), None):
            return Outcome((), doubt)
        limits += overflow.open_limits(trace)
        if not limits and races.is_clear:
            return Outcome()
        if not self._thorough:
            unproved = Doubt("it takes a recording to prove it free of races")
            return Outcome((), _unproved(trace, limits[0]) if limits else unproved)
        return Outcome((), _solve(job, trace, limits, races))


def _unknown_name(trace: Trace) -> Doubt | None:
    return next((Doubt(f"`{name}` is not defined") for name in trace.unknown_names), None)


def _unmodelled(trace: Trace) -> Doubt | None:
    for node, what in trace.unmodelled:
        return Doubt(f"the analysis cannot follow {what}", node)
    if trace.grid.reads_sub_groups:
        return Doubt("the device decides which work-items make a sub-group")
    return _unknown_name(trace)


def _unproved(trace: Trace, limit: Limit) -> Doubt:
    why = rests_on(trace, limit.term) or rests_on(trace, *limit.at.guard)
    return Doubt(limit.otherwise + why, limit.node)


def _solve(job: Job, trace: Trace, limits: list[Limit], races: Races) -> Doubt | None:
    with closing(Solver(trace, trace.facts, _BUDGET)) as solver:
        # An index from data is likeliest to end the attempt.
        for limit in sorted(limits, key=lambda it: not trace.kinds(it.term) & tm.DATA):
            conditions = [*limit.at.guard, limit.broken]
            if not solver.is_impossible(*conditions):
                if not (invariants.learn(solver, conditions) and solver.is_impossible(*conditions)):
                    return _unproved(trace, limit)
        doubt = None if races.is_clear else Proof(solver).doubt()
        return doubt and Doubt(reason_for(job, trace, doubt))


def _chosen(fault: Fault, local_size: tuple[int, ...]) -> Fault:
    shown = " x ".join(map(str, local_size)) if prod(local_size) > 1 else 1
    return fault.saying(f", if the driver chooses a local size of {shown}")
