"""What a stored result must look like, so that the formats can trust what they are given.

The schema is derived from the records' own annotations, and msgspec holds a file to it.
"""

from functools import cache, reduce
from operator import or_
from types import GenericAlias, UnionType
from typing import Annotated, Any, Literal, get_args, get_origin

from msgspec import NODEFAULT, Meta, Struct, ValidationError, convert, defstruct

from clcheck.findings import SEVERITIES, Finding
from clcheck.records import has_spread_span, is_record
from clcheck.result import (
    BUILD_STATUSES,
    KERNEL_VERDICTS,
    LAUNCH_VERDICTS,
    Build,
    CheckedLaunch,
    Kernel,
)

# Fields that hold one of a few words
_WORDS: dict[tuple[type, str], Any] = {
    (Finding, "severity"): Literal[SEVERITIES],
    (Build, "status"): Literal[BUILD_STATUSES],
    (Kernel, "verdict"): Literal[KERNEL_VERDICTS] | None,
    (CheckedLaunch, "verdict"): Literal[LAUNCH_VERDICTS],
}


class _Problem(Struct):
    title: str
    evidence: list[str]
    remedy: str
    certain: bool


class _Doctor(Struct):
    problems: tuple[_Problem, ...] = ()
    notes: tuple[_Problem, ...] = ()


class _Source(Struct):
    path: str
    digest: str
    lines: dict[Annotated[str, Meta(pattern="^[0-9]{1,18}$")], str]


class _Shard(Struct):
    number: Annotated[int, Meta(ge=1)]
    of: Annotated[int, Meta(ge=1)]


class _Document(Struct):
    shards: tuple[_Shard, ...] = ()
    sources: tuple[_Source, ...] = ()
    doctor: _Doctor | None = None
    failure: str | None = None
    fixed: int = 0
    baselined: int = 0


def complaint(data: dict[str, Any], lists: dict[str, Any]) -> str | None:
    """What is wrong with a document, and where. `lists` gives the record under each key."""
    fields = [(key, _schema(GenericAlias(tuple, (kind, ...))), ()) for key, kind in lists.items()]
    try:
        convert(data, defstruct("Document", fields, bases=(_Document,)))
    except ValidationError as error:
        return str(error)
    return None


@cache
def _schema(kind: Any) -> Any:
    """The same type with a struct for each named tuple, which msgspec would read from an array."""
    if is_record(kind):
        types, defaults = dict(kind.__annotations__), kind._field_defaults
        if has_spread_span(kind):
            types |= types.pop("span").__annotations__
        fields: list[Any] = [
            (name, _WORDS.get((kind, name)) or _schema(inner), defaults.get(name, NODEFAULT))
            for name, inner in types.items()
            if name != "kind"
        ]
        tag = defaults.get("kind")
        return defstruct(kind.__name__, fields, kw_only=True, tag=tag, tag_field=tag and "kind")
    origin, arguments = get_origin(kind), tuple(map(_schema, get_args(kind)))
    if origin is UnionType:
        return reduce(or_, arguments)
    return origin[arguments] if origin else kind
