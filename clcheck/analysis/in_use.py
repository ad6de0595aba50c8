"""The part of a program that matters to it, without the unused bulk of its headers."""

from clcheck.semantics.tree import Definition, Function
from clcheck.semantics.unit import Unit


def definitions_in_use(unit: Unit) -> list[Definition]:
    """What follows the program's last include, and all that its functions reach, in order."""
    stream = unit.stream
    own: list[Definition] = []
    for definition in reversed(unit.definitions):
        if stream.runs[stream.order(definition.start)[0]].chunk.file not in stream.sources:
            break
        own.append(definition)
    roots = dict.fromkeys([*unit.kernels, *(it for it in own if isinstance(it, Function))])
    found = {*own, *unit.reachable(*roots)}
    return sorted(found, key=lambda definition: stream.order(definition.start))
