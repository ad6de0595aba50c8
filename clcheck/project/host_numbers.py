"""Arithmetic on the sizes that a host computes, where some of the operands are not known.

A question is answered with True or False only if that holds whatever the unknown values are, and
with None otherwise. Sizes are taken not to wrap around.
"""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, reduce
from math import gcd

from clcheck.project.launches import Formula, HostValue, Number

_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "min": min,
    "max": max,
}
_PRECEDENCE = {"*": 4, "/": 4, "%": 4, "+": 3, "-": 3, "<<": 2, ">>": 2, "&": 1}
_MOST_OPERATORS = 40  # `n = n * n + n` in an unrolled loop would otherwise grow without end
_MOST_BITS = 256

# The coefficient of each product of unknowns; that of the empty product is the constant term.
_Polynomial = dict[tuple[HostValue | Formula, ...], int]


@lru_cache(maxsize=4096, typed=True)
def calculate(symbol: str, left: Number, right: Number) -> Number:
    """`left symbol right`, folded where it can be. An operator that `Formula` lacks gives None."""
    if left is None or right is None or symbol not in _OPERATIONS:
        return None
    if isinstance(right, int):
        if symbol in ("/", "%") and right == 0:
            return None
        if symbol in ("<<", ">>") and not 0 <= right < _MOST_BITS:
            return None
        if isinstance(left, int):
            result = _OPERATIONS[symbol](left, right)
            return result if result.bit_length() <= _MOST_BITS else None
    if (symbol, right) in (("+", 0), ("-", 0), ("*", 1), ("/", 1), ("<<", 0), (">>", 0)):
        return left
    if (symbol, left) in (("+", 0), ("*", 1)):
        return right
    if symbol in ("min", "max") and (gap := difference(left, right)) is not None:
        return left if (gap < 0) == (symbol == "min") else right
    if symbol == "%" and divides(right, left):
        return 0
    formula = Formula(symbol, left, right)
    if _operators(formula) > _MOST_OPERATORS:
        return None
    constant = _constant(_polynomial(formula))
    return formula if constant is None else constant


def product(numbers: Iterable[Number]) -> Number:
    one: Number = 1
    return reduce(lambda left, right: calculate("*", left, right), numbers, one)


def divide_up(number: Number, step: Number) -> Number:
    return calculate("/", calculate("+", number, calculate("-", step, 1)), step)


def round_up(number: Number, step: Number) -> Number:
    return calculate("*", divide_up(number, step), step)


def is_rounded_up(size: Number, value: Number, step: Number) -> bool:
    """Whether a global size is a value, or the next multiple of the local size."""
    return bool(equal(size, value) or equal(size, round_up(value, step)))


def rounded(one: Number, other: Number, remainder: Formula) -> Number:
    """The one formula for two values between which a host chooses by a test of `n % step`."""
    n, step = remainder.left, remainder.right
    quotient = calculate("/", n, step)
    whole = calculate("*", quotient, step)
    for even, odd in (one, other), (other, one):
        if equal(even, quotient) and difference(odd, even) == 1:
            return divide_up(n, step)
        above = calculate("+", whole, step), calculate("-", calculate("+", n, step), remainder)
        if (equal(even, n) or equal(even, whole)) and any(equal(odd, it) for it in above):
            return round_up(n, step)
    return None


def difference(left: Number, right: Number) -> int | None:
    """`left - right`, if the unknowns cancel: 4 for `4 * (n + 1)` and `n * 4`."""
    if isinstance(left, int) and isinstance(right, int):
        return left - right
    if left is None or right is None:
        return None
    return _constant(_sum(_polynomial(left), _polynomial(right), -1))


def equal(left: Number, right: Number) -> bool | None:
    gap = difference(left, right)
    return None if gap is None else gap == 0


def exceeds(left: Number, right: Number) -> bool | None:
    gap = difference(left, right)
    return None if gap is None else gap > 0


def is_scaled_up(left: Number, right: Number) -> bool:
    """As `4 * n` is of `n`: the same unknowns, with larger factors."""
    if left is None or right is None:
        return False
    more, less = _polynomial(left), _polynomial(right)
    grown = more.keys() == less.keys() and all(more[it] >= less[it] > 0 for it in more)
    return grown and more != less


def rounding_step(number: Number) -> Number:
    """What a size has been rounded up to a multiple of: 64 for `(n + 63) / 64 * 64`."""
    terms = _polynomial(number) if isinstance(number, Formula) else {}
    for factors, coefficient in terms.items():
        for quotient in factors:
            if isinstance(quotient, Formula) and quotient.operator == "/":
                step = product([coefficient, *(it for it in factors if it is not quotient)])
                _, dividend, divisor = quotient
                plain = _polynomial(Formula("-", dividend, Formula("-", divisor, 1)))
                is_raised = all(term and factor > 0 for term, factor in plain.items())
                # The other way to round up is `((n - 1) / 64 + 1) * 64`.
                count = quotient if is_raised and len(terms) == 1 else Formula("+", quotient, 1)
                if equal(number, calculate("*", count, step)):
                    return step
    return None


def divides(divisor: Number, number: Number) -> bool | None:
    """True for 16 and `(n + 63) / 64 * 64`, False for 2 and `2 * n + 1`, None for 2 and `n`."""
    if divisor is None or number is None or divisor == 0:
        return None
    if isinstance(divisor, int) and isinstance(number, int):
        return number % divisor == 0
    terms, by = _polynomial(number), _polynomial(divisor)
    if len(by) != 1:
        return True if terms == by else None
    [(unknowns, factor)] = by.items()
    if unknowns:
        each = (c % factor == 0 and Counter(unknowns) <= Counter(t) for t, c in terms.items())
        return all(each) or None
    step = gcd(factor, *(coefficient for term, coefficient in terms.items() if term))
    if terms.get((), 0) % step:
        return False
    return step == abs(factor) or None


def unknowns_in(*numbers: Number | float) -> list[HostValue]:
    found: list[HostValue] = []
    for number in numbers:
        if isinstance(number, Formula):
            found += unknowns_in(number.left, number.right)
        elif isinstance(number, HostValue):
            found.append(number)
    return list(dict.fromkeys(found))


def substituted(number: Number, values: Mapping[HostValue, Number]) -> Number:
    if isinstance(number, Formula):
        left, right = substituted(number.left, values), substituted(number.right, values)
        return calculate(number.operator, left, right)
    return values.get(number, number) if isinstance(number, HostValue) else number


def evaluate(number: Number | float, values: dict[HostValue, int]) -> int | None:
    """None if an unknown has no value, or the result is none."""
    result = None if isinstance(number, float) else substituted(number, values)
    return result if isinstance(result, int) else None


def show(number: Number, context: int = 0) -> str:
    """As C, with no more parentheses than an operator of precedence `context` needs around it."""
    if isinstance(number, HostValue):
        return number.name
    if not isinstance(number, Formula):
        return "?" if number is None else str(number)
    symbol, left, right = number
    if symbol not in _PRECEDENCE:
        return f"{symbol}({show(left)}, {show(right)})"
    own = _PRECEDENCE[symbol]
    text = f"{show(left, own)} {symbol} {show(right, own + 1)}"
    return f"({text})" if own < context else text


def _operators(number: Number) -> int:
    if isinstance(number, Formula):
        return 1 + _operators(number.left) + _operators(number.right)
    return 0


def _constant(terms: _Polynomial) -> int | None:
    return None if any(terms) else terms.get((), 0)


def _sum(left: _Polynomial, right: _Polynomial, sign: int) -> _Polynomial:
    terms = dict(left)
    for term, coefficient in right.items():
        terms[term] = terms.get(term, 0) + sign * coefficient
    return {term: coefficient for term, coefficient in terms.items() if coefficient}


def _times(left: _Polynomial, right: _Polynomial) -> _Polynomial:
    terms: _Polynomial = {}
    for one, factor in left.items():
        row = {tuple(sorted(one + other, key=repr)): c for other, c in right.items()}
        terms = _sum(terms, row, factor)
    return terms


@lru_cache(maxsize=4096)
def _polynomial(number: int | HostValue | Formula) -> _Polynomial:
    """Whatever is not a sum or a product, such as a quotient, counts as one more unknown."""
    if isinstance(number, int):
        return {(): number} if number else {}
    if isinstance(number, HostValue):
        return {(number,): 1}
    symbol, left, right = number
    if symbol in ("+", "-"):
        return _sum(_polynomial(left), _polynomial(right), 1 if symbol == "+" else -1)
    if symbol == "*" and len(_polynomial(left)) * len(_polynomial(right)) <= _MOST_OPERATORS:
        return _times(_polynomial(left), _polynomial(right))
    if symbol == "%":  # so that `n - n % 64` is seen to be `n / 64 * 64`
        return _polynomial(Formula("-", left, Formula("*", Formula("/", left, right), right)))
    if isinstance(right, int):
        if symbol in ("<<", ">>") and right >= 0:
            return _polynomial(Formula("*" if symbol == "<<" else "/", left, 1 << right))
        if symbol == "&" and right < 0 and right.bit_count() == 1:  # `& ~63` is `& -64`
            return _polynomial(Formula("*", Formula("/", left, -right), -right))
        if symbol == "/" and divides(right, left):
            return {term: coefficient // right for term, coefficient in _polynomial(left).items()}
    return {(number,): 1}
