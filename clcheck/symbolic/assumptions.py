"""Facts that users state, as `// clcheck: assume n % 64 == 0` or in the configuration."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from clcheck.errors import ClcheckError
from clcheck.findings import Span
from clcheck.project.program import Program
from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.semantics.frontend import parse_expression
from clcheck.semantics.tree import Expr, Function, Variable
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Problem

_LENGTH = re.compile(r"elements\s*\(\s*(\w+)\s*\)\s*(==|>=)(.*)")
_WORDS = re.compile(r"\b(?:min|max)\s*\(|&&|\|\||[(),?]")


class Assumption(NamedTuple):
    text: str
    span: Span  # of the comment; of the kernel, for one from the configuration
    kernel: Function | None
    fact: Expr | None  # None if it cannot be used
    error: str = ""
    buffer: Variable | None = None  # of `elements(buffer) == n`; then `fact` is the n
    is_least: bool = False  # it says `>=`, so the buffer may be longer


class _NotForKernelError(ClcheckError):
    """An assumption names something that this kernel does not have."""


@lru_cache(maxsize=1)
def stated(unit: Unit) -> list[Assumption]:
    """The `assume` comments. Each belongs to the kernel around it, or else to the next one."""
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
            found += read_assumption(text, span, unit, kernel)
        except ClcheckError as error:
            found.append(Assumption(text, span, kernel, None, str(error)))
    return found


def configured(unit: Unit, kernel: Function, texts: tuple[str, ...]) -> list[Assumption]:
    """The configuration's assumptions, without those that do not parse for this kernel."""
    found = []
    for text in texts:
        with suppress(ClcheckError):
            found += read_assumption(text, unit.stream.span(kernel.prototype), unit, kernel)
    return found


def read_assumption(text: str, span: Span, unit: Unit, kernel: Function) -> list[Assumption]:
    """Parse `text` into one assumption for each `elements(...)` clause, and one for the rest.

    Raises `ClcheckError` if it cannot be used.
    """
    found, conditions = [], []
    for part in _conjuncts(text) if "elements" in text else [text]:
        if length := _LENGTH.fullmatch(part):
            buffer = next((p for p in kernel.parameters if p.name == length[1]), None)
            if buffer is None or not isinstance(buffer.type, t.Pointer):
                raise _NotForKernelError(f"`{length[1]}` is no buffer of `{kernel.name}`")
            count = _parse(length[3], unit, kernel)
            if count.type.is_float or _is_per_item(count):
                raise ClcheckError("a length is an integer, and the same for every work-item")
            found.append(Assumption(part, span, kernel, count, "", buffer, length[2] == ">="))
        elif re.search(r"\belements\s*\(", part):
            raise ClcheckError("state a length as `elements(buffer) == n` or `>= n`")
        else:
            conditions.append(part)
    if rest := " && ".join(conditions) or (not found and " "):
        found.append(Assumption(rest, span, kernel, _parse(rest, unit, kernel)))
    return found


def _is_per_item(expr: Expr) -> bool:
    return any(isinstance(node, tree.Call) and node.name.endswith("_id") for node in expr.walk())


def _conjuncts(text: str) -> list[str]:
    parts, depth, start = [], 0, 0
    for word in _WORDS.finditer(text):
        depth += word[0].endswith("(") - (word[0] == ")")
        if not depth and word[0] in ("||", "?"):
            return [text]
        if not depth and word[0] == "&&":
            parts.append(text[start : word.start()].strip())
            start = word.end()
    return [*parts, text[start:].strip()]


def _with_long_operands(text: str) -> str:
    """A contract's `min(n, get_global_size(0))` is ambiguous in OpenCL C, for its two types."""
    opened: list[bool] = []  # for each parenthesis, whether it is that of a `min` or a `max`

    def cast(word: re.Match[str]) -> str:
        if word[0].endswith("("):
            opened.append(word[0] != "(")
        if not opened or not opened[-1]:
            del opened[len(opened) - (word[0] == ")") :]
            return word[0]
        if word[0] == ")":
            opened.pop()
        return {"(": word[0] + "(long)(", ",": "), (long)(", ")": "))"}.get(word[0][-1], word[0])

    return _WORDS.sub(cast, text)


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


def complaints(unit: Unit, program: Program) -> Iterator[Problem]:
    help = "write one condition on the kernel's arguments and launch, before the kernel or in it"
    for it in stated(unit):
        if it.error:
            yield Problem(it.span, f"this assumption cannot be used: {it.error}", help)
    said = set()
    for kernel in unit.kernels if program.launches else ():
        own = dict(program.launches).get(kernel.name)
        for text in program.launch(kernel.name).assumptions:
            span = unit.stream.span(kernel.prototype)
            try:
                read_assumption(text, span, unit, kernel)
            except ClcheckError as error:
                # An assumption for `kernels."*"` applies only to the kernels that have its
                # arguments, so it is no error in the others.
                is_meant = own and text in own.assumptions
                if is_meant or not (isinstance(error, _NotForKernelError) or text in said):
                    said.add(text)
                    message = f"the configuration's `{text}` cannot be assumed: {error}"
                    yield Problem(span, message, "mend it in the `assume` key")


def _parse(text: str, unit: Unit, kernel: Function) -> Expr:
    macros = {
        node.name
        for function in unit.reachable(kernel)
        for node in function.find(tree.Unknown)
        if isinstance(node, tree.UnknownValue)
    }
    known = {*macros, *unit.names, *unit.stream.final_macros, *(p.name for p in kernel.parameters)}
    try:
        fact = parse_expression(text, unit, kernel.parameters, macros)
    except ClcheckError:
        for name in re.findall(r"(?<![.\w])[A-Za-z_]\w*\b(?!\s*\()", text):
            if name not in known and _is_no_word_of_c(name, unit):
                raise _NotForKernelError(
                    f"`{name}` is not an argument of `{kernel.name}`"
                ) from None
        fact = parse_expression(_with_long_operands(text), unit, kernel.parameters, macros)
    for node in fact.walk():
        if isinstance(node, tree.Assign | tree.Increment):
            raise ClcheckError("it changes a variable; `==` compares")
        if isinstance(node, tree.Unknown):
            if not isinstance(node, tree.UnknownValue) or node.name not in macros:
                what = f"it names something that is not an argument of `{kernel.name}`"
                raise _NotForKernelError(what)
        if isinstance(node, tree.Call) and node.callee is not None:
            raise ClcheckError(f"it calls `{node.name}`, which is not a built-in function")
    if not (fact.type.is_arithmetic or fact.type.is_unknown):
        raise ClcheckError("it is not a condition")
    return fact


def _is_no_word_of_c(name: str, unit: Unit) -> bool:
    """Whether a name is neither a type nor a constant of the language."""
    try:
        size = parse_expression(f"sizeof({name})", unit)
    except ClcheckError:
        return True
    return size.value is None
