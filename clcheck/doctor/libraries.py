"""Where the system's dynamic linker finds a library, worked out without loading it."""

import os
import struct
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from clcheck.doctor.executables import Executable, try_executable

OWN_BITS = struct.calcsize("P") * 8
NATIVE_FORMAT = {"win32": "PE", "darwin": "Mach-O"}.get(sys.platform, "ELF")
_ELF_FOLDERS = ("/lib64", "/usr/lib64", "/lib", "/usr/lib")


class FoundLibrary(NamedTuple):
    library: Executable
    through: str  # the step of the search that led to it
    system: bool = False  # that step is the system's own


class Dependency(NamedTuple):
    name: str
    chain: tuple[Executable, ...]  # from the program to the file that names it
    found: FoundLibrary | None


@cache
def this_program() -> Executable:
    """A program of this interpreter's architecture that has no search path of its own."""
    python = try_executable(sys.executable) if NATIVE_FORMAT != "Mach-O" else None
    if python:
        return Executable("", python.format, python.bits, python.machine)
    import platform

    machine = platform.machine().lower()
    arm = machine.startswith(("arm", "aarch"))
    x86 = "x86-64" if OWN_BITS == 64 else "x86"
    return Executable("", NATIVE_FORMAT, OWN_BITS, "Arm" if arm else x86)


def candidates(name: str, chain: Sequence[Executable]) -> Iterator[FoundLibrary]:
    """Each library called `name`, of any architecture, in the order that they are tried.

    `chain` leads from the program to the file that asks for it.
    """
    for path, through, system in _places(name, chain):
        if library := try_executable(path):
            yield FoundLibrary(library, through, system)


def find_library(name: str, chain: Sequence[Executable]) -> FoundLibrary | None:
    return next((f for f in candidates(name, chain) if chain[0].can_load(f.library)), None)


def find_file(name: str, program: Executable) -> str | None:
    """The library that `program` would load; failing that, any file that the name leads to."""
    if found := find_library(name, [program]):
        return found.library.path
    return next((path for path, _, _ in _places(name, [program]) if os.path.isfile(path)), None)


def dependencies(*chain: Executable) -> Iterator[Dependency]:
    """All that the last of `chain` needs, breadth first, as they are loaded."""
    seen = set()
    queue = deque([chain])
    while queue:
        chain = queue.popleft()
        windows = chain[0].format == "PE"
        for name in chain[-1].needed + chain[-1].delayed:
            key = name.lower() if windows else name
            if key in seen or key.startswith(("api-ms-", "ext-ms-")):  # these are never files
                continue
            seen.add(key)
            found = find_library(name, chain)
            yield Dependency(name, chain, found)
            if found and not (windows and found.system):
                queue.append((*chain, found.library))


def _places(name: str, chain: Sequence[Executable]) -> Iterator[tuple[str, str, bool]]:
    if chain[0].format == "PE":
        yield from _windows_places(name, chain[0])
    elif "/" in name:
        yield name, "its path", False
    else:
        yield from _elf_places(name, chain)


def _elf_places(name: str, chain: Sequence[Executable]) -> Iterator[tuple[str, str, bool]]:
    def inside(folder: str, owner: Executable) -> str:
        # Only the program's own path has its symbolic links followed.
        origin = os.path.dirname(os.path.realpath(owner.path) if owner is chain[0] else owner.path)
        folder = folder.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)
        return os.path.abspath(os.path.join(folder, name))

    if not chain[-1].runpath:  # RPATH is inherited, RUNPATH is not, and RUNPATH cancels RPATH
        for owner in reversed(chain):
            for folder in () if owner.runpath else owner.rpath:
                yield inside(folder, owner), f"the RPATH of {os.path.basename(owner.path)}", False
    native = NATIVE_FORMAT == "ELF"
    if native and os.environ.get("LD_LIBRARY_PATH") and not is_privileged(chain[0].path):
        for folder in os.environ["LD_LIBRARY_PATH"].replace(";", ":").split(":"):
            yield inside(folder, chain[0]), "LD_LIBRARY_PATH", False
    for folder in chain[-1].runpath:
        yield inside(folder, chain[-1]), f"the RUNPATH of {os.path.basename(chain[-1].path)}", False
    if native:
        for path in _linker_cache().get(name, ()):
            yield path, "the linker's cache", True
        # Debian's folders for each architecture, which hold files that the cache does not name.
        own = {os.path.dirname(path) for path in _linker_cache().get("libc.so.6", ())}
        for folder in (*sorted(own), *_ELF_FOLDERS):
            yield os.path.join(folder, name), "the system's folders", True


def is_privileged(path: str) -> bool:
    """Whether a program is set-user-ID or set-group-ID, and so distrusts its environment."""
    return os.path.isfile(path) and bool(os.stat(path).st_mode & 0o6000)


@cache
def _linker_cache() -> dict[str, list[str]]:
    """The paths for each name in glibc's cache, the preferred one first."""
    try:
        with open("/etc/ld.so.cache", "rb") as file:
            data = file.read()
        data = data[data.index(b"glibc-ld.so.cache1.1") :]
    except (OSError, ValueError):
        return {}

    def text(offset: int) -> str:
        return os.fsdecode(data[offset : data.find(b"\0", offset)])

    (count,) = struct.unpack_from("=I", data, 20)
    paths: dict[str, list[str]] = {}
    for name, path in struct.iter_unpack("=4xII12x", data[48 : 48 + 24 * count]):
        paths.setdefault(text(name), []).append(text(path))
    return paths


def _windows_places(name: str, program: Executable) -> Iterator[tuple[str, str, bool]]:
    if os.path.dirname(name):
        yield _redirected(name, program.bits), "its path", False
        return
    if program.path and (path := beside(program.path, name)):
        yield path, "the program's folder", False
    if NATIVE_FORMAT == "PE":
        root = _windows_folder()
        yield _redirected(rf"{root}\System32\{name}", program.bits), "the system's folder", True
        yield os.path.join(root, name), "the Windows folder", True
        for folder in filter(None, os.environ.get("PATH", "").split(";")):
            yield _redirected(os.path.join(folder, name), program.bits), "PATH", False


def beside(path: str, name: str) -> str | None:
    """The file of that name in the same folder, whatever its case."""
    folder = os.path.dirname(os.path.abspath(path))
    try:
        matches = [entry for entry in os.listdir(folder) if entry.lower() == name.lower()]
    except OSError:
        return None
    return os.path.join(folder, min(matches)) if matches else None


def _windows_folder() -> str:
    return os.environ.get("SYSTEMROOT", r"C:\Windows")


def _redirected(path: str, bits: int) -> str:
    """The path by which this process reaches the file that a process of `bits` gets.

    64-bit Windows shows SysWOW64 to 32-bit processes under the name System32, but for DriverStore.
    """
    root = _windows_folder()
    system = rf"{root}\System32" + "\\"
    rest = path[len(system) :]
    if not path.lower().startswith(system.lower()) or rest.lower().startswith("driverstore\\"):
        return path
    if bits == OWN_BITS:
        return path
    return os.path.join(root, "SysWOW64" if bits == 32 else "Sysnative", rest)
