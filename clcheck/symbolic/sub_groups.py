"""The functions that a sub-group carries out together: collectives, shuffles and block accesses."""

import re

from clcheck.semantics import types as t
from clcheck.semantics.tree import Call, Expr
from clcheck.symbolic import algebra as al
from clcheck.symbolic import operators
from clcheck.symbolic import terms as tm
from clcheck.symbolic.expressions import Expressions
from clcheck.symbolic.terms import ZERO, Const, Term
from clcheck.symbolic.trace import Sync

# Every work-item of the sub-group must call these. The others work on whichever lanes are active.
_CONVERGENT = r"(intel_)?sub_group_(all|any|broadcast|(reduce|scan)_\w+|\w+_matrix_mad_\w+)"
_ONE_RESULT = r"(intel_)?sub_group_(all|any|broadcast|reduce_\w+)"  # the same in each lane


class SubGroups(Expressions):
    def sync(self, call: Call, kind: str, uniform: dict[int, Term]) -> Sync:
        sync = Sync(call, self.here(), kind, uniform)
        if not self.state.dead:
            self.trace.syncs.append(sync)
        return sync

    def _ask(self, name: str) -> Term:
        return self.trace.grid.sub_group_value(name) or ZERO

    def lane_arguments(self, call: Call) -> dict[int, Term]:
        """The id arguments of a broadcast, by position. They must be the same for all callers."""
        ids = call.arguments[1:] if "broadcast" in call.name else ()
        return {position: self.value(argument) for position, argument in enumerate(ids, 1)}

    def exchange(self, call: Call, wanted: bool) -> Term:
        """A collective function or a shuffle."""
        lanes = self.lane_arguments(call)
        if re.fullmatch(_CONVERGENT, call.name):
            self.sync(call, "sub-group", lanes)
        if lanes:
            self.only_from(call, al.equal(self._ask("get_sub_group_local_id"), lanes[1]))
        elif "shuffle" in call.name or "rotate" in call.name:
            self.only_from(call, None)
        if not wanted or not re.fullmatch(_ONE_RESULT, call.name):
            return self.unknown(call.type) if wanted else ZERO
        # It is some function of the sub-group's number. Samples work it out from the operands.
        if self.slice is None:
            operands = [self.value(argument) for argument in call.arguments]
            run = self.opaque(call.name, call.type, tm.GROUP | tm.UNMODELLED)
            held = self.opaque("operands", call.type, 0, *operands)
            assert isinstance(run, tm.Opaque) and isinstance(held, tm.Opaque)
            run.site.gathers = held.site
        else:
            run = self.opaque(call.name, call.type, tm.GROUP | tm.UNMODELLED | tm.SKIPPED)
        return operators.apply(call.name, call.type, run, self._ask("get_sub_group_id"))

    def only_from(self, call: Call, is_source: Term | None) -> None:
        """Excuse uninitialized operands in the lanes that a broadcast or a shuffle does not read.

        `is_source` is the condition of being a lane that it reads, if that is known.
        """
        operands = {node for argument in call.arguments for node in argument.walk()}
        private = self.trace.private
        for read in reversed(private):
            if read.node not in operands or read.at.calls != self.calls:
                break
            if read.kind != "read" or type(read.offset) is not Const:
                continue
            if is_source is not None:
                read.at = read.at._replace(guard=(*read.at.guard, *al.conjuncts(is_source)))
            elif any(write.changes and write.region is read.region for write in private):
                read.unset = 0

    def block_access(self, call: Call, wanted: bool) -> Term:
        """Intel's block read or write: lane i has elements i, i + width, i + 2 * width, ..."""
        pointer: Expr = call.arguments[0]
        assert isinstance(pointer.type, t.Pointer)
        address, element = self.value(pointer), pointer.type.target
        self.sync(call, "sub-group", {0: address})
        storing = call.type is t.VOID
        type = call.arguments[1].type if storing else call.type
        stored: list[Term | None] = [None] * getattr(type, "length", 1)
        if storing and self.slice is None:
            stored = [*operators.lanes(self.value(call.arguments[1]), type)]
        lane, width = self._ask("get_sub_group_local_id"), self._ask("get_max_sub_group_size")
        loaded = []
        for n, value in enumerate(stored):
            own = al.add(address, al.add(lane, width, n), self.size(element))
            place = self.pointee(own, pointer.type.place)
            if storing:
                self.write(place, element, value, call)
            else:
                loaded.append(self.read(place, element, call, wanted))
        if not loaded or not wanted:
            return ZERO
        return operators.vector(loaded, type) if isinstance(type, t.Vector) else loaded[0]
