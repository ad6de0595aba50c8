"""Runs statements: branches on both sides, and loops as far as their counts are known."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from clcheck.host.c import nodes as n
from clcheck.host.c.expansion import BUILD_CONDITION
from clcheck.host.c.expressions import Expressions
from clcheck.host.c.machine import Reference
from clcheck.host.c.operators import operate
from clcheck.host.c.state import State
from clcheck.host.c.types import element_type
from clcheck.host.c.values import Operand, Pointer, Record, Value, Variable, unknown

_MOST_ROUNDS = 96  # of a loop that makes kernels, sets arguments or joins strings
_MOST_LAUNCHING_ROUNDS = 3  # enough to see two buffers swap roles
_MOST_PLAIN_ROUNDS = 12  # enough to fill in an array of sizes, or to find a power of two
_MOST_TRIALS = 3
_STEPS_FOR_A_ROUND = 200  # on average; nested loops share what the outer one is allowed
_STEPS_FOR_A_PLAIN_ROUND = 25


class Statements(Expressions):
    @abstractmethod
    def run_initializer(self, node: n.Initializer) -> None: ...

    def execute(self, node: n.Statement) -> None:
        self.spend()
        if execute := _EXECUTORS.get(type(node)):
            execute(self, node)
        elif isinstance(node, n.Call):
            self.call(node, is_statement=True)
        elif isinstance(node, n.Expression):
            self.evaluate(node)

    def run(self, statements: Sequence[n.Statement]) -> None:
        for index, statement in enumerate(statements):
            if isinstance(statement, n.Label):
                self.arrive(statement.name)
                rest = tuple(statements[index:])
                jumps = (part for part in n.walk(rest) if isinstance(part, n.Jump))
                if self.is_reached and any(jump.target == statement.name for jump in jumps):
                    self._forget_changes(partial(self.run, rest[1:]))  # a loop made with `goto`
            elif self.is_reached:
                self.execute(statement)
            elif isinstance(statement, n.Declaration):  # a label or a case may follow
                self.frame.scopes[-1][statement.name] = Variable(statement.name, None)

    def _block(self, node: n.Block) -> None:
        self.frame.scopes.append({})
        self.run(node.statements)
        self.leave_scope()

    def leave_scope(self) -> None:
        for binding in self.frame.scopes.pop().values():
            if isinstance(binding, Variable) and not binding.is_shared:
                binding.is_lost = True
                for state in (self.state, *self.frame.jumps.values()):
                    state.store.pop(binding, None)

    # Declarations

    def _declaration(self, node: n.Declaration) -> None:
        scope = self.frame.scopes[-1]
        if "extern" in node.specifiers:
            return
        if "static" in node.specifiers and node.type.name != "auto":
            scope[node.name] = self.static_variable(self.frame.definition, node)
            return
        type = self.resolve(node.type)
        if node.type.name == "&" and node.value and not isinstance(node.value, n.Construct):
            located = self.locate(node.value)
            place = located.place or self.temporary(located.value, located.type)
            scope[node.name] = Reference(place, type or located.type, node.name)
            return
        variable = scope.get(node.name)
        if isinstance(variable, Variable):  # each branch of an `#if` declares it
            differs = variable.type != type
            variable.type = type
            self.initialize(variable, node.value)
            variable.type = None if differs else variable.type
            return
        variable = Variable(node.name, type)
        self.initialize(variable, node.value)
        if node.type.name != "auto" and type is None:
            variable.type = None
        variable.is_constant = "const" in node.specifiers and node.type.name not in ("*", "[]")
        scope[node.name] = variable

    def _typedef(self, node: n.Typedef) -> None:
        self.frame.scopes[-1][node.name] = self.resolve(node.type) or n.Type("?")

    def _struct(self, node: n.Struct) -> None:
        self.frame.scopes[-1][f"struct {node.name}"] = self.frame.definition._replace(node=node)

    # Paths

    def branch(
        self, condition: Value, then: Callable[[], object], otherwise: Callable[[], object]
    ) -> None:
        truth = self.state.truth(condition)
        if truth is not None:
            (then if truth else otherwise)()
            return
        other = self.state.copy()
        self.state.assume(condition, True)
        with self.session.tracker.branch():
            then()
        first = self.state if self.is_reached else None
        self.state, self.is_reached = other, True
        other.assume(condition, False)
        with self.session.tracker.branch():
            otherwise()
        self.join(first)

    def join(self, other: State | None) -> None:
        if other and self.is_reached:
            self.spend(len(other.store) // 50)
            self.state.merge(other)
        elif other:
            self.state, self.is_reached = other, True

    def leave(self, target: str) -> None:
        if self.is_reached:
            self.arrive(target)
            self.frame.jumps[target] = self.state
            self.state, self.is_reached = self.state.copy(), False

    def arrive(self, target: str) -> None:
        self.join(self.frame.jumps.pop(target, None))

    def _if(self, node: n.If) -> None:
        name = node.condition.operand if isinstance(node.condition, n.Unary) else node.condition
        is_directive = isinstance(name, n.Name) and name.name.startswith(BUILD_CONDITION)

        def run(arm: n.Statement) -> None:
            if is_directive and isinstance(arm, n.Block):
                self.run(arm.statements)  # what it declares outlives it
            elif arm is not n.NOTHING:
                self.execute(arm)

        condition = self.evaluate(node.condition).value
        self.session.tested_values.note_test(condition)
        if self.is_reached:
            self.branch(condition, lambda: run(node.then), lambda: run(node.otherwise))

    def _jump(self, node: n.Jump) -> None:
        if node.target == "throw":
            self.is_reached = False
            return
        function = self.frame.definition.node
        returns_reference = (
            isinstance(function, n.Function) and function.result and function.result.name == "&"
        )
        if node.value and returns_reference:
            located = self.locate(node.value)
            self.state.store[self.frame.result] = Pointer(
                located.place or self.temporary(located.value, located.type), None
            )
        elif node.value:
            result = self.frame.result
            declared = result.type
            self.initialize(result, node.value)
            self.frame.returned_type, result.type = result.type, declared
        self.leave(node.target)

    def _switch(self, node: n.Switch) -> None:
        value = self.evaluate(node.value).value
        # Each case takes its share of the paths, and the default gets those that remain.
        entries: dict[int, State | None] = {}
        rest: State | None = self.state
        cases = [(at, case) for at, case in enumerate(node.statements) if isinstance(case, n.Case)]
        for index, case in sorted(cases, key=lambda pair: pair[1].value is None):
            matches = (
                operate(self.state, "==", value, self.evaluate(case.value).value)
                if case.value
                else 1
            )
            truth = rest.truth(matches) if rest else False
            if truth:
                entries[index], rest = rest, None
            elif rest and truth is None:
                entries[index] = entry = rest.copy()
                entry.assume(matches, True)
                rest.assume(matches, False)
        outer = self.frame.jumps.pop("break", None)
        self.frame.scopes.append({})
        self.state, self.is_reached = self.state.copy(), False
        starts = [index for index, _ in cases]
        for start, stop in zip([0, *starts], [*starts, len(node.statements)], strict=True):
            self.join(entries.get(start) if start < stop else None)
            with self.session.tracker.branch():
                self.run(node.statements[start:stop])
        self.arrive("break")
        self.leave_scope()
        self.join(rest)
        self._restore("break", outer)

    def _restore(self, target: str, state: State | None) -> None:
        if state:
            self.frame.jumps[target] = state

    # Loops

    def _loop(self, node: n.Loop) -> None:
        with self._own_jumps():
            is_plain = not self._makes_calls(node)
            most = 0 if self.session.is_trial else _MOST_PLAIN_ROUNDS if is_plain else _MOST_ROUNDS
            floor = self.steps_left - most * (
                _STEPS_FOR_A_PLAIN_ROUND if is_plain else _STEPS_FOR_A_ROUND
            )
            launches, rounds = self.session.launch_count, 0
            while self.is_reached:
                is_tested = node.condition and (node.tests_first or rounds)
                truth = self._test(node.condition) if is_tested else True
                if self.session.launch_count > launches:
                    most = min(most, _MOST_LAUNCHING_ROUNDS)
                if truth is False:
                    break
                may_have_ended = truth is None or (rounds > 1 and "break" in self.frame.jumps)
                is_once = not rounds and not node.tests_first  # `do { ... } while (0)`
                if not is_once and (may_have_ended or rounds >= most or self.steps_left < floor):
                    self._any_round(node, is_plain)
                    break
                self._round(node)
                rounds += 1

    @contextmanager
    def _own_jumps(self) -> Iterator[None]:
        """Around a loop, to which `break` and `continue` then refer."""
        outer = [self.frame.jumps.pop(target, None) for target in ("break", "continue")]
        yield
        self.arrive("break")
        for target, state in zip(("break", "continue"), outer, strict=True):
            self._restore(target, state)

    def _test(self, condition: n.Expression | None) -> bool | None:
        return self.state.truth(self.evaluate(condition).value) if condition else True

    def _makes_calls(self, node: n.Loop) -> bool:
        """Whether a loop does more than compute. One that fills an array with data does not."""
        for part in n.walk(node):
            if isinstance(part, n.Call):
                name = (
                    part.function.member if isinstance(part.function, n.Member) else part.function
                )
                if isinstance(name, n.Name) and self.frame.unit.matters(name.name):
                    return True
            elif isinstance(part, n.Assignment) and isinstance(part.value, n.Member | n.Index):
                if not part.operator and "kernel" in n.show(part.value).lower():
                    return True  # it copies kernels, or their names
        return False

    def _round(self, node: n.Loop) -> None:
        self.execute(node.body)
        self.arrive("continue")
        if node.step and self.is_reached:
            self.evaluate(node.step)

    def _any_round(self, node: n.Loop, is_plain: bool) -> None:
        """One round that stands for all that remain."""

        def trial() -> None:
            if node.condition:
                self.evaluate(node.condition)
            self._round(node)

        jumps_out = self._forget_changes(trial)
        if is_plain and not (jumps_out or self.session.arrays or self.session.is_trial):
            return
        condition = self.evaluate(node.condition).value if node.condition else 1
        is_endless = node.condition is None or isinstance(node.condition, n.Constant)
        if self.state.truth(condition) is not None:
            condition = 1 if is_endless and not self.session.is_trial else unknown()
        self.branch(condition, lambda: self._round(node), lambda: None)
        if is_endless and not self.session.is_trial:
            self.is_reached = False

    def run_repeatedly(self, run: Callable[[], object]) -> None:
        self._forget_changes(run)
        self.branch(unknown(), run, lambda: None)

    def _for_each(self, node: n.ForEach) -> None:
        name, written = node.variable.name, node.variable.value
        whole = self.evaluate(written) if written else Operand(unknown())
        held = self.load(whole.place) if whole.place else whole.value
        items = held.items() if isinstance(held, Record) else None
        if whole.place and written:
            self.touch((*whole.place, 0), written)
        variable = Variable(name, self.resolve(node.variable.type) or element_type(whole.type))
        self.frame.scopes.append({name: variable})
        loop = n.Loop(n.Opaque(()), node.body)
        is_plain = not self._makes_calls(loop)
        with self._own_jumps():
            if items is None or len(items) > (_MOST_PLAIN_ROUNDS if is_plain else _MOST_ROUNDS):
                self._any_round(loop, is_plain)
                items = []
            for item in items:
                if self.is_reached:
                    self.store((variable,), item)
                    self._round(loop)
        self.leave_scope()
        is_writable = node.variable.type.name == "&" and "const" not in node.variable.specifiers
        if whole.place and is_writable and self.is_reached:
            self.forget_elements(whole.place)

    def _forget_changes(self, run: Callable[[], object]) -> bool:
        """Makes unknown what repeated runs of some code may change. Returns whether it jumps out.

        A trial run shows what it changes, through helpers, pointers and references too. Its calls
        of the API do not count. A change can open a branch that changes more, so it is repeated.
        """
        frame, before, jumps_out = self.frame, self.state, False
        for _ in range(0 if self.session.is_trial else _MOST_TRIALS):
            jumps, frame.jumps = frame.jumps, {}
            self.state, self.is_reached = before.copy(), True
            with self.session.trial():
                run()
            jumps_out = bool(frame.jumps)
            after = [self.state] * self.is_reached
            frame.jumps, self.state, self.is_reached = jumps, before, True
            if not after or not self.widen(after[0]):
                break
        return jumps_out


_EXECUTORS: dict[type, Callable[[Statements, Any], None]] = {
    n.Declaration: Statements._declaration,
    n.Typedef: Statements._typedef,
    n.Enum: Statements.declare_enumerators,
    n.Struct: Statements._struct,
    n.Initializer: lambda machine, node: machine.run_initializer(node),
    n.Block: Statements._block,
    n.If: Statements._if,
    n.Loop: Statements._loop,
    n.ForEach: Statements._for_each,
    n.Switch: Statements._switch,
    n.Jump: Statements._jump,
}
