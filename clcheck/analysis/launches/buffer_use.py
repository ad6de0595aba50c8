"""Accesses that a buffer's flags forbid, and reads of what nothing has written."""

from collections.abc import Iterator

from clcheck.analysis.launches.bounds import element_size
from clcheck.analysis.launches.examples import farthest, global_id, is_known, reached
from clcheck.analysis.launches.limits import Obligation, is_unreachable, stays_within
from clcheck.analysis.launches.outcome import Fault
from clcheck.analysis.launches.setups import MemoryArgument, Setup, sharing
from clcheck.findings import BufferPicture, Touch
from clcheck.semantics import types as t
from clcheck.symbolic import terms as tm
from clcheck.symbolic.job import Job
from clcheck.symbolic.terms import INF
from clcheck.symbolic.trace import Access, Trace, call_notes, ingredients, shared_loops
from clcheck.syntax.problems import Problem

_MOST_SEARCHES = 8  # for each buffer


def _accesses(trace: Trace, *memories: MemoryArgument) -> list[Access]:
    parameters = [memory.parameter for memory in memories]
    every = (*trace.accesses, *trace.pixel_reads)
    return [it for it in every if it.region and it.region.variable in parameters]


def _reads(access: Access) -> bool:
    return access.kind != "write" and access.operation not in ("store", "xchg", "exchange")


def _forbidden(trace: Trace, memory: MemoryArgument) -> list[Access]:
    if memory.access not in ("read-only", "write-only"):
        return []
    is_read_only = memory.access == "read-only"
    found = [it for it in _accesses(trace, memory) if (it.changes if is_read_only else _reads(it))]
    return [it for it in found if not is_unreachable(trace, it.at)]


def flag_limits(trace: Trace, setup: Setup) -> Iterator[Obligation]:
    """An empty range for each access that the flags forbid: it must be proved unreachable."""
    for memory in setup.memories:
        for access in _forbidden(trace, memory):
            verb = "written" if memory.access == "read-only" else "read"
            why = f"`{memory.parameter.name}`, which is {memory.access}, may be {verb}"
            yield Obligation(access.node, access.at, tm.ZERO, 1, INF, why)


def flag_faults(trace: Trace, setup: Setup) -> Iterator[Fault]:
    for memory in setup.memories:
        for access in _forbidden(trace, memory)[:_MOST_SEARCHES]:
            if not access.partial and (example := reached(trace, access.at)):
                is_read_only = memory.access == "read-only"
                verb, flag = ("writes", "READ_ONLY") if is_read_only else ("reads", "WRITE_ONLY")
                problem = Problem(
                    access.node,
                    f"{global_id(trace, example.item)} {verb} `{memory.parameter.name}`, "
                    f"which was created with CL_MEM_{flag}",
                    "create it with CL_MEM_READ_WRITE",
                    call_notes(access.at),
                    severity=None if is_read_only else "warning",
                )
                yield Fault(
                    "buffer-access-flags", problem, f"it {verb} it here", (memory.parameter,)
                )
                break


def unwritten_reads(job: Job, trace: Trace, setup: Setup) -> Iterator[Fault]:
    for memory in setup.memories:
        start = memory.initialized
        if not isinstance(start, int) or not isinstance(memory.parameter.type, t.Pointer):
            continue
        same = next((some for some in sharing(setup) if memory in some), [memory])
        stores = [it for it in _accesses(trace, *same) if it.changes]
        reads = [it for it in _accesses(trace, memory) if _reads(it) and not it.partial]
        reads = [it for it in reads if not any(_may_fill(store, it) for store in stores)]
        faults = (_unwritten(job, trace, memory, it, start) for it in reads[:_MOST_SEARCHES])
        if not trace.lost and (fault := next(filter(None, faults), None)):
            yield fault


def _may_fill(store: Access, read: Access) -> bool:
    """Whether the kernel itself may have given a value to what it reads. `x[i] += 1` gives none."""
    if _reads(store) or (store.at.order > read.at.order and not shared_loops(store, read)):
        return False
    if store.at.order > read.at.order and store.offset is read.offset:
        return store.at.guard != read.at.guard
    loads = [x for x in ingredients(store.value or tm.ZERO) if isinstance(x, tm.Load)]
    return not any(load.site.region is store.region for load in loads) or store.value in loads


def _unwritten(
    job: Job, trace: Trace, memory: MemoryArgument, read: Access, start: int
) -> Fault | None:
    name, each = memory.parameter.name, element_size(job, read.region)
    end = memory.size if isinstance(memory.size, int) else INF
    picture = None
    if is_known(trace, read.offset):
        if stays_within(trace, read.at, read.offset, -INF, start - 1):
            return None
        example = farthest(trace, read.at, read.offset, lambda offset: start <= offset < end)
        what = f"element {example and example.value // each} of `{name}`"
    else:
        example, what = None if start else reached(trace, read.at), f"`{name}`"
    if example is None or example.needs_data:
        return None
    who = global_id(trace, example.item)
    if is_known(trace, read.offset):
        length = None if end == INF else end // each
        picture = BufferPicture(name, length, (Touch(who, example.value // each, False),))
    why = f"only the first {start} bytes of it have" if start else "nothing of it has"
    problem = Problem(
        read.node,
        f"{who} {'updates' if read.changes else 'reads'} {what}, but {why} been written",
        "give transfers their sizes in bytes" if start else "fill or clear it before the launch",
        call_notes(read.at),
        picture=picture,
    )
    return Fault("unwritten-buffer", problem, "it is read here", (memory.parameter,))
