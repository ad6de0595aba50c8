"""What earlier runs learnt of hosts and traces, kept and trimmed with the programs' outcomes."""

import io
import os
import pickle
from contextlib import suppress
from functools import cached_property
from typing import Any

from clcheck.engine.cache import installation, results_folder
from clcheck.engine.outcome import digest_of_text
from clcheck.errors import ClcheckError
from clcheck.files import read_bytes, write_atomically


class _DataUnpickler(pickle.Unpickler):
    """Makes nothing but clcheck's named tuples, so a cache from elsewhere can run no code."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("clcheck.") and module != "clcheck.__main__" and "." not in name:
            found = super().find_class(module, name)
            if isinstance(found, type) and issubclass(found, tuple):
                return found
        raise pickle.UnpicklingError(name)


class TupleCache:
    """Whatever does not match, or cannot be read or written, is a miss."""

    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled

    @cached_property
    def _salt(self) -> str:
        return f"{installation()} {os.getcwd()}"

    def _path(self, key: str) -> str:
        name = digest_of_text(self._salt + key)
        return os.path.join(results_folder(), f"{name}.pickle")

    def load(self, key: str) -> Any:
        if not self._enabled:
            return None
        path = self._path(key)
        with suppress(ClcheckError, pickle.UnpicklingError):
            seal, _, data = read_bytes(path).partition(b"\n")
            if seal == _seal(path, data):
                return _DataUnpickler(io.BytesIO(data)).load()
        return None

    def store(self, key: str, value: object) -> None:
        if self._enabled:
            path, data = self._path(key), pickle.dumps(value)
            with suppress(OSError, ClcheckError):
                os.makedirs(results_folder(), mode=0o700, exist_ok=True)
                write_atomically(path, _seal(path, data) + b"\n" + data)


def _seal(path: str, data: bytes) -> bytes:
    return digest_of_text(path + data.decode("latin-1")).encode()
