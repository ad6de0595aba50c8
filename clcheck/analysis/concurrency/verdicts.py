"""What `verify` says of a kernel, and under which assumptions."""

from contextlib import closing
from typing import NamedTuple

from clcheck.analysis.concurrency.likely_launches import rows_of_local_arrays
from clcheck.analysis.concurrency.overlap import ACROSS, IN_FLIGHT
from clcheck.analysis.concurrency.proof import Doubt, MayDiverge, Proof, Unmodelled
from clcheck.semantics.tree import Node
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.execution import execute
from clcheck.symbolic.grid import DIMENSIONS, Grid
from clcheck.symbolic.job import Job
from clcheck.symbolic.solver import Solver
from clcheck.symbolic.terms import Term, const
from clcheck.symbolic.trace import GaveUpError, Trace, ingredients

_ALWAYS = (
    "no two arguments share memory, and every access is within its buffer, array or image",
    "no signed number, and no arithmetic on ids and arguments, overflows or divides by zero",
    "the global offset is zero, all groups have one size, and no other kernel uses the buffers",
    "every loop ends",
)
_UNKNOWN_NAMES = {
    "value": "`{}` is any one number, and an integer where it is used as one",
    "type": "`{}` is any type, and holds the integers that it is given",
    "function": "`{}` is any function of its arguments, with no effects",
}


class Verdict(NamedTuple):
    name: str  # race-free, racy or unknown
    reason: str | None = None
    assumptions: tuple[str, ...] = ()


def stated_assumptions(job: Job) -> tuple[str, ...]:
    return tuple(f"`{assumption.text}`" for assumption in job.assumptions)


def prove(job: Job) -> Verdict:
    """Race-free or unknown."""
    try:
        if job.unit.stream.incomplete:
            raise GaveUpError(
                "its text is not whole: an included file is missing, or an `#error` is reached"
            )
        with execute(job._replace(for_proof=True)) as trace:
            return _prove(job, trace)
    except GaveUpError as error:
        return Verdict("unknown", str(error), stated_assumptions(job))


def _prove(job: Job, trace: Trace) -> Verdict:
    stated = stated_assumptions(job)
    with closing(Solver(trace, trace.facts)) as solver:
        if trace.facts and solver.is_impossible():
            raise GaveUpError("its assumptions contradict each other or the launch")
    fits = _fitting(trace)
    with closing(Solver(trace, [*trace.facts, *fits])) as solver:
        if doubt := Proof(solver).doubt():
            return Verdict("unknown", reason_for(job, trace, doubt), stated)
    assumed = [*stated, *_launch(trace.grid)]
    if fits:
        names = ", ".join(f"`{name}`" for name in dict.fromkeys(fits.values()))
        assumed.append(f"the group is no larger than {names} allows")
    assumed += [_UNKNOWN_NAMES[kind].format(name) for name, kind in trace.unknown_names.items()]
    return Verdict("race-free", None, (*assumed, *_ALWAYS))


def _fitting(trace: Trace) -> dict[Term, str]:
    """What the rows of local arrays say about a size that is not given, with each array's name."""
    grid = trace.grid
    last = {
        id: al.plus(size, -1) for id, size in zip(grid.items, grid.sizes, strict=True) if id.mask
    }
    found = {}
    for subscript in rows_of_local_arrays(trace):
        if not trace.kinds(subscript.index) & ~(tm.ITEM | tm.SIZE):
            tests = [test for test in subscript.at.guard if not isinstance(test, tm.Running)]
            if not tests:
                fits = al.less(
                    al.substitute(subscript.index, dict(last), tm.ITEM), subscript.length
                )
                smallest = al.substitute(fits, {n: const(2) for n in grid.sizes if n.mask}, tm.SIZE)
                if not isinstance(fits, tm.Const) and smallest is tm.TRUE:
                    found[fits] = subscript.array
    return found


def _launch(grid: Grid) -> list[str]:
    said = []
    for what, sizes in (("local size", grid.local_size), ("number of groups", grid.num_groups)):
        used = max((d + 1 for d in DIMENSIONS if sizes[d] != 1), default=1)
        shown = " x ".join(str(size or "any") for size in sizes[:used])
        said.append(f"the {what} is {shown}" + ", in one dimension" * (shown == "any"))
    if said[0].count("any") == said[1].count("any") == 1 and all("one dim" in s for s in said):
        said = ["the launch has one dimension, of any size"]
    else:
        said = [", and ".join(said).replace(", in one dimension", "")]
    if grid.reads_sub_groups:
        size = f"has {grid.sub_group_size} work-items" if grid.sub_group_size else "is full"
        said.append(f"every sub-group {size}, and its local ids are consecutive")
    return said


def reason_for(job: Job, trace: Trace, doubt: Doubt) -> str:
    def line(node: Node) -> int:
        return job.unit.stream.span(node).line

    if isinstance(doubt, Unmodelled):
        return f"line {line(doubt.node)}: the analysis cannot follow {doubt.what}"
    if isinstance(doubt, MayDiverge):
        sync = doubt.sync
        terms = [*sync.at.guard, *sync.uniform.values()]
        said = f"line {line(sync.node)}: work-items may disagree about this `{sync.node.name}`"
        if sync.kind == "unknown":
            said += ", which is not defined in this program and may have a barrier"
    else:
        a, b = doubt.first, doubt.second
        terms = [x for access in (a, b) for x in (access.offset, *access.at.guard)]
        who = {ACROSS: "two groups", IN_FLIGHT: "a copy and a work-item"}.get(doubt.scope)
        lines = sorted({line(a.node), line(b.node)})
        said = f"line{'s' * (len(lines) > 1)} {' and '.join(map(str, lines))}: "
        said += f"{who or 'two work-items'} may use the same element of `{a.region.name}`"
    if not doubt.example.found:
        return f"{said}; the solver could not rule that out within its limit"
    return said + _circumstances(trace, terms, doubt)


def _circumstances(trace: Trace, terms: list[Term], doubt: Doubt) -> str:
    assert not isinstance(doubt, Unmodelled)
    parts = ingredients(*terms)
    buffers = [x.site.region for x in parts if isinstance(x, tm.Load) and x.site.region]
    if buffers:
        return f", depending on the contents of `{buffers[0].name}`"
    if trace.kinds_of(terms) & (tm.DATA | tm.UNMODELLED):
        return ", depending on a value that the analysis cannot follow"
    given = [
        f"`{x}` = {value}"
        for x, value in doubt.example.values.items()
        if not isinstance(x, tm.Argument) or not x.type.is_float
    ]
    if not given:
        return ""
    return f", as with {', '.join(given[:6])}; if the host rules that out, add `// clcheck: assume`"
