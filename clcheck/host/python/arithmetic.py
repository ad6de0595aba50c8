"""Arithmetic on numbers that are known, or known as formulas."""

import math
import operator
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from typing import Any

from clcheck.host.python.calls import Call, function
from clcheck.host.python.containers import values_of
from clcheck.host.python.state import is_python_int
from clcheck.host.python.values import MISSING, NumpyScalar, Unknown, Value, from_number, number_of
from clcheck.project.host_numbers import calculate, divide_up

_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "min": min,
    "max": max,
}
_MOST_BITS = 128


class Quotient(Unknown):
    """`a / b`, which is worth knowing only once it is rounded."""

    __slots__ = ("operands",)
    operands: tuple[Value, Value]


def operate(symbol: str, left: Value, right: Value) -> Value:
    if isinstance(left, NumpyScalar) or isinstance(right, NumpyScalar):
        result = operate(symbol, bare(left), bare(right))
        if isinstance(left, NumpyScalar) and isinstance(right, NumpyScalar):
            if left.dtype == right.dtype and symbol != "/":
                return NumpyScalar(left.dtype, result, left.several or right.several)
        # Its type differs between versions of numpy.
        return result if isinstance(result, Quotient) else Unknown("?", number_of(result))
    if isinstance(left, int | float) and isinstance(right, int | float):
        with suppress(ArithmeticError, TypeError, ValueError, KeyError):
            if symbol not in ("**", "<<") or abs(right) <= _MOST_BITS:
                result = _OPERATIONS[symbol](left, right)
                if isinstance(result, int | float) and abs(result) < 1 << _MOST_BITS:
                    return result
        return Unknown()
    if symbol == "/":
        quotient = Quotient()
        quotient.operands = (left, right)
        return quotient
    if isinstance(left, Quotient) or isinstance(right, Quotient):
        return Unknown()
    number = calculate(symbol.replace("//", "/"), number_of(left), number_of(right))
    is_int = is_python_int(left) and is_python_int(right) and symbol != "**"
    return from_number(number) if is_int else Unknown("?", number)


def bare(value: Value) -> Value:
    """The number in a numpy scalar."""
    return value.value if isinstance(value, NumpyScalar) else value


def product(values: list[Value]) -> Value:
    one: Value = 1
    return reduce(lambda left, right: operate("*", left, bare(right)), values, one)


def whole(value: Value, *, up: bool = False) -> Value:
    """Rounded to an integer. Sizes are not negative, so `int` rounds down."""
    value = bare(value)
    if isinstance(value, float):
        return (math.ceil(value) if up else int(value)) if math.isfinite(value) else Unknown()
    if isinstance(value, Quotient):
        top, bottom = (number_of(whole(v) if _is_integral(v) else v) for v in value.operands)
        return from_number(divide_up(top, bottom) if up else calculate("/", top, bottom))
    return from_number(number_of(value))


def _is_integral(value: Value) -> bool:
    return isinstance(value, float) and value.is_integer()


@function("builtins", "int", "long")
@function("math", "floor", "trunc")
def _int(call: Call) -> Value:
    return whole(call.get(0))


@function("math", "ceil")
def _ceil(call: Call) -> Value:
    return whole(call.get(0), up=True)


@function("numpy", "ceil")
def _numpy_ceil(call: Call) -> Value:
    value = call.get(0)
    rounded = whole(value, up=True) if isinstance(value, float | Quotient) else MISSING
    return rounded if rounded is MISSING else Unknown("?", number_of(rounded))


@function("builtins", "float")
def _float(call: Call) -> Value:
    value = bare(call.get(0))
    return float(value) if isinstance(value, int | float) else Unknown("?", number_of(value))


def _extreme(symbol: str) -> None:
    @function("builtins", symbol)
    def extreme(call: Call) -> Value:
        values = values_of(call.get(0)) if len(call.items) == 1 else call.values()
        if not values or call.keywords or any(item.many for item in call.items):
            return MISSING
        return reduce(lambda left, right: operate(symbol, left, right), values)


_extreme("min")
_extreme("max")


@function("math", "prod")
def _product(call: Call) -> Value:
    values = values_of(call.get(0))
    return Unknown() if values is None else product(values)
