"""Macros that a program counts on, and that may never be defined."""

import re
from collections.abc import Iterator
from functools import lru_cache

from clcheck.checks.portability.pragmas import tests_of
from clcheck.checks.registry import Context, rule
from clcheck.findings import Edit, Fix
from clcheck.semantics.constants import is_null
from clcheck.semantics.tree import Cast
from clcheck.semantics.types import Pointer
from clcheck.semantics.unit import Unit
from clcheck.syntax.hidden import may_be_hosts
from clcheck.syntax.macros import Macro
from clcheck.syntax.problems import Problem

# Prefixes that change a macro's meaning: `NO_FAST_PATH` is no misspelling of `FAST_PATH`.
_QUALIFYING = ("NO", "NOT", "NON", "DONT", "DISABLE", "WITHOUT", "SKIP", "FORCE", "HAS", "HAVE")


@rule("misspelt-macro-test", Unit)
def misspelt_macro_test(unit: Unit, ctx: Context) -> Iterator[Problem]:
    macros = ctx.stream.macros
    missing = frozenset(filter(may_be_hosts, ctx.stream.tested - macros.keys()))
    if not missing:
        return
    switches = frozenset(name for name, macro in macros.items() if macro.body in ([], ["1"]))
    for name, other in _look_alikes(missing, switches):
        macro = macros[other]
        if not macro.chunk or not _is_evidence(name, macro, ctx):
            continue
        notes = [(macro.chunk.span(), "it is defined here")] if macro.chunk.file.written else []
        for span in tests_of(name, ctx):
            yield Problem(
                span,
                f"nothing defines `{name}`, but `{other}` is defined",
                "spell both alike",
                notes,
                Fix(f"write `{other}`", (Edit(span, other),), safe=False),
            )


@lru_cache(maxsize=256)
def _look_alikes(missing: frozenset[str], switches: frozenset[str]) -> list[tuple[str, str]]:
    return sorted(
        (name, other)
        for name in missing
        for other in switches
        if _lacks_prefix(name, other) or _is_typo(name, other)
    )


def _lacks_prefix(name: str, other: str) -> bool:
    """As `KEEP_COUNTS` is for `APP_KEEP_COUNTS`. A single word would match too many names."""
    prefix, _, rest = other.partition("_")
    return rest == name and "_" in name and prefix not in _QUALIFYING


def _is_typo(name: str, other: str) -> bool:
    """Whether they differ in case or underscores, or by one slip inside a long word."""
    if abs(len(name) - len(other)) > 2:
        return False
    if name.upper().replace("_", "") == other.upper().replace("_", ""):
        return True
    words, others = name.split("_"), other.split("_")
    changed = [pair for pair in zip(words, others, strict=False) if pair[0] != pair[1]]
    if len(words) != len(others) or len(changed) != 1:
        return False
    short, long = sorted(changed[0], key=len)
    if len(short) < 4 or not (short + long).isalpha():
        return False  # `USE_A` and `USE_B`, `FP16` and `FP64`
    swaps = (long[:i] + long[i + 1] + long[i] + long[i + 2 :] for i in range(len(long) - 1))
    return short in swaps or any(short == long[:i] + long[i + 1 :] for i in range(len(long)))


def _is_evidence(name: str, macro: Macro, ctx: Context) -> bool:
    """Whether a test meant this macro: nothing else reads it, or it is a `-D` with a prefix."""
    assert macro.chunk
    written = macro.chunk.file.written
    if _lacks_prefix(name, macro.name):
        return not written and may_be_hosts(macro.name)
    word = re.compile(rf"\b{re.escape(macro.name)}\b")
    files = [file for file in ctx.stream.files.values() if file.mentions(macro.name)]
    mentions = sum(len(word.findall(file.clean)) for file in files)
    return mentions == written and may_be_hosts(macro.name)


@rule("null-before-2-0", Cast)
def null_before_2_0(cast: Cast, ctx: Context) -> Iterator[Problem]:
    if type(cast.type) is not Pointer or ctx.dialect.version >= 200 or not is_null(cast):
        return
    # Where the host's macros are not known, neither is the version that it asks for.
    if ctx.definition.broken or not ctx.target.is_minimum:
        return
    if ctx.stream.macro(cast.start) == "NULL":
        macro = ctx.stream.macros.get("NULL")
        is_built_in = macro and macro.chunk and not macro.chunk.file.written
        has_fallback = "NULL" in ctx.stream.tested or "NULL" in dict(ctx.program.options.defines)
        if is_built_in and not has_fallback:
            yield Problem(
                cast,
                "`NULL` needs OpenCL C 2.0; before that only some compilers define it",
                "write `0`, or define it inside `#ifndef NULL`",
            )
