"""Whether a program will start with the loader that it gets. Neither of them is run."""

import os
import sys
from collections.abc import Iterator
from typing import NamedTuple, TypedDict

from clcheck.doctor import variables
from clcheck.doctor.api import exported_version, newest_version, platform_version, version_of
from clcheck.doctor.executables import Executable, Import, is_loader_name, read_executable
from clcheck.doctor.libraries import (
    NATIVE_FORMAT,
    FoundLibrary,
    candidates,
    dependencies,
    find_library,
    is_privileged,
    this_program,
)
from clcheck.doctor.loaders import LOADER_NAMES
from clcheck.doctor.model import VERSION, Diagnosis, SetupProblem, diagnosis, problems_and_notes
from clcheck.doctor.snapshot import installed_platforms, locate
from clcheck.doctor.trials import DEFAULT_TIMEOUT
from clcheck.errors import ClcheckError

_GIVEN = "--loader"
_OLDER_CALLS = {
    "clCreateCommandQueueWithProperties": "clCreateCommandQueue",
    "clCreateSamplerWithProperties": "clCreateSampler",
    "clCreateBufferWithProperties": "clCreateBuffer",
    "clCreateImageWithProperties": "clCreateImage",
    "clCreateImage": "clCreateImage2D or clCreateImage3D",
    "clEnqueueMarkerWithWaitList": "clEnqueueMarker",
    "clEnqueueBarrierWithWaitList": "clEnqueueBarrier",
    "clGetExtensionFunctionAddressForPlatform": "clGetExtensionFunctionAddress",
}


class Call(TypedDict):
    name: str
    opencl: str | None  # the version that brought it
    binding: str
    imported_by: str
    missing: bool


class LoaderFile(TypedDict):
    path: str
    through: str
    architecture: str
    api: str | None
    file_version: str | None


class BinaryReport(TypedDict):
    version: int
    path: str
    format: str
    architecture: str
    needs: str | None  # the newest version of OpenCL among its imports
    imports: list[Call]
    loaders: list[LoaderFile]
    problems: list[SetupProblem]
    notes: list[SetupProblem]


class _Link(NamedTuple):
    """The files that ask for a loader by one name. The first to ask decides which they all get."""

    name: str
    chain: tuple[Executable, ...]
    users: list[Executable]


def check_binary(
    path: str, loader_path: str | None = None, timeout: float = DEFAULT_TIMEOUT
) -> BinaryReport:
    program = read_executable(path)
    given = read_executable(loader_path, exports=True) if loader_path else None
    if given and given.format != program.format:
        raise ClcheckError(f"{path} is {program.format}, and {loader_path} is {given.format}")
    calls: list[Call] = []
    loaders: list[LoaderFile] = []
    diagnoses: list[Diagnosis] = []
    for link in _links(program):
        found = FoundLibrary(given, _GIVEN) if given else _loader_for(link)
        loader = read_executable(found.library.path, exports=True) if found else None
        own = [_call(user, wanted, loader) for user in link.users for wanted in user.imports]
        calls += own
        if found and loader:
            loaders.append(_describe(loader, found.through))
            diagnoses += _against_loader(link, own, found._replace(library=loader))
        elif own or link.name in link.chain[-1].needed:
            diagnoses.append(_without_loader(link, own))
        diagnoses += _shadowing(link, own, given)
    if calls:
        diagnoses += _against_drivers(program, calls, timeout)
        diagnoses += _when_privileged(program)
    else:
        diagnoses.append(_no_imports(program))
    problems, notes = problems_and_notes(diagnoses)
    return BinaryReport(
        version=VERSION,
        path=path,
        format=program.format,
        architecture=program.architecture,
        needs=newest_version(call["name"] for call in calls),
        imports=calls,
        loaders=loaders,
        problems=problems,
        notes=notes,
    )


def _links(program: Executable) -> list[_Link]:
    """The program's libraries count too: if one of them cannot load, it does not start."""
    chains: list[tuple[Executable, ...]] = [(program,)]
    for needed in dependencies(program):
        system = needed.found and needed.found.system and program.format == "PE"
        if needed.found and not system and not is_loader_name(needed.name):
            chains.append((*needed.chain, needed.found.library))
    files = [chain[-1] for chain in chains]
    # An ELF import names no library, so a wrapper or a driver may supply it instead.
    supplied = {name for file in files for name in file.exports}
    for file in files:
        file.imports = [w for w in file.imports if w.version or w.name not in supplied]
    links: dict[str, _Link] = {}
    for chain in chains:
        for name in filter(is_loader_name, chain[-1].needed + chain[-1].delayed):
            links.setdefault(name.lower(), _Link(name, chain, [])).users.append(chain[-1])
    # A plug-in leaves its imports to its host, and a program may leave them to a library.
    first = next(iter(links.values()), _Link(LOADER_NAMES[program.format], (program,), []))
    linked = {user.path for link in links.values() for user in link.users}
    first.users.extend(file for file in files if file.imports and file.path not in linked)
    return list(links.values()) or [first]


def _loader_for(link: _Link) -> FoundLibrary | None:
    """Failing one that fits, one of another architecture: the error is then about that."""
    return find_library(link.name, link.chain) or next(candidates(link.name, link.chain), None)


def _call(user: Executable, wanted: Import, loader: Executable | None) -> Call:
    return Call(
        name=wanted.name,
        opencl=version_of(wanted.name),
        binding=wanted.binding,
        imported_by=user.path,
        missing=loader is not None and not _provides(loader, wanted),
    )


def _provides(loader: Executable, wanted: Import) -> bool:
    versions = loader.exports.get(wanted.name)
    if versions is None:
        return False
    if not wanted.version or not loader.versions:
        return True
    return wanted.version in (versions or loader.versions)


def _describe(loader: Executable, through: str) -> LoaderFile:
    return LoaderFile(
        path=loader.path,
        through=through,
        architecture=loader.architecture,
        api=exported_version(loader.exports),
        file_version=loader.file_version,
    )


def _line(call: Call, program: Executable) -> str:
    origin = (
        f"came with OpenCL {call['opencl']}" if call["opencl"] else "is in no version of OpenCL"
    )
    if call["name"].startswith("#"):
        origin = "is imported by its number"
    user = call["imported_by"]
    return f"{call['name']} {origin}" + (f" (used by {user})" if user != program.path else "")


def _against_loader(link: _Link, calls: list[Call], found: FoundLibrary) -> Iterator[Diagnosis]:
    program, loader = link.chain[0], found.library
    name, windows = os.path.basename(program.path), program.format == "PE"
    if not calls and link.name not in link.chain[-1].needed:
        return
    if not program.can_load(loader):
        error = "error 0xC000007B" if windows else '"wrong ELF class" or "cannot open"'
        yield diagnosis(
            "wrong-bitness",
            f"{name} is {program.architecture}, and its loader is {loader.architecture}",
            [f"the loader is {loader.path}, from {found.through}", f"this gives {error}"],
            f"Give it a {program.architecture} loader. "
            + (
                "64-bit Windows keeps the 64-bit one in System32 and the 32-bit one in SysWOW64."
                if windows
                else "Debian's is ocl-icd-libopencl1, with :i386 added for 32-bit x86."
            ),
        )
    versions = {wanted.version for user in link.users for wanted in user.imports if wanted.version}
    # The linker insists on a symbol version, even if only weak symbols carry it.
    lacking = sorted(versions - loader.versions) if loader.versions else []
    missing = [call for call in calls if call["missing"]]
    if fatal := [call for call in missing if call["binding"] != "weak" or lacking]:
        yield _missing_functions(program, fatal, found, lacking)
    elif missing:
        yield diagnosis(
            "optional-function",
            f"The loader lacks functions that {name} can start without",
            [_line(call, program) for call in missing],
            "They are weak imports: the program must test each for NULL before calling it.",
            fault=False,
        )
    if versions and not loader.versions:
        yield diagnosis(
            "no-symbol-versions",
            f'{name} prints "no version information available" as it starts',
            [f"{loader.path} has no symbol versions, unlike the loader it was linked against"],
            "This is harmless. The system's ocl-icd has the versions.",
            fault=False,
        )


def _missing_functions(
    program: Executable, calls: list[Call], found: FoundLibrary, versions: list[str]
) -> Diagnosis:
    loader, names = found.library, list(dict.fromkeys(call["name"] for call in calls))
    delayed = all(call["binding"] == "delayed" for call in calls)
    if delayed:
        symptom = "they are delay-loaded, so the first call to one raises exception 0xC06D007F"
    elif program.format == "PE":
        symptom = 'Windows stops it at start with "Entry Point Not Found" (0xC0000139)'
    elif versions:
        symptom = f'it stops at start with "version `{versions[0]}\' not found"'
    else:
        symptom = f'it stops with "undefined symbol: {names[0]}", at start or at the first call'
    api, needed = exported_version(loader.exports), newest_version(names)
    newer = f"a loader of OpenCL {needed} or later" if needed else "a loader that has them"
    if not found.system and found.through != _GIVEN:
        remedy = f"Remove {loader.path}, or replace it with {newer}."
    elif program.format == "PE":
        remedy = f"Update the graphics driver, which installs OpenCL.dll, to get {newer}."
    else:
        remedy = f"Install {newer} (ocl-icd or the Khronos loader)."
    if api and needed and api < needed:
        target = api.replace(".", "") + "0"
        remedy += f" Or rebuild the program with CL_TARGET_OPENCL_VERSION={target}"
        older = [f"{_OLDER_CALLS[name]} for {name}" for name in names if name in _OLDER_CALLS]
        remedy += f", using {' and '.join(older)}." if older else "."
    what = names[0] if len(names) == 1 else f"{len(names)} functions"
    return diagnosis(
        "missing-function",
        f"{os.path.basename(program.path)} imports {what}, which its loader lacks",
        [
            *(_line(call, program) for call in calls),
            f"{loader.path} has the functions of OpenCL {api}"
            if api
            else f"{loader.path} exports no OpenCL function",
            symptom,
        ],
        remedy,
        certain=not delayed,
    )


def _without_loader(link: _Link, calls: list[Call]) -> Diagnosis:
    program = link.chain[0]
    name, windows = os.path.basename(program.path), program.format == "PE"
    needed = newest_version(call["name"] for call in calls)
    if program.format != NATIVE_FORMAT:
        return diagnosis(
            "loader-unknown",
            f"Not checked against a loader: {name} is for another system",
            [
                f"no {link.name} comes with it",
                needed and f"it needs one of OpenCL {needed} or later",
            ],
            f"Copy {link.name} from the machine where it fails, and pass it with --loader.",
            fault=False,
        )
    error = "error 0xC0000135" if windows else '"cannot open shared object file"'
    return diagnosis(
        "no-loader",
        f"{name} needs {link.name}, which cannot be found",
        [f"no {program.architecture} {link.name} is on its search path", f"this gives {error}"],
        "Install the graphics driver, which brings OpenCL.dll."
        if windows
        else "Install a loader: ocl-icd-libopencl1 on Debian and Ubuntu, ocl-icd elsewhere.",
    )


def _shadowing(link: _Link, calls: list[Call], given: Executable | None) -> Iterator[Diagnosis]:
    program = link.chain[0]
    found = list(candidates(link.name, link.chain))
    own = next((f.library for f in found if f.system and program.can_load(f.library)), None)
    if not found or found[0].system:
        return
    first = read_executable(found[0].library.path, exports=True)
    if any(other and os.path.samefile(first.path, other.path) for other in (own, given)):
        return
    stray = found[0].through == "the program's folder" and link.name.lower() == "opencl.dll"
    if not stray and not (own and program.can_load(first)):
        return
    api = exported_version(first.exports)
    lacks = sorted({call["name"] for call in calls} - first.exports.keys())
    yield diagnosis(
        "stray-loader" if stray else "replaced-loader",
        f"{first.path} shadows the system's loader",
        [
            f"it is found first, through {found[0].through}",
            f"it is {first.architecture}"
            + (f", with the functions of OpenCL {api}" if api else ""),
            f"it lacks {', '.join(lacks)}" if lacks else None,
            f"the system's is {own.path}" if own else None,
            "driver updates never replace it, and an old one misses newer drivers"
            if stray
            else None,
        ],
        "Delete it and use the system's. If you ship it on purpose, name it with --loader."
        if stray
        else f"If that is not meant, take its folder out of {found[0].through}.",
        fault=stray,
    )


def _against_drivers(program: Executable, calls: list[Call], timeout: float) -> Iterator[Diagnosis]:
    usable = this_program().can_load(program)
    if not usable and program.format == NATIVE_FORMAT:
        yield from _for_other_bitness(program)
    if (newest_version(call["name"] for call in calls) or "1.0") == "1.0":
        return
    if not usable:
        yield diagnosis(
            "platforms-unknown",
            "Not checked against the versions of the installed platforms",
            ["this Python cannot load the drivers that the program would"],
            f"Run the doctor where the program runs, in a {program.architecture} Python.",
            fault=False,
        )
        return
    platforms = installed_platforms(timeout)
    too_old = []
    for platform in platforms:
        version = platform_version(platform["version"])
        if newer := [c for c in calls if version and c["opencl"] and c["opencl"] > version]:
            too_old.append((platform, version, newer))
    for platform, version, newer in too_old:
        yield diagnosis(
            "newer-than-platform",
            f"{os.path.basename(program.path)} imports functions newer than the platform "
            f"{platform['name']}, which has OpenCL {version}",
            [
                *(_line(call, program) for call in newer),
                "the loader passes such a call to a driver that lacks it, which usually crashes",
            ],
            "Make these calls only where CL_PLATFORM_VERSION is high enough, or update the driver.",
            certain=False,
            fault=len(too_old) == len(platforms),
        )


def _for_other_bitness(program: Executable) -> Iterator[Diagnosis]:
    """This process cannot load the drivers that the program would, but it can read them."""
    from clcheck.doctor.drivers import search

    registered = search(None)
    if sys.platform == "win32":
        from clcheck.doctor.causes.windows import only_for_other_bitness, unusable_registrations
        from clcheck.doctor.registrations import registered_drivers
        from clcheck.doctor.windows import windows_facts

        facts = windows_facts()
        own = [
            locate(driver, program)
            for driver in registered_drivers(facts, {}, program.bits, program.machine)
        ]
        others = [locate(driver, this_program()) for driver in registered]
        yield from only_for_other_bitness(facts, program.bits, own, others)
        yield from unusable_registrations(own, program.bits)
    else:
        own = [locate(driver, program) for driver in registered]
        if own and all(driver["architecture"] != program.architecture for driver in own):
            yield diagnosis(
                "other-bitness-only",
                f"No {program.architecture} driver is installed, so the program finds no platform",
                [f"{d['library']} is {d['architecture'] or 'missing'}" for d in own],
                f"Install the {program.architecture} build of the driver.",
                fault=False,
            )


def _when_privileged(program: Executable) -> Iterator[Diagnosis]:
    names = (*variables.SEARCH, *variables.LAYERS, *variables.LIBRARY_PATHS)
    ignored = variables.settings(variables.relevant_variables(), names)
    if ignored and program.format == "ELF" and is_privileged(program.path):
        yield diagnosis(
            "elevated",
            f"{os.path.basename(program.path)} is set-user-ID or set-group-ID, "
            "so variables may not reach it",
            [
                *ignored,
                "where that gives it new rights, the linker ignores LD_LIBRARY_PATH, "
                "and the Khronos loader ignores its variables",
            ],
            "Register the driver in /etc/OpenCL/vendors, by its full path.",
            certain=False,
            fault=False,
        )


def _no_imports(program: Executable) -> Diagnosis:
    return diagnosis(
        "no-imports",
        f"{os.path.basename(program.path)} imports no function from an OpenCL loader",
        ["nor do the libraries that it needs, of those that can be found here"],
        "If it loads a plug-in that uses OpenCL, check that file. "
        "Functions that it looks up as it runs cannot be checked.",
        fault=False,
    )
