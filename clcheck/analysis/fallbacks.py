"""The branches that a program keeps for devices without an extension or a feature.

A target's optional macros are defined while a program is read, so these branches are skipped and
have no tree. Only their tokens can be looked at.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from clcheck.analysis.switches import is_include_guard
from clcheck.syntax.source import Chunk, SourceFile
from clcheck.syntax.stream import Stream


class Fallback(NamedTuple):
    chunk: Chunk
    absent: set[str]  # the macros that are known to be undefined there
    present: set[str]


_Test = tuple[str, bool]  # a macro, and whether it is defined; "" for a condition that is not plain


def fallbacks(stream: Stream, file: SourceFile, macros: frozenset[str]) -> Iterator[Fallback]:
    """The text that nothing but plain tests of these macros leads to, if one of them is missing."""
    open_conditions: list[list[_Test]] = []  # each one's earlier branches negated, then its own
    for chunk in file.chunks:
        if chunk.directive in ("if", "ifdef", "ifndef"):
            open_conditions.append([_test(chunk)])
        elif chunk.directive in ("elif", "else") and open_conditions:
            branches = open_conditions[-1]
            branches[-1] = branches[-1][0], not branches[-1][1]
            branches += [_test(chunk)] if chunk.directive == "elif" else []
        elif chunk.directive == "endif" and open_conditions:
            open_conditions.pop()
        elif chunk.directive is None:
            tests = [test for branches in open_conditions for test in branches]
            absent = {name for name, defined in tests if not defined} & macros
            others = {name for name, _ in tests} - macros
            if absent and all(is_include_guard(stream, name) for name in others):
                yield Fallback(chunk, absent, {name for name, defined in tests if defined})


def _test(chunk: Chunk) -> _Test:
    plain = re.fullmatch(r"\s*(!?)\s*(?:defined\b)?[\s(]*(\w+)[\s)]*", chunk.text)
    return (plain[2], not plain[1] and chunk.directive != "ifndef") if plain else ("", True)
