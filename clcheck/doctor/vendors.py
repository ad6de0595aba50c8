"""What we know of each maker's drivers."""

import ntpath
import re

PCI_VENDORS = {"10de": "NVIDIA", "1002": "AMD", "8086": "Intel"}
# The first pattern that matches a library's name gives its family.
_FAMILIES = {
    "nvidia|nvopencl|nvcuda": "NVIDIA",
    "amdocl": "AMD",
    "igdrcl|intelopencl|intel_?neo": "Intel",
    "intelocl": "Intel CPU",
    "rusticl": "rusticl",
    "mesaopencl": "Clover",
    "pocl": "PoCL",
}
_DEVICE_VENDORS = {"NVIDIA": "nvidia", "AMD": r"advanced micro|\bamd\b|radeon", "Intel": "intel"}
LINUX_REMEDIES = {
    "NVIDIA": "Install the OpenCL part of NVIDIA's driver (Debian: nvidia-opencl-icd; Ubuntu: "
    "libnvidia-compute-*). In a container, set NVIDIA_DRIVER_CAPABILITIES=compute,utility and "
    "write the line libnvidia-opencl.so.1 to /etc/OpenCL/vendors/nvidia.icd.",
    "AMD": "Install ROCm's OpenCL runtime, or mesa-opencl-icd and set RUSTICL_ENABLE=radeonsi.",
    "Intel": "Install Intel's compute runtime (Debian and Ubuntu: intel-opencl-icd).",
}
# rusticl's name for the hardware of each kernel driver.
RUSTICL_NAMES = {"amdgpu": "radeonsi", "i915": "iris", "xe": "iris", "nouveau": "nouveau"}


def family(library: str) -> str:
    """The same for a driver's 32-bit and 64-bit libraries, and from version to version."""
    name = ntpath.basename(library.strip()).lower()
    known = (found for pattern, found in _FAMILIES.items() if re.search(pattern, name))
    return next(known, re.sub(r"[-_]?(32|64|x86|x64)|\..*", "", name))


def made_by(vendor: str, description: str) -> bool:
    return bool(re.search(_DEVICE_VENDORS[vendor], description, re.IGNORECASE))
