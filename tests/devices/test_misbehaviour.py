"""Drivers that lie or break in ways that no installed one does on demand."""

import pytest

from clcheck.devices import processes
from clcheck.devices.builds import build_programs
from clcheck.project.program import Program, Source

PROGRAM = Program("k.cl", (Source("k.cl", "\nkernel void k(global int *o) { o[0] = 1; }\n"),))


@pytest.mark.parametrize(
    ("variable", "value", "status", "reason"),
    [
        ("STUB_LOG", "Done.", "ok", ""),
        ("STUB_LOG", "Error: syntax error", "suspect", "also an error: syntax error"),
        ("STUB_KERNELS", "", "suspect", "kernel `k` is missing"),
        ("STUB_KERNELS", "k;other", "suspect", "kernel `other` is in the built program"),
    ],
)
def test_success_is_not_taken_on_trust(machine, monkeypatch, variable, value, status, reason):
    machine.install("stub")
    monkeypatch.setenv(variable, value)
    result = build_programs([PROGRAM])
    (build,) = result.builds
    assert build.status == status
    assert reason in build.reason
    assert result.exit_status == (status == "suspect")


@pytest.mark.parametrize(
    ("mode", "said"),
    [
        ("crash", "the stub is unwell"),
        ("hang", "hung while listing"),
        ("refuse", "trivial kernel: unknown target CPU"),
        ("no-codegen", "trivial kernel: SIGABRT"),
    ],
)
def test_broken_driver_is_not_blamed_on_the_program(machine, monkeypatch, mode, said):
    machine.install("stub", "oclgrind")
    monkeypatch.setenv("STUB", mode)
    monkeypatch.setenv("STUB_LOG", "error: unknown target CPU" * (mode == "refuse"))
    monkeypatch.setattr(processes, "MIN_START_SECONDS", 0)
    result = build_programs([PROGRAM], timeout=5 if mode == "hang" else 60)
    assert {build.status for build in result.builds} - {"skipped"} == {"ok"}
    (warning,) = [finding for finding in result.findings if finding.severity != "note"]
    assert warning.rule == "driver-unusable"
    assert said in warning.message


def test_device_listed_twice_is_built_once(machine):
    machine.install("stub")
    twin = machine.folder / "libtwin.so"
    twin.symlink_to(machine.installed["stub"])
    (machine.vendors / "twin.icd").write_text(str(twin))
    assert len(build_programs([PROGRAM]).builds) == 1
