"""Macros whose expansion is split by an operator beside it, as `x / TWO_PI` splits `2 * PI`.

This reads the tokens as they are written, since the tree no longer shows where a macro ended.
"""

from collections.abc import Container, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from clcheck.syntax.macros import Macro, split_arguments
from clcheck.syntax.tokens import is_identifier

_LEVELS = ("?", "||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %", "! ~ [")
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS) for op in ops.split()}
_BINARY = _PRECEDENCE.keys() - {"!", "~", "["}
_IN_EXPRESSION = frozenset((*_PRECEDENCE, ":", ".", "->", "++", "--", "(", ")", "]", "##"))
# An operator on the left, and one inside, with which the grouping does not change the value.
# `a * b / c` rounds later than `a * (b / c)`, which is no worse.
_HARMLESS = {(op, op) for op in ("+", "*", "&", "|", "^", "&&", "||")} | {("+", "-"), ("*", "/")}


class Regrouping(NamedTuple):
    at: int  # the index of the macro's name
    macro: Macro
    outer: str  # the operator that binds first
    inner: str
    argument: list[str] | None = None  # if that is split, and not the body


class _Weakness(NamedTuple):
    operators: tuple[str, ...]  # of the body, outside parentheses
    # For each use of a parameter beside an operator: its position, and the operators around it.
    bare: tuple[tuple[int, str, str], ...]


def regroupings(
    tokens: list[str], fragile: Mapping[str, Macro], parameters: Container[str] = ()
) -> Iterator[Regrouping]:
    """The tokens may be the body of another macro, with these parameters."""
    for at in [at for at, token in enumerate(tokens) if token in fragile]:
        macro, stop = fragile[tokens[at]], at + 1
        weakness = weakness_of(macro)
        assert weakness
        if macro.parameters is not None:
            call = split_arguments(tokens, stop) if tokens[stop : stop + 1] == ["("] else None
            if call is None:
                continue
            arguments, stop = call
            for position, left, right in weakness.bare:
                given = arguments[position] if position < len(arguments) else []
                if len(given) > 2 and (
                    ops := _split_by(left, _operators(given, parameters), right)
                ):
                    yield Regrouping(at, macro, *ops, given)
        left, right = _neighbours(tokens, at, stop)
        if ops := _split_by(left, weakness.operators, right):
            yield Regrouping(at, macro, *ops)


@lru_cache(maxsize=1 << 13)
def weakness_of(macro: Macro) -> _Weakness | None:
    """None if the macro has all the parentheses that it needs."""
    body, parameters = macro.body, macro.parameters or ()
    if len(body) < 2:
        return None
    bare = {
        (parameters.index(token), *sides): None
        for at, token in enumerate(body if parameters and not macro.variadic else ())
        if token in parameters and any(sides := _neighbours(body, at, at + 1))
    }
    operators = _operators(body, parameters)
    return _Weakness(operators, tuple(bare)) if bare or operators else None


def _neighbours(tokens: list[str], start: int, stop: int) -> tuple[str, str]:
    """The operators on each side of some tokens, or "". Pasted tokens have none."""
    left, right = tokens[start - 1] if start else "", tokens[stop] if stop < len(tokens) else ""
    if left in ("#", "##", ".", "->") or right == "##":
        return "", ""
    return left * (left in _PRECEDENCE and left not in "?["), right * (right in _PRECEDENCE)


def _split_by(left: str, operators: tuple[str, ...], right: str) -> tuple[str, str] | None:
    for inner in operators:
        level = _PRECEDENCE[inner]
        if left and _PRECEDENCE[left] >= level and (left, inner) not in _HARMLESS:
            return left, inner
        if right and _PRECEDENCE[right] > level:
            return right, inner
    return None


def _operators(tokens: list[str], parameters: Container[str] = ()) -> tuple[str, ...]:
    """The binary operators outside parentheses, if the tokens are one expression."""
    found, depth, opened, follows_operand = [], 0, 0, False
    for at, token in enumerate(tokens):
        if token in ("(", "["):
            opened = opened if depth else at
            depth += 1
        elif token in (")", "]"):
            depth -= 1
            if not depth:
                is_cast = token == ")" and _may_be_type(tokens[opened + 1 : at], parameters)
                follows_operand = follows_operand or not is_cast
        elif depth:
            continue
        elif token in _IN_EXPRESSION:
            found += [token] * (follows_operand and token in _BINARY)
            follows_operand = follows_operand and token in ("++", "--")
        elif follows_operand or not (token[-1].isalnum() or token[-1] in "_.'"):
            return ()  # a declaration, a statement or a list
        else:
            follows_operand = True
    return tuple(found) if follows_operand and not depth else ()


def _may_be_type(tokens: list[str], parameters: Container[str]) -> bool:
    """After `(u32)`, a `-` is a sign."""
    words = [token for token in tokens if token != "*"]
    is_product = "*" in tokens and tokens[-1] != "*"
    return not is_product and all(is_identifier(it) and it not in parameters for it in words)
