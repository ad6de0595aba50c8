"""Which terminal a name is. For an undeclared one, the tokens around it decide."""

import re

from clcheck.semantics.actions import Actions
from clcheck.semantics.suggestions import looks_like_macro
from clcheck.semantics.tree import Typedef
from clcheck.syntax.parser import STUCK, Parser
from clcheck.syntax.stream import Stream, TokenRun
from clcheck.syntax.terminals import NAME, OFF_GRAMMAR, TYPE_NAME, terminals
from clcheck.syntax.tokens import is_identifier

_BEFORE_A_PLAIN_NAME = frozenset((".", "->", "struct", "union", "enum", "goto"))
_AFTER_A_PLAIN_NAME = frozenset("(=,;[")
_TAGS = ("struct", "union", "enum")
_LOOPS = ("for", "while", "do")
_AFTER_A_DECLARED_NAME = ("=", ";", ",", "[", "(", ")")
_LONGEST_ARGUMENTS = 500  # tokens; this bounds the look ahead


class Guesser(Parser):
    RETHINK = ("block", "loop", "function_definition", "cast_head")

    def __init__(self, actions: Actions, stream: Stream) -> None:
        super().__init__(terminals(actions.dialect.version), lambda name: getattr(actions, name))
        self.actions = actions
        self.stream = stream
        self.names = actions.names
        self.kind = self.terminals.number
        self.runs: list[TokenRun] = stream.runs
        self.number = 0  # of the run being read
        # While tokens are replaced: how many are left, the state to go on in, and their stand-ins.
        self._replacing: tuple[int, int, list[tuple[str, int, int]]] | None = None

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

    def _starts_line(self, position: int, before: int) -> bool:
        return self.stream.span(position).line != self.stream.span(before).end_line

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
        if self.state != STUCK and looks_like_macro(text) and not self.actions.in_attribute:
            length = self._macro_use(position)
            if (stand_ins := self._stand_ins(text, position, length)) is not None:
                self.actions.undeclared(text, position, "function" if length > 1 else "qualifier")
                self._replace(length, stand_ins, position)
                return OFF_GRAMMAR
        run = self.runs[self.number]
        following = position - run.base + 1
        is_near = 0 < following < len(run.tokens) and run.tokens[following] in _AFTER_A_PLAIN_NAME
        if is_near and text not in ("asm", "typeof"):
            is_starred = run.tokens[following + 1 : following + 2] == ["*"]
            return TYPE_NAME if is_starred and self._declares_rows(position) else NAME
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

    def _declares_rows(self, position: int) -> bool:
        """Whether an undeclared name is the type in `T (*rows)[3]`."""
        after = [self._peek(position, distance) for distance in range(1, 6)]
        starts = self._peek(position, -1) in (";", "{", "}") or not self.fits(self.kind["CONSTANT"])
        is_shaped = after[:2] + after[3:] == ["(", "*", ")", "["] and is_identifier(after[2])
        return is_shaped and starts and self.fits(TYPE_NAME)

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

    # Undefined macros that are neither a value nor a plain type

    def _macro_use(self, position: int) -> int:
        """How many tokens a macro's use has, with its arguments if any follow."""
        if self._peek(position, 1) != "(":
            return 1
        return self._closing(position, 2, (")",)) + 1

    def _closing(self, position: int, distance: int, ends: tuple[str, ...]) -> int:
        """The distance to the next of these tokens outside parentheses; 0 if there is none."""
        depth = 0
        for at in range(distance, _LONGEST_ARGUMENTS):
            token = self._peek(position, at)
            if token in (";", "{", "}") or token.startswith("#pragma"):
                break
            if not depth and token in ends:
                return at
            depth += (token == "(") - (token == ")")
        return 0

    def _stand_ins(self, text: str, position: int, length: int) -> list[tuple[str, int]] | None:
        """The terminals that a macro's use stands for, if it cannot be read as it is."""
        following, kind = self._peek(position, length), self.kind
        whole = "".join(self._peek(position, distance) for distance in range(length))
        if self.fits(kind["if"]):
            if following in _LOOPS and re.search("(?i)unroll|pragma", text):
                return []
            if length == 1 and self._is_statement(position, following):
                self.actions.may_declare = True
                return [(text, NAME), (";", kind[";"])]
        elif not self.fits(kind["CONSTANT"]) and not self.fits(kind["+"]):  # in a declaration
            ends_parameter = following in (",", ")") and self.fits(kind[")"])
            if (
                ends_parameter and self.fits(kind[","]) and not self.fits(NAME)
            ):  # `int n EXTRA_PARAMETERS`
                self.actions.may_declare = True
                return [(",", kind[","]), (whole, TYPE_NAME)]
            if following in (";", ",", "=", "{") and self._ends_declarator(position):
                return []  # `float t[4] ALIGNED(16)`
            if length == 1:
                return None
            if following == "(" and self.fits(NAME):
                return [(whole, NAME)]  # `void TEMPLATE(name, T)(...)`
            if self._is_specifier(following) and self.fits(kind["QUALIFIER"]):
                return [(text, kind["QUALIFIER"])]
            if following in (",", ")", "*") and self.fits(TYPE_NAME):
                return [(whole, TYPE_NAME)]
        if length > 1 and self.fits(TYPE_NAME) and self._declares(position, length):
            return [(whole, TYPE_NAME)]  # `VECTOR(float, 4) v`
        return None

    def _is_specifier(self, token: str) -> bool:
        kinds = (*self._specifier_kinds(), self.kind["QUALIFIER"], self.kind["__attribute__"])
        return self.terminals[token] in kinds or type(self.names.get(token)) is Typedef

    def _is_statement(self, position: int, following: str) -> bool:
        """Whether a bare name that has no `;` is a statement all the same."""
        if following in ("}", "if", "switch", "return", *_LOOPS):
            return True
        return is_identifier(following) and self._starts_line(self._near(position, 1)[1], position)

    def _ends_declarator(self, position: int) -> bool:
        if not self.fits(self.kind["__attribute__"]) or self.fits(NAME) or self.fits(TYPE_NAME):
            return False
        # Finding a token's line is slow, so that comes last.
        before, at = self._near(position, -1)
        return before == ")" or not self._starts_line(position, at)

    def _declares(self, position: int, distance: int) -> bool:
        """Whether a new name is declared so far from here, on the same line."""
        name, at = self._near(position, distance)
        return (
            bool(name)
            and self.terminals[name] == NAME
            and self._peek(position, distance + 1) in _AFTER_A_DECLARED_NAME
            and not self._starts_line(at, self._near(position, distance - 1)[1])
            and not (self.fits(self.kind["if"]) and self._peek(position, distance + 1) == "(")
            and name not in self.actions.scopes[-1]
        )

    def _replace(self, count: int, stand_ins: list[tuple[str, int]], position: int) -> None:
        """Pass over so many tokens, from this one on, and read the stand-ins in their place."""
        self._replacing = count, self.state, [(text, position, kind) for text, kind in stand_ins]

    def _is_replaced(self) -> bool:
        """Take one token that did not fit, if it is among those to pass over."""
        if self._replacing is None:
            return False
        count, state, stand_ins = self._replacing
        self._replacing, self.state = (count - 1, state, stand_ins), STUCK
        if count == 1:
            self._replacing, self.state = None, state
            for stand_in in stand_ins:
                self.feed_as(*stand_in)
        return True

    def _skips_argument(self, position: int) -> bool:
        """An undefined macro may take what is no expression, as in `CONVERT(float, x)`."""
        match self.values[-4:]:
            case [*_, (str(name), _), ("(", _)] | [(str(name), _), ("(", _), list(), (",", _)]:
                is_macro = name not in self.names and looks_like_macro(name)
                if is_macro and (count := self._closing(position, 0, (",", ")"))):
                    self._replace(count, [("0", self.kind["CONSTANT"])], position)
                    return self._is_replaced()
        return False
