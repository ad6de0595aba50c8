"""The grammar's LALR tables. lark builds them; they are stored, since that takes a second.

Run this module to write `grammar/opencl.json` again.
"""

import json
from functools import cache
from typing import Any, NamedTuple

from clcheck.files import data_path

END = "$END"


class Production(NamedTuple):
    symbol: int
    length: int
    action: str | None


class Tables(NamedTuple):
    symbols: list[str]  # terminals by their spelling or their name, and then the rules
    terminals: int
    productions: list[Production]
    # For each state and symbol: a state to go to, or ~N to reduce by production N, or 0.
    rows: dict[int, list[int]]


@cache
def load() -> Tables:
    with open(data_path("grammar", "opencl.json"), encoding="utf-8") as file:
        data = json.load(file)
    productions = [Production(*production) for production in data["productions"]]
    return Tables(data["symbols"], data["terminals"], productions, _Rows(data))


class _Rows(dict[int, list[int]]):
    """Unpacks a state's row when the parser first gets there."""

    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data

    def __missing__(self, state: int) -> list[int]:
        row = self[state] = [0] * (len(self._data["symbols"]) + 1)  # the last is for no symbol
        entries = iter(map(int, self._data["rows"][state].split()))
        for symbol, entry in zip(entries, entries, strict=True):
            row[symbol] = entry
        return row


def lark_parser() -> Any:
    from lark import Lark

    with open(data_path("grammar", "opencl.lark"), encoding="utf-8") as file:
        return Lark(file.read(), parser="lalr", lexer="basic", keep_all_tokens=True)


def build() -> dict[str, Any]:
    """The tables as JSON data, numbered in an order that does not depend on hashing."""
    from lark.parsers.lalr_analysis import Shift

    lark = lark_parser()
    table = lark.parser.parser._parse_table
    spelling = {terminal.name: terminal.pattern.value for terminal in lark.terminals}
    names = {str(name) for row in table.states.values() for name in row}
    terminals = sorted(name for name in names if not name.islower())
    terminals.sort(key=lambda name: name not in ("NAME", "TYPE_NAME"))
    ordered = terminals + sorted(names - {*terminals})
    number = {name: index for index, name in enumerate(ordered)}
    states = [table.start_states["start"]]
    rows = []
    for state in states:
        row = []
        for name in sorted(table.states[state], key=number.__getitem__):
            kind, target = table.states[state][name]
            if kind is Shift and target not in states:
                states.append(target)
            entry = states.index(target) if kind is Shift else ~lark.rules.index(target)
            row.append(f"{number[name]} {entry}")
        rows.append(" ".join(row))
    return {
        "symbols": [spelling.get(name, name) for name in ordered],
        "terminals": len(terminals),
        "productions": [
            [number[rule.origin.name], len(rule.expansion), rule.alias and str(rule.alias)]
            for rule in lark.rules
        ],
        "rows": rows,
    }


if __name__ == "__main__":
    with open(data_path("grammar", "opencl.json"), "w", encoding="utf-8") as out:
        print(json.dumps(build(), separators=(",", ":")), file=out)
