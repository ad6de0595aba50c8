"""What a kernel's text does with a pointer or an image parameter, on any path.

It follows local pointers and calls, and evaluates no condition.
"""

from dataclasses import dataclass, field

from clcheck.analysis.usage import written_lvalues
from clcheck.semantics import types as t
from clcheck.semantics.tree import (
    AddressOf,
    Binary,
    Call,
    Cast,
    Conditional,
    Deref,
    Expr,
    Function,
    Increment,
    Index,
    Member,
    Name,
    Node,
    Swizzle,
    Symbol,
    Variable,
)
from clcheck.semantics.unit import Unit

_WRITING = ("vstore", "write_image", "atom")


@dataclass
class ParameterUse:
    read: Node | None = None  # the first place
    write: Node | None = None
    recast: bool = False  # it is also used as a pointer to another type
    builtins: list[Call] = field(default_factory=list)  # those that are given it
    indices: list[Expr] = field(default_factory=list)  # what is added to it in the kernel itself


def parameter_use(unit: Unit, function: Function, parameter: Variable) -> ParameterUse:
    facts, key = unit.facts(function), (parameter_use, parameter)
    if key not in facts:
        facts[key] = ParameterUse()  # first, which ends recursion
        _follow(unit, function, parameter, facts[key])
    use: ParameterUse = facts[key]
    return use


def _follow(unit: Unit, function: Function, parameter: Variable, use: ParameterUse) -> None:
    aliases = _aliases(function, parameter)
    written = set(written_lvalues(function))
    unread = {node.target for node in function.find("=")}
    unread |= {node.operand for node in function.find(AddressOf)}
    for node in function.body.walk():
        if isinstance(node, Index | Deref | Member | Swizzle) and _lies_in(node, aliases):
            if node in written:
                use.write = use.write or node
            if node in unread or isinstance(node.type, t.Array):
                if not isinstance(node, Deref):
                    unread.add(node.base)
            else:
                use.read = use.read or node
            if isinstance(node, Index):
                use.indices.append(node.index)
        elif isinstance(node, Binary) and node.op == "+" and _points_into(node, aliases):
            use.indices.append(node.right)
        elif isinstance(node, Cast) and _points_into(node, aliases):
            old, new = node.operand.type, node.type
            if isinstance(old, t.Pointer) and isinstance(new, t.Pointer):
                use.recast |= old.target.plain is not new.target.plain
        elif isinstance(node, Call):
            for position, argument in enumerate(node.arguments):
                if _points_into(argument, aliases):
                    _passed(unit, node, position, use)


def _passed(unit: Unit, call: Call, position: int, use: ParameterUse) -> None:
    callee = unit.definition(call)
    if callee and position < len(callee.parameters):
        inner = parameter_use(unit, callee, callee.parameters[position])
        use.read, use.write = use.read or inner.read, use.write or inner.write
        use.recast |= inner.recast
        use.builtins += [it for it in inner.builtins if it not in use.builtins]
    elif call.callee is None and not call.name.startswith(("get_image", "prefetch")):
        use.builtins.append(call)
        copies_into = call.name.startswith("async_") and position == 0
        if copies_into or (call.name.startswith(_WRITING) and "_load" not in call.name):
            use.write = use.write or call
        if not copies_into and not call.name.startswith(("vstore", "write_image")):
            use.read = use.read or call


def _aliases(function: Function, parameter: Variable) -> set[Symbol]:
    sources = [(it, it.init) for it in function.find(Variable) if it.init]
    sources += [
        (it.target.symbol, it.source) for it in function.find("=") if type(it.target) is Name
    ]
    aliases: set[Symbol] = {parameter}
    while more := {it for it, source in sources if _points_into(source, aliases)} - aliases:
        aliases |= more
    return aliases


def _points_into(expr: Expr, aliases: set[Symbol]) -> bool:
    while isinstance(expr.type, t.Pointer | t.Image):
        if isinstance(expr, AddressOf | Cast):
            if isinstance(expr, AddressOf) or isinstance(expr.operand.type, t.Array):
                return _lies_in(expr.operand, aliases)
            expr = expr.operand
        elif isinstance(expr, Binary):
            expr = expr.right if expr.op == "," else expr.left
        elif isinstance(expr, Increment):
            expr = expr.target
        elif isinstance(expr, Conditional):
            return _points_into(expr.then, aliases) or _points_into(expr.otherwise, aliases)
        else:
            return isinstance(expr, Name) and expr.symbol in aliases
    return False


def _lies_in(lvalue: Expr, aliases: set[Symbol]) -> bool:
    while isinstance(lvalue, Index | Member | Swizzle):
        lvalue = lvalue.base
        if isinstance(lvalue.type, t.Pointer):
            return _points_into(lvalue, aliases)
    return isinstance(lvalue, Deref) and _points_into(lvalue.pointer, aliases)
