"""numpy's dtypes, with the layout of its records, and its scalars."""

from clcheck.host.python.arithmetic import bare, product, whole
from clcheck.host.python.calls import ATTRIBUTES, CONSTANTS, Call, function
from clcheck.host.python.containers import lookup, values_of
from clcheck.host.python.modules import Site
from clcheck.host.python.session import PythonHostState
from clcheck.host.python.strings import known_text, plain
from clcheck.host.python.values import (
    MISSING,
    Array,
    Dict,
    DType,
    External,
    List,
    NumpyScalar,
    Unknown,
    Value,
    tuple_of,
)
from clcheck.project.host_types import array_of, numpy_type, opencl_type
from clcheck.project.launches import DataType, Member

UNKNOWN = DType(None)
_VECTOR_MODULES = ("pyopencl.cltypes", "pyopencl.array.vec")
_MOST_DEPTH = 8  # of records in records


def named(name: str) -> DType:
    found = numpy_type(name)
    return DType(found, found.size // (2 if found.kind == "complex" else 1)) if found else UNKNOWN


def _constant(path: str) -> Value:
    module, _, name = path.rpartition(".")
    if module == "numpy" and len(name) > 3 and numpy_type(name):
        return named(name)
    if module in _VECTOR_MODULES and (found := opencl_type(name)):
        # A vector is a packed record to numpy, so `align=True` does not align it.
        return DType(found, found.size if found.length == 1 else 1)
    return {"numpy.pi": 3.141592653589793, "numpy.newaxis": None}.get(path, MISSING)


CONSTANTS.append(_constant)


def dtype_of(value: Value, *, align: bool = False, depth: int = 0) -> DType:
    """What `numpy.dtype(value)` is."""
    if isinstance(value, DType):
        return value
    if isinstance(value, External) and value.name.startswith("builtins."):
        return named(value.name.removeprefix("builtins."))
    if (text := known_text(value)) is not None:
        if "," not in text:
            return named(text)
        parts = enumerate(part.strip() for part in text.split(",") if part.strip())
        return _record([(f"f{at}", named(part)) for at, part in parts], align)
    if isinstance(value, Dict) and depth < _MOST_DEPTH:
        return _from_table(value, align, depth + 1)
    values = values_of(value) if isinstance(value, List) and depth < _MOST_DEPTH else None
    if values and isinstance(value, List) and value.is_tuple:
        return _repeated(values, align, depth + 1)
    fields = [values_of(field) or [] for field in values or ()]
    if not fields or any(len(field) < 2 for field in fields):
        return UNKNOWN
    return _record([(known_text(f[0]), _repeated(f[1:], align, depth + 1)) for f in fields], align)


def _repeated(values: list[Value], align: bool, depth: int) -> DType:
    """A type, and perhaps a shape."""
    element = dtype_of(values[0], align=align, depth=depth)
    if len(values) == 1:
        return element
    count = product(values_of(values[1]) or [values[1]])
    if element.type and isinstance(count, int) and count > 0:
        return DType(array_of(element.type, count), element.alignment)
    return UNKNOWN


def _from_table(table: Dict, align: bool, depth: int) -> DType:
    def entry(name: str) -> Value:
        return lookup(table, plain(name), None)

    names, formats = values_of(entry("names")), values_of(entry("formats"))
    align = align or entry("aligned") is True
    if not names or not formats or len(names) != len(formats):
        return UNKNOWN
    dtypes = (dtype_of(each, align=align, depth=depth) for each in formats)
    record = _record(list(zip(map(known_text, names), dtypes, strict=True)), align)
    if not record.type:
        return UNKNOWN
    members, size = record.type.members, record.type.size
    if entry("offsets") is not None:
        offsets = [n for n in values_of(entry("offsets")) or () if isinstance(n, int)]
        if len(offsets) != len(members):
            return UNKNOWN
        members = tuple(m._replace(offset=n) for m, n in zip(members, offsets, strict=True))
        size = _aligned(max(m.offset + m.type.size for m in members), record.alignment)
    stated = size if entry("itemsize") is None else entry("itemsize")
    if not isinstance(stated, int):
        return UNKNOWN
    return DType(record.type._replace(size=stated, members=members), record.alignment)


def _record(fields: list[tuple[str | None, DType]], align: bool) -> DType:
    members, offset, alignment = [], 0, 1
    for name, dtype in fields:
        if name is None or dtype.type is None:
            return UNKNOWN
        if align:
            offset, alignment = _aligned(offset, dtype.alignment), max(alignment, dtype.alignment)
        members.append(Member(name, offset, dtype.type))
        offset += dtype.type.size
    size = _aligned(offset, alignment)
    return DType(DataType("record", "record", size, members=tuple(members)), alignment)


def _aligned(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


@function("numpy", "dtype")
def _dtype(call: Call) -> Value:
    align = call.get(1, "align", False)
    if not isinstance(align, int):
        return UNKNOWN
    return dtype_of(call.get(0, "dtype"), align=bool(align))


@function("pyopencl.tools", "get_or_register_dtype")
def _registered(call: Call) -> Value:
    return dtype_of(call.get(1, "dtype"))


@function("pyopencl.tools", "dtype_to_ctype")
def _c_name(call: Call) -> Value:
    found = dtype_of(call.get(0)).type
    names = {("float", 4): "float", ("float", 8): "double"}
    for size, name in ((1, "char"), (2, "short"), (4, "int"), (8, "long")):
        names |= {("int", size): name, ("uint", size): f"u{name}"}
    known = names.get((found.kind, found.size)) if found and found.length == 1 else None
    return plain(known) if known else Unknown()


def scalar(call: Call, dtype: DType) -> Value:
    """`numpy.int32(x)`, which makes an array of a list or an array."""
    value = call.get(0, default=0)
    if isinstance(value, Array):
        return Array(dtype, value.shape, value.order)
    if isinstance(value, List):
        values = value.values() or [value]
        is_flat = all(isinstance(each, int | float | NumpyScalar | Unknown) for each in values)
        is_plain = dtype.type and dtype.type.length == 1
        return Array(dtype, tuple_of([len(values)]) if is_flat and is_plain else Unknown("shape"))
    several = getattr(value, "several", isinstance(value, Unknown) and not value.is_int)
    return NumpyScalar(dtype, converted(value, dtype), several)


def converted(value: Value, dtype: DType) -> Value:
    if dtype.type and dtype.type.kind in ("int", "uint"):
        number = whole(value)
        bits = 8 * dtype.type.size - (dtype.type.kind == "int")
        fits = (
            not isinstance(number, int) or -(dtype.type.kind == "int") << bits <= number < 1 << bits
        )
        return number if fits else Unknown()
    number = bare(value)
    return float(number) if isinstance(number, int | float) and dtype.type else Unknown()


def _dtype_attribute(session: PythonHostState, dtype: DType, name: str, site: Site) -> Value:
    if name == "itemsize":
        return dtype.type.size if dtype.type else Unknown("itemsize", is_int=True)
    return dtype if name in ("type", "dtype") else Unknown(name)


def _scalar_attribute(session: PythonHostState, value: NumpyScalar, name: str, site: Site) -> Value:
    if name == "itemsize" or (name == "nbytes" and not value.several):
        return _dtype_attribute(session, value.dtype, "itemsize", site)
    return value.dtype if name == "dtype" else MISSING


ATTRIBUTES[DType] = _dtype_attribute
ATTRIBUTES[NumpyScalar] = _scalar_attribute
