"""The arithmetic of `#if`: 64-bit integers, signed unless an operand is unsigned (C99 6.10.1)."""

from clcheck.syntax.literals import OPERATIONS, parse_character, parse_integer
from clcheck.syntax.tokens import is_identifier

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {op: level for level, ops in enumerate(_LEVELS) for op in ops.split()}
_Value = tuple[int, bool]  # and whether it is unsigned


class BadCondition(Exception):
    """The condition is no constant expression."""


def evaluate(tokens: list[str]) -> bool:
    """The truth of a condition whose macros have been expanded."""
    reader = _Reader(tokens)
    value, _ = reader.conditional(True)
    if reader.rest:
        raise BadCondition(f"expected an operator before `{reader.rest[-1]}`")
    return value != 0


def _wrap(value: int, unsigned: bool) -> _Value:
    value &= (1 << 64) - 1
    return (value - (1 << 64) if not unsigned and value >> 63 else value), unsigned


class _Reader:
    """`live` is false in an operand that is skipped, where dividing by zero does no harm."""

    def __init__(self, tokens: list[str]) -> None:
        self.rest = tokens[::-1]

    def _take(self, token: str) -> bool:
        if self.rest and self.rest[-1] == token:
            self.rest.pop()
            return True
        return False

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise BadCondition(f"expected `{token}`")

    def conditional(self, live: bool) -> _Value:
        condition = self._binary(0, live)
        if not self._take("?"):
            return condition
        chosen = condition[0] != 0
        then = self.conditional(live and chosen)
        self._expect(":")
        otherwise = self.conditional(live and not chosen)
        return _wrap((then if chosen else otherwise)[0], then[1] or otherwise[1])

    def _binary(self, lowest: int, live: bool) -> _Value:
        left, unsigned = self._operand(live)
        while self.rest and _PRECEDENCE.get(self.rest[-1], -1) >= lowest:
            op = self.rest.pop()
            skipped = (op == "&&" and not left) or (op == "||" and left != 0)
            right, right_unsigned = self._binary(_PRECEDENCE[op] + 1, live and not skipped)
            if op in ("<<", ">>"):
                right = min(right, 64) if right >= 0 else 64
            else:
                unsigned = unsigned or right_unsigned
                left, right = _wrap(left, unsigned)[0], _wrap(right, unsigned)[0]
            if op in ("/", "%") and not right:
                if live:
                    raise BadCondition("division by zero")
                right = 1
            result = OPERATIONS[op](left, right)
            left, unsigned = _wrap(int(result), unsigned and not isinstance(result, bool))
        return left, unsigned

    def _operand(self, live: bool) -> _Value:
        if not self.rest:
            raise BadCondition("expected a value")
        token = self.rest.pop()
        if token == "(":
            inner = self.conditional(live)
            while self._take(","):
                inner = self.conditional(live)
            self._expect(")")
            return inner
        if token in ("+", "-", "~", "!"):
            value, unsigned = self._operand(live)
            if token == "!":
                return int(not value), False
            return _wrap({"+": value, "-": -value, "~": ~value}[token], unsigned)
        if is_identifier(token):
            if self._take("("):
                raise BadCondition(f"`{token}` is not a macro that takes arguments")
            return int(token == "true"), False
        if integer := parse_integer(token):
            return _wrap(integer[0], "u" in integer[1] or integer[0] >> 63 != 0)
        if len(token) > 2 and token[-1] == "'":
            return parse_character(token) or 0, False
        raise BadCondition(f"expected an integer, not `{token}`")
