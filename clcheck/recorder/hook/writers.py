"""Where the hook's records go: into the layer's log, or into one of its own."""

from __future__ import annotations

import ctypes
import os
import struct
import threading
import time
from contextlib import suppress
from typing import Sequence

from .records import FOLDER_VARIABLE, HEAD, LAYER_VARIABLE, UNKNOWN, Kind

_FOLDER, _LAYER = os.environ.get(FOLDER_VARIABLE, ""), os.environ.get(LAYER_VARIABLE)


def pack_words(words: Sequence[int]) -> bytes:
    return struct.pack(f"={len(words)}Q", *(int(word) & UNKNOWN for word in words))


class LayerWriter:
    def __init__(self, layer: ctypes.CDLL) -> None:
        self._layer = layer
        layer.clcheck_python_site.restype = ctypes.c_void_p

    def site_slot(self) -> ctypes.c_uint32:
        """The layer reads this for the site of each call that this thread makes."""
        return ctypes.c_uint32.from_address(self._layer.clcheck_python_site())

    def write(self, kind: Kind, site: int, words: Sequence[int] = (), text: bytes = b"") -> None:
        self._layer.clcheck_write(int(kind), site, pack_words(words), len(words), text, len(text))


class FileWriter:
    """Each record is one system call, and so survives a crash."""

    def __init__(self) -> None:
        self.lock = threading.RLock()  # the garbage collector may call pyopencl at any time
        self.count = 0
        self._name, self._size, self._process, self._file = "", 0, 0, -1

    def site_slot(self) -> ctypes.c_uint32:
        return ctypes.c_uint32()

    def write(self, kind: Kind, site: int, words: Sequence[int] = (), text: bytes = b"") -> None:
        with self.lock, suppress(OSError):  # a process may outlive `clcheck run` and its folder
            if self._process != os.getpid():
                self._begin_file()
            self.count += 1
            self._put(kind, site, words, text)

    def _begin_file(self) -> None:
        parent, inherited = self._name, self._size
        self._process, self._size, self._file = os.getpid(), 0, -1
        self._name = f"{time.time_ns():019}-{self._process}.log"
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        self._file = os.open(os.path.join(_FOLDER, self._name), flags, 0o600)
        self._put(Kind.PROCESS, 0, (self._process, inherited), parent.encode())

    def _put(self, kind: Kind, site: int, words: Sequence[int], text: bytes) -> None:
        body = pack_words(words) + text + bytes(-len(text) % 8)
        head = HEAD.pack(HEAD.size + len(body), kind, len(words), site, len(text))
        self._size += os.write(self._file, head + body)


def open_writer() -> LayerWriter | FileWriter:
    """Only for a process whose loader has started, and so has taken the layer if it ever will."""
    with suppress(OSError):
        layer = ctypes.CDLL(_LAYER) if _LAYER else None
        if layer and ctypes.c_int.in_dll(layer, "clcheck_layer_active").value:
            return LayerWriter(layer)
    return FileWriter()
