"""The types of OpenCL C.

Types are interned, so `is` compares them, and they carry no qualifiers. Qualifiers belong to a
*place*, a bit mask of one address space with const, volatile and restrict. Variables, lvalues and
the targets of pointers each have a place. Typedefs are resolved; `size_t` and its relatives stay
visible as scalars whose `plain` is the integer type behind them.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clcheck.semantics.tree import Expr

CONST, VOLATILE, RESTRICT = 1, 2, 4
PRIVATE, GLOBAL, LOCAL, CONSTANT, GENERIC = 8, 16, 32, 64, 128
SPACES = PRIVATE | GLOBAL | LOCAL | CONSTANT | GENERIC
ANY_SPACE = SPACES  # an undefined macro stood where an address space could
SPACE_NAMES = {
    PRIVATE: "__private",
    GLOBAL: "__global",
    LOCAL: "__local",
    CONSTANT: "__constant",
    GENERIC: "__generic",
    ANY_SPACE: "unknown",
}
VECTOR_LENGTHS = (2, 3, 4, 8, 16)


class Type:
    """`str()` spells a type as a programmer would."""

    is_integer = False  # bool, the integer scalars and enums
    is_float = False  # half, float and double
    is_arithmetic = False  # either of the above; vectors are neither
    is_unknown = False  # see UnknownType
    scalar: "Scalar | None" = None  # a scalar itself, or a vector's element

    @property
    def plain(self) -> "Type":
        """The same type without `size_t`-like names, and with enums as their integer type."""
        return self

    def __repr__(self) -> str:
        return str(self)


class Opaque(Type):
    """void, sampler_t, event_t and the like: known by name alone."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return self.name


class UnknownType(Opaque):
    """The type that an undefined name stands for. It fits everything.

    There is one for each name, so two uses of `T` are one type. `UNKNOWN` alone has no name, and
    two expressions of that type may differ.
    """

    is_unknown = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._members: dict[str, Field] = {}

    def member(self, name: str) -> "Field":
        """What `.name` selects: a struct's member or a vector's lanes, one Field for each name."""
        if name not in self._members:
            self._members[name] = Field(0, 0, name, self._part(f".{name}"))
        return self._members[name]

    @property
    def element(self) -> "UnknownType":
        """What a subscript or `*` gives."""
        return self._part("[]")

    def _part(self, suffix: str) -> "UnknownType":
        return self if self is UNKNOWN else unknown(self.name + suffix)


class Scalar(Type):
    is_arithmetic = True

    def __init__(
        self, name: str, size: int, rank: int, kind: str, plain: "Scalar | None" = None
    ) -> None:
        self.name = name
        self.size = size
        self.rank = rank  # orders the usual arithmetic conversions
        self.is_float = kind == "float"
        self.is_integer = not self.is_float
        self.signed = kind != "unsigned"
        bits = 1 if name == "bool" else 8 * size
        self.min = -(1 << bits - 1) if self.signed else 0  # of an integer
        self.max = self.min + (1 << bits) - 1
        self._plain = plain or self
        self.scalar = self

    @property
    def plain(self) -> "Scalar":
        return self._plain

    def __str__(self) -> str:
        return self.name


class Enum(Scalar):
    """Behaves as `plain`, which its enumerators choose."""

    def __init__(self, tag: str | None, start: int) -> None:
        self.tag = tag
        self.start = start
        self.enumerators: dict[str, int | None] = {}
        self.complete = False
        self.fixed = False  # it names its own integer type, as clang allows
        self.name = f"enum {tag or '(unnamed)'}"  # an unnamed one takes its typedef's name
        self.behave_as(UINT)

    def behave_as(self, base: Scalar) -> None:
        super().__init__(
            self.name, base.size, base.rank, "int" if base.signed else "unsigned", base
        )


class Vector(Type):
    def __init__(self, element: Scalar, length: int) -> None:
        self.element = element
        self.scalar = element
        self.length = length

    def __str__(self) -> str:
        return f"{self.element}{self.length}"


class Pointer(Type):
    def __init__(self, target: Type, place: int) -> None:
        self.target = target
        self.place = place  # of the target
        self.space = place & SPACES

    @property
    def plain(self) -> "Pointer":
        return pointer(self.target.plain, self.place)

    def __str__(self) -> str:
        words = [] if self.space in (PRIVATE, ANY_SPACE) else [SPACE_NAMES[self.space]]
        words += [
            word for bit, word in ((CONST, "const"), (VOLATILE, "volatile")) if self.place & bit
        ]
        return " ".join([*words, str(self.target), "*"])


class Array(Type):
    """`length` is None when it is left open, or is not known.

    A length that rests on an unknown name, as in `t[TILE + 1]`, is kept as `length_expr`. Each such
    declaration has a type of its own.
    """

    def __init__(
        self, element: Type, length: int | None, length_expr: "Expr | None" = None
    ) -> None:
        self.element = element
        self.length = length
        self.length_expr = length_expr

    @property
    def plain(self) -> "Array":
        return array(self.element.plain, self.length)

    def __str__(self) -> str:
        element, bracket, inner = str(self.element).partition("[")
        return f"{element}[{'' if self.length is None else self.length}]{bracket}{inner}"


@dataclass(slots=True, eq=False, repr=False)
class Field:
    """A member of a struct. `start` and `end` are token positions, as in the tree."""

    start: int  # its name
    end: int
    name: str | None  # None for an anonymous struct or union
    type: Type
    qualifiers: int = 0
    aligned: int | None = None
    packed: bool = False
    type_start: int = 0  # the specifiers that spell its type
    type_end: int = 0
    type_aligned: int | None = None  # by its typedef, in place of the type's own alignment


@dataclass(eq=False, repr=False)
class Struct(Type):
    """A struct or a union."""

    start: int
    name: str  # "struct tag"; an unnamed one takes its typedef's name
    tag: str | None
    is_union: bool
    complete: bool = False
    fields: list[Field] = field(default_factory=list)
    # Each name's field, or the anonymous struct or union that holds it.
    members: dict[str, Field] = field(default_factory=dict)
    packed: bool = False
    aligned: int | None = None
    pack: int | None = None  # from `#pragma pack`
    garbled: bool = False  # a syntax error may have cost it members

    def way_to(self, name: str) -> list[Field]:
        """The anonymous members that lead to a named one, and last that one."""
        way = [self.members[name]]
        while way[-1].name is None and isinstance(inner := way[-1].type, Struct):
            way.append(inner.members[name])
        return way

    def __str__(self) -> str:
        return self.name


class Image(Type):
    def __init__(self, name: str, access: str) -> None:
        self.name = name  # "image2d_t"
        self.access = access  # read_only, write_only or read_write

    def __str__(self) -> str:
        return f"{self.access} {self.name}"


class Pipe(Type):
    def __init__(self, element: Type, access: str) -> None:
        self.element = element
        self.access = access

    def __str__(self) -> str:
        return f"{self.access} pipe {self.element}"


class Atomic(Type):
    """atomic_int and its relatives, of OpenCL C 2.0."""

    def __init__(self, value: Scalar) -> None:
        self.value = value

    def __str__(self) -> str:
        return f"atomic_{self.value}"


class Signature(Type):
    def __init__(self, result: Type, parameters: tuple[Type, ...], variadic: bool) -> None:
        self.result = result
        self.parameters = parameters
        self.variadic = variadic

    @property
    def plain(self) -> "Signature":
        return signature(self.result.plain, tuple(p.plain for p in self.parameters), self.variadic)

    def __str__(self) -> str:
        return f"{self.result} ({', '.join(map(str, self.parameters))})"


class BlockPointer(Type):
    def __init__(self, signature: Signature) -> None:
        self.signature = signature

    def __str__(self) -> str:
        return f"block {self.signature}"


# The only way to make these types. Pass arguments by position, which is what the caches key on.
vector = cache(Vector)
pointer = cache(Pointer)
array = cache(Array)
image = cache(Image)
pipe = cache(Pipe)
atomic = cache(Atomic)
signature = cache(Signature)
block_pointer = cache(BlockPointer)
unknown = cache(UnknownType)

# The type of whatever an undefined macro or an earlier error left open.
UNKNOWN = UnknownType("unknown type")
VOID = Opaque("void")
SAMPLER = Opaque("sampler_t")
EVENT = Opaque("event_t")
QUEUE = Opaque("queue_t")
CLK_EVENT = Opaque("clk_event_t")
RESERVE_ID = Opaque("reserve_id_t")
NDRANGE = Opaque("ndrange_t")

BOOL = Scalar("bool", 1, 0, "unsigned")
CHAR = Scalar("char", 1, 1, "int")
UCHAR = Scalar("uchar", 1, 1, "unsigned")
SHORT = Scalar("short", 2, 2, "int")
USHORT = Scalar("ushort", 2, 2, "unsigned")
INT = Scalar("int", 4, 3, "int")
UINT = Scalar("uint", 4, 3, "unsigned")
LONG = Scalar("long", 8, 4, "int")
ULONG = Scalar("ulong", 8, 4, "unsigned")
LONG_LONG = Scalar("long long", 16, 5, "int")
ULONG_LONG = Scalar("unsigned long long", 16, 5, "unsigned")
HALF = Scalar("half", 2, 6, "float")
FLOAT = Scalar("float", 4, 7, "float")
DOUBLE = Scalar("double", 8, 8, "float")
LONG_DOUBLE = Scalar("long double", 16, 9, "float")

SIGNED = {1: CHAR, 2: SHORT, 4: INT, 8: LONG, 16: LONG_LONG}  # by size
UNSIGNED = {1: UCHAR, 2: USHORT, 4: UINT, 8: ULONG, 16: ULONG_LONG}
ELEMENTS = {  # what vectors can be made of
    scalar.name: scalar
    for scalar in (CHAR, UCHAR, SHORT, USHORT, INT, UINT, LONG, ULONG, HALF, FLOAT, DOUBLE)
}


@cache
def address_types(address_bits: int) -> dict[str, Scalar]:
    """`size_t`, `ptrdiff_t`, `intptr_t` and `uintptr_t`, by name."""
    types = {}
    for name in ("size_t", "uintptr_t", "ptrdiff_t", "intptr_t"):
        unsigned = name in ("size_t", "uintptr_t")
        plain = (UNSIGNED if unsigned else SIGNED)[address_bits // 8]
        types[name] = Scalar(name, plain.size, plain.rank, "unsigned" if unsigned else "int", plain)
    return types


def any_unknown(*types: Type) -> bool:
    return any(type.is_unknown for type in types)


def is_address_sized(type: Type) -> bool:
    return isinstance(type, Scalar) and type.name in address_types(64)


def innermost(type: Type) -> Type:
    """The element of an array, however many dimensions it has."""
    while isinstance(type, Array):
        type = type.element
    return type
