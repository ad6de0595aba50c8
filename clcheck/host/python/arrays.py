"""numpy's arrays: their dtypes, shapes and orders, but not what they hold."""

from clcheck.host.python.arithmetic import bare, operate, product
from clcheck.host.python.calls import ATTRIBUTES, Call, function, method
from clcheck.host.python.containers import values_of
from clcheck.host.python.dtypes import UNKNOWN, converted, dtype_of, named
from clcheck.host.python.modules import Site
from clcheck.host.python.session import PythonHostState
from clcheck.host.python.state import is_python_int
from clcheck.host.python.strings import known_text
from clcheck.host.python.values import (
    MISSING,
    Array,
    DType,
    Handle,
    List,
    NumpyScalar,
    Unknown,
    Value,
    from_number,
    number_of,
    tuple_of,
)
from clcheck.project.host_numbers import calculate
from clcheck.project.launches import Buffer, Number, Sizes

FLOAT, INT = named("float64"), named("int64")


def as_array(value: Value) -> Array:
    """Whatever a function that takes arrays is given."""
    if isinstance(value, Array):
        return value
    if isinstance(value, Unknown):
        return Array(UNKNOWN, value.part("shape", f"{value.name}.shape"), None, storage=value)
    if isinstance(value, NumpyScalar):
        return Array(value.dtype, Unknown("shape") if value.several else tuple_of(()))
    if isinstance(value, int | float):
        return Array(named(type(value).__name__), tuple_of(()))
    values = values_of(value) if isinstance(value, List) else None
    rows = [
        as_array(v) if not isinstance(v, List) or v is not value else None for v in values or ()
    ]
    first = rows[0] if rows else None
    if first is None or (inner := values_of(first.shape)) is None:
        return Array(UNKNOWN, Unknown("shape"))
    dtypes = {row and row.dtype for row in rows}
    dtype = FLOAT if dtypes == {FLOAT, INT} else first.dtype if len(dtypes) == 1 else UNKNOWN
    return Array(dtype, tuple_of([len(rows), *inner]))


def as_shape(value: Value) -> Value:
    if isinstance(value, List):
        values = value.values()
        return Unknown("shape") if values is None else tuple_of(map(bare, values))
    if is_python_int(value) or isinstance(value, NumpyScalar):
        return tuple_of([bare(value)])
    return value if isinstance(value, Unknown) else Unknown("shape")


def size_of(array: Array) -> Value:
    if (extents := values_of(array.shape)) is not None:
        return product(extents)
    if isinstance(array.shape, Unknown) and array.shape.name.endswith("shape"):
        return array.shape.part("size", array.shape.name.removesuffix("shape") + "size")
    # In `zeros(n)` the size is `n` itself. The product of a tuple of unknowns is a new unknown.
    return array.shape if isinstance(array.shape, Unknown) else Unknown()


def bytes_of(array: Array) -> Number:
    size = array.dtype.type.size if array.dtype.type else None
    return calculate("*", number_of(size_of(array)), size)


def extents_of(array: Array) -> Sizes | None:
    extents = values_of(array.shape)
    return None if extents is None else tuple(map(number_of, extents))


def strides_of(array: Array) -> Sizes | None:
    extents = extents_of(array)
    if extents is None or array.order is None or array.dtype.type is None:
        return None
    direction = -1 if array.order == "C" else 1
    strides: list[Number] = [array.dtype.type.size]
    for extent in extents[::direction]:
        strides.append(calculate("*", strides[-1], extent))
    return tuple(strides[:-1][::direction])


def as_buffer(array: Array) -> Buffer:
    shape, strides = extents_of(array), strides_of(array)
    return Buffer(size=bytes_of(array), element=array.dtype.type, shape=shape, strides=strides)


def dtype_argument(call: Call, position: int | None, default: DType) -> DType:
    value = call.get(position, "dtype", None)
    return default if value is None else dtype_of(value)


def order_argument(call: Call, position: int | None, default: str | None) -> str | None:
    value = call.get(position, "order", None)
    stated = default if value is None or known_text(value) == "K" else known_text(value)
    return stated if stated in ("C", "F") else None


@function("numpy", "empty", "zeros", "ones")
def _new(call: Call) -> Value:
    shape = as_shape(call.get(0, "shape"))
    return Array(dtype_argument(call, 1, FLOAT), shape, order_argument(call, 2, "C"))


@function("numpy", "full")
def _full(call: Call) -> Value:
    dtype = dtype_argument(call, 2, as_array(call.get(1, "fill_value")).dtype)
    return Array(dtype, as_shape(call.get(0, "shape")), order_argument(call, 3, "C"))


@function("numpy", "empty_like", "zeros_like", "ones_like")
def _like(call: Call) -> Value:
    model = as_array(call.get(0))
    shape = model.shape if "shape" not in call.keywords else as_shape(call.get(None, "shape"))
    return Array(dtype_argument(call, 1, model.dtype), shape, order_argument(call, 2, model.order))


@function("numpy", "eye", "identity")
def _square(call: Call) -> Value:
    shape = (
        tuple_of([call.get(0)] * 2)
        if len(call.values()) - ("dtype" in call.keywords) == 1
        else None
    )
    return Array(dtype_argument(call, None, FLOAT), shape) if shape else MISSING


@function("numpy", "arange")
def _arange(call: Call) -> Value:
    bounds = [bare(item.value) for item in call.items[:3]]
    whole = all(map(is_python_int, bounds))
    default = INT if whole else FLOAT if any(isinstance(b, float) for b in bounds) else UNKNOWN
    length: Value = Unknown("length")
    if not any(isinstance(b, float) for b in bounds) and "step" not in call.keywords:
        if len(bounds) in (1, 2):
            length = operate("-", bounds[-1], bounds[0] if bounds[1:] else 0)
    return Array(dtype_argument(call, 3, default), tuple_of([length]))


@function("numpy", "linspace")
def _linspace(call: Call) -> Value:
    plain = all(isinstance(call.get(at), int | float) for at in (0, 1))
    shape = tuple_of([bare(call.get(2, "num", 50))])
    return Array(dtype_argument(call, 5, FLOAT if plain else UNKNOWN), shape)


@function("numpy", "array", "asarray", "asanyarray", "copy")
def _array(call: Call, order: str | None = None) -> Value:
    call.session.touch(call.get(0), call.site)
    source = as_array(call.get(0, "object"))
    dtype = dtype_argument(call, 1, source.dtype)
    is_record = dtype.type is None or dtype.type.members or dtype.type.length > 1
    # A tuple in the list is then one element, not a row.
    reshaped = "ndmin" in call.keywords or (is_record and isinstance(call.get(0), List))
    shape = Unknown("shape") if reshaped else source.shape
    return Array(dtype, shape, order or order_argument(call, None, source.order))


@function("numpy", "ascontiguousarray")
def _contiguous(call: Call) -> Value:
    return _array(call, "C")


@function("numpy", "asfortranarray")
def _fortran(call: Call) -> Value:
    return _array(call, "F")


@function("numpy", "require")
def _require(call: Call) -> Value:
    source = as_array(call.get(0))
    order = "C" if known_text(call.get(2, "requirements")) == "C" else None
    return Array(dtype_argument(call, 1, source.dtype), source.shape, order)


@function("numpy", "frombuffer", "fromfile", "loadtxt")
def _loaded(call: Call) -> Value:
    return Array(dtype_argument(call, 1, FLOAT), Unknown("shape"))


@function("numpy", "concatenate", "stack", "hstack", "vstack")
def _stacked(call: Call) -> Value:
    dtypes = {as_array(part).dtype for part in values_of(call.get(0)) or ()}
    default = dtypes.pop() if len(dtypes) == 1 else UNKNOWN
    return Array(dtype_argument(call, None, default), Unknown("shape"), None)


def _random(call: Call, size_at: int, dtype: DType) -> Value:
    size = call.get(size_at, "size", None)
    return (
        Unknown()
        if size is None
        else Array(dtype_argument(call, size_at + 1, dtype), as_shape(size))
    )


def _add_random(names: str, size_at: int, dtype: DType) -> None:
    for module in ("numpy.random", "numpy.random.default_rng()", "numpy.random.RandomState()"):
        function(module, *names.split())(lambda call: _random(call, size_at, dtype))


_add_random("random random_sample standard_normal", 0, FLOAT)
_add_random("uniform normal", 2, FLOAT)
_add_random("exponential", 1, FLOAT)
_add_random("randint integers binomial", 2, INT)
_add_random("poisson", 1, INT)


@function("numpy.random", "rand", "randn")
@function("numpy.random.RandomState()", "rand", "randn")
def _rand(call: Call) -> Value:
    return Array(FLOAT, as_shape(List(call.items))) if call.items else Unknown()


def combined(session: PythonHostState, symbol: str, left: Value, right: Value, site: Site) -> Value:
    """Arithmetic or a comparison, in which one operand at least is an array."""
    arrays = [value for value in (left, right) if isinstance(value, Array)]
    for array in arrays:
        session.touch(array, site)
    if symbol == "@" or any(array.memory for array in arrays):
        return Unknown()
    first, other = arrays[0], right if arrays[0] is left else left
    same = isinstance(other, int | float | NumpyScalar) or is_python_int(other)
    if isinstance(other, Array):
        extents = extents_of(first)
        same = first.shape is other.shape or (extents is not None and extents == extents_of(other))
    order = first.order if same and all(a.order == first.order for a in arrays) else None
    dtype = named("bool") if symbol == "==" else _promoted(symbol, first.dtype, other)
    return Array(dtype, first.shape if same else Unknown("shape"), order)


def _promoted(symbol: str, dtype: DType, other: Value) -> DType:
    """Only where all versions of numpy agree."""
    kind = dtype.type.kind if dtype.type else ""
    if isinstance(other, Array | NumpyScalar) and other.dtype != dtype:
        both = {dtype, other.dtype}
        widened = FLOAT in both and both <= {FLOAT, INT, named("float32"), named("int32")}
        return FLOAT if widened and isinstance(other, Array) else UNKNOWN
    if not (isinstance(other, Array | NumpyScalar | float) or is_python_int(other)):
        return UNKNOWN
    if kind in ("float", "complex"):
        return dtype
    if kind not in ("int", "uint"):
        return UNKNOWN
    return FLOAT if symbol == "/" or isinstance(other, float) else dtype


def indexed(session: PythonHostState, array: Array, indexes: list[Value], site: Site) -> Value:
    """An index that is a slice comes as a Python `slice` of values."""
    if array.memory is None and not any(isinstance(index, slice) for index in indexes):
        session.touch(array, site)
    extents = values_of(array.shape)
    if array.memory or (array.dtype.type and array.dtype.type.members):
        session.escape(array)
        return Unknown()
    if not all(isinstance(index, slice) or is_python_int(index) for index in indexes):
        picked = any(isinstance(index, Array) for index in indexes)
        return Array(array.dtype, Unknown("shape"), None) if picked else Unknown()
    if extents is None or len(indexes) > len(extents):
        return (
            Array(array.dtype, Unknown("shape"), None) if slice in map(type, indexes) else Unknown()
        )
    pairs = zip(indexes, extents, strict=False)
    shape = [_length(index, extent) for index, extent in pairs if isinstance(index, slice)]
    shape += extents[len(indexes) :]
    if not shape:
        return NumpyScalar(array.dtype, Unknown(site.text))
    *leading, last = indexes
    dense = slice not in map(type, leading) and (not isinstance(last, slice) or last.step is None)
    order = "C" if dense and array.order == "C" else None
    return Array(array.dtype, tuple_of(shape), order, storage=array.storage)


def _length(part: slice, extent: Value) -> Value:
    bounds = [bare(bound) for bound in (part.start, part.stop, part.step)]
    if bounds == [None] * 3:
        return extent
    if (
        isinstance(extent, int)
        and 0 <= extent < 1 << 62
        and all(b is None or isinstance(b, int) for b in bounds)
    ):
        return len(range(*slice(*bounds).indices(extent))) if bounds[2] != 0 else Unknown()
    return Unknown("length", is_int=True)


def viewed(
    session: PythonHostState, array: Array, dtype: DType, shape: Value, order: str | None
) -> Array:
    """Another view of all of the same memory."""
    view = Array(dtype, shape, order, None, array.queue, array.storage, array.mapping)
    if array.memory:
        buffer = as_buffer(view)._replace(size=bytes_of(array))
        view.memory = session.tracker.view(array.memory, buffer, typed=True)
    return view


def _transposed(session: PythonHostState, array: Array) -> Value:
    extents = values_of(array.shape)
    if extents is not None and len(extents) < 2:
        return array
    shape = Unknown("shape") if extents is None else tuple_of(extents[::-1])
    return viewed(session, array, array.dtype, shape, {"C": "F", "F": "C"}.get(array.order or ""))


@method(Array, "transpose")
def _transpose(call: Call, array: Array) -> Value:
    if call.values():
        return viewed(call.session, array, array.dtype, Unknown("shape"), None)
    return _transposed(call.session, array)


@method(Array, "reshape")
def _reshape(call: Call, array: Array) -> Value:
    shape = as_shape(call.get(0) if len(call.items) == 1 else List(call.items))
    if (extents := values_of(shape)) and -1 in extents:
        rest = operate("//", size_of(array), product([e for e in extents if e != -1]))
        shape = tuple_of(rest if extent == -1 else extent for extent in extents)
    order = "C" if array.order == "C" and "order" not in call.keywords else None
    return viewed(call.session, array, array.dtype, shape, order)


@method(Array, "ravel", "flatten")
def _flatten(call: Call, array: Array) -> Value:
    return viewed(call.session, array, array.dtype, tuple_of([size_of(array)]), "C")


@method(Array, "view")
def _view(call: Call, array: Array) -> Value:
    dtype = dtype_argument(call, 0, array.dtype)
    if dtype.type and array.dtype.type and dtype.type.size == array.dtype.type.size:
        return viewed(call.session, array, dtype, array.shape, array.order)
    shape = Unknown("shape")
    size = calculate("/", bytes_of(array), dtype.type.size if dtype.type else None)
    shape.parts["size"] = Unknown("size", size, is_int=True)
    return viewed(call.session, array, dtype, shape, None)


def fresh(call: Call, array: Array, dtype: DType, order: str | None) -> Array:
    """A copy, on the device if the array is."""
    call.session.touch(array, call.site)
    copy = Array(dtype, array.shape, order, None, array.queue)
    if array.memory:
        span = call.session.here(call.site).span
        buffer = as_buffer(copy)._replace(created=span, filled=span)
        copy.memory = call.session.memory(buffer, filled=True, typed=True)
    return copy


@method(Array, "astype")
def _astype(call: Call, array: Array) -> Value:
    return fresh(
        call, array, dtype_argument(call, 0, UNKNOWN), order_argument(call, 1, array.order)
    )


@method(Unknown, "astype")
def _unknown_astype(call: Call, value: Unknown) -> Value:
    """It may be an array on the device as well as one on the host."""
    dtype = dtype_argument(call, 0, UNKNOWN)
    return Array(dtype, as_array(value).shape, None, queue=Unknown("queue"))


@method(NumpyScalar, "astype")
def _scalar_astype(call: Call, value: NumpyScalar) -> Value:
    dtype = dtype_argument(call, 0, UNKNOWN)
    return NumpyScalar(dtype, converted(value, dtype), value.several)


@method(Array, "copy")
def _copy(call: Call, array: Array) -> Value:
    order = array.order if array.memory else order_argument(call, 0, "C")
    return fresh(call, array, array.dtype, order)


@method(Array, "resize")
def _resize(call: Call, array: Array) -> Value:
    array.shape = Unknown("shape")
    return None


def _attribute(session: PythonHostState, array: Array, name: str, site: Site) -> Value:
    extents = values_of(array.shape)
    match name:
        case "shape" | "dtype":
            return getattr(array, name)
        case "size":
            return from_number(number_of(size_of(array)))
        case "nbytes":
            return from_number(bytes_of(array))
        case "itemsize":
            return from_number(array.dtype.type.size if array.dtype.type else None)
        case "ndim":
            return from_number(None if extents is None else len(extents))
        case "strides" if strides := strides_of(array):
            return tuple_of(map(from_number, strides))
        case "T":
            return _transposed(session, array)
        case "data" | "base_data" if array.memory:
            return Handle(array.memory)
        case "base" if array.mapping:
            return Handle(array.mapping)
        case "queue" if array.queue is not MISSING:
            return array.queue
    return MISSING


ATTRIBUTES[Array] = _attribute
