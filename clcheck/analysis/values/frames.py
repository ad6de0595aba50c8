"""From expressions to terms, in one call of one function."""

from typing import Any

from clcheck.analysis.usage import changed_variables
from clcheck.analysis.values import builtins
from clcheck.analysis.values.arithmetic import lane_count, lane_type, limits
from clcheck.analysis.values.flow import changes_in, decayed
from clcheck.analysis.values.history import History
from clcheck.analysis.values.terms import NULL, Region, Term, Terms, is_opaque
from clcheck.project.launches import Launch
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.semantics.layout import offset_of, size_of
from clcheck.semantics.unit import Unit

MOST_HOPS = 16  # from a variable to the variables that it was worked out from
LONGEST_HELPER = 300  # tokens, for its result to be worked out
MOST_CALLS = 8  # inside one another
_MIRRORED = {">": "<", ">=": "<="}
_TESTS = ("<", "<=", "==", "!=", "&&", "||")


class World(Terms):
    """What a function shares with the calls that it makes. `launch` is None in a helper."""

    def __init__(self, unit: Unit, launch: Launch | None) -> None:
        super().__init__()
        self.unit = unit
        self.launch = launch
        self.bits = unit.dialect.address_bits
        self.needs = 0  # what a caller could add to the answers given so far
        self.doubted = MOST_CALLS  # the least depth of a call whose own conditions mattered
        self.hops = 0
        self.variables: dict[n.Variable, Term] = {}  # their addresses

    def doubt(self, depth: int = 0) -> None:
        """Note that an answer may differ when the calls below this depth are made again."""
        self.doubted = min(self.doubted, depth)

    def size(self, type: t.Type) -> int | None:
        return type.size if isinstance(type, t.Scalar) else size_of(type, self.bits)


class Frame:
    def __init__(
        self,
        world: World,
        function: n.Function,
        caller: "Frame | None" = None,
        call: n.Call | None = None,
    ) -> None:
        self.world = world
        self.function = function
        self.caller = caller
        self.call = call
        self.depth: int = caller.depth + 1 if caller else 0
        self.history = History(self)
        self.facts: dict[object, Any] = {}
        self.asked: set[tuple[int, int]] = set()  # the lanes of arguments that were looked at
        self._changes = changes_in(function)
        self._terms: dict[object, Term] = {}
        self._callees: dict[n.Call, Frame | None] = {}

    def value(self, expr: n.Expr, lane: int = 0) -> Term:
        """The term for a rule to judge, which will be asked again if a caller knows more."""
        term = self.term(expr, lane)
        if term.needs and (term.region or not is_opaque(term)):
            self.world.needs |= term.needs
        return term

    def lanes(self, expr: n.Expr) -> list[Term]:
        """The different values among a vector's lanes, or a scalar's one value."""
        count = lane_count(expr.type)
        return list(dict.fromkeys([self.value(expr, lane) for lane in range(count)]))

    def term(self, expr: n.Expr, lane: int = 0) -> Term:
        if expr.value is not None and type(expr.type) is not t.Pointer:
            return self.world.constant(expr.value)
        if lane and type(expr.type) not in (t.Vector, t.Struct):
            lane = 0
        key = (expr, lane) if lane else expr
        term = self._terms.get(key)
        if term is None:
            build = _BUILDERS.get(type(expr))
            term = self._terms[key] = (build and build(self, expr, lane)) or self.unknown(
                expr.type, key, lane
            )
        return term

    def unknown(self, of: t.Type, key: object, lane: int = 0) -> Term:
        if type(of) is t.Pointer:
            return self.world.start(Region(""))
        return self.world.leaf("unknown", lane_type(of, lane), (self, key))

    def enter(self, call: n.Call) -> "Frame | None":
        if call not in self._callees:
            callee = self.world.unit.definition(call)
            frame: Frame | None = self
            while frame and frame.function is not callee:
                frame = frame.caller
            self._callees[call] = (
                Frame(self.world, callee, self, call)
                if callee
                and not frame
                and self.depth < MOST_CALLS
                and len(call.arguments) == len(callee.parameters)
                else None
            )
        return self._callees[call]

    # Variables

    def _name(self, node: n.Name, lane: int) -> Term | None:
        variable, world = node.symbol, self.world
        if type(variable) is not n.Variable:
            return None
        if type(variable.type) is t.Array:
            return self.address(node)
        fixed = variable.place & (t.CONST | t.CONSTANT) or variable.type is t.SAMPLER
        if not fixed and (variable.scope == "program" or not variable.place & t.PRIVATE):
            at = world.constant(lane)
            return world.opaque("load", lane_type(node.type, lane), self._start(variable), at)
        if variable.place & t.VOLATILE or (not fixed and variable in self._changes.escaped):
            return self.unknown(node.type, (variable, lane), lane)
        if world.hops >= MOST_HOPS:
            return None
        world.hops += 1
        try:
            if variable in self._changes.variables:
                return self.history.before(node, variable, lane)
            return self.initial(variable, lane)
        finally:
            world.hops -= 1

    def initial(self, variable: n.Variable, lane: int) -> Term:
        key = (variable, lane)
        term = self._terms.get(key)
        if term is None:
            if variable.scope == "parameter":
                term = self._parameter(variable, lane)
            else:
                term = self._terms[key] = self.unknown(variable.type, key, lane)  # for `int x = x`
                if variable.init:
                    term = self.term(variable.init, lane)
            self._terms[key] = term
        return term

    def _parameter(self, variable: n.Variable, lane: int) -> Term:
        world, parameters = self.world, self.function.parameters
        if variable not in parameters:  # a block's
            return self.unknown(variable.type, (variable, lane))
        position = parameters.index(variable)
        if self.caller and self.call:
            self.asked.add((position, lane))
            return self.caller.term(self.call.arguments[position], lane)
        hosted = world.launch is not None
        if type(variable.type) is t.Pointer:
            term = world.start(Region(variable.name, variable=variable, is_buffer=hosted))
        else:
            kind = "input" if hosted else "unknown"
            term = world.leaf(kind, lane_type(variable.type, lane), (variable, lane))
        term.needs = 0 if hosted else 2 << position
        return term

    def stored(self, node: n.Assign | n.Increment, lane: int) -> Term:
        """What an assignment leaves in one lane of its target."""
        target = node.target
        if isinstance(node, n.Increment):
            op, right, scalar = node.op[0], self.world.constant(1), t.scalar_of(target.type)
        elif node.op == "=":
            return self.term(node.source, lane)
        else:
            op, right = node.op[:-1], self.term(node.source, lane)
            scalar = t.scalar_of(target.type if op in ("<<", ">>") else node.source.type)
        left = self.term(target, lane)
        if type(target.type) is t.Pointer:
            return self.moved(left, right, target.type.target, op) or self.unknown(
                target.type, node
            )
        if scalar is None or t.scalar_of(target.type) is None:
            return self.unknown(target.type, (node, lane))
        result = self.world.make(op, scalar, self.world.make("cast", scalar, left), right)
        return self.world.make("cast", t.scalar_of(target.type), result)

    def _assignment(self, node: n.Assign | n.Increment, lane: int) -> Term:
        if isinstance(node, n.Increment) and node.postfix:
            return self.term(node.target, lane)
        return self.stored(node, lane)

    # Memory

    def _start(self, variable: n.Variable) -> Term:
        world = self.world
        if variable not in world.variables:
            size = world.size(variable.type)
            region = Region(variable.name, variable.type, size, variable, variable)
            world.variables[variable] = world.start(region)
        return world.variables[variable]

    def moved(self, pointer: Term, count: Term, element: t.Type, op: str = "+") -> Term | None:
        """A pointer, some elements further on."""
        world = self.world
        size = 1 if element is t.VOID else world.size(element)
        if size is None or pointer.region is None:
            return None
        step = world.constant(size if op == "+" else -size)
        return world.make("+", None, pointer, world.make("*", None, self.signed(count), step))

    def signed(self, index: Term) -> Term:
        """An index as address arithmetic takes it, where the largest `size_t` is -1."""
        return self.world.make("cast", t.SIGNED[self.world.bits // 8], index)

    def address(self, node: n.Expr) -> Term | None:
        """Where an lvalue is."""
        if type(node) is n.Name and type(node.symbol) is n.Variable:
            return self._start(node.symbol)
        if type(node) is n.Deref:
            return self.term(node.pointer)
        if type(node) is n.Index:
            pointed = type(node.base.type) is t.Pointer
            base = self.term(node.base) if pointed else self.address(node.base)
            return base and self.moved(base, self.term(node.index), node.type)
        if type(node) is n.Swizzle and len(node.lanes) == 1 and type(node.base) is not n.Swizzle:
            base = self.address(node.base)
            return base and self.moved(base, self.world.constant(node.lanes[0]), node.type)
        if type(node) is n.Member and type(node.base.type) is t.Struct:
            base = self.address(node.base)
            offset = offset_of(node.base.type, node.field, self.world.bits)
            if base and offset is not None:
                return self.moved(base, self.world.constant(offset), t.CHAR)
        return None

    def _decay(self, node: n.Expr) -> Term | None:
        address = self.address(node)
        if type(node) is not n.Member or not is_sized(node) or not address or not address.region:
            return address
        key = (address, node.field)
        if key not in self.facts:
            size, name = self.world.size(node.type), node.field.name or ""
            region = Region(name, node.type, size, address.region.variable, node.field, address)
            self.facts[key] = self.world.start(region)
        start: Term = self.facts[key]
        return start

    def _address_of(self, node: n.AddressOf, lane: int) -> Term | None:
        return self.address(node.operand)

    def _load(self, node: n.Index | n.Deref | n.Member, lane: int) -> Term | None:
        world, scalar = self.world, t.scalar_of(node.type)
        if type(node.type) is t.Array:
            return self._decay(node)
        if scalar is None:
            return None
        if type(node) is n.Member and _is_own_member(node):
            assert type(node.base.type) is t.Struct
            return self.term(node.base, node.base.type.fields.index(node.field))
        if type(node) is n.Index:
            if type(node.base.type) is t.Vector:
                at = node.index.value
                return self.term(node.base, at) if at in range(node.base.type.length) else None
            if table := _table(node.base, self.function):
                index = self.term(node.index)
                if index.value in range(len(table)):
                    return world.constant(table[index.value])
                term = world.opaque("table", scalar, index, self._decay(node.base) or index)
                term.data, term.range = table, (min(table), max(table))
                return term
        address = self.address(node)
        if address is None or not node.place & (t.GLOBAL | t.CONSTANT | t.LOCAL):
            return None
        return world.opaque("load", scalar, address, world.constant(lane))

    # Operators

    def _cast(self, node: n.Cast, lane: int) -> Term | None:
        operand = node.operand
        if type(node.type) is t.Pointer:
            if type(operand.type) is t.Array:
                return self._decay(operand)
            if type(operand.type) is t.Pointer:
                return self.term(operand)
            return self.world.start(NULL) if operand.value == 0 else None
        if node.type is t.SAMPLER:
            return self.term(operand)
        scalar = t.scalar_of(node.type)
        if scalar is None or t.scalar_of(operand.type) is None:
            return None
        if operand.type is t.BOOL and type(node.type) is t.Vector:
            return None  # 1 or -1: compilers differ
        return self.world.make("cast", scalar, self.term(operand, lane))

    def _unary(self, node: n.Unary, lane: int) -> Term | None:
        world, scalar = self.world, t.scalar_of(node.type)
        if scalar is None:
            return None
        if node.op == "!":
            return self.truth(node, world.make("!", t.INT, self.test(node.operand, lane)))
        operand = self.term(node.operand, lane)
        if node.op == "+":
            return operand
        zero = 0.0 if scalar.is_float else 0
        start = zero if node.op == "-" else -1 if scalar.signed else limits(scalar)[1]
        if node.op == "~" and operand.op == "mask":
            return self.truth(node, world.make("!", t.INT, operand.args[0]))
        return world.make("-", scalar, world.constant(start), operand)

    def test(self, expr: n.Expr, lane: int = 0) -> Term:
        """An expression as a condition."""
        term = self.term(expr, lane)
        if type(expr.type) is not t.Pointer:
            return term
        region = term.region
        if region and (region is NULL or region.type):
            return self.world.constant(int(region is not NULL))
        test = self.world.leaf("unknown", t.BOOL, term)
        test.needs = term.needs
        return test

    def truth(self, node: n.Expr, test: Term) -> Term:
        """A comparison's result, which in a vector is -1 for true."""
        if type(node.type) is not t.Vector:
            return test
        mask = self.world.make("mask", node.type.element, test)
        mask.data = mask.data or node
        return mask

    def _binary(self, node: n.Binary, lane: int) -> Term | None:
        world, op, left, right = self.world, node.op, node.left, node.right
        if op == ",":
            return self.term(right, lane)
        if op in _MIRRORED:
            op, left, right = _MIRRORED[op], right, left
        if op in ("&&", "||"):
            return self.truth(
                node, world.make(op, t.INT, self.test(left, lane), self.test(right, lane))
            )
        a, b = self.term(left, lane), self.term(right, lane)
        if type(node.type) is t.Pointer:
            return self.moved(a, b, node.type.target, op)
        scalar = t.scalar_of(node.type)
        if type(left.type) is t.Pointer:
            if op in ("==", "!=") and NULL in (a.region, b.region):
                other = self.test(left if b.region is NULL else right)
                return other if op == "!=" else world.make("!", t.INT, other)
            if op == "-" or a.region is None or a.region is not b.region:
                return None
        elif scalar is None or not t.scalar_of(left.type) or not t.scalar_of(right.type):
            return None
        if op in _TESTS:
            return self.truth(node, world.make(op, t.INT, a, b))
        if a.op == b.op == "mask" and op in ("&", "|"):
            return self.truth(node, world.make(op * 2, t.INT, a.args[0], b.args[0]))
        return world.make(op, scalar, a, b)

    def _conditional(self, node: n.Conditional, lane: int) -> Term | None:
        test = self.test(node.condition, lane)
        if type(node.condition.type) is t.Vector:
            test = builtins.top_bit(self.world, test, node.condition.type.element)
        ways = self.term(node.then, lane), self.term(node.otherwise, lane)
        return self.world.make("?:", lane_type(node.type, lane), test, *ways)

    def _swizzle(self, node: n.Swizzle, lane: int) -> Term | None:
        base, chosen = node.base, node.lanes[lane]
        real = type(base.type) is t.Vector and chosen < base.type.length
        return self.term(base, chosen) if real else None

    def _vector(self, node: n.VectorLiteral, lane: int) -> Term | None:
        if len(node.items) == 1:
            single = node.items[0]
            boolean = n.as_written(single).type is t.BOOL
            return None if boolean else self.term(single, lane)
        for item in node.items:
            length = item.type.length if type(item.type) is t.Vector else 1
            if lane < length:
                return self.term(item, lane)
            lane -= length
        return None

    def _initializer(self, node: n.Initializer, lane: int) -> Term | None:
        path: tuple[int | t.Field, ...] = (lane,) if type(node.type) is t.Vector else ()
        if type(node.type) is t.Struct:
            path = tuple(node.type.fields[lane : lane + 1])
        if path in node.paths and all(type(item.type) is not t.Vector for item in node.items):
            return self.term(node.items[node.paths.index(path)])
        return None

    def _call(self, node: n.Call, lane: int) -> Term | None:
        if node.callee is None:
            return builtins.result(self, node, lane)
        callee = self.enter(node)
        if callee is None or self.world.hops >= MOST_HOPS:
            return None
        if callee.function.end - callee.function.start > LONGEST_HELPER:
            return None
        self.world.hops += 4  # helpers that call helpers multiply
        try:
            return callee.history.result(lane)
        finally:
            self.world.hops -= 4


def is_sized(array: n.Expr) -> bool:
    """Whether an array's length is meant: a struct may end in a token one that is outgrown."""
    if type(array.type) is not t.Array or array.type.length is None:
        return False
    if type(array) is n.Member and type(array.base.type) is t.Struct and array.type.length <= 1:
        return array.field is not array.base.type.fields[-1] or type(array.base) is n.Name
    return True


def _is_own_member(node: n.Member) -> bool:
    """Whether this is a scalar in a private struct, which is followed like a variable."""
    whole = node.base
    if type(whole.type) is not t.Struct or whole.type.is_union or type(node.type) is t.Vector:
        return False
    return type(whole) is n.Call or (type(whole) is n.Name and bool(whole.place & t.PRIVATE))


def _table(array: n.Expr, function: n.Function) -> list[int] | None:
    """The contents of a short array of integers that never changes."""
    if type(array) is not n.Name or type(array.symbol) is not n.Variable:
        return None
    init, of = array.symbol.init, array.type
    if type(init) is not n.Initializer or type(of) is not t.Array or not of.element.is_integer:
        return None
    if not of.length or of.length > 128:
        return None
    if not array.place & (t.CONST | t.CONSTANT):
        if array.symbol.scope != "block" or array.symbol in changed_variables(function):
            return None
        if array.symbol in decayed(function):
            return None
    given = {path[0]: item.value for path, item in zip(init.paths, init.items, strict=True) if path}
    table = [given.get(at, 0) for at in range(of.length)]
    return None if None in table else table


_BUILDERS: dict[type, Any] = {
    n.Name: Frame._name,
    n.Assign: Frame._assignment,
    n.Increment: Frame._assignment,
    n.AddressOf: Frame._address_of,
    n.Index: Frame._load,
    n.Deref: Frame._load,
    n.Member: Frame._load,
    n.Cast: Frame._cast,
    n.Unary: Frame._unary,
    n.Binary: Frame._binary,
    n.Conditional: Frame._conditional,
    n.Swizzle: Frame._swizzle,
    n.VectorLiteral: Frame._vector,
    n.Initializer: Frame._initializer,
    n.CompoundLiteral: lambda frame, node, lane: frame.term(node.initializer, lane),
    n.Call: Frame._call,
}
