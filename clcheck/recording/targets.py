"""The target for which a recorded program is read: the device that it was built for."""

import json
from functools import cache

from clcheck.project.extensions import FEATURE
from clcheck.project.targets import PROFILE_VERSION, Limits, load_target
from clcheck.recording.model import Device

# No query tells a driver's own macros, so they come from the profile of its kind.
_KINDS = {
    "NVIDIA": "nvidia",
    "Portable Computing": "pocl",
    "rusticl": "rusticl",
    "Apple": "apple",
    "AMD": "amd",
    "Intel": "intel",
    "ARM": "mali",
    "QUALCOMM": "adreno",
}


@cache
def target_of(device: Device | None) -> str:
    """A profile's text, which `Program.targets` takes in place of a name."""
    if device is None:
        return "portable"
    kinds = (kind for start, kind in _KINDS.items() if device.platform.startswith(start))
    kind = load_target(next(kinds, "portable"))
    # The driver has compiled the program, so it has whichever features that uses.
    features = sorted(name for name in kind.offered | kind.optional if name.startswith(FEATURE))
    limits = {name: getattr(device, name, None) for name in Limits._fields}
    profile = {
        "version": PROFILE_VERSION,
        "name": device.name,
        "address_bits": 32 if device.address_bits == 32 else 64,
        "extensions": list(device.extensions),
        "features": [name for name in features if device.images or "image" not in name],
        "macros": dict(kind.macros),
        "limits": {name: limit for name, limit in limits.items() if limit},
        "sub_group_sizes": list(kind.sub_group_sizes),
    }
    return json.dumps(profile)
