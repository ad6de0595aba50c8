"""Parses one declaration of a host header: C with pycparser, and C++ with tree-sitter."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from clcheck.host.c.parsers import parse_c, parse_cpp
from clcheck.host.structs import cplusplus


def parse(words: Sequence[str], typedefs: Sequence[str] | None) -> list[Any]:
    """pycparser's nodes, with the first word on line 2. `typedefs` is None for C++."""
    return _parse("\n".join(words), None if typedefs is None else tuple(typedefs))


@lru_cache(maxsize=4096)  # most declarations are spelt alike for each ABI
def _parse(text: str, typedefs: tuple[str, ...] | None) -> list[Any]:
    if typedefs is not None and (nodes := parse_c(text, typedefs)) is not None:
        return nodes
    # C comes here too if it has a type that pycparser was not told of, as in `FILE *log`.
    # To tree-sitter, the `()` of `operator()` is one token.
    text = text.replace("operator\n(\n)", "operator\n()\n").replace(
        "operator\n[\n]", "operator\n[]\n"
    )
    return list(cplusplus.declarations(parse_cpp("\n" + text).root_node))
