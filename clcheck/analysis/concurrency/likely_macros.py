"""Sensible values for the macros that the host defines, such as a tile's side or a radius.

A macro in the length of a local array, or in the required size of the group, is tied to the launch:
with `local float t[TILE]` and `t[lid]`, it is at least the group's size. It gets the least value
that keeps every index within its array.
"""

from math import prod

from clcheck.analysis.concurrency.likely_arguments import room_left
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.inputs import Inputs, unknowns
from clcheck.symbolic.sampling import Sample, Shape, UnsureError, corners, of
from clcheck.symbolic.terms import Term
from clcheck.symbolic.trace import Point, Trace


def macros_in(*terms: Term) -> list[Term]:
    return [
        x
        for x in unknowns(*terms)
        if isinstance(x, tm.Argument) and x.parameter is None and x.name.isidentifier()
    ]


class TiedMacros:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._limits: dict[tuple[Point, Term, Term], list[Term]] = {}  # each with its macros
        self._facts = {fact: macros for fact in trace.facts if (macros := macros_in(fact))}
        seen = set()
        for it in trace.subscripts if "value" in trace.unknown_names.values() else ():
            key = it.at.guard, it.index, it.length
            if it.node.place & t.LOCAL and key not in seen:
                seen.add(key)
                macros = macros_in(it.length, it.index)
                is_plain = not trace.kinds(it.index) & (tm.DATA | tm.UNMODELLED)
                if macros and is_plain and len(macros) == len(unknowns(it.length, it.index)):
                    self._limits[it.at, it.index, al.plus(it.length, -1)] = macros
        groups = (*self._facts.values(), *self._limits.values())
        self.macros = list(dict.fromkeys(macro for some in groups for macro in some))
        self._fitted: dict[tuple[Shape, int], dict[Term, int]] = {}

    def fitted(self, shape: Shape, least: int) -> dict[Term, int]:
        """Each macro is `least`, or else the nearest value that breaks the fewest limits."""
        if self.macros and (shape, least) not in self._fitted:
            total = prod(shape.local_size)
            sides = {n * k + halo for n in shape.local_size for k in (1, 2) for halo in (0, 2)}
            larger = sorted(n for n in {*sides, *[total << k for k in range(5)]} if n > least)
            smaller = [least >> k for k in range(1, least.bit_length())]
            values = self._fitted[shape, least] = dict.fromkeys(self.macros, least)
            for macro in self.macros * 2:
                fewest = self._broken(shape, values, macro)
                for value in (*larger, *smaller):
                    if not fewest:
                        break
                    if (broken := self._broken(shape, {**values, macro: value}, macro)) < fewest:
                        values[macro], fewest = value, broken
        return self._fitted.get((shape, least), {})

    def _broken(self, shape: Shape, values: dict[Term, int], macro: Term) -> int:
        """How many of the limits with this macro in them do not hold."""
        inputs = Inputs(1 << 20, [], set())
        inputs.arguments.update(values)
        sample = Sample(self.trace, shape, corners(shape), inputs, rough=True)
        broken = 0
        for fact, macros in self._facts.items():
            try:
                if macro in macros and not of(sample.value(fact), 0):
                    broken += len(self._limits) + 1  # a required size outweighs every array
            except UnsureError:
                continue
        for (at, index, most), macros in self._limits.items():
            broken += macro in macros and (room_left(sample, at, index, most) or 0) < 0
        return broken
