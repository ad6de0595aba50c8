"""Which files are programs, for a folder, for named files and for changed ones."""

import os

import pytest

from tests.projects import kernel, using

BAD = using("oops")


def test_a_folder_gives_its_kernel_files_in_order(project):
    names = ["a.cl", "b.opencl", "sub/c.ocl", "sub/dir é/d e.cl"]
    others = [".hidden/a.cl", ".a.cl", "node_modules/a.cl", "env/a.cl", "env/pyvenv.cfg", "a.h"]
    project.write(dict.fromkeys(names + others, kernel()))
    os.symlink(".", "loop")
    assert project.checked() == names
    assert project.checked("sub", "sub/c.ocl", "./sub/../a.cl") == ["a.cl", *names[2:]]


def test_gitignore(project, monkeypatch):
    names = ["build/a.cl", "k/a.cl", "k/b.gen.cl", "k/keep.gen.cl", "k/local.cl", "k/private.cl"]
    project.write(dict.fromkeys(names, kernel()))
    project.write(
        {
            ".gitignore": "/build\r\n*.gen.cl\r\n[\r\n",
            "k/.gitignore": "!keep.gen.cl\nlocal.cl",
            ".git/info/exclude": "private.cl",
        }
    )
    assert project.checked() == project.checked("k") == ["k/a.cl", "k/keep.gen.cl"]
    assert project.checked("build", "k/local.cl") == ["build/a.cl", "k/local.cl"]
    project.write({"clcheck.toml": "respect-gitignore = false"})
    assert project.checked() == names


def test_excluded_files_are_checked_only_when_named(project):
    project.write({"clcheck.toml": "exclude = ['vendor']", "a.cl": BAD, "vendor/x/b.cl": BAD})
    assert project.checked() == ["a.cl"]
    assert project.checked("vendor/x/b.cl") == project.checked("vendor") == ["vendor/x/b.cl"]
    assert project.checked("--force-exclude", "vendor/x/b.cl", "vendor") == []
    project.write({"c.cl": BAD})
    assert project.checked("--exclude", "a.*") == ["c.cl"]


def test_nothing_to_check_is_an_error(project):
    project.write({"kernels/readme": "", "host.py": "print('hello')"})
    assert "there is no kernel file" in project.error()
    assert "did you mean `kernels`?" in project.error("kernel")
    assert "no kernel in the strings of host.py" in project.error("host.py")


@pytest.fixture
def shared(project):
    """Two programs with a header and a fragment in common, and one on its own."""
    return project.write(
        {
            ".git/HEAD": "",
            "clcheck.toml": "include-dirs = 'inc'",
            "inc/types.h": "typedef int real;\n",
            "inc/common.h": '#include "types.h"\n',
            "k/part.cl": "real twice(real x) { return 2 * x + oops; }\n",
            "k/a.cl": '#include "common.h"\n#include "part.cl"\n' + using("twice(1)"),
            "k/b.cl": '#include <common.h>\n#include "part.cl"\n' + using("twice(2)"),
            "k/alone.cl": kernel(),
        }
    )


def test_a_fragment_is_no_program_and_its_finding_appears_once(shared):
    assert shared.checked() == ["k/a.cl", "k/alone.cl", "k/b.cl"]
    assert shared.found() == ["k/part.cl:1 undeclared-name"]


@pytest.mark.parametrize("flags", [(), ("--changed",)])
@pytest.mark.parametrize("part", ["inc/types.h", "k/part.cl"])
def test_naming_a_part_checks_its_programs(shared, part, flags):
    assert shared.checked(*flags, part) == ["k/a.cl", "k/b.cl"]


def test_changed_files(shared):
    shared.write({"main.c": "int main(void) { return 0; }", "host.h": "class A;", "x.py": "1 +"})
    assert shared.checked("--changed") == []
    assert shared.checked("--changed", "main.c", "host.h", "x.py") == []
    assert shared.checked("--changed", "k/alone.cl") == ["k/alone.cl"]
    assert shared.checked("--changed", "clcheck.toml") == shared.checked()
    assert shared.checked("--changed", "gone/notes.txt", "gone.cl", "gone.py") == []
    os.remove("inc/types.h")
    assert shared.checked("--changed", "inc/types.h") == ["k/a.cl", "k/b.cl"]
    assert "inc/common.h:1 missing-include" in shared.found("--changed", "inc/types.h")


def test_a_changed_file_that_the_configuration_attaches(project):
    config = """
        [[programs]]
        files = "a.cl"
        prepend = "first.h"
        host-headers = "host.h"
        [[programs]]
        files = "b.cl"
        defines = { IMPL = '"impl.h"' }
        [[programs]]
        files = "*.py"
    """
    project.write(dict.fromkeys(("first.h", "host.h", "impl.h"), "\n"))
    project.write({"clcheck.toml": config, "a.cl": kernel(), "b.cl": "#include IMPL\n" + kernel()})
    project.write({"h.py": f'#\nS = """#include "impl.h"\n{kernel()}"""'})
    assert project.checked("--changed", "first.h") == ["a.cl"]
    assert project.checked("--changed", "host.h") == ["a.cl"]
    assert project.checked("--changed", "h.py") == ["h.py:3"]
    assert project.checked("--changed", "impl.h") == ["b.cl", "h.py:3"]


def test_a_computed_include_makes_a_fragment(project):
    project.write(
        {
            "clcheck.toml": "defines = ['ROOT=.', 'S(x)=#x', 'STR(x)=S(x)']",
            "part.cl": "real one(void) { return 1; }\n",
            "a.cl": "typedef int real;\n#include STR(ROOT/part.cl)\n" + using("one()"),
        }
    )
    assert (project.checked(), project.found()) == (["a.cl"], [])


def test_an_included_kernel_is_a_program_if_it_stands_alone(project):
    project.write(
        {
            "alone.cl": kernel(name="alone"),
            "template.cl": using("VALUE", "made"),
            "main.cl": '#include "alone.cl"\n#define VALUE 1\n#include "template.cl"\n',
        }
    )
    assert (project.checked(), project.found()) == (["alone.cl", "main.cl"], [])


def test_an_include_in_a_comment_hides_no_file(project):
    project.write({"a.cl": '/*\n#include "b.cl"\n*/\n' + kernel(), "b.cl": "int f() { oops; }"})
    assert "b.cl:1 undeclared-name" in project.found()


def test_a_fragment_that_no_program_reads_is_reported(project):
    project.write({"a.cl": '#ifdef T\n#include "t.cl"\n#endif\n' + kernel(), "t.cl": "oops"})
    assert project.found() == ["t.cl:1 unchecked-file"]


def test_a_file_whose_kernels_are_all_switched_off_is_reported(project):
    macro = "#ifndef MAKE\n#define MAKE(name) \\\n kernel void name() {}\n#endif\n"
    project.write({"a.cl": f"#ifdef ON\n{kernel()}#endif\n", "macros.cl": macro})
    assert project.found() == project.found("a.cl") == ["a.cl:1 unchecked-file"]
    project.write({"clcheck.toml": "variants = { off = {}, on.defines = 'ON' }"})
    assert project.found() == project.found("--variant", "off") == []


def test_files_that_include_each_other_are_still_checked(project):
    guard = '#pragma once\n#include "{}.cl"\n'
    project.write({"a.cl": guard.format("b") + BAD, "b.cl": guard.format("a")})
    assert project.found() == ["a.cl:4 undeclared-name"]


def test_a_header_that_nothing_includes_is_checked_by_itself(project):
    project.write({"a.h": "int f(void) { return oops; }"})
    assert project.found("a.h") == ["a.h:1 undeclared-name"]


def test_files_of_any_suffix_can_be_listed(project):
    project.write({"clcheck.toml": "[[programs]]\nfiles = 'k/**/*.cc'", "k/x/a.cc": BAD})
    assert project.found() == project.found("k/x") == ["k/x/a.cc:2 undeclared-name"]


def test_shards_check_each_program_once(project):
    project.write({f"{n}.cl": kernel() for n in range(5)} | {"s/clcheck.toml": "", "s/a.cl": BAD})
    shares = [project.checked("--shard", f"{k}/3") for k in (1, 2, 3)]
    assert [len(share) for share in shares] == [2, 2, 2]
    assert sorted(name for share in shares for name in share) == project.checked()
