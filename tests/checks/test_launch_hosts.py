"""Launch findings as users meet them: in the host's file, through the command line."""

import pytest

from clcheck.engine.lint import lint_programs
from clcheck.findings import Span
from clcheck.project.host_types import numpy_type
from clcheck.project.launches import Argument, HostUse, Launch, Scalar

KERNEL = "kernel void scale(global float *x, float by) { x[get_global_id(0)] *= by; }\n"
HOST = "x = buffer(256)\nscale(x, int32(2))\n"
FOUND = ["main.py:2 argument-mismatch"]


@pytest.fixture
def faulty(project, monkeypatch):
    """The host's one launch is attached as a reader or a recording would attach it."""

    def with_host(programs, *arguments, **more):
        text = project.read("main.py")
        line = text[: text.index("scale(")].count("\n") + 1
        type = numpy_type("int32" if "int32" in text else "float32")
        argument = Argument(1, Scalar(4, type), span=Span("main.py", line, 10, line, 18))
        host = HostUse((Launch(kernel="scale", arguments=(argument,)),))
        return lint_programs([it._replace(host=host) for it in programs], *arguments, **more)

    monkeypatch.setattr("clcheck.engine.project.lint_programs", with_host)
    return project.write({"scale.cl": KERNEL, "main.py": HOST})


def test_the_cache_follows_both_the_host_and_the_kernel(faulty):
    assert faulty.found(".") == faulty.found(".") == FOUND
    assert faulty.write({"main.py": HOST.replace("int32", "float32")}).found(".") == []
    assert len(faulty.write({"scale.cl": KERNEL.replace("float by", "int by")}).found(".")) == 1


def test_a_comment_in_the_host_hides_it(faulty):
    faulty.write({"main.py": HOST.rstrip() + "  # clcheck: ignore[argument-mismatch]\n"})
    assert faulty.found(".") == []


def test_a_baseline_hides_it_when_its_line_moves(faulty):
    faulty.run("lint", ".", "--update-baseline")
    assert faulty.write({"main.py": "\n\n" + HOST}).found(".") == []


def test_a_stored_result_quotes_both_lines(faulty):
    faulty.write({"result.json": faulty.run("lint", ".", "--format", "json").stdout})
    faulty.write({"main.py": "", "scale.cl": ""})
    shown = faulty.run("report", "result.json", "--format", "text").output
    assert "int32(2)" in shown
    assert "float by" in shown
