"""Symbols and macros, spelt as a programmer would declare them."""

from clcheck.semantics import tree
from clcheck.semantics import types as t
from clcheck.syntax.macros import Macro


def declaration(symbol: tree.Symbol) -> str:
    if isinstance(symbol, tree.Prototype):
        parameters = ", ".join(map(variable_declaration, symbol.parameters)) or "void"
        return f"{function_head(symbol)}({parameters})"
    if isinstance(symbol, tree.Enumerator):
        return f"{symbol.name}{equals(symbol.value)}"
    if isinstance(symbol, tree.Variable):
        return variable_declaration(symbol) + equals(symbol.value)
    unnamed = str(symbol.type) == symbol.name  # a struct or enum that only this typedef names
    return f"typedef {symbol.name if unnamed else declare(symbol.type, symbol.name)}"


def function_head(function: tree.Prototype) -> str:
    return "__kernel " * function.is_kernel + declare(function.type.result, function.name)


def macro_head(macro: Macro) -> str:
    parameters = "" if macro.parameters is None else f"({', '.join(macro_parameters(macro))})"
    return f"#define {macro.name}{parameters}"


def macro_parameters(macro: Macro) -> list[str]:
    names = list(macro.parameters or ())
    if macro.variadic:
        names[-1] = names[-1].removeprefix("__VA_ARGS__") + "..."
    return names


def variable_declaration(variable: tree.Variable) -> str:
    space = variable.place & t.SPACES
    words = [] if space in (0, t.PRIVATE, t.ANY_SPACE) else [t.SPACE_NAMES[space]]
    const = "const " * bool(variable.place & t.CONST and space != t.CONSTANT)
    if isinstance(variable.type, t.Pointer):  # its own qualifiers follow the star
        return declare(variable.type, " ".join([*words, const + variable.name]))
    return " ".join([*words, const + declare(variable.type, variable.name)])


def declare(type: t.Type, name: str) -> str:
    base, bracket, lengths = str(type).partition("[")
    if isinstance(type, t.Pointer) and bracket:
        return f"{base} (*{name}){bracket}{lengths.removesuffix(' *')}"
    return f"{base}{' ' * (not base.endswith('*'))}{name}{bracket}{lengths}".rstrip()


def equals(value: object) -> str:
    if isinstance(value, float):
        return f" = {value:.9g}"
    return "" if value is None else f" = {value}"
