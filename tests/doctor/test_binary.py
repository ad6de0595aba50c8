"""`doctor --binary`, on ELF and PE files that are compiled here."""

import os
import platform
import random
import shutil
import subprocess
from functools import cache

import pytest

from clcheck.doctor.api import function_versions
from clcheck.doctor.binary import check_binary
from clcheck.doctor.executables import read_executable
from clcheck.doctor.loaders import pyopencl_loader, system_loader
from clcheck.errors import ClcheckError
from clcheck.output.doctor import binary_text
from tests.doctor import compilers
from tests.doctor.compilers import to_link
from tests.doctor.machine import Report
from tests.helpers import need

OLD, NEW, NEWER = "clGetPlatformIDs", "clCreateCommandQueueWithProperties", "clCloneKernel"
BESIDE = "-Wl,-rpath,$ORIGIN"
each_target = pytest.mark.parametrize("target", compilers.TRIPLES)
elf = pytest.mark.parametrize("target", ["elf32", "elf64"])
pe = pytest.mark.parametrize("target", ["pe32", "pe64"])
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")


@pytest.fixture(autouse=True)
def _no_drivers(tmp_path, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)


@pytest.fixture(scope="module")
def loader(tmp_path_factory):
    @cache
    def build(target, version, symbol_versions=True):
        folder = tmp_path_factory.mktemp(f"{target}-{version}")
        return compilers.loader(target, folder, version, symbol_versions=symbol_versions)

    return build


@pytest.fixture
def app(tmp_path, loader):
    def build(target, functions, *arguments, **more):
        linked = to_link(loader(target, "3.0"))
        return compilers.program(
            target, tmp_path / "app.exe", functions, linked, *arguments, **more
        )

    return build


def check(program, loader=None):
    return Report(check_binary(str(program), loader and str(loader)))


def start(program):
    """What the real dynamic linker says, or None where this machine cannot start the program."""
    try:
        done = subprocess.run([program], capture_output=True, text=True)
    except OSError:
        return None
    assert done.returncode == 0 or done.stderr
    return done.stderr


@each_target
def test_each_missing_function_is_named_with_its_version(app, loader, target):
    program = app(target, [OLD, NEW, NEWER])
    report = check(program, loader(target, "1.2"))
    assert (report["format"].lower() + report["architecture"][:2]) == target
    assert {call["name"] for call in report["imports"] if call["missing"]} == {NEW, NEWER}
    assert report.kinds() == ["missing-function"]
    text = report.text("missing-function")
    assert f"{NEW} came with OpenCL 2.0" in text
    assert f"{NEWER} came with OpenCL 2.1" in text
    assert "a loader of OpenCL 2.1 or later" in text
    assert "CL_TARGET_OPENCL_VERSION=120, using clCreateCommandQueue" in text
    assert ("0xC0000139" if target.startswith("pe") else "`OPENCL_2.0' not found") in text
    assert check(program, loader(target, "2.1"))["problems"] == []


@each_target
def test_a_loader_of_the_other_bitness(app, loader, target):
    other = target[:-2] + ("64" if target.endswith("32") else "32")
    report = check(app(target, [OLD]), loader(other, "3.0"))
    assert report.kinds() == ["wrong-bitness"]
    assert f"app.exe is {target[-2:]}-bit" in report.text("wrong-bitness")


@each_target
def test_a_library_that_the_program_needs_counts_too(tmp_path, loader, target):
    windows = target.startswith("pe")
    path = tmp_path / ("engine.dll" if windows else "libengine.so")
    linked = to_link(loader(target, "3.0"))
    engine = compilers.library(target, path, compilers.calling([NEW]), ["use"], linked)
    arguments = [to_link(engine)] if windows else [engine, BESIDE]
    program = compilers.program(target, tmp_path / "app", ["use"], *arguments)
    assert f"(used by {engine})" in check(program, loader(target, "1.2")).text("missing-function")


@pe
def test_a_stray_dll_beside_the_program(app, loader, tmp_path, target):
    program = app(target, [OLD, NEW])
    report = check(program)
    assert (report["problems"], report["needs"]) == ([], "2.0")
    assert "No import was checked." in binary_text(report)
    assert "--loader" in report.text("loader-unknown", "notes")

    stray = shutil.copy(loader(target, "1.2"), tmp_path / "opencl.DLL")
    report = check(program)
    assert report.kinds() == ["missing-function", "stray-loader"]
    assert f"Remove {stray}" in report.text("missing-function")
    # The system's loader, however new, does not help while that file is there.
    assert f"it lacks {NEW}" in check(program, loader(target, "3.0")).text("stray-loader")
    assert check(app(target, [OLD]), stray)["problems"] == []


@pe
def test_a_delay_loaded_function_is_a_possible_cause(app, loader, tmp_path, target):
    helper = tmp_path / "helper.c"
    helper.write_text("void *__stdcall __delayLoadHelper2(void *a, void *b) { return 0; }")
    program = app(target, [OLD, NEW], helper, "-Wl,/delayload:OpenCL.dll")
    (problem,) = check(program, loader(target, "1.2"))["problems"]
    assert (problem["kind"], problem["certain"]) == ("missing-function", False)


def test_opencl_is_found_after_ten_thousand_other_imports(loader, tmp_path):
    names = [f"f{number}" for number in range(10_000)]
    source = "\n".join(f"__declspec(dllexport) int {name}(void) {{ return 0; }}" for name in names)
    large = compilers.library("pe64", tmp_path / "large.dll", source, [])
    linked = map(to_link, (large, loader("pe64", "3.0")))
    program = compilers.program("pe64", tmp_path / "app.exe", [*names, NEW], *linked)
    assert check(program, loader("pe64", "1.2")).kinds() == ["missing-function"]


@elf
@pytest.mark.parametrize(
    ("version", "symbol_versions", "weak", "error"),
    [
        ("2.0", True, False, ""),
        ("1.2", True, False, "version `OPENCL_2.0' not found"),
        ("1.2", True, True, "version `OPENCL_2.0' not found"),
        ("1.2", False, False, f"undefined symbol: {NEW}"),
    ],
)
def test_the_verdict_is_the_dynamic_linkers(
    loader, tmp_path, target, version, symbol_versions, weak, error
):
    strong, optional = ([OLD], [NEW]) if weak else ([OLD, NEW], [])
    linked = loader(target, "3.0", symbol_versions)
    program = compilers.program(target, tmp_path / "app.exe", strong, linked, BESIDE, weak=optional)
    shutil.copy(loader(target, version, symbol_versions), tmp_path)
    report, said = check(program), start(program)
    assert report["loaders"][0]["through"] == "the RUNPATH of app.exe"
    assert report.kinds() == (["missing-function"] if error else [])
    if error:
        assert error in report.text("missing-function")
    if said is not None:
        assert error in said if error else said == ""


def test_a_weak_import_is_optional(tmp_path, loader):
    new, old = loader("elf64", "3.0", False), loader("elf64", "1.2", False)
    program = compilers.program("elf64", tmp_path / "app", [OLD], new, weak=[NEW])
    report = check(program, old)
    assert report["problems"] == []
    assert NEW in report.text("optional-function", "notes")


def test_functions_of_other_libraries_are_not_opencls(tmp_path, loader):
    names = ["clFFT_CreatePlan", "clAmdBlasSetup", "clGetThingKHR"]
    source = "\n".join(f"int {name}(void) {{ return 0; }}" for name in names)
    other = compilers.library("elf64", tmp_path / "libother.so", source, names)
    linked = loader("elf64", "3.0")
    program = compilers.program("elf64", tmp_path / "app", [OLD, *names], linked, other, BESIDE)
    report = check(program, linked)
    assert ([call["name"] for call in report["imports"]], report["problems"]) == ([OLD], [])


@on_x86
def test_the_search_order_is_the_dynamic_linkers(app, loader, tmp_path, monkeypatch):
    old, new = loader("elf64", "1.2"), loader("elf64", "3.0")
    assert check(app("elf64", [NEW]))["loaders"][0]["path"] == system_loader().path
    monkeypatch.setenv("LD_LIBRARY_PATH", str(old.parent))
    for tags, chosen in (("--enable-new-dtags", old), ("--disable-new-dtags", new)):
        program = app("elf64", [NEW], f"-Wl,{tags},-rpath,{new.parent}")
        report = check(program)
        assert report["loaders"][0]["path"] == str(chosen)
        assert bool(report["problems"]) == bool(start(program)) == (chosen == old)


@on_x86
def test_a_privileged_program_may_not_see_the_variables(app):
    program = app("elf64", [OLD])
    program.chmod(0o4755)
    assert "OCL_ICD_VENDORS=" in check(program).text("elevated", "notes")


def test_no_loader_of_the_programs_bitness(app):
    report = check(app("elf32", [OLD]))
    if report["loaders"] and report["loaders"][0]["architecture"] == "32-bit x86":
        pytest.skip("this machine has a 32-bit loader")
    assert report.kinds() in (["no-loader"], ["wrong-bitness"])


@on_x86
@pytest.mark.parametrize(("versions", "status"), [(["1.2"], 1), (["1.2", "3.0"], 0)])
def test_calls_newer_than_a_platform(app, machine, versions, status):
    for version in versions:
        path = machine.folder / f"lib{version}.so"
        machine.register(version, compilers.driver("native", path, VERSION=f'"{version}"'))
    report = machine.doctor("--binary", app("elf64", [OLD, NEW]))
    assert report.status == status
    text = report.text("newer-than-platform", "problems" if status else "notes")
    assert "which has OpenCL 1.2" in text
    assert NEW in text


def test_real_programs_get_the_loader_that_they_run_with():
    assert check(need("clinfo"))["loaders"][0]["path"] == system_loader().path
    private = pyopencl_loader().path
    package = os.path.dirname(os.path.dirname(private))
    (module,) = (name for name in os.listdir(package) if name.startswith("_cl.cpython"))
    report = check(os.path.join(package, module))
    assert ([each["path"] for each in report["loaders"]], report["problems"]) == ([private], [])


def test_the_table_of_versions_agrees_with_the_systems_loader():
    exports = read_executable(system_loader().path).exports
    ours = {name: f"OPENCL_{version}" for name, version in function_versions().items()}
    known = exports.keys() & ours.keys()
    assert len(known) > 110
    assert {name for name in known if ours[name] not in exports[name]} == set()


@each_target
def test_a_program_without_opencl(tmp_path, target):
    report = check(compilers.program(target, tmp_path / "app", []))
    assert (report["problems"], report.kinds("notes")) == ([], ["no-imports"])


@pytest.mark.parametrize("target", ["elf64", "pe32"])
def test_a_damaged_file_gives_a_report_or_a_clear_error(app, loader, tmp_path, target):
    data, path, chance = app(target, [OLD, NEW]).read_bytes(), tmp_path / "bad", random.Random(1)
    for size in (0, 3, 60, 700):
        path.write_bytes(data[:size])
        with pytest.raises(ClcheckError, match=r"damaged|neither"):
            check(path)
    for _ in range(20):
        changed = bytearray(data)
        for _ in range(8):
            changed[chance.randrange(len(data))] = chance.randrange(256)
        path.write_bytes(changed)
        try:
            assert binary_text(check(path, loader(target, "1.2")))
        except ClcheckError as error:
            assert str(path) in str(error)
