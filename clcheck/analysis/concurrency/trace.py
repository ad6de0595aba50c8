"""What one arbitrary work-item does that others can notice."""

from typing import NamedTuple

from msgspec import Struct, field

from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency.grid import Grid
from clcheck.analysis.concurrency.terms import Term
from clcheck.semantics import types as t
from clcheck.semantics.tree import Call, Function, Node

IMAGE_ROW = 1 << 32  # an image is addressed as if each of its rows were this long
FENCES = {t.LOCAL: 1, t.GLOBAL: 2}  # the values of CLK_LOCAL_MEM_FENCE and CLK_GLOBAL_MEM_FENCE
IMAGE_FENCE = 4


class GaveUpError(Exception):
    """The kernel cannot be analysed, for the reason given."""


class Buffer(Struct, eq=False):
    """A pointer or image argument, or a variable in shared memory."""

    name: str
    type: t.Type
    space: int
    size: int | None = None  # in bytes
    frozen: bool = False  # nobody writes to it

    @property
    def fence(self) -> int:
        return IMAGE_FENCE if isinstance(self.type, t.Image) else FENCES.get(self.space, 0)


class Cycle(Struct, eq=False):
    """One run of a loop. Iteration k starts if `back` held in each iteration before it."""

    node: Node
    counters: tuple[Term, ...]  # of the loops around it, and last its own
    entry: tuple[Term, ...]  # the condition of reaching it
    back: Term = tm.FALSE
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
        return tm.make("running", self.counters, self, tm.LATE, 0, 1)


class Site(Struct, eq=False):
    """The origin of a "carried", "opaque" or "load" term."""

    name: str
    type: t.Type
    kinds: int = 0
    sources: list[Term] = field(default_factory=list)  # carried: its first and its next value
    cycle: Cycle | None = None
    closed: Term | None = None  # carried: a formula in the counters
    buffer: Buffer | None = None  # load


class Origin(NamedTuple):
    """The last barrier that was passed, if the condition holds.

    Two accesses in one work-group are unordered just if their origins are the same.
    """

    barrier: object  # a Sync; None for the kernel's start; a Cycle while that is being run
    counters: tuple[Term, ...]
    condition: Term


class Context(NamedTuple):
    """When and where something happens."""

    guard: tuple[Term, ...]
    cycles: tuple[Cycle, ...]
    calls: tuple[Call, ...]
    path: tuple[tuple[Node, tuple[Term, ...]], ...]  # the statements around it, with their guards
    order: int  # in one pass through the code

    @property
    def statement(self) -> Node:
        return self.path[-1][0]

    @property
    def counters(self) -> tuple[Term, ...]:
        return self.cycles[-1].counters if self.cycles else ()


class Access(Struct, eq=False):
    node: Node
    at: Context
    kind: str  # read, write or atomic
    offset: Term  # in bytes; an address until `buffer` is set
    size: Term
    space: int
    origins: tuple[tuple[Origin, ...], ...]  # for each fence flag
    in_flight: "dict[Sync, Term]"  # copies not yet waited for, each with its condition
    buffer: Buffer = None  # type: ignore[assignment]
    value: Term | None = None  # that is written; the result of an atomic
    operation: str = ""  # of an atomic, such as "inc"; "volatile" for such a read
    operands: tuple[Term, ...] = ()
    copy: "Sync | None" = None  # the asynchronous copy that makes it
    partial: bool = False  # it stands for whatever a function reads from here on

    @property
    def since(self) -> tuple[Origin, ...]:
        return self.origins[self.buffer.fence >> 1]

    @property
    def changes(self) -> bool:
        return self.kind != "read" and self.operation != "load"


class Sync(Struct, eq=False):
    """A call that every work-item of a group must make, or a memory fence."""

    node: Call
    at: Context
    kind: str  # barrier, collective, copy, wait, sub-group, fence or unknown
    uniform: dict[int, Term]  # the arguments that must be the same for all, by position
    flags: Term = tm.ZERO
    event: Term = tm.ZERO  # of a copy


class Subscript(NamedTuple):
    """An index into one dimension of a local array."""

    at: Context
    index: Term  # type: ignore[assignment]
    length: int
    array: str


class Trace(Struct, eq=False):
    kernel: Function
    grid: Grid
    accesses: list[Access] = field(default_factory=list)
    syncs: list[Sync] = field(default_factory=list)
    subscripts: list[Subscript] = field(default_factory=list)
    cycles: list[Cycle] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    facts: list[Term] = field(default_factory=list)  # what the user says can be assumed
    causes: dict[Term, Node] = field(default_factory=dict)  # where each condition is written
    unfinished: dict[Sync, Term] = field(default_factory=dict)  # copies in flight at the end
    unmodelled: list[tuple[Node, str]] = field(default_factory=list)  # each forbids a proof
    lost: list[Access] = field(default_factory=list)  # through pointers to nobody knows where
    null: list[Access] = field(default_factory=list)  # through null pointers
    derived: set[Buffer] = field(default_factory=set)  # local memory that holds no outside data
    effort: int = 0  # spent on evaluating it, in units of a few microseconds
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
            if term.op == "load":
                # A buffer's address says nothing of the values in it.
                found = found & ~tm.BUFFER | term.data[0].kinds
                if self.kinds(term.args[0]) & (tm.ITEM | tm.COUNTERS):
                    found |= tm.SCATTERED
            elif term.op in tm.SITES:
                found |= term.data.kinds
            self._kinds[term] = found
        return found

    def kinds_of(self, terms: "tuple[Term, ...] | list[Term]") -> int:
        found = 0
        for term in terms:
            found |= self.kinds(term)
        return found

    def settle_kinds(self) -> None:
        """Spread dependences around loops until nothing changes."""
        pending: list[tuple[Site | Cycle, list[Term]]] = [(c, [c.back]) for c in self.cycles]
        pending += [(site, site.sources) for site in self.sites if site.sources]
        changed = True
        while changed:
            changed = False
            self._kinds.clear()
            for site, sources in pending:
                kinds = site.kinds | self.kinds_of(sources) & ~tm.COUNTERS
                changed |= kinds != site.kinds
                site.kinds = kinds


def ingredients(*roots: Term, through_loads: bool = True) -> list[Term]:
    """The terms, and all that they are made of, also through loops."""
    found = dict.fromkeys(roots)
    pending = list(found)
    for term in pending:
        below = term.args if through_loads or term.op != "load" else ()
        if term.op in ("carried", "opaque"):
            below = (*below, *term.data.sources)
        elif term.op in ("trips", "running"):
            below = (*below, term.data.back)
        for part in below:
            if part not in found:
                found[part] = None
                pending.append(part)
    return pending


def shared_loops(a: Access, b: Access) -> int:
    return sum(x is y for x, y in zip(a.at.cycles, b.at.cycles, strict=False))
