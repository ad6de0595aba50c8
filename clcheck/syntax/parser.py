"""The loop that runs the grammar's tables, calling an action for each reduction.

C's precedence takes a dozen rules that only hand a value on. The loop skips them: for a state, the
symbol just made and the next token, it remembers where such a chain ends.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from clcheck.syntax import tables
from clcheck.syntax.terminals import NAME, OFF_GRAMMAR, Terminals

Tok = tuple[str, int]  # what an action gets for a terminal: its text and its position

STUCK = -1  # a state in which no token fits
_WIDTH = 256  # more than there are symbols
_JUMPS: defaultdict[int, dict[int, tuple[int, int]]] = defaultdict(dict)


class Parser:
    """A subclass says what names are, and what to do about a token that does not fit."""

    def __init__(self, terminals: Terminals, action: Callable[[str], Callable[..., Any]]) -> None:
        self.terminals = terminals
        self.tables = tables.load()
        self.rows = self.tables.rows
        self.rows[STUCK] = [0] * len(self.rows[0])
        # Indexed by a table's negative entry itself, hence backwards.
        self._reductions = [
            (symbol * _WIDTH, -length if name in self.RETHINK else length, action(name or "first"))
            for symbol, length, name in reversed(self.tables.productions)
        ]
        self.top = self.rows[0][self.tables.symbols.index("items")]
        self.state = self.top
        self.states = [0]  # the state before each value
        self.values: list[Any] = [None]

    # The actions after which the next token may be another terminal than it was.
    RETHINK: tuple[str, ...] = ()

    def name_kind(self, text: str, position: int) -> int:
        """The terminal of an identifier that is not a plain, known value."""
        raise NotImplementedError

    def rethink(self, text: str, kind: int) -> int:
        raise NotImplementedError

    def stuck(self, text: str, position: int, kind: int) -> None:
        raise NotImplementedError

    def feed_as(self, text: str, position: int, kind: int) -> None:
        self.feed([text], position, {text: kind}, lambda _: 0, int)

    def feed(
        self,
        tokens: list[str],
        position: int,
        kinds: Mapping[str, int],
        look_up: Callable[[str], Any],
        plain: type,
    ) -> None:
        """Take tokens. An identifier that `look_up` finds to be a `plain` is a NAME at once."""
        rows, reductions, jumps = self.rows, self._reductions, _JUMPS
        states, values, state = self.states, self.values, self.state
        pop = values.pop
        position -= 1
        for text in tokens:
            position += 1
            kind = kinds[text]
            if kind == NAME and type(look_up(text)) is not plain:
                self.state = state
                kind = self.name_kind(text, position)
            entry = rows[state][kind]
            while entry < 0:
                symbol, length, action = reductions[entry]
                if length == 1:
                    values[-1] = action(values[-1])
                elif length == 3:
                    last, middle = pop(), pop()
                    values[-1] = action(values[-1], middle, last)
                    del states[-2:]
                elif length == 2:
                    last = pop()
                    values[-1] = action(values[-1], last)
                    del states[-1]
                elif length:
                    count = abs(length)
                    values[-count:] = (action(*values[-count:]),)
                    del states[len(values) :]
                    if length < 0:
                        kind = self.rethink(text, kind)
                else:
                    values.append(action())
                    states.append(state)
                try:
                    state, entry = jumps[states[-1]][symbol + kind]
                except KeyError:
                    state, entry = self._jump(states[-1], symbol // _WIDTH, kind)
            if entry:
                states.append(state)
                values.append((text, position))
                state = entry
            else:
                self.state = state
                self.stuck(text, position, kind)
                state = self.state
        self.state = state

    def _jump(self, below: int, made: int, kind: int) -> tuple[int, int]:
        """The state after a reduction and after those that only hand its value on."""
        symbol = made
        while True:
            state = self.rows[below][symbol]
            entry = self.rows[state][kind]
            if entry >= 0:
                break
            symbol, _, action = self.tables.productions[~entry]
            if action:
                break
        _JUMPS[below][made * _WIDTH + kind] = state, entry
        return state, entry

    def state_before(self, *kinds: int) -> int | None:
        """The state that would shift the last of these terminals, or None if they do not fit."""
        depth, pushed, state = len(self.states), list[int](), self.state
        shifting = None
        for kind in kinds:
            while (entry := self.rows[state][kind]) < 0:
                symbol, length, _ = self.tables.productions[~entry]
                pushed.append(state)
                depth -= max(length - len(pushed), 0)
                del pushed[max(len(pushed) - length, 0) :]
                if not pushed:
                    depth -= 1
                    pushed.append(self.states[depth])
                state = self.rows[pushed[-1]][symbol]
            if not entry or kind == OFF_GRAMMAR:
                return None
            pushed.append(state)
            shifting, state = state, entry
        return shifting

    def fits(self, *kinds: int) -> bool:
        return self.state_before(*kinds) is not None

    def reset(self) -> None:
        self.state = self.top
        del self.states[1:], self.values[1:]
