"""The `verify` command, and the analysis against real execution."""

import json

import pytest
from click.testing import CliRunner

from clcheck.cli import main
from clcheck.engine.session import Session
from scripts.fuzz_concurrency import trial
from tests.helpers import need

SAFE = "kernel void safe(global int *p) { p[get_global_id(0)] = 1; }\n"
RACY = "kernel void racy(global int *p) { p[0] = get_global_id(0); }\n"
OPEN = "kernel void open(global int *p) { p[get_group_id(0) * 64 + get_local_id(0)] += 1; }\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(text, *arguments):
        (tmp_path / "k.cl").write_text(text)
        return CliRunner().invoke(main, [*arguments, "k.cl"])

    return invoke


def test_each_kernel_gets_a_verdict_and_a_reason(run):
    result = run(SAFE + RACY + OPEN, "verify", "--format", "json")
    kernels = json.loads(result.stdout)["kernels"]
    assert [(k["name"], k["line"], k["verdict"], bool(k["reason"])) for k in kernels] == [
        ("safe", 1, "race-free", False),
        ("racy", 2, "racy", True),
        ("open", 3, "unknown", True),
    ]
    assert result.exit_code == 1


def test_the_launch_decides_and_is_printed_among_the_assumptions(run):
    assert run(OPEN, "verify").exit_code == 1
    result = run(OPEN, "verify", "--local-size", "64")
    assert result.exit_code == 0
    assert "the local size is 64" in result.stdout
    assert "no two arguments share memory" in result.stdout
    assert "racy" in run(OPEN, "verify", "--local-size", "65").stdout


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (SAFE.replace("= 1", "= = 1"), 1),
        ('#include "absent.h"\n' + SAFE, 1),
        (RACY.replace("}", "} // clcheck: ignore[concurrency]"), 1),
        ("int helper(void) { return 1; }\n", 2),
    ],
)
def test_what_was_not_proved_never_passes(run, text, status):
    result = run(text, "verify", "--format", "json")
    assert result.exit_code == status
    assert all(k["verdict"] != "race-free" for k in json.loads(result.stdout)["kernels"])


def test_lint_counts_the_kernels_that_it_gave_up_on(run):
    result = run("kernel void k(global int **p) { p[0][0] = 1; }", "lint", "--std", "CL2.0")
    assert "gave up on 1 kernel" in result.stdout


def test_verdicts_agree_with_oclgrind():
    need("oclgrind-kernel")
    session = Session()
    trials = [trial(seed, session) for seed in range(40)]
    assert [result.story for result in trials if result.is_wrong] == []
    outcomes = [result[:2] for result in trials]
    assert outcomes.count(("race-free", "clean")) >= 15
    assert outcomes.count(("racy", "fault")) >= 8
