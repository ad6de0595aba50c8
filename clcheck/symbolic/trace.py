"""What one arbitrary work-item does: the one record that every analysis reads."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec import Struct, field

from clcheck.ir.instructions import Watch
from clcheck.semantics import types as t
from clcheck.semantics.tree import Call, Function, Index, Node, Variable
from clcheck.symbolic import terms as tm
from clcheck.symbolic.grid import Grid
from clcheck.symbolic.terms import Term
from clcheck.syntax.problems import Where

IMAGE_ROW = 1 << 32  # an image is addressed as if each of its rows were this long
FENCES = {t.LOCAL: 1, t.GLOBAL: 2}  # the values of CLK_LOCAL_MEM_FENCE and CLK_GLOBAL_MEM_FENCE
IMAGE_FENCE = 4
FENCE_COUNT = 3


class GaveUpError(Exception):
    """The kernel cannot be analysed, for the reason given."""

    def __init__(self, reason: str, node: Node | None = None) -> None:
        super().__init__(reason)
        self.node = node


class Usage(Struct):
    """What a helper does through one pointer parameter. Sets of bytes count from the pointer."""

    low: Any = tm.INF  # the bytes that it reaches, where those do not depend on its arguments
    high: Any = -tm.INF
    reads: int = 0  # the bytes that it may read before writing them
    writes: int = 0  # the bytes that it writes on some path
    surely_writes: int = 0
    is_unbounded: bool = False  # it also reaches bytes that depend on its arguments


class Region(Struct, eq=False):
    """A variable, or what a pointer or image argument leads to."""

    name: str
    type: t.Type
    space: int
    variable: Variable | None = None
    size: int | None = None  # in bytes; None for an argument, and where a macro decides
    frozen: bool = False  # nobody writes to it
    usage: Usage | None = None  # of a helper's parameter, while it is run by itself

    @property
    def fence(self) -> int:
        return IMAGE_FENCE if isinstance(self.type, t.Image) else FENCES.get(self.space, 0)


class LoopRun(Struct, eq=False):
    """One run of a loop. Iteration k starts if `back` held in each iteration before it."""

    node: Node
    counters: tuple[Term, ...]  # the counters of the enclosing loops, and then its own
    entry: tuple[Term, ...]  # the path condition before the loop
    back: Term = field(default_factory=lambda: tm.FALSE)
    closed: Term | None = None  # the number of the last iteration to start, if there is a formula
    monotone: bool = False  # if `back` holds in two iterations, it holds in those between
    kinds: int = 0

    @property
    def counter(self) -> Term:
        return self.counters[-1]

    @property
    def bit(self) -> int:
        return self.counters[-1].mask

    @property
    def running(self) -> Term:
        """The condition that the iteration starts."""
        return tm.make(tm.Running, self.counters, (self,), tm.LATE, 0, 1)


class Site(Struct, eq=False):
    """Where a `Carried`, `Opaque` or `Load` term comes from."""

    name: str
    type: t.Type
    kinds: int = 0
    sources: list[Term] = field(default_factory=list)  # carried: its first and its next value
    loop: LoopRun | None = None
    closed: Term | None = None  # carried: a formula in the counters
    region: Region | None = None  # load
    head: Term | None = None  # carried: the term itself
    gathers: "Site | None" = None  # of a sub-group's collective: its sources are the operands


class LastBarrier(NamedTuple):
    """The last barrier that was passed, if the condition holds.

    Two accesses in one work-group are unordered just if they come after the same one.
    """

    barrier: object  # a Sync; None for the kernel's start; a LoopRun while that is being run
    counters: tuple[Term, ...]
    condition: Term


class Point(NamedTuple):
    """When and where something happens."""

    guard: tuple[Term, ...]  # the path condition
    loops: tuple[LoopRun, ...]
    calls: tuple[Call, ...]
    path: tuple[tuple[Node, tuple[Term, ...]], ...]  # the statements around it, with their guards
    order: int  # in one pass through the code

    @property
    def statement(self) -> Node:
        return self.path[-1][0]

    @property
    def counters(self) -> tuple[Term, ...]:
        return self.loops[-1].counters if self.loops else ()


class Access(Struct, eq=False):
    node: Node
    at: Point
    kind: str  # read, write or atomic
    offset: Term  # in bytes; an address until `region` is set
    size: Term
    space: int
    # For each fence flag. If the kernel has a `sub_group_barrier`, the same again with those.
    barriers: tuple[tuple[LastBarrier, ...], ...]
    in_flight: "dict[Sync, Term]"  # copies not yet waited for, each with its condition
    region: Region = None  # type: ignore[assignment]
    value: Term | None = None  # that is read or written; the result of an atomic
    operation: str = ""  # of an atomic, such as "inc"; "volatile" for such a read
    operands: tuple[Term, ...] = ()  # of an atomic; a pixel's coordinates; a copy's stride and run
    copy: "Sync | None" = None  # the asynchronous copy that makes it
    # Its extent is unknown, as with a pointer given to a function or an undefined macro.
    partial: bool = False
    bytes: int = -1  # a bit for each byte from `offset` on that is accessed; padding has none
    unset: int = -1  # of a private read: the bytes of the region that may have no value yet
    member: tuple[t.Field, int] | None = None  # see `Address`
    through_pointer: bool = True  # if False, its indices are checked in `Trace.subscripts` instead

    @property
    def since(self) -> tuple[LastBarrier, ...]:
        return self.barriers[self.region.fence >> 1]

    @property
    def since_in_sub_group(self) -> tuple[LastBarrier, ...]:
        """The last barrier that orders it against the rest of its own sub-group."""
        return self.barriers[-FENCE_COUNT:][self.region.fence >> 1]

    @property
    def changes(self) -> bool:
        return self.kind != "read" and self.operation != "load"


class Sync(Struct, eq=False):
    """A call that every work-item of a group must make, or a memory fence."""

    node: Call
    at: Point
    kind: str  # barrier, collective, copy, wait, sub-group, fence or unknown
    uniform: dict[int, Term]  # the arguments that must be the same for all, by position
    flags: Term = field(default_factory=lambda: tm.ZERO)
    event: Term = field(default_factory=lambda: tm.ZERO)  # of a copy


class Subscript(Struct, eq=False):
    """An index into one dimension of an array or a vector, which may be outside it."""

    node: Index
    at: Point
    index: Term
    length: Term
    array: str
    is_store: bool


class Operation(Struct, eq=False):
    """One run of a node that a rule watches."""

    node: Any
    at: Point
    watch: Watch
    values: list[Term]  # of the operands that the watch asked for


class Operand(Struct, eq=False):
    """A number that is taken to be within a range, such as that of its type."""

    term: Term
    at: Point
    type: t.Scalar
    low: int
    high: int


class Trace(Struct, eq=False):
    function: Function
    grid: Grid
    is_helper: bool = False  # it was run by itself, so nothing is known of its arguments or ids
    accesses: list[Access] = field(default_factory=list)  # to all but private memory
    # Those that may be out of bounds or uninitialized.
    private: list[Access] = field(default_factory=list)
    syncs: list[Sync] = field(default_factory=list)
    subscripts: list[Subscript] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)
    operands: list[Operand] = field(default_factory=list)  # if `Job.is_real`
    pixel_reads: list[Access] = field(default_factory=list)  # likewise; `value` is the sampler
    loops: list[LoopRun] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    parameters: dict[Variable, Term] = field(default_factory=dict)
    facts: list[Term] = field(default_factory=list)  # what the user says can be assumed
    stated_lengths: dict[Variable, Term] = field(default_factory=dict)  # likewise, in elements
    causes: dict[Term, Node] = field(default_factory=dict)  # where each condition is written
    conditions_in_helpers: set[Node] = field(default_factory=set)
    masks: set[Term] = field(default_factory=set)  # remainders that `&` or `%` spells out
    unfinished: dict[Sync, Term] = field(default_factory=dict)  # copies in flight at the end
    unmodelled: list[tuple[Node, str]] = field(default_factory=list)  # each forbids a proof
    unchecked: list[tuple[Node, str]] = field(default_factory=list)  # for `not-analysed` notes
    unknown_names: dict[str, str] = field(default_factory=dict)  # each a value, type or function
    lost: list[Access] = field(default_factory=list)  # through pointers whose target is unknown
    null: list[Access] = field(default_factory=list)  # through null pointers
    # Local memory filled only from ids and arguments.
    derived: set[Region] = field(default_factory=set)
    effort: int = 0  # spent on evaluating it, in units of a few microseconds
    memo: dict[object, Any] = field(default_factory=dict)  # for analyses that several rules share
    _kinds: dict[Term, int] = field(default_factory=dict)

    def kinds(self, term: Term) -> int:
        """All that a term depends on, as a mask, also through loops and memory."""
        if not term.mask & tm.LATE:
            return term.mask
        found = self._kinds.get(term)
        if found is None:
            found = term.mask & tm.COUNTERS
            for arg in term.args:
                found |= self.kinds(arg)
            if type(term) is tm.Load:
                # A buffer's address says nothing of the values in it.
                found = found & ~(tm.BUFFER | tm.OBJECT) | term.site.kinds
                if self.kinds(term.args[0]) & (tm.ITEM | tm.COUNTERS):
                    found |= tm.SCATTERED
            elif type(term) is tm.Carried or type(term) is tm.Opaque:
                found |= term.site.kinds
            elif type(term) is tm.Running or type(term) is tm.Trips:
                found |= term.loop.kinds
            self._kinds[term] = found
        return found

    def kinds_of(self, terms: Iterable[Term]) -> int:
        found = 0
        for term in terms:
            found |= self.kinds(term)
        return found

    def settle_kinds(self) -> None:
        """Propagate dependences through loop-carried variables, to a fixed point."""
        pending: list[tuple[Site | LoopRun, list[Term]]] = [(c, [c.back]) for c in self.loops]
        pending += [(site, site.sources) for site in self.sites if site.closed is None]
        pending = [(site, sources) for site, sources in pending if sources]
        changed = bool(pending)
        while changed:
            changed = False
            self._kinds.clear()
            for site, sources in pending:
                kinds = site.kinds | self.kinds_of(sources) & ~tm.COUNTERS
                changed |= kinds != site.kinds
                site.kinds = kinds


def ingredients(*roots: Term, through_loads: bool = True) -> list[Term]:
    """The terms and all their subterms, also through loop variables and trip counts."""
    found = dict.fromkeys(roots)
    pending = list(found)
    for term in pending:
        below = term.args if through_loads or type(term) is not tm.Load else ()
        if type(term) is tm.Carried or type(term) is tm.Opaque:
            below = (*below, *term.site.sources)
        elif type(term) is tm.Trips or type(term) is tm.Running:
            below = (*below, term.loop.back)
        for part in below:
            if part not in found:
                found[part] = None
                pending.append(part)
    return pending


def call_notes(at: Point) -> list[tuple[Where, str]]:
    return [(call, f"in this call of `{call.name}`") for call in reversed(at.calls)]


def shared_loops(a: Access, b: Access) -> int:
    return sum(x is y for x, y in zip(a.at.loops, b.at.loops, strict=False))
