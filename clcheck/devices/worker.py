"""The process that holds one driver, and the only code that loads pyopencl for a build.

It is run as a script and imports nothing of clcheck. It reads one JSON request a line, and answers
each with lines of JSON: what it has learnt so far with the stage that it enters next, so that a
crash loses nothing, and at last a line with "done".
"""

import contextlib
import json
import os
import signal
import sys
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import Any

Reply = dict[str, Any]

cl: Any = None  # pyopencl, once the driver's output has been turned away from the replies

NO_PLATFORM, NO_DEVICE = -1001, -1
PR_SET_PDEATHSIG = 1
UNLINKABLE = b"int clcheck_f(void); kernel void k(global int *o) { *o = clcheck_f(); }"


def main() -> None:
    global cl
    requests = os.fdopen(os.dup(0))
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if sys.platform == "linux":
        import ctypes
        import resource

        # A hung driver never reads the closed pipe, so the kernel must end it with its parent.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    cl = import_module("pyopencl")
    actions: dict[str, Callable[..., Iterator[Reply]]]
    actions = {"list": list_devices, "open": open_device, "build": build}
    for line in requests:
        request = json.loads(line)
        for reply in actions[request.pop("action")](**request):
            print(json.dumps(reply), file=replies, flush=True)
        print('{"done": true}', file=replies, flush=True)
    os._exit(0)  # drivers are known to crash or hang in their exit handlers


def list_devices() -> Iterator[Reply]:
    found = []
    for p, platform in enumerate(_or_none(cl.get_platforms, NO_PLATFORM)):
        for d, device in enumerate(_or_none(platform.get_devices, NO_DEVICE)):
            found.append({"index": [p, d], **_describe(platform, device)})
    yield {"devices": found}


def _or_none(query: Any, empty_code: int) -> list[Any]:
    try:
        return list(query())
    except cl.Error as error:
        if error.code != empty_code:
            raise
        return []


def _describe(platform: Any, device: Any) -> Reply:
    languages, features = [], []
    if device.version.split()[1] >= "3":  # Oclgrind answers too, with versions that it lacks
        with contextlib.suppress(cl.Error, AttributeError):
            versions = [entry.version for entry in device.opencl_c_all_versions]
            languages = [f"CL{version >> 22}.{version >> 12 & 0x3FF}" for version in versions]
            features = [entry.name for entry in device.opencl_c_features]
    is_nvidia = "cl_nv_device_attribute_query" in device.extensions
    return {
        "name": device.name.strip(),
        "platform": platform.name.strip(),
        "vendor": device.vendor.strip(),
        "type": device.type,
        "version": device.version.strip(),
        "driver_version": device.driver_version.strip(),
        "language": device.opencl_c_version,
        "languages": languages,
        "extensions": device.extensions.split(),
        "features": features,
        "images": bool(device.image_support),
        "compiler": bool(device.compiler_available),
        "address_bits": device.address_bits,
        "work_item_sizes": device.max_work_item_sizes,
        "registers": device.registers_per_block_nv if is_nvidia else 0,
        "limits": {
            "local_memory": device.local_mem_size,
            "constant_memory": device.max_constant_buffer_size,
            "constant_args": device.max_constant_args,
            "parameter_size": device.max_parameter_size,
            "work_group_size": device.max_work_group_size,
        },
    }


@cache
def _open(platform: int, index: int) -> tuple[Any, Any]:
    device = cl.get_platforms()[platform].get_devices()[index]
    return device, cl.Context([device])


def open_device(index: list[int]) -> Iterator[Reply]:
    try:
        _open(*index)
    except cl.Error as error:
        yield {"error": _explain(error)}


def build(
    index: list[int], source: str, options: str, folder: str, compile_only: bool
) -> Iterator[Reply]:
    device, context = _open(*index)
    os.chdir(folder)  # drivers look for includes in the working folder before any other
    yield {"stage": "compile"}
    try:
        program, error = _compile(context, device, _bytes(source), _bytes(options))
        yield {"log": _log(program, device), "error": error}
        if error or compile_only:
            return
        yield {"stage": "kernels"}
        kernels = []
        for name in _kernel_names(program):
            kernels.append(_inspect(program, name, device))
        yield {"kernels": kernels, "stage": "codegen"}
        if kernels:
            program.get_info(cl.program_info.BINARY_SIZES)  # PoCL generates no code until now
            yield {"log": _log(program, device), "withheld": _withheld(context, device)}
    except cl.Error as error:
        yield {"error": _explain(error)}


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _compile(context: Any, device: Any, source: bytes, options: bytes) -> tuple[Any, str]:
    # pyopencl's public `Program` adds options, drops quotes, and has a cache that loses the log.
    try:
        program = cl._cl._Program(context, source)
    except TypeError:  # before 2026.1.2 it takes only text; a `?` for each stray byte keeps columns
        text = source.decode("utf-8", "surrogateescape").encode("utf-8", "replace").decode()
        program = cl._cl._Program(context, text)
    try:
        program._build(options=options, devices=[device])
    except cl.Error as error:
        return program, _explain(error)
    return program, ""


def _log(program: Any, device: Any) -> str:
    try:
        return str(program.get_build_info(device, cl.program_build_info.LOG))
    except UnicodeDecodeError as error:
        return error.object.decode("utf-8", "replace")


def _kernel_names(program: Any) -> list[str]:
    try:
        # Asked for the names of no kernels, NVIDIA crashes and Intel fails.
        if not program.get_info(cl.program_info.NUM_KERNELS):
            return []
        names = program.get_info(cl.program_info.KERNEL_NAMES).split(";")
    except cl.Error:  # OpenCL 1.1 lacks both queries
        names = [kernel.function_name for kernel in program.all_kernels()]
    return [name for name in names if name]


def _inspect(program: Any, name: str, device: Any) -> Reply:
    info = cl.kernel_work_group_info
    try:
        query = cl._cl.Kernel(program, name).get_work_group_info
        return {
            "name": name,
            "work_group_size": query(info.WORK_GROUP_SIZE, device),
            "required_size": query(info.COMPILE_WORK_GROUP_SIZE, device),
            "local_memory": query(info.LOCAL_MEM_SIZE, device),
            "private_memory": query(info.PRIVATE_MEM_SIZE, device),
        }
    except cl.Error as error:
        return {"name": name, "error": _explain(error)}


def _withheld(context: Any, device: Any) -> str:
    """What PoCL's code generator said.

    PoCL keeps that back, errors and all, and pastes it into the log of the next program that fails
    to link. Failing one on purpose brings it out, and keeps it from another program's log.
    """
    if device.platform.name != "Portable Computing Language":
        return ""
    return _log(_compile(context, device, UNLINKABLE, b"")[0], device)


def _explain(error: Any) -> str:
    try:
        return f"{error.routine} returned CL_{cl.status_code.to_string(error.code)}"
    except ValueError:
        return f"{error.routine} returned {error.code}"


if __name__ == "__main__":
    main()
