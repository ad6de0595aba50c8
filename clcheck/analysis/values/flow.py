"""The order of a function's assignments, and the conditions under which each part of it runs.

Statements become a graph of points that is read backwards, from a use to the assignments that
reach it. An expression is entered only if it hides an assignment, or when it is asked about.
"""

from bisect import bisect_left, bisect_right
from typing import Any

from msgspec import Struct, field

from clcheck.analysis.usage import ASSIGNMENTS, holder
from clcheck.semantics import tree as n
from clcheck.semantics.types import Pointer, Vector


class Guard:
    """One condition on the way to a point, after those in `outer`.

    `kind` is "true" or "false" (of an expression), "case" (of a switch and a label, or None for no
    label), "either" (of two guards that lead back to `outer`) or "unknown".
    """

    __slots__ = ("depth", "kind", "of", "outer")

    def __init__(self, outer: "Guard | None", kind: str, of: Any = None) -> None:
        self.outer = outer
        self.kind = kind
        self.of = of
        self.depth: int = outer.depth + 1 if outer else 0


class Point(Struct, eq=False):
    """`kind` says how it follows from `before`.

    "test" adds a guard, and "set" assigns to `variable`. "join" is also reached from `other`. A
    loop's "head" is reached again from `other`; its "exit" has in `other` the one way out, if there
    is just one, and the head in `before`. Nothing is known at a "label".
    """

    kind: str
    before: "Point | None"
    guard: Guard
    node: Any = None
    variable: n.Variable | None = None
    other: "Point | None" = None
    changed: set[n.Variable] | None = None  # in a loop


class _Exits(Struct, eq=False):
    """The jumps out of a loop or a switch."""

    breaks: list[Point] = field(default_factory=list)
    continues: list[Point] = field(default_factory=list)
    switch: tuple[n.Switch, Point | None] | None = None


def assigned(target: n.Expr) -> n.Variable | None:
    """The variable that an lvalue is, or is some lanes or a member of."""
    if type(target) is n.Member:
        target = target.base
    while type(target) is n.Swizzle or (
        type(target) is n.Index and type(target.base.type) is Vector
    ):
        target = target.base
    if type(target) is n.Name and type(target.symbol) is n.Variable:
        return target.symbol
    return None


class Changes:
    """Which of a function's variables change after their declaration, from its index alone."""

    def __init__(self, function: n.Function) -> None:
        self.nodes: dict[n.Node, n.Variable] = {}
        for key in (*ASSIGNMENTS, n.Increment):
            for node in function.index.get(key, ()):
                target = node.target
                if type(target) is n.Name:
                    self.nodes[node] = target.symbol  # type: ignore[assignment]
                elif variable := assigned(target):
                    self.nodes[node] = variable
        self.variables: dict[n.Variable, list[n.Node]] = {}
        for node, variable in self.nodes.items():
            self.variables.setdefault(variable, []).append(node)
        hidden = [node.operand for node in function.find(n.AddressOf)]
        hidden += [output for node in function.find(n.Asm) for output in node.outputs]
        hidden += [operand for node in function.find(n.Unknown) for operand in node.operands]
        self.escaped = {holder(operand) for operand in hidden}  # they may change at any time


def changes_in(function: n.Function) -> Changes:
    found: Changes | None = function.facts.get(Changes)
    if found is None:
        found = function.facts[Changes] = Changes(function)
    return found


def decayed(function: n.Function) -> set[n.Symbol | None]:
    """The variables that hold an array to which the function makes a pointer."""
    if "decayed" not in function.facts:
        made = function.find("implicit") + function.find(n.Cast) + function.find(n.AddressOf)
        function.facts["decayed"] = {holder(it.operand) for it in made if type(it.type) is Pointer}
    found: set[n.Symbol | None] = function.facts["decayed"]
    return found


def flow_of(function: n.Function) -> "Flow":
    flow: Flow | None = function.facts.get(Flow)
    if flow is None:
        nested = n.StatementExpr in function.index or n.BlockLiteral in function.index
        flow = Flow(function, thorough=nested)
        if flow.missed:  # positions are out of order where a statement spans a directive
            flow = Flow(function, thorough=True)
        function.facts[Flow] = flow
    return flow


def common(first: Guard, second: Guard) -> Guard:
    while first is not second:
        if first.depth >= second.depth:
            first = first.outer or second
        else:
            second = second.outer or first
    return first


class Flow:
    def __init__(self, function: n.Function, thorough: bool) -> None:
        self._changes = changes_in(function).nodes
        self._starts = sorted([node.start for node in self._changes])
        self._thorough = thorough
        self._at: dict[n.Node, Point | None] = {}
        self._skipped: list[tuple[int, int, n.Node, Point | None]] = []
        self._sorted = False
        self._exits: list[_Exits] = []
        self._heads: list[Point] = []
        self._jumps = 0
        self.missed = len(self._changes)
        self.returns: list[tuple[n.Return, Point, bool]] = []  # and whether it is in a loop
        self.entry = Point("entry", None, Guard(None, "entry"))
        self._statement(function.body, self.entry)

    def point(self, node: n.Node) -> Point | None:
        """Where an expression is evaluated; None if it never is."""
        if node not in self._at:
            if not self._sorted:
                self._skipped.sort()
                self._sorted = True
            near = bisect_left(self._skipped, (node.start + 1,)) - 1
            for _, _, whole, at in self._skipped[near : near + 1]:
                self._enter(whole, at)
            if node not in self._at:
                while self._skipped:
                    self._enter(*self._skipped.pop()[2:])
        return self._at.get(node)

    # Expressions

    def _expression(self, node: n.Node, at: Point | None) -> Point | None:
        own = node in self._changes
        inside = bisect_right(self._starts, node.end) - bisect_left(self._starts, node.start)
        if inside != own or self._thorough:
            return self._enter(node, at)
        self._skipped.append((node.start, len(self._skipped), node, at))
        if own:
            self._at[node] = at
            return self._change(node, at)
        return at

    def _enter(self, node: n.Node, at: Point | None) -> Point | None:
        known = node in self._at
        self._at[node] = at
        if not node.parts:
            return at
        if type(node) is n.Binary and node.op in ("&&", "||") and type(node.type) is not Vector:
            at = self._enter(node.left, at)
            yes, no = self._branch(node.left, at)
            on, past = (yes, no) if node.op == "&&" else (no, yes)
            return self._rejoin(at, on, self._enter(node.right, on), past, past)
        if type(node) is n.Conditional and type(node.condition.type) is not Vector:
            at = self._enter(node.condition, at)
            yes, no = self._branch(node.condition, at)
            then = self._enter(node.then, yes)
            return self._rejoin(at, yes, then, no, self._enter(node.otherwise, no))
        if type(node) is n.StatementExpr:
            return self._statement(node.body, at)
        if type(node) is n.BlockLiteral:
            returns = len(self.returns)
            self._statement(node.body, self._label())
            del self.returns[returns:]
            return at
        for child in node.children():
            at = self._enter(child, at)
        return self._change(node, at) if node in self._changes and not known else at

    def _change(self, node: n.Node, at: Point | None) -> Point | None:
        self.missed -= 1
        variable = self._changes[node]
        for head in self._heads:
            assert head.changed is not None
            head.changed.add(variable)
        return at and Point("set", at, at.guard, node, variable)

    # Branches

    def _guarded(self, at: Point | None, kind: str, of: Any = None) -> Point | None:
        return at and Point("test", at, Guard(at.guard, kind, of))

    def _branch(self, test: n.Expr, at: Point | None) -> tuple[Point | None, Point | None]:
        if test.value is not None:
            return (at, None) if test.value else (None, at)
        return self._guarded(at, "true", test), self._guarded(at, "false", test)

    def _rejoin(self, at: Point | None, *ways: Point | None) -> Point | None:
        """Where two branches meet. `ways` holds the start and the end of each."""
        yes, then, no, otherwise = ways
        if at and yes and then and no and otherwise:
            if then is yes and otherwise is no:
                return at
            if then.guard is yes.guard and otherwise.guard is no.guard:
                return Point("join", then, at.guard, other=otherwise)
        return self._join(then, otherwise)

    def _join(self, first: Point | None, second: Point | None) -> Point | None:
        if not first or not second:
            return first or second
        guard = common(first.guard, second.guard)
        if guard is not first.guard and guard is not second.guard:
            guard = Guard(guard, "either", (first.guard, second.guard))
        return Point("join", first, guard, other=second)

    def _label(self) -> Point:
        return Point("label", None, Guard(self.entry.guard, "unknown"))

    # Statements

    def _statement(self, node: n.Node, at: Point | None) -> Point | None:
        if isinstance(node, n.Expr):
            return self._expression(node, at)
        if type(node) is n.Block:
            for statement in node.statements:
                at = self._statement(statement, at)
        elif type(node) is n.Declaration:
            for symbol in node.symbols:
                if type(symbol) is n.Variable:
                    if symbol.init:
                        at = self._expression(symbol.init, at)
                    at = at and Point("set", at, at.guard, symbol, symbol)
        elif type(node) is n.If:
            at = self._expression(node.condition, at)
            yes, no = self._branch(node.condition, at)
            then = self._statement(node.then, yes)
            otherwise = self._statement(node.otherwise, no) if node.otherwise else no
            return self._rejoin(at, yes, then, no, otherwise)
        elif type(node) is n.Loop:
            return self._loop(node, self._statement(node.init, at) if node.init else at)
        elif type(node) is n.Switch:
            return self._switch(node, self._expression(node.selector, at))
        elif type(node) is n.Case:
            for exits in reversed(self._exits):
                if exits.switch:
                    switch, start = exits.switch
                    if exits is not self._exits[-1]:  # a jump into a loop
                        return self._label()
                    return self._join(self._guarded(start, "case", (switch, node)), at)
        elif type(node) is n.Label:
            return self._label()
        elif type(node) is n.Asm:
            return self._enter(node, at)
        else:
            self._jump(node, at)
            return None
        return at

    def _jump(self, node: n.Node, at: Point | None) -> None:
        if type(node) is n.Return and node.result:
            at = self._expression(node.result, at)
        if at is None:
            return
        loops = [exits for exits in self._exits if not exits.switch]
        if type(node) is n.Break and self._exits:
            self._exits[-1].breaks.append(at)
        elif type(node) is n.Continue and loops:
            loops[-1].continues.append(at)
            self._jumps += self._exits[-1] is not loops[-1]
        else:
            self._jumps += 1
            if type(node) is n.Return:
                self.returns.append((node, at, bool(loops)))

    def _switch(self, node: n.Switch, start: Point | None) -> Point | None:
        exits, jumps = _Exits(switch=(node, start)), self._jumps
        self._exits.append(exits)
        at = self._statement(node.body, None)
        self._exits.pop()
        if all(case.low for case in node.cases):
            at = self._join(at, self._guarded(start, "case", (node, None)))
        for point in reversed(exits.breaks):
            at = self._join(point, at)
        if at and start and jumps == self._jumps:
            return Point("test", at, start.guard)  # every way in leads here
        return at

    def _loop(self, node: n.Loop, entry: Point | None) -> Point | None:
        guard = entry.guard if entry else Guard(self.entry.guard, "unknown")
        head = Point("head", entry, guard, node, changed=set())
        exits, jumps = _Exits(), self._jumps
        self._exits.append(exits)
        self._heads.append(head)
        at, out = head if entry else None, None
        if node.condition and node.kind != "do":
            at, out = self._branch(node.condition, self._expression(node.condition, at))
        at = self._statement(node.body, at)
        for point in exits.continues:
            at = self._join(point, at)
        if node.step:
            at = self._expression(node.step, at)
        if node.condition and node.kind == "do":
            at, out = self._branch(node.condition, self._expression(node.condition, at))
        head.other = at
        self._exits.pop()
        self._heads.pop()
        ways = [*exits.breaks, out] if out else exits.breaks
        if at is None:  # as in `do { ... } while (0)`
            for point in ways:
                at = self._join(point, at)
            return at
        if not ways:
            return None
        if jumps != self._jumps:
            guard = Guard(guard, "unknown")
        only = ways[0] if len(ways) == 1 and jumps == self._jumps else None
        return Point("exit", head, guard, node, other=only, changed=head.changed)
