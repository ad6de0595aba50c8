"""The values of numbers, characters and strings, and C's arithmetic on constants."""

import operator
import re
from collections.abc import Callable
from typing import Any

_INTEGER = (
    r"(0[xX][0-9a-fA-F]+|0[bB][01]+|0[0-7]*|[1-9][0-9]*)([uU]?(?:ll|LL|[lL]|)|(?:ll|LL|[lL])[uU])"
)
_FLOAT = (
    r"((?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+"
    r"|0[xX](?:[0-9a-fA-F]+\.?[0-9a-fA-F]*|\.[0-9a-fA-F]+)[pP][+-]?[0-9]+)([fFlLhH]?)"
)
_ESCAPES = dict(zip("abefnrtv", "\a\b\x1b\f\n\r\t\v", strict=True))


def parse_integer(text: str) -> tuple[int, str] | None:
    """The value and the suffix, in lower case."""
    match = re.fullmatch(_INTEGER, text)
    if not match:
        return None
    digits = match[1]
    if len(digits) > 200:
        return 1 << 200, ""  # too large for any type
    octal = digits[0] == "0" and digits[1:2].isdigit()
    return int(digits, 8 if octal else 0), match[2].lower()


def parse_float(text: str) -> tuple[float, str] | None:
    match = re.fullmatch(_FLOAT, text)
    if not match:
        return None
    try:
        value = float.fromhex(match[1]) if text[1] in "xX" else float(match[1])
    except OverflowError:
        value = float("inf")
    return value, match[2].lower()


def unquote(text: str) -> str:
    """What is between the quotes of a string or a character, with its escapes resolved."""

    def resolve(match: re.Match[str]) -> str:
        escape = match[1]
        if escape[0] in "01234567":
            return chr(int(escape, 8))
        if len(escape) > 1:
            return chr(int(escape[1:], 16) % 0x110000)
        return _ESCAPES.get(escape, escape)

    escapes = r"\\([0-7]{1,3}|x[0-9a-fA-F]+|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)"
    return re.sub(escapes, resolve, text.removeprefix("L")[1:-1])


def parse_character(text: str) -> int | None:
    characters = unquote(text)
    if len(characters) == 1:
        code = ord(characters)
        return code - 256 if 128 <= code < 256 and text[0] != "L" else code
    value = 0
    for character in characters[-4:]:
        value = value << 8 | ord(character) & 255
    return value if characters else None


def quotient(left: int, right: int) -> int:
    """C's division, which rounds towards zero."""
    return left // right if (left < 0) == (right < 0) else -(-left // right)


def _divide(left: Any, right: Any) -> Any:
    return left / right if isinstance(left, float) else quotient(left, right)


# On unbounded integers and on floats. The caller bounds shift counts and wraps the result.
OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda left, right: left - right * _divide(left, right),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&&": lambda left, right: bool(left and right),
    "||": lambda left, right: bool(left or right),
}
