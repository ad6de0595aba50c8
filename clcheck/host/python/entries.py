"""Runs a host from each place at which it can be entered.

The top level goes first. Then comes each function that nothing has called, with arguments that are
unknown, and each method, on an object as its constructor leaves it.
"""

import ast
import os
from collections import Counter
from collections.abc import Callable
from functools import partial

from clcheck.host.model import Load, SourceFile
from clcheck.host.python.calls import Call
from clcheck.host.python.expressions import OutOfSteps
from clcheck.host.python.modules import Site
from clcheck.host.python.session import PythonHostState
from clcheck.host.python.state import blurred
from clcheck.host.python.statements import Interpreter, stored_in
from clcheck.host.python.strings import kernel_files_in, plain
from clcheck.host.python.values import Cell, Class, Function, Instance, Item, List, Scope, gap

_STEPS = 60_000  # for one entry
_STEPS_IN_ALL = 400_000
_LEAST_STEPS = 2_000  # for each entry after those are spent


class Entries:
    def __init__(self, session: PythonHostState, load: Load) -> None:
        home = session.home
        self.session = session
        self.interpreter = Interpreter(session, load)
        self.finished = True  # no entry ran out of steps
        package = os.path.join(os.path.dirname(home.path), "__init__.py")
        self.is_library = load(package) is not None
        self._spent = 0
        self._scope = self.interpreter.modules[home.path] = Scope(home)
        named = (n for n in home.nodes if isinstance(n, ast.Name | ast.Attribute))
        self._uses = Counter(n.id if isinstance(n, ast.Name) else n.attr for n in named)
        self._nowhere = Site(home, ast.Name("", lineno=1, col_offset=0))
        self._entered: set[ast.AST] = set()

    def run(self) -> None:
        interpreter, scope = self.interpreter, self._scope
        scope.cell["__name__"] = plain("module" if self.is_library else "__main__")
        self.attempt(partial(interpreter.run, scope.module.tree.body, scope))
        declared = (node for node in scope.module.nodes if isinstance(node, ast.Global))
        self._blur(scope.cell, {name for node in declared for name in node.names})
        first_guess = self.session.last_guess
        done: set[Class] = set()
        while True:
            if function := self._next(lambda each: each.owner is None):
                self._enter(function, [])
                self.session.last_guess = first_guess
            elif cls := next((c for c in interpreter.classes[::-1] if c not in done), None):
                done.add(cls)
                self._enter_class(cls)
                self.session.last_guess = first_guess
            else:
                break
        self.session.repeating = True
        for body, where in interpreter.passed_over:
            self._maybe(partial(interpreter.run, body, where))
        for node, function in list(interpreter.functions.items()):
            if node in interpreter.cut_short and node not in self._entered:
                instance = self.session.instances.get(function.owner) if function.owner else None
                self._enter(function, self._receiver(function, instance))

    def _next(self, wanted: Callable[[Function], bool]) -> Function | None:
        """The next function to read by itself, preferring one that nothing in the file calls."""
        entered = self.interpreter.entered
        waiting = [
            f for n, f in self.interpreter.functions.items() if n not in entered and wanted(f)
        ]
        return min(waiting, key=self._rank, default=None)

    def _rank(self, function: Function) -> tuple[bool, bool]:
        """Of methods, those that set the object up go first."""
        node = function.node
        assert not isinstance(node, ast.Lambda)
        sets_up = any(isinstance(each, ast.Attribute) for each in stored_in(tuple(node.body)))
        return self._uses[node.name] > 0, not sets_up

    def _enter_class(self, cls: Class) -> None:
        lineage = cls.lineage()
        if not self._next(lambda each: each.owner in lineage):
            return
        if cls.foreign_bases():
            self._guess_sources(cls)
        if cls not in self.session.instances:
            self.session.next_era()
            self.attempt(partial(self.interpreter.instantiate, cls, self._call([])))
            constructors = (each.cell.get("__init__") for each in lineage)
            self._entered.update(each.node for each in constructors if isinstance(each, Function))
        instance = self.session.instances.get(cls) or Instance(cls)
        changed: set[str] = set()
        for node, method in self.interpreter.functions.items():
            assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
            is_over = node.name.startswith("_") and node in self.interpreter.entered
            if method.owner in lineage and not is_over:
                stores = stored_in(tuple(node.body))
                changed.update(each.attr for each in stores if isinstance(each, ast.Attribute))
        for cell in (instance.cell, *(each.cell for each in lineage)):
            self._blur(cell, changed)
        while function := self._next(lambda each: each.owner in lineage):
            self._enter(function, self._receiver(function, instance))

    def _guess_sources(self, cls: Class) -> None:
        """A list of kernel files in a class is there for its unseen base class to join."""
        lists = (kernel_files_in(v) for v in cls.cell.values() if isinstance(v, List))
        if files := next(filter(None, lists), None):
            sources = tuple(
                f._replace(edited=True) if isinstance(f, SourceFile) else f for f in files
            )
            self.session.guessed_builds.setdefault(sources, [])
            self.session.last_guess = sources

    def _receiver(self, function: Function, instance: Instance | None) -> list[Item]:
        if instance is None or function.kind == "staticmethod":
            return []
        return [Item(instance.cls if function.kind == "classmethod" else instance)]

    def _blur(self, cell: Cell, names: set[str]) -> None:
        for name in names & cell.keys():
            self.session.state.set(cell, name, blurred(cell[name], name))

    def _call(self, items: list[Item]) -> Call:
        return Call(self.session, self._nowhere, [*items, gap()], {}, more_keywords=True)

    def _enter(self, function: Function, items: list[Item]) -> None:
        self._entered.add(function.node)
        self.interpreter.entered.add(function.node)
        self._maybe(partial(self.interpreter.invoke, function, self._call(items)))

    def _maybe(self, work: Callable[[], object]) -> None:
        self.session.next_era()
        self.interpreter.alternatives(partial(self.attempt, work), lambda: True)

    def attempt(self, work: Callable[[], object]) -> bool:
        steps = max(min(_STEPS, _STEPS_IN_ALL - self._spent), _LEAST_STEPS)
        self.interpreter.steps_left = steps
        try:
            work()
        except (OutOfSteps, RecursionError):
            self.finished = False
            self.session.abandon()
        self._spent += steps - self.interpreter.steps_left
        return True
