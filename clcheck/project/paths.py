"""What a path's name says, and how it is shown."""

import os

from clcheck.catalogue import did_you_mean
from clcheck.errors import ClcheckError
from clcheck.files import normalised
from clcheck.project.patterns import within

KERNEL_SUFFIXES = (".cl", ".opencl", ".ocl")
DEVICE_SUFFIXES = (*KERNEL_SUFFIXES, ".clh")
PYTHON_SUFFIXES = (".py", ".pyw", ".ipynb")
C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".m", ".mm", ".h", ".hh", ".hpp", ".hxx", ".inc")
OTHER_HOST_SUFFIXES = (".rs", ".java", ".cs", ".go")
HOST_SUFFIXES = PYTHON_SUFFIXES + C_SUFFIXES + OTHER_HOST_SUFFIXES
_BUILD_FILES = ("makefile", "dockerfile", "containerfile", "readme", "install", "changelog")
STDIN = "<stdin>"
RECORDING_MARK = "clcheck recording"  # the `format` with which such a file starts
BASELINE_NAME = "clcheck-baseline.json"


def is_kernel_path(path: str) -> bool:
    """Not `Makefile.opencl` or `solver.cpp.opencl`, whose ending names a variant of the build."""
    if not path.lower().endswith(KERNEL_SUFFIXES):
        return False
    stem, suffix = os.path.splitext(os.path.basename(path).lower())
    return suffix == ".cl" or not (stem in _BUILD_FILES or stem.endswith(HOST_SUFFIXES))


def absolute(path: str) -> str:
    return os.path.abspath(normalised(path) if ".." in path else path)


def shown(path: str, folder: str | None = None) -> str:
    """A path as findings show it: relative to the working folder, or another, if it lies within."""
    full, folder = absolute(path), folder or os.getcwd()
    if within(full, folder):
        return full[len(folder) :].lstrip(os.sep) or "."
    return full[0].upper() + full[1:]  # one spelling of a Windows drive


def missing(path: str, what: str = "file or folder") -> ClcheckError:
    """The error for a path that is not there, with the nearest name that is."""
    folder, name = os.path.split(os.path.abspath(path))
    try:
        hint = did_you_mean(name, sorted(set(os.listdir(folder)) - {name}))
    except (OSError, ValueError):
        hint = ""
    return ClcheckError(f"there is no {what} {shown(path)}" + (hint and f"; {hint}"))
