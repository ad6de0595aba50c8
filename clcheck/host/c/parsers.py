"""The two parsers of host code: pycparser for C, and tree-sitter for C++.

Each is loaded when it is first needed.
"""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tree_sitter import Parser, Tree


def parse_c(text: str, type_names: Iterable[str] = ()) -> list[Any] | None:
    """The top-level nodes of preprocessed C, or None if it is not C.

    C cannot be parsed without knowing which names are types. The text starts on line 2.
    """
    from pycparser.c_parser import ParseError

    typedefs = [f"typedef int {name};" for name in type_names]
    try:
        tree = _c_parser().parse("".join(typedefs) + "\n" + text)
    # pycparser has assertions and unchecked lookups where a declaration is malformed.
    except (ParseError, AssertionError, AttributeError, IndexError, ValueError):
        return None
    return list(tree.ext[len(typedefs) :])


def parse_cpp(text: str) -> "Tree":
    """Never fails: what is not C++ becomes an ERROR node. A byte offset is an index into `text`."""
    return _cpp_parser().parse(text.encode("ascii", "replace"))


@cache
def _c_parser() -> Any:
    from pycparser.c_parser import CParser

    return CParser()


@cache
def _cpp_parser() -> "Parser":
    import tree_sitter_cpp
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_cpp.language()))
