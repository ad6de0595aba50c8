"""The instructions that a function is lowered to.

An instruction's operands are nodes of the typed tree. Within them, each node that has an effect
stands for a *temporary*: the value that an earlier instruction left under that node.
"""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct, field

from clcheck.ir.builtins import Effect
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.semantics.tree import Expr, Node, Variable


class Location(Struct, eq=False):
    """An lvalue as a base, a constant byte offset and variable subscripts.

    `s.rows[i].y` has the start `s`, the offsets of `rows` and `y`, and the subscript `[i]`.
    """

    node: Expr
    start: Variable | Expr  # a variable, a pointer, or a temporary such as a compound literal
    through_pointer: bool
    offset: int
    subscripts: tuple[tree.Index, ...]  # all but the constants that are plainly within bounds
    type: t.Type  # of what is accessed; of each lane, if there are `lanes`
    size: int
    bytes: int  # a bit for each of its bytes that is not padding
    lanes: tuple[int, ...] = ()  # the offset of each, for a swizzle of several
    # The members and subscripts that select from a value of unknown type.
    unknown_part: tuple[tree.Member | tree.Index | tree.Deref, ...] = ()


class Watch(Struct, eq=False):
    """Operations whose operands a rule wants to see. Each time one runs is an `Operation`."""

    keys: tuple[object, ...]  # of `Definition.index`
    # The expressions to evaluate; none if the node is plainly of no interest.
    operands: Callable[[Any, tree.Function], Sequence[Expr]]
    # Whether these terms could give a finding. Those that do not are dropped at once.
    matters: Callable[[Any, Any], bool] = lambda node, values: True


class Instruction(Struct, eq=False):
    node: Node
    statement: Node
    parent: "Instruction | None"  # the branch or loop around it


class Declare(Instruction):
    """A declaration with no initializer, such as `int x;`."""

    variable: Variable


class Set(Instruction):
    """A private variable or a temporary gets a new value as a whole."""

    target: Variable | Expr
    value: Expr


class Load(Instruction):
    location: Location
    is_repeat: bool = False  # an access to this private element came before it on every path


class Store(Instruction):
    location: Location
    value: Expr
    is_repeat: bool = False


class Updated(Expr):
    """What `+=` or `++` stores. It is an operand, and no part of the tree."""

    operation: tree.Assign | tree.Increment
    old: Expr
    parts = ("old",)


class Result(Expr):
    """The temporary that holds what a function returns."""


class Observe(Instruction):
    watch: Watch
    operands: Sequence[Expr]


class Builtin(Instruction):
    call: tree.Call
    effect: Effect


class Call(Instruction):
    call: tree.Call


class Havoc(Instruction):
    """Code that cannot be followed, and may change these lvalues and what they point to."""

    what: str
    changed: Sequence[Expr]
    may_jump: bool = False
    may_synchronize: bool = False


class Branch(Instruction):
    """An `if`; or `?:`, `&&` or `||` with effects, whose test is then kept as a temporary."""

    condition: Expr | None  # None if it is not known
    then: list[Instruction] = field(default_factory=list)
    otherwise: list[Instruction] = field(default_factory=list)


class Block(Instruction):
    """A sequence that jumps can leave: a `Jump` to it goes to its end, as `break` does."""

    body: list[Instruction] = field(default_factory=list)
    jumps: "list[Instruction]" = field(default_factory=list)


class Loop(Instruction):
    """An endless loop. Its test is a `Branch` in the body, with a `Jump` to the block around it."""

    body: list[Instruction] = field(default_factory=list)
    changed: dict[Variable, None] = field(default_factory=dict)
    stores_through_pointers: bool = False


class Jump(Instruction):
    target: object  # a Block; or a label's name, or a `case`, where a `Label` stands


class Switch(Instruction):
    """Jumps to the `Label` of a case, or to the end of `block` if none fits."""

    switch: tree.Switch
    block: Block


class Label(Instruction):
    name: object


class Body(Struct, eq=False):
    """A lowered function."""

    function: tree.Function
    block: Block  # a `return` jumps to it, having set the temporary `result`
    result: Expr
    instructions: list[Instruction] = field(default_factory=list)  # all, at every depth
    temporaries: dict[Node, Instruction] = field(default_factory=dict)
    locations: dict[Expr, Location] = field(default_factory=dict)
    exposed: set[Variable] = field(default_factory=set)  # their addresses are taken
    address_bits: int = 64
