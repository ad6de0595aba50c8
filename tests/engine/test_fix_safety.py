"""`--fix` edits only the project's own files, keeps them whole, and makes only what is safe."""

import os
import resource
import subprocess

import pytest

from tests.helpers import need
from tests.projects import COMMAND, using

HELPER = "inline int one(void) { return 1; }\n"
USER = '#include "h.h"\n' + using("one()")
RED = "kernel void k(global P *v, global float *o) { o[0] = v[0].r; }\n"
CHANNELS = "typedef struct { float r, g, b, a; } P;\n"


def lanes(body, before=""):
    return f"{before}kernel void k(global float4 *v, global float *o) {{\n{body}\n}}\n"


def either(first, second):
    return f"#ifdef FAST\n{first}\n#else\n{second}\n#endif\n"


def fixed_files(project, files, *arguments):
    assert project.write(files).run("lint", "--fix", *arguments).exit_code in (0, 1)
    return [name for name, text in files.items() if project.read(name) != text]


@pytest.mark.parametrize(
    ("folder", "marks", "flags"),
    [
        ("env/include", {"env/pyvenv.cfg": ""}, ()),
        ("env/include", {"env/conda-meta/history": ""}, ()),
        ("lib/site-packages/x", {}, ()),
        ("node_modules/x", {}, ()),
        (".deps/x", {}, ()),
        ("build/x", {".gitignore": "build/\n"}, ()),
        ("src/x", {"src/.gitignore": "*.h\n"}, ()),
        ("third", {"clcheck.toml": 'exclude = ["third"]'}, ()),
        ("third", {}, ("--exclude", "third")),
        ("../elsewhere", {}, ()),
    ],
)
def test_a_header_that_is_not_the_projects_is_neither_edited_nor_quoted(
    project, folder, marks, flags
):
    files = {"a.cl": USER, f"{folder}/h.h": f"// private\n{HELPER}"} | marks
    assert fixed_files(project, files, "a.cl", "-I", folder, "--unsafe-fixes", *flags) == []
    wrong = "constant int n = oops;"
    project.write({f"{folder}/h.h": f"// private\n{wrong}\n{HELPER}"})
    result = project.json("a.cl", "-I", folder, "--html", "r.html", *flags)
    assert [source["lines"] for source in result["sources"]] == [{"2": wrong}]
    assert "// private" not in project.read("r.html")


def test_a_link_to_an_installed_header_is_not_followed(project):
    files = {"a.cl": USER, "lib/site-packages/h.h": HELPER}
    project.write(files)
    os.symlink("lib/site-packages/h.h", "h.h")
    assert fixed_files(project, files, "a.cl", "h.h") == []


def test_the_projects_header_is_fixed_from_any_of_its_folders(project, monkeypatch):
    project.write({"clcheck.toml": "", "src/a.cl": USER})
    monkeypatch.chdir("src")
    assert fixed_files(project, {"inc/h.h": HELPER}, "-I", "../inc") == ["inc/h.h"]


def test_an_ignored_file_is_fixed_if_the_user_names_it_and_not_if_a_hook_does(project):
    files = {".gitignore": "gen/", "gen/a.cl": HELPER + using("one()")}
    assert fixed_files(project, files, "gen/a.cl", "--force-exclude") == []
    assert fixed_files(project, files, "gen/a.cl") == ["gen/a.cl"]
    assert fixed_files(project, files, "gen") == ["gen/a.cl"]


def test_hard_links_stay_one_file(project):
    project.write({"a.cl": HELPER + using("one()")})
    os.link("a.cl", "b.cl")
    assert project.run("lint", "--fix").exit_code == 0
    assert os.path.samefile("a.cl", "b.cl") and project.read("b.cl").startswith("static inline")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_is_kept(project):
    project.write({"a.cl": HELPER + using("one()")})
    os.chown("a.cl", 1234, 4321)
    assert project.run("lint", "--fix").exit_code == 0
    assert (os.stat("a.cl").st_uid, os.stat("a.cl").st_gid) == (1234, 4321)


def test_a_writable_file_in_a_read_only_folder_is_fixed_with_the_rest(project):
    project.write(dict.fromkeys(("a.cl", "locked/b.cl"), HELPER + using("one()")))
    os.chmod("locked", 0o555)
    powerless = [need("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    done = subprocess.run([*powerless, *COMMAND, "lint", "--fix"], capture_output=True, text=True)
    os.chmod("locked", 0o755)
    assert done.returncode == 0, done.stderr
    assert (
        project.read("a.cl") == project.read("locked/b.cl") == "static " + HELPER + using("one()")
    )


@pytest.mark.parametrize("linked", [False, True])
def test_a_write_that_fails_takes_back_those_before_it(project, linked):
    text = HELPER + using("one()")
    files = {"a.cl": text, "b.cl": text.ljust(500)}
    project.write(files)
    if linked:
        os.link("b.cl", "b.txt")
    done = subprocess.run(
        [*COMMAND, "lint", "--fix", "--no-cache"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert done.returncode == 2 and "b.cl: File too large, so nothing was fixed" in done.stderr
    assert {name: project.read(name) for name in files} == files


DOUBTFUL = {
    "type in another branch": {"a.cl": either(CHANNELS, "typedef float4 P;") + RED},
    "type by a macro": {"a.cl": "#ifndef P\n#define P float4\n#endif\n" + RED},
    "type in another header": {
        "a.cl": either('#include "fast.h"', '#include "slow.h"') + RED,
        "slow.h": "typedef float4 P;\n",
        "fast.h": CHANNELS,
    },
    "array in another branch": {
        "a.cl": either("typedef float V[4];", "typedef float4 V;")
        + lanes("V a = {1, 2, 3, 4}; o[0] = a[1];")
    },
    "member in another branch": {
        "a.cl": CHANNELS
        + f"struct S {{\n{either('P c;', 'float4 c;')}}};\n"
        + "kernel void k(global struct S *s, global float *o) { o[0] = s->c.r; }\n"
    },
    "variable in another branch": {
        "a.cl": lanes("float4 c = *v; {\n#ifdef FAST\nP c = {0};\n#endif\no[0] = c.r; }", CHANNELS)
    },
    "declarator by a macro": {
        "a.cl": lanes("float4 c N = {0}; v[0] = c[0];", either("#define N [2]", "#define N"))
    },
    "new word is a macro": {"a.cl": lanes("o[0] = v[0].r;", "#define x y\n")},
    "new word in another branch": {"a.cl": lanes("o[0] = v[0][0];", either("#define s0 s1", ""))},
    "old word in another branch": {"a.cl": lanes("o[0] = v[0].r;", either("#define r g", ""))},
    "macro in a header that is left out": {
        "a.cl": lanes("o[0] = v[0].r;", either('#include "h.h"', "")),
        "h.h": "#define x y\n",
    },
    "macro of another variant": {
        "a.cl": lanes("o[0] = v[0].r;"),
        "clcheck.toml": "[variants]\nplain = {}\nodd = {defines = ['r=s1']}\n",
    },
    "prototype in another branch": {"a.cl": either("int one(void);", "") + HELPER + using("one()")},
    "inline in another branch": {
        "a.cl": either("#define inline static inline", "") + HELPER + using("one()")
    },
    "static in another branch": {"a.cl": either("static", "") + HELPER + using("one()")},
    "static by a macro": {
        "a.cl": either("#define API static", "#define API") + "API\n" + HELPER + using("one()")
    },
    "image by a macro": {
        "a.cl": either("#define IN global float *", "#define IN image2d_t")
        + "kernel void k(const IN in) {}"
    },
    "label between branches": {
        "a.cl": lanes(either("if (*o)", "") + "end:\n" + either("*o = 1;", "int n;"))
    },
    "type of the includer": {
        "a.cl": 'typedef float4 P;\n#include "h.h"\n',
        "b.cl": CHANNELS + '#include "h.h"\n',
        "h.h": RED,
    },
    "macro of another includer": {
        "a.cl": '#include "h.h"\n',
        "sub/b.cl": '#define x y\n#include "../h.h"\n',
        "h.h": lanes("o[0] = v[0].r;"),
    },
    "prototype of another includer": {"a.cl": USER, "b.cl": "int one();\n" + USER, "h.h": HELPER},
    "prototype of a program that includes this one": {
        "a.cl": HELPER + using("one()"),
        "b.cl": 'int one();\n#include "a.cl"\n',
    },
}


@pytest.mark.parametrize("files", DOUBTFUL.values(), ids=DOUBTFUL)
def test_a_fix_that_cannot_be_shown_safe_is_unsafe(project, files):
    rules = ("--select", "rgba-swizzle,vector-subscript,inline-without-static")
    rules += ("--select", "qualified-image,declaration-after-label")
    assert fixed_files(project, files, "a.cl", *rules) == []
    assert fixed_files(project, files, "a.cl", *rules, "--unsafe-fixes") != []


SURE = {
    "own typedef": {"a.cl": "typedef float4 P;\n" + RED},
    "member": {"a.cl": lanes("struct { float4 c[2]; } s = {0}; o[0] = s.c[N].r;", "#define N 1\n")},
    "built-ins and casts": {
        "a.cl": lanes("*o = fmax(*v, N).r + ((float4)(N)).g + (N * *v).b;", "#define N 1.0f\n")
    },
    "branch that only uses it": {"a.cl": lanes(either("o[1] = v->g;", "o[0] = v->r;"))},
    "qualifier by a macro": {
        "a.cl": "#define G global\nkernel void k(G float4 *v, G float *o) { *o = v->r; }\n"
    },
    "result by a macro": {"a.cl": "#define T int\n" + HELPER.replace("int", "T") + using("one()")},
    "calls beside directives": {
        "a.cl": f"{HELPER}#define N one()\n" + using("N +\n" + either("one()", "one()"))
    },
    "shared header": {
        "h.h": f"#ifndef H\n#define H\n{HELPER}#endif\n",
        "a.cl": USER,
        "b.cl": USER.replace("one()", "2 * one()"),
    },
}


@pytest.mark.parametrize("files", SURE.values(), ids=SURE)
def test_a_fix_that_nothing_can_upset_stays_safe(project, files):
    assert fixed_files(project, files, "a.cl") == list(files)[:1]
