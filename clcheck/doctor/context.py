"""The circumstances of this process: who runs it, where it may write, and what watches it."""

import os
import platform
import re
import sys
from collections.abc import Iterator, Mapping

from clcheck.doctor import linux, variables
from clcheck.doctor.executables import try_executable
from clcheck.doctor.libraries import OWN_BITS, find_file, this_program
from clcheck.doctor.model import Folder, Interposer, Process, Registration


def process_facts() -> Process:
    if sys.platform == "win32":
        from clcheck.doctor.windows import user_name

        system, user, groups = "windows", user_name(), list[str]()
        release = ".".join(map(str, sys.getwindowsversion()[:3]))
    else:
        import pwd

        system = "macos" if sys.platform == "darwin" else "linux"
        release = platform.mac_ver()[0] or platform.release()
        groups = sorted({linux.group_name(number) for number in (os.getegid(), *os.getgroups())})
        try:
            user = pwd.getpwuid(os.geteuid()).pw_name
        except KeyError:
            user = str(os.geteuid())
    return Process(
        system=system,
        release=release,
        architecture=this_program().architecture,
        bits=OWN_BITS,
        user=user,
        groups=groups,
    )


def cache_folder() -> Folder | None:
    """Where PoCL keeps compiled kernels; other drivers share the folder above it."""
    if sys.platform == "win32":
        return None
    for name, below in (("POCL_CACHE_DIR", ""), ("XDG_CACHE_HOME", "/pocl"), ("HOME", "/.cache")):
        if value := os.environ.get(name):
            path = value + below + ("/pocl" if name == "HOME" else "")
            return Folder(path=path, source=name, fault=_why_unwritable(os.path.abspath(path)))
    return Folder(path="/tmp/pocl", source="default", fault=_why_unwritable("/tmp/pocl"))


def _why_unwritable(path: str) -> str | None:
    """Found by looking alone, since the doctor creates nothing there."""
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    if not os.path.isdir(path):
        return f"{path} is not a folder"
    if not os.access(path, os.W_OK | os.X_OK):
        return f"this user may not write in {path}"
    if sys.platform != "win32" and os.statvfs(path).f_bfree == 0:  # full, or as /proc is
        return f"the file system of {path} takes no new files"
    return None


def interposers(settings: Mapping[str, str], layers: list[Registration]) -> Iterator[Interposer]:
    """All that stands between a program and its driver, but for the loader."""
    for layer in layers:
        if not layer["skipped"]:
            detail = "" if layer["path"] else "not found"
            yield Interposer(
                kind="layer", name=layer["library"], source=layer["source"], detail=detail
            )
    for name, value in variables.among(settings, variables.PRELOAD).items():
        for library in filter(None, re.split("[: ]", value)):
            yield _preloaded(library, name)
    for kind, names in (("preloaded", variables.INJECT), ("options", variables.BUILD_OPTIONS)):
        for name, value in variables.among(settings, names).items():
            if value:
                yield Interposer(kind=kind, name=value, source=name, detail="")
    if sys.platform == "win32":
        from clcheck.doctor.windows import watchers

        yield from watchers()
    elif sys.platform == "linux":
        for library in linux.always_preloaded():
            yield _preloaded(library, "/etc/ld.so.preload")
        yield from linux.watchers()


def _preloaded(name: str, source: str) -> Interposer:
    library = try_executable(find_file(name, this_program()), exports=True)
    replaced = sorted(library.exports) if library else []
    detail = ""
    if len(replaced) > 4:
        detail = f"replaces {len(replaced)} OpenCL functions"
    elif replaced:
        detail = f"replaces {', '.join(replaced)}"
    return Interposer(kind="preloaded", name=name, source=source, detail=detail)
