"""Taking a snapshot: all that bears on OpenCL in this process, and what is wrong with it."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from clcheck import __version__
from clcheck.doctor import context, drivers, loaders
from clcheck.doctor.api import exported_version
from clcheck.doctor.causes import diagnose
from clcheck.doctor.executables import Executable, read_executable, try_executable
from clcheck.doctor.experiments import Laboratory
from clcheck.doctor.libraries import OWN_BITS, dependencies, find_file, this_program
from clcheck.doctor.linux import linux_facts
from clcheck.doctor.loaders import Loader
from clcheck.doctor.model import (
    VERSION,
    Driver,
    DriverFacts,
    Folder,
    LoaderFacts,
    Platform,
    Registration,
    Snapshot,
    WindowsFacts,
    problems_and_notes,
)
from clcheck.doctor.registrations import registered_drivers, registered_layers
from clcheck.doctor.trials import DEFAULT_TIMEOUT
from clcheck.doctor.variables import relevant_variables
from clcheck.errors import ClcheckError
from clcheck.files import read_bytes

_PARALLEL_TRIALS = 8


def take_snapshot() -> dict[str, Any]:
    """A snapshot as the plain data that a `Result` holds."""
    return dict(examine())


def examine(loader: str | None = None, timeout: float = DEFAULT_TIMEOUT) -> Snapshot:
    """Look at this process, with `loader` in place of the system's if one is given."""
    found = _loaders(loader)
    # Without a loader, the drivers that one would find are still worth trying.
    searches = found if found.keys() - {"pyopencl"} else {"system": None} | found
    met: dict[Driver, list[str]] = {}
    for role, each in searches.items():
        for driver in drivers.search(each):
            met.setdefault(driver, []).append(role)
    snapshot = _circumstances(list(searches.values()))
    cache, linux = snapshot["cache"], snapshot["linux"]
    with _scratch_folder() as scratch, ThreadPoolExecutor(_PARALLEL_TRIALS) as pool:
        usable = not (cache and cache["fault"])
        laboratory = Laboratory(scratch, usable, linux["gpus"] if linux else [], timeout)
        imported = pool.submit(_import_error, laboratory)
        snapshot["drivers"] = list(pool.map(lambda d: _try_driver(laboratory, d, met[d]), met))
        # Afterwards, so that the loaders' trials find the kernel already compiled.
        snapshot["loaders"] = list(pool.map(lambda r: _try_loader(laboratory, r, found[r]), found))
        snapshot["pyopencl"] = imported.result()
    snapshot["problems"], snapshot["notes"] = problems_and_notes(diagnose(snapshot))
    return snapshot


def installed_platforms(timeout: float = DEFAULT_TIMEOUT) -> list[Platform]:
    """Those that the system's registrations lead to, and that have a device."""
    found = {d.library for d in drivers.search(loaders.system_loader()) if not d.skipped}
    with _scratch_folder() as scratch, ThreadPoolExecutor(_PARALLEL_TRIALS) as pool:
        laboratory = Laboratory(scratch, True, [], timeout, "list")
        trials = [trial for trial, _ in pool.map(laboratory.try_driver, sorted(found))]
    return [platform for trial in trials for platform in trial["platforms"] if platform["devices"]]


def load_snapshot(path: str) -> Snapshot:
    try:
        snapshot: Snapshot = json.loads(read_bytes(path))
    except (ValueError, RecursionError) as error:
        raise ClcheckError(f"{path} is not a snapshot: {error}") from error
    if not isinstance(snapshot, dict) or not {"version", "process", "loaders"} <= snapshot.keys():
        raise ClcheckError(f"{path} is not a snapshot; take one with `clcheck doctor --save FILE`")
    if snapshot["version"] != VERSION:
        version = snapshot["version"]
        raise ClcheckError(f"{path} is a snapshot of version {version}; upgrade clcheck to read it")
    return snapshot


@contextmanager
def _scratch_folder() -> Iterator[str | None]:
    try:
        folder = tempfile.TemporaryDirectory(prefix="clcheck-", ignore_cleanup_errors=True)
    except OSError:  # a service on a read-only file system is just where the doctor is needed
        yield None
        return
    with folder as path:
        yield path


def _loaders(given: str | None) -> dict[str, Loader]:
    if given and (file := read_executable(given)).format != this_program().format:
        raise ClcheckError(
            f"{given} is a {file.format} file, which cannot run here; "
            "add --binary to check a program against it"
        )
    found = {
        "given" if given else "system": (
            loaders.identify(os.path.abspath(given)) if given else loaders.system_loader()
        ),
        "pyopencl": loaders.pyopencl_loader(),
    }
    return {role: loader for role, loader in found.items() if loader}


def _circumstances(searches: list[Loader | None]) -> Snapshot:
    """All that can be known without loading a library."""
    settings = relevant_variables()
    windows: WindowsFacts | None = None
    folders: list[Folder] = []
    hidden: list[Driver] = []
    layers: list[Driver] = []
    others: list[Registration] = []
    if sys.platform == "win32":
        from clcheck.doctor.windows import windows_facts

        windows = windows_facts()
        layers = registered_layers(windows, settings, OWN_BITS)
        if windows["bits"] == 64:
            bits, machine = (32, "x86") if OWN_BITS == 64 else (64, "x86-64")
            other = Executable("", "PE", bits, machine)
            others = [locate(driver, other) for driver in registered_drivers(windows, {}, bits)]
    elif sys.platform != "darwin":
        places = dict(map(drivers.vendors_place, searches))
        folders = [Folder(path=p, source=s, fault=_why_unlisted(p)) for p, s in places.items()]
        layers = list(dict.fromkeys(d for each in searches for d in drivers.search_layers(each)))
        if folders[0]["source"] != "default":
            hidden = drivers.usual_drivers(searches[0])
    located = [locate(layer, this_program()) for layer in layers]
    return Snapshot(
        version=VERSION,
        clcheck=__version__,
        process=context.process_facts(),
        variables=settings,
        linux=linux_facts() if sys.platform == "linux" else None,
        windows=windows,
        vendor_folders=folders,
        cache=context.cache_folder(),
        pyopencl=None,
        loaders=[],
        drivers=[],
        hidden_drivers=[locate(driver, this_program()) for driver in hidden],
        other_drivers=others,
        layers=located,
        interposed=list(context.interposers(settings, located)),
        problems=[],
        notes=[],
    )


def _why_unlisted(folder: str) -> str | None:
    try:
        os.listdir(folder)
    except OSError as error:
        return error.strerror
    return None


def locate(driver: Driver, program: Executable) -> Registration:
    path = find_file(driver.library, program) if driver.library else None
    library = try_executable(path)
    return Registration(
        library=driver.library,
        source=driver.source,
        skipped=driver.skipped,
        path=path and os.path.realpath(path),
        architecture=library.architecture if library else None,
        bits=library.bits if library else None,
    )


def _try_driver(laboratory: Laboratory, driver: Driver, roles: list[str]) -> DriverFacts:
    registration = locate(driver, this_program())
    trial, cures = (None, []) if driver.skipped else laboratory.try_driver(driver.library)
    missing = []
    if trial and trial["ended"] == "unloadable" and (file := try_executable(registration["path"])):
        missing = [
            needed.name
            for needed in dependencies(file)
            if not needed.found and needed.name in needed.chain[-1].needed
        ]
    return {**registration, "loaders": roles, "missing": missing, "trial": trial, "cures": cures}


def _try_loader(laboratory: Laboratory, role: str, loader: Loader) -> LoaderFacts:
    own = loaders.system_loader(ignore_variables=True) if role == "system" else None
    same = own is None or os.path.realpath(own.path) == os.path.realpath(loader.path)
    shadows = own.path if own and not same else None
    file = try_executable(loader.path, exports=True)
    trial, cures = laboratory.try_loader(role, loader, shadows)
    return LoaderFacts(
        role=role,
        path=loader.path,
        kind=loader.kind,
        api=exported_version(file.exports) if file else None,
        variables=list(loader.variables),
        reads_adapters=loader.reads_adapters,
        shadows=shadows,
        trial=trial,
        cures=cures,
    )


def _import_error(laboratory: Laboratory) -> str | None:
    if loaders.pyopencl_folder() is None:
        return "not installed"
    return laboratory.try_pyopencl()["error"]
