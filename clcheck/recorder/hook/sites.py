"""Numbers the places from which Python calls pyopencl, with the numpy types that it passes."""

from __future__ import annotations

import json
import os
import sys
import threading
from itertools import count
from types import FrameType
from typing import Any, Hashable

import numpy

from .records import PYTHON_SITE, Kind
from .writers import FileWriter, LayerWriter

_LIBRARIES = ("pyopencl", "pytools", __package__)


class Sites:
    def __init__(self, writer: LayerWriter | FileWriter) -> None:
        self.writer = writer
        self._numbers: dict[Hashable, int] = {}
        self._new_numbers = count(PYTHON_SITE)
        self._is_library: dict[str, bool] = {}
        self._kept: list[object] = []  # so that no other code object gets the same `id`

        class Thread(threading.local):
            def __init__(self) -> None:
                self.slot = writer.site_slot()

        self.thread = Thread()

    def number(self, array: Any = None, types: tuple[Any, ...] = ()) -> int:
        """Of the innermost line that is not pyopencl's own.

        `array` is the host's side of a transfer, and `types` are those of a kernel's arguments.
        """
        frame = caller = sys._getframe(2)
        while frame.f_back and self.in_library(frame):
            frame = frame.f_back
        layout = array is not None and layout_of(array)
        key = (id(frame.f_code), frame.f_lasti, frame is caller, layout, types)
        return self._numbers.get(key) or self._add(frame, key)

    def in_library(self, frame: FrameType) -> bool:
        file = frame.f_code.co_filename
        known = self._is_library.get(file)
        if known is None:
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            known = package in _LIBRARIES or file.startswith("<pyopencl")
            self._is_library[file] = known = known or "pyopencl invoker" in file
        return known

    def _add(self, frame: FrameType, key: tuple[Any, ...]) -> int:
        direct, layout, types = key[2:]
        code, number = frame.f_code, next(self._new_numbers)
        site = {
            "path": os.path.abspath(code.co_filename),
            "line": frame.f_lineno,
            "direct": direct,  # that line itself passes the arguments
            "types": [_describe_argument(kind) for kind in types],
        }
        if layout:
            site.update(element=describe(layout[0]), shape=layout[1], strides=layout[2])
        self.writer.write(Kind.SITE, 0, (number,), json.dumps(site).encode())
        self._kept.append(code)
        self._numbers[key] = number
        return number


def layout_of(array: Any) -> tuple[Any, tuple[int, ...], tuple[int, ...]] | None:
    dtype = getattr(array, "dtype", None)
    if not isinstance(dtype, numpy.dtype) or not hasattr(array, "strides"):
        return None
    return dtype, tuple(map(int, array.shape)), tuple(map(int, array.strides))


def _describe_argument(kind: Any) -> dict[str, Any] | None:
    """`kind` is a dtype, or the class of a value."""
    if kind is int or kind is float:
        return {"name": kind.__name__, "kind": "python", "size": 0}
    if isinstance(kind, type) and issubclass(kind, (numpy.number, numpy.bool_)):
        kind = numpy.dtype(kind)
    return describe(kind) if isinstance(kind, numpy.dtype) else None


def describe(dtype: Any) -> dict[str, Any]:
    """As the fields of a `DataType`."""
    from pyopencl.cltypes import vec_type_to_scalar_and_count

    if dtype.subdtype:
        element, length = describe(dtype.base), dtype.itemsize // max(dtype.base.itemsize, 1)
        name, lanes = f"{element['name']}[{length}]", length * element.get("length", 1)
        return {**element, "name": name, "size": dtype.itemsize, "length": lanes}
    if dtype in vec_type_to_scalar_and_count:
        from pyopencl.tools import dtype_to_ctype

        scalar, lanes = vec_type_to_scalar_and_count[dtype]
        whole = {"name": dtype_to_ctype(dtype), "size": dtype.itemsize, "length": lanes}
        return {**describe(numpy.dtype(scalar)), **whole}
    if dtype.names:
        fields = ((name, *dtype.fields[name][:2]) for name in dtype.names)
        members = [{"name": n, "offset": at, "type": describe(kind)} for n, kind, at in fields]
        return {"name": "record", "kind": "record", "size": dtype.itemsize, "members": members}
    kinds = {"i": "int", "u": "uint", "f": "float", "c": "complex", "b": "bool"}
    return {"name": dtype.name, "kind": kinds.get(dtype.kind, "bytes"), "size": dtype.itemsize}
