import pytest

from tests.helpers import expect, lint


def test_the_plain_case_gets_the_enum_warning_and_nothing_else():
    (finding,) = lint("""
        typedef float real;
        typedef enum { A, B } kind;
        typedef struct { real x; kind k; } item;
        __kernel void run(__global item *items) {}
    """)
    assert (finding.rule, finding.severity) == ("shared-enum", "warning")
    assert "`cl_int`" in finding.help
    assert [edit.text for edit in finding.fix.edits] == ["int"]


@pytest.mark.parametrize(
    "kernel",
    [
        "kernel void k(global inner *p) {}",
        "kernel void k(constant struct tag *p) {}",
        "kernel void k(inner by_value) {}",
        "kernel void k(global inner (*p)[4]) {}",
        "typedef global const inner *ref; typedef ref again; kernel void k(again p) {}",
        "typedef struct { int n; inner a[2][2]; } outer; kernel void k(global outer *p) {}",
        "union u { struct { inner i; }; int n; }; kernel void k(global union u *p) {}",
        "kernel void k(global void *raw) { global inner *p = raw; }",
        "kernel void k(global char *raw) { int n = ((global inner *)(raw + 8))->n; }",
        "kernel void a(global inner *p) {} kernel void b(global inner *p) {}",
    ],
)
def test_a_type_is_shared_by_any_way_from_a_parameter(kernel):
    expect(f"""
        typedef enum {{ A, B }} kind;
        typedef kind alias;
        typedef struct tag {{
            int n;
            const alias k[2]; // expect: shared-enum
        }} inner;
        {kernel}
    """)


def test_private_and_local_types_may_hold_anything():
    expect("""
        typedef enum { A, B } kind;
        typedef struct { bool b; size_t n; kind k; global int *p; float3 v; long l; } state;
        static int f(const state *s) { return s->k; }
        kernel void k(global int *out, local state *scratch, kind by_value) {
            state s = {0};
            out[get_global_id(0)] = f(&s);
        }
    """)


def test_types_of_no_fixed_size():
    expect("""
        typedef ptrdiff_t offset;
        typedef enum { A } kind;
        struct s {
            offset d; // expect: shared-unsized-type
            uintptr_t u[2]; // expect: shared-unsized-type
            bool flags[8]; // expect: shared-unsized-type
            ulong fine;
        };
        kernel void a(global struct s *p) {}
        kernel void b(global bool *p) {} // expect: shared-unsized-type
        kernel void c(constant size_t *p) {} // expect: shared-unsized-type
        kernel void d(global kind *p) {} // expect: shared-enum
        kernel void e(local size_t *p) {}
    """)


def test_the_front_ends_error_is_not_repeated():
    found = lint("typedef struct { size_t n; } s; kernel void k(s by_value) {}")
    assert [finding.rule for finding in found] == ["kernel-parameter"]


def test_pointers():
    expect("""
        struct node {
            global struct node *next; // expect: shared-pointer
            constant float *tables[2]; // expect: shared-pointer
        };
        kernel void k(global struct node *list) {}
    """)


def test_shared_virtual_memory_allows_global_pointers_and_leads_on():
    text = """
        struct leaf { bool b; }; // expect: shared-unsized-type
        struct node {
            global struct leaf *leaf;
            local int *scratch; // expect: shared-pointer
        };
        kernel void k(global struct node *list) {}
    """
    expect(text, "-cl-std=CL2.0")


@pytest.mark.parametrize(
    ("members", "severity", "words"),
    [
        ("int a; long b;", "warning", "4 bytes of hidden padding before `b`"),
        ("float a; float4 b;", "warning", "12 bytes of hidden padding before `b`"),
        ("float a; float2 b[3];", "warning", "aligns a `float2` to 8"),
        ("ulong a; int b;", "warning", "4 bytes of hidden padding at its end"),
        ("int a; struct { long x; } b;", "warning", "before `b`"),
        ("char a; int b; int c; long d;", "warning", "before `d`"),
        ("char a; int b;", "note", "3 bytes"),
        ("int a; short b;", "note", "at its end"),
        ("char a; char b[3]; int c; long d;", None, ""),
        ("int a; long b __attribute__((aligned(8)));", None, ""),
        ("int a; long b __attribute__((packed));", None, ""),
        ("union { char c; long l; } u;", None, ""),
    ],
)
def test_padding(members, severity, words):
    found = lint(f"typedef struct {{ {members} }} s; kernel void k(global s *p) {{}}")
    assert [(f.rule, f.severity) for f in found] == [("hidden-padding", severity)] * bool(severity)
    assert all(words in finding.message for finding in found)


def test_padding_that_was_asked_for():
    expect("""
        struct __attribute__((aligned(16))) a { float x, y, z; };
        struct __attribute__((packed)) b { char c; long l; };
        struct c { int n; struct a a; };
        kernel void k(global struct b *b, global struct c *c) {}
    """)


def test_the_padding_fix_names_every_gap():
    (finding,) = lint("struct s { int a; long b; short c; }; kernel void k(global struct s *p) {}")
    assert [edit.text for edit in finding.fix.edits] == ["; uchar pad4[4];", "; uchar pad18[6];"]


def test_three_element_members_get_one_finding():
    expect("""
        typedef float3 point;
        struct ray {
            float t;
            point from; // expect: shared-vector3
            uchar3 colour;
        };
        kernel void k(global struct ray *rays, global float3 *really_vectors) {}
    """)


def stride(body):
    found = lint(
        f"""
        typedef struct {{ float x, y, z; }} triple;
        typedef global float3 *vectors;
        kernel void k(global float *f, global float3 *v, global float4 *q, global triple *t,
                      global uchar *bytes, global void *raw, global float *out) {{
            const size_t i = get_global_id(0);
            {body}
        }}""",
        select=("vector3-stride",),
    )
    return [finding.rule for finding in found]


@pytest.mark.parametrize(
    "body",
    [
        "((vectors)f)[i] = v[i];",
        "vectors p = (vectors)f; out[i] = p[i].x;",
        "vectors p; p = (vectors)(global void *)f; out[i] = (p + i)->x;",
        "out[i] = length(*(vectors)(f + 3 * i));",
        "const size_t at = i * 3; out[i] = length(*(vectors)&f[at]);",
        "out[i] = length(*(vectors)(bytes + i * 3 * sizeof(float)));",
        "out[i] = length(((vectors)t)[i]);",
        "float a[3] = {0}; out[i] = length(*(float3 *)a);",
        "out[i] = ((global float *)v)[3 * i + 1];",
        "global float *p = (global float *)v; out[i] = length(vload3(i, p));",
        "out[i] = ((global triple *)v)[i].x;",
    ],
)
def test_packed_triples_against_vectors(body):
    assert stride(body) == ["vector3-stride"]


@pytest.mark.parametrize(
    "body",
    [
        "out[i] = length(v[i]) + length(vload3(i, f));",
        "out[i] = length(((vectors)q)[i]);",
        "out[i] = length(((vectors)raw)[i]) + length(((vectors)bytes)[i]);",
        "out[i] = length(*(vectors)(f + 4 * i));",
        "out[i] = length(*(vectors)(f + 12 * i));",
        "out[i] = ((global float *)v)[4 * i + 1];",
        "out[i] = ((global float *)&v[i])[2] + length(vload3(0, (global float *)(v + i)));",
        "float a[4] = {0}; out[i] = length(*(float3 *)a);",
    ],
)
def test_casts_that_keep_the_stride(body):
    assert stride(body) == []
