"""What Windows shows this process: adapters, the registry, its session and its privileges."""

import ctypes
import os
import re
import sys
import uuid
from collections.abc import Iterator
from ctypes import POINTER, byref, c_ubyte, c_ulong, c_void_p
from typing import Any

from clcheck.doctor.libraries import OWN_BITS
from clcheck.doctor.model import Adapter, Interposer, RegistryValue, WindowsFacts
from clcheck.doctor.vendors import PCI_VENDORS

assert sys.platform == "win32"

import winreg  # noqa: E402

_DISPLAY = "4d36e968-e325-11ce-bfc1-08002be10318"
_SOFTWARE_COMPONENT = "5c4c3332-344d-483c-8739-259e934c9cc8"
_PRESENT = 2
_DESCRIPTION, _HARDWARE_ID, _DRIVER_KEY = 0, 1, 9
_NEEDS_RESTART_STATUS, _NEEDS_RESTART_PROBLEM = 0x100, 14
_TOKEN_QUERY, _INTEGRITY_LEVEL, _MEDIUM_INTEGRITY = 8, 25, 0x2000
_THIS_PROCESS = c_void_p(-1)

_kernel32 = ctypes.WinDLL("kernel32")
_advapi32 = ctypes.WinDLL("advapi32")
_setupapi = ctypes.WinDLL("setupapi")
_cfgmgr32 = ctypes.WinDLL("cfgmgr32")


class _DeviceInfo(ctypes.Structure):
    _fields_ = (("size", c_ulong), ("guid", c_ubyte * 16), ("node", c_ulong), ("_", c_void_p))


def windows_facts() -> WindowsFacts:
    wow, session = c_ulong(), c_ulong()
    _kernel32.IsWow64Process(_THIS_PROCESS, byref(wow))
    bits = 64 if wow.value else OWN_BITS
    known = _kernel32.ProcessIdToSessionId(os.getpid(), byref(session))
    return WindowsFacts(
        bits=bits,
        session=session.value if known else None,
        elevated=_integrity() > _MEDIUM_INTEGRITY,
        wine=hasattr(ctypes.WinDLL("ntdll"), "wine_get_version"),
        adapters=list(_adapters()),
        vendors=list(_khronos_values("Vendors", bits)),
        layers=list(_khronos_values("Layers", bits)),
        mapping_layer=_package_folder("Microsoft.D3DMappingLayers_8wekyb3d8bbwe"),
    )


def _values(path: str, bits: int = 64) -> dict[str, tuple[Any, int]]:
    view = winreg.KEY_WOW64_64KEY if bits == 64 else winreg.KEY_WOW64_32KEY
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path, 0, winreg.KEY_READ | view) as key:
            values = (winreg.EnumValue(key, i) for i in range(winreg.QueryInfoKey(key)[1]))
            return {name: (data, kind) for name, data, kind in values}
    except OSError:
        return {}


def _khronos_values(key: str, system_bits: int) -> Iterator[RegistryValue]:
    for bits in sorted({system_bits, 32}, reverse=True):
        for name, (data, kind) in _values(rf"SOFTWARE\Khronos\OpenCL\{key}", bits).items():
            number = data if kind == winreg.REG_DWORD else None
            size = _size(data, kind)
            if name or size > 4:  # the key's default value names nothing, but can end the search
                yield RegistryValue(name=name, number=number, bits=bits, size=size)


def _size(data: Any, kind: int) -> int:
    """As `RegEnumValueA` gives it: a string has a byte for each letter, and one to end it."""
    if isinstance(data, int):
        return 8 if kind == winreg.REG_QWORD else 4
    if isinstance(data, list):
        return sum(_size(text, winreg.REG_SZ) for text in data) + 1
    return len(data.encode("mbcs", "replace")) + 1 if isinstance(data, str) else len(data or b"")


def _adapters() -> Iterator[Adapter]:
    """Display adapters. A driver may register itself in a software component under one."""
    components: dict[int, list[Adapter]] = {}
    for node, component in _devices(_SOFTWARE_COMPONENT):
        parent = c_ulong()
        named = component["driver"] or component["driver_wow"]
        if named and _cfgmgr32.CM_Get_Parent(byref(parent), node, 0) == 0:
            components.setdefault(parent.value, []).append(component)
    for node, adapter in _devices(_DISPLAY):
        if not (adapter["driver"] or adapter["driver_wow"]) and node in components:
            component = components[node][0]
            adapter["key"] = component["key"]
            adapter["driver"], adapter["driver_wow"] = component["driver"], component["driver_wow"]
            adapter["needs_restart"] |= component["needs_restart"]
        yield adapter


def _devices(class_guid: str) -> Iterator[tuple[int, Adapter]]:
    _setupapi.SetupDiGetClassDevsW.restype = c_void_p
    guid = uuid.UUID(class_guid).bytes_le
    devices = c_void_p(_setupapi.SetupDiGetClassDevsW(guid, None, None, _PRESENT))
    info = _DeviceInfo(ctypes.sizeof(_DeviceInfo))

    def text(number: int) -> str:
        data = ctypes.create_unicode_buffer(2048)
        _setupapi.SetupDiGetDeviceRegistryPropertyW(
            devices, byref(info), number, None, data, ctypes.sizeof(data) - 2, None
        )
        return data.value

    index = 0
    while _setupapi.SetupDiEnumDeviceInfo(devices, index, byref(info)):
        index += 1
        status, problem = c_ulong(), c_ulong()
        _cfgmgr32.CM_Get_DevNode_Status(byref(status), byref(problem), info.node, 0)
        key = rf"SYSTEM\CurrentControlSet\Control\Class\{text(_DRIVER_KEY)}"
        values = {name.lower(): value for name, value in _values(key).items()}
        vendor = re.search(r"ven_(\w{4})", text(_HARDWARE_ID).lower())
        restart = status.value & _NEEDS_RESTART_STATUS or problem.value == _NEEDS_RESTART_PROBLEM
        adapter = Adapter(
            name=text(_DESCRIPTION),
            vendor=PCI_VENDORS.get(vendor[1]) if vendor else None,
            key=rf"HKLM\{key}",
            driver=_first_string(*values.get("opencldrivername", (None, 0))),
            driver_wow=_first_string(*values.get("opencldrivernamewow", (None, 0))),
            needs_restart=bool(restart),
            problem=problem.value,
        )
        yield info.node, adapter
    _setupapi.SetupDiDestroyDeviceInfoList(devices)


def _first_string(data: Any, kind: int) -> str | None:
    if kind == winreg.REG_MULTI_SZ and data:
        return str(data[0]) or None
    return str(data) if kind == winreg.REG_SZ and data else None


def _integrity() -> int:
    token, size = c_void_p(), c_ulong()
    label = (c_void_p * 32)()  # a pointer to the level's SID, then room for the SID
    if not _advapi32.OpenProcessToken(_THIS_PROCESS, _TOKEN_QUERY, byref(token)):
        return _MEDIUM_INTEGRITY
    known = _advapi32.GetTokenInformation(
        token, _INTEGRITY_LEVEL, label, ctypes.sizeof(label), byref(size)
    )
    _kernel32.CloseHandle(token)
    if not known:
        return _MEDIUM_INTEGRITY
    _advapi32.GetSidSubAuthority.restype = POINTER(c_ulong)
    return int(_advapi32.GetSidSubAuthority(c_void_p(label[0]), 0)[0])


def _package_folder(family: str) -> str | None:
    if not hasattr(_kernel32, "GetPackagesByPackageFamily"):  # before Windows 8
        return None
    names, buffer = (ctypes.c_wchar_p * 16)(), ctypes.create_unicode_buffer(4096)
    count, length = c_ulong(len(names)), c_ulong(len(buffer))
    failed = _kernel32.GetPackagesByPackageFamily(
        family, byref(count), names, byref(length), buffer
    )
    if failed or not count.value:
        return None
    path = ctypes.create_unicode_buffer(1024)
    failed = _kernel32.GetPackagePathByFullName(names[0], byref(c_ulong(len(path))), path)
    return None if failed else path.value


def user_name() -> str:
    """From the process's token: in a service, USERNAME names the machine instead."""
    name = ctypes.create_unicode_buffer(257)
    _advapi32.GetUserNameW(name, byref(c_ulong(len(name))))
    return name.value


def watchers() -> Iterator[Interposer]:
    """A debugger, and libraries in this process that are neither Windows's nor Python's."""
    if _kernel32.IsDebuggerPresent():
        source = "attached to this process"
        yield Interposer(kind="debugger", name="a debugger", source=source, detail="")
    folders = (os.environ.get("SYSTEMROOT", r"C:\Windows"), sys.prefix, sys.base_prefix, *sys.path)
    own = tuple(os.path.join(os.path.abspath(f), "").lower() for f in folders if f)
    modules, size = (c_void_p * 1024)(), c_ulong()
    _kernel32.K32EnumProcessModules(_THIS_PROCESS, modules, ctypes.sizeof(modules), byref(size))
    for module in filter(None, modules):
        path = ctypes.create_unicode_buffer(1024)
        _kernel32.GetModuleFileNameW(c_void_p(module), path, len(path))
        if path.value.lower().endswith(".dll") and not path.value.lower().startswith(own):
            source = "loaded into this process"
            yield Interposer(kind="preloaded", name=path.value, source=source, detail="")
