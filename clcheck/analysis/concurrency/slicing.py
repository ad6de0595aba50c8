"""The part of a function that decides where and when shared memory is used.

Most of a kernel only computes the values that it stores. `lint` first runs a slice without that,
which settles nearly every kernel; whatever still looks wrong is run again in full. So a slice may
leave out too much, and what it leaves out is marked as SKIPPED.
"""

from bisect import bisect_right
from typing import Any

from clcheck.analysis.concurrency.outline import (
    ASSIGNMENTS,
    SHARED,
    is_shared,
    is_sync,
    origins,
    outline,
    roots,
    written_arguments,
)
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.semantics.tree import Call, Expr, Function, Node, Variable
from clcheck.semantics.unit import Unit

LIGHT = 150  # the weight of a function that is cheap enough to inline for its result
_MOST_WRITES = {True: 48, False: 8}  # to a variable that is followed for an index, or a condition
_MOST_PLACES = 100
_COMPOUND = (tree.Block, tree.If, tree.Loop, tree.Switch)


class _Structure:
    """The way up from any node of a function, found without walking its expressions."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.above: dict[Node, Node] = {}
        self.jumps: dict[Node, list[Node]] = {}  # the breaks, continues and cases of each
        leaves: list[Node] = []
        pending: list[Node] = [function.body]
        for node in pending:
            children = node.children()
            self.above.update(dict.fromkeys(children, node))
            for child in children:
                (pending if type(child) in _COMPOUND else leaves).append(child)
        self.leaves = {leaf.start: leaf for leaf in leaves}
        self.starts = sorted(self.leaves)
        for key in (tree.Break, tree.Continue, tree.Case):
            targets = (tree.Loop,) if key is tree.Continue else (tree.Loop, tree.Switch)
            for jump in function.find(key):
                owner = self.parent(jump)
                while owner is not None and not isinstance(owner, targets):
                    owner = self.parent(owner)
                self.jumps.setdefault(owner or function.body, []).append(jump)
        self.writes: dict[Variable, list[Node]] = {}
        for op in ASSIGNMENTS:
            for node in function.find(op):
                target = node.target
                if type(target) is tree.Name:
                    self.writes.setdefault(target.symbol, []).append(node)  # type: ignore[arg-type]
                elif not target.place & (t.GLOBAL | t.LOCAL):
                    self._written(target, node)
        for call in function.find(Call):
            for argument in call.arguments:
                given = argument.type
                if type(given) is t.Pointer and given.place & (t.PRIVATE | t.GENERIC):
                    if not given.place & t.CONST:
                        self._written(argument, call)

    def _written(self, target: Expr, node: Node) -> None:
        for root in origins(self.function, target):
            self.writes.setdefault(root, []).append(node)

    def parent(self, node: Node) -> Node | None:
        if node not in self.above and node is not self.function.body:
            # Positions are in order unless a directive comes between; then walk it all.
            near = self.leaves[self.starts[bisect_right(self.starts, node.start) - 1]]
            for top in (near, self.function.body):
                if node not in self.above:
                    self.above.update({c: n for n in top.walk() for c in n.children()})
        return self.above.get(node)


class Slice:
    def __init__(self, unit: Unit, function: Function) -> None:
        self.unit, self.function = unit, function
        self.kept: set[Node] = set()  # what must be run, and all that is around it
        self.tracked: dict[Variable, bool] = {}  # the variables followed; True if for an index
        self.calls: dict[Call, Slice] = {}  # those to inline
        self.live: frozenset[Variable] = frozenset()  # roots of memory that somebody writes to
        self.gives_result = False
        if _Structure not in function.facts:
            function.facts[_Structure] = _Structure(function)
        self._structure: _Structure = function.facts[_Structure]
        self._needed: dict[Node, bool] = {}
        self._demands: dict[Call, tuple[object, ...]] = {}
        self._settled: tuple[int, int] | None = None
        self._work: list[tuple[Any, ...]] = []

    def _is_live(self, expr: Expr) -> bool:
        place = expr.type.place if type(expr.type) is t.Pointer else expr.place
        if self._settled and place & t.SPACES == t.LOCAL:
            if self.unit.stream.order(expr.start) > self._settled:
                return False
        found = origins(self.function, expr)
        return not found or any(v in self.live or v.scope == "program" for v in found)

    def _fill(self, result: bool | None, outputs: frozenset[Variable], is_whole: bool) -> None:
        function = self.function
        self.gives_result = result is not None
        self._settled = _settled_from(self.unit, function) if is_whole else None
        places = [n for key in (tree.Index, tree.Deref, tree.Name) for n in function.find(key)]
        if any(v.place & t.LOCAL and type(v.type) is not t.Array for v in function.find(Variable)):
            places += [n for n in function.body.walk() if type(n) is tree.Name]
        places = [place for place in places if place.place & SHARED and self._is_live(place)]
        # Hundreds of reads are a cipher's look-ups, and their indices are all of the cipher.
        few = len(places) <= _MOST_PLACES
        targets = {node.target for op in ASSIGNMENTS for node in (() if few else function.find(op))}
        for place in places:
            self._keep(place)
            self._need(place, few or place in targets)
        for call in function.find(Call):
            self._consider(call)
        for output in outputs:
            self._track(output, True)
        for key in (tree.Return, tree.Goto, tree.Label):
            for jump in function.find(key):
                self._keep(jump)
                if key is tree.Return and result is not None and jump.result is not None:
                    self._need(jump.result, result)
        while self._work:
            step, *arguments = self._work.pop()
            step(*arguments)

    def _consider(self, call: Call) -> None:
        callee = self.unit.definition(call)
        live = [a for a in call.arguments if is_shared(a.type) and self._is_live(a)]
        if callee is not None:
            about = outline(self.unit, callee)
            if about.syncs or about.writes or (about.touches and about.weight <= LIGHT):
                if (
                    live
                    or about.syncs
                    or any(not v or v.scope != "parameter" for v in about.writes)
                ):
                    self._inline(call, callee)
                return
            if not about.touches:
                return
        elif is_sync(call):
            live = call.arguments if not call.name.startswith("work_group_reduce") else []
            self._keep(call)
        elif live and "image" in call.name:
            live = call.arguments[:2]
        elif live and call.name.startswith(("vload", "vstore")):
            live = call.arguments[-2:]
        for argument in live:
            self._keep(call)
            self._need(argument, True)

    def _inline(self, call: Call, callee: Function) -> None:
        pairs = list(zip(callee.parameters, call.arguments, strict=False))
        live = frozenset(p for p, a in pairs if is_shared(a.type) and self._is_live(a))
        outputs = frozenset(
            p
            for p, a in pairs
            if type(a.type) is t.Pointer
            and a.type.place & (t.PRIVATE | t.GENERIC)
            and any(v in self.tracked and not is_shared(v.type) for v in roots(a))
        )
        demand = (live, self._needed.get(call), outputs)
        if self._demands.get(call) != demand:
            self._demands[call] = demand
            below = self.calls[call] = slice_of(self.unit, callee, *demand)
            self._keep(call)
            for parameter, argument in pairs:
                if parameter in below.tracked:
                    self._need(argument, below.tracked[parameter])

    def _keep(self, node: Node | None) -> None:
        while node is not None and node not in self.kept:
            self.kept.add(node)
            if isinstance(node, tree.If | tree.Loop | tree.Conditional):
                self._need(node.condition, False)
            elif isinstance(node, tree.Switch):
                self._need(node.selector, False)
            elif isinstance(node, tree.Binary) and node.op in ("&&", "||"):
                self._need(node.left, False)
            for jump in self._structure.jumps.get(node, ()):
                self._work.append((self._keep, jump))
            node = self._structure.parent(node)

    def _need(self, expr: Node | None, index: bool) -> None:
        """Follow whatever an expression's value comes from."""
        pending = [expr] if expr is not None else []
        for node in pending:
            if self._needed.get(node, -1) >= index:
                continue
            self._needed[node] = index
            if type(node) is tree.Name:
                if type(node.symbol) is Variable:
                    self._track(node.symbol, index)
            elif type(node) is Call and node.callee is not None:
                self._work.append((self._call_for_effect, node))
            elif not isinstance(node, Expr) or node.value is None:
                pending += node.children()

    def _call_for_effect(self, call: Call) -> None:
        callee = self.unit.definition(call)
        if callee and (call in self.calls or outline(self.unit, callee).weight <= LIGHT):
            self._inline(call, callee)

    def _track(self, variable: Variable, index: bool) -> None:
        if self.tracked.get(variable, -1) >= index or not variable.place & t.PRIVATE:
            return
        scalar = t.scalar_of(t.innermost(variable.type))
        writes = self._structure.writes.get(variable, ())
        if not is_shared(variable.type):
            if (scalar and scalar.is_float) or len(writes) > _MOST_WRITES[index]:
                return
            if not index and type(variable.type) in (t.Array, t.Struct):
                return
        self.tracked[variable] = index
        self._work.append((self._follow, variable, writes, index))

    def _follow(self, variable: Variable, writes: list[Node], index: bool) -> None:
        if variable.scope == "block":
            self._keep(variable)
            self._need(variable.init, index)
        for write in writes:
            self._keep(write)
            if type(write) is Call and write.callee is not None:
                self._call_for_effect(write)
                for argument in write.arguments:
                    if variable in origins(self.function, argument):
                        self._need(argument, index)
            else:
                self._need(write, index)


def _settled_from(unit: Unit, kernel: Function) -> tuple[int, int] | None:
    """The place of a barrier after which local memory is only read, so cannot be raced for."""
    barriers = [
        call
        for call in kernel.body.statements
        if type(call) is Call and call.name == "barrier" and call.callee is None
        if (call.arguments[0].value or 0) & 1
    ]
    if not barriers or tree.Goto in kernel.index:
        return None
    near = t.LOCAL | t.GENERIC
    writes = [n for op in ASSIGNMENTS for n in kernel.find(op) if n.target.place & near]
    for call in kernel.find(Call):
        if call.name.startswith("async_"):
            return None
        callee = unit.definition(call)
        written = outline(unit, callee).writes if callee else written_arguments(call)
        if any(getattr(x and x.type, "space", near) != t.GLOBAL for x in written):
            writes.append(call)
    order = unit.stream.order
    last = max((order(write.start) for write in writes), default=(0, 0))
    return next((order(call.start) for call in barriers if order(call.start) > last), None)


def slice_of(
    unit: Unit,
    function: Function,
    live: frozenset[Variable] = frozenset(),
    result: bool | None = None,
    outputs: frozenset[Variable] = frozenset(),
    *,
    is_whole: bool = False,
) -> Slice:
    """`live` and `outputs` are parameters; `result` is None if the result is of no interest.

    `is_whole` says that the function is the kernel that is launched, so nothing runs after it.
    """
    facts = unit.facts(function)
    key = (Slice, live, result, outputs, is_whole)
    found: Slice | None = facts.get(key)
    if found is None:
        found = facts[key] = Slice(unit, function)
        found.live = live | {v for v in outline(unit, function).writes if v is not None}
        found._fill(result, outputs, is_whole)
        del found.unit  # a slice outlives the program that it was first made for
    return found
