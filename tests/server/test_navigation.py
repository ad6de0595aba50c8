"""Definitions and references. ‸ is the cursor, and «» are around each place that must be found."""

import pytest

from clcheck.server.navigation import definitions, highlights, references
from clcheck.server.symbols import inactive_lines, outline
from tests.server.marked import Marked

PYTHON_HOST = """\
import pyopencl as cl
ctx = cl.create_some_context()
queue = cl.CommandQueue(ctx)
program = cl.Program(ctx, open("a.cl").read()).build()
out = cl.Buffer(ctx, cl.mem_flags.READ_WRITE, 64)
"""
C_HOST = """\
#include <CL/cl.h>
void run(cl_program program, cl_command_queue queue, cl_mem out) {
    size_t size = 16;
    cl_kernel k = clCreateKernel(program, "%s", NULL);
    clSetKernelArg(k, 0, sizeof(cl_mem), &out);
    %s(queue, k, 1, NULL, &size, NULL, 0, NULL, NULL);
}
"""
BLUR = "kernel void %s(global int *out) { out[get_global_id(0)] = 1; }\n"

DEFINITIONS = {
    "the inner of two": "void f(int x) { { int «x» = 1; (‸x)++; } }",
    "past the end of a scope": "void f(int «x») { for (int x = 0;;) {} ‸x++; }",
    "the body, not the prototype": "int g(void);\nint f(void) { return ‸g(); }\nint «g»(void) {}",
    "an overload": "#define O __attribute__((overloadable))\n"
    "O void g(int a) {}\nO void «g»(float a) {}\nvoid f(void) { ‸g(1.0f); }",
    "a member": "struct a { int n; }; struct b { int «n»; };\nint f(struct b *p) { return p->‸n; }",
    "an anonymous member": "struct a { union { int «n»; }; };\nint f(struct a v) { return v.‸n; }",
    "a designator": "struct a { int «n»; };\nconstant struct a v = { .‸n = 1 };",
    "a tag": "struct a;\nvoid f(struct ‸a *p);\nstruct «a» { int n; };",
    "a typedef in a cast": "typedef int «word»;\nint f(void) { return (‸word)1; }",
    "an array's length": "enum { «N» = 2 };\nvoid f(void) { int a[‸N]; }",
    "a label": "void f(void) { goto ‸end; «end»: ; }\nvoid g(void) { end: ; }",
    "a call with an error": "void «g»(int a) {}\nvoid f(void) { ‸g(); }",
    "the macro in force": "#define N 1\n#undef N\n#define «N» 2\nconstant int a = ‸N;\n"
    "#undef N\n#define N 3",
    "a macro in a condition": "#define «N» 1\n#if ‸N > 0\n#endif",
    "a macro that gives nothing": "#define «NOTHING»\n#if 1\n‸NOTHING\n#endif",
    "a macro's argument": "#define TWICE(v) (v + v)\nint f(int «x») { return TWICE(‸x); }",
    "a macro's parameter": "constant int v = 1;\n#define TWICE(«v») (v + ‸v)",
    "a macro's body": "#define FIRST ‸tile[0]\nint f(local int *«tile») { return FIRST; }",
    "a macro that is never used": "int «g»(void) {}\n#define G ‸g()",
    "a name that a macro pastes": "#define F(T) int f_##T(void) {}\n"
    "«F»(int)\nint g(void) { return ‸f_int(); }",
    "an inactive branch": "void f(int «x») {\n#ifdef A\n ‸x++;\n#endif\n}",
    "declared in an inactive branch": "#ifdef A\nint «g»(void);\n#endif\nvoid f(void) { ‸g(); }",
    "a file that the host may join on": {"a.cl": "void f() { ‸g(); }", "b.cl": "int «g»() {}"},
    "a built-in": "void f(void) { ‸get_global_id(0); }",
    "a comment": "void f(int x) { /* ‸x */ }",
    "lines that end in CR LF": "void g(void) {\r\n}\r\nvoid f(int «x») {\r\n\t‸x++;\r\n}\r\n",
    "an include": {"a.cl": '#include "‸h.h"\n' + BLUR % "k", "h.h": "«»"},
    "a header": {"a.cl": '#include "h.h"\nkernel void k() { ‸g(); }', "h.h": "void «g»(void) {}"},
    "from a header": {
        "a.cl": 'typedef int «real»;\n#include "h.h"\n' + BLUR % "k",
        "h.h": "‸real g(void);",
    },
    "a prepended source": {
        "clcheck.toml": "prepend = ['common.cl']",
        "common.cl": "#define «N» 4",
        "a.cl": "kernel void k(global int *p) { p[0] = ‸N; }",
    },
    "a kernel in a string": {"h.py": 'S = """\nkernel void k(global int *«p») { ‸p[0] = 1; }"""'},
    "from a Python host": {
        "a.cl": BLUR % "«blur»",
        "other.cl": BLUR % "blur",
        "h.py": PYTHON_HOST + "program.b‸lur(queue, (16,), None, out)",
    },
    "from a kernel's name in C": {
        "a.cl": BLUR % "«blur»",
        "h.c": C_HOST % ("‸blur", "clEnqueueNDRangeKernel"),
    },
    "from a launch in C": {
        "a.cl": BLUR % "«blur»",
        "h.c": C_HOST % ("blur", "‸clEnqueueNDRangeKernel"),
    },
}


@pytest.mark.parametrize("case", DEFINITIONS)
def test_definition(project, case):
    marked = Marked(project, DEFINITIONS[case])
    marked.expect(marked.ask(definitions))


REFERENCES = {
    "every program that includes a header": {
        "h.h": "static int «g»(void) { return 1; }",
        "a.cl": '#include "h.h"\nkernel void k() { ‸«g»(); }',
        "b.cl": '#include "h.h"\nkernel void k() { int x = «g»(); { int g; } }',
        "c.cl": "int g(void) { return 2; }\nkernel void k() { g(); }",
    },
    "a macro that two functions use": "#define AT(i) «tile»[i]\n"
    "int f(int *‸«tile») { return AT(0); }\nint g(int *tile) { return AT(tile[0]); }",
    "Python's launches": {
        "a.cl": BLUR % "‸«blur»",
        "h.py": PYTHON_HOST + "program.«blur»(queue, (16,), None, out)\nblur = 1",
    },
    "C's calls": {
        "a.cl": BLUR % "‸«blur»",
        "h.c": C_HOST % ("«blur»", "«clEnqueueNDRangeKernel»"),
    },
}


@pytest.mark.parametrize("case", REFERENCES)
def test_references(project, case):
    marked = Marked(project, REFERENCES[case])
    marked.expect(marked.ask(references, declarations=True))


def test_references_without_the_declaration(project):
    marked = Marked(project, "int f(int ‸x) { return «x» + «x»; }")
    marked.expect(marked.ask(references, declarations=False))


def test_highlights(project):
    marked = Marked(project, "int f(int «x») { return ‸«x»; }\nint g(int x) { return x; }")
    marked.expect(marked.ask(highlights))


def test_places_follow_an_edit_that_keeps_the_other_functions(project):
    text = "int g(void) {\n}\nint f(void) {\n    return ‸g();\n}\n"
    marked = Marked(project, text)
    assert marked.ask(definitions)[0].line == 1
    before = marked.workspace.reading_at(*marked.cursor).unit.functions
    marked.workspace.edit("a.cl", "void h(void) {\n}\n" + marked.texts["a.cl"])
    assert definitions(marked.workspace, "a.cl", 6, 12)[0].line == 3
    assert marked.workspace.reading_at("a.cl", 1, 1).unit.functions["f"] is before["f"]


OUTLINED = """‸\
#ifndef GUARD
#define GUARD
#define TILE 16
typedef struct { int id; float4 place; } item;
enum mode { FAST, EXACT };
constant int limit = 3;
#ifdef WIDE
kernel void wide(void) { int hidden; }
#else
#define NARROW(x) x
#endif
kernel void k(global item *items) {
#if 0
    never
#elif defined(A)
    a();
#endif
}
#endif
"""


def test_outline(project):
    items = outline(Marked(project, OUTLINED).workspace, "a.cl")
    assert [(it.name, *(child.name for child in it.children)) for it in items] == [
        ("TILE",),
        ("item", "id", "place"),
        ("mode", "FAST", "EXACT"),
        ("limit",),
        ("wide",),
        ("NARROW",),
        ("k",),
    ]
    assert (items[-1].span.line, items[-1].span.end_line) == (12, 18)


def test_a_branch_is_inactive_only_if_no_variant_takes_it(project):
    assert inactive_lines(Marked(project, OUTLINED).workspace, "a.cl") == [8, 14, 16]
    variants = "[variants.wide]\ndefines = ['WIDE']\n[variants.narrow]\ndefines = ['A']"
    marked = Marked(project, {"a.cl": OUTLINED, "clcheck.toml": variants})
    assert inactive_lines(marked.workspace, "a.cl") == [14]
