"""Names that are declared in vain, or that hide others. All of these rules are off by default."""

from collections import ChainMap, Counter
from collections.abc import Iterator

from clcheck.analysis.usage import holder, next_statements, statements_of
from clcheck.checks.registry import Context, rule
from clcheck.findings import Fix
from clcheck.semantics import types as t
from clcheck.semantics.tree import (
    Block,
    Case,
    Declaration,
    Function,
    Goto,
    Label,
    Loop,
    Node,
    Variable,
)
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Problem


def _is_meant(variable: Variable, ctx: Context) -> bool:
    """Whether a variable is marked unused, or is declared by a macro that may need it elsewhere."""
    marked = "unused" in variable.attributes or "unused" in variable.specifiers.attributes
    return marked or not variable.name or bool(ctx.stream.macro(variable.start))


@rule("unused-variable", Function)
def unused_variable(function: Function, ctx: Context) -> Iterator[Problem]:
    if function.broken:
        return
    statements = set(statements_of(function))
    stores = Counter(holder(it.target) for it in function.find("=") if it in statements)
    labels = function.find(Case) + function.find(Label)
    labelled = {next_statements(function).get(label) for label in labels}
    for variable in function.find(Variable):
        if variable.scope != "block" or variable.uses > stores[variable]:
            continue
        if _is_meant(variable, ctx) or "extern" in variable.specifiers.words:
            continue
        if not variable.uses:
            message = f"variable `{variable.name}` is never used"
            yield Problem(variable, message, "remove it", fix=_remove(variable, labelled, ctx))
        elif not variable.place & t.VOLATILE:
            message = f"variable `{variable.name}` is set, but never read"
            yield Problem(variable, message, "remove it, or use the value")


def _remove(variable: Variable, labelled: set[Node | None], ctx: Context) -> Fix | None:
    """Unsafe, since code under another `#if` may use the variable."""
    declaration = ctx.parent(variable)
    if not isinstance(declaration, Declaration) or len(declaration.symbols) > 1:
        return None
    block = ctx.parent(declaration)
    if type(block) is not Block or (variable.init and variable.init.value is None):
        return None
    if declaration in labelled or isinstance(t.innermost(variable.type), t.Struct | t.Enum):
        return None  # a label needs its statement, and the declaration may define the type
    return ctx.fix("remove the variable", (declaration, ""), safe=False)


@rule("unused-parameter", Function)
def unused_parameter(function: Function, ctx: Context) -> Iterator[Problem]:
    for parameter in () if function.broken else function.parameters:
        if not parameter.uses and not _is_meant(parameter, ctx):
            help = f"remove it, or write `(void){parameter.name};` if it must stay"
            yield Problem(parameter, f"parameter `{parameter.name}` is never used", help)


@rule("unused-label", Function)
def unused_label(function: Function, ctx: Context) -> Iterator[Problem]:
    used = {goto.label for goto in function.find(Goto)}
    for label in () if function.broken else function.find(Label):
        if label.name not in used:
            yield Problem(label, f"no `goto` leads to the label `{label.name}`", "remove it")


@rule("unused-function", Unit)
def unused_function(unit: Unit, ctx: Context) -> Iterator[Problem]:
    """A header's functions are for other programs too, so only the program's own are judged."""
    if not unit.kernels or unit.stream.incomplete:
        return
    used = set(unit.reachable(*unit.kernels))
    if any(function.broken for function in used):
        return
    own = {source.path for source in ctx.program.sources}
    runs = unit.stream.runs
    for function in unit.functions.values():
        if function in used or "unused" in function.prototype.attributes:
            continue
        name = function.prototype.start
        if runs[unit.stream.order(name)[0]].chunk.file.path in own and not unit.stream.macro(name):
            message = f"no kernel reaches the function `{function.name}`"
            yield Problem(function.prototype, message, "remove it, or move it to a header")


@rule("shadowed-variable", Function)
def shadowed_variable(function: Function, ctx: Context) -> Iterator[Problem]:
    names = Counter(variable.name for variable in {*function.parameters, *function.find(Variable)})
    if max(names.values(), default=0) < 2:
        return
    scope = ChainMap({parameter.name: parameter for parameter in function.parameters})
    stack: list[tuple[Node, ChainMap[str, Variable]]] = [(function.body, scope)]
    while stack:
        node, scope = stack.pop()
        if type(node) is Variable and node.scope == "block" and names[node.name] > 1:
            hidden = scope.get(node.name)
            scope[node.name] = node
            if hidden and not ctx.stream.macro(node.start):
                kind = "parameter" if hidden.scope == "parameter" else "variable"
                yield Problem(
                    node,
                    f"`{node.name}` hides a {kind} of the same name",
                    "rename it, or leave out the type if you meant to assign",
                    [(hidden, "that is declared here")],
                )
        if isinstance(node, Block | Loop):
            scope = scope.new_child()
        stack += [(child, scope) for child in reversed(node.children())]
