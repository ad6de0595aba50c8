"""Run the doctor under Wine, and record what it says for tests/doctor/test_windows.py.

    apt-get install wine wine64 clang-19 lld-19
    micromamba create --platform win-64 --channel conda-forge --prefix winpython python=3.11
    python -m scripts.record_windows winpython

The loader is the Khronos one from pyopencl's Windows wheel, and the drivers are compiled from
tests/doctor/c/driver.c. Everything lies on drive C:, so the records name no path of this machine.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.doctor import compilers

ROOT = Path(__file__).parent.parent
RECORDS = ROOT / "tests" / "doctor" / "snapshots"
PYTHON = r"C:\Python\python.exe"
VENDORS = r"SOFTWARE\Khronos\OpenCL\Vendors"
VENDORS_32 = r"SOFTWARE\Wow6432Node\Khronos\OpenCL\Vendors"
DISPLAY = "{4d36e968-e325-11ce-bfc1-08002be10318}"
# Wine 8 lacks functions that numpy 2 calls as it is imported.
PACKAGES = ("click", "colorama", "pefile", "pyelftools", "pyopencl", "numpy<2")
# Wine 8 runs even services in session 1. So this writes 0 where Windows keeps a process's session,
# and tells the drivers, in their own processes, through a variable.
SERVICE = """
import ctypes, os
from clcheck.cli import main
block = ctypes.WinDLL("ntdll").RtlGetCurrentPeb
block.restype = ctypes.c_void_p
ctypes.c_ulong.from_address(block() + 0x2C0).value = 0
os.environ["SESSION_0"] = "1"
main()
"""


class Windows:
    def __init__(self, prefix: Path) -> None:
        self.drive = prefix / "drive_c"
        self.environment = {
            "PATH": os.environ["PATH"],
            "USER": "ada",
            "WINEPREFIX": str(prefix),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe=;opencl=n",
        }

    def run(self, *command: str, **variables: str) -> None:
        subprocess.run(
            command,
            env=self.environment | variables,
            cwd=self.drive if self.drive.exists() else None,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=300,
        )

    def set(self, key: str, values: dict[str, str | int]) -> None:
        """Replace a key of HKEY_LOCAL_MACHINE."""

        def spell(value: str | int) -> str:
            if isinstance(value, int):
                return f"dword:{value:08x}"
            return value if value.startswith("hex") else '"' + value.replace("\\", "\\\\") + '"'

        lines = ["REGEDIT4", rf"[-HKEY_LOCAL_MACHINE\{key}]", rf"[HKEY_LOCAL_MACHINE\{key}]"]
        lines += [f"{spell(name)}={spell(value)}" for name, value in values.items()]
        (self.drive / "change.reg").write_text("\n".join(lines) + "\n")
        self.run("wine", "reg", "import", r"C:\change.reg")

    def add_adapter(self, number: int, name: str, vendor: str, **values: str) -> None:
        hardware, driver = rf"PCI\VEN_{vendor}&DEV_0001", rf"{DISPLAY}\{number:04}"
        identifiers = "hex(7):" + f"{hardware}\0\0".encode().hex(",")
        device = {"ClassGUID": DISPLAY, "Driver": driver, "DeviceDesc": name}
        self.set(
            rf"SYSTEM\CurrentControlSet\Enum\{hardware}\0", device | {"HardwareID": identifiers}
        )
        self.set(rf"SYSTEM\CurrentControlSet\Control\Class\{driver}", {**values})

    def doctor(self, record: str, *arguments: str, **variables: str) -> None:
        command = f"{PYTHON} -m clcheck doctor --format json {' '.join(arguments)}"
        self.run("wine", "cmd", "/c", rf"{command} > C:\{record}.json", **variables)
        self.keep(record)

    def doctor_as_service(self, record: str) -> None:
        # It never reports to the service manager, so `sc start` returns only when it has ended.
        (self.drive / "service.py").write_text(SERVICE)
        command = rf"C:\windows\system32\cmd.exe /c {PYTHON} C:\service.py doctor"
        self.run("wine", "sc", "create", record, "binPath=", rf"{command} --save C:\{record}.json")
        self.run("wine", "sc", "start", record)
        self.keep(record)

    def keep(self, record: str) -> None:
        text = (self.drive / f"{record}.json").read_text()
        assert text and "z:\\" not in text.lower(), text
        (RECORDS / f"windows-{record}.json").write_text(text)
        print("recorded", record, flush=True)


def copy_clcheck(site: Path) -> None:
    """Lay this checkout out as its wheel does."""
    shutil.copytree(ROOT / "clcheck", site / "clcheck")
    for name in ("grammar", "reports", "rules"):
        shutil.copytree(ROOT / name, site / "clcheck" / name)


def install(windows: Windows, python: Path) -> None:
    windows.run("wineboot", "--init")
    windows.run("wine", "winecfg", "-v", "win10")
    patience = ("/v", "ServicesPipeTimeout", "/d", "120000")
    windows.run("wine", "reg", "add", r"HKLM\SYSTEM\CurrentControlSet\Control", *patience)
    windows.run("wineserver", "--wait")
    windows.run("wineserver", "--persistent")
    shutil.copytree(python, windows.drive / "Python")
    site = windows.drive / "Python" / "Lib" / "site-packages"
    wheels = ["--platform=win_amd64", "--python-version=3.11", "--only-binary=:all:"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", f"--target={site}"]
    subprocess.run([*pip, *wheels, *PACKAGES], check=True)
    copy_clcheck(site)
    (loader,) = site.glob("pyopencl.libs/opencl-*.dll")
    shutil.copy(loader, windows.drive / "windows" / "system32" / "opencl.dll")
    compilers.loader("pe32", windows.drive / "windows" / "syswow64", "1.2")


def compile_files(drive: Path) -> None:
    def import_library(name: str, *functions: str) -> Path:
        source = "\n".join(f"int {function}(void) {{ return 0; }}" for function in functions)
        return compilers.to_link(compilers.library("pe64", drive / "sdk" / name, source, functions))

    drivers = drive / "drivers"
    # As drivers did on Windows 7, this one has no device in session 0.
    session = "int GetEnvironmentVariableA();"
    session += 'if (GetEnvironmentVariableA("SESSION_0", 0, 0)) return -1'
    kernel32 = import_library("kernel32.dll", "GetEnvironmentVariableA")
    macros = {"VENDOR": '"NVIDIA"', "ON_LISTING": session}
    compilers.driver("pe64", drivers / "nvopencl64.dll", kernel32, **macros)
    for bits in (32, 64):
        compilers.driver(f"pe{bits}", drivers / f"IntelOpenCL{bits}.dll", VENDOR='"Intel"')
    for name in ("acme", "disabled", "text"):
        compilers.driver("pe64", drivers / f"{name}.dll")
    compilers.driver("pe32", drivers / "narrow.dll")
    compilers.driver("pe64", drivers / "crash.dll", ON_LISTING="*(volatile int *)0 = 0")
    runtime = import_library("runtime.dll", "help")
    compilers.driver("pe64", drivers / "orphan.dll", runtime, ON_LISTING="int help(); help()")
    for bits in (32, 64):
        linked = compilers.to_link(compilers.loader(f"pe{bits}", drive / "sdk" / str(bits), "3.0"))
        calls = ["clGetPlatformIDs", "clCreateCommandQueueWithProperties"]
        compilers.program(f"pe{bits}", drive / "app" / f"app{bits}.exe", calls, linked)


def record(windows: Windows) -> None:
    nvidia, intel = r"C:\drivers\nvopencl64.dll", r"C:\drivers\IntelOpenCL64.dll"
    windows.add_adapter(10, "NVIDIA test GPU", "10DE")
    windows.set(VENDORS, {nvidia: 0, intel: 0})
    windows.set(VENDORS_32, {r"C:\drivers\IntelOpenCL32.dll": 0})
    windows.doctor("console")
    windows.doctor_as_service("service")
    windows.doctor("elevated", OCL_ICD_FILENAMES=r"C:\drivers\acme.dll")
    windows.doctor("binary-32", r"--binary C:\app\app32.exe")
    windows.doctor("binary-64", r"--binary C:\app\app64.exe")
    compilers.loader("pe64", windows.drive / "app", "1.2")
    windows.doctor("binary-stray", r"--binary C:\app\app64.exe")

    faults = {"disabled": 1, "text": "0", "gone": 0, "narrow": 0, "orphan": 0, "crash": 0}
    windows.set(VENDORS, {rf"C:\drivers\{name}.dll": value for name, value in faults.items()})
    windows.set(VENDORS_32, {})
    windows.doctor("faults")

    windows.set(VENDORS, {intel: 0, r"C:\drivers\long.dll": "enabled", nvidia: 0})
    windows.doctor("long-value")

    windows.set(VENDORS, {})
    windows.add_adapter(10, "NVIDIA test GPU", "10DE", OpenCLDriverName=nvidia)
    windows.doctor("adapter")


def main(python: str) -> None:
    with tempfile.TemporaryDirectory() as prefix:
        windows = Windows(Path(prefix))
        try:
            install(windows, Path(python))
            compile_files(windows.drive)
            record(windows)
        finally:
            windows.run("wineserver", "--kill")


if __name__ == "__main__":
    main(*sys.argv[1:])
