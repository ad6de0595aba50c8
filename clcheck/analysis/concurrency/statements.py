"""Running statements, loops and calls, for all paths at once."""

from collections.abc import Callable, Sequence

from clcheck.analysis.concurrency import loops, values
from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency.builtins import Builtins
from clcheck.analysis.concurrency.flow import Jump, Origins, move_origins
from clcheck.analysis.concurrency.machine import base_of
from clcheck.analysis.concurrency.outline import SHARED, is_shared, outline, roots
from clcheck.analysis.concurrency.terms import FALSE, ONE, TRUE, ZERO, Term
from clcheck.analysis.concurrency.trace import Cycle, GaveUpError, Origin, Site, Sync
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.semantics.tree import Call, Expr, Function, Node, Variable

_NESTING = 24  # of the statements around an access that are remembered
_NOTHING = tree.Block(0, 0, [])
_LONG_CHAIN = 32  # of `else if`
_DEEPEST = 32  # loops in loops
_HEAVY = 600  # the weight of a function that only computes and is not worth inlining


class Statements(Builtins):
    def run(self, node: Node) -> None:
        if self.slice is not None and node not in self.slice.kept:
            return
        self.spend()
        if type(node) is tree.Block:
            self._block(node.statements)
            return
        outer = self.path
        self.path = (*outer[-_NESTING:], (node, self.state.guard))
        if isinstance(node, Expr):
            self.effects(node)
        elif type(node) is tree.Declaration:
            for symbol in node.symbols:
                if type(symbol) is Variable and symbol.place & t.PRIVATE:
                    self._declare(symbol)
        elif type(node) is tree.If:
            self._if(node)
        elif type(node) is tree.Loop:
            self._loop(node)
        elif type(node) is tree.Switch:
            self._switch(node)
        elif type(node) is tree.Return:
            self._return(node)
        elif type(node) is tree.Goto:
            self._jump(("goto", node.label))
        elif type(node) in (tree.Break, tree.Continue):
            self._jump("break" if type(node) is tree.Break else "continue")
        elif type(node) is tree.Asm:
            self.cannot_model(node, "inline assembly")
            for output in node.outputs:
                self.write(self.locate(output), output.type, self.unknown(output.type), output)
        self.path = outer

    def _if(self, node: tree.If) -> None:
        chain: list[tree.If] = []
        rest: Node = node
        while type(rest) is tree.If and (rest.otherwise or chain) and _is_private(rest.condition):
            if self.slice is not None and rest not in self.slice.kept:
                break
            chain.append(rest)
            rest = rest.otherwise or _NOTHING
        if len(chain) > _LONG_CHAIN:
            self._arms([(self.test(arm.condition), arm.then) for arm in chain] + [(TRUE, rest)])
        else:
            then, otherwise = node.then, node.otherwise or _NOTHING
            test = self.test(node.condition)
            self.fork(test, lambda: self.run(then), lambda: self.run(otherwise))

    def _arms(self, arms: list[tuple[Term, Node]]) -> None:
        """Run the first arm whose test holds; by halves, so that no guard lists all the tests."""
        if len(arms) == 1:
            self.run(arms[0][1])
            return
        first, second = arms[: len(arms) // 2], arms[len(arms) // 2 :]
        test = tm.either(*[test for test, _ in first])
        if test.op == "not":
            test = tm.make("eq", test.args, None, 0, 0, 1)  # whose opposite is one condition too
        self.fork(test, lambda: self._arms(first), lambda: self._arms(second))

    def _declare(self, variable: Variable) -> None:
        init = variable.init
        if not self.follows(variable):
            if init is not None:
                self.effects(init)
        elif init is None:
            self.state.values[variable] = self.unknown(variable.type)
        else:
            self.set(variable, self.value(init), variable.type)

    # Jumps

    def _jump(self, target: object) -> None:
        if not self.state.dead:
            self.jumps.append(Jump(target, self.state.stop()))

    def _return(self, node: tree.Return) -> None:
        if node.result is not None:
            if self.slice is None or self.slice.gives_result:
                result = self.value(node.result)
                self.set(self.function, result, node.result.type)
            else:
                self.effects(node.result)
        self._jump("return")

    def _land(self, target: object, guard: tuple[Term, ...], mark: int) -> None:
        """Join the paths that have jumped here since `mark`."""
        arrived = [jump.state for jump in self.jumps[mark:] if jump.target == target]
        if arrived:
            self.jumps[mark:] = [jump for jump in self.jumps[mark:] if jump.target != target]
            self.join([*arrived, self.state], guard, mark)

    def _block(
        self, statements: Sequence[Node], start: tuple[tuple[Term, ...], int] | None = None
    ) -> None:
        guard, mark = start or (self.state.guard, len(self.jumps))
        kept = self.slice.kept if self.slice else None
        for position, statement in enumerate(statements):
            if kept is not None and statement not in kept:
                continue
            if type(statement) is tree.Case:
                self._land(statement, guard, mark)
            elif type(statement) is tree.Label:
                self._land(("goto", statement.name), guard, mark)
                rest = statements[position + 1 :]
                gotos = [n for s in rest for n in s.walk() if type(n) is tree.Goto]
                if any(goto.label == statement.name for goto in gotos):
                    self._goto_loop(statement, rest)
                    return
            elif type(statement) is tree.Block and any(
                type(first) in (tree.Case, tree.Label) for first in statement.statements[:1]
            ):
                self._block(statement.statements, (guard, mark))
            elif not self.state.dead:
                self.run(statement)
            elif type(statement) is tree.Declaration:  # jumped over, but in scope further on
                for symbol in statement.symbols:
                    if (
                        type(symbol) is Variable
                        and symbol.place & t.PRIVATE
                        and self.follows(symbol)
                    ):
                        for jump in self.jumps[mark:]:
                            jump.state.values[symbol] = self.unknown(symbol.type)

    def _switch(self, node: tree.Switch) -> None:
        selector = values.exact(self.value(node.selector), node.selector.type)
        tests: dict[tree.Case, Term] = {}
        for case in node.cases:
            if case.low is not None:
                low = self.value(case.low)
                high = self.value(case.high) if case.high else None
                tests[case] = (
                    tm.both(tm.negate(tm.less(selector, low)), tm.negate(tm.less(high, selector)))
                    if high
                    else tm.equal(selector, low)
                )
                self.trace.causes.setdefault(tests[case], node.selector)
        default = next((case for case in node.cases if case.low is None), "break")
        guard, mark = self.state.guard, len(self.jumps)
        for target, test in (*tests.items(), (default, tm.negate(tm.either(*tests.values())))):
            state = self.state.copy()
            state.assume(test)
            if not state.dead:
                self.jumps.append(Jump(target, state))
        self.state.stop()
        body = node.body
        self._block(body.statements if type(body) is tree.Block else [body], (guard, mark))
        if any(type(jump.target) is tree.Case for jump in self.jumps[mark:]):
            raise GaveUpError("it has a `case` inside another statement")
        self._land("break", guard, mark)

    # Loops

    def _loop(self, node: tree.Loop) -> None:
        if node.init is not None:
            self.run(node.init)
        if self.state.dead:
            return
        condition = node.condition

        def check() -> None:
            if condition is not None and not self.state.dead:
                self.fork(self.test(condition), lambda: None, lambda: self._jump("break"))

        def iterate() -> None:
            if node.kind != "do":
                check()
            if self.state.dead:
                return
            guard, mark = self.state.guard, len(self.jumps)
            self.run(node.body)
            self._land("continue", guard, mark)
            if node.step is not None and not self.state.dead:
                self.effects(node.step)
            if node.kind == "do":
                check()

        guard, mark = self.state.guard, len(self.jumps)
        if node.kind == "do" and type(condition) is tree.Literal and not condition.value:
            iterate()
        else:
            parts = [part for part in (condition, node.step, node.body) if part is not None]
            self._cycle(node, parts, iterate)
        self._land("break", guard, mark)

    def _goto_loop(self, label: tree.Label, statements: Sequence[Node]) -> None:
        def iterate() -> None:
            guard, mark = self.state.guard, len(self.jumps)
            self._block(statements)
            self._jump(label)
            self._land(("goto", label.name), guard, mark)

        if not self.state.dead:
            guard, mark = self.state.guard, len(self.jumps)
            self._cycle(label, list(statements), iterate)
            self._land(label, guard, mark)

    def _changed_by(self, parts: list[Node]) -> dict[object, t.Type]:
        """The private variables that the code may change."""
        changed: dict[object, t.Type] = {}
        kept = self.slice.kept if self.slice else None
        through_pointers = False
        for node in parts:
            if kept is not None and node not in kept:
                continue
            targets: Sequence[Expr] = ()
            if isinstance(node, tree.Assign | tree.Increment):
                targets = (node.target,)
            elif isinstance(node, tree.Asm):
                targets = node.outputs
            elif type(node) is Call:
                through_pointers |= any(_may_lead_to_private(a.type) for a in node.arguments)
            elif type(node) is tree.AddressOf or (
                type(node) is tree.Cast and type(node.operand.type) is t.Array
            ):
                changed.update({v: v.type for v in _addressed(node)})
            for target in targets:
                whole = _variable_of(target)
                if whole is not None:
                    changed[whole] = whole.type
                elif target.place & (t.PRIVATE | t.GENERIC):
                    through_pointers = True
            parts += node.children()
        return changed | self.escaped if through_pointers else changed

    def _cycle(self, node: Node, parts: list[Node], iterate: Callable[[], None]) -> None:
        """Run an arbitrary iteration. What leaves the loop is left in `jumps`."""
        if len(self.cycles) == _DEEPEST:
            raise GaveUpError(f"its loops are nested more than {_DEEPEST} deep")
        entry, state = self.state.copy(), self.state
        k = tm.make(
            "counter", (), len(self.trace.cycles), 1 << tm.COUNTER_SHIFT + len(self.cycles), 0
        )
        outer = self.cycles, self.counters
        cycle = Cycle(node, (*self.counters, k), entry.guard)
        self.trace.cycles.append(cycle)
        self.cycles, self.counters = (*self.cycles, cycle), cycle.counters
        heads = {}
        for variable, type in self._changed_by(parts).items():
            if variable in state.values:
                first = values.exact(state.values[variable], type)
                site = Site(getattr(variable, "name", ""), type, 0, [first], cycle)
                self.trace.sites.append(site)
                mask = tm.LATE | tm.CARRIED | first.mask & (tm.BUFFER | tm.OBJECT)
                head = tm.make("carried", cycle.counters, site, mask, *values.bounds(type))
                heads[variable] = head, type
                state.values[variable] = head
        state.assume(cycle.running)
        state.origins = ((Origin(cycle, (), TRUE),),) * 3
        mark, first_access = len(self.jumps), len(self.trace.accesses)
        iterate()

        end = self.state
        cycle.back = FALSE if end.dead else tm.both(*end.guard[len(entry.guard) + 1 :])
        for variable, (head, type) in heads.items():
            following = head if end.dead else values.exact(end.values[variable], type)
            head.data.sources.append(following)
        loops.summarise(cycle, list(heads.values()))
        origins = tuple(
            loops.head_origins(cycle, before, () if end.dead else after, self._guess)
            for before, after in zip(entry.origins, end.origins, strict=True)
        )
        expanded: dict[int, tuple[object, tuple[Origins, ...]]] = {}
        for access in self.trace.accesses[first_access:]:
            if id(access.origins) not in expanded:
                new = tuple(map(loops.expand, access.origins, [cycle] * 3, origins))
                expanded[id(access.origins)] = access.origins, new
            access.origins = expanded[id(access.origins)][1]
        if not end.dead and not end.in_flight.keys() <= entry.in_flight.keys():
            self.cannot_model(node, "a copy that is in flight from one iteration to the next")
        self.cycles, self.counters = outer
        self._leave(cycle, origins, mark, {} if end.dead else end.in_flight)
        self.state.stop()

    def _guess(self) -> Term:
        return self.opaque("earlier iteration", t.INT, tm.GROUP | tm.MURKY)

    def _leave(
        self, cycle: Cycle, head: tuple[Origins, ...], mark: int, in_flight: dict[Sync, Term]
    ) -> None:
        """Move the paths that jump out of a loop to its last iteration."""
        formulas: dict[Term, Term] = {}
        trips = tm.make("trips", cycle.counters[:-1], cycle, tm.LATE | tm.CARRIED, 0)
        last = {cycle.counter: loops.resolve(trips, formulas)}

        def moved(term: Term) -> Term:
            if not term.mask & cycle.bit:
                return term
            return tm.substitute(loops.resolve(term, formulas), last, cycle.bit)

        leaving: list[Jump] = []
        exits = self.jumps[mark:]
        for target, state in exits:
            inside = state.guard[len(cycle.entry) + 1 :]
            state.guard = cycle.entry
            for condition in inside if len(exits) > 1 else ():
                state.assume(moved(condition))
                if condition in self.trace.causes:
                    self.trace.causes.setdefault(moved(condition), self.trace.causes[condition])
            state.values = {variable: moved(value) for variable, value in state.values.items()}
            expanded = map(loops.expand, state.origins, [cycle] * 3, head)
            state.origins = tuple(
                move_origins(
                    tuple(
                        o._replace(condition=loops.resolve(o.condition, formulas)) for o in origins
                    ),
                    last,
                )
                for origins in expanded
            )
            again = tm.less(ZERO, last[cycle.counter])
            earlier = {copy: again for copy in in_flight if cycle in copy.at.cycles}
            state.in_flight = earlier | {c: moved(test) for c, test in state.in_flight.items()}
            if not state.dead:
                leaving.append(Jump(target, state))
        self.jumps[mark:] = leaving

    # Calls

    def call(self, call: Call, wanted: bool = True) -> Term:
        if call.callee is None:
            return self.builtin(call, wanted)
        callee = self.unit.definition(call)
        if self.slice is not None:
            if callee is not None and call in self.slice.calls:
                return self._inline(call, callee)
            return self._skip(call)
        if callee is None:
            return self._external(call)
        about = outline(self.unit, callee)
        if about.touches or about.weight <= _HEAVY:
            return self._inline(call, callee)
        args = [self.value(argument) for argument in call.arguments]
        return self._summary(call, args, about.varies)

    def _summary(self, call: Call, args: list[Term], varies: bool) -> Term:
        """Stand in for a function that touches only private memory."""
        sources = list(args)
        pointers = [
            x for x, a in zip(args, call.arguments, strict=True) if _may_lead_to_private(a.type)
        ]
        if pointers:
            sources += [self.state.values[v] for v in self.escaped if v in self.state.values]
        kinds = tm.MURKY | (tm.IDS if varies else 0)
        result = self.opaque(call.name, call.type, kinds, *sources)
        for pointer, argument in zip(args, call.arguments, strict=True):
            if _may_lead_to_private(argument.type):
                plain = isinstance(argument.type, t.Pointer) and not _may_lead_to_private(
                    argument.type.target
                )
                self.clobber(pointer if plain else ZERO, result, *sources)
        return result

    def _external(self, call: Call) -> Term:
        args = [self.value(argument) for argument in call.arguments]
        if isinstance(call.callee, Variable):
            self.cannot_model(call, "a call of a block")
        elif any(
            arg.mask & tm.BUFFER or is_shared(a.type)
            for arg, a in zip(args, call.arguments, strict=True)
        ) or any(_may_lead_to_private(getattr(a.type, "target", t.INT)) for a in call.arguments):
            self.cannot_model(call, f"`{call.name}`, which is not defined in this program")
        self._sync(call, "unknown", {})
        return self._summary(call, args, True)

    def _skip(self, call: Call) -> Term:
        """Stand in for a function that a slice leaves out, and that writes nothing shared."""
        assert self.slice is not None
        for argument in call.arguments if call in self.slice.kept else ():
            if isinstance(argument.type, t.Pointer):
                address = self.value(argument)
                base = base_of(address)
                if address.mask & tm.OBJECT and not argument.type.place & t.CONST:
                    self.clobber(address, self.skipped(t.INT))
                elif base is not None and base.op == "buffer" and not base.data.frozen:
                    self.access(argument, "read", address, ONE, argument.type.space).partial = True
            else:
                self.effects(argument)
        return self.skipped(call.type)

    def _inline(self, call: Call, callee: Function) -> Term:
        if callee is self.trace.kernel or any(
            self.unit.definition(c) is callee for c in self.calls
        ):
            raise GaveUpError(f"`{callee.name}` is recursive")
        below = self.slice.calls[call] if self.slice else None
        given: dict[object, Term] = {}
        for parameter, argument in zip(callee.parameters, call.arguments, strict=False):
            if below is None or parameter in below.tracked:
                given[parameter] = self.value(argument)
            else:
                self.effects(argument)
        if self.state.dead:
            return ZERO
        self.state.values.update(given)
        outer = self.function, self.slice, self.calls
        self.function, self.slice, self.calls = callee, below, (*self.calls, call)
        self.body(callee)
        self.function, self.slice, self.calls = outer
        known = self.state.values
        for variable in (*given, *callee.find(Variable)):
            known.pop(variable, None)
            self.escaped.pop(variable, None)
        result = known.pop(callee, None)
        if result is not None or call.type is t.VOID:
            return result or ZERO
        return self.skipped(call.type) if self.slice else self.unknown(call.type)

    def body(self, function: Function) -> None:
        guard, mark = self.state.guard, len(self.jumps)
        self.run(function.body)
        self._land("return", guard, mark)
        if self.jumps[mark:]:
            raise GaveUpError("it has a `goto` into another statement")


def _is_private(expr: Expr) -> bool:
    """Whether an expression changes nothing, and reads only what nobody else can change."""
    return not any(
        isinstance(node, tree.Assign | tree.Increment | tree.StatementExpr)
        or (type(node) is Call and not (node.callee is None and node.name.startswith("get_")))
        or (isinstance(node, Expr) and node.place & SHARED)
        for node in expr.walk()
    )


def _variable_of(lvalue: Expr) -> Variable | None:
    """The variable that an lvalue is part of, unless a pointer leads to it."""
    while isinstance(lvalue, tree.Index | tree.Member | tree.Swizzle):
        if type(lvalue.base.type) is t.Pointer:
            return None
        lvalue = lvalue.base
    is_variable = type(lvalue) is tree.Name and type(lvalue.symbol) is Variable
    return roots(lvalue)[0] if is_variable else None


def _addressed(pointer: Expr) -> list[Variable]:
    """The variable whose address an expression takes, if it does."""
    if isinstance(pointer, tree.AddressOf | tree.Cast):
        if type(pointer) is tree.AddressOf or type(pointer.operand.type) is t.Array:
            whole = _variable_of(pointer.operand)
            return [whole] if whole else []
    return []


def _may_lead_to_private(type: t.Type) -> bool:
    type = t.innermost(type)
    if isinstance(type, t.Struct):
        return any(_may_lead_to_private(field.type) for field in type.fields)
    return isinstance(type, t.Pointer) and bool(type.space & (t.PRIVATE | t.GENERIC))
