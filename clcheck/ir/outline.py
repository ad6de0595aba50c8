"""A cheap, syntactic summary of a function and its callees: barriers, shared memory and ids."""

from typing import NamedTuple

from clcheck.ir.builtins import SYNCHRONIZING, Effect, effect_of, written_arguments
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.semantics.tree import Call, Expr, Function, Variable
from clcheck.semantics.unit import Unit

SHARED = t.GLOBAL | t.LOCAL | t.GENERIC
ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", tree.Increment)
_ALL = frozenset((0, 1, 2))
_ID_FUNCTIONS = {  # each with the functions whose results are derived from it
    "get_local_id": ("get_local_linear_id", "get_sub_group_local_id", "get_sub_group_id"),
    "get_group_id": (),
    "get_global_id": ("get_global_linear_id",),
}
LIGHT = 150  # the weight of a function that is cheap enough to inline for its result


class Ids(NamedTuple):
    """The dimensions in which a function asks for each kind of id."""

    local: frozenset[int] = frozenset()
    group: frozenset[int] = frozenset()
    overall: frozenset[int] = frozenset()
    linear: frozenset[int] = frozenset()  # all, if it asks for a linear id

    @property
    def items(self) -> frozenset[int]:
        return self.local | self.overall

    @property
    def groups(self) -> frozenset[int]:
        return self.group | self.overall


class Outline(NamedTuple):
    syncs: bool = False  # it has a barrier or the like, or may wait in a loop
    # The variables and pointer parameters through which it writes shared memory; None for an
    # unknown one.
    writes: frozenset[Variable | None] = frozenset()
    touches: bool = False  # it reads or writes shared memory, or does what cannot be seen
    ids: Ids = Ids()
    weight: int = 0  # about the number of nodes, with callees as if inlined
    varies: bool = False  # its result may differ for the same arguments

    @property
    def is_always_inlined(self) -> bool:
        """Whether it synchronises, writes shared memory, or reads it and is small.

        A `Summary` does not describe such effects on other work-items.
        """
        return self.syncs or bool(self.writes) or (self.touches and self.weight <= LIGHT)


def is_shared(type: t.Type) -> bool:
    """Whether a value of this type leads to memory that others can write to."""
    if isinstance(type, t.Image):
        return type.access != "read_only"
    return isinstance(type, t.Pointer) and bool(type.space & SHARED)


def may_lead_to_private(type: t.Type) -> bool:
    type = t.innermost(type)
    if isinstance(type, t.Struct):
        return any(may_lead_to_private(field.type) for field in type.fields)
    return isinstance(type, t.Pointer) and bool(type.space & (t.PRIVATE | t.GENERIC))


def roots(expr: Expr) -> list[Variable]:
    """The variables that an lvalue is part of, or that a pointer is derived from."""
    while True:
        if type(expr) is tree.Name:
            return [expr.symbol] if type(expr.symbol) is Variable else []
        if isinstance(expr, tree.Index | tree.Member | tree.Swizzle):
            expr = expr.base
        elif isinstance(expr, tree.Cast | tree.AddressOf):
            expr = expr.operand
        elif isinstance(expr, tree.Deref):
            expr = expr.pointer
        elif isinstance(expr, tree.Binary):
            expr = expr.right if expr.op == "," else expr.left
        elif isinstance(expr, tree.Assign | tree.Increment):
            expr = expr.target
        else:
            pointers = [e for e in expr.children() if isinstance(e, Expr) and _is_pointer(e)]
            return [root for pointer in pointers for root in roots(pointer)]


def _is_pointer(expr: Expr) -> bool:
    return type(expr.type) is t.Pointer


def moved_variables(function: Function) -> set[object]:
    """The pointer variables that are reassigned, as in `p += 4`, or whose address is taken."""
    index = function.index
    targets = [
        node.target for op in ("=", "+=", "-=", tree.Increment) for node in index.get(op, ())
    ]
    targets += [address.operand for address in index.get(tree.AddressOf, ())]
    return {it.symbol for it in targets if type(it) is tree.Name and type(it.type) is t.Pointer}


def aliases(function: Function) -> dict[Variable, list[Variable]]:
    """What each pointer variable may be derived from: `p = &a[i]` maps `p` to `a`."""
    found: dict[Variable, list[Variable]] | None = function.facts.get(aliases)
    if found is None:
        found = function.facts[aliases] = {}
        for variable in function.find(Variable):
            init = variable.init
            if init is not None and (_is_pointer(init) or type(init) is tree.Initializer):
                found[variable] = roots(init)
        for assign in function.find("="):
            if type(assign.type) is t.Pointer:
                for root in roots(assign.target):
                    found[root] = found.get(root, []) + roots(assign.source)
    return found


def origins(function: Function, expr: Expr) -> list[Variable]:
    """The variables that an lvalue or a pointer may refer to: its roots, and their aliases."""
    known = aliases(function)
    found = roots(expr)
    for variable in found:
        if variable in known:
            found += [root for root in known[variable] if root not in found]
    return found


def outline(unit: Unit, function: Function) -> Outline:
    facts = unit.facts(function)
    found: Outline | None = facts.get(Outline)
    if found is None:
        facts[Outline] = Outline(syncs=True, touches=True)  # what a recursive call sees
        found = facts[Outline] = _outline(unit, function)
    return found


def _dimensions(function: Function, name: str) -> frozenset[int]:
    found = {0 for derived in _ID_FUNCTIONS[name] if derived in function.index}
    for call in function.find(name):
        d = call.arguments[0].value if call.arguments else None
        found |= _ALL if d is None else _ALL & {d}
    return frozenset(found)


def _outline(unit: Unit, function: Function) -> Outline:
    index = function.index
    written = [n.target for op in ASSIGNMENTS for n in index.get(op, ()) if n.target.place & SHARED]
    ids = Ids(*[_dimensions(function, name) for name in _ID_FUNCTIONS])
    if "get_local_linear_id" in index or "get_global_linear_id" in index:
        ids = ids._replace(linear=_ALL)
    weight = sum(map(len, index.values()))
    syncs = tree.Unparsed in index or any(
        type(statement) in (tree.UnknownCall, tree.UnknownValue)
        for block in (function.find(tree.Block) if tree.Unknown in index else ())
        for statement in block.statements
    )
    varies = False
    touches = tree.Asm in index or any(v.place & SHARED for v in function.find(Variable))
    touches = touches or any(name.place & SHARED for name in function.find(tree.Name))
    writes: set[Variable | None] = set()
    for call in function.find(Call):
        callee = unit.definition(call)
        if call.callee is None:
            effect = effect_of(call)
            syncs = syncs or effect in SYNCHRONIZING
            varies = varies or not call.arguments or "_group_" in call.name
            if any(is_shared(argument.type) for argument in call.arguments):
                touches = True
                written += [it for it in written_arguments(call) if is_shared(it.type)]
            touches = touches or effect is Effect.UNKNOWN
        elif callee is None:
            touches = True
        else:
            below = outline(unit, callee)
            syncs, touches = syncs or below.syncs, touches or below.touches
            if any(below.ids):
                ids = Ids(*map(frozenset.union, ids, below.ids))
            weight = min(weight + below.weight, 1 << 30)
            varies = varies or below.varies
            if below.writes:
                pairs = zip(callee.parameters, call.arguments, strict=False)
                written += [argument for name, argument in pairs if name in below.writes]
                writes |= {v for v in below.writes if v is None or v.scope != "parameter"}
    for target in written:
        writes.update(origins(function, target) or [None])
    if not touches or not syncs:
        shared = [
            n for key in (tree.Index, tree.Deref) for n in index.get(key, ()) if n.place & SHARED
        ]
        touches = touches or bool(shared)
        syncs = syncs or (tree.Loop in index and any(n.place & t.VOLATILE for n in shared))
    return Outline(syncs, frozenset(writes), touches or syncs, ids, weight, varies or any(ids))
