import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from clcheck.devices.inventory import libraries
from tests.helpers import need

DRIVERS = {"pocl": "libpocl", "rusticl": "Rusticl", "oclgrind": "liboclgrind"}


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """Each driver's library, or None. `.ci/packages` lists their packages."""
    stub = tmp_path_factory.mktemp("stub") / "libstub.so"
    source = Path(__file__).with_name("stub_icd.c")
    subprocess.run([need("cc"), "-shared", "-fPIC", "-w", "-o", stub, source], check=True)
    found = {"stub": str(stub)}
    for name, part in DRIVERS.items():
        found[name] = next((library for library in libraries() if part in (library or "")), None)
    return found


class Machine:
    """A project folder on a machine with just the drivers that a test names."""

    def __init__(self, folder, installed):
        self.folder = folder / "project"
        self.vendors = folder / "vendors"
        self.installed = installed
        self.folder.mkdir()
        self.vendors.mkdir()

    def install(self, *names):
        for name in names:
            if not self.installed[name]:
                (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
            (self.vendors / f"{name}.icd").write_text(self.installed[name] + "\n")

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return name

    def run(self, *arguments):
        command = [sys.executable, "-m", "clcheck", *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=300)

    def json(self, *arguments):
        done = self.run(*arguments, "--format", "json")
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout)


@pytest.fixture
def machine(tmp_path, monkeypatch, installed):
    machine = Machine(tmp_path, installed)
    monkeypatch.chdir(machine.folder)
    monkeypatch.setenv("OCL_ICD_VENDORS", os.fspath(machine.vendors))
    monkeypatch.setenv("RUSTICL_ENABLE", "llvmpipe")
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    return machine
