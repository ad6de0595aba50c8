"""Reads one simple C declaration or constant expression of the host's, with pycparser."""

import operator
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

from pycparser import c_ast, c_parser

from clcheck.host.structs.abis import Abi, basic_type, known_types, scalar
from clcheck.host.structs.outline import Item, flatten
from clcheck.host.structs.shapes import Open, Shape, array_of
from clcheck.syntax.literals import OPERATIONS

BASIC_WORDS = frozenset(
    {"void", "char", "short", "int", "long", "float", "double", "signed", "unsigned"}
    | {"_Bool", "__int128"}
)

_UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "!": operator.not_,
}


class Names:
    """The types and the constants declared so far. A string stands for why one is not known."""

    def __init__(self, abi: Abi) -> None:
        self.abi = abi
        self.types: dict[str, Shape | str] = dict(known_types(abi))  # also "struct tag"
        self.constants: dict[str, int | None] = {"true": 1, "false": 0}

    def declared_type(self, specifiers: Sequence[Item], declarator: Sequence[Item]) -> Shape:
        """The type that a declarator gives its name, which must be spelt `_`."""
        unknown = [item.text for item in specifiers if item.text not in BASIC_WORDS]
        if len(specifiers) == len(unknown) == len(declarator) == 1:
            return self.type(unknown[0])  # the commonest member needs no parser
        return self._shape(self._parse("", [*specifiers, *declarator], unknown).type)

    def value(self, expression: Sequence[Item]) -> int:
        if len(expression) == 1 and expression[0].text.isdecimal():
            return _integer(expression[0].text)
        try:
            return self._evaluate(self._parse("int _ =", expression, []).init)
        except (ZeroDivisionError, ValueError) as error:
            raise Open(f"`{_spelt(expression)}` is not an integer constant") from error

    def _parse(self, start: str, items: Sequence[Item], types: list[str]) -> Any:
        words = [text for text, _ in flatten(items)]
        names = dict.fromkeys(word for word in words if word in types or word in self.types)
        typedefs = "".join(f"typedef int {name};" for name in names)
        tree = _parse(f"{typedefs} {start} {' '.join(words)};")
        if tree is None:
            raise Open(f"`{_spelt(items)}` is not plain C")
        return tree

    def _shape(self, node: Any) -> Shape:
        if isinstance(node, c_ast.PtrDecl):
            return scalar(self.abi, "pointer", "pointer", self.abi.pointer)
        if isinstance(node, c_ast.ArrayDecl):
            try:
                length = self._evaluate(node.dim) if node.dim else 0
            except (ZeroDivisionError, ValueError) as error:
                raise Open("an array's length is not an integer constant") from error
            if length < 0:
                raise Open("an array's length is negative")
            return array_of(self._shape(node.type), length)
        if isinstance(node, c_ast.TypeDecl | c_ast.Typename):
            return self._shape(node.type)
        if isinstance(node, c_ast.IdentifierType):
            if "void" not in node.names and BASIC_WORDS.issuperset(node.names):
                return basic_type(self.abi, node.names)
            return self.type(" ".join(node.names))
        if isinstance(node, c_ast.Struct | c_ast.Union | c_ast.Enum):
            return self.type(f"{type(node).__name__.lower()} {node.name}")
        raise Open("it is a function type")

    def type(self, name: str) -> Shape:
        shape = self.types.get(name, f"the type `{name}` is not declared")
        if isinstance(shape, str):
            raise Open(shape)
        return shape

    def _evaluate(self, node: Any) -> int:
        if isinstance(node, c_ast.Constant):
            return _integer(node.value)
        if isinstance(node, c_ast.ID):
            value = self.constants.get(node.name)
            if value is None:
                raise Open(f"the value of `{node.name}` is not known")
            return value
        if isinstance(node, c_ast.UnaryOp) and node.op in ("sizeof", "_Alignof"):
            shape = self._shape(node.expr)
            return shape.size if node.op == "sizeof" else shape.alignment
        if isinstance(node, c_ast.UnaryOp) and node.op in _UNARY:
            value = int(_UNARY[node.op](self._evaluate(node.expr)))
            unsigned = isinstance(node.expr, c_ast.Constant) and node.expr.type == "unsigned int"
            return value & 0xFFFFFFFF if unsigned else value
        if isinstance(node, c_ast.BinaryOp):
            left, right = self._evaluate(node.left), self._evaluate(node.right)
            return int(OPERATIONS[node.op](left, right % 64 if node.op in ("<<", ">>") else right))
        if isinstance(node, c_ast.TernaryOp):
            return self._evaluate(node.iftrue if self._evaluate(node.cond) else node.iffalse)
        if isinstance(node, c_ast.Cast):
            shape = self._shape(node.to_type)
            value = self._evaluate(node.expr) % (1 << 8 * min(shape.size, 16))
            negative = shape.kind == "int" and value >> 8 * shape.size - 1
            return value - (1 << 8 * shape.size) if negative else value
        raise ValueError


def _integer(text: str) -> int:
    if text.startswith("'"):
        letter = text[1:-1].encode().decode("unicode_escape")
        return int.from_bytes(letter.encode("latin-1"))
    digits = text.rstrip("uUlL")
    return int(digits, 8 if digits.isdecimal() and digits.startswith("0") else 0)


def _spelt(items: Sequence[Item]) -> str:
    text = " ".join(text for text, _ in flatten(items))
    return text if len(text) <= 60 else text[:57] + "..."


@cache
def _parser() -> Any:
    return c_parser.CParser()


@lru_cache(maxsize=4096)
def _parse(text: str) -> Any:
    """The last declaration of the text. Most members are spelt alike, and alike for each ABI."""
    try:
        return _parser().parse(text).ext[-1]
    except c_parser.ParseError:
        return None
