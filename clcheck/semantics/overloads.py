"""Choosing among overloads, as clang does in C.

Each argument's conversion gets a rank. The chosen overload is no worse than any other on each
argument, and better on at least one.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from clcheck.semantics import builtin_table as table
from clcheck.semantics import types as t

EXACT, QUALIFIED, PROMOTED, CONVERTED, TO_BOOL, SPLAT, FROM_VOID, WRONG_POINTER = range(8)


class Mismatch(NamedTuple):
    rule: str
    message: str
    help: str


def best(
    candidates: Sequence[t.Signature], arguments: tuple[t.Type, ...], null: tuple[int, ...]
) -> list[t.Signature]:
    """The overloads that no other beats: none if none fits, several if the call is ambiguous."""
    viable = []
    for candidate in candidates:
        if takes(candidate, len(arguments)):
            ranks = []
            for index, parameter in enumerate(candidate.parameters):
                cost = rank(arguments[index], parameter, index in null)
                if cost is None:
                    break
                ranks.append(cost)
            else:
                ranks += [WRONG_POINTER + 1] * (len(arguments) - len(ranks))  # through `...`
                if not any(ranks):
                    return [candidate]
                viable.append((ranks, candidate))
    viable.sort(key=lambda pair: sum(pair[0]))
    unbeaten: list[tuple[list[int], t.Signature]] = []
    for pair in viable:
        if not any(_beats(other, pair) for other in unbeaten):
            unbeaten = [other for other in unbeaten if not _beats(pair, other)] + [pair]
    return [candidate for _, candidate in unbeaten]


def possible(candidates: Sequence[t.Signature], arguments: tuple[t.Type, ...]) -> list[t.Signature]:
    """The overloads that fit, for some choice of the arguments' unknown types."""
    return [
        candidate
        for candidate in candidates
        if takes(candidate, len(arguments))
        and all(
            given.is_unknown or rank(given, wanted, given.is_integer) not in (None, WRONG_POINTER)
            for given, wanted in zip(arguments, candidate.parameters, strict=False)
        )
    ]


def takes(candidate: t.Signature, count: int) -> bool:
    wanted = len(candidate.parameters)
    return count == wanted or (candidate.variadic and count > wanted)


def _beats(first: tuple[list[int], t.Signature], second: tuple[list[int], t.Signature]) -> bool:
    # An overload that needs a pointer of the wrong type loses, whatever the other arguments say.
    pairs = zip(first[0], second[0], strict=True)
    wrong = {mine == WRONG_POINTER for mine, theirs in pairs if WRONG_POINTER in {mine} ^ {theirs}}
    if wrong:
        return wrong == {False}
    better = False
    for index, (mine, theirs) in enumerate(zip(first[0], second[0], strict=True)):
        if mine == theirs and mine in (QUALIFIED, CONVERTED):
            mine, theirs = _by_qualifiers(first[1].parameters[index], second[1].parameters[index])
        if mine > theirs:
            return False
        better |= mine < theirs
    return better


def _by_qualifiers(first: t.Type, second: t.Type) -> tuple[bool, bool]:
    """Of two pointers to one type, whether each has all the qualifiers of the other."""
    if not isinstance(first, t.Pointer) or not isinstance(second, t.Pointer):
        return False, False
    alike = first.target.plain is second.target.plain
    return alike and _includes(first, second), alike and _includes(second, first)


def _includes(wide: t.Pointer, narrow: t.Pointer) -> bool:
    return _reaches(narrow.space, wide.space) and not narrow.place & ~wide.place & ~t.SPACES


def _reaches(space: int, wanted: int) -> bool:
    return bool(space & wanted) or (wanted == t.GENERIC and space != t.CONSTANT)


@cache
def rank(argument: t.Type, parameter: t.Type, null: bool) -> int | None:
    """How well an argument suits a parameter: lower is better, and None is not at all."""
    if argument is parameter or parameter.is_unknown:
        return EXACT
    if isinstance(parameter, t.Scalar):
        if isinstance(argument, t.Scalar):
            return _scalar_rank(argument, parameter)
        return TO_BOOL if parameter is t.BOOL and isinstance(argument, t.Pointer) else None
    if isinstance(parameter, t.Vector):
        return SPLAT if argument.is_arithmetic else None
    if isinstance(parameter, t.Pointer):
        cost = _pointer_rank(argument, parameter) if isinstance(argument, t.Pointer) else None
        return CONVERTED if null and cost not in (EXACT, QUALIFIED) else cost
    if parameter is t.SAMPLER:
        return CONVERTED if argument.is_integer else None
    if parameter is t.EVENT or parameter is t.QUEUE:
        return EXACT if null and argument.is_integer else None
    return EXACT if _is_of_kind(argument, parameter) else None


def _scalar_rank(argument: t.Scalar, parameter: t.Scalar) -> int:
    if isinstance(parameter, t.Enum):
        return CONVERTED
    source, wanted = argument.plain, parameter.plain
    if source is wanted:
        return PROMOTED if isinstance(argument, t.Enum) else EXACT
    if wanted is t.INT and source.is_integer and source.rank < t.INT.rank:
        return PROMOTED
    return PROMOTED if source is t.FLOAT and wanted is t.DOUBLE else CONVERTED


def _pointer_rank(argument: t.Pointer, parameter: t.Pointer) -> int | None:
    if not _reaches(argument.space, parameter.space):
        return None
    if not _includes(parameter, argument):
        return WRONG_POINTER
    source, wanted = argument.target.plain, parameter.target.plain
    if source is wanted or t.any_unknown(source, wanted):
        return EXACT if argument.place == parameter.place else QUALIFIED
    if wanted is t.VOID:
        return CONVERTED
    return FROM_VOID if source is t.VOID else WRONG_POINTER


def _is_of_kind(argument: t.Type, kind: t.Type) -> bool:
    if isinstance(argument, t.Pipe):
        own = table.READ_PIPE if argument.access == "read_only" else table.WRITE_PIPE
        return kind in (table.PIPE, own)
    if isinstance(argument, t.BlockPointer):
        return kind is table.BLOCK or argument.signature.plain is getattr(kind, "signature", None)
    if kind is table.POINTER:
        return isinstance(argument, t.Pointer)
    return kind is table.ANY and argument is not t.VOID


def explain(
    name: str,
    candidates: Sequence[t.Signature],
    tied: Sequence[t.Signature],
    arguments: tuple[t.Type, ...],
    null: tuple[int, ...],
) -> Mismatch:
    """Say why a call has no one best overload."""
    given = ", ".join(map(str, arguments))
    if tied:
        tied = sorted(tied, key=lambda it: -sum(map(_same, it.parameters, arguments)))
        message = f"the call `{name}({given})` is ambiguous"
        shown = " and ".join(_spell(name, candidate) for candidate in tied[:2])
        help = f"{shown} fit equally well; cast the arguments to the types of the one you mean"
        return Mismatch("ambiguous-overload", message, help)

    counted = [candidate for candidate in candidates if takes(candidate, len(arguments))]
    if not counted:
        counts = sorted({len(candidate.parameters) for candidate in candidates})
        least = "at least " * any(candidate.variadic for candidate in candidates)
        wanted = f"{least}{' or '.join(map(str, counts))} argument{'s' * (counts != [1])}"
        message = f"`{name}` takes {wanted}, not {len(arguments)}"
        return Mismatch("no-matching-overload", message, "")

    def costs(candidate: t.Signature) -> list[int]:
        pairs = enumerate(zip(arguments, candidate.parameters, strict=False))
        ranks = [
            (rank(given, wanted, index in null), given, wanted) for index, (given, wanted) in pairs
        ]
        return [100 + _distance(*pair) if cost is None else cost for cost, *pair in ranks]

    nearest = min(counted, key=lambda candidate: sum(costs(candidate)))
    index = next(index for index, cost in enumerate(costs(nearest)) if cost >= 100)
    wrong, right = arguments[index], nearest.parameters[index]
    help = f"the nearest is {_spell(name, nearest)}, whose argument {index + 1} is `{right}`"
    if isinstance(wrong, t.Vector) and isinstance(right, t.Vector) and wrong.length == right.length:
        help += f"; convert it with `convert_{right}`"
    return Mismatch("no-matching-overload", f"no form of `{name}` takes `({given})`", help)


def _same(first: t.Type, second: t.Type) -> bool:
    return first.plain is second.plain


def _distance(given: t.Type, wanted: t.Type) -> int:
    """How unlike two types are that do not convert, to pick the overload to suggest."""
    traits = ("__class__", "length", "element", "target", "name")
    return sum(getattr(given, trait, None) != getattr(wanted, trait, None) for trait in traits)


def _spell(name: str, candidate: t.Signature) -> str:
    return f"`{name}({', '.join(map(str, candidate.parameters))})`"
