"""From the typed tree to instructions: the one place that knows C's order of evaluation."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from clcheck.ir import instructions as ir
from clcheck.ir.builtins import Effect, effect_of, written_arguments
from clcheck.ir.instructions import Body, Instruction, Location, Watch
from clcheck.ir.locations import LVALUES, location_of, operands_of
from clcheck.ir.outline import is_shared, may_lead_to_private, moved_variables
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.semantics.tree import Expr, Function, Node, Variable
from clcheck.syntax import limits
from clcheck.syntax.limits import LimitExceeded

I = TypeVar("I", bound=Instruction)  # noqa: E741
_JUMPS = frozenset(("return", "break", "continue", "goto"))
_PURE = (Effect.NONE, Effect.WORK_ITEM)


def lower(function: Function, address_bits: int, watches: tuple[Watch, ...] = ()) -> Body:
    """A header's function is lowered once, however many programs include it."""
    body: Body | None = function.facts.get((Body, watches))
    if body is None:
        body = function.facts[Body, watches] = _Lowering(function, address_bits, watches).body
    return body


def _names_barrier(*words: str) -> bool:
    return any("barrier" in word.lower() or "sync" in word.lower() for word in words)


class _Lowering:
    def __init__(self, function: Function, address_bits: int, watches: tuple[Watch, ...]) -> None:
        whole = ir.Block(function.body, function.body, None)
        result = ir.Result(function.end, function.end, function.prototype.type.result, None, 0)
        self.body = Body(function, whole, result, address_bits=address_bits)
        self.out = whole.body
        self.parent: Instruction = whole
        self.statement: Node = function.body
        self.loops: list[ir.Loop] = []
        self.breaks: list[ir.Block] = []
        self.continues: list[ir.Block] = []
        self.declared: set[Variable] = set()  # variables that have no initializer
        self.unset: set[Variable] = set()  # of those, the ones that may still be uninitialized
        self.moved = moved_variables(function)
        # The private elements that every path to here has accessed, with True if it stored to them.
        self.accessed: dict[object, bool] = {}
        self.watched: dict[Node, list[tuple[Watch, Sequence[Expr]]]] = {}
        for watch in watches:
            for key in watch.keys:
                for node in function.index.get(key, ()):
                    if operands := watch.operands(node, function):
                        self.watched.setdefault(node, []).append((watch, operands))
        self._sequence(function.body.statements)

    def _emit(self, form: type[I], node: Node, *fields: object) -> I:
        instruction = form(node, self.statement, self.parent, *fields)
        self.out.append(instruction)
        self.body.instructions.append(instruction)
        return instruction

    def _inside(
        self, parent: Instruction, out: list[Instruction], fill: Callable[..., object], *given: Any
    ) -> set[Variable]:
        """Lower the body of a branch, block or loop into `out`.

        Returns the variables that may be uninitialized at its end, and leaves `unset` as it was.
        """
        outer = self.out, self.parent, self.unset, self.accessed
        self.out, self.parent, self.unset = out, parent, set(self.unset)
        self.accessed = self.accessed.copy()
        if len(given) == 1:
            fill(given[0])  # a call with `*` takes C stack, which a long `else if` would overflow
        else:
            fill(*given)
        unset = self.unset
        self.out, self.parent, self.unset, self.accessed = outer
        return unset

    def _observe(self, node: Node) -> None:
        for watch, operands in self.watched[node]:
            self._emit(ir.Observe, node, watch, operands)

    def _changes(self, variable: Variable | None) -> None:
        """Note that the enclosing loops modify a variable or, for None, store through a pointer."""
        for loop in self.loops:
            if variable is None:
                loop.stores_through_pointers = True
            else:
                loop.changed[variable] = None

    # Statements

    def _sequence(self, statements: Sequence[Node]) -> None:
        for position, node in enumerate(statements):
            self._statement(node)
            if type(node) is tree.Label:
                rest = statements[position + 1 :]
                gotos = [n for later in rest for n in later.walk() if type(n) is tree.Goto]
                if any(goto.label == node.name for goto in gotos):
                    return self._repeat(node, self._until_goto, node, rest)
        return None

    def _statement(self, node: Node | None) -> None:
        if node is None:
            return
        if type(node) is tree.Block:
            self._sequence(node.statements)
            return
        outer, self.statement = self.statement, node
        if type(node) is tree.UnknownCall or type(node) is tree.UnknownValue:
            self._unknown(node, is_statement=True)
        elif isinstance(node, Expr):
            self._expression(node, wanted=False)
        elif type(node) is tree.Declaration:
            for symbol in node.symbols:
                if type(symbol) is Variable:
                    self._declare(symbol)
        elif type(node) is tree.If:
            self._expression(node.condition)
            self._branch(node, node.condition, self._statement, node.then, node.otherwise)
        elif type(node) is tree.Loop:
            self._statement(node.init)
            if node.kind == "do" and node.condition and node.condition.value == 0:
                self._block(self.breaks, self._block, self.continues, self._statement, node.body)
            else:
                self._repeat(node, self._iteration, node)
        elif type(node) is tree.Switch:
            self._expression(node.selector)
            self._block(self.breaks, self._cases, node)
        elif type(node) is tree.Case or type(node) is tree.Label:
            self._emit(ir.Label, node, node.name if type(node) is tree.Label else node)
            self.unset, self.accessed = set(self.declared), {}
        elif type(node) is tree.Asm:
            changed = list(node.outputs)
            for operand in node.inputs:
                type_ = operand.type
                if isinstance(type_, t.Pointer) and type_.place & (t.LOCAL | t.CONST) == t.LOCAL:
                    changed.append(operand)  # it may fill the array, as PTX's `wmma.store` does
                else:
                    self._expression(operand)
            self._havoc(node, "inline assembly", changed)
        elif type(node) is tree.Unparsed:
            self._unparsed(node)
        else:
            self._leave(node)
        self.statement = outer

    def _declare(self, variable: Variable) -> None:
        init, space = variable.init, variable.place & t.SPACES
        if init is not None:
            if space & t.PRIVATE:
                self._expression(init)
                self._emit(ir.Set, variable, variable, init)
        elif space & (t.PRIVATE | t.LOCAL) and variable.uses:
            self._emit(ir.Declare, variable, variable)
            self.declared.add(variable)
            self.unset.add(variable)

    def _branch(
        self, node: Node, condition: Expr | None, fill: Callable[[Any], object], *arms: object
    ) -> ir.Branch:
        branch = self._emit(ir.Branch, node, condition)
        ends = [
            self._inside(branch, out, fill, arm) if arm else self.unset
            for out, arm in zip((branch.then, branch.otherwise), arms, strict=True)
        ]
        self.unset = ends[0] | ends[1]
        return branch

    def _block(self, targets: list[ir.Block], fill: Callable[..., object], *given: Any) -> None:
        block = self._emit(ir.Block, self.statement)
        targets.append(block)
        if len(self.breaks) > limits.LOOP_DEPTH:
            raise LimitExceeded(f"loops are nested more than {limits.LOOP_DEPTH:,} deep")
        unset = self._inside(block, block.body, fill, *given)
        targets.pop()
        self.unset = self.unset | unset if block.jumps else unset

    def _repeat(self, node: Node, fill: Callable[..., object], *given: Any) -> None:
        """Emit a `Loop`, inside the `Block` that is the target of its `break`s."""

        def loop() -> None:
            made = self._emit(ir.Loop, node)
            self.loops.append(made)
            self._inside(made, made.body, fill, *given)
            self.loops.pop()

        self._block([] if type(node) is tree.Label else self.breaks, loop)

    def _iteration(self, node: tree.Loop) -> None:
        def test() -> None:
            if node.condition is not None:
                self._expression(node.condition)
                self._branch(node, node.condition, self._jump, None, self.breaks[-1])

        if node.kind != "do":
            test()
        self._block(self.continues, self._statement, node.body)
        if node.step is not None:
            self._expression(node.step, wanted=False)
        if node.kind == "do":
            test()

    def _until_goto(self, label: tree.Label, statements: Sequence[Node]) -> None:
        """The rest of a block, which runs again each time a `goto` leads back to its label."""
        around = self.parent.parent
        self._sequence(statements)
        self._jump(around)
        self._emit(ir.Label, label, label.name)

    def _cases(self, node: tree.Switch) -> None:
        self.breaks[-1].jumps.append(self._emit(ir.Switch, node, node, self.breaks[-1]))
        self._statement(node.body)

    def _leave(self, node: Node) -> None:
        if type(node) is tree.Return:
            if node.result is not None:
                self._expression(node.result)
                if node in self.watched:
                    self._observe(node)
                self._emit(ir.Set, node, self.body.result, node.result)
            self._jump(self.body.block)
        elif type(node) is tree.Goto:
            self._jump(node.label)
        elif targets := self.breaks if type(node) is tree.Break else self.continues:
            self._jump(targets[-1])

    def _jump(self, target: object) -> None:
        jump = self._emit(ir.Jump, self.statement, target)
        (target if isinstance(target, ir.Block) else self.body.block).jumps.append(jump)
        self.unset = set()

    def _unparsed(self, node: tree.Unparsed) -> None:
        names = [tree.Name(v.start, v.end, v.type, None, v.place, v) for v in node.variables]
        havoc = self._havoc(node, f"a statement with an error: {node.cause}", names)
        havoc.may_jump = not _JUMPS.isdisjoint(node.words)
        havoc.may_synchronize = _names_barrier(*node.words)

        def bodies() -> None:
            self._branch(node, None, self._jump, None, self.breaks[-1])
            self._havoc(node, havoc.what, names)
            for body in node.bodies:
                self._block(self.continues, self._branch, node, None, self._statement, body, None)

        if node.bodies:
            self._repeat(node, bodies)

    def _havoc(self, node: Node, what: str, changed: Sequence[Expr]) -> ir.Havoc:
        for expr in changed:
            if expr.place:
                start = self._place(expr).start
                self._changes(start if isinstance(start, Variable) else None)
                self.unset.discard(start)
            else:
                self._expression(expr)
            if may_lead_to_private(expr.type):
                self._changes(None)
        return self._emit(ir.Havoc, node, what, changed)

    # Expressions

    def _expression(self, node: Expr, wanted: bool = True) -> None:
        """Emit the effects of an expression, after which it can be evaluated with none."""
        if type(node) is tree.Name:
            symbol = node.symbol
            if symbol in self.unset or (node.place and not node.place & (t.PRIVATE | t.CONSTANT)):
                if not isinstance(node.type, t.Image | t.Pipe) and node.type is not t.SAMPLER:
                    self._load(node)
            return
        if type(node) is tree.Literal:
            return
        if type(node) is tree.Binary:
            if node.op in ("&&", "||") and type(node.type) is not t.Vector:
                self._expression(node.left)
                arms = (node.right, None) if node.op == "&&" else (None, node.right)
                self._choose(node, node.left, arms)
                return
            left, right = node.left, node.right
            # Most operands are plain variables and numbers, which are not worth a call.
            if (
                type(left) is not tree.Name
                or left.symbol in self.unset
                or not left.place & t.PRIVATE
            ):
                self._expression(left, node.op != ",")
            if type(right) is not tree.Literal:
                self._expression(right, wanted or node.op != ",")
        elif type(node) in LVALUES:
            self._load(node)
        elif type(node) is tree.Assign or type(node) is tree.Increment:
            self._assign(node, wanted)
            return
        elif type(node) is tree.Cast:
            if type(node.operand.type) is t.Array:
                self._expose(node.operand)
            elif node.type is not t.VOID or type(node.operand) is not tree.Name:
                self._expression(node.operand)
        elif type(node) is tree.Call:
            self._call(node)
            return
        elif type(node) is tree.AddressOf:
            self._expose(node.operand)
        elif type(node) is tree.Conditional and type(node.condition.type) is not t.Vector:
            self._expression(node.condition)
            self._choose(node, node.condition, (node.then, node.otherwise))
        elif type(node) is tree.StatementExpr:
            *first, last = node.body.statements or [node.body]
            self._sequence(first)
            self._expression(last) if isinstance(last, Expr) else self._statement(last)
        elif isinstance(node, tree.Unknown):
            self._unknown(node, is_statement=False)
        elif type(node) is tree.BlockLiteral:
            self._havoc(node, "a block", ())
        elif node.parts:
            for child in node.children():
                self._expression(child)  # type: ignore[arg-type]
        if node in self.watched:
            self._observe(node)

    def _choose(self, node: Expr, condition: Expr, arms: tuple[Expr | None, Expr | None]) -> None:
        branch = self._branch(node, condition, self._expression, arms[0], arms[1])
        if branch.then or branch.otherwise:
            self.body.temporaries[node] = branch
        else:
            self.out.pop()
            self.body.instructions.pop()

    def _place(self, lvalue: Expr) -> Location:
        location = location_of(lvalue, self.body)
        start = location.start
        if type(start) is tree.CompoundLiteral:
            self._expression(start.initializer)
            for step in location.subscripts:
                self._expression(step.index)
        elif location.subscripts or location.unknown_part:
            for operand in operands_of(location):
                self._expression(operand)
        elif not isinstance(start, Variable):
            self._expression(start)
        return location

    def _expose(self, lvalue: Expr) -> None:
        """Lower `&lvalue` or an array's decay, after which the variable may have aliases."""
        location = self._place(lvalue)
        if type(location.start) is Variable:
            self._changes(location.start)
            self.body.exposed.add(location.start)

    def _load(self, lvalue: Expr) -> None:
        location = self._place(lvalue)
        start = location.start
        if type(lvalue.type) is t.Array:
            return
        if isinstance(start, Variable):
            is_plain = start.place & (t.PRIVATE | t.CONSTANT) and start not in self.unset
        else:
            is_plain = not location.through_pointer
        if not is_plain or location.subscripts:
            self.body.temporaries[lvalue] = self._emit(
                ir.Load, lvalue, location, self._is_repeat(location, False)
            )

    def _is_repeat(self, location: Location, is_store: bool) -> bool:
        start = location.start
        holder = start.symbol if type(start) is tree.Name else start
        if location.subscripts or type(holder) is not Variable or holder in self.moved:
            return False
        if location.node.place & t.SPACES != t.PRIVATE or type(location.type) is not t.Scalar:
            return False
        key = holder, location.offset, location.bytes
        earlier = self.accessed.get(key)
        self.accessed[key] = is_store or bool(earlier)
        return earlier is not None and earlier >= is_store

    def _assign(self, node: tree.Assign | tree.Increment, wanted: bool) -> None:
        target = node.target
        value: Expr
        if type(node) is tree.Assign:
            value = node.source
            kept = self._kept_lanes(node)
            self._expression(value)
            self.unset |= kept
        if node.op == "=":
            location = self._place(target)
        else:
            self._load(target)
            location = location_of(target, self.body)
            old = target
            if wanted and type(node) is tree.Increment and node.postfix:
                old, wanted = node, False
                self.body.temporaries[node] = self._emit(ir.Set, node, node, target)
            value = ir.Updated(node.start, node.end, target.type, None, 0, node, old)
        if node in self.watched:
            self._observe(node)
        if wanted:
            self.body.temporaries[node] = self._emit(ir.Set, node, node, value)
            value = node
        start = location.start
        if type(target) is tree.Name and target.place & t.PRIVATE and type(start) is Variable:
            self._emit(ir.Set, node, start, value)
            self.unset.discard(start)
        else:
            self._emit(ir.Store, target, location, value, self._is_repeat(location, True))
        if self.loops and (target.place & (t.PRIVATE | t.GENERIC) or not target.place):
            self._changes(start if isinstance(start, Variable) else None)

    def _kept_lanes(self, node: tree.Assign) -> set[Variable]:
        """`r = select(r, x, c)` only keeps lanes of `r`, so it is no uninitialized read."""
        source, target = node.source, node.target
        if type(source) is tree.Call and source.name in ("select", "bitselect"):
            if type(target) is tree.Name and target.symbol in self.unset:
                self.unset.remove(target.symbol)
                return {target.symbol}
        return set()

    def _call(self, call: tree.Call) -> None:
        for argument in call.arguments:
            self._expression(argument)
        if call in self.watched:
            self._observe(call)
        if call.callee is not None:
            self.body.temporaries[call] = self._emit(ir.Call, call, call)
            written = call.arguments
        elif (effect := effect_of(call)) in _PURE:
            return
        else:
            self.body.temporaries[call] = self._emit(ir.Builtin, call, call, effect)
            written = written_arguments(call)
        if self.loops and any(may_lead_to_private(argument.type) for argument in written):
            self._changes(None)

    def _unknown(self, node: tree.Unknown, is_statement: bool) -> None:
        """A macro that stands as a statement may assign to its operands; a value only uses them."""
        if type(node) is tree.Invalid:
            self._havoc(node, f"an expression with an error: {node.cause}", node.operands)
            return
        assert isinstance(node, tree.UnknownCall | tree.UnknownValue)
        what = f"`{node.name}`, which is not defined"
        if is_statement:
            havoc = self._havoc(node, what, node.operands)
            havoc.may_synchronize = not node.operands or _names_barrier(node.name)
            return
        pointers = []
        for operand in node.operands:
            if isinstance(operand.type, t.Pointer | t.Array) or is_shared(operand.type):
                pointers.append(operand)
            else:
                self.unset.discard(getattr(operand, "symbol", None))
                self._expression(operand)
        if pointers:
            self.body.temporaries[node] = self._havoc(node, what, pointers)
