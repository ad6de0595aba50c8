"""Whether a host's value fits a kernel's parameter, by its kind, its size and its name."""

import re
from typing import NamedTuple

from clcheck.checks.launch.calls import KernelCall
from clcheck.findings import Picture, Span
from clcheck.project.host_numbers import equal, show
from clcheck.project.launches import (
    Argument,
    Buffer,
    DataType,
    Image,
    LocalMemory,
    NullPointer,
    Sampler,
    Scalar,
)
from clcheck.semantics import types as t
from clcheck.semantics.layout import size_of
from clcheck.semantics.tree import Variable

_HANDLE_SIZES = (4, 8)  # of a `cl_mem`, on 32-bit and on 64-bit hosts
_PASS_A_HANDLE = "pass the address of a `cl_mem`, with `sizeof(cl_mem)`; in Python, a buffer"


class Misfit(NamedTuple):
    wanted: str  # "is a `float` (4 bytes)"
    given: str  # "a buffer"
    help: str
    picture: Picture | None = None


def misfit(call: KernelCall, argument: Argument, parameter: Variable) -> Misfit | None:
    type, value = call.type_of(parameter), argument.value
    if value is None or type is t.UNKNOWN:
        return None
    if isinstance(value, Scalar) and value.type and value.type.kind == "python":
        if value.type.name.endswith("Array"):
            return Misfit(f"is a `{type}`", f"a `{value.type.name}`", "pass its `.data`")
        given = f"a Python `{value.type.name}`, which has no size"
        help = "wrap it in a numpy type, or call `set_scalar_arg_dtypes`"
        return Misfit(f"is a `{type}`", given, help)
    if isinstance(type, t.Pointer) and type.space == t.LOCAL:
        return _local(argument)
    if isinstance(type, t.Pointer | t.Image):
        return _handle(argument, type)
    if type is t.SAMPLER:
        wrong = isinstance(value, Image | LocalMemory) or _is_plain_data(argument)
        help = "pass a sampler from `clCreateSampler`"
        return Misfit("is a sampler", described(argument), help) if wrong else None
    if isinstance(type, t.Scalar | t.Vector | t.Struct):
        return _by_value(call, argument, type)
    return None


def _local(argument: Argument) -> Misfit | None:
    value = argument.value
    if isinstance(value, LocalMemory) and value.size != 0:
        return None
    if isinstance(value, NullPointer) and not argument.error:
        return None
    help = "pass only its size in bytes: with a NULL value in C, as `LocalMemory` in Python"
    return Misfit("points to `__local` memory", described(argument), help)


def _handle(argument: Argument, type: t.Pointer | t.Image) -> Misfit | None:
    value = argument.value
    wanted = f"is a `{type.name}`" if isinstance(type, t.Image) else "takes a buffer"
    if isinstance(value, Buffer) and value.handle_size not in (None, *_HANDLE_SIZES):
        return Misfit(wanted, f"its size as {value.handle_size} bytes", _PASS_A_HANDLE)
    if isinstance(type, t.Image):
        if isinstance(value, Image):
            wrong = value.kind not in (None, type.name.replace("_depth", ""), type.name)
        elif isinstance(value, Buffer):  # a `cl_mem` from elsewhere may be an image
            wrong = value.size is not None or value.created is not None
        else:
            wrong = not isinstance(value, Scalar) or _is_plain_data(argument)
        help = "pass an image of that kind"
    else:
        if isinstance(value, LocalMemory):  # with a handle's size it is a null buffer
            wrong = not any(equal(value.size, size) is not False for size in (0, *_HANDLE_SIZES))
        else:
            wrong = isinstance(value, Image | Sampler) or _is_plain_data(argument)
        if type.space == t.ANY_SPACE and isinstance(value, LocalMemory):
            return None
        help = _PASS_A_HANDLE
    return Misfit(wanted, described(argument), help) if wrong else None


def _is_plain_data(argument: Argument) -> bool:
    """Bytes of a handle's size may be a handle that was not seen being made."""
    value = argument.value
    if not isinstance(value, Scalar):
        return False
    if value.type and value.type.kind != "bytes":
        return value.value != 0 or value.type.size != 8  # that would be a null handle
    return value.size not in (None, 8) or bool(argument.error)


def _by_value(
    call: KernelCall, argument: Argument, type: t.Scalar | t.Vector | t.Struct
) -> Misfit | None:
    value, size = argument.value, size_of(type, call.ctx.dialect.address_bits)
    if size is None:
        return None
    wanted = f"is a `{type}` ({_bytes(size)})"
    if isinstance(type, t.Struct):
        help = "give the host's struct the same members, in the same order"
    else:
        help = f"pass a `cl_{type.plain}`, or the numpy type of that size and kind"
    if not isinstance(value, Scalar):
        return Misfit(wanted, described(argument), help)
    if value.several and not isinstance(type, t.Scalar):
        return None
    data = value.type
    given = value.size if value.size is not None else data and data.size
    if data and data.size == given and data.kind == "record" and isinstance(type, t.Struct):
        from clcheck.host.structs.compare import compare_data

        found = compare_data(call.ctx.unit, type, data, argument.span or Span(""))
        return found and Misfit(
            wanted, f"a `{data.name}`: {found.sentence()}", found.remedy, found.picture
        )
    if given is not None and given != size:
        return Misfit(wanted, described(argument), help)
    lane = type.scalar
    if lane and data and data.size == given and data.kind in ("int", "uint", "float"):
        # A host has no half, and keeps one in a 16-bit integer.
        if lane.is_float != (data.kind == "float") and lane.size != 2:
            zero = value.value == 0 or (value.data is not None and not any(value.data))
            return None if zero else Misfit(wanted, described(argument), help)
    elif type is t.FLOAT and value.data and not data:
        # As a float, the bits of a small integer are a denormal that nobody would choose.
        number = int.from_bytes(value.data, "little")
        if 1 < number < 1 << 20:
            return Misfit(wanted, f"the bits of the integer {number}", help)
    return None


def described(argument: Argument) -> str:
    value = argument.value
    if isinstance(value, Scalar):
        if value.type and value.size in (None, value.type.size):
            return f"a `{value.type.name}` ({_bytes(value.type.size)})"
        return "a value" if value.size is None else f"a value of {_bytes(value.size)}"
    if isinstance(value, LocalMemory):
        return f"{show(value.size)} bytes of local memory" if value.size is not None else "no value"
    if isinstance(value, Image):
        return f"a `{value.kind}`" if value.kind else "an image"
    if isinstance(value, Sampler):
        return "a sampler"
    return "a buffer" if isinstance(value, Buffer) else "a null pointer"


def _bytes(count: int) -> str:
    return f"{count:,} byte{'s' * (count != 1)}"


def lanes(data: DataType) -> set[tuple[bool, int]]:
    """Of each scalar in a host's type: whether it is floating-point, and its size."""
    if data.kind == "record":
        return {lane for member in data.members for lane in lanes(member.type)}
    count = (4 if data.length == 3 and data.size % 3 else data.length) or 1
    count *= 2 if data.kind == "complex" else 1
    return {(data.kind in ("float", "complex"), data.size // count)}


# `&w`, `(cl_int) w`, `np.int32(self.w)` and `static_cast<int>(d->w)` all name `w`.
_NAMED = re.compile(r"(?:[\w:.<> *]*\((?:[\w *]+\))?|[&\s])*(?:\w+(?:\.|->))*([A-Za-z_]\w*)[\s)]*")


def has_name_of(argument: Argument, parameter: Variable) -> bool:
    named = len(argument.text) < 80 and _NAMED.fullmatch(argument.text)
    return bool(named and _plain(named[1]) == _plain(parameter.name))


def _plain(name: str) -> str:
    """Without case, underscores, and the usual marks of members and of device buffers."""
    return re.sub(r"^(m|d|dev|cl)_|_(buf|buffer|dev|d|g|gpu|cl|mem)$|_", "", name.lower())
