"""Every page has the same parts, and its examples in C do what it says."""

import json
import re
import shlex

import pytest
from click.testing import CliRunner

from clcheck import catalogue
from clcheck.cli import main

each_rule = pytest.mark.parametrize("name", catalogue.rule_names())


def sections(name):
    return dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", catalogue.page(name).text, re.M | re.S))


def examples(heading):
    return [
        pytest.param(name, text, id=name)
        for name in catalogue.rule_names()
        for text in re.findall(r"```c\n(.*?)```", sections(name).get(heading, ""), re.S)
    ]


def findings_in(name, text, folder):
    """A first line `// clcheck lint OPTIONS` gives the options."""
    options = shlex.split("".join(re.findall(r"\A// clcheck lint (.*)", text)))
    (folder / "example.cl").write_text(text)
    arguments = ["--no-cache", "--format", "json", "--extend-select", name, *options]
    done = CliRunner().invoke(main, ["lint", str(folder / "example.cl"), *arguments])
    assert done.exit_code in (0, 1), done.output
    return json.loads(done.stdout)["findings"]


@each_rule
def test_a_page_is_complete(name):
    page = catalogue.page(name)
    assert page.text.startswith(f"# {name}\n")
    assert page.family in catalogue.FAMILIES
    assert page.severity in ("error", "warning", "note")
    assert all(sections(name)[heading].strip() for heading in ("Why", "Bad", "Good", "Grounds"))


@pytest.mark.parametrize(("name", "text"), examples("Bad"))
def test_a_bad_example_is_found_where_it_is_marked(name, text, tmp_path):
    marked = {number for number, line in enumerate(text.split("\n"), 1) if "// here" in line}
    assert marked
    assert {f["line"] for f in findings_in(name, text, tmp_path) if f["rule"] == name} == marked


@pytest.mark.parametrize(("name", "text"), examples("Good"))
def test_a_good_example_gets_no_finding(name, text, tmp_path):
    assert [(f["line"], f["message"]) for f in findings_in(name, text, tmp_path)] == []


HOST = (
    "import numpy as np, pyopencl as cl, pyopencl.array as cl_array; "
    "context = cl.create_some_context(); queue = cl.CommandQueue(context)\n"
)


def hosts(heading):
    """The Python examples of the `launch` rules."""
    return [
        pytest.param(name, HOST + text, id=name)
        for name in catalogue.rule_names()
        if catalogue.page(name).family == "launch"
        for text in re.findall(r"```python\n(.*?)```", sections(name)[heading], re.S)
    ]


@pytest.mark.parametrize(("name", "text"), hosts("Bad") + hosts("Good"))
def test_a_host_gets_just_the_findings_that_are_marked(name, text, project):
    marked = [number for number, line in enumerate(text.split("\n"), 1) if "# here" in line]
    assert project.write({"host.py": text}).found(".") == [f"host.py:{n} {name}" for n in marked]
