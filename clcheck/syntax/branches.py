"""Where a chunk lies among its file's `#if`s, whether or not the preprocessor reached it."""

from functools import lru_cache
from typing import NamedTuple

from clcheck.syntax.source import Chunk, SourceFile


class Condition(NamedTuple):
    """An `#if`, `#elif` or `#else`, and whether its branch has to be taken."""

    chunk: Chunk
    taken: bool


def conditions_around(chunk: Chunk) -> tuple[Condition, ...]:
    """What must hold for a chunk to be read, in the order in which it is tested."""
    return _conditions(chunk.file)[chunk]


@lru_cache(maxsize=256)
def _conditions(file: SourceFile) -> dict[Chunk, tuple[Condition, ...]]:
    found: dict[Chunk, tuple[Condition, ...]] = {}
    current: tuple[Condition, ...] = ()
    outer = []
    for chunk in file.chunks:
        found[chunk] = current
        directive = chunk.directive or ""
        if directive in ("if", "ifdef", "ifndef"):
            outer.append(current)
            current = (*current, Condition(chunk, True))
        elif outer and directive in ("elif", "elifdef", "elifndef", "else"):
            current = (*current[:-1], current[-1]._replace(taken=False), Condition(chunk, True))
        elif outer and directive == "endif":
            current = outer.pop()
    return found


@lru_cache(maxsize=256)
def defines_in(file: SourceFile) -> dict[str, list[Chunk]]:
    """The `#define`s of all branches, by name."""
    found: dict[str, list[Chunk]] = {}
    for chunk in file.chunks:
        for name in chunk.tokens()[:1] if chunk.directive == "define" else ():
            found.setdefault(name, []).append(chunk)
    return found


@lru_cache(maxsize=256)
def open_choices(file: SourceFile) -> list[list[Chunk]]:
    """The chains of `#if` and `#elif` that have code in several branches, and no `#else`.

    Each is given as the first text of those branches.
    """
    chains: dict[Chunk, dict[Chunk, Chunk]] = {}
    closed = set()
    for chunk, conditions in _conditions(file).items():
        if conditions:
            opening = next(
                c for c, _ in reversed(conditions) if (c.directive or "").startswith("if")
            )
            if chunk.directive == "else":
                closed.add(opening)
            elif not chunk.directive:
                chains.setdefault(opening, {}).setdefault(conditions[-1].chunk, chunk)
    open_chains = (texts for opening, texts in chains.items() if opening not in closed)
    return [list(texts.values()) for texts in open_chains if len(texts) > 1]
