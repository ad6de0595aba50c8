"""Statements, and the bodies of functions and blocks."""

from itertools import pairwise
from typing import Any

from msgspec import Struct, field

from clcheck.semantics import types as t
from clcheck.semantics.conversions import promoted
from clcheck.semantics.declarations import Declarations
from clcheck.semantics.declarators import Declarator, Derivation
from clcheck.semantics.expressions import TypeName
from clcheck.semantics.specifiers import SpecifierList
from clcheck.semantics.tree import (
    Asm,
    Block,
    BlockLiteral,
    Break,
    Call,
    Case,
    Continue,
    Declaration,
    Expr,
    Function,
    Global,
    Goto,
    If,
    Label,
    Loop,
    Node,
    Prototype,
    Return,
    Specifiers,
    StatementExpr,
    Switch,
    Unparsed,
    Variable,
)
from clcheck.syntax.parser import Tok
from clcheck.syntax.tokens import is_identifier


class Opened(Struct, eq=False):
    """A block, a loop, a switch or a function whose body is being read."""

    start: int
    depth: int  # of scopes, to close to
    node: Any = None  # the Loop or the Switch; a block literal's parameters
    outer: "Body | None" = None


class Body(Struct, eq=False):
    """What belongs to one function or block literal."""

    result: t.Type | None  # None until a block's first `return` says
    around: list[Loop | Switch] = field(default_factory=list)
    labels: dict[str, Label] = field(default_factory=dict)
    gotos: list[Goto] = field(default_factory=list)


class Statements(Declarations):
    body = Body(t.UNKNOWN)
    unroll: str | None = None  # from a pragma, for the next loop

    def _noted(self, node: Any) -> Any:
        self.index[type(node)].append(node)
        return node

    # Definitions

    def global_declaration(self, declaration: Declaration) -> None:
        about = self.index, self.broken, self.pragmas.extensions
        self.definitions.append(Global(declaration.start, declaration.end, *about, {}, declaration))
        self.begin_definition()

    def open_function(self, specifiers: Specifiers, declarator: Declarator, opening: Tok) -> Opened:
        self.check_storage(specifiers)
        kind, _ = self.derive(specifiers, declarator)
        if not isinstance(kind, t.Signature) or "typedef" in specifiers.words:
            self.syntax_error(opening[1], "expected `;` or `=` before `{`")
            kind = t.signature(t.UNKNOWN, (), False)
        function = self.function = self.prototype(specifiers, declarator, kind)
        self.define(function, function.key)
        self.check_complete(kind.result, function, "a function's result")
        return self._open_body(opening, kind.result, function.parameters)

    def _open_body(self, opening: Tok, result: t.Type | None, parameters: list[Variable]) -> Opened:
        opened = Opened(opening[1], self.open_scope(), parameters, self.body)
        self.body = Body(result)
        for parameter in parameters:
            self.check_complete(parameter.type, parameter, "a parameter")
            if parameter.name:
                self.bind(parameter.name, parameter)
        return opened

    def _close_body(self, opened: Opened, statements: list[Node], closing: Tok) -> Block:
        for goto in self.body.gotos:
            if goto.label not in self.body.labels and not self.garbled:
                hint = self.did_you_mean(goto.label, self.body.labels)
                self.error("undeclared-name", goto, f"there is no label `{goto.label}`", hint)
        self.body = opened.outer or self.body
        return self.block(opened, statements, closing)

    def function_definition(self, opened: Opened, statements: list[Node], closing: Tok) -> None:
        body, prototype = self._close_body(opened, statements, closing), self.function
        assert prototype
        about = self.index, self.broken, self.pragmas.extensions
        node = Function(prototype.specifiers.start, closing[1], *about, {}, prototype, body)
        for call in self.index.get(Call, ()):
            if type(call.callee) is Prototype:
                node.callees.setdefault(call.callee.key, call)
        self.definitions.append(node)
        self.function = None
        self.begin_definition()

    def open_block_literal(self, caret: Tok, *rest: Any) -> Opened:
        self.needs_version(caret[1], "a block", 200)
        head, result, parameters = rest[0], None, list[Variable]()
        if isinstance(head, Derivation):
            parameters = head.parameters
        elif isinstance(head, TypeName):
            result = head.type
            if isinstance(result, t.Signature):
                parameters, result = self.last_parameters, result.result
        opened = self._open_body(rest[-1], result, parameters)
        opened.start = caret[1]
        return opened

    def block_literal(self, opened: Opened, statements: list[Node], closing: Tok) -> Expr:
        given = tuple(parameter.type for parameter in opened.node)
        kind = t.block_pointer(t.signature(self.body.result or t.VOID, given, False))
        body = self._close_body(opened, statements, closing)
        node: Expr = self._noted(
            BlockLiteral(body.start, body.end, kind, None, 0, opened.node, body)
        )
        return node

    def syntax_error(self, position: int, message: str) -> None:
        """After a macro that is not defined, anything may be right, so nothing is said."""
        self.garbled, self.broken, self.last_cause = True, True, message
        if not self.has_unknown_macro:
            self.error("syntax-error", position, message)

    def dropped(self, value: object) -> None:
        """Undo what a value had opened, when recovery from a syntax error gives it up."""
        self.garbled = self.broken = True
        self.in_attribute = False
        if isinstance(value, Opened):
            self.close_scopes(value.depth)
            if value.outer:
                self.body = value.outer
            elif value.node in self.body.around:
                self.body.around.remove(value.node)

    def skipped(self, tokens: list[Tok], cause: str) -> Unparsed:
        """The value of an UNPARSED or an UNPARSED_HEAD."""
        words = dict.fromkeys(text for text, _ in tokens if is_identifier(text))
        variables = [it for it in map(self.names.get, words) if type(it) is Variable]
        self.garbled = self.broken = True
        node = Unparsed(tokens[0][1], tokens[-1][1], cause, variables, frozenset(words), [])
        self.index[Unparsed].append(node)
        return node

    def lost_item(self, tokens: list[Tok]) -> None:
        """A kernel must not vanish in silence because an unknown name hid its syntax error."""
        at = next((at for text, at in tokens if text in ("kernel", "__kernel")), None)
        if at is not None and self.has_unknown_macro:
            message = f"this kernel was not checked, as its head cannot be read: {self.last_cause}"
            self.warning("unchecked-kernel", at, message, "give the host's macros their values")

    def unparsed_with_bodies(self, head: Unparsed, *rest: Any) -> Unparsed:
        head.bodies, head.end = list(rest[::2]), rest[-1].end
        return head

    # Blocks

    def open_block(self, token: Tok) -> Opened:
        return Opened(token[1], self.open_scope())

    def no_block_items(self) -> list[Node]:
        return []

    def add_block_item(self, statements: list[Node], statement: Node) -> list[Node]:
        statements.append(statement)
        return statements

    def block(self, opened: Opened, statements: list[Node], closing: Tok) -> Block:
        self.close_scopes(opened.depth)
        node: Block = self._noted(Block(opened.start, closing[1], statements))
        return node

    def statement_expression(self, opening: Tok, body: Block, closing: Tok) -> Expr:
        last = body.statements[-1] if body.statements else None
        kind: t.Type = t.VOID
        if isinstance(last, Expr):
            last = body.statements[-1] = self.rvalue(last)
            kind = last.type
        if self.function is None:
            self.error("not-constant", body, "a statement expression must be in a function")
        node: Expr = self._noted(StatementExpr(opening[1], closing[1], kind, None, 0, body))
        return node

    def expression_statement(self, expr: Expr, _: Tok) -> Node:
        return self.rvalue(expr) if type(expr.type) is t.Signature else expr

    def empty_statement(self, semicolon: Tok) -> Node:
        return Block(semicolon[1], semicolon[1], [])

    def attributed_empty_statement(self, draft: SpecifierList, semicolon: Tok) -> Node:
        return Block(draft.start, semicolon[1], [])

    def labelled(self, label: Node, statement: Node) -> Node:
        return Block(label.start, statement.end, [label, statement])

    def if_statement(self, word: Tok, _: Tok, test: Expr, __: Tok, then: Node, *rest: Any) -> Any:
        otherwise = rest[1] if rest else None
        return self._noted(
            If(word[1], (otherwise or then).end, self.condition(test), then, otherwise)
        )

    # Loops

    def _open_loop(
        self, kind: str, opened: Opened, init: Any, test: Expr | None, step: Expr | None
    ) -> Opened:
        start, test = opened.start, test and self.condition(test)
        opened.node = Loop(
            start, start, kind, init, test, step, Block(start, start, []), self.unroll
        )
        self.unroll = None
        self.body.around.append(opened.node)
        return opened

    def open_while(self, word: Tok, _: Tok, test: Expr, __: Tok) -> Opened:
        return self._open_loop("while", self.open_block(word), None, test, None)

    def open_do(self, word: Tok) -> Opened:
        return self._open_loop("do", self.open_block(word), None, None, None)

    def open_for(
        self, opened: Opened, _: Tok, init: Any, test: Any, __: Tok, step: Any, ___: Tok
    ) -> Opened:
        for symbol in init.symbols if type(init) is Declaration else ():
            if type(symbol) is not Variable:
                self.error("invalid-declaration", symbol, "a `for` can only declare variables")
        return self._open_loop("for", opened, init, test, step)

    def loop(self, opened: Opened, body: Node) -> Any:
        self.close_scopes(opened.depth)
        node = self.body.around.pop()
        node.body, node.end = body, body.end
        return self._noted(node)

    def do_loop(self, opened: Opened, body: Node, _: Tok, __: Tok, test: Expr, *rest: Tok) -> Any:
        node = self.loop(opened, body)
        node.condition, node.end = self.condition(test), rest[-1][1]
        return node

    def attributed_loop(self, draft: SpecifierList, opened: Opened, body: Node) -> Any:
        return self._with_attributes(draft, self.loop(opened, body))

    def attributed_do_loop(self, draft: SpecifierList, *parts: Any) -> Any:
        return self._with_attributes(draft, self.do_loop(*parts))

    def _with_attributes(self, draft: SpecifierList, loop: Loop) -> Loop:
        if draft.words:
            self.syntax_error(loop.start, f"expected a type before `{loop.kind}`")
        if "opencl_unroll_hint" in draft.attributes:
            loop.unroll = "".join(str(n.value) for n in draft.attributes["opencl_unroll_hint"])
        return loop

    # Switches

    def open_switch(self, word: Tok, _: Tok, selector: Expr, __: Tok) -> Opened:
        kind = selector.type
        if isinstance(kind, t.Scalar) and kind.is_integer:
            selector = self.implicit(selector, promoted(kind))
        elif not kind.is_unknown:
            self.error("type-mismatch", selector, f"`switch` needs an integer, not a `{kind}`")
        opened = self.open_block(word)
        opened.node = Switch(word[1], word[1], selector, selector, [])
        self.body.around.append(opened.node)
        return opened

    def switch_statement(self, opened: Opened, body: Node) -> Any:
        node = self.loop(opened, body)
        defaults = [case for case in node.cases if case.low is None]
        known = [case for case in node.cases if case.low and case.low.value is not None]
        repeated = [(*pair, "`default`") for pair in pairwise(defaults)]
        for first, case in pairwise(sorted(known, key=lambda case: case.low.value)):
            if case.low.value <= ((first.high or first.low).value or first.low.value):
                repeated.append((first, case, f"case {case.low.value}"))
        for first, case, what in repeated:
            note = (first, "the other one")
            self.error("redefinition", case, f"this switch has {what} twice", "", note)
        return node

    def _case(self, word: Tok, colon: Tok, *bounds: Expr) -> Any:
        switch = next((s for s in reversed(self.body.around) if isinstance(s, Switch)), None)
        kind = switch.selector.type if switch else t.UNKNOWN
        converted: list[Expr | None] = []
        for bound in bounds:
            known = self.integer_constant(bound, "a `case`") is not None
            converted.append(self.implicit(bound, kind) if known and kind.is_integer else bound)
        low, high, *_ = *converted, None, None
        node = Case(word[1], colon[1], low, high)
        if switch:
            switch.cases.append(node)
        else:
            self._misplaced(word, "a switch")
        return self._noted(node)

    def case_label(self, word: Tok, value: Expr, colon: Tok) -> Any:
        return self._case(word, colon, value)

    def case_range(self, word: Tok, low: Expr, _: Tok, high: Expr, colon: Tok) -> Any:
        return self._case(word, colon, low, high)

    def default_label(self, word: Tok, colon: Tok) -> Any:
        return self._case(word, colon)

    # Jumps

    def _misplaced(self, word: Tok, where: str) -> None:
        if not self.garbled:
            self.error("misplaced-statement", word[1], f"`{word[0]}` can only be in {where}")

    def label(self, name: Tok, colon: Tok) -> Any:
        node = Label(name[1], colon[1], name[0])
        if (known := self.body.labels.setdefault(name[0], node)) is not node:
            self.error(
                "redefinition",
                node,
                f"there are two labels `{name[0]}`",
                "",
                (known, "the first one"),
            )
        return self._noted(node)

    def goto_statement(self, word: Tok, name: Tok, semicolon: Tok) -> Any:
        self.body.gotos.append(Goto(word[1], semicolon[1], name[0]))
        return self._noted(self.body.gotos[-1])

    def break_statement(self, word: Tok, semicolon: Tok) -> Any:
        if not self.body.around:
            self._misplaced(word, "a loop or a switch")
        return self._noted(Break(word[1], semicolon[1]))

    def continue_statement(self, word: Tok, semicolon: Tok) -> Any:
        if not any(isinstance(statement, Loop) for statement in self.body.around):
            self._misplaced(word, "a loop")
        return self._noted(Continue(word[1], semicolon[1]))

    def return_statement(self, word: Tok, result: Expr | None, semicolon: Tok) -> Any:
        wanted = self.body.result
        if wanted is None:
            result = result and self.rvalue(result)
            self.body.result = result.type if result else t.VOID
        elif result is None:
            if wanted is not t.VOID and not wanted.is_unknown:
                self.error("return-mismatch", word[1], f"this function must return a `{wanted}`")
        elif wanted is not t.VOID:
            result = self.assigned(result, wanted, "the function's result")
        elif result.type is not t.VOID and not result.type.is_unknown:
            self.error("return-mismatch", result, "a `void` function cannot return a value")
        return self._noted(Return(word[1], semicolon[1], result))

    def empty_asm_section(self, sections: list[Any], _: Tok) -> list[Any]:
        return [*sections, []]

    def asm_statement(
        self, word: Tok, _: Any, __: Tok, ___: Any, sections: list[Any], *rest: Tok
    ) -> Any:
        parts: list[list[Any]] = [*sections, [], []]
        outputs, inputs = ([item for item in part if item] for part in parts[:2])
        return self._noted(Asm(word[1], rest[-1][1], outputs, inputs))
