"""A call whose operands have been evaluated, as the models of library functions see it."""

from functools import cached_property

from clcheck.findings import Span
from clcheck.host.c import nodes as n
from clcheck.host.c.statements import Statements
from clcheck.host.c.strings import String
from clcheck.host.c.values import Operand, Pointer, Value, unknown
from clcheck.project.launches import Number


class Invocation:
    def __init__(
        self,
        machine: Statements,
        name: n.Name,
        operands: list[Operand],
        receiver: Operand | None = None,
    ) -> None:
        self.machine = machine
        self.session = machine.session
        self.name = name.name
        self.written = name
        self.operands = operands
        self.receiver = receiver  # the object whose method it is

    @cached_property
    def span(self) -> Span:
        return self.machine.frame.span(self.written.at)

    def __len__(self) -> int:
        return len(self.operands)

    def __getitem__(self, index: int) -> Value:
        return self.operand(index).value

    def operand(self, index: int) -> Operand:
        count = len(self.operands)
        return self.operands[index] if -count <= index < count else Operand(unknown())

    def get(self, index: int, default: Value) -> Value:
        return self[index] if index < len(self) else default

    def number(self, index: int) -> Number:
        return self.session.exact(self[index])

    def string(self, index: int) -> String:
        return self.machine.string(self[index], self.machine.text_of(self.operand(index).node))

    def texts(self) -> list[String]:
        """The operands that are strings."""
        values = (self.machine.as_string(operand.value) for operand in self.operands)
        return [value for value in values if isinstance(value, String)]

    def give(self, index: int, value: Value) -> None:
        """Stores a result through a pointer."""
        if isinstance(pointer := self[index], Pointer):
            self.machine.store(pointer.place, value)
