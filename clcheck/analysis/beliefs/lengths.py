"""Length arguments that the guard of their buffer ignores: `if (i < src_len) dst[i] = ...`."""

from collections.abc import Iterator
from typing import NamedTuple

from clcheck.analysis.beliefs.limits import (
    Limit,
    buffer_accesses,
    limits_at,
    may_bound,
    offset_of,
    use_of,
)
from clcheck.analysis.beliefs.names import LENGTHS, along_other_axis, is_named_for, role_of
from clcheck.analysis.witness import subjects
from clcheck.semantics.tree import Node, Variable
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import ZERO
from clcheck.symbolic.trace import Access, Trace


class IgnoredLength(NamedTuple):
    access: Access
    length: str
    evidence: Node  # the parameter, or an access to the buffer's last element
    tested: Limit | None = None  # the guard that the access has instead


def ignored_lengths(trace: Trace) -> Iterator[IgnoredLength]:
    accesses = buffer_accesses(trace)
    if unused := sole_unused_parameter(trace):
        if role_of(unused.name) is LENGTHS and unused.type.is_integer:
            yield from _never_tested(trace, accesses, unused)
    for last in accesses:
        if not last.offset.mask & ~(tm.ARGUMENT | tm.WRAPPED):
            constant, parts = al.linear(offset_of(trace, last))
            if [*parts.values()] == [last.size.lo] and constant in (0, -last.size.lo):
                length = next(iter(parts))
                if type(length) is tm.Argument and role_of(length.name) is LENGTHS:
                    own = [access for access in accesses if access.region is last.region]
                    yield from _tested_against_another(trace, own, length.name, last.node)


def sole_unused_parameter(trace: Trace) -> Variable | None:
    """The one unused parameter. If there are several, the signature is probably a shared one."""
    unused = [it for it in trace.function.parameters if not it.uses]
    if len(unused) != 1 or trace.function.broken or "unused" in unused[0].attributes:
        return None
    return unused[0]


def _never_tested(
    trace: Trace, accesses: list[Access], length: Variable
) -> Iterator[IgnoredLength]:
    own = [access for access in accesses if is_named_for(length.name, access.region.name)]
    yield from _tested_against_another(trace, own, length.name, length)
    if along_other_axis(length.name, 1) or along_other_axis(length.name, -1):
        return  # all the sizes of an image are often passed as a matter of course
    if not any(trace.kinds_of(access.at.guard) & (tm.IDS | tm.UNMODELLED) for access in accesses):
        for access in accesses:
            if access.changes and access.offset is al.mul(trace.grid.ids[0], access.size):
                yield IgnoredLength(access, length.name, length)
                return


def _tested_against_another(
    trace: Trace, accesses: list[Access], length: str, evidence: Node
) -> Iterator[IgnoredLength]:
    """The first `v[i]` under `i < m`, where `m` is another argument than `v`'s `length`."""
    for access in accesses:
        if any(repr(x) == length for test in access.at.guard for x in subjects(trace, test)):
            continue
        for limit in limits_at(trace, access):
            use = use_of(trace, access, limit)
            if use and use.stride is access.size and use.rest is ZERO and limit.slack == 0:
                others = [
                    x for x in access.at.guard if x is not limit.test and not x.mask & tm.LATE
                ]
                if type(limit.extent) is tm.Argument and limit.extent.parameter:
                    if not any(may_bound(trace, test, limit) for test in others):
                        yield IgnoredLength(access, length, evidence, limit)
                        return
