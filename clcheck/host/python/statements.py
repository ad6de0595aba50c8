"""Statements and the bodies of functions: the top layer of the interpreter.

Each method that runs statements says whether control can pass beyond them.
"""

import ast
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial

from clcheck.host.model import Load
from clcheck.host.python import containers
from clcheck.host.python.calls import Call
from clcheck.host.python.containers import items_of
from clcheck.host.python.expressions import Expressions, OutOfSteps
from clcheck.host.python.memory import dropped
from clcheck.host.python.modules import Module, Site, ends_in_failure, expects_failure
from clcheck.host.python.session import PythonHostState
from clcheck.host.python.state import Mark, PathEnd, blurred, memory_of
from clcheck.host.python.strings import plain
from clcheck.host.python.values import (
    MISSING,
    Array,
    Cell,
    Class,
    Dict,
    DType,
    Entries,
    Function,
    Import,
    Instance,
    Item,
    List,
    Scope,
    Unknown,
    Value,
    gap,
)

_MOST_DEPTH = 12  # of calls
_FRUITLESS_STEPS = 16_000  # in such calls, after which the file seems only to use a library
_MOST_PASSES = 64  # of loops inside one another that are gone through one by one
# Expressions that are evaluated at most: at the top level of a module that is imported, in a call
# into another module that uses OpenCL, and in a call into any other.
_MODULE_STEPS, _WRAPPER_STEPS, _HELPER_STEPS = 4000, 8000, 400


@dataclass(slots=True)
class _Exits:
    """The paths that have left a function, a loop or one pass of it."""

    mark: Mark
    depth: int  # of the branches that were open at its start
    outcomes: list[PathEnd] = field(default_factory=list)
    taken: bool = False  # the one path that there is has left


@dataclass(slots=True)
class _Frame:
    function: Function | None
    returns: _Exits
    values: list[Value] = field(default_factory=list)
    loops: list[tuple[_Exits, _Exits]] = field(default_factory=list)  # `break` and `continue`


class Interpreter(Expressions):
    def __init__(self, session: PythonHostState, load: Load) -> None:
        super().__init__(session, load)
        self.functions: dict[ast.AST, Function] = {}  # those of the file itself
        self.classes: list[Class] = []
        self.records: dict[tuple[str, Site], DType] = {}  # the dtypes that it gives names
        self.entered: set[ast.AST] = set()
        self.cut_short: set[ast.AST] = set()  # functions of which a branch was not taken
        self.passed_over: list[tuple[list[ast.stmt], Scope]] = []  # such branches at the top level
        self._frames: list[_Frame] = []
        self._too_long: set[ast.AST] = set()
        self._fruitless = 0
        self._passes_around = 1

    def run_module(self, module: Module) -> Scope:
        if module.path not in self.modules:
            scope = self.modules[module.path] = Scope(module)
            scope.cell["__name__"] = plain("module")
            self.session.sets_dtypes |= module.sets_dtypes
            mark, outer = self.state.mark(), (self._frames, self.session.callers, self.steps_left)
            self._frames, self.session.callers, self.steps_left = [], [], _MODULE_STEPS
            try:
                with suppress(OutOfSteps):
                    self.run(module.tree.body, scope)
            finally:
                self._frames, self.session.callers, self.steps_left = outer
                self.state.keep(mark)  # it is imported for good, whichever branch asked for it
        return self.modules[module.path]

    def run(self, body: list[ast.stmt], scope: Scope, function: Function | None = None) -> Value:
        frame = _Frame(function, self._exits())
        self._frames.append(frame)
        try:
            alive = self._block(body, scope)
        finally:
            self._frames.pop()
        self._gather(frame.returns, alive, scope.cell)
        values = [*frame.values, None] if alive else frame.values
        return self.state.join_all(values) if values else Unknown()

    def invoke(self, function: Function, call: Call) -> Value:
        node, session = function.node, self.session
        running = [frame.function.node for frame in self._frames if frame.function]
        if node in running or len(running) >= _MOST_DEPTH or (running and _yields(function)):
            return MISSING
        module = function.scope.module
        if module is session.home or module is call.site.module:
            return self._run_function(function, call)
        if node in self._too_long:
            return MISSING
        # Other modules are followed for their helpers and wrappers, which are short.
        is_wrapper = module.mentions_opencl and self._fruitless < _FRUITLESS_STEPS
        steps = min(self.steps_left, _WRAPPER_STEPS if is_wrapper else _HELPER_STEPS)
        mark, spare, self.steps_left = self.state.mark(), self.steps_left - steps, steps
        try:
            return self._run_function(function, call)
        except OutOfSteps:
            self._too_long.add(node)
            self.state.undo(mark)
            session.abandon()
            return MISSING
        finally:
            if call.site.module is session.home and not session.own_builds and not session.launched:
                self._fruitless += steps - self.steps_left
            self.steps_left += spare

    def _run_function(self, function: Function, call: Call) -> Value:
        node, session = function.node, self.session
        scope = Scope(function.scope.module, function.scope)
        self._bind_parameters(function, call, scope.cell)
        self.entered.add(node)
        body = [ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body
        launches = session.launches
        session.callers.append(call.site)
        try:
            value = self.run(list(body), scope, function)
        finally:
            session.callers.pop()
        if session.launches > launches and len(self._frames) > 0 and _is_public(function):
            session.called_from_within = True
        for local in scope.cell.values():
            if local is not value and not isinstance(local, Array):
                dropped(session, local)
        return Unknown() if _yields(function) else value

    def _bind_parameters(self, function: Function, call: Call, variables: Cell) -> None:
        spec = function.node.args
        positional = [argument.arg for argument in (*spec.posonlyargs, *spec.args)]
        places = {name: at for at, name in enumerate(positional)}
        for name in (*positional, *(argument.arg for argument in spec.kwonlyargs)):
            value = call.get(places.get(name), name, function.defaults.get(name, MISSING))
            variables[name] = Unknown(name) if value is MISSING else value
        rest = {n: (plain(n), item) for n, item in call.keywords.items() if n not in variables}
        if spec.vararg:
            variables[spec.vararg.arg] = List(call.without(len(positional)).items, is_tuple=True)
        if spec.kwarg:
            others = Unknown() if call.more_keywords else MISSING
            variables[spec.kwarg.arg] = Dict(Entries(dict(rest.items()), others))
        if function.owner and positional:  # for `super()`
            variables.update({"<self>": variables[positional[0]], "<class>": function.owner})

    # Paths

    def alternatives(self, *arms: Callable[[], bool]) -> bool:
        mark, outcomes = self.state.mark(), []
        self.state.depth += 1
        try:
            for arm in arms:
                start = self.state.mark()
                with self.session.tracker.branch():
                    if arm():
                        outcomes.append(self.state.outcome(start))
                self.state.undo(start)
        finally:
            self.state.depth -= 1
        self.state.merge(mark, outcomes)
        return bool(outcomes)

    def decide(self, test: ast.expr, scope: Scope) -> bool | None:
        holds = self.test(self.evaluate(test, scope))
        if holds is not None and self._frames and (function := self._frames[-1].function):
            self.cut_short.add(function.node)
        return holds

    def _exits(self) -> _Exits:
        return _Exits(self.state.mark(), self.state.depth)

    def _leave(self, exits: _Exits) -> bool:
        if exits.outcomes or self.state.depth > exits.depth:
            exits.outcomes.append(self.state.outcome(exits.mark))
        else:
            exits.taken = True
        return False

    def _gather(self, exits: _Exits, alive: bool, private: Cell | None = None) -> bool:
        """Where the paths that left meet the one that went on."""
        if exits.outcomes:
            outcomes = exits.outcomes + ([self.state.outcome(exits.mark)] if alive else [])
            self.state.merge(exits.mark, outcomes, private)
        return alive or exits.taken or bool(exits.outcomes)

    # Statements

    def _block(self, body: list[ast.stmt], scope: Scope) -> bool:
        return all(self._statement(statement, scope) for statement in body)

    def _statement(self, node: ast.stmt, scope: Scope) -> bool:
        match node:
            case ast.Expr(value):
                if not isinstance(value, ast.Constant):  # a docstring
                    self.evaluate(value, scope)
            case ast.Assign(targets, value):
                self._assignment(targets, value, scope)
            case ast.If():
                return self._if(node, scope)
            case ast.Return(value):
                frame = self._frames[-1]
                frame.values.append(self.evaluate(value, scope) if value else None)
                return self._leave(frame.returns)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._define(node, scope, scope)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assignment([target], value, scope)
            case ast.AugAssign():
                self._update(node, scope)
            case ast.For() | ast.AsyncFor() | ast.While():
                return self._loop(node, scope)
            case ast.With(items, body) | ast.AsyncWith(items, body):
                return self._with(items, body, scope)
            case ast.Try() | ast.TryStar():
                return self._try(node, scope)
            case ast.Match(subject, cases):
                self.evaluate(subject, scope)
                self._blur([case.pattern for case in cases], scope)
                arms = (partial(self._block, case.body, scope) for case in cases)
                return self.alternatives(*arms, lambda: True)
            case ast.Raise():
                return False
            case ast.Break() | ast.Continue() if self._frames[-1].loops:
                return self._leave(self._frames[-1].loops[-1][isinstance(node, ast.Continue)])
            case ast.Assert(test):
                self.evaluate(test, scope)
            case _:
                self._declaration(node, scope)
        return True

    def _declaration(self, node: ast.stmt, scope: Scope) -> None:
        match node:
            case ast.Import(names):
                for alias in names:
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    self._set(alias.asname or module, Import(scope.module, module), scope)
            case ast.ImportFrom(module, names, level):
                for alias in names:
                    wanted = Import(scope.module, module or "", level, alias.name)
                    self._set(alias.asname or alias.name, wanted, scope)
                    scope.stars += [node] * (alias.name == "*")
            case ast.ClassDef():
                self._class(node, scope)
            case ast.Global(names):
                scope.outer |= dict.fromkeys(names, self.modules.get(scope.module.path, scope))
            case ast.Nonlocal(names):
                for name in names:
                    holder = scope.parent
                    while holder and name not in holder.cell:
                        holder = holder.parent
                    scope.outer[name] = holder or scope
            case ast.Delete(targets):
                for target in targets:
                    if isinstance(target, ast.Subscript):
                        call = Call(self.session, Site(scope.module, target), [], {})
                        self._method(self.evaluate(target.value, scope), "__delitem__", call)
                    else:
                        self.assign(target, Item(Unknown()), scope)

    def _define(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef, scope: Scope, closure: Scope
    ) -> Function:
        """Other decorators than Python's own are taken to leave the function as it is."""
        function = self.function(node, scope)
        function.scope = closure
        names = [getattr(each, "id", getattr(each, "attr", "")) for each in node.decorator_list]
        kinds = ("staticmethod", "classmethod", "property", "cached_property")
        function.kind = next((name for name in names if name in kinds), "")
        if "setter" not in names and "deleter" not in names:
            self._set(node.name, function, scope)
        if scope.module is self.session.home:
            self.functions[node] = function
        return function

    def _class(self, node: ast.ClassDef, scope: Scope) -> None:
        cls = Class(node.name, [self.evaluate(base, scope) for base in node.bases])
        inner = Scope(scope.module, scope, cls.cell)
        for statement in node.body:
            if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
                self._define(statement, inner, scope).owner = cls
            else:
                self._statement(statement, inner)
        heading = " ".join(map(ast.unparse, (*node.bases, *node.decorator_list)))
        if "NamedTuple" in heading or "dataclass" in heading:
            targets = (each.target for each in node.body if isinstance(each, ast.AnnAssign))
            cls.fields = tuple(target.id for target in targets if isinstance(target, ast.Name))
            cls.bases = [base for base in cls.bases if isinstance(base, Class)]
        inherited = (base.fields for base in cls.bases if isinstance(base, Class))
        cls.fields = (*next(inherited, ()), *cls.fields)
        self._set(node.name, cls, scope)
        if scope.module is self.session.home:
            self.classes.append(cls)

    def _assignment(self, targets: list[ast.expr], value: ast.expr, scope: Scope) -> None:
        self.session.bound = value if isinstance(targets[0], ast.Name) else None
        item = self.item(value, scope)
        for target in targets:
            self.assign(target, item, scope)
            if isinstance(item.value, DType) and scope.module is self.session.home:
                if isinstance(value, ast.Call) and not isinstance(target, ast.Subscript):
                    name = getattr(target, "id", getattr(target, "attr", ""))
                    self.records.setdefault((name, Site(scope.module, value)), item.value)

    def _update(self, node: ast.AugAssign, scope: Scope) -> None:
        old, new = self.item(node.target, scope), self.item(node.value, scope)
        site = Site(scope.module, node.target)
        if isinstance(old.value, Array):
            self.session.touch(old.value, site, writes=True)
            self.session.touch(new.value, site)
        elif (
            isinstance(old.value, List) and not old.value.is_tuple and isinstance(node.op, ast.Add)
        ):
            containers.set_items(self.state, old.value, [*old.value.items, *items_of(new.value)])
        else:
            value = self.noted(self.binary(node.op, old, new, site))
            self.assign(node.target, Item(value, site), scope)

    def _set(self, name: str, value: Value, scope: Scope) -> None:
        cell = scope.outer.get(name, scope).cell
        if (old := cell.get(name)) is not value:
            dropped(self.session, old)
        self.state.set(cell, name, value)

    def assign(self, target: ast.expr, item: Item, scope: Scope) -> None:
        value = item.value
        match target:
            case ast.Name(name):
                self._set(name, value, scope)
            case ast.Attribute(owner, name):
                self.set_attribute(self.evaluate(owner, scope), name, value)
            case ast.Subscript(owner, index):
                container = self.evaluate(owner, scope)
                self.session.touch(container, Site(scope.module, target), writes=True)
                key = self.evaluate(index, scope)
                containers.store(self.state, container, key, item._replace(many=False))
            case ast.Tuple(parts) | ast.List(parts):
                self._unpack(parts, value, scope)

    def _unpack(self, targets: list[ast.expr], value: Value, scope: Scope) -> None:
        star = next((at for at, t in enumerate(targets) if isinstance(t, ast.Starred)), None)
        if type(value) is Unknown and star is None:
            self.state.set(value.cell, len, len(targets))
        items = items_of(value)
        if star is not None:
            end = len(items) - (len(targets) - star - 1)
            if end >= star and not any(item.many for item in items):
                items[star:end] = [Item(List(items[star:end]))]
        known = len(items) == len(targets) and not any(item.many for item in items)
        for at, target in enumerate(targets):
            inner = target.value if isinstance(target, ast.Starred) else target
            self.assign(
                inner, items[at] if known else Item(Unknown(getattr(inner, "id", "?"))), scope
            )

    def _if(self, node: ast.If, scope: Scope) -> bool:
        holds = self.decide(node.test, scope)
        if holds is None:
            arms = (partial(self._block, arm, scope) for arm in (node.body, node.orelse))
            return self.alternatives(*arms)
        if not holds and scope.module is self.session.home and "__name__" in ast.dump(node.test):
            self.passed_over.append((node.body, scope))
        return self._block(node.body if holds else node.orelse, scope)

    def _skip(self, body: list[ast.stmt], scope: Scope) -> bool:
        self._blur(body, scope)
        self.session.state.lost_track = True
        return True

    def _with(self, items: list[ast.withitem], body: list[ast.stmt], scope: Scope) -> bool:
        if expects_failure(items):
            return self._skip(body, scope)
        managers = []
        for each in items:
            item = self.item(each.context_expr, scope)
            managers.append(item.value)
            if each.optional_vars:
                self.assign(each.optional_vars, item, scope)
        alive = self._block(body, scope)
        for manager in managers:
            dropped(self.session, manager)
            self.session.escape(manager)  # a queue finishes
        return alive

    def _try(self, node: ast.Try | ast.TryStar, scope: Scope) -> bool:
        if node.handlers and ends_in_failure(node.body):
            return self._skip(node.body, scope) and self._block(node.finalbody, scope)
        caught = " ".join(ast.unparse(h.type) if h.type else "Exception" for h in node.handlers)
        forgiving = any(word in caught for word in ("Exception", "AttributeError", "LogicError"))

        def attempt() -> bool:
            self.session.catching += forgiving
            try:
                alive = self._block(node.body, scope)
            finally:
                self.session.catching -= forgiving
            return alive and self._block(node.orelse, scope)

        # A handler that only gives up or complains is no path worth following.
        handlers = [h.body for h in node.handlers if not isinstance(h.body[-1], ast.Raise)]
        handlers = [
            body
            for body in handlers
            if stored_in(tuple(body))
            or len(body) > 1
            or not isinstance(body[0], ast.Expr | ast.Pass)
        ]
        arms = [partial(self._block, body, scope) for body in handlers]
        alive = self.alternatives(attempt, *arms) if arms else attempt()
        carries_on = any(not isinstance(h.body[-1], ast.Raise | ast.Return) for h in node.handlers)
        frame = self._frames[-1]
        left = frame.returns.taken or any(e.taken for loop in frame.loops for e in loop)
        return self._block(node.finalbody, scope) and (alive or (carries_on and not left))

    # Loops

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While, scope: Scope) -> bool:
        items = [gap()]
        if not isinstance(node, ast.While):
            iterable = self.evaluate(node.iter, scope)
            self.session.touch(iterable, Site(scope.module, node.iter))
            items = items_of(iterable)
        outer = self._passes_around
        if len(items) * outer > _MOST_PASSES:
            items = [gap(self.state.join_all([item.value for item in items]))]
        breaks, alive = self._exits(), True
        self._passes_around *= len(items) or 1
        try:
            for item in items:
                step = self._any_passes if item.many else self._pass
                if not (alive := step(node, item, scope, breaks)):
                    break
        finally:
            self._passes_around = outer
        return self._gather(breaks, alive and self._block(node.orelse, scope))

    def _pass(
        self, node: ast.For | ast.AsyncFor | ast.While, item: Item, scope: Scope, breaks: _Exits
    ) -> bool:
        if isinstance(node, ast.While):
            self.evaluate(node.test, scope)
        else:
            self.assign(node.target, item, scope)
        loops, continues = self._frames[-1].loops, self._exits()
        loops.append((breaks, continues))
        try:
            alive = self._block(node.body, scope)
        finally:
            loops.pop()
        return self._gather(continues, alive)

    def _any_passes(
        self, node: ast.For | ast.AsyncFor | ast.While, item: Item, scope: Scope, breaks: _Exits
    ) -> bool:
        """One pass stands for all, with whatever the loop changes unknown."""
        self._blur(node.body, scope)

        def buffers() -> list[object]:
            names = (
                target.id for target in stored_in(tuple(node.body)) if isinstance(target, ast.Name)
            )
            return [memory_of(scope.cell.get(name)) for name in names]

        def passes() -> bool:
            before = buffers()
            alive = self._pass(node, item, scope, breaks)
            after = buffers()
            # After `a, b = b, a`, the buffers have swapped roles, so the body is run once more.
            swapped = any(
                b and b is not a and b in before for a, b in zip(before, after, strict=True)
            )
            return self._pass(node, item, scope, breaks) if alive and swapped else alive

        return self.alternatives(passes, lambda: True)

    def _blur(self, nodes: list[ast.stmt] | list[ast.pattern], scope: Scope) -> None:
        for target in stored_in(tuple(nodes)):
            cell: Cell | None = None
            if isinstance(target, ast.Name):
                name, cell = target.id, scope.outer.get(target.id, scope).cell
            elif isinstance(target.value, ast.Name):
                name, owner = target.attr, scope.cell.get(target.value.id)
                cell = owner.cell if isinstance(owner, Instance) else None
            if cell is not None and name in cell:
                self.state.set(cell, name, blurred(cell[name], name))


def _walk(nodes: tuple[ast.AST, ...]) -> Iterator[ast.AST]:
    """Not into the functions that are defined there."""
    waiting = list(nodes)
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            waiting += ast.iter_child_nodes(node)


@lru_cache(maxsize=4096)
def stored_in(nodes: tuple[ast.AST, ...]) -> list[ast.Name | ast.Attribute]:
    """The variables and attributes that are assigned to."""
    found = (node for node in _walk(nodes) if isinstance(node, ast.Name | ast.Attribute))
    return [node for node in found if isinstance(node.ctx, ast.Store)]


def _yields(function: Function) -> bool:
    return function.scope.module.may_yield and _has_yield(function.node)


@lru_cache(maxsize=4096)
def _has_yield(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> bool:
    body = () if isinstance(node, ast.Lambda) else tuple(node.body)
    return any(isinstance(each, ast.Yield | ast.YieldFrom) for each in _walk(body))


def _is_public(function: Function) -> bool:
    name = getattr(function.node, "name", "_")
    return function.scope.parent is None and not name.startswith("_")
