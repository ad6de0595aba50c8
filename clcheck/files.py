"""Reading sources and writing results, the same way everywhere."""

import os
import stat
from functools import cache
from importlib import import_module

from clcheck.errors import ClcheckError

MAX_FILE_SIZE = 32 << 20


def data_path(folder: str, *names: str) -> str:
    """The path of a file that ships in `grammar`, `rules` or `reports`."""
    return os.path.join(_data_folder(folder), *names)


@cache
def _data_folder(name: str) -> str:
    return import_module(f"clcheck.{name}").__path__[0]


def read_bytes(path: str) -> bytes:
    """The contents of a regular file. A pipe or a device is refused, since it may never end."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise ClcheckError(f"{path} is not a regular file")
        if status.st_size > MAX_FILE_SIZE:
            raise ClcheckError(f"{path} is larger than the limit of {MAX_FILE_SIZE >> 20} MiB")
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise ClcheckError(f"cannot read {path}: {error.strerror}") from error


def decode(data: bytes, path: str) -> str:
    """Source text with its line ends kept. Bytes that are not UTF-8 survive as surrogates."""
    if b"\0" in data:
        kind = "UTF-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "binary or UTF-16"
        raise ClcheckError(f"{path} is {kind}, and a driver stops at its first NUL; save as UTF-8")
    return data.decode("utf-8-sig", "surrogateescape")


def read_text(path: str) -> str:
    return decode(read_bytes(path), path)


def write_atomically(path: str, data: bytes) -> None:
    """Replace a file whole or not at all, keeping its mode and following a symbolic link."""
    target = os.path.realpath(path)
    temporary = f"{target}.{os.getpid()}.tmp"
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as stream:  # /dev/stdout, say, which must not be replaced
                stream.write(data)
            return
        with open(temporary, "wb") as file:
            file.write(data)
        if os.path.exists(target):
            os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode))
        os.replace(temporary, target)
    except OSError as error:
        raise ClcheckError(f"cannot write {path}: {error.strerror}") from error
    finally:
        if os.path.exists(temporary):
            os.unlink(temporary)
