"""A walk through a function that picks out the reads which may come before any write.

It follows a variable only until all of it is written, and skips what lies between such stretches.
Whatever it cannot follow counts as a write of everything. A helper is walked once for each pointer
parameter, and the result is replayed at its calls.
"""

from clcheck.analysis.reachability import is_exhaustive
from clcheck.analysis.values.contents import (
    EVERYTHING,
    Contents,
    Spot,
    Sure,
    Suspect,
    Touch,
    filled,
    is_shared,
    meet,
    stretch,
    union,
)
from clcheck.analysis.values.flow import changes_in
from clcheck.analysis.values.frames import Frame
from clcheck.analysis.values.sites import starts_unwritten
from clcheck.analysis.values.transfers import transfers
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.semantics.layout import offset_of, size_of
from clcheck.semantics.unit import Unit

MOST_KEPT = 24  # suspects or writes, for one variable
_LVALUES = frozenset((n.Name, n.Index, n.Member, n.Deref, n.Swizzle))


def follow_variables(frame: Frame) -> list[Contents]:
    """What becomes of each of a function's variables that starts with no value."""
    function = frame.function
    walk = _Walk(frame.world.unit, function, frame)
    for parameter in function.parameters:
        if frame.world.launch and starts_unwritten(parameter, function):
            if not any(function.prototype.key in it.callees for it in frame.world.unit.kernels):
                walk.follow(parameter)
    walk.statement(function.body)
    return walk.finish()


def _effect(unit: Unit, function: n.Function, position: int) -> Contents | None:
    """What a helper does with a parameter; None if that is not known."""
    facts, key = unit.facts(function), (Contents, position)
    if key not in facts:
        facts[key] = None
        walk = _Walk(unit, function, None)
        if not function.broken and (contents := walk.follow(function.parameters[position])):
            walk.statement(function.body)
            walk.finish()
            facts[key] = contents
    found: Contents | None = facts[key]
    return found


class _Walk:
    """`frame` is None in a helper that is walked for the sake of its callers."""

    def __init__(self, unit: Unit, function: n.Function, frame: Frame | None) -> None:
        self.unit = unit
        self.function = function
        self.frame = frame
        self.bits = unit.dialect.address_bits
        self.followed: list[Contents] = []
        self.live: dict[n.Symbol, Contents] = {}
        self.pointers: dict[n.Symbol, Spot] = {}
        self.sure: Sure | None = {}  # None where nothing leads
        self.depth = 0
        self.loops: list[n.Loop] = []
        self.breaks: list[list[Sure | None]] = []
        self.switches: list[Sure | None] = []
        self.returns: list[Sure | None] = []

    def follow(self, parameter: n.Variable) -> Contents | None:
        """Follow what a parameter points to, or the value that it is."""
        if type(parameter.type) is not t.Pointer:
            return self._follow(parameter, filled(parameter.type, self.bits))
        if not self._is_fixed(parameter):
            return None
        contents = self._follow(parameter, EVERYTHING)
        self.pointers[parameter] = Spot(contents, 0, EVERYTHING)
        return contents

    def _follow(self, variable: n.Variable, full: int) -> Contents:
        contents = self.live[variable] = Contents(variable, full, self.depth, len(self.loops))
        self.followed.append(contents)
        return contents

    def _is_fixed(self, pointer: n.Variable) -> bool:
        changes = changes_in(self.function)
        return pointer not in changes.variables and pointer not in changes.escaped

    def finish(self) -> list[Contents]:
        end = meet(self.sure, *self.returns) or {}
        for contents in self.followed:
            contents.sure = end.get(contents, 0)
            # Only a loop that writes the variable can give it a value for a later round.
            for at, suspect in enumerate(contents.suspects):
                loops = tuple([loop for loop in suspect.loops if loop in contents.rewritten])
                contents.suspects[at] = suspect._replace(loops=loops)
        return self.followed

    # Statements

    def statement(self, node: n.Node) -> None:
        if isinstance(node, n.Expr):
            if self.live:
                self._evaluate(node)
        elif not self.live and self.frame is None:
            return
        elif type(node) is n.Block:
            before = len(self.followed)
            for statement in node.statements:
                self.statement(statement)
            for contents in self.followed[before:]:
                self.live.pop(contents.variable, None)
        elif type(node) is n.Declaration:
            for symbol in node.symbols:
                if type(symbol) is n.Variable:
                    self._declare(symbol)
        elif type(node) is n.If:
            self.statement(node.condition)
            self._either(node.then, node.otherwise)
        elif type(node) is n.Loop:
            self._loop(node)
        elif type(node) is n.Switch:
            self._switch(node)
        elif type(node) is n.Case:
            self.sure = meet(self.sure, *self.switches[-1:])
        elif isinstance(node, n.Label | n.Asm | n.Goto):
            self._give_up()
        else:
            if type(node) is n.Return:
                if node.result:
                    self.statement(node.result)
                self.returns.append(self.sure)
            elif type(node) is n.Break and self.breaks:
                self.breaks[-1].append(self.sure)
            self.sure = None

    def _give_up(self) -> None:
        for contents in list(self.live.values()):
            self._assume(contents, EVERYTHING)
        self.sure = {}

    def _declare(self, variable: n.Variable) -> None:
        if variable.init is None:
            if self.frame and variable.uses and starts_unwritten(variable, self.function):
                if t.innermost(variable.type) not in (t.UNKNOWN, t.EVENT, t.CLK_EVENT):
                    self._follow(variable, filled(variable.type, self.bits))
        elif self.live and type(variable.type) is t.Pointer and self._is_fixed(variable):
            if spot := self._pointer(variable.init):
                self.pointers[variable] = spot
        elif self.live:
            self._evaluate(variable.init)

    def _either(self, first: n.Node, second: n.Node | None) -> None:
        start = self.sure
        self.depth += 1
        self.sure = meet(start)
        self.statement(first)
        end, self.sure = self.sure, start
        if second:
            self.statement(second)
        self.depth -= 1
        self._arrive(end, self.sure)

    def _arrive(self, *ways: Sure | None) -> None:
        self.sure = meet(*ways)
        for contents in list(self.sure or ()):
            self._retire(contents)

    def _loop(self, node: n.Loop) -> None:
        if node.init:
            self.statement(node.init)
        start = meet(self.sure)
        self.loops.append(node)
        self.breaks.append([])
        self.depth += 1
        first = node.kind != "do"
        if node.condition and first:
            self.statement(node.condition)
        self.statement(node.body)
        if node.step or not first:
            self.sure = self.sure if self.sure is not None else meet(start)  # by a `continue`
            self.statement(node.step or node.condition or node.body)
        self.depth -= 1
        self.breaks.pop()
        self.loops.pop()
        self.sure = start
        # A loop is taken to run, and to do all that it can.
        for contents in list(self.live.values()):
            while contents.partial and _is_in(contents.partial[-1], node):
                self._assume(contents, contents.partial.pop().mask)

    def _switch(self, node: n.Switch) -> None:
        self.statement(node.selector)
        start = self.sure
        self.switches.append(start)
        self.breaks.append([] if is_exhaustive(node) else [start])
        self.depth += 1
        self.sure = None
        self.statement(node.body)
        self.depth -= 1
        self.switches.pop()
        self._arrive(self.sure, *self.breaks.pop())

    # Expressions

    def _evaluate(self, node: n.Expr) -> None:
        kind = type(node)
        if node.value is not None or self._is_elsewhere(node):
            return
        if type(node.type) is t.Pointer and kind is not n.Assign:
            if spot := self._pointer(node):
                self._assume(spot.contents, EVERYTHING)
        elif kind in _LVALUES:
            if spot := self._lvalue(node):
                self._read(spot.contents, self._touch(node, spot))
        else:
            self._operate(node)

    def _is_elsewhere(self, node: n.Expr) -> bool:
        """Whether this is a name, or `name[3]`, that is not followed. Most operands are."""
        if type(node) is n.Index and node.index.value is not None:
            node = node.base
        if type(node) is not n.Name:
            return False
        return node.symbol not in self.live and node.symbol not in self.pointers

    def _operate(self, node: n.Expr) -> None:
        if type(node) is n.Assign or type(node) is n.Increment:
            self._assign(node)
        elif type(node) is n.Call:
            self._call(node)
        elif type(node) is n.Binary and node.op in ("&&", "||"):
            self._evaluate(node.left)
            self._either(node.right, None)
        elif type(node) is n.Conditional:
            self._evaluate(node.condition)
            self._either(node.then, node.otherwise)
        elif type(node) is n.Unknown or type(node) is n.BlockLiteral:
            for part in node.walk():
                if type(part) is n.Name and (spot := self._pointer(part) or self._lvalue(part)):
                    self._assume(spot.contents, EVERYTHING)
        elif not (type(node) is n.Cast and node.type is t.VOID and type(node.operand) is n.Name):
            for child in node.children():
                self.statement(child)

    def _assign(self, node: n.Assign | n.Increment) -> None:
        if isinstance(node, n.Assign):
            source, shared = node.source, node.target.place & t.GLOBAL
            if shared and type(source) in _LVALUES and type(source.type) is t.Struct:
                if spot := self._lvalue(source):
                    self._read(spot.contents, self._touch(source, spot, arrays=False), False)
            else:
                for part in _new_parts(node):
                    self._evaluate(part)
        if spot := self._lvalue(node.target):
            touch = self._touch(node.target, spot)
            if node.op == "=":
                self._write(spot.contents, touch)
            else:  # an update gives no value to what had none
                self._read(spot.contents, touch)

    def _touch(self, node: n.Expr, spot: Spot, arrays: bool = True) -> Touch:
        if spot.start is None:
            return Touch(node, spot.extent, False)
        if spot.lanes is None:
            mask = filled(node.type, self.bits, arrays)
        else:
            scalar = t.scalar_of(node.type)
            size = scalar.size if scalar else 0
            mask = sum([stretch(lane * size, size) for lane in set(spot.lanes)])
        if mask < 0:
            return Touch(node, spot.extent, False)
        return Touch(node, mask << spot.start, True)

    def _lvalue(self, node: n.Expr) -> Spot | None:
        """Where an lvalue is, if it is followed. All else in it is evaluated."""
        if type(node) is n.Name:
            contents = self.live.get(node.symbol)
            if contents is None or node.symbol in self.pointers:
                return None
            return Spot(contents, 0, contents.full)
        if type(node) is n.Index:
            self._evaluate(node.index)
            if type(node.base.type) is t.Pointer:
                return self._moved(self._pointer(node.base), node.index.value, node.type)
            return self._moved(self._array(node.base), node.index.value, node.type)
        if type(node) is n.Member:
            spot, of = self._lvalue(node.base), node.base.type
            offset = offset_of(of, node.field, self.bits) if spot and type(of) is t.Struct else None
            return self._moved(spot, offset, t.CHAR)
        if type(node) is n.Swizzle:
            spot = self._lvalue(node.base)
            if spot and spot.lanes:
                below = spot.lanes
                return spot._replace(
                    lanes=tuple([below[min(i, len(below) - 1)] for i in node.lanes])
                )
            return spot and spot._replace(lanes=node.lanes)
        if type(node) is n.Deref:
            return self._pointer(node.pointer)
        self._evaluate(node)
        return None

    def _array(self, node: n.Expr) -> Spot | None:
        spot = self._lvalue(node)
        if spot and spot.lanes:
            return Spot(spot.contents, None, spot.extent)
        if spot and spot.offset is not None and type(node) is n.Member:
            size = size_of(node.type, self.bits)
            return spot._replace(extent=stretch(spot.offset, size if size else None))
        return spot

    def _moved(self, spot: Spot | None, count: int | None, element: t.Type) -> Spot | None:
        if spot is None or count == 0:
            return spot
        size = size_of(element, self.bits)
        known = spot.offset is not None and count is not None and size
        offset = (spot.offset or 0) + (count or 0) * (size or 0) if known else None
        return Spot(spot.contents, offset, spot.extent)

    def _pointer(self, node: n.Expr) -> Spot | None:
        """What a pointer points to, if that is followed. All else in it is evaluated."""
        if type(node) is n.Name and node.symbol in self.pointers:
            spot = self.pointers[node.symbol]
            return spot if spot.contents.variable in self.live else None
        if type(node.type) is not t.Pointer:
            return None
        if type(node) is n.AddressOf:
            found = self._lvalue(node.operand)
            return found and Spot(found.contents, found.offset, found.extent)
        if type(node) is n.Cast and type(node.operand.type) is t.Array:
            return self._array(node.operand)
        if type(node) is n.Cast and type(node.operand.type) is t.Pointer:
            return self._pointer(node.operand)
        if type(node) is n.Binary and node.op in ("+", "-"):
            self._evaluate(node.right)
            count = node.right.value and node.right.value * (1 if node.op == "+" else -1)
            return self._moved(self._pointer(node.left), count, node.type.target)
        if type(node) not in _LVALUES:
            self._operate(node)
        elif held := self._lvalue(node):
            self._read(held.contents, self._touch(node, held))
        return None

    def _call(self, call: n.Call) -> None:
        callee = self.unit.definition(call)
        if callee and len(callee.parameters) != len(call.arguments):
            callee = None
        spots = {}
        for position, argument in enumerate(call.arguments):
            if type(argument.type) is t.Pointer:
                if (spot := self._pointer(argument)) and self._has_gaps(spot):
                    spots[position] = spot
            elif callee and type(argument) in _LVALUES:
                self._pass(call, callee, position)
            else:
                self._evaluate(argument)
        if callee:
            effects = [(spot, _effect(self.unit, callee, at)) for at, spot in spots.items()]
            # Given twice, a variable may be written through one pointer and read through the other.
            shared = len({spot.contents for spot in spots.values()}) < len(spots)
            for spot, effect in effects:
                if effect is None:
                    self._assume(spot.contents, EVERYTHING)
                    continue
                if not shared:
                    self._replay_reads(call, spot, effect)
                self._replay_writes(call, spot, effect)
        else:
            for position, spot in spots.items():
                self._builtin(call, call.arguments[position], spot)

    def _pass(self, call: n.Call, callee: n.Function, position: int) -> None:
        """An argument counts as read only if the helper looks at it."""
        argument = call.arguments[position]
        spot = self._lvalue(argument)
        effect = spot and self._has_gaps(spot) and _effect(self.unit, callee, position)
        if spot and effect and effect.suspects:
            if type(argument.type) is not t.Struct:
                self._read(spot.contents, self._touch(argument, spot))
            elif spot.start is not None:
                self._replay_reads(call, spot, effect, only_exact=True)

    def _has_gaps(self, spot: Spot) -> bool:
        contents = spot.contents
        written = contents.assumed | (self.sure or {}).get(contents, 0)
        return bool(spot.extent & contents.full & ~written or contents.loose)

    def _builtin(self, call: n.Call, pointer: n.Expr, spot: Spot) -> None:
        known = [it for it in transfers(call) if it.pointer is pointer and call.callee is None]
        if not known:
            self._assume(spot.contents, EVERYTHING)
        for transfer in known:
            touch = Touch(call, spot.extent, False, transfer)
            count = transfer.length if isinstance(transfer.length, int) else transfer.length.value
            skipped = transfer.offset.value if transfer.offset else 0
            at = self._moved(spot, skipped and skipped * transfer.step, transfer.element)
            size = size_of(transfer.element, self.bits)
            if at and at.offset is not None and count and size:
                if (mask := stretch(at.offset, count * size)) > 0:
                    touch = Touch(call, mask, True, transfer)
            if transfer.reads:
                self._read(spot.contents, touch)
            else:
                self._write(spot.contents, touch)

    def _replay_reads(
        self, call: n.Call, spot: Spot, effect: Contents, only_exact: bool = False
    ) -> None:
        for suspect in effect.suspects:
            if suspect.read.exact or not only_exact:
                read = suspect.read.inside(call, spot.start, spot.extent)
                written = spot.placed(suspect.written | union(suspect.unless))
                spot.contents.rewritten.update(suspect.loops)
                self._read(spot.contents, read, suspect.copied, written, suspect.loops)

    def _replay_writes(self, call: n.Call, spot: Spot, effect: Contents) -> None:
        contents = spot.contents
        for write in effect.loose:
            self._write(contents, write.inside(call, spot.start, spot.extent))
        if effect.sure and spot.start is not None:
            self._write(contents, Touch(call, spot.placed(effect.sure), True))
        elif effect.sure:
            self._assume(contents, spot.extent)
        for write in effect.partial:
            if write.mask & ~effect.sure:
                self._write(contents, write.inside(call, spot.start, spot.extent), sure=False)
        self._assume(contents, spot.placed(effect.assumed & ~union(effect.loose)))

    # Reads and writes

    def _read(
        self,
        contents: Contents,
        read: Touch,
        copied: bool | None = None,
        written: int = 0,
        loops: tuple[n.Loop, ...] = (),
    ) -> None:
        if self.sure is None or len(contents.suspects) >= MOST_KEPT:
            return
        written |= contents.assumed | self.sure.get(contents, 0)
        if read.mask & contents.full & ~written:
            unless = tuple([write for write in contents.partial if write.mask & read.mask])
            loops = (*self.loops[contents.loops :], *loops)
            if copied is None:
                copied = type(read.node.type) is t.Struct
            contents.suspects.append(Suspect(read, written, unless, loops, copied))

    def _write(self, contents: Contents, write: Touch, sure: bool = True) -> None:
        if self.sure is None:
            return
        if not write.exact:
            if self.frame:
                self._assume(contents, write.reach(self.frame, contents.variable))
            elif len(contents.loose) < MOST_KEPT:
                contents.rewritten.update(self.loops)
                contents.loose.append(write)
                contents.assumed |= write.mask
            else:
                contents.loose.clear()
                self._assume(contents, EVERYTHING)
        elif is_shared(contents.variable) or len(contents.partial) > 8 * MOST_KEPT:
            self._assume(contents, write.mask)  # one work-item's branch writes for all
        else:
            contents.rewritten.update(self.loops)
            if self.depth > contents.depth or self.returns or not sure:
                contents.partial.append(write)
            if sure:
                self.sure[contents] = self.sure.get(contents, 0) | write.mask
                self._retire(contents)

    def _assume(self, contents: Contents, mask: int) -> None:
        if mask:
            contents.rewritten.update(self.loops)
            contents.assumed |= mask
            contents.loose = [write for write in contents.loose if not write.mask & mask]
            self._retire(contents)

    def _retire(self, contents: Contents) -> None:
        """Stop following what is all written."""
        written = contents.assumed
        if self.sure and self.depth <= contents.depth:
            written |= self.sure.get(contents, 0)
        if not contents.full & ~written and not contents.loose:
            self.live.pop(contents.variable, None)
            if self.sure and self.frame:
                self.sure.pop(contents, None)
                contents.assumed = EVERYTHING


def _new_parts(assignment: n.Assign) -> list[n.Expr]:
    """Its source, less the way in which `r = select(r, x, c)` only keeps what `r` has."""
    source, target = assignment.source, assignment.target
    if type(source) is n.Call and source.name in ("select", "bitselect") and type(target) is n.Name:
        ways, test = source.arguments[:2], source.arguments[2:]
        return test + [it for it in ways if getattr(it, "symbol", None) is not target.symbol]
    return [source]


def _is_in(write: Touch, loop: n.Loop) -> bool:
    return loop.start <= (write.calls[0] if write.calls else write.node).start
