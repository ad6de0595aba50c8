"""Which devices this machine has, and which of them the user means."""

import os
import re
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from clcheck.devices.processes import DeviceAddress, WorkerReplies, Workers
from clcheck.doctor.drivers import find_drivers
from clcheck.project.dialect import VERSIONS
from clcheck.result import Device

# Packages of Oclgrind install a driver but do not register it, lest every program pick it.
UNREGISTERED = (
    "/usr/lib/oclgrind/liboclgrind-rt-icd.so",
    "/usr/lib64/liboclgrind-rt-icd.so",
    "/usr/lib/liboclgrind-rt-icd.so",
    "/usr/local/lib/liboclgrind-rt-icd.so",
)
POCL = "Portable Computing Language"
SHORT_NAMES = {POCL: "PoCL", "AMD Accelerated Parallel Processing": "AMD"}
TYPES = {2: "CPU", 4: "GPU", 8: "accelerator", 14: "simulator", 16: "custom"}
LANGUAGES = tuple(VERSIONS)


class FoundDevice(NamedTuple):
    """A device, with what only a build needs to know of it."""

    device: Device
    address: DeviceAddress
    work_item_sizes: tuple[int, ...]
    has_compiler: bool
    registers: int  # that a work-group shares; 0 if the driver does not tell


class Inventory(NamedTuple):
    found: list[FoundDevice]
    broken: list[str]  # what went wrong with each driver that could not be listed
    empty: list[str]  # libraries that offer no device


def libraries() -> list[str | None]:
    """The drivers to load, one to a process. Only on Linux can the loader be made to load one."""
    if sys.platform != "linux":
        return [None]
    names = [driver.library for driver in find_drivers() if driver.library]
    chosen_by_user = os.environ.get("OCL_ICD_VENDORS") or os.environ.get("OPENCL_VENDOR_PATH")
    if not chosen_by_user and not any("oclgrind" in name for name in names):
        names += [path for path in UNREGISTERED if os.path.isfile(path)][:1]
    return [*dict.fromkeys(names)] or [None]


def take_inventory(workers: Workers) -> Inventory:
    drivers = libraries()
    listings = [workers.submit(workers.list_devices, library) for library in drivers]
    inventory = Inventory([], [], [])
    seen, ids = set(), set[str]()
    for library, listing in zip(drivers, listings, strict=True):
        outcome = listing.result()
        if not outcome.succeeded:
            inventory.broken.append(_complaint(library, outcome))
        elif library and not outcome.devices:
            inventory.empty.append(library)
        for about in outcome.devices:
            # Twin cards share a compiler, so they too are one device here.
            key = (about["platform"], about["name"], about["version"], about["driver_version"])
            if key not in seen:
                seen.add(key)
                device = _device(about, ids)
                ids.add(device.id)
                address = DeviceAddress(library, *about["index"])
                sizes = tuple(about["work_item_sizes"])
                found = FoundDevice(device, address, sizes, about["compiler"], about["registers"])
                inventory.found.append(found)
    return inventory


def _complaint(library: str | None, outcome: WorkerReplies) -> str:
    verb = "hung" if outcome.ended == "timeout" else "failed"
    said = outcome.stderr.strip().rpartition("\n")[2]
    details = "; ".join(filter(None, (outcome.cause, said)))
    return f"{library or 'the OpenCL loader'} {verb} while listing its devices ({details})"


def _device(about: dict[str, Any], taken: set[str]) -> Device:
    platform = SHORT_NAMES.get(about["platform"], about["platform"])
    name = about["name"]
    # "NVIDIA H100" needs no "NVIDIA CUDA" before it.
    readable = name if name.split()[:1] == platform.split()[:1] else f"{platform}: {name}"
    if readable in taken:
        readable += f" ({about['driver_version']})"
    while readable in taken:
        readable += "'"
    # The one version that every device reports stands for all below it, but 3.0 not for 2.0.
    match = re.search(r"\d\.\d", about["language"])
    highest = f"CL{match[0] if match else '1.0'}"
    implied = [v for v in LANGUAGES if v == highest or v <= min(highest, "CL1.2")]
    features = set(about["features"]) | ({"__opencl_c_images"} if about["images"] else set())
    return Device(
        id=readable,
        name=name,
        platform=about["platform"],
        vendor=about["vendor"],
        type=TYPES.get(about["type"] & ~1, "other"),
        version=about["version"],
        driver_version=about["driver_version"],
        languages=tuple(sorted({*implied, *about["languages"]})),
        extensions=tuple(sorted(set(about["extensions"]))),
        features=tuple(sorted(features)),
        address_bits=about["address_bits"],
        limits=about["limits"],
    )


def matches(device: Device, pattern: str) -> bool:
    """Whether `--device PATTERN` means this device: its type, or part of one of its names."""
    pattern = pattern.lower()
    if pattern in (kind.lower() for kind in TYPES.values()):
        return pattern == device.type.lower()
    return any(pattern in name.lower() for name in (device.id, device.platform, device.vendor))


def choose(inventory: Inventory, patterns: Sequence[str]) -> tuple[list[FoundDevice], str | None]:
    """The devices to use, and why the job cannot be done in full if it cannot."""
    if not inventory.found:
        return [], "; ".join(["there is no OpenCL device", *inventory.broken]) + ". " + _NEXT_STEP
    chosen = [
        found
        for found in inventory.found
        if not patterns or any(matches(found.device, pattern) for pattern in patterns)
    ]
    for pattern in patterns:
        if not any(matches(found.device, pattern) for found in chosen):
            there = ", ".join(f"`{found.device.id}`" for found in inventory.found)
            problem = f"no device matches `--device {pattern}`; this machine has {there}"
            return chosen, "; ".join([problem, *inventory.broken])
    return chosen, None


_NEXT_STEP = (
    "Run `clcheck doctor` to learn why, or install a driver that needs no hardware: "
    "`pip install 'clcheck[oclgrind]'` on x86-64 Linux, or your system's PoCL package"
)
