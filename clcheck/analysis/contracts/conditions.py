"""What a kernel's launch and arguments must satisfy.

A condition is stated only if a launch that breaks it, and has work to do, goes wrong. So each rests
on maxima that are exact.
"""

from collections.abc import Iterator
from math import gcd
from typing import NamedTuple

from clcheck.analysis.contracts.cases import cases_of, is_plain, leaves
from clcheck.analysis.contracts.lengths import end_of, is_ordinary, shared_conditions
from clcheck.analysis.contracts.maxima import maxima, maximum
from clcheck.analysis.contracts.signs import VARIES, Signs, gaps_of, greatest, replace
from clcheck.analysis.contracts.trees import LARGEST_GROUP, is_power_of_two, tree_length
from clcheck.semantics import types as t
from clcheck.semantics.tree import Node
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.grid import DIMENSIONS
from clcheck.symbolic.inputs import Inputs
from clcheck.symbolic.job import Job
from clcheck.symbolic.operators import argument
from clcheck.symbolic.sampling import Sample, Shape, WorkItem, of
from clcheck.symbolic.terms import INF, ONE, TRUE, ZERO, Const, Term, const
from clcheck.symbolic.trace import Access, Point, Region, Trace, ingredients

_MOST_PLACES = 40  # accesses of one kind that are looked at


class LaunchCondition(NamedTuple):
    # required, stated, fits, filled, rows, gaps, power-of-two, whole-groups, covers, flat or apart
    kind: str
    test: Term | None  # over arguments, macros and sizes; None for "must not overlap"
    reason: str
    node: Node | None = None
    regions: tuple[Region, ...] = ()  # of "apart": one that is written, and those it must avoid
    extent: tuple[int, Term] | None = None  # of "covers": the dimension, and the size it needs


def conditions(job: Job, trace: Trace) -> list[LaunchCondition]:
    """A kernel's conditions. The job's known sizes are substituted, so a test may be `FALSE`."""
    if conditions not in trace.memo:
        found = [*_required(job, trace), *_stated(job, trace)]
        for kind in (_fits, _filled, _rows, _halved, _tree_shaped, _whole_groups, _covered, _flat):
            found += kind(trace)
        trace.memo[conditions] = [*_tidied(trace, found), *_apart(trace)]
    result: list[LaunchCondition] = trace.memo[conditions]
    return result


def about_results(trace: Trace) -> list[LaunchCondition]:
    """Those that a launch can break with no overrun, race or divergence to show for it."""
    accesses = _placed(trace, "write") + _placed(trace, "read")
    tiled = [it for access in accesses for it in _tiles(trace, access)]
    found = [it for it in tiled if it.kind == "gaps"]
    if None in trace.grid.local_size:
        found += _filled(trace)
    return [*_halved(trace), *_tree_shaped(trace), *found, *_covered(trace)]


def local_size(d: int) -> Term:
    """As a symbol, even where the trace has a number for it."""
    return tm.make(tm.LocalSize, (), (d,), tm.SIZE, 1, INF)


def at_most(a: Term, b: Term) -> Term:
    return al.not_negative(al.sub(b, a))


def _reached(trace: Trace, value: Term, at: Point) -> Term | None:
    """A value that a term really takes in a launch with work to do: its greatest, if possible."""
    given = {*shared_conditions(trace), *trace.facts}
    cases = [it for it in cases_of(value, at.guard, 4) if it.exact and given >= set(it.options)]
    found = [
        it.value
        for it in (maximum(trace, case) for case in cases if not _has_data(case.value, *case.tests))
        if it and it.value and it.exact
        if all(is_ordinary(test) or _is_harmless(test) for test in it.work)
    ]
    return greatest(Signs([]).smallest(found, -1)) if found else None


def _has_data(*terms: Term) -> bool:
    return any(term.mask & tm.LATE for term in terms)


def _is_harmless(test: Term) -> bool:
    """Whether a test says only that there is work, as `n >= 16` does for `k < n / 16`."""
    parts = al.linear(test.args[0])[1] if type(test) is tm.NotNegative else {}
    return list(parts.values()) == [1] and not test.mask & tm.SIZE


def distinct(accesses: list[Access]) -> list[Access]:
    """The last of each run of neighbours, as of `a[i]` and `a[i + 1]`."""
    rising = sorted(accesses, key=lambda access: al.constant_of(access.offset))
    found = {(a.region, _base(a.offset), a.at.guard): a for a in rising if not a.partial}
    return sorted(found.values(), key=lambda access: access.at.order)[:_MOST_PLACES]


def _base(offset: Term) -> Term:
    return al.plus(offset, -al.constant_of(offset))


# What the source states


def _required(job: Job, trace: Trace) -> Iterator[LaunchCondition]:
    sizes = trace.grid.local_size
    for d, size in enumerate(job.function.required_size_exprs[:3]):
        if (n := sizes[d]) and (n > 1 or d in trace.grid.asks.items | {0}):
            test = al.equal(local_size(d), const(size.value or n))
            yield LaunchCondition("required", test, "`reqd_work_group_size` says so", size)


def _stated(job: Job, trace: Trace) -> Iterator[LaunchCondition]:
    required = job.function.required_size_exprs
    for fact in filter(is_plain, trace.facts):
        if required and type(fact) is tm.IsZero and fact.mask & tm.SIZE:
            yield LaunchCondition("required", fact, "`reqd_work_group_size` says so", required[0])
        elif not any(type(part) in (tm.Not, tm.Choice) for part in ingredients(*fact.args)):
            yield LaunchCondition("stated", al.unwrap(fact), "it is assumed")
    # What an assumption pins down is a number in the trace, and so is no longer among the facts.
    pinned = [(argument(p.name, p.type, p.name), value) for p, value in trace.parameters.items()]
    for d in trace.grid.asks.items | trace.grid.asks.groups if job.assumptions else ():
        count = tm.make(tm.GroupCount, (), (d,), tm.SIZE, 1, INF)
        pinned += [(count, trace.grid.counts[d]), (local_size(d), trace.grid.sizes[d])]
    for name, value in pinned if job.assumptions else ():
        if type(value) is Const:
            yield LaunchCondition("stated", al.equal(name, value), "it is assumed")


# Arrays of a fixed size


def _fits(trace: Trace) -> Iterator[LaunchCondition]:
    places: dict[object, tuple[Term, Term, Point, Node, str]] = {}
    for it in sorted(trace.subscripts, key=lambda it: al.constant_of(it.index)):
        if it.index.mask & (VARIES | tm.ARGUMENT | tm.SIZE) and is_plain(it.length):
            if it.index.hi >= it.length.lo and not trace.kinds(it.index) & (
                tm.DATA | tm.UNMODELLED
            ):
                key = _base(it.index), it.length, it.at.guard
                places[key] = al.plus(al.unwrap(it.index), 1), it.length, it.at, it.node, it.array
    for access in distinct([a for a in trace.accesses if a.through_pointer and a.region.size]):
        end, size = end_of(access, 1), const(access.region.size or 0)
        if access.region.space == t.LOCAL and not t.any_unknown(t.innermost(access.region.type)):
            places[access] = end, size, access.at, access.node, access.region.name
    for end, length, at, node, name in list(places.values())[:_MOST_PLACES]:
        if getattr(node, "place", 0) & t.GLOBAL:
            continue  # an array at the end of a struct may be longer than it says
        if most := _reached(trace, end, at):
            yield LaunchCondition("fits", at_most(most, length), f"or `{name}` is overrun", node)


def _filled(trace: Trace) -> Iterator[LaunchCondition]:
    """A least local size, below which a group reads local memory that it has not written."""
    shared = [access for access in trace.accesses if access.region.space == t.LOCAL]
    for region in dict.fromkeys(a.region for a in shared if type(a.region.type) is t.Array):
        own = [access for access in shared if access.region is region]
        reads = distinct([access for access in own if not access.changes])
        # `s[i] += s[i + d]` and the like do not give an element its first value.
        updated = {(read.offset, read.at.guard) for read in own if not read.changes}
        writes = [a for a in own if a.kind == "write" and (a.offset, a.at.guard) not in updated]
        first = [a for a in own if a.kind == "write" and a.at.order < _first(own, a)]
        writes = distinct([*writes, *first])
        ends = [it.value for a in writes for it in maxima(trace, end_of(a, 1), a.at.guard)]
        if not ends or None in ends or any(access.partial for access in own):
            continue
        written = greatest(Signs([]).smallest([end for end in ends if end], -1))
        for read in reads:
            most = _reached(trace, end_of(read, 1), read.at)
            if most and (test := at_most(most, written)).mask & tm.SIZE:
                if not any(type(x) is tm.Argument and x.parameter for x in leaves(test)):
                    why = f"or `{region.name}` is read where nothing has written"
                    yield LaunchCondition("filled", test, why, read.node)


def _first(accesses: list[Access], write: Access) -> float:
    """When the element of a write is first read."""
    same = (a.at.order for a in accesses if not a.changes and a.offset is write.offset)
    return min(same, default=INF)


# Rows and tiles


def _placed(trace: Trace, kind: str) -> list[Access]:
    """The reads or the writes of buffers whose addresses owe nothing to data."""
    found = [a for a in trace.accesses if a.kind == kind and not a.copy]
    found = [a for a in found if a.region.space != t.LOCAL and type(a.region.type) is t.Pointer]
    return [
        access
        for access in distinct(found)
        if not trace.kinds(access.offset) & (tm.DATA | tm.UNMODELLED) and type(access.size) is Const
    ]


def _rows(trace: Trace) -> Iterator[LaunchCondition]:
    """The rows that `out[y * pitch + x]` or `out[group * 64 + lid]` writes must not overlap."""
    for store in _placed(trace, "write"):
        offset = al.unwrap(store.offset)
        parts = {m: f for m, f in al.linear(offset)[1].items() if m.mask & VARIES}
        row = {m: f for m, f in parts.items() if not m.mask & tm.ARGUMENT}
        across = al.polynomial(0, row)
        for pitch in _pitches(al.polynomial(0, {m: parts[m] for m in parts.keys() - row}), across):
            high, low = (_reached(trace, al.scale(across, s), store.at) for s in (1, -1))
            if high and low and set(leaves(high)).isdisjoint(leaves(pitch)):
                test = at_most(al.add(al.add(high, low), store.size), pitch)
                why = f"or the rows of `{store.region.name}` overlap"
                yield LaunchCondition("rows", test, why, store.node)
        yield from _tiles(trace, store)


def _pitches(down: Term, across: Term) -> list[Term]:
    """The coefficients of the ids in the part of an offset that goes from row to row."""
    inner = {x for x in leaves(across) if x.mask & VARIES}
    outer = [x for x in leaves(down) if x.mask & VARIES]
    if not inner or not inner.isdisjoint(outer):
        return []
    steps = [step_of(down, x) for x in outer if x.mask & tm.IDS]
    pitches = [x for x in steps if x and not x.mask & tm.SIZE and _is_product(x)]
    # Of `pitch` and `16 * pitch`, the first says it all.
    ones = Signs([al.plus(x, -1) for x in leaves(down) if type(x) is tm.Argument])
    return ones.smallest(pitches)


def _is_product(term: Term) -> bool:
    return len(coefficients(term)) == 1 and coefficients(term)[0] > 0


def coefficients(term: Term) -> list[int]:
    return list(al.linear(term)[1].values()) or [term.lo]


def step_of(term: Term, variable: Term) -> Term | None:
    """By how much a term grows with a variable, if the host can tell."""
    if not variable.mask:
        return None
    step = al.sub(replace(term, variable, al.plus(variable, 1)), term)
    return step if step is not ZERO and is_plain(step) else None


def _tiles(trace: Trace, access: Access) -> Iterator[LaunchCondition]:
    own = [a for a in trace.accesses if a.region is access.region]
    siblings = {a.offset for a in own if a.changes == access.changes}
    for d in DIMENSIONS:
        yield from _tiles_along(trace, access, d, is_alone=len(siblings) == 1)


def _tiles_along(trace: Trace, store: Access, d: int, is_alone: bool) -> Iterator[LaunchCondition]:
    """`get_group_id(0) * 64 + get_local_id(0)` takes a group to have 64 work-items."""
    item, group, size = trace.grid.items[d], trace.grid.groups[d], trace.grid.sizes[d]
    offset = al.unwrap(store.offset)
    near, far = step_of(offset, item), step_of(offset, group)
    if not near or not far or far.mask & tm.SIZE or min(coefficients(near)) <= 0:
        return
    ratio = coefficients(far)[0] // coefficients(near)[0]
    if ratio < 2 or al.scale(near, ratio) is not far:
        return
    # A test of the local id by itself may keep the spare work-items out.
    moved = {item: al.plus(item, ratio), group: al.plus(group, -1)}
    tests = [x for x in store.at.guard if trace.kinds(x) & tm.ITEM]
    if all(al.substitute(x, dict(moved), tm.IDS) is x and not x.mask & tm.LATE for x in tests):
        name = store.region.name
        why = f"or two groups write the same elements of `{name}`"
        yield LaunchCondition("rows", at_most(size, const(ratio)), why, store.node)
        others = [x for x in leaves(offset) if x.mask & VARIES and x not in (item, group)]
        if is_alone and all(x.mask & tm.IDS and step_of(offset, x) for x in others):
            if all(getattr(x, "dimension", d) != d for x in others) and len(others) in (0, 2):
                why = f"or part of `{name}` is left out"
                yield LaunchCondition("gaps", at_most(const(ratio), size), why, store.node)


# Groups


def _halved(trace: Trace) -> Iterator[LaunchCondition]:
    """`s[lid] += s[lid + d]`, as `d` is halved, drops the last term whenever a count is odd."""
    reads = [a for a in trace.accesses if a.region.space == t.LOCAL and not a.changes]
    for read in reads:
        parts = al.linear(read.offset)[1]
        for half in parts:
            if type(half) not in (tm.Div, tm.Quotient) or type(half.args[1]) is not tm.PowerOfTwo:
                continue
            start, own = half.args[0], al.add(read.offset, half, -parts[half])
            if not half.mask & tm.COUNTERS or not start.mask or not is_plain(start):
                continue
            same = [a for a in trace.accesses if a.region is read.region]
            # Any other access after the first round may be there to take in the odd term.
            later = {a.offset for a in same if not a.changes and a.offset.mask & ~tm.IDS}
            is_summed = any(a.changes and a.offset is own and a.at.loops for a in same)
            if is_summed and later <= {own, read.offset} and not _tests_parity(same):
                if type(start) in (tm.Div, tm.Quotient) and type(start.args[1]) is Const:
                    start = start.args[0]
                if type(start) in (tm.LocalSize, tm.Product, tm.Argument):
                    why = f"or the halving of `{read.region.name}` drops terms"
                    yield LaunchCondition("power-of-two", is_power_of_two(start), why, read.node)


def _tree_shaped(trace: Trace) -> Iterator[LaunchCondition]:
    """A scan, or a reduction that doubles its stride, needs a local size of a power of two."""
    for region in dict.fromkeys(a.region for a in trace.accesses if a.region.space == t.LOCAL):
        tree = tree_length(trace, region)
        if tree and tree.outside:
            why = f"or the tree over `{region.name}` reaches past the group's elements"
            yield LaunchCondition(
                "power-of-two", is_power_of_two(trace.grid.sizes[0]), why, tree.outside
            )
        elif tree and any(_is_halving(a) for a in trace.accesses if a.region is region):
            why = f"or the tree over `{region.name}` drops terms"
            yield LaunchCondition(
                "power-of-two", is_power_of_two(trace.grid.sizes[0]), why, tree.node
            )


def _is_halving(access: Access) -> bool:
    """Whether the number of work-items that take part is halved in each round."""
    parts = ingredients(*[test for test in access.at.guard if test.mask & tm.ITEM])
    halved = [x.args for x in parts if type(x) in (tm.Div, tm.Quotient)]
    return any(a.mask == tm.SIZE and type(b) is tm.PowerOfTwo for a, b in halved)


def _tests_parity(accesses: list[Access]) -> bool:
    tests = ingredients(*[test for access in accesses for test in access.at.guard])
    return any(type(x) in (tm.Mod, tm.Remainder, tm.Bits) and not x.mask & tm.IDS for x in tests)


def _extent(trace: Trace, test: Term) -> tuple[int, Term] | None:
    """The dimension and n, of a test that amounts to `get_global_id(d) < n`."""
    if type(test) is not tm.NotNegative:
        return None
    gap = al.unwrap(test.args[0])
    for d, id in enumerate(trace.grid.ids):
        step = step_of(gap, trace.grid.items[d])
        if type(step) is Const and step.value < 0 and id.mask & tm.GROUP:
            limit = al.add(gap, id, -step.value)
            if is_plain(limit) and limit.mask & tm.ARGUMENT and not limit.mask & tm.SIZE:
                return d, al.div(al.plus(limit, -step.value), const(-step.value))
    return None


def _global_size(trace: Trace, d: int) -> Term:
    return al.mul(trace.grid.sizes[d], trace.grid.counts[d])


def _whole_groups(trace: Trace) -> Iterator[LaunchCondition]:
    for sync in trace.syncs:
        varying = [test for test in sync.at.guard if trace.kinds(test) & tm.ITEM]
        extents = [_extent(trace, test) for test in varying]
        is_sure = all(
            test in varying
            or type(test) is tm.Running
            or test.mask & tm.COUNTERS
            or test in shared_conditions(trace)
            for test in sync.at.guard
        )
        if sync.kind in ("barrier", "collective", "copy", "wait") and is_sure and all(extents):
            for d, n in filter(None, extents):
                busy = al.minimum(n, _global_size(trace, d))
                test = al.equal(al.mod(busy, trace.grid.sizes[d]), ZERO)
                why = f"or only part of a group reaches this `{sync.node.name}`"
                yield LaunchCondition("whole-groups", test, why, sync.node)


def _covered(trace: Trace) -> Iterator[LaunchCondition]:
    """One work-item for each element below the bound that the kernel tests its id against."""
    buffers: dict[Region, list[Access]] = {}
    for access in sorted(trace.accesses, key=lambda access: not access.changes):
        if access.region.space != t.LOCAL:
            buffers.setdefault(access.region, []).append(access)
    everything = leaves(*[x for a in trace.accesses for x in (a.offset, *a.at.guard)])
    strided = {x.dimension for x in ingredients(*everything) if type(x) is tm.GroupCount}
    for region, accesses in buffers.items():
        accesses = [it for it in accesses if it.changes == accesses[0].changes]
        tests = dict.fromkeys(test for access in accesses for test in access.at.guard)
        for test in tests:
            extent = _extent(trace, test) if all(test in it.at.guard for it in accesses) else None
            if extent and extent[0] not in strided:
                d, n = extent
                # With `gid + first < n`, or with two bounds, the host may mean to do only a part.
                group = trace.grid.groups[d]
                bounds = [x for x in tests if x.mask & tm.ARGUMENT and group in leaves(x)]
                is_only = all(
                    x is test or not (x.mask & tm.COUNTERS or _extent(trace, x)) for x in bounds
                )
                is_used = accesses[0].changes or group in leaves(accesses[0].offset)
                if is_only and is_used and min(coefficients(n)) > 0:
                    why = "or some elements get no work-item"
                    node = trace.causes.get(test) or trace.causes.get(al.negate(test))
                    enough = at_most(n, _global_size(trace, d))
                    yield LaunchCondition("covers", enough, why, node, (region,), extent)


def _flat(trace: Trace) -> Iterator[LaunchCondition]:
    """A local size of 1 in each unused dimension, or several work-items repeat one `+=`."""
    grid = trace.grid
    reads = {(a.region, a.offset) for a in trace.accesses if not a.changes}
    updates = [a for a in trace.accesses if a.kind == "write" and (a.region, a.offset) in reads]
    for d in DIMENSIONS if not grid.asks.linear and not grid.reads_sub_groups else ():
        if d in grid.asks.items or not any(e >= d for e in grid.asks.items | grid.asks.groups):
            continue
        size = local_size(d)
        for update in () if trace.function.required_size_exprs else updates[:1]:
            why = f"or several work-items update the same element of `{update.region.name}`"
            yield LaunchCondition("flat", al.equal(size, ONE), why, update.node)


def _apart(trace: Trace) -> Iterator[LaunchCondition]:
    """Buffers that a host might be tempted to make one, as for a filter in place."""
    buffers: dict[Region, list[Access]] = {}
    for access in trace.accesses:
        if type(access.region.type) is t.Pointer and access.region.space == t.GLOBAL:
            buffers.setdefault(access.region, []).append(access)
    for region, accesses in buffers.items():
        stores = [access for access in accesses if access.changes]
        written = {store.offset for store in stores}
        others = [
            other
            for other, reads in buffers.items()
            if other is not region and stores and _element(other) == _element(region)
            if not any(read.changes for read in reads)
            if any(read.offset.mask & VARIES and _moves(read.offset, written) for read in reads)
        ]
        if others:
            names = " or ".join(f"`{other.name}`" for other in others)
            why = f"`{region.name}` must not overlap {names}"
            yield LaunchCondition("apart", None, why, stores[0].node, (region, *others))


def _element(region: Region) -> str:
    return str(getattr(region.type, "target", region.type).plain)


def _moves(offset: Term, written: set[Term]) -> bool:
    """Whether a read is at another place than the writes, even with like pitches and offsets."""

    def shape(term: Term) -> Term:
        ones: dict[Term, Term] = {x: ONE for x in leaves(term) if type(x) is tm.Argument}
        return al.substitute(term, ones, tm.ARGUMENT)

    return offset not in written and shape(offset) not in map(shape, written)


# Saying each thing once


def _tidied(trace: Trace, found: list[LaunchCondition]) -> list[LaunchCondition]:
    """Bounds on one size become numbers, and two that meet become an equation."""
    ranges: dict[Term, list[tuple[int, LaunchCondition] | None]] = {}
    kept: dict[Term, LaunchCondition] = {}
    # What holds as soon as every size is positive is not worth saying.
    names = leaves(*[it.test for it in found if it.test and it.kind != "stated"])
    ones = [al.plus(x, -1) for x in names if type(x) is tm.Argument]
    facts = Signs([*gaps_of(trace.facts), *ones])
    for it in found:
        assert it.test
        test = lowest_terms(it.test)
        if type(test) is tm.NotNegative and it.kind != "stated":
            if facts.holds(test.args[0]) or any(
                x.kind != "covers" and al.sub(test.args[0], old.args[0]).lo >= 0
                for old, x in kept.items()
                if type(old) is tm.NotNegative
            ):
                continue
            size, *others = leaves(test)
            if not others and type(size) is tm.LocalSize:
                if allowed := _sizes_allowed(trace, test, size):
                    low, high = ends = ranges.setdefault(size, [None, None])
                    if allowed[0] > (low[0] if low else 1):
                        ends[0] = allowed[0], it
                    if allowed[-1] < (high[0] if high else LARGEST_GROUP + 1):
                        ends[1] = allowed[-1], it
                continue
        if test is not TRUE:
            kept.setdefault(test, it._replace(test=test))
    bounds = []
    for size, (low, high) in ranges.items():
        if low and high and low[0] == high[0]:
            why = f"{high[1].reason} in a larger group; in a smaller, {low[1].reason[3:]}"
            bounds.append(high[1]._replace(test=al.equal(size, const(low[0])), reason=why))
        elif not (low and high and low[0] > high[0]):
            bounds += [low[1]._replace(test=at_most(const(low[0]), size))] if low else []
            bounds += [high[1]._replace(test=at_most(size, const(high[0])))] if high else []
    return [*bounds, *kept.values()]


def lowest_terms(test: Term) -> Term:
    if type(test) is not tm.NotNegative:
        return test
    step = gcd(*al.linear(test.args[0])[1].values())
    return al.not_negative(al.div(test.args[0], const(step)))


def _sizes_allowed(trace: Trace, test: Term, size: Term) -> list[int]:
    """The values of a local size for which a test holds. All are tried at once, as work-items."""
    id = tm.make(tm.LocalId, (), (0, None), tm.ITEM, 0, INF)
    items = [WorkItem((n, 0, 0), (0, 0, 0)) for n in range(LARGEST_GROUP + 1)]
    shape = Shape((len(items), 1, 1), (1, 1, 1))
    sample = Sample(trace, shape, items, Inputs(0, [], set()), rough=False)
    holds = sample.value(replace(test, size, al.plus(id, 1)))
    return [n + 1 for n in range(len(items)) if of(holds, n)]
