"""A kernel's contract, as the result holds it."""

from collections.abc import Iterator
from contextlib import contextmanager

from clcheck.analysis.contracts.conditions import conditions
from clcheck.analysis.contracts.formulas import formula
from clcheck.analysis.contracts.lengths import Length, lengths
from clcheck.findings import Span
from clcheck.ir.outline import outline
from clcheck.project.launches import Launch
from clcheck.result import BufferNeed, Contract, Requirement
from clcheck.semantics.tree import Function, Node
from clcheck.semantics.unit import Unit
from clcheck.symbolic import terms as tm
from clcheck.symbolic.execution import execute
from clcheck.symbolic.job import Job, job_for
from clcheck.symbolic.trace import Trace

_HEAVIEST = 30_000  # nodes in a kernel, with its calls inlined, that is still run whole
_LONGEST = 1500  # characters of a length


@contextmanager
def whole_trace(job: Job) -> Iterator[Trace]:
    """A trace that shows every access with its index, unless the kernel is very large.

    For most kernels a slice does.
    """
    with execute(job, sliced=True) as trace:
        has_gaps = any(a.partial or trace.kinds(a.offset) & tm.SKIPPED for a in trace.accesses)
        if not has_gaps or outline(job.unit, job.function).weight > _HEAVIEST:
            yield trace
            return
    with execute(job) as trace:
        yield trace


def contract_of(unit: Unit, kernel: Function, assumptions: tuple[str, ...] = ()) -> Contract:
    """For any launch. `assumptions` are the configuration's. Raises `GaveUpError`."""

    def span(node: Node | None) -> Span | None:
        return unit.stream.span(node) if node else None

    job = job_for(unit, kernel, Launch(assumptions=assumptions))
    job = job._replace(
        any_offset=any("get_global_offset" in f.index for f in unit.reachable(kernel))
    )
    with whole_trace(job) as trace:
        found = lengths(job, trace)
        buffers = tuple(_need(length)._replace(span=span(length.node)) for length in found)
        requirements = [
            Requirement(formula(it.test) if it.test else None, it.reason, span(it.node))
            for it in conditions(job, trace)
        ]
        premises = dict.fromkeys(formula(test) for length in found for test in length.premises)
    requires = tuple(dict.fromkeys(it.condition for it in requirements if it.condition))
    if taken := [f"`{premise}`" for premise in premises if premise not in requires]:
        requirements.append(Requirement(None, f"the lengths take it that {', '.join(taken)}"))
    return Contract(buffers, requires, tuple(requirements))


def _need(length: Length) -> BufferNeed:
    name, elements = length.parameter.name, formula(length.elements) if length.elements else None
    if elements and len(elements) > _LONGEST:
        return BufferNeed(name, length.access, None, reason="its formula is too long to be of use")
    return BufferNeed(name, length.access, elements, length.exact, length.reason)
