"""The forms of symbolic values. `algebra` makes them, and simplifies as it goes.

An integer is a polynomial over the whole numbers, with an explicit `Wrap` or `Mod` wherever its C
type makes it wrap. A condition is a term that is 0 or 1. A pointer is an `Address` plus bytes.
Terms are interned, so `is` compares them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct

from clcheck.semantics import types as t
from clcheck.semantics.tree import Node

if TYPE_CHECKING:
    from clcheck.symbolic.trace import LoopRun, Region, Site

INF: Any = float("inf")

# What a term depends on, as bits of its `mask`.
ITEM = 1  # a local id: it differs within a work-group
GROUP = 2  # a group id
SIZE = 4  # a size of the launch that is not known
ARGUMENT = 8  # a scalar parameter, or a macro that the host defines
DATA = 16  # the contents of memory
SCATTERED = 32  # contents that differ from one work-item or iteration to the next
ATOMIC = 64  # the result of an atomic operation
UNMODELLED = 128  # something that the engine does not follow
SKIPPED = 256  # something that a slice left out
BUFFER = 512  # the address of shared memory
OBJECT = 1024  # the address of a private variable
LATE = 2048  # what it depends on is known only when the kernel has been run: see `Trace.kinds`
CARRIED = 4096  # from an earlier iteration
WRAPPED = 8192  # it has a `Wrap` in it
WORD = 16384  # arithmetic on data, which may use all the bits of its type and overflow them
COUNTER_SHIFT = 15  # then one bit for the iteration counter of each depth of loop
COUNTERS = -1 << COUNTER_SHIFT
IDS = ITEM | GROUP


class Term(Struct, eq=False):
    args: "tuple[Term, ...]"
    mask: int
    lo: Any  # bounds, which may be infinite
    hi: Any
    depth: int
    serial: int  # gives the parts of sums and products an order
    opposite: "Term | None"  # of a condition, once it has been asked for

    def __repr__(self) -> str:
        from clcheck.symbolic.printer import show

        return show(self)


# Numbers


class Const(Term):
    value: int


class Real(Term):
    value: float
    is_negative: bool  # tells -0.0 from 0.0


class Sum(Term):
    """The constant, plus each argument times its factor."""

    constant: int
    factors: tuple[int, ...]


class Product(Term):
    """A monomial."""


class Div(Term):
    """Rounds down. The divisor is not negative."""


class Mod(Term):
    """Never negative, and neither is the divisor."""


class Quotient(Term):
    """Rounds towards zero, as C does."""


class Remainder(Term):
    """Has the sign of the dividend, as in C."""


class PowerOfTwo(Term):
    pass


class Wrap(Term):
    """A conversion to an unsigned type.

    Data wraps both below zero and above the maximum. Ids and arguments wrap only below zero.
    """

    modulus: int


class Signed(Term):
    """Data that is taken as a signed value, and so is negative if its top bit is set."""

    modulus: int


class Bits(Term):
    """On two's complement numbers of no fixed width."""

    operator: str  # & | ^


class Min(Term):
    pass


class Max(Term):
    pass


class Abs(Term):
    pass


class LaneMask(Term):
    """A lane of a vector comparison: -1 if its argument holds, or else 0."""

    node: Node


class Table(Term):
    """An entry of a constant array. An index past the end gives the last."""

    entries: tuple[int, ...]


class Choice(Term):
    """`args[0] ? args[1] : args[2]`"""


# Conditions


class Condition(Term):
    pass


class NotNegative(Condition):
    pass


class IsZero(Condition):
    pass


class Not(Condition):
    pass


class And(Condition):
    pass


# The launch


class LaunchValue(Term):
    dimension: int


class LocalId(LaunchValue):
    limit: int | None


class GroupId(LaunchValue):
    limit: int | None


class LocalSize(LaunchValue):
    pass


class GroupCount(LaunchValue):
    pass


class SubGroupSize(Term):
    pass


# What the engine cannot know


class Unknown(Term):
    """A value that the host or the data decides, within the range of its C type."""

    type: t.Type


class Argument(Unknown):
    """A scalar parameter, a part of one, or a macro that nothing defines."""

    name: str  # as it would be written: "n", "info.dims[0]", "TILE"
    parameter: str | None  # None for a macro
    offset: int  # of the part, in bytes


class Load(Unknown):
    """The contents at `args[0]`. If they can change, the loops' counters follow."""

    site: "Site"


class Opaque(Unknown):
    """A value that is not followed. Its arguments are the counters of the loops around it."""

    site: "Site"


class Apply(Unknown):
    """An uninterpreted function of its arguments, such as `sin(x)`."""

    name: str


class Address(Term):
    """Where a region starts."""

    region: "Region"
    # For a pointer to an array in a struct, that member and its offset, which bound the pointer.
    member: tuple[t.Field, int] | None


# Loops. The last arguments of `Carried`, `Running` and `Trips` are the counters of the loops.


class Counter(Term):
    """The number of an iteration, from 0."""

    loop: int  # in `Trace.loops`


class Carried(Unknown):
    """A variable that a loop changes, at the start of an iteration."""

    site: "Site"


class Running(Condition):
    """The condition that the loop gets as far as this iteration."""

    loop: "LoopRun"


class Trips(Term):
    """The number of the last iteration that starts."""

    loop: "LoopRun"


# Vectors, arrays and structs


class Lanes(Term):
    element: t.Type


class Zeroed(Term):
    pass


class Update(Term):
    """`args[0]`, with `args[2]` stored at the byte offset `args[1]`."""

    size: int
    type: t.Type


class Part(Unknown):
    """The value at the byte offset `args[1]` in `args[0]`."""

    size: int


T = TypeVar("T", bound=Term)
# These do not inherit the BUFFER, OBJECT and WORD bits of their arguments.
_NO_ADDRESS = frozenset((Load, NotNegative, IsZero))
_interned: dict[object, Any] = {}
_constants: dict[int, Term] = {}


def make(
    form: type[T],
    args: tuple[Term, ...] = (),
    fields: tuple[object, ...] = (),
    mask: int = 0,
    lo: Any = -INF,
    hi: Any = INF,
) -> T:
    """Intern a term without simplifying it. `fields` are those that its class adds."""
    key = (form, args, fields)
    term: T | None = _interned.get(key)
    if term is None:
        depth = inherited = 0
        for arg in args:
            inherited |= arg.mask
            if arg.depth > depth:
                depth = arg.depth
        if form in _NO_ADDRESS:
            inherited &= ~(BUFFER | OBJECT | WORD)
        serial = len(_interned)
        term = _interned[key] = form(
            args, mask | inherited, lo, hi, depth + 1, serial, None, *fields
        )
    return term


def const(value: int) -> Term:
    term = _constants.get(value)
    if term is None:
        value = int(value)
        term = _constants[value] = Const((), 0, value, value, 1, 0, None, value)
    return term


ZERO = FALSE = const(0)
ONE = TRUE = const(1)


@contextmanager
def fresh_terms() -> Iterator[None]:
    """Terms of one trace, which are freed after it and do not depend on earlier traces."""
    global _interned, _constants
    outer = _interned, _constants
    _interned, _constants = {}, {0: ZERO, 1: ONE}
    try:
        yield
    finally:
        _interned, _constants = outer
