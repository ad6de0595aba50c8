"""The loader's search for drivers, followed without loading anything."""

import os
import sys
from collections.abc import Iterator

from clcheck.doctor.loaders import LAYERS_FOLDER, Loader, pyopencl_loader, system_loader
from clcheck.doctor.model import Driver
from clcheck.doctor.registrations import registered_drivers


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
        from clcheck.doctor.libraries import OWN_BITS, this_program
        from clcheck.doctor.windows import windows_facts

        return registered_drivers(windows_facts(), os.environ, OWN_BITS, this_program().machine)
    return list(_search_folders(_known(loader)))


def search_layers(loader: Loader | None) -> list[Driver]:
    """The layers that a loader on Linux puts between a program and its drivers."""
    loader = _known(loader)
    layers = []
    if "OPENCL_LAYER_PATH" in loader.variables:
        folder = os.environ.get("OPENCL_LAYER_PATH") or LAYERS_FOLDER
        layers = _read_folder(folder, loader, ".lay")
    return layers + _listed(loader, "OPENCL_LAYERS")


def vendors_place(loader: Loader | None) -> tuple[str, str]:
    """Where a loader on Linux looks, and the variable that sends it there, or "default"."""
    loader = _known(loader)
    for name in ("OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"):
        value = _variable(loader, name)
        if value or (value == "" and loader.kind == "khronos"):
            return value or "", name
    return loader.vendors, "default"


def _known(loader: Loader | None) -> Loader:
    if loader and loader.kind != "other":
        return loader
    return Loader("", "ocl-icd", ("OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH", "OPENCL_LAYERS"))


def _variable(loader: Loader, name: str) -> str | None:
    return os.environ.get(name) if name in loader.variables else None


def _listed(loader: Loader, name: str) -> list[Driver]:
    libraries = (_variable(loader, name) or "").split(":")
    return [Driver(library, name) for library in libraries if library]


def _search_folders(loader: Loader) -> Iterator[Driver]:
    yield from _listed(loader, "OCL_ICD_FILENAMES")
    place, source = vendors_place(loader)
    # ocl-icd also takes one .icd file or one library in OCL_ICD_VENDORS.
    if loader.kind == "khronos" or source != "OCL_ICD_VENDORS" or os.path.isdir(place):
        yield from _read_folder(place, loader)
        for driver in _read_folder(loader.private, loader) if loader.private else ():
            beside = os.path.join(os.path.dirname(driver.source), driver.library)
            yield driver._replace(library=beside) if os.path.isfile(beside) else driver
    elif place.endswith(".icd"):
        usual = os.path.join(_variable(loader, "OPENCL_VENDOR_PATH") or loader.vendors, place)
        yield _read_icd(usual if "/" not in place and os.path.exists(usual) else place, loader)
    elif ".so" in os.path.basename(place) or os.path.exists(place):  # else a folder was meant
        yield Driver(place, source)


def usual_drivers(loader: Loader | None) -> list[Driver]:
    """Those that a loader on Linux would meet if no variable sent it elsewhere."""
    loader = _known(loader)
    return _read_folder(loader.vendors, loader)


def _read_folder(folder: str, loader: Loader, extension: str = ".icd") -> list[Driver]:
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return []
    paths = (os.path.join(folder, name) for name in names if name.endswith(extension))
    return [_read_icd(path, loader) for path in paths]


def _read_icd(path: str, loader: Loader) -> Driver:
    """The name of a library is the first line to ocl-icd, and the whole file to Khronos's."""
    if not os.path.isfile(path):
        return Driver("", path, "it is not a file" if os.path.exists(path) else "it does not exist")
    try:
        with open(path, "rb") as file:
            data = file.read(4096)
    except OSError as error:
        return Driver("", path, f"it cannot be read ({error.strerror})")
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return Driver("", path, "it is saved as UTF-16")
    if data.startswith(b"\x7fELF"):
        return Driver("", path, "it is a library, and not a text that names one")
    name = data.removesuffix(b"\n") if loader.kind == "khronos" else data.partition(b"\n")[0]
    if library := os.fsdecode(name.partition(b"\0")[0]):
        return Driver(library, path)
    return Driver("", path, "its first line is empty" if data.strip() else "it is empty")
