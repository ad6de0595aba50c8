"""Why a GPU of a Linux machine is not among the devices."""

from collections.abc import Iterator

from clcheck.doctor import variables
from clcheck.doctor.model import (
    DeviceNode,
    Diagnosis,
    Gpu,
    LinuxFacts,
    Snapshot,
    all_devices,
    diagnosis,
    has_gpu,
)
from clcheck.doctor.vendors import LINUX_REMEDIES, RUSTICL_NAMES, family

_NOT_GRAPHICS_DRIVERS = (None, "vfio-pci", "pci-stub")
_PASS_IN = {"NVIDIA": "--gpus all", "AMD": "--device /dev/kfd --device /dev/dri"}


def diagnose(snapshot: Snapshot, facts: LinuxFacts) -> Iterator[Diagnosis]:
    # Report one GPU for each vendor, since a server may have eight.
    missing = {
        g["vendor"]: g for g in reversed(facts["gpus"]) if not has_gpu(snapshot, g["vendor"])
    }
    for gpu in missing.values():
        for found in _missing_gpu(snapshot, facts, gpu):
            # Many laptops and servers have a second GPU that nobody means to compute on.
            yield found._replace(fault=not has_gpu(snapshot))
    if not facts["gpus"] and not has_gpu(snapshot):
        if denied := [node for node in facts["nodes"] if node["state"] == "denied"]:
            yield _denied(snapshot, denied, "a GPU", certain=False)
        elif not facts["nodes"] and (facts["container"] or facts["private_dev"]):
            found = _walled_off(facts, None, "/dev has no device node of any GPU")
            # A GPU maker's driver is the only sign that somebody expects a GPU here.
            expected = any(family(d["library"]) in LINUX_REMEDIES for d in snapshot["drivers"])
            yield found._replace(fault=expected and not all_devices(snapshot))


def _missing_gpu(snapshot: Snapshot, facts: LinuxFacts, gpu: Gpu) -> Iterator[Diagnosis]:
    name, vendor, kernel_driver = gpu["name"], gpu["vendor"], gpu["kernel_driver"]
    if kernel_driver in _NOT_GRAPHICS_DRIVERS:
        yield diagnosis(
            "no-kernel-driver",
            f"The {name} has no kernel driver",
            [f"it is bound to {kernel_driver or 'nothing'}"],
            f"Install and load {vendor}'s kernel module; `dmesg` tells why one did not load.",
        )
        return
    families = {family(driver["library"]) for driver in snapshot["drivers"]}
    serving = {vendor} if kernel_driver != "nouveau" else set()
    serving |= {"rusticl"} if kernel_driver in RUSTICL_NAMES else set()
    serving |= {"Clover"} if kernel_driver in ("amdgpu", "radeon", "nouveau") else set()
    # Only ROCm uses /dev/kfd.
    wanted = [path for path in gpu["nodes"] if path != "/dev/kfd" or "AMD" in families]
    nodes = [node for node in facts["nodes"] if node["path"] in wanted]
    denied = [node for node in nodes if node["state"] == "denied"]
    absent = ", ".join(node["path"] for node in nodes if node["state"] == "absent")
    if denied:
        yield _denied(snapshot, denied, f"the {name}", certain=True)
    if absent:
        yield _walled_off(facts, gpu, f"the kernel has the {name}, but /dev lacks {absent}")
    if not serving & families:
        yield diagnosis(
            "gpu-without-driver",
            f"No OpenCL driver is registered for the {name}",
            [
                f"its kernel driver is {kernel_driver}",
                f"registered: {', '.join(d['library'] for d in snapshot['drivers']) or 'nothing'}",
                *variables.settings(snapshot["variables"], ("NVIDIA_DRIVER_CAPABILITIES",)),
            ],
            LINUX_REMEDIES[vendor],
        )
    elif vendor not in families and not denied and not absent:
        yield diagnosis(
            "gpu-without-driver",
            f"The {name} needs another driver than Mesa's, or a newer Mesa",
            [f"its kernel driver is {kernel_driver}", "no registered driver lists it"],
            LINUX_REMEDIES[vendor],
            certain=False,
        )


def _denied(snapshot: Snapshot, nodes: list[DeviceNode], what: str, *, certain: bool) -> Diagnosis:
    process = snapshot["process"]
    lacking = {node["group"] or "" for node in nodes} - {"", "root", *process["groups"]}
    groups = ",".join(sorted(lacking))
    return diagnosis(
        "device-access",
        f"This process may not open the device nodes of {what}",
        [
            *(f"{node['path']} (group {node['group']}): permission denied" for node in nodes),
            f"user {process['user']} is in the groups {', '.join(process['groups'])}",
        ],
        f"Run `sudo usermod -aG {groups} {process['user']}` and log in again. "
        "A service needs SupplementaryGroups=, and a container --group-add."
        if groups
        else "Let this user read and write them: see their mode, and a service's DeviceAllow=.",
        certain=certain,
    )


def _walled_off(facts: LinuxFacts, gpu: Gpu | None, seen: str) -> Diagnosis:
    """Why the device nodes are absent. If no GPU is visible, the machine may have none."""
    if facts["container"]:
        every = "--gpus all (NVIDIA), or --device /dev/dri and, for AMD, --device /dev/kfd"
        options = _PASS_IN.get(gpu["vendor"], "--device /dev/dri") if gpu else every
        return diagnosis(
            "container",
            "The container has not been given the GPU",
            [f"this process runs in a container ({facts['container']})", seen],
            f"Start the container with {options}.",
            certain=gpu is not None,
        )
    if facts["private_dev"]:
        unit = facts["unit"]
        return diagnosis(
            "private-devices",
            "PrivateDevices, or another sandbox, hides the GPU",
            ["/dev is a private tmpfs", unit and f"this process belongs to {unit}", seen],
            f"Set PrivateDevices=no in {unit or 'the service'}, or let the sandbox pass the nodes.",
            certain=gpu is not None,
        )
    return diagnosis(
        "no-device-node",
        "The GPU's device nodes are missing",
        [seen],
        "Run `nvidia-modprobe -u -c 0` as root, which creates them."
        if gpu and gpu["vendor"] == "NVIDIA"
        else "Reload the GPU's kernel module, and check that udev runs.",
    )
