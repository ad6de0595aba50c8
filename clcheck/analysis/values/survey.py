"""Asking every rule's question at each place that it cares about, and again in each telling call.

A function is first judged alone, once in a run. A place whose answer depended on a parameter or on
the launch stays *open*, and is judged again wherever a caller knows something about those.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from clcheck.analysis.values.frames import Frame, World
from clcheck.analysis.values.terms import LAUNCH, NULL, Term
from clcheck.project.program import Launch, Program
from clcheck.semantics import tree as n
from clcheck.semantics.types import Vector
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Problem

MOST_VISITS = 3000  # calls followed from one function


class Probe(NamedTuple):
    rule: str
    sites: Callable[[n.Function, Unit], Iterable[Any]]  # must be cheap: it sees every function
    judge: Callable[[Any, Frame, Any], Iterable[Problem]]


@dataclass(slots=True)
class Summary:
    problems: list[tuple[str, Problem]] = field(default_factory=list)
    open: list[tuple[Probe, Any]] = field(default_factory=list)
    calls: list[n.Call] = field(default_factory=list)  # that hand on what is open
    needs: int = 0
    cleared: set[object] = field(default_factory=set)  # arguments with which nothing was found
    gave_up: bool = False


def launch_of(kernel: n.Function, program: Program) -> Launch:
    launch = program.launch(kernel.name)
    required = [size.value for size in kernel.prototype.attributes.get("reqd_work_group_size", ())]
    if required and all(type(size) is int and size > 0 for size in required):
        return launch._replace(local_size=tuple(required))
    return launch


def functions_to_check(unit: Unit) -> list[n.Function]:
    """What the kernels run, and what else follows the last header. Headers hold much unused code."""
    stream, own = unit.stream, []
    for definition in reversed(unit.definitions):
        if type(definition) is n.Function:
            file = stream.runs[stream.order(definition.prototype.start)[0]].chunk.file
            if file not in stream.sources:
                break
            own.append(definition)
    return unit.reachable(*dict.fromkeys([*unit.kernels, *reversed(own)]))


class Survey:
    def __init__(self, unit: Unit, program: Program, probes: list[Probe], context: object) -> None:
        self.unit = unit
        self.program = program
        self.probes = probes
        self.context = context  # for the judges
        self._begun: set[n.Function] = set()

    def summary(self, function: n.Function, as_kernel: bool = False) -> Summary:
        launch = launch_of(function, self.program) if as_kernel else None
        facts, key = self.unit.facts(function), (Summary, launch)
        summary: Summary | None = facts.get(key)
        if summary is None:
            summary = Summary()
            if function not in self._begun:  # or else it calls itself
                self._begun.add(function)
                _Visit(self, summary, Frame(World(self.unit, launch), function)).alone()
                self._begun.remove(function)
                facts[key] = summary
        return summary


class _Visit:
    """The work on one function and on the calls that it makes."""

    def __init__(self, survey: Survey, summary: Summary, root: Frame) -> None:
        self.survey = survey
        self.summary = summary
        self.root = root
        self.world = root.world
        self.visits = 0
        self.found: set[object] = set()

    def alone(self) -> None:
        summary, world, function = self.summary, self.world, self.root.function
        for probe in self.survey.probes:
            for site in probe.sites(function, world.unit):
                world.needs = 0
                if not self._judge(probe, site, self.root) and world.needs:
                    summary.open.append((probe, site))
                    summary.needs |= world.needs
        if function.callees:
            for call in function.find(n.Call):
                if call.callee and (needs := self._call(call, self.root)):
                    summary.calls.append(call)
                    summary.needs |= needs

    def _judge(self, probe: Probe, site: object, frame: Frame) -> bool:
        wrong = False
        for problem in probe.judge(site, frame, self.survey.context):
            wrong = True
            self.world.doubts += 1
            if (probe.rule, problem.where) not in self.found:
                self.found.add((probe.rule, problem.where))
                notes, inner = list(problem.notes), frame
                while inner.caller and inner.call:
                    notes.append((inner.call, f"in this call of `{inner.function.name}`"))
                    inner = inner.caller
                self.summary.problems.append((probe.rule, problem._replace(notes=notes)))
        return wrong

    def _call(self, call: n.Call, frame: Frame) -> int:
        """Judge what is open in a callee. Returns what this function's callers could add."""
        world = self.world
        callee = world.unit.definition(call)
        if callee is None:
            return 0
        inner = self.survey.summary(callee)
        if not inner.needs:
            return 0
        needs, shapes = inner.needs & LAUNCH, []
        for position, argument in enumerate(call.arguments):
            if inner.needs & 2 << position:
                for lane in range(argument.type.length if type(argument.type) is Vector else 1):
                    term = frame.term(argument, lane)
                    needs |= term.needs
                    shapes.append(_shape(term))
        launch = world.launch if inner.needs & LAUNCH else None
        key = (launch, *shapes)
        if key in inner.cleared or (launch is None and shapes.count(None) == len(shapes)):
            return needs
        self.visits += 1
        if self.visits > MOST_VISITS:
            self.summary.gave_up = True
            return needs
        entered, doubts = frame.enter(call), world.doubts
        if entered:
            for probe, site in inner.open:
                self._judge(probe, site, entered)
            for onward in inner.calls:
                self._call(onward, entered)
            if doubts == world.doubts and _PARTICULAR not in shapes:
                inner.cleared.add(key)
        return needs


_PARTICULAR = object()


def _shape(term: Term) -> object:
    """All that a callee can learn from an argument; None if that is nothing."""
    region = term.region
    if region is None:
        if term.value is not None:
            return term.value
        return None if term.op == "unknown" else _PARTICULAR
    if region is not NULL and not region.type and not region.is_buffer:
        return None
    low, high = term.range
    if low != high:
        return _PARTICULAR
    variable = region.variable
    if region.within or variable is None:
        return region.declared, region is NULL, low
    return region.type or variable.type, variable.place, "aligned" in variable.attributes, low
