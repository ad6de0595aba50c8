"""Pointer conversions that C forbids or that lose something, though compilers let them pass."""

from collections.abc import Iterator

from clcheck.analysis.usage import pointer_conversions
from clcheck.checks.registry import Context, rule
from clcheck.semantics import types as t
from clcheck.semantics.constants import is_null
from clcheck.semantics.conversions import compatible, encloses
from clcheck.semantics.tree import Call, Cast, Definition, Function, Global
from clcheck.syntax.problems import Problem


def _conversions(definition: Definition) -> Iterator[tuple[Cast, t.Pointer, t.Pointer]]:
    """The implicit ones between pointers, but for those that the front end has refused."""
    for cast, given, wanted in pointer_conversions(definition):
        if cast.implicit and encloses(wanted.space, given.space) and not is_null(cast.operand):
            yield cast, given, wanted


def _holds_the_same(given: t.Type, wanted: t.Type) -> bool:
    if t.VOID in (given, wanted) or compatible(given, wanted):
        return True
    if isinstance(given, t.Pointer) and isinstance(wanted, t.Pointer):
        return _holds_the_same(given.target, wanted.target)
    if isinstance(given, t.Scalar) and isinstance(wanted, t.Scalar):
        return given.is_integer and wanted.is_integer and given.size == wanted.size
    return False


@rule("incompatible-pointer", Function, Global)
def incompatible_pointer(definition: Definition, ctx: Context) -> Iterator[Problem]:
    for cast, given, wanted in _conversions(definition):
        if not _holds_the_same(given.target, wanted.target):
            help = "give both the same type, or cast if the bytes are meant to be reinterpreted"
            if t.innermost(given.target) is wanted.target:
                help = "take the address of the array's first element, not of the array"
            message = f"a pointer to `{given.target}` is used as a pointer to `{wanted.target}`"
            yield Problem(cast, message, help)


@rule("dropped-qualifier", Function, Global)
def dropped_qualifier(definition: Definition, ctx: Context) -> Iterator[Problem]:
    for cast, given, wanted in _conversions(definition):
        lost = given.place & ~wanted.place
        # Nothing can write to constant memory, whatever its pointers say.
        if lost & (t.CONST | t.VOLATILE) and given.space != t.CONSTANT:
            word = "const" if lost & t.CONST else "volatile"
            call = ctx.parent(cast)
            yield Problem(
                cast,
                f"`{ctx.stream.text(cast)}` points to {word} data, but is used as a `{wanted}`",
                f"add `{word}` to the pointer that receives it, or drop it from this one",
                cause=(call.name, call.arguments.index(cast)) if type(call) is Call else None,
            )


@rule("truncated-pointer", Function)
def truncated_pointer(function: Function, ctx: Context) -> Iterator[Problem]:
    # Only the cast back to a pointer is reported, since `(uint)p & 15` is a valid test of
    # alignment.
    for cast in [it for it in function.find(Cast) if type(it.type) is t.Pointer]:
        number = cast.operand.type
        narrow = number.is_integer and number.size < 8 and not t.is_address_sized(number)
        if narrow and cast.operand.value is None and ctx.dialect.address_bits == 64:
            yield Problem(
                cast,
                f"a `{number}` is made a pointer, but cannot hold a 64-bit address",
                "keep the address in a `uintptr_t`, or do the arithmetic on a `char` pointer",
            )
