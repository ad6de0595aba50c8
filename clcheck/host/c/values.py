"""What an expression of the host evaluates to.

Whatever is not known is a `HostValue`. Equal ones hold the same value, so that two tests of one
unknown flag agree, and `n * sizeof(float)` can be compared with `n`.
"""

from collections.abc import Hashable, Iterator
from itertools import count
from typing import Any, NamedTuple

from clcheck.findings import Span
from clcheck.host.c import nodes as n
from clcheck.host.c.strings import String
from clcheck.host.c.unit import Definition
from clcheck.project.command_order import Event, Queue
from clcheck.project.launches import DEVICE_MAXIMUM, Formula, HostValue, Number, Sampler, Sizes
from clcheck.project.tracker import KernelObject, MemoryObject

# One of the classes below, a number, a `String`, or an object of the tracker's.
Value = Any
Guard = frozenset[tuple[Value, bool]]  # conditions, and whether each holds

CONSTANT = "constant"  # the identity of a name in capitals from a header that is not read
_SYMBOLIC = (HostValue, Formula)
_serial = count()
_conditions = count()
ROUNDED_BY: set[Formula] = set()  # remainders that the file tests in order to round up
_tests: "dict[tuple[str, Value, Value], Test]" = {}


class Variable:
    """Also a temporary, or what `malloc` returns."""

    __slots__ = ("initial", "is_constant", "is_lost", "is_shared", "name", "text", "type")

    def __init__(self, name: str, type: n.Type | None, *, is_shared: bool = False) -> None:
        self.name = name
        self.type = type
        self.is_shared = is_shared  # other functions can reach it by its name
        self.is_constant = False
        self.is_lost = False  # it is out of scope, or stands for memory that cannot be told
        self.text = name  # for a wrapper's parameter, what the caller wrote
        self.initial: Value = None  # its value until something is stored


# A `Variable` or an unknown pointer, and then the members and indexes that lead into it.
Place = tuple[Hashable, ...]


class Operand(NamedTuple):
    value: Value
    type: n.Type | None = None
    place: Place | None = None
    node: n.Expression | None = None  # of a call's argument

    def written(self, node: n.Expression) -> "Operand":
        return Operand(self.value, self.type, self.place, node)


class Pointer(NamedTuple):
    place: Place
    type: n.Type | None  # of what is there, whatever the pointer is cast to
    text: str = ""


class Size(int):
    """The value of `sizeof(cl_mem)`, which tells a buffer from a number of that size."""


class Record:
    """A struct, an array or a container. It is never changed: a store makes a new one."""

    __slots__ = ("fields", "length", "rest")

    def __init__(self, fields: dict[Hashable, Value], rest: Value, length: Number = None) -> None:
        self.fields = fields
        self.rest = rest  # stands for the other fields: an unknown, or 0
        self.length = length

    def items(self) -> list[Value] | None:
        """Its elements, if each of them is known."""
        if isinstance(self.length, int) and self.length <= len(self.fields):
            if all(index in self.fields for index in range(self.length)):
                return [self.fields[index] for index in range(self.length)]
        return None


class Test:
    """A condition. `test` makes one object for all that are equal, so they hash quickly."""

    __slots__ = ("left", "operator", "order", "right")

    def __init__(self, operator: str, left: Value, right: Value) -> None:
        self.operator = operator  # == < && or !
        self.left = left
        self.right = right
        self.order = next(_conditions)


def test(operator: str, left: Value, right: Value = 0) -> Test:
    key = (operator, left, right)
    if key not in _tests:
        _tests[key] = Test(operator, left, right)
    return _tests[key]


ANY_ENTRY = Test("==", "any entry", 1)  # holds for a kernel that an unknown index may pick


class Choice:
    """A value that depends on the branches taken. An option is possible only if its guard holds."""

    __slots__ = ("options", "order", "summary")

    def __init__(self, options: list[tuple[Guard, Value]]) -> None:
        self.options = options
        self.order = next(_conditions)
        self.summary: HostValue | Formula = unknown()  # stands for it, whichever option it is


def in_order(guard: Guard) -> list[tuple[Value, bool]]:
    """Each condition after those that it is made of. A set's own order differs between runs."""
    return sorted(guard, key=lambda pair: pair[0].order)


class Closure:
    def __init__(self, definition: Definition, scopes: list[Any], this: Operand | None) -> None:
        self.definition = definition
        self.scopes = scopes
        self.this = this


class Program:
    def __init__(self, sources: String, span: Span) -> None:
        self.sources = sources
        self.span = span
        self.options: String | None = None  # until it is built


class KernelList:
    """What a helper returns that is given a source and the names of its kernels."""

    def __init__(self, kernels: list[KernelObject]) -> None:
        self.kernels = kernels


class Functor(NamedTuple):
    kernel: Value
    types: tuple[n.Type | None, ...]


class NDRange(NamedTuple):
    sizes: tuple[Value, ...]


class EnqueueArgs(NamedTuple):
    queue: Value
    wait: list[Event | None]
    offset: Value
    global_size: Value
    local_size: Value


class LocalSpace(NamedTuple):
    size: Value


HANDLES = (Program, KernelObject, KernelList, Functor, MemoryObject, Queue, Event, Sampler)


def unknown(name: str = "?") -> HostValue:
    return HostValue(name[:60], str(next(_serial)))


def queried(what: object) -> HostValue | None:
    """The answer to a query for the size of the largest work-group, by the query's name."""
    name = getattr(what, "name", "")
    is_maximum = name in ("CL_DEVICE_MAX_WORK_GROUP_SIZE", "CL_KERNEL_WORK_GROUP_SIZE")
    return HostValue(name, DEVICE_MAXIMUM) if is_maximum else None


def uninitialized(name: str) -> HostValue:
    return HostValue(name, f"{next(_serial)}!")


def is_uninitialized(value: Value) -> bool:
    return isinstance(value, HostValue) and value.identity.endswith("!")


def restart_unknowns() -> None:
    """So that a file always gives the same result, whatever was read before it."""
    global _serial
    _tests.clear()
    ROUNDED_BY.clear()
    _serial = count()


def number_of(value: Value) -> Number:
    if isinstance(value, Choice):
        return value.summary
    return int(value) if isinstance(value, int) else value if is_symbolic(value) else None


def is_symbolic(value: Value) -> bool:
    return isinstance(value, _SYMBOLIC)


def is_null(value: Value) -> bool:
    return isinstance(value, int) and value == 0


def same(one: Value, other: Value) -> bool:
    return one is other or (type(one) is type(other) and one == other)


def array_of(values: list[Value]) -> Record:
    return Record(dict(enumerate(values)), 0, len(values))


def alternatives(value: Value) -> list[Value]:
    return [option for _, option in value.options] if isinstance(value, Choice) else [value]


def handles_in(value: Value, depth: int = 3) -> Iterator[Value]:
    for option in alternatives(value):
        if isinstance(option, HANDLES):
            yield option
        elif isinstance(option, Record) and depth:
            for field in option.fields.values():
                yield from handles_in(field, depth - 1)


def sizes_of(values: tuple[Value, ...]) -> Sizes:
    return tuple(map(number_of, values))
