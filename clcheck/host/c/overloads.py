"""Chooses between a function's overloads, and deduces the arguments of its template."""

from clcheck.host.c import nodes as n
from clcheck.host.c.names import Names
from clcheck.host.c.types import scalar_type
from clcheck.host.c.unit import Definition
from clcheck.host.c.values import Operand


def best_overload(
    machine: Names, overloads: list[Definition], operands: list[Operand]
) -> Definition | None:
    """None if the types that are known leave a choice."""
    fitting = [
        (d, d.node)
        for d in overloads
        if isinstance(d.node, n.Function) and _fits(d.node, len(operands))
    ]
    if not fitting and len(overloads) == 1 and isinstance(only := overloads[0].node, n.Function):
        # Default arguments are written in a declaration, and not in the definition.
        return overloads[0] if len(operands) < len(only.parameters) else None
    if len(fitting) < 2:
        return fitting[0][0] if fitting else None
    scores = []
    for definition, function in fitting:
        with machine.inside(definition):
            pairs = zip(function.parameters, operands, strict=False)
            scores.append(sum(_score(machine, function, *pair) for pair in pairs))
    best = max(scores)
    return fitting[scores.index(best)][0] if scores.count(best) == 1 else None


def _fits(function: n.Function, count: int) -> bool:
    fixed = [parameter for parameter in function.parameters if "..." not in parameter.specifiers]
    is_open = function.variadic or len(fixed) < len(function.parameters)
    return sum(not parameter.value for parameter in fixed) <= count and (
        is_open or count <= len(fixed)
    )


def _score(machine: Names, function: n.Function, parameter: n.Declaration, operand: Operand) -> int:
    written = (
        parameter.type.of if parameter.type.name == "&" and parameter.type.of else parameter.type
    )
    if "..." in parameter.specifiers:
        return 0
    if written.name in function.template:
        return 2
    if operand.type is None:
        return 0
    wanted, given = machine.resolve(written), operand.type
    if wanted is None:
        return 0
    if wanted.name == given.name or {wanted.name, given.name} == {"*", "[]"}:
        return 3
    one, other = scalar_type(wanted), scalar_type(given)
    if one and other:
        return 3 if one[1:] == other[1:] else 1
    return 1 if wanted.name == "string" and given.of == n.CHAR else -10


def deduced(
    function: n.Function, operands: list[Operand], explicit: tuple[n.Type | n.Expression, ...]
) -> tuple[n.Type | n.Expression, ...]:
    found = dict(zip(function.template, explicit, strict=False))

    def match(written: n.Type | n.Expression | None, given: n.Type | n.Expression | None) -> None:
        if isinstance(written, n.Type) and given:
            if written.name in function.template:
                found.setdefault(written.name, given)
            elif written.name == "&":
                match(written.of, given)
            elif isinstance(given, n.Type):
                match(written.of, given.of)
                for pair in zip(written.arguments, given.arguments, strict=False):
                    match(*pair)

    for parameter, operand in zip(function.parameters, operands, strict=False):
        if "..." not in parameter.specifiers:
            match(parameter.type, operand.type)
    return tuple(found.get(name, n.Type("?")) for name in function.template)
