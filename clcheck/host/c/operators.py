"""Arithmetic and comparisons on values that may be unknown, or may depend on the path."""

from functools import partial

from clcheck.host.c.state import State, can_be_tested, negation
from clcheck.host.c.strings import String
from clcheck.host.c.values import (
    CONSTANT,
    Choice,
    Test,
    Value,
    alternatives,
    is_null,
    is_symbolic,
    number_of,
    test,
    unknown,
)
from clcheck.project.host_numbers import calculate, difference
from clcheck.project.launches import Formula, HostValue
from clcheck.syntax.literals import OPERATIONS

_MOST_PAIRS = 16


def operate(state: State, operator: str, left: Value, right: Value) -> Value:
    """Also `min` and `max`."""
    if isinstance(left, int | float) and isinstance(right, int | float):
        return _constant(operator, left, right)
    if isinstance(left, Choice) or isinstance(right, Choice):
        return _each_pair(state, operator, left, right)
    match operator:
        case "==":
            return _equality(left, right)
        case "!=":
            return negation(_equality(left, right))
        case "<":
            return _less(left, right)
        case ">":
            return _less(right, left)
        case "<=":
            return negation(_less(right, left))
        case ">=":
            return negation(_less(left, right))
    if _is_integer(left) and _is_integer(right):
        if (
            operator == "/"
            and isinstance(left, Formula)
            and left.operator == "*"
            and left.right == right
        ):
            return left.left  # `sizeof array / sizeof array[0]`, of structs
        if (result := calculate(operator, left, right)) is not None:
            return result
    # Status codes are gathered so: `error |= clSetKernelArg(...)`.
    return left if operator == "|" and is_null(right) else unknown()


def _is_integer(value: Value) -> bool:
    return isinstance(value, int) or is_symbolic(value)


def _constant(operator: str, left: float, right: float) -> Value:
    if operator in ("min", "max"):
        return min(left, right) if operator == "min" else max(left, right)
    if isinstance(right, float):
        left = float(left) if abs(left) < 1e300 else 1e300
    if operator in ("<<", ">>") and not 0 <= right < 64:
        return unknown()
    try:
        result = OPERATIONS[operator](left, right)
    except (ArithmeticError, KeyError, TypeError):
        return unknown()
    return int(result) if isinstance(result, bool) else result if abs(result) < 1e38 else unknown()


def _each_pair(state: State, operator: str, left: Value, right: Value) -> Value:
    count = len(alternatives(left)) * len(alternatives(right))
    summary = calculate(operator, number_of(left), number_of(right))
    if count > _MOST_PAIRS and isinstance(left, Choice) and isinstance(right, Choice):
        return unknown() if summary is None else summary
    result = state.pairs(left, right, partial(operate, state, operator))
    if isinstance(result, Choice) and isinstance(summary, HostValue | Formula):
        result.summary = summary
    return result


def _equality(left: Value, right: Value) -> Value:
    if isinstance(left, int) or (isinstance(left, HostValue) and left.identity == CONSTANT):
        left, right = right, left
    if is_null(right) and not is_symbolic(left):
        return negation(left)
    if isinstance(left, Test) and isinstance(right, int):
        return left if right == 1 else 0
    if isinstance(left, String) and isinstance(right, String):
        known = (left.known, right.known)
        return unknown() if None in known else int(known[0] == known[1])
    if _is_integer(left) and _is_integer(right):
        gap = 0 if left == right else None if isinstance(right, int) else difference(left, right)
        return test("==", left, right) if gap is None else int(gap == 0)
    is_testable = all(can_be_tested(side) for side in (left, right))
    return 1 if left is right else test("==", left, right) if is_testable else unknown()


def _less(left: Value, right: Value) -> Value:
    if not _is_integer(left) or not _is_integer(right):
        return unknown()
    gap = difference(left, right)
    return test("<", left, right) if gap is None else int(gap < 0)
