"""A closed pipe, Ctrl-C and a full disk end a run cleanly, and leave no half-written file."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.projects import COMMAND, SLIP, kernel, using

FIXABLE = "inline int one(void) { return 1; }\n" + using("one()")
PRINTING = [("lint",), ("lint", "--format", "json"), ("lint", "--statistics"), ("--help",)]


def run(*arguments, **streams):
    return subprocess.run([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True, **streams)


@pytest.mark.parametrize("arguments", PRINTING)
def test_a_closed_pipe(project, arguments):
    project.write({"a.cl": kernel(SLIP)})
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as stdout:
        done = run(*arguments, stdout=stdout)
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.parametrize("arguments", PRINTING)
def test_output_to_a_full_disk(project, arguments):
    project.write({"a.cl": kernel(SLIP)})
    with open("/dev/full", "w") as stdout:
        done = run(*arguments, stdout=stdout)
    assert (done.returncode, done.stderr) == (2, "Error: No space left on device\n")


def test_streams_that_were_never_open(project):
    project.write({"a.cl": kernel()})
    for descriptor, arguments, status in ((1, "a.cl", 0), (2, "a.cl", 0), (0, "-", 2)):
        done = run("lint", arguments, preexec_fn=lambda closed=descriptor: os.close(closed))
        assert (done.returncode, "Traceback" in done.stderr) == (status, False)


@pytest.mark.parametrize(
    "arguments, name",
    [
        (("lint", "--fix"), "a.cl"),
        (("lint", "--update-baseline"), "clcheck-baseline.json"),
        (("lint", "--html", "report.html"), "report.html"),
        (("init", "--force"), "clcheck.toml"),
    ],
)
def test_a_write_that_fails_halfway_changes_nothing(project, arguments, name):
    baseline = '{"version": 1, "findings": []}'
    files = {
        "a.cl": FIXABLE,
        "clcheck-baseline.json": baseline,
        "report.html": "<!doctype html><title>clcheck: old</title>",
        "clcheck.toml": "",
    }
    project.write(files)

    def a_few_bytes_left():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = run(*arguments, stdout=subprocess.PIPE, preexec_fn=a_few_bytes_left, env=environment)
    assert done.returncode == 2
    assert done.stderr.startswith(f"Error: cannot write {name}: File too large")
    assert {name: project.read(name) for name in os.listdir()} == files


def group_members(group):
    """The live processes of a process group."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, own = stat.read_text().rpartition(")")[2].split()[:3]
        except OSError:
            continue
        found += [stat.parent.name] * (int(own) == group and state != "Z")
    return found


def test_ctrl_c_ends_the_workers_too(project):
    slow = "".join(kernel(SLIP, f"k{n}") for n in range(3000))
    project.write({f"{n}.cl": slow for n in range(40)})
    with subprocess.Popen(
        [*COMMAND, "lint", "-j2", "--no-cache", "--html", "report.html"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while len(group_members(process.pid)) < 3 and process.poll() is None:
            time.sleep(0.05)
        time.sleep(0.2)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        output = process.communicate(timeout=60)
    assert (process.returncode, output) == (130, ("", "Interrupted.\n"))
    assert group_members(process.pid) == []
    assert len(os.listdir()) == 40
