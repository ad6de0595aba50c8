"""Why a driver does not load or has no device, on real loaders and drivers."""

import os
import shutil
import signal
import subprocess
from glob import glob

import pytest

from clcheck.doctor.loaders import pyopencl_folder, system_loader
from tests.doctor import compilers
from tests.doctor.machine import Machine, real_driver
from tests.helpers import need

OCLGRIND = {"Oclgrind Simulator": "ok"}


def test_a_healthy_machine_runs_the_kernel_on_every_device(machine):
    for name in ("pocl", "rusticl", "oclgrind"):
        machine.register(name)
    home = machine.folder / "home"
    home.mkdir()
    report = machine.doctor(RUSTICL_ENABLE="llvmpipe", HOME=home, TMPDIR=home, PYTHONPATH=None)
    assert (report.status, report["problems"]) == (0, [])
    assert list(report.devices().values()) == ["ok"] * 3
    assert report.devices("pyopencl") == report.devices()
    assert list(home.iterdir()) == []  # no cache, and no temporary file


@pytest.fixture(scope="module")
def spoilt(tmp_path_factory):
    """A real driver, registered in every way that does not work."""
    machine = Machine(tmp_path_factory.mktemp("spoilt"))
    folder, real = machine.folder, real_driver("oclgrind")
    for name, text in {
        "crlf": f"{real}\r\n",
        "space": f"{real} \n",
        "bom": f"\ufeff{real}\n",
        "lines": f"\n{real}\n",
        "quoted": f'"{real}"\n',
        "utf16": real.encode("utf-16"),
        "empty": "",
        "gone": "libgone.so.1\n",
        "narrow": compilers.driver("elf32", folder / "libnarrow.so"),
        "plain": compilers.native_library(folder / "libplain.so", "int plain;"),
        "text": folder / "libtext.so",
        "orphan": folder / "liborphan.so",
    }.items():
        machine.register(name, text)
    (folder / "libtext.so").write_text("This is not a library. " * 9)
    with open(real, "rb") as file:  # the real driver, in need of a library that is not there
        orphan = file.read().replace(b"liboclgrind-2", b"libnowhere--2")
    (folder / "liborphan.so").write_bytes(orphan)
    return machine.doctor(PYTHONPATH=None)


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("crlf", "stray-characters", "a carriage return"),
        ("space", "stray-characters", "trailing space"),
        ("bom", "stray-characters", "byte-order mark"),
        ("lines", "bad-icd-file", "first line is empty"),
        ("quoted", "stray-characters", "quotes"),
        ("utf16", "bad-icd-file", "UTF-16"),
        ("empty", "bad-icd-file", "it is empty"),
        ("gone", "missing-library", "libgone.so.1 is missing"),
        ("narrow", "wrong-bitness", "is 32-bit x86, and the process is 64-bit"),
        ("plain", "not-a-driver", "clIcdGetPlatformIDsKHR"),
        ("text", "unloadable-driver", "invalid ELF header"),
        ("orphan", "missing-dependency", "needs libnowhere--2"),
    ],
)
def test_a_spoilt_registration_is_named(spoilt, name, kind, words):
    assert words in spoilt.text(kind, about=f"/{name}.icd")


def test_the_real_loaders_drop_every_spoilt_registration(spoilt):
    assert (spoilt.status, spoilt.devices(), spoilt.devices("pyopencl")) == (1, {}, {})
    assert len(spoilt["problems"]) == 12


def test_ocl_icd_reads_only_the_first_line(machine):
    machine.register("oclgrind", f"{real_driver('oclgrind')}\n# a comment\n")
    report = machine.doctor()
    assert (report.status, report.devices()) == (0, OCLGRIND)


def test_a_driver_that_crashes_or_hangs_does_not_hide_the_others(machine):
    for name, fault in (("crash", "*(volatile int *)0 = 0"), ("hang", "sleep(60)"), ("fine", "")):
        path = machine.folder / f"lib{name}.so"
        machine.register(name, compilers.driver("native", path, ON_LISTING=fault))
    report = machine.doctor("--timeout", "3")
    assert "signal 11" in report.text("driver-crashes", about="libcrash.so")
    assert "no answer within 3 s" in report.text("driver-hangs", about="libhang.so")
    assert report.kinds() == ["driver-crashes", "driver-hangs"]
    assert [d["trial"]["ended"] for d in report["drivers"]] == ["crashed", "done", "timeout"]


def test_a_helper_that_outlives_its_driver_does_not_hold_up_the_doctor(machine):
    fault = 'if (!fork()) { dprintf(open("pids", 02101, 0600), "%d ", getpid()); pause(); }'
    headers = ("-include", "stdio.h", "-include", "fcntl.h")
    path = compilers.driver("native", machine.folder / "libfork.so", *headers, ON_LISTING=fault)
    machine.register("fork", path)
    try:
        report = machine.doctor()
    finally:
        for helper in (machine.folder / "pids").read_text().split():
            os.kill(int(helper), signal.SIGKILL)
    assert (report.status, report.devices()) == (0, {"Acme test GPU": "ok"})


def test_two_drivers_that_clash(machine):
    fault = 'char *other = getenv("FIRST"); if (other && strcmp(other, VENDOR)) abort();'
    fault += 'setenv("FIRST", VENDOR, 1)'
    for name in ("A", "B"):
        path, headers = machine.folder / f"lib{name}.so", ("-includestdlib.h", "-includestring.h")
        macros = {"VENDOR": f'"{name}"', "ON_LISTING": fault}
        machine.register(name, compilers.driver("native", path, *headers, **macros))
    assert "works alone" in machine.doctor().text("loader-fails", about="system's loader")


def test_an_unwritable_cache_folder(machine):
    machine.register("pocl")
    (machine.folder / "file").touch()
    report = machine.doctor(HOME=machine.folder / "file")
    assert (report.kinds(), report.devices()) == (["unwritable-cache"], {})
    assert "(from HOME)" in report.text("unwritable-cache")
    assert "with a writable cache folder, the test kernel runs" in report.text("unwritable-cache")


def test_rusticl_is_not_enabled(machine):
    machine.register("rusticl")
    report = machine.doctor()
    assert (report.status, report.kinds()) == (1, ["rusticl-not-enabled"])
    assert "RUSTICL_ENABLE=llvmpipe" in report.text("rusticl-not-enabled")
    machine.register("oclgrind")  # Mesa installs it unasked, so beside a device it is no fault
    report = machine.doctor()
    assert report.status == 0
    assert "rusticl-not-enabled" in report.kinds("notes")


def test_a_variable_hides_the_devices(machine):
    machine.register("pocl")
    report = machine.doctor(POCL_DEVICES="none")
    assert report.kinds() == ["hidden-by-variable"]
    assert "POCL_DEVICES=none" in report.text("hidden-by-variable")


def test_a_variable_sends_the_search_to_the_wrong_place(machine):
    real_driver("pocl")
    report = machine.doctor(OCL_ICD_VENDORS=machine.folder / "absent")
    assert (report.kinds(), report.devices()) == (["search-redirected"], {})
    assert "passed over: /etc/OpenCL/vendors/pocl.icd" in report.text("search-redirected")


@pytest.mark.parametrize("form", ["file", "library", "OPENCL_VENDOR_PATH"])
def test_each_form_of_the_search_is_followed(machine, form):
    icd = machine.register("oclgrind")
    variables = {
        "file": {"OCL_ICD_VENDORS": icd},
        "library": {"OCL_ICD_VENDORS": real_driver("oclgrind")},
        "OPENCL_VENDOR_PATH": {"OCL_ICD_VENDORS": None, "OPENCL_VENDOR_PATH": machine.vendors},
    }
    report = machine.doctor(**variables[form])
    assert [driver["library"] for driver in report["drivers"]] == [real_driver("oclgrind")]
    assert (report.status, report.devices()) == (0, OCLGRIND)


def test_a_comparison_names_the_variable_that_a_service_lacks(machine):
    machine.doctor("--save", "console.json", OCL_ICD_VENDORS=real_driver("oclgrind"))
    machine.doctor("--save", "service.json")
    for order in (("console.json", "service.json"), ("service.json", "console.json")):
        text = machine.doctor("--compare", *order).text("device-missing")
        assert "(Oclgrind) is in console.json but not in service.json" in text
        assert f"OCL_ICD_VENDORS: {real_driver('oclgrind')} in console.json" in text


def test_a_variable_that_only_pyopencls_loader_reads(machine):
    if "OCL_ICD_FILENAMES" in system_loader().variables:
        pytest.skip("this system's loader is newer than ocl-icd 2.3.1")
    report = machine.doctor(OCL_ICD_FILENAMES=real_driver("oclgrind"), PYTHONPATH=None)
    assert (report.devices(), report.devices("pyopencl")) == ({}, OCLGRIND)
    assert "is ignored by the system's loader" in report.text("ignored-variable")


def test_one_library_under_two_names_is_listed_twice(machine):
    machine.register("oclgrind")
    (machine.folder / "libalias.so").symlink_to(real_driver("oclgrind"))
    machine.register("alias", machine.folder / "libalias.so")
    report = machine.doctor()
    assert report.status == 0
    assert "alias.icd" in report.text("listed-twice", "notes")


def test_a_driver_from_pip_serves_pyopencl_alone(machine):
    private = machine.site / "pyopencl" / ".libs"
    private.mkdir()
    shutil.copy(glob(f"{pyopencl_folder()}/.libs/libOpenCL*")[0], private)
    compilers.driver("native", private / "libpip.so")
    (private / "pip.icd").write_text("libpip.so")
    report = machine.doctor()
    assert (report.devices(), report.devices("pyopencl")) == ({}, {"Acme test GPU": "ok"})
    assert report.status == 0
    assert "pip.icd" in report.text("pyopencl-only", "notes")


@pytest.mark.parametrize("failure", ["raise ImportError('DLL load failed')", "os.abort()"])
def test_it_works_when_pyopencl_cannot_be_imported(machine, failure):
    machine.register("oclgrind")
    (machine.site / "pyopencl" / "__init__.py").write_text(f"import os\n{failure}")
    report = machine.doctor()
    assert (report.kinds(), report.devices()) == (["pyopencl-unusable"], OCLGRIND)


def test_the_devices_are_those_that_clinfo_lists(machine):
    machine.register("oclgrind")
    machine.register("acme", compilers.driver("native", machine.folder / "libacme.so"))
    machine.register("crlf", f"{real_driver('pocl')}\r\n")
    listing = subprocess.check_output([need("clinfo"), "-l"], env=machine.environment, text=True)
    names = {line.split(": ")[1] for line in listing.splitlines() if "Device #" in line}
    assert machine.doctor().devices().keys() == names == {"Oclgrind Simulator", "Acme test GPU"}
