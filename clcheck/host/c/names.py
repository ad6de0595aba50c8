"""Looks up what a name means, and resolves types."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from clcheck.host.c import nodes as n
from clcheck.host.c.constants import BINDING_CLASSES, CONSTANTS
from clcheck.host.c.expansion import BUILD_CONDITION
from clcheck.host.c.machine import Binding, Frame, Machine
from clcheck.host.c.state import State
from clcheck.host.c.strings import Included, String
from clcheck.host.c.types import (
    HANDLE_TYPES,
    MEMORY_TYPES,
    POINTER_SIZE,
    array_type,
    is_built_in,
    length_of,
    scalar_type,
)
from clcheck.host.c.unit import Definition
from clcheck.host.c.values import (
    CONSTANT,
    NDRange,
    Operand,
    Size,
    Value,
    Variable,
    number_of,
    unknown,
)
from clcheck.project.host_numbers import calculate
from clcheck.project.launches import HostValue

_MOST_STEPS_OF_A_TYPE = 24  # through typedefs and base classes


class Names(Machine, ABC):
    @abstractmethod
    def evaluate(self, node: n.Expression) -> Operand: ...

    @abstractmethod
    def initialize(self, variable: Variable, value: n.Expression | None) -> None:
        """Stores its first value, and completes its type."""

    @contextmanager
    def inside(self, definition: Definition) -> Iterator[None]:
        """Evaluates part of another item, such as a constant's value or a member's type."""
        frame, self.frame = self.frame, Frame(definition, self.frame)
        try:
            self.spend(self.frame.depth)
            yield
        finally:
            self.frame = frame

    # Variables

    def binding(self, node: n.Name) -> Binding:
        name, frame = node.name, self.frame
        found = None if node.scope else frame.find(name)
        if found is None and (owner := node.scope or frame.this):
            found = self.member_binding(name, n.Type(owner) if isinstance(owner, str) else None)
        if found is None:
            known = self.session.globals.setdefault(frame.unit, {})
            if name not in known:
                known[name] = Operand(unknown(name))  # against a constant that refers to itself
                known[name] = self._global(name)
            found = known[name]
        return found

    @abstractmethod
    def member_binding(self, name: str, owner: n.Type | None) -> Binding | None:
        """A member of `this`, or with an `owner`, a static one."""

    def _global(self, name: str) -> Binding:
        if name == "NullRange":
            return Operand(NDRange(()), n.Type("cl::NDRange"))
        if name in CONSTANTS:
            return Operand(CONSTANTS[name], n.BOOL if name in ("true", "false") else None)
        unit = self.frame.unit
        variables = []
        for definition in unit.declarations(name):
            node = definition.node
            if isinstance(node, n.Declaration) and node.name == name:
                variables.append((definition, node))
            elif isinstance(node, n.Enum) and any(e[0] == name for e in node.enumerators):
                with self.inside(definition):
                    self.declare_enumerators(node)
                    return self.frame.scopes[-1][name]
        defined = [pair for pair in variables if pair[1].value] or variables[:1]
        if len(defined) == 1 and name not in unit.directives.variable_types:
            return self.static_variable(*defined[0])
        if not variables and (file := self._embedded_file(name)):
            return Operand(String((Included.named(file),)))
        if not variables and (name.isupper() or name.startswith(BUILD_CONDITION)):
            return Operand(HostValue(name, CONSTANT))
        return Variable(name, None, is_shared=True)

    def _embedded_file(self, name: str) -> str | None:
        """`blur_cl_source` is what the included "blur.cl.h", which a build generates, defines."""
        for file in self.frame.unit.directives.kernel_files:
            stem = file.rpartition("/")[2].partition(".")[0].removesuffix("_cl").replace("-", "_")
            if name.lower().startswith(f"{stem.lower()}_cl"):
                return file
        return None

    def static_variable(self, definition: Definition, node: n.Declaration) -> Variable:
        """One that outlives a call. Its first value counts only if nothing changes it."""
        key = (definition.item, node.at)
        if key not in self.session.statics:
            variable = self.session.statics[key] = Variable(node.name, None, is_shared=True)
            state, self.state = self.state, State()
            is_reached, self.is_reached = self.is_reached, True
            try:
                if self.frame.code is definition.code:
                    self._define_static(variable, node)
                else:
                    with self.inside(definition):
                        self._define_static(variable, node)
            finally:
                self.state, self.is_reached = state, is_reached
        return self.session.statics[key]

    def _define_static(self, variable: Variable, node: n.Declaration) -> None:
        variable.type = self.resolve(node.type)
        if node.value is None:
            return
        self.initialize(variable, node.value)
        value = self.stored(variable)
        is_const = "const" in node.specifiers and node.type.name != "*"
        is_ours = is_const or "static" in node.specifiers or not isinstance(value, int | float)
        if is_const or (
            is_ours and not self.frame.unit.is_assigned(node.name, self.frame.code.source)
        ):
            variable.initial, variable.is_constant = value, is_const
        elif isinstance(value, String):
            variable.initial = String((*value.parts, self.hole(node.name, node.at)))

    def declare_enumerators(self, node: n.Enum) -> None:
        value: Value = 0
        for name, written in node.enumerators:
            value = self.evaluate(written).value if written else value
            known = value if isinstance(value, int) else HostValue(name, CONSTANT)
            self.frame.scopes[-1][name] = Operand(known, n.INT if node.name else None)
            value = value + 1 if isinstance(value, int) else None

    # Types

    def resolve(self, type: n.Type | None, steps: int = _MOST_STEPS_OF_A_TYPE) -> n.Type | None:
        """Without typedefs and references, and with the lengths of arrays evaluated."""
        if type is None or not steps:
            return None
        if type.name == "[]":
            written = type.arguments[0] if type.arguments else None
            return array_type(self.resolve(type.of, steps - 1), written and self._constant(written))
        if type.name in ("*", "&", "()"):
            inner = self.resolve(type.of, steps - 1)
            return n.Type("*", inner) if type.name == "*" else inner
        if type.arguments:
            arguments = tuple(self._template_argument(each, steps) for each in type.arguments)
            if type.name == "array" and len(arguments) == 2 and isinstance(arguments[0], n.Type):
                return array_type(arguments[0], self._constant(arguments[1]))
            return n.Type(self._qualified(type.name), None, arguments)
        local = self.frame.find(type.name)
        if isinstance(local, n.Type):
            return local
        known = self.session.types.setdefault(self.frame.unit, {})
        if type.name not in known:
            known[type.name] = None
            known[type.name] = self._named_type(type.name, steps)
        return known[type.name]

    def _constant(self, node: n.Type | n.Expression) -> Value:
        if isinstance(node, n.Type):  # a parser takes any name in `<...>` for a type
            node = n.Name(node.name, 0)
        return self.evaluate(node).value

    def _template_argument(self, node: n.Type | n.Expression, steps: int) -> n.Type | n.Expression:
        if isinstance(node, n.Type) and not self.is_variable(node.name):
            return self.resolve(node, steps - 1) or n.Type("?")
        value = self._constant(node)
        return n.Constant(value, n.INT) if isinstance(value, int) else n.Type("?")

    def _named_type(self, name: str, steps: int) -> n.Type | None:
        unit = self.frame.unit
        if name in ("?", "auto") or (
            name in unit.directives.variable_types and not is_built_in(name)
        ):
            return None
        if not is_built_in(name):
            aliases = {}
            for definition in unit.declarations(name):
                if isinstance(node := definition.node, n.Typedef) and node.name == name:
                    aliases[node.type] = definition
            if len(aliases) > 1:
                return None
            for aliased, definition in aliases.items():
                with self.inside(definition):
                    return self.resolve(aliased, steps - 1)
        return n.Type(self._qualified(name))

    def _qualified(self, name: str) -> str:
        is_binding = name in BINDING_CLASSES and self.frame.unit.cplusplus
        return f"cl::{name}" if is_binding and not self.struct(n.Type(name)) else name

    def is_variable(self, name: str) -> bool:
        if (local := self.frame.find(name)) is not None:
            return not isinstance(local, n.Type | Definition)
        found = (definition.node for definition in self.frame.unit.declarations(name))
        return any(isinstance(node, n.Declaration) and node.name == name for node in found)

    def as_type(self, node: n.Expression) -> n.Type | None:
        """The type that an expression such as the one in `sizeof(real)` names, if it does."""
        if not isinstance(node, n.Name) or (not node.scope and self.is_variable(node.name)):
            return None
        if node.scope == "cl":
            known = node.name in BINDING_CLASSES
            return self.resolve(n.Type(f"cl::{node.name}", None, node.arguments)) if known else None
        type = self.resolve(n.Type(node.name, None, node.arguments))
        if type and (
            type.name != node.name
            or type.name in HANDLE_TYPES | {"string", "vector"}
            or scalar_type(type)
            or self.struct(type)
        ):
            return type
        return None

    def struct(self, type: n.Type | None) -> Definition | None:
        if type is None or type.of:
            return None
        if isinstance(local := self.frame.find(f"struct {type.name}"), Definition):
            return local
        known = self.session.structs.setdefault(self.frame.unit, {})
        if type.name not in known:
            declared = self.frame.unit.declarations(type.name)
            found = [
                d for d in declared if isinstance(d.node, n.Struct) and d.node.name == type.name
            ]
            known[type.name] = found[0] if len(found) == 1 else None
        return known[type.name]

    def members(self, type: n.Type | None, name: str) -> list[Definition]:
        """The fields or the methods of that name, in a class or else in its nearest base."""
        pending = [type]
        for _ in range(_MOST_STEPS_OF_A_TYPE):
            owner = self.struct(pending.pop(0)) if pending else None
            if owner and isinstance(struct := owner.node, n.Struct):
                if struct.name not in self.session.members:
                    self.session.members[struct.name] = _by_name(owner, struct)
                if found := self.session.members[struct.name].get(name):
                    return found
                pending += struct.bases
            elif not pending:
                break
        return []

    def field_type(self, type: n.Type | None, name: str) -> n.Type | None:
        known = self.session.field_types
        if (type, name) not in known:
            known[type, name] = None
            for member in self.members(type, name):
                if isinstance(member.node, n.Declaration):
                    with self.inside(member):
                        self.bind_class_template(type)
                        known[type, name] = self.resolve(member.node.type)
        return known[type, name]

    def bind_class_template(self, type: n.Type | None) -> None:
        """Also brings the class's own typedefs and enumerators into scope."""
        owner = self.struct(type)
        if not type or not owner or not isinstance(struct := owner.node, n.Struct):
            return
        scope = self.frame.scopes[0]
        self.bind_template(struct.template, type.arguments)
        if struct.template or self.frame.unit.cplusplus:
            for member in struct.members:
                if isinstance(member, n.Typedef):
                    is_plain = not member.type.arguments and not member.type.of
                    scope[member.name] = (is_plain and self.resolve(member.type)) or n.Type("?")

    def bind_template(
        self, names: tuple[str, ...], given: tuple[n.Type | n.Expression, ...]
    ) -> None:
        for index, name in enumerate(names):
            argument = given[index] if index < len(given) else n.Type("?")
            if isinstance(argument, n.Constant):
                self.frame.scopes[0][name] = Operand(argument.value, n.INT)
            elif isinstance(argument, n.Type):
                self.frame.scopes[0][name] = argument

    def size_of(self, type: n.Type | None) -> Value:
        if type is None or type.name == "?":
            return unknown("sizeof(...)")
        if type.name in MEMORY_TYPES:
            return Size(POINTER_SIZE)
        if type.name == "*" or type.name in HANDLE_TYPES:
            return POINTER_SIZE
        if type.name == "[]":
            size = calculate("*", length_of(type), number_of(self.size_of(type.of)))
            return unknown("sizeof(...)") if size is None else size
        if scalar := scalar_type(type):
            return scalar.size
        return self.session.size_of_struct(type, self.struct(type))


def _by_name(owner: Definition, struct: n.Struct) -> dict[str, list[Definition]]:
    members: dict[str, list[Definition]] = {}
    for node in struct.members:
        if isinstance(node, n.Declaration | n.Function):
            name = node.name if isinstance(node, n.Declaration) else node.name.name
            members.setdefault(name, []).append(owner._replace(node=node))
        elif isinstance(node, n.Enum):
            for name, _ in node.enumerators:
                members[name] = [owner._replace(node=node)]
    return members
