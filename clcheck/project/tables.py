"""Typed reading of TOML, with errors that name the file, the key and the nearest valid value."""

import os
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from clcheck.catalogue import did_you_mean
from clcheck.errors import ClcheckError
from clcheck.files import read_bytes
from clcheck.project.paths import shown

T = TypeVar("T")

_KINDS = {str: "a string", list: "a list", dict: "a table", bool: "true or false", int: "a number"}


def kind_of(value: object) -> str:
    return _KINDS.get(type(value), "a number" if isinstance(value, float) else "a date")


class TomlTable:
    """A TOML table that knows where it stands."""

    def __init__(self, data: dict[str, Any], file: str, prefix: str = "") -> None:
        self.data = data
        self.file = file
        self.folder = os.path.dirname(file)
        self.prefix = prefix

    @classmethod
    def load(cls, file: str) -> "TomlTable":
        import tomllib

        data = read_bytes(shown(file))
        if b"\0" in data:
            raise ClcheckError(f"{shown(file)} is not UTF-8, as TOML must be; save it as that")
        text = data.decode("utf-8-sig", "surrogateescape")
        try:
            return cls(tomllib.loads(text), file)
        except RecursionError as error:
            raise ClcheckError(f"{shown(file)} is nested too deeply") from error
        except ValueError as error:
            problem = f"{shown(file)} is not valid TOML: {error}"
            problem += "; write paths with `/`" * bool(re.search("Unescaped|hex value", problem))
            if at := re.search(r"at line (\d+)", str(error)):  # the fault may be an unseen letter
                problem += "\n  " + text.split("\n")[int(at[1]) - 1].strip()[:200]
            raise ClcheckError(problem) from error

    def where(self, key: str = "") -> str:
        return f"{shown(self.file)}: `{(self.prefix + key).rstrip('.')}`"

    def error(self, key: str, problem: str) -> ClcheckError:
        return ClcheckError(f"{self.where(key)}: {problem}")

    def allow(self, keys: tuple[str, ...], elsewhere: tuple[str, ...] = ()) -> None:
        """Refuse any other key. `elsewhere` holds those that only the top level may have."""
        for key in self.data:
            if key in keys:
                continue
            if key in elsewhere:
                raise self.error(key, "this key belongs at the top, above the first [table]")
            hint = did_you_mean(key.lower().replace("_", "-"), keys)
            hint = hint or f"the keys here are {', '.join(sorted(keys))}"
            raise self.error(key, f"there is no such key; {hint}")

    def get(self, key: str, kind: type[T]) -> T | None:
        value = self.data.get(key)
        if value is not None and type(value) is not kind:
            raise self.error(key, f"it must be {_KINDS[kind]}, not {kind_of(value)}")
        return value

    def table(self, key: str) -> "TomlTable":
        return TomlTable(self.get(key, dict) or {}, self.file, f"{self.prefix}{key}.")

    def tables(self, key: str) -> list["TomlTable"]:
        """An array of tables. `[name]` where `[[name]]` was meant is an array of one."""
        value = self.data.get(key, [])
        items = [value] if isinstance(value, dict) else value
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise self.error(key, f"it must be a list of tables, each under [[{key}]]")
        prefix = self.prefix + key
        return [TomlTable(item, self.file, f"{prefix}[{n}].") for n, item in enumerate(items, 1)]

    def strings(self, key: str) -> list[str]:
        """A list of strings. One string alone is a list of one."""
        value = self.data.get(key, [])
        items = value if isinstance(value, list) else [value]
        for item in items:
            if not isinstance(item, str):
                raise self.error(key, f"it must be a list of strings, but has {kind_of(item)}")
            if "\0" in item:
                raise self.error(key, "it has a NUL character")
        return items

    def parse(self, key: str, parser: Callable[[str], T], text: str) -> T:
        """Run a parser that the command line uses too, adding the place to its error."""
        try:
            return parser(text)
        except ClcheckError as error:
            raise self.error(key, str(error)) from error

    def each(self, key: str, parser: Callable[[str], T]) -> tuple[T, ...]:
        return tuple(self.parse(key, parser, text) for text in self.strings(key))


def choose(word: str, choices: Iterable[str], what: str) -> str:
    """The word, if it is one of the choices."""
    known = tuple(choices)
    if word not in known:
        listed = f"choose from {', '.join(known)}" if known else "none is defined"
        hint = did_you_mean(word.lower(), known) or listed
        raise ClcheckError(f"there is no {what} `{word}`; {hint}")
    return word
