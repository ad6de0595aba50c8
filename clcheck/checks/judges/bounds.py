"""Accesses outside an array, and through a null pointer."""

from collections import defaultdict
from collections.abc import Iterator

from clcheck.analysis.usage import holder
from clcheck.analysis.values.arithmetic import Range, rough
from clcheck.analysis.values.builtins import launched, sizes
from clcheck.analysis.values.flow import decayed
from clcheck.analysis.values.frames import Frame, is_sized
from clcheck.analysis.values.sites import Through
from clcheck.analysis.values.terms import NULL, Term, subjects
from clcheck.analysis.values.transfers import transfers
from clcheck.analysis.values.witness import Allow, Witness, is_reached, is_tested, outside
from clcheck.checks.grouping import MOST_NOTES
from clcheck.checks.registry import Context
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.syntax.problems import Problem, Where

Verdicts = Iterator[tuple[str, Problem]]
_HELP = "keep the index within the array, or make the array larger"


def access(node: n.Index | n.Deref, frame: Frame, ctx: Context) -> Verdicts:
    if type(node) is n.Index and isinstance(node.base.type, t.Array | t.Vector):
        if not _is_flattened(node, frame):
            yield from _subscript(node, node.base.type.length or 0, frame, ctx)
            return
    else:
        pointer = frame.value(node.base if isinstance(node, n.Index) else node.pointer)
        if not _is_telling(pointer):
            return
    if address := frame.address(node):
        # Of a struct or a row, only one member or element may be wanted.
        whole = not isinstance(node.type, t.Struct | t.Array)
        yield from _bytes(node, address, whole and frame.world.size(node.type), frame, ctx)


def through(group: Through, frame: Frame, ctx: Context) -> Verdicts:
    pointer = frame.value(group.pointer)
    if not _is_telling(pointer):
        return
    assert pointer.region and type(group.pointer.type) is t.Pointer
    size, element = pointer.region.size or 0, frame.world.size(group.pointer.type.target) or 1
    low, high = pointer.range
    first, last = -(low // element), (size - high) // element - 1  # the indices that are safe
    for (least, most), nodes in _by_range(group, frame).items():
        for node in nodes if least < first or most > last else ():
            for verdict in access(node, frame, ctx):
                yield verdict
                if frame.caller:
                    return  # the rest have the same cause


def _by_range(group: Through, frame: Frame) -> dict[Range, list[n.Index | n.Deref]]:
    unit = frame.world.unit
    facts = unit.facts(frame.function)
    if group.pointer not in facts:
        found = facts[group.pointer] = defaultdict(list)
        for node in group.accesses:
            found[rough(node.index, unit) if isinstance(node, n.Index) else (0, 0)].append(node)
    ranges: dict[Range, list[n.Index | n.Deref]] = facts[group.pointer]
    return ranges


def transfer(call: n.Call, frame: Frame, ctx: Context) -> Verdicts:
    for moved in transfers(call):
        if _is_telling(frame.value(moved.pointer)):
            if (size := moved.size(frame)) and (address := moved.address(frame)):
                yield from _bytes(call, address, size, frame, ctx)


def _is_telling(pointer: Term) -> bool:
    return pointer.region is NULL or bool(pointer.region and pointer.region.size)


def _is_flattened(node: n.Index, frame: Frame) -> bool:
    """`tile[0][i]` is a common way to run through all of an array."""
    row = node.base
    if type(row) is not n.Index or type(row.base.type) is not t.Array:
        return False
    return frame.term(row.index).range == (0, 0)


def _subscript(node: n.Index, length: int, frame: Frame, ctx: Context) -> Verdicts:
    low, high = rough(node.index, ctx.unit)
    if (low >= 0 and high < length) or (
        type(node.base.type) is t.Array and not is_sized(node.base)
    ):
        return
    index = frame.signed(frame.value(node.index))
    allow = Allow(data=True, groups=bool(node.place & t.LOCAL))
    found, notes = outside(frame, node, index, (0, length - 1), allow), _declaration(node.base)
    # An odd length shows that the spare element is meant.
    if not found and length % 8 == 0 and (filling := _filling(node, index, frame)):
        size = launched(frame.world, "get_local_size", filling[1])
        allow = Allow(items=length, given=((size, length),))
        found = outside(frame, node, index, (0, length - 1), allow)
        notes.append(
            (filling[0], "each work-item fills one element, so a smaller group is no help")
        )
    if found and node.index.value is not None and found.value >= length:
        # A row of such indices has one cause: the array is shorter than its user thinks.
        first = frame.facts.setdefault((node.base.type, *notes), (node, notes))
        if notes and first[0] is not node:
            if len(first[1]) < MOST_NOTES:
                first[1].append((node, "and here"))
            return
    if found:
        name = ctx.stream.text(node.base)
        message = f"index {found.value} is outside `{name}`, which has {_elements(length)}"
        yield _finding(node, message, found, notes)
    elif _is_unchecked(node, index, frame):
        name = ctx.stream.text(node.base)
        message = f"data from a buffer indexes `{name}`, which has {_elements(length)}, unchecked"
        help = "test the index, or limit it with `min`, `clamp` or a mask"
        yield "unchecked-index", Problem(node, message, help, _declaration(node.base))


def _filling(node: n.Index, index: Term, frame: Frame) -> tuple[n.Node, int] | None:
    """The one store that fills a local array by `get_local_id`, and that id's dimension.

    In a group of any size, an index that passes the last id then finds nothing.
    """
    array = node.base
    if type(array) is not n.Name or not node.place & t.LOCAL or index.op != "+":
        return None
    ids = [leaf for leaf in subjects(index) if leaf.op == "id"]
    if len(ids) != 1 or ids[0].data[0] != "get_local_id" or sizes(frame.world, ids[0].data[1])[0]:
        return None
    function = frame.function
    stores = [it for it in function.find("=") if holder(it.target) is array.symbol]
    if array.symbol in decayed(function):
        return None
    for store in stores:
        if type(store.target) is not n.Index or frame.term(store.target.index) is not ids[0]:
            return None
    return (stores[0], ids[0].data[1]) if stores else None


def _is_unchecked(node: n.Index, index: Term, frame: Frame) -> bool:
    loaded = index.args[0] if index.op == "cast" else index
    if loaded.op != "load" or loaded.type is None or loaded.type.size < 4:
        return False
    source = loaded.args[0].region
    if not source or not source.is_buffer or not node.place & t.LOCAL:
        return False
    assert source.variable and type(source.variable.type) is t.Pointer
    stores = any(assignment.target is node for assignment in frame.function.find("="))
    return stores and source.variable.type.space != t.LOCAL and not is_tested(frame, node, loaded)


def _bytes(node: n.Expr, address: Term, size: int | None, frame: Frame, ctx: Context) -> Verdicts:
    region = address.region
    frame.world.needs |= address.needs
    if region is NULL:
        # Shared memory is left to `null-pointer-access`.
        given = [argument.type for argument in node.arguments] if type(node) is n.Call else []
        places = [it.place for it in given if isinstance(it, t.Pointer)] or [node.place]
        if not all(place & (t.GLOBAL | t.LOCAL) for place in places) and is_reached(frame, node):
            message = f"`{ctx.stream.text(node)}` goes through a null pointer"
            yield "null-dereference", Problem(node, message, "point it at memory, or test it first")
        return
    if region is None or region.size is None or region.type is None:
        return
    size = size or 1
    local = bool(region.variable and region.variable.place & t.LOCAL)
    # A helper's condition around a fixed index is likely to be about the array's length.
    allow = Allow(data=True, groups=local, strict=address.range[0] == address.range[1])
    found = outside(frame, node, address, (0, region.size - size), allow)
    if found is None:
        return
    each = frame.world.size(t.innermost(region.type)) or 1
    first, last, name = found.value, found.value + size - 1, region.name
    if type(region.type) is t.Array and first % each == size % each == 0:
        part = f"element {first // each}"
        if size > each:
            part = f"elements {first // each} to {last // each}"
        has = _elements(region.size // each)
    else:
        part = f"bytes {first} to {last}" if size > 1 else f"byte {first}"
        has = f"{region.size} byte{'s' * (region.size > 1)}"
    message = f"`{ctx.stream.text(node)}` reaches {part} of `{name}`, which has {has}"
    yield _finding(node, message, found, [(region.declared, f"`{name}` is declared here")])


def _finding(
    node: n.Expr, message: str, found: Witness, notes: list[tuple[Where, str]]
) -> tuple[str, Problem]:
    # In a buffer there is memory behind a struct's array, and the host may have meant it so.
    severity = None if found.certain and not node.place & t.GLOBAL else "warning"
    message += "," * bool(found.when) + found.when
    return "out-of-bounds", Problem(node, message, _HELP, notes, severity=severity)


def _elements(count: int) -> str:
    return f"{count} element{'s' * (count != 1)}"


def _declaration(array: n.Expr) -> list[tuple[Where, str]]:
    while type(array) is n.Index:
        array = array.base
    if type(array) is n.Member:
        return [(array.field, f"`{array.field.name}` is declared here")]
    if type(array) is n.Name:
        return [(array.symbol, f"`{array.symbol.name}` is declared here")]
    return []
