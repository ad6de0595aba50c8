"""A project on disk, and the command line run in it. The `project` fixture gives one."""

import json
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from clcheck.cli import main

COMMAND = (sys.executable, "-m", "clcheck")
WARNING = "unused-result"  # the rule that `SLIP` breaks
SLIP = "int x = 1; x + 1; out[get_global_id(0)] = x;"


def kernel(body="", name="k"):
    """Three lines, of which the body is the second."""
    return f"kernel void {name}(global int *out) {{\n    {body}\n}}\n"


def using(value, name="k"):
    """A kernel with this value at line 2, column 29."""
    return kernel(f"out[get_global_id(0)] = {value};", name)


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)

    def write(self, files):
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return self

    def read(self, name):
        return (self.folder / name).read_bytes().decode()

    def run(self, *arguments, input=None):
        return CliRunner().invoke(main, arguments, input=input, catch_exceptions=False)

    def json(self, *arguments, command="lint", input=None):
        done = self.run(command, "--format", "json", *arguments, input=input)
        assert done.exit_code in (0, 1), done.output
        return json.loads(done.stdout)

    def found(self, *arguments, **more):
        """Each finding of `clcheck lint`, as "path:line rule"."""
        findings = self.json(*arguments, **more)["findings"]
        return [f"{item['path']}:{item['line']} {item['rule']}" for item in findings]

    def checked(self, *arguments):
        """The programs that `clcheck lint` checks, as "name" or "name [variant]"."""
        return [
            item["name"] + (f" [{item['variant']}]" if item["variant"] else "")
            for item in self.json(*arguments)["programs"]
        ]

    def error(self, *arguments, command="lint"):
        """The message with which the command gives up."""
        done = self.run(command, *arguments)
        assert done.exit_code == 2, done.output
        assert "Traceback" not in done.output, done.output
        return done.stderr.strip()

    def git(self, *arguments):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        command = ("git", *identity, "-c", "commit.gpgsign=false", *arguments)
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
