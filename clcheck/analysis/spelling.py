"""The tokens around a node, for what the tree does not keep."""

from collections.abc import Iterator
from functools import lru_cache

from clcheck.syntax.problems import Located
from clcheck.syntax.source import SourceFile
from clcheck.syntax.stream import Stream


def tokens_from(stream: Stream, position: int) -> Iterator[tuple[str, int]]:
    """Each token from this one on, with its position; a directive breaks the run of positions."""
    first, index = stream.order(position)
    for number in range(first, len(stream.runs)):
        run = stream.runs[number]
        for at in range(index, len(run.tokens)):
            yield run.tokens[at], run.base + at
        index = 0


def token_before(stream: Stream, position: int) -> str | None:
    """None if a directive stands between the two."""
    return stream.token(position - 1) if stream.order(position)[1] else None


def inside_parentheses(stream: Stream, node: Located) -> int:
    """The position of a node's first token that is not `(`."""
    position = node.start
    while position < node.end and stream.token(position) == "(":
        position += 1
    return position


@lru_cache(maxsize=16)
def lines_of(file: SourceFile) -> list[str]:
    return file.text.split("\n")
