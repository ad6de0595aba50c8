"""Which variables a definition names and changes, and what it does only for the effect."""

import operator as op
from itertools import chain, pairwise

from clcheck.semantics import types as t
from clcheck.semantics.tree import (
    AddressOf,
    Asm,
    Assign,
    Binary,
    Block,
    Call,
    Cast,
    Declaration,
    Definition,
    Expr,
    If,
    Increment,
    Index,
    Loop,
    Member,
    Name,
    Node,
    StatementExpr,
    Swizzle,
    Symbol,
    Variable,
    as_written,
)

ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


def names_in(node: Node) -> list[Name]:
    return [below for below in node.walk() if type(below) is Name]


def names_by_symbol(definition: Definition) -> dict[Symbol, list[Name]]:
    if names_by_symbol not in definition.facts:
        by_symbol = definition.facts[names_by_symbol] = {}
        for name in names_in(definition):
            by_symbol.setdefault(name.symbol, []).append(name)
    found: dict[Symbol, list[Name]] = definition.facts[names_by_symbol]
    return found


def holder(lvalue: Expr) -> Symbol | None:
    """The variable that an lvalue is, or is a part of; None if it is reached through a pointer."""
    while isinstance(lvalue, Member | Swizzle | Index):
        lvalue = lvalue.base
        if isinstance(lvalue.type, t.Pointer):
            return None
    return lvalue.symbol if type(lvalue) is Name else None


def operands_of(node: Binary | Assign) -> tuple[Expr, Expr]:
    return (node.left, node.right) if isinstance(node, Binary) else (node.target, node.source)


def written_lvalues(definition: Definition) -> list[Expr]:
    find = definition.find
    lvalues = [node.target for key in (*ASSIGNMENTS, Increment) for node in find(key)]
    return lvalues + [output for asm in find(Asm) for output in asm.outputs]


def changed_variables(definition: Definition) -> set[Symbol | None]:
    """Those that may come to differ from their initial value, arrays that decay aside."""
    if "changed variables" not in definition.facts:
        exposed = [address.operand for address in definition.find(AddressOf)]
        changed = {holder(lvalue) for lvalue in written_lvalues(definition) + exposed}
        definition.facts["changed variables"] = changed
    found: set[Symbol | None] = definition.facts["changed variables"]
    return found


def statements_of(definition: Definition) -> list[Node]:
    """What stands as a statement, so that its value is thrown away."""
    find = definition.find
    yielding = {expr.body.statements[-1] for expr in find(StatementExpr) if expr.body.statements}
    found = [statement for block in find(Block) for statement in block.statements]
    for node in find(If):
        found += (node.then, node.otherwise)
    for node in find(Loop):
        found += (node.init, node.step, node.body)
    for node in found if find(",") else ():
        if type(node) is Binary and node.op == ",":
            found += (node.left, node.right)
    return [node for node in found if node not in yielding] if yielding else found


def next_statements(definition: Definition) -> dict[Node, Node | None]:
    """For each statement of a block, the one after it."""
    if next_statements not in definition.facts:
        blocks = ([*block.statements, None] for block in definition.find(Block))
        definition.facts[next_statements] = dict(chain.from_iterable(map(pairwise, blocks)))
    found: dict[Node, Node | None] = definition.facts[next_statements]
    return found


def pointer_conversions(definition: Definition) -> list[tuple[Cast, t.Pointer, t.Pointer]]:
    """Each cast between pointers, written or implicit, with what it takes and what it gives."""
    if pointer_conversions not in definition.facts:
        definition.facts[pointer_conversions] = [
            (cast, given, wanted)
            for cast in definition.find(Cast) + definition.find("implicit")
            if type(wanted := cast.type) is t.Pointer
            and type(given := cast.operand.type) is t.Pointer
        ]
    found: list[tuple[Cast, t.Pointer, t.Pointer]] = definition.facts[pointer_conversions]
    return found


_EFFECTS = (
    "atom barrier fence async_ wait_ prefetch printf write store "
    "pipe event enqueue group_ __builtin clock intel_ amd_ arm_"
)


def is_pure(call: Call) -> bool:
    """Whether a call is of a built-in that does nothing but work out its result."""
    if call.callee is not None or call.type is t.VOID or call.type.is_unknown:
        return False
    if call.name.startswith(("vload", "get_")):
        return True
    return not takes_pointer(call) and not any(part in call.name for part in _EFFECTS.split())


def takes_pointer(call: Call) -> bool:
    return any(isinstance(argument.type, t.Pointer) for argument in call.arguments)


def counted_loop(loop: Loop) -> tuple[Variable, int] | None:
    """The counter and the number of rounds of a `for` whose head holds only constants."""
    init, test, step = loop.init, loop.condition and as_written(loop.condition), loop.step
    if type(test) is not Binary or test.op not in _TESTS:
        return None
    name, limit, holds = as_written(test.left), test.right.value, _TESTS[test.op]
    if type(name) is not Name or type(counter := name.symbol) is not Variable or limit is None:
        return None
    value = None
    if type(init) is Declaration and counter in init.symbols and counter.init:
        value = counter.init.value
    elif type(init) is Assign and init.op == "=" and holder(init.target) is counter:
        value = init.source.value
    if not isinstance(step, Assign | Increment) or holder(step.target) is not counter:
        return None
    by = step.source.value if isinstance(step, Assign) else 1
    inside = (node for node in loop.body.walk() if isinstance(node, Assign | Increment))
    if type(value) is not int or type(by) is not int or by <= 0 or step.op not in _STEPS:
        return None
    if any(holder(node.target) is counter for node in inside):
        return None
    if step.op[0] in "+-" and test.op != "!=":
        by = by if step.op[0] == "+" else -by
        if (by > 0) != (test.op[0] == "<"):
            return None
        return counter, len(range(value, int(limit) + ("=" in test.op) * (1 if by > 0 else -1), by))
    for rounds in range(1 << 12):
        if not holds(value, limit) or value.bit_length() > 64:
            return None if holds(value, limit) else (counter, rounds)
        value = _STEPS[step.op](value, by)
    return None


_TESTS = {"<": op.lt, "<=": op.le, ">": op.gt, ">=": op.ge, "!=": op.ne}
_STEPS = {"++": op.add, "+=": op.add, "--": op.sub, "-=": op.sub, "*=": op.mul}
_STEPS |= {"/=": op.floordiv, "<<=": lambda value, by: value << by % 64, ">>=": op.rshift}
