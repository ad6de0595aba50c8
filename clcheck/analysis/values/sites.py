"""The places in a function at which a value could be wrong.

This sees every function, so it only reads the index, and it imports nothing of the analysis: a
program with no such place never loads that.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from clcheck.analysis.usage import changed_variables, holder
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.semantics.unit import Unit

Site = tuple[str, Any]  # the question to ask, and what to ask it of

PREDICATES = frozenset(
    {"isequal", "isnotequal", "isless", "islessequal", "isgreater", "isgreaterequal", "signbit"}
    | {"islessgreater", "isfinite", "isinf", "isnan", "isnormal", "isordered", "isunordered"}
)
_TESTS = frozenset({"<", "<=", ">", ">=", "==", "!=", "unary !", "&&", "||", *PREDICATES})
_NUMBER_USES = ("+", "+=", "-", "*", "*=", "<<", "==", "!=", ">", ">=", "<", "<=")
MASK_ARGUMENTS = {  # the positions at which a built-in function takes a mask for a number
    **dict.fromkeys(("dot", "mad", "fma", "mul24", "mad24"), (0, 1)),
    "mix": (2,),
    "atomic_add": (1,),
    "atom_add": (1,),
}
_TAKE_POINTERS = ("vload", "vstore", "atom", "async_work_group")
_BUILTINS = {
    "top bit": ("select", "bitselect", "any", "all"),
    "24 bits": ("mul24", "mad24"),
    "domain": (
        *("clamp", "smoothstep", "mix", "powr", "half_powr", "native_powr"),
        *("half_sin", "half_cos", "half_tan", "async_work_group_strided_copy"),
        "work_group_broadcast",
    ),
    "image": tuple(
        f"{verb}_image{kind}" for verb in ("read", "write") for kind in ("f", "i", "ui", "h")
    ),
}
_QUESTIONS = {name: question for question, names in _BUILTINS.items() for name in names}


class Through(NamedTuple):
    """The accesses through one pointer that never changes. Most pointers clear them all at once."""

    pointer: n.Name
    accesses: list[n.Index | n.Deref]


def sites_in(function: n.Function, unit: Unit) -> list[Site]:
    facts = unit.facts(function)
    if "value sites" not in facts:
        facts["value sites"] = [
            *_accesses(function),
            *_pointers(function),
            *_operators(function),
            *_calls(function),
            *_signs(function, unit),
        ]
    sites: list[Site] = facts["value sites"]
    return sites


def starts_unwritten(variable: n.Variable, function: n.Function) -> bool:
    """Whether a variable holds nothing at first; or a kernel's `__local` buffer does."""
    if variable.scope == "parameter":
        of = variable.type
        return function.is_kernel and type(of) is t.Pointer and of.space == t.LOCAL
    return variable.init is None and variable.place & t.SPACES in (t.PRIVATE, t.LOCAL)


def _accesses(function: n.Function) -> Iterator[Site]:
    found: list[n.Index | n.Deref] = []
    indirect = [(node.pointer, node) for node in function.find(n.Deref)]
    for node in function.find(n.Index):
        of = node.base.type
        if type(of) is t.Pointer:
            indirect.append((node.base, node))
        elif type(of) in (t.Array, t.Vector) and of.length:
            at = node.index.value
            if at is None or not 0 <= at < of.length:
                found.append(node)
    groups: dict[n.Symbol, Through] = {}
    for pointer, node in indirect:
        if type(pointer) is n.Name:
            variable = pointer.symbol
            if variable in groups:
                groups[variable].accesses.append(node)
            elif _is_buffer(pointer, function):
                continue
            elif variable in changed_variables(function):
                found.append(node)
            else:
                groups[variable] = Through(pointer, [node])
        elif not node.place & t.GLOBAL:
            found.append(node)
    if found or groups:
        named = _only_named(function)
        yield from [("access", node) for node in found if node not in named]
        for pointer, accesses in groups.values():
            yield "through", Through(pointer, [node for node in accesses if node not in named])


def _is_buffer(pointer: n.Name, function: n.Function) -> bool:
    return function.is_kernel and getattr(pointer.symbol, "scope", None) == "parameter"


def _only_named(function: n.Function) -> set[n.Expr]:
    """Lvalues that are not accessed, because only their address is taken."""
    named = set()
    decays = [cast for cast in function.find("implicit") if type(cast.operand.type) is t.Array]
    for node in function.find(n.AddressOf) + decays:
        part = node.operand
        while type(part) in (n.Index, n.Member, n.Deref):
            if type(node) is n.AddressOf or type(part) is n.Deref:
                named.add(part)
            if type(part) is n.Deref or type(part.base.type) is t.Pointer:
                break
            part = part.base
    return named


def _pointers(function: n.Function) -> Iterator[Site]:
    for cast in function.find(n.Cast) + function.find("implicit"):
        to, source = cast.type, cast.operand.type
        if type(to) is t.Pointer and to.target not in (t.VOID, t.CHAR, t.UCHAR):
            if isinstance(source, t.Pointer | t.Array):
                held = source.target if isinstance(source, t.Pointer) else source.element
                if held is not to.target:
                    yield "cast", cast
    if type(function.prototype.type.result) is t.Pointer:
        yield from [("escape", node) for node in function.find(n.Return) if node.result]
    for node in function.find("="):
        if type(node.type) is t.Pointer and node.type.space in (t.PRIVATE, t.GENERIC):
            yield "escape", node
    if any(starts_unwritten(variable, function) for variable in function.find(n.Variable)) or any(
        starts_unwritten(variable, function) for variable in function.parameters
    ):
        yield "unwritten", function


def operands_of(node: n.Binary | n.Assign) -> tuple[n.Expr, n.Expr]:
    return (node.left, node.right) if isinstance(node, n.Binary) else (node.target, node.source)


def _operators(function: n.Function) -> Iterator[Site]:
    for op in ("<<", ">>", "<<=", ">>="):
        for node in function.find(op):
            count = (node.right if len(op) == 2 else node.source).value
            if count is None or not 0 <= count < shift_width(node):
                yield "shift", node
    for op in ("/", "%", "/=", "%="):
        for node in function.find(op):
            divisor = operands_of(node)[1]
            scalar = t.scalar_of(divisor.type)
            if not divisor.value and scalar and scalar.is_integer:
                yield "division", node
    for node in function.find(n.Conditional):
        if type(node.condition.type) is t.Vector and not _is_test(node.condition):
            yield "top bit", node


def _is_test(expr: n.Expr) -> bool:
    """Whether this is a vector comparison, which sets every bit of a true lane."""
    return type(expr.type) is t.Vector and getattr(expr, "op", None) in _TESTS


def shift_width(node: n.Binary | n.Assign) -> int:
    """The number modulo which a shift's count is taken. A scalar is promoted first."""
    if type(node.type) is t.Vector:
        return 8 * node.type.element.size
    return 8 * max(node.type.size, 4) if isinstance(node.type, t.Scalar) else 64


def _calls(function: n.Function) -> Iterator[Site]:
    for call in function.find(n.Call):
        if call.callee is None and call.type is not t.UNKNOWN:
            question = _QUESTIONS.get(call.name)
            if question and not (question == "top bit" and _is_test(call.arguments[-1])):
                yield question, call
            if call.name.startswith(_TAKE_POINTERS):
                yield "transfer", call


def _signs(function: n.Function, unit: Unit) -> Iterator[Site]:
    """Arithmetic that may meet a vector comparison's -1, or the unsigned result of `abs`."""
    near = [function, *unit.callees(function)]
    if any(_makes_masks(other) for other in near) or any(
        is_mask_type(parameter.type) for parameter in function.parameters
    ):
        for key in (*_NUMBER_USES, *MASK_ARGUMENTS):
            for node in function.find(key):
                if any(may_be_mask(operand, function) for operand in node.children()):
                    yield "mask", node
    if any("abs" in other.index or "abs_diff" in other.index for other in near):
        for op in ("-", "unary -", "+", "*", "/", "%", "<", "<=", ">", ">="):
            for node in function.find(op):
                scalar = t.scalar_of(node.children()[0].type)
                if scalar and not scalar.signed:
                    yield "abs", node


def may_be_mask(expr: n.Expr, function: n.Function, depth: int = 4) -> bool:
    """Whether a value is, or was converted from, a vector that a comparison could have made."""
    while not is_mask_type(expr.type):
        if type(expr) is n.Cast:
            expr = expr.operand
        elif type(expr) is n.Swizzle:
            expr = expr.base
        elif type(expr) is n.Call and expr.name.startswith(("convert_", "as_")) and expr.arguments:
            expr = expr.arguments[0]
        elif type(expr) is n.Name and depth and (init := getattr(expr.symbol, "init", None)):
            expr, depth = init, depth - 1
        elif type(expr) is n.Name:
            return expr.symbol in _given_conversions(function)
        else:
            return type(expr) is n.Call and expr.callee is not None and type(expr.type) is t.Vector
    return True


def _given_conversions(function: n.Function) -> set[n.Symbol | None]:
    if "given conversions" not in function.facts:
        function.facts["given conversions"] = {
            holder(it.target)
            for it in function.find("=")
            if type(it.source) is n.Call and it.source.name.startswith("convert_")
        }
    found: set[n.Symbol | None] = function.facts["given conversions"]
    return found


def is_mask_type(of: t.Type) -> bool:
    return type(of) is t.Vector and of.element.is_integer and of.element.signed


def _makes_masks(function: n.Function) -> bool:
    if "makes masks" not in function.facts:
        tests = [node for key in _TESTS & function.index.keys() for node in function.index[key]]
        function.facts["makes masks"] = any(type(node.type) is t.Vector for node in tests)
    return bool(function.facts["makes masks"])
