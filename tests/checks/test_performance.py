import pytest

from tests.helpers import lint

G = "const int i = get_global_id(0), l = get_local_id(0);"
CASES = {
    "uncoalesced-access": (
        ["b = p[i * a];", "p[i * 32] = 1;", "b = at(p, 16 * i + 1);"],
        ["b = p[a * b + i];", "p[2 * i] = 1;", "b = p[a];", "b = p[get_group_id(0) * a];"],
    ),
    "bank-conflict": (
        ["local int t[2048]; t[l * 32] = 1;", "local int t[512]; t[2 * l] = 1;"],
        ["local int t[4096]; t[l * 33] = 1;", "local int4 t[64]; t[l] = 1;"],
    ),
    "large-private-array": (
        ["int t[257];", "struct { float4 v[65]; } s;"],
        ["int t[256];", "local int t[1024];"],
    ),
    "dynamic-private-index": (
        [
            "int t[4] = {0}; b = t[a & 3] + t[b & 3];",
            "int t[4]; for (int k = 0; k < a; k++) t[k] = 0;",
            "int t[4]; for (int k = 0; k < 4; k++) { t[k] = 0; k += a; }",
        ],
        [
            "int t[8]; for (int k = 0; k < 4; k++) { const int j = 2 * k; t[j + 1] = 0; }",
            "int t[9]; for (int k = 8; k > 0; k >>= 1) t[k] = 0;",
            "local int t[4]; t[a & 3] = 0;",
        ],
    ),
    "missing-const": (
        ["b = p[i];", "b = *(p + 1) + vload2(0, p).x;", "p += 4; b = at(p, 0);"],
        [
            "p[i] = 1;",
            "(*p)++;",
            "*p++ = 1;",
            "vstore2((int2)(0), 0, p);",
            "atomic_inc(&p[1]);",
            "global int *r = p + 1; *r = 0;",
            "((global int4 *)p)[i].x = 0;",
        ],
    ),
    "missing-restrict": (["p[i] = q[i];"], ["p[i] = 1;", "b = p[i] + q[i];"]),
    "id-dependent-loop": (
        ["for (int k = l; k < a; k += 64) b++;", "int n = i / 2; while (n > 0) n -= a;"],
        ["for (int k = 0; k < a; k++) b += i;", "for (int k = 0; k < get_group_id(0); k++) b++;"],
    ),
    "struct-alignment": (
        ["struct s { char c; int n; char d; };", "struct s { float x, y, z; };"],
        ["struct s { float4 v; };", "struct s { int a, b; } __attribute__((aligned(8)));"],
    ),
    "unroll-loops": (
        [
            "for (int j = 0; j < 2; j++) for (int k = 0; k < 4; k++) b++;",
            "\n#pragma unroll\nfor (int k = 0; k < a; k++) b++;",
            "\n#pragma unroll\nfor (int k = 0; k <= 100; k++) b++;",
        ],
        [
            "\n#pragma unroll\nfor (int k = 200; k > 0; k -= 2) b++;",
            "\n#pragma unroll 4\nfor (int k = 0; k < a; k++) b++;",
            "do { b++; } while (0);",
        ],
    ),
}


def source(body):
    return f"""static int at(global const int *p, int i) {{ return p[i]; }}
    kernel void run(global int *p, global const int *q, int a, int b) {{ {G} {body} }}"""


@pytest.mark.parametrize(("rule", "body"), [(r, b) for r, (bad, _) in CASES.items() for b in bad])
def test_is_found_only_when_asked_for(rule, body):
    assert [f.rule for f in lint(source(body), select=(rule, "syntax"))] == [rule]
    assert all(finding.family != "performance" for finding in lint(source(body)))


@pytest.mark.parametrize(("rule", "body"), [(r, b) for r, (_, ok) in CASES.items() for b in ok])
def test_is_left_alone(rule, body):
    assert lint(source(body), select=(rule, "syntax")) == []


def test_a_barrier_in_a_single_work_item():
    text = """
        static void wait(void) { barrier(CLK_LOCAL_MEM_FENCE); }
        static int id(void) { return get_local_id(0); }
        kernel void single(void) { wait(); }
        kernel void many(global int *p) { p[id()] = 0; wait(); }
        kernel __attribute__((reqd_work_group_size(8, 1, 1))) void sized(void) { wait(); }
    """
    (finding,) = lint(text, select=("single-work-item-barrier",))
    assert "`single`" in finding.message


def test_file_names(tmp_path):
    for name in ("VHDL.cl", "my_kernel.cl"):
        (tmp_path / name).write_text("")
    text = '#include "VHDL.cl"\n#include "my_kernel.cl"\n'
    found = lint(text, f"-I {tmp_path}", select=("kernel-file-name",))
    assert [f.span.path for f in found if "VHDL" in f.message] == [str(tmp_path / "VHDL.cl")]
    assert not any("my_kernel" in finding.message for finding in found)
