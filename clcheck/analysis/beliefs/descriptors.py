"""Offsets and strides that the host passes for a buffer, and that its indices leave out."""

from collections.abc import Iterator
from itertools import pairwise, permutations
from typing import NamedTuple

from clcheck.analysis.beliefs.lengths import sole_unused_parameter
from clcheck.analysis.beliefs.names import LENGTHS, OFFSETS, is_named_for, role_of
from clcheck.semantics import types as t
from clcheck.semantics.tree import Variable
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.trace import Access, Trace, ingredients


class Ignored(NamedTuple):
    access: Access
    name: str  # of the argument or the member
    parameter: Variable
    sibling: str = ""  # the like argument of another buffer, which that buffer's index does use
    sibling_access: Access | None = None
    is_borrowed: bool = False  # the access uses the sibling in its place


def ignored_arguments(trace: Trace) -> Iterator[Ignored]:
    pairs = _described_buffers(trace.function.parameters)
    if not pairs or trace.lost or trace.unchecked:
        return
    accesses: dict[Variable | None, list[Access]] = {}
    for access in trace.accesses:
        accesses.setdefault(access.region.variable, []).append(access)
    applied = {
        buffer: found
        for buffer in dict(pairs)
        if buffer in accesses and (found := _arguments_in(trace, accesses[buffer])) is not None
    }
    pairs = [pair for pair in pairs if pair[0] in applied]
    suspects: dict[str, Ignored] = {}
    for (buffer, parameter), (other, described) in permutations(pairs, 2):
        for name, sibling in _counterparts(parameter, described, applied[other]):
            if other is not buffer and name not in applied[buffer]:
                is_borrowed = sibling in applied[buffer]
                if is_borrowed or name not in suspects:
                    own, theirs = accesses[buffer][0], accesses[other][0]
                    suspects[name] = Ignored(own, name, parameter, sibling, theirs, is_borrowed)
    for buffer, parameter in pairs:
        if not parameter.uses and role_of(parameter.name) is OFFSETS:
            alone = Ignored(accesses[buffer][0], parameter.name, parameter)
            suspects.setdefault(parameter.name, alone)
    inputs = [it for it in suspects.values() if it.access.region.frozen]
    for it in suspects.values():
        if it.name == it.parameter.name:
            is_forgotten = it.parameter is sole_unused_parameter(trace)
            if is_forgotten and (it.is_borrowed or role_of(it.name) is OFFSETS):
                yield it
        # Outputs, temporaries and constant buffers are usually allocated for the call, so their
        # offset is 0 and may be left out.
        elif (inputs == [it] and it.access.region.space != t.CONSTANT) or (
            it.is_borrowed and role_of(it.name) is OFFSETS
        ):
            yield it


def _arguments_in(trace: Trace, accesses: list[Access]) -> dict[str, tm.Argument] | None:
    """The arguments in a buffer's indices, by name; None if an index is not fully modelled."""
    offsets = [access.offset for access in accesses]
    if any(access.partial for access in accesses) or trace.kinds_of(offsets) & tm.UNMODELLED:
        return None
    # `p[inside ? i : 0]` uses element 0 as a dummy, which shows that no offset is meant.
    if any(type(x) is tm.Choice and tm.ZERO in x.args for it in offsets for x in al.linear(it)[1]):
        return None
    parts = ingredients(*offsets, through_loads=False)
    return {part.name: part for part in parts if type(part) is tm.Argument}


def _described_buffers(parameters: list[Variable]) -> list[tuple[Variable, Variable]]:
    """Each buffer with the struct that follows it, and with the scalars that are named for it."""
    pairs = []
    buffers = [it for it in parameters if type(it.type) is t.Pointer]
    has_unused = not all(it.uses for it in parameters)
    for before, parameter in pairwise(parameters) if buffers else ():
        if parameter.type.is_unknown or type(parameter.type) is t.Struct:
            if before in buffers and not role_of(parameter.name):
                pairs.append((before, parameter))
                continue
        if (
            has_unused
            and parameter not in buffers
            and role_of(parameter.name) not in (None, LENGTHS)
        ):
            named = [it for it in buffers if is_named_for(parameter.name, it.name)]
            if not named and before in buffers:
                named = [before]
            pairs += [(it, parameter) for it in named if len(named) == 1]
    return pairs


def _counterparts(
    parameter: Variable, other: Variable, applied: dict[str, tm.Argument]
) -> Iterator[tuple[str, str]]:
    """Pairs of like names, as `in.offset` and `out.offset`, of which the second is `applied`."""
    if role := role_of(parameter.name):
        if role is role_of(other.name) and other.name in applied:
            yield parameter.name, other.name
    elif str(parameter.type) == str(other.type):
        for name, argument in applied.items():
            member = name.removeprefix(other.name)
            if argument.parameter == other.name and role_of(member) is OFFSETS:
                yield parameter.name + member, name
