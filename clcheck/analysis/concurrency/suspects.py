"""The accesses that arithmetic cannot clear, and whose addresses a sample can work out."""

from clcheck.analysis.concurrency.diagnosis import other_half
from clcheck.analysis.concurrency.likely_arguments import (
    reversals,
)
from clcheck.analysis.concurrency.overlap import (
    ACROSS,
    LARGEST_GROUP,
    WITHIN,
    Arithmetic,
    by_region,
)
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.trace import Access, Trace, ingredients

_PATIENCE = 60  # pairs in one buffer to try arithmetic on, beyond which a search is cheaper
_MOST_SCATTERED = 8


class Suspects:
    def __init__(self, trace: Trace, *, is_single: bool) -> None:
        """`is_single` says that a group has one work-item."""
        self.trace = trace
        self.groups: list[tuple[list[Access], str]] = []  # each in one buffer, with a scope
        self.blind = False  # a slice has left out an index that matters
        self._find(is_single)

    def _find(self, is_single: bool) -> None:
        trace = self.trace
        typical, strict = (Arithmetic(trace, typical=x) for x in (True, False))
        for buffer, accesses in by_region(trace.accesses).items():
            if buffer.space == t.LOCAL and is_single and not trace.syncs:
                continue
            # An index from data is suspect only against a plain one in local memory, as in a lookup
            # in a table that is still being filled.
            plain = [access for access in accesses if not self.is_scattered(access)]
            for write in accesses:
                if write.changes and self.is_scattered(write) and self._is_tally(write):
                    self._suspect([other_half(trace, write) or write, write], WITHIN)
            if buffer.space != t.LOCAL or not plain:
                accesses = plain
            elif len(accesses) - len(plain) > _MOST_SCATTERED:
                accesses = plain + self._lookups(accesses)
            if all(a.kind == "atomic" for a in accesses) or not any(a.changes for a in accesses):
                continue
            # An argument or a macro in the index of a small array cannot be large.
            is_small = buffer.size or isinstance(buffer.type, t.Array)
            kinds = trace.kinds_of([access.offset for access in accesses])
            arithmetic = strict if is_small and kinds & tm.ARGUMENT else typical
            suspects: dict[str, dict[Access, None]] = {}
            for a, b, scope in arithmetic.suspects(accesses, _PATIENCE):
                if not (self.is_scattered(a.first) and self.is_scattered(b.first)):
                    suspects.setdefault(scope, {}).update(dict.fromkeys(a.members + b.members))
            for read, write, _ in reversals(plain):
                for scope in arithmetic.scopes(buffer):
                    suspects.setdefault(scope, {}).update({read: None, write: None})
            for scope, some in suspects.items():
                self._suspect(list(some), scope)

    def is_telling(self, a: Access, b: Access) -> bool:
        """Whether to report a pair. Two data-dependent indices count only in a histogram."""
        if not (self.is_scattered(a) and self.is_scattered(b)):
            return True
        return a.offset is b.offset and a.node is b.node and self._is_tally(a if a.changes else b)

    def _is_tally(self, write: Access) -> bool:
        """As in `bins[data[gid]]++`, where work-items are expected to pick the same element.

        `row[column[k]] += x` is none: a table of indices may well have each only once.
        """
        if write.kind != "write" or not _is_lookup(write):
            return False
        if (
            not (read := other_half(self.trace, write))
            or self.trace.kinds(write.offset) & tm.ATOMIC
        ):
            return False
        indices = [x for x in al.linear(write.offset)[1] if self.trace.kinds(x) & tm.SCATTERED]
        if write.region.space != t.LOCAL:
            return all(map(_is_bin, indices))
        if not all(isinstance(x, tm.Load) and x.hi > LARGEST_GROUP for x in indices):
            return True
        if write.value is None or read.value is None:
            return True  # the slice has left the values out
        return isinstance(al.sub(al.unwrap(write.value), read.value), tm.Const)

    def _suspect(self, accesses: list[Access], scope: str) -> None:
        self.blind |= any(a.partial or self.trace.kinds(a.offset) & tm.SKIPPED for a in accesses)
        known = [access for access in accesses if self._is_known(access, scope)]
        if any(access.changes for access in known):
            self.groups.append((known, scope))

    def _lookups(self, accesses: list[Access]) -> list[Access]:
        """Of the accesses whose index is data alone, a few after each barrier."""
        found: dict[object, list[Access]] = {}
        for access in filter(self.is_scattered, accesses):
            some = found.setdefault(access.since[0].barrier if access.since else None, [])
            if len(some) < _MOST_SCATTERED:
                some.append(access)
        return [access for some in found.values() for access in some if _is_lookup(access)]

    def is_scattered(self, access: Access) -> bool:
        """Whether its index is data that differs between work-items or iterations."""
        return bool(self.trace.kinds(access.offset) & tm.SCATTERED)

    def _is_known(self, access: Access, scope: str) -> bool:
        kinds = self.trace.kinds
        if kinds(access.offset) & (tm.UNMODELLED | tm.ATOMIC):
            return False
        for part in (
            ingredients(access.offset) if kinds(access.offset) & (tm.DATA | tm.ARGUMENT) else ()
        ):
            if isinstance(part, tm.Load) and scope == ACROSS and kinds(part) & tm.GROUP:
                return False
            # `packed >> 4 * lid` looks up a table in an argument, which is data like any other.
            if (
                isinstance(part, tm.Div)
                and isinstance(part.args[0], tm.Argument)
                and kinds(part) & tm.IDS
            ):
                return False
        return True


def _is_bin(index: tm.Term) -> bool:
    """Whether many values give one index: a byte, a few bits, or a truncated float."""
    return index.hi - index.lo < LARGEST_GROUP or (
        type(index) is tm.Apply and index.name == "trunc"
    )


def _is_lookup(access: Access) -> bool:
    """Whether an index is data alone, as in `t[key]`, and not `t[key + lid]`."""
    return not any(
        isinstance(x, tm.LocalId) for x in ingredients(access.offset, through_loads=False)
    )
