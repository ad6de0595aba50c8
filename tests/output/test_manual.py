import json

from click.testing import CliRunner

from clcheck.catalogue import page, rule_names
from clcheck.cli import main


def run(*arguments):
    return CliRunner().invoke(main, arguments, env={"FORCE_COLOR": None})


def test_rules_lists_each_rule_once():
    rows = [line.split()[0] for line in run("rules").stdout.splitlines() if line.startswith("  ")]
    assert sorted(rows) == list(rule_names())


def test_rules_of_a_family_as_json():
    listed = json.loads(run("rules", "build", "--format", "json").stdout)
    assert {rule["family"] for rule in listed} == {"build"}
    assert "build-error" in {rule["name"] for rule in listed}


def test_explain_prints_the_page():
    assert run("explain", "build-error").stdout == page("build-error").text


def test_explain_helps_with_a_wrong_name():
    assert "did you mean `build-error`?" in run("explain", "build-eror").stderr
    assert "`clcheck rules memory`" in run("explain", "memory").stderr
    assert run("explain", "../README").exit_code == 2
