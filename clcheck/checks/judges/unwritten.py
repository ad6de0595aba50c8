"""Reads of private or local memory that has been given no value."""

from clcheck.analysis.values.contents import Contents, Suspect, Touch, stretch
from clcheck.analysis.values.frames import Frame
from clcheck.analysis.values.paths import can_miss
from clcheck.analysis.values.unwritten import is_shared, suspects
from clcheck.analysis.values.witness import Allow, find
from clcheck.checks.judges.bounds import Verdicts
from clcheck.checks.registry import Context
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.semantics.layout import offset_of
from clcheck.syntax.problems import Problem, Where

_USE_EVERY_LANE = ("vstore", "dot", "length", "distance", "normalize", "fast_", "any", "all")


def reads(function: n.Function, frame: Frame, ctx: Context) -> Verdicts:
    needs = frame.world.needs
    for contents in suspects(frame):
        for suspect in contents.suspects:
            if problem := _confirm(contents, suspect, frame, ctx):
                space = "local" if is_shared(contents.variable) else "private"
                yield f"uninitialized-{space}", problem
                break  # the other reads have the same cause
    frame.world.needs = needs  # no caller could change this answer


def _confirm(contents: Contents, suspect: Suspect, root: Frame, ctx: Context) -> Problem | None:
    read, variable = suspect.read, contents.variable
    frame = read.frame(root)
    if frame is None:
        return None
    wanted = read.mask & contents.full
    never = wanted & ~suspect.written
    for write in suspect.unless:
        never &= ~write.mask
    missed: list[Touch] = []
    when, byte = "", None
    if never == wanted:
        if not can_miss((frame, read.node), (), suspect.loops):
            return None
    elif suspect.copied:
        return None
    elif read.exact:
        empty = wanted & ~suspect.written
        whole = empty == wanted and all(not wanted & ~write.mask for write in suspect.unless)
        if not whole and not _lanes_matter(read.node, empty, wanted, frame, ctx):
            return None
        byte = _lowest(never or empty)
        missed = [write for write in suspect.unless if write.mask >> byte & 1]
        places = [(inner, write.node) for write in missed if (inner := write.frame(root))]
        if len(places) < len(missed) or not can_miss((frame, read.node), places, suspect.loops):
            return None
    else:
        place = read.place(frame)
        if not never or not place or type(read.node.type) is t.Struct:
            return None
        address, size = place

        def is_empty(offset: int) -> bool:
            return stretch(offset, size) > 0 and not stretch(offset, size) & ~never

        found = find(frame, read.node, address, is_empty, Allow(first=suspect.loops))
        if found is None:
            return None
        when, byte = found.when, found.value
    name = variable.name
    if byte is not None and wanted & ~never and (never or not read.exact or _is_part(read)):
        name += _path(variable.type, byte, root)
    elif not read.calls and not read.transfer and read.exact:
        name = ctx.stream.text(read.node)
    notes: list[tuple[Where, str]] = [(variable, f"`{variable.name}` is declared here")]
    notes += [(write.node, "this does not always run") for write in missed[:4]]
    notes += [(call, f"in this call of `{call.name}`") for call in reversed(read.calls)]
    if missed:
        message = f"`{name}` is read here, but is given a value on only some of the ways here"
        return Problem(read.node, message, "give it one on every way", notes, severity="warning")
    message = f"`{name}` is read before it is given a value{',' * bool(when)}{when}"
    help = "give it a value first"
    if is_shared(variable):
        help = "local memory starts with no value: write it, and put a barrier before this read"
    # Vectors often carry a lane that nobody looks at.
    partly = read.exact and never != wanted
    return Problem(read.node, message, help, notes, severity="warning" if partly else None)


def _lanes_matter(node: n.Expr, empty: int, wanted: int, frame: Frame, ctx: Context) -> bool:
    """Whether the empty lanes of a partly filled vector are used.

    Three values are often kept in four lanes, and an image may have fewer channels than four.
    """
    if type(node.type) is not t.Vector:
        return True
    size, first = node.type.element.size, _lowest(wanted)
    lanes = {lane for lane in range(node.type.length) if empty >> first + lane * size & 1}
    is_spare = lanes == {3} and node.type.length == 4
    ctx.definition = frame.function
    value: n.Node = node
    while above := ctx.parent(value):
        if type(above) is n.Swizzle:
            return not lanes.isdisjoint(above.lanes)
        if type(above) is n.Assign:
            kept = above.target is value or above.target.place & (t.GLOBAL | t.LOCAL)
            return bool(kept) or not is_spare
        if type(above) is n.Call and above.name.startswith("write_image"):
            return False
        if type(above) is n.Call and above.name.startswith(_USE_EVERY_LANE):
            return True
        if not isinstance(above, n.Expr) or getattr(above, "callee", None):
            break
        value = above
    return not is_spare


def _is_part(read: Touch) -> bool:
    return bool(read.calls)


def _lowest(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


def _path(of: t.Type, byte: int, frame: Frame) -> str:
    """The way from a variable to one of its bytes, such as `[2].x`."""
    if isinstance(of, t.Array | t.Pointer):
        element = of.element if isinstance(of, t.Array) else of.target
        index, rest = divmod(byte, frame.world.size(element) or 1)
        return f"[{index}]{_path(element, rest, frame)}"
    if type(of) is t.Vector:
        lane = byte // of.element.size
        return f".{'xyzw'[lane]}" if of.length <= 4 else f".s{lane:x}"
    for field in of.fields if type(of) is t.Struct else ():
        assert type(of) is t.Struct
        rest = byte - (offset_of(of, field, frame.world.bits) or 0)
        if 0 <= rest < (frame.world.size(field.type) or 0):
            return f".{field.name}" * bool(field.name) + _path(field.type, rest, frame)
    return ""
