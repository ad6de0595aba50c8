"""Why one driver does not load, or has no device."""

import ntpath
from collections.abc import Iterator

from clcheck.doctor import variables
from clcheck.doctor.model import (
    Cure,
    Diagnosis,
    DriverFacts,
    Folder,
    Registration,
    Snapshot,
    Trial,
    all_devices,
    devices_of,
    diagnosis,
    has_gpu,
    proof,
)
from clcheck.doctor.registrations import ELEVATED, HIDDEN
from clcheck.doctor.vendors import family

CACHE_REMEDY = "Set POCL_CACHE_DIR, or XDG_CACHE_HOME, to a folder that this user may write in."
_STRAY = {
    "\r": "a carriage return (a Windows line end)",
    "\n": "a second line",
    "\ufeff": "a byte-order mark",
    "\t": "a tab",
    '"': "quotes",
    "'": "quotes",
}


def diagnose(snapshot: Snapshot) -> Iterator[Diagnosis]:
    for driver in snapshot["drivers"]:
        trial = driver["trial"]
        if trial is None:
            if driver["skipped"] != ELEVATED:  # told once, with the variable
                yield skipped(driver)
        elif trial["ended"] == "unloadable":
            yield _unloadable(snapshot, driver, trial)
        elif trial["ended"] != "done" and trial["stage"] != "testing":
            yield _broken(driver, trial)
        elif not devices_of(trial):
            yield _without_device(snapshot, driver, trial)
    yield from _listed_twice(snapshot)


def _name(driver: Registration) -> str:
    return ntpath.basename(driver["library"].strip()) or driver["library"]


def _origin(driver: Registration) -> str:
    return f"{driver['source']} names {driver['library']}"


def skipped(driver: Registration) -> Diagnosis:
    source, reason = driver["source"], driver["skipped"] or ""
    if not driver["library"]:
        return diagnosis(
            "bad-icd-file",
            f"{source} names no driver: {reason}",
            ["a loader passes over such a file without a word"],
            "Make it a file that everyone may read, with one line: the driver's library.",
        )
    if reason.startswith(HIDDEN):
        return diagnosis(
            "hidden-registry-value",
            f"The driver {_name(driver)} is hidden by another registry value",
            [_origin(driver), reason],
            f"Delete that value from {source}, or make it a DWORD, as an administrator.",
            driver=driver["library"],
        )
    restart = "restart" in reason
    return diagnosis(
        "restart-needed" if restart else "disabled-registry-value",
        f"The driver {_name(driver)} is {'not in use yet' if restart else 'disabled'}",
        [_origin(driver), reason],
        "Restart Windows."
        if restart
        else f"Make the value {driver['library']} in {source} a DWORD of 0, as an administrator.",
        driver=driver["library"],
    )


def unusable_file(driver: Registration, architecture: str, error: str | None) -> Diagnosis | None:
    """What is wrong that shows without loading the driver."""
    name, source = _name(driver), driver["source"]
    if driver["path"] is None and (stray := _stray_characters(driver["library"])):
        return diagnosis(
            "stray-characters",
            f"{source} has stray characters: {stray}",
            [f"the loader takes all of {driver['library']!a} as the library's name"],
            "Leave only the library's name or path there, on one line with a Unix line end.",
            driver=driver["library"],
        )
    if driver["path"] is None:
        return diagnosis(
            "missing-library",
            f"The driver's library {name} is missing",
            [_origin(driver), error or "there is no such file"],
            f"Reinstall the driver, or give the library's full path in {source}. "
            "If the driver was removed on purpose, remove that entry too.",
            driver=driver["library"],
        )
    if driver["architecture"] not in (None, architecture):
        return diagnosis(
            "wrong-bitness",
            f"The driver {name} is {driver['architecture']}, and the process is {architecture}",
            [_origin(driver), error],
            f"Install the {architecture} build of the driver and register that one.",
            driver=driver["library"],
        )
    return None


def _stray_characters(library: str) -> str:
    found = [description for letter, description in _STRAY.items() if letter in library]
    if any(line != line.strip(" ") for line in library.strip("\ufeff").splitlines()):
        found.append("a leading or trailing space")
    if not found and not library.isprintable():
        found.append("an invisible character")
    return ", ".join(dict.fromkeys(found))


def _unloadable(snapshot: Snapshot, driver: DriverFacts, trial: Trial) -> Diagnosis:
    if found := unusable_file(driver, snapshot["process"]["architecture"], trial["error"]):
        # Where both builds of a driver are registered, each process passes over one.
        twin = found.problem["kind"] == "wrong-bitness" and any(
            family(other["library"]) == family(driver["library"]) and devices_of(other["trial"])
            for other in snapshot["drivers"]
        )
        return found._replace(fault=not twin)
    evidence = [_origin(driver), trial["error"], *map(proof, driver["cures"])]
    if driver["missing"]:
        missing = ", ".join(driver["missing"])
        return diagnosis(
            "missing-dependency",
            f"The driver {_name(driver)} needs {missing}, which cannot be found",
            evidence,
            f"Install {missing}, or add its folder to "
            f"{'PATH' if snapshot['windows'] else 'LD_LIBRARY_PATH'}.",
            driver=driver["library"],
        )
    return diagnosis(
        "unloadable-driver",
        f"The driver {_name(driver)} does not load",
        evidence,
        _remedy(driver, "Check that this user may read the file; if so, reinstall the driver."),
        driver=driver["library"],
    )


def _remedy(driver: DriverFacts, otherwise: str) -> str:
    return f"Run with {driver['cures'][0]['change']}." if driver["cures"] else otherwise


def _broken(driver: DriverFacts, trial: Trial) -> Diagnosis:
    evidence = [_origin(driver), trial["error"], trial["output"], *map(proof, driver["cures"])]
    if trial["ended"] == "not-a-driver":
        kind, title = "not-a-driver", f"{_name(driver)} is not a driver that a loader can use"
        remedy = f"Name the vendor's ICD library in {driver['source']}, or remove that entry."
    else:
        verb = "crashes" if trial["ended"] == "crashed" else "hangs"
        kind, title = f"driver-{verb}", f"The driver {_name(driver)} {verb} while {trial['stage']}"
        remedy = f"Update the driver, or remove it from {driver['source']}: until then it takes "
        remedy = _remedy(driver, f"{remedy}down every program that lists platforms.")
    return diagnosis(kind, title, evidence, remedy, driver=driver["library"])


def _without_device(snapshot: Snapshot, driver: DriverFacts, trial: Trial) -> Diagnosis:
    platforms = trial["platforms"]
    shown = [
        *(f"the platform {p['name']} has no device" for p in platforms),
        *(platform["error"] for platform in platforms),
        None if platforms else "it loads, but offers no platform",
        trial["error"],
        trial["output"],
    ]
    evidence = [_origin(driver), *shown]
    if driver["cures"] and devices_of(driver["cures"][0]["trial"]):
        return _cured(snapshot, driver, driver["cures"][0], evidence)
    linux, windows, maker = snapshot["linux"], snapshot["windows"], family(driver["library"])
    makers = [gpu["vendor"] for gpu in linux["gpus"]] if linux else []
    present = maker in makers or (
        windows and any(a["vendor"] == maker for a in windows["adapters"])
    )
    check = "check that this driver supports it, and matches the release of its kernel driver."
    return diagnosis(
        "driver-without-device",
        f"The driver {_name(driver)} finds no device",
        [*evidence, *variables.settings(snapshot["variables"], variables.DEVICE_FILTERS)],
        f"The machine has a GPU from {maker}: {check}"
        if present
        else f"This is normal on a machine without its hardware. If the hardware is there, {check}",
        fault=not all_devices(snapshot) or bool(present and not has_gpu(snapshot, maker)),
        driver=driver["library"],
    )


def describe_cache(cache: Folder) -> str:
    return f"{cache['path']} (from {cache['source']}): {cache['fault']}"


def _cured(
    snapshot: Snapshot, driver: DriverFacts, cure: Cure, evidence: list[str | None]
) -> Diagnosis:
    name, settings, cache = _name(driver), snapshot["variables"], snapshot["cache"]
    fault = True
    if cure["kind"] == "cache" and cache:
        kind = "unwritable-cache"
        title = f"The driver {name} has no device because its cache folder is not writable"
        evidence.append(describe_cache(cache))
        remedy = CACHE_REMEDY
    elif cure["kind"] == "rusticl":
        kind, title = "rusticl-not-enabled", "rusticl is installed but not enabled"
        value = settings.get("RUSTICL_ENABLE")
        evidence.append("RUSTICL_ENABLE is not set" if value is None else f"RUSTICL_ENABLE={value}")
        remedy = f"To use it, set {cure['change']}."
        # It comes with Mesa, so it is often there unasked.
        offered = devices_of(cure["trial"]).values()
        gains_gpu = any(device["type"] == "GPU" for device in offered) and not has_gpu(snapshot)
        fault = gains_gpu or not all_devices(snapshot)
    else:
        names = tuple(cure["change"].removesuffix(" unset").split(" and "))
        kind, title = "hidden-by-variable", f"{' and '.join(names)} hides the devices of {name}"
        evidence += variables.settings(settings, names)
        remedy = f"Unset {' and '.join(names)}, or correct the value."
    evidence.append(proof(cure))
    return diagnosis(kind, title, evidence, remedy, fault=fault, driver=driver["library"])


def _listed_twice(snapshot: Snapshot) -> Iterator[Diagnosis]:
    sources: dict[str, list[DriverFacts]] = {}
    for driver in snapshot["drivers"]:
        if driver["path"] and devices_of(driver["trial"]):
            sources.setdefault(driver["path"], []).append(driver)
    repeating = {loader["role"] for loader in snapshot["loaders"] if loader["kind"] == "ocl-icd"}
    for same in sources.values():
        if any(sum(role in driver["loaders"] for driver in same) > 1 for role in repeating):
            yield diagnosis(
                "listed-twice",
                f"The driver {_name(same[0])} is registered twice",
                [*map(_origin, same), "ocl-icd then lists its platform twice"],
                "Remove all but one of these.",
                fault=False,
                driver=same[0]["library"],
            )
