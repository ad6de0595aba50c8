"""What an expression of the host can come to.

None, truth values and numbers stand for themselves. Anything that can change is held in a `Cell`,
which only `State` writes to, so that a branch can be undone.
"""

import ast
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from clcheck.host.model import Piece
from clcheck.host.python.modules import Module, Site
from clcheck.project.launches import DEVICE_MAXIMUM, DataType, HostValue, Number
from clcheck.project.tracker import KernelObject, MemoryObject

Value = object
MISSING: Any = type("Missing", (), {})()  # no value at all, as for an argument that is left out
clock = count(1)


class Cell(dict[Hashable, Any]):
    __slots__ = ("born",)

    def __init__(self, contents: Iterable[tuple[Hashable, Any]] = ()) -> None:
        super().__init__(contents)
        self.born = next(clock)


class Choices(NamedTuple):
    """A name that is one of several."""

    names: tuple[str, ...]
    depth: int  # of the branches that were open when it was chosen


class Unknown:
    """An unknown value, which equals only itself. `x.shape` gives the same unknown each time."""

    __slots__ = ("cell", "choices", "files", "is_int", "member", "name", "number", "parts")

    def __init__(self, name: str = "?", number: Number = None, *, is_int: bool = False) -> None:
        self.name = name[-60:]
        self.cell = Cell()  # what the host stores in it
        self.number = HostValue(self.name, str(self.cell.born)) if number is None else number
        self.is_int = is_int  # it is one of Python's own integers
        self.parts: dict[Hashable, Unknown] = {}
        self.member = ""  # the name by which it was taken from something, as a kernel is
        self.choices: Choices | None = None
        self.files: tuple[Piece, ...] = ()  # the sources that it was made from

    def part(self, key: Hashable, name: str) -> Value:
        if key in self.cell:
            return self.cell[key]
        if key not in self.parts:
            self.parts[key] = Unknown(name, is_int=self.name.endswith(".shape"))
        return self.parts[key]


def device_maximum(name: str) -> Unknown:
    return Unknown(name, HostValue(name[-60:], DEVICE_MAXIMUM), is_int=True)


class External(Unknown):
    """Something from a library. Its name is its dotted path."""

    __slots__ = ()


class Item(NamedTuple):
    """An element of a sequence, or an argument."""

    value: Value
    site: Site | None = None
    many: bool = False  # it stands for any number of elements like it


def gap(like: Value = MISSING) -> Item:
    return Item(Unknown() if like is MISSING else like, many=True)


class Items(tuple[Item, ...]):
    __slots__ = ()


class List:
    """A list, a tuple, or any other sequence."""

    __slots__ = ("cell", "is_tuple")

    def __init__(self, items: Iterable[Item] = (), *, is_tuple: bool = False) -> None:
        self.cell = Cell([("items", Items(items))])
        self.is_tuple = is_tuple

    @property
    def items(self) -> Items:
        items: Items = self.cell["items"]
        return items

    def values(self) -> list[Value] | None:
        """None if its length is not known."""
        return None if any(item.many for item in self.items) else [i.value for i in self.items]


def tuple_of(values: Iterable[Value]) -> List:
    return List(map(Item, values), is_tuple=True)


class Entries(NamedTuple):
    known: dict[Hashable, tuple[Value, Item]]  # each key and its value, by `key_of`
    others: Value = MISSING  # what it may hold under more keys, if it may


class Dict:
    __slots__ = ("cell",)

    def __init__(self, entries: Entries) -> None:
        self.cell = Cell([("entries", entries)])

    @property
    def entries(self) -> Entries:
        entries: Entries = self.cell["entries"]
        return entries


@dataclass(eq=False, slots=True)
class Scope:
    module: Module
    parent: "Scope | None" = None
    cell: Cell = field(default_factory=Cell)
    outer: "dict[str, Scope]" = field(default_factory=dict)  # `global` and `nonlocal` names
    stars: list[ast.ImportFrom] = field(default_factory=list)


class Import(NamedTuple):
    """A name that is imported. The module is read only when the name is used."""

    importer: Module
    module: str
    level: int = 0
    name: str = ""


@dataclass(eq=False, slots=True)
class Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: Scope
    defaults: dict[str, Value]
    kind: str = ""  # staticmethod, classmethod or property
    owner: "Class | None" = None


@dataclass(eq=False, slots=True)
class Class:
    name: str
    bases: list[Value]
    cell: Cell = field(default_factory=Cell)
    fields: tuple[str, ...] = ()  # of a named tuple or a data class
    unseen: Unknown = field(
        default_factory=Unknown
    )  # for the attributes that it is not seen to have

    def lineage(self) -> "list[Class]":
        found = [self]
        for base in self.bases:
            above = base.lineage() if isinstance(base, Class) else []
            found = [each for each in found if each not in above] + above
        return found

    def foreign_bases(self) -> list[Value]:
        bases = (base for each in self.lineage() for base in each.bases)
        return [b for b in bases if not isinstance(b, Class) and not _is_object(b)]


def _is_object(base: Value) -> bool:
    return isinstance(base, External) and base.name == "builtins.object"


@dataclass(eq=False, slots=True)
class Instance:
    cls: Class
    cell: Cell = field(default_factory=Cell)
    unseen: Unknown = field(default_factory=lambda: Unknown("self"))  # for the other attributes


class Bound(NamedTuple):
    """A function with its first argument, or the name of a built-in value's method."""

    receiver: Value
    function: Value


class Super(NamedTuple):
    receiver: Value
    after: Class


@dataclass(frozen=True, slots=True)
class DType:
    type: DataType | None
    alignment: int = 1


@dataclass(eq=False, slots=True)
class NumpyScalar:
    dtype: DType
    value: Value
    several: bool = False  # it is made from something unknown, which may be a sequence


@dataclass(eq=False, slots=True)
class Array:
    """One of numpy's, or of pyopencl's if it has `memory`."""

    dtype: DType
    shape: Value  # a tuple, or unknown
    order: str | None = "C"  # C or F; None if it may not be contiguous
    memory: MemoryObject | None = None
    queue: Value = MISSING
    storage: Unknown = field(default_factory=Unknown)  # shared with its views
    mapping: "tuple[MemoryObject | None, object] | None" = None  # its buffer, and which map


@dataclass(eq=False, slots=True)
class Program:
    sources: tuple[Piece, ...]
    site: Site
    own: bool  # the file that is being read has a hand in it
    build: Hashable = None  # its key in the tracker


@dataclass(eq=False, slots=True)
class Kernel:
    program: Hashable
    name: str | None  # None for each of a program's kernels in turn
    site: Site | None
    sure: bool = True  # the host fails if there is none of this name
    tracked: KernelObject | None = None  # made when it is first used
    choices: Choices | None = None  # of its name, if that is not known
    era: int = 0  # the entry point in which it was made
    cell: Cell = field(default_factory=Cell)


@dataclass(eq=False, slots=True)
class Handle:
    """Any other object of OpenCL's: a queue, an event, a buffer, a local size."""

    thing: Any
    keeps_array: bool = False  # an event that waits for its transfer when it is dropped


def number_of(value: Value) -> Number:
    if isinstance(value, NumpyScalar):
        value = value.value
    if isinstance(value, int):
        return int(value)
    return value.number if isinstance(value, Unknown) else None


def from_number(number: Number, *, is_int: bool = True) -> Value:
    return number if isinstance(number, int) else Unknown("?", number, is_int=is_int)
