import json
import os
from pathlib import Path

import pytest

from tests.projects import WARNING

NAME = "clcheck-baseline.json"


def source(*lines):
    """The lines start at line 3."""
    body = "\n".join(lines)
    return f"kernel void k(global int *o) {{\nint x = 1;\n{body}\no[get_global_id(0)] = x;\n}}\n"


def accepted(project):
    return [entry["path"] for entry in json.loads(project.read(NAME))["findings"]]


@pytest.fixture
def old(project):
    project.write({".git/HEAD": "", "k/a.cl": source("x + 1;"), "k/b.cl": source("x + 1;")})
    done = project.run("lint", "--update-baseline")
    assert (done.exit_code, done.stderr) == (0, f"The baseline {NAME} now holds 2 findings.\n")
    return project


def test_accepted_findings_are_hidden_and_counted(old):
    done = old.run("lint")
    assert done.exit_code == 0
    assert "baseline" in done.stdout and "2" in done.stdout
    assert len(old.found("--no-baseline")) == 2


def test_it_survives_moved_and_reformatted_lines(old):
    old.write({"k/a.cl": "// new\n\n" + source("x++;", "\tx+1;").replace("\n", "\r\n")})
    assert old.found() == []


def test_a_copy_of_an_accepted_line_is_the_new_finding(old):
    old.write({"k/a.cl": source("x + 1;", "x++;", "x + 1;")})
    assert old.found() == [f"k/a.cl:5 {WARNING}"]
    old.write({"k/a.cl": "void f(int x) {\nx + 1;\n}\n" + source("x + 1;")})
    assert old.found("--select", WARNING) == [f"k/a.cl:2 {WARNING}"]


def test_it_holds_from_any_folder(old, monkeypatch):
    monkeypatch.chdir("k")
    assert old.found("a.cl") == []
    monkeypatch.chdir(old.folder.parent)
    assert old.found(str(old.folder)) == []


def test_updating_drops_only_what_was_checked_and_is_mended(old):
    old.write({"k/a.cl": source(), "k/b.cl": source()})
    old.run("lint", "--update-baseline", "--select", "image")
    assert accepted(old) == ["k/a.cl", "k/b.cl"]
    old.run("lint", "--update-baseline", "k/a.cl")
    assert accepted(old) == ["k/b.cl"]
    os.rename("k/b.cl", "k/c.cl")
    old.run("lint", "--update-baseline", "k/a.cl")
    assert accepted(old) == []


def test_a_run_that_failed_leaves_it_alone(old):
    before = old.read(NAME)
    old.write({"k/a.cl": b"\0"})
    assert "left as it was" in old.error("--update-baseline")
    assert old.read(NAME) == before


def test_a_file_that_did_not_parse_keeps_its_entries(old):
    old.write({"k/a.cl": "#if 0\n" + source("x + 1;")})
    old.run("lint", "--update-baseline")
    old.write({"k/a.cl": source("x + 1;")})
    assert old.found() == []


def test_another_place(project):
    project.write({"clcheck.toml": "baseline = 'ci/known.json'", "a.cl": source("x + 1;")})
    assert "`--update-baseline` writes it" in project.error()
    assert project.run("lint", "--update-baseline").exit_code == 0
    assert json.loads(project.read("ci/known.json"))["findings"][0]["path"] == "../a.cl"
    assert project.found() == project.found("--isolated", "--baseline", "ci/known.json") == []


@pytest.mark.parametrize(
    "text, said",
    [
        ("<<<<<<< HEAD", "is not a baseline"),
        ("[]", "is not a baseline"),
        ('{"version": 1, "findings": [{"path": "a"}]}', "it lacks 'rule'"),
        ('{"version": 2}', "a later clcheck"),
    ],
)
def test_a_damaged_one_is_an_error_and_is_not_overwritten(old, text, said):
    old.write({NAME: text})
    assert said in old.error()
    assert said in old.error("--update-baseline")
    assert old.read(NAME) == text


def test_version_1_opens(project):
    stored = Path(__file__).with_name("baseline_v1.json").read_bytes()
    project.write({NAME: stored, "k/a.cl": source("x + 1;")})
    assert (project.found(), project.found("--no-baseline")) == ([], [f"k/a.cl:3 {WARNING}"])


BRANCHES = source(
    "#ifdef A",
    "x + 1;",
    "#endif",
    "#ifdef __NV_CL_C_VERSION",
    "x + 2;",
    "#else",
    "x + 3;",
    "#endif",
)


def test_updating_for_one_target_keeps_the_entries_of_the_others(project):
    project.write({"clcheck.toml": "targets = ['nvidia', 'portable']", "a.cl": BRANCHES})
    project.run("lint", "--update-baseline")
    assert len(accepted(project)) == 2
    project.run("lint", "--update-baseline", "--target", "nvidia")
    assert project.found() == [] and len(accepted(project)) == 2


@pytest.mark.parametrize("flags", [(), ("-D", "B"), ("--std", "CL3.0"), ("--options", "-DB")])
def test_an_entry_stays_until_its_own_flags_show_it_mended(project, flags):
    project.write({"a.cl": BRANCHES}).run("lint", "--update-baseline", "-DA")
    project.run("lint", "--update-baseline", *flags)
    assert project.found("-DA") == []
    project.write({"a.cl": BRANCHES.replace("#ifdef A", "#if 0")})
    project.run("lint", "--update-baseline", "--options", "-D A=1")
    assert len(accepted(project)) == 1


def test_an_entry_goes_under_any_flags_once_its_line_is_gone(project):
    project.write({"a.cl": BRANCHES}).run("lint", "--update-baseline", "-DA")
    project.write({"a.cl": source()}).run("lint", "--update-baseline")
    assert accepted(project) == []


@pytest.mark.parametrize(
    ("here", "there", "stored"),
    [
        (".venv/lib/site-packages/p", "../hook/dist-packages/p", "<external>/p/h.h"),
        ("env/include", "../hook/include", "<external>/h.h"),
        ("../sdk-1", "../sdk-2", "<external>/h.h"),
    ],
)
def test_a_finding_in_an_installed_header_holds_in_another_environment(
    project, here, there, stored
):
    header = "// private\n" + source("x + nope;")
    project.write({"a.cl": '#include "h.h"\n', "env/pyvenv.cfg": ""})
    project.write({f"{here}/h.h": header, f"{there}/h.h": header})
    project.run("lint", "--update-baseline", "-I", here)
    assert accepted(project) == [stored] and "int x" not in project.read(NAME)
    assert project.found("-I", there) == []
    project.write({f"{here}/h.h": source()}).run("lint", "--update-baseline", "-I", here)
    assert accepted(project) == []


def test_a_stored_path_in_site_packages_holds_in_another_environment(project):
    entry = {"path": "../env/site-packages/p/h.h", "rule": WARNING, "text": "x + 1;", "after": ""}
    project.write({NAME: json.dumps({"version": 1, "findings": [entry]})})
    project.write({"a.cl": '#include "h.h"\n', "../hook/site-packages/p/h.h": source("x + 1;")})
    assert project.found("-I", "../hook/site-packages/p") == []


@pytest.mark.parametrize("part", [("sub",), ("--exclude", "other")])
def test_a_headers_entry_stays_while_a_program_that_was_not_checked_needs_it(project, part):
    project.write({"sub/h.h": source("#ifdef A", "x + 1;", "#endif"), "sub/a.cl": '#include "h.h"'})
    project.write({"other/b.cl": '#define A\n#include "../sub/h.h"'}).run(
        "lint", "--update-baseline"
    )
    project.run("lint", "--update-baseline", *part)
    assert accepted(project) == ["sub/h.h"]
