"""What the built-in functions do to memory, to other work-items and to indices."""

from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency import values
from clcheck.analysis.concurrency.expressions import Expressions
from clcheck.analysis.concurrency.flow import join_origins
from clcheck.analysis.concurrency.terms import FALSE, ONE, TRUE, ZERO, Term, const
from clcheck.analysis.concurrency.trace import IMAGE_ROW, Origin, Sync
from clcheck.semantics import types as t
from clcheck.semantics.tree import Call

_WITH_OUTPUT = frozenset(("fract", "frexp", "lgamma_r", "modf", "remquo", "sincos"))
_FENCES = frozenset(("mem_fence", "read_mem_fence", "write_mem_fence", "atomic_work_item_fence"))
_HARMLESS = ("printf", "prefetch", "get_fence", "get_image_", "__builtin_prefetch")
_ATOMICS = ("atomic_", "atom_", "__atomic_", "__sync_")
_INTEGER = frozenset(("min", "max", "clamp", "abs", "mul24", "mad24", "select", "abs_diff"))
_ANYWHERE = tm.ITEM | tm.GROUP


class Builtins(Expressions):
    def builtin(self, call: Call, wanted: bool) -> Term:
        name = call.name
        if name.startswith("get_") and (found := self._work_item(call)):
            return found
        if name.startswith(("vload", "vstore")):
            return self._vector_access(call)
        if name.startswith(("read_image", "write_image")):
            return self._image(call)
        if name.startswith(_ATOMICS) and name not in _FENCES:
            return self._atomic(call)
        if not wanted and self.slice and not self._is_special(call):
            for argument in call.arguments:
                self.effects(argument)
            return ZERO
        args = [self.value(argument) for argument in call.arguments]
        if name in ("barrier", "work_group_barrier", "sub_group_barrier"):
            self._barrier(call, args[0])
        elif name in _FENCES:
            self._sync(call, "fence", {}).flags = args[0]
        elif name in ("async_work_group_copy", "async_work_group_strided_copy"):
            return self._copy(call, args)
        elif name == "wait_group_events":
            self._wait(call, args)
        elif name in ("to_global", "to_local", "to_private"):
            return tm.ite(tm.truth(self.opaque(name, t.BOOL, tm.MURKY, args[0])), args[0], ZERO)
        elif name in _WITH_OUTPUT and isinstance(out := call.arguments[-1].type, t.Pointer):
            second = values.call(name + " output", out.target, *args[:-1])
            self.write(self.pointee(args[-1], out.place), out.target, second, call)
            return values.call(name, call.type, *args[:-1])
        elif name == "__builtin_expect":
            return args[0]
        elif not name.startswith(_HARMLESS) and self._is_special(call):
            return self._special(call, args)
        return self._pure(call, args)

    @staticmethod
    def _is_special(call: Call) -> bool:
        """Whether it may be more than a function of its arguments' values."""
        return (
            not call.arguments
            or call.type is t.VOID
            or "_group_" in call.name
            or any(not (t.scalar_of(a.type) or a.type is t.SAMPLER) for a in call.arguments)
        )

    def _special(self, call: Call, args: list[Term]) -> Term:
        name = call.name
        if any(not t.scalar_of(a.type) for a in call.arguments) or call.type is t.VOID:
            self.cannot_model(call, f"`{name}`")
            for argument in args:
                if argument.mask & tm.OBJECT:
                    self.clobber(argument, self.unknown(t.INT))
        elif name.startswith("work_group_"):
            ids = dict(enumerate(args[1:], 1)) if "broadcast" in name else {}
            self._sync(call, "collective", ids)
            if "scan" not in name:
                return self.opaque(name, call.type, tm.GROUP | tm.MURKY)
        elif name.startswith(("sub_group_reduce", "sub_group_scan", "sub_group_a")):
            self._sync(call, "sub-group", {})
        elif name == "sub_group_broadcast":
            self._sync(call, "sub-group", {1: args[1]})
        return self.unknown(call.type)

    def _work_item(self, call: Call) -> Term | None:
        grid = self.trace.grid
        if not call.arguments:
            return grid.ask(call.name, 0)
        if (d := call.arguments[0].value) is not None:
            return grid.ask(call.name, d)
        result = grid.ask(call.name, 3) if call.arguments[0].type.is_integer else None
        if result is not None:
            dimension = self.value(call.arguments[0])
            for d in (2, 1, 0):
                answer = grid.ask(call.name, d) or ZERO
                result = tm.ite(tm.equal(dimension, const(d)), answer, result)
        return result

    def _pure(self, call: Call, args: list[Term]) -> Term:
        name, result = call.name, call.type
        given = call.arguments[0].type if call.arguments else result
        if name.startswith("as_") and args:
            return values.reinterpret(args[0], given, result)
        scalar, element = t.scalar_of(given), t.scalar_of(result)
        if not scalar or not element:
            return values.call(name, result, *args)
        if name.startswith("convert_") and "_sat" not in name:
            if "_rt" not in name or (scalar.is_integer and element.is_integer):
                return values.convert(args[0], given, result)
        if name in ("any", "all") and scalar.is_integer:
            lanes = values.lanes(args[0], given) if isinstance(given, t.Vector) else args
            signs = [tm.less(values.exact(lane, scalar), ZERO) for lane in lanes]
            return (tm.either if name == "any" else tm.both)(*signs)
        if name not in _INTEGER or not scalar.is_integer:
            return values.call(name, result, *args)
        length = result.length if isinstance(result, t.Vector) else 1
        columns = []
        for arg, written in zip(args, call.arguments, strict=True):
            type = written.type
            lanes = values.lanes(arg, type) if isinstance(type, t.Vector) else [arg] * length
            if not name.endswith("24"):
                lanes = [values.exact(lane, t.scalar_of(type) or type) for lane in lanes]
            columns.append(lanes)
        if not isinstance(result, t.Vector):
            return _integer_function(name, *[column[0] for column in columns])
        if name == "select":
            return values.call(name, result, *args)
        rows = zip(*columns, strict=True)
        return values.vector([_integer_function(name, *row) for row in rows], result)

    # Memory

    def _vector_access(self, call: Call) -> Term:
        name, arguments = call.name, call.arguments
        storing = name.startswith("vstore")
        pointer = arguments[-1].type
        assert isinstance(pointer, t.Pointer)
        type = arguments[0].type if storing else call.type
        length = type.length if isinstance(type, t.Vector) else 1
        value = self.effects(arguments[0]) if storing else None
        stride = 4 if length == 3 and "a_half" in name else length
        size = self.size(pointer.target)
        index = self.index(arguments[-2])
        address = tm.add(self.value(arguments[-1]), index, stride * size)
        place = self.pointee(address, pointer.place)
        held = t.array(pointer.target, length) if length == 3 or "half" in name else type
        if storing:
            if value is not None and "half" in name:
                value = values.call(name, held, value)
            self.write(place, held, value, call)
            return ZERO
        value = self.read(place, held, call)
        return values.call(name, type, value) if "half" in name else value

    def _image(self, call: Call) -> Term:
        image, *rest = call.arguments
        writing = call.name.startswith("write")
        base = self.value(image)
        if not isinstance(image.type, t.Image) or image.type.access == "read_only":
            args = [self.value(argument) for argument in rest]
            return self.opaque("pixel", call.type, tm.DATA | tm.SCATTERED, base, *args)
        if len(rest) != 1 + writing:
            self.cannot_model(call, f"this form of `{call.name}`")
            for argument in rest:
                self.effects(argument)
            return self.unknown(call.type)
        where = self.value(rest[0])
        type = rest[0].type
        coordinates = values.lanes(where, type)[:3] if isinstance(type, t.Vector) else [where]
        value = self.effects(rest[1]) if writing else None
        rows = [(tm.unwrap(x), IMAGE_ROW**d) for d, x in enumerate(coordinates)]
        address = tm.combine(0, [(base, 1), *rows])
        access = self.access(call, "write" if writing else "read", address, ONE, t.GLOBAL)
        access.value, access.operands = value, tuple(x for x, _ in rows)
        return self.opaque("pixel", call.type, _ANYWHERE | tm.DATA | tm.SCATTERED)

    def _atomic(self, call: Call) -> Term:
        operation = call.name.strip("_").split("_", 1)[1].removesuffix("_explicit")
        address, *operands = [self.value(argument) for argument in call.arguments]
        pointer = call.arguments[0].type
        if not isinstance(pointer, t.Pointer):
            self.cannot_model(call, f"`{call.name}`")
            return self.unknown(call.type)
        result = self.opaque(operation, call.type, _ANYWHERE | tm.DATA | tm.SCATTERED | tm.ATOMIC)
        for i, argument in enumerate(call.arguments[1:]):
            if isinstance(argument.type, t.Pointer):  # where the expected value is, and is put
                target = argument.type.target
                expected = self.pointee(operands[i], argument.type.place)
                operands[i] = self.read(expected, target, argument)
                self.write(expected, target, self.opaque("found", target, 0, result), argument)
            elif str(argument.type) == "memory_scope" and argument.value not in (2, 3):
                self.cannot_model(argument, "an atomic operation of narrow scope")
        place = self.pointee(address, pointer.place)
        if place.space & t.PRIVATE:
            self.clobber(address, result)
            return result
        kind = "write" if operation == "init" else "atomic"
        access = self.access(call, kind, address, const(self.size(pointer.target)), place.space)
        access.operation, access.operands = operation.removeprefix("fetch_"), tuple(operands)
        access.value = operands[0] if kind == "write" else result
        return result

    # Synchronisation

    def _sync(self, call: Call, kind: str, uniform: dict[int, Term]) -> Sync:
        sync = Sync(call, self.here(), kind, uniform)
        if not self.state.dead:
            self.trace.syncs.append(sync)
        return sync

    def _barrier(self, call: Call, flags: Term) -> None:
        whole = call.name != "sub_group_barrier"
        sync = self._sync(call, "barrier" if whole else "sub-group", {0: flags} if whole else {})
        sync.flags = flags
        if not whole:
            self.cannot_model(call, "a barrier of a sub-group")
        passed = (Origin(sync, self.counters, TRUE),)
        origins = []
        for fence, before in enumerate(self.state.origins):
            fenced = tm.truth(tm.bitwise("&", flags, const(1 << fence)))
            if fenced.op == "const":
                origins.append(passed if fenced is TRUE else before)
            else:
                origins.append(join_origins([(fenced, passed), (tm.negate(fenced), before)]))
        self.state.origins = tuple(origins)

    def _copy(self, call: Call, args: list[Term]) -> Term:
        sync = self._sync(call, "copy", dict(enumerate(args)))
        given = args[-1]
        fresh = self.opaque("event", t.EVENT, 0)
        sync.event = fresh if given is ZERO else given
        count = values.subscript(args[2], call.arguments[2].type)
        for position, kind in ((1, "read"), (0, "write")):
            pointer = call.arguments[position].type
            assert isinstance(pointer, t.Pointer)
            size = self.size(pointer.target)
            stride = args[3] if len(args) == 5 and pointer.space != t.LOCAL else ONE
            length = tm.scale(tm.plus(tm.mul(tm.plus(count, -1), stride), 1), size)
            access = self.access(call, kind, args[position], length, pointer.space)
            access.copy = sync
            if stride is not ONE:
                access.operands = (tm.scale(stride, size), const(size))
        self.state.in_flight = {**self.state.in_flight, sync: TRUE}
        return sync.event

    def _wait(self, call: Call, args: list[Term]) -> None:
        count, address = args
        size = self.size(t.EVENT)
        events = [
            self.read(self.pointee(tm.plus(address, i * size), t.PRIVATE), t.EVENT, call)
            for i in range(min(count.data, 64) if count.op == "const" else 1)
        ]
        self._sync(call, "wait", {0: count, 1: tm.make("lanes", tuple(events), t.EVENT)})
        known = {copy.event for copy in self.trace.syncs if copy.event.op == "opaque"}
        in_flight = self.state.in_flight
        left = {copy: flying for copy, flying in in_flight.items() if copy.event not in events}
        if left and (count.op != "const" or not known >= {*events, *(c.event for c in left)}):
            self.cannot_model(call, "which copies this waits for")
            left = {}
        self.state.in_flight = {
            copy: flying for copy, flying in left.items() if flying is not FALSE
        }


def _integer_function(name: str, a: Term, b: Term = ZERO, c: Term = ZERO) -> Term:
    if name in ("min", "max"):
        return tm.extreme(name, a, b)
    if name == "clamp":
        return tm.extreme("min", tm.extreme("max", a, b), c)
    if name == "select":
        return tm.ite(tm.truth(c), b, a)
    if name.startswith("abs"):
        return tm.extreme("max", tm.sub(a, b), tm.sub(b, a))
    return tm.add(tm.mul(a, b), c)
