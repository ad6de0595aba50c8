import pytest

from tests.helpers import expect, lint


@pytest.mark.parametrize(
    "name", ["float3x3", "double2x16", "bool4", "quad", "quad2", "complex", "int5", "uchar1"]
)
def test_reserved_names(name):
    expect(f"typedef struct {{ int n; }} {name}; // expect: reserved-type-name")


def test_reserved_names_in_other_shapes():
    expect("""
        #define MATRIX(n) typedef struct { float v[n * n]; } float##n##x##n;
        MATRIX(2) // expect: reserved-type-name
        typedef struct float4x4 { float v[16]; } float4x4; // expect: reserved-type-name
        struct quad { int n; }; // expect: reserved-type-name
        typedef float a, float3x4[12]; // expect: reserved-type-name
        kernel void k(void) { typedef int2 bool2; } // expect: reserved-type-name
    """)


def test_names_that_only_resemble_reserved_ones():
    expect("""
        typedef int uint32_t, float4x, quads, my_float4x4, Float4x4, complex_t, int4x4, float_4;
        struct s { int quad; };
        kernel void k(global int *out) { const int quad = 1; out[get_global_id(0)] = quad; }
    """)


def test_a_width_in_bits_is_only_a_note():
    assert [f.severity for f in lint("typedef unsigned uint32;")] == ["note"]


def test_redefinitions():
    expect("""
        typedef unsigned char uchar; // expect: typedef-redefinition
        typedef unsigned long size_t; // expect: typedef-redefinition
        typedef float real;
        typedef float real; // expect: typedef-redefinition
        kernel void k(void) {
            typedef int real;
            { typedef int real; }
            typedef int real; // expect: typedef-redefinition
            typedef int ushort; // expect: typedef-redefinition
        }
        kernel void l(void) { typedef float real; }
    """)


def test_a_conflict_is_the_front_ends_alone():
    expect("typedef float real;\ntypedef int real; // expect: redefinition")


def test_a_host_typedef_is_put_under_a_condition():
    (finding,) = lint("typedef unsigned int uint; // for the host\n")
    assert finding.fix.edits[0].text.split("\n") == [
        "#ifndef __OPENCL_VERSION__",
        "typedef unsigned int uint;",
        "#endif",
    ]
    assert lint("typedef unsigned int uint; typedef int i;\n")[0].fix is None


def test_enumerators_outside_int():
    expect("""
        enum fits { LOW = -2147483647 - 1, HIGH = 0x7fffffff, SAME = (int)0x80000000u };
        enum high {
            FIRST,
        #if 1
            TOP = 1u << 31, // expect: enumerator-range
        #endif
            NEXT
        };
        enum { WIDE = -5000000000 }; // expect: enumerator-range
    """)


def test_one_enum_for_another():
    expect("""
        typedef enum { RED, GREEN } colour;
        enum shape { ROUND, SQUARE };
        enum { LIMIT = 1 };
        constant colour first = ROUND; // expect: enum-mismatch
        static colour paint(enum shape s, colour c) {
            int n = 0;
            n += c == s; // expect: enum-mismatch
            n += SQUARE > c; // expect: enum-mismatch
            c = s; // expect: enum-mismatch
            c = n ? RED : SQUARE; // expect: enum-mismatch
            switch (c) { case SQUARE: n++; } // expect: enum-mismatch
            n += c == RED || c < LIMIT || c == 1 || (int)c == s || c == (colour)s;
            c = n ? RED : GREEN;
            c = (colour)s;
            c = RED | GREEN;
            return n ? c : ROUND; // expect: enum-mismatch
        }
        kernel void k(global int *out) {
            out[get_global_id(0)] = paint(RED, RED); // expect: enum-mismatch
        }
    """)
