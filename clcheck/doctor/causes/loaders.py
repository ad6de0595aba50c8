"""What is wrong with a loader, or with where it looks."""

from collections.abc import Iterator

from clcheck.doctor import variables
from clcheck.doctor.model import (
    Diagnosis,
    DriverFacts,
    LoaderFacts,
    Snapshot,
    all_devices,
    devices_of,
    diagnosis,
    loader_name,
    proof,
)

_NO_PLATFORM = "programs find no platform: they get -1001 (CL_PLATFORM_NOT_FOUND_KHR)"
_INSTALL_DRIVER = (
    "Install the OpenCL driver of the GPU's maker, or one for the CPU: "
    "`pip install 'clcheck[pocl]'` on x86-64 Linux, or the system's PoCL package."
)


def diagnose(snapshot: Snapshot) -> Iterator[Diagnosis]:
    system_drivers = [d for d in snapshot["drivers"] if d["loaders"] != ["pyopencl"]]
    # With only drivers from pip nothing is broken, but other programs cannot use them.
    pip_only = not system_drivers and bool(all_devices(snapshot))
    yield from _search(snapshot, system_drivers, pip_only)
    if all(loader["role"] == "pyopencl" for loader in snapshot["loaders"]):
        yield diagnosis(
            "no-loader",
            f"The system has no {snapshot['process']['architecture']} OpenCL loader",
            ["programs that link to OpenCL cannot start; pyopencl's wheels bring their own loader"],
            "Reinstall the graphics driver, which puts OpenCL.dll in the system's folder."
            if snapshot["windows"]
            else "Install it: ocl-icd-libopencl1 on Debian and Ubuntu, ocl-icd elsewhere.",
            fault=not pip_only,
        )
    for loader in snapshot["loaders"]:
        yield from _loader(snapshot, loader)
    yield from _ignored_variables(snapshot)
    if error := snapshot["pyopencl"]:
        yield diagnosis(
            "pyopencl-unusable",
            "pyopencl cannot be imported",
            [error, "`clcheck build` and `clcheck devices` need it; other programs do not"],
            "Run `pip install --force-reinstall pyopencl`.",
            fault=error != "not installed",
        )


def _search(snapshot: Snapshot, drivers: list[DriverFacts], pip_only: bool) -> Iterator[Diagnosis]:
    folders = snapshot["vendor_folders"]
    looked = [f"{f['path']}: {f['fault'] or 'no file there ends in .icd'}" for f in folders[:1]]
    found = {driver["path"] for driver in drivers}
    hidden = [d for d in snapshot["hidden_drivers"] if d["path"] and d["path"] not in found]
    if folders and folders[0]["source"] != "default" and (hidden or not drivers):
        name = folders[0]["source"]
        yield diagnosis(
            "search-redirected",
            f"{name} hides the drivers in the usual folder"
            if hidden
            else f"{name} leads to no driver",
            [
                f"{name}={folders[0]['path']}",
                *([] if drivers else looked),
                *(f"passed over: {d['source']}, which names {d['library']}" for d in hidden),
                None if drivers else _NO_PLATFORM,
            ],
            f"Unset {name}, or point it at a folder that holds every .icd file that you need.",
            fault=not drivers and not pip_only,
        )
    if pip_only:
        if snapshot["drivers"]:
            yield diagnosis(
                "pyopencl-only",
                "Only pyopencl has a driver: other programs find no platform",
                [f"{d['source']} is read by pyopencl's loader alone" for d in snapshot["drivers"]],
                "For other programs, install a driver with the system's package manager.",
                fault=False,
            )
    elif not drivers and not hidden and snapshot["process"]["system"] != "macos":
        registry = "no display adapter names one, and the Vendors key has none for this bitness"
        yield diagnosis(
            "no-driver",
            "No OpenCL driver is registered",
            [*(looked or [registry]), _NO_PLATFORM],
            _INSTALL_DRIVER,
        )


def _loader(snapshot: Snapshot, loader: LoaderFacts) -> Iterator[Diagnosis]:
    name, trial = loader_name(loader), loader["trial"]
    title = name[0].upper() + name[1:] if loader["role"] != "pyopencl" else name
    own = [d for d in snapshot["drivers"] if loader["role"] in d["loaders"] and d["trial"]]
    alone = [driver for driver in own if devices_of(driver["trial"])]
    evidence = [loader["path"], trial["error"], trial["output"], *map(proof, loader["cures"])]
    cure = f"Run with {loader['cures'][0]['change']}." if loader["cures"] else None
    if trial["ended"] in ("unloadable", "not-a-driver"):
        wanted = f"a {snapshot['process']['architecture']} OpenCL loader"
        remedy = cure or (f"Name {wanted}." if loader["role"] == "given" else "Reinstall it.")
        yield diagnosis("unloadable-loader", f"{title} does not load", evidence, remedy)
    elif trial["ended"] != "done" and trial["stage"] != "testing":
        ends = [driver["trial"]["ended"] for driver in own if driver["trial"]]
        if trial["ended"] not in ends:  # else that driver has been named
            verb = "crashes" if trial["ended"] == "crashed" else "hangs"
            yield diagnosis(
                "loader-fails",
                f"{title} {verb} while {trial['stage']}, though no driver does so alone",
                [*evidence, *(f"works alone: {driver['library']}" for driver in alone)],
                cure
                or "Two drivers may clash, as two builds of PoCL or of LLVM do. "
                "Register one at a time to find the pair, and keep one of them.",
            )
    elif lost := [d for d in alone if devices_of(d["trial"]).keys() - devices_of(trial).keys()]:
        old = snapshot["windows"] and loader["kind"] == "khronos" and not loader["reads_adapters"]
        replaced = loader["kind"] == "other" or any(
            "replaces" in interposer["detail"] for interposer in snapshot["interposed"]
        )
        for driver in lost:
            yield diagnosis(
                "driver-passed-over",
                f"{title} does not list the devices of {driver['library']}",
                [
                    f"alone, that driver finds {', '.join(devices_of(driver['trial']))}",
                    *evidence,
                    "this loader is too old to read the keys of display adapters" if old else None,
                    *variables.settings(
                        snapshot["variables"], (*variables.SEARCH, *variables.PRELOAD)
                    ),
                ],
                cure
                or "Use a current loader. To see its reasons, run the program with "
                "OCL_ICD_DEBUG=7 (ocl-icd) or OCL_ICD_ENABLE_TRACE=1 (Khronos).",
                # A simulator that takes the loader's place hides the drivers on purpose.
                fault=not (replaced and devices_of(trial)),
                driver=driver["library"],
            )
    elif loader["kind"] == "apple" and not devices_of(trial):
        remedy = "Apple's framework has no other drivers; a virtual machine may offer it no device."
        yield diagnosis("no-driver", "The OpenCL framework has no device", evidence, remedy)
    if loader["shadows"] or (loader["kind"] == "other" and loader["role"] == "system"):
        yield diagnosis(
            "replaced-loader",
            "The loader has been replaced",
            [
                f"programs get {loader['path']}",
                loader["shadows"] and f"it shadows {loader['shadows']}",
                "it is neither ocl-icd nor the Khronos loader: a wrapper, a layer or one driver"
                if loader["kind"] == "other"
                else None,
                *variables.settings(snapshot["variables"], variables.LIBRARY_PATHS),
            ],
            "If programs behave differently here, try them with the usual loader.",
            fault=False,
        )


def _ignored_variables(snapshot: Snapshot) -> Iterator[Diagnosis]:
    known = [loader for loader in snapshot["loaders"] if loader["kind"] in ("ocl-icd", "khronos")]
    names = (*variables.SEARCH, *variables.LAYERS)
    for name, value in variables.among(snapshot["variables"], names).items():
        deaf = [loader for loader in known if name not in loader["variables"]]
        if value and deaf:
            yield diagnosis(
                "ignored-variable",
                f"{name} is ignored by {' and by '.join(map(loader_name, deaf))}",
                [f"{name}={value}", *(f"{loader['path']} never reads it" for loader in deaf)],
                "Register the library in the registry instead."
                if snapshot["windows"]
                else "Every loader on Linux reads OCL_ICD_VENDORS (a folder of .icd files), "
                "and those with layers read OPENCL_LAYERS.",
                fault=any(not devices_of(loader["trial"]) for loader in deaf),
            )
