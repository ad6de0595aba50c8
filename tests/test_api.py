import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import clcheck
from tests.projects import SLIP, WARNING, kernel, using

SAXPY = Path(__file__).parent.parent / "examples" / "saxpy.cl"


def rules(result):
    return [finding.rule for finding in result.findings]


def test_findings_and_kernels():
    result = clcheck.lint(using("oops"))
    (found,) = result.findings
    assert isinstance(result, clcheck.Result) and isinstance(found, clcheck.Finding)
    assert (found.rule, found.span) == ("undeclared-name", ("<source>", 2, 29, 2, 33))
    assert (result.exit_status, result.kernels[0].name) == (1, "k")
    assert "= oops;" in clcheck.render(result)
    assert json.loads(clcheck.render(result, "json"))["findings"][0]["line"] == 2
    assert "oops" in clcheck.render(result, "html")


def test_several_texts_are_one_program():
    result = clcheck.lint(["#define N 1", using("N + oops")], path="made.cl")
    assert [finding.span[:2] for finding in result.findings] == [("made.cl#2", 2)]


@pytest.mark.parametrize(
    "choices",
    [
        {"defines": {"N": True}},
        {"options": "-D N=4 -cl-mad-enable"},
        {"options": ["-D", "N=4", "-cl-mad-enable"]},
        {"ignore": "undefined-macro"},
    ],
)
def test_ways_to_choose(choices):
    assert rules(clcheck.lint(using("N"))) == ["undefined-macro"]
    assert rules(clcheck.lint(using("N"), **choices)) == []


def test_versions_targets_and_sizes():
    assert rules(clcheck.lint(using("get_global_linear_id()"))) == ["newer-version"]
    assert rules(clcheck.lint(using("get_global_linear_id()"), std="CL2.0")) == []
    too_large = clcheck.lint(kernel(), targets="nvidia", local_size=(64, 64))
    assert rules(too_large) == ["work-group-over-limit"]


def test_includes_but_no_configuration(project):
    project.write({"k/a.h": "#define A 1", "my inc/b.h": "#define B 1", "clcheck.toml": "broken"})
    source = '#include "a.h"\n#include "b.h"\n' + using("A + B")
    assert rules(clcheck.lint(source, path="k/x.cl", include_dirs=project.folder / "my inc")) == []


def test_suppression_comments():
    assert rules(clcheck.lint(kernel(f"{SLIP} // clcheck: ignore[{WARNING}]"))) == []
    assert rules(clcheck.lint(kernel(f"// clcheck: ignore[{WARNING}]"))) == ["unused-suppression"]


def test_lint_files_follows_the_project(project):
    project.write({"clcheck.toml": "defines = 'N'", "other.toml": "", "a.cl": using("N")})
    assert rules(clcheck.lint_files()) == rules(clcheck.lint_files(project.folder)) == []
    assert rules(clcheck.lint_files("a.cl", config="other.toml")) == ["undefined-macro"]


@pytest.mark.parametrize(
    "call, said",
    [
        (lambda: clcheck.lint(b"bytes"), "must be text"),
        (lambda: clcheck.lint(str(SAXPY)), "`lint_files` takes paths"),
        (lambda: clcheck.lint("", select="memry"), "did you mean `memory`"),
        (lambda: clcheck.lint("", targets="nvida"), "mali, nvidia"),
        (lambda: clcheck.lint("", requires="fp46"), "no extension or feature"),
        (lambda: clcheck.lint("", defines=["N=1"]), "`defines` must be a dictionary"),
        (lambda: clcheck.lint("", include_dirs="nowhere"), "nowhere"),
        (lambda: clcheck.lint("", local_size=0), "positive"),
        (lambda: clcheck.lint_files("nowhere.cl"), "nowhere.cl"),
        (lambda: clcheck.lint_files(recordings="nowhere.json"), "nowhere.json"),
        (lambda: clcheck.run([]), "a program and its arguments"),
        (lambda: clcheck.run(iter(["true"])), "a program and its arguments"),
        (lambda: clcheck.run(["true", 4]), "a program and its arguments"),
        (lambda: clcheck.run("true"), "nothing was recorded"),
        (lambda: clcheck.run("true", save=SAXPY), "not overwritten"),
        (lambda: clcheck.run("true", save="nowhere/run.json"), "nowhere"),
        (lambda: clcheck.build("", timeout=0), "above 0"),
        (lambda: clcheck.render(clcheck.Result(), "pdf"), "choose from"),
    ],
)
def test_a_bad_argument_raises(call, said):
    with pytest.raises(clcheck.ClcheckError, match=said):
        call()


def test_an_unknown_keyword_raises():
    with pytest.raises(TypeError, match="define"):
        clcheck.lint("", define={})
    with pytest.raises(TypeError, match="defines"):
        clcheck.run("true", defines={})


UNFOLLOWED = "kernel void k(global ulong *p) { *(global int *)*p = 1; }"


@pytest.mark.parametrize(
    "source, choices, said",
    [
        (UNFOLLOWED, {}, "<source>:1: `k` is not fully checked"),
        (UNFOLLOWED, {"ignore": "not-analysed"}, "<source>: kernel `k`, line 1: "),
        (f"{using(1)}#ifdef MORE\n{using(2, 'more')}#endif\n", {}, "`more`"),
        ("", {}, "there is no kernel"),
    ],
)
def test_what_was_not_analysed_is_not_clean(source, choices, said):
    result = clcheck.lint(source, **choices)
    (unchecked,) = result.unchecked
    assert said in unchecked
    assert (result.exit_status, result.clean) == (0, False)


def test_a_fault_is_not_clean():
    good, bad = clcheck.lint(using(1)), clcheck.lint(kernel(SLIP))
    assert (good.clean, good.unchecked, bad.clean, bad.unchecked) == (True, [], False, [])


def test_run_from_a_thread_a_command_that_fails(project, pocl, monkeypatch):
    for name, value in pocl.items():
        monkeypatch.setenv(name, value)
    host = f"""import pyopencl as cl
cl.Program(cl.create_some_context(False), {using(1)!r}).build()
raise SystemExit(3)
"""
    project.write({"host.py": host})
    with ThreadPoolExecutor() as pool:
        result = pool.submit(clcheck.run, [sys.executable, Path("host.py")]).result()
    assert (result.failure, result.clean) == ("the command exited with status 3", False)
    assert "`k`" in result.unchecked[0]  # it was built, and never launched


def test_build_on_a_real_driver():
    good = clcheck.build(using("N"), defines={"N": 1}, devices="portable")
    assert (good.exit_status, {build.status for build in good.builds}) == (0, {"ok"})
    bad = clcheck.build(["#define N 1", using("N + oops")], devices="portable")
    assert {build.status for build in bad.builds} == {"failed"}
    assert [finding.span[:3] for finding in bad.findings] == [("<source>#2", 2, 33)]


def test_the_callers_process_is_left_as_it_was():
    script = """if True:
        import gc, sys, clcheck
        clcheck.lint("kernel void k() {}")
        assert gc.isenabled() and "click" not in sys.modules
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=os.environ)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
