"""Whether a type is the same under every `-D`, and in every program that includes the file.

`v.r` may become `v.x` only if `v` is a vector wherever that line is compiled. That is certain if
each declaration that leads to its type stands in the same file, under no `#if` that the use is not
under too, and if none of their words is a macro. The last is for `project/fix_safety.py` to tell,
which sees the branches and the programs that were not compiled.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from clcheck.checks.registry import Context
from clcheck.findings import Fix
from clcheck.semantics import types as t
from clcheck.semantics.tree import (
    AddressOf,
    Binary,
    Call,
    Cast,
    Conditional,
    Deref,
    Expr,
    Index,
    Member,
    Name,
    Node,
    Prototype,
    Swizzle,
    Typedef,
    Unary,
    Variable,
    VectorLiteral,
    as_written,
)
from clcheck.syntax.problems import Tokens

_NAMES_ITS_RESULT = ("read_image", "convert_", "as_", "vload")


def safe_while_types_hold(fix: Fix | None, nodes: Sequence[Node], ctx: Context) -> Fix | None:
    """A fix that is right for the types that some expressions or variables have now.

    It becomes unsafe if an `#if`, a macro or another file has a say in them.
    """
    if fix is None:
        return None
    words = {word for edit in fix.edits for word in re.findall(r"\w+", edit.text)}
    for node in nodes:
        found = _Trace(node.start, ctx).words_behind(node)
        if found is None:
            return fix._replace(safe=False)
        words |= found
    return fix._replace(not_macros=tuple(sorted(words.union(fix.not_macros))))


class _Trace:
    """From one use back through the declarations of its type."""

    def __init__(self, use: int, ctx: Context) -> None:
        self._use = use
        self._ctx = ctx
        self._stream = ctx.stream
        ctx.stream.questions += 1  # the answer is this program's alone

    def words_behind(self, node: Node) -> set[str] | None:
        words: set[str] = set()
        waiting: list[Node | t.Field] = [node]
        for part in waiting:
            step = self._step(part)
            if step is None:
                return None
            spelling, below = step
            waiting += below
            if spelling:
                text = self._stream.written(spelling)
                if text is None or not self._always_holds(spelling):
                    return None
                new = set(re.findall(r"\b[A-Za-z_]\w*", re.sub(r"\[[^][]*\]", "", text))) - words
                words |= new
                waiting += self._typedefs(new)
        return words

    def _step(self, node: Node | t.Field) -> tuple[Tokens | None, list[Node | t.Field]] | None:
        """The tokens of a node that decide its type, and the other nodes that do."""
        match node:
            case Cast(implicit=True) | Unary() | AddressOf():
                return None, [node.operand]
            case Cast():
                return Tokens(node.start, node.operand.start - 1), []
            case VectorLiteral():
                return Tokens(node.start, node.items[0].start - 1), []
            case Deref():
                return None, [node.pointer]
            case Index():
                return None, [node.base]
            case Swizzle():
                return Tokens(node.base.end + 1, node.end), [node.base]
            case Member():
                return Tokens(node.end, node.end), [node.base, node.field]
            case Binary(op=","):
                return None, [node.right]
            case Binary():
                return None, _deciding([node.left, node.right])
            case Conditional():
                return None, _deciding([node.then, node.otherwise])
            case Name():
                return Tokens(node.start, node.end), [node.symbol]
            case Call(callee=Prototype(overloads=()) as callee):
                return Tokens(node.start, node.start), [callee]
            case Call(callee=None):
                named = node.name.startswith(_NAMES_ITS_RESULT)
                return Tokens(node.start, node.start), [] if named else _deciding(node.arguments)
            case t.Field(name=None):
                return None, []
            case t.Field():
                return self._declaration(node.type_start, node.end)
            case Variable() | Typedef() | Prototype() if node.specifiers:
                start = node.specifiers.start
                while start in node.specifiers.words.values():  # `GLOBAL` and the like are harmless
                    start += 1
                return None if self._may_be_hidden(node) else self._declaration(start, node.end)
        return None

    def _declaration(self, start: int, name: int) -> tuple[Tokens, list[Node | t.Field]] | None:
        """With the token after the name, so as to take in a macro that is empty for now."""
        ended = self._stream.token(name + 1) in (",", ";", ")", "=", "[", "(")
        return (Tokens(start, name + 1), []) if ended else None

    def _typedefs(self, words: set[str]) -> list[Typedef]:
        symbols = [*map(self._ctx.unit.names.get, words), *self._ctx.definition.find(Typedef)]
        return [it for it in symbols if type(it) is Typedef and it.specifiers and it.name in words]

    def _always_holds(self, where: Tokens) -> bool:
        """Whether some tokens are compiled whenever the use is."""
        own, use = (self._stream.order(position)[0] for position in (where.start, self._use))
        guard, wanted = self._stream.run_guards[use], self._stream.run_guards[own]
        while guard and guard is not wanted:
            guard = guard.outer
        runs = self._stream.runs
        return guard is wanted and runs[own].chunk.file is runs[use].chunk.file

    def _may_be_hidden(self, symbol: Variable | Typedef | Prototype) -> bool:
        """Whether a branch that is left out declares the name again before the use."""
        own, use = (self._stream.order(position)[0] for position in (symbol.end, self._use))
        runs = self._stream.runs[own : use + 1]
        again = re.compile(rf"\b(?!return|else)\w+[\s*]+{re.escape(symbol.name)}\s*[=;,)\[]")
        return any(
            again.search(before.chunk.file.clean, before.chunk.end, after.chunk.start)
            for before, after in pairwise(runs)
        )


def _deciding(operands: list[Expr]) -> list[Node | t.Field]:
    """One vector or pointer among the operands is enough to make the result one too."""
    written = (it for it in map(as_written, operands) if not isinstance(it.type, t.Scalar))
    return [next(written, operands[0])] if operands else []
