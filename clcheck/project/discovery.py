"""Finding kernel files under folders."""

import os

from clcheck.errors import ClcheckError

KERNEL_SUFFIXES = (".cl", ".opencl", ".ocl")


def shown(path: str) -> str:
    """A path as findings show it: relative to the working folder if it lies within."""
    full, here = os.path.abspath(path), os.path.join(os.getcwd(), "")
    return full[len(here) :] if full.startswith(here) else full


def walk(folder: str) -> list[str]:
    """The kernel files under a folder, in order."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [os.path.join(parent, name) for name in names if name.endswith(KERNEL_SUFFIXES)]
    if not found:
        raise ClcheckError(f"there is no kernel file (*.cl, *.opencl, *.ocl) under {folder}")
    return sorted(found)
