"""Evaluation of expressions, but for calls."""

from collections.abc import Callable
from typing import Any

from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency import values
from clcheck.analysis.concurrency.flow import State, merge
from clcheck.analysis.concurrency.machine import Machine, Place
from clcheck.analysis.concurrency.outline import roots
from clcheck.analysis.concurrency.terms import FALSE, TRUE, ZERO, Term, const
from clcheck.analysis.concurrency.trace import GaveUpError, Subscript
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.semantics.layout import offset_of
from clcheck.semantics.tree import Expr, Node, Variable

_RESULT = "result of a branch"
_MAX_TABLE = 128  # entries of a constant table whose values are followed


class Expressions(Machine):
    def call(self, call: tree.Call, wanted: bool = True) -> Term:
        raise NotImplementedError

    def value(self, expr: Expr) -> Term:
        if expr.value is not None and type(expr) is not tree.Binary:
            return values.number(expr.value, expr.type)
        evaluate: Callable[[Any, Any], Term] = _EVALUATE.get(type(expr), Expressions._other)
        return evaluate(self, expr)

    def effects(self, expr: Expr) -> Term | None:
        """Evaluate an expression whose value a slice has no use for."""
        if self.slice is None:
            return self.value(expr)
        if expr not in self.slice.kept:
            return None
        if type(expr) is tree.Call:
            self.call(expr, wanted=False)
        elif type(expr) is tree.Assign:
            self._assign(expr, wanted=False)
        elif type(expr) is tree.Conditional and not isinstance(expr.condition.type, t.Vector):
            then, otherwise = expr.then, expr.otherwise
            test = self.test(expr.condition)
            self.fork(test, lambda: self.effects(then), lambda: self.effects(otherwise))
        elif type(expr) is tree.Binary and expr.op in ("&&", "||"):
            self.value(expr)
        elif type(expr) in (tree.Binary, tree.Unary, tree.VectorLiteral, tree.Initializer) or (
            type(expr) is tree.Cast and type(expr.operand.type) is not t.Array
        ):
            for child in expr.children():
                self.effects(child)  # type: ignore[arg-type]
        else:
            return self.value(expr)
        return None

    def test(self, expr: Expr) -> Term:
        condition = values.is_true(self.value(expr), expr.type)
        for part in tm.conjuncts(condition):
            self.trace.causes.setdefault(part, expr)
        return condition

    def fork(self, test: Term, then: Callable[[], object], otherwise: Callable[[], object]) -> None:
        before = self.state
        opposite = tm.negate(test)
        self.spend()
        if test is TRUE or test in before.guard:
            then()
        elif test is FALSE or opposite in before.guard:
            otherwise()
        else:
            guard, mark = before.guard, len(self.jumps)
            self.state = before.copy()
            self.state.assume(test)
            then()
            first, self.state = self.state, before
            before.assume(opposite)
            otherwise()
            self.join([first, self.state], guard, mark)

    def join(self, states: list[State], guard: tuple[Term, ...], mark: int) -> None:
        """Go on with all paths that parted under `guard`, but the jumps made since `mark`."""
        live = [state for state in states if not state.dead]
        if not live:
            self.state.stop()
            return
        self.state = merge(live, len(guard))
        self.state.guard = guard
        for jump in self.jumps[mark:]:
            self.state.assume(tm.negate(tm.both(*jump.state.guard[len(guard) :])))

    def choose(self, test: Term, then: Callable[[], Term], otherwise: Callable[[], Term]) -> Term:
        def keep(part: Callable[[], Term]) -> None:
            result = part()
            self.state.values[_RESULT] = result

        self.fork(test, lambda: keep(then), lambda: keep(otherwise))
        return self.state.values.pop(_RESULT, ZERO)

    # Lvalues

    def locate(self, expr: Expr) -> Place:
        if type(expr) is tree.Name and type(expr.symbol) is Variable:
            variable = expr.symbol
            if variable.place & t.PRIVATE:
                return Place(variable, ZERO)
            space = variable.place & t.SPACES
            return Place(None, self.buffer(variable, variable.name, variable.type, space), space)
        if type(expr) is tree.Deref:
            return self.pointee(self.value(expr.pointer), expr.place)
        if type(expr) is tree.Index:
            if type(expr.base.type) is t.Pointer:
                address = self.value(expr.base)
                return self.pointee(self.advance(address, expr.index, expr.type), expr.place)
            base = self.locate(expr.base)
            index = self.index(expr.index)
            array = expr.base.type
            if base.space == t.LOCAL and type(array) is t.Array and array.length and index.mask:
                if t.Array in (type(array.element), type(getattr(expr.base, "base", expr).type)):
                    name = next((v.name for v in roots(expr)), "")
                    self.trace.subscripts.append(Subscript(self.here(), index, array.length, name))
            return base._replace(offset=tm.add(base.offset, index, self.size(expr.type)))
        if type(expr) is tree.Member and isinstance(expr.base.type, t.Struct):
            base = self.locate(expr.base)
            offset = offset_of(expr.base.type, expr.field, self.unit.dialect.address_bits)
            if offset is None:
                raise GaveUpError(f"the layout of `{expr.base.type}` is not known")
            return base._replace(offset=tm.plus(base.offset, offset))
        if type(expr) is tree.Swizzle and len(expr.lanes) == 1:
            return self._lanes(expr)[0]
        if type(expr) is tree.String:
            return Place(None, self.buffer(expr, "a string", expr.type, t.CONSTANT), t.CONSTANT)
        # A compound literal or a temporary, which is its own variable.
        held = self.value(expr.initializer if type(expr) is tree.CompoundLiteral else expr)
        self.state.values[expr] = held
        return Place(expr, ZERO)

    def _lanes(self, expr: tree.Swizzle) -> list[Place]:
        if type(expr.base) is tree.Swizzle:
            inner = self._lanes(expr.base)
            return [inner[min(lane, len(inner) - 1)] for lane in expr.lanes]
        base = self.locate(expr.base)
        size = self.size(t.scalar_of(expr.type) or expr.type)
        return [base._replace(offset=tm.plus(base.offset, lane * size)) for lane in expr.lanes]

    def index(self, expr: Expr) -> Term:
        if type(expr) is tree.Cast and expr.implicit and expr.operand.type.is_integer:
            if self.size(expr.type) >= self.size(expr.operand.type):
                expr = expr.operand
        value = self.value(expr)
        small = self.size(expr.type) < 4
        return values.exact(value, expr.type) if small else values.subscript(value, expr.type)

    def advance(self, address: Term, index: Expr, element: t.Type, sign: int = 1) -> Term:
        return tm.add(address, self.index(index), sign * self.size(element))

    def _places(self, expr: Expr) -> list[Place]:
        return self._lanes(expr) if type(expr) is tree.Swizzle else [self.locate(expr)]

    def _get(self, places: list[Place], expr: Expr) -> Term:
        if len(places) > 1 and isinstance(expr.type, t.Vector):
            element = expr.type.element
            return values.vector([self.read(place, element, expr) for place in places], expr.type)
        return self.read(places[0], expr.type, expr)

    def _put(self, places: list[Place], expr: Expr, value: Term | None) -> None:
        if len(places) > 1 and isinstance(expr.type, t.Vector):
            lanes = values.lanes(value, expr.type) if value else [None] * len(places)
            for place, lane in zip(places, lanes, strict=True):
                self.write(place, expr.type.element, lane, expr)
        else:
            self.write(places[0], expr.type, value, expr)

    def _name(self, expr: tree.Name) -> Term:
        known = self.state.values.get(expr.symbol)
        if known is not None:
            return known
        if type(expr.symbol) is not Variable or isinstance(expr.type, t.Opaque):
            return values.call(expr.symbol.name, expr.type)
        return self._lvalue(expr)

    def _lvalue(self, expr: Expr) -> Term:
        places = self._places(expr)
        if places[0].space == t.CONSTANT and (entry := self._table_entry(places[0], expr.type)):
            return entry
        return self._get(places, expr)

    def _table_entry(self, place: Place, type: t.Type) -> Term | None:
        """What a small constant table holds at a place."""
        for variable, base in self.buffers.items():
            if isinstance(variable, Variable) and variable.scope != "parameter":
                if base is place.offset or base in place.offset.args:
                    offset = tm.sub(place.offset, base)
                    return self._entry(variable, offset, type)
        return None

    def _entry(self, table: Variable, offset: Term, wanted: t.Type) -> Term | None:
        init = table.init
        if init is None or not wanted.is_integer or len(init.children()) > _MAX_TABLE:
            return None
        size = self.size(wanted)
        whole = self.value(init)
        if table.type is wanted:
            return whole
        length = self.size(table.type) // size
        if offset.op == "const":
            return values.pick(whole, offset, size, wanted, _MAX_TABLE + 1)
        if length > _MAX_TABLE or tm.mod(offset, const(size)) is not ZERO:
            return None
        items = [
            values.pick(whole, const(i * size), size, wanted, length + 1) for i in range(length)
        ]
        if not items or any(item.op != "const" for item in items):
            return None
        entries = tuple(values.exact(item, wanted).data for item in items)
        return tm.lookup(entries, tm.div(offset, const(size)))

    # Operators

    def _cast(self, expr: tree.Cast) -> Term:
        operand = expr.operand
        if type(operand.type) is t.Array:
            return self.address(self.locate(operand), operand.type)
        return values.convert(self.value(operand), operand.type, expr.type)

    def _address_of(self, expr: tree.AddressOf) -> Term:
        return self.address(self.locate(expr.operand), expr.operand.type)

    def _unary(self, expr: tree.Unary) -> Term:
        return values.unary(expr.op, self.value(expr.operand), expr.operand.type, expr.type)

    def _binary(self, expr: tree.Binary) -> Term:
        op, left, right = expr.op, expr.left, expr.right
        if op == ",":
            self.effects(left)
            return self.value(right)
        if expr.value is not None:
            return values.number(expr.value, expr.type)
        if op in ("&&", "||") and not isinstance(expr.type, t.Vector):
            operands = [right]
            while type(left) is tree.Binary and left.op == op:
                operands.append(left.right)
                left = left.left
            return self._logical(op, [left, *reversed(operands)])
        a = self.value(left)
        if isinstance(left.type, t.Pointer) and op in ("+", "-"):
            if not isinstance(right.type, t.Pointer):
                return self.advance(a, right, left.type.target, 1 if op == "+" else -1)
            return tm.quotient(tm.sub(a, self.value(right)), const(self.size(left.type.target)))
        return values.binary(op, a, self.value(right), left.type, right.type, expr.type)

    def _logical(self, op: str, operands: list[Expr]) -> Term:
        """By halves, which keeps a long chain from taking quadratic time."""
        if len(operands) == 1:
            return self.test(operands[0])
        first, rest = (
            self._logical(op, operands[: len(operands) // 2]),
            operands[len(operands) // 2 :],
        )
        if op == "&&":
            return self.choose(first, lambda: self._logical(op, rest), lambda: FALSE)
        return tm.negate(
            self.choose(first, lambda: FALSE, lambda: tm.negate(self._logical(op, rest)))
        )

    def _conditional(self, expr: tree.Conditional) -> Term:
        if isinstance(expr.condition.type, t.Vector):
            parts = [self.value(e) for e in (expr.condition, expr.then, expr.otherwise)]
            return values.call("?:", expr.type, *parts)
        test = self.test(expr.condition)
        return self.choose(test, lambda: self.value(expr.then), lambda: self.value(expr.otherwise))

    def _assign(self, expr: tree.Assign, wanted: bool = True) -> Term:
        target, source = expr.target, expr.source
        places = self._places(target)
        variable = places[0].variable
        if self.slice and not wanted and variable not in self.state.values:
            self.effects(source)
            if variable is None and expr.op != "=":
                self._get(places, target)
            self._put(places, target, None)
            return ZERO
        op = expr.op[:-1]
        if not op:
            result = self.value(source)
        elif isinstance(target.type, t.Pointer):
            step = self.advance(ZERO, source, target.type.target, 1 if op == "+" else -1)
            result = tm.add(self._get(places, target), step)
        else:
            operand = self.value(source)
            common = source.type
            if op in ("<<", ">>") or isinstance(target.type, t.Vector):
                small = isinstance(target.type, t.Scalar) and target.type.size < 4
                common = t.INT if small else target.type
            if op not in ("<<", ">>"):
                operand = values.convert(operand, source.type, common)
            old = values.convert(self._get(places, target), target.type, common)
            right = source.type if op in ("<<", ">>") else common
            result = values.binary(op, old, operand, common, right, common)
            result = values.convert(result, common, target.type)
        self._put(places, target, result)
        return result

    def _increment(self, expr: tree.Increment) -> Term:
        target, type = expr.target, expr.target.type
        places = self._places(target)
        old = self._get(places, target)
        if isinstance(type, t.Pointer):
            new = tm.plus(old, self.size(type.target) * (1 if expr.op == "++" else -1))
        else:
            new = values.binary(expr.op[0], old, values.one(type), type, type, type)
            if isinstance(type, t.Scalar) and type.size < 4:
                new = values.convert(new, t.INT if type.is_integer else type, type)
        self._put(places, target, new)
        return old if expr.postfix else new

    def _vector(self, expr: tree.VectorLiteral) -> Term:
        items: list[Term] = []
        for item in expr.items:
            value = self.value(item)
            items += values.lanes(value, item.type) if isinstance(item.type, t.Vector) else [value]
        assert isinstance(expr.type, t.Vector)
        return values.vector(items * expr.type.length if len(items) == 1 else items, expr.type)

    def _initializer(self, expr: tree.Initializer) -> Term:
        whole = tm.make(values.ZEROED)
        for path, item in zip(expr.paths, expr.items, strict=True):
            if not path:
                return self.value(item)
            offset, part = 0, expr.type
            for step in path:
                if isinstance(step, t.Field) and isinstance(part, t.Struct):
                    offset += offset_of(part, step, self.unit.dialect.address_bits) or 0
                    part = step.type
                elif isinstance(step, int) and isinstance(part, t.Array | t.Vector):
                    part = part.element
                    offset += step * self.size(part)
            whole = values.store(whole, const(offset), self.size(part), part, self.value(item))
        return ZERO if isinstance(expr.type, t.Scalar | t.Pointer) else whole

    def _statements(self, expr: tree.StatementExpr) -> Term:
        statements = expr.body.statements
        last = statements[-1] if statements else None
        if not isinstance(last, Expr):
            self.run(expr.body)
            return ZERO
        body = tree.Block(expr.start, expr.end, statements[:-1])
        if self.slice:
            self.slice.kept.add(body)
        self.run(body)
        return self.value(last)

    def _other(self, expr: Node) -> Term:
        if isinstance(expr, tree.BlockLiteral):
            self.cannot_model(expr, "a block")
        elif not isinstance(expr, tree.String):
            raise GaveUpError("it has an expression that is in error")
        return self.unknown(expr.type)


_EVALUATE: dict[type, Callable[[Any, Any], Term]] = {
    tree.Name: Expressions._name,
    tree.Cast: Expressions._cast,
    tree.Binary: Expressions._binary,
    tree.Unary: Expressions._unary,
    tree.AddressOf: Expressions._address_of,
    tree.Assign: Expressions._assign,
    tree.Increment: Expressions._increment,
    tree.Conditional: Expressions._conditional,
    tree.VectorLiteral: Expressions._vector,
    tree.Initializer: Expressions._initializer,
    tree.StatementExpr: Expressions._statements,
    tree.Call: lambda machine, call: machine.call(call),
    **dict.fromkeys(
        (tree.Index, tree.Deref, tree.Member, tree.Swizzle, tree.CompoundLiteral),
        Expressions._lvalue,
    ),
}
