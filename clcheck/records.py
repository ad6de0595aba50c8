"""Named tuples to and from JSON objects, for the cache and for stored results.

A field's name is its key. A `span` that is always there is spread over the object itself, so a
finding has a `path` and a `line`. Records that share a field are told apart by their `kind`.
"""

from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

Record = TypeVar("Record")


def is_record(kind: Any) -> bool:
    return hasattr(kind, "_fields")


@cache
def has_spread_span(kind: Any) -> bool:
    return is_record(kind.__annotations__.get("span"))


def to_json(value: Any) -> Any:
    """A record, or a list or tuple of them, as `json.dumps` takes it."""
    if not is_record(value):
        return [to_json(item) if isinstance(item, tuple) else item for item in value]
    data = {}
    for name, item in zip(value._fields, value, strict=True):
        if not isinstance(item, tuple):
            data[name] = item
        elif name == "span" and has_spread_span(value.__class__):
            data.update(to_json(item))
        else:
            data[name] = to_json(item)
    return data


def from_json(kind: type[Record], data: dict[str, Any]) -> Record:
    """Keys of later releases are passed over, and absent ones take their defaults."""
    record: Record = _reader(cast(Any, kind))(data)
    return record


@cache
def _reader(kind: Any) -> Callable[[Any], Any]:
    if is_record(kind):
        readers = {name: _reader(inner) for name, inner in kind.__annotations__.items()}
        spread = readers.pop("span") if has_spread_span(kind) else None

        def read(data: dict[str, Any]) -> Any:
            values = {name: reader(data[name]) for name, reader in readers.items() if name in data}
            return kind(span=spread(data), **values) if spread else kind(**values)

        return read
    if get_origin(kind) is tuple:
        item = _reader(get_args(kind)[0])
        return lambda items: tuple(map(item, items))
    if get_origin(kind) is UnionType:
        choices = [choice for choice in get_args(kind) if choice is not NoneType]
        if len(choices) == 1:
            only = _reader(choices[0])
            return lambda data: None if data is None else only(data)
        by_kind = {choice._field_defaults["kind"]: _reader(choice) for choice in choices}
        return lambda data: None if data is None else by_kind[data["kind"]](data)
    return lambda value: value
