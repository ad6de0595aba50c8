"""The Khronos loader's search on Windows, as a function of what the registry holds."""

from collections.abc import Iterator, Mapping

from clcheck.doctor.model import Driver, RegistryValue, WindowsFacts

ELEVATED = "the loader ignores this variable in an elevated process"
STOPS = "at over 4 bytes it stops the loader from reading the rest of the key"
HIDDEN = "the loader stops reading the key at the earlier value"
_DWORD_SIZE = 4
# By whether the process is for Arm, and its bits
_MAPPING_LAYER_FOLDERS = {
    (False, 32): "x86",
    (False, 64): "x64",
    (True, 32): "arm",
    (True, 64): "arm64",
}


def registered_drivers(
    facts: WindowsFacts, variables: Mapping[str, str], bits: int, machine: str = "x86"
) -> list[Driver]:
    """What the loader of a process of `bits` and `machine` meets, in its order."""
    drivers = list(_from_variable(facts, variables, "OCL_ICD_FILENAMES"))
    wow = bits != facts["bits"]
    for adapter in facts["adapters"]:
        if library := adapter["driver_wow"] if wow else adapter["driver"]:
            source = f"OpenCLDriverName{'Wow' if wow else ''} of {adapter['name']}"
            waiting = "the adapter awaits a restart" if adapter["needs_restart"] else None
            drivers.append(Driver(library, source, waiting))
    if folder := facts["mapping_layer"]:
        library = rf"{folder}\{_MAPPING_LAYER_FOLDERS[machine == 'Arm', bits]}\OpenCLOn12.dll"
        drivers.append(Driver(library, "the Microsoft.D3DMappingLayers package"))
    for value, unread in _as_read(facts["vendors"], bits):
        skipped = unread
        if value.get("size", 0) > _DWORD_SIZE:
            skipped = f"its registry value is not a DWORD, and {STOPS}"
        elif value["number"] is None:
            skipped = "its registry value is not a DWORD"
        elif value["number"]:
            skipped = f"its registry value is {value['number']}, and only 0 enables it"
        if value["name"]:
            drivers.append(Driver(value["name"], khronos_key(facts, bits, "Vendors"), skipped))
    return drivers


def registered_layers(facts: WindowsFacts, variables: Mapping[str, str], bits: int) -> list[Driver]:
    """A layer's number is its priority, so that any number enables it."""
    key = khronos_key(facts, bits, "Layers")
    values = _as_read(facts["layers"], bits)
    layers = [Driver(v["name"], key, unread) for v, unread in values if v["number"] is not None]
    return [*layers, *_from_variable(facts, variables, "OPENCL_LAYERS")]


def _as_read(values: list[RegistryValue], bits: int) -> Iterator[tuple[RegistryValue, str | None]]:
    """A key's values in order, each with the reason if the loader never gets to it.

    It reads each into a DWORD, and takes the error for a larger one as the end of the key.
    """
    unread = None
    for value in values:
        if value["bits"] == bits:
            yield value, unread
            if value.get("size", 0) > _DWORD_SIZE:
                unread = unread or f"{HIDDEN} {value['name'] or '(Default)'}, which is over 4 bytes"


def khronos_key(facts: WindowsFacts, bits: int, name: str) -> str:
    view = "" if bits == facts["bits"] else "WOW6432Node\\"
    return rf"HKLM\SOFTWARE\{view}Khronos\OpenCL\{name}"


def _from_variable(
    facts: WindowsFacts, variables: Mapping[str, str], name: str
) -> Iterator[Driver]:
    for library in filter(None, variables.get(name, "").split(";")):
        yield Driver(library, name, ELEVATED if facts["elevated"] else None)
