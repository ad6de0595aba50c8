"""Evaluates expressions other than calls."""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from typing import Any

from clcheck.host.c import nodes as n
from clcheck.host.c.machine import Binding, Reference
from clcheck.host.c.marks import role_of
from clcheck.host.c.names import Names
from clcheck.host.c.operators import operate
from clcheck.host.c.state import can_be_tested, choose, negation
from clcheck.host.c.strings import String, joined
from clcheck.host.c.types import (
    HANDLE_TYPES,
    SMART_POINTERS,
    STRING_TYPES,
    arithmetic_type,
    array_type,
    element_type,
    is_float,
    scalar_type,
    wrapped,
)
from clcheck.host.c.values import (
    Choice,
    Operand,
    Place,
    Pointer,
    Value,
    Variable,
    alternatives,
    is_symbolic,
    number_of,
    test,
    unknown,
)
from clcheck.project.kernel_text import has_kernel
from clcheck.project.launches import HostValue

_LVALUES = (n.Name, n.Member, n.Index)
_COMPARISONS = ("==", "!=", "<", ">", "<=", ">=")
_TEXT = n.Type("*", n.CHAR)


class Expressions(Names):
    @abstractmethod
    def call(self, node: n.Call, *, is_statement: bool = False) -> Operand: ...

    @abstractmethod
    def construct(self, node: n.Construct, type: n.Type | None, place: Place | None) -> Operand: ...

    @abstractmethod
    def branch(
        self, condition: Value, then: Callable[[], object], otherwise: Callable[[], object]
    ) -> None: ...

    @abstractmethod
    def escape(self, operand: Operand, *, may_assign: bool) -> None:
        """It goes to code that is not followed."""

    def evaluate(self, node: n.Expression) -> Operand:
        self.steps_left -= 1
        return _EVALUATORS[type(node)](self, node)

    # Places

    def locate(self, node: n.Expression) -> Operand:
        """An lvalue's place and type, without reading it. Any other expression gets its value."""
        if isinstance(node, n.Name):
            if node.name == "this" and (this := self.frame.this):
                return Operand(
                    Pointer(this.place or (unknown(),), this.type), n.Type("*", this.type)
                )
            binding = self.binding(node)
            if node.arguments:  # also `a < 0 && b > -1`, which the parser takes for a template
                return Operand(unknown(node.name))
            if isinstance(binding, Variable):
                return Operand(None, binding.type, (binding,))
            if isinstance(binding, Reference):
                return Operand(None, binding.type, binding.place)
            return binding if isinstance(binding, Operand) else Operand(unknown(node.name))
        if isinstance(node, n.Member):
            whole = self.object_of(node)
            place = whole.place or self.temporary(whole.value, whole.type)
            type = self.field_type(whole.type, node.member.name)
            return Operand(None, type, (*place, node.member.name))
        if isinstance(node, n.Index):
            return self._element(self.evaluate(node.base), self.evaluate(node.subscript).value)
        if isinstance(node, n.Unary) and node.operator == "*":
            return self.dereference(self.evaluate(node.operand))
        return self.evaluate(node)

    def object_of(self, node: n.Member) -> Operand:
        return self.dereference(self.evaluate(node.base)) if node.arrow else self.locate(node.base)

    def dereference(self, pointer: Operand) -> Operand:
        type = element_type(pointer.type)
        if not pointer.type and isinstance(pointer.value, Pointer):
            type = pointer.value.type
        return Operand(None, type, self.target(pointer.value))

    def _element(self, base: Operand, index: Value) -> Operand:
        value, type = base.value, element_type(base.type)
        if isinstance(value, Pointer):
            return Operand(None, type or value.type, self.target(self.offset(value, index)))
        is_container = base.type and base.type.name not in ("*", *SMART_POINTERS)
        if base.place and (is_container or not isinstance(value, HostValue)):
            return Operand(None, type, (*base.place, _key(index)))
        whole = (value,) if isinstance(value, HostValue) else self.temporary(value, None)
        return Operand(None, type, (*whole, _key(index)))

    def offset(self, pointer: Pointer, steps: Value) -> Value:
        *whole, last = pointer.place
        if whole and not isinstance(last, str):
            index = steps if last == 0 else operate(self.state, "+", last, steps)
            return Pointer((*whole, _key(index)), pointer.type, pointer.text)
        return pointer if isinstance(steps, int) and not steps else unknown()

    def read(self, located: Operand, node: n.Expression) -> Operand:
        value, type, place, _ = located
        if value is not None or place is None:
            return located
        if type and type.name == "[]":
            return Operand(Pointer((*place, 0), type.of, self.text_of(node)), type, place)
        if self.session.arrays and len(place) > 1:
            self.touch(place, node)
        return Operand(self.load(place), type, place)

    def _load(self, node: n.Expression) -> Operand:
        return self.read(self.locate(node), node)

    def touch(self, place: Place, node: n.Expression, *, writes: bool = False) -> None:
        """The host uses an element of an array, into which a transfer may still be writing."""
        for length in range(1, len(place)):
            if array := self.session.arrays.get(place[:length]):
                first = min((name.at for name in _names_in(node)), default=0)
                self.session.tracker.touch(array, self.frame.span(first), writes=writes)

    def text_of(self, node: n.Expression | None) -> str:
        """As the user wrote it: for a wrapper's parameter, at the call of the wrapper."""
        if isinstance(node, n.Name) and self.frame.is_wrapper:
            if isinstance(binding := self.frame.find(node.name), Variable | Reference):
                return binding.text
        return n.show(node) if node else ""

    def member_binding(self, name: str, owner: n.Type | None) -> Binding | None:
        this = self.frame.this
        type = owner or (this and this.type)
        for member in self.members(type, name):
            node = member.node
            if isinstance(node, n.Enum):
                with self.inside(member):
                    self.declare_enumerators(node)
                    return self.frame.scopes[-1][name]
            if isinstance(node, n.Declaration) and "static" in node.specifiers:
                return self.static_variable(member, node) if node.value else None
            if isinstance(node, n.Declaration) and this and this.place and not owner:
                return Reference((*this.place, name), self.field_type(type, name), name)
        return None

    # Conversions

    def converted(self, operand: Operand, type: n.Type | None) -> Value:
        value = operand.value
        if type is None:
            return value
        if type.name == "*":
            is_untyped = isinstance(value, Pointer) and value.type is None
            is_typed = type.of and type.of.name != "void"
            return value._replace(type=type.of) if is_untyped and is_typed else value
        if type.name in STRING_TYPES:
            return self.as_string(value)
        if type.name in HANDLE_TYPES and isinstance(value, String):
            return unknown()  # a function that was given a file did more than read it
        scalar = scalar_type(type)
        if not scalar or scalar.length > 1:
            return value
        if isinstance(value, Choice):
            result = self.state.map(
                value, lambda v: self.converted(operand._replace(value=v), type)
            )
            if isinstance(result, Choice) and scalar.kind in ("int", "uint"):
                result.summary = result.summary if is_float(operand.type) else value.summary
            return result
        if isinstance(value, int | float):
            if scalar.kind == "float":
                return float(value) if abs(value) < 1e300 else unknown()
            if not abs(value) < 1e30:
                return unknown()
            result = wrapped(int(value), scalar)
            return value if isinstance(value, int) and value == result else result
        if isinstance(value, String):
            return unknown()  # the length of a file, say
        if is_symbolic(value):
            if scalar.kind == "bool":
                return test("!", test("==", value, 0))
            if (scalar.kind == "float") != is_float(operand.type) and (
                operand.type or scalar.kind == "float"
            ):
                return unknown(getattr(value, "name", "?"))
        return value

    def assign(self, target: Operand, value: Value) -> Operand:
        if isinstance(value, String):
            self.session.note_string(value)
        if target.place:
            self.store(target.place, value)
        return Operand(value, target.type, target.place)

    # Operators

    def _assignment(self, node: n.Assignment) -> Operand:
        if isinstance(node.value, n.Construct) and not node.value.type and not node.operator:
            target = self.locate(node.target)
            return self.assign(target, self.construct(node.value, target.type, target.place).value)
        given = self.evaluate(node.value)
        target = self.locate(node.target)
        if node.operator:
            old = target._replace(value=self.load(target.place)) if target.place else target
            given = self.combine(node.operator, old, given.written(node.value))
        if target.place and self.session.arrays:
            self.touch(target.place, node.target, writes=True)
        return self.assign(target, self.converted(given, target.type))

    def _unary(self, node: n.Unary) -> Operand:
        operator = node.operator
        if operator == "*":
            return self._load(node)
        if operator == "&":
            return self._address(node.operand)
        if operator == "...":
            self.expand_pack(node.operand)
            return Operand(unknown())
        operand = self.evaluate(node.operand)
        if operator[-2:] in ("++", "--"):
            new = self.combine(operator[-1], operand, Operand(1, n.INT))
            stored = self.assign(operand, self.converted(new, operand.type))
            return Operand(operand.value, operand.type) if operator[0] == "p" else stored
        if operator == "!":
            self.session.tested_values.note_test(operand.value)
            return Operand(negation(operand.value), n.BOOL)
        if operator == "+":
            return operand
        return self.combine("-", Operand(-1 if operator == "~" else 0, n.INT), operand)

    def _address(self, node: n.Expression) -> Operand:
        value, type, place, _ = self.locate(node)
        place = place or self.temporary(value, type)
        pointer = Pointer(place, type, self.text_of(node))
        if type and type.name == "[]":
            pointer = Pointer((*place, 0), type.of, pointer.text)
            type = type.of if isinstance(node, n.Construct) else type  # `new T[n]`
        return Operand(pointer, n.Type("*", type))

    def expand_pack(self, pattern: n.Expression) -> list[Operand]:
        """`f(arguments)...`: the pattern, once for each element of the pack that it names."""
        names = (part.name for part in n.walk(pattern) if isinstance(part, n.Name))
        packs = {name: pack for name in names if isinstance(pack := self.frame.find(name), list)}
        if not packs:
            self.escape(self.evaluate(n.Opaque(_names_in(pattern))), may_assign=False)
            return [Operand(unknown(), n.Type("..."))]
        results = []
        for elements in zip(*packs.values(), strict=False):
            self.frame.scopes.append(dict(zip(packs, elements, strict=True)))
            operand = self.evaluate(pattern)
            text = elements[0].text
            results.append(operand.written(n.Name(text, 0)))
            self.frame.scopes.pop()
        return results

    def _chain(self, node: n.Binary) -> Operand:
        """Without recursion, as a source may be thousands of strings with `+` between them."""
        links = [node]
        while isinstance(links[-1].left, n.Binary):
            links.append(links[-1].left)
        result = self.evaluate(links[-1].left)
        for link in reversed(links):
            result = self._binary(link, result)
        return result

    def _binary(self, node: n.Binary, left: Operand) -> Operand:
        operator = node.operator
        if operator == ",":
            return self.evaluate(node.right)
        if operator in ("&&", "||"):
            truth = self.state.truth(left.value)
            if truth == (operator == "||"):
                return Operand(int(truth), n.BOOL)
            sides = [left.value] * (truth is None) + [self.evaluate(node.right).value]
            if operator == "&&":
                return Operand(_conjunction(sides), n.BOOL)
            return Operand(negation(_conjunction([negation(side) for side in sides])), n.BOOL)
        right = self.evaluate(node.right).written(node.right)
        if operator == ">>" and isinstance(left.value, String) and right.place:  # `file >> word`
            self.scramble(right.place)
            return left
        if operator == "<<" and is_symbolic(left.value) and isinstance(right.value, String):
            if "-D" in right.value.value or has_kernel(right.value.value):  # to a caller's stream
                left = left._replace(value=self.as_text(left.written(node.left)))
        result = self.combine(operator, left.written(node.left), right)
        if operator == "<<" and _is_text(left):
            return self.assign(left, result.value)
        return result

    def combine(self, operator: str, left: Operand, right: Operand) -> Operand:
        one, other = left.value, right.value
        if operator in _COMPARISONS:
            self.session.tested_values.note_comparison(number_of(one), number_of(other))
            return Operand(operate(self.state, operator, one, other), n.BOOL)
        if (operator == "<<" and _is_text(left)) or (
            operator == "+" and self.frame.unit.cplusplus and _are_joined(left, right)
        ):
            return Operand(self.concatenated(left, right), n.Type("string"))
        if isinstance(one, Pointer) and operator in "+-" and not isinstance(other, Pointer):
            steps = other if operator == "+" else operate(self.state, "-", 0, other)
            return Operand(self.offset(one, steps), n.Type("*", element_type(left.type)))
        is_shift = operator in ("<<", ">>")
        type = arithmetic_type(left.type, n.INT if is_shift else right.type)
        if is_float(left.type) or is_float(right.type):
            if not isinstance(one, int | float) or not isinstance(other, int | float):
                return Operand(
                    unknown(), type or (left.type if is_float(left.type) else right.type)
                )
        return Operand(operate(self.state, operator, one, other), type)

    def concatenated(self, left: Operand, right: Operand) -> Value:
        def after(first: Value) -> Value:
            head = self.as_text(left._replace(value=first))
            return self.state.map(
                self.as_string(right.value),
                lambda second: joined(head, self.as_text(right._replace(value=second))),
            )

        return self.state.map(self.as_string(left.value), after)

    def as_text(self, operand: Operand) -> String:
        """As a stream would print it."""
        value, node = self.as_string(operand.value), operand.node
        if isinstance(value, String):
            return value
        if isinstance(node, n.Name) and node.name in (
            "endl",
            "ends",
            "flush",
            "fixed",
            "scientific",
        ):
            return String(("\n" * (node.name == "endl"),))
        if isinstance(value, int) and operand.type == n.CHAR:
            return String((chr(value % 256),))
        if isinstance(value, int | float):
            return String((str(int(value)) if isinstance(value, int) else f"{value:g}",))
        names = _names_in(node)
        hole = self.hole(self.text_of(node) or "?", min((name.at for name in names), default=None))
        return self.string(value) if isinstance(value, Choice) else String((hole,))

    def _conditional(self, node: n.Conditional) -> Operand:
        condition = self.evaluate(node.condition).value
        truth = self.state.truth(condition)
        if truth is not None:
            return self.evaluate(node.then if truth else node.otherwise)
        if all(isinstance(arm, n.Constant | n.Literal | n.Name | n.Member) for arm in node[1:]):
            arms = [self.evaluate(node.then), self.evaluate(node.otherwise)]
            guards = [frozenset(self.state.gained(condition, holds)) for holds in (True, False)]
            value = choose([(guard, arm.value) for guard, arm in zip(guards, arms, strict=True)])
        else:
            arms, result = [], Variable("?", None)

            def run(arm: n.Expression) -> None:
                arms.append(self.evaluate(arm))
                self.state.store[result] = arms[-1].value

            self.branch(condition, lambda: run(node.then), lambda: run(node.otherwise))
            value = self.stored(result)
            self.state.store.pop(result, None)
        one, other = arms[0].type, arms[-1].type
        return Operand(value, one if one == other else arithmetic_type(one, other))

    def _size(self, node: n.SizeOf) -> Operand:
        operand = node.operand
        if isinstance(operand, n.Unary) and isinstance(name := operand.operand, n.Name):
            if operand.operator == "..." and isinstance(pack := self.frame.find(name.name), list):
                return Operand(len(pack), n.SIZE)
        if isinstance(operand, n.Type) and self.is_variable(operand.name):
            operand = n.Name(operand.name, 0)
        if isinstance(operand, n.Type):
            return Operand(self.size_of(self.resolve(operand)), n.SIZE)
        type = self.as_type(operand)
        if type is None and isinstance(operand, n.Literal):
            known = String(operand.parts).known
            type = array_type(n.CHAR, known and len(known) + 1)
        elif type is None and isinstance(operand, (*_LVALUES, n.Unary, n.Constant)):
            type = self.locate(operand).type
        return Operand(self.size_of(type), n.SIZE)

    def _literal(self, node: n.Literal) -> Operand:
        return Operand(String(node.parts), _TEXT)

    def _opaque(self, node: n.Opaque) -> Operand:
        self.session.not_understood([name.name for name in node.names])
        if any(role_of(name.name) == "launch" for name in node.names):
            self.session.given_up.add(self.frame.definition.item)
        for name in node.names:
            located = self.locate(name) if self.frame.find(name.name) is not None else None
            if located and located.place:
                self.escape(self.read(located, name), may_assign=True)
                self.scramble(located.place)
            for operand in self.session.shared.named(name.name):
                self.escape(Operand(operand), may_assign=False)
        return Operand(unknown())

    def _lambda(self, node: n.Lambda) -> Operand:
        return Operand(self.closure(node.function))

    def _construct(self, node: n.Construct) -> Operand:
        type = self.resolve(node.type)
        if node.type and type is None:  # a cast to a type that is not known
            values = [self.evaluate(argument).value for argument in node.arguments]
            return Operand(values[0] if len(values) == 1 and not node.braces else unknown())
        return self.construct(node, type, None)


def _key(index: Value) -> Hashable:
    if isinstance(index, String):
        return index.known or unknown()
    return index if isinstance(index, int) or can_be_tested(index) else unknown()


def _names_in(node: n.Expression | None) -> tuple[n.Name, ...]:
    return tuple(part for part in n.walk(node) if isinstance(part, n.Name))


def _conjunction(sides: list[Value]) -> Value:
    if any(isinstance(side, int | float) and not side for side in sides):
        return 0
    open = [side for side in sides if can_be_tested(side)]
    return test("&&", *open) if len(open) == 2 else negation(negation(open[0])) if open else 1


def _is_text(operand: Operand) -> bool:
    if operand.type and operand.type.name in STRING_TYPES:
        return True
    return any(isinstance(option, String) for option in alternatives(operand.value))


def _are_joined(left: Operand, right: Operand) -> bool:
    """Rather than a pointer and an offset."""
    is_pointer = left.type and left.type.name in ("*", "[]")
    if is_pointer and (scalar_type(right.type) or isinstance(right.value, int)):
        return False
    return _is_text(left) or _is_text(right)


_EVALUATORS: dict[type, Callable[[Expressions, Any], Operand]] = {
    n.Constant: lambda _, node: Operand(node.value, node.type),
    n.Literal: Expressions._literal,
    **dict.fromkeys(_LVALUES, Expressions._load),
    n.Call: lambda machine, node: machine.call(node),
    n.Unary: Expressions._unary,
    n.Binary: Expressions._chain,
    n.Assignment: Expressions._assignment,
    n.Conditional: Expressions._conditional,
    n.Construct: Expressions._construct,
    n.SizeOf: Expressions._size,
    n.Lambda: Expressions._lambda,
    n.Opaque: Expressions._opaque,
}
