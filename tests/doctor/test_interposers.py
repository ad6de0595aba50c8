"""A kernel that works from the command line, and not under a tool."""

import shutil

import pytest

from clcheck.doctor.loaders import system_loader
from tests.doctor import compilers
from tests.doctor.machine import Machine
from tests.helpers import need

DEVICE = "Oclgrind Simulator"


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("outside"))
    machine.register("oclgrind")
    report = machine.doctor("--save", "outside.json")
    assert (report.status, report["interposed"]) == (0, [])
    return machine


def profiler(path, *arguments):
    source = (compilers.SOURCES / "profiler.c").read_text()
    return compilers.native_library(path, source, *arguments)


@pytest.mark.parametrize(
    ("variable", "kind", "arguments"),
    [("LD_PRELOAD", "preloaded", ()), ("OPENCL_LAYERS", "layer", ("-DLAYER",))],
)
def test_a_profiler_prints_an_error_and_the_kernel_does_nothing(
    outside, tmp_path, variable, kind, arguments
):
    library = profiler(tmp_path / "libprofiler.so", *arguments)
    report = outside.doctor("--save", tmp_path / "inside.json", **{variable: library})
    assert (report.status, report.devices()) == (1, {DEVICE: "did-nothing"})
    text = report.text("kernel-fails")
    assert "Error: syntax error" in text
    assert "it works straight on the driver" in text
    assert f"with {variable} unset, the test kernel runs" in text
    assert str(library) in report.text(f"interposed-{kind}", "notes")

    compared = outside.doctor("--compare", "outside.json", tmp_path / "inside.json")
    assert compared.status == 1
    assert {(device["a"], device["b"]) for device in compared["devices"]} == {("ok", "did-nothing")}
    assert {"what": variable, "a": None, "b": str(library)} in compared["differences"]
    assert f"{variable} unset" in compared["problems"][0]["remedy"]


def test_a_replaced_loader(outside, tmp_path):
    real = tmp_path / "libreal.so.1.0"
    with open(system_loader().path, "rb") as file:
        real.write_bytes(file.read().replace(b"libOpenCL.so.1", real.name.encode()))
    profiler(tmp_path / "libOpenCL.so.1", "-Wl,--no-as-needed", real)
    report = outside.doctor(LD_LIBRARY_PATH=tmp_path, PYTHONPATH=None)
    assert (report.devices(), report.devices("pyopencl")) == (
        {DEVICE: "did-nothing"},
        {DEVICE: "ok"},
    )
    assert f"it shadows {system_loader().path}" in report.text("replaced-loader", "notes")
    assert f"Run with the loader {system_loader().path}" in report.text("kernel-fails")


def test_a_loader_can_be_given(outside, tmp_path):
    copy = shutil.copy(system_loader().path, tmp_path)
    assert outside.doctor("--loader", copy).devices("given") == {DEVICE: "ok"}


@pytest.mark.parametrize(
    ("options", "outcome"),
    [("-Dfactor=(", "build-failed"), ("-Dget_global_id(n)=0", "wrong-values")],
)
def test_a_variable_injects_build_options(outside, options, outcome):
    report = outside.doctor(OCLGRIND_BUILD_OPTIONS=options)
    assert report.devices() == {DEVICE: outcome}
    assert f"OCLGRIND_BUILD_OPTIONS={options}" in report.text("kernel-fails")
    assert options in report.text("interposed-options", "notes")


def test_pyopencls_own_variable_breaks_only_its_builds(outside):
    report = outside.doctor(PYOPENCL_BUILD_OPTIONS="-Dfactor=(", PYTHONPATH=None)
    assert report.devices() == {DEVICE: "ok"}
    assert report.devices("pyopencl") == {DEVICE: "build-failed"}
    assert "Run with PYOPENCL_BUILD_OPTIONS unset" in report.text("kernel-fails")


def test_an_attached_debugger(outside, tmp_path):
    gdb = [need("gdb"), "-nx", "-batch", "-readnever", "-ex", "run", "--args"]
    outside.run("doctor", "--save", tmp_path / "gdb.json", under=gdb)
    compared = outside.doctor("--compare", "outside.json", tmp_path / "gdb.json")
    assert (compared.status, compared["devices"]) == (0, [])
    attached = {"what": "debugger gdb", "a": None, "b": "attached to this process"}
    assert attached in compared["differences"]


def test_a_simulator_in_the_loaders_place_is_no_fault(machine):
    machine.register("acme", compilers.driver("native", machine.folder / "libacme.so"))
    report = machine.doctor(under=[need("oclgrind")])
    assert (report.status, report.devices()) == (0, {DEVICE: "ok"})
    assert "OpenCL functions" in report.text("interposed-preloaded", "notes")


@pytest.mark.parametrize(
    ("fault", "outcome", "words"),
    [
        ("values[5] = 7", "wrong-values", "element 5 is 7 and not 320"),
        ("*(volatile int *)0 = 0", "crashed", "signal 11"),
        ("return -5", "error", "CL_OUT_OF_RESOURCES"),
        ('write(2, "error: no good", 14)', "suspect", "error: no good"),
    ],
)
def test_a_driver_that_fails_the_kernel(machine, fault, outcome, words):
    path = machine.folder / "libacme.so"
    machine.register("acme", compilers.driver("native", path, ON_RUNNING=fault))
    report = machine.doctor()
    assert (report.kinds(), report.devices()) == (["kernel-fails"], {"Acme test GPU": outcome})
    assert words in report.text("kernel-fails")
