"""Taking an lvalue apart into a start, a constant offset and subscripts."""

from clcheck.ir.instructions import Body, Location
from clcheck.ir.sizes import byte_range, nominal_offset, nominal_size, value_bytes
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.semantics.tree import Expr, Variable

LVALUES = frozenset((tree.Index, tree.Deref, tree.Member, tree.Swizzle, tree.CompoundLiteral))


def location_of(lvalue: Expr, body: Body) -> Location:
    location = body.locations.get(lvalue)
    if location is None:
        location = body.locations[lvalue] = _locate(lvalue, body.address_bits)
    return location


def has_open_length(array: t.Type) -> bool:
    """Whether an array's size is unknown, as that of `float t[TILE]` is if `TILE` is undefined."""
    return isinstance(array, t.Array) and (array.length is None or has_open_length(array.element))


def _locate(lvalue: Expr, bits: int) -> Location:
    node, held, offset = lvalue, lvalue.type, 0
    if type(node) is tree.Index and type(held) is t.Scalar and type(at := node.index.value) is int:
        base, size = node.base, held.size  # a fast path for `w[3]`, which is common in ciphers
        if type(base) is tree.Name and type(base.type) is t.Pointer:
            return Location(node, base, True, at * size, (), held, size, (1 << size) - 1)
    lanes: tuple[int, ...] = ()
    if type(node) is tree.Swizzle:
        lanes, node = node.lanes, node.base
        while type(node) is tree.Swizzle:
            inner = node.lanes
            lanes, node = tuple([inner[min(lane, len(inner) - 1)] for lane in lanes]), node.base
        held = held.scalar or held
        lanes = tuple([lane * nominal_size(held, bits) for lane in lanes])
        if len(lanes) == 1:
            offset, lanes = lanes[0], ()
    subscripts: tuple[tree.Index, ...] = ()
    unknown_part: tuple[tree.Member | tree.Index | tree.Deref, ...] = ()
    through_pointer = False
    while not through_pointer:
        if type(node) is tree.Deref:
            base = node.pointer
        elif type(node) is tree.Index or type(node) is tree.Member:
            base = node.base
        else:
            break
        of = base.type
        if of.is_unknown:
            unknown_part, held, offset, subscripts = (node, *unknown_part), of, 0, ()
        elif type(node) is tree.Index:
            at = node.index.value
            is_plain = type(at) is int and not has_open_length(node.type)
            if is_plain and (type(of) is t.Pointer or 0 <= at < (getattr(of, "length", 0) or 0)):
                offset += at * nominal_size(node.type, bits)
            else:
                subscripts = (node, *subscripts)
        elif type(node) is tree.Member and type(of) is t.Struct:
            offset += nominal_offset(of, node.field, bits)
        through_pointer, node = type(of) is t.Pointer, base
    start: Variable | Expr = node
    if not through_pointer and type(node) is tree.Name and type(node.symbol) is Variable:
        start = node.symbol
    size = nominal_size(held, bits)
    filled = sum([byte_range(lane, size) for lane in set(lanes)]) or value_bytes(held, bits)
    return Location(
        lvalue, start, through_pointer, offset, subscripts, held, size, filled, lanes, unknown_part
    )


def operands_of(location: Location) -> list[Expr]:
    """The expressions that its address is computed from: the pointer and the indices."""
    steps = (*location.subscripts, *location.unknown_part)
    operands = [step.index for step in steps if type(step) is tree.Index]
    start = location.start
    return operands if isinstance(start, Variable) else [start, *operands]
