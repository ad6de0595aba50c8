"""The faults of a launch; or, if none is found, a proof that it is safe or the reason for none."""

from collections.abc import Iterator
from math import prod

from clcheck.analysis.launches import buffer_use, dimensions, overflow, proving
from clcheck.analysis.launches.bounds import OVERRUN, Bounds
from clcheck.analysis.launches.outcome import Doubt, Fault, Judgement
from clcheck.analysis.launches.races import Races
from clcheck.analysis.launches.requirements import Requirements
from clcheck.analysis.launches.series import proved_together
from clcheck.analysis.launches.setups import (
    LARGEST_GROUP,
    Setup,
    ignores_groups,
    job_of,
    local_sizes,
    setup_of,
)
from clcheck.analysis.launches.trials import Trials
from clcheck.ir.outline import outline
from clcheck.project.launches import Buffer, Launch, LocalMemory, known_sizes
from clcheck.project.program import Program
from clcheck.semantics import types as t
from clcheck.semantics.tree import Function, Variable
from clcheck.semantics.unit import Unit
from clcheck.symbolic.execution import execute
from clcheck.symbolic.job import Job
from clcheck.symbolic.trace import GaveUpError, Trace

_HEAVY = 3000  # the weight of a kernel that only a recording is worth running whole
_MOST_LOCAL_SIZES = 64  # that are each proved, where the driver chooses
_FEW_LOCAL_SIZES = 4  # that are searched, once there can be no proof


class LaunchJudge:
    """For the launches of one program. It loads z3 only for recorded ones."""

    def __init__(self, unit: Unit, program: Program) -> None:
        self._unit, self._program = unit, program
        self._thorough = program.host.recorded
        self._judged: dict[tuple[Setup, bool], Judgement] = {}
        self._trials: dict[Function, dict[Launch, Trials]] = {}
        self._requirements: dict[Function, Requirements] = {}

    def judge(self, kernel: Function, launch: Launch) -> Judgement:
        """The launch must be one of the program's."""
        if kernel not in self._trials:
            self._prepare(kernel)
        trials = self._trials[kernel][launch]
        if trials.unknowns:
            name = trials.unknowns[0].name
            what = "a value that" if "?" in name else f"`{name}`, which"
            doubt: Doubt | None = Doubt(f"its sizes depend on {what} is not known")
            if not _says_enough(launch):
                return Judgement((), doubt)
            faults = trials.in_all(lambda it: self._with_numbers(it, False).faults)
            faults = faults or self._outgrown_arrays(trials) or self._exchanged_sizes(trials)
        elif trials.known:
            faults, doubt = self._with_numbers(trials.known, True)
        else:
            return Judgement((), Doubt("its global size is zero"))
        faults = faults or trials.in_all(lambda it: self._needs(it.kernel).broken(it))
        if not faults and not self._has_offsets(kernel):
            faults = trials.in_all(self._uncovered, rounded_down=True)
        if not faults and launch.global_size:
            faults = [*self._misplaced(launch, trials.setup)][:1]
        return Judgement(faults, doubt)

    def _prepare(self, kernel: Function) -> None:
        unit, assumed = self._unit, self._program.launch(kernel.name).assumptions
        trials = self._trials[kernel] = {
            launch: Trials(setup_of(unit, kernel, launch._replace(assumptions=assumed)), launch)
            for launch in self._program.host.launches
            if launch.kernel == kernel.name
        }
        if not self._is_heavy(kernel):
            known = filter(None, (it.known for it in trials.values()))
            for setup in proved_together(unit, known, with_solver=self._thorough):
                self._judged[setup, True] = Judgement()

    def _is_heavy(self, kernel: Function) -> bool:
        return not self._thorough and outline(self._unit, kernel).weight > _HEAVY

    def _needs(self, kernel: Function) -> Requirements:
        if kernel not in self._requirements:
            assumptions = self._program.launch(kernel.name).assumptions
            self._requirements[kernel] = Requirements(self._unit, kernel, assumptions)
        return self._requirements[kernel]

    def _outgrown_arrays(self, trials: Trials) -> list[Fault]:
        """A `__local` array has a fixed length, whatever the device allows or its driver picks."""
        kernel = trials.setup.kernel
        has_array = any(it.place & t.LOCAL for it in kernel.find(Variable) if it.scope == "block")
        if not has_array or not outline(self._unit, kernel).ids.groups:
            return []
        setup = trials.with_largest_groups()
        faults = self._with_numbers(setup, False).faults if setup else ()
        who = "the device allows" if trials.setup.local_size else "the driver chooses"
        return [
            it.saying(f", if {who} groups of {LARGEST_GROUP}")
            for it in faults
            if it.rule == OVERRUN and not it.parameters
        ]

    def _exchanged_sizes(self, trials: Trials) -> list[Fault]:
        """It overruns a buffer unless it is square, and would not with its sizes exchanged."""

        def overruns(setup: Setup) -> list[Fault]:
            return [it for it in self._with_numbers(setup, False).faults if it.rule == OVERRUN]

        def exchanged(setup: Setup) -> Setup:
            x, y, *rest = setup.global_size
            return setup._replace(global_size=(y, x, *rest))

        setups = trials.wide_and_tall() if any(it.size for it in trials.setup.memories) else []
        if len(setups) < 2 or not all(map(overruns, setups)):
            return []
        if any(overruns(exchanged(it)) for it in setups):
            return []
        fault, size = overruns(setups[0])[0], " x ".join(map(str, setups[0].global_size))
        problem = fault.problem._replace(help="exchange the first two global sizes")
        return [fault._replace(problem=problem).saying(f", as when that size is {size}")]

    def _misplaced(self, launch: Launch, setup: Setup) -> Iterator[Fault]:
        covering = self._needs(setup.kernel).covering
        yield from dimensions.offset_past_the_end(setup, covering)
        if not self._has_offsets(setup.kernel):
            yield from dimensions.wrong_dimensions(launch, setup, covering)
        yield from dimensions.ignored_dimensions(self._unit, launch, setup)

    def _has_offsets(self, kernel: Function) -> bool:
        """A host that gives global offsets does the work in parts."""
        launches = self._program.host.launches
        return any(it.kernel == kernel.name and any(it.global_offset or ()) for it in launches)

    def _uncovered(self, setup: Setup) -> list[Fault]:
        """Unless a buffer has no room for more, since the host then works in parts."""
        for fault, larger in self._needs(setup.kernel).uncovered(setup):
            overruns = [it for it in self._with_numbers(larger, False).faults if it.rule == OVERRUN]
            if not any(it.parameters == fault.parameters for it in overruns):
                return [fault]
        return []

    def _with_numbers(self, setup: Setup, for_proof: bool) -> Judgement:
        if (setup, for_proof) not in self._judged:
            self._judged[setup, for_proof] = self._in_any_groups(setup, for_proof)
        return self._judged[setup, for_proof]

    def _in_any_groups(self, setup: Setup, for_proof: bool) -> Judgement:
        choices = local_sizes(self._unit, setup)
        if any(map(int.__mod__, setup.global_size, choices[0])):  # type: ignore[arg-type]
            return Judgement((), Doubt("its work-groups are not all of one size"))
        is_free = not setup.local_size and not ignores_groups(self._unit, setup.kernel)
        doubt = None
        if len(choices) > (_MOST_LOCAL_SIZES if self._thorough else _FEW_LOCAL_SIZES):
            doubt = Doubt(f"the driver may choose any of {len(choices)} local sizes")
        elif is_free and self._unit.dialect.version >= 200:
            doubt = Doubt("the driver may choose work-groups that are not all of one size")
        # Faults show soonest in the largest groups and in the smallest.
        for n, local_size in enumerate(dict.fromkeys([choices[0], choices[-1], *choices])):
            if n >= _FEW_LOCAL_SIZES and (doubt or not for_proof):
                break
            outcome = self._run(setup, local_size, for_proof and not doubt)
            if outcome.faults:
                return Judgement(
                    [_chosen(it, local_size) if is_free else it for it in outcome.faults]
                )
            doubt = doubt or outcome.doubt
        return Judgement((), doubt)

    def _run(self, setup: Setup, local_size: tuple[int, ...], for_proof: bool) -> Judgement:
        is_heavy = self._is_heavy(setup.kernel)
        for_proof = for_proof and not is_heavy
        job = job_of(self._unit, setup, local_size)._replace(
            for_proof=for_proof, is_real=not is_heavy
        )
        try:
            with execute(job, sliced=is_heavy) as trace:
                if "type" in trace.unknown_names.values():
                    return Judgement((), proving.unknown_name(trace))
                return self._examine(job, trace, setup)
        except GaveUpError as error:
            return Judgement((), Doubt(str(error), error.node))

    def _examine(self, job: Job, trace: Trace, setup: Setup) -> Judgement:
        if job.for_proof:
            overflow.wrap_loop_variables(trace)
        bounds = Bounds(job, trace, setup)
        faults = [*bounds.faults(), *buffer_use.flag_faults(trace, setup)]
        faults = faults or [*buffer_use.unwritten_reads(job, trace, setup)]
        limits = [*bounds.open_limits, *buffer_use.flag_limits(trace, setup)]
        if faults:
            return Judgement(faults)
        races = Races(job, trace, setup)
        if job.is_real and (faults := [*races.faults()]):
            return Judgement(faults)
        if not job.for_proof:
            return Judgement((), Doubt("the kernel is too large to prove without a recording"))
        if doubt := proving.unmodelled(trace) or next(iter([*bounds.doubts, *races.doubts]), None):
            return Judgement((), doubt)
        limits += overflow.open_limits(trace)
        return Judgement((), proving.settle(job, trace, limits, races, with_solver=self._thorough))


def _says_enough(launch: Launch) -> bool:
    """Whether anything is known of it that the rules on the kernel alone do not know."""
    buffers = [it.value for it in launch.arguments if isinstance(it.value, Buffer | LocalMemory)]
    if any(launch.global_size or ()) or any(it.size for it in buffers):
        return True
    return bool(known_sizes(launch.local_size) or launch.driver_picks_local_size)


def _chosen(fault: Fault, local_size: tuple[int, ...]) -> Fault:
    shown = " x ".join(map(str, local_size)) if prod(local_size) > 1 else 1
    return fault.saying(f", if the driver chooses a local size of {shown}")
