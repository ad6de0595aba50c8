"""Code that needs more of a device than the target promises."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from clcheck.analysis.capabilities import CapabilityUse, uses_of
from clcheck.analysis.in_use import definitions_in_use
from clcheck.analysis.switches import conditions, is_switched
from clcheck.checks.grouping import first_and_rest
from clcheck.checks.registry import Context, rule
from clcheck.findings import Span
from clcheck.project import extensions
from clcheck.project.dialect import std_name
from clcheck.project.extensions import FP16, FP64
from clcheck.project.targets import Target, required
from clcheck.semantics import builtin_table
from clcheck.semantics import types as t
from clcheck.semantics.tree import Call, Definition, Specifiers, Typedef
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Located, Problem
from clcheck.syntax.source import SourceFile

# Other macros by which programs test for a capability.
_ALSO_TESTED_AS = {
    FP64: {"cl_amd_fp64", "cl_APPLE_fp64_basic_ops"},
    extensions.IMAGES: {"__IMAGE_SUPPORT__"},
    extensions.INT64: {"cles_khr_int64", "__EMBEDDED_PROFILE__"},
    "__opencl_c_subgroups": {"cl_khr_subgroups"},
    "cl_ext_float_atomics": {
        f"__opencl_c_ext_fp{bits}_{space}_atomic_{operation}"
        for bits in (16, 32, 64)
        for space in ("global", "local")
        for operation in ("add", "min_max", "load_store")
    },
    "cl_khr_integer_dot_product": {
        "__opencl_c_integer_dot_product_input_4x8bit",
        "__opencl_c_integer_dot_product_input_4x8bit_packed",
    },
}


class _Found(NamedTuple):
    use: CapabilityUse
    definition: Definition


def in_use(ctx: Context) -> list[Definition]:
    return definitions_in_use(ctx.unit)


@cache
def _unpromised(target: Target, version: int, requires: tuple[str, ...]) -> frozenset[str]:
    return frozenset(extensions.known().keys() - target.guarantees(version) - required(requires))


def _uses(ctx: Context) -> dict[str, list[_Found]]:
    """By capability, the uses of what may be missing, and of what has to be enabled."""
    wanted = _unpromised(ctx.target, ctx.dialect.version, ctx.program.requires) | {FP16, FP64}
    found: dict[str, list[_Found]] = {}
    for definition in ctx.shared(in_use):
        for use in () if definition.broken else uses_of(definition, ctx.dialect, wanted):
            found.setdefault(use.capability, []).append(_Found(use, definition))
    return found


def _not_enabled(capability: str, ctx: Context) -> list[_Found]:
    """The uses of a type that come before the pragma which it needs."""
    if capability != FP16 and (capability != FP64 or ctx.dialect.version >= 120):
        return []
    pragmas = {capability, *_ALSO_TESTED_AS.get(capability, ())}
    return [
        found
        for found in ctx.shared(_uses).get(capability, ())
        if not pragmas & found.definition.extensions and not _is_typedef(found.use.chain[0])
    ]


def _is_typedef(place: Located) -> bool:
    return isinstance(place, Specifiers) and "typedef" in place.words


@rule("extension-not-enabled", Unit)
def extension_not_enabled(unit: Unit, ctx: Context) -> Iterator[Problem]:
    for capability in (FP16, FP64):
        if found := _not_enabled(capability, ctx):
            first, notes = first_and_rest([it.use.chain[0] for it in found], ctx)
            what = next(it.use.what for it in found if it.use.chain[0] is first)
            help = f"put `#pragma OPENCL EXTENSION {capability} : enable` before this"
            if capability == FP16:
                help += ", or compute in float and store with `vload_half` and `vstore_half`"
            yield Problem(first, f"{what} is used, but `{capability}` is not enabled", help, notes)


@rule("unchecked-feature", Unit)
def unchecked_feature(unit: Unit, ctx: Context) -> Iterator[Problem]:
    unpromised = _unpromised(ctx.target, ctx.dialect.version, ctx.program.requires)
    for capability, all_found in ctx.shared(_uses).items():
        names = capability.split("|")
        if names[0] not in unpromised or _not_enabled(capability, ctx):
            continue
        macros = set(extensions.with_synonyms(names))
        macros.update(*(_ALSO_TESTED_AS.get(name, ()) for name in names))
        found = [it for it in all_found if not _is_checked(it.use, macros, ctx)]
        if not found or _is_declared(macros, found, ctx):
            continue
        use = min((it.use for it in found), key=lambda use: ctx.stream.order(use.chain[0].start))
        _, notes = first_and_rest([it.use.chain[0] for it in found], ctx, "also needed here")
        cause = use.chain[-1]
        if cause is not use.chain[0]:
            notes.insert(0, (use.chain[0], "used here"))
        name = _as_tested(names[0], ctx)
        devices = "device" if ctx.target.name == "portable" else f"`{ctx.target.name}` device"
        optional = any(map(ctx.dialect.has, names))
        which = f"not every {devices} has" if optional else f"`{ctx.target.name}` lacks"
        yield Problem(
            cause,
            f"{use.what} needs `{name}`, which {which}",
            f'test for it with `#ifdef {name}`, or add "{name}" to `requires` in the configuration',
            notes,
        )


@rule("unchecked-feature", Unit)
def feature_in_fallback(unit: Unit, ctx: Context) -> Iterator[Problem]:
    unpromised = _unpromised(ctx.target, ctx.dialect.version, ctx.program.requires)
    tested = unpromised & ctx.stream.tested
    skipped = [name for name in tested if name in ctx.stream.macros]
    if not skipped:
        return
    from clcheck.analysis.fallbacks import fallbacks

    files = [file for file in ctx.stream.files.values() if any(map(file.mentions, skipped))]
    for chunk, absent, present in (it for f in files for it in fallbacks(ctx.stream, f, tested)):
        missing = unpromised - extensions.with_synonyms(present)
        tokens = chunk.tokens() if absent.issubset(skipped) else []
        for at, (name, following) in enumerate(pairwise(tokens)):
            if following != "(" or name in ctx.stream.macros or name in unit.names:
                continue
            need = _always_needs(name, missing)
            if need and not _has_fallback(_stand_in(name), absent, ctx):
                yield Problem(
                    chunk.file.span(*chunk.offsets(at)),
                    f"`{name}` needs `{need}`, but this branch is for devices without "
                    f"`{min(absent)}`",
                    f"call it only inside `#ifdef {need}`",
                )
                break


def _always_needs(function: str, missing: frozenset[str]) -> str | None:
    """One of these capabilities, if each overload of a built-in needs one."""
    needs = []
    for entry in builtin_table.entries(function):
        choices = (word.split("|") for word in entry.condition.split())
        needs.append(next((names[0] for names in choices if missing.issuperset(names)), None))
    return needs[0] if needs and all(needs) else None


def _stand_in(function: str) -> str:
    """A pattern for a function or a macro of this name."""
    return rf"\b(?!return\b|else\b)\w+[ \t]+{function}\b"


def _is_declared(macros: set[str], found: list[_Found], ctx: Context) -> bool:
    """Whether a pragma says that the program is not meant for devices without an extension."""
    feature = ctx.dialect.version >= 300 and any(it.startswith("__opencl_c_") for it in macros)
    enabled = any(macros & it.definition.extensions for it in found)
    return enabled and not feature and ctx.target.name == "portable"


def _as_tested(name: str, ctx: Context) -> str:
    """The macro by which this version tests for a capability."""
    if ctx.dialect.version < 300:
        older = {extensions.IMAGES: "__IMAGE_SUPPORT__", extensions.INT64: "cles_khr_int64"}
        return older.get(name, name)
    return name


def _is_checked(use: CapabilityUse, macros: set[str], ctx: Context) -> bool:
    node = use.chain[0]
    positions = {position for place in use.chain for position in _spelling(place, ctx)}
    if macros & ctx.stream.tested:
        # The program tests for the capability, so a macro may expand differently without it. Only a
        # call or a type that is written out, outside the test, is certainly unguarded.
        if isinstance(node, Call) and use.what == f"`{node.name}`":
            stand_in = _stand_in(node.name)
        elif isinstance(node, Specifiers) and not any(map(ctx.stream.macro, positions)):
            word = re.escape(ctx.stream.token(node.end))
            stand_in = rf"#\s*define\s+{word}\b|typedef[^;]*\b{word}\s*;"
        else:
            return True
        if any(macros & conditions(ctx.stream, position) for position in positions):
            return True
        if _has_fallback(stand_in, macros, ctx):
            return True
    return any(is_switched(ctx.stream, position) for position in positions)


def _spelling(place: Located, ctx: Context) -> set[int]:
    """The tokens by which a macro could switch this off, or change the type that it spells."""
    if isinstance(place, t.Field):
        # A member does not keep the typedef that spells its type.
        symbol = ctx.unit.names.get(ctx.stream.token(place.type_end))
        positions = {place.start, place.type_end}
        while isinstance(symbol, Typedef) and symbol.specifiers:
            positions.add(symbol.specifiers.end)
            symbol = symbol.specifiers.typedef
    else:
        words = getattr(place, "specifiers", place)
        positions = {place.start}
        if isinstance(words, Specifiers):
            positions.update(range(max(words.start, words.end - 3), words.end + 1))
    return positions


def _has_fallback(stand_in: str, macros: set[str], ctx: Context) -> bool:
    """Whether a file that tests for a capability may stop the build, or define a stand-in."""
    tests = frozenset(macros)
    return any(_offers(file, stand_in, tests) for file in ctx.stream.files.values())


@lru_cache(maxsize=1024)
def _offers(file: SourceFile, stand_in: str, tests: frozenset[str]) -> bool:
    return any(map(file.mentions, tests)) and bool(re.search(rf"#\s*error|{stand_in}", file.clean))


@rule("unsupported-target", Unit)
def unsupported_target(unit: Unit, ctx: Context) -> Iterator[Problem]:
    target, std = ctx.target, std_name(ctx.dialect.version)
    where = Span(ctx.stream.path)
    if ctx.program.options.std and std not in target.languages:
        message = f"`{target.name}` cannot build {std}; it has {', '.join(target.languages)}"
        yield Problem(where, message, "choose another `--std` for this target")
    available = target.guarantees(ctx.dialect.version) | extensions.with_synonyms(target.optional)
    for name in () if target.is_minimum else ctx.program.requires:
        if extensions.full_name(name) not in available:
            message = f"`{target.name}` lacks `{name}`, which the project requires"
            help = "the program was checked as if the target had it, but it will not build there"
            yield Problem(where, message, help, severity="note")
