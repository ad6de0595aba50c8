"""Running the built-in functions that access memory or synchronise work-items."""

from clcheck.ir import instructions as ir
from clcheck.ir.builtins import Effect, vector_shape, written_arguments
from clcheck.ir.sizes import byte_range
from clcheck.semantics import types as t
from clcheck.semantics.tree import Call, Expr
from clcheck.symbolic import algebra as al
from clcheck.symbolic import operators
from clcheck.symbolic import terms as tm
from clcheck.symbolic.memory import Place
from clcheck.symbolic.state import join_barriers
from clcheck.symbolic.sub_groups import SubGroups
from clcheck.symbolic.terms import FALSE, ONE, TRUE, ZERO, Const, Term, const
from clcheck.symbolic.trace import FENCE_COUNT, IMAGE_ROW, Access, LastBarrier, Sync

_SCATTERED_DATA = tm.ITEM | tm.GROUP | tm.DATA | tm.SCATTERED
_WORK_GROUP_SCOPE, _DEVICE_SCOPES = 1, (2, 3)  # values of `memory_scope`
_ARRIVE = "intel_work_group_barrier_arrive"


class Builtins(SubGroups):
    _arrival: Sync | None = None  # the first half of a split barrier, until the second

    def builtin(self, it: ir.Builtin, wanted: bool) -> Term:
        """Run a call. Its result is a dummy unless it is `wanted`."""
        call = it.call
        match it.effect:
            case Effect.VECTOR_LOAD | Effect.VECTOR_STORE:
                return self._vector_access(call, wanted)
            case Effect.IMAGE_READ | Effect.IMAGE_WRITE:
                return self._image(call)
            case Effect.ATOMIC:
                return self._atomic(call)
            case Effect.SECOND_RESULT:
                return self._second_result(call)
            case Effect.COPY:
                return self._copy(call)
            case Effect.WAIT:
                self._wait(call)
            case Effect.FENCE:
                self.sync(call, "fence", {}).flags = self.value(call.arguments[0])
            case Effect.BARRIER:
                self._barrier(call)
            case Effect.SPLIT_BARRIER:
                self._split_barrier(call)
            case Effect.SUB_GROUP_BARRIER:
                flags = self.value(call.arguments[0])
                self.trace.grid.reads_sub_groups = True
                self.pass_barrier(self.sync(call, "sub-group", {0: flags}), flags)
            case Effect.COLLECTIVE:
                ids = self.lane_arguments(call)
                self.sync(call, "collective", ids)
                if ids:
                    self.only_from(
                        call, al.both(*map(al.equal, self.trace.grid.items, ids.values()))
                    )
                if "scan" not in call.name:
                    return self.opaque(call.name, call.type, tm.GROUP | tm.UNMODELLED)
            case Effect.SUB_GROUP:
                return self.exchange(call, wanted)
            case Effect.BLOCK_LOAD | Effect.BLOCK_STORE:
                return self.block_access(call, wanted)
            case _:
                if call.arguments or call.type is t.VOID:
                    self.cannot_model(call, f"`{call.name}`")
                for argument in written_arguments(call):
                    self.scribble(argument)
        return self.unknown(call.type) if wanted and call.type is not t.VOID else ZERO

    def _stored(self, expr: Expr) -> Term | None:
        return self.value(expr) if self.slice is None else None

    def _target(self, pointer: Expr) -> tuple[Place, t.Type]:
        type = pointer.type
        if isinstance(type, t.Pointer):
            return self.pointee(self.value(pointer), type.place), type.target
        return self.pointee(self.value(pointer), t.GENERIC), t.UNKNOWN

    # Memory

    def scribble(self, pointer: Expr) -> None:
        """Model an unknown write to any part of what a pointer points to."""
        address = self.value(pointer)
        if address.mask & tm.OBJECT:
            self.clobber(address, self.unknown(t.INT))
        if address.mask & tm.BUFFER:
            place = self.pointee(al.add(address, self.unknown(t.LONG)), t.GENERIC)
            if not (place.start and place.start.region.frozen):
                self.access(pointer, "write", place, ONE).partial = True

    def _vector_access(self, call: Call, wanted: bool) -> Term:
        name, arguments = call.name, call.arguments
        count, step = vector_shape(name)
        place, element = self._target(arguments[-1])
        size = self.size(element)
        place = place.at(al.add(place.offset, self.index(arguments[-2]), step * size))
        storing = name.startswith("vstore")
        type = arguments[0].type if storing else call.type
        is_whole = "half" not in name and self.size(type) == count * size
        held = type if is_whole else t.array(element, count)
        if storing:
            value = self._stored(arguments[0])
            if value is not None and "half" in name:
                value = operators.apply(name, held, value)
            self.write(place, held, value, call, byte_range(0, count * size))
            return ZERO
        value = self.read(place, held, call, wanted, byte_range(0, count * size))
        return operators.apply(name, type, value) if "half" in name else value

    def _second_result(self, call: Call) -> Term:
        args = [self.value(argument) for argument in call.arguments[:-1]]
        place, type = self._target(call.arguments[-1])
        self.write(place, type, operators.apply(call.name + " output", type, *args), call)
        return operators.apply(call.name, call.type, *args)

    def _image(self, call: Call) -> Term:
        image, *rest = call.arguments
        writing = call.name.startswith("write")
        if not writing and getattr(image.type, "access", "read_only") == "read_only":
            if self.slice is not None:
                return self.opaque("pixel", call.type, _SCATTERED_DATA)
            args = [self.value(argument) for argument in call.arguments]
            if self.job.is_real and not self.state.dead:
                self._note_pixel_read(call, args)
            return self.opaque("pixel", call.type, tm.DATA | tm.SCATTERED, *args)
        if len(rest) != 1 + writing or t.any_unknown(image.type, rest[0].type):
            self.cannot_model(call, f"this form of `{call.name}`")
            return self.unknown(call.type)
        coordinates = operators.lanes(self.value(rest[0]), rest[0].type)[:3]
        rows = [(al.unwrap(x), IMAGE_ROW**d) for d, x in enumerate(coordinates)]
        place = self.pointee(al.combine(0, [(self.value(image), 1), *rows]), t.GLOBAL)
        access = self.access(call, "write" if writing else "read", place, ONE)
        access.operands = tuple(x for x, _ in rows)
        if writing:
            access.value = self._stored(rest[1])
            return ZERO
        return self.opaque("pixel", call.type, _SCATTERED_DATA)

    def _note_pixel_read(self, call: Call, args: list[Term]) -> None:
        read = Access(call, self.here(), "read", ZERO, ONE, t.GLOBAL, self.state.barriers, {})
        if isinstance(args[0], tm.Address):
            read.region = args[0].region
        if has_sampler := call.arguments[1].type is t.SAMPLER:
            read.operation, read.value = "sample", args[1]
        type = call.arguments[1 + has_sampler].type
        if (scalar := type.scalar) and scalar.is_integer:
            lanes = operators.lanes(args[1 + has_sampler], type)[:3]
            read.operands = tuple(operators.exact(lane, scalar) for lane in lanes)
        self.trace.pixel_reads.append(read)

    def _atomic(self, call: Call) -> Term:
        operation = call.name.strip("_").split("_", 1)[1].removesuffix("_explicit")
        place, type = self._target(call.arguments[0])
        result = self.opaque(operation, call.type, _SCATTERED_DATA | tm.ATOMIC)
        operands = []
        for argument in call.arguments[1:]:
            # The `expected` of a compare-and-exchange, which is read and written.
            if isinstance(argument.type, t.Pointer):
                expected, held = self._target(argument)
                operands.append(self.read(expected, held, argument))
                self.write(expected, held, self.opaque("found", held, 0, result), argument)
                continue
            operands.append(self.value(argument))
            if isinstance(argument.type, t.Scalar) and argument.type.is_integer:
                # Adding 0xffffffff counts down.
                signed = t.SIGNED[argument.type.size]
                operands[-1] = operators.convert(operands[-1], argument.type, signed)
            if str(argument.type) == "memory_scope" and argument.value not in _DEVICE_SCOPES:
                self.cannot_model(argument, "an atomic operation of narrow scope")
        if place.space & t.PRIVATE:
            self.clobber(self.address(place), result)
            return result
        kind = "write" if operation == "init" else "atomic"
        access = self.access(call, kind, place, const(self.size(type)))
        access.operation, access.operands = operation.removeprefix("fetch_"), tuple(operands)
        access.value = operands[0] if kind == "write" else result
        return result

    # Synchronisation

    def _group_barrier(self, call: Call) -> Sync:
        flags = self.value(call.arguments[0])
        for scope in call.arguments[1:]:
            if scope.value not in (_WORK_GROUP_SCOPE, *_DEVICE_SCOPES):
                self.cannot_model(scope, "a barrier whose scope is narrower than the work-group")
        sync = self.sync(call, "barrier", {0: flags})
        sync.flags = flags
        return sync

    def _barrier(self, call: Call) -> None:
        sync = self._group_barrier(call)
        self.pass_barrier(sync, sync.flags)

    def pass_barrier(self, sync: Sync, flags: Term) -> None:
        sync.flags = flags
        passed = (LastBarrier(sync, self.counters, TRUE),)
        barriers = []
        for n, before in enumerate(self.state.barriers):
            fenced = al.truth(al.bitwise("&", flags, const(1 << n % FENCE_COUNT)))
            if sync.kind == "sub-group" and n < FENCE_COUNT:
                barriers.append(before)
            elif isinstance(fenced, Const):
                barriers.append(passed if fenced is TRUE else before)
            else:
                barriers.append(join_barriers([(fenced, passed), (al.negate(fenced), before)]))
        self.state.barriers = tuple(barriers)

    def _split_barrier(self, call: Call) -> None:
        """What stands between the two halves counts as both before and after the barrier."""
        sync, before = self._group_barrier(call), self.state.barriers
        arrival, self._arrival = self._arrival, None
        if call.name == _ARRIVE:
            passed = LastBarrier(sync, self.counters, TRUE)
            self.state.barriers = tuple((*last, passed) for last in before)
            self._arrival = sync
        elif arrival and arrival.at[:2] == sync.at[:2]:
            self.pass_barrier(arrival, al.bitwise("&", arrival.flags, sync.flags))
        else:
            self.cannot_model(call, "a split barrier whose halves are not in one block")
            self.pass_barrier(sync, sync.flags)

    def _copy(self, call: Call) -> Term:
        args = [self.value(argument) for argument in call.arguments]
        sync = self.sync(call, "copy", dict(enumerate(args)))
        sync.event = self.opaque("event", t.EVENT, 0) if args[-1] is ZERO else args[-1]
        count = operators.subscript(args[2], call.arguments[2].type)
        for position, kind in ((1, "read"), (0, "write")):
            place, element = self._target(call.arguments[position])
            size = self.size(element)
            stride = args[3] if len(args) == 5 and place.space != t.LOCAL else ONE
            length = al.scale(al.plus(al.mul(al.plus(count, -1), stride), 1), size)
            access = self.access(call, kind, place, length)
            access.copy = sync
            if stride is not ONE:
                access.operands = (al.scale(stride, size), const(size))
        self.state.in_flight = {**self.state.in_flight, sync: TRUE}
        return sync.event

    def _wait(self, call: Call) -> None:
        count, address = (self.value(argument) for argument in call.arguments)
        size = self.size(t.EVENT)
        events = [
            self.contents(self.pointee(al.plus(address, i * size), t.PRIVATE), t.EVENT)
            for i in range(min(count.value, 64) if isinstance(count, Const) else 1)
        ]
        self.sync(call, "wait", {0: count, 1: tm.make(tm.Lanes, tuple(events), (t.EVENT,))})
        known = {copy.event for copy in self.trace.syncs if isinstance(copy.event, tm.Opaque)}
        in_flight = self.state.in_flight
        left = {copy: flying for copy, flying in in_flight.items() if copy.event not in events}
        is_plain = isinstance(count, Const) and known >= {*events, *(copy.event for copy in left)}
        if left and not is_plain:
            self.cannot_model(call, "which copies this waits for")
            left = {}
        self.state.in_flight = {
            copy: flying for copy, flying in left.items() if flying is not FALSE
        }
