"""The real rules' fixes: the finding goes, clang accepts the result, and a second run is idle."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from clcheck import catalogue
from clcheck.cli import main
from tests.helpers import need

# A rule, whether its fix is safe, and a text in which each change reads [before|after].
FIXES = [
    ("inline-without-static", True, "[|static ]inline int f(void) { return 1; } void g() { f(); }"),
    ("inline-without-static", True, "int [|static ]__inline f() { return 1; } void g() { f(); }"),
    (
        "typedef-redefinition",
        True,
        "[|#ifndef __OPENCL_VERSION__\n]typedef unsigned uint;[|\n#endif]\nuint f(void);",
    ),
    (
        "inline-without-static",
        True,
        "[|static ]inline int f(void); void g() { f(); } [|static ]inline int f() { return 1; }",
    ),
    ("malformed-pragma", False, "#pragma [|OPENCL ]EXTENSION cl_khr_fp64 [|: ]enable\n"),
    ("vector-subscript", True, "void f(int16 v, int4 *p) { v[[10]|.sa] = (*p)[[ 0 ]|.s0]; }"),
    ("vector-subscript", True, "int f(int4 v) { return (v + 1)[[3]|.s3] + v.xy[[1]|.s1]; }"),
    ("rgba-swizzle", True, "void f(float4 v) { v.[rg|xy] = (v).[ab|wz] + (v.[b|z]); }"),
    ("rgba-swizzle", True, "float f(float4 *v) { return (*v).[r|x] + v[1].[rgb|xyz].[g|y]; }"),
    ("declaration-after-label", True, "void f(int n) { switch (n) { case 1:[|;] int a = n; } }"),
    ("declaration-after-label", True, "void f(int n) { goto end; end:[|;] }"),
    ("qualified-image", True, "kernel void k([const |]read_only image2d_t in) {}"),
    ("double-literal", False, "float f(float v) { return v * (0.3[|f]) + 1.[|f] / M_PI[|_F]; }"),
    ("double-literal", False, "float f(float v) { return v < 1e-6[|f] ? 0 : v * 0x1.8p3[|f]; }"),
    ("long-long", False, "unsigned [long |]long f(void) { return 1UL[L|] + (2l[l|]); }"),
    ("long-long", False, "[long |]double f(void);"),
    ("vector-literal-comma", False, "float2 f(float a) { return [|(float2)](a, -a); }"),
    ("vector-literal-comma", False, "int4 f(int4 v, int2 a) { return v * [|(int4)](a, 1, 2); }"),
    ("printf-vector-format", False, 'void f(int4 v) { printf("%d {} " "%[|v4hl]d\\n", 1, v); }'),
    ("printf-format", False, 'void f(ulong n) { printf("100%% %5[z|l]u %[d|f]", n, 1.0f); }'),
    ("printf-format", False, 'void f(ulong n) { printf("%[ul|lu]\\n%[u|lu]lines", n, n); }'),
    ("unknown-extension", False, "#pragma OPENCL EXTENSION cl_khr_fp[_|]64 : enable // why\n"),
    ("unknown-extension", False, "#if defined(cl_khr_[f|fp]64)\n#endif\n"),
    ("malformed-pragma", False, "#pragma [opencl extention|OPENCL EXTENSION] all : disable\n"),
    ("assignment-as-condition", False, "int f(int a) { if (a =[|=] 1) return 2; return a; }"),
    ("suspicious-precedence", False, "int f(int a) { return [|(]a & 4[|)] == 0; }"),
    ("unused-result", False, "void f(int *p) { *p =[=|] 1; }"),
    ("empty-body", False, "void f(int *p) { if (*p)[;|] { *p = 0; } }"),
    ("unused-variable", False, "void f(void)\n{\n[    int a = 1;\n|]    ;\n}\n"),
    (
        "shared-enum",
        False,
        "enum e { A }; struct s { [enum e|int] a, b[2]; }; kernel void k(struct s v) {}",
    ),
    (
        "shared-unsized-type",
        False,
        "struct s { [size_t|ulong] n; }; kernel void k(global struct s *v) {}",
    ),
    (
        "hidden-padding",
        False,
        "struct s { int a;[| uchar pad4[4];] long b; char c;[| uchar pad17[7];] };\n"
        "kernel void k(global struct s *v) {}",
    ),
]
_CHOICE = r"\[((?:[^][|]|\[[^][|]*\])*)\|((?:[^][|]|\[[^][|]*\])*)\]"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lint(*options):
    done = CliRunner().invoke(main, ["lint", "a.cl", "--no-cache", "--format", "json", *options])
    assert done.exit_code in (0, 1), done.output
    return json.loads(done.stdout)["findings"]


def fixed(text, *options):
    """The text after fixing, which clang must accept and a second run must leave alone."""
    Path("a.cl").write_text(text)
    lint("--fix", *options)
    once = Path("a.cl").read_text()
    lint("--fix", *options)
    assert Path("a.cl").read_text() == once
    if once != text:
        std = next((it for it in options if re.fullmatch(r"CL\d\.\d", it)), "CL1.2")
        clang = [need("clang-19"), f"-cl-std={std}", "-target", "spir64", "-fsyntax-only", "a.cl"]
        done = subprocess.run(clang, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    return once


@pytest.mark.parametrize(("rule", "safe", "text"), FIXES)
def test_a_fix_makes_just_its_change(rule, safe, text):
    before, after = re.sub(_CHOICE, r"\1", text), re.sub(_CHOICE, r"\2", text)
    assert fixed(before, "--select", rule) == (after if safe else before)
    assert fixed(before, "--select", rule, "--unsafe-fixes") == after
    assert lint("--select", rule) == []


@pytest.mark.parametrize(
    "text",
    [
        "#define GAIN 0.3\nfloat f(float v) { return v * GAIN; }",
        "#define TWICE(x) (x + x)\nfloat f(float v) { return TWICE(v * 0.3); }",
        "#define FIRST(v) v[0]\nint f(int4 v) { return FIRST(v); }",
        "#define RED r\nfloat f(float4 v) { return v.RED; }",
        "#define HELPER inline\nHELPER int f(void) { return 1; } void g(void) { f(); }",
        '#define SHOW(v) printf("%f", v)\nvoid f(float4 v) { SHOW(v); }',
        "#define WIDE long long\nWIDE f(void);",
    ],
)
def test_nothing_is_edited_in_a_macro(text):
    assert fixed(text, "--unsafe-fixes") == text
    assert lint()


def test_the_fix_of_each_pages_example_works():
    tried = set()
    for rule in catalogue.rule_names():
        bad = re.search(r"## Bad\n.*?```c\n(.*?)```.*## Good", catalogue.page(rule).text, re.S)
        if bad is None:
            continue
        options = [*shlex.split("".join(re.findall(r"\A// clcheck lint (.*)", bad[1])))]
        options += ["--select", rule]
        Path("a.cl").write_text(bad[1])
        if any(found["fix"] for found in lint(*options)):
            tried.add(rule)
            assert fixed(bad[1], *options, "--unsafe-fixes") != bad[1], rule
            assert lint(*options) == [], rule
    assert len(tried) >= 15
