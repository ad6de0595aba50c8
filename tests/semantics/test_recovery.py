"""One cause gives one finding, and the rest of the file is still checked."""

import pytest

from tests.helpers import expect, lint

FRONT_END = ("syntax", "language", "setup")


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("o[0] = 1", "expected `;` after `1`"),
        ("o[0] = (1 + ;", "expected an expression before `;`"),
        ("o[0] = min(1, 2;", "expected `)` or `,` before `;`"),
        ("o[0 + 1;", "expected `]` before `;`"),
        ("if o[0] { o[1] = 1; }", "expected `(` before `o`"),
        ("else o[0] = 1;", "this `else` has no `if`"),
        ("o[0] = int(1.5f);", "C has no cast of the form `int(...)`; write `(int)(...)`"),
        ("int 4n = 1;", "expected a name before `4n`"),
    ],
)
def test_a_syntax_error_says_what_was_expected(statement, message):
    first, *_ = expect(
        f"""kernel void k(global int *o) {{
            {statement} // expect: syntax-error
            o[1] = o->x; // expect: unknown-member
        }}
        int later; // expect: program-scope-variable
        """,
        select=FRONT_END,
    )
    assert first.message == message


def test_names_from_text_that_was_dropped_are_not_missed():
    expect(
        """kernel void k(global int *o) {
            int a = ), b = 2; // expect: syntax-error
            o[0] = a + b;
        }""",
        select=FRONT_END,
    )


@pytest.mark.parametrize(
    "text",
    [
        "kernel void k(global int *o) { local int t[TILE]; t[0] = TILE; o[TILE] = t[0]; }",
        "kernel void k(global REAL *o) { REAL x = (REAL)1; REAL *p = &x; o[0] = sqrt(*p); }",
        "int f(SPACE int *p) { return *p; } kernel void k(global int *o) { o[1] = f(o); }",
        "kernel void k(global int *o) { o[0] = OP(o[1], o[2]) + OP(1, 2); }",
        "INLINE int f(void) { return 1; } INLINE int g(void) { return f(); }",
        "kernel void k(global int *o) { LOOP(i, 4) { o[i] = 1; } }",
        "kernel void k(global int *o) { o[0] = SCALE; 1.0); }",
        "void f(int n) {\n#pragma unroll FACTOR\nwhile (n) n--; }",
        "DECLARE int)",
    ],
)
def test_a_macro_that_the_host_defines_is_one_finding(text):
    findings = [found for found in lint(text) if found.severity != "note"]
    assert [found.rule for found in findings][:1] == ["undefined-macro"]
    assert "-D" in findings[0].help
    assert len(findings) == 1


def test_a_missing_include_is_one_finding():
    expect(
        """#include "absent.h" // expect: missing-include
        kernel void k(global thing *o) { o[0] = make(size); }"""
    )


def test_a_typo_gets_a_suggestion():
    (found,) = lint("int f(int width) { return widht + widht; }", select=FRONT_END)
    assert found.help == "did you mean `width`?"


def test_recursion_through_a_helper():
    expect(
        """int odd(int n);
        int even(int n) { return n ? odd(n - 1) : 1; }
        int odd(int n) { return n ? even(n - 1) : 0; } // expect: recursion""",
        select=FRONT_END,
    )


def test_only_a_function_that_a_kernel_reaches_must_be_defined():
    expect(
        """int absent(void), unused(void);
        int idle(void) { return unused(); }
        kernel void k(global int *o) { *o = absent(); } // expect: undefined-function""",
        select="undefined-function",
    )


def test_types_take_the_right_article():
    (found,) = lint("uint f(int2 v) { return v; }", select=FRONT_END)
    assert found.message == "the function's result needs a `uint`, but this is an `int2`"


def test_a_valid_shared_enum_gets_its_one_warning():
    (found,) = lint(
        """typedef float real;
        typedef enum { SOLID, LIQUID } phase;
        typedef struct { real mass; phase state; } particle;
        kernel void advance(__global particle *particles) {}"""
    )
    assert (found.rule, found.severity, found.span.line) == ("shared-enum", "warning", 3)
    assert found.help


def test_enqueuing_a_function_from_itself_is_no_recursion():
    text = """void f(int n) {
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{ f(n); });
        %s
    }"""
    expect(text % "", "-cl-std=CL2.0", "recursion")
    expect(text % "f(n); // expect: recursion", "-cl-std=CL2.0", "recursion")


def test_a_feature_of_a_later_version_is_said_once():
    text = "static void f(void) {} // expect: newer-version\nstatic void g(void) {}"
    expect(text, "-cl-std=CL1.1", "newer-version")


def test_an_error_just_after_what_clang_forgives_is_said():
    expect("struct s { int a } }; // expect: syntax-error", select=FRONT_END)


def test_a_pointer_to_rows_of_the_hosts_type():
    expect(
        """kernel void k(global int *o) {
            T m[2][3]; // expect: undefined-macro
            T (*rows)[3] = m;
            const T (*last)[3] = m + 1;
            o[0] = rows[1][2] + last[0][0];
        }""",
        select=FRONT_END,
    )
