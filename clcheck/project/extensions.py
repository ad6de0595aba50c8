"""What is known of each extension and optional feature, from `grammar/extensions.txt`."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from clcheck.files import data_path, read_text

FEATURE = "__opencl_c_"
FP64, FP16, INT64, IMAGES = "cl_khr_fp64", "cl_khr_fp16", "__opencl_c_int64", "__opencl_c_images"

# Names that stand for one capability: a device that has any of a group has them all.
_SYNONYMS = (
    {FP64, "__opencl_c_fp64"},
    {"cl_khr_3d_image_writes", "__opencl_c_3d_image_writes"},
)
_IMPLIED = {"cles_khr_int64": INT64, "cl_khr_subgroups": "__opencl_c_subgroups"}


class Extension(NamedTuple):
    since: int = 100
    mandatory_in: tuple[int, ...] = ()
    macro_since: int = 100


@cache
def known() -> dict[str, Extension]:
    table = {}
    for line in read_text(data_path("grammar", "extensions.txt")).splitlines():
        if line and line[0] != "#":
            name, since, mandatory, *macro = line.split()
            versions = () if mandatory == "-" else tuple(map(int, mandatory.split(",")))
            table[name] = Extension(int(since), versions, *map(int, macro))
    return table


def about(name: str) -> Extension:
    return known().get(name, Extension())


def with_synonyms(names: Iterable[str]) -> frozenset[str]:
    """These names, and all that a device has if it has them."""
    found = set(names)
    for group in _SYNONYMS:
        if group & found:
            found |= group
    return frozenset(found | {_IMPLIED[name] for name in found & _IMPLIED.keys()})


def full_name(name: str) -> str:
    """The extension or feature that a project means by a short name such as `fp64`."""
    for prefix in ("", "cl_khr_", FEATURE):
        if prefix + name in known():
            return prefix + name
    return name


@cache
def all_names() -> frozenset[str]:
    """The name of every extension and feature, also of those that change nothing in a kernel."""
    _, _, others = read_text(data_path("grammar", "extension_names.txt")).partition("\n")
    return frozenset((*known(), *others.split()))
