"""Reads of private or local memory that has been given no value."""

import re
from collections.abc import Iterator

from clcheck.analysis.unwritten import UnwrittenRead, unwritten_reads
from clcheck.analysis.usage import holder, names_by_symbol
from clcheck.checks.registry import Context, rule
from clcheck.ir.sizes import byte_range, nominal_layout, nominal_offset, part_at, value_bytes
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.symbolic.trace import Trace, call_notes
from clcheck.syntax.problems import Problem, Where

_USE_EVERY_LANE = ("vstore", "dot", "length", "distance", "normalize", "fast_", "any", "all")
_FILLER = r"_*(pad(ding)?|dummy|unused|reserved)[_\d]*"  # a member that only takes up room


@rule("uninitialized-private", Trace)
def uninitialized_private(trace: Trace, ctx: Context) -> Iterator[Problem]:
    return _problems(trace, t.PRIVATE, "give it a value first", ctx)


@rule("uninitialized-local", Trace)
def uninitialized_local(trace: Trace, ctx: Context) -> Iterator[Problem]:
    if not trace.is_helper and not ctx.unit.is_called_by_a_kernel(trace.function):
        help = "local memory starts with no value: write it, and put a barrier before this read"
        yield from _problems(trace, t.LOCAL, help, ctx)


def _problems(trace: Trace, space: int, help: str, ctx: Context) -> Iterator[Problem]:
    for reads in unwritten_reads(trace, space):
        # The other reads of a variable have the same cause.
        if problem := next(filter(None, (_problem(found, help, ctx) for found in reads)), None):
            yield problem


def _problem(found: UnwrittenRead, help: str, ctx: Context) -> Problem | None:
    read, wanted, empty = found.read, found.wanted, found.empty
    node, variable, bits = read.node, read.region.variable, ctx.dialect.address_bits
    assert variable and isinstance(node, n.Expr)
    if _is_set_in_skipped_code(variable, read.at.calls, node, ctx):
        return None
    ctx.enter(read.at)
    calls, start = call_notes(read.at), _lowest(wanted)
    above = ctx.parent(node)
    if type(above) is n.Call and (callee := ctx.unit.definition(above)):
        pairs = zip(above.arguments, callee.parameters, strict=False)
        parameter = next((it for argument, it in pairs if argument is node), None)
        use = parameter and _first_use(callee, parameter, empty >> start, ctx)
        if use is None:
            return None
        if type(use) is n.Member:
            node, calls = use, [(above, f"in this call of `{above.name}`"), *calls]
    if wanted > 0 and empty != wanted and node is read.node:
        if not _part_matters(node, empty >> start, ctx):
            return None
    name = variable.name
    if empty != wanted or (calls and empty != value_bytes(variable.type, bits) and empty > 0):
        of = variable.type
        of = (
            t.array(of.target, None)
            if isinstance(of, t.Pointer) and read.region.size is None
            else of
        )
        name += part_at(of, _lowest(empty), 1, bits)[0]
    elif not calls and type(node) is not n.Call and not read.offset.mask:
        name = ctx.stream.text(node)
    notes: list[tuple[Where, str]] = [(variable, f"`{variable.name}` is declared here")]
    notes += [(write.node, "this does not always run") for write in found.missed[:4]]
    message = f"`{name}` is read before it is given a value{',' * bool(found.when)}{found.when}"
    cause = None
    if found.is_flag:
        message = f"`{name}` is read, but is given a value only when the data passes a test"
        help = "clear it first"
    elif found.missed:
        message = f"`{name}` is read, but only some paths to here give it a value"
        help = "give it one on every path"
        cause = frozenset(write.at.guard for write in found.missed)
    return Problem(node, message, help, notes + calls, cause=cause)


def _first_use(
    callee: n.Function, parameter: n.Variable, empty: int, ctx: Context
) -> n.Expr | None:
    """The helper's first read of the uninitialized bytes of a by-value argument, if it has one."""
    names, of, bits = names_by_symbol(callee).get(parameter, []), parameter.type, 64
    stores = {it.target for it in callee.find("=")}
    if not isinstance(of, t.Struct):
        return names[0] if names and names[0] not in stores else None
    for member in callee.find(n.Member):
        if member.base in names:
            if value_bytes(member.type, bits) << nominal_offset(of, member.field, bits) & empty:
                return None if member in stores or type(member.type) is t.Array else member
    return None


def _is_set_in_skipped_code(
    variable: n.Variable, calls: tuple[n.Call, ...], node: n.Node, ctx: Context
) -> bool:
    """Whether a skipped `#if` branch before the read names the variable, and so may set it."""
    # Where the variable's own function reads it, or hands it to the helper that does.
    functions = [ctx.trace.function, *map(ctx.unit.definition, calls)]
    uses = [names_by_symbol(it).get(variable) if it else None for it in functions]
    pairs = zip(uses, (*calls, node), strict=True)
    names, read = next(((names, read) for names, read in pairs if names), ([], variable))
    (first, at), (last, stop) = ctx.stream.order(variable.start), ctx.stream.order(read.start)
    if first == last:
        return False
    start, end = ctx.stream.runs[first].trace(at), ctx.stream.runs[last].trace(stop)
    between = start.file.clean[start.end : end.start] if start.file is end.file else ""
    kept = [name for name in names if ctx.stream.order(name.start) < (last, stop)]
    word = rf"\b{re.escape(variable.name)}\b"
    macros = re.findall(rf"#\s*define\s+(\w+).*{word}", start.file.clean)
    return len(re.findall("|".join([word, *[rf"\b{it}\b" for it in macros]]), between)) > len(kept)


def _part_matters(node: n.Expr, empty: int, ctx: Context) -> bool:
    """Whether the empty bytes of a partly filled value are used."""
    of, above = node.type, ctx.parent(node)
    if isinstance(of, t.Vector):
        return type(node) is n.Call or _lanes_matter(node, of, empty, ctx)
    if not isinstance(of, t.Struct):
        return True
    # A struct that is only copied may well be partly empty, unless the host is to read it.
    if type(above) is not n.Assign or not above.target.place & t.GLOBAL or of.is_union:
        return False
    offsets = nominal_layout(of, ctx.dialect.address_bits).offsets
    return any(
        empty & byte_range(offset, 1)
        for field, offset in zip(of.fields, offsets, strict=True)
        if field.type.scalar and not re.fullmatch(_FILLER, field.name or "")
    )


def _lanes_matter(node: n.Expr, of: t.Vector, empty: int, ctx: Context) -> bool:
    """Three values are often kept in four lanes, and an image may have fewer channels than four."""
    lanes = {lane for lane in range(of.length) if empty >> lane * of.element.size & 1}
    is_spare = lanes == {3} and of.length == 4
    value: n.Node = node
    while above := ctx.parent(value):
        if type(above) is n.Swizzle:
            return not lanes.isdisjoint(above.lanes)
        if type(above) is n.Assign:
            if above.target is value:
                return not (is_spare and _is_set_later(above, ctx.definition))
            return bool(above.target.place & (t.GLOBAL | t.LOCAL)) or not is_spare
        if type(above) is n.Call and above.name.startswith("write_image"):
            return False
        if type(above) is n.Call and above.name.startswith(_USE_EVERY_LANE):
            return True
        if not isinstance(above, n.Expr) or getattr(above, "callee", None):
            break
        value = above
    return not is_spare


def _is_set_later(update: n.Assign, function: n.Definition) -> bool:
    """Whether the fourth lane gets a value of its own after an update of the whole vector."""
    return any(
        type(it.target) is n.Swizzle and 3 in it.target.lanes and it.start > update.end
        for it in function.find("=")
        if holder(it.target) is holder(update.target)
    )


def _lowest(some: int) -> int:
    return (some & -some).bit_length() - 1
