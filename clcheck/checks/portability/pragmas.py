"""Pragmas and extension tests that a compiler passes over, because they are misspelt."""

import re
from collections.abc import Iterator

from clcheck.checks.registry import Context, rule
from clcheck.findings import Edit, Fix, Span
from clcheck.project import extensions
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Problem

_FORM = "#pragma OPENCL EXTENSION name : enable"
_PRAGMAS = ("OPENCL", "unroll", "nounroll")
_OPENCL_PRAGMAS = ("EXTENSION", "FP_CONTRACT", "SELECT_ROUNDING_MODE")


def _nearest(word: str, candidates: "tuple[str, ...] | list[str]", cutoff: float) -> str | None:
    from difflib import get_close_matches

    by_lower = {candidate.lower(): candidate for candidate in candidates}
    near = get_close_matches(word.lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[near[0]] if near else None


def _is_known(name: str, ctx: Context) -> bool:
    return name in extensions.known() or ctx.dialect.has(name) or name in extensions.all_names()


def _meant(name: str) -> str | None:
    """The extension or feature that an unknown name is a slip for."""
    # Real names share long prefixes, so one of another length is more likely new than a slip.
    names = sorted(other for other in extensions.all_names() if abs(len(other) - len(name)) <= 2)
    near = _nearest(name, names, 0.9) or (extensions.full_name(name) != name and name)
    return extensions.full_name(near) if near else None


def _respell(position: int, wrong: str, right: str, ctx: Context) -> Fix | None:
    written = ctx.stream.written(position) or ""
    mended, count = re.subn(rf"\b{re.escape(wrong)}\b", right, written, count=1)
    return ctx.fix(f"write `{right}`", (position, mended), safe=False) if count else None


@rule("unknown-extension", Unit)
def unknown_extension(unit: Unit, ctx: Context) -> Iterator[Problem]:
    for text, position in ctx.stream.pragmas:
        if not text.startswith("#pragma OPENCL EXTENSION "):
            continue
        name = text.split()[3]
        if name in ("all", ":") or _is_known(name, ctx) or text.endswith(("begin", "end")):
            continue
        meant = _meant(name)
        # Vendors have many extensions that no registry lists.
        if meant or not extensions.vendor_of(name):
            yield Problem(
                position,
                f"there is no extension `{name}`, so this pragma does nothing",
                f"did you mean `{meant}`?" if meant else "check the name in the OpenCL registry",
                fix=_respell(position, name, meant, ctx) if meant else None,
            )

    tested = (name for name in ctx.stream.tested if name.startswith(("cl_", "__opencl_c_")))
    for name in sorted(tested):
        if name in ctx.stream.macros or _is_known(name, ctx) or not (meant := _meant(name)):
            continue
        for span in tests_of(name, ctx):
            yield Problem(
                span,
                f"no compiler defines `{name}`, so this test never finds it",
                f"did you mean `{meant}`?",
                fix=Fix(f"write `{meant}`", (Edit(span, meant),), safe=False),
            )


@rule("unmodelled-extension", Unit)
def unmodelled_extension(unit: Unit, ctx: Context) -> Iterator[Problem]:
    enabled: dict[str, int] = {}
    for text, position in ctx.stream.pragmas:
        match text.split():
            case [_, "OPENCL", "EXTENSION", name, ":", "enable"] if extensions.vendor_of(name):
                if extensions.is_opaque(name) and ctx.dialect.may_have(name):
                    enabled.setdefault(name, position)
    names = [name for name in enabled if _is_known(name, ctx) or not _meant(name)]
    if names:
        yield Problem(
            enabled[names[0]],
            f"clcheck does not know what `{'` and `'.join(names)}` add{'s' * (len(names) == 1)}",
            "undeclared names that may come from there are taken on trust; `clcheck build` on "
            "such a device checks them",
        )


def tests_of(name: str, ctx: Context) -> list[Span]:
    """Where conditions name a macro; nowhere, if the program may define it itself."""
    found = []
    for file in ctx.stream.files.values():
        for chunk in file.chunks if file.mentions(name) else ():
            if chunk.directive == "define" and chunk.tokens()[:1] == [name]:
                return []
            if chunk.directive in ("if", "ifdef", "ifndef", "elif"):
                found += [file.span(it.start, it.end) for it in chunk.traced() if it == name]
    return found


@rule("malformed-pragma", Unit)
def malformed_pragma(unit: Unit, ctx: Context) -> Iterator[Problem]:
    for text, position in ctx.stream.pragmas:
        if not text.startswith("#pragma unroll"):
            yield from _check_pragma(text.split()[1:], position, ctx)


def _check_pragma(words: list[str], position: int, ctx: Context) -> Iterator[Problem]:
    def misspelt(wrong: str, right: str) -> Problem:
        message = f"`{wrong}` is not known here, so this pragma does nothing"
        fix = _respell(position, wrong, right, ctx)
        return Problem(position, message, f"did you mean `{right}`?", fix=fix)

    def ignored(why: str, help: str, fix: Fix | None = None) -> Problem:
        return Problem(position, f"{why}, so this pragma does nothing", help, fix=fix)

    first, second, *rest = [*words, "", ""]
    rest = [word for word in rest if word]
    if first in ("EXTENSION", "FP_CONTRACT"):
        fix = _respell(position, first, f"OPENCL {first}", ctx)
        yield ignored(f"`OPENCL` is missing before `{first}`", f"write `OPENCL {first}`", fix)
    elif first not in (*_PRAGMAS, "clang", "pack", "STDC", "GCC", ""):
        if right := _nearest(first, _PRAGMAS, 0.8):
            yield misspelt(first, right)
    elif first != "OPENCL":
        return
    elif second not in _OPENCL_PRAGMAS:
        right = _nearest(second, _OPENCL_PRAGMAS, 0.75)
        unknown = f"there is no `#pragma OPENCL {second}`"
        yield misspelt(second, right) if right else ignored(unknown, f"the form is `{_FORM}`")
    elif second == "FP_CONTRACT" and rest not in (["ON"], ["OFF"], ["DEFAULT"]):
        right = _nearest(rest[0], ("ON", "OFF", "DEFAULT"), 0.9) if len(rest) == 1 else None
        help = "write `ON`, `OFF` or `DEFAULT`"
        yield misspelt(rest[0], right) if right else ignored("the setting is not valid", help)
    elif second == "EXTENSION":
        if len(rest) != 3 or rest[1] != ":":
            why = "the `:` is missing" if ":" not in rest else "its form is wrong"
            if rest[1:2] == [":"] and len(rest) > 3:
                why = f"`{rest[3]}` follows its end"
            fix = None
            if rest[1:] in (["enable"], ["disable"]):
                fix = _respell(position, rest[1], f": {rest[1]}", ctx)
            yield ignored(why, f"the form is `{_FORM}`", fix)
        elif rest[2] not in ("enable", "disable", "begin", "end"):
            right = _nearest(rest[2], ("enable", "disable"), 0.7)
            yield misspelt(rest[2], right or "enable")
        elif rest[0] == "all" and rest[2] == "enable":
            yield ignored("`all` can only be disabled", "enable each extension by its name")
