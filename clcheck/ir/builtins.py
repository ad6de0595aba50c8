"""The one table of what built-in functions do, other than compute a result."""

import re
from enum import Enum, auto
from functools import cache

from clcheck.semantics import types as t
from clcheck.semantics.tree import Call, Expr


class Effect(Enum):
    NONE = auto()  # a function of its arguments' values
    WORK_ITEM = auto()  # it tells an id or a size
    VECTOR_LOAD = auto()
    VECTOR_STORE = auto()
    SECOND_RESULT = auto()  # it stores one through its last argument
    IMAGE_READ = auto()
    IMAGE_WRITE = auto()
    ATOMIC = auto()
    COPY = auto()
    WAIT = auto()
    FENCE = auto()
    BARRIER = auto()
    SPLIT_BARRIER = auto()  # either half of Intel's
    SUB_GROUP_BARRIER = auto()
    COLLECTIVE = auto()  # of a work-group
    SUB_GROUP = auto()  # a collective function or a shuffle
    BLOCK_LOAD = auto()  # by a sub-group, from a buffer
    BLOCK_STORE = auto()
    UNKNOWN = auto()  # it may do anything to what its arguments lead to


_BY_NAME = {
    Effect.NONE: r"printf|\w*prefetch\w*|get_fence|get_image_\w+|__builtin_expect|to_\w+",
    Effect.WORK_ITEM: r"get_(work_dim|\w*(local|global|group)\w*)",
    Effect.VECTOR_LOAD: r"vload\w*",
    Effect.VECTOR_STORE: r"vstore\w*",
    Effect.SECOND_RESULT: r"fract|frexp|lgamma_r|modf|remquo|sincos",
    Effect.IMAGE_READ: r"read_image\w+",
    Effect.IMAGE_WRITE: r"write_image\w+",
    Effect.FENCE: r"(read_|write_)?mem_fence|atomic_work_item_fence",
    Effect.ATOMIC: r"(atomic|atom|__atomic|__sync)_\w+",
    Effect.COPY: r"async_work_group(_strided)?_copy",
    Effect.WAIT: r"wait_group_events",
    Effect.BARRIER: r"(work_group_)?barrier",
    Effect.SPLIT_BARRIER: r"intel_work_group_barrier_(arrive|wait)",
    Effect.SUB_GROUP_BARRIER: r"sub_group_barrier",
    Effect.COLLECTIVE: r"work_group_(all|any|broadcast|reduce|scan)\w*",
}
SYNCHRONIZING = frozenset(
    (
        *(Effect.COPY, Effect.WAIT, Effect.FENCE, Effect.BARRIER),
        *(Effect.SUB_GROUP_BARRIER, Effect.COLLECTIVE, Effect.SUB_GROUP),
        *(Effect.SPLIT_BARRIER, Effect.BLOCK_LOAD, Effect.BLOCK_STORE),
    )
)
_WRITTEN = {  # the position of the argument that is written through
    Effect.VECTOR_STORE: -1,
    Effect.SECOND_RESULT: -1,
    Effect.IMAGE_WRITE: 0,
    Effect.ATOMIC: 0,
    Effect.COPY: 0,
    Effect.BLOCK_STORE: 0,
}
PREDICATES = {  # those that give -1 in a true lane, with the operator of each that has one
    **dict.fromkeys(("islessgreater", "isfinite", "isinf", "isnan", "isnormal", "signbit")),
    **dict.fromkeys(("isordered", "isunordered")),
    "isequal": "==",
    "isnotequal": "!=",
    "isless": "<",
    "islessequal": "<=",
    "isgreater": ">",
    "isgreaterequal": ">=",
}


@cache
def _by_name(name: str) -> Effect | None:
    return next((effect for effect, names in _BY_NAME.items() if re.fullmatch(names, name)), None)


def effect_of(call: Call) -> Effect:
    if effect := _by_name(call.name):
        return effect
    if call.name.startswith("intel_sub_group_block_") and call.arguments:
        if isinstance(call.arguments[0].type, t.Pointer):
            return Effect.BLOCK_STORE if call.type is t.VOID else Effect.BLOCK_LOAD
    if not call.arguments or call.type is t.VOID:
        return Effect.UNKNOWN
    for argument in call.arguments:
        type = argument.type
        if not (isinstance(type, t.Scalar | t.Vector) or type.is_unknown or type is t.SAMPLER):
            return Effect.UNKNOWN
    return Effect.SUB_GROUP if "sub_group" in call.name else Effect.NONE


def written_arguments(call: Call) -> list[Expr]:
    """The pointers and images that a built-in function may write through."""
    effect = effect_of(call)
    if effect is Effect.UNKNOWN:
        return [
            argument
            for argument in call.arguments
            if isinstance(argument.type, t.Image)
            or (isinstance(argument.type, t.Pointer) and not argument.type.place & t.CONST)
        ]
    if effect not in _WRITTEN or not call.arguments:
        return []
    expected = call.arguments[1:2] if "compare_exchange" in call.name else []
    return [call.arguments[_WRITTEN[effect]], *expected]


@cache
def vector_shape(name: str) -> tuple[int, int]:
    """How many elements a `vload` or `vstore` moves, and how many each step of its offset is."""
    match = re.match(r"v(?:load|store)(a?)(?:_half)?(\d*)", name)
    count = int(match[2] or 1) if match else 1
    return count, 4 if match and match[1] and count == 3 else count
