"""A recording's options and launches, on sources that have been edited since."""

import shutil

import pytest

from clcheck.findings import Span
from clcheck.server.checker import Checker

KERNEL = """\
__kernel void k(__global int *out, int value)
{
    out[get_global_id(0)] = value * SCALE;
}
"""
SLIP = KERNEL.replace("{\n", "{\n    value + SCALE;\n")


@pytest.fixture
def recorded(project, save):
    project.write({"k.cl": KERNEL, "host.c": "int main(void) {\n    launch(k);\n}\n"})
    save(KERNEL, options="-D SCALE=2", span=Span("host.c", 2))
    return project


def test_the_recording_gives_the_options_and_the_launches(recorded):
    assert recorded.found() == ["k.cl:3 undefined-macro"]
    result = recorded.json("--recording", "run.json")
    assert result["findings"] == []
    assert [(it["kernel"], it["count"], it["global_size"]) for it in result["launches"]] == [
        ("k", 3, [64])
    ]


def test_the_configuration_names_it_for_every_command_and_for_the_editor(recorded):
    recorded.write({"clcheck.toml": 'recordings = ["run.json"]', "k.cl": SLIP})
    assert recorded.found() == recorded.found("k.cl") == ["k.cl:3 unused-result"]
    assert [it["verdict"] for it in recorded.json(command="verify")["kernels"]] == ["race-free"]
    checker = Checker()
    checker.overlay["k.cl"] = "\n" + SLIP
    assert [(it.rule, it.span.line) for it in checker.check("k.cl").result.findings] == [
        ("unused-result", 4)
    ]


def test_only_the_programs_of_the_paths_are_checked(recorded):
    recorded.write({"other/more.cl": "__kernel void more(void) {}"})
    assert recorded.checked("--recording", "run.json", "other") == ["other/more.cl"]
    assert recorded.checked("run.json") == ["k.cl"]


def test_it_moves_with_its_project(recorded, monkeypatch):
    moved = shutil.move(recorded.folder, recorded.folder.with_name("moved"))
    monkeypatch.chdir(moved.parent)
    assert recorded.checked("moved/run.json") == ["moved/k.cl"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("int value", "int value, int more", "had 2 parameters, and now has 3"),
        ("int value", "long value", "took `int` for `value`, and now takes `long`"),
        ("void k", "void renamed", "is no longer there"),
    ],
)
def test_other_parameters_make_it_stale(recorded, old, new, said):
    recorded.write({"k.cl": KERNEL.replace(old, new)})
    result = recorded.json("--recording", "run.json")
    (found,) = (item for item in result["findings"] if item["severity"] != "note")
    assert (found["rule"], said in found["message"]) == ("stale-recording", True)
    assert [launch["verdict"] for launch in result["launches"]] == ["unknown"]


def test_new_names_and_qualifiers_do_not(recorded):
    recorded.write({"k.cl": KERNEL.replace("value", "factor").replace("*out", "*restrict out")})
    assert recorded.found("--recording", "run.json") == []


def test_a_header_can_change_the_parameters(project, save):
    text = '#include "types.h"\n' + KERNEL.replace("int value", "number value")
    project.write({"k.cl": text, "include/types.h": "typedef int number;"})
    save(text, options="-D SCALE=2 -I include")
    assert project.found("run.json") == []
    project.write({"include/types.h": "typedef short number;"})
    assert project.found("run.json") == ["k.cl:2 stale-recording"]


def test_a_file_that_is_gone_is_said(recorded):
    (recorded.folder / "k.cl").unlink()
    assert recorded.found("--recording", "run.json") == ["run.json:1 stale-recording"]


def test_a_hosts_line_is_followed_when_it_moves(recorded, save):
    save(KERNEL, options="-D SCALE=2", span=Span("host.c", 2), scalar_size=8)
    assert recorded.found("run.json") == ["host.c:2 argument-mismatch"]
    recorded.write({"host.c": "\n\n" + recorded.read("host.c")})
    assert recorded.found("run.json") == ["host.c:4 argument-mismatch", "host.c:4 stale-recording"]


def test_an_edited_string_is_read_as_it_is_today(project, save):
    project.write({"host.py": f'CODE = """\n{KERNEL}"""\n'})
    save(KERNEL, options="-D SCALE=2")
    project.write({"host.py": f'import os\nCODE = """\n{SLIP}"""\n'})
    assert project.found("--recording", "run.json") == ["host.py:5 unused-result"]


def test_a_template_is_stale_only_when_its_code_changes(project, save):
    template = KERNEL.replace("SCALE;", "$scale;\n    out[get_global_id(0)] += value - 1234;")
    project.write({"k.cl": template})
    save(template.replace("$scale", "2"))
    project.write({"k.cl": "// A comment.\n" + template})
    assert project.found("--recording", "run.json") == []
    project.write({"k.cl": template.replace("1234", "1")})
    assert "k.cl:1 stale-recording" in project.found("--recording", "run.json")


def test_no_fix_edits_text_that_the_host_has_changed(project, save):
    template = "inline int twice(int n) { return 2 * n; }\n" + KERNEL.replace("SCALE", "twice($n)")
    project.write({"k.cl": template})
    save(template.replace("$n", "2"))
    (found,) = project.json("run.json")["findings"]
    assert (found["rule"], found["fix"]) == ("inline-without-static", None)
