"""The OpenCL loader: the library that programs link to, and that finds the drivers.

There are several makes, and each follows its own search. A loader holds the names of the
variables that it reads and of its vendors folder, so its bytes tell which search that is.
"""

import os
import sys
from glob import escape, glob
from importlib.util import find_spec
from typing import NamedTuple

FRAMEWORK = "/System/Library/Frameworks/OpenCL.framework/OpenCL"
VENDORS_FOLDER = "/etc/OpenCL/vendors"
LOADER_NAMES = {"PE": "OpenCL.dll", "ELF": "libOpenCL.so.1"}
LAYERS_FOLDER = "/etc/OpenCL/layers"
_VARIABLES = (
    "OCL_ICD_VENDORS",
    "OPENCL_VENDOR_PATH",
    "OCL_ICD_FILENAMES",
    "OPENCL_LAYERS",
    "OPENCL_LAYER_PATH",
)


class Loader(NamedTuple):
    path: str
    kind: str  # ocl-icd, khronos, apple, or other: no loader that we know, perhaps a wrapper
    variables: tuple[str, ...] = ()  # those that it reads
    vendors: str = VENDORS_FOLDER
    private: str | None = None  # pyopencl's copy also looks here, where pip puts drivers
    reads_adapters: bool = False  # Windows: it finds drivers in the keys of display adapters


def identify(path: str) -> Loader:
    if path == FRAMEWORK:  # lives in the system's shared cache, not in a file
        return Loader(path, "apple")
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError:
        return Loader(path, "other")
    if b"OCL_ICD_PLATFORM_SORT" in data:
        kind = "ocl-icd"
    elif b"clIcdGetPlatformIDsKHR" in data and (
        b"OpenCL/vendors" in data or b"Khronos\\OpenCL\\Vendors" in data
    ):
        kind = "khronos"
    else:
        return Loader(path, "other")
    vendors = VENDORS_FOLDER
    if (at := data.find(VENDORS_FOLDER.encode())) >= 0:  # conda's build puts its prefix before it
        vendors = os.fsdecode(data[data.rfind(b"\0", 0, at) + 1 : at]) + VENDORS_FOLDER
    return Loader(
        path,
        kind,
        tuple(name for name in _VARIABLES if name.encode() in data),
        vendors if os.path.isabs(vendors) and vendors.isprintable() else VENDORS_FOLDER,
        os.path.dirname(path) if b"PYOPENCL_HOME" in data else None,
        b"OpenCLDriverName" in data,
    )


def system_loader(*, ignore_variables: bool = False) -> Loader | None:
    """The loader that a program of this interpreter's architecture gets, if it brings none."""
    if sys.platform == "darwin":
        return identify(FRAMEWORK)
    from clcheck.doctor.libraries import candidates, this_program

    program = this_program()
    for found in candidates(LOADER_NAMES[program.format], [program]):
        if program.can_load(found.library) and (found.system or not ignore_variables):
            return identify(found.library.path)
    return None


def pyopencl_folder() -> str | None:
    """Where pyopencl is installed; found without importing it, which may crash."""
    try:
        spec = find_spec("pyopencl")
    except (ImportError, ValueError):
        return None
    return os.path.dirname(spec.origin) if spec and spec.origin else None


def pyopencl_loader() -> Loader | None:
    """The loader in pyopencl's wheel or conda environment; None if it uses the system's."""
    folder = pyopencl_folder()
    if folder is None or sys.platform == "darwin":
        return None
    patterns = [
        os.path.join(escape(folder), ".libs", "libOpenCL*"),
        os.path.join(escape(folder) + ".libs", "*[Oo]pen[Cc][Ll]*"),
    ]
    if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        patterns.append(os.path.join(escape(sys.prefix), "lib", "libOpenCL.so.1"))
        patterns.append(os.path.join(escape(sys.prefix), "Library", "bin", "OpenCL.dll"))
    return next((identify(path) for pattern in patterns for path in glob(pattern)), None)
