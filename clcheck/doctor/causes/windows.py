"""Why a Windows process, a service or a 32-bit one above all, lacks devices that others have."""

from collections.abc import Iterator, Sequence

from clcheck.doctor import variables
from clcheck.doctor.causes.drivers import skipped, unusable_file
from clcheck.doctor.model import (
    Adapter,
    Diagnosis,
    Registration,
    Snapshot,
    WindowsFacts,
    diagnosis,
    has_gpu,
)
from clcheck.doctor.registrations import khronos_key
from clcheck.doctor.vendors import PCI_VENDORS, family


def diagnose(snapshot: Snapshot, facts: WindowsFacts) -> Iterator[Diagnosis]:
    bits, own, others = snapshot["process"]["bits"], snapshot["drivers"], snapshot["other_drivers"]
    if facts["bits"] == 64:
        yield from only_for_other_bitness(facts, bits, own, others)
        # Problems that affect only programs of the other bitness do not count against this one.
        other_bits = 96 - bits
        for found in (
            *only_for_other_bitness(facts, other_bits, others, own),
            *unusable_registrations(others, other_bits),
        ):
            yield found._replace(fault=False)
    families = {family(driver["library"]) for driver in (*own, *others)}
    unseen = [a for a in facts["adapters"] if a["vendor"] and not has_gpu(snapshot, a["vendor"])]
    for adapter in unseen:
        named = adapter["driver"] or adapter["driver_wow"] or adapter["vendor"] in families
        if adapter["problem"] and not adapter["needs_restart"]:
            yield _not_working(adapter)._replace(fault=not has_gpu(snapshot))
        elif not named:
            yield _without_driver(adapter)._replace(fault=not has_gpu(snapshot))
    if facts["session"] == 0 and (unseen or not has_gpu(snapshot)):
        yield diagnosis(
            "session-0",
            "This process runs in session 0, as services do",
            [
                *(f"no device stands for {adapter['name']}" for adapter in unseen),
                "Windows Vista and 7 give session 0 no GPU; later, it depends on the driver",
            ],
            "If a console has the GPU (`clcheck doctor --compare` tells), update the driver, "
            "or have the service start the work in a user's session.",
            certain=False,
            fault=bool(unseen) or not any(driver["trial"] for driver in own),
        )
    ignored = variables.settings(snapshot["variables"], ("OCL_ICD_FILENAMES", "OPENCL_LAYERS"))
    if facts["elevated"] and ignored:
        yield diagnosis(
            "elevated",
            "The loader ignores its variables, because this process is elevated",
            [*ignored, "its integrity level is above medium, as a service's usually is"],
            r"Register the library under HKLM\SOFTWARE\Khronos\OpenCL, or run without elevation.",
        )


def only_for_other_bitness(
    facts: WindowsFacts, bits: int, own: Sequence[Registration], others: Sequence[Registration]
) -> Iterator[Diagnosis]:
    """Drivers that a process of `bits` lacks, though the other kind has them."""
    seen = {family(driver["library"]) for driver in own}
    for driver in others:
        name = family(driver["library"])
        usable = not driver["skipped"] and driver["path"] and driver["bits"] != bits
        if usable and name not in seen and driver["source"] != "OCL_ICD_FILENAMES":
            seen.add(name)
            value = "OpenCLDriverName" if bits == facts["bits"] else "OpenCLDriverNameWow"
            yield diagnosis(
                "other-bitness-only",
                f"{bits}-bit programs do not get the {name} driver: it is registered for "
                f"{96 - bits}-bit programs only",
                [
                    f"{driver['source']} names {driver['library']}",
                    f"it is in neither an adapter's {value} nor "
                    f"{khronos_key(facts, bits, 'Vendors')}",
                ],
                f"Build the program as {96 - bits}-bit, or install a release of the driver "
                f"that has a {bits}-bit part.",
                # Few drivers for the CPU come in both builds, and few programs miss them.
                fault=name in PCI_VENDORS.values() or not own,
                driver=driver["library"],
            )


def unusable_registrations(drivers: Sequence[Registration], bits: int) -> Iterator[Diagnosis]:
    """What shows without a process of that bitness to load them in."""
    for driver in drivers:
        wanted = driver["architecture"] if driver["bits"] == bits else None
        if driver["skipped"]:
            found: Diagnosis | None = skipped(driver)
        else:
            found = unusable_file(driver, wanted or f"{bits}-bit", None)
        if found:
            found.problem["title"] += f" (for {bits}-bit programs)"
            yield found


def _not_working(adapter: Adapter) -> Diagnosis:
    return diagnosis(
        "adapter-not-working",
        f"Windows has stopped or disabled {adapter['name']}",
        [f"Device Manager gives it the problem code {adapter['problem']}"],
        "Enable it in Device Manager, or reinstall its driver.",
    )


def _without_driver(adapter: Adapter) -> Diagnosis:
    return diagnosis(
        "gpu-without-driver",
        f"No OpenCL driver is registered for {adapter['name']}",
        [f"{adapter['key']} has no OpenCLDriverName", "the Vendors key has no driver of its maker"],
        f"Install the full graphics driver from {adapter['vendor']}; "
        "the one from Windows Update may lack OpenCL.",
    )
