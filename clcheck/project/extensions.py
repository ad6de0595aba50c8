"""What is known of each extension and optional feature, from `grammar/extensions.txt`."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from clcheck.files import data_path, read_text

FEATURE = "__opencl_c_"
WIDE_VECTORS = "cl_qcom_extra_vector_types"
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
def _listed() -> list[frozenset[str]]:
    """The extensions that add nothing to a kernel, and those that add what is not modelled."""
    _, *lists = re.split("#.*", read_text(data_path("grammar", "extension_names.txt")))
    return [frozenset(names.split()) for names in lists]


@cache
def all_names() -> frozenset[str]:
    """The name of every extension and feature, also of those that change nothing in a kernel."""
    return frozenset(known()).union(*_listed())


def vendor_of(name: str) -> str:
    """`qcom` for `cl_qcom_perf_hint`; nothing for an extension of Khronos's, or any other name."""
    match = re.match(r"cl_(?!khr_)([A-Za-z]+)_\w", name)
    return match[1] if match else ""


def is_opaque(name: str) -> bool:
    """Whether this is a vendor's extension that may add names which clcheck does not know."""
    return bool(vendor_of(name)) and name not in known() and name not in _listed()[0]
