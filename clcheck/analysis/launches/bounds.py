"""Accesses outside a buffer, an image or an array, with a launch's own sizes."""

from collections.abc import Iterator
from typing import NamedTuple

from clcheck.analysis import samplers
from clcheck.analysis.launches.examples import Counterexample, farthest, global_id, reached
from clcheck.analysis.launches.limits import Obligation, is_unreachable, stays_within
from clcheck.analysis.launches.outcome import Doubt, Fault
from clcheck.analysis.launches.setups import Setup
from clcheck.findings import BufferPicture, Touch
from clcheck.ir.sizes import nominal_size
from clcheck.semantics import types as t
from clcheck.semantics.tree import Variable
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.job import Job
from clcheck.symbolic.memory import limits_of
from clcheck.symbolic.terms import INF, Term
from clcheck.symbolic.trace import Access, Region, Subscript, Trace, call_notes
from clcheck.syntax.problems import Problem

OVERRUN = "launch-out-of-bounds"
_MOST_SEARCHES = 12  # for each buffer
_AXES = ("column", "row", "layer")


class _Reach(NamedTuple):
    """A limit, with what it is about."""

    limit: Obligation
    access: Access | Subscript
    axis: int | None = None  # of an image


class Bounds:
    def __init__(self, job: Job, trace: Trace, setup: Setup, *, eliminating: bool = True) -> None:
        self._job, self._trace, self._setup = job, trace, setup
        self.doubts: list[Doubt] = []  # that no solver can settle
        reaches = (*self._subscripts(), *self._accesses(), *self._pixels())
        self._open = [
            it for it in reaches if not stays_within(trace, *it.limit[1:5], eliminating=eliminating)
        ]

    @property
    def open_limits(self) -> list[Obligation]:
        return [it.limit for it in self._open]

    # What has to hold

    def _subscripts(self) -> Iterator[_Reach]:
        for it in self._trace.subscripts:
            if type(it.length) is not tm.Const:
                self.doubts.append(Doubt(f"the length of `{it.array}` is not known", it.node))
            elif not it.node.place & t.GLOBAL:  # an array in a buffer may be longer than it says
                why = f"an index may be outside `{it.array}`"
                yield _Reach(Obligation(it.node, it.at, it.index, 0, it.length.lo - 1, why), it)

    def _accesses(self) -> Iterator[_Reach]:
        trace = self._trace
        for access in (*trace.accesses, *[it for it in trace.private if it.through_pointer]):
            region = access.region
            if isinstance(region.type, t.Image):
                continue
            memory = self._setup.memory(region.variable)
            low, high = (0, memory.size) if memory else limits_of(region, access.member)
            if access.partial or not isinstance(high, int):
                self._doubt(access, f"the size of `{region.name}` is not known")
                continue
            why, buffer = f"an access may be outside `{region.name}`", memory and memory.parameter
            limit = Obligation(access.node, access.at, access.offset, low, INF, why, buffer)
            if type(access.size) is tm.Const:
                yield _Reach(limit._replace(high=high - access.size.lo), access)
            else:  # a copy, which may also be of nothing
                at = access.at._replace(guard=(*access.at.guard, al.less(tm.ZERO, access.size)))
                last = al.plus(al.add(access.offset, access.size), -1)
                yield _Reach(limit._replace(at=at), access)
                yield _Reach(limit._replace(at=at, term=last, low=-INF, high=high - 1), access)

    def _pixels(self) -> Iterator[_Reach]:
        trace = self._trace
        changeable = [it for it in trace.accesses if isinstance(it.region.type, t.Image)]
        for access in (*changeable, *trace.pixel_reads):
            sampler = access.value if access.operation == "sample" else tm.ZERO
            if isinstance(sampler, tm.Const) and sampler.value & samplers.MODE:
                continue
            memory = self._setup.memory(access.region.variable if access.region else None)
            if not isinstance(sampler, tm.Const):
                self._doubt(access, "the addressing mode of a sampler is not known")
            elif not memory or not memory.pixels or None in memory.pixels:
                self._doubt(access, "the size of an image is not known")
            elif not access.operands or sampler.value & samplers.NORMALIZED:
                self._doubt(access, "a float coordinate may be outside its image, with no clamping")
            else:
                why = f"a pixel may be outside `{access.region.name}`"
                for axis, (x, size) in enumerate(zip(access.operands, memory.pixels, strict=False)):
                    assert isinstance(size, int)
                    yield _Reach(
                        Obligation(access.node, access.at, x, 0, size - 1, why), access, axis
                    )

    def _doubt(self, access: Access, reason: str) -> None:
        if not is_unreachable(self._trace, access.at):
            self.doubts.append(Doubt(reason, access.node))

    # The search for a witness that breaks a limit

    def faults(self) -> Iterator[Fault]:
        """One for each buffer, image or array, and a write if there is one."""
        by_memory: dict[str, list[_Reach]] = {}
        for it in self._open:
            name = it.access.array if isinstance(it.access, Subscript) else it.access.region.name
            if not self._trace.kinds(it.limit.term) & (tm.DATA | tm.UNMODELLED | tm.ARGUMENT):
                by_memory.setdefault(name, []).append(it)
        for reaches in by_memory.values():
            reaches.sort(key=lambda it: not _writes(it.access))
            if len(reaches) > _MOST_SEARCHES:  # of unrolled code, the two ends
                reaches[_MOST_SEARCHES // 2 : -_MOST_SEARCHES // 2] = []
            for it in reaches:
                if example := self._outside(it.limit):
                    yield self._fault(it, example)
                    break
        yield from self._null_accesses()

    def _outside(self, limit: Obligation) -> Counterexample | None:
        at, term, low, high = limit[1:5]
        trace = self._trace
        if not stays_within(trace, at, term, -INF, high):
            found = farthest(trace, at, term, lambda value: value > high)
            # In `if (has_next[i]) v[i + 1]`, the data may exclude the last work-item. So under a
            # test of data, an overrun by one or two elements is not reported.
            if found and (not found.needs_data or found.value > high + 2 * _step(term)):
                return found
        found = farthest(trace, at, al.scale(term, -1), lambda value: -value < low)
        return found._replace(value=-found.value) if found and not found.needs_data else None

    def _fault(self, reach: _Reach, example: Counterexample) -> Fault:
        limit, access, axis = reach
        who, verb = global_id(self._trace, example.item), "writes" if _writes(access) else "reads"
        parameters: tuple[Variable, ...] = ()
        picture, severity = None, "warning" if example.needs_data else None
        help = "make it larger, or keep the work-items that have nothing to do from getting there"
        if isinstance(access, Subscript):
            name, length, index = access.array, limit.high + 1, example.value
            what = f"index {index} of `{self._job.unit.stream.text(access.node.base)}`"
            has = _count(length, "element")
            help = "launch it with the sizes that the array is made for"
        else:
            name = access.region.name
            if memory := self._setup.memory(access.region.variable):
                parameters = (memory.parameter,)
            if axis is None:
                what, has, length, index = self._in_buffer(access, limit, example.value)
            else:
                length, index = limit.high + 1, example.value
                what, has = f"{_AXES[axis]} {index} of `{name}`", _count(length, _AXES[axis])
                severity = "warning"  # undefined, though most devices drop such a write
                help = "test the coordinates against the image's size"
                help += "" if _writes(access) else ", or use a sampler that clamps them"
        if axis is None:
            picture = BufferPicture(name, length, (Touch(who, index, _writes(access)),))
        if example.value < 0 and axis is None:
            help = "keep the first work-items from getting there"
        message = f"{who} {verb} {what}, which has {has}"
        message += ", if the data leads it there" * example.needs_data
        problem = Problem(limit.node, message, help, call_notes(limit.at), None, severity, picture)
        return Fault(OVERRUN, problem, f"it {verb} it here", parameters)

    def _in_buffer(
        self, access: Access, limit: Obligation, offset: int
    ) -> tuple[str, str, int, int]:
        size = access.size.lo if type(access.size) is tm.Const else 1
        start = max(limit.low, 0)
        first, total = offset - start, limit.high + size - start
        each, name = element_size(self._job, access.region), access.region.name
        index = (first if first < 0 else first + size - 1) // each
        has = _count(total // each, "element")
        if total % each or each == 1:
            has = _count(total, "byte") + f", or {has}" * (each > 1)
        elif self._setup.memory(access.region.variable):
            has += f" ({_count(total, 'byte')})"
        return f"element {index} of `{name}`", has, total // each, index

    def _null_accesses(self) -> Iterator[Fault]:
        null = [it.parameter for it in self._setup.memories if it.is_null]
        for access in self._trace.null if null else ():
            example = reached(self._trace, access.at)
            if example and not example.needs_data:
                text = self._job.unit.stream.text(access.node)
                named = [it for it in null if it.name in text] or null
                names = " or ".join(f"`{it.name}`" for it in named)
                verb = "writes" if access.changes else "reads"
                message = f"{global_id(self._trace, example.item)} {verb} {names}, which is null"
                help = "pass a buffer, or test the pointer in the kernel"
                problem = Problem(access.node, message, help, call_notes(access.at))
                yield Fault(OVERRUN, problem, f"it {verb} it here", (named[0],))
                return


def element_size(job: Job, region: Region) -> int:
    held = region.type.target if isinstance(region.type, t.Pointer) else region.type
    return nominal_size(t.innermost(held), job.unit.dialect.address_bits) or 1


def _writes(access: Access | Subscript) -> bool:
    return access.is_store if isinstance(access, Subscript) else access.changes


def _step(term: Term) -> int:
    return min(map(abs, al.linear(term)[1].values()), default=0)


def _count(number: int, unit: str) -> str:
    return f"{number} {unit}{'s' * (number != 1)}"
