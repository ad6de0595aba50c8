"""The commands on a Python for Windows, under Wine.

`CLCHECK_WINDOWS_PYTHON` names its folder, which has the dependencies; `.ci/run` makes one.
"""

import json
import os
import subprocess

import pytest

from scripts.record_windows import Windows, copy_clcheck
from tests.helpers import need
from tests.projects import SLIP, WARNING, Project, kernel, using

HELPER = "inline int one(void) { return 1; }\r\n"
# The real pool, which refuses over 61 workers, but without starting them.
MANY_WORKERS = """
from concurrent.futures import Future, process
from clcheck.cli import main

def submit(self, work, *arguments):
    self._initializer(*self._initargs)
    future = Future()
    future.set_result(work(*arguments))
    return future

process.ProcessPoolExecutor.submit = submit
main()
"""


class Wine(Project):
    def __init__(self, windows, python):
        super().__init__(windows.drive / "my project")
        self.windows = windows
        self.python = python

    def run(self, *arguments, start=("-m", "clcheck")):
        variables = {"PYTHONPATH": r"C:\site", "CLCHECK_DEBUG": "1", "PYTHONIOENCODING": "utf-8"}
        return subprocess.run(
            ["wine", self.python, *start, *arguments, "--no-cache"],
            env=self.windows.environment | variables,
            cwd=self.folder,
            input="",
            capture_output=True,
            text=True,
            timeout=300,
        )

    def json(self, *arguments, command="lint", **more):
        done = self.run(command, "--format", "json", *arguments, **more)
        assert done.returncode in (0, 1) and done.stdout, done.stderr
        return json.loads(done.stdout)


@pytest.fixture
def wine(tmp_path):
    need("wine")
    if not (folder := os.environ.get("CLCHECK_WINDOWS_PYTHON")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Python for Windows")
    windows = Windows(tmp_path)
    try:
        windows.run("wineserver", "--persistent")
        windows.run("wine", "winecfg", "-v", "win10")
        copy_clcheck(windows.drive / "site")
        yield Wine(windows, os.path.join(folder, "python.exe"))
    finally:
        windows.run("wineserver", "--kill")


def test_on_windows(wine):
    """One test, since setting Wine up costs more than all the commands."""
    wine.write({".git/HEAD": "", "gen/a.cl": kernel(SLIP), "gen/b.cl": kernel(SLIP)})
    wine.write({"src/a.cl": kernel(SLIP), "src/b.cl": '#include "..\\inc\\H.h"\n' + using("one()")})
    wine.write({"inc/h.h": HELPER, "racy/a.cl": kernel("*out = get_global_id(0);")})

    found = wine.found("*\\a.cl", "--exclude", "gen/*.cl", "--force-exclude", "--select", WARNING)
    assert found == [f"src\\a.cl:2 {WARNING}"]

    (run,) = json.loads(wine.run("lint", r"c:\my project\src\a.cl", "--format=sarif").stdout)[
        "runs"
    ]
    place = run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]
    assert place == {"uri": "src/a.cl", "uriBaseId": "%SRCROOT%"}

    kernels = wine.json("racy", "src\\b.cl", command="verify")["kernels"]
    assert [it["verdict"] for it in kernels] == ["racy", "race-free"]

    assert wine.json("src\\b.cl", "--fix", "--html", "report.html")["fixed"] == 1
    assert wine.read("inc/h.h") == "static " + HELPER
    assert "No findings" in wine.read("report.html")

    wine.write({f"large/{n}.cl": f"/*{' ' * 61_000}*/{kernel()}" for n in range(70)})
    assert len(wine.checked("large", "-j2")) == 70
    assert len(wine.json("large", "-j70", start=("-c", MANY_WORKERS))["programs"]) == 70
