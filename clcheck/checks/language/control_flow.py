"""Statements that do not run, or do not end, as they seem to."""

from collections.abc import Iterator

from clcheck.analysis.spelling import lines_of
from clcheck.analysis.usage import next_statements
from clcheck.checks.registry import Context, rule
from clcheck.semantics import types as t
from clcheck.semantics.tree import (
    Block,
    Break,
    Case,
    Declaration,
    Function,
    If,
    Label,
    Loop,
    Node,
    Return,
)
from clcheck.syntax.problems import Problem


@rule("missing-return", Function)
def missing_return(function: Function, ctx: Context) -> Iterator[Problem]:
    result = function.prototype.type.result
    statements = function.body.statements
    if result is t.VOID or (statements and type(statements[-1]) is Return):
        return
    if function.broken or function.is_kernel or result.is_unknown:
        return
    from clcheck.analysis.reachability import Reachability

    if Reachability(function, fold=True).reaches_end:
        how = "can end" if function.find(Return) else "ends"
        yield Problem(
            function.body.end,
            f"`{function.name}` {how} without returning a value",
            "return a value on every path; a compiler may drop a path that does not",
            [(function.prototype, f"it is declared to return `{result}`")],
        )


@rule("unreachable-code", Function)
def unreachable_code(function: Function, ctx: Context) -> Iterator[Problem]:
    from clcheck.analysis.reachability import Reachability

    for statement, before in () if function.broken else Reachability(function, fold=False).dead:
        # A `break` or a `return` that is there for safety's sake harms nobody.
        idle = isinstance(statement, Break | Return) or _is_empty(statement)
        if not idle and not ctx.stream.macro(before.start):
            notes = [(before.start, "control does not get past this")]
            yield Problem(statement, "this statement never runs", "remove it, or move it up", notes)


@rule("switch-fallthrough", Function)
def switch_fallthrough(function: Function, ctx: Context) -> Iterator[Problem]:
    if function.broken or not function.find(Case):
        return
    from clcheck.analysis.reachability import Reachability

    for case, before in Reachability(function, fold=True).fallen_into:
        start, end = ctx.stream.span(before.end), ctx.stream.span(case.start)
        between = lines_of(ctx.stream.files[end.path])[start.line - 1 : end.line]
        if not any("fall" in line.lower() for line in between):
            yield Problem(
                case,
                "the case above runs on into this one",
                "end it with `break`, or say `// falls through`",
                [(before.end, "it ends here")],
            )


def _is_empty(node: Node) -> bool:
    return type(node) is Block and not node.statements


def _is_bare_semicolon(body: Node, ctx: Context) -> bool:
    """Whether a body is a `;` that follows its `)` at once. A macro may well expand to nothing."""
    if body.start != body.end or type(body) is not Block:
        return False
    if ctx.stream.written(body) != ";" or ctx.stream.written(body.start - 1) != ")":
        return False
    before, after = ctx.stream.span(body.start - 1), ctx.stream.span(body)
    return before.line == after.line and after.column - before.end_column <= 1


def _is_set_in(node: Node, under: Node, ctx: Context) -> bool:
    inner, outer = ctx.stream.span(node.start), ctx.stream.span(under.start)
    return inner.path == outer.path and inner.column > outer.column


@rule("empty-body", Function)
def empty_body(function: Function, ctx: Context) -> Iterator[Problem]:
    statements: list[tuple[Node, Node, str]] = [
        (node, node.then, "if")
        for node in function.find(If)
        if node.then.start == node.then.end and not node.otherwise
    ]
    statements += [
        (node, node.body, node.kind)
        for node in function.find(Loop)
        if node.body.start == node.body.end and node.kind != "do"
    ]
    for statement, body, word in statements:
        if not _is_bare_semicolon(body, ctx):
            continue
        following = next_statements(function).get(statement)
        meant = following and (type(following) is Block or _is_set_in(following, statement, ctx))
        # A loop may do all its work in its head, so there the layout must show the mistake.
        if word == "if" or meant:
            fixable = meant and not isinstance(following, Declaration | Case | Label)
            yield Problem(
                body,
                f"this `;` is the whole body of the `{word}`, so what follows runs regardless",
                "remove the `;`, or write `{}` if the body is meant to be empty",
                fix=ctx.fix("remove the `;`", (body, ""), safe=False) if fixable else None,
            )


@rule("misleading-indentation", Block)
def misleading_indentation(block: Block, ctx: Context) -> Iterator[Problem]:
    for statement, following in zip(block.statements, block.statements[1:], strict=False):
        body = statement
        while type(body) is If or (type(body) is Loop and body.kind != "do"):
            body = body.body if isinstance(body, Loop) else body.otherwise or body.then
        if body is statement or type(body) is Block or isinstance(following, Block | Case | Label):
            continue
        if any(ctx.stream.written(node.start) is None for node in (statement, body, following)):
            continue
        head, first, second = (ctx.stream.span(n.start) for n in (statement, body, following))
        if head.line < first.line < second.line and head.column < first.column == second.column:
            word = ctx.stream.token(statement.start)
            yield Problem(
                following,
                f"this is indented as if it were part of the `{word}`, but is not",
                "put braces around the body, or move this line out",
                [(statement.start, "its body is one statement")],
            )
