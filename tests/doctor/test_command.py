"""The command itself: what it prints, saves and refuses."""

import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from clcheck.cli import main
from clcheck.doctor import loaders
from clcheck.doctor.snapshot import examine
from tests.doctor import compilers

SAMPLE = str(Path(__file__).with_name("snapshot-v1.json"))


def test_only_variables_that_bear_on_opencl_are_shown_or_saved(machine):
    machine.register("acme", compilers.driver("native", machine.folder / "libacme.so"))
    names = ("GITHUB_TOKEN", "NVIDIA_API_KEY", "CUDA_HOME", "POCL_REMOTE_PASSWORD", "OPENCL_X")
    done = machine.run(
        "doctor", "--save", "s.json", POCL_DEBUG="shown", **dict.fromkeys(names, "hunter2")
    )
    saved = (machine.folder / "s.json").read_text()
    assert done.returncode == 0
    assert "Acme test GPU (GPU), test kernel: ok" in done.stdout
    assert "POCL_DEBUG=shown" in done.stdout
    assert json.loads(saved)["variables"].keys() == {"OCL_ICD_VENDORS", "POCL_DEBUG"}
    assert "hunter2" not in done.stdout + done.stderr + saved


def test_a_problem_has_its_evidence_and_remedy_and_stays_text(machine):
    machine.register("bad", b"lib\x1b[2J\xff.so")
    done = machine.run("doctor", "--save", "s.json")
    assert done.returncode == 1
    assert "\x1b" not in done.stdout
    assert "has stray characters: an invisible character [stray-characters]\n" in done.stdout
    assert "  remedy: Leave only" in done.stdout
    assert machine.run("doctor", "--compare", "s.json", "s.json").returncode == 0


def test_a_snapshot_of_version_1_can_be_compared_with_a_new_one(machine):
    machine.doctor("--save", "new.json")
    compared = machine.doctor("--compare", SAMPLE, "new.json")
    assert "OCL_ICD_VENDORS: unset in" in compared.text("device-missing", about="libpocl")


def test_a_service_has_no_standard_output(machine):
    machine.register("oclgrind")
    done = machine.run("doctor", "--save", "s.json", under=["sh", "-c", '"$@" >&- 2>&-', "sh"])
    assert done.returncode == 0
    assert json.loads((machine.folder / "s.json").read_text())["version"] == 1


def test_a_snapshot_that_cannot_be_saved_is_still_shown(machine):
    done = machine.run("doctor", "--save", "absent/s.json")
    assert (done.returncode, done.stdout.split()[0]) == (2, "Process")
    assert "cannot write absent/s.json" in done.stderr


def test_the_report_of_a_build_without_a_device_says_why(machine):
    machine.register("crlf", "<b>libpocl.so.2\r\n")
    (machine.folder / "k.cl").write_text("kernel void k(global int *p) { *p = 1; }\n")
    done = machine.run("build", "k.cl", "--html", "r.html", PYTHONPATH=None)
    page = (machine.folder / "r.html").read_text()
    assert done.returncode == 2
    assert "crlf.icd has stray characters" in done.stderr
    assert "crlf.icd has stray characters" in page
    assert "&lt;b&gt;libpocl.so.2" in page
    assert "Leave only the library" in page


def test_the_report_has_the_notes_when_the_device_asked_for_is_absent(machine):
    machine.register("oclgrind")
    machine.register("rusticl")
    (machine.folder / "k.cl").write_text("kernel void k(global int *p) { *p = 1; }\n")
    machine.run("build", "k.cl", "--device", "llvmpipe", "--html", "r.html", PYTHONPATH=None)
    assert "Note: rusticl is installed but not enabled" in (machine.folder / "r.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--binary", "absent"], "cannot read absent"),
        (["--binary", "script"], "is a script"),
        (["--binary", "list.json"], "neither a PE"),
        (["--binary", "/dev/null"], "not a regular file"),
        (["--binary", "."], "is a directory"),
        (["--loader", "list.json"], "neither a PE"),
        (["--binary", "script", "--save", "s.json"], "only one of"),
        (["--compare", SAMPLE, "script"], "script is not a snapshot"),
        (["--compare", SAMPLE, "list.json"], "list.json is not a snapshot"),
        (["--compare", SAMPLE, "later.json"], "upgrade clcheck"),
        (["--compare", SAMPLE, "damaged.json"], "damaged snapshot"),
    ],
)
def test_bad_input(tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    sample = json.loads(Path(SAMPLE).read_text())
    Path("script").write_text("#!/bin/sh\n")
    Path("list.json").write_text("[1, 2]")
    Path("later.json").write_text(json.dumps(sample | {"version": 2}))
    Path("damaged.json").write_text(json.dumps(sample | {"drivers": [1]}))
    done = CliRunner().invoke(main, ["doctor", *arguments])
    assert done.exit_code == 2
    assert words in done.stderr


def test_the_path_for_macos_with_a_loader_in_the_frameworks_place(machine, monkeypatch):
    machine.register("oclgrind")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(machine.vendors))
    monkeypatch.setattr(loaders, "FRAMEWORK", loaders.system_loader().path)
    monkeypatch.setattr(sys, "platform", "darwin")
    snapshot = examine()
    assert (snapshot["process"]["system"], snapshot["drivers"]) == ("macos", [])
    (framework,) = snapshot["loaders"]
    assert framework["kind"] == "apple"
    assert framework["trial"]["platforms"][0]["devices"][0]["test"]["outcome"] == "ok"
    assert snapshot["problems"] == []
