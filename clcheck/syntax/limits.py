"""Bounds that keep a runaway input from taking the machine. Real kernels stay far below them."""

from clcheck.errors import ClcheckError
from clcheck.findings import Span

INCLUDE_DEPTH = 200
INCLUDES = 100_000  # in one program
MACRO_DEPTH = 1_000
TOKENS_OF_ONE_MACRO_USE = 2_000_000
TOKENS_FROM_MACROS = 20_000_000  # in one program
REPEATED_VALUES = 1_000_000  # from ranges such as `[0 ... 9] = 1`, in one initial value
NESTING = 200_000  # entries on the parser's stack; an `else if` takes six
LOOP_DEPTH = 1_000  # loops and switches inside one another, each of which takes C stack
RECURSION = 2_000_000  # Python frames, enough for the deepest tree that the others allow


class LimitExceeded(ClcheckError):
    def __init__(self, message: str, span: Span | None = None) -> None:
        super().__init__(message)
        self.span = span
