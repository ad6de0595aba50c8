"""Notes what each name stands for while the front end reads it.

The typed tree has no node for a name in a declarator, a tag, a designator or an expression with an
error. These actions are the front end's own, and also file each name in its definition's index.
"""

from collections import defaultdict
from typing import Any, NamedTuple

from clcheck.semantics import builtins
from clcheck.semantics import types as t
from clcheck.semantics.actions import Actions
from clcheck.semantics.declarations import Declaring
from clcheck.semantics.declarators import Declarator
from clcheck.semantics.expressions import TypeName
from clcheck.semantics.specifiers import WholeType
from clcheck.semantics.statements import Opened
from clcheck.semantics.tags import Keyword
from clcheck.semantics.tree import (
    Block,
    Call,
    Definition,
    Expr,
    Node,
    Prototype,
    Specifiers,
    Symbol,
    Variable,
)
from clcheck.syntax.parser import Tok
from clcheck.syntax.tokens import is_identifier

# C's four name spaces, and the preprocessor's two.
ORDINARY, TAG, MEMBER, LABEL = "ordinary", "tag", "member", "label"
MACRO, MACRO_PARAMETER = "macro", "macro parameter"
BUILT_IN = "built in"
USES, DECLARES, DEFINES = range(3)


class Mention(NamedTuple):
    name: str
    position: int
    space: str
    meaning: Any  # a Symbol, a Field, a Label or a tagged type; None if nothing declares it
    home: int = 0  # the position of its declaration; 0 at program scope, which may have several
    role: int = USES


def mentions_in(definition: Definition) -> dict[str, list[Mention]]:
    """By name."""
    if Mention not in definition.facts:
        by_name = definition.facts[Mention] = defaultdict(list)
        for mention in definition.find(Mention):
            by_name[mention.name].append(mention)
    found: dict[str, list[Mention]] = definition.facts[Mention]
    return found


class NotingActions(Actions):
    def _note(self, token: Tok, space: str, meaning: Any, home: int = 0, role: int = USES) -> None:
        self.index[Mention].append(Mention(*token, space, meaning, home, role))

    def _is_local(self, key: str) -> bool:
        return any(key in scope for scope in self.scopes[1:])

    def _note_symbol(self, token: Tok, symbol: Symbol | None, role: int = USES) -> None:
        if symbol is None:
            self._note(token, BUILT_IN if self.in_attribute else ORDINARY, None)
        elif not symbol.start:
            self._note(token, BUILT_IN, symbol)
        else:
            is_local = self._is_local(token[0]) and not _has_linkage(symbol)
            self._note(token, ORDINARY, symbol, symbol.start * is_local, role)

    def _note_member(self, token: Tok, owner: t.Type) -> t.Type:
        """Returns the member's type."""
        if isinstance(owner, t.Struct) and token[0] in owner.members:
            field = owner.way_to(token[0])[-1]
            self._note(token, MEMBER, field, field.start)
            return field.type
        self._note(token, BUILT_IN if isinstance(owner, t.Vector) else MEMBER, None)
        return t.UNKNOWN

    def _note_path(self, owner: t.Type, path: list[Any]) -> None:
        """Of a designator or an `offsetof`, such as `.a[2].b`."""
        for step in path:
            if type(step) is tuple:
                owner = self._note_member(step, owner)
            else:
                owner = owner.element if isinstance(owner, t.Array) else t.UNKNOWN

    # Uses

    def name(self, token: Tok) -> Expr:
        self._note_symbol(token, self.names.get(token[0]))
        return super().name(token)

    def typedef_name(self, token: Tok) -> WholeType:
        self._note_symbol(token, self.names.get(token[0]))
        return super().typedef_name(token)

    def call(self, name: Tok, opening: Tok, arguments: list[Expr], closing: Tok) -> Expr:
        node = super().call(name, opening, arguments, closing)
        callee = node.callee if isinstance(node, Call) else self.names.get(name[0])
        if callee is None and builtins.is_builtin(name[0], self.dialect):
            self._note(name, BUILT_IN, None)
        else:
            self._note_symbol(name, callee)
        return node

    def member(self, base: Expr, dot: Tok, name: Tok) -> Expr:
        self._note_member(name, base.type)
        return super().member(base, dot, name)

    def _designate(self, kind: t.Type, designators: list[Any]) -> Any:
        self._note_path(kind, designators)
        return super()._designate(kind, designators)

    def offset_of(
        self, word: Tok, opening: Tok, name: TypeName, comma: Tok, path: list[Any], closing: Tok
    ) -> Expr:
        self._note_path(name.type, path)
        return super().offset_of(word, opening, name, comma, path, closing)

    def open_attribute(self, name: Tok, opening: Tok) -> Tok:
        self._note(name, BUILT_IN, None)
        return super().open_attribute(name, opening)

    def _check_unroll_count(self, words: list[str], position: int) -> None:
        for word in filter(is_identifier, words):
            self._note_symbol((word, position), self.names.get(word))
        super()._check_unroll_count(words, position)

    def _close_body(self, opened: Opened, statements: list[Node], closing: Tok) -> Block:
        for goto in self.body.gotos:
            label = self.body.labels.get(goto.label)
            token = self.stream.between(goto.start, goto.end)[1]
            self._note(token, LABEL, label, label.start if label else 0)
        return super()._close_body(opened, statements, closing)

    # Declarations

    def _tag(self, keyword: Keyword, name: Tok | None, *, defining: bool) -> Any:
        kind = super()._tag(keyword, name, defining=defining)
        if name:
            home = kind.start * self._is_local(f"tag {name[0]}")
            self._note(name, TAG, kind, home, DEFINES if defining else USES)
        return kind

    def declare_next(
        self, declaring: Declaring, comma: Tok | None, declarator: Declarator
    ) -> Declaring:
        symbol = super().declare_next(declaring, comma, declarator).symbols[-1]
        role = DECLARES if _has_linkage(symbol) else DEFINES
        self._note_symbol((symbol.name, symbol.start), symbol, role)
        return declaring

    def open_function(self, specifiers: Specifiers, declarator: Declarator, opening: Tok) -> Opened:
        opened = super().open_function(specifiers, declarator, opening)
        self._note((declarator.name, declarator.start), ORDINARY, self.function, 0, DEFINES)
        return opened

    def parameter(self, specifiers: Specifiers, declarator: Declarator | None = None) -> Variable:
        variable = super().parameter(specifiers, declarator)
        self._note((variable.name, variable.start), ORDINARY, variable, variable.start, DEFINES)
        return variable

    def enumerator(self, name: Tok, sign: Tok | None = None, given: Expr | None = None) -> None:
        super().enumerator(name, sign, given)
        self._note_symbol(name, self.names[name[0]], DEFINES)

    def _field(self, specifiers: Specifiers, declarator: Declarator) -> t.Field:
        field = super()._field(specifiers, declarator)
        self._note((declarator.name, field.start), MEMBER, field, field.start, DEFINES)
        return field

    def label(self, name: Tok, colon: Tok) -> Any:
        node = super().label(name, colon)
        self._note(name, LABEL, node, node.start, DEFINES)
        return node


def _has_linkage(symbol: Symbol) -> bool:
    """Whether a declaration only announces what is defined at program scope."""
    if isinstance(symbol, Variable):
        return "extern" in symbol.specifiers.words
    return isinstance(symbol, Prototype)
