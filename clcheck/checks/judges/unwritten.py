"""Reads of private or local memory that has been given no value."""

import re

from clcheck.analysis.usage import holder
from clcheck.analysis.values.contents import Contents, Suspect, Touch, is_shared, part_at, stretch
from clcheck.analysis.values.flow import changes_in
from clcheck.analysis.values.frames import Frame
from clcheck.analysis.values.paths import can_miss
from clcheck.analysis.values.ranges import conditions_at, ranges_at
from clcheck.analysis.values.terms import parts
from clcheck.analysis.values.unwritten import follow_variables
from clcheck.analysis.values.uses import mentions
from clcheck.analysis.values.witness import Allow, find
from clcheck.checks.judges.bounds import Verdicts
from clcheck.checks.registry import Context
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.syntax.problems import Problem, Where

_USE_EVERY_LANE = ("vstore", "dot", "length", "distance", "normalize", "fast_", "any", "all")


def reads(function: n.Function, frame: Frame, ctx: Context) -> Verdicts:
    needs = frame.world.needs
    for contents in follow_variables(frame):
        for suspect in contents.suspects:
            if problem := _confirm(contents, suspect, frame, ctx):
                yield _rule(contents.variable), problem
                break  # the other reads have the same cause
        else:
            yield from _never_cleared(contents.variable, frame)
    frame.world.needs = needs  # no caller could change this answer


def _never_cleared(flag: n.Variable, frame: Frame) -> Verdicts:
    """A flag that is only ever raised, and only for some data, has no value to say "no"."""
    function = frame.function
    changes = changes_in(function)
    stores = changes.variables.get(flag, ())
    if not stores or not flag.type.is_arithmetic or flag in changes.escaped:
        return
    values = {it.source.value if type(it) is n.Assign and it.op == "=" else None for it in stores}
    if len(values) > 1 or None in values or function.find(n.Label):
        return
    reads = [name for name in mentions(function, flag) if name.start > stores[-1].end]
    if not reads or ranges_at(frame, reads[0]) is None:
        return
    shared = {test for test, _ in conditions_at(frame, reads[0])}
    for store in stores:
        tests = [test for test, _ in conditions_at(frame, store) if test not in shared]
        loads = {part for test in tests for part in parts(test) if part.op == "load"}
        if not loads or any(not loads.isdisjoint(parts(test)) for test in shared):
            return
    message = f"`{flag.name}` is read, but is given a value only when the data passes a test"
    notes = [(flag, f"`{flag.name}` is declared here"), (stores[0], "this does not always run")]
    yield _rule(flag), Problem(reads[0], message, "clear it first", notes)


def _rule(variable: n.Variable) -> str:
    return "uninitialized-local" if is_shared(variable) else "uninitialized-private"


def _confirm(contents: Contents, suspect: Suspect, root: Frame, ctx: Context) -> Problem | None:
    read, variable = suspect.read, contents.variable
    frame = read.frame(root)
    if frame is None or _is_set_elsewhere(variable, (*read.calls, read.node)[0], root, ctx):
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

        found = find(frame, read.node, address, is_empty, Allow(data=True, first=suspect.loops))
        if found is None:
            return None
        when, byte = found.when, found.value
    name = variable.name
    if byte is not None and wanted & ~never and (never or not read.exact or read.calls):
        of = variable.type
        if variable.scope == "parameter" and type(of) is t.Pointer:
            of = t.array(of.target, None)
        name += part_at(of, byte, root.world.bits)[0]
    elif not read.calls and not read.transfer and read.exact:
        name = ctx.stream.text(read.node)
    notes: list[tuple[Where, str]] = [(variable, f"`{variable.name}` is declared here")]
    notes += [(write.node, "this does not always run") for write in missed[:4]]
    notes += [(call, f"in this call of `{call.name}`") for call in reversed(read.calls)]
    if missed:
        message = f"`{name}` is read, but only some paths to here give it a value"
        return Problem(read.node, message, "give it one on every path", notes)
    message = f"`{name}` is read before it is given a value{',' * bool(when)}{when}"
    help = "give it a value first"
    if is_shared(variable):
        help = "local memory starts with no value: write it, and put a barrier before this read"
    return Problem(read.node, message, help, notes)


def _is_set_elsewhere(variable: n.Variable, read: n.Node, frame: Frame, ctx: Context) -> bool:
    """Whether every `#if` branch that could set a variable was skipped, for want of a `-D`."""
    (first, at), (last, stop) = ctx.stream.order(variable.start), ctx.stream.order(read.start)
    if first == last:
        return False
    start, end = ctx.stream.runs[first].trace(at), ctx.stream.runs[last].trace(stop)
    between = start.file.clean[start.end : end.start] if start.file is end.file else ""
    kept = [
        name
        for name in mentions(frame.function, variable)
        if ctx.stream.order(name.start) < (last, stop)
    ]
    return len(re.findall(rf"\b{re.escape(variable.name)}\b", between)) > len(kept)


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
            if above.target is value:
                return not (is_spare and _is_set_later(above, frame.function))
            return bool(above.target.place & (t.GLOBAL | t.LOCAL)) or not is_spare
        if type(above) is n.Call and above.name.startswith("write_image"):
            return False
        if type(above) is n.Call and above.name.startswith(_USE_EVERY_LANE):
            return True
        if not isinstance(above, n.Expr) or getattr(above, "callee", None):
            break
        value = above
    return not is_spare


def _is_set_later(update: n.Assign, function: n.Function) -> bool:
    """Whether the fourth lane gets a value of its own after an update of the whole vector."""
    return any(
        type(it.target) is n.Swizzle and 3 in it.target.lanes and it.start > update.end
        for it in function.find("=")
        if holder(it.target) is holder(update.target)
    )


def _lowest(mask: int) -> int:
    return (mask & -mask).bit_length() - 1
