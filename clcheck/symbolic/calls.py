"""Calls of the program's own functions: inlined where that can show something, or else summarised.

A helper is run by itself once, and its `Summary` says how far it reaches through each pointer and
which parameters its checks depend on. A call is inlined only if its arguments make that matter.
"""

from collections.abc import Callable
from typing import NamedTuple

from clcheck.ir import instructions as ir
from clcheck.ir.instructions import Body
from clcheck.ir.lowering import lower
from clcheck.ir.outline import LIGHT, is_shared, may_lead_to_private, outline
from clcheck.ir.sizes import ALL_BYTES, LARGEST_FOLLOWED
from clcheck.ir.slicing import Slice
from clcheck.semantics import types as t
from clcheck.semantics.tree import Call, Function, Variable
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.job import Job
from clcheck.symbolic.memory import Place, base_of, limits_of
from clcheck.symbolic.statements import Statements
from clcheck.symbolic.terms import ONE, ZERO, Const, Term
from clcheck.symbolic.trace import GaveUpError, Trace, Usage, ingredients

# Even a full run does not inline a function of this weight, if it touches no shared memory.
_HEAVY = 600
_MOST_CLOSER_LOOKS = 3000  # the most calls of summarised helpers to inline for their arguments


class Summary(NamedTuple):
    usages: dict[int, Usage]  # by the position of a pointer parameter
    open: frozenset[int]  # the positions of the parameters that its checks depend on
    needs_kernel: bool  # they depend on the launch, or on whether an argument is data


class Executor(Statements):
    def __init__(
        self,
        job: Job,
        trace: Trace,
        body: Body,
        slice: Slice | None,
        summary_of: Callable[[Function], Summary | None],
    ) -> None:
        super().__init__(job, trace, body, slice)
        self.handed_on: set[Term] = set()  # arguments that the checks of callees depend on
        self.needs_kernel = False
        self._summary_of = summary_of
        self._cleared: set[object] = set()  # calls that showed nothing, by their constant arguments
        self._closer_looks = 0

    def call(self, it: ir.Call) -> None:
        call, callee = it.call, self.unit.definition(it.call)
        if callee is None:
            result = self._external(call)
        elif callee is self.trace.function or callee in map(self.unit.definition, self.calls):
            raise GaveUpError(f"`{callee.name}` is recursive", call)
        elif self.slice is None:
            about = outline(self.unit, callee)
            is_heavy = not about.touches and about.weight > _HEAVY and not self.job.is_real
            result = self._stand_in(call, about.varies) if is_heavy else self._inline(call, callee)
        elif it not in self.slice.callees:
            raise GaveUpError(f"`{callee.name}` is recursive", call)
        elif it in self.slice.inlined:
            result = self._inline(call, callee, self.slice.callees[it])
        else:
            self._summarised(call, callee, self.slice.callees[it])
            result = self.left_out(call.type) if self.is_wanted(it) else ZERO
        self.temporaries[call] = result

    def _inline(self, call: Call, callee: Function, below: Slice | None = None) -> Term:
        given: dict[object, Term] = {
            parameter: self.value(argument)
            for parameter, argument in zip(callee.parameters, call.arguments, strict=False)
            if below is None or parameter in below.followed
        }
        self.state.values.update(given)
        outer = self.body, self.slice, self.calls, self.path
        self.path = (*self.path, (self.statement, self.state.guard))
        body = self.body = below.body if below else lower(callee, self.bits)
        self.slice, self.calls = below, (*self.calls, call)
        self.run_body()
        self.body, self.slice, self.calls, self.path = outer
        known = self.state.values
        for variable in (*callee.parameters, *callee.find(Variable)):
            known.pop(variable, None)
            if variable.place & t.PRIVATE and (start := self.starts.pop(variable, None)):
                self.escaped.pop(start.region, None)
                self.state.unset.pop(start.region, None)
        result = known.pop(body.result, None)
        return result or (ZERO if call.type is t.VOID else self.left_out(call.type))

    def _stand_in(self, call: Call, varies: bool) -> Term:
        """Skip a call: its result is unknown, and so is the private memory that it can reach."""
        args = [self.value(argument) for argument in call.arguments]
        pointers = [
            (arg, written.type)
            for arg, written in zip(args, call.arguments, strict=True)
            if may_lead_to_private(written.type)
        ]
        held = [self.state.values.get(self.holders.get(region)) for region in self.escaped]
        sources = args + [value for value in held if value and pointers]
        kinds = tm.UNMODELLED | (tm.IDS if varies else 0)
        result = self.opaque(call.name, call.type, kinds, *sources)
        for pointer, type in pointers:
            is_plain = isinstance(type, t.Pointer) and not may_lead_to_private(type.target)
            self.clobber(pointer if is_plain else ZERO, result, *sources)
        return result

    def _external(self, call: Call) -> Term:
        what = f"`{call.name}`, which is not defined in this program"
        shared = [argument for argument in call.arguments if is_shared(argument.type)]
        if isinstance(call.callee, Variable):
            self.cannot_model(call, "a call of a block")
        elif (
            shared
            or any(self.value(argument).mask & tm.BUFFER for argument in call.arguments)
            or any(may_lead_to_private(getattr(a.type, "target", t.INT)) for a in call.arguments)
            or any(getattr(name, "place", 0) & t.GLOBAL for name in self.unit.names.values())
        ):
            self.cannot_model(call, what)
        for argument in shared:
            if isinstance(argument.type, t.Pointer) and argument.type.space == t.LOCAL:
                self.scribble(argument)
        self.sync(call, "unknown", {})
        return self._stand_in(call, True)

    def _summarised(self, call: Call, callee: Function, below: Slice) -> None:
        summary = self._summary_of(callee)
        pointers = {
            position: self.pointee(self.value(argument), argument.type.place)
            for position, argument in enumerate(call.arguments)
            if type(argument.type) is t.Pointer
        }
        if summary is None or len(call.arguments) != len(callee.parameters):
            self._stand_in(call, True)
            return
        is_light = outline(self.unit, callee).weight <= LIGHT
        usages = [(place, summary.usages.get(position)) for position, place in pointers.items()]
        args = [self.value(call.arguments[position]) for position in sorted(summary.open)]
        is_telling = (summary.needs_kernel and not self.trace.is_helper) or any(
            map(_is_telling, args)
        )
        is_suspect = any(
            usage and self._is_suspect(place, usage, is_light) for place, usage in usages
        )
        key = (callee, *args) if all(type(arg) in (Const, tm.Real) for arg in args) else None
        if is_suspect or (is_telling and (pointers or key not in self._cleared)):
            self._closer_looks += 1
            if self._closer_looks <= _MOST_CLOSER_LOOKS:
                trace = self.trace
                before = len(trace.operations) + len(trace.subscripts)
                self._inline(call, callee, below)
                if key and before == len(trace.operations) + len(trace.subscripts):
                    self._cleared.add(key)
                return
            if self._closer_looks == _MOST_CLOSER_LOOKS + 1:
                what = (
                    f"what its helpers do with their arguments after {_MOST_CLOSER_LOOKS:,} calls"
                )
                self.trace.unchecked.append((call, what))
        self.handed_on.update(args)
        self.needs_kernel |= summary.needs_kernel
        for (position, place), (_, usage) in zip(pointers.items(), usages, strict=True):
            if usage:
                self._use(call, position, place, usage)

    def _is_suspect(self, place: Place, usage: Usage, is_light: bool) -> bool:
        """Whether a callee may overrun this pointer's target, or read uninitialized bytes."""
        start, offset = place.start, place.offset
        if usage.low > usage.high:
            return False
        if start is None:
            return offset is ZERO
        if start.region.usage:
            return False
        low, high = limits_of(start.region, start.member)
        if high is not None and (offset.lo + usage.low < low or offset.hi + usage.high > high):
            if not offset.mask & tm.LATE or offset.mask & tm.CARRIED:
                return True
        unset = self.state.unset.get(start.region, 0)
        if not unset or not isinstance(offset, Const) or offset.value < 0:
            return False
        unsure = usage.writes & ~usage.surely_writes if is_light else 0
        return bool(unset >> offset.value & (usage.reads | unsure))

    def _use(self, call: Call, position: int, place: Place, usage: Usage) -> None:
        """Apply a callee's summarised reads and writes to the caller's memory."""
        argument, start, offset = call.arguments[position], place.start, place.offset
        region = start.region if start else None
        own = region.usage if region else None
        if not place.space & t.PRIVATE and not own:
            if usage.low <= usage.high or usage.is_unbounded:
                self.access(argument, "read", place, ONE).partial = True
            return
        at = (
            offset.value
            if isinstance(offset, Const) and 0 <= offset.lo < LARGEST_FOLLOWED
            else None
        )
        if region is None or at is None:
            if own:
                own.is_unbounded = True
            if usage.writes:
                self.clobber(self.address(place), self.left_out(t.INT))
            return
        if own:
            own.low, own.high = min(own.low, at + usage.low), max(own.high, at + usage.high)
            own.reads |= usage.reads << at & self.state.unset.get(region, 0)
            own.writes |= usage.writes << at
            own.is_unbounded |= usage.is_unbounded
        if usage.writes:
            written = ALL_BYTES if usage.writes < 0 else usage.writes << at
            if not own and written & self.state.unset.get(region, 0):
                self.access(call, "write", place.at(ZERO), ONE, written).partial = True
            self.state.initialize(region, written)
            if self.holders.get(region) in self.state.values:
                self.clobber(al.add(start or ZERO, offset), self.left_out(t.INT), initializes=False)
        if may_lead_to_private(getattr(argument.type, "target", t.INT)):
            self.clobber(ZERO, self.left_out(t.INT))


def _is_telling(arg: Term) -> bool:
    """Whether inlining with this argument could show a fault that the callee alone did not.

    A constant or `x & 31` could. An unconstrained value is what it was already checked with.
    """
    if type(arg) in (Const, tm.Real, tm.LaneMask, tm.Abs):
        return True
    if type(arg) is tm.Lanes:
        return any(map(_is_telling, arg.args))
    if arg.mask & (tm.BUFFER | tm.OBJECT):
        start = base_of(arg)
        return start is None or start.region.usage is None
    if isinstance(arg, tm.Unknown) and not arg.mask & tm.CARRIED:
        return False
    if arg.mask & tm.CARRIED and arg.depth > 4:
        return False
    if arg.hi - arg.lo < 1 << 26:  # bounded by a mask or a clamp, and not only by its type
        return True
    return not any(isinstance(x, tm.Load | tm.Opaque | tm.Argument) for x in ingredients(arg))
