"""Model-written hosts with one fault each. A file of `hosts/` is the diff that mends it.

Its first lines say what is wrong, and which rule finds that in the text and in a run.
"""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import need

HOSTS = sorted(Path(__file__).with_name("hosts").glob("*.txt"))
ONLY_A_RUN_SHOWS = ("global-rounded-down", "local-not-divisor-data", "per-group-buffer-short")


def unpack(host, project, leave_out):
    """Gives the rules for each command."""
    head, *files = host.read_text().split("\n== ")
    for file in files:
        name, *lines = file.split("\n")
        project.write({name: "\n".join(line[1:] for line in lines if line[:1] != leave_out)})
    return {line.split(":")[0]: line.split()[1:] for line in head.split("\n")[1:]}


def serious(result):
    return sorted({it["rule"] for it in result["findings"] if it["severity"] != "note"})


@pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.stem)
def test_the_text_shows_the_fault_and_its_remedy(host, project):
    rules = unpack(host, project, "+")
    assert serious(project.json(".")) == rules["lint"]
    unpack(host, project, "-")
    assert serious(project.json(".")) == []


@pytest.mark.parametrize("name", ONLY_A_RUN_SHOWS)
def test_a_run_shows_the_numbers(name, project, pocl, monkeypatch):
    for variable, value in pocl.items():
        monkeypatch.setenv(variable, value)
    rules = unpack(HOSTS[0].with_stem(name), project, "+")
    [main] = project.folder.glob("main.*")
    command = [sys.executable, main.name]
    if main.suffix != ".py":
        compiler = need("gcc" if main.suffix == ".c" else "g++")
        subprocess.run([compiler, "-g", main.name, "-o", "host", "-lOpenCL"], check=True)
        command = ["./host"]
    project.run("run", "--format", "json", "--output", "result.json", "-j1", "--", *command)
    result = project.json("result.json", command="report")
    assert serious(result) == rules["run"]
    assert [it["verdict"] for it in result["launches"]] == ["faulty"]
