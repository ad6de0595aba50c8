import json
import os
import subprocess
import sys

import pytest

from clcheck.output import FORMATS
from tests.helpers import need
from tests.projects import COMMAND, SLIP, WARNING, kernel, using

FIXABLE = "inline int one(void) { return 1; }\n" + using("one()")


@pytest.mark.parametrize("format", FORMATS)
def test_exit_status_in_every_format(project, format):
    project.write({"good.cl": kernel(), "bad.cl": kernel(SLIP), "binary.cl": b"\0"})

    def status(*arguments):
        return project.run("lint", "--format", format, *arguments).exit_code

    assert [status("good.cl"), status("bad.cl"), status("binary.cl")] == [0, 1, 2]
    assert [status("--exit-zero", "bad.cl"), status("--exit-zero", "binary.cl")] == [0, 2]


def test_an_unreadable_file_does_not_stop_the_others(project):
    project.write({"a.cl": kernel().encode("utf-16"), "b.cl": kernel(SLIP)})
    output = project.run("lint", "--format", "concise").output
    assert "a.cl is UTF-16" in output and f"[{WARNING}]" in output


def test_build_options(project):
    source = '#include "n.h"\n#ifdef A\n#error A\n#endif\n' + using(
        "N + F(1) + get_global_linear_id()"
    )
    project.write({"a.cl": source, "my inc/n.h": "#define N 1"})
    rest = ("-I", "my inc", "-DF(x)=x", "--std", "CL2.0")
    assert project.found(*rest) == project.found("-DA", "-UA", *rest) == []
    assert project.found("-UA", "-DA", *rest) == ["a.cl:3 error-directive"]
    assert project.found("--options", '-I "my inc" -D F(x)=x -cl-std=CL2.0') == []


def test_standard_input(project):
    project.write({"k/clcheck.toml": "defines = 'A'", "k/b.h": "#define B 1", "k/a.cl": "old"})
    assert project.found("-", input=using("oops")) == ["<stdin>:2 undeclared-name"]
    text = '#include "b.h"\n' + using("A + B + oops")
    for name in ("k/a.cl", "k/new.cl"):
        assert project.found("--stdin-filename", name, input=text) == [f"{name}:3 undeclared-name"]
    assert "A + B + oops" in project.run("lint", "--stdin-filename", "k/a.cl", input=text).stdout


def test_fixing_files_and_standard_input(project):
    project.write({"a.cl": FIXABLE})
    done = project.run("lint", "--diff")
    assert (done.exit_code, project.read("a.cl")) == (1, FIXABLE)
    assert "+static inline int one" in done.stdout
    assert project.run("lint", "--fix").exit_code == 0
    assert project.read("a.cl") == "static " + FIXABLE
    done = subprocess.run(
        [*COMMAND, "lint", "--fix", "-"], input=FIXABLE, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "static " + FIXABLE)


def test_statistics(project):
    project.write({"a.cl": kernel(SLIP), "b.cl": kernel(SLIP), "c.cl": FIXABLE})
    done = project.run("lint", "--statistics")
    assert done.exit_code == 1
    first, second = (line.split() for line in done.stdout.splitlines()[:2])
    assert (first[:3], second[2:]) == (
        ["2", "warning", WARNING],
        ["inline-without-static", "portability", "(1", "fixable)"],
    )
    assert [row["count"] for row in project.json("--statistics")["statistics"]] == [2, 1]


def test_colour(project, monkeypatch):
    project.write({"a.cl": kernel(SLIP)})
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\033[" in project.run("lint").stdout
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\033[" not in project.run("lint").stdout


@pytest.mark.parametrize(
    "arguments, said",
    [
        ("--select memry", "did you mean `memory`?"),
        ("--select ,", "names no rule"),
        ("--std CL9", "choose from CL1.0"),
        ("--target nvida", "mali, nvidia"),
        ("--local-size 0", "positive numbers"),
        ("-D 1x", "NAME=VALUE"),
        ("-I nowhere", "does not exist"),
        ("--options N=1", "they start with `-`"),
        ("--shard 3/2", "K from 1 to N"),
        ("--config a --isolated", "not both"),
        ("--stdin-filename a.cl a.cl", "give `-`"),
        ("--diff --build", "exclude each other"),
        ("--update-baseline --format json", "exclude each other"),
        ("--device gpu", "needs --build"),
        ("--unsafe-fixes", "needs --fix"),
        ("--statistics --format sarif", "text or json"),
        ("--html nowhere/a.html", "cannot write nowhere/a.html"),
    ],
)
def test_a_bad_option_is_explained(project, arguments, said):
    assert said in project.write({"a.cl": kernel()}).error(*arguments.split())


def test_a_mistyped_command(project):
    project.write({"a.cl": kernel()})
    assert "did you mean `lint`?" in project.error(command="lnt")
    assert "`clcheck lint a.cl`" in project.error(command="a.cl")


@pytest.mark.parametrize(
    "typed, offered",
    [
        ("li", "lint"),
        ("lint --stat", "--statistics"),
        ("lint --select syntax,unused-res", "syntax,unused-result"),
        ("lint --target nv", "nvidia"),
        ("lint --std CL2", "CL2.0"),
    ],
)
def test_completion_in_bash(typed, offered):
    script = f"""
        eval "$(_CLCHECK_COMPLETE=bash_source clcheck)"
        COMP_WORDS=(clcheck {typed}); COMP_CWORD={len(typed.split())}
        _clcheck_completion clcheck; echo "${{COMPREPLY[@]}}"
    """
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    command = [need("bash"), "-c", script]
    assert subprocess.check_output(command, env=os.environ | {"PATH": path}).decode().split() == [
        offered
    ]


def test_a_small_file_loads_no_heavy_library(project):
    project.write({"a.cl": using(1)})
    script = """if True:
        import json, sys
        from clcheck.cli import main
        try:
            main(["lint", "a.cl", "--no-cache"])
        finally:
            print(json.dumps(list(sys.modules)), file=sys.stderr)
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    heavy = "z3 rich jinja2 pyopencl pycparser lark pygls pathspec tomllib multiprocessing asyncio"
    assert not set(heavy.split()) & set(json.loads(done.stderr))
