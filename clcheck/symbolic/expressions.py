"""Evaluating operands, which have no effects, and finding where lvalues are."""

import re
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from clcheck.ir import instructions as ir
from clcheck.ir.instructions import Location
from clcheck.ir.locations import LVALUES, location_of
from clcheck.ir.outline import ASSIGNMENTS, roots
from clcheck.ir.sizes import nominal_offset
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.semantics.tree import Expr, Variable
from clcheck.semantics.unit import Unit
from clcheck.symbolic import algebra as al
from clcheck.symbolic import operators
from clcheck.symbolic import terms as tm
from clcheck.symbolic.functions import result_of
from clcheck.symbolic.memory import Memory, Place
from clcheck.symbolic.terms import FALSE, TRUE, ZERO, Const, Term, const
from clcheck.symbolic.trace import Subscript

_MAX_TABLE = 128  # entries of a constant table whose values are followed

# A macro of such a name is no number that all work-items share.
_NAME_OF_AN_ID = r"(?:\w+_)?(?:(?:LOCAL|GLOBAL|GROUP|THREAD)_?IDX?|[GLT]ID)(?:_?[012XYZ])?"


class Expressions(Memory):
    def value(self, expr: Expr) -> Term:
        if expr.value is not None:
            return operators.number(expr.value, expr.type)
        source = self.body.temporaries.get(expr)
        if source is None or type(source) is ir.Branch:
            evaluate: Callable[[Any, Any], Term] = _EVALUATE.get(type(expr), Expressions._other)
            return evaluate(self, expr)
        if self.slice is None or source in self.slice.valued:
            return self.temporaries.get(expr) or self.left_out(expr.type)
        return self.left_out(expr.type)

    def test(self, expr: Expr) -> Term:
        condition = operators.is_true(self.value(expr), expr.type)
        for part in al.conjuncts(condition):
            self.trace.causes.setdefault(part, expr)
        if self.calls:
            self.trace.conditions_in_helpers.add(expr)
        return condition

    def symbol(self, name: str, type: t.Type, parameter: str | None) -> Term:
        """An argument or a macro, or its value if the job gives one."""
        return self.pinned(operators.argument(name, type, parameter))

    def pinned(self, term: Term) -> Term:
        if self.job.values and isinstance(term, tm.Argument):
            for name, value in self.job.values:
                if name == term.name:
                    return operators.number(value, t.FLOAT if type(value) is float else term.type)
        return term

    # Lvalues

    def locate(self, location: Location, kind: str | None = None) -> Place:
        """Where an lvalue is. With a `kind`, read or write, note its subscripts for checking."""
        start = location.start
        if location.through_pointer:
            assert isinstance(start, Expr) and isinstance(start.type, t.Pointer)
            place = self.pointee(self.value(start), start.type.place)
            if not location.offset and not location.subscripts:
                return place
        else:
            space = start.place & t.SPACES
            if not isinstance(start, Variable):  # a compound literal or a temporary, or a string
                space = t.CONSTANT if type(start) is tree.String else t.PRIVATE
                if space == t.PRIVATE:
                    self.state.values[start] = self.value(getattr(start, "initializer", start))
            space = t.PRIVATE if space & t.PRIVATE else space
            place = Place(self.start_of(start, start.type, space), ZERO, space, False)
        offset, through_pointer = al.plus(place.offset, location.offset), place.through_pointer
        for node in location.subscripts:
            index, array = self.index(node.index), node.base.type
            offset = al.add(offset, al.mul(index, self.stride(node.type)))
            if kind and isinstance(array, t.Array | t.Vector):
                if _is_flattened(node):
                    through_pointer = True
                elif (length := self.length(array)) and (index.lo < 0 or index.hi >= length.lo):
                    name = next((variable.name for variable in roots(node)), "")
                    made = Subscript(node, self.here(), index, length, name, kind == "write")
                    self.trace.subscripts += [made] if not self.state.dead else []
        return Place(place.start, offset, place.space, through_pointer)

    def index(self, expr: Expr) -> Term:
        if type(expr) is tree.Cast and expr.implicit and expr.operand.type.is_integer:
            if self.size(expr.type) >= self.size(expr.operand.type):
                expr = expr.operand
        return operators.subscript(self.value(expr), expr.type, wrap_data=self.job.for_proof)

    def advance(self, address: Term, index: Expr, element: t.Type, sign: int = 1) -> Term:
        return al.add(address, al.mul(self.index(index), self.stride(element)), sign)

    def fetch(self, location: Location, place: Place) -> Term:
        """The value at a place, without recording an access."""
        if location.lanes and isinstance(whole := location.node.type, t.Vector):
            places = [place.at(al.plus(place.offset, at)) for at in location.lanes]
            return operators.vector([self.contents(at, location.type) for at in places], whole)
        value = self._table_entry(place, location.type) or self.contents(place, location.type)
        for step in location.unknown_part:
            value = self._select(value, step)
        return self.pinned(value)

    def _select(self, whole: Term, step: tree.Member | tree.Index | tree.Deref) -> Term:
        """A member or an element of a value of unknown type."""
        index = self.index(step.index) if isinstance(step, tree.Index) else ZERO
        way = f".{step.field.name}" if isinstance(step, tree.Member) else f"[{index}]"
        if isinstance(whole, tm.Argument) and isinstance(index, Const):
            return operators.argument(whole.name + way, step.type, whole.parameter)
        return operators.apply(way if isinstance(index, Const) else "[]", step.type, whole, index)

    def _name(self, expr: tree.Name) -> Term:
        symbol = expr.symbol
        known = self.state.values.get(symbol)
        if known is not None:
            return known
        if type(symbol) is tree.Enumerator and symbol.given:
            return self.value(symbol.given)
        if type(symbol) is not Variable:
            return self.symbol(symbol.name, expr.type, None)
        if symbol.init and (symbol.scope == "program" or not symbol.place & t.PRIVATE):
            if not isinstance(symbol.type, t.Array | t.Struct):
                return self.value(symbol.init)
        return self.left_out(expr.type) if symbol.place & t.PRIVATE else self._lvalue(expr)

    def _lvalue(self, expr: Expr) -> Term:
        location = location_of(expr, self.body)
        return self.fetch(location, self.locate(location))

    def _table_entry(self, place: Place, wanted: t.Type) -> Term | None:
        """What a small constant table holds at a place."""
        table = place.start.region.variable if place.space == t.CONSTANT and place.start else None
        init, offset = table and table.init, place.offset
        if not table or not init or not wanted.is_integer or len(init.children()) > _MAX_TABLE:
            return None
        size = self.size(wanted)
        length = self.size(table.type) // size
        if table not in self.temporaries:
            self.temporaries[table] = self.value(init)
        whole = self.temporaries[table]
        if table.type is wanted:
            return whole
        if isinstance(offset, Const):
            return operators.pick(whole, offset, size, wanted, _MAX_TABLE + 1)
        if not 0 < length <= _MAX_TABLE or al.mod(offset, const(size)) is not ZERO:
            return None
        if (table, wanted) not in self.temporaries:
            items = operators.elements(whole, wanted, length)
            self.temporaries[table, wanted] = tm.make(tm.Lanes, tuple(items), (wanted,))
        entries = [operators.exact(item, wanted) for item in self.temporaries[table, wanted].args]
        if any(type(entry) is not Const for entry in entries):
            return None
        return al.lookup(tuple([entry.lo for entry in entries]), al.div(offset, const(size)))

    # Operators

    def _address_of(self, expr: tree.AddressOf | tree.Cast) -> Term:
        lvalue = expr.operand
        location = location_of(lvalue, self.body)
        place = self.locate(location)
        start, offset = place.start, place.offset
        if type(lvalue) is tree.Member and type(expr) is tree.Cast and is_sized(lvalue):
            if start and place.space == t.PRIVATE and isinstance(offset, Const):
                place = replace(
                    place, start=self.address_of(start.region, (lvalue.field, offset.value))
                )
        address = self.address(place)
        return al.add(address, self.unknown(t.LONG)) if location.unknown_part else address

    def _cast(self, expr: tree.Cast) -> Term:
        operand, source, target = expr.operand, expr.operand.type, expr.type
        value = self._address_of(expr) if type(source) is t.Array else self.value(operand)
        if type(target) is t.Pointer and isinstance(source, t.Pointer | t.Array):
            held = t.innermost(source.target if isinstance(source, t.Pointer) else source)
            wanted = t.innermost(target.target)
            if held is not wanted and t.any_unknown(held, wanted):
                self.cannot_model(expr, f"`{held}` data that is accessed as `{wanted}`")
                if held not in (t.VOID, t.CHAR, t.UCHAR):
                    return al.add(value, self.unknown(t.LONG))
        elif target.is_unknown:
            self.trace.unknown_names[str(target)] = "type"
            return operators.exact(value, source)
        return self._signed(operators.convert(value, source, target), source, target)

    def _signed(self, value: Term, source: t.Type, target: t.Type) -> Term:
        """Model the overflow in a conversion such as `(int)(data + i)`, but only for a proof.

        A search for faults assumes that the sum fits.
        """
        old, new = source.scalar, target.scalar
        if not self.job.for_proof or not (old and new and old.is_integer and new.is_integer):
            return value
        if not new.signed or (new.min <= old.min and old.max <= new.max):
            return value
        lanes = [al.signed(lane, 1 << 8 * new.size) for lane in operators.lanes(value, target)]
        return operators.vector(lanes, target) if isinstance(target, t.Vector) else lanes[0]

    def _unary(self, expr: tree.Unary) -> Term:
        operand = expr.operand
        return operators.unary(expr.op, self.value(operand), operand.type, expr.type, expr)

    def _binary(self, expr: tree.Binary) -> Term:
        op, left, right = expr.op, expr.left, expr.right
        if op == ",":
            return self.value(right)
        if op in ("&&", "||") and not isinstance(expr.type, t.Vector):
            return self._logical(expr)
        a = self.value(left)
        if isinstance(left.type, t.Pointer) and op in ("+", "-"):
            if not isinstance(right.type, t.Pointer):
                return self.advance(a, right, left.type.target, 1 if op == "+" else -1)
            return al.quotient(al.sub(a, self.value(right)), self.stride(left.type.target))
        result = operators.binary(op, a, self.value(right), left.type, right.type, expr.type, expr)
        if op in ("&", "%"):
            self.trace.masks.update(al.linear(result)[1])
        return result

    def _decided(self, expr: Expr) -> Term | None:
        """The test that a `Branch` has made for this expression."""
        branch = self.body.temporaries.get(expr)
        ran = branch is not None and (self.slice is None or branch in self.slice.kept)
        return self.temporaries.get(expr) if ran else None

    def _logical(self, expr: tree.Binary) -> Term:
        operands, node = [], expr
        while (first := self._decided(node)) is None:
            operands.append(node.right)
            if type(node.left) is not tree.Binary or node.left.op != expr.op:
                first = self.test(node.left)
                break
            node = node.left
        else:
            operands.append(node.right)
        tests, settled = [first], FALSE if expr.op == "&&" else TRUE
        while operands and tests[-1] is not settled:
            tests.append(self.test(operands.pop()))
        return al.both(*tests) if expr.op == "&&" else al.either(*tests)

    def _conditional(self, expr: tree.Conditional) -> Term:
        if isinstance(tested := expr.condition.type, t.Vector):
            test, then, otherwise = (self.value(part) for part in expr.children())  # type: ignore[arg-type]
            return operators.select(otherwise, then, test, tested, expr.type)
        test = self._decided(expr) or self.test(expr.condition)
        if isinstance(test, Const):
            return self.value(expr.then if test is TRUE else expr.otherwise)
        return al.choice(test, self.value(expr.then), self.value(expr.otherwise))

    def _updated(self, expr: ir.Updated) -> Term:
        node, type, old = expr.operation, expr.type, self.value(expr.old)
        if isinstance(node, tree.Increment):
            if isinstance(type, t.Pointer):
                return al.add(old, self.stride(type.target), 1 if node.op == "++" else -1)
            new = operators.binary(node.op[0], old, operators.one(type), type, type, type, node)
            return operators.exact(new, type) if self.size(type) < 4 else new
        op, source = node.op[:-1], node.source
        if isinstance(type, t.Pointer):
            return self.advance(old, source, type.target, 1 if op == "+" else -1)
        operand, right = self.value(source), source.type
        if t.any_unknown(type, right):
            new = operators.binary(op, old, operand, type, right, t.UNKNOWN, node)
            return operators.convert(new, t.UNKNOWN, type)
        common = right
        if op in ("<<", ">>") or isinstance(type, t.Vector):
            common = t.INT if isinstance(type, t.Scalar) and type.size < 4 else type
        if op not in ("<<", ">>"):
            operand, right = operators.convert(operand, right, common), common
        old = operators.convert(old, type, common)
        new = operators.binary(op, old, operand, common, right, common, node)
        return self._signed(operators.convert(new, common, type), common, type)

    def _vector(self, expr: tree.VectorLiteral) -> Term:
        items = [lane for it in expr.items for lane in operators.lanes(self.value(it), it.type)]
        if not isinstance(expr.type, t.Vector):
            return operators.apply("{}", expr.type, *items)
        if len(expr.items) == 1 and tree.as_written(expr.items[0]).type is t.BOOL:
            return operators.convert(items[0], t.BOOL, expr.type)
        items = items * expr.type.length if len(items) == 1 else items
        if len(items) != expr.type.length:  # an item of unknown type is several lanes
            return operators.apply("{}", expr.type, *items)
        return operators.vector(items, expr.type)

    def _initializer(self, expr: tree.Initializer) -> Term:
        whole: Term = tm.make(tm.Zeroed)
        for path, item in zip(expr.paths, expr.items, strict=True):
            if not path:
                return self.value(item)
            offset, part = 0, expr.type
            for step in path:
                if isinstance(step, t.Field) and isinstance(part, t.Struct):
                    offset += nominal_offset(part, step, self.bits)
                    part = step.type
                elif isinstance(step, int) and isinstance(part, t.Array | t.Vector):
                    part = part.element
                    offset += step * self.size(part)
            whole = operators.store(whole, const(offset), self.size(part), part, self.value(item))
        return ZERO if isinstance(expr.type, t.Scalar | t.Pointer) else whole

    def _call(self, call: tree.Call) -> Term:
        args = [self.value(argument) for argument in call.arguments]
        if call.name in ("to_global", "to_local", "to_private"):
            is_there = al.truth(self.opaque(call.name, t.BOOL, tm.UNMODELLED, args[0]))
            return al.choice(is_there, args[0], ZERO)
        result = result_of(call, args, self.trace.grid)
        if self.job.values and call.name.startswith("get_image"):
            if isinstance(result, tm.Lanes):
                return al.rebuild(result, [*map(self.pinned, result.args)])
            return self.pinned(result)
        if call.name.startswith(("as_", "convert_")) and args:
            return self._signed(result, call.arguments[0].type, call.type)
        return result

    def _unknown_name(self, expr: tree.UnknownValue | tree.UnknownCall) -> Term:
        if isinstance(expr, tree.UnknownValue):
            if _is_variable(expr.name, self.body.function, self.unit):
                self.cannot_model(expr, f"`{expr.name}`, which is not declared")
                return self.unknown(t.UNKNOWN)
            if re.fullmatch(_NAME_OF_AN_ID, expr.name):
                self.cannot_model(expr, f"`{expr.name}`, which is not defined and may be an id")
                return self.unknown(t.UNKNOWN)
            self.trace.unknown_names[expr.name] = "value"
            return self.symbol(expr.name, t.INT, None)
        self.trace.unknown_names[expr.name] = "function"
        # An undefined macro is an uninterpreted function of its operands.
        args = [self.value(operand) for operand in expr.operands]
        return operators.apply(expr.name, t.UNKNOWN, *args)

    def _type_query(self, expr: tree.TypeQuery) -> Term:
        if expr.op == "sizeof" and isinstance(expr.of, t.Array) and expr.of.length_expr:
            each = expr.of.element
            size = self.symbol(f"sizeof({each})", t.UINT, None) if each.is_unknown else None
            return al.mul(self.value(expr.of.length_expr), size or self.stride(each))
        return self.symbol(f"{expr.op}({expr.of})", t.UINT, None)

    def _other(self, expr: Expr) -> Term:
        if isinstance(expr, tree.StatementExpr) and expr.body.statements:
            if isinstance(last := expr.body.statements[-1], Expr):
                return self.value(last)
        return self.unknown(expr.type)


def _is_variable(name: str, function: tree.Function, unit: Unit) -> bool:
    """Whether an undeclared name is assigned to or misspelt, and so is no constant macro."""
    if _is_variable not in function.facts:
        targets = [node.target for op in ASSIGNMENTS for node in function.find(op)]
        names = {target.name for target in targets if isinstance(target, tree.UnknownValue)}
        errors = [it.message for it in unit.findings if it.rule == "undeclared-name"]
        function.facts[_is_variable] = names | {message.split("`")[1] for message in errors}
    return name in function.facts[_is_variable]


def is_sized(array: Expr) -> bool:
    """Whether an array's declared length is its real one.

    It is not for `struct { int n; int data[1]; }`, the old idiom for a flexible array member.
    """
    if type(array.type) is not t.Array or array.type.length is None:
        return False
    if type(array) is tree.Member and type(array.base.type) is t.Struct and array.type.length <= 1:
        return array.field is not array.base.type.fields[-1] or type(array.base) is tree.Name
    return True


def _is_flattened(node: tree.Index) -> bool:
    """`tile[0][i]` is a common way to run through all of an array."""
    row = node.base
    return type(row) is tree.Index and type(row.base.type) is t.Array and row.index.value == 0


_EVALUATE: dict[type, Callable[[Any, Any], Term]] = {
    tree.Name: Expressions._name,
    tree.Cast: Expressions._cast,
    tree.Binary: Expressions._binary,
    tree.Unary: Expressions._unary,
    tree.AddressOf: Expressions._address_of,
    tree.Conditional: Expressions._conditional,
    tree.VectorLiteral: Expressions._vector,
    tree.Initializer: Expressions._initializer,
    tree.Call: Expressions._call,
    tree.UnknownValue: Expressions._unknown_name,
    tree.UnknownCall: Expressions._unknown_name,
    tree.TypeQuery: Expressions._type_query,
    ir.Updated: Expressions._updated,
    **dict.fromkeys(LVALUES, Expressions._lvalue),
}
