"""A rename changes every use and nothing else, or it is refused."""

import pytest

from clcheck.server.rename import Refusal, rename
from tests.server.marked import Marked
from tests.server.test_navigation import BLUR, C_HOST, PYTHON_HOST

LAUNCH = "program.%s(queue, (16,), None, out)\n"

RENAMED = {
    "a local": "struct s { int x; };\nint f(int ‸«x», struct s v, float2 w) {\n"
    '  { int x; } /* x */ printf("x"); return «x» + v.x + w.x; }\nint g(int x) { return x; }',
    "beside the new name": "int f(int ‸«x») { return «x»; }\nint g(int y) { return y; }",
    "inactive branches": "void f(int ‸«x») {\n#ifdef A\n«x»++;\n#elif B\n#if 0\n«x»--;\n#endif\n"
    "#else\n{ int x; x++; }\n#endif\n}",
    "declared and used under one condition": "void f(void) {\n#ifdef A\nint ‸«x»;\n#endif\n"
    "#if defined(A)\n«x»++;\n#endif\n}",
    "declared and used under two": "void f(void) {\n#ifdef A\nint ‸«x»;\n#endif\n"
    "#if B > 1\n«x»++;\n#endif\n}",
    "a declaration in each branch": "void f(void) {\n#ifdef A\nint «x»;\n#else\nfloat ‸«x»;\n"
    "#endif\n«x»++; }",
    "a head in each branch": "#ifdef A\nvoid f(int «x»)\n#else\nvoid f(float «x»)\n#endif\n"
    "{ ‸«x»++; }",
    "a declaration that hides another in one branch": "void f(int «x») { {\n#if 1\nint ‸«x»;\n"
    "#endif\n«x»++; } }",
    "a macro's body": "#define AT(i) «tile»[i]\n#define ID(tile) tile\n"
    "int f(int *‸«tile») { return ID(AT(«tile»[0])); }",
    "a macro that an inactive branch uses": "#define INNER «x»++\n#define BUMP INNER\n"
    "void f(int ‸«x») {\n#ifdef A\nBUMP;\n#endif\n}",
    "an inactive macro that an inactive branch uses": "#ifdef B\n#define BUMP «x»++\n#else\n"
    "#define BUMP\n#endif\nvoid f(int ‸«x») {\n#ifdef A\nBUMP;\n#endif\n}",
    "another function's macro": "#define BUMP x++\nvoid g(int x) { BUMP; }\nvoid f(int ‸«x») {}",
    "a macro that drops its argument": '#ifdef A\n#define LOG(v) printf("%d", v)\n#else\n'
    "#define LOG(v)\n#endif\nvoid f(int ‸«x») { LOG(«x»); }",
    "a macro that nothing uses": "int ‸«g»(void);\n#define G «g»()\n#define M(v) v.g",
    "an unroll count": "void f(void) { const int ‸«n» = 2;\n#pragma unroll «n»\nfor (;;); }",
    "a macro": "#define ‸«N» 4\n#define M («N» + 1)\n#define ID(N) N\n#if «N» > 4\n"
    "constant int a = «N»;\n#endif\n#ifdef «N»\nconstant int b = M + «N»;\n#endif\n#undef «N»",
    "a macro or a function": "#ifdef A\n#define «g»(v) v\n#else\nint ‸«g»(int v) { return v; }\n"
    "#endif\nint f(void) { return «g»(1); }",
    "a macro's parameter": "constant int v = 1;\n#define TWICE(‸«v») («v» + «v»)\n#define V v",
    "a member": "typedef struct { int ‸«n»; } a; typedef struct { int n; } b;\n"
    "int f(a *p, b *q, int n) { a v = { .«n» = n };\n#ifdef A\np->«n» = q->n;\n#endif\n"
    "return __builtin_offsetof(a, «n») + sizeof p->«n»; }",
    "a tag, not its typedef": "typedef struct ‸«s» { struct «s» *next; } s;\ns *f(struct «s» *p);",
    "a label": "void f(int end) { goto «end»; ‸«end»: end++; }",
    "an assumption": "// clcheck: assume «n» % 64 == 0\nkernel void k(int ‸«n») {}\n"
    "// clcheck: assume n > 0\nkernel void other(int n) {}",
    "a header's users": {
        "h.h": "#ifndef H\n#define H\nint «g»(void);\n#endif",
        "a.cl": '#include "h.h"\nint ‸«g»(void) { return 1; }\nkernel void k() {}',
        "b.cl": '#include "h.h"\nkernel void k() {\n#ifdef A\n«g»();\n#endif\n}',
        "c.cl": "int g(void) { return 2; }\nkernel void k() { g(); }",
    },
    "a header that an inactive branch includes": {
        "a.cl": 'int ‸«g»(void);\n#ifdef A\n#include "h.h"\n#endif\nkernel void k() {}',
        "h.h": "#ifndef H\n#define H\nvoid f(void) {\n#ifdef B\n«g»();\n#endif\n}\n#endif",
    },
    "a kernel in strings": {
        "h.c": 'const char *s = "kernel void k(global int *‸«p») {\\n"\n'
        '  "  «p»[0] = «p»[1];\\n" "}";\nint p;'
    },
    "a kernel and its Python host": {
        "a.cl": BLUR % "«blur»",
        "h.py": PYTHON_HOST + LAUNCH % "‸«blur»" + 'cl.Kernel(program, "«blur»")\nblur = 1',
    },
    "a kernel and its C host": {
        "a.cl": BLUR % "‸«blur»",
        "h.c": C_HOST % ("«blur»", "clEnqueueNDRangeKernel"),
    },
}


@pytest.mark.parametrize("case", RENAMED)
def test_renamed(project, case):
    marked = Marked(project, RENAMED[case])
    spans, remark = marked.ask(rename, "y")
    marked.expect(spans)
    assert not remark


REFUSED = [
    (
        {
            "clcheck.toml": "exclude = ['vendor']",
            "vendor/h.h": "int g(void);",
            "a.cl": '#include "vendor/h.h"\nkernel void k() { ‸g(); }',
        },
        "y",
        "not the project's own",
    ),
    ({"a.cl": "int ‸g(void);", "b.cl": "kernel void k() { g(); }"}, "y", "host joins"),
    ("void f(int ‸x) {}", "2x", "not an identifier"),
    ("void f(int ‸x) {}", "half", "keyword"),
    ("void f(int ‸x) {}", "M_PI", "macro of the compiler"),
    ("void ‸f(void) {}", "work_group_barrier", "built-in"),
    ("void f(void) { ‸barrier(0); }", "y", "built in"),
    ("void f(float2 v) { v.‸x = 0; }", "y", "built in"),
    ("void f(int ‸x, int y) {}", "y", "declared already"),
    ("int ‸f(void); int y(void);", "y", "something else"),
    ("struct s { int ‸x, y; };", "y", "declared already"),
    ("int f(int ‸x) { { int y = 0; return x; } }", "y", "something else"),
    ("constant int y = 1;\nint f(int ‸x) { return y; }", "y", "something else"),
    ("float f(float ‸x) { return sqrt(x); }", "sqrt", "something else"),
    ("int f(int ‸x) { {\n#ifdef A\nint y;\n#endif\nreturn x; } }", "y", "something else"),
    ("#define Y y\nconstant int y = 1;\nint f(int ‸x) {\n#if A\nY;\n#endif\n}", "y", "something"),
    ("#ifdef A\n#define y 1\n#endif\nvoid f(int ‸x) {}", "y", "macros would give `1`"),
    ("#define ADD(y) x + y\nint f(int ‸x) { return ADD(1); }", "y", "has a `y` already"),
    ('#define SHOW(v) printf(#v "%d", v)\nvoid f(int ‸x) { SHOW(x); }', "y", "macros would give"),
    ("#define BOTH(v) v + v##2\nint f(int ‸x, int x2) { return BOTH(x); }", "y", "`y2`"),
    ("#define F(n) f_##n()\nint ‸f_a(void);\nint g(void) { return F(a); }", "y", "`##`"),
    (
        "#define F(n) f_##n()\nint ‸f_a(void);\nvoid g(void) {\n#ifdef A\nF(a);\n#endif\n}",
        "y",
        "`##`",
    ),
    ("#define AT x[0]\nint f(int *‸x) { return AT; }\nint g(int *x) { return AT; }", "y", "else"),
    ("void f(int ‸x) { int z = = x; }", "y", "not clear"),
    ("#define X x\nvoid f(int ‸x) { int z = = X; }", "y", "not clear"),
    ("struct s { int ‸n; };\nint f(T *p) { return p->n; }", "y", "not clear"),
    ("void f(void) { int x = ‸TILE; }", "y", "no declaration"),
    ("#define ‸N 1\nconstant int y = N;", "y", "in use already"),
    ("#if 1\n#define ‸sqrt native_sqrt\n#endif\nfloat f(void) { return sqrt(1.f); }", "y", "built"),
    ("void f(int ‸ab) { a\\\nb++; }", "y", "one piece"),
    (
        {"a.cl": "#ifndef N\n#define ‸N 4\n#endif\n" + BLUR % "k", "clcheck.toml": "defines='N=8'"},
        "y",
        "options define",
    ),
    (
        {
            "a.cl": "#ifndef N\n#define ‸N 4\n#endif\n" + BLUR % "k",
            "h.c": 'cl_program p; const char *options = "-D N=8";',
        },
        "y",
        "host may define",
    ),
    (
        {
            "h.h": "struct s { int ‸n; };",
            "a.cl": '#include "h.h"\n' + BLUR % "k",
            "h.c": '#include "h.h"\nint f(struct s v) { return v.n; }',
        },
        "y",
        "includes the same header",
    ),
    (
        {"a.cl": BLUR % "‸blur", "h.py": PYTHON_HOST + 'cl.Kernel(program, "bl" + "ur")'},
        "y",
        "works the name",
    ),
    (
        {"a.cl": BLUR % "‸blur", "h.py": PYTHON_HOST + LAUNCH % "blur" + 'NAMES = ["blur"]'},
        "y",
        "may or may not",
    ),
]


@pytest.mark.parametrize(("files", "new", "reason"), REFUSED, ids=range(len(REFUSED)))
def test_refused(project, files, new, reason):
    with pytest.raises(Refusal, match=reason):
        Marked(project, files).ask(rename, new)


def test_a_kernel_whose_host_is_not_seen_is_renamed_with_a_warning(project):
    marked = Marked(project, BLUR % "‸«blur»")
    spans, remark = marked.ask(rename, "y")
    marked.expect(spans)
    assert "No host was seen" in remark


def test_a_macro_that_a_build_could_override_is_renamed_with_a_warning(project):
    marked = Marked(project, "#ifndef «N»\n#define ‸«N» 4\n#endif")
    spans, remark = marked.ask(rename, "y")
    marked.expect(spans)
    assert "`-D y`" in remark


def test_a_launch_of_a_kernel_that_is_chosen_at_run_time_gets_a_warning(project):
    host = PYTHON_HOST + LAUNCH % "«blur»" + "cl.Kernel(program, input())(queue, (1,), None, out)"
    marked = Marked(project, {"a.cl": BLUR % "‸«blur»", "h.py": host})
    spans, remark = marked.ask(rename, "y")
    marked.expect(spans)
    assert "h.py:7 may still ask" in remark
