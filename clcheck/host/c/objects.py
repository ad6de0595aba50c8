"""Initializes variables and temporaries: casts, braces, containers and constructors."""

import re
from abc import abstractmethod
from collections.abc import Hashable

from clcheck.host.c import cpp_api, library
from clcheck.host.c import nodes as n
from clcheck.host.c.expansion import DATA_TABLE, MOST_ELEMENTS
from clcheck.host.c.invocation import Invocation
from clcheck.host.c.statements import Statements
from clcheck.host.c.strings import String
from clcheck.host.c.types import (
    SEQUENCE_TYPES,
    SMART_POINTERS,
    STRING_TYPES,
    array_type,
    element_type,
    length_of,
    scalar_type,
)
from clcheck.host.c.values import (
    Choice,
    Operand,
    Place,
    Pointer,
    Record,
    Value,
    Variable,
    alternatives,
    array_of,
    is_null,
    number_of,
    uninitialized,
    unknown,
)
from clcheck.project.launches import HostValue

_EMPTY_AT_FIRST = STRING_TYPES | SEQUENCE_TYPES


class Objects(Statements):
    @abstractmethod
    def run_constructor(self, call: Invocation, this: Operand) -> bool:
        """Whether the class has any."""

    def operands(self, nodes: tuple[n.Expression, ...]) -> list[Operand]:
        operands = []
        for node in nodes:
            if isinstance(node, n.Unary) and node.operator == "...":
                operands += self.expand_pack(node.operand)
            else:
                operands.append(self.evaluate(node).written(node))
        return operands

    def run_initializer(self, node: n.Initializer) -> None:
        this, name = self.frame.this, node.name
        base = None if not this or self.field_type(this.type, name.name) else self.as_type(name)
        if this and base and self.struct(base):
            call = Invocation(self, name, self.operands(node.value.arguments))
            self.run_constructor(call, this._replace(type=base))
        else:
            self.evaluate(
                n.Assignment("", n.Member(n.Name("this", name.at), name, True), node.value)
            )

    def initialize(self, variable: Variable, value: n.Expression | None) -> None:
        type, place = variable.type, (variable,)
        if value is None:
            is_object = type and (
                type.name in _EMPTY_AT_FIRST or (self.frame.unit.cplusplus and self.struct(type))
            )
            if is_object:
                self.store(place, self.construct(n.Construct(None, (), 0), type, place).value)
            elif type and type.name == "[]":
                self.store(place, Record({}, unknown(variable.name), length_of(type)))
            else:
                self.store(place, uninitialized(variable.name))
            return
        if isinstance(value, n.Construct) and value.type is None:
            operand = self.construct(value, type, place)
        else:
            operand = self.evaluate(value)
        if type is None or (type.name == "*" and type.of is None):
            is_array = (
                operand.type and operand.type.name == "[]" and isinstance(operand.value, Pointer)
            )
            variable.type = n.Type("*", element_type(operand.type)) if is_array else operand.type
        elif type.name == "[]" and isinstance(operand.value, Record):
            variable.type = array_type(type.of, length_of(type) or operand.value.length)
        result = self.converted(operand, type)
        if type and type.name == "cl::NDRange" and scalar_type(operand.type):
            result = self.construct(n.Construct(None, (value,), 0), type, None).value
        if isinstance(result, HostValue) and result.name == "?":
            result = result._replace(name=variable.name)
        if isinstance(result, Choice) and getattr(result.summary, "name", "") == "?":
            result.summary = unknown(variable.name)
        self.assign(Operand(None, type, place), result)

    def construct(self, node: n.Construct, type: n.Type | None, place: Place | None) -> Operand:
        """`place` is where the object is made, if that is known."""
        name = type.name if type else ""
        struct = self.struct(type)
        if node.braces and (not type or name in SEQUENCE_TYPES or name == "[]"):
            value = self._aggregate(node, type)
            if node.type and type and name == "[]":  # `(size_t[]){64, 1}`
                made = self.temporary(value, type)
                return Operand(
                    Pointer((*made, 0), type.of), array_type(type.of, value.length), made
                )
            return Operand(value, type)
        if struct and type:
            return Operand(self._instance(node, type, place), type)
        call = Invocation(
            self,
            n.Name(
                name.removeprefix("cl::") if node.type else "",
                node.at,
                "cl" * name.startswith("cl::"),
            ),
            self.operands(node.arguments),
        )
        return Operand(self.from_operands(call, type, node.braces), type)

    def from_operands(self, call: Invocation, type: n.Type | None, braces: bool = False) -> Value:
        name = type.name if type else ""
        if name in SEQUENCE_TYPES:
            return self._container(call)
        if type and name.startswith("cl::"):
            return cpp_api.construct(call, type)
        if name in STRING_TYPES:
            is_text = any(
                isinstance(each, String) for each in alternatives(self.as_string(call[0]))
            )
            return self.as_string(call[0]) if is_text else unknown() if call.operands else String()
        if name in ("ifstream", "fstream") and call.operands:
            return self.state.map(
                self.as_string(call[0]), lambda file: library.contents_of(self.string(file))
            )
        if name in SMART_POINTERS:
            return call.get(0, 0)
        if name == "[]":  # `new T[n]`
            return Record({}, unknown(), length_of(type))
        scalar = scalar_type(type)
        if len(call) == 1 and not (braces and (not scalar or scalar.length > 1)):
            is_cast = (
                not type
                or scalar
                or name in ("*", "void")
                or name.startswith("cl_")
                or not self.frame.unit.cplusplus
            )
            if is_cast or library.is_contents(call[0]):
                return self.converted(call.operand(0), type)
        if braces:
            return array_of([operand.value for operand in call.operands])
        for operand in call.operands:
            self.escape(operand, may_assign=False)
        return 0 if scalar and not call.operands else unknown(name or "?")

    def _container(self, call: Invocation) -> Value:
        if not call.operands or isinstance(call[0], Record):
            return call.get(0, array_of([]))
        length = (
            number_of(call[0])
            if not call.operand(0).type or scalar_type(call.operand(0).type)
            else None
        )
        if length == 1 and len(call) == 2:
            return array_of([call[1]])
        return call[0] if library.is_contents(call[0]) else Record({}, unknown(), length)

    def _aggregate(
        self, node: n.Construct, type: n.Type | None, fields: list[str] | None = None
    ) -> Record:
        """Braces. `fields` are those of a struct, in order."""
        first = node.arguments[0] if node.arguments else None
        if isinstance(first, n.Name) and (table := re.fullmatch(rf"{DATA_TABLE}(\d+)", first.name)):
            return Record({}, unknown(), int(table[1]))
        if len(node.arguments) > MOST_ELEMENTS and not isinstance(first, n.Literal):
            return Record({}, unknown(), len(node.arguments))
        values: dict[Hashable, Value] = {}
        rest: Value = 0
        index = 0
        for written, designator in zip(
            node.arguments, node.designators or [None] * len(node.arguments), strict=True
        ):
            if isinstance(designator, int):
                index = designator
            elif designator and fields and designator in fields:
                index = fields.index(designator)
            elif designator and (fields or designator == "?" or element_type(type)):
                rest = unknown()
                continue
            key = designator or (fields[index] if fields and index < len(fields) else index)
            inner = self.field_type(type, key) if isinstance(key, str) else element_type(type)
            if isinstance(written, n.Construct) and not written.type:
                operands = [self.construct(written, inner, None)]
            else:
                operands = self.operands((written,))
            for operand in operands:
                values[key if isinstance(key, str) else index] = value = self.converted(
                    operand, inner
                )
                if isinstance(value, String):
                    self.session.note_string(value)
                index += 1
        if not fields and any(isinstance(value, String) for value in values.values()):
            self.session.note_list([self.string(v) for v in values.values() if not is_null(v)])
        return Record(values, rest, None if fields else max(index, length_of(type) or 0))

    def _instance(self, node: n.Construct, type: n.Type, place: Place | None) -> Value:
        definition = self.struct(type)
        struct = definition and definition.node
        assert isinstance(struct, n.Struct)
        fields = [
            m
            for m in struct.members
            if isinstance(m, n.Declaration) and "static" not in m.specifiers
        ]
        has_constructor = bool(
            self.members(type, type.name) or self.frame.unit.function_items(type.name)
        )
        is_plain = not has_constructor and not struct.bases and not struct.is_union
        if node.braces and is_plain and not any(field.value for field in fields):
            return self._aggregate(node, type, [field.name for field in fields])
        call = Invocation(self, n.Name(type.name, node.at), self.operands(node.arguments))
        return self.new_instance(call, type, place)

    def new_instance(self, call: Invocation, type: n.Type, place: Place | None) -> Value:
        if len(call) == 1 and (call.operand(0).type == type or not self.frame.unit.cplusplus):
            return call[0]
        place = place or self.temporary(None, type, type.name)
        self.store(place, unknown(type.name))
        self._set_defaults(Operand(None, type, place))
        self.run_constructor(call, Operand(None, type, place))
        return self.load(place)

    def _set_defaults(self, this: Operand) -> None:
        """`int next = 0;` in a class."""
        definition = self.struct(this.type)
        members = (
            definition.node.members if definition and isinstance(definition.node, n.Struct) else ()
        )
        for member in members:
            if isinstance(member, n.Declaration) and isinstance(
                member.value, n.Constant | n.Literal
            ):
                value = self.converted(
                    self.evaluate(member.value), self.field_type(this.type, member.name)
                )
                if this.place and "static" not in member.specifiers:
                    self.store((*this.place, member.name), value)
