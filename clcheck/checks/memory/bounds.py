"""Accesses outside an array, and through a null pointer."""

from collections.abc import Iterator
from functools import partial

from clcheck.analysis.witness import Allow, Witness, is_reached, is_tested, outside, subjects
from clcheck.checks.grouping import MOST_NOTES
from clcheck.checks.registry import Context, rule
from clcheck.findings import BufferPicture, Touch
from clcheck.ir.sizes import nominal_size
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.expressions import is_sized
from clcheck.symbolic.memory import limits_of
from clcheck.symbolic.terms import Const, Term
from clcheck.symbolic.trace import Access, Point, Subscript, Trace, call_notes
from clcheck.syntax.problems import Problem, Where

Notes = list[tuple[Where, str]]


@rule("out-of-bounds", Trace)
def out_of_bounds(trace: Trace, ctx: Context) -> Iterator[Problem]:
    fixed: dict[object, Notes] = {}
    found: set[object] = set()
    for subscript in trace.subscripts:
        if subscript.node not in found and (problem := _subscript(trace, subscript, ctx)):
            found.add(subscript.node)
            # `t[8]`, `t[9]` and `t[10]` have one cause, an array that is too short, so they share a
            # finding.
            notes = [*problem.notes]
            if (subscript.node.index.value or 0) > 0 and notes:
                first = fixed.setdefault((subscript.node.base.type, notes[0]), notes)
                if first is not notes:
                    first += [(subscript.node, "and here")] * (len(first) < MOST_NOTES)
                    continue
            yield problem._replace(notes=notes)
    for access in (*trace.private, *trace.accesses):
        # Of the accesses that one call makes through a pointer, the first shows the cause.
        cause = (access.at.calls, access.region) if access.at.calls else access.node
        if access.through_pointer and cause not in found and access.node not in found:
            if problem := _through_pointer(trace, access, ctx):
                found |= {cause, access.node}
                yield problem


def _subscript(trace: Trace, subscript: Subscript, ctx: Context) -> Problem | None:
    node, at, index, length = subscript.node, subscript.at, subscript.index, subscript.length
    if index.lo >= 0 and index.hi < length.lo:
        return None
    allow = Allow(data=True, groups=bool(node.place & t.LOCAL), declared=True)
    notes = _declaration(node.base)
    name = partial(ctx.stream.text, node.base)
    # The length is an undefined macro, so the fault must hold for any value of it.
    if not isinstance(length, Const):
        if found := outside(trace, at, node, index, (0, tm.INF), allow):
            return _problem(node, at, f"index {found.value} is outside `{name()}`", found, notes)
        if type(beyond := al.sub(index, length)) is Const and beyond.value >= 0:
            found = outside(trace, at, node, beyond, (-tm.INF, -1), allow)
        if found is None:
            return None
        message = f"index `{index}` is outside `{name()}`, which has `{length}` elements"
        return _problem(node, at, message, found, notes)
    if type(node.base.type) is t.Array and node.base.type.length and not is_sized(node.base):
        return None
    allowed = (0, length.value - 1)
    found = outside(trace, at, node, index, allowed, allow)
    # Guess that the group is as large as the array, unless a length such as 65 shows deliberate
    # padding.
    if not found and length.value % 8 == 0 and (filling := _filling(trace, subscript)):
        size = trace.grid.sizes[filling[1].dimension]
        allow = Allow(items=length.value, given=((size, length.value),))
        found = outside(trace, at, node, index, allowed, allow)
        notes.append(
            (filling[0], "each work-item fills one element, so a smaller group is no help")
        )
    if found is None:
        return None
    message = f"index {found.value} is outside `{name()}`, which has {_elements(length.value)}"
    picture = _picture(name(), length.value, found, found.value, subscript.is_store)
    return _problem(node, at, message, found, notes)._replace(picture=picture)


def _filling(trace: Trace, subscript: Subscript) -> tuple[n.Node, tm.LocalId] | None:
    """The store `t[lid] = ...` and its id, if the local array `t` is filled in no other way.

    Then `t[lid + 1]` is wrong for any group size: it is either out of bounds or never written.
    """
    array, index = subscript.node.base, subscript.index
    if type(array) is not n.Name or not array.place & t.LOCAL or type(index) is not tm.Sum:
        return None
    ids = [x for x in subjects(trace, index) if isinstance(x, tm.LocalId | tm.GroupId)]
    if len(ids) != 1 or not isinstance(id := ids[0], tm.LocalId) or id.limit:
        return None
    key = _filling, array.symbol, id
    if key not in trace.memo:
        stores = [a for a in trace.accesses if a.changes and a.region.variable is array.symbol]
        is_only_way = all(store.offset is al.scale(id, store.size.lo) for store in stores)
        trace.memo[key] = stores[0].node if stores and is_only_way else None
    if trace.memo[key] and al.linear(index)[1].get(id) == 1:
        return trace.memo[key], id
    return None


def _through_pointer(trace: Trace, access: Access, ctx: Context) -> Problem | None:
    region, node, offset = access.region, access.node, access.offset
    low, high = limits_of(region, access.member)
    if high is None or access.partial or not isinstance(access.size, Const) or not high:
        return None
    held = access.member[0].type if access.member else region.type
    if t.any_unknown(t.innermost(held), getattr(node, "type", held)) or (
        access.copy and access.operands
    ):
        return None
    size = access.size.value
    # In a helper, the test in `if (n > 4) p[4]` probably guards the length, so it must be
    # evaluated.
    allow = Allow(data=True, groups=region.space == t.LOCAL, strict=isinstance(offset, Const))
    found = outside(trace, access.at, node, offset, (low, high - size), allow)
    if found is None:
        return None
    name = access.member[0].name or "" if access.member else region.name
    each = nominal_size(t.innermost(held), ctx.dialect.address_bits)
    first, last, picture = found.value - low, found.value - low + size - 1, None
    if type(held) is t.Array and first % each == size % each == 0:
        part = (
            f"elements {first // each} to {last // each}"
            if size > each
            else f"element {first // each}"
        )
        has = _elements((high - low) // each)
        picture = _picture(name, (high - low) // each, found, last // each, access.changes)
    else:
        part = f"bytes {first} to {last}" if size > 1 else f"byte {first}"
        has = f"{high - low} byte{'s' * (high - low > 1)}"
    message = f"`{ctx.stream.text(node)}` reaches {part} of `{name}`, which has {has}"
    declared = access.member[0] if access.member else region.variable
    notes: Notes = [(declared, f"`{name}` is declared here")] if declared else []
    return _problem(node, access.at, message, found, notes)._replace(picture=picture)


def _problem(node: n.Node, at: Point, message: str, found: Witness, notes: Notes) -> Problem:
    # Past a struct's array in a buffer there is more memory, which the host may have allocated on
    # purpose.
    severity = None if found.certain and not getattr(node, "place", 0) & t.GLOBAL else "warning"
    message += "," * bool(found.when) + found.when
    help = "keep the index within the array, or make the array larger"
    return Problem(node, message, help, notes + call_notes(at), severity=severity)


def _picture(name: str, length: int, found: Witness, element: int, writes: bool) -> BufferPicture:
    who = f"work-item {found.item.local[0]}" if found.item else "each work-item"
    return BufferPicture(name, length, (Touch(who, element, writes),))


def _elements(count: int) -> str:
    return f"{count} element{'s' * (count != 1)}"


def _declaration(array: n.Expr) -> Notes:
    while type(array) is n.Index:
        array = array.base
    if type(array) is n.Member:
        return [(array.field, f"`{array.field.name}` is declared here")]
    if type(array) is n.Name:
        return [(array.symbol, f"`{array.symbol.name}` is declared here")]
    return []


@rule("unchecked-index", Trace)
def unchecked_index(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for subscript in trace.subscripts:
        node, length = subscript.node, subscript.length
        if subscript.is_store and node.place & t.LOCAL and isinstance(length, Const):
            loaded = _loaded_word(subscript.index)
            if loaded and not is_tested(trace, subscript.at, loaded):
                name, has = ctx.stream.text(node.base), _elements(length.value)
                yield Problem(
                    node,
                    f"data from a buffer indexes `{name}`, which has {has}, unchecked",
                    "test the index, or limit it with `min`, `clamp` or a mask",
                    _declaration(node.base) + call_notes(subscript.at),
                )


def _loaded_word(index: Term) -> tm.Load | None:
    """The load, if an index is an unbounded value straight from a buffer, as in `t[keys[i]]`."""
    while index.hi - index.lo >= t.UINT.max and type(index) in (tm.Sum, tm.Mod, tm.Wrap):
        index = index.args[0] if type(index) is not tm.Sum or index.factors == (1,) else tm.ZERO
    if isinstance(index, tm.Load) and index.hi == tm.INF and (region := index.site.region):
        return index if region.size is None and region.space != t.LOCAL else None
    return None


@rule("null-dereference", Trace)
def null_dereference(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for access in trace.null:
        if access.space not in (t.GLOBAL, t.LOCAL) and is_reached(trace, access.at, access.node):
            if not _may_be_avoided(trace, access, tm.ARGUMENT | tm.DATA):
                message = f"`{ctx.stream.text(access.node)}` goes through a null pointer"
                help = "point it at memory, or test it first"
                yield Problem(access.node, message, help, call_notes(access.at))


@rule("null-pointer-access", Trace)
def null_pointer_access(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for access in trace.null:
        if access.space in (t.GLOBAL, t.LOCAL) and not trace.kinds_of(access.at.guard) & (
            tm.ARGUMENT | tm.DATA | tm.UNMODELLED
        ):
            if is_reached(trace, access.at, access.node):
                verb = "writes" if access.changes else "reads"
                message = f"`{ctx.stream.text(access.node)}` {verb} through a null pointer"
                help = "give the pointer a buffer on every path that leads here, or test it first"
                yield Problem(access.node, message, help, call_notes(access.at))
                return


def _may_be_avoided(trace: Trace, access: Access, kinds: int) -> bool:
    """Whether the pointer is null only for some values of these kinds."""
    return bool(
        trace.kinds_of(set(access.at.guard) - set(access.at.path[-1][1])) & (kinds | tm.UNMODELLED)
    )
