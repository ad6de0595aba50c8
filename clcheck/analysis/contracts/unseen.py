"""The buffers of which a trace does not show every access, or not its size."""

import re

from clcheck.ir.outline import origins
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.semantics.layout import layout_of
from clcheck.semantics.tree import Function, Node, Variable
from clcheck.symbolic.job import Job
from clcheck.symbolic.trace import Trace


def unseen_uses(job: Job, trace: Trace) -> dict[Variable, tuple[Node, str]]:
    """For each such parameter, where that is so and why."""
    unit, kernel = job.unit, job.function
    buffers = [p for p in kernel.parameters if isinstance(p.type, t.Pointer)]
    found: dict[Variable, tuple[Node, str]] = {}

    def note(parameters: list[Variable], node: Node, why: str) -> None:
        for parameter in parameters:
            found.setdefault(parameter, (node, why))

    functions = unit.reachable(kernel)

    def around(node: Node) -> Function:
        return next((f for f in functions if f.start <= node.start <= f.end), kernel)

    for function in functions:
        for cast in function.find(tree.Cast):
            if open_type := _changes_unit(cast):
                why = f"depends on the size of `{open_type}`, which is not defined"
                note(_leads_to(job, function, cast.operand), cast, why)
    for node, what in trace.unmodelled:
        why = f"the analysis cannot follow {what}"
        function = around(node)
        if isinstance(node, tree.Unparsed | tree.UnknownValue):
            note(buffers, node, why)
        elif isinstance(node, tree.Invalid):
            words = set(re.findall(r"\w+", unit.stream.whole_text(node)))
            for name in function.find(tree.Name):
                if name.symbol.name in words and isinstance(name.type, t.Pointer):
                    note(_leads_to(job, function, name), node, why)
            note([p for p in buffers if p.name in words and function is kernel], node, why)
        elif isinstance(node, tree.Call | tree.Unknown | tree.Asm):
            for name in node.walk():
                if type(name) is tree.Name and _is_handed_on(name, node):
                    note(_leads_to(job, function, name), node, why)
    for access in trace.accesses:
        if access.partial and access.region.variable:
            note([access.region.variable], access.node, "it goes to code that is not followed")
    for access in trace.lost:
        node = access.node
        targets = _leads_to(job, around(node), node) if isinstance(node, tree.Expr) else []
        why = "a pointer that the analysis cannot follow may lead to it"
        note([x for x in targets if x in buffers] or buffers, node, why)
    return found


def _is_handed_on(name: tree.Name, node: Node) -> bool:
    """Whether a pointer itself goes into a call, and not just an element that it leads to."""
    if not isinstance(name.type, t.Pointer):
        return False
    parts = list(node.walk())
    addressed = {id(x) for part in parts if type(part) is tree.AddressOf for x in part.walk()}
    return id(name) in addressed or not any(
        type(part) is tree.Index and part.base is name for part in parts
    )


def _changes_unit(cast: tree.Cast) -> t.Type | None:
    """The type of unknown size that a pointer is cast to or from."""
    types = cast.type, cast.operand.type
    targets = [type.target for type in types if isinstance(type, t.Pointer)]
    if len(targets) < 2 or str(targets[0].plain) == str(targets[1].plain):
        return None
    return next((x for x in targets if x is not t.VOID and not layout_of(x, 64)), None)


def _leads_to(job: Job, function: Function, pointer: tree.Expr) -> list[Variable]:
    """The kernel's parameters that a pointer in it or in a helper may be derived from."""
    found = [x for x in origins(function, pointer) if x in function.parameters]
    if function is job.function:
        return found
    return [
        parameter
        for caller in job.unit.reachable(job.function)
        for call in caller.find(tree.Call)
        if caller is not function and job.unit.definition(call) is function
        for name, argument in zip(function.parameters, call.arguments, strict=False)
        if name in found
        for parameter in _leads_to(job, caller, argument)
    ]
