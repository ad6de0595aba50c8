"""`printf` formats, which are not quite those of C."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from clcheck.checks.registry import Context, rule
from clcheck.findings import Edit, Fix
from clcheck.semantics import types as t
from clcheck.semantics.tree import Call, Conditional, Expr, String, Unknown, as_written
from clcheck.syntax.problems import Problem

_CONVERSION = (
    r"%(?P<layout>[-+ #0]*(?:\*|\d*)(?:\.(?:\*|\d*))?)"
    r"(?P<vector>v\d*)?(?P<size>hh|hl|h|ll|l|[jztL])?(?P<letter>.?)"
)
_INTEGER, _FLOAT = set("diouxX"), set("aAeEfFgG")
_VECTOR_SIZES = {1: "hh", 2: "h", 4: "hl", 8: "l"}
_MOST_FAULTS = 20  # of one call; the fix of each holds the whole format


class _Fault(NamedTuple):
    message: str
    help: str = ""
    better: str = ""  # the conversion to write instead


@rule("printf-format", "printf")
def printf_format(call: Call, ctx: Context) -> Iterator[Problem]:
    return _check(call, ctx, vectors=False)


@rule("printf-vector-format", "printf")
def printf_vector_format(call: Call, ctx: Context) -> Iterator[Problem]:
    return _check(call, ctx, vectors=True)


def _check(call: Call, ctx: Context, *, vectors: bool) -> Iterator[Problem]:
    """The faults of the conversions that involve a vector, or else all the others."""
    if not call.arguments:
        return
    format, *arguments = map(as_written, call.arguments)
    if not isinstance(format, String):
        if not vectors and not _is_unknown(format):
            message = "the format is no string literal, which some drivers refuse"
            yield Problem(format, message, "write the format in the call, or give it as a macro")
        return

    remaining, faults = arguments[::-1], 0
    for number, conversion in enumerate(re.finditer(_CONVERSION, format.text.partition("\0")[0])):
        if conversion[0] == "%%":
            continue
        del remaining[max(len(remaining) - conversion["layout"].count("*"), 0) :]
        argument = remaining.pop() if remaining else None
        is_vector = bool(conversion["vector"]) or isinstance(argument and argument.type, t.Vector)
        fault = _form_fault(conversion) or _argument_fault(conversion, argument, ctx)
        if fault and is_vector == vectors and (faults := faults + 1) <= _MOST_FAULTS:
            notes = [(argument, f"this is `{argument.type}`")] if argument else []
            fix = _rewrite(format, number, conversion[0], fault.better, ctx)
            help = fault.help or (fault.better and f"write `{fault.better}`")
            yield Problem(format, fault.message, help, notes, fix)
        if argument is None or conversion["letter"] not in {*_INTEGER, *_FLOAT, *"csp"}:
            return  # the rest would be matched with the wrong arguments
    if remaining and not vectors and not any(map(_is_unknown, remaining)):
        message = "the format has no conversion for this argument"
        yield Problem(remaining[-1], message, "add a conversion, or remove the argument")


def _is_unknown(expr: Expr) -> bool:
    return isinstance(expr, Unknown) or expr.type.is_unknown


def _form_fault(conversion: re.Match[str]) -> _Fault | None:
    text, (layout, vector, size, letter) = conversion[0].strip(), conversion.groups("")
    if letter not in {*_INTEGER, *_FLOAT, *"csp"}:
        help = "write `%%` for a percent sign; a vector's conversion reads like `%.2v4hlf`"
        return _Fault(f"`{text}` is no conversion of OpenCL C", help)
    if "*" in layout:
        return _Fault(f"OpenCL C has no `*` as in `{text}`", "write the number in the format")
    if vector and (vector[1:] not in map(str, t.VECTOR_LENGTHS) or letter in "csp"):
        return _Fault(f"`{text}` is no vector conversion", "give 2, 3, 4, 8 or 16 numbers")
    if size and letter in "csp":
        return _Fault(f"`{text}` takes no length modifier", better=f"%{layout}{letter}")
    return None


def _argument_fault(
    conversion: re.Match[str], argument: Expr | None, ctx: Context
) -> _Fault | None:
    text, (layout, vector, size, letter) = conversion[0], conversion.groups("")
    if argument is None:
        return _Fault(f"`{text}` has no argument", "pass one, or write `%%` for a percent sign")
    if _is_unknown(argument):
        return None
    version, address_size = ctx.dialect.version, ctx.dialect.address_bits // 8
    type, scalar = argument.type, argument.type.scalar
    if letter == "s" and isinstance(type, t.Pointer | t.Array):
        if _is_literal(argument):
            return None
        return _Fault("`%s` can print only a string literal", "print each character with `%c`")
    if scalar is None:
        fits = letter == "p" and isinstance(type, t.Pointer | t.Array)
        return None if fits else _Fault(f"`{text}` cannot print `{type}`", "`%p` prints a pointer")

    right_kind = letter in (_FLOAT if scalar.is_float else _INTEGER)
    right_letter = letter if right_kind else "f" if scalar.is_float else "ud"[scalar.signed]
    if isinstance(type, t.Vector):
        right_size = f"v{type.length}{_VECTOR_SIZES[scalar.size]}"
        fits = right_kind and vector + size == right_size
    else:
        right_size = "l" * (scalar.is_integer and scalar.size == 8)
        allowed = ("", "l") if scalar.is_float else ("l",) if right_size else ("", "h", "hh")
        right_kind |= letter == "c" and scalar.is_integer
        is_address = size in ("z", "t") and scalar.is_integer and scalar.size == address_size
        fits = right_kind and not vector and (size in allowed or (is_address and version >= 310))
    if fits:
        return None
    better = f"%{layout}{right_size}{right_letter}"
    if size in ("z", "t") and version < 310:
        return _Fault(f"the length modifier `{size}` of `{text}` needs OpenCL C 3.1", better=better)
    if size in ("ll", "j", "L"):
        return _Fault(f"OpenCL C has no length modifier `{size}`, as in `{text}`", better=better)
    if vector and not size and isinstance(type, t.Vector):
        return _Fault(f"`{text}` lacks the length modifier that a vector needs", better=better)
    return _Fault(f"`{text}` does not match its `{type}` argument", better=better)


def _is_literal(expr: Expr) -> bool:
    expr = as_written(expr)
    if isinstance(expr, Conditional):
        return _is_literal(expr.then) and _is_literal(expr.otherwise)
    return isinstance(expr, String)


def _rewrite(format: String, number: int, old: str, new: str, ctx: Context) -> Fix | None:
    written = ctx.stream.written(format) or ""
    found = list(re.finditer(_CONVERSION, written))[number : number + 1]
    if not new or not found or found[0][0] != old:
        return None
    rest = written[found[0].end() :]
    if new[-2] == "l":  # `%ul` is `%lu` with its letters swapped
        rest = re.sub(r"^ll?\b", "", rest)
    mended = written[: found[0].start()] + new + rest
    return Fix(f"write `{new}`", (Edit(ctx.stream.span(format), mended),), safe=False)
