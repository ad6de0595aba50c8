"""Asking every rule's question at each place that it cares about, and again in each telling call.

A function is first judged alone, once in a run. A place whose answer depended on a parameter or on
the launch stays *open*, and is judged again wherever a caller knows something about those.
"""

from collections.abc import Callable, Iterable

from clcheck.analysis.values.arithmetic import lane_count
from clcheck.analysis.values.frames import Frame, World
from clcheck.analysis.values.ranges import ranges_at
from clcheck.analysis.values.sites import Site, sites_in
from clcheck.analysis.values.terms import LAUNCH, NULL, Term, stride, subjects
from clcheck.project.launches import Launch
from clcheck.project.program import Program
from clcheck.semantics import tree as n
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Problem

MOST_VISITS = 3000  # calls followed from one function

Judge = Callable[[Site, Frame], Iterable[tuple[str, Problem]]]
Lanes = tuple[tuple[int, int], ...]  # of arguments, as a position and a lane each


class Summary:
    def __init__(self) -> None:
        self.problems: list[tuple[str, Problem]] = []
        self.open: list[Site] = []
        self.calls: list[n.Call] = []  # that hand on what is open
        self.needs = 0
        # For the arguments that a visit looked at, the shapes with which it found nothing.
        self.cleared: dict[Lanes, set[object]] = {}
        self.gave_up = False


def launch_of(kernel: n.Function, program: Program) -> Launch:
    launch = program.launch(kernel.name)
    return launch._replace(local_size=kernel.required_size or launch.local_size)


class Survey:
    def __init__(self, unit: Unit, program: Program, judge: Judge) -> None:
        self.unit = unit
        self.program = program
        self.judge = judge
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
        for site in sites_in(function, world.unit):
            world.needs = 0
            if not self._judge(site, self.root) and world.needs:
                summary.open.append(site)
                summary.needs |= world.needs
        if function.callees:
            for call in function.find(n.Call):
                if call.callee and (needs := self._call(call, self.root)):
                    summary.calls.append(call)
                    summary.needs |= needs

    def _judge(self, site: Site, frame: Frame) -> bool:
        wrong = False
        for rule, problem in self.survey.judge(site, frame):
            wrong = True
            self.world.doubt()
            if (rule, problem.where) not in self.found:
                self.found.add((rule, problem.where))
                inner = frame
                while inner.caller and inner.call:
                    call = (inner.call, f"in this call of `{inner.function.name}`")
                    problem, inner = problem._replace(notes=[*problem.notes, call]), inner.caller
                self.summary.problems.append((rule, problem))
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
        needs, telling = inner.needs & LAUNCH, bool(inner.needs & LAUNCH and world.launch)
        for position, argument in enumerate(call.arguments):
            if inner.needs & 2 << position:
                for lane in range(lane_count(argument.type)):
                    term = frame.term(argument, lane)
                    needs |= term.needs
                    telling = telling or _is_telling(term)
        if not telling:
            return needs
        for lanes, known in inner.cleared.items():
            terms = [frame.term(call.arguments[position], lane) for position, lane in lanes]
            if (world.launch, *[_shape(term, frame, call) for term in terms]) in known:
                for term in terms:
                    needs |= term.needs
                return needs
        self.visits += 1
        if self.visits > MOST_VISITS:
            self.summary.gave_up = True
        elif ranges_at(frame, call) is None:
            world.doubt(frame.depth)
        elif entered := frame.enter(call):
            needs |= self._visit(entered, inner)
        return needs

    def _visit(self, frame: Frame, inner: Summary) -> int:
        world = self.world
        assert frame.caller and frame.call
        doubted, world.doubted, world.needs = world.doubted, frame.depth, 0
        for site in inner.open:
            self._judge(site, frame)
        needs = world.needs
        for onward in inner.calls:
            needs |= self._call(onward, frame)
        if world.doubted >= frame.depth:
            lanes = tuple(sorted(frame.asked))
            terms = [frame.caller.term(frame.call.arguments[at], lane) for at, lane in lanes]
            shapes = [_shape(term, frame.caller, frame.call) for term in terms]
            if _PARTICULAR not in shapes:
                inner.cleared.setdefault(lanes, set()).add((world.launch, *shapes))
        world.doubt(doubted)
        return needs


_PARTICULAR = object()


def _is_telling(term: Term) -> bool:
    """Whether an argument says more than a callee knows by itself."""
    region = term.region
    if region is None:
        return term.op != "unknown"
    return region is NULL or region.type is not None or region.is_buffer


def _shape(term: Term, frame: Frame, call: n.Call) -> object:
    """All that a callee can learn from an argument, if that can be put in a few words."""
    if not _is_telling(term):
        return None
    if term.value is not None:
        return term.value
    offset: object = term.range[0]
    if term.range[0] != term.range[1]:
        kinds = {
            leaf.op for leaf in subjects(term) if leaf.region is not term.region or not leaf.region
        }
        if kinds <= {"id", "counter"} or term.op == "mask":
            return _PARTICULAR
        # Of data, only its bounds tell.
        ranges = ranges_at(frame, call)
        offset = "unknown" in kinds, term.op, ranges and ranges.of(term), stride(term)
    region = term.region
    if region is None or region.within or region.variable is None:
        return region and (region.declared, region is NULL), offset
    variable = region.variable
    return region.type or variable.type, variable.place, "aligned" in variable.attributes, offset
