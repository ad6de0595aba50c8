"""One program, read in one dialect: what the front end hands to analyses and rules."""

from typing import Any

from msgspec import Struct, field

from clcheck.findings import Finding
from clcheck.project.dialect import Dialect
from clcheck.semantics.tree import Call, Definition, Function, Prototype, Symbol
from clcheck.syntax.stream import Stream


class Section:
    """Top-level items that were read together, and that programs share as a whole."""

    def __init__(self, definitions: list[Definition]) -> None:
        self.definitions = definitions
        self.checked: dict[object, Any] = {}  # the engine's memory of what the rules found


class Unit(Struct, eq=False):
    dialect: Dialect
    stream: Stream  # its tokens, files, macros and pragmas; it turns positions into places
    definitions: list[Definition] = field(default_factory=list)  # in source order
    sections: list[Section] = field(default_factory=list)
    functions: dict[str, Function] = field(default_factory=dict)  # by `Prototype.key`
    kernels: list[Function] = field(default_factory=list)
    names: dict[str, Symbol] = field(default_factory=dict)  # program scope, at the end
    findings: list[Finding] = field(default_factory=list)  # of the front end
    _closures: dict[Function, dict[object, Any]] = field(default_factory=dict)
    _called_by_kernels: set[str] | None = None

    def is_called_by_a_kernel(self, function: Function) -> bool:
        if self._called_by_kernels is None:
            self._called_by_kernels = {key for kernel in self.kernels for key in kernel.callees}
        return function.prototype.key in self._called_by_kernels

    def definition(self, call: Call) -> Function | None:
        """The function that a call runs; None for a built-in, a block or a missing definition."""
        callee = call.callee
        return self.functions.get(callee.key) if isinstance(callee, Prototype) else None

    def callees(self, function: Function) -> list[Function]:
        return [self.functions[key] for key in function.callees if key in self.functions]

    def reachable(self, *roots: Function) -> list[Function]:
        """The roots and all that they call, each once, nearest first."""
        found = list(roots)
        seen = set(roots)
        for function in found:
            for callee in self.callees(function):
                if callee not in seen:
                    seen.add(callee)
                    found.append(callee)
        return found

    def facts(self, function: Function) -> dict[object, Any]:
        """A place to keep what follows from a function together with all that it calls.

        Every program in which those functions are the same gets the same dictionary, so a header's
        functions are summarised once in a run.
        """
        facts = self._closures.get(function)
        if facts is None:
            # Until the callees are known this is a dictionary of its own, which ends recursion.
            self._closures[function] = {}
            below = [
                self.facts(self.functions[key]) if key in self.functions else _MISSING
                for key in function.callees
            ]
            # `below` is kept beside the facts so that no other dictionary can take its ids.
            key = ("with callees", *map(id, below))
            facts = function.facts.setdefault(key, ({}, below))[0]
            self._closures[function] = facts
        return facts


_MISSING: dict[object, Any] = {}
