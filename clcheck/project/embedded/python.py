"""The strings that a Python file builds, found by reading it. It is never run."""

import ast
import re
import warnings
from collections import ChainMap

from clcheck.project.embedded.templates import settle
from clcheck.project.embedded.text import Candidate, Lines, Text, hole, join, unescape, verbatim

MAX_LENGTH = 1 << 22  # of one string: `a = a + a` doubles it on every line

_LITERAL = (
    r"#.*|(\b[A-Za-z]{1,2})?"
    r"""('''|\"\"\"|'|")((?:\\(?s:.)|(?!\2)(?s:.))*+)\2"""
)
_KEEPING = ("strip", "lstrip", "rstrip", "encode", "decode", "dedent", "cleandoc", "str")
_FILLING = {"format": "{", "format_map": "{", "substitute": "$", "safe_substitute": "$"}


class _Value:
    """A string. It is used up when it becomes part of another."""

    def __init__(self, *parts: "Text | _Value") -> None:
        self.parts = parts  # joined only at the end, or each `+=` would copy all that came before
        self.length: int = sum(len(p.value) if isinstance(p, Text) else p.length for p in parts)
        self.styles: frozenset[str] = frozenset()
        self.replaced: tuple[str, ...] = ()
        self.used_up = False

    def candidate(self) -> Candidate:
        texts, waiting = [], list(reversed(self.parts))
        while waiting:
            part = waiting.pop()
            if isinstance(part, Text):
                texts.append(part)
            elif part.length:
                waiting += reversed(part.parts)
        return Candidate(join(texts), self.styles, self.replaced)


Names = ChainMap[str, _Value | None]  # None for a name whose value is not known


def python_strings(host: str) -> list[Candidate]:
    """Each string as the file last leaves it. Raises SyntaxError if the file is not Python."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(re.sub("[\udc80-\udcff]", "?", host))
    reader = _Reader(host)
    reader.scope(tree.body, ChainMap())
    return [value.candidate() for value in reader.values if not value.used_up]


class _Reader:
    def __init__(self, host: str) -> None:
        self.host = host
        self.starts = [*Lines(host).starts, len(host)]
        self.values: list[_Value] = []
        self._functions: list[ast.FunctionDef | ast.AsyncFunctionDef] = []

    def scope(self, body: list[ast.stmt], names: Names) -> None:
        """Functions are read last, since they run after the names around them are set."""
        outer, self._functions = self._functions, []
        self._block(body, names)
        for function in list(self._functions):
            arguments = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
            self.scope(function.body, names.new_child(dict.fromkeys(arguments)))
        self._functions = outer

    def _block(self, body: list[ast.stmt], names: Names) -> None:
        for statement in body:
            match statement:
                case ast.Expr(ast.Constant()):
                    pass  # a docstring
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    self._functions.append(statement)
                case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                    self._assign(target, self._evaluate(value, names), names)
                case ast.AugAssign(target, operator, value):
                    combined = ast.copy_location(ast.BinOp(target, operator, value), statement)
                    self._assign(target, self._evaluate(combined, names), names)
                case _:
                    self._compound(statement, names)

    def _compound(self, node: ast.AST, names: Names) -> None:
        """Read the parts of any other node. What a branch or a loop leaves in a name is unknown."""
        certain = isinstance(node, ast.With | ast.ClassDef | ast.Try)
        changed: set[str] = set()
        for _, field in ast.iter_fields(node):
            children = field if isinstance(field, list) else [field]
            if children and isinstance(children[0], ast.stmt):
                inner = names if certain else names.new_child()
                self._block(children, inner)
                changed.update(() if certain else inner.maps[0])
                continue
            for child in children:
                if isinstance(child, ast.expr):
                    self._evaluate(child, names)
                elif isinstance(child, ast.AST):
                    self._compound(child, names)
        names.update(dict.fromkeys(changed))

    def _assign(self, target: ast.expr, value: _Value | None, names: Names) -> None:
        if name := _name(target):
            names[name] = value

    def _evaluate(self, node: ast.expr, names: Names) -> _Value | None:
        """The string that an expression gives, if it gives one. Strings within it are noted."""
        match node:
            case ast.Constant(str() | bytes()) | ast.JoinedStr():
                return self._new(self._literal(node))
            case ast.Name() | ast.Attribute() if (name := _name(node)) in names:
                return names[name]
            case ast.BinOp(op=ast.Add()):
                operands: list[ast.expr] = []
                while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
                    operands.append(node.right)
                    node = node.left
                return self._concatenate([node, *reversed(operands)], None, names)
            case ast.BinOp(left, ast.Mod(), right):
                self._evaluate(right, names)
                return self._amend(self._evaluate(left, names), style="%")
            case ast.Call():
                return self._call(node, names)
        self._compound(node, names)
        return None

    def _call(self, call: ast.Call, names: Names) -> _Value | None:
        receiver, name = None, call.func.id if isinstance(call.func, ast.Name) else ""
        if isinstance(call.func, ast.Attribute):
            receiver, name = self._evaluate(call.func.value, names), call.func.attr
        first = call.args[0] if call.args else None
        if receiver and name == "join" and isinstance(first, ast.List | ast.Tuple):
            return self._concatenate(first.elts, receiver, names)
        if receiver and name == "replace" and isinstance(first, ast.Constant):
            return self._amend(receiver, replaced=str(first.value))
        arguments = [self._evaluate(argument, names) for argument in call.args]
        for keyword in call.keywords:
            self._evaluate(keyword.value, names)
        if name in _FILLING:
            return self._amend(receiver, style=_FILLING[name])
        if name in _KEEPING or name in ("Template", "render"):
            return receiver or (arguments[0] if arguments else None)
        return None

    def _amend(self, value: _Value | None, style: str = "", replaced: str = "") -> _Value | None:
        """Note how a template is filled. However often that is done, it is checked once."""
        if value:
            value.styles |= set(style)
            value.replaced += (replaced,) * bool(replaced)
        return value

    def _concatenate(
        self, nodes: list[ast.expr], separator: _Value | None, names: Names
    ) -> _Value | None:
        values = [self._evaluate(node, names) for node in nodes]
        known = [value for value in values if value]
        if not known or sum(value.length for value in known) > MAX_LENGTH:
            return None
        texts: list[Text | _Value] = []
        for node, value in zip(nodes, values, strict=True):
            if value:
                filled = value.styles or value.replaced
                texts.append(settle(value.candidate()) if filled else value)
                value.used_up = True
            else:
                start, end = self._extent(node)
                texts.append(hole(self.host[start:end], start, end))
            if separator:
                texts.append(separator)
        return self._new(*texts)

    def _new(self, *parts: Text | _Value) -> _Value:
        self.values.append(_Value(*parts))
        return self.values[-1]

    def _literal(self, node: ast.expr) -> Text:
        """`ast` gives no place within a string, so its adjacent pieces are read again."""
        pieces = []
        for match in re.compile(_LITERAL).finditer(self.host, *self._extent(node)):
            if match[2]:
                prefix = (match[1] or "").lower()
                piece = verbatim(self.host, *match.span(3))
                if "r" not in prefix:
                    piece = unescape(piece, python=True)
                pieces.append(settle(Candidate(piece, frozenset("{"))) if "f" in prefix else piece)
        return join(pieces)

    def _extent(self, node: ast.expr) -> tuple[int, int]:
        start = self._offset(node.lineno, node.col_offset)
        return start, self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def _offset(self, line: int, column: int) -> int:
        """`ast` counts columns in bytes of UTF-8."""
        start = self.starts[line - 1]
        head = self.host[start : start + column]
        if head.isascii():
            return start + column
        return start + len(head.encode(errors="replace")[:column].decode(errors="ignore"))


def _name(node: ast.expr) -> str:
    """`source`, also for `self.source`, which a class attribute may have set."""
    match node:
        case ast.Name(name) | ast.Attribute(ast.Name("self" | "cls"), name):
            return name
    return ""
