"""What an undeclared name most likely is: a host's macro, the C library's, too new, or a typo."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from clcheck.catalogue import did_you_mean
from clcheck.project.dialect import Dialect
from clcheck.semantics import builtins
from clcheck.semantics.tree import Prototype, Typedef
from clcheck.sources import PLACEHOLDER

_C_LIBRARY = {
    "malloc calloc realloc free alloca": "use a fixed-size array, or a buffer from the host",
    "memcpy memmove memset memcmp": "write a loop, or use `vload` and `vstore`",
    "strlen strcpy strncpy strcmp strncmp strcat strchr strstr atoi atof": "write a loop",
    "rand srand random drand48": "write a generator, seeded for each work-item",
    "exit abort assert": "return from the kernel, and report through a buffer",
    "puts putchar fprintf sprintf snprintf scanf fopen fflush": "only `printf` exists",
    "time clock qsort bsearch": "do this on the host",
    "labs llabs": "use `abs`",
    "lround lrint llround llrint nearbyint": "use `round` or `rint`, and convert the result",
}
_C_TYPES = {
    f"{sign}int{bits}_t": sign + name
    for sign in ("", "u")
    for bits, name in ((8, "char"), (16, "short"), (32, "int"), (64, "long"))
}
_KEYWORDS = (
    "void char short int long float double unsigned const static inline struct typedef return "
    "kernel __kernel global __global local __local constant __constant private __private"
)


@lru_cache(maxsize=4096)
def looks_like_macro(name: str) -> bool:
    """TILE, N, T1, and the mixed `srcT`, `outType`, `Dtype` and `convertToWT` of some projects."""
    stem = name.rstrip("0123456789")
    return (
        name.isupper()
        or PLACEHOLDER in name
        or (stem.endswith("T") and stem[:1].islower())
        or bool(re.fullmatch(r"[a-z]+Type|[A-Z]type|T[a-z]", stem))
        or ("_" in name and any(len(word) > 2 and word.isupper() for word in name.split("_")))
    )


def symbol_name(token: str) -> str:
    """The name that an unknown value, type or function goes by in the tree."""
    name = token.replace(PLACEHOLDER, "")
    return name if name.partition("(")[0].isidentifier() else token


def explain_undeclared(
    name: str, role: str, names: Mapping[str, Any] | None, dialect: Dialect
) -> tuple[str, str, str]:
    """The rule, the message and the remedy, which may suggest one of the names."""
    if remedy := builtins.needs(name):
        return "newer-version", f"`{name}` is not available here", f"it {remedy}"
    if role == "function" and builtins.is_builtin(name[:-1], dialect) and name[-1] in "fl":
        return "c-library-function", f"`{name}` is C, not OpenCL C", f"use `{name[:-1]}`"
    for functions, remedy in _C_LIBRARY.items():
        if role == "function" and name in functions.split():
            message = f"`{name}` belongs to the C library, which OpenCL C does not have"
            return "c-library-function", message, remedy
    if looks_like_macro(name):
        option = f"-D '{name}(...)=...'" if role == "function" else f"-D {name}=..."
        help = f"if the host defines it, pass `{option}`; what depends on it was not checked"
        return "undefined-macro", f"`{name}` is not defined", help
    if names is None:
        return "undeclared-name", f"`{name}` is not declared", ""
    if role in ("type", "qualifier"):
        if f"tag {name}" in names:
            return (
                "undeclared-name",
                f"`{name}` is a tag, not a type",
                f"write `{names[f'tag {name}']}`",
            )
        same = _C_TYPES.get(name) or name.removeprefix("cl_")
        known = [key for key, symbol in names.items() if type(symbol) is Typedef]
        known += _KEYWORDS.split()
        hint = f"use `{same}`" if same in known else did_you_mean(name, known)
        return "undeclared-name", f"there is no type `{name}`", hint or _if_macro(name)
    functions_only = role == "function"
    known = [
        key
        for key, symbol in names.items()
        if " " not in key and (type(symbol) is Prototype) == functions_only
    ]
    hint = did_you_mean(name, known + builtins.all_names() * functions_only)
    if functions_only:
        hint = hint or "define or declare it before this call"
        return "undeclared-name", f"there is no function `{name}` at this point", hint
    return "undeclared-name", f"`{name}` is not declared", hint or _if_macro(name)


def is_novel(name: str, role: str, names: Mapping[str, Any], dialect: Dialect) -> bool:
    """Whether an undeclared name is neither a macro's, nor C's, nor close to any that is known."""
    rule, _, help = explain_undeclared(name, role, names, dialect)
    return rule == "undeclared-name" and not help.startswith(("did you", "use ", "write "))


def _if_macro(name: str) -> str:
    return f"declare it, or pass `-D {name}=...` if the host defines it"
