"""Packed triples that are read as three-element vectors, whose stride is four, and the reverse."""

from collections.abc import Iterator
from math import gcd

from clcheck.analysis.usage import changed_variables, names_by_symbol, names_in, pointer_conversions
from clcheck.checks.registry import Context, rule
from clcheck.semantics import types as t
from clcheck.semantics.layout import size_of
from clcheck.semantics.tree import (
    AddressOf,
    Assign,
    Binary,
    Call,
    Cast,
    Deref,
    Expr,
    Function,
    Index,
    Name,
    Node,
    Swizzle,
    TypeQuery,
    Variable,
)
from clcheck.syntax.problems import Problem


@rule("vector3-stride", Function)
def vector3_stride(function: Function, ctx: Context) -> Iterator[Problem]:
    for cast, _, wanted in pointer_conversions(function):
        source = _uncast(cast)
        if not cast.implicit and isinstance(source.type, t.Pointer):
            yield from _check(cast, wanted.target, source, source.type.target, ctx)


@rule("vector3-store", Function)
def vector3_store(function: Function, ctx: Context) -> Iterator[Problem]:
    for cast, _, wanted in pointer_conversions(function):
        vector, source = _vector3(wanted.target), _uncast(cast).type
        if not vector or getattr(source, "target", None) is not t.vector(vector.element, 4):
            continue
        for use, _ in _uses(cast, ctx):
            store = ctx.parent(use)
            if type(store) is Assign and store.target is use and not _sets_fourth_lane(store, ctx):
                yield Problem(
                    store,
                    f"a `{vector}` is stored as four lanes, so this may destroy the `.w` of the "
                    f"`{vector.element}4` there",
                    "assign to `.xyz`, or use `vstore3`",
                )


def _sets_fourth_lane(store: Assign, ctx: Context) -> bool:
    """Whether a later statement assigns a `.w`."""
    order = ctx.stream.order
    later = [it.target for it in ctx.definition.find("=") if order(it.start) > order(store.start)]
    return any(type(target) is Swizzle and 3 in target.lanes for target in later)


def _uncast(expr: Expr) -> Expr:
    """A pointer as it was before its casts; an array stays decayed."""
    while type(expr) is Cast and isinstance(expr.operand.type, t.Pointer):
        expr = expr.operand
    return expr


def _vector3(type: t.Type) -> t.Vector | None:
    return type if isinstance(type, t.Vector) and type.length == 3 else None


def _check(cast: Cast, to: t.Type, source: Expr, held: t.Type, ctx: Context) -> Iterator[Problem]:
    if (vector := _vector3(to)) and _is_packed(cast, vector, source, held, ctx):
        size = vector.element.size
        yield Problem(
            cast,
            f"packed `{held}` data is accessed as `{vector}`, which takes {4 * size} bytes, not "
            f"{3 * size}, and is aligned to as many",
            "use `vload3` and `vstore3`, which work on packed triples",
        )
    elif (vector := _vector3(held)) and (use := _packed_use(cast, vector, to, ctx)):
        size = vector.element.size
        yield Problem(
            use,
            f"this steps through `{vector}` data by {3 * size} bytes, but its elements are "
            f"{4 * size} apart",
            "index the vectors themselves, or step by four values",
            [(cast, f"the `{vector}` pointer is cast here")],
        )


def _is_packed(cast: Cast, vector: t.Vector, source: Expr, held: t.Type, ctx: Context) -> bool:
    """Whether what is cast to a pointer to the vector shows itself to be triples."""
    triple = 3 * vector.element.size
    size = size_of(held)
    if isinstance(held, t.Struct | t.Array):
        return size == triple
    if not isinstance(held, t.Scalar):
        return False
    if step := _step(source, ctx):
        return _is_by_threes(step * held.size, vector)
    if type(source) is Cast and (whole := size_of(source.operand.type)):  # an array
        return whole % triple == 0 and whole % (4 * vector.element.size) != 0
    # With no offset to go by, a buffer of the element type is taken for triples if it is indexed.
    return held.size == vector.element.size and any(
        not (type(use) is Deref or (type(use) is Index and use.index.value == 0))
        for use, _ in _uses(cast, ctx)
    )


def _is_by_threes(step: int, vector: t.Vector) -> bool:
    return step % (3 * vector.element.size) == 0 and step % (4 * vector.element.size) != 0


def _packed_use(cast: Cast, vector: t.Vector, to: t.Type, ctx: Context) -> Node | None:
    """Where a pointer cast from `float3 *` or the like is indexed as packed triples."""
    size = size_of(to)
    for use, pointer in _uses(cast, ctx) if size else ():
        offset = None
        if type(use) is Index and use.base is pointer:
            offset = use.index
        elif type(use) is Binary and use.op == "+":
            offset = use.right
        elif (
            type(use) is Call and use.name in ("vload3", "vstore3") and use.arguments[-2].value != 0
        ):
            return use
        if offset and size and _is_by_threes(_factor(offset, ctx) * size, vector):
            return use
    return None


def _uses(cast: Expr, ctx: Context) -> list[tuple[Node, Node]]:
    """What is done with a pointer, at once or through the variable that it initialises."""
    pointers: list[Node] = [cast]
    holders: set[Variable] = set()
    found: list[tuple[Node, Node]] = []
    for pointer in pointers:
        parent = ctx.parent(pointer)
        holder = parent
        if (target := getattr(parent, "target", None)) is not pointer and type(target) is Name:
            holder = target.symbol
        if type(parent) is Cast and parent.implicit:
            pointers.append(parent)
        elif type(holder) is Variable:
            if holder not in holders:
                holders.add(holder)
                names = names_by_symbol(ctx.definition).get(holder, ())
                pointers += [name for name in names if name is not target]
        elif parent:
            found.append((parent, pointer))
    return found


def _step(pointer: Expr, ctx: Context) -> int:
    """The step of a pointer's offset, in elements: 3 for `p + 3 * i`; 0 if it is constant."""
    if type(pointer) is AddressOf and type(pointer.operand) is Index:
        return gcd(_factor(pointer.operand.index, ctx), _step(pointer.operand.base, ctx))
    if type(pointer) is Binary and pointer.op in ("+", "-"):
        return gcd(_factor(pointer.right, ctx), _step(pointer.left, ctx))
    return 0


def _factor(expr: Expr, ctx: Context) -> int:
    """The step of an integer: 3 for `3 * i + 1`; 0 if it is constant."""
    if expr.value is not None or type(expr) is TypeQuery:
        return 0
    if type(expr) is Cast:
        return _factor(expr.operand, ctx)
    if type(expr) is Name and type(variable := expr.symbol) is Variable:
        settled = variable not in changed_variables(ctx.definition)
        if (
            settled
            and variable.init
            and variable not in (n.symbol for n in names_in(variable.init))
        ):
            return _factor(variable.init, ctx)
    elif type(expr) is Binary and expr.op in ("+", "-"):
        return gcd(_factor(expr.left, ctx), _factor(expr.right, ctx))
    elif type(expr) is Binary and expr.op == "*":
        left, right = (abs(int(e.value or 0)) or _factor(e, ctx) for e in (expr.left, expr.right))
        return left * right
    elif type(expr) is Binary and expr.op == "<<" and expr.right.value in range(32):
        return _factor(expr.left, ctx) << int(expr.right.value)
    return 1
