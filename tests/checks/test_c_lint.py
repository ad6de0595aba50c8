"""The ordinary checks of a C linter: for each, what it finds and what it leaves alone."""

import pytest

from tests.helpers import lint

PRELUDE = """
#define NOTHING(x)
#define CHECK(x) ((x) == 0)
#define ONE 1
#define UNO 1
#define DECLARE int spare
enum mode { ADD, MUL };
int next(void);
"""

CASES = {
    "missing-return": (
        [
            "a++;",
            "if (a) return 1;",
            "while (a) { return 1; }",
            "for (;;) { if (a) break; return 1; }",
            "do { if (a) continue; return 1; } while (0);",
            "switch (a) { case 0: return 1; case 1: return 2; }",
            "switch (m) { case ADD: return 1; }",
            "switch (a) { case 0: break; default: return 1; }",
            "if (a) goto end; return 1; end: ;",
        ],
        [
            "if (a) return 1; else if (b) return 2; else { return 3; }",
            "for (;;) { switch (a) { case 0: break; default: return 1; } }",
            "while (1) { if (a) return 1; }",
            "do { return 1; } while (0);",
            "switch (m) { case ADD: return 1; case MUL: return 2; }",
            "switch (a & 1) { case 0: return 1; case 1: return 2; }",
            "switch (a) { case 0: a++; default: return 1; }",
            "if (ONE) return 1;",
            "if (a) return 1; __builtin_unreachable();",
            "again: if (a) return 1; goto again;",
        ],
    ),
    "assignment-as-condition": (
        ["if (a = b) a++;", "while (a = 0) b++;", "for (; p[0] = 1;) b++;", "b = (a = 1) ? 2 : 3;"],
        ["if ((a = next())) a++;", "if ((a = b) != 0) a++;", "while (a -= 1) b++;"],
    ),
    "suspicious-precedence": (
        [
            "b = a & 1 == 0;",
            "b = a & b != 0;",
            "b = a & 4 == 4;",
            "b = a | 1 > 2;",
            "b = !a & 4;",
            "b = 0 < a < 8;",
            "b = a == b == p[0];",
        ],
        [
            "b = (a & 1) == 0;",
            "b = a & (b == 0);",
            "b = a < 1 & b == 0;",
            "b = a & b < 3;",
            "b = !a & !b;",
            "b = (0 < a) < 8;",
            "b = a < 0 == b < 0;",
            "v = v > 0 & v != 0;",
        ],
    ),
    "unused-result": (
        [
            "a == b;",
            "a << 1;",
            "if (a) -b;",
            "min(a, b);",
            "vload4(0, p);",
            "for (a = 0; a < 4; a + 1) b++;",
            "a++, p[1];",
        ],
        [
            "(void)(a == b);",
            "a;",
            "next();",
            "atomic_inc(p);",
            'printf("x");',
            "float whole; fract(1.5f, &whole);",
            "a && next();",
            "CHECK(next());",
            "b = ({ a + 1; });",
        ],
    ),
    "empty-body": (
        ["if (a); b++;", "for (a = 0; a < 4; a++); { b++; }", "while (a--);\n      b++;"],
        ["if (a) NOTHING(b);", "if (a) {}", "while (next());\nb++;", "if (a); else b++;"],
    ),
    "duplicate-condition": (
        ["if (a < p[1]) b = 1; else if (b) b = 2; else if (a<p[1]) b = 3;"],
        [
            "if (a == 1) b = 1; else if (a == 2) b = 2;",
            "if (next()) b = 1; else if (next()) b = 2;",
            "if (a == ONE) b = 1; else if (a == UNO) b = 2;",
            "if (a) b = 1; else if (a++ < 0) b = 2; else if (a) b = 3;",
        ],
    ),
    "sizeof-array-parameter": (["b = sizeof(taps);"], ["b = sizeof taps[0] + sizeof p;"]),
    "self-assignment": (["a = a;", "v.x = v.x;"], ["v.x = v.y;", "a = b;"]),
    "unreachable-code": (
        ["return 1; a++;", "for (;;) { break; a++; }", "while (1) {} a++;"],
        ["switch (a) { case 0: return 1; break; }", "if (ONE) return 1; a++;", "goto l; l: a++;"],
    ),
    "switch-fallthrough": (
        ["switch (a) { case 0: b++;\ncase 1: b++; }"],
        [
            "switch (a) { case 0: case 1: b++; break; default: b--; }",
            "switch (a) { case 0: b++; // falls through\ncase 1: b++; }",
            "switch (a) { case 0: { return 1; } case 1: b++; }",
        ],
    ),
    "misleading-indentation": (
        ["if (a)\n    b++;\n    a++;", "for (;a;)\n  if (b)\n    b++;\n    a++;"],
        ["if (a)\n    b++;\na++;", "if (a) {\n    b++;\n}\n    a++;", "if (a)\nb++;\na++;"],
    ),
    "unused-variable": (
        ["int n;", "int n = 1, o = n;", "int n[2]; n[0] = a;"],
        [
            "int n = 1; (void)n;",
            "int n __attribute__((unused));",
            "DECLARE;",
            "int n; b = n = a;",
            "global int *q = p; q[0] = 1;",
            "int n; b = sizeof n;",
        ],
    ),
    "unused-label": (["done: a++;"], ["goto done; done: a++;"]),
    "shadowed-variable": (
        ["{ int a = 0; }", "for (int i = 0; i < 2; i++) for (int i = 0; i < 2; i++) b++;"],
        ["for (int i = 0; i < 2; i++) b++; for (int i = 0; i < 2; i++) b++;", "{int n;} {int n;}"],
    ),
}


def found(rule, body):
    head = "int f(int a, int b, enum mode m, global int *p, int4 v, int taps[9])"
    end = "" if rule == "missing-return" else "\nreturn 0;"
    return [f.rule for f in lint(f"{PRELUDE}{head} {{\n{body}{end}\n}}", select=(rule, "syntax"))]


@pytest.mark.parametrize(("rule", "body"), [(r, b) for r, (bad, _) in CASES.items() for b in bad])
def test_is_found(rule, body):
    assert found(rule, body) == [rule]


@pytest.mark.parametrize(("rule", "body"), [(r, b) for r, (_, ok) in CASES.items() for b in ok])
def test_is_left_alone(rule, body):
    assert found(rule, body) == []


def test_a_long_chain_is_no_trouble():
    chain = " else ".join(f"if (a == {n}) return {n};" for n in range(3000))
    assert [f.rule for f in lint(f"static int f(int a) {{ {chain} }}")] == ["missing-return"]


def test_a_headers_functions_are_not_unused(tmp_path):
    (tmp_path / "lib.h").write_text("static int spare(void) { return 1; }\n")
    text = '#include "lib.h"\nstatic int own(void) { return 1; }\nkernel void k(void) {}'
    (finding,) = lint(text, f"-I {tmp_path}", select=("unused-function",))
    assert "`own`" in finding.message
