"""Code that is right only while the data is of the usual sort."""

from collections.abc import Iterator
from itertools import takewhile

from clcheck.analysis.assignments import assignments, is_loaded, sources, tested_variables
from clcheck.analysis.usage import holder, operands_of
from clcheck.checks.registry import Context, rule
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.trace import Access, Subscript, Trace, call_notes
from clcheck.syntax.problems import Problem

_ROUNDING = ("floor", "ceil", "round", "rint", "trunc", "mad", "fma", "dot", "fabs", "sqrt")


@rule("count-may-be-zero", n.Function)
def count_may_be_zero(function: n.Function, ctx: Context) -> Iterator[Problem]:
    if function.broken or not function.find(n.Loop) or not function.find(n.If):
        return
    found = set()
    for division in (node for op in ("/", "/=", "%") for node in function.find(op)):
        divisor = operands_of(division)[1]
        while isinstance(divisor, n.Cast):
            divisor = divisor.operand
        count = divisor.symbol if type(divisor) is n.Name else None
        if isinstance(count, n.Variable) and count.scope == "block" and count not in found:
            if test := _counted_by(count, division, function, ctx):
                found.add(count)
                result = "NaN or infinity" if division.type.is_float else "undefined"
                yield Problem(
                    division,
                    f"`{count.name}` is 0 if nothing passes the test, and the result is {result}",
                    f"test `{count.name}` before dividing by it",
                    [(test, f"`{count.name}` grows only as this test allows")],
                )


def _counted_by(
    count: n.Variable, division: n.Node, function: n.Function, ctx: Context
) -> n.Expr | None:
    """The test in `if (v[i] > 0) count++`, if `count` starts at 0 and is never tested."""
    if count.init is not None and count.init.value != 0:
        return None
    changes = assignments(function).get(count, [])
    steps = [it for it in changes if it.op != "=" or getattr(it, "source", it).value != 0]
    if not steps or any(step.op not in ("++", "+=") for step in steps):
        return None
    if any(isinstance(step, n.Assign) and n.as_written(step.source).value != 1 for step in steps):
        return None
    if count in tested_variables(function):
        return None
    if any(holder(it.operand) is count for it in function.find(n.AddressOf)):
        return None
    tests = [_data_test(step, division, function, ctx) for step in steps]
    return tests[0] if all(tests) else None


def _data_test(step: n.Node, division: n.Node, function: n.Function, ctx: Context) -> n.Expr | None:
    """The test of data that guards an increment, in a loop that ends before the division."""
    test, is_looping = None, False
    below, node = step, ctx.parent(step)
    while node is not None and not any(it is division for it in node.walk()):
        for choice in () if is_looping else _choices_before(below, node):
            if choice.otherwise is None and _compares_with_fixed(choice.condition, function):
                test = choice.condition
        is_looping |= isinstance(node, n.Loop)
        below, node = node, ctx.parent(node)
    return test if is_looping else None


def _choices_before(child: n.Node, parent: n.Node) -> list[n.If]:
    """The `if` that a statement is in, or those before it that skip the rest of a loop's round."""
    if isinstance(parent, n.Block):
        earlier = takewhile(lambda statement: statement is not child, parent.statements)
        choices = [statement for statement in earlier if isinstance(statement, n.If)]
        return [it for it in choices if any(type(x) is n.Continue for x in it.then.walk())]
    return [parent] if isinstance(parent, n.If) else []


def _compares_with_fixed(condition: n.Expr, function: n.Function) -> bool:
    """Whether a test reads just one element. In `v[k] >= v[centre]`, the centre itself passes."""
    loads, seen, pending = 0, set(), [condition]
    while pending:
        node: n.Node = pending.pop()
        if is_loaded(node) or (isinstance(node, n.Index) and node.place & t.LOCAL):
            loads += 1
        elif type(node) is n.Name and isinstance(node.symbol, n.Variable):
            if node.symbol not in seen and node.symbol.scope == "block":
                seen.add(node.symbol)
                pending += sources(node.symbol, function)
        else:
            pending += [it for it in node.children() if isinstance(it, n.Expr)]
    return loads == 1


@rule("unclamped-float-index", Trace)
def unclamped_float_index(trace: Trace, ctx: Context) -> Iterator[Problem]:
    found: set[n.Node] = set()
    places: list[tuple[Subscript | Access, tm.Term]] = [(it, it.index) for it in trace.subscripts]
    places += [(it, it.offset) for it in trace.accesses if it.region.size and it.through_pointer]
    for place, index in places:
        if not index.mask & tm.LATE or not any(map(_is_from_float, al.linear(al.unwrap(index))[1])):
            continue
        ctx.enter(place.at)
        node = next((it for it in place.node.walk() if type(it) is n.Index), None)
        load = node and node not in found and _unlimited_load(node.index, ctx.definition)
        if node and load and load not in found:
            found |= {node, load}
            yield Problem(
                node,
                f"a floating-point value from a buffer indexes `{ctx.stream.text(node.base)}`, and "
                "nothing limits it",
                "clamp the index: such data can be negative, above 1, infinite or NaN",
                [(load, "the value is read here"), *call_notes(place.at)],
            )


def _is_from_float(term: tm.Term) -> bool:
    return type(term) is tm.Apply and (term.name == "trunc" or term.name.startswith("convert_"))


def _unlimited_load(index: n.Expr, function: n.Definition) -> n.Expr | None:
    """The read of floating-point data that an index is worked out from by arithmetic alone."""
    loads, seen, pending = [], set(), [index]
    for node in pending:
        scalar = node.type.scalar
        if node.value is not None or isinstance(node, n.UnknownValue):
            continue
        if is_loaded(node):
            loads += [node] if scalar and scalar.is_float else []
        elif type(node) is n.Name and isinstance(variable := node.symbol, n.Variable):
            if variable.scope == "block" and variable not in seen:
                if variable in tested_variables(function):
                    return None
                seen.add(variable)
                pending += sources(variable, function)
        elif _is_arithmetic(node):
            pending += [it for it in node.children() if isinstance(it, n.Expr)]
        else:
            return None
    return loads[0] if loads else None


def _is_arithmetic(node: n.Expr) -> bool:
    if isinstance(node, n.Call):
        is_plain_cast = node.name.startswith("convert_") and "char" not in node.name
        return node.callee is None and (node.name in _ROUNDING or is_plain_cast)
    if isinstance(node, n.Binary):
        # A quotient of data, as in `(x - low) / (high - low)`, is likely to be normalised.
        return node.op in ("+", "-", "*") or (node.op == "/" and node.right.value is not None)
    if isinstance(node, n.Cast):
        return node.type not in (t.UCHAR, t.CHAR)
    return isinstance(node, n.Swizzle | n.Unary | n.VectorLiteral)
