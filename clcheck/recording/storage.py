"""A recording as JSON.

Each named tuple of the model is an object with the same fields, less those that have their default.
Values that many launches share stand once, in a table, and are named by their index in it.
"""

import os
from functools import cache, lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import msgspec

from clcheck.destinations import OutputKind
from clcheck.errors import ClcheckError
from clcheck.files import read_bytes
from clcheck.findings import Span
from clcheck.project.launches import Argument, DataType, DeviceLimits, Formula, HostValue
from clcheck.project.paths import RECORDING_MARK, missing, shown
from clcheck.project.patterns import within
from clcheck.recording.model import Device, Path, Recording, Text
from clcheck.records import is_record

VERSION = 1
RECORDING = OutputKind("a recording", rf'(?s)\s*\{{.*"format":\s*"{RECORDING_MARK}"')

# An entry refers only to the entries and tables before it.
_TABLES: dict[type, str] = {
    Device: "devices",
    DeviceLimits: "device_limits",
    DataType: "types",
    Argument: "arguments",
    Text: "texts",
}
_MOST_MEMBERS, _DEEPEST_TYPE = 1 << 14, 64  # or a few nested records could take for ever to walk
_Count = Annotated[int, msgspec.Meta(ge=0)]
_StoredPath = Annotated[str, msgspec.Meta(pattern=r"\A[^\x00]{1,4096}\Z")]
_StoredSpan = Annotated[str, msgspec.Meta(pattern=r"\A[^\x00]{1,4096}:[1-9][0-9]{0,8}\Z")]


class _Head(msgspec.Struct):
    format: str
    version: int


def encode(recording: Recording, root: str, file: str) -> bytes:
    """The paths under the folder `root` are kept relative to it, and it relative to the file."""
    writer = _Writer(root)
    body = msgspec.to_builtins(writer.fields(recording))
    home = os.path.dirname(os.path.abspath(file))
    same_drive = os.path.splitdrive(home)[0] == os.path.splitdrive(root)[0]
    place = (os.path.relpath(root, home) if same_drive else root).replace(os.sep, "/")
    tables = {
        _TABLES[kind]: msgspec.to_builtins(rows) for kind, rows in writer.rows.items() if rows
    }
    return (
        _lay_out({"format": RECORDING_MARK, "version": VERSION, "root": place, **body, **tables}, 0)
        + b"\n"
    )


def _lay_out(value: Any, depth: int) -> bytes:
    """A launch, an argument or a line of source to a line, so that a diff shows what changed."""
    is_object = isinstance(value, dict)
    if is_object and (
        not depth or value.keys() & {"host", "launches", "requests", "pieces", "lines"}
    ):
        items = [
            b'"%s": %s' % (key.encode(), _lay_out(item, depth + 1)) for key, item in value.items()
        ]
    elif isinstance(value, list | tuple) and value:
        items = [_lay_out(item, depth + 1) for item in value]
    else:
        return msgspec.json.encode(value)
    opening, closing = (b"{", b"}") if is_object else (b"[", b"]")
    start = b"\n" + b" " * depth
    return opening + b",".join(start + b" " + item for item in items) + start + closing


def load(file: str) -> Recording:
    try:
        status = os.stat(file)
    except OSError as error:
        problem = f"{missing(file, 'recording')}; `clcheck run --save` makes one"
        raise ClcheckError(problem) from error
    return _load(file, os.getcwd(), status.st_mtime_ns, status.st_ctime_ns, status.st_size)


@lru_cache(maxsize=8)  # an editor asks at each keystroke
def _load(file: str, *_stamp: object) -> Recording:
    return decode(read_bytes(file), file)


def decode(data: bytes, file: str) -> Recording:
    data = data.removeprefix(b"\xef\xbb\xbf")
    try:
        head = msgspec.json.decode(data, type=_Head)
        if head.format != RECORDING_MARK or head.version < 1:
            raise ValueError("its `format` or `version` is not one of clcheck's")
        if head.version > VERSION:
            raise ClcheckError(
                f"{file} is a recording of version {head.version}, which needs a later clcheck"
            )
        stored = msgspec.json.decode(data, type=_file_struct())
        reader = _Reader(os.path.join(os.path.dirname(os.path.abspath(file)), stored.root))
        reader.read_tables(stored)
        recording: Recording = reader.fields(Recording, stored)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise ClcheckError(f"{file} is not a recording of `clcheck run --save`: {error}") from error
    return recording


@cache
def _choices(annotation: Any) -> tuple[Any, ...]:
    """The types of a union. A recording holds numbers, never the formulas of a host's text."""
    is_union = get_origin(annotation) in (Union, UnionType)
    return tuple(
        c
        for c in (get_args(annotation) if is_union else [annotation])
        if c not in (HostValue, Formula)
    )


@cache
def _fields(kind: Any) -> dict[str, Any]:
    return {name: hint for name, hint in get_type_hints(kind).items() if name != "tag"}


def _stored_type(annotation: Any) -> Any:
    choices = _choices(annotation)
    tagged = sum(map(is_record, choices)) > 1
    stored: list[Any] = []
    for choice in choices:
        if choice is int or choice in _TABLES:
            stored.append(_Count)
        elif choice is Span or choice is Path:
            stored.append(_StoredSpan if choice is Span else _StoredPath)
        elif is_record(choice):
            stored.append(_struct(choice, tagged))
        elif get_origin(choice) is tuple and not _choices(get_args(choice)[0]):
            stored.append(tuple[()])
        elif get_origin(choice) is tuple:
            stored.append(tuple[_stored_type(get_args(choice)[0]), ...])  # type: ignore[misc]
        else:
            stored.append(choice)
    return Union[tuple(stored)]  # noqa: UP007


def _struct_fields(kind: Any) -> list[Any]:
    defaults = kind._field_defaults
    return [
        (name, _stored_type(hint), *([msgspec.UNSET] if name in defaults else []))
        for name, hint in _fields(kind).items()
    ]


@cache
def _struct(kind: Any, tagged: bool) -> Any:
    tag = {"tag_field": "is", "tag": kind.__name__} if tagged else {}
    struct: Any = msgspec.defstruct(kind.__name__, _struct_fields(kind), kw_only=True, **tag)
    struct.model = kind
    return struct


@cache
def _file_struct() -> Any:
    tables = [(name, tuple[_struct(kind, False), ...], ()) for kind, name in _TABLES.items()]  # type: ignore[misc]
    fields = [("root", _StoredPath), *_struct_fields(Recording), *tables]
    return msgspec.defstruct("Recording", fields, kw_only=True)


class _Writer:
    def __init__(self, root: str) -> None:
        self._root = root
        self._indexes: dict[tuple[type, object], int] = {}
        self.rows: dict[type, list[dict[str, Any]]] = {kind: [] for kind in _TABLES}
        self._path = cache(self._stored_path)

    def _stored_path(self, path: str) -> str:
        full = os.path.abspath(path)
        kept = os.path.relpath(full, self._root) if within(full, self._root) else full
        return _encodable(kept.replace(os.sep, "/"))

    def fields(self, record: Any) -> dict[str, Any]:
        kind: Any = type(record)
        defaults = kind._field_defaults
        return {
            name: self._write(hint, value)
            for name, hint in _fields(kind).items()
            if (value := getattr(record, name)) != defaults.get(name, msgspec.UNSET)
        }

    def _write(self, annotation: Any, value: Any) -> Any:
        kind, choices = type(value), _choices(annotation)
        if kind is str:
            return self._path(value) if Path in choices else _encodable(value)
        if kind is Span:
            return f"{self._path(value.path)}:{value.line}"
        if kind in _TABLES:
            if (kind, value) not in self._indexes:
                self.rows[kind].append(self.fields(value))
                self._indexes[kind, value] = len(self.rows[kind]) - 1
            return self._indexes[kind, value]
        if kind is tuple:
            return [self._write(_item_type(annotation), item) for item in value]
        if is_record(value):
            tag = {"is": kind.__name__} if sum(map(is_record, choices)) > 1 else {}
            return tag | self.fields(value)
        return value


def _encodable(text: str) -> str:
    """A file's name or text may hold bytes that are not UTF-8, which JSON cannot."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


@cache
def _item_type(annotation: Any) -> Any:
    return next(get_args(c)[0] for c in _choices(annotation) if get_origin(c) is tuple)


class _Reader:
    def __init__(self, root: str) -> None:
        self._rows: dict[type, list[Any]] = {kind: [] for kind in _TABLES}
        self._path = cache(lambda stored: shown(os.path.join(root, stored)))
        self._span = cache(self._read_span)

    def read_tables(self, stored: Any) -> None:
        bulk: dict[int, tuple[int, int]] = {}  # the members and the depth of each type, by `id`
        for kind, name in _TABLES.items():
            for row in getattr(stored, name):
                self._rows[kind].append(entry := self.fields(kind, row))
                if kind is DataType:
                    inner = [bulk[id(member.type)] for member in entry.members] or [(0, 0)]
                    members, depth = sum(m for m, _ in inner) + 1, max(d for _, d in inner) + 1
                    if members > _MOST_MEMBERS or depth > _DEEPEST_TYPE:
                        raise ValueError("one of its `types` has too many members")
                    bulk[id(entry)] = members, depth

    def fields(self, kind: Any, stored: Any) -> Any:
        given = ((name, hint, getattr(stored, name)) for name, hint in _fields(kind).items())
        return kind(**{n: self.read(hint, v) for n, hint, v in given if v is not msgspec.UNSET})

    def read(self, annotation: Any, stored: Any) -> Any:
        if stored is None:
            return None
        if isinstance(stored, msgspec.Struct):
            return self.fields(stored.model, stored)  # type: ignore[attr-defined]
        if isinstance(stored, tuple):
            item = _item_type(annotation)
            return tuple(self.read(item, each) for each in stored)
        kind = next(choice for choice in _choices(annotation) if choice is not NoneType)
        if kind in _TABLES:
            if stored >= len(self._rows[kind]):
                raise ValueError(f"there is no entry {stored} in its `{_TABLES[kind]}`")
            return self._rows[kind][stored]
        return (
            self._span(stored) if kind is Span else self._path(stored) if kind is Path else stored
        )

    def _read_span(self, stored: str) -> Span:
        path, _, line = stored.rpartition(":")
        return Span(self._path(path), int(line), 1, int(line), 1)
