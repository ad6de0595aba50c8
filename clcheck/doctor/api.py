"""Which version of OpenCL brought each function of the host API."""

import re
from collections.abc import Collection, Iterable
from functools import cache

from clcheck.files import data_path, read_text


@cache
def function_versions() -> dict[str, str]:
    versions, version = {}, ""
    for line in read_text(data_path("grammar", "api.txt")).splitlines():
        if line.startswith("["):
            version = line.strip("[]")
        elif not line.startswith("#"):
            versions.update(dict.fromkeys(line.split(), version))
    return versions


def version_of(function: str) -> str | None:
    """None for an extension's function. 32-bit Windows may decorate a name: `_clFinish@4`."""
    return function_versions().get(function.lstrip("_").partition("@")[0])


def is_opencl_function(name: str) -> bool:
    """Other libraries start names with "cl" too, as clFFT does with clFFT_CreatePlan."""
    suffixes = "KHR|EXT|AMD|APPLE|ARM|IMG|INTEL|NV|POCL|PoCL|QCOM|FPGA"
    return bool(version_of(name) or re.fullmatch(f"cl[A-Z][A-Za-z0-9]*({suffixes})", name))


def newest_version(functions: Iterable[str]) -> str | None:
    return max(filter(None, map(version_of, functions)), default=None)


def exported_version(exports: Collection[str]) -> str | None:
    """The last version of which a loader has every new function."""
    lacking = {version for name, version in function_versions().items() if name not in exports}
    # Loaders drop a few functions that 1.1 withdrew, so any function of 1.0 will do.
    whole = [name for name in exports if version_of(name) not in lacking - {"1.0"}]
    return newest_version(whole)


def platform_version(text: str) -> str | None:
    """The number in a version string such as "OpenCL 3.0 CUDA 12.4"."""
    match = re.match(r"OpenCL (\d\.\d)", text)
    return match[1] if match else None
