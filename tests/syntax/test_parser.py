"""The stored tables, and the loop that runs them, against lark itself."""

import json
from pathlib import Path

import pytest
from lark import Token

from clcheck.files import data_path
from clcheck.semantics.actions import Actions
from clcheck.semantics.reader import Reader
from clcheck.syntax import tables
from tests.helpers import parse

KERNELS = sorted(Path(__file__).parent.parent.glob("cases/*/good.cl"))


@pytest.fixture(scope="module")
def lark():
    return tables.lark_parser()


def test_the_stored_tables_are_the_grammars():
    assert json.loads(Path(data_path("grammar", "opencl.json")).read_text()) == tables.build()


def test_every_action_of_the_grammar_exists():
    wanted = {production.action for production in tables.load().productions} - {None}
    assert wanted - set(dir(Actions)) == set()


class Recorder(Reader):
    """Notes each reduction that has an action, and the terminal that each token was taken as."""

    def __init__(self, actions, stream):
        super().__init__(actions, stream)
        self.reduced, self.taken = [], {}
        names = [production.action for production in reversed(self.tables.productions)]
        self._reductions = [
            (symbol, length, self._noting(name, action))
            for name, (symbol, length, action) in zip(names, self._reductions, strict=True)
        ]
        self.position = 0

    def _noting(self, name, action):
        def noted(*values):
            self.reduced += [name] * bool(name)
            return action(*values)

        return noted

    def name_kind(self, text, position):
        self.taken[position] = super().name_kind(text, position)
        return self.taken[position]

    def rethink(self, text, kind):
        self.taken[self.position] = super().rethink(text, kind)
        return self.taken[self.position]


@pytest.mark.parametrize("path", KERNELS, ids=lambda path: path.parent.name)
def test_the_loop_reduces_as_lark_does(path, lark):
    text = path.read_text()
    unit = parse(text, text.partition("\n")[0].removeprefix("// options:"))
    reader = Recorder(Actions(unit.dialect, unit.stream), unit.stream)
    named = {terminal.pattern.value: terminal.name for terminal in lark.terminals}
    theirs, reduced = lark.parse_interactive(""), []
    callbacks = theirs.parser_state.parse_conf.callbacks = dict.fromkeys(lark.rules)
    for rule in lark.rules:
        callbacks[rule] = lambda _, alias=rule.alias: reduced.extend([alias] * bool(alias))
    for reader.number, run in enumerate(unit.stream.runs):
        for reader.position, token in enumerate(run.tokens, run.base):
            reader.feed([token], reader.position, reader.terminals, reader.names.get, type(...))
            if not token.startswith("#pragma"):
                kind = reader.taken.get(reader.position, reader.terminals[token])
                symbol = reader.tables.symbols[kind]
                theirs.feed_token(Token(named.get(symbol, symbol), token))
    assert "open_function" in reduced
    assert ["no_items", *reader.reduced] == reduced  # our loop starts after that first step
