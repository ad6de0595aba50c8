"""Run as a script, in a process of its own: load one driver or loader and try its devices.

    probe.py driver|loader|pyopencl-loader LIBRARY list|test
    probe.py pyopencl

It needs nothing but ctypes. Before each step that may crash or hang, it prints all that it knows
as one marked line of JSON, so the last such line tells how far it got.
"""

import ctypes
import json
import os
import sys
from collections.abc import Callable
from ctypes import byref, c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

MARK = "\n@clcheck-probe "
SOURCE = b"""
__kernel void doctor(__global int *values, int factor)
{
    int i = (int)get_global_id(0);
    values[i] = values[i] * factor + i;
}
"""
BEFORE = list(range(100, 116))
FACTOR = 3
AFTER = [value * FACTOR + i for i, value in enumerate(BEFORE)]

# Each function's place in a driver's dispatch table, its result and its arguments:
# p is a pointer, n a size, i 32 bits and f 64 bits of flags.
FUNCTIONS = {
    "clGetPlatformIDs": (0, "i ipp"),
    "clGetPlatformInfo": (1, "i pinpp"),
    "clGetDeviceIDs": (2, "i pfipp"),
    "clGetDeviceInfo": (3, "i pinpp"),
    "clCreateContext": (4, "p pipppp"),
    "clCreateCommandQueue": (9, "p ppfp"),
    "clCreateBuffer": (14, "p pfnpp"),
    "clCreateProgramWithSource": (26, "p pippp"),
    "clBuildProgram": (30, "i pipppp"),
    "clGetProgramBuildInfo": (33, "i ppinpp"),
    "clCreateKernel": (34, "p ppp"),
    "clSetKernelArg": (38, "i pinp"),
    "clEnqueueReadBuffer": (48, "i ppinnpipp"),
    "clEnqueueNDRangeKernel": (59, "i ppipppipp"),
}
TYPES: dict[str, Any] = {"p": c_void_p, "n": c_size_t, "i": c_int32, "f": c_uint64}
DEVICE_NOT_FOUND, PLATFORM_NOT_FOUND = -1, -1001
ERRORS = {
    DEVICE_NOT_FOUND: "CL_DEVICE_NOT_FOUND",
    -2: "CL_DEVICE_NOT_AVAILABLE",
    -3: "CL_COMPILER_NOT_AVAILABLE",
    -5: "CL_OUT_OF_RESOURCES",
    -6: "CL_OUT_OF_HOST_MEMORY",
    -11: "CL_BUILD_PROGRAM_FAILURE",
    -30: "CL_INVALID_VALUE",
    -33: "CL_INVALID_DEVICE",
    -43: "CL_INVALID_BUILD_OPTIONS",
    -45: "CL_INVALID_PROGRAM_EXECUTABLE",
    -46: "CL_INVALID_KERNEL_NAME",
    PLATFORM_NOT_FOUND: "CL_PLATFORM_NOT_FOUND_KHR",
}
PLATFORM_VERSION, PLATFORM_NAME = 0x901, 0x902
DEVICE_TYPE, COMPILER_AVAILABLE = 0x1000, 0x1028
DEVICE_NAME, DEVICE_VENDOR, DRIVER_VERSION = 0x102B, 0x102C, 0x102D
BUILD_LOG, ALL_DEVICES, READ_WRITE_COPY = 0x1183, 0xFFFFFFFF, 0x21
DEFAULT_DEVICE = 1
DEVICE_TYPES = {4: "GPU", 2: "CPU", 8: "accelerator"}

Lookup = Callable[[str], int | None]


class CallError(Exception):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


def function(address: int, signature: str) -> Any:
    prototype = getattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE)
    return prototype(*(TYPES[letter] for letter in signature.replace(" ", "")))(address)


def check(name: str, status: int) -> None:
    if status:
        raise CallError(f"{name} returned {status} ({ERRORS.get(status, 'an error')})", status)


if sys.platform == "win32":

    def load(library: str, as_loader: bool) -> Lookup:
        kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel32.LoadLibraryExW.restype = kernel32.GetProcAddress.restype = c_void_p
        # As the loader does, look for a driver's dependencies beside it first.
        handle = kernel32.LoadLibraryExW(library, None, 8 if os.path.isabs(library) else 0)
        if not handle:
            code = ctypes.get_last_error()
            message = ctypes.FormatError(code).strip().replace("%1", library)
            raise OSError(f"Windows error {code}: {message}")
        return lambda name: kernel32.GetProcAddress(c_void_p(handle), name.encode())

    def flush_driver_output() -> None:
        ctypes.CDLL("ucrtbase").fflush(None)

else:

    def load(library: str, as_loader: bool) -> Lookup:
        libc = ctypes.CDLL(None)
        libc.dlopen.restype = libc.dlsym.restype = c_void_p
        libc.dlerror.restype = ctypes.c_char_p
        scope = os.RTLD_GLOBAL if as_loader else os.RTLD_LOCAL
        # ctypes would bind every symbol at once, and so refuse drivers that loaders accept.
        handle = libc.dlopen(os.fsencode(library), os.RTLD_LAZY | scope)
        if not handle:
            raise OSError(os.fsdecode(libc.dlerror()))
        # A program's calls go to the first library that has the name: perhaps a preloaded one.
        where = libc._handle if as_loader else handle
        return lambda name: libc.dlsym(c_void_p(where), name.encode())

    def flush_driver_output() -> None:
        ctypes.CDLL(None).fflush(None)


class Api:
    """OpenCL as a loader exports it."""

    def __init__(self, lookup: Lookup) -> None:
        self.lookup = lookup

    def address(self, name: str, owner: int | None) -> int | None:
        return self.lookup(name)

    def invoke(self, name: str, *arguments: Any, owner: int | None = None) -> Any:
        address = self.address(name, owner or arguments[0])
        if not address:
            raise CallError(f"it has no function {name}")
        return function(address, FUNCTIONS[name][1])(*arguments)

    def call(self, name: str, *arguments: Any) -> None:
        check(name, self.invoke(name, *arguments))

    def create(self, name: str, *arguments: Any, owner: int | None = None) -> int:
        status = c_int32()
        made: int = self.invoke(name, *arguments, byref(status), owner=owner)
        check(name, status.value)
        return made

    def handles(self, name: str, *arguments: Any) -> list[int]:
        count = c_uint32()
        self.call(name, *arguments, 0, None, byref(count))
        found = (c_void_p * count.value)()
        if count.value:
            self.call(name, *arguments, count.value, found, None)
        return [handle for handle in found if handle]

    def info(self, name: str, *arguments: Any) -> bytes:
        size = c_size_t()
        self.call(name, *arguments, 0, None, byref(size))
        data = ctypes.create_string_buffer(size.value)
        if size.value:
            self.call(name, *arguments, size.value, data, None)
        return data.raw

    def text(self, name: str, *arguments: Any) -> str:
        return self.info(name, *arguments).partition(b"\0")[0].decode(errors="replace").strip()

    def number(self, name: str, *arguments: Any) -> int:
        return int.from_bytes(self.info(name, *arguments), sys.byteorder)


class DriverApi(Api):
    """OpenCL straight from a driver: each of its objects starts with a table of functions."""

    def address(self, name: str, owner: int | None) -> int | None:
        if name == "clGetPlatformIDs":
            finder = self.lookup("clGetExtensionFunctionAddress")
            return function(finder, "p p")(b"clIcdGetPlatformIDsKHR") if finder else None
        table = ctypes.cast(owner or 0, ctypes.POINTER(ctypes.POINTER(c_void_p)))[0]
        address: int | None = table[FUNCTIONS[name][0]]
        return address


def run_kernel(api: Api, device: int, options: bytes) -> dict[str, str]:
    log = ""
    try:
        if not api.number("clGetDeviceInfo", device, COMPILER_AVAILABLE):
            return {"outcome": "skipped", "detail": "the device has no compiler", "log": ""}
        devices = byref(c_void_p(device))
        context = api.create("clCreateContext", None, 1, devices, None, None, owner=device)
        source = ctypes.c_char_p(SOURCE)
        program = api.create("clCreateProgramWithSource", context, 1, byref(source), None)
        status = api.invoke("clBuildProgram", program, 1, devices, options, None, None)
        log = api.text("clGetProgramBuildInfo", program, device, BUILD_LOG)
        try:
            check("clBuildProgram", status)
        except CallError as error:
            return {"outcome": "build-failed", "detail": str(error), "log": log}
        values = (c_int32 * len(BEFORE))(*BEFORE)
        size = ctypes.sizeof(values)
        kernel = api.create("clCreateKernel", program, b"doctor")
        queue = api.create("clCreateCommandQueue", context, device, 0)
        buffer = api.create("clCreateBuffer", context, READ_WRITE_COPY, size, values)
        for index, argument in enumerate((c_void_p(buffer), c_int32(FACTOR))):
            api.call("clSetKernelArg", kernel, index, ctypes.sizeof(argument), byref(argument))
        items = byref(c_size_t(len(BEFORE)))
        api.call("clEnqueueNDRangeKernel", queue, kernel, 1, None, items, None, 0, None, None)
        api.call("clEnqueueReadBuffer", queue, buffer, 1, 0, size, values, 0, None, None)
    except CallError as error:
        return {"outcome": "error", "detail": str(error), "log": log}
    if list(values) == AFTER:
        return {"outcome": "ok", "detail": "", "log": log}
    if list(values) == BEFORE:
        detail = "every call returned success, but the buffer came back unchanged"
        return {"outcome": "did-nothing", "detail": detail, "log": log}
    i = next(i for i, value in enumerate(AFTER) if values[i] != value)
    detail = f"every call returned success, but element {i} is {values[i]} and not {AFTER[i]}"
    return {"outcome": "wrong-values", "detail": detail, "log": log}


class Probe:
    def __init__(self) -> None:
        self.trial: dict[str, Any] = {"ended": None, "stage": "", "error": None, "platforms": []}
        self.devices: list[tuple[int, dict[str, Any]]] = []

    def report(self, **news: Any) -> None:
        self.trial.update(news)
        flush_driver_output()
        sys.stdout.write(f"{MARK}{json.dumps(self.trial)}\n")
        sys.stdout.flush()

    def try_library(self, mode: str, library: str, work: str) -> None:
        self.report(stage="loading")
        try:
            api = (DriverApi if mode == "driver" else Api)(load(library, mode != "driver"))
        except OSError as error:
            return self.report(ended="unloadable", error=str(error))
        self.report(stage="listing platforms")
        if not api.address("clGetPlatformIDs", None):
            wanted = "clIcdGetPlatformIDsKHR" if mode == "driver" else "clGetPlatformIDs"
            return self.report(ended="not-a-driver", error=f"it offers no {wanted}")
        try:
            for platform in api.handles("clGetPlatformIDs"):
                self.list_devices(api, platform)
        except CallError as error:
            self.trial["error"] = str(error)
        # pyopencl adds these to every build.
        options = os.environ.get("PYOPENCL_BUILD_OPTIONS", "") if mode == "pyopencl-loader" else ""
        for index, (handle, device) in enumerate(self.devices if work == "test" else ()):
            self.report(stage="testing", testing=index)
            device["test"] = run_kernel(api, handle, os.fsencode(options))
        return self.report(ended="done", testing=None)

    def list_devices(self, api: Api, platform: int) -> None:
        entry: dict[str, Any] = {
            "name": api.text("clGetPlatformInfo", platform, PLATFORM_NAME),
            "version": api.text("clGetPlatformInfo", platform, PLATFORM_VERSION),
            "devices": [],
            "error": None,
        }
        self.trial["platforms"].append(entry)
        self.report(stage=f"listing the devices of {entry['name']}")
        try:
            for handle in api.handles("clGetDeviceIDs", platform, ALL_DEVICES):
                flags = api.number("clGetDeviceInfo", handle, DEVICE_TYPE) & ~DEFAULT_DEVICE
                device = {
                    "name": api.text("clGetDeviceInfo", handle, DEVICE_NAME),
                    "type": DEVICE_TYPES.get(flags, "other"),  # Oclgrind claims every type
                    "vendor": api.text("clGetDeviceInfo", handle, DEVICE_VENDOR),
                    "driver_version": api.text("clGetDeviceInfo", handle, DRIVER_VERSION),
                    "test": None,
                }
                entry["devices"].append(device)
                self.devices.append((handle, device))
        except CallError as error:
            entry["error"] = None if error.status == DEVICE_NOT_FOUND else str(error)

    def try_pyopencl(self) -> None:
        self.report(stage="importing pyopencl")
        try:
            __import__("pyopencl")
        except Exception as error:
            return self.report(ended="unloadable", error=f"{type(error).__name__}: {error}")
        return self.report(ended="done")


def main(arguments: list[str]) -> None:
    if sys.platform == "win32":
        ctypes.WinDLL("kernel32").SetErrorMode(0x8003)  # no dialog box may wait for a click
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    probe = Probe()
    try:
        if arguments == ["pyopencl"]:
            probe.try_pyopencl()
        else:
            probe.try_library(*arguments)
    except OSError as error:  # on Windows, ctypes turns a crash into this
        probe.report(ended="crashed", error=str(error))
    os._exit(0)  # drivers may crash or hang as they unload


if __name__ == "__main__":
    main(sys.argv[1:])
