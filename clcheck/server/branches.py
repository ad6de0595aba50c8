"""The branches of a file's conditionals, and the outcomes that lead into each."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from clcheck.findings import Span
from clcheck.syntax.source import Chunk
from clcheck.syntax.tokens import is_identifier

# Outcomes that are imposed on conditions. A condition goes by its text, so that a declaration under
# one `#ifdef A` comes and goes together with its uses under another.
Condition = str | Span
Forced = frozenset[tuple[Condition, bool]]
AS_WRITTEN: Forced = frozenset()

_OPENING = ("if", "ifdef", "ifndef")
_CONTINUING = ("elif", "elifdef", "elifndef", "else")
TESTS = (*_OPENING, *_CONTINUING[:-1])


@dataclass(eq=False)
class Branch:
    opening: Chunk  # its `#if`, `#elif` or `#else`
    outer: "Branch | None"
    earlier: "Branch | None"  # of the same conditional
    closing: Chunk | None = None
    is_guard: bool = False  # `#ifndef X` and then `#define X`

    @cached_property
    def test(self) -> tuple[Condition, bool] | None:
        """The outcome that makes its own test true; None for `#else`."""
        directive = self.opening.directive or ""
        if directive == "else":
            return None
        words = self.opening.tokens()
        if directive.endswith("def"):
            return " ".join(["defined", *words[:1]]), not directive.endswith("ndef")
        match [word for word in words if word not in "()"]:
            case ["defined", name]:
                return f"defined {name}", True
            case ["!", "defined", name]:
                return f"defined {name}", False
        # A constant test is keyed by its place, since two `#if 0`s are unrelated.
        return " ".join(words) if any(map(is_identifier, words)) else self.opening.span(), True

    @cached_property
    def lines(self) -> range:
        """Those between its two directives."""
        end = self.closing.span().line if self.closing else sys.maxsize
        return range(self.opening.span().end_line + 1, end)

    def around(self) -> "Iterator[Branch]":
        """This branch, and those that it lies in."""
        branch: Branch | None = self
        while branch:
            yield branch
            branch = branch.outer

    def turned_on(self) -> Forced:
        """What makes its conditional choose it."""
        outcomes = {self.test} if self.test else set()
        earlier = self.earlier
        while earlier:
            outcomes |= earlier.turned_off()
            earlier = earlier.earlier
        return frozenset(outcomes)

    def turned_off(self) -> Forced:
        if self.test:
            return frozenset([(self.test[0], not self.test[1])])
        return self.earlier.turned_on() if self.earlier else AS_WRITTEN


def find_branches(chunks: list[Chunk]) -> tuple[list[Branch], list[Branch | None]]:
    """All of a file's, and the innermost one around each of its chunks."""
    branches: list[Branch] = []
    around: list[Branch | None] = []
    current: Branch | None = None
    for chunk in chunks:
        ended = None
        if current and chunk.directive in (*_CONTINUING, "endif"):
            ended, current.closing, current = current, chunk, current.outer
        around.append(current)
        if chunk.directive in _OPENING or (ended and chunk.directive in _CONTINUING):
            current = Branch(chunk, current, ended)
            branches.append(current)
        elif current and chunk.directive == "define" and not current.earlier:
            current.is_guard |= current.test == (f"defined {''.join(chunk.tokens()[:1])}", False)
    return branches, around


def combined(forced: Forced, over: Forced) -> Forced:
    return frozenset((dict(forced) | dict(over)).items())
