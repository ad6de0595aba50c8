"""After `clcheck init`, `clcheck lint` must read every program."""

import tomllib

import pytest

from tests.projects import kernel, using


@pytest.fixture
def init(project):
    def init(files):
        done = project.write(files).run("init")
        assert done.exit_code == 0, done.output
        init.said = done.stderr
        return tomllib.loads(project.read("clcheck.toml"))

    return init


def errors(project):
    return project.found("--select", "syntax,language")


def test_plain_kernels_need_nothing(project, init):
    source = "#ifdef DEBUG\n#endif\n" + kernel()
    assert init({"k/a.cl": source, "main.c": 'char *o = "-DDEBUG";'}) == {}
    assert "It covers 1 program." in init.said
    example = project.read("clcheck.toml").splitlines()[-1].removeprefix("# ")
    assert project.write({"clcheck.toml": example}).checked() == ["k/a.cl [off]", "k/a.cl [on]"]


def test_include_folders_are_found(project, init):
    files = {
        "k/a.cl": '#include "lib/a.h"\n' + using("A"),
        'my "inc"/lib/a.h': "#include <b.h>\n#define A B",
        "other/b.h": "#define B 1",
    }
    assert init(files) == {"include-dirs": ['my "inc"', "other"]}
    assert errors(project) == []


def test_the_hosts_macros_are_listed(project, init):
    files = {
        "a.cl": using("(real)(TILE + WIDTH + FIXED)"),
        "b.cl": "#define WIDTH 4\n" + using("TILE + WIDTH"),
        "main.cpp": '\nformat("-D TILE=%d -DFIXED=3", n);\nauto s = "#define real " + type;',
    }
    assert init(files) == {
        "defines": ["FIXED=3"],
        "host-macros": ["TILE"],
        "programs": [{"files": ["a.cl"], "host-macros": ["WIDTH", "real"]}],
    }
    assert '"TILE",  # main.cpp:2' in project.read("clcheck.toml")
    assert "The host must supply TILE, WIDTH, real." in init.said
    assert errors(project) == []


def test_macros_that_a_kernel_demands(project, init):
    source = "#ifndef A\n#error A\n#endif\n#if !defined(B) || !defined C\n\n#error B\n#endif\n"
    assert init({"a.cl": source + using("A + D")}) == {"host-macros": ["A", "B", "C", "D"]}
    assert errors(project) == []


def test_a_missing_header_is_dropped_only_if_nothing_needs_it(project, init):
    include = '#include "gone.h"\n'
    config = init({"a.cl": include + using(1), "b.cl": include + using("helper()")})
    assert config == {"programs": [{"files": ["a.cl"], "strip-includes": True}]}
    assert errors(project) == ["b.cl:1 missing-include"]


def test_a_slip_is_not_explained_away(project, init):
    assert init({"a.cl": using("oops")}) == {}
    assert "1 error would stop a build" in init.said


def test_sources_that_the_host_joins(project, init):
    files = {
        "k/common.opencl": 'R"(\ntypedef float real;\n)"',
        "k/one/level.opencl": 'R"(\nstatic real twice(real x) { return 2 * x; }\n)"',
        "k/one/a.opencl": f'R"({using("twice(1)")})"',
        "k/b.opencl": f'R"({using("(real)1")})"',
    }
    assert init(files) == {
        "prepend": ["k/common.opencl"],
        "programs": [{"files": ["k/one/a.opencl"], "prepend": ["k/one/level.opencl"]}],
    }
    assert (project.checked(), errors(project)) == (["k/b.opencl", "k/one/a.opencl"], [])


def test_computed_includes_and_values_that_choose_a_type(project, init):
    files = {
        "k/a.cl": "#ifdef STATIC\n#include STR(ROOT/t.h)\n#endif\n" + using("(word)1"),
        "k/t.h": "#if LANES == 1\ntypedef int word;\n#endif\n#ifdef TRACE\n#endif",
        "main.c": 'f("-D STATIC -D TRACE -D ROOT=%s -D S(x)=#x -D STR(x)=S(x) -D LANES=%d");',
    }
    wanted = {"ROOT=.", "STATIC=1", "S(x)=#x", "STR(x)=S(x)", "LANES=1"}
    assert set(init(files)["defines"]) == wanted
    assert errors(project) == []


def test_a_later_version(project, init):
    config = init({"new.cl": using("get_global_linear_id()"), "old.cl": kernel()})
    assert config == {"programs": [{"files": ["new.cl"], "std": "CL2.0"}]}


def test_kernels_under_other_names(project, init):
    files = {"a.py": f'S = """{kernel()}"""', "b.py": "", "c.cc": using(1), "d.cc": "int main();"}
    assert init(files) == {"programs": [{"files": ["a.py", "c.cc"]}]}
    assert project.checked() == ["a.py:1", "c.cc"]


@pytest.mark.parametrize(
    "name, text",
    [("clcheck.toml", "broken"), (".clcheck.toml", ""), ("pyproject.toml", "[tool.clcheck]")],
)
def test_a_configuration_is_never_replaced_unasked(project, name, text):
    project.write({"p/a.cl": using("N"), f"p/{name}": text})
    assert f"p/{name} configures this project already" in project.error("p", command="init")
    printed = project.run("init", "p", "--print").stdout
    assert project.read(f"p/{name}") == text
    assert project.run("init", "p", "--force").exit_code == 0
    assert project.read("p/clcheck.toml") == printed


def test_no_kernels(project):
    assert "there is no kernel under ." in project.error(command="init")
