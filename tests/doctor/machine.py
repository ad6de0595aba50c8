"""Running the doctor on a machine that has just the drivers that a test registers."""

import json
import os
import subprocess
import sys
from glob import glob

from clcheck.doctor.variables import relevant_variables
from tests.helpers import need

_REAL = {
    "pocl": "/usr/lib/*/libpocl.so.2",
    "rusticl": "/usr/lib/*/libRusticlOpenCL.so.1",
    "oclgrind": "/usr/lib/oclgrind/liboclgrind-rt-icd.so",
}


def real_driver(name):
    return next(iter(glob(_REAL[name])), None) or need(_REAL[name])


class Report(dict):
    """What the doctor printed as JSON, and its exit status."""

    status = None

    def kinds(self, group="problems"):
        return sorted(problem["kind"] for problem in self[group])

    def text(self, kind, group="problems", about=""):
        """All the words of the one problem of that kind."""
        found = [
            "\n".join((problem["title"], *problem["evidence"], problem["remedy"]))
            for problem in self[group]
            if problem["kind"] == kind
        ]
        found = [text for text in found if about in text]
        assert len(found) == 1, json.dumps([self["problems"], self.get("notes")], indent=1)
        return found[0]

    def devices(self, role="system"):
        """The outcome of the test kernel on each device that the loader lists."""
        (trial,) = (loader["trial"] for loader in self["loaders"] if loader["role"] == role)
        devices = [device for platform in trial["platforms"] for device in platform["devices"]]
        return {device["name"]: device["test"]["outcome"] for device in devices}


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.vendors = folder / "vendors"
        self.vendors.mkdir()
        self.environment = {n: v for n, v in os.environ.items() if n not in relevant_variables()}
        self.environment["OCL_ICD_VENDORS"] = str(self.vendors)
        # pyopencl and its loader double the time, so a test asks for them with PYTHONPATH=None.
        self.site = folder / "site"
        (self.site / "pyopencl").mkdir(parents=True)
        (self.site / "pyopencl" / "__init__.py").touch()
        self.environment["PYTHONPATH"] = str(self.site)

    def register(self, name, text=None):
        text = f"{real_driver(name)}\n" if text is None else text
        path = self.vendors / f"{name}.icd"
        path.write_bytes(text if isinstance(text, bytes) else str(text).encode())
        return path

    def run(self, *arguments, under=(), **variables):
        """A variable that is given as None is unset."""
        settings = self.environment | variables
        return subprocess.run(
            [*under, sys.executable, "-m", "clcheck", *arguments],
            env={name: str(value) for name, value in settings.items() if value is not None},
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def doctor(self, *arguments, **more):
        done = self.run("doctor", *arguments, "--format", "json", **more)
        assert done.returncode in (0, 1), done.stderr
        report = Report(json.JSONDecoder().raw_decode(done.stdout, done.stdout.index("{\n"))[0])
        report.status = done.returncode
        return report
