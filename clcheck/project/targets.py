"""Target profiles: what a device, or every device of a kind, offers to a kernel.

A profile is a JSON file. Those in `grammar/targets` ship with clcheck, and `profile_text` writes
one for a real device.
"""

import json
import os
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from clcheck.errors import ClcheckError
from clcheck.files import data_path, read_text
from clcheck.project import extensions
from clcheck.project.dialect import VERSIONS, Dialect
from clcheck.project.program import Program

if TYPE_CHECKING:
    from clcheck.result import Device

PROFILE_VERSION = 1
_PLATFORMS = {"NVIDIA": "nvidia", "AMD": "amd", "Apple": "apple", "Portable Computing": "pocl"}


class Limits(NamedTuple):
    """Sizes are in bytes. None means that the profile makes no promise."""

    local_memory: int | None = None
    constant_memory: int | None = None
    constant_args: int | None = None
    parameter_size: int | None = None
    work_group_size: int | None = None


class Target(NamedTuple):
    name: str
    source: str = ""  # where its figures come from
    languages: tuple[str, ...] = tuple(VERSIONS)
    address_bits: int = 64
    offered: frozenset[str] = frozenset()  # the extensions and features that each device has
    optional: frozenset[str] = frozenset()  # those that only some have; assumed while parsing
    macros: tuple[tuple[str, str], ...] = ()
    limits: Limits = Limits()
    missing: frozenset[str] = frozenset()  # what its driver lacks, though a version demands it
    sub_group_sizes: tuple[int, ...] = ()  # that its compilers choose from; empty if not known

    @property
    def is_minimum(self) -> bool:
        """Whether it stands for whatever the specification allows, and not for real devices."""
        return self.name in ("portable", "embedded")

    def guarantees(self, version: int) -> frozenset[str]:
        """The extensions and features that a program of this version may use without a check."""
        return _guarantees(self, version)


@cache
def _guarantees(target: Target, version: int) -> frozenset[str]:
    mandatory = {name for name, it in extensions.known().items() if version in it.mandatory_in}
    if "__EMBEDDED_PROFILE__" in dict(target.macros):
        mandatory = {name for name in mandatory if name.startswith(extensions.FEATURE)}
        mandatory.discard("__opencl_c_3d_image_writes")
    return extensions.with_synonyms(target.offered | mandatory - target.missing)


def target_names() -> list[str]:
    """The profiles that ship with clcheck."""
    return sorted(
        name.removesuffix(".json") for name in os.listdir(data_path("grammar", "targets"))
    )


def _is_profile_text(target: str) -> bool:
    """A recorded device's profile is in no file, and stands where a name would."""
    return target.startswith('{"version"')


def profile_path(name_or_path: str) -> str:
    if _is_profile_text(name_or_path):
        name_or_path = "portable"
    if name_or_path.lower() in target_names():
        return data_path("grammar", "targets", f"{name_or_path.lower()}.json")
    if not os.path.exists(name_or_path):
        raise ClcheckError(
            f"there is no target `{name_or_path}`; give one of {', '.join(target_names())}, "
            "or a file written by `clcheck devices --save-profile`"
        )
    return name_or_path


def load_target(name_or_path: str) -> Target:
    if _is_profile_text(name_or_path):
        return _load_text(name_or_path)
    path = profile_path(name_or_path)
    status = os.stat(path)
    return _load(path, status.st_mtime_ns, status.st_size)


@cache
def _load_text(text: str) -> Target:
    return _parse(json.loads(text), "device")


@cache
def _load(path: str, *_stamp: int) -> Target:
    try:
        return _parse(json.loads(read_text(path)), os.path.splitext(os.path.basename(path))[0])
    except (ValueError, RecursionError) as error:
        raise ClcheckError(f"{path} is not a target profile: {error}") from error


def _parse(data: Any, name: str) -> Target:
    if not isinstance(data, dict) or type(data.get("version")) is not int:
        raise ValueError("it must be a JSON object with a `version` number")
    if data["version"] > PROFILE_VERSION:
        raise ValueError(f"its version, {data['version']}, needs a later clcheck")
    shapes = {
        "version": int,
        "name": str,
        "source": str,
        "address_bits": int,
        "languages": list,
        "extensions": list,
        "features": list,
        "optional": list,
        "missing": list,
        "macros": dict,
        "limits": dict,
    }
    sizes = data.pop("sub_group_sizes", [])
    if type(sizes) is not list or not all(type(size) is int and size > 0 for size in sizes):
        raise ValueError("`sub_group_sizes` must be a list of positive numbers")
    words = {int: "a number", str: "a string", list: "a list of strings", dict: "an object"}
    for key, value in data.items():
        if key not in shapes:
            raise ValueError(
                f"`{key}` is not one of its keys ({', '.join(shapes)}, sub_group_sizes)"
            )
        strings = not isinstance(value, list) or all(isinstance(item, str) for item in value)
        if type(value) is not shapes[key] or not strings:
            raise ValueError(f"`{key}` must be {words[shapes[key]]}")

    macros, limits = data.get("macros", {}), data.get("limits", {})
    if not all(isinstance(body, str) for body in macros.values()):
        raise ValueError("each of `macros` must be a string")
    for key, value in limits.items():
        if key not in Limits._fields:
            raise ValueError(f"`{key}` is not one of the limits ({', '.join(Limits._fields)})")
        if type(value) is not int or value < 0:
            raise ValueError(f"the limit `{key}` must be a whole number")
    if data.get("address_bits", 64) not in (32, 64):
        raise ValueError("`address_bits` must be 32 or 64")
    return Target(
        data.get("name", name),
        data.get("source", ""),
        tuple(data.get("languages", VERSIONS)),
        data.get("address_bits", 64),
        frozenset(data.get("extensions", []) + data.get("features", [])),
        frozenset(data.get("optional", [])),
        tuple(macros.items()),
        Limits(**limits),
        frozenset(data.get("missing", [])),
        tuple(sizes),
    )


def required(requires: tuple[str, ...]) -> frozenset[str]:
    """What a project's `requires` stands for, in full names."""
    return extensions.with_synonyms(map(extensions.full_name, requires))


def dialect_for(program: Program, target: Target) -> Dialect:
    return _dialect(target, program.options.std or "CL1.2", program.options.flags, program.requires)


@cache
def _dialect(
    target: Target, std: str, flags: tuple[str, ...], requires: tuple[str, ...]
) -> Dialect:
    version = VERSIONS.get(std.upper())
    if version is None:
        raise ClcheckError(f"`{std}` is no version of OpenCL C; give one of {', '.join(VERSIONS)}")
    certain = target.guarantees(version) | required(requires)
    features, others = set(), set()
    for name in certain | extensions.with_synonyms(target.optional):
        usable = version >= extensions.about(name).since
        if name.startswith(extensions.FEATURE):
            if usable:
                features.add(name)
        elif usable or name in certain:  # a driver defines its extensions for every version
            others.add(name)
    return Dialect(
        version,
        target.address_bits,
        frozenset(others),
        frozenset(features),
        frozenset(flags),
        target.macros,
        target.is_minimum,
    )


def profile_text(device: "Device") -> str:
    """A real device as a profile, for `--target FILE` on a machine that lacks the device."""
    # Before OpenCL 3.0 a device lists no features, and all of the full profile have long integers.
    unlisted = [] if "CL3.0" in device.languages else [extensions.INT64]
    profile = {
        "version": PROFILE_VERSION,
        "name": device.name,
        "source": f"Queried from {device.platform}, {device.version}, "
        f"driver {device.driver_version}.",
        "languages": list(device.languages),
        "address_bits": device.address_bits,
        "extensions": sorted(device.extensions),
        "features": sorted({*device.features, *unlisted}),
        "macros": _driver_macros(device),
        "limits": {key: device.limits[key] for key in Limits._fields if key in device.limits},
    }
    return json.dumps(profile, indent=2) + "\n"


def _driver_macros(device: "Device") -> dict[str, str]:
    """No query tells a driver's own macros, so they are taken from its vendor's profile."""
    macros = {}
    for platform, name in _PLATFORMS.items():
        if device.platform.startswith(platform):
            macros = dict(load_target(name).macros)
    version = VERSIONS.get("CL" + device.version.removeprefix("OpenCL ")[:3])
    if version and "__NV_CL_C_VERSION" not in macros:  # NVIDIA gives the language's version
        macros["__OPENCL_VERSION__"] = str(version)
    return macros
