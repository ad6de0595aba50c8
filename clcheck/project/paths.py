"""What a path's name says, and how it is shown."""

import os

from clcheck.catalogue import did_you_mean
from clcheck.errors import ClcheckError

KERNEL_SUFFIXES = (".cl", ".opencl", ".ocl")
PYTHON_SUFFIXES = (".py", ".pyw")
C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".m", ".mm", ".h", ".hh", ".hpp", ".hxx", ".inc")
STDIN = "<stdin>"
BASELINE_NAME = "clcheck-baseline.json"


def shown(path: str) -> str:
    """A path as findings show it: relative to the working folder if it lies within."""
    full, here = os.path.abspath(path), os.path.join(os.getcwd(), "")
    if os.path.join(full, "") == here:
        return "."
    return full.removeprefix(here)


def missing(path: str, what: str = "file or folder") -> ClcheckError:
    """The error for a path that is not there, with the nearest name that is."""
    folder, name = os.path.split(os.path.abspath(path))
    try:
        hint = did_you_mean(name, sorted(set(os.listdir(folder)) - {name}))
    except (OSError, ValueError):
        hint = ""
    return ClcheckError(f"there is no {what} {shown(path)}" + (hint and f"; {hint}"))
