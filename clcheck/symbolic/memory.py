"""The memory of the work-item that is being run: its own variables, and what it shares."""

from msgspec import Struct

from clcheck.ir.instructions import Body
from clcheck.ir.locations import has_open_length
from clcheck.ir.outline import may_lead_to_private, origins
from clcheck.ir.sizes import ALL_BYTES, LARGEST_FOLLOWED, byte_range, nominal_size
from clcheck.ir.slicing import Slice
from clcheck.semantics import types as t
from clcheck.semantics.layout import size_of
from clcheck.semantics.tree import Call, Expr, Node, Variable
from clcheck.symbolic import algebra as al
from clcheck.symbolic import operators
from clcheck.symbolic import terms as tm
from clcheck.symbolic.job import Job
from clcheck.symbolic.state import State
from clcheck.symbolic.terms import ZERO, Address, Const, Term, const
from clcheck.symbolic.trace import Access, GaveUpError, LoopRun, Point, Region, Site, Trace

_MAX_DEPTH = 60  # of a term that is kept in a variable
_MAX_STORES = 600  # to one array
_BUDGET = 400_000  # instructions
_ANYONE = tm.ITEM | tm.GROUP


class Place(Struct, frozen=True):
    """An lvalue: a byte offset into a region. If `start` is None, `offset` is the whole address."""

    start: Address | None
    offset: Term
    space: int
    through_pointer: bool = True

    def at(self, offset: Term) -> "Place":
        return Place(self.start, offset, self.space, self.through_pointer)


def base_of(address: Term) -> Address | None:
    """The base of an address of the form `region + offset`; None for any other form."""
    if type(address) is Address:
        return address
    if type(address) is not tm.Sum:
        return None
    pairs = zip(address.args, address.factors, strict=False)
    found = [(part, factor) for part, factor in pairs if type(part) is Address]
    return found[0][0] if len(found) == 1 and found[0][1] == 1 else None


class Memory:
    def __init__(self, job: Job, trace: Trace, body: Body, slice: Slice | None) -> None:
        self.job, self.unit, self.trace = job, job.unit, trace
        self.bits = job.unit.dialect.address_bits
        self.body = body  # of the current function
        self.slice = slice  # of the current function; None when everything is run
        self.state = State()
        self.temporaries: dict[object, Term] = {}
        self.statement: Node = body.function.body
        self.path: tuple[tuple[Node, tuple[Term, ...]], ...] = ()
        self.calls: tuple[Call, ...] = ()
        self.loops: tuple[LoopRun, ...] = ()
        self.counters: tuple[Term, ...] = ()
        self.starts: dict[object, Address] = {}  # of each variable
        self.escaped: dict[Region, None] = {}  # private variables whose address was taken
        self.holders: dict[Region, object] = {}  # the key of each in `state.values`
        self._contents: dict[Region, Site] = {}
        self._order = 0
        self._budget = _BUDGET

    def value(self, expr: Expr) -> Term:
        raise NotImplementedError

    def here(self) -> Point:
        self._order += 1
        guard = self.state.guard
        path = (*self.path, (self.statement, guard))
        return Point(guard, self.loops, self.calls, path, self._order)

    def spend(self, steps: int) -> None:
        self._budget -= steps + len(self.state.guard) // 256
        if self._budget < 0:
            raise GaveUpError("it is too large, with its calls inlined")

    def size(self, type: t.Type) -> int:
        return nominal_size(type, self.bits)

    def length(self, array: t.Array | t.Vector) -> Term | None:
        written = getattr(array, "length_expr", None)
        return self.value(written) if written else const(array.length) if array.length else None

    def stride(self, type: t.Type) -> Term:
        """The size of a type, which for an array may rest on a macro."""
        if isinstance(type, t.Array) and has_open_length(type):
            return al.mul(self.length(type) or self.unknown(t.INT), self.stride(type.element))
        return const(self.size(type))

    def cannot_model(self, node: Node, what: str) -> None:
        if not self.state.dead:
            self.trace.unmodelled.append((node, what))

    def opaque(self, name: str, type: t.Type, kinds: int, *sources: Term) -> Term:
        """A new unknown, which depends on these kinds of things and on the sources."""
        site = Site(name, type, kinds, list(sources))
        mask = operators.DATA
        if sources:
            self.trace.sites.append(site)
            for source in () if type.is_arithmetic else sources:
                mask |= source.mask & (tm.BUFFER | tm.OBJECT)
        return tm.make(tm.Opaque, self.counters, (type, site), mask, *operators.bounds(type))

    def unknown(self, type: t.Type) -> Term:
        return self.opaque("unknown", type, _ANYONE | tm.UNMODELLED)

    def left_out(self, type: t.Type) -> Term:
        """A value that is not known: in a slice, because the slice had no use for it."""
        if self.slice is None:
            return self.unknown(type)
        return self.opaque("skipped", type, _ANYONE | tm.UNMODELLED | tm.SKIPPED)

    # Regions

    def start_of(self, holder: Variable | Expr, type: t.Type, space: int) -> Address:
        """The address of a variable, a string or a temporary, whose region is made once."""
        start = self.starts.get(holder)
        if start is None:
            variable = holder if isinstance(holder, Variable) else None
            size = size_of(type, self.bits)
            if size is None and isinstance(type, t.Array) and has_open_length(type):
                size = getattr(self.stride(type), "value", None)
            elif size is None and not isinstance(type, t.Array | t.Struct):
                size = self.size(type)
            name = variable.name if variable else "a temporary"
            region = Region(name, type, space, variable, size, frozen=space == t.CONSTANT)
            self.holders[region] = holder
            start = self.starts[holder] = self.address_of(region)
        return start

    @staticmethod
    def address_of(region: Region, member: tuple[t.Field, int] | None = None) -> Address:
        mask = tm.OBJECT if region.space == t.PRIVATE else tm.BUFFER
        may_be_null = region.size is None and isinstance(region.type, t.Pointer)
        return tm.make(Address, (), (region, member), mask, int(not may_be_null), tm.INF)

    def address(self, place: Place) -> Term:
        if place.start is None:
            return place.offset
        if place.space == t.PRIVATE:
            self.escaped[place.start.region] = None
        return al.add(place.start, place.offset)

    def pointee(self, address: Term, space: int) -> Place:
        if type(address) is Address:
            return Place(address, ZERO, address.region.space)
        if start := base_of(address):
            return Place(start, al.sub(address, start), start.region.space)
        space &= t.SPACES
        if space & t.GENERIC and address.mask & (tm.OBJECT | tm.BUFFER):
            if address.mask & tm.BUFFER:
                return Place(None, address, t.GENERIC)
            # A generic pointer that a loop changes may point to shared memory in a later iteration.
            return Place(None, address, t.PRIVATE | t.GENERIC * bool(address.mask & tm.CARRIED))
        return Place(None, address, t.GENERIC if space == t.ANY_SPACE else space)

    # Private variables

    def set(self, holder: object, value: Term, type: t.Type) -> None:
        if value.depth > _MAX_DEPTH:
            if value.depth > _MAX_STORES or not isinstance(value, tm.Update):
                value = self.opaque("intricate", type, tm.UNMODELLED, value)
        self.state.values[holder] = value

    def clobber(self, address: Term, *sources: Term, initializes: bool = True) -> None:
        """Give unknown values to the private variables that a pointer may alias."""
        start = base_of(address)
        for region in [start.region] if start else list(self.escaped):
            if initializes:
                self.initialize(region, ALL_BYTES)
            holder = self.holders.get(region)
            if (old := self.state.values.get(holder)) is not None:
                changed = self.opaque("changed", region.type, tm.UNMODELLED, old, address, *sources)
                self.state.values[holder] = changed

    def _part(self, region: Region, offset: Term, type: t.Type) -> Term:
        whole = self.state.values.get(self.holders.get(region))
        if whole is None:
            return self.left_out(type)
        held, size = region.type, self.size(type)
        if offset is ZERO and held is type:
            return whole
        if not isinstance(held, t.Array | t.Struct | t.Vector) and self.size(held) == size:
            return operators.reinterpret(whole, held, type)
        return operators.pick(whole, offset, size, type)

    def _set_part(self, region: Region, offset: Term, type: t.Type, value: Term | None) -> None:
        holder = self.holders.get(region)
        whole = self.state.values.get(holder)
        if whole is None:
            return
        value, held, size = value or self.left_out(type), region.type, self.size(type)
        if offset is not ZERO or held is not type:
            if isinstance(held, t.Array | t.Struct | t.Vector):
                value = operators.store(whole, offset, size, type, value)
            elif self.size(held) == size:
                value = operators.reinterpret(value, type, held)
            else:
                value = self.opaque("partly changed", held, tm.UNMODELLED, whole, offset, value)
        self.set(holder, value, held)

    # Any memory

    def read(
        self, place: Place, type: t.Type, node: Node, wanted: bool = True, bytes: int = 0
    ) -> Term:
        """Record a read. Its result is a dummy unless it is `wanted`."""
        access = self.touch(node, "read", place, self.size(type), bytes)
        if access and isinstance(node, Expr) and node.place & t.VOLATILE:
            access.operation, wanted = "volatile", True
        if not wanted:
            return ZERO
        value = self.contents(place, type)
        if access:
            access.value = value
        return value

    def contents(self, place: Place, type: t.Type) -> Term:
        start, offset, space = place.start, place.offset, place.space
        region = start.region if start else None
        if space & t.PRIVATE:
            if region is not None:
                return self._part(region, offset, type)
            if isinstance(offset, tm.Choice):
                parts = [self.contents(self.pointee(x, space), type) for x in offset.args[1:]]
                return al.choice(offset.args[0], *parts)
            return self.left_out(type)
        address = al.add(start, offset) if start else offset
        if region is None or not region.frozen:
            site = Site("load", type, tm.DATA | tm.GROUP, region=region)
            args = (address, *self.counters)
        else:
            if region not in self._contents:
                kinds = tm.DATA | (tm.GROUP if space == t.LOCAL else 0)
                self._contents[region] = Site("load", type, kinds, region=region)
            site, args = self._contents[region], (address,)
        return tm.make(tm.Load, args, (type, site), operators.DATA, *operators.bounds(type))

    def write(
        self, place: Place, type: t.Type, value: Term | None, node: Node, bytes: int = 0
    ) -> None:
        """`value` is None if a slice has left it out."""
        access = self.touch(node, "write", place, self.size(type), bytes)
        if access:
            access.value = value
        if place.space & t.PRIVATE:
            if place.start is not None:
                self._set_part(place.start.region, place.offset, type, value)
            else:
                self.clobber(ZERO, place.offset, value or self.left_out(type), initializes=False)
                for region in self._may_be_in(node):
                    self.initialize(region, ALL_BYTES)

    def _may_be_in(self, lvalue: Node) -> list[Region]:
        """The private variables that an lvalue may alias, by a flow-insensitive analysis."""
        found = origins(self.body.function, lvalue) if isinstance(lvalue, Expr) else []
        if not found or any(v.scope == "parameter" for v in found):
            return list(self.escaped)
        is_direct = all(not may_lead_to_private(getattr(v.type, "target", v.type)) for v in found)
        return [region for region in self.escaped if region.variable in found or not is_direct]

    def initialize(self, region: Region, written: int) -> None:
        self.state.initialize(region, written)
        if region.usage:
            region.usage.writes |= written

    def touch(
        self, node: Node, kind: str, place: Place, size: int, bytes: int = 0
    ) -> Access | None:
        """Record an access, unless it is private, certainly in bounds and to initialized bytes."""
        start, offset, space = place.start, place.offset, place.space
        if start is None:
            if space == t.PRIVATE | t.GENERIC:
                self.cannot_model(node, "a generic pointer that changes in a loop")
            return self.access(node, kind, place, const(size), bytes)
        region = start.region
        usage = region.usage
        if usage is None and space != t.PRIVATE:
            if space == t.CONSTANT and region.size and not place.through_pointer:
                return None
            return self.access(node, kind, place, const(size), bytes)
        unset = self.state.unset.get(region, 0)
        if type(offset) is not Const or not 0 <= offset.value < LARGEST_FOLLOWED:
            is_plain = not (unset or usage) and (not place.through_pointer or _fits(place, size))
            return None if is_plain else self.access(node, kind, place, const(size), bytes)
        at = offset.value
        touched = (bytes or byte_range(0, size)) << at
        matters = bool(unset & touched)
        if usage is not None:
            usage.low, usage.high = min(usage.low, at), max(usage.high, at + size)
            if kind != "write":
                usage.reads |= unset & touched
            if kind != "read":
                usage.writes |= touched
            matters = False
        if kind == "write" and unset & touched:
            # A write under the same path condition as the declaration always runs, so it needs no
            # record.
            matters = matters and self.state.guard != self.state.declared_under.get(region)
            self.state.initialize(region, touched)
        if matters or (usage is None and place.through_pointer and not _fits(place, size)):
            return self.access(node, kind, place, const(size), bytes)
        return None

    def access(self, node: Node, kind: str, place: Place, size: Term, bytes: int = 0) -> Access:
        state, start = self.state, place.start
        access = Access(
            node,
            self.here(),
            kind,
            place.offset,
            size,
            place.space,
            state.barriers,
            state.in_flight,
        )
        access.through_pointer, access.bytes = place.through_pointer, bytes or ALL_BYTES
        is_own = place.space & t.PRIVATE
        if start is not None:
            access.region, access.member = start.region, start.member
            is_own = is_own or bool(start.region.usage)
        if is_own:
            access.unset = state.unset.get(access.region, 0)
        if not state.dead:
            (self.trace.private if is_own else self.trace.accesses).append(access)
        return access


def limits_of(region: Region, member: tuple[t.Field, int] | None) -> tuple[int, int | None]:
    """The bytes of a region that a pointer into it may reach."""
    if member is None:
        return 0, region.size
    field, start = member
    return start, start + (size_of(field.type) or 0)


def _fits(place: Place, size: int) -> bool:
    assert place.start
    low, high = limits_of(place.start.region, place.start.member)
    return high is None or bool(low <= place.offset.lo and place.offset.hi + size <= high)
