"""An option that names an output never costs a file."""

import os

import pytest

from clcheck.destinations import RESULTS, check_destination
from clcheck.errors import ClcheckError
from clcheck.output import FORMATS
from tests.projects import SLIP, kernel

OPTIONS = [
    ("lint", "--html"),
    ("verify", "--html"),
    ("build", "--html"),
    ("doctor", "--save"),
    ("devices", "--save-profile"),
]
OTHERS = {
    "a.cl": kernel(),
    "index.html": "<!doctype html>\n<title>My project</title>\n",
    "package.json": '{"name": "mine", "version": "1.0"}\n',
    "notes.md": "## Notes on clcheck: none\n",
}


@pytest.mark.parametrize(("command", "option"), OPTIONS)
@pytest.mark.parametrize("name", OTHERS)
def test_a_file_of_another_kind_is_kept(project, command, option, name):
    project.write(OTHERS | {"b.cl": kernel()})
    assert f"{name} is not a" in project.error(option, name, command=command)
    assert project.read(name) == OTHERS[name]


def test_a_result_is_not_replaced_by_its_report(project):
    stored = project.write({"a.cl": kernel()}).run("lint", "--format", "json").stdout
    project.write({"a.json": stored, "b.json": stored})
    assert "not overwritten" in project.error("--html", "a.json", "b.json", command="report")
    assert project.read("a.json") == stored


def test_an_empty_file_and_an_earlier_report_are_replaced(project):
    project.write({"a.cl": kernel(), "r.html": ""})
    assert project.run("lint", "--html", "r.html").exit_code == 0
    assert project.write({"a.cl": kernel(SLIP)}).run("lint", "--html", "r.html").exit_code == 1
    assert "unused-result" in project.read("r.html")


def test_an_input_is_kept_even_if_it_is_empty_or_has_another_name(project):
    project.write({"a.cl": '#include "h.h"\n' + kernel(), "h.h": ""})
    project.write({"clcheck.toml": ""})
    os.link("h.h", "linked.html")
    for name in ("h.h", "linked.html", "clcheck.toml"):
        assert "is an input" in project.error("--html", name, "a.cl")
    assert project.read("h.h") == ""


def test_a_read_only_report_is_kept(project):
    project.write({"a.cl": kernel()}).run("lint", "--html", "r.html")
    os.chmod("r.html", 0o444)
    assert "read-only" in project.error("--html", "r.html")


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_is_told_from_other_files(project, format):
    project.write(OTHERS | {"b.cl": kernel(SLIP)})
    for source in ("a.cl", "b.cl"):
        project.write({"out": project.run("lint", "--format", format, source).stdout})
        check_destination("out", RESULTS[format])
    for name in OTHERS:
        with pytest.raises(ClcheckError, match="not overwritten"):
            check_destination(name, RESULTS[format])
