"""A finding before it is placed: it points at tokens, which are cheap, not at lines and columns."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol

from clcheck.findings import Fix, Picture, Span


class Located(Protocol):
    """Anything with a first and a last token: a node, a field, or `Tokens`."""

    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int: ...


class Tokens(NamedTuple):
    start: int
    end: int


Where = Located | Span | int  # an int is one token's position


class Problem(NamedTuple):
    where: Where
    message: str  # the cause, in lower case, with code in backticks
    help: str = ""  # the remedy
    notes: Sequence[tuple[Where, str]] = ()
    fix: Fix | None = None
    severity: str | None = None  # if not the one on the rule's page
    picture: Picture | None = None
    cause: Hashable = None  # a rule's problems with one cause, in one function, are one finding
