"""The Khronos loader's search on Windows, as a function of what the registry holds."""

from collections.abc import Iterator, Mapping

from clcheck.doctor.drivers import Driver
from clcheck.doctor.model import WindowsFacts

ELEVATED = "the loader ignores this variable in an elevated process"


def registered_drivers(
    facts: WindowsFacts, variables: Mapping[str, str], bits: int
) -> list[Driver]:
    """What the loader of a process of `bits` meets, in its order."""
    drivers = list(_from_variable(facts, variables, "OCL_ICD_FILENAMES"))
    wow = bits != facts["bits"]
    for adapter in facts["adapters"]:
        if library := adapter["driver_wow"] if wow else adapter["driver"]:
            source = f"OpenCLDriverName{'Wow' if wow else ''} of {adapter['name']}"
            waiting = "the adapter awaits a restart" if adapter["needs_restart"] else None
            drivers.append(Driver(library, source, waiting))
    if folder := facts["mapping_layer"]:
        library = rf"{folder}\{'x64' if bits == 64 else 'x86'}\OpenCLOn12.dll"
        drivers.append(Driver(library, "the Microsoft.D3DMappingLayers package"))
    for value in facts["vendors"]:
        if value["bits"] == bits:
            skipped = None
            if value["number"] is None:
                skipped = "its registry value is not a DWORD"
            elif value["number"]:
                skipped = f"its registry value is {value['number']}, and only 0 enables it"
            drivers.append(Driver(value["name"], khronos_key(facts, bits, "Vendors"), skipped))
    return drivers


def registered_layers(facts: WindowsFacts, variables: Mapping[str, str], bits: int) -> list[Driver]:
    """A layer's number is its priority, so that any number enables it."""
    key = khronos_key(facts, bits, "Layers")
    values = [v for v in facts["layers"] if v["bits"] == bits and v["number"] is not None]
    layers = [Driver(value["name"], key) for value in values]
    return [*layers, *_from_variable(facts, variables, "OPENCL_LAYERS")]


def khronos_key(facts: WindowsFacts, bits: int, name: str) -> str:
    view = "" if bits == facts["bits"] else "WOW6432Node\\"
    return rf"HKLM\SOFTWARE\{view}Khronos\OpenCL\{name}"


def _from_variable(
    facts: WindowsFacts, variables: Mapping[str, str], name: str
) -> Iterator[Driver]:
    for library in filter(None, variables.get(name, "").split(";")):
        yield Driver(library, name, ELEVATED if facts["elevated"] else None)
