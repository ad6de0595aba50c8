"""Facts that users state in comments: `// clcheck: assume n % 64 == 0`."""

from typing import NamedTuple

from clcheck.errors import ClcheckError
from clcheck.findings import Span
from clcheck.semantics import tree
from clcheck.semantics.frontend import parse_expression
from clcheck.semantics.tree import Expr, Function
from clcheck.semantics.unit import Unit


class Assumption(NamedTuple):
    text: str
    span: Span
    kernel: Function | None
    fact: Expr | None  # None if it cannot be used
    error: str = ""


def stated(comments: list[tuple[str, Span]], unit: Unit) -> list[Assumption]:
    """Each belongs to the kernel that it is in, or else to the next one in its file."""
    found = []
    ends = [(unit.stream.span(kernel.end), kernel) for kernel in unit.kernels]
    for text, span in comments:
        later = [
            (end.line, k) for end, k in ends if end.path == span.path and end.line >= span.line
        ]
        if not later:
            found.append(Assumption(text, span, None, None, "no kernel follows it"))
            continue
        kernel = min(later, key=lambda pair: pair[0])[1]
        try:
            found.append(Assumption(text, span, kernel, _parse(text, unit, kernel)))
        except ClcheckError as error:
            found.append(Assumption(text, span, kernel, None, str(error)))
    return found


def _parse(text: str, unit: Unit, kernel: Function) -> Expr:
    fact = parse_expression(text, unit, kernel.parameters)
    if not fact.type.is_arithmetic:
        raise ClcheckError("it is not a condition")
    for node in fact.walk():
        if isinstance(node, tree.Assign | tree.Increment):
            raise ClcheckError("it changes a variable; `==` compares")
        if isinstance(node, tree.Unknown):
            raise ClcheckError(f"it names something that is not an argument of `{kernel.name}`")
    return fact
