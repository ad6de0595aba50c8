"""The memory of the work-item that is being run: its own variables, and what it shares."""

from typing import NamedTuple

from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency import values
from clcheck.analysis.concurrency.flow import Jump, State
from clcheck.analysis.concurrency.slicing import Slice
from clcheck.analysis.concurrency.terms import ZERO, Term, const
from clcheck.analysis.concurrency.trace import (
    Access,
    Buffer,
    Context,
    Cycle,
    GaveUpError,
    Site,
    Trace,
)
from clcheck.semantics import types as t
from clcheck.semantics.layout import size_of
from clcheck.semantics.tree import Call, Expr, Function, Node, Variable
from clcheck.semantics.unit import Unit

_MAX_DEPTH = 60  # of a term that is kept in a variable
_MAX_STORES = 600  # to one array


class Place(NamedTuple):
    """An lvalue: bytes into a private variable or, if `variable` is None, an address."""

    variable: object
    offset: Term
    space: int = t.PRIVATE


def base_of(address: Term) -> Term | None:
    """The one buffer or variable that an address is plainly in."""
    found = [(m, f) for m, f in tm.linear(address)[1].items() if m.op in ("buffer", "object")]
    return found[0][0] if len(found) == 1 and found[0][1] == 1 else None


class Machine:
    def __init__(self, unit: Unit, trace: Trace, slice: Slice | None, budget: int) -> None:
        self.unit, self.trace = unit, trace
        self.slice = slice  # of the current function; None when everything is run
        self.budget = budget
        self.state = State()
        self.jumps: list[Jump] = []
        self.function: Function = trace.kernel
        self.path: tuple[tuple[Node, tuple[Term, ...]], ...] = ((trace.kernel.body, ()),)
        self.calls: tuple[Call, ...] = ()
        self.cycles: tuple[Cycle, ...] = ()
        self.counters: tuple[Term, ...] = ()
        self.escaped: dict[object, t.Type] = {}  # private variables whose address was taken
        self.buffers: dict[object, Term] = {}
        self._contents: dict[Buffer, Site] = {}
        self._order = 0

    def value(self, expr: Expr) -> Term:
        raise NotImplementedError

    def run(self, node: Node) -> None:
        raise NotImplementedError

    def here(self) -> Context:
        self._order += 1
        return Context(self.state.guard, self.cycles, self.calls, self.path, self._order)

    def spend(self) -> None:
        self.budget -= 1 + len(self.state.guard) // 256
        if self.budget < 0:
            raise GaveUpError("it is too large, with its calls inlined")

    def size(self, type: t.Type) -> int:
        if isinstance(type, t.Scalar):
            return type.size
        size = 1 if type is t.VOID else size_of(type, self.unit.dialect.address_bits)
        if size is None:
            raise GaveUpError(f"the size of `{type}` is not known")
        return size

    def cannot_model(self, node: Node, what: str) -> None:
        if not self.state.dead:
            self.trace.unmodelled.append((node, what))

    def opaque(self, name: str, type: t.Type, kinds: int, *sources: Term) -> Term:
        """A new unknown, which depends on these kinds of things and on the sources."""
        site = Site(name, type, kinds, list(sources))
        self.trace.sites.append(site)
        mask = tm.LATE
        if not type.is_arithmetic:
            for source in sources:
                mask |= source.mask & (tm.BUFFER | tm.OBJECT)
        return tm.make("opaque", self.counters, site, mask, *values.bounds(type))

    def unknown(self, type: t.Type) -> Term:
        return self.opaque("unknown", type, tm.ITEM | tm.GROUP | tm.MURKY)

    def skipped(self, type: t.Type) -> Term:
        return self.opaque("skipped", type, tm.ITEM | tm.GROUP | tm.MURKY | tm.SKIPPED)

    def buffer(self, key: object, name: str, type: t.Type, space: int) -> Term:
        if key not in self.buffers:
            bits = self.unit.dialect.address_bits
            size = None if isinstance(type, t.Pointer | t.Image) else size_of(type, bits)
            buffer = Buffer(name, type, space, size, frozen=space == t.CONSTANT)
            lowest = int(not isinstance(type, t.Pointer))  # the host may pass a null pointer
            self.buffers[key] = tm.make("buffer", (), buffer, tm.BUFFER, lowest, tm.INF)
        return self.buffers[key]

    def address(self, place: Place, type: t.Type) -> Term:
        if place.variable is None:
            return place.offset
        self.escaped[place.variable] = getattr(place.variable, "type", type)
        return tm.add(tm.make("object", (), place.variable, tm.OBJECT, 1, tm.INF), place.offset)

    def pointee(self, address: Term, space: int) -> Place:
        if address.mask & tm.OBJECT and (base := base_of(address)) and base.op == "object":
            return Place(base.data, tm.sub(address, base))
        if space & t.GENERIC and address.mask & (tm.OBJECT | tm.BUFFER) == tm.OBJECT:
            # A loop may yet turn it to shared memory.
            return Place(None, address, t.PRIVATE | t.GENERIC * bool(address.mask & tm.CARRIED))
        return Place(None, address, space & t.SPACES)

    # Private variables

    def follows(self, variable: object) -> bool:
        """Whether the variable, which is named in the current function, has a value."""
        return (
            self.slice is None or type(variable) is not Variable or variable in self.slice.tracked
        )

    def set(self, variable: object, value: Term, type: t.Type) -> None:
        if value.depth > (_MAX_STORES if value.op == "store" else _MAX_DEPTH):
            value = self.opaque("intricate", type, tm.MURKY, value)
        self.state.values[variable] = value

    def clobber(self, address: Term, *sources: Term) -> None:
        """Forget the private memory that a pointer may lead to."""
        base = base_of(address)
        variables = [base.data] if base else list(self.escaped)
        for variable in variables:
            if (old := self.state.values.get(variable)) is not None:
                type = self.escaped[variable]
                changed = self.opaque("changed", type, tm.MURKY, old, address, *sources)
                self.state.values[variable] = changed

    # Any memory

    def read(self, place: Place, type: t.Type, node: Node) -> Term:
        variable, offset, space = place
        if variable is not None:
            whole = self.state.values.get(variable)
            if whole is None:
                return self.skipped(type) if self.slice else self.unknown(type)
            if offset is ZERO and getattr(variable, "type", None) is type:
                return whole
            return self._part(variable, whole, offset, type)
        if space & t.PRIVATE:
            if offset.op == "ite":
                parts = [self.read(self.pointee(x, space), type, node) for x in offset.args[1:]]
                return tm.ite(offset.args[0], *parts)
            if space & t.GENERIC:
                self.cannot_model(node, "a generic pointer that changes in a loop")
            return self.skipped(type) if self.slice else self.unknown(type)
        base = base_of(offset)
        if base is not None and base.data.frozen:
            return self._frozen(base, offset, type)
        access = self.access(node, "read", offset, const(self.size(type)), space)
        if isinstance(node, Expr) and node.place & t.VOLATILE:
            access.operation = "volatile"
        site = Site("load", type, tm.DATA | tm.GROUP, buffer=base.data if base else None)
        access.value = tm.make(
            "load", (offset, *self.counters), (site, type), tm.LATE, *values.bounds(type)
        )
        return access.value

    def _part(self, variable: object, whole: Term, offset: Term, type: t.Type) -> Term:
        held: t.Type = getattr(variable, "type", type)
        if isinstance(held, t.Scalar | t.Pointer) and self.size(held) == self.size(type):
            return values.reinterpret(whole, held, type)
        return values.pick(whole, offset, self.size(type), type)

    def _frozen(self, base: Term, address: Term, type: t.Type) -> Term:
        site = self._contents.get(base.data)
        if site is None:
            kinds = tm.DATA | (tm.GROUP if base.data.space == t.LOCAL else 0)
            site = self._contents[base.data] = Site("load", type, kinds, buffer=base.data)
        return tm.make("load", (address,), (site, type), tm.LATE, *values.bounds(type))

    def write(self, place: Place, type: t.Type, value: Term | None, node: Node) -> None:
        """`value` is None if a slice has left it out."""
        variable, offset, space = place
        if variable is None and not space & t.PRIVATE:
            self.access(node, "write", offset, const(self.size(type)), space).value = value
        elif variable is None:
            if space & t.GENERIC:
                self.cannot_model(node, "a generic pointer that changes in a loop")
            if offset.mask & tm.OBJECT or not self.slice:
                self.clobber(offset, value or self.skipped(type))
        elif (whole := self.state.values.get(variable)) is not None:
            value = value or self.skipped(type)
            held: t.Type = getattr(variable, "type", type)
            if offset is not ZERO or held is not type:
                size = self.size(type)
                if isinstance(held, t.Scalar | t.Pointer) and self.size(held) == size:
                    value = values.reinterpret(value, type, held)
                elif isinstance(held, t.Scalar | t.Pointer):
                    value = self.opaque("partly changed", held, tm.MURKY, whole, offset, value)
                else:
                    value = values.store(whole, offset, size, type, value)
            self.set(variable, value, held)

    def access(self, node: Node, kind: str, address: Term, size: Term, space: int) -> Access:
        state = self.state
        access = Access(
            node, self.here(), kind, address, size, space, state.origins, state.in_flight
        )
        if not state.dead:
            self.trace.accesses.append(access)
        return access
