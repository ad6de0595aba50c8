"""The parser as C needs it: it knows typedefs, guesses at unknown names, and recovers from errors.

After a syntax error, a missing `;` or type is put in if that is plainly what was meant. Otherwise
the statement, member or declaration is dropped, and reading goes on after it. A dropped statement
leaves an `Unparsed` node.
"""

from typing import Any

from clcheck.semantics import types as t
from clcheck.semantics.actions import Actions
from clcheck.semantics.statements import Opened
from clcheck.semantics.suggestions import looks_like_macro
from clcheck.semantics.tree import Typedef, Variable
from clcheck.syntax import limits
from clcheck.syntax.limits import LimitExceeded
from clcheck.syntax.parser import STUCK, Parser
from clcheck.syntax.problems import Tokens
from clcheck.syntax.stream import Run, Stream
from clcheck.syntax.tables import END
from clcheck.syntax.terminals import NAME, OFF_GRAMMAR, TYPE_NAME, terminals
from clcheck.syntax.tokens import is_identifier

_BEFORE_A_PLAIN_NAME = frozenset((".", "->", "struct", "union", "enum", "goto"))
_TAGS = ("struct", "union", "enum")
_SLICE = 50_000  # tokens between two looks at the depth of nesting


class Reader(Parser):
    RETHINK = ("block", "loop", "function_definition", "cast_head")

    def __init__(self, actions: Actions, stream: Stream) -> None:
        super().__init__(terminals(actions.dialect.version), lambda name: getattr(actions, name))
        self.actions = actions
        self.stream = stream
        self.names = actions.names
        self.kind = self.terminals.number
        self.runs: list[Run] = stream.runs
        self.number = 0  # of the run being read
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

    def _near(self, position: int, distance: int) -> tuple[str, int]:
        """The token so far from this one, with its position; "" beyond the program's ends."""
        number = self.number
        at = position - self.runs[number].base + distance
        while at < 0 and number:
            number -= 1
            at += len(self.runs[number].tokens)
        while number < len(self.runs) and at >= len(self.runs[number].tokens):
            at -= len(self.runs[number].tokens)
            number += 1
        if at < 0 or number == len(self.runs):
            return "", position
        return self.runs[number].tokens[at], self.runs[number].base + at

    def _peek(self, position: int, distance: int) -> str:
        return self._near(position, distance)[0] or ";"

    # Names

    def rethink(self, text: str, kind: int) -> int:
        if text == "(" and self.actions.after_vector_type(self.values[-1]):
            return self.kind["LANES"]
        if kind in (NAME, TYPE_NAME) and text in self.names:  # a scope has closed
            return TYPE_NAME if type(self.names[text]) is Typedef else NAME
        return kind

    def name_kind(self, text: str, position: int) -> int:
        symbol = self.names.get(text)
        if symbol is not None:
            return TYPE_NAME if type(symbol) is Typedef else NAME
        if self.values[-1].__class__ is tuple and self.values[-1][0] in _BEFORE_A_PLAIN_NAME:
            return NAME
        after = self._peek(position, 1)
        if text in ("asm", "typeof") and (after == "(" or after in self.terminals.keywords):
            return self.kind[text] if self.fits(self.kind[text]) else NAME
        if after == "*" or after == ")" or is_identifier(after):
            return self._guess(text, position, after)
        return NAME

    def _guess(self, text: str, position: int, after: str) -> int:
        """An undeclared name may be a macro that the host defines as a type or as a qualifier."""
        if after == ")":
            return TYPE_NAME if self._is_cast(text, position) and self.fits(TYPE_NAME) else NAME
        distance = 1
        while self.terminals[after] == self.kind["QUALIFIER"]:
            distance += 1
            after = self._peek(position, distance)
        if after == "*":
            return TYPE_NAME if self._declares_pointer(position, distance) else NAME
        if after == ")":
            return TYPE_NAME
        is_name = self.terminals[after] == NAME
        if not is_name and self.terminals[after] not in self._specifier_kinds():
            return NAME
        beyond = self._peek(position, distance + 1)
        if is_name and type(self.names.get(after)) is not Typedef:
            two_more = after not in self.names and (beyond == "*" or self.terminals[beyond] == NAME)
            if not two_more and self.fits(TYPE_NAME):
                return TYPE_NAME
            if not looks_like_macro(text):
                return NAME
        elif not looks_like_macro(text) and not self.fits(TYPE_NAME):
            return NAME
        return self.kind["QUALIFIER"] if self.fits(self.kind["QUALIFIER"]) else NAME

    def _is_cast(self, text: str, position: int) -> bool:
        """Whether an undeclared name before a `)` is a type in parentheses."""
        before, operand = self._peek(position, -2), self._peek(position, 2)
        if self._peek(position, -1) != "(" or before in ("if", "while", "switch"):
            return False
        was_type = text in self.actions.unknown_types
        if self.terminals[before] == self.kind["TYPE_QUERY"]:
            return was_type or looks_like_macro(text)
        if self.terminals[operand] == self.kind["CONSTANT"]:
            return True
        starts_operand = self.terminals[operand] in (NAME, self.kind["TYPE_QUERY"])
        is_call = is_identifier(before) and before not in ("return", "else", "case")
        return not is_call and (was_type or starts_operand or operand in ("(", "{", "~", "!"))

    def _specifier_kinds(self) -> list[int]:
        return [self.kind[name] for name in ("BASIC_TYPE", "STORAGE", *_TAGS)]

    def _declares_pointer(self, position: int, distance: int) -> bool:
        while (after := self._peek(position, distance)) == "*" or after in self.terminals.keywords:
            distance += 1
        starts = self._peek(position, -1) in (";", "{", "}") or self._peek(position, -2) == "for"
        declares = starts and self._peek(position, distance + 1) in ("=", ";", ",", "[")
        return (after == ")" or declares) and self.fits(TYPE_NAME)

    # Tokens that do not fit

    def stuck(self, text: str, position: int, kind: int) -> None:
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
        elif not is_echo:
            self.actions.syntax_error(position, self._complaint(text))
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
        """`MACRO(...)` has no `;`. It is a head if a block or an indented statement follows."""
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

    def _starts_line(self, position: int, before: int) -> bool:
        return self.stream.span(position).line != self.stream.span(before).end_line

    def _complaint(self, text: str) -> str:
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
            # What came before is whole, but only a token that fits would close it.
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
