"""The small form to which C and C++ are both lowered, and which the evaluator reads.

`at` is an offset in the expanded text of the item that holds the node.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, Union

from clcheck.host.c.strings import Part
from clcheck.syntax.literals import parse_character, parse_float, parse_integer


class Type(NamedTuple):
    """As it is written, without qualifiers and namespaces other than `cl::`."""

    name: str  # "*", "&" and "[]" are built on `of`
    of: "Type | None" = None
    arguments: "tuple[Type | Expression, ...]" = ()  # of a template; of an array, its length


class Constant(NamedTuple):
    value: int | float
    type: Type


class Literal(NamedTuple):
    parts: tuple[Part, ...]


class Name(NamedTuple):
    name: str
    at: int
    scope: str = ""  # "std" in `std::min`
    arguments: "tuple[Type | Expression, ...]" = ()  # of a template


class Member(NamedTuple):
    base: "Expression"
    member: Name
    arrow: bool


class Index(NamedTuple):
    base: "Expression"
    subscript: "Expression"


class Call(NamedTuple):
    function: "Expression"
    arguments: "tuple[Expression, ...]"


class Unary(NamedTuple):
    operator: str  # "p++" and "p--" come after the operand, and "..." expands a parameter pack
    operand: "Expression"


class Binary(NamedTuple):
    operator: str
    left: "Expression"
    right: "Expression"


class Assignment(NamedTuple):
    operator: str  # "+" for `+=`, and empty for `=`
    target: "Expression"
    value: "Expression"


class Conditional(NamedTuple):
    condition: "Expression"
    then: "Expression"
    otherwise: "Expression"


class Construct(NamedTuple):
    """A cast, `T(a, b)`, `T{a, b}`, or braces whose type is that of what they initialize."""

    type: Type | None
    arguments: "tuple[Expression, ...]"
    at: int
    braces: bool = False
    designators: tuple[str | int | None, ...] = ()  # one for each argument, or none at all


class SizeOf(NamedTuple):
    operand: "Type | Expression"


class Lambda(NamedTuple):
    function: "Function"


class Opaque(NamedTuple):
    """Code that was not understood. It may do anything to what it names."""

    names: tuple[Name, ...]


Expression = (
    Constant | Literal | Name | Member | Index | Call | Unary | Binary | Assignment | Conditional
) | (Construct | SizeOf | Lambda | Opaque)


class Declaration(NamedTuple):
    """Of a variable, a parameter or a field."""

    name: str
    type: Type
    value: Expression | None
    at: int
    specifiers: frozenset[str] = frozenset()  # of const, static, extern, and "..." for a pack


class Typedef(NamedTuple):
    name: str
    type: Type


class Enum(NamedTuple):
    name: str
    enumerators: tuple[tuple[str, Expression | None], ...]


class Struct(NamedTuple):
    name: str
    members: "tuple[Statement, ...]"
    bases: tuple[Type, ...] = ()
    template: tuple[str, ...] = ()
    is_union: bool = False


class Initializer(NamedTuple):
    """In a constructor: of a member, of a base class, or a call of another constructor."""

    name: Name
    value: Construct


class Block(NamedTuple):
    statements: "tuple[Statement, ...]"


class If(NamedTuple):
    condition: Expression
    then: "Statement"
    otherwise: "Statement"


class Loop(NamedTuple):
    condition: Expression | None
    body: "Statement"
    step: Expression | None = None
    tests_first: bool = True


class ForEach(NamedTuple):
    variable: Declaration  # its value is the range
    body: "Statement"


class Switch(NamedTuple):
    value: Expression
    statements: "tuple[Statement, ...]"


class Case(NamedTuple):
    value: Expression | None


class Label(NamedTuple):
    name: str


class Jump(NamedTuple):
    target: str  # a label, or one of break, continue, return and throw
    value: Expression | None = None


class Function:
    """A definition. Its body is lowered when it is first run."""

    def __init__(
        self,
        name: Name,
        result: Type | None,
        parameters: tuple[Declaration, ...],
        lower: "Callable[[], Block]",
        extent: tuple[int, int],
        *,
        variadic: bool = False,
        template: tuple[str, ...] = (),
    ) -> None:
        self.name = name  # its `scope` is its class, or its namespace
        self.result = result  # None for a constructor
        self.parameters = parameters
        self.extent = extent
        self.variadic = variadic
        self.template = template
        self._lower = lower

    @cached_property
    def body(self) -> Block:
        """A constructor's starts with its initializers."""
        return self._lower()


Statement = Union[  # noqa: UP007
    Expression, Declaration, Typedef, Enum, Struct, Function, Initializer,
    Block, If, Loop, ForEach, Switch, Case, Label, Jump,
]  # fmt: skip

NOTHING = Block(())
INT, SIZE, BOOL, CHAR = Type("int"), Type("size_t"), Type("bool"), Type("char")


def walk(node: object) -> Iterator[object]:
    """A node and all nodes below it, other than the bodies of functions."""
    stack = [node]
    while stack:
        node = stack.pop()
        if isinstance(node, tuple):
            yield node
            if not isinstance(node, Name | Type | Literal | Constant):
                stack += node


def show(node: Expression) -> str:
    """For messages, and without casts: `roi->width`, `sizes[0]`, `n / 2`."""
    match node:
        case Name():
            return node.name
        case Constant():
            return str(node.value)
        case Member():
            return f"{show(node.base)}{'->' if node.arrow else '.'}{node.member.name}"
        case Index():
            return f"{show(node.base)}[{show(node.subscript)}]"
        case Call():
            return f"{show(node.function)}({', '.join(map(show, node.arguments))})"
        case Unary(operator="&" | "*" | "-"):
            return node.operator + show(node.operand)
        case Binary():
            sides = (node.left, node.right)
            shown = (
                f"({show(side)})" if isinstance(side, Binary) else show(side) for side in sides
            )
            return f" {node.operator} ".join(shown)
        case Construct(arguments=(operand,)):
            return show(operand)
    return "..."


def constant(text: str) -> Expression:
    """A number or a character."""
    if text.endswith("'"):
        return Constant(parse_character(text[text.index("'") :]) or 0, CHAR)
    sign, text = (-1 if text[0] == "-" else 1), text.lstrip("+-").replace("'", "")
    if integer := parse_integer(text):
        value, suffix = integer
        is_long = "l" in suffix or value >= 1 << 32
        name = (
            "unsigned " * ("u" in suffix or 1 << 31 <= value < 1 << 32) + ("int", "long")[is_long]
        )
        return Constant(sign * value, Type(name))
    if real := parse_float(text):
        return Constant(sign * real[0], Type("float" if real[1] == "f" else "double"))
    return Opaque(())
