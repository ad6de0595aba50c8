"""The parser as C needs it, with recovery from syntax errors.

After a syntax error, a missing `;` or type is put in if that is plainly what was meant. Otherwise
the statement, member or declaration is dropped, and reading goes on after it. A dropped statement
leaves an `Unparsed` node.
"""

from typing import Any

from clcheck.semantics import types as t
from clcheck.semantics.actions import Actions
from clcheck.semantics.guesser import Guesser
from clcheck.semantics.statements import Opened
from clcheck.semantics.suggestions import looks_like_macro
from clcheck.semantics.tree import Variable
from clcheck.syntax import limits
from clcheck.syntax.limits import LimitExceeded
from clcheck.syntax.parser import STUCK
from clcheck.syntax.problems import Tokens
from clcheck.syntax.stream import Stream
from clcheck.syntax.tables import END
from clcheck.syntax.terminals import NAME, OFF_GRAMMAR, TYPE_NAME
from clcheck.syntax.tokens import is_identifier

_SLICE = 50_000  # tokens between two looks at the depth of nesting


class Reader(Guesser):
    def __init__(self, actions: Actions, stream: Stream) -> None:
        super().__init__(actions, stream)
        self._resume_at = 0  # while tokens are skipped, the state to go on in
        self._braces = self._parentheses = 0  # still open in what is skipped
        self._last_error = (0, -9)
        self._skipped_from = 0  # the first token of what is dropped

    def read(self, number: int) -> None:
        self.number = number
        run = self.runs[number]
        for at in range(0, len(run.tokens), _SLICE):
            tokens = run.tokens[at : at + _SLICE]
            self.feed(tokens, run.base + at, self.terminals, self.names.get, Variable)
            if len(self.states) > limits.NESTING:
                message = f"code is nested more than {limits.NESTING:,} levels deep"
                raise LimitExceeded(message, self.stream.span(run.base + at))

    def settle(self) -> bool:
        """Finish the last top-level item, if the tokens so far end with one."""
        if self.state_before(self.kind[";"]) != self.top:
            return False
        self.feed_as(";", 0, self.kind[";"])
        self.reset()
        return True

    def finish(self) -> None:
        """At the end of the program, when `settle` has failed."""
        run = self.runs[-1]
        last = run.base + len(run.tokens) - 1
        if self.state != STUCK:
            wanted = "`}`" if self.fits(self.kind["}"]) else self._expected()
            self.actions.syntax_error(last, f"expected {wanted} before the end of the file")
        for _ in range(len(self.states)):  # what was open still gets checked
            if self.state == STUCK:
                self._resume(last)
            if self.settle():
                return
            if not self.fits(self.kind["}"]):
                self._drop_item(last)
            else:
                self.feed_as("}", last, self.kind["}"])

    # Tokens that do not fit

    def stuck(self, text: str, position: int, kind: int) -> None:
        if self._is_replaced():
            return
        if kind == OFF_GRAMMAR and text.startswith("#pragma"):
            distance = 1
            while (following := self._peek(position, distance)).startswith("#pragma"):
                distance += 1
            self.actions.pragma(text, position, following)
        elif self.state == STUCK:
            self._skip(text, position, kind)
        elif kind == OFF_GRAMMAR:
            if text != "__extension__" and self.actions.stray(text, position):
                self._drop_item(position)
        elif self.fits(self.kind["CONSTANT"]) and self._skips_argument(position):
            return
        elif kind == TYPE_NAME and self.fits(NAME):
            self.feed_as(text, position, NAME)
        elif not (kind == NAME and self._mend_type(text, position)):
            self._syntax_error(text, position, kind)

    def _mend_type(self, text: str, position: int) -> bool:
        """A declaration has come to a name, with no type so far."""
        basic = self.kind["BASIC_TYPE"]
        if not self.fits(TYPE_NAME):
            return False
        declares = self._peek(position, 1) in ("=", ";", ",", "(", "[", ")") and not text.isupper()
        if text not in self.names and not (declares and self.fits(basic, NAME)):
            self.feed_as(text, position, TYPE_NAME)
        elif self.fits(basic, NAME):
            self.actions.missing_type(text, position)
            self.feed_as("int", position, basic)
            self.feed_as(text, position, NAME)
        else:
            return False
        return True

    def _syntax_error(self, text: str, position: int, kind: int) -> None:
        previous, before = self._near(position, -1)
        semicolon = self.kind[";"]
        here = self.stream.order(position)
        is_echo = here[0] == self._last_error[0] and here[1] - self._last_error[1] <= 2
        earlier, self._last_error = self._last_error, here
        keyword = self._keyword_as_name(text, position, previous)
        if keyword:
            self.actions.reserved_word(*keyword)
        elif self._after_unknown_macro() and self.fits(semicolon, kind):
            self._end_unknown_macro(text, position, before)
            self.feed_as(text, position, kind)
            return
        elif self.fits(semicolon, kind) and (text == "}" or self._starts_line(position, before)):
            if text == "}" and self._among_members():
                self.actions.extension(Tokens(before, before), "a last member with no `;`")
                self._last_error = earlier
            elif not is_echo:
                self.actions.syntax_error(before, f"expected `;` after `{previous}`")
            self.feed_as(";", before, semicolon)
            self.feed_as(text, position, kind)
            return
        elif kind == NAME and text not in self.names and text.isupper():
            self.actions.undeclared(text, position, "value")  # it may be an operator, or anything
            self.actions.last_cause = f"`{text}` is not defined"
        elif not is_echo:
            self.actions.syntax_error(position, self._complaint(text, position))
        for distance in range(-8, 0):
            self.actions.forgive(self._peek(position, distance))
        self._drop_item(position)
        self._skip(text, position, kind)

    def _after_unknown_macro(self) -> bool:
        match self.values[-4:]:
            case [(str(name), _), ("(", _), list(), (")", _)]:
                return name not in self.names and looks_like_macro(name)
        return False

    def _end_unknown_macro(self, text: str, position: int, before: int) -> None:
        """Recover from `MACRO(...)` with no `;`.

        If a block or an indented statement follows, it is a loop's head, as in
        `FOR_EACH(i) { ... }`. Otherwise the `;` is put in.
        """
        name, start = self.values[-4]
        column, next_column = (self.stream.span(at).column for at in (start, position))
        is_head = text == "{" or (next_column > column and text not in ("}", "else"))
        if is_head and self.rows[self.states[-4]][self.kind["UNPARSED_HEAD"]]:
            self.actions.call(*self.values[-4:])
            self.actions.last_cause = f"`{name}` is not defined"
            self._drop_item(position)
            self._resume(before, "UNPARSED_HEAD")
        else:
            self.feed_as(";", before, self.kind[";"])

    def _among_members(self) -> bool:
        opened = (value for value in reversed(self.values) if isinstance(value, t.Struct | Opened))
        return isinstance(next(opened, None), t.Struct)

    def _keyword_as_name(self, text: str, position: int, previous: str) -> tuple[str, int] | None:
        """`int half = 1` and `float local[4]` go wrong at the keyword or just after it."""
        reserved = [self.kind[name] for name in ("BASIC_TYPE", "QUALIFIER", "STORAGE", "CONSTANT")]
        after_name = ("=", ";", ",", "[", ")", "(")
        if self.terminals[text] in reserved and is_identifier(text) and self.fits(NAME):
            if self._peek(position, 1) in after_name or not is_identifier(self._peek(position, 1)):
                return (text, position) if self.actions.is_opencl_word(text) else None
        if self.actions.is_opencl_word(previous) and not is_identifier(text) and text != "{":
            return self._near(position, -1)
        return None

    def _complaint(self, text: str, position: int) -> str:
        is_type = self.terminals[text] == self.kind["BASIC_TYPE"]
        if is_type and self._peek(position, 1) == "(" and self.fits(self.kind["CONSTANT"]):
            return f"C has no cast of the form `{text}(...)`; write `({text})(...)`"
        if text == "else":
            return "this `else` has no `if`"
        if text == "}" and self.state_before(self.kind[";"]) == self.top:
            return "this `}` has no `{`"
        return f"expected {self._expected()} before `{text[:40]}`"

    def _expected(self) -> str:
        fits = {name for name, kind in self.kind.items() if name != END and self.fits(kind)}
        if "if" in fits:
            return "a statement"
        if "CONSTANT" in fits:
            return "an expression"
        if "TYPE_NAME" in fits:
            return "a declaration" if "_Static_assert" in fits else "a type"
        if "NAME" in fits:
            return "a name"
        closers = [f"`{name}`" for name in (")", "]", "}", ";", ":") if name in fits]
        others = [f"`{name}`" for name in ("(", "{", "while", "=", ",") if name in fits]
        if "`}`" in closers or "`)`" in closers:
            closers += ["`,`"] * ("," in fits)
        return " or ".join(closers or others) or "a string"

    def _drop_item(self, position: int) -> None:
        """Unwind to where a statement, a member or a declaration can start, and begin to skip."""
        lacks_while = self.fits(self.kind["while"]) and not self.fits(self.kind["if"])
        statement = "block_item" if lacks_while else "statement"  # a `do` goes with its body
        starts = [self.tables.symbols.index(name) for name in (statement, "member", "item")]
        self._braces = self._parentheses = 0
        semicolon, last = self.kind[";"], self.values[-1]
        if self.fits(self.kind["if"]) or self.state_before(semicolon) == self.top:
            # The previous statement is complete, but is only reduced on a token that fits.
            self.feed_as(";", last[1] if type(last) is tuple else 0, semicolon)
            self.values[-1] = (";", position)
        self._skipped_from = position
        while not any(self.rows[self.state][symbol] for symbol in starts):
            value = self.values.pop()
            self._skipped_from = _start_of(value) or self._skipped_from
            self.state = self.states.pop()
            text = value[0] if type(value) is tuple else None
            self._braces += (text == "{" or isinstance(value, t.Enum)) - (text == "}")
            self._parentheses += (text == "(") - (text == ")")
            self.actions.dropped(value)
        self._resume_at, self.state = self.state, STUCK

    def _resume(self, last: int, terminal: str = "UNPARSED") -> None:
        """Stop skipping, and leave a node for the skipped tokens if they were a statement."""
        self.state = self._resume_at
        tokens = self.stream.between(self._skipped_from, last)
        if tokens and self.rows[self.state][self.kind[terminal]]:
            self.feed_as("", last, self.kind[terminal])
            self.values[-1] = self.actions.skipped(tokens, self.actions.last_cause)
        elif self.state == self.top:
            self.actions.lost_item(tokens)

    def _skip(self, text: str, position: int, kind: int) -> None:
        self.actions.forgive(text)
        self._last_error = self.stream.order(position)
        self._parentheses += (text == "(") - (text == ")")
        self._braces += (text == "{") - (text == "}")
        inside = self._resume_at != self.top
        opens_body = text == "{" and self._braces == 1 and self._peek(position, -1) == ")"
        in_for = self._parentheses > 0 and not self._starts_line(
            self._near(position, 1)[1], position
        )
        if inside and (self._braces < 0 or (opens_body and self.rows[self._resume_at][kind])):
            self._resume(self._near(position, -1)[1], "UNPARSED_HEAD" if opens_body else "UNPARSED")
            if not self.fits(kind):  # `if (c) }`
                self.feed_as(";", position, self.kind[";"])
            self.feed_as(text, position, kind)
        elif self._braces <= 0 and (text == "}" or (text == ";" and not in_for)):
            if text == ";" or self._peek(position, 2) != ";" or self._peek(position, 1) == "}":
                self._resume(position)


def _start_of(value: Any) -> int:
    """The first token of a value on the parser's stack; 0 if it does not tell."""
    if type(value) is tuple:
        return value[1] if type(value[1]) is int else 0
    start: int = getattr(getattr(value, "specifiers", value), "start", 0)
    return start
