"""The types of what numpy computes from arrays, where all its versions agree.

An unnoticed `float64` or `int64` is the usual way to give a kernel the wrong buffer.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeGuard

from clcheck.host.python.arithmetic import product
from clcheck.host.python.arrays import FLOAT, INT, as_array, combined, dtype_argument, size_of
from clcheck.host.python.calls import FUNCTIONS, METHODS, Call, function
from clcheck.host.python.containers import values_of
from clcheck.host.python.dtypes import UNKNOWN, named
from clcheck.host.python.state import is_python_int
from clcheck.host.python.values import (
    MISSING,
    Array,
    DType,
    NumpyScalar,
    Unknown,
    Value,
    number_of,
    tuple_of,
)

Model = Callable[[Call, Array], Value]


def _of_array(functions: str, methods: str = "") -> Callable[[Model], Model]:
    """For a host's array, as the first argument or as the receiver."""

    def register(model: Model) -> Model:
        def as_method(call: Call, array: Value) -> Value:
            if not _is_on_host(array) or "out" in call.keywords or call.more_keywords:
                return MISSING
            for value in (array, *call.values()):
                call.session.touch(value, call.site)
            return model(call, array)

        function("numpy", *functions.split())(lambda call: as_method(call.without(1), call.get(0)))
        METHODS.update({(Array, name): as_method for name in methods.split()})
        return model

    return register


def _is_on_host(value: Value) -> TypeGuard[Array]:
    return isinstance(value, Array) and not value.memory and value.queue is MISSING


def _kind(array: Array) -> str:
    return array.dtype.type.kind if array.dtype.type else ""


def _reshaped(dtype: DType) -> Array:
    return Array(dtype, Unknown("shape"), None)


@_of_array(
    "sin cos tan arcsin arccos arctan sinh cosh tanh exp exp2 expm1 log log2 log10 log1p sqrt cbrt "
    "deg2rad rad2deg radians degrees"
)
def _to_float(call: Call, array: Array) -> Value:
    dtype = FLOAT if array.dtype == INT else UNKNOWN
    dtype = array.dtype if _kind(array) in ("float", "complex") else dtype
    return MISSING if call.values() else Array(dtype, array.shape, array.order)


def _of_number(of_array: Callable[[Call], Value], call: Call) -> Value:
    value = call.get(0)
    if len(call.values()) == 1 and (isinstance(value, float) or is_python_int(value)):
        return NumpyScalar(FLOAT, Unknown(call.site.text))
    return of_array(call)


for _name in ("sqrt", "sin", "cos", "tan", "exp", "log", "log2", "deg2rad", "radians"):
    FUNCTIONS[f"numpy.{_name}"] = partial(_of_number, FUNCTIONS[f"numpy.{_name}"])


@_of_array("abs absolute negative square sign round around nan_to_num", "round")
def _elementwise(call: Call, array: Array) -> Value:
    is_real = _kind(array) in ("float", "int", "uint") and "dtype" not in call.keywords
    return Array(array.dtype, array.shape, array.order) if is_real else MISSING


@_of_array("floor rint trunc")
def _rounded(call: Call, array: Array) -> Value:
    return _elementwise(call, array) if _kind(array) == "float" else MISSING


@_of_array("flip fliplr flipud roll fft.fftshift fft.ifftshift")
def _reordered(call: Call, array: Array) -> Value:
    return Array(array.dtype, array.shape, None)


@_of_array(
    "tile repeat pad sort squeeze expand_dims swapaxes moveaxis transpose rot90 diag triu tril "
    "delete atleast_1d broadcast_to resize",
    "repeat squeeze swapaxes",
)
def _rearranged(call: Call, array: Array) -> Value:
    return _reshaped(array.dtype)


@_of_array("reshape")
def _reshape(call: Call, array: Array) -> Value:
    return METHODS[Array, "reshape"](call, array) if len(call.items) == 1 else MISSING


@_of_array("ravel")
def _ravel(call: Call, array: Array) -> Value:
    return METHODS[Array, "ravel"](call, array)


@_of_array("cumsum cumprod", "cumsum cumprod")
def _accumulated(call: Call, array: Array) -> Value:
    widened = {"int": INT, "bool": INT, "uint": named("uint64")}.get(_kind(array), array.dtype)
    return _reshaped(dtype_argument(call, 1, widened))


@_of_array("fft.fft fft.ifft fft.rfft fft.fft2 fft.ifft2 fft.rfft2 fft.fftn fft.ifftn fft.rfftn")
def _transformed(call: Call, array: Array) -> Value:
    wide = named("complex128")
    return _reshaped(wide if array.dtype in (FLOAT, INT, wide) else UNKNOWN)


@_of_array("max min amax amin", "max min")
def _extreme(call: Call, array: Array) -> Value:
    return MISSING if call.values() else NumpyScalar(array.dtype, Unknown(call.site.text))


@_of_array("sum mean std var", "sum mean std var")
def _statistic(call: Call, array: Array) -> Value:
    return _extreme(call, array) if _kind(array) == "float" else MISSING


@_of_array("clip minimum maximum add subtract multiply", "clip")
def _promoted(call: Call, array: Array) -> Value:
    if call.keywords or not call.items:
        return MISSING
    result: Value = array
    for value in call.values():
        if _is_on_host(result):
            result = combined(call.session, "+", result, value, call.site)
    return result


@function("numpy", "where")
def _where(call: Call) -> Value:
    if len(call.values()) != 3 or not _is_on_host(call.get(0)):
        return MISSING
    call.session.touch(call.get(0), call.site)
    one, other = call.get(1), call.get(2)
    if isinstance(one, int | float) and isinstance(other, int | float):
        return _reshaped(as_array(tuple_of([one, other])).dtype)
    if _is_on_host(one) or _is_on_host(other):
        return _reshaped(as_array(combined(call.session, "+", one, other, call.site)).dtype)
    return MISSING


@function("numpy", "meshgrid")
def _meshgrid(call: Call) -> Value:
    if any(item.many for item in call.items):
        return MISSING
    return tuple_of([_reshaped(as_array(item.value).dtype) for item in call.items])


@function("numpy", "argsort", "lexsort", "argwhere", "flatnonzero")
def _indices(call: Call) -> Value:
    for value in call.values():
        call.session.touch(value, call.site)
    return _reshaped(INT)


@_of_array("", "argsort")
def _order(call: Call, array: Array) -> Value:
    return _reshaped(INT)


@function("numpy", "prod", "product")
def _prod(call: Call) -> Value:
    factors, shape = values_of(call.get(0)), call.get(0)
    if len(call.values()) > 1:
        return MISSING
    if factors is None and isinstance(shape, Unknown):
        size, is_int = size_of(Array(UNKNOWN, shape)), shape.name.endswith(".shape")
    elif factors:
        size, is_int = product(factors), all(map(is_python_int, factors))
    else:
        return Unknown()
    number = Unknown("?", number_of(size))
    return NumpyScalar(INT, number) if is_int else number
