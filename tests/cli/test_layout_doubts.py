"""`layout --host` says "agrees" only of what the host's compiler would lay out alike."""

import json

import pytest
from click.testing import CliRunner

import clcheck
from clcheck.cli import main
from clcheck.findings import LayoutPicture, MemberBytes
from clcheck.host.structs.lookup import host_type

FLOATS = "float a; float b;"
USES_R = "typedef struct { R a; R b; } S;"


def choice(test):
    return f"#if {test}\ntypedef double R;\n#else\ntypedef float R;\n#endif\n{USES_R}"


@pytest.fixture
def verdict(tmp_path, monkeypatch):
    """What is said of a struct `S` on 64-bit Linux."""
    monkeypatch.chdir(tmp_path)

    def verdict(host, *arguments, device=FLOATS, name="host.h", body=""):
        kernel = f"typedef struct {{ {device} }} S; kernel void k(global S *s) {{ {body} }}"
        (tmp_path / "k.cl").write_text(kernel)
        (tmp_path / name).write_text(host)
        command = ["layout", "k.cl", "--host", name, "--abi", "linux-64", *arguments]
        result = CliRunner().invoke(main, command, catch_exceptions=False)
        (said,) = (w for w in ("agrees", "differs", "not compared") if f"{w} on " in result.stdout)
        assert result.exit_code == (said != "agrees")
        return said

    return verdict


@pytest.mark.parametrize("name", ["host.h", "host.hpp"])
@pytest.mark.parametrize(
    "host",
    [
        "typedef double R; namespace fast { typedef float R; } struct S { R a; R b; };",
        "typedef double R; struct Other { typedef float R; R z; }; struct S { R a; R b; };",
        "enum { N = 3 }; enum class E { N = 1 }; struct S { float a; float b[N]; };",
        "enum { N = 3 }; struct O { enum { N = 1 }; }; struct S { float a; float b[N]; };",
        "struct S { double a, b; }; namespace old { struct S { float a, b; }; }",
        "#include <stdint.h>\n" + choice("UINTPTR_MAX > 0xffffffffu"),
        choice("defined(__SSE2__)"),
        "typedef struct { float B; float A; } S;",
        "typedef struct { float m_b; float m_a; } S;",
        'const char *k = R"(\n#define NARROW\n)";\n' + choice("!defined NARROW"),
    ],
)
def test_another_layout_differs(verdict, host, name):
    assert verdict(host, name=name) == "differs"


@pytest.mark.parametrize(
    ("device", "host"),
    [
        ("float m[3][4];", "float m[4][3];"),
        ("float4 m[2];", "float m[4][2];"),
        ("struct { int n; } m[2][3];", "struct { int n; } m[3][2];"),
        ("int a; struct { int x, y; } b;", "int a; _Atomic struct { int x, y; } b;"),
        ("int a; int b;", "int a : 4; int b : 4;"),
        ("int a;", "int a : 4;"),
        ("char x; int b;", "char x;\n#pragma pack(1)\nint b;"),
        ("union { int i; uint u; };", "float f;"),
        ("float v[100];", "float a[50]; int b; float c[49];"),
    ],
)
def test_members_that_differ(verdict, device, host):
    assert verdict(f"typedef struct {{ {host} }} S;", device=device) == "differs"


def test_a_member_that_the_kernel_uses_is_no_filler(verdict):
    host, device = "typedef struct { int pad_h, pad_w; } S;", "int pad_w, pad_h;"
    assert verdict(host, device=device, body="s->pad_w = 1;") == "differs"
    assert verdict(host, device=device) == "agrees"


def test_windows_headers_that_pack(verdict):
    host = "#include <pshpack1.h>\ntypedef struct { char x; int b; } S;\n#include <poppack.h>"
    assert verdict(host, device="char x; int b;") == "differs"


@pytest.mark.parametrize(
    "host",
    [
        "#include <cfg.h>\n" + choice("defined(USE_DOUBLE)"),
        '#include "cfg.h"\n#ifndef R\n#define R float\n#endif\n' + USES_R,
        "#include <limits.h>\n" + choice("PATH_MAX > 1024"),
        choice("defined(__AVX__)"),
        choice("__has_include(<quadmath.h>)"),
        choice("defined(__cplusplus)"),
        "#ifdef __AVX__\n#define WIDE\n#endif\n" + choice("defined WIDE"),
        "#ifdef __AVX__\n#include <wide.h>\n#endif\n" + choice("defined WIDE"),
        "typedef struct { float a, b;\n#ifdef _OPENMP\nint lock;\n#endif\n} S;",
        'typedef struct { float a, b;\n#include "more.inc"\n} S;',
        "#ifdef __AVX__\n#define A __attribute__((aligned(32)))\n#else\n#define A\n#endif\n"
        "typedef struct { float a, b; } A S;",
        "#ifdef __AVX__\n#pragma pack(2)\n#endif\ntypedef struct { float a, b; } S;",
        "typedef float R; namespace n {\n#ifdef __AVX__\ntypedef double R;\n#endif\n"
        + USES_R
        + "}",
        "namespace a { struct S { double a, b; }; } namespace b { struct S { float a, b; }; }",
        "struct S : Base { float a, b; };",
        "struct Unrelated { int n; };",
    ],
)
def test_what_is_not_sure_is_not_compared_and_does_not_pass(verdict, host):
    assert verdict(host) == "not compared"


@pytest.mark.parametrize(
    "host",
    [
        choice("defined(USE_DOUBLE)"),
        "#include <stdio.h>\n#include <vector>\n#include <CL/cl.h>\n" + choice("USE_DOUBLE"),
        choice("defined(_WIN32) && defined(__AVX__)"),
        choice("defined(__APPLE__) || defined(__OPENCL_VERSION__) || defined(__CUDACC__)"),
        "#include <cfg.h>\n#ifndef _HOST_H\n#define _HOST_H\n" + choice("0") + "\n#endif",
        '#ifdef __cplusplus\nextern "C" {\n#endif\n'
        + choice("0")
        + "\n#ifdef __cplusplus\n}\n#endif",
        "struct S { float a, b;\n#ifdef __cplusplus\nfloat sum() { return a + b; }\n#endif\n};",
        "#ifdef __AVX__\nvoid fast(void);\n#endif\n" + choice("0"),
        "typedef double R; namespace n { typedef float R; " + USES_R + "}",
    ],
)
def test_a_doubt_elsewhere_does_no_harm(verdict, host):
    assert verdict(host) == "agrees"


def test_the_kernels_macros_are_not_the_hosts(verdict):
    assert verdict(f"typedef float R; {USES_R}", "-DR=double") == "agrees"
    assert verdict(f"#ifndef R\n#define R double\n#endif\n{USES_R}", "-DR=float") == "not compared"
    assert verdict(choice("!defined(SINGLE)"), "-DSINGLE") == "not compared"


def test_the_hosts_own_flags_settle_a_doubt(verdict, tmp_path):
    assert verdict(choice("!defined(SINGLE)"), "-DSINGLE", "--host-cflags=-DSINGLE") == "agrees"
    assert verdict(choice("defined(__AVX__)"), "--host-cflags=-U__AVX__") == "agrees"
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc" / "cfg.h").write_text("#define WIDE")
    assert (
        verdict("#include <cfg.h>\n" + choice("defined WIDE"), "--host-cflags=-Iinc") == "differs"
    )


def test_the_hosts_flags_in_the_configuration_and_the_api(verdict, tmp_path):
    (tmp_path / "clcheck.toml").write_text('host-cflags = "-DWIDE"')
    assert verdict(choice("defined WIDE")) == "differs"
    chosen = {"host_headers": "host.h", "select": "host-layout-mismatch"}
    kernel = (tmp_path / "k.cl").read_text()
    assert clcheck.lint(kernel, host_cflags="-DWIDE", **chosen).findings
    assert not clcheck.lint(kernel, **chosen).findings


@pytest.mark.parametrize(
    ("dtype", "said"),
    [
        ('[("a", np.uint8), ("b", np.float32, 2)], align=True', "agrees"),
        ('[("a", np.uint8), ("b", np.float32, 2)]', "differs"),
        ('[("a", np.uint8), ("b", np.int32, 2)], align=True', "differs"),
        ('[("a", np.uint8), ("b", pick())]', "not compared"),
    ],
)
def test_a_python_hosts_dtype_is_compared_and_not_its_kernel(verdict, dtype, said):
    device = "uchar a; float b[2];"
    host = f'import numpy as np\nSRC = """typedef struct {{ {device} }} S;"""\n'
    assert verdict(host + f"S = np.dtype({dtype})", device=device, name="host.py") == said


def test_a_host_in_another_language_is_refused(tmp_path):
    path = tmp_path / "k.cl"
    path.write_text("kernel void k() {}")
    (tmp_path / "host.rs").write_text("struct S { a: f32 }")
    result = CliRunner().invoke(main, ["layout", str(path), "--host", str(tmp_path / "host.rs")])
    assert result.exit_code == 2
    assert "a host must be C" in result.stderr


def test_an_enumerator_of_another_scope_is_not_compared(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.cl").write_text("enum op { ADD, MUL }; kernel void k(int op) {}")
    (tmp_path / "h.hpp").write_text("enum op { ADD, MUL }; namespace ui { enum key { MUL }; }")
    result = CliRunner().invoke(main, ["layout", "k.cl", "--host", "h.hpp", "--format", "json"])
    assert json.loads(result.stdout)["findings"] == []


def test_a_mismatch_has_a_picture(tmp_path):
    (tmp_path / "h.h").write_text("typedef struct { float b; double a; } S;")
    kernel = f"typedef struct {{ {FLOATS} }} S; kernel void k(global S *s) {{ s->a = 1; }}"
    result = clcheck.lint(kernel, host_headers=tmp_path / "h.h", select="host-layout-mismatch")
    device = (MemberBytes("a", 0, 4), MemberBytes("b", 4, 4))
    host = (MemberBytes("b", 0, 4), MemberBytes("a", 8, 8))
    assert [finding.picture for finding in result.findings] == [LayoutPicture(8, device, 16, host)]


def test_the_type_of_a_name_in_a_host_file(tmp_path):
    path = tmp_path / "host.c"
    path.write_text("struct p { char c; cl_float3 v[2]; }; struct q { T t; }; int main() {}")
    found = host_type(str(path), "struct p")
    assert (found.kind, found.size) == ("record", 48)
    assert found.members[1][1:] == (16, ("cl_float3[2]", "float", 32, 8, ()))
    assert host_type(str(path), "struct q") is None
