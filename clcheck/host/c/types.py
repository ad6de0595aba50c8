"""The host's types: their sizes, and how C converts between them."""

from functools import cache

from clcheck.host.c import nodes as n
from clcheck.project.host_types import array_of, c_type
from clcheck.project.launches import DataType

POINTER_SIZE = 8
MEMORY_TYPES = frozenset(
    ("cl_mem", "cl::Memory", "cl::Buffer", "cl::Image", "cl::Image1D", "cl::Image2D", "cl::Image3D")
)
HANDLE_TYPES = MEMORY_TYPES | {
    "cl_sampler",
    "cl_kernel",
    "cl_program",
    "cl_command_queue",
    "cl_event",
}
STRING_TYPES = frozenset(("string", "string_view", "stringstream", "ostringstream"))
SEQUENCE_TYPES = frozenset(("vector", "array", "initializer_list", "list", "deque", "cl::Sources"))
SMART_POINTERS = frozenset(("unique_ptr", "shared_ptr"))

# GLib's names, since its headers are system headers and so are not read.
_GLIB = {
    **{f"g{name}": name for name in ("char", "short", "int", "long", "float", "double")},
    **{f"gu{name}": f"unsigned {name}" for name in ("char", "short", "int", "long")},
    **{f"g{u}int{bits}": f"{u}int{bits}_t" for u in ("", "u") for bits in (8, 16, 32, 64)},
    "gboolean": "int",
    "gsize": "size_t",
}


def scalar_type(type: n.Type | None) -> DataType | None:
    """Of a number or an OpenCL vector."""
    return None if type is None or type.of else _scalar_named(type.name)


@cache
def _scalar_named(name: str) -> DataType | None:
    if name in _GLIB:
        known = c_type(_GLIB[name])
        return known and known._replace(name=name)
    known = c_type(name)
    return known if known and known.kind != "bytes" else None


def is_built_in(name: str) -> bool:
    """Whether a name keeps its meaning although a copy of a system header declares it."""
    return name in HANDLE_TYPES or ((name.endswith("_t") or "cl_" in name) and bool(c_type(name)))


def is_float(type: n.Type | None) -> bool:
    known = scalar_type(type)
    return known is not None and known.kind == "float"


def length_of(type: n.Type | None) -> int | None:
    """Of an array whose length has been evaluated."""
    length = type.arguments[0] if type and type.name == "[]" and type.arguments else None
    return int(length.value) if isinstance(length, n.Constant) else None


def array_type(element: n.Type | None, length: object) -> n.Type:
    known = (n.Constant(length, n.SIZE),) if isinstance(length, int) else ()
    return n.Type("[]", element, known)


def element_type(type: n.Type | None) -> n.Type | None:
    """Of an array, a pointer or a container."""
    if type is None:
        return None
    if type.arguments and type.name in SEQUENCE_TYPES | SMART_POINTERS:
        first = type.arguments[0]
        if isinstance(first, n.Type):
            return first.of if type.name in SMART_POINTERS and first.name == "[]" else first
    return n.CHAR if type.name == "string" else type.of


def repeated(element: DataType, size: int) -> DataType | None:
    """The type of `size` bytes of an array."""
    count, rest = divmod(size, element.size or 1)
    return None if rest or count < 1 else element if count == 1 else array_of(element, count)


def wrapped(value: int, type: DataType) -> int:
    if type.kind == "bool":
        return int(bool(value))
    bits = 8 * type.size
    value &= (1 << bits) - 1
    return value - (1 << bits) if type.kind == "int" and value >> bits - 1 else value


def arithmetic_type(left: n.Type | None, right: n.Type | None) -> n.Type | None:
    """The usual arithmetic conversions."""
    one, other = scalar_type(left), scalar_type(right)
    if not one or not other or one.length > 1 or other.length > 1:
        return None
    wider = other if _rank(other) > _rank(one) else one
    return n.INT if wider.size < 4 else left if wider is one else right


def _rank(type: DataType) -> tuple[bool, int, bool]:
    return type.kind == "float", type.size, type.kind == "uint"
