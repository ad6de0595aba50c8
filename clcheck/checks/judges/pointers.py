"""Pointers that are cast to a type which their memory cannot have, or that outlive it."""

from collections.abc import Iterator

from clcheck.analysis.usage import holder
from clcheck.analysis.values.contents import part_at
from clcheck.analysis.values.frames import Frame
from clcheck.analysis.values.ranges import ranges_at
from clcheck.analysis.values.terms import Region, Term, congruence, leaves, stride, whole_address
from clcheck.analysis.values.uses import mentions, uses
from clcheck.analysis.values.witness import Allow, find, is_tested
from clcheck.checks.judges.bounds import Verdicts
from clcheck.checks.registry import Context
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.semantics.layout import layout_of
from clcheck.syntax.problems import Problem, Where


def cast(node: n.Cast, frame: Frame, ctx: Context) -> Verdicts:
    assert type(node.type) is t.Pointer
    to = t.innermost(node.type.target)
    address = whole_address(frame.world, frame.value(node))
    region = address.region
    if region is None:
        return
    if region.type is None and not region.is_buffer:
        return
    needed = _alignment(to, node.type.target, frame)
    offered = _offered(region, frame)
    held = _punned(region, address, to, frame)
    if held in (t.CHAR, t.UCHAR) and offered >= needed:
        held = None  # bytes that were aligned on purpose, and that any access may alias
    if not held and offered >= needed and stride(address) % needed == 0:
        return
    use = next(_accesses(node, frame.function, ctx), None)
    if use is None or ranges_at(frame, use[0]) is None:
        return
    place, notes = use[1], [(node, "the pointer is cast here")]
    if ctx.stream.span(node)[:2] == ctx.stream.span(place)[:2]:
        notes = []
    declared: list[tuple[Where, str]] = [(region.declared, f"`{region.name}` is declared here")]
    if held:
        message = f"`{held}` data in `{region.name}` is accessed as `{to}`"
        message += ", which the aliasing rules forbid"
        if offered < needed:
            message += f" and which needs {needed}-byte alignment"
        help = "reinterpret the value with an `as_` function, or declare a union"
        yield "type-punning", Problem(place, message, help, notes + declared)
    elif offered < needed:
        message = (
            f"`{region.name}` is only aligned to {offered} byte{'s' * (offered > 1)}, "
            f"but `{to}` needs {needed}"
        )
        help = f"declare it with `__attribute__((aligned({needed})))`, or {_unaligned(to)}"
        yield "misaligned-access", Problem(place, message, help, notes + declared)
    elif where := _bad_offset(use[0], address, needed, frame):
        message = f"`{to}` needs {needed}-byte alignment, but this is {where.format(region.name)}"
        yield "misaligned-access", Problem(place, message, _unaligned(to), notes)


def _alignment(of: t.Type, target: t.Type, frame: Frame) -> int:
    if type(of) is t.Vector and of.length == 3:
        return of.element.size  # `vector3-stride` speaks of these
    layout = layout_of(target, frame.world.bits)
    return layout.alignment if layout else 1


def _offered(region: Region, frame: Frame) -> int:
    """The alignment that a region's start is sure to have."""
    if region.type is None or region.variable is None:
        return 128  # a buffer is aligned for every built-in type
    variable = region.variable
    typedef = variable.specifiers.typedef
    layout = layout_of(region.type, frame.world.bits)
    stated = [typedef.aligned or 1] if typedef else []
    if "aligned" in variable.attributes:
        stated += [it.value or 128 for it in variable.attributes["aligned"]] or [128]
    return max([layout.alignment if layout else 128, *stated])


def _punned(region: Region, address: Term, to: t.Type, frame: Frame) -> t.Type | None:
    """What a private variable holds, if C forbids an access to it as another type."""
    if region.type is None or region.variable is None or not region.variable.place & t.PRIVATE:
        return None
    held = t.innermost(region.type)
    if address.range[0] == address.range[1]:
        held = part_at(region.type, address.range[0], frame.world.bits)[1]
    have, want = t.scalar_of(held), t.scalar_of(to)
    if have is None or want is None or want.size == 1 or want is t.HALF:  # half is for vload_half
        return None
    return None if (have.size, have.is_float) == (want.size, want.is_float) else held


def _accesses(
    pointer: n.Expr, function: n.Function, ctx: Context, depth: int = 3
) -> Iterator[tuple[n.Node, n.Node]]:
    """Where a pointer is used in this function, and the access that this comes to."""

    def passes(above: n.Node, child: n.Node) -> bool:
        of = getattr(above, "type", None)
        same = type(of) is t.Pointer and of.target is getattr(pointer.type, "target", None)
        return same and isinstance(above, n.Cast | n.Binary | n.Conditional | n.Increment)

    ctx.definition = function
    for above, child in uses(pointer, function, ctx.parent, passes):
        ctx.definition = function
        if isinstance(above, n.Index | n.Deref):
            if type(ctx.parent(above)) is not n.AddressOf:
                yield above, above
        elif type(above) is n.Call and above.name.startswith(("atom", "async_", "vload", "vstore")):
            yield above, above
        elif type(above) is n.Call and depth and (callee := ctx.unit.definition(above)):
            for argument, parameter in zip(above.arguments, callee.parameters, strict=False):
                for name in mentions(callee, parameter) if argument is child else ():
                    if any(_accesses(name, callee, ctx, depth - 1)):
                        yield above, above
                        return


def _bad_offset(use: n.Node, address: Term, needed: int, frame: Frame) -> str | None:
    """How far into `{}` a misaligned address is."""
    step, rest = congruence(address)
    rest %= needed
    if rest and step:
        if step % needed == 0 and not is_tested(frame, use, address, ids=False):
            return f"{rest} byte{'s' * (rest > 1)} past a multiple of {needed} in `{{}}`"
    # If the first work-item is aligned and its neighbour is not, no argument can mend that.
    inputs = tuple((leaf, 0) for leaf in leaves(address) if leaf.op == "input" and not leaf.needs)
    allow = Allow(items=4, groups=True, roomy=True, given=inputs)
    found = find(frame, use, address, lambda offset: offset % needed != 0, allow)
    if found is None or (inputs and not found.when):
        return None
    return f"{found.value} byte{'s' * (found.value != 1)} into `{{}}`{found.when}"


def _unaligned(to: t.Type) -> str:
    if type(to) is t.Vector:
        return f"use `vload{to.length}` and `vstore{to.length}`, which need no more than an element"
    return "load the smaller pieces and put them together"


def escape(node: n.Return | n.Assign, frame: Frame, ctx: Context) -> Verdicts:
    pointer = node.result if isinstance(node, n.Return) else node.source
    assert pointer
    region = frame.term(pointer).region
    variable = region.variable if region and region.type else None
    function = frame.function
    if variable is None or not variable.place & t.PRIVATE or ranges_at(frame, pointer) is None:
        return
    if not function.start <= variable.start <= function.end:
        return
    name = variable.name
    notes: list[tuple[Where, str]] = [(variable, f"`{variable.name}` is declared here")]
    help = "hand over the value itself, or let the caller own the memory"
    if isinstance(node, n.Return):
        message = f"this returns a pointer to `{name}`, which ends with the function"
    elif node.target.place & (t.GLOBAL | t.LOCAL):
        message = f"a pointer to `{name}`, which is one work-item's, is stored in shared memory"
    elif _is_callers(node.target, frame):
        message = f"the caller is left with a pointer to `{name}`, which ends with this function"
    elif late := _use_after_block(node, variable, frame, ctx):
        message = f"this pointer to `{name}` is used after the block that holds `{name}` has ended"
        help = f"declare `{name}` in the block in which the pointer is used"
        notes.append((late, "it is used here"))
    else:
        return
    yield "dangling-pointer", Problem(node, message, help, notes)


def _is_callers(target: n.Expr, frame: Frame) -> bool:
    """Whether an lvalue is reached through a parameter, and nothing else is put there."""
    address = frame.address(target)
    if not address or not address.region or address.region.type or not address.region.variable:
        return False
    stores = [it.target for it in frame.function.find("=") if type(it.type) is t.Pointer]
    return [frame.address(other) for other in stores].count(address) == 1


def _use_after_block(
    node: n.Assign, variable: n.Variable, frame: Frame, ctx: Context
) -> n.Name | None:
    pointer = holder(node.target)
    declaration = ctx.parent(variable)
    block = declaration and ctx.parent(declaration)
    if type(node.target) is not n.Name or pointer is None or type(block) is not n.Block:
        return None
    stores = {it.target for it in frame.function.find("=")}
    for name in mentions(frame.function, pointer):
        if name.start > block.end and name not in stores:
            found = leaves(frame.term(name))
            if any(leaf.region and leaf.region.variable is variable for leaf in found):
                return name
    return None
