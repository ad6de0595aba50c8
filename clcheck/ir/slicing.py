"""The part of a function that decides where and when memory is accessed.

Most of a kernel only computes the values that it stores. `lint` runs a slice without that, which
settles nearly every kernel; a race that still seems possible is looked for again in a full run. So
a slice may leave out too much, and each value that it leaves out is marked as SKIPPED.
"""

from clcheck.ir import instructions as ir
from clcheck.ir.builtins import SYNCHRONIZING, Effect, written_arguments
from clcheck.ir.instructions import Instruction, Location, Watch
from clcheck.ir.locations import location_of, operands_of
from clcheck.ir.lowering import lower
from clcheck.ir.outline import LIGHT, may_lead_to_private, origins, outline
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.semantics.tree import Expr, Function, Node, Variable
from clcheck.semantics.unit import Unit

# What a value is needed for, in rising importance: only to find where pointers lead, as an operand
# of floating-point arithmetic, in a branch condition, or in an index. A more important value is
# traced back through more assignments.
POINTERS, BEHIND_FLOATS, CONDITION, INDEX = range(4)
# A variable with more assignments than this is usually the state of a hash or a cipher. Its value
# would be costly to follow, and would bound no index.
_MOST_WRITES = {POINTERS: 0, BEHIND_FLOATS: 8, CONDITION: 8, INDEX: 48}
# With more indexed loads, as a cipher's S-boxes have, their indices are not followed.
_MOST_LOOKUPS = 100


class Slice:
    """A backward slice of one function, from its accesses, barriers and watched operations.

    `outputs` are the pointer parameters that point to a variable whose value the caller needs.
    """

    def __init__(
        self,
        unit: Unit,
        function: Function,
        watches: tuple[Watch, ...],
        result: int | None,
        outputs: frozenset[Variable],
    ) -> None:
        self.body = lower(function, unit.dialect.address_bits, watches)
        self.kept: set[Instruction] = set()  # the instructions to run, with their enclosing ones
        self.valued: dict[Instruction, int] = {}  # of those, the ones whose value is worked out
        self.followed: dict[Variable | Expr, int] = {}
        self.callees: dict[Instruction, Slice] = {}
        self.inlined: set[Instruction] = set()
        self._unit, self._watches = unit, watches
        self._writes: dict[object, list[Instruction]] = {}
        self._pointee_writes: dict[Variable, list[Instruction]] = {}
        self._origins: dict[object, list[Variable]] = {}
        # For each helper that takes only numbers, the positions of the parameters in its slice.
        self._plain: dict[object, list[int] | None] = {}
        self._pointees: dict[Variable, int] = {}
        self._pending: list[tuple[Node, int]] = []
        self._keep_events()
        self.has_events = bool(self.kept)
        if result is not None:
            self._follow(self.body.result, result)
        for output in outputs:
            self._follow_pointee(output, INDEX)
        self._settle()
        del self._unit  # a slice outlives the program that it was first made for

    def _keep_events(self) -> None:
        instructions = self.body.instructions
        loads = [it.location for it in instructions if type(it) is ir.Load]
        declared = {it.variable for it in instructions if type(it) is ir.Declare}
        checked = declared & (self.body.exposed | {location.start for location in loads})
        calls: dict[object, set[object]] = {}
        lookups = sum([bool(location.subscripts) for location in loads])
        for it in instructions:
            if type(it) is ir.Set:
                self._writes.setdefault(it.target, []).append(it)
            elif type(it) is ir.Store:
                self._note_write(
                    it, it.location.start, it.location.through_pointer, it.location.node
                )
            elif type(it) is ir.Call or type(it) is ir.Builtin:
                given = it.call.arguments if type(it) is ir.Call else written_arguments(it.call)
                for argument in given:
                    if type(argument.type) is t.Pointer and not argument.type.place & t.CONST:
                        self._note_write(it, argument, True, argument)
        for it in instructions:
            if type(it) is ir.Set:
                if it.target in checked:
                    self._keep(it)
            elif (type(it) is ir.Load or type(it) is ir.Store) and it.is_repeat:
                continue
            elif type(it) is ir.Load:
                self._keep_access(it, it.location, INDEX if lookups <= _MOST_LOOKUPS else POINTERS)
            elif type(it) is ir.Store:
                start = it.location.start
                is_own = isinstance(start, Variable) and start.place & t.PRIVATE
                if not is_own or it.location.subscripts or start in checked:
                    self._keep_access(it, it.location, INDEX)
            elif type(it) is ir.Call:
                if not self._repeats_call(it, calls):
                    self._call(it)
            elif type(it) is ir.Builtin:
                self._builtin(it)
            elif type(it) is ir.Observe:
                self._keep(it)
                self._pending += [(operand, CONDITION) for operand in it.operands]
            elif type(it) is ir.Havoc:
                self._keep(it)
                self._pending += [(expr, POINTERS) for expr in it.changed]
            elif type(it) is ir.Declare and it.variable in checked:
                self._keep(it)

    def _repeats_call(self, it: ir.Call, calls: dict[object, set[object]]) -> bool:
        """Whether this block has already called the helper with the same constants.

        A hash calls `rotl(x, 7)` in each round, and checking one such call is enough.
        """
        call = it.call
        if call.callee not in self._plain:
            callee = self._unit.definition(call)
            below = callee and slice_of(self._unit, callee, self._watches)
            self._plain[call.callee] = None
            if callee and below and not outline(self._unit, callee).touches:
                if all(parameter.type.scalar for parameter in callee.parameters):
                    followed = [parameter in below.followed for parameter in callee.parameters]
                    self._plain[call.callee] = [at for at, is_so in enumerate(followed) if is_so]
        positions = self._plain[call.callee]
        if positions is None or (positions and positions[-1] >= len(call.arguments)):
            return False
        constants = tuple([call.arguments[at].value for at in positions])
        seen = calls.setdefault((call.callee, it.parent), set())
        is_repeat = constants in seen and None not in constants
        seen.add(constants)
        return is_repeat

    def _note_write(
        self, write: Instruction, start: Variable | Expr, through_pointer: bool, node: Expr
    ) -> None:
        if not through_pointer:
            self._writes.setdefault(start, []).append(write)
        elif may_lead_to_private(start.type):
            key = start.symbol if type(start) is tree.Name else node
            if key not in self._origins:
                self._origins[key] = origins(self.body.function, node)
            for root in self._origins[key]:
                writes = self._pointee_writes if type(root.type) is t.Pointer else self._writes
                writes.setdefault(root, []).append(write)

    def _keep_access(self, access: Instruction, location: Location, purpose: int) -> None:
        if access.parent in self.kept:
            self.kept.add(access)
        else:
            self._keep(access)
        if location.subscripts or location.unknown_part:
            self._pending += [(operand, purpose) for operand in operands_of(location)]
        elif location.through_pointer:
            self._pending.append((location.start, purpose))

    def _builtin(self, it: ir.Builtin) -> None:
        arguments, effect = it.call.arguments, it.effect
        if effect is Effect.IMAGE_READ:
            if getattr(arguments[0].type, "access", "read_only") == "read_only":
                return
        elif effect in (Effect.IMAGE_WRITE, Effect.VECTOR_STORE):
            arguments = arguments[:2] if effect is Effect.IMAGE_WRITE else arguments[1:]
        elif effect is Effect.BLOCK_STORE:
            arguments = arguments[:1]
        elif effect in (Effect.COLLECTIVE, Effect.SUB_GROUP):
            arguments = arguments[1:]
        elif effect not in SYNCHRONIZING and effect is not Effect.VECTOR_LOAD:
            arguments = [argument for argument in arguments if not argument.type.scalar]
        self._keep(it)
        self._pending += [(argument, INDEX) for argument in arguments]

    def _call(self, it: ir.Call) -> None:
        arguments, callee = it.call.arguments, self._unit.definition(it.call)
        pointers = [argument for argument in arguments if type(argument.type) is t.Pointer]
        self._pending += [(pointer, INDEX) for pointer in pointers]
        if callee is None:
            self._keep(it)
            return
        about = outline(self._unit, callee)
        pairs = list(zip(callee.parameters, arguments, strict=False))
        result, outputs = None, frozenset[Variable]()
        if about.is_always_inlined or about.weight <= LIGHT:
            result = self.valued.get(it)
            outputs = frozenset([p for p, given in pairs if self._leads_to_followed(given)])
            if about.is_always_inlined or result is not None or outputs:
                self.inlined.add(it)
        below = slice_of(self._unit, callee, self._watches, result, outputs)
        if below is not None:
            self.callees[it] = below
            self._pending += [
                (given, below.followed[p]) for p, given in pairs if p in below.followed
            ]
        if below is None or below.has_events or pointers or it in self.inlined:
            self._keep(it)

    def _leads_to_followed(self, argument: Expr) -> bool:
        return (
            type(argument.type) is t.Pointer
            and may_lead_to_private(argument.type)
            and any(
                root in (self._pointees if type(root.type) is t.Pointer else self.followed)
                for root in origins(self.body.function, argument)
            )
        )

    def _keep(self, it: Instruction | None) -> None:
        while it is not None and it not in self.kept:
            self.kept.add(it)
            if type(it) is ir.Branch and it.condition is not None:
                self._pending.append((it.condition, CONDITION))
            elif type(it) is ir.Switch:
                self._pending.append((it.switch.selector, CONDITION))
            elif type(it) is ir.Block:
                for jump in it.jumps:
                    self._keep(jump)
            it = it.parent

    def _settle(self) -> None:
        """Add the definitions of each needed value to the slice, until the work list is empty."""
        pending, temporaries = self._pending, self.body.temporaries
        chosen: set[tuple[Node, int]] = set()  # each `||` of a chain has all before it as its test
        while pending:
            node, purpose = pending.pop()
            source = temporaries.get(node)
            if type(source) is ir.Branch:
                if (node, purpose) in chosen:
                    continue
                chosen.add((node, purpose))
            if source is not None and type(source) is not ir.Branch:
                self._value(source, purpose)
            elif type(node) is tree.Name:
                if type(node.symbol) is Variable:
                    self._follow(node.symbol, purpose)
            elif type(node) is tree.AddressOf or (
                type(node) is tree.Cast and type(node.operand.type) is t.Array
            ):
                pending += [
                    (it, purpose) for it in operands_of(location_of(node.operand, self.body))
                ]
            elif type(node) is tree.StatementExpr:
                pending += [(it, purpose) for it in node.body.statements[-1:]]
            elif isinstance(node, Expr) and node.value is None:
                self._keep(source)
                if type(node) is tree.Binary or type(node) is ir.Updated:
                    scalar = node.type.scalar
                    if scalar and scalar.is_float:
                        purpose = min(purpose, BEHIND_FLOATS)
                    if type(node) is ir.Updated and type(node.operation) is tree.Assign:
                        pending.append((node.operation.source, purpose))
                pending += [(child, purpose) for child in node.children()]

    def _value(self, it: Instruction, purpose: int) -> None:
        if self.valued.get(it, -1) >= purpose:
            return
        self.valued[it] = purpose
        self._keep(it)
        if type(it) is ir.Load or type(it) is ir.Store:
            self._keep_access(it, it.location, purpose)
        if type(it) is ir.Set or type(it) is ir.Store:
            self._pending.append((it.value, purpose))
        elif type(it) is ir.Call:
            self._call(it)
        elif type(it) is ir.Load:
            start = it.location.start
            if isinstance(start, Variable):
                self._follow(start, purpose)
            elif may_lead_to_private(start.type):
                for root in origins(self.body.function, start):
                    self._follow_pointee(root, purpose)
        elif type(it) is ir.Builtin and it.effect is Effect.ATOMIC:
            self._pending += [(argument, purpose) for argument in it.call.arguments]

    def _follow(self, variable: Variable | Expr, purpose: int) -> None:
        if self.followed.get(variable, -1) >= purpose:
            return
        if isinstance(variable, Variable) and not variable.place & t.PRIVATE:
            return
        writes, type = self._writes.get(variable, ()), variable.type
        if writes and not isinstance(type, t.Pointer | t.Image):
            scalar = t.innermost(type).scalar
            if len(writes) > _MOST_WRITES[purpose]:
                return
            if scalar and scalar.is_float and (purpose < CONDITION or len(writes) > 2):
                return
            if purpose < INDEX and isinstance(type, t.Array | t.Struct):
                return
        self.followed[variable] = purpose
        self._value_writes(writes, purpose)

    def _follow_pointee(self, root: Variable, purpose: int) -> None:
        if type(root.type) is not t.Pointer:
            self._follow(root, purpose)
        elif self._pointees.get(root, -1) < purpose:
            self._pointees[root] = purpose
            writes = self._pointee_writes.get(root, ())
            if len(writes) <= _MOST_WRITES[purpose]:
                self._value_writes(writes, purpose)

    def _value_writes(self, writes: "list[Instruction] | tuple[()]", purpose: int) -> None:
        for write in writes:
            if type(write) is ir.Call:
                self._call(write)
            else:
                self._value(write, purpose)


def slice_of(
    unit: Unit,
    function: Function,
    watches: tuple[Watch, ...] = (),
    result: int | None = None,
    outputs: frozenset[Variable] = frozenset(),
) -> Slice | None:
    """`result` says what the result is needed for, if it is. None for a recursive call."""
    facts = unit.facts(function)
    key = (Slice, watches, result, outputs)
    if key not in facts:
        facts[key] = None
        facts[key] = Slice(unit, function, watches, result, outputs)
    found: Slice | None = facts[key]
    return found
