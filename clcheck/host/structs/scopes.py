"""The scopes of a host header, and how C++ looks a name up in them. C is the simple case."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from clcheck.host.structs.shapes import Open, TypeShape
from clcheck.semantics import types as t


class Value(NamedTuple):
    number: int
    type: t.Scalar


@dataclass(eq=False)
class Scope:
    """A namespace or a type. A struct gets its shape when its body is read."""

    parent: "Scope | None" = None
    shape: TypeShape | str = "it is a namespace"  # or why it cannot be laid out
    names: "dict[str, Entity]" = field(default_factory=dict)  # a tag is under "struct tag"
    used: "list[Scope]" = field(default_factory=list)  # by `using namespace`
    bases: "list[Scope | None]" = field(default_factory=list)  # None for one that is not known
    is_namespace: bool = False

    def outwards(self) -> "Iterator[Scope]":
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def namespace(self) -> "Scope":
        return next(scope for scope in self.outwards() if scope.is_namespace)

    def find(self, name: str, *, tag: bool = False) -> "Entity | None":
        """A plain or a qualified name. With `tag`, as it is looked up after `struct`."""
        first, *rest = name.split("::")
        found = self._visible(first, tag and not rest) if first else [*self.outwards()][-1]
        for index, part in enumerate(rest, 1):
            if not isinstance(found, Scope):
                return found if isinstance(found, str) else None
            found = found._member(part, tag and index == len(rest))
        return found

    def _visible(self, name: str, tag: bool) -> "Entity | None":
        used: list[Scope] = []
        for scope in self.outwards():
            used += scope._all_used()
            # The names of a used namespace count as those of the nearest scope that encloses both.
            for source in (scope, *(it for it in used if scope in it.outwards())):
                if (found := source._own(name, tag)) is not None:
                    return found
            if None in scope.bases:
                raise Open(f"`{name}` may be declared in a base class that is not known")
        return None

    def _member(self, name: str, tag: bool) -> "Entity | None":
        candidates = (scope._own(name, tag) for scope in (self, *self._all_used()))
        return next((found for found in candidates if found is not None), None)

    def _own(self, name: str, tag: bool) -> "Entity | None":
        found = None if tag else self.names.get(name)
        if found is None:
            found = self.names.get(f"struct {name}")
        inherited = (base._own(name, tag) for base in self.bases if base)
        return found if found is not None else next(filter(None, inherited), None)

    def _all_used(self) -> "list[Scope]":
        found = list(self.used)
        for scope in found:
            found += (it for it in scope.used if it not in found)
        return found


Entity = Scope | Value | str  # a string says why a name is not known
