"""Recognising the commonest kernels at a glance, so that `lint` need not run them.

In these, each work-item uses only an element of its own, such as `out[gid]`, `out[y * width + x]`
or the pixel at `(x, y)`, in whatever the kernel writes to. The full analysis would find nothing.
"""

from collections import Counter

from clcheck.analysis.concurrency.outline import ASSIGNMENTS, SHARED, outline
from clcheck.project.launches import Launch
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.semantics.tree import Call, Expr, Function, Symbol, Variable
from clcheck.semantics.unit import Unit

Digits = tuple[int | Variable, ...]  # dimensions of the global id, with the arguments between them
_WRITES = ("write_imagef", "write_imagei", "write_imageui", "write_imageh")


def is_plain(unit: Unit, kernel: Function, launch: Launch) -> bool:
    about = outline(unit, kernel)
    if about.syncs or about.broken or not about.writes <= {*kernel.parameters}:
        return False
    changed = {_symbol(node.target) for op in ASSIGNMENTS for node in kernel.find(op)}
    for address in kernel.find(tree.AddressOf):
        if address.operand.place & SHARED:
            return False
        changed.add(_symbol(address.operand))
    if tree.Asm in kernel.index or any(
        type(member.type) is t.Array and member.place & SHARED
        for member in kernel.find(tree.Member)
    ):
        return False
    uses = [(node.base, node.index) for node in kernel.find(tree.Index)]
    uses += [call.arguments[:2] for name in _WRITES for call in kernel.find(name)]
    wide = {d for sizes in launch[:2] for d, size in enumerate(sizes or ()) if size > 1}
    wide |= about.ids.items | about.ids.groups
    required = kernel.prototype.attributes.get("reqd_work_group_size", ())
    wide |= {d for d, size in enumerate(required) if size.value != 1}
    counts: Counter[Symbol | None] = Counter()
    chosen: dict[Symbol | None, Digits] = {}
    for base, index in uses:
        if (buffer := _symbol(base)) in about.writes:
            digits = _digits(index, changed)
            if not digits or not wide <= {*digits} or chosen.setdefault(buffer, digits) != digits:
                return False
            counts[buffer] += type(getattr(base.type, "target", None)) is not t.Array
    return all(buffer and counts[buffer] == buffer.uses for buffer in about.writes)


def _symbol(expr: Expr) -> Symbol | None:
    expr = tree.as_written(expr)
    while type(expr) is tree.Swizzle:
        expr = expr.base
    return expr.symbol if type(expr) is tree.Name else None


def _source(expr: Expr, changed: set[Symbol | None]) -> Expr:
    """What an expression stands for, through widening casts and variables that keep one value."""
    seen = set()
    while expr not in seen:
        seen.add(expr)
        if type(expr) is tree.Cast and expr.operand.type.is_integer:
            if isinstance(expr.type, t.Scalar) and expr.type.is_integer and expr.type.size >= 4:
                expr = expr.operand
        elif type(expr) is tree.Name and type(variable := expr.symbol) is Variable:
            if variable.init and variable not in changed:
                expr = variable.init
    return expr


def _digits(expr: Expr, changed: set[Symbol | None]) -> Digits:
    """Empty unless the expression is an id, a vector of ids, or `id * argument + id`."""
    expr = _source(expr, changed)
    if type(expr) is tree.VectorLiteral:
        ids = [_id(item, changed) for item in expr.items]
        return sum(ids, ()) if all(ids) else ()
    rows: list[tuple[Expr, ...]] = []
    if type(expr) is Call and expr.name == "mad24" and expr.callee is None:
        rows.append(tuple(expr.arguments))
    elif type(expr) is tree.Binary and expr.op == "+":
        for product, column in ((expr.left, expr.right), (expr.right, expr.left)):
            if type(product := _source(product, changed)) is tree.Binary and product.op == "*":
                rows.append((product.left, product.right, column))
    for a, b, column in rows:
        for row, width in ((a, b), (b, a)):
            width, y, x = _source(width, changed), _id(row, changed), _id(column, changed)
            length = width.symbol if type(width) is tree.Name else None
            if x and y and type(length) is Variable and length.scope == "parameter":
                return () if length in changed else (*y, length, *x)
    return _id(expr, changed)


def _id(expr: Expr, changed: set[Symbol | None]) -> Digits:
    expr = _source(expr, changed)
    if type(expr) is Call and expr.name == "get_global_id" and expr.callee is None:
        return (expr.arguments[0].value,) if expr.arguments[0].value is not None else ()
    return ()
