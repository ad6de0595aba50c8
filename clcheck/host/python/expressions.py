"""Expressions and calls: the middle layer of the interpreter."""

import ast
from abc import abstractmethod
from collections.abc import Callable, Iterator
from itertools import pairwise

import clcheck.host.python.numpy_results  # noqa: F401  It fills the tables of calls.
from clcheck.host.model import Load
from clcheck.host.python import arrays, containers, dtypes, kernels, texts
from clcheck.host.python.arithmetic import operate
from clcheck.host.python.calls import FUNCTIONS, METHODS, Call
from clcheck.host.python.conditions import compare, is_instance, truth
from clcheck.host.python.containers import items_of
from clcheck.host.python.modules import Site
from clcheck.host.python.objects import Objects, table_of
from clcheck.host.python.session import PythonHostState
from clcheck.host.python.strings import (
    Segment,
    String,
    concatenated,
    kernel_files_in,
    key_of,
    known_text,
    literal,
    plain,
    put,
)
from clcheck.host.python.values import (
    MISSING,
    Array,
    Bound,
    Class,
    Dict,
    DType,
    Entries,
    External,
    Function,
    Instance,
    Item,
    Kernel,
    List,
    Program,
    Scope,
    Super,
    Unknown,
    Value,
    gap,
    number_of,
)

SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.MatMult: "@",
}
Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
_SHORTEST_CODE = 8  # characters


class OutOfSteps(Exception):
    pass


class Expressions(Objects):
    def __init__(self, session: PythonHostState, load: Load) -> None:
        super().__init__(session, load)
        self.steps_left = 0
        self.strings: dict[String, None] = {}  # that the file itself makes

    @abstractmethod
    def invoke(self, function: Function, call: Call) -> Value: ...

    @abstractmethod
    def assign(self, target: ast.expr, item: Item, scope: Scope) -> None: ...

    @abstractmethod
    def alternatives(self, *arms: Callable[[], bool]) -> bool: ...

    @abstractmethod
    def decide(self, test: ast.expr, scope: Scope) -> bool | None: ...

    def is_modelled(self, value: Unknown) -> bool:
        return value.name in FUNCTIONS

    def evaluate(self, node: ast.expr, scope: Scope) -> Value:
        self.steps_left -= 1
        if self.steps_left < 0:
            raise OutOfSteps
        if type(node) is ast.Name:
            return self.lookup(node.id, scope)
        return self.noted(self._compute(node, scope, Site(scope.module, node)))

    def noted(self, value: Value) -> Value:
        if type(value) is String and len(value.value) >= _SHORTEST_CODE:
            self.strings[value] = None
        return value

    def test(self, value: Value) -> bool | None:
        """Whether a value that the host takes as a condition holds."""
        self.session.tested_values.note_test(number_of(value))
        return truth(value)

    def item(self, node: ast.expr, scope: Scope) -> Item:
        return Item(self.evaluate(node, scope), Site(scope.module, node))

    def _compute(self, node: ast.expr, scope: Scope, site: Site) -> Value:
        match node:
            case ast.Attribute():
                return self.attribute(self.evaluate(node.value, scope), node.attr, site)
            case ast.Call():
                return self._call_of(node, scope, site)
            case ast.Constant(value):
                if isinstance(value, str | bytes):
                    return literal(site, value)
                return value if value is None or isinstance(value, int | float) else Unknown()
            case ast.Tuple() | ast.List() | ast.Set():
                return List(self._items(node.elts, scope), is_tuple=isinstance(node, ast.Tuple))
            case ast.Subscript():
                return self._subscript(node, scope, site)
            case ast.BinOp():
                return self._chain(node, scope)
            case ast.UnaryOp():
                return self._unary(node, scope, site)
            case ast.Compare():
                return self._comparison(node, scope, site)
            case ast.BoolOp():
                return self._short_circuit(isinstance(node.op, ast.Or), node.values, scope)
            case ast.IfExp(test, body, orelse):
                holds = self.decide(test, scope)
                arms = [body, orelse] if holds is None else [body if holds else orelse]
                return self._one_of(arms, scope)
            case ast.JoinedStr():
                return self._interpolated(node, scope, site)
            case ast.Dict():
                return self._dictionary(node, scope)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node, scope)
            case ast.Lambda():
                return self.function(node, scope)
            case ast.NamedExpr(target, value):
                item = self.item(value, scope)
                self.assign(target, item, scope)
                return item.value
            case ast.Slice(lower, upper, step):
                return slice(
                    *(part and self.evaluate(part, scope) for part in (lower, upper, step))
                )
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.session.escape(self.evaluate(child, scope))
        return Unknown()

    def function(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, scope: Scope
    ) -> Function:
        spec = node.args
        positional = zip([*spec.posonlyargs, *spec.args][::-1], spec.defaults[::-1], strict=False)
        pairs = (*positional, *zip(spec.kwonlyargs, spec.kw_defaults, strict=True))
        return Function(node, scope, {a.arg: self.evaluate(d, scope) for a, d in pairs if d})

    def _items(self, nodes: list[ast.expr], scope: Scope) -> list[Item]:
        items: list[Item] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                site = Site(scope.module, node, label="*")
                spread = items_of(self.evaluate(node.value, scope))
                items += (each if each.site else each._replace(site=site) for each in spread)
            else:
                items.append(self.item(node, scope))
        return items

    def _subscript(self, node: ast.Subscript, scope: Scope, site: Site) -> Value:
        container, index = self.evaluate(node.value, scope), self.evaluate(node.slice, scope)
        if isinstance(container, Array):
            several = isinstance(index, List) and index.is_tuple
            indexes = [item.value for item in items_of(index)] if several else [index]
            return arrays.indexed(self.session, container, indexes, site)
        if isinstance(index, slice):
            return containers.sliced(container, [index.start, index.stop, index.step])
        if isinstance(container, Instance) and not container.cls.fields:
            getter = self.attribute(container, "__getitem__", site)
            if isinstance(getter, Bound):
                return self.call(getter, Call(self.session, site, [Item(index)], {}))
        if isinstance(container, Dict) and isinstance(key_of(index), Unknown | DType):
            names = [known_text(item.value) or "" for _, item in container.entries.known.values()]
            if names and container.entries.others is MISSING and all(map(str.isidentifier, names)):
                return self.state.one_of(names)
        return containers.subscript(container, index)

    def _chain(self, node: ast.BinOp, scope: Scope) -> Value:
        """From the left, and without recursion: a long source may be joined with `+` alone."""
        links = [node]
        while isinstance(links[-1].left, ast.BinOp):
            links.append(links[-1].left)
        left = self.item(links[-1].left, scope)
        for link in reversed(links):
            site = Site(scope.module, link)
            left = Item(self.binary(link.op, left, self.item(link.right, scope), site), site)
        return left.value

    def binary(self, operator: ast.operator, first: Item, second: Item, site: Site) -> Value:
        symbol, left, right = SYMBOLS[type(operator)], first.value, second.value
        if isinstance(left, String) or isinstance(right, String):
            if symbol == "+":
                return concatenated([first[:2], second[:2]])
            if symbol == "%" and isinstance(left, String):
                return texts.percent(left, right)
            return texts.joined_path([left, right]) if symbol == "/" else Unknown()
        if isinstance(left, Array) or isinstance(right, Array):
            return arrays.combined(self.session, symbol, left, right, site)
        if isinstance(left, List) or isinstance(right, List):
            sequence, other = (left, right) if isinstance(left, List) else (right, left)
            assert isinstance(sequence, List)
            items = [*items_of(left), *items_of(right)] if symbol == "+" else [gap()]
            if symbol == "*" and isinstance(other, int) and other <= containers.MOST_ITEMS:
                items = list(sequence.items) * other
            fits = len(items) <= containers.MOST_ITEMS
            return List(items if fits else [gap()], is_tuple=sequence.is_tuple)
        return operate(symbol, left, right)

    def _unary(self, node: ast.UnaryOp, scope: Scope, site: Site) -> Value:
        value = self.evaluate(node.operand, scope)
        if isinstance(node.op, ast.Not):
            holds = self.test(value)
            return Unknown() if holds is None else not holds
        if isinstance(value, Array):
            return arrays.combined(self.session, "*", value, 1, site)
        if isinstance(node.op, ast.UAdd):
            return value
        return operate("-", -1 if isinstance(node.op, ast.Invert) else 0, value)

    def _comparison(self, node: ast.Compare, scope: Scope, site: Site) -> Value:
        values = [self.evaluate(part, scope) for part in (node.left, *node.comparators)]
        identity = isinstance(node.ops[0], ast.Is | ast.IsNot | ast.In | ast.NotIn)
        if not identity and any(isinstance(value, Array) for value in values[:2]):
            return arrays.combined(self.session, "==", values[0], values[1], site)
        for one, other in pairwise(map(number_of, values)):
            self.session.tested_values.note_comparison(one, other)
        answers = set(map(compare, node.ops, values, values[1:]))
        return False if False in answers else Unknown() if None in answers else True

    def _short_circuit(self, stop_at: bool, nodes: list[ast.expr], scope: Scope) -> Value:
        possible = []
        for node in nodes:
            value = self.evaluate(node, scope)
            holds = self.test(value)
            if holds is None or holds == stop_at or node is nodes[-1]:
                possible.append(value)
            if holds == stop_at:
                break
        return self.state.join_all(possible)

    def _one_of(self, nodes: list[ast.expr], scope: Scope) -> Value:
        if len(nodes) == 1:
            return self.evaluate(nodes[0], scope)
        values: list[Value] = []

        def arm(node: ast.expr) -> Callable[[], bool]:
            return lambda: values.append(self.evaluate(node, scope)) is None  # type: ignore[func-returns-value]

        self.alternatives(*map(arm, nodes))
        return self.state.join_all(values)

    def _interpolated(self, node: ast.JoinedStr, scope: Scope, site: Site) -> String:
        segments, offset = [], 0
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                value = self.evaluate(part.value, scope)
                spec = (
                    known_text(self.evaluate(part.format_spec, scope)) if part.format_spec else ""
                )
                quoted = part.conversion in (ord("r"), ord("a")) and isinstance(value, String)
                if spec is None or quoted:
                    value = Unknown()
                value = texts.formatted(value, lambda raw, spec=spec: format(raw, spec), spec or "")  # type: ignore[misc]
                place = Segment("", site, offset, offset + 1)
                segments += put(ast.unparse(part.value), value, place)
                offset += 1
            elif isinstance(part, ast.Constant) and isinstance(part.value, str):
                text = literal(site, part.value).value
                segments.append(Segment(text, site, offset, offset + len(text)))
                offset += len(text)
        return String(segments)

    def _dictionary(self, node: ast.Dict, scope: Scope) -> Dict:
        entries = Entries({})
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                entries = containers.updated(entries, self.evaluate(value, scope))
            else:
                index = self.evaluate(key, scope)
                entries = containers.with_entry(entries, index, self.item(value, scope))
        return Dict(entries)

    def _comprehension(self, node: Comprehension, scope: Scope) -> Value:
        inner = Scope(scope.module, scope)
        items = []
        for many in self._passes(node.generators, inner):
            if isinstance(node, ast.DictComp):
                item = Item(List([self.item(node.key, inner), self.item(node.value, inner)]))
            else:
                item = self.item(node.elt, inner)
            items.append(item._replace(many=many))
        if isinstance(node, ast.DictComp):
            return Dict(containers.updated(Entries({}), List(items)))
        known = len(items) <= containers.MOST_ITEMS and not isinstance(node, ast.SetComp)
        return List(items if known else [gap()])

    def _passes(self, loops: list[ast.comprehension], scope: Scope) -> Iterator[bool]:
        """Bind a comprehension's variables in turn. True is a pass that may run 0 or n times."""
        if not loops:
            yield False
            return
        for item in items_of(self.evaluate(loops[0].iter, scope)):
            self.assign(loops[0].target, item, scope)
            answers = {truth(self.evaluate(test, scope)) for test in loops[0].ifs}
            if False not in answers:
                doubtful = item.many or None in answers
                yield from (doubtful or many for many in self._passes(loops[1:], scope))

    def _call_of(self, node: ast.Call, scope: Scope, site: Site) -> Value:
        callee = self.evaluate(node.func, scope)
        call = Call(self.session, site, self._items(node.args, scope), {})
        for keyword in node.keywords:
            item = self.item(keyword.value, scope)
            if keyword.arg:
                call.keywords[keyword.arg] = item
                continue
            known, others = item.value.entries if isinstance(item.value, Dict) else ({}, None)
            call.keywords |= {key: pair[1] for key, pair in known.items() if isinstance(key, str)}
            call.more_keywords |= others is not MISSING
        if isinstance(callee, External) and callee.name.startswith("builtins."):
            if (value := self._built_in(callee.member, call, scope)) is not MISSING:
                return value
        return self.call(callee, call)

    def _built_in(self, name: str, call: Call, scope: Scope) -> Value:
        """Those that need the interpreter itself."""
        first, second = call.get(0), call.get(1)
        match name, len(call.items):
            case "getattr", 2 | 3:
                return self._get_attribute(call, first, second)
            case "setattr", 3:
                self.set_attribute(first, known_text(second), call.get(2))
                return None
            case "hasattr", _:
                self.session.tested_names.add(known_text(second))
                return Unknown()
            case "isinstance", 2:
                answer = is_instance(first, second)
                return Unknown() if answer is None else answer
            case "super", _:
                receiver = second if call.items else self.lookup("<self>", scope)
                after = first if call.items else self.lookup("<class>", scope)
                return Super(receiver, after) if isinstance(after, Class) else Unknown()
            case "locals" | "vars" | "globals", 0:
                holder = self.modules.get(scope.module.path, scope) if name == "globals" else scope
                return table_of(holder.cell, Unknown())
            case "map", 2:
                return List(
                    item._replace(
                        value=self.call(
                            first, Call(self.session, call.site, [item._replace(many=False)], {})
                        )
                    )
                    for item in items_of(second)
                )
        return MISSING

    def _get_attribute(self, call: Call, owner: Value, name: Value) -> Value:
        text = known_text(name)
        program = owner.cell.get(Program) if isinstance(owner, Instance) else owner
        value = Unknown() if text is None else self.attribute(owner, text, call.site)
        if isinstance(program, Program) and (text is None or isinstance(value, Kernel)):
            value = kernels.kernel_of(self.session, program, name, call.site)
            value.sure = value.sure and len(call.items) == 2
        return value

    def call(self, callee: Value, call: Call) -> Value:
        value = MISSING
        if isinstance(callee, Bound):
            receiver, function = callee
            if isinstance(function, str):
                return self._method(receiver, function, call)
            call.items = [Item(receiver), *call.items]
            return self.call(function, call)
        if isinstance(callee, Function):
            value = self.invoke(callee, call)
            if isinstance(value, Unknown | String) and not kernel_files_in(value):
                value = kernels.stand_in_for_file(call, value)
        elif isinstance(callee, Class):
            value = self.instantiate(callee, call)
        elif isinstance(callee, Instance):
            value = self.call(self.attribute(callee, "__call__", call.site), call)
        elif isinstance(callee, Kernel):
            value = kernels.launch(call, callee)
        elif isinstance(callee, DType):
            value = dtypes.scalar(call, callee)
        elif isinstance(callee, External) and callee.name in FUNCTIONS:
            value = FUNCTIONS[callee.name](call)
        elif isinstance(callee, External) and callee.member == "Template":  # of whichever library
            value = texts.unchanged(call)
        elif isinstance(callee, External) and callee.name.startswith("numpy.random."):
            if callee.member in ("default_rng", "RandomState"):
                value = self.external(f"{callee.name}()")
        return self._unknown_call(callee, call) if value is MISSING else value

    def _method(self, receiver: Value, name: str, call: Call) -> Value:
        model = METHODS.get((Unknown if isinstance(receiver, Unknown) else type(receiver), name))
        if model and (value := model(call, receiver)) is not MISSING:
            return value
        if isinstance(receiver, List) and not receiver.is_tuple:
            containers.set_items(self.state, receiver, [gap()])
        elif isinstance(receiver, Dict):
            self.state.set(receiver.cell, "entries", Entries({}, Unknown()))
        self.session.touch(receiver, call.site, writes=name in ("fill", "sort"))
        self.session.escape(receiver)
        callee = Unknown()
        callee.member = name
        return self._unknown_call(callee, call)

    def _unknown_call(self, callee: Value, call: Call) -> Value:
        value = kernels.guess(call, callee if isinstance(callee, Unknown) else Unknown())
        if isinstance(value, Unknown):
            for argument in call.values():
                self.session.touch(argument, call.site)
                self.session.escape(argument)
        return value

    def instantiate(self, cls: Class, call: Call) -> Instance:
        instance = Instance(cls)
        self.session.instances[cls] = instance
        if any("__init__" in each.cell for each in cls.lineage()) or not cls.fields:
            start = Super(instance, Class("", []))
            self.call(self.attribute(start, "__init__", call.site), call)
            return instance
        for position, name in enumerate(cls.fields):
            if (value := call.get(position, name)) is not MISSING:
                instance.cell[name] = value
        if "__post_init__" in cls.cell:
            finish = self.attribute(instance, "__post_init__", call.site)
            self.call(finish, Call(self.session, call.site, [], {}))
        return instance


def _named_tuple(call: Call) -> Value:
    spec = call.get(1, "field_names")
    text = known_text(spec)
    words = [plain(word) for word in text.replace(",", " ").split()] if text else None
    names = list(map(known_text, words or containers.values_of(spec) or [None]))
    return MISSING if None in names else Class("", [], fields=tuple(filter(None, names)))


FUNCTIONS["collections.namedtuple"] = _named_tuple
