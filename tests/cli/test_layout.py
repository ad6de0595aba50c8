import json
import os
import re
import subprocess
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from clcheck.cli import main
from scripts import compare_layouts as fuzz
from tests.helpers import need

PARTICLE = """
typedef struct {
    int id;
    long born;
    float4 position;
} particle;
kernel void move(global particle *all) {}
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(kernel, *arguments, host=None, command="layout"):
        (tmp_path / "k.cl").write_text(kernel)
        if host is not None:
            (tmp_path / "host.h").write_text(host)
            arguments += ("--host", "host.h") if command == "layout" else ()
        return CliRunner().invoke(main, [command, "k.cl", *arguments], catch_exceptions=False)

    return run


@pytest.fixture
def compare(run):
    """The findings for a struct `S` with these members on each side."""

    def compare(device, host, before="", *arguments):
        kernel = f"{before} typedef struct {{ {device} }} S; kernel void k(global S *p) {{}}"
        header = f"{before} typedef struct {{ {host} }} S;"
        return findings(run(kernel, "--format", "json", *arguments, host=header))

    return compare


def findings(result):
    return json.loads(result.stdout)["findings"]


def test_the_table(run):
    result = run(PARTICLE)
    assert result.exit_code == 0
    assert result.stdout == (
        "particle: 32 bytes, aligned to 16 (k.cl:2, kernel move)\n"
        "  offset  size  type       member\n"
        "       0     4  int        id\n"
        "       4     4  (padding)\n"
        "       8     8  long       born\n"
        "      16    16  float4     position\n"
    )


def test_json(run):
    data = json.loads(run(PARTICLE, "--format", "json").stdout)
    assert (data["version"], data["findings"]) == (1, [])
    (layout,) = data["layouts"]
    assert (layout["name"], layout["size"], layout["alignment"]) == ("particle", 32, 16)
    assert [(m["name"], m["offset"], m["size"]) for m in layout["members"]] == [
        ("id", 0, 4),
        ("born", 8, 8),
        ("position", 16, 16),
    ]
    assert layout["padding"] == [{"offset": 4, "size": 4}]


def test_no_shared_struct_is_said(run):
    result = run("struct own { int n; }; kernel void k(global int *p) { struct own o; }")
    assert (result.exit_code, result.stdout) == (
        0,
        "No kernel parameter reaches a struct or a union.\n",
    )


def test_an_unknown_length_is_said(run):
    result = run("struct s { int n[COUNT]; }; kernel void k(global struct s *p) {}")
    assert "`struct s` was not laid out" in result.stdout
    assert "No kernel parameter" not in result.stdout


def test_the_first_difference_has_both_places_and_its_hosts(run):
    host = "typedef struct {\n cl_int id;\n cl_long born;\n cl_float4 position;\n} particle;"
    result = run(PARTICLE, "--format", "json", host=host)
    (finding,) = findings(result)
    assert result.exit_code == 1
    assert (finding["path"], finding["line"], finding["severity"]) == ("k.cl", 4, "warning")
    assert finding["message"] == (
        "member `born` of `particle` is at offset 8 on the device, but at offset 4 on a 32-bit "
        "Linux host"
    )
    assert (finding["notes"][0]["path"], finding["notes"][0]["line"]) == ("host.h", 3)
    assert run(PARTICLE, "--abi", "linux-64", "--abi", "windows-32", host=host).exit_code == 0


@pytest.mark.parametrize(
    ("device", "host"),
    [
        ("float4 p; uint n; int m[3];", "cl_float4 p; uint32_t n; int m[3];"),
        ("float4 p;", "float p[4];"),
        ("float4 p;", "float x, y, z, w;"),
        ("float3 p; float4 q;", "float p[3]; float pad; float q[4];"),
        ("float3 p[2];", "cl_float3 p[2];"),
        ("float4 m[4];", "float m[16];"),
        ("float m[3][3];", "float m[9];"),
        ("int a; long b;", "int a; int padding; int64_t b;"),
        ("int a; uchar pad[4]; long b;", "int a; alignas(8) int64_t b;"),
        ("int count; float gain;", "int n; float g; "),
        ("uint kind;", "enum { A } kind;"),
        ("union { int i; float f; }; int n;", "int i; int n;"),
        ("struct { int a, b; } in[2];", "struct pair { int a, b; } in[2];"),
    ],
)
def test_other_spellings_of_one_layout_agree(compare, device, host):
    assert compare(device, host) == []


@pytest.mark.parametrize(
    ("device", "host", "severity", "words"),
    [
        ("int a; int b;", "int b; int a;", "error", "`a` of `S` is at offset 0"),
        ("float3 p; float m;", "float p[3]; float m;", "error", "`m` of `S` is at offset 16"),
        ("float3 p[2];", "float p[2][3];", "error", "`p` of `S` is `float3[2]`"),
        ("float a;", "int a;", "error", "but `int` (4 bytes)"),
        ("float a; float b;", "double a; double b;", "error", "`a` of `S`"),
        ("int a[8];", "int a[9];", "error", "`int[9]`"),
        ("int a[800];", "int a[799];", "error", "`int[799]`"),
        ("int a; int b;", "int a;", "error", "`b` of `S`"),
        ("int a; int b;", "int a; float c;", "error", "has `c` in its place"),
        ("int a;", "int a; int b;", "error", "`S` takes 4 bytes on the device, but 8"),
        ("int a; int c;", "int a; int b; int c;", "error", "`c` of `S`"),
        ("uchar on; uchar off;", "cl_bool on; cl_bool off;", "error", "`on` of `S`"),
        ("struct { int a, b; } in;", "struct { int b, a; } in;", "error", "member `a`"),
        ("long a;", "long a;", "warning", "on a 32-bit Linux and Windows host"),
        ("ulong a;", "size_t a;", "warning", "32-bit Linux and 32-bit Windows"),
        ("float a; float4 b;", "float a; cl_float4 b;", "warning", "offset 4 on a Windows host"),
        ("long a; int b;", "int64_t a; int b;", "warning", "16 bytes on the device, but 12"),
    ],
)
def test_differences(compare, device, host, severity, words):
    (finding,) = compare(device, host)
    assert (finding["rule"], finding["severity"]) == ("host-layout-mismatch", severity)
    assert words in finding["message"]


def test_an_inner_structs_difference_is_said_once(run):
    text = "typedef struct { %s x; } inner; typedef struct { inner i[2]; } outer;"
    kernel = text % "float" + "kernel void k(global outer *p) {}"
    (finding,) = findings(run(kernel, "--format", "json", host=text % "double"))
    assert "member `x` of `inner`" in finding["message"]


@pytest.mark.parametrize("name", ["Particle", "cl_particle_t", "HostParticle", "Body"])
def test_the_host_may_name_it_otherwise(run, name):
    host = f"struct {name} {{ long long born; int id; float position[4]; }};"
    (finding,) = findings(run(PARTICLE, "--format", "json", host=host))
    assert finding["rule"] == "host-layout-mismatch"


def test_what_was_not_compared_is_said(run):
    result = run(PARTICLE, "--format", "json", host="struct Other : Base { int n; };")
    assert result.exit_code == 1
    assert [f["message"] for f in findings(result)] == [
        "the host's `Other` was not laid out: it has a base class",
        "`particle` was not compared: the host headers have no such struct",
    ]


def test_a_scalar_typedef(run):
    kernel = "typedef float real; kernel void k(global real *x) {}"
    (finding,) = findings(run(kernel, "--format", "json", host="typedef double real;"))
    assert "`real` is `float` (4 bytes) on the device, but `double`" in finding["message"]


def test_enumerators(run):
    kernel = "enum op { ADD, MUL, DIV, ALL = -1 }; enum { None = 3 }; kernel void k(int op) {}"
    host = "enum op { ADD, SUB, MUL, DIV, ALL = ~0u }; enum class Other { None };"
    (finding,) = findings(run(kernel, "--format", "json", host=host))
    assert finding["message"] == "enumerator `MUL` is 1 on the device, but 2 on the host"
    assert [note["path"] for note in finding["notes"]] == ["host.h", "k.cl"]


def test_one_header_for_both_sides(run):
    host = """#ifndef __OPENCL_VERSION__
    #include <CL/cl.h>
    typedef cl_float4 float4;
    #endif
    typedef struct { float4 p; } S;"""
    result = run('#include "host.h"\nkernel void k(global S *p) {}', host=host)
    assert result.exit_code == 0
    assert "agrees on Linux and Windows" in result.stdout


def test_lint_reads_the_configured_headers_afresh(run, tmp_path):
    (tmp_path / "clcheck.toml").write_text('host-headers = ["host.h"]\n')
    text = "typedef struct { int id; %s int64_t born; float position[4]; } particle;"
    for filler, rules in (
        ("", ["hidden-padding", "host-layout-mismatch"]),
        ("int32_t reserved;", []),  # every host agrees, so the padding does no harm
    ):
        result = run(PARTICLE, "--format", "json", host=text % filler, command="lint")
        assert [finding["rule"] for finding in findings(result)] == rules


@pytest.mark.parametrize(
    "arguments", [("--host", "none.h"), ("--emit", "c", "--format", "json"), ("--device", "gpu")]
)
def test_bad_options(run, arguments):
    assert run(PARTICLE, *arguments).exit_code == 2


def test_emitted_assertions_hold_for_the_right_host_only(run):
    need("gcc")
    need("g++")
    assertions = run(PARTICLE, "--emit", "c").stdout
    for language in ("c", "c++"):
        for born, status in (("long long", 0), ("int", 1)):
            host = f"typedef struct {{ int id; {born} born; float position[4]; }} particle;\n"
            command = ["gcc", "-fsyntax-only", "-x", language, "-"]
            done = subprocess.run(command, input=host + assertions, text=True, capture_output=True)
            assert done.returncode == status, done.stderr


def test_emitted_dtypes_have_the_devices_layout(run):
    program = fuzz.random_program(60, 5)
    dtypes = {}
    exec(run(program, "--emit", "numpy").stdout, dtypes)
    layouts = json.loads(run(program, "--format", "json").stdout)["layouts"]
    assert len(layouts) == 60
    for layout in layouts:
        dtype = dtypes[layout["name"]]
        assert dtype.itemsize == layout["size"]
        for member in layout["members"]:
            if "." not in member["name"]:
                field, offset = dtype.fields[member["name"]]
                lanes = 3 if re.fullmatch(r"[a-z]+3", member["type"]) else 4
                assert (offset, field.itemsize) == (member["offset"], member["size"] * lanes // 4)


def test_one_name_with_two_layouts_cannot_be_emitted(run, tmp_path):
    (tmp_path / "other.cl").write_text(PARTICLE.replace("long", "int"))
    result = run(PARTICLE, "other.cl", "--emit", "numpy")
    assert result.exit_code == 2
    assert "`particle` is laid out in two ways" in result.stderr


def built(run, program):
    result = run(program, "--build", "--device", "Portable Computing", "--format", "json")
    data = json.loads(result.stdout)
    if not data["builds"]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PoCL built nothing")
    return result.exit_code, data


def test_building_nothing_fails_in_ci(monkeypatch):
    monkeypatch.setenv("CI", "1")
    with pytest.raises(pytest.fail.Exception):
        built(lambda *_: SimpleNamespace(stdout='{"builds": []}'), "")


def test_a_real_driver_confirms_random_structs(run):
    status, data = built(run, fuzz.random_program(120, 9))
    assert (status, len(data["layouts"])) == (0, 120)
    assert all(set(layout["devices"].values()) == {"confirmed"} for layout in data["layouts"])


def test_a_real_driver_refutes_what_depends_on_it(run):
    program = """struct same { int n; };
    struct other {
    #ifdef POCL_DEVICE_ADDRESS_BITS
        int extra;
    #endif
        int n;
    };
    kernel void k(global struct same *a, global struct other *b) {}
    #define n 4"""
    status, data = built(run, program)
    verdicts = [set(layout["devices"].values()) for layout in data["layouts"]]
    assert (status, verdicts) == (1, [{"confirmed"}, {"differs"}])
    assert [(f["rule"], f["line"]) for f in data["findings"]] == [("device-layout-mismatch", 6)]


def test_a_program_that_does_not_build_confirms_nothing(run):
    status, data = built(run, PARTICLE + "#ifdef POCL_DEVICE_ADDRESS_BITS\n#error no\n#endif\n")
    assert (status, set(data["layouts"][0]["devices"].values())) == (1, {"unconfirmed"})
