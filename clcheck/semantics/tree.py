"""The typed tree.

`start` and `end` are the positions of a node's first and last token; a `Unit` turns them into
places in files. A header's nodes are shared by every program that includes it, so nothing may
change a node once its declaration is complete.

Implicit conversions are `Cast` nodes, so operands, arguments, initial values and returned values
already have the type that is needed. Parentheses only widen a node.

An operator with an operand of unknown type is its ordinary node. Its operands are not converted,
and its type is `UNKNOWN` unless every choice gives the same one.

Nodes are msgspec's structs, which cost far less than dataclasses to define and to make.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec import Struct, field

from clcheck.semantics.types import Enum, Field, Signature, Type


class Node(Struct, eq=False):
    start: int
    end: int
    parts: ClassVar[tuple[str, ...]] = ()  # the attributes that hold children, in source order

    def __repr__(self) -> str:
        return f"<{type(self).__name__} at {self.start}>"  # not the whole tree

    def children(self) -> "list[Node]":
        found: list[Node] = []
        for name in self.parts:
            part = getattr(self, name)
            if type(part) is list:
                found += part
            elif part is not None:
                found.append(part)
        return found

    def walk(self) -> "Iterator[Node]":
        """This node and all below it, in source order. Depth is no problem."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            if node.parts:
                stack += reversed(node.children())


# Expressions


class Expr(Node):
    type: Type
    value: Any  # an int or a float if this is a scalar constant, or else None
    place: int  # an lvalue's address space and qualifiers; 0 for any other expression


class Literal(Expr):
    """A number, a character, true or false."""

    text: str


class String(Expr):
    text: str  # with escapes resolved and neighbours joined


class Name(Expr):
    symbol: "Symbol"  # a Variable or an Enumerator; a Prototype only as a callee


class Unknown(Expr):
    """One of the three classes below, which are all indexed under this one."""

    operands: list[Expr]
    parts = ("operands",)


class UnknownValue(Unknown):
    """A name that nothing declares: a macro of the host's, or a template's placeholder."""

    name: str


class UnknownCall(Unknown):
    """A call of such a name. It may be a macro, so its operands are lvalues where they can be."""

    name: str


class Invalid(Unknown):
    """An expression that has no meaning, because of an error."""

    cause: str


class Unary(Expr):
    op: str  # + - ~ !
    operand: Expr
    parts = ("operand",)


class Increment(Expr):
    op: str  # ++ --
    target: Expr
    postfix: bool
    parts = ("target",)


class AddressOf(Expr):
    operand: Expr
    parts = ("operand",)


class Deref(Expr):
    pointer: Expr
    parts = ("pointer",)


class Binary(Expr):
    """Any binary operator but assignment, `,` `&&` and `||` included.

    In pointer arithmetic the pointer is on the left, however it was written.
    """

    op: str
    left: Expr
    right: Expr
    parts = ("left", "right")


class Assign(Expr):
    """With `=`, `source` has the target's type; with `+=` and the like, the operation's type."""

    op: str
    target: Expr
    source: Expr
    parts = ("target", "source")


class Conditional(Expr):
    condition: Expr
    then: Expr
    otherwise: Expr
    parts = ("condition", "then", "otherwise")


class Cast(Expr):
    """Also an array's decay to a pointer, and a scalar's widening to a vector."""

    operand: Expr
    implicit: bool
    parts = ("operand",)


class Index(Expr):
    base: Expr  # a pointer, a vector, or an array, which does not decay here; or unknown
    index: Expr
    parts = ("base", "index")


class Member(Expr):
    """`p->x` is a Member of a Deref. Each anonymous struct on the way is a Member too.

    Of a base of unknown type, the field is `UnknownType.member(name)`.
    """

    base: Expr
    field: Field
    parts = ("base",)


class Swizzle(Expr):
    base: Expr
    lanes: tuple[int, ...]
    text: str
    parts = ("base",)


class Call(Expr):
    """`unit.definition(call)` finds the body. A built-in's `callee` is None."""

    name: str
    callee: "Symbol | None"  # a Prototype, or a Variable that holds a block
    arguments: list[Expr]
    parts = ("arguments",)


class VectorLiteral(Expr):
    """Also `(T)(a, b)` and `{a, b}` for an unknown `T`, whose items are not converted."""

    items: list[Expr]  # scalars of the element type, and shorter vectors; one scalar fills all
    parts = ("items",)


class Initializer(Expr):
    """A list in braces, flattened. Whatever no path leads to is zero.

    A path holds an index for each array or vector on the way, and a Field for each struct.
    """

    paths: list[tuple[int | Field, ...]]
    items: list[Expr]
    parts = ("items",)


class CompoundLiteral(Expr):
    initializer: Expr
    parts = ("initializer",)


class TypeQuery(Expr):
    """sizeof, alignof, vec_step or offsetof. Its operand is never evaluated, so is no child."""

    op: str
    of: Type
    operand: Expr | None


class StatementExpr(Expr):
    body: "Block"  # its last statement gives the value
    parts = ("body",)


class BlockLiteral(Expr):
    parameters: "list[Variable]"
    body: "Block"
    parts = ("parameters", "body")


# Statements. An expression stands as a statement by itself, and `;` is an empty Block.


class Block(Node):
    statements: list[Node]
    parts = ("statements",)


class Declaration(Node):
    """One declaration, in a function or at program scope."""

    symbols: "list[Symbol]"  # Variables, Typedefs and Prototypes
    parts = ("symbols",)


class If(Node):
    condition: Expr
    then: Node
    otherwise: Node | None
    parts = ("condition", "then", "otherwise")


class Loop(Node):
    kind: str  # for, while or do
    init: Node | None
    condition: Expr | None
    step: Expr | None
    body: Node
    unroll: str | None  # what follows `#pragma unroll`, which may be ""; None without it
    parts = ("init", "condition", "step", "body")


class Switch(Node):
    selector: Expr
    body: Node
    cases: "list[Case]"
    parts = ("selector", "body")


class Case(Node):
    """A `case` or `default` label. Like Label, it stands just before its statement in a Block."""

    low: Expr | None  # None for `default`
    high: Expr | None  # of a GNU range
    parts = ("low", "high")


class Label(Node):
    name: str


class Goto(Node):
    label: str


class Break(Node):
    """Leaves the innermost loop or switch."""


class Continue(Node):
    """Goes on with the innermost loop."""


class Return(Node):
    result: Expr | None
    parts = ("result",)


class Asm(Node):
    outputs: list[Expr]
    inputs: list[Expr]
    parts = ("outputs", "inputs")


class Unparsed(Node):
    """A statement that could not be read, or just its head: `if (<error>) {...} else {...}`.

    The head may also be an undefined macro, as in `FOR_EACH(i) {...}`. Each of `bodies` may run any
    number of times, and a `break` or a `continue` in it may belong to the head.
    """

    cause: str
    variables: "list[Variable]"  # those that it names or declares
    words: frozenset[str]  # all its identifiers and keywords, such as `barrier` and `return`
    bodies: list[Node]
    parts = ("bodies",)


# What names stand for. A symbol's `start` and `end` are those of its name.


class Specifiers(Node):
    """The words before a declaration's first name."""

    type: Type
    qualifiers: int
    words: dict[str, int]  # static, extern, inline, kernel, const, ...: each one's position
    attributes: dict[str, list[Expr]]
    typedef: "Typedef | None"  # if the type was spelt with one


class Symbol(Node):
    name: str
    type: Type


class Variable(Symbol):
    place: int
    scope: str  # program, parameter or block
    specifiers: Specifiers
    attributes: dict[str, list[Expr]]  # by name, without underscores around it
    init: Expr | None = None
    value: Any = None  # of a const scalar with a constant initial value
    written_as: Type | None = None  # the array type of a parameter written as `int a[4]`
    uses: int = 0  # how often it is named; not kept at program scope
    constant: bool = False  # it is const, and a compiler can work its initial value out
    parts = ("init",)


class Typedef(Symbol):
    qualifiers: int = 0
    aligned: int | None = None
    specifiers: Specifiers | None = None  # None if it is built in
    previous: "Typedef | None" = None  # the typedef of the same name that it repeats or hides


class Enumerator(Symbol):
    value: int | None
    enum: Enum
    given: Expr | None = None  # what follows its `=`


class Prototype(Symbol):
    type: Signature
    parameters: list[Variable]
    specifiers: Specifiers
    attributes: dict[str, list[Expr]]
    is_kernel: bool
    key: str  # of `Unit.functions`: the name, with the parameter types if it is overloadable
    overloads: "tuple[Prototype, ...]" = ()  # earlier overloadable functions of this name
    parts = ("parameters",)


class Definition(Node):
    """A top-level item, with an index of what is in it so that no rule has to walk it.

    The index holds each node under its class, except that a Binary, Assign or Unary is under its
    operator ("<<", "+=", "unary -"), an implicit Cast is under "implicit", and a call of a built-in
    is under its name too. Struct and Enum types defined here are under those classes, and "()"
    holds what is in parentheses. Of Names it holds those of program-scope variables, and of
    Literals the floating-point ones and those with an `ll` suffix. "gnu" holds a description and a
    place for each form that only clang knows, and "integer constant" what had to be one.
    """

    index: dict[object, list[Any]]
    # It has an error or an unknown name. `find(Unknown)` and `find(Unparsed)` say where.
    broken: bool
    extensions: frozenset[str]  # enabled by pragma by its end
    facts: dict[object, Any]  # for analyses to keep what follows from this definition alone

    def find(self, key: object) -> list[Any]:
        return self.index.get(key) or []


class Global(Definition):
    """A declaration at program scope."""

    declaration: Declaration
    parts = ("declaration",)


class Function(Definition):
    prototype: Prototype  # of this definition, with attributes of earlier declarations added
    body: Block
    callees: dict[str, Call] = field(default_factory=dict)  # the first call, by `Prototype.key`
    parts = ("prototype", "body")

    @property
    def name(self) -> str:
        return self.prototype.name

    @property
    def parameters(self) -> list[Variable]:
        return self.prototype.parameters

    @property
    def is_kernel(self) -> bool:
        return self.prototype.is_kernel

    @property
    def required_size_exprs(self) -> list[Expr]:
        """The arguments of `reqd_work_group_size`, whether or not their values are known."""
        return self.prototype.attributes.get("reqd_work_group_size", [])

    @property
    def required_size(self) -> tuple[int, ...] | None:
        """From `reqd_work_group_size`, if its values are known."""
        sizes = tuple(e.value for e in self.required_size_exprs)
        return sizes if sizes and all(type(n) is int and n > 0 for n in sizes) else None

    @property
    def required_sub_group_size(self) -> int | None:
        """From Intel's or Qualcomm's attribute, if its value is known."""
        attributes = self.prototype.attributes
        for size in attributes.get("intel_reqd_sub_group_size", ()):
            return size.value if type(size.value) is int else None
        for wave in attributes.get("qcom_reqd_sub_group_size", ()):
            return _ADRENO_WAVES.get(wave.text) if isinstance(wave, String) else None
        return None


_ADRENO_WAVES = {"half": 64, "full": 128}


def as_written(expr: Expr) -> Expr:
    """The expression without the implicit conversions around it."""
    while type(expr) is Cast and expr.implicit:
        expr = expr.operand
    return expr
