"""The parameters of the call that the cursor is in, with each overload."""

from lsprotocol import types as lsp

from clcheck.semantics import builtin_table, builtins
from clcheck.semantics import types as t
from clcheck.semantics.overloads import best
from clcheck.semantics.tree import Prototype
from clcheck.server.cursor import Cursor
from clcheck.server.declarations import (
    declare,
    function_head,
    macro_parameters,
    variable_declaration,
)
from clcheck.syntax.tokens import is_identifier


def signature_help(cursor: Cursor) -> lsp.SignatureHelp | None:
    for name, number in _open_calls(cursor.before):
        if signatures := _signatures(name, number, cursor):
            return lsp.SignatureHelp(signatures, 0, signatures[0].active_parameter)
    return None


def _open_calls(before: list[str]) -> list[tuple[str, int]]:
    """From the innermost outwards: the callee, and the number of the argument being written."""
    calls, depth, commas = [], 0, 0
    for at in range(len(before) - 1, 0, -1):
        token = before[at]
        if token == ";":
            break
        commas += token == "," and not depth
        depth += (token in (")", "]", "}")) - (token in ("(", "[", "{"))
        if depth < 0:
            if token == "(" and is_identifier(before[at - 1]):
                calls.append((before[at - 1], commas))
            depth = commas = 0
    return calls


def _signatures(name: str, number: int, cursor: Cursor) -> list[lsp.SignatureInformation]:
    unit = cursor.scope.unit
    for _ in unit.stream.final_macros:  # follows `#define sqrt_fast native_sqrt`
        macro = unit.stream.final_macros.get(name)
        if macro and macro.parameters is not None:
            return [_signature(name, macro_parameters(macro), number)]
        if not macro or len(macro.body) != 1 or macro.body == [name]:
            break
        name = macro.body[0]
    found: dict[t.Signature, tuple[str, list[str]]] = {}
    symbol = unit.names.get(name)
    if isinstance(symbol, Prototype):
        for it in (*symbol.overloads, symbol):
            found[it.type] = function_head(it), list(map(variable_declaration, it.parameters))
    is_hidden = symbol and "overloadable" not in getattr(symbol, "attributes", ())
    if not is_hidden and builtins.is_builtin(name, unit.dialect):
        for signature, _ in builtin_table.overloads(name, unit.dialect):
            head = declare(signature.result, name)
            found.setdefault(signature, (head, list(map(str, signature.parameters))))
        if not found and name.startswith("as_"):
            return [_signature(f"{name[3:]} {name}", ["any value of the same size"], number)]
    ranked = _best_first(list(found), cursor.scope.arguments[:number], number)
    return [_signature(found[it][0], found[it][1] + ["..."] * it.variadic, number) for it in ranked]


def _best_first(
    signatures: list[t.Signature], given: tuple[t.Type, ...], number: int
) -> list[t.Signature]:
    """The front end chooses among the overloads, cut down to the arguments that are there."""
    given = tuple(
        t.pointer(it.element, t.ANY_SPACE) if isinstance(it, t.Array) else it for it in given
    )

    def begun(signature: t.Signature) -> t.Signature:
        return t.signature(t.VOID, signature.parameters[: len(given)], False)

    long_enough = [it for it in signatures if len(it.parameters) > number or it.variadic]
    starts = tuple(dict.fromkeys(map(begun, long_enough)))
    fitting = best(starts, given, ()) if given and not t.any_unknown(*given) else ()
    return sorted(signatures, key=lambda it: (it not in long_enough, begun(it) not in fitting))


def _signature(head: str, parameters: list[str], number: int) -> lsp.SignatureInformation:
    """Parameters go by their offsets, since two of a built-in's often read the same."""
    places, start = [], len(head) + 1
    for text in parameters:
        places.append(lsp.ParameterInformation((start, start + len(text))))
        start += len(text) + 2
    if parameters and parameters[-1].endswith("..."):
        number = min(number, len(parameters) - 1)
    label = f"{head}({', '.join(parameters)})"
    return lsp.SignatureInformation(label, parameters=places, active_parameter=number)
