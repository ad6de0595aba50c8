"""Whether a condition holds: True, False, or None if that is not known."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from clcheck.host.python.arithmetic import bare
from clcheck.host.python.containers import values_of
from clcheck.host.python.strings import String, is_constant, key_of, known_text
from clcheck.host.python.values import (
    MISSING,
    Array,
    Bound,
    Dict,
    DType,
    External,
    Instance,
    List,
    Unknown,
    Value,
)

_ORDER: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_TYPES = {"str": String, "list": List, "tuple": List, "dict": Dict, "int": int, "float": float}


def _is_library(value: Value) -> bool:
    """It is taken to be installed."""
    return isinstance(value, External) and value.name in ("pyopencl", "numpy", "pyopencl.array")


def truth(value: Value) -> bool | None:
    value = bare(value)
    if value is None or isinstance(value, int | float):
        return bool(value)
    if isinstance(value, String):
        return bool(value.value) if value.known else None
    if isinstance(value, List):
        return any(not item.many for item in value.items) or (None if value.items else False)
    if isinstance(value, Dict):
        return bool(value.entries.known) or (False if value.entries.others is MISSING else None)
    if isinstance(value, Unknown | Array | Instance | Bound):
        return _is_library(value) or None
    return True


def compare(symbol: ast.cmpop, left: Value, right: Value) -> bool | None:
    if isinstance(symbol, ast.In | ast.NotIn):
        holds = _contains(right, left)
    elif type(symbol) in _ORDER:
        numbers = bare(left), bare(right)
        known = all(isinstance(number, int | float) for number in numbers)
        return _ORDER[type(symbol)](*numbers) if known else None
    else:
        holds = _equal(left, right)
    negated = isinstance(symbol, ast.NotIn | ast.NotEq | ast.IsNot)
    return None if holds is None else holds != negated


def _equal(left: Value, right: Value) -> bool | None:
    if left is None or right is None:
        other = right if left is None else left
        doubtful = isinstance(other, Unknown | Bound) and not _is_library(other)
        return None if doubtful else other is None
    keys = key_of(left), key_of(right)
    # A dtype equals its name, and a Python type.
    alike = isinstance(left, DType) == isinstance(right, DType)
    return keys[0] == keys[1] if alike and all(map(is_constant, keys)) else None


def _contains(container: Value, value: Value) -> bool | None:
    if isinstance(container, String):
        part = known_text(value)
        return part in container.value if part is not None and container.known else None
    if isinstance(container, Dict) and key_of(value) in container.entries.known:
        return True
    values = values_of(container)
    answers = {None} if values is None else {_equal(value, each) for each in values}
    return True if True in answers else None if None in answers else False


def is_instance(value: Value, types: Value) -> bool | None:
    """Only for Python's own types."""
    kinds = (values_of(types) or [Unknown()]) if isinstance(types, List) else [types]
    names = [k.name.removeprefix("builtins.") if isinstance(k, External) else "" for k in kinds]
    if not (value is None or isinstance(value, tuple(_TYPES.values()))):
        return None
    if isinstance(value, String) or not all(name in _TYPES for name in names):
        return None  # a string also stands for a path and for an open file
    if isinstance(value, List):
        return ("tuple" if value.is_tuple else "list") in names
    return any(isinstance(value, _TYPES[name]) for name in names)
