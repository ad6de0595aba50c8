"""After `clcheck init`, `clcheck lint` must read every program."""

import tomllib

import pytest

from tests.projects import kernel, using


@pytest.fixture
def init(project):
    def init(files):
        done = project.write(files).run("init")
        assert done.exit_code == 0, done.output
        init.said = done.stderr
        return tomllib.loads(project.read("clcheck.toml"))

    return init


def errors(project):
    return project.found("--select", "syntax,language")


def test_a_flag_that_the_host_may_pass_is_a_switch(project, init):
    source = "#ifdef DEBUG\nint f(void) { return }\n#endif\n" + using("1")
    assert init({"a.cl": source, "main.c": 'char *o = "-DDEBUG";'}) == {"switches": ["DEBUG"]}
    assert errors(project) == ["a.cl:2 syntax-error"]


@pytest.mark.parametrize(
    "call", ["DefineValue(reps)", 'options.add_define("reps", n)', 'defines["reps"] = n']
)
def test_a_name_that_the_host_gives_to_a_helper_for_options(project, init, call):
    host = f"#include <CL/cl.h>\nvoid f() {{ {call}; other(oops); }}"
    assert init({"a.cl": using("reps + oops"), "main.cpp": host}) == {"host-macros": ["reps"]}


def test_a_type_that_the_host_writes_before_its_kernels(project, init):
    host = '#include <CL/cl.h>\nvoid f() { code << "#define A 1\\n" << "typedef double real;"; }'
    init({"a.cl": "kernel void k(global real *p) { }", "main.cpp": host})
    assert "undeclared-name" not in " ".join(errors(project))


def test_a_flag_for_another_language_is_no_switch(init):
    source = "#ifdef USE_HIP\nalignas(16) int n;\n#endif\n" + using("1")
    assert init({"a.cl": source, "main.c": 'char *o = "-DUSE_HIP";'}) == {}


def test_constants_that_the_host_prints_before_its_kernels(project, init):
    host = 'void f(char *s) { sprintf(s, "__constant float gain = %f;\\n", 2.0); add("-DA"); }'
    assert init({"a.cl": using("gain"), "main.c": host}) == {"host-macros": ["gain"]}


@pytest.mark.parametrize(
    ("name", "options", "wanted"),
    [
        ("main.c", '"-cl-std=CL2.0"', {"std": "CL2.0"}),
        ("main.c", '"-cl-std=CL2.0", "-cl-std=CL1.2"', {}),
        ("cl2.hpp", '"-cl-std=CL2.0"', {}),
    ],
)
def test_a_generic_pointer_is_right_only_if_every_build_allows_it(init, name, options, wanted):
    source = "int first(int *p) { return *p; }\n" + using("first(out)")
    assert init({"a.cl": source, name: f"char *options[] = {{{options}}};"}) == wanted


def test_plain_kernels_need_nothing(project, init):
    source = "#ifdef DEBUG\n#endif\n" + kernel()
    assert init({"k/a.cl": source}) == {}
    assert "It covers 1 program, with 1 kernel." in init.said
    example = project.read("clcheck.toml").splitlines()[-1].removeprefix("# ")
    assert project.write({"clcheck.toml": example}).checked() == ["k/a.cl [off]", "k/a.cl [on]"]


def test_include_folders_are_found(project, init):
    files = {
        "k/a.cl": '#include "lib/a.h"\n' + using("A"),
        'my "inc"/lib/a.h': "#include <b.h>\n#define A B",
        "other/b.h": "#define B 1",
    }
    assert init(files) == {"include-dirs": ['my "inc"', "other"]}
    assert errors(project) == []


def test_the_hosts_macros_are_listed(project, init):
    files = {
        "a.cl": using("(real)(TILE + WIDTH + FIXED)"),
        "b.cl": "#define WIDTH 4\n" + using("TILE + WIDTH"),
        "main.cpp": '\nformat("-D TILE=%d -DFIXED=3", n);\nauto s = "#define real " + type;',
    }
    assert init(files) == {
        "defines": ["FIXED=3"],
        "host-macros": ["TILE", "real"],
        "optional-macros": ["WIDTH"],
    }
    assert '"FIXED=3",  # main.cpp' in project.read("clcheck.toml")
    assert "The host must supply TILE, real." in init.said
    assert errors(project) == []


def test_macros_that_a_kernel_demands(project, init):
    source = "#ifndef A\n#error A\n#endif\n#if !defined(B) || !defined C\n\n#error B\n#endif\n"
    assert init({"a.cl": source + using("A + D")}) == {"host-macros": ["A", "B", "C", "D"]}
    assert errors(project) == []


def test_a_missing_header_is_dropped_only_if_nothing_needs_it(project, init):
    include = '#include "gone.h"\n'
    config = init({"a.cl": include + using(1), "b.cl": include + using("helper()")})
    assert config == {"programs": [{"files": ["a.cl"], "strip-includes": True}]}
    assert errors(project) == ["b.cl:1 missing-include"]


def test_a_header_that_most_files_do_without_hides_no_error(project, init):
    include = '#include "for_editors.h"\n'
    init({"a.cl": include + using(1), "b.cl": include + using(2), "c.cl": include + using("oops")})
    assert errors(project) == ["c.cl:3 undeclared-name"]


def test_a_slip_is_not_explained_away(project, init):
    assert init({"a.cl": using("oops")}) == {}
    assert "1 error would stop a build" in init.said


def test_sources_that_the_host_joins(project, init):
    files = {
        "k/common.opencl": 'R"(\ntypedef float real;\n)"',
        "k/one/level.opencl": 'R"(\nstatic real twice(real x) { return 2 * x; }\n)"',
        "k/one/a.opencl": f'R"({using("twice(1)")})"',
        "k/b.opencl": f'R"({using("(real)1")})"',
    }
    assert init(files) == {
        "prepend": ["k/common.opencl"],
        "programs": [{"files": ["k/one/a.opencl"], "prepend": ["k/one/level.opencl"]}],
    }
    assert (project.checked(), errors(project)) == (["k/b.opencl", "k/one/a.opencl"], [])


def test_computed_includes_and_values_that_choose_a_type(project, init):
    files = {
        "k/a.cl": "#ifdef STATIC\n#include STR(ROOT/t.h)\n#endif\n" + using("(word)1"),
        "k/t.h": "#if LANES == 1\ntypedef int word;\n#endif\n#ifdef TRACE\n#endif",
        "main.c": 'f("-D STATIC -D TRACE -D ROOT=%s -D S(x)=#x -D STR(x)=S(x) -D LANES=%d");',
    }
    wanted = {"ROOT=.", "STATIC=1", "S(x)=#x", "STR(x)=S(x)"}
    config = init(files)
    assert (set(config["defines"]), config["optional-macros"]) == (wanted, ["LANES"])
    assert errors(project) == []


def test_a_header_that_the_host_shares_and_puts_first(project, init):
    header = "#ifndef __OPENCL_VERSION__\n#include <vector>\n#endif\ntypedef dim_t pix;"
    files = {f"src/k/{name}.cl": using("(pix)1") for name in "abc"}
    files |= {"src/k/d.cl": using(1), "src/k/pix.hpp": header, "src/pix.h": "class pix {};"}
    config = init(files | {"src/options.cpp": 'out << " -D dim_t=" << name;'})
    assert config == {"prepend": ["src/k/pix.hpp"], "host-macros": ["dim_t"]}
    assert errors(project) == []


def test_of_several_files_that_declare_a_name_the_one_that_fits_is_taken(project, init):
    files = {
        "a_pairs.cl": "void combine(T *sum, int *at, T x, int i) {}",
        "b_values.cl": "T combine(T a, T b) { return a + b; }",
        "k.cl": "kernel void k(global T *p) { T x = p[0]; p[1] = combine(x, x); }",
    }
    assert init(files)["programs"] == [{"files": ["k.cl"], "prepend": ["b_values.cl"]}]


def test_a_header_that_is_switched_off_since_the_host_joins_it_on(project, init):
    files = {
        "k/a.cl": '#if 0\n#include "basic.h"\n#endif\n' + using("first"),
        "k/basic.h": '#include "names.h"',
        "k/names.h": "enum { first };",
    }
    init(files)
    assert errors(project) == []


def test_a_flag_that_every_build_has(project, init):
    source = '#ifndef _ON_DEVICE\nstatic const char *names[] = {"a"};\n#endif\n' + using(1)
    host = 'void f(char *o) { sprintf(o, "-I kernels %s -D_ON_DEVICE %s", "", ""); }'
    assert init({"a.cl": source, "host.c": host}) == {"defines": ["_ON_DEVICE=1"]}
    assert errors(project) == []


@pytest.mark.parametrize(
    "host, wanted",
    [
        ("", {"host-macros": ["ELEM", "SUFFIX"]}),
        ('char *o[] = {"-DELEM=float", "-DSUFFIX=f"};', {"defines": ["ELEM=float", "SUFFIX=f"]}),
    ],
)
def test_the_parts_of_a_pasted_name_are_asked_for(project, init, host, wanted):
    source = """#define CAT_(a, b) a##b
        #define CAT(a, b) CAT_(a, b)
        #define ELEM4 CAT(ELEM, 4)
        kernel void k(read_only image2d_t im, global float *out) {
            ELEM4 v = CAT(read_image, SUFFIX)(im, (int2)(0, 0));
            out[get_global_id(0)] = v.x;
        }"""
    assert init({"k.cl": source, "host.cc": host}) == wanted
    assert errors(project) == []


def test_an_extension_that_chooses_the_constants(project, init):
    source = "#ifdef cl_intel_required_subgroup_size\n#define WIDTH 16\n#endif\n" + using("WIDTH")
    assert init({"a.cl": source}) == {"requires": ["cl_intel_required_subgroup_size"]}
    assert errors(project) == []


def test_a_vendors_extension_that_a_kernel_enables(project, init):
    call = using("qcom_sub_group_shuffle_xor(1, 1u, CLK_SUB_GROUP_SHUFFLE_WIDTH_WAVE_SIZE_QCOM, 0)")
    init(
        {
            "a.cl": "#pragma OPENCL EXTENSION cl_qcom_subgroup_shuffle : enable\n" + call,
            "b.cl": call,
        }
    )
    assert {line.partition(":")[0] for line in errors(project)} == {"b.cl"}


def test_many_files_with_choices_take_few_lines(project, init):
    source = """#if cn == 1
        typedef int texel;
        #else
        #error "choose"
        #endif
        #if defined OP_A
        kernel void a(global texel *p) { p[get_global_id(0)] = rowsPerWI; }
        #elif defined OP_B
        kernel void b(global texel *p) { p[0] = get_global_id(0); }
        #endif
    """
    files = {f"k/f{n}.cl": source for n in range(20)}
    config = init(files | {"a.cpp": 'format("-D %s -D cn=%d -D rowsPerWI=%d", op, cn, rows);'})
    assert "programs" not in config
    assert len(project.read("clcheck.toml").splitlines()) < 10
    assert sorted(line.split()[0] for line in project.found()) == sorted(f"{f}:9" for f in files)


def test_what_lint_learns_from_the_host_is_not_repeated(project, init):
    host = 'import pyopencl as cl\ncl.Program(c, open("a.cl").read()).build("-DTILE=16")'
    assert init({"a.cl": using("TILE"), "a.py": host}) == {}
    assert errors(project) == []


def test_lint_finds_no_less_than_before(project, init):
    race = "kernel void {}(global int *p) {{ p[0] = get_global_id(0); }}\n"
    overrun = "kernel void c(global int *p) { int t[N]; t[4] = 1; p[get_global_id(0)] = t[4]; }"
    files = {
        # A flag that mends one file, and would hide another's kernel.
        "mended.cl": "#ifndef FAST\nconstant int x = ;\n#endif\n" + kernel(),
        "slow.cl": f"#ifndef FAST\n{race.format('slow')}#endif",
        # A macro that one file lacks, and that another has a default for.
        "lacks.cl": using("N"),
        "default.cl": "#ifndef N\n#define N 4\n#endif\n" + overrun,
        # A file with a kernel, which another needs before it.
        "library.cl": "int helper(void) { return 1; }\n" + race.format("library"),
        "user.cl": using("helper()"),
        "main.c": 'char *o = "-DFAST -DN=%d";',
        "main.py": "import pyopencl as cl\n"
        'cl.Program(c, open("library.cl").read()).build().library(q, (4,), None)',
    }
    before = {it for it in project.write(files).found() if not it.startswith(("lacks", "user"))}
    assert {it.partition(":")[0] for it in before} >= {"slow.cl", "default.cl", "main.py"}
    init(files)
    assert set(project.found()) >= before


def test_a_kernel_that_cpp_compiles_for_the_host_is_no_program(init):
    twin = "#define __kernel\n__kernel void k(int *p) { p[get_global_id(0)] = std::max(1, 2); }"
    assert init({"a.cl": kernel(), "cpu.cpp": twin}) == {}


def test_a_later_version(project, init):
    config = init({"new.cl": using("get_global_linear_id()"), "old.cl": kernel()})
    assert config == {"programs": [{"files": ["new.cl"], "std": "CL2.0"}]}


def test_kernels_under_other_names(project, init):
    files = {"a.py": f'S = """{kernel()}"""', "b.py": "", "c.cc": using(1), "d.cc": "int main();"}
    assert init(files) == {"programs": [{"files": ["a.py", "c.cc"]}]}
    assert project.checked() == ["a.py:1", "c.cc"]


@pytest.mark.parametrize(
    "name, text",
    [("clcheck.toml", "broken"), (".clcheck.toml", ""), ("pyproject.toml", "[tool.clcheck]")],
)
def test_a_configuration_is_never_replaced_unasked(project, name, text):
    project.write({"p/a.cl": using("N"), f"p/{name}": text})
    assert f"p/{name} configures this project already" in project.error("p", command="init")
    printed = project.run("init", "p", "--print").stdout
    assert project.read(f"p/{name}") == text
    assert project.run("init", "p", "--force").exit_code == 0
    assert project.read("p/clcheck.toml") == printed


def test_no_kernels(project):
    assert "there is no kernel under ." in project.error(command="init")


def test_files_are_joined_in_the_order_in_which_a_host_includes_them(project, init):
    parts = {
        "one.opencl": "int first(void) { return 1; }",
        "rival.opencl": "int second(void) { return 0; }",
        "two.opencl": "int second(void) { return first(); }",
        "three.opencl": using("second()"),
    }
    files = {name: f'R"(\n{code}\n)"\n' for name, code in parts.items()}
    includes = ", // next\n".join(f'#include "{name}.opencl"\n' for name in ("one", "two", "three"))
    settings = init(files | {"main.cpp": f"const char *parts[] = {{\n{includes}}};\n"})
    assert "rival" not in str(settings)
    assert str(settings).index("one.opencl") < str(settings).index("two.opencl")
    assert errors(project) == []


def test_a_shared_header_does_not_replace_the_defaults_of_a_file_that_does_without_it(
    project, init
):
    default = "#ifndef SIZE\n#define SIZE {}\n#endif\n".format
    files = {f"k/{name}.cl": using("helper()") for name in "abc"}
    files["k/common.cl"] = default(8) + "int helper(void) { return SIZE; }"
    files["k/own.cl"] = default(64) + "kernel void k(global int *p) { int t[SIZE]; t[30] = *p; }"
    init(files)
    assert project.found("--select", "out-of-bounds,undeclared-name") == []


def test_a_joined_file_that_nothing_needs_is_left_out(project, init):
    parts = {
        "common.opencl": "typedef int real;",
        "copy.opencl": "kernel void copy(global real *p) { p[get_global_id(0)] = 0; }",
        "scale.opencl": "kernel void scale(global real *p) { p[get_global_id(0)] *= 2; }",
    }
    files = {name: f'R"(\n{code}\n)"\n' for name, code in parts.items()}
    host = 'const char *source =\n#include "copy.opencl"\n#include "scale.opencl"\n;\n'
    assert init(files | {"main.cpp": host}) == {"prepend": ["common.opencl"]}
    assert errors(project) == []


def test_a_string_that_the_host_splices_into_another_may_use_its_names(project, init):
    parts = {
        "outer.cl": "int helper(void) { return 1; }\nkernel void a(global int *p) { *p = x; }",
        "inner.cl": "kernel void b(global int *p) { p[get_global_id(0)] = helper() + oops; }",
    }
    init({name: f'R"(\n{code}\n)"\n' for name, code in parts.items()})
    found = project.json("inner.cl")["findings"]
    assert [it["message"] for it in found if it["severity"] == "error"] == [
        "`oops` is not declared"
    ]
