"""Files are read as a compiler reads them, and none is passed over in silence."""

import os
import subprocess

import pytest

from tests.helpers import need
from tests.projects import SLIP, WARNING, kernel, using

HOST = f'const char *source = R"({kernel(SLIP)})";\n'


def test_a_suffix_counts_in_any_letter_case(project):
    project.write({"a.cl": kernel(), "k/B.CL": kernel(SLIP), "H.CPP": "#include <vector>\n" + HOST})
    project.write({"H.PY": f'source = """{kernel(SLIP)}"""'})
    assert project.checked("--no-hosts") == ["a.cl", "k/B.CL"]
    assert project.found("H.CPP", "H.PY") == [f"H.CPP:3 {WARNING}", f"H.PY:2 {WARNING}"]
    project.write({"clcheck.toml": "[[programs]]\nfiles = 'k'\nvariants.v = {}"})
    assert "k/B.CL [v]" in project.checked()


def test_a_linked_folder_is_walked_once(project):
    project.write({"../shared/a.cl": kernel(), "own/b.cl": kernel(), "../skipped/c.cl": kernel()})
    links = {"linked": "../shared", "again": "own", "own/loop": "..", "own/up": "../.."}
    for name, target in (links | {"excluded": "../skipped", "dead": "nowhere"}).items():
        os.symlink(target, name)
    assert project.checked("--exclude", "excluded") == ["linked/a.cl", "own/b.cl"]


@pytest.mark.parametrize("path", ["h.py", "h.cpp", "empty"])
def test_a_path_with_no_kernel_is_mentioned(project, path):
    project.write({"a.cl": kernel(), "h.py": "x = 1", "h.cpp": "class A {};", "empty/notes": ""})
    assert project.found("a.cl", path) == [f"{path}:1 unchecked-file"]
    assert project.found("a.cl", path, "--changed") == []


def test_a_utf16_pyproject_is_an_error_only_if_it_speaks_of_clcheck(project):
    project.write({"a.cl": kernel(), "pyproject.toml": "[tool.other]".encode("utf-16")})
    assert project.found() == []
    project.write({"pyproject.toml": "[tool.clcheck]\nstd = 'CL2.0'".encode("utf-16")})
    assert "pyproject.toml is not UTF-8" in project.error()


@pytest.mark.parametrize(
    "arguments", [("lint",), ("lint", "--ignore", "unreadable-file"), ("verify",), ("layout",)]
)
def test_an_unreadable_header_is_a_failure(project, arguments):
    project.write({"a.cl": '#include "h.h"\n' + kernel(), "h.h": "int n;".encode("utf-16")})
    assert project.run(*arguments, "--exit-zero").exit_code == 2


def test_the_cache_forgets_an_unreadable_header(project):
    project.write({"a.cl": '#include "h.h"\n' + kernel(), "h.h": b"\0", "inc/h.h": ""})
    assert "unreadable-file" in project.run("lint", "-I", "inc").stdout
    os.remove("h.h")
    assert project.found("-I", "inc") == []


@pytest.mark.parametrize("way", ["include", "flag", "argument", "configuration"])
def test_dots_after_a_linked_folder_lead_where_the_compiler_goes(project, way):
    name = "../inc/h.h" if way == "include" else "h.h"
    project.write({"inc/h.h": "#error as text", "inc/b.cl": "#error as text"})
    for version, header in (("v1", ""), ("v2", "#error v2")):
        source = f'#include "{name}"\n' + kernel()
        project.write({f"../{version}/k/a.cl": source, f"../{version}/inc/b.cl": source})
        project.write({f"../{version}/inc/h.h": header})
    arguments = {"flag": ("k/a.cl", "-Ik/../inc"), "argument": ("k/../inc/b.cl",)}.get(
        way, ["k/a.cl"]
    )
    os.symlink("../v1/k", "k")
    if way == "configuration":
        project.write({"k/clcheck.toml": "include-dirs = '../inc'"})
        project.write({"../v2/k/clcheck.toml": "include-dirs = '../inc'"})
    else:
        subprocess.run([need("clang-19"), "-fsyntax-only", *arguments], check=True)
    assert project.found(*arguments) == []
    os.remove("k")
    os.symlink("../v2/k", "k")
    assert [it["message"][-2:] for it in project.json(*arguments)["findings"]] == ["v2"]


@pytest.mark.parametrize(
    ("name", "causes"),
    [
        ("Inc/H.h", ["letter case"]),
        ("inc\\h.h", ["backslash"]),
        ("INC\\\\h.h", ["letter case", "backslash"]),
    ],
)
def test_the_help_names_a_spelling_that_only_windows_takes(project, name, causes):
    project.write({"a.cl": f'#include "{name}"\n' + kernel(), "src/inc/h.h": ""})
    (found,) = project.json("a.cl", "-I", "src")["findings"]
    assert found["help"].startswith("write `inc/h.h`")
    assert [cause for cause in ("letter case", "backslash") if cause in found["help"]] == causes


@pytest.mark.parametrize("space", ["\xa0", "\u3000"])
def test_a_no_break_space_in_a_directive_is_a_space(project, space):
    lines = '#define N 4\n # if N > 2\n#include "h.h"\n#endif \n'
    lines += "#pragma OPENCL EXTENSION all : disable\n"
    project.write({"a.cl": lines.replace(" ", space) + using("N + M"), "h.h": "#define M 1"})
    subprocess.run([need("clang-19"), "-fsyntax-only", "-w", "a.cl"], check=True)
    assert project.found() == [f"a.cl:{line} unicode-space" for line in range(1, 6)]


def test_the_specifications_old_spelling_of_an_option_is_taken(project):
    assert project.write({"a.cl": kernel()}).found("--options=-cl-no-signed-zeroes") == []


@pytest.mark.parametrize("pattern", ["./gen", "gen\\*.cl", "{gen,other}/", "HERE/gen"])
def test_the_flag_takes_the_patterns_that_the_configuration_does(project, pattern):
    project.write({"a.cl": kernel(), "gen/b.cl": kernel()})
    assert project.checked("--exclude", pattern.replace("HERE", os.getcwd())) == ["a.cl"]


def test_an_ending_that_names_a_variant_of_the_build_is_no_kernel(project):
    others = ("Makefile.OpenCL", "Dockerfile.opencl", "solver.cpp.opencl", "README.ocl")
    project.write({"a.opencl": kernel(), "readme.cl": kernel(), **dict.fromkeys(others, "# no C")})
    assert project.checked() == ["a.opencl", "readme.cl"]
    assert project.checked("README.ocl") == ["README.ocl"]
