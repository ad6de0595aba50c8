"""A call of a library's function, and the tables of those that the reader knows."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from clcheck.host.python.modules import Site
from clcheck.host.python.session import PythonHostState
from clcheck.host.python.values import MISSING, Item, Unknown, Value

_IS_MANY = attrgetter("many")


@dataclass(slots=True)
class Call:
    session: PythonHostState
    site: Site
    items: list[Item]
    keywords: dict[str, Item]
    more_keywords: bool = False  # it has a `**` that is not known

    def item(self, position: int | None, name: str = "") -> Item | None:
        if name in self.keywords:
            return self.keywords[name]
        if position is not None and any(map(_IS_MANY, self.items[: position + 1])):
            return Item(Unknown(name))
        if position is not None and position < len(self.items):
            return self.items[position]
        return Item(Unknown(name)) if self.more_keywords else None

    def get(self, position: int | None, name: str = "", default: Value = MISSING) -> Value:
        item = self.item(position, name)
        return item.value if item else default

    def without(self, count: int) -> "Call":
        """The same call, less its first arguments."""
        exact = not any(map(_IS_MANY, self.items[:count]))
        items = self.items[count:] if exact else [Item(Unknown(), many=True)]
        return Call(self.session, self.site, items, self.keywords, self.more_keywords)

    def values(self) -> list[Value]:
        return [item.value for item in (*self.items, *self.keywords.values())]


# Each may return MISSING, and the call is then treated as one of an unknown function.
FUNCTIONS: dict[str, Callable[[Call], Value]] = {}  # by dotted path
METHODS: dict[tuple[type, str], Callable[[Call, Any], Value]] = {}
ATTRIBUTES: dict[type, Callable[[PythonHostState, Any, str, Site], Value]] = {}
CONSTANTS: list[Callable[[str], Value]] = []  # from a dotted path


def function(module: str, *names: str) -> Callable[[Callable[[Call], Value]], Any]:
    def register(model: Callable[[Call], Value]) -> Callable[[Call], Value]:
        FUNCTIONS.update(dict.fromkeys((f"{module}.{name}" for name in names), model))
        return model

    return register


def method(kind: type, *names: str) -> Callable[[Callable[[Call, Any], Value]], Any]:
    def register(model: Callable[[Call, Any], Value]) -> Callable[[Call, Any], Value]:
        METHODS.update(dict.fromkeys(((kind, name) for name in names), model))
        return model

    return register
