"""How the findings on races and divergence name work-items, elements and their own guesses."""

from clcheck.analysis.concurrency.collisions import Hit, Race
from clcheck.analysis.concurrency.faults import ConcurrencyFaults, check
from clcheck.analysis.concurrency.overlap import ACROSS
from clcheck.checks.registry import Context
from clcheck.findings import BufferPicture, Touch
from clcheck.ir.sizes import nominal_size, part_at
from clcheck.semantics import types as t
from clcheck.symbolic import terms as tm
from clcheck.symbolic.sampling import Sample, Shape, WorkItem
from clcheck.symbolic.terms import Term
from clcheck.symbolic.trace import IMAGE_ROW, Trace, call_notes, ingredients
from clcheck.syntax.problems import Problem, Where

Notes = list[tuple[Where, str]]
_FLAGS = {1: "CLK_LOCAL_MEM_FENCE", 2: "CLK_GLOBAL_MEM_FENCE", 4: "CLK_IMAGE_MEM_FENCE"}
_VERBS = {"read": "reads", "write": "writes", "atomic": "atomically updates"}


def faults(trace: Trace, ctx: Context) -> ConcurrencyFaults:
    """One search finds the faults of all the rules."""
    outcome: ConcurrencyFaults | None = trace.memo.get(ConcurrencyFaults)
    if outcome is None:
        outcome = trace.memo[ConcurrencyFaults] = (
            ConcurrencyFaults() if trace.is_helper else check(ctx.job, trace)
        )
        trace.unchecked += outcome.unchecked
    return outcome


def _tuple(ids: tuple[int, ...], shape: Shape) -> str:
    used = max(
        (d + 1 for d in range(3) if shape.local_size[d] * shape.num_groups[d] > 1), default=1
    )
    return str(ids[0]) if used == 1 else f"({', '.join(map(str, ids[:used]))})"


def who(item: WorkItem, shape: Shape, *, with_group: bool = False) -> str:
    name = f"work-item {_tuple(item.local, shape)}"
    return f"{name} of group {_tuple(item.group, shape)}" if with_group or any(item.group) else name


def guesses(sample: Sample, terms: list[Term], *, groups: bool = False) -> str:
    """All that was chosen for the witness and that these terms depend on, in parentheses."""
    grid, shape = sample.trace.grid, sample.shape
    said = []
    if None in grid.local_size:
        said.append(f"a local size of {_tuple(shape.local_size, shape)}")
    parts = ingredients(*terms)
    if None in grid.num_groups and (groups or any(type(x) is tm.GroupCount for x in parts)):
        count = _tuple(shape.num_groups, shape)
        said.append(f"{count} group{'s' * (count != '1')}")
    by_lanes = any(sync.kind == "sub-group" for sync in sample.trace.syncs)
    if not grid.sub_group_size and (by_lanes or any(type(x) is tm.SubGroupSize for x in parts)):
        said.append(f"sub-groups of {sample.width}")
    chosen = sample.inputs.arguments
    named = [x for x in parts if isinstance(x, tm.Argument) and x in chosen and x.parameter != ""]
    named.sort(key=lambda x: (x.parameter is not None, x.serial))
    # A large value in a witness is arbitrary, so the message says only that it is large.
    large = [f"`{x.name}`" for x in named if chosen[x] >= sample.inputs.large]
    said += [f"`{x.name}` = {chosen[x]}" for x in named if chosen[x] < sample.inputs.large]
    said += [f"large {', '.join(large)}"] if large else []
    return f" (with {', '.join(said)})" if said else ""


class RaceStory:
    """The words for one race. `one` makes the earlier access, and `other` the later."""

    def __init__(self, race: Race, ctx: Context) -> None:
        self.race, self._bits = race, ctx.dialect.address_bits
        self.first, self.second = a, b = race.accesses
        self.one, self.does = self._doing(race.first)
        self.other, self.also = self._doing(race.second)
        self._offset = max(race.first.offset(race.sample), race.second.offset(race.sample))
        self.element = self._element(max(min(a.size.lo, b.size.lo), 1))
        earlier = " in an earlier iteration" * race.crosses_iterations
        self.clash = (
            f"{self.other} {self.also} {self.element}, which {self.one} {self.does}{earlier}"
        )
        self.flag = _FLAGS[a.region.fence]

    def _doing(self, hit: Hit) -> tuple[str, str]:
        sample, access, across = self.race.sample, hit.access, self.race.scope == ACROSS
        item = sample.items[hit.item]
        verb = "atomically reads" if access.operation == "load" else _VERBS[access.kind]
        if access.copy:
            return "the copy" + f" of group {_tuple(item.group, sample.shape)}" * across, verb
        return who(item, sample.shape, with_group=across), verb

    def _element(self, size: int) -> str:
        """The smallest part of the buffer that holds the bytes, as it would be written."""
        name, type = self.first.region.name, self.first.region.type
        if isinstance(type, t.Image):
            rest, x = divmod(self._offset, IMAGE_ROW)
            where = (x, *reversed(divmod(rest, IMAGE_ROW)))
            dimensions = 3 if where[2] else 1 if "1d" in type.name and not where[1] else 2
            return f"pixel ({', '.join(map(str, where[:dimensions]))}) of `{name}`"
        if isinstance(type, t.Pointer):
            type = t.array(t.CHAR if type.target is t.VOID else type.target, None)
        inner = getattr(type, "element", None)
        is_of_macro = isinstance(inner, t.Array) and not inner.length  # the length of its rows
        if is_of_macro or self._is_arbitrary():
            return f"an element of `{name}`"
        return f"`{name}{part_at(type, self._offset, size, self._bits)[0]}`"

    def _is_arbitrary(self) -> bool:
        """Whether the offset is huge only because the witness has a large argument."""
        inputs, parts = self.race.sample.inputs, ingredients(self.first.offset, self.second.offset)
        is_large = any(inputs.arguments.get(part, 0) >= inputs.large for part in parts)
        return is_large and self._offset >= inputs.large

    def _picture(self) -> BufferPicture | None:
        region = self.first.region
        if isinstance(region.type, t.Image) or self._is_arbitrary():
            return None
        held = t.innermost(getattr(region.type, "target", region.type))
        each = nominal_size(held, self._bits) or 1
        touches = (
            Touch(self.one, self._offset // each, self.first.changes),
            Touch(self.other, self._offset // each, self.second.changes),
        )
        return BufferPicture(region.name, region.size and region.size // each, touches)

    def problem(self, where: Where, message: str, help: str, notes: Notes | None = None) -> Problem:
        """With a note at each access that it does not point at itself."""
        a, b = self.first, self.second
        notes = [*(notes or ())]
        if where is not b.node:
            notes.append((b.node, f"{self.other} {self.also} it here"))
        if where is not a.node and a.node is not b.node:
            notes.append((a.node, f"{self.one} {self.does} it here"))
        notes += dict.fromkeys(call_notes(b.at) + call_notes(a.at))
        terms = [x for access in (a, b) for x in (access.offset, access.size, *access.at.guard)]
        message += guesses(self.race.sample, terms, groups=self.race.scope == ACROSS)
        if self.race.sample.trace.kinds_of([a.offset, b.offset]) & tm.SCATTERED:
            message += ", if the data leads there"
        return Problem(where, message, help, notes, picture=self._picture())
