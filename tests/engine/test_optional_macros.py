"""`optional-macros` are defined only where a program needs them."""

import json

import pytest

from tests.projects import kernel, using

RACY = "kernel void {}(global int *p) {{ p[0] = get_global_id(0); }}\n"


def lint(project, source, *names):
    project.write({"a.cl": source, "clcheck.toml": f"optional-macros = {json.dumps(names)}"})
    return project.found()


def test_a_name_is_a_symbol_only_where_it_is_not_declared(project):
    project.write({"b.cl": "#ifdef cn\n#error\n#endif\n" + kernel(), "c.cl": using("oops")})
    assert lint(project, using("cn"), "cn") == ["c.cl:2 undeclared-name"]


@pytest.mark.parametrize(
    "head",
    [
        "#ifndef N\n#error\n#endif\n#if !defined(A) || !defined B\n#error\n#endif\n#define V 1",
        "#if N == 3\n#define V 1\n#elif N == 4\n#define V 2\n#else\n#error\n#endif",
        "#if defined A\n#define V 1\n#elif defined B\n#define V 2\n#endif",
        "#define WIDE (N > 4)\n#if WIDE && defined A\nconstant int V = 1;\n#endif",
    ],
)
def test_values_are_chosen_that_build(project, head):
    source = f"{head}\n{using('V')}"
    assert lint(project, source, "A", "B", "N") == []
    assert lint(project, source, "OTHER") != []


def test_an_error_that_no_listed_macro_avoids_stays(project):
    assert lint(project, "#ifndef B\n#error\n#endif\n" + kernel(), "A") == [
        "a.cl:2 error-directive"
    ]


def test_each_kernel_is_checked_in_a_build_of_its_own(project):
    source = f"#ifdef A\n{RACY.format('a')}#elif MODE == 2\n{RACY.format('a')}#endif\n"
    found = lint(project, source, "A", "MODE")
    assert [line.split()[0] for line in found] == ["a.cl:2", "a.cl:4"]
    assert all("race" in line for line in found)


def test_a_kernel_that_does_not_build_so_is_said_to_be_unchecked(project):
    source = f"{kernel()}\n#ifdef A\nkernel void b(global int *p) {{ oops; }}\n#endif\n"
    assert [line.split()[1] for line in lint(project, source, "A")] == ["unchecked-kernel"]


def test_one_kernels_macros_give_no_finding_in_another(project):
    source = """#ifdef A
        #define AT 0
        kernel void a(global int *p) { p[get_global_id(0)] = AT; }
        #else
        #define AT get_global_id(0)
        #endif
        kernel void b(global int *p) { p[AT] = get_global_id(0); }
    """
    assert lint(project, source, "A") == []


def test_one_branch_of_a_choice_is_taken(project):
    source = """kernel void k(global int *p) {
        #if defined CLAMP
        p[0] = get_global_id(0);
        #elif defined WRAP
        p[1] = get_global_id(0);
        #endif
    }"""
    assert not any("race" in line for line in lint(project, source, "OTHER"))
    assert [line.split()[0] for line in lint(project, source, "CLAMP", "WRAP")] == ["a.cl:3"]


def test_a_value_that_does_not_build_gives_way_to_the_next(project):
    head = "#if N == 1\n#define V vload(0, p)\n#elif N == 2\n#define V vload2(0, p).x\n#endif\n"
    source = head + "kernel void k(global int *p, global int *q) { q[get_global_id(0)] = V; }"
    assert lint(project, source, "N") == []


def test_a_kernel_behind_a_macro_that_another_selects(project):
    head = "#if depth == 0\n#define DEPTH_0\n#elif depth == 5\n#define DEPTH_5\n#endif\n"
    source = f"{head}#ifdef DEPTH_0\n{using(1)}\n#elif defined DEPTH_5\n{RACY.format('b')}#endif"
    assert ["race" in line for line in lint(project, source, "depth")] == [True]


def test_a_macro_that_the_chosen_branch_defines_is_left_to_it(project):
    head = "#if BITS == 16\n#define ONE 1\n#define TWO 2\n#endif\n"
    assert lint(project, head + using("ONE + TWO"), "BITS", "ONE") == []


def test_the_launch_of_a_kernel_in_a_later_build_is_checked(project):
    host = """import pyopencl as cl
def run(context, queue, options, out):
    program = cl.Program(context, open("a.cl").read()).build(options)
    program.a(queue, (8,), None, out)
    program.b(queue, (8,), None, %s)
"""
    source = f"#ifdef A\n{using(1, 'a')}#endif\n#ifdef B\n{using(2, 'b')}#endif\n"
    project.write({"host.py": host % "out, out"})
    assert lint(project, source, "A", "B") == ["host.py:5 extra-argument"]
    launches = project.write({"host.py": host % "out"}).json()["launches"]
    assert {it["kernel"]: it["program"] for it in launches} == {"a": "a.cl", "b": "a.cl"}


def test_but_not_against_one_of_several_kernels_of_its_name(project):
    host = """import pyopencl as cl
def run(context, queue, options, out):
    cl.Program(context, open("a.cl").read()).build(options).b(queue, (8,), None, out, out)
"""
    other = "kernel void b(global int *p, global int *q) { p[get_global_id(0)] = *q; }\n"
    source = (
        f"#ifdef A\n{using(1, 'a')}#elif defined B\n{using(2, 'b')}#elif defined C\n{other}#endif"
    )
    assert lint(project.write({"host.py": host}), source, "A", "B", "C") == []
