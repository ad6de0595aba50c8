import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from clcheck.project.targets import load_target

OK = "kernel void k(global int *o) { o[get_global_id(0)] = 1; }\n"
WARNS = OK.replace("1;", "1.5f;")


def test_build_prints_json_and_writes_the_report(machine):
    machine.install("oclgrind", "stub")
    machine.write("k/a.cl", WARNS)
    status, result = machine.json("build", "k", "--device", "GRIND", "--html", "report.html")
    (build,) = result["builds"]
    assert (status, build["program"], build["status"]) == (1, "k/a.cl", "warnings")
    assert "changes value" in build["log"]
    assert [(f["family"], f["path"]) for f in result["findings"]] == [("build", "k/a.cl")]
    assert [kernel["name"] for kernel in result["kernels"]] == ["k"]
    assert "changes value" in Path("report.html").read_text()


def test_selection_applies_to_builds(machine):
    machine.install("oclgrind")
    machine.write("a.cl", WARNS)
    assert machine.run("build", "--ignore", "build-warning").returncode == 0
    status, result = machine.json("lint", "--build", "--select", "concurrency")
    assert (status, [f["rule"] for f in result["findings"]]) == (1, ["build-warning"])


def test_no_device_is_never_a_pass(machine):
    machine.write("a.cl", OK)
    status, result = machine.json("build")
    assert (status, result["builds"]) == (2, [])
    assert "clcheck doctor" in result["failure"]
    assert result["doctor"]["problems"]
    assert machine.run("devices").returncode == 2


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--device", "nvidia"], "no device matches `--device nvidia`; this machine has `Stub"),
        (["--std", "CL3.0"], "nothing was built: the device lacks CL3.0"),
        (["--timeout", "nan"], "above 0"),
    ],
)
def test_job_that_cannot_be_done(machine, arguments, said):
    machine.install("stub")
    machine.write("a.cl", OK)
    done = machine.run("build", *arguments)
    assert done.returncode == 2
    assert said in done.stderr


def test_unreadable_file_costs_no_other_build(machine):
    machine.install("stub")
    machine.write("a.cl", OK)
    machine.write("b.cl", OK.encode("utf-16"))
    status, result = machine.json("build", "a.cl", "b.cl")
    assert (status, [build["status"] for build in result["builds"]]) == (2, ["ok"])
    assert "UTF-16" in result["failure"]


def test_devices_are_listed_as_text(machine, monkeypatch):
    machine.install("oclgrind", "stub")
    monkeypatch.setenv("STUB_NAME", "Stub \x1b[2J")
    listing = machine.run("devices").stdout
    assert "\x1b" not in listing
    for fact in ("Oclgrind Simulator", "CL1.0 CL1.1 CL1.2\n", "32 KiB", "cl_khr_fp64"):
        assert fact in listing
    assert [d["type"] for d in machine.json("devices", "--device", "gpu")[1]["devices"]] == ["GPU"]


def test_saved_profile_is_a_target(machine):
    machine.install("oclgrind", "stub")
    assert "choose with --device" in machine.run("devices", "--save-profile", "p.json").stderr
    assert (
        machine.run("devices", "--device", "oclgrind", "--save-profile", "p.json").returncode == 0
    )
    assert load_target("p.json").limits.local_memory == 32768


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_the_run(machine, tmp_path, ending):
    machine.install("stub")
    machine.write("a.cl", OK)
    scratch, pid_file = tmp_path / "scratch", tmp_path / "pid"
    scratch.mkdir()
    environment = os.environ | {"STUB": "hang", "STUB_PID": str(pid_file), "TMPDIR": str(scratch)}
    with subprocess.Popen(
        [sys.executable, "-m", "clcheck", "build"],
        env=environment,
        # A shell starts its background jobs deaf to Ctrl-C, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        worker = wait_for(lambda: pid_file.exists() and pid_file.read_text())
        assert is_running(worker)
        run.send_signal(ending)
        assert run.wait(timeout=30) != 0
    wait_for(lambda: not is_running(worker))
    assert ending == signal.SIGKILL or not list(scratch.iterdir())
