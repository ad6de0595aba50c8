import json
import shutil
import subprocess
from pathlib import Path

import pytest

from clcheck.recording.storage import load
from tests.helpers import need

HOSTS = Path(__file__).with_name("hosts")


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A folder with the hosts, and `host` built from host.c with debug information."""
    folder = tmp_path_factory.mktemp("built")
    shutil.copytree(HOSTS, folder, dirs_exist_ok=True)
    command = [need("gcc"), "-g", "-O2", "host.c", "-o", "host", "-lOpenCL", "-pthread"]
    subprocess.run(command, cwd=folder, check=True)
    return folder


class Recorded:
    """What `clcheck run` said of a command, and what it saved."""

    def __init__(self, project, *command):
        options = ("--save", "run.json", "--format", "json", "--output", "result.json", "-j1")
        self.done = project.run("run", *options, "--", *command)
        assert self.done.exit_code in (0, 1), self.done.output
        self.result = json.loads(project.read("result.json"))
        self.recording = load("run.json")
        self.launches = [it for program in self.recording.programs for it in program.host.launches]
        self.findings = self.result["findings"]

    def of(self, rule):
        return [item for item in self.findings if item["rule"] == rule]

    @staticmethod
    def line(file, word):
        """The number of the line whose comment is this word."""
        lines = enumerate((HOSTS / file).read_text().splitlines(), 1)
        return next(n for n, line in lines if f"/* {word} */" in line or line.endswith(f"# {word}"))


@pytest.fixture
def record(project, built, pocl, monkeypatch):
    for name, value in pocl.items():
        monkeypatch.setenv(name, value)
    shutil.copytree(built, project.folder, dirs_exist_ok=True)
    return lambda *command: Recorded(project, *command)
