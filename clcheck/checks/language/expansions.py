"""Macros that expand to something other than their use suggests."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from operator import itemgetter

from clcheck.analysis.regrouping import Regrouping, regroupings, weakness_of
from clcheck.checks.registry import Context, rule
from clcheck.semantics.tree import Function, If, Loop
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Problem, Where
from clcheck.syntax.stream import TokenRun

_NEEDLESS_SPACE = r" (?=[][).,])|(?<=[(\[.]) |(?<=\w) (?=\()"


@rule("macro-precedence", Unit)
def macro_precedence(unit: Unit, ctx: Context) -> Iterator[Problem]:
    """One finding for each macro, since one pair of parentheses mends all its uses."""
    first: dict[str, Problem] = {}
    for run in ctx.stream.runs:
        if run.marks:
            if macro_precedence not in run.facts:
                run.facts[macro_precedence] = dict(reversed(list(_split_macros(run))))
            for name, problem in run.facts[macro_precedence].items():
                first.setdefault(name, problem)
    yield from first.values()


def _split_macros(run: TokenRun) -> Iterator[tuple[str, Problem]]:
    used = run.reads.found
    fragile = {name: macro for name, macro in used.items() if weakness_of(macro)}
    if not fragile or run.chunk.directive:
        return
    for found in regroupings(run.chunk.tokens(), fragile):
        if number := bisect_right(run.marks, found.at, key=itemgetter(2)):
            yield found.macro.name, _problem(run.base + run.marks[number - 1][0], found)
    for user in used.values():
        if user.chunk and user.chunk.file.written and not fragile.keys().isdisjoint(user.body):
            hidden = {user.name, *(user.parameters or ())}
            others = {name: fragile[name] for name in (fragile.keys() & user.body) - hidden}
            for found in regroupings(user.body, others, hidden):
                name = user.traced_body()[found.at]
                yield found.macro.name, _problem(name.file.span(name.start, name.end), found)


def _problem(where: Where, found: Regrouping) -> Problem:
    macro, outer = found.macro, found.outer.replace("[", "[]")
    text = re.sub(_NEEDLESS_SPACE, "", " ".join(found.argument or macro.body))
    text = text if len(text) <= 40 else text[:37] + "..."
    if found.argument:
        message = (
            f"`{macro.name}` has no parentheses around its argument `{text}`, so its `{outer}`"
        )
        help = "put parentheses around each use of the parameter"
    else:
        message = f"`{macro.name}` is `{text}` with no parentheses, so the `{outer}` beside it"
        help = "put parentheses around the macro's value"
    is_written = macro.chunk and macro.chunk.file.written
    notes = [(macro.chunk.span(), "it is defined here")] if macro.chunk and is_written else []
    return Problem(where, f"{message} applies before that `{found.inner}`", help, notes)


@rule("multi-statement-macro", Function)
def multi_statement_macro(function: Function, ctx: Context) -> Iterator[Problem]:
    bodies = [(it, it.otherwise or it.then) for it in function.find(If)]
    bodies += [(it, it.body) for it in function.find(Loop) if it.kind != "do"]
    for statement, body in bodies:
        rest = ctx.stream.rest_of_expansion(body, statement.start)
        if rest and rest[0] not in ("}", "else") and set(rest) != {";"}:
            word = ctx.stream.token(statement.start)
            yield Problem(
                body,
                f"this macro gives several statements, and only the first is part of the `{word}`",
                "put braces around this use, or `do { ... } while (0)` around the macro's body",
            )
