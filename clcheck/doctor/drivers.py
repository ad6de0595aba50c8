"""The loader's search for drivers, followed without loading anything."""

import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

from clcheck.doctor.loaders import VENDORS_FOLDER, Loader, pyopencl_loader, system_loader


class Driver(NamedTuple):
    library: str  # exactly as the loader hands it to the system, stray characters included
    source: str  # the .icd file, variable or registry key that names it
    skipped: str | None = None  # why the loader passes it over


def find_drivers() -> list[Driver]:
    """The drivers that pyopencl would try to load here, each library once."""
    drivers: dict[str, Driver] = {}
    for driver in search(pyopencl_loader() or system_loader()):
        if not driver.skipped:
            drivers.setdefault(driver.library, driver)
    return list(drivers.values())


def isolating_environment(driver: Driver) -> dict[str, str]:
    """A whole environment in which pyopencl's loader on Linux loads this driver and no other."""
    environment = dict(os.environ)
    environment.pop("OCL_ICD_FILENAMES", None)
    loader = pyopencl_loader() or system_loader()
    if loader and loader.kind == "khronos":  # takes only a folder in OCL_ICD_VENDORS
        return environment | {"OCL_ICD_VENDORS": os.devnull, "OCL_ICD_FILENAMES": driver.library}
    return environment | {"OCL_ICD_VENDORS": driver.library}


def search(loader: Loader | None) -> list[Driver]:
    """Every registration that `loader` meets; with None, those that a usual loader would."""
    if sys.platform == "darwin":
        return []
    if sys.platform == "win32":
        from clcheck.doctor.registrations import registered_drivers
        from clcheck.doctor.windows import windows_facts

        return registered_drivers(windows_facts(), os.environ, 64 if sys.maxsize > 2**32 else 32)
    if loader is None or loader.kind == "other":
        loader = Loader("", "ocl-icd", ("OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"), VENDORS_FOLDER)
    return list(_search_folders(loader))


def _search_folders(loader: Loader) -> Iterator[Driver]:
    def variable(name: str) -> str | None:
        return os.environ.get(name) if name in loader.variables else None

    for library in filter(None, (variable("OCL_ICD_FILENAMES") or "").split(":")):
        yield Driver(library, "OCL_ICD_FILENAMES")
    folder = variable("OPENCL_VENDOR_PATH") or loader.vendors
    chosen = variable("OCL_ICD_VENDORS")
    if loader.kind == "khronos":
        yield from read_folder(folder if chosen is None else chosen)
    elif not chosen or os.path.isdir(chosen):
        yield from read_folder(chosen or folder)
        for driver in read_folder(loader.private) if loader.private else ():
            beside = os.path.join(os.path.dirname(driver.source), driver.library)
            yield driver._replace(library=beside) if os.path.isfile(beside) else driver
    elif not chosen.endswith(".icd"):
        yield Driver(chosen, "OCL_ICD_VENDORS")
    else:
        registered = os.path.join(folder, chosen)
        yield read_icd(registered if "/" not in chosen and os.path.exists(registered) else chosen)


def read_folder(folder: str, extension: str = ".icd") -> list[Driver]:
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return []
    return [read_icd(os.path.join(folder, name)) for name in names if name.endswith(extension)]


def read_icd(path: str) -> Driver:
    """Loaders take the whole file, less one final newline, as the name of a library."""
    if not os.path.isfile(path):
        return Driver("", path, "it is not a file" if os.path.exists(path) else "it does not exist")
    try:
        with open(path, "rb") as file:
            data = file.read(4096)
    except OSError as error:
        return Driver("", path, f"it cannot be read ({error.strerror})")
    library = os.fsdecode(data.removesuffix(b"\n").partition(b"\0")[0])
    return Driver(library, path, None if library else "it is empty")
