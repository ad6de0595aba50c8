"""Running instructions, for all paths at once."""

from collections.abc import Callable
from itertools import repeat
from typing import Any

from msgspec.structs import replace

from clcheck.ir import instructions as ir
from clcheck.ir.instructions import Body, Instruction, Location
from clcheck.ir.locations import location_of
from clcheck.ir.sizes import value_bytes
from clcheck.ir.slicing import Slice
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.semantics.tree import Variable
from clcheck.symbolic import algebra as al
from clcheck.symbolic import loops, operators
from clcheck.symbolic import terms as tm
from clcheck.symbolic.builtins import Builtins
from clcheck.symbolic.job import Job
from clcheck.symbolic.ranges import bytes_reached
from clcheck.symbolic.state import Barriers, PendingJump, State, merge, move_barriers
from clcheck.symbolic.terms import FALSE, TRUE, ZERO, Term, const
from clcheck.symbolic.trace import (
    GaveUpError,
    LastBarrier,
    LoopRun,
    Operation,
    Region,
    Site,
    Sync,
    Trace,
)

_NESTING = 24  # of the statements around an access that are remembered
_DEEPEST = 32  # loops in loops
_ALL_FENCES = 7


class Statements(Builtins):
    def __init__(self, job: Job, trace: Trace, body: Body, slice: Slice | None) -> None:
        super().__init__(job, trace, body, slice)
        self.jumps: list[PendingJump] = []

    def call(self, it: ir.Call) -> None:
        raise NotImplementedError

    def run_body(self) -> None:
        mark = len(self.jumps)
        self._block(self.body.block)
        if len(self.jumps) > mark:
            node = self.body.function.find(tree.Goto) or self.body.function.find(tree.Switch)
            raise GaveUpError("it jumps into the middle of another statement", *node[:1])

    def run(self, instructions: list[Instruction]) -> None:
        guard, mark = self.state.guard, len(self.jumps)
        kept = self.slice.kept if self.slice else None
        self.spend(1 + len(instructions) // 4)
        for it in instructions:
            if type(it) is ir.Label:
                self._land(it.name, guard, mark)
            elif (kept is None or it in kept) and not self.state.dead:
                self.statement = it.statement
                _RUN[type(it)](self, it)

    def is_wanted(self, it: Instruction) -> bool:
        return self.slice is None or it in self.slice.valued

    # Values and memory

    def _declare(self, it: ir.Declare) -> None:
        variable = it.variable
        if variable.place & t.PRIVATE:
            if self.slice is None or variable in self.slice.followed:
                self.state.values[variable] = self.unknown(variable.type)
            self.starts.pop(variable, None)  # in each call, it is a new variable
            if self.slice and t.innermost(variable.type) not in (t.EVENT, t.CLK_EVENT):
                region = self.start_of(variable, variable.type, t.PRIVATE).region
                self.state.unset[region] = value_bytes(variable.type, self.bits)
                self.state.declared_under[region] = self.state.guard

    def _set(self, it: ir.Set) -> None:
        target = it.target
        if self.state.unset and (start := self.starts.get(target)):
            if start.region in self.state.unset:
                place = replace(self.pointee(start, t.PRIVATE), through_pointer=False)
                self.touch(it.node, "write", place, self.size(target.type), -1)
        if not self.is_wanted(it):
            return
        if type(target) is Variable or type(target) is ir.Result:
            self.set(target, self.value(it.value), target.type)
        else:
            self.temporaries[target] = self.value(it.value)

    def _is_settled(self, location: Location) -> bool:
        """Whether this is at a constant offset in a private variable that is fully initialized."""
        if location.through_pointer or location.subscripts or not location.start.place & t.PRIVATE:
            return False
        start = self.starts.get(location.start)
        return start is None or start.region not in self.state.unset

    def _load(self, it: ir.Load) -> None:
        location = it.location
        if self._is_settled(location) and not self.is_wanted(it):
            return
        place, node = self.locate(location, "read"), location.node
        size = max(location.lanes, default=0) + location.size
        if location.lanes and not place.space & t.PRIVATE:
            for lane in set(location.lanes):
                part = place.at(al.plus(place.offset, lane))
                self.touch(node, "read", part, location.size)
            access = None
        else:
            access = self.touch(node, "read", place, size, location.bytes)
        if access and node.place & t.VOLATILE:
            access.operation = "volatile"
        if self.is_wanted(it) or (access and access.operation):
            self.temporaries[node] = self.fetch(location, place)
            if access:
                access.value = self.temporaries[node]

    def _store(self, it: ir.Store) -> None:
        location = it.location
        if self.slice and self._is_settled(location) and location.start not in self.state.values:
            return
        place, node = self.locate(location, "write"), location.node
        value = self.value(it.value) if self.is_wanted(it) else None
        if location.unknown_part:
            if not isinstance(location.unknown_part[0], tree.Member):
                self.cannot_model(
                    node, f"a store through a `{location.type}`, which may be a pointer"
                )
            value = value and self.opaque(
                "partly changed", location.type, tm.UNMODELLED | tm.IDS, value
            )
        if not location.lanes:
            self.write(place, location.type, value, node, location.bytes)
        else:
            lanes = operators.lanes(value, node.type) if value else [None] * len(location.lanes)
            for at, lane in zip(location.lanes, lanes, strict=True):
                part = place.at(al.plus(place.offset, at))
                self.write(part, location.type, lane, node)
        if self.job.for_proof and not place.space & t.PRIVATE and (vector := _vector_of(node)):
            # Compilers load the vector, change the lanes and store all of it.
            whole = self.locate(location_of(vector, self.body))
            self.write(whole, vector.type, self.unknown(vector.type), node)

    def _observe(self, it: ir.Observe) -> None:
        values = [self.value(operand) for operand in it.operands]
        if it.watch.matters(it.node, values):
            self.trace.operations.append(Operation(it.node, self.here(), it.watch, values))

    def _builtin(self, it: ir.Builtin) -> None:
        self.temporaries[it.node] = self.builtin(it, self.is_wanted(it))

    def _havoc(self, it: ir.Havoc) -> None:
        self.cannot_model(it.node, it.what)
        if isinstance(it.node, tree.Unparsed | tree.Invalid):
            self.trace.unchecked.append((it.node, it.what))
        for expr in it.changed:
            if isinstance(expr.type, t.Pointer):
                self.scribble(expr)
            if not expr.place or (isinstance(expr.type, t.Pointer) and expr.place & t.PRIVATE):
                if not isinstance(it.node, tree.Asm | tree.Unparsed):
                    continue  # a macro that is given a pointer uses it, and does not move it
            if expr.place and not expr.place & (t.CONST | t.CONSTANT):
                place = self.locate(location_of(expr, self.body))
                if place.space & t.PRIVATE:
                    self.clobber(al.add(place.start or ZERO, place.offset), self.unknown(t.INT))
                else:
                    place = place.at(al.add(place.offset, self.unknown(t.LONG)))
                    self.access(expr, "write", place, const(1)).partial = True
        self.temporaries[it.node] = self.unknown(t.UNKNOWN)
        if it.may_synchronize:
            stand_in = tree.Call(it.node.start, it.node.end, t.VOID, None, 0, it.what, None, [])
            self.pass_barrier(self.sync(stand_in, "unknown", {}), const(_ALL_FENCES))
        if it.may_jump:
            self.state.assume(al.truth(self.unknown(t.BOOL)))

    # Paths

    def _branch(self, it: ir.Branch) -> None:
        test = self.test(it.condition) if it.condition else al.truth(self.unknown(t.BOOL))
        before, outer = self.state, self.path
        guard = before.guard
        if test in guard or (opposite := al.negate(test)) in guard:
            test = TRUE if test in guard else FALSE
        self.temporaries[it.node] = test
        self.path = (*outer[-_NESTING:], (it.statement, guard))
        if isinstance(test, tm.Const):
            self.run(it.then if test is TRUE else it.otherwise)
        else:
            mark = len(self.jumps)
            self.state = before.copy()
            self.state.assume(test)
            self.run(it.then)
            first, self.state = self.state, before
            before.assume(opposite)
            self.run(it.otherwise)
            self._join([first, self.state], guard, mark)
        self.path = outer

    def _join(self, states: list[State], guard: tuple[Term, ...], mark: int) -> None:
        """Merge the paths that forked under `guard`, leaving out those that jumped since `mark`."""
        live = [state for state in states if not state.dead]
        if not live:
            self.state.stop()
            return
        self.state = merge(live, len(guard))
        if len(live) == 1 and len(self.jumps) > mark:
            return  # its own path condition is simpler than negating those of the jumps
        self.state.guard = guard
        for jump in self.jumps[mark:]:
            self.state.assume(al.negate(al.both(*jump.state.guard[len(guard) :])))

    def _block(self, it: ir.Block) -> None:
        guard, mark = self.state.guard, len(self.jumps)
        self.run(it.body)
        self._land(it, guard, mark)

    def _jump(self, it: ir.Jump) -> None:
        self.jumps.append(PendingJump(it.target, self.state.stop()))

    def _land(self, target: object, guard: tuple[Term, ...], mark: int) -> None:
        """Join the paths that have jumped here since `mark`."""
        arrived = [jump.state for jump in self.jumps[mark:] if jump.target == target]
        if arrived:
            self.jumps[mark:] = [jump for jump in self.jumps[mark:] if jump.target != target]
            self._join([*arrived, self.state], guard, mark)

    def _switch(self, it: ir.Switch) -> None:
        node = it.switch
        selector = operators.exact(self.value(node.selector), node.selector.type)
        tests: dict[object, Term] = {}
        for case in node.cases:
            if case.low is not None:
                low = self.value(case.low)
                tests[case] = al.equal(selector, low)
                if case.high:
                    above = al.less(self.value(case.high), selector)
                    tests[case] = al.negate(al.either(al.less(selector, low), above))
                self.trace.causes.setdefault(tests[case], node.selector)
        default = next((case for case in node.cases if case.low is None), it.block)
        for target, test in (*tests.items(), (default, al.negate(al.either(*tests.values())))):
            if test is not FALSE:
                state = self.state.copy()
                state.assume(test)
                self.jumps.append(PendingJump(target, state))
        self.state.stop()

    # Loops

    def _loop(self, it: ir.Loop) -> None:
        """Run an arbitrary iteration. What leaves the loop is left in `jumps`."""
        if len(self.loops) == _DEEPEST:
            raise GaveUpError(f"its loops are nested more than {_DEEPEST} deep", it.node)
        entry, state, trace = self.state.copy(), self.state, self.trace
        bit = 1 << tm.COUNTER_SHIFT + len(self.loops)
        k = tm.make(tm.Counter, (), (len(trace.loops),), bit, 0)
        outer = self.loops, self.counters, self.path
        loop = LoopRun(it.node, (*self.counters, k), entry.guard)
        trace.loops.append(loop)
        self.loops, self.counters = (*self.loops, loop), loop.counters
        self.path = (*self.path[-_NESTING:], (it.statement, entry.guard))
        changed: dict[Any, None] = dict(it.changed)
        if it.stores_through_pointers:
            # An address that is taken in one iteration may be stored through in the next.
            for variable in [v for v in changed if v in self.body.exposed and v in state.values]:
                self.escaped[self.start_of(variable, variable.type, t.PRIVATE).region] = None
            changed |= {self.holders.get(region): None for region in self.escaped}
        heads = {v: self._carry(v, loop) for v in changed if v in state.values}
        state.assume(loop.running)
        state.barriers = ((LastBarrier(loop, (), TRUE),),) * len(state.barriers)
        mark, first_access, first_private = len(self.jumps), len(trace.accesses), len(trace.private)
        self.run(it.body)

        end = self.state
        loop.back = FALSE if end.dead else al.both(*end.guard[len(entry.guard) + 1 :])
        for variable, head in heads.items():
            following = head if end.dead else end.values[variable]
            head.site.sources.append(operators.exact(following, head.type, only_kept=True))
        loops.summarise(loop, list(heads.values()))
        barriers = tuple(
            loops.head_barriers(loop, before, () if end.dead else after, self._guess)
            for before, after in zip(entry.barriers, end.barriers, strict=True)
        )
        expanded: dict[int, tuple[object, tuple[Barriers, ...]]] = {}
        for access in trace.accesses[first_access:]:
            if id(access.barriers) not in expanded:
                new = tuple(map(loops.expand, access.barriers, repeat(loop), barriers))
                expanded[id(access.barriers)] = access.barriers, new
            access.barriers = expanded[id(access.barriers)][1]
        if not end.dead and not end.in_flight.keys() <= entry.in_flight.keys():
            self.cannot_model(it.node, "a copy that is in flight from one iteration to the next")
        self.loops, self.counters, self.path = outer
        self._leave(loop, barriers, mark, {} if end.dead else end.in_flight)
        self._credit_writes(mark, first_private, end)
        self.state.stop()

    def _carry(self, variable: Variable, loop: LoopRun) -> tm.Carried:
        type = variable.type
        first = operators.exact(self.state.values[variable], type, only_kept=True)
        site = Site(getattr(variable, "name", ""), type, 0, [first], loop)
        self.trace.sites.append(site)
        mask = operators.DATA | tm.CARRIED | first.mask & (tm.BUFFER | tm.OBJECT)
        if isinstance(type, t.Pointer) and type.space & (t.PRIVATE | t.GENERIC):
            mask |= 0 if mask & tm.BUFFER else tm.OBJECT
        head = tm.make(tm.Carried, loop.counters, (type, site), mask, *operators.bounds(type))
        self.state.values[variable] = site.head = head
        return head

    def _guess(self) -> Term:
        return self.opaque("earlier iteration", t.INT, tm.GROUP | tm.UNMODELLED)

    def _leave(
        self, loop: LoopRun, head: tuple[Barriers, ...], mark: int, in_flight: dict[Sync, Term]
    ) -> None:
        """Move the paths that jump out of a loop to its last iteration."""
        formulas: dict[Term, Term] = {}
        trips = tm.make(tm.Trips, loop.counters[:-1], (loop,), tm.LATE | tm.CARRIED, 0)
        last = {loop.counter: loops.resolve(trips, formulas)}
        causes, bit = self.trace.causes, loop.bit

        def moved(term: Term) -> Term:
            return (
                al.substitute(loops.resolve(term, formulas), last, bit) if term.mask & bit else term
            )

        leaving: list[PendingJump] = []
        exits = self.jumps[mark:]
        for target, state in exits:
            inside = state.guard[len(loop.entry) + 1 :]
            state.guard = loop.entry
            for condition in inside if len(exits) > 1 else ():
                state.assume(moved(condition))
                if condition in causes:
                    causes.setdefault(moved(condition), causes[condition])
            state.values = {variable: moved(value) for variable, value in state.values.items()}
            state.barriers = tuple(
                move_barriers(loops.resolve_barriers(barriers, formulas), last)
                for barriers in map(loops.expand, state.barriers, repeat(loop), head)
            )
            if in_flight or state.in_flight:
                again = al.less(ZERO, last[loop.counter])
                earlier = {copy: again for copy in in_flight if loop in copy.at.loops}
                state.in_flight = earlier | {c: moved(x) for c, x in state.in_flight.items()}
            if not state.dead:
                leaving.append(PendingJump(target, state))
        self.jumps[mark:] = leaving

    def _credit_writes(self, mark: int, first_private: int, end: State) -> None:
        """After a loop, count as initialized the bytes of an array that any iteration may write.

        This assumes that `for (i = 0; i < n; i++) a[i] = 0;` runs, and fills `a`.
        """
        states = [jump.state for jump in self.jumps[mark:] if jump.state.unset]
        formulas: dict[Term, Term] = {}
        for write in self.trace.private[first_private:] if states else ():
            if (
                write.kind == "write"
                and write.region in states[0].unset
                and _is_large(write.region)
            ):
                guard = [loops.resolve(test, formulas) for test in write.at.guard]
                reached = bytes_reached(write, loops.resolve(write.offset, formulas), guard)
                for state in states:
                    state.initialize(write.region, reached)
        for state in states:
            for region, unset in list(state.unset.items()):
                if _is_large(region):
                    state.initialize(region, unset & ~end.unset.get(region, 0))


def _is_large(region: Region) -> bool:
    """Whether it is no scalar. A scalar's accesses all go to `analysis/unwritten.py` instead."""
    return not region.type.is_arithmetic


def _vector_of(lvalue: tree.Expr) -> tree.Expr | None:
    """The vector of which an lvalue is some lanes."""
    whole = None
    while isinstance(lvalue, tree.Swizzle | tree.Index) and isinstance(lvalue.base.type, t.Vector):
        whole = lvalue = lvalue.base
    return whole


_RUN: dict[type, Callable[[Any, Any], None]] = {
    ir.Declare: Statements._declare,
    ir.Set: Statements._set,
    ir.Load: Statements._load,
    ir.Store: Statements._store,
    ir.Observe: Statements._observe,
    ir.Builtin: Statements._builtin,
    ir.Havoc: Statements._havoc,
    ir.Branch: Statements._branch,
    ir.Block: Statements._block,
    ir.Jump: Statements._jump,
    ir.Switch: Statements._switch,
    ir.Loop: Statements._loop,
    ir.Call: lambda executor, it: executor.call(it),
}
