"""Pointers that are cast to a type which their memory cannot have, or that outlive it."""

from collections.abc import Iterator, Sequence

from clcheck.analysis.usage import holder, names_by_symbol
from clcheck.analysis.uses import uses
from clcheck.analysis.witness import (
    Allow,
    find,
    is_tested,
    subjects,
)
from clcheck.checks.registry import Context, rule
from clcheck.ir.instructions import Watch
from clcheck.ir.outline import roots
from clcheck.ir.sizes import part_at
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.semantics.layout import layout_of
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.memory import base_of
from clcheck.symbolic.ranges import Ranges, congruence
from clcheck.symbolic.terms import Const, Term
from clcheck.symbolic.trace import Operation, Point, Region, Trace, ingredients
from clcheck.syntax.problems import Problem, Where


def _retyped(cast: n.Cast, function: n.Function) -> Sequence[n.Expr]:
    to, source = cast.type, cast.operand.type
    if type(to) is not t.Pointer or not isinstance(source, t.Pointer | t.Array):
        return ()
    held = source.target if isinstance(source, t.Pointer) else source.element
    is_harmless = to.target in (held, t.VOID, t.CHAR, t.UCHAR) or t.any_unknown(held, to.target)
    return () if is_harmless else (cast,)


POINTER_CASTS = Watch((n.Cast, "implicit"), _retyped)


@rule("type-punning", POINTER_CASTS)
def type_punning(cast: Operation, ctx: Context) -> list[Problem]:
    found = _flaw(cast, ctx)
    return [found[1]] if found and found[0] == "type-punning" else []


@rule("misaligned-access", POINTER_CASTS)
def misaligned_access(cast: Operation, ctx: Context) -> list[Problem]:
    found = _flaw(cast, ctx)
    return [found[1]] if found and found[0] == "misaligned-access" else []


def _flaw(cast: Operation, ctx: Context) -> tuple[str, Problem] | None:
    """What is wrong with the accesses through a cast, and the rule that says so."""
    if cast not in ctx.trace.memo:
        ctx.trace.memo[cast] = _find_flaw(cast, ctx)
    found: tuple[str, Problem] | None = ctx.trace.memo[cast]
    return found


def _find_flaw(cast: Operation, ctx: Context) -> tuple[str, Problem] | None:
    node, start, bits = cast.node, base_of(cast.values[0]), ctx.dialect.address_bits
    if start is None or start.region.usage or start.region.variable is None:
        return None
    region, offset, to = start.region, al.sub(cast.values[0], start), t.innermost(node.type.target)
    assert region.variable
    needed, offered = _alignment(to, node.type.target, bits), _offered(region, bits)
    held = _punned(region, offset, to, bits)
    if held in (t.CHAR, t.UCHAR) and offered >= needed:
        held = None  # bytes that were aligned on purpose, and that any access may alias
    if not held and offered >= needed and not any(part % needed for part in congruence(offset)):
        return None
    use = next(_accesses(node, ctx.definition, ctx), None)
    if use is None:
        return None
    made = (
        it.at for it in ctx.trace.accesses if it.node is use[0] and it.at.calls == cast.at.calls
    )
    at = next(made, cast.at)
    if not Ranges.at(ctx.trace, at).is_possible:
        return None
    place, notes = use[1], [(node, "the pointer is cast here")]
    if ctx.stream.span(node)[:2] == ctx.stream.span(place)[:2]:
        notes = []
    declared: list[tuple[Where, str]] = [(region.variable, f"`{region.name}` is declared here")]
    if held or offered < needed:
        if ctx.trace.memo.setdefault((region.variable, to), cast) is not cast:
            return None  # one finding for each variable and type, since one change mends them all
    if held:
        message = f"`{held}` data in `{region.name}` is accessed as `{to}`"
        message += ", which the aliasing rules forbid"
        if offered < needed:
            message += f" and which needs {needed}-byte alignment"
        help = "reinterpret the value with an `as_` function, or declare a union"
        return "type-punning", Problem(place, message, help, notes + declared)
    elif offered < needed:
        message = (
            f"`{region.name}` is only aligned to {offered} byte{'s' * (offered > 1)}, "
            f"but `{to}` needs {needed}"
        )
        help = f"declare it with `__attribute__((aligned({needed})))`, or {_unaligned(to)}"
        return "misaligned-access", Problem(place, message, help, notes + declared)
    elif where := _bad_offset(ctx.trace, at, use[0], offset, needed):
        message = f"`{to}` needs {needed}-byte alignment, but this is {where.format(region.name)}"
        return "misaligned-access", Problem(place, message, _unaligned(to), notes)
    return None


def _alignment(of: t.Type, target: t.Type, bits: int) -> int:
    if type(of) is t.Vector and of.length == 3:
        return of.element.size  # `vector3-stride` reports these
    layout = layout_of(target, bits)
    return layout.alignment if layout else 1


def _offered(region: Region, bits: int) -> int:
    """The alignment that a region's start is sure to have."""
    if region.size is None or region.variable is None:
        return 128  # a buffer is aligned for every built-in type
    variable = region.variable
    typedef = variable.specifiers.typedef
    layout = layout_of(region.type, bits)
    stated = [typedef.aligned or 1] if typedef else []
    if "aligned" in variable.attributes:
        stated += [it.value or 128 for it in variable.attributes["aligned"]] or [128]
    return max([layout.alignment if layout else 128, *stated])


def _punned(region: Region, offset: Term, to: t.Type, bits: int) -> t.Type | None:
    """The declared type of a private variable, if strict aliasing forbids accessing it as `to`."""
    if region.space != t.PRIVATE:
        return None
    held = t.innermost(region.type)
    if isinstance(offset, Const):
        held = part_at(region.type, offset.value, 1, bits)[1]
        if getattr(t.innermost(region.type), "is_union", False):
            return None
    have, want = held.scalar, to.scalar
    if have is None or want is None or want.size == 1 or want is t.HALF:  # half is for vload_half
        return None
    return None if (have.size, have.is_float) == (want.size, want.is_float) else held


def _accesses(
    pointer: n.Expr, function: n.Definition, ctx: Context, depth: int = 3
) -> Iterator[tuple[n.Node, n.Node]]:
    """Where a pointer is dereferenced in this function, or passed to a helper that does so."""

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
                for name in names_by_symbol(callee).get(parameter, ()) if argument is child else ():
                    if any(_accesses(name, callee, ctx, depth - 1)):
                        yield above, above
                        return


def _bad_offset(trace: Trace, at: Point, use: n.Node, offset: Term, needed: int) -> str | None:
    """Words for a misaligned offset, with `{}` for the region's name; None with no witness."""
    if any(part.mask & tm.BUFFER for part in ingredients(*at.guard, through_loads=False)):
        return None  # the address itself is tested
    step, rest = congruence(offset)
    rest %= needed
    if rest and step and step % needed == 0 and not is_tested(trace, at, offset, ids=False):
        return f"{rest} byte{'s' * (rest > 1)} past a multiple of {needed} in `{{}}`"
    # If the first work-item is aligned and its neighbour is not, no argument can mend that.
    inputs = tuple((x, 0) for x in subjects(trace, offset) if type(x) is tm.Argument)
    allow = Allow(items=4, groups=True, roomy=True, given=inputs)
    found = find(trace, at, use, offset, lambda offset: offset % needed != 0, allow)
    if found is None or (inputs and not found.when):
        return None
    return f"{found.value} byte{'s' * (found.value != 1)} into `{{}}`{found.when}"


def _unaligned(to: t.Type) -> str:
    if type(to) is t.Vector:
        return f"use `vload{to.length}` and `vstore{to.length}`, which need no more than an element"
    return "load the smaller pieces and put them together"


def _stored_pointer(node: n.Return | n.Assign, function: n.Function) -> Sequence[n.Expr]:
    pointer = node.result if isinstance(node, n.Return) else node.source
    if pointer is None or type(pointer.type) is not t.Pointer:
        return ()
    return (pointer,) if pointer.type.space in (t.PRIVATE, t.GENERIC) else ()


def _is_own_address(node: n.Node, values: Sequence[Term]) -> bool:
    start = base_of(values[0])
    return bool(start and start.region.space == t.PRIVATE and not start.region.usage)


@rule("dangling-pointer", Watch((n.Return, "="), _stored_pointer, _is_own_address))
def dangling_pointer(operation: Operation, ctx: Context) -> Iterator[Problem]:
    node, start, function = operation.node, base_of(operation.values[0]), ctx.definition
    variable = start.region.variable if start else None
    if not variable or variable not in (
        *function.find(n.Variable),
        *getattr(function, "parameters", ()),
    ):
        return
    if not Ranges.at(ctx.trace, operation.at).is_possible:
        return
    name = variable.name
    notes: list[tuple[Where, str]] = [(variable, f"`{variable.name}` is declared here")]
    help = "hand over the value itself, or let the caller own the memory"
    if isinstance(node, n.Return):
        message = f"this returns a pointer to `{name}`, which ends with the function"
    elif node.target.place & (t.GLOBAL | t.LOCAL):
        message = f"a pointer to `{name}`, which is one work-item's, is stored in shared memory"
    elif _is_callers(node.target, ctx):
        message = f"the caller is left with a pointer to `{name}`, which ends with this function"
    elif late := _use_after_block(node, variable, ctx):
        message = f"this pointer to `{name}` is used after the block that holds `{name}` has ended"
        help = f"declare `{name}` in the block in which the pointer is used"
        notes.append((late, "it is used here"))
    else:
        return
    yield Problem(node, message, help, notes)


def _is_callers(target: n.Expr, ctx: Context) -> bool:
    """Whether an lvalue is the caller's memory, as `*out` is, and is assigned only once here."""
    if holder(target) or not all(root.scope == "parameter" for root in roots(target)):
        return False
    stores = [ctx.stream.text(it.target) for it in ctx.definition.find("=")]
    return stores.count(ctx.stream.text(target)) == 1


def _use_after_block(node: n.Assign, variable: n.Variable, ctx: Context) -> n.Name | None:
    """The next mention of the pointer, if it is a use and the variable has ended by then."""
    pointer, declaration = holder(node.target), ctx.parent(variable)
    block = declaration and ctx.parent(declaration)
    if type(node.target) is not n.Name or pointer is None or type(block) is not n.Block:
        return None
    stores = {it.target for it in ctx.definition.find("=")}
    for name in names_by_symbol(ctx.definition)[pointer]:
        if name.start > node.end and (name in stores or name.start > block.end):
            return None if name in stores else name
    return None
