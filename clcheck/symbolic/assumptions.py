"""Facts that users state in comments: `// clcheck: assume n % 64 == 0`."""

import re
from functools import lru_cache
from typing import NamedTuple

from clcheck.errors import ClcheckError
from clcheck.findings import Span
from clcheck.semantics import tree
from clcheck.semantics.frontend import parse_expression
from clcheck.semantics.tree import Expr, Function
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Problem


class Assumption(NamedTuple):
    text: str
    span: Span
    kernel: Function | None
    fact: Expr | None  # None if it cannot be used
    error: str = ""


@lru_cache(maxsize=1)
def stated(unit: Unit) -> list[Assumption]:
    """Each belongs to the kernel that it is in, or else to the next one in its file."""
    found = []
    ends: list[tuple[Span, Function]] = []
    for comment, span in unit.stream.comments("clcheck:"):
        match = re.match(r"clcheck:\s*assume\b(.*)", comment, re.DOTALL)
        if not match or (live := _is_live(span, unit)) is False:
            continue
        text = " ".join(match[1].split())
        ends = ends or [(unit.stream.span(kernel.end), kernel) for kernel in unit.kernels]
        later = (k for end, k in ends if end.path == span.path and end[1:3] >= span[1:3])
        kernel = next(later, None)
        try:
            if not live:
                raise ClcheckError("it is alone in a branch of an `#if`")
            if kernel is None:
                raise ClcheckError("no kernel follows it")
            found.append(Assumption(text, span, kernel, _parse(text, unit, kernel)))
        except ClcheckError as error:
            found.append(Assumption(text, span, kernel, None, str(error)))
    return found


def _is_live(comment: Span, unit: Unit) -> bool | None:
    """Whether no `#if` has switched a comment off; None if no code beside it shows that."""
    file = unit.stream.files.get(comment.path)
    chunks = file.chunks if file else []
    after = [
        chunk
        for chunk in chunks
        if chunk.file.span(chunk.start, chunk.end).end_line >= comment.line
    ]
    before = chunks[: len(chunks) - len(after)]
    live = {run.chunk for run in unit.stream.runs}
    for beside, opens, closes in ((after, "if", "endif"), (before[::-1], "endif", "if")):
        depth = 0
        for chunk in beside:
            name = chunk.directive or ""
            if chunk.directive is None and not depth:
                return chunk in live
            if not depth and name.startswith((closes, "el")):
                break
            depth += name.startswith(opens) - name.startswith(closes)
        else:
            return True
    return None


def complaints(unit: Unit) -> list[Problem]:
    help = "write one condition on the kernel's arguments and launch, before the kernel or in it"
    return [
        Problem(assumption.span, f"this assumption cannot be used: {assumption.error}", help)
        for assumption in stated(unit)
        if assumption.error
    ]


def _parse(text: str, unit: Unit, kernel: Function) -> Expr:
    fact = parse_expression(text, unit, kernel.parameters)
    if not fact.type.is_arithmetic:
        raise ClcheckError("it is not a condition")
    for node in fact.walk():
        if isinstance(node, tree.Assign | tree.Increment):
            raise ClcheckError("it changes a variable; `==` compares")
        if isinstance(node, tree.Unknown):
            raise ClcheckError(f"it names something that is not an argument of `{kernel.name}`")
        if isinstance(node, tree.Call) and node.callee is not None:
            raise ClcheckError(f"it calls `{node.name}`, which is not a built-in function")
    return fact
