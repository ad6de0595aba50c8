"""Ranges for an integer that comes out of float arithmetic, such as `(int)(x * scale)`."""

import math
import re
from collections.abc import Callable
from typing import Any

from clcheck.semantics import types as t
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import Term

Span = tuple[Any, Any]
_SLACK = 2.0**-20  # of a result: more than rounding, or an inexact division, can add
_LARGEST = 2.0**31
_TO_INTEGER = re.compile(r"trunc|convert_u?(int|long)(_sat)?(_rt[eznp])?")
_WHOLE: dict[str, Callable[[float], int]] = {
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
}
_ROUNDING = {"rtn": (math.floor,) * 2, "rtp": (math.ceil,) * 2, "rte": (math.floor, math.ceil)}


def converted_range(term: tm.Apply, of_integer: Callable[[Term], Span]) -> Span | None:
    """None unless the float is sure to be a number that the integer's type can hold."""
    if not isinstance(type := term.type, t.Scalar) or not _TO_INTEGER.fullmatch(term.name):
        return None
    found = _range(term.args[0], of_integer) if term.depth < 12 else None
    if found is None:
        return None
    down, up = _ROUNDING.get(term.name[-3:], (math.trunc, math.trunc))
    low, high = down(found[0]), up(found[1])
    return (low, high) if type.min <= low and high <= type.max else None


def _range(term: Term, of_integer: Callable[[Term], Span]) -> Span | None:
    if isinstance(term, tm.Real):
        low = high = term.value
    elif not isinstance(term, tm.Apply) or term.type not in (t.FLOAT, t.DOUBLE):
        return None
    elif term.name == "float" and not isinstance(term.args[0], tm.Real | tm.Apply):
        if getattr(term.args[0], "type", t.INT).is_float or term.args[0].mask & tm.LATE:
            return None
        low, high = of_integer(term.args[0])
    else:
        spans = [span for arg in term.args if (span := _range(arg, of_integer))]
        if len(spans) < len(term.args) or not (found := _apply(term.name, spans)):
            return None
        low, high = found
    if not -_LARGEST < low <= high < _LARGEST:
        return None
    return low - abs(low) * _SLACK, high + abs(high) * _SLACK


def _apply(name: str, spans: list[Span]) -> Span | None:
    if len(spans) == 1:
        [(low, high)] = spans
        if name in _WHOLE:
            return _WHOLE[name](low), _WHOLE[name](high)
        return {"float": (low, high), "unary -": (-high, -low)}.get(name)
    if len(spans) != 2:
        return None
    (a, b), (c, d) = spans
    if name == "/" and (c > 1 / _LARGEST or d < -1 / _LARGEST):
        name, c, d = "*", 1 / d, 1 / c
    if name == "*":
        ends = a * c, a * d, b * c, b * d
        return min(ends), max(ends)
    return {"+": (a + c, b + d), "-": (a - d, b - c)}.get(name)
