"""Names at program scope that some drivers fail to link, or take for their own."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from clcheck.analysis.switches import conditions
from clcheck.checks.grouping import MOST_NOTES
from clcheck.checks.portability.features import in_use
from clcheck.checks.registry import Context, rule
from clcheck.findings import Fix
from clcheck.semantics import builtin_table, builtins
from clcheck.semantics import types as t
from clcheck.semantics.tree import Function, Global, Prototype, Typedef, Variable
from clcheck.semantics.unit import Unit
from clcheck.syntax.macros import Macro
from clcheck.syntax.problems import Problem, Where


@rule("inline-without-static", Unit)
def inline_without_static(unit: Unit, ctx: Context) -> Iterator[Problem]:
    functions = [it for it in ctx.shared(in_use) if isinstance(it, Function)]
    candidates = [it for it in functions if _is_only_inline(it.prototype)]
    called = {key for function in functions for key in function.callees} if candidates else ()
    harm = "so the program fails to link wherever a call is not inlined"
    # Elsewhere an optimising compiler inlines these calls, or links them all the same.
    fails = "-cl-opt-disable" in ctx.dialect.flags or ctx.dialect.has("__AMDGCN__")
    severity = "warning" if fails else None
    by_macro: dict[Macro, list[Prototype]] = {}
    for function in candidates:
        key = function.prototype.key
        if key not in called:
            continue
        # One declaration that is not plain `inline` gives it an external definition.
        declarations = [*ctx.shared(_declarations).get(key, ()), function.prototype]
        if not all(map(_is_only_inline, declarations)):
            continue
        position = function.prototype.specifiers.words["inline"]
        macro = ctx.stream.macros.get(ctx.stream.macro(position) or "")
        if macro is None or macro.chunk is None or not macro.chunk.file.written:
            message = f"`{function.name}` is `inline` but not `static`, {harm}"
            fix = _add_static(declarations, ctx)
            help = "write `static inline`"
            if ctx.dialect.version < 120:
                help, fix = "remove `inline`", None
            yield Problem(function.prototype, message, help, fix=fix, severity=severity)
        else:
            by_macro.setdefault(macro, []).append(function.prototype)
    for macro, prototypes in by_macro.items():
        assert macro.chunk
        yield Problem(
            macro.chunk.span(),
            f"`{macro.name}` makes functions `inline` but not `static`, {harm}",
            "define it as `static inline`",
            [(it, f"`{it.name}` is one") for it in prototypes[:MOST_NOTES]],
            severity=severity,
        )


def _add_static(declarations: list[Prototype], ctx: Context) -> Fix | None:
    """Add `static` to each declaration, since a `static` one may not follow one that is not."""
    places = [it.specifiers.words["inline"] for it in declarations]
    fix = ctx.fix("add `static`", *((at, "static {}") for at in dict.fromkeys(places)), safe=True)
    if fix is None:
        return None
    # Under other options, a macro or an `#if` before the name may say `static` or `extern`.
    words = {word for it in declarations for word in _words_before(it, ctx)}
    if words & {"static", "extern", "kernel", "__kernel"}:
        return fix._replace(safe=False)
    name = declarations[0].name
    return fix._replace(not_macros=tuple(sorted({*words, "static", name})), function=name)


def _words_before(prototype: Prototype, ctx: Context) -> set[str]:
    """As written, back to the previous declaration and in all branches, less the type's macro."""
    run = ctx.stream.runs[ctx.stream.order(prototype.start)[0]]
    end = run.trace(prototype.start - run.base).first_written().start
    words: set[str] = set()
    chunks = run.chunk.file.chunks
    for chunk in reversed(chunks[: bisect_right(chunks, end, key=lambda chunk: chunk.start)]):
        if chunk.directive is None:
            clean, stop = chunk.file.clean, min(chunk.end, end)
            start = max(clean.rfind(mark, chunk.start, stop) for mark in ";}")
            words.update(re.findall(r"\w+", clean[max(start, chunk.start) : stop]))
            if start >= 0:
                break
    specifiers = prototype.specifiers
    if specifiers.end not in specifiers.words.values() and ctx.stream.macro(specifiers.end):
        words.discard(ctx.stream.macro(specifiers.end) or "")
    return words


def _is_only_inline(prototype: Prototype) -> bool:
    """An inline definition in the sense of C99 6.7.4, which gives no function to link to."""
    words = prototype.specifiers.words
    return (
        "inline" in words
        and not ("static" in words or "extern" in words or prototype.is_kernel)
        and not prototype.attributes.keys() & {"always_inline", "gnu_inline"}
    )


def _declarations(ctx: Context) -> dict[str, list[Prototype]]:
    # Every declaration counts, but this runs only for a program that has a finding at stake.
    found: dict[str, list[Prototype]] = {}
    for definition in ctx.unit.definitions:
        for symbol in definition.find(Prototype) if isinstance(definition, Global) else ():
            found.setdefault(symbol.key, []).append(symbol)
    return found


@rule("builtin-name-collision", Function, Global)
def builtin_name_collision(definition: Function | Global, ctx: Context) -> Iterator[Problem]:
    declared: list[tuple[str, Where, str]] = []
    if isinstance(definition, Function):
        if not _is_new_overload(definition.prototype, ctx):
            kind = "kernel" if definition.is_kernel else "function"
            declared.append((definition.name, definition.prototype, kind))
    else:
        for symbol in definition.declaration.symbols:
            if isinstance(symbol, Typedef | Variable) and not definition.broken:
                kind = "type" if isinstance(symbol, Typedef) else "variable"
                declared.append((symbol.name, symbol, kind))
        for enum in definition.find(t.Enum):
            declared += [(name, enum.start, "enumerator") for name in enum.enumerators]

    for name, where, kind in declared:
        if name.startswith("__") or not builtins.is_builtin(name, ctx.dialect):
            continue
        if kind == "function" and conditions(ctx.stream, definition.start):
            continue  # a stand-in, for where the built-in is missing
        if isinstance(where, int):
            tokens = range(where, definition.end)
            where = next((at for at in tokens if ctx.stream.token(at) == name), where)
        harm = "a driver may rename it, so that the host cannot find it"
        if kind != "kernel":
            harm = "drivers that declare theirs first refuse this"
        message = f"the {kind} `{name}` has the name of a built-in function, and {harm}"
        yield Problem(where, message, "rename it")


def _is_new_overload(prototype: Prototype, ctx: Context) -> bool:
    if "overloadable" not in prototype.attributes:
        return False
    taken = builtin_table.overloads(prototype.name, ctx.dialect)
    mine = prototype.type.plain.parameters
    return all(overload.signature.plain.parameters != mine for overload in taken)
