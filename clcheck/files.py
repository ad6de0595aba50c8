"""Reading sources and writing results, the same way everywhere."""

import os
import stat
import sys
from functools import cache
from importlib import import_module

from clcheck.errors import ClcheckError

MAX_FILE_SIZE = 32 << 20


def normalised(path: str) -> str:
    """`os.path.normpath`, but that `link/..` is the folder above the link's target, as on disk."""
    if ".." not in path or os.name == "nt":  # Windows itself drops `x\..` as text
        return os.path.normpath(path)
    done = "/" * path.startswith("/")
    for name in path.split("/"):
        if name == ".." and os.path.islink(done):
            done = os.path.realpath(done).removeprefix(os.getcwd() + os.sep)
        done = os.path.normpath(os.path.join(done, name))
    return done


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


def is_writable(path: str) -> bool:
    """A file that is marked read-only is so for root too, whom the system would let write."""
    return os.access(path, os.W_OK) and bool(os.stat(path).st_mode & 0o222)


def write_atomically(path: str, data: bytes) -> None:
    """Write a file whole or not at all. It keeps its mode, its owner and its other names."""
    try:
        if not os.path.exists(path):
            _replace(os.path.realpath(path), data)
        elif not os.path.isfile(path):
            with open(path, "wb") as stream:  # /dev/stdout, say, which must not be replaced
                stream.write(data)
        elif not is_writable(path):
            raise ClcheckError(f"cannot write {path}: it is read-only")
        elif os.stat(path).st_nlink > 1:
            _overwrite(path, data)
        else:
            try:
                _replace(os.path.realpath(path), data)
            except PermissionError:  # its folder is read-only, or it has another owner
                _overwrite(path, data)
    except OSError as error:
        raise ClcheckError(f"cannot write {path}: {error.strerror}") from error


def _replace(path: str, data: bytes) -> None:
    """Put a new file in the old one's place, in one step."""
    temporary = os.path.join(os.path.dirname(path), f".clcheck-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            if os.path.exists(path):
                _copy_access(path, temporary)
            file.write(data)
        os.replace(temporary, path)
    finally:
        if os.path.exists(temporary):
            os.unlink(temporary)


def _copy_access(source: str, target: str) -> None:
    """The owner, the mode and the extended attributes, which hold Linux's access lists."""
    import shutil

    old, new = os.stat(source), os.stat(target)
    if sys.platform != "win32" and (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        os.chown(target, old.st_uid, old.st_gid)
    shutil.copystat(source, target)
    os.utime(target)


def _overwrite(path: str, data: bytes) -> None:
    """Change a file in place. Nothing is cut off until the new text is on the disk."""
    with open(path, "rb") as file:
        old = file.read()
    try:
        _write_in_place(path, data)
    except BaseException:
        _write_in_place(path, old)  # which needs no new room, even on a full disk
        raise


def _write_in_place(path: str, data: bytes) -> None:
    with open(path, "r+b") as file:
        file.write(data)
        file.truncate()
