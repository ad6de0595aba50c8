"""The scalar and vector types of hosts, by their names in C and in numpy, on a 64-bit host."""

import re
from collections.abc import Iterable
from functools import cache

from clcheck.project.launches import DataType, Member

_OPENCL = {
    "char": ("int", 1),
    "uchar": ("uint", 1),
    "short": ("int", 2),
    "ushort": ("uint", 2),
    "int": ("int", 4),
    "uint": ("uint", 4),
    "long": ("int", 8),
    "ulong": ("uint", 8),
    "half": ("float", 2),
    "float": ("float", 4),
    "double": ("float", 8),
}
_VECTOR = re.compile(rf"({'|'.join(_OPENCL)})(2|3|4|8|16)?")
_SIZED = re.compile(r"(int|uint|float|complex)(8|16|32|64|128)")

_C = {
    **_OPENCL,
    **{f"{kind}{8 * size}_t": (kind, size) for kind in ("int", "uint") for size in (1, 2, 4, 8)},
    **dict.fromkeys(("size_t", "uintptr_t"), ("uint", 8)),
    **dict.fromkeys(("ssize_t", "ptrdiff_t", "intptr_t"), ("int", 8)),
    **dict.fromkeys(("bool", "_Bool"), ("bool", 1)),
    **dict.fromkeys(("void", "byte"), ("bytes", 1)),
    "cl_bool": ("uint", 4),
}
del _C["half"]  # each library has its own, and some are plain integers
_INTEGER_WORDS = {"signed", "unsigned", "char", "short", "int", "long"}

_NUMPY = {
    **_OPENCL,
    **dict.fromkeys(("int", "int_", "intp", "longlong"), ("int", 8)),
    **dict.fromkeys(("uint", "uintp", "ulonglong"), ("uint", 8)),
    **dict.fromkeys(("float", "float_"), ("float", 8)),
    **dict.fromkeys(("complex", "complex_", "cdouble"), ("complex", 16)),
    **dict.fromkeys(("bool", "bool_", "bool8"), ("bool", 1)),
    "byte": ("int", 1),
    "ubyte": ("uint", 1),
    "intc": ("int", 4),
    "uintc": ("uint", 4),
    "single": ("float", 4),
    "csingle": ("complex", 8),
}
del _NUMPY["char"], _NUMPY["uchar"]
_NUMPY_LETTERS = {
    "?": "bool",
    "b": "int8",
    "B": "uint8",
    "h": "int16",
    "H": "uint16",
    "i": "int32",
    "I": "uint32",
    "l": "int64",
    "L": "uint64",
    "q": "int64",
    "Q": "uint64",
    "e": "float16",
    "f": "float32",
    "d": "float64",
    "F": "complex64",
    "D": "complex128",
}
_NUMPY_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}


@cache
def opencl_type(name: str) -> DataType | None:
    """A name such as "float4" or "cl_float4", as in `pyopencl.cltypes` and in `cl_platform.h`."""
    match = _VECTOR.fullmatch(name.removeprefix("cl_"))
    if not match:
        return None
    kind, size = _OPENCL[match[1]]
    length = int(match[2] or 1)
    return DataType(name, kind, size * (4 if length == 3 else length), length)


@cache
def c_type(name: str) -> DataType | None:
    """A name such as "unsigned long" or "cl_float4". A typedef is the caller's to resolve."""
    words = [word for word in name.split() if word not in ("const", "volatile")]
    name = " ".join(words)
    if words and _INTEGER_WORDS.issuperset(words):
        width = next((word for word in ("char", "short", "long") if word in words), "int")
        return DataType(name, "uint" if "unsigned" in words else "int", _OPENCL[width][1])
    if known := _C.get(name.removeprefix("std::")):
        return DataType(name, *known)
    return opencl_type(name) if name.startswith("cl_") else None


@cache
def numpy_type(name: str) -> DataType | None:
    """What `numpy.dtype(name)` is: "float32", "intc", "<f4", "d", or Python's "float"."""
    name = name.lstrip("<=|")
    name = "bool" if name == "b1" else _NUMPY_LETTERS.get(name, name)
    if name[:1] in _NUMPY_KINDS and name[1:] in ("1", "2", "4", "8", "16"):
        name = f"{_NUMPY_KINDS[name[0]]}{8 * int(name[1:])}"
    if sized := _SIZED.fullmatch(name):
        return DataType(name, sized[1], int(sized[2]) // 8)
    if name not in _NUMPY:
        return None
    kind, size = _NUMPY[name]
    return DataType("bool" if kind == "bool" else f"{kind}{8 * size}", kind, size)


def array_of(element: DataType, length: int) -> DataType:
    """A member such as `float position[3]`."""
    name = f"{element.name}[{length}]"
    return element._replace(name=name, size=element.size * length, length=element.length * length)


def packed_record(name: str, fields: Iterable[tuple[str, DataType]]) -> DataType:
    """With no padding, as numpy lays out a list of fields by default."""
    members, offset = [], 0
    for field, type in fields:
        members.append(Member(field, offset, type))
        offset += type.size
    return DataType(name, "record", offset, members=tuple(members))
