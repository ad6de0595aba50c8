"""What lint learns from C and C++ hosts, and where it must stay silent."""

import pytest

from clcheck.host.c import lower_cpp
from clcheck.host.c.reader import read
from clcheck.host.languages import uses_opencl
from clcheck.project.host_numbers import show
from clcheck.project.program import PLACEHOLDER
from scripts.fuzz_c_hosts import fuzz
from tests.host.c_samples import HOSTS, KERNELS, MAKE, RUN, SET, c, cpp

CREATE = f"cl_kernel k = {MAKE};"
BUILD = """program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, options, NULL, NULL);"""


def rules(project, files, kernels=KERNELS):
    findings = project.write({"k.cl": kernels, **files}).json("--select", "launch")["findings"]
    return [finding["rule"] for finding in findings]


def reading(text, name="host.c", **files):
    return read(name, text, lambda path: files.get(path.replace(".", "_")))


def launches(host):
    uses = (host.by_name, host.guessed, *(program.use for program in host.programs))
    return [launch for use in uses for launch in use.launches if launch.enqueued]


@pytest.mark.parametrize("name", HOSTS)
def test_a_caller_is_right_until_its_kernel_gains_a_parameter(project, name):
    assert rules(project, {name: HOSTS[name]}) == []
    assert rules(project, {}, KERNELS.replace("count)", "count, int more)", 1)) == [
        "missing-argument"
    ]


def test_pycparser_reads_c(monkeypatch):
    monkeypatch.setattr(lower_cpp, "lower_cpp", None)
    for name, text in HOSTS.items():
        if name.endswith(".c") and "unknown macros" not in name:
            assert launches(reading(text)), name


@pytest.mark.parametrize("suffix", ["c", "cpp"])
@pytest.mark.parametrize(
    "body",
    [
        f"{CREATE} bind_all(k); {RUN}",
        f"{CREATE} BIND_ALL(k, data); {RUN}",
        f"{CREATE} struct job job = {{k}}; prepare(&job); {RUN}",
        f"{CREATE} clSetKernelArg(k, first_free(), 4, &count); {RUN}",
        f"{CREATE} for (int i = 0; i < mode; i++) clSetKernelArg(k, i, sizes[i], at[i]); {RUN}",
        f"{CREATE} if (mode) {{ {SET} }} if (ready()) {RUN}",
        f"{CREATE} int i = 0; again: clSetKernelArg(k, i++, s, at); if (i < 3) goto again; {RUN}",
        f"{CREATE} set_kernel_args(k, data, factor, count); {RUN}",
        f"{CREATE} struct job *job; run_kernel(queue, k, job);",
        f"{CREATE} run_kernel(queue, k, data, factor, count);",
        f"{CREATE} {SET}\n#ifdef WIDE\n if (mode) clSetKernelArg(k, 3, 4, &mode);\n#endif\n{RUN}",
        f"{CREATE} {SET}\n#if 0\n clSetKernelArg(k, 3, 4, &mode);\n#endif\n{RUN}",
        f"cl_kernel k = clCreateKernel(program, name_of(mode), &error); {RUN}",
        # Two conditions that agree, although nothing shows it.
        f"""cl_kernel k = clCreateKernel(program, mode ? "scale" : "clear", &error);
            if (scales()) {{ {SET} {RUN} }}
            else {{ clSetKernelArg(k, 0, sizeof data, &data); {RUN} }}""",
    ],
)
def test_what_is_not_followed_gives_no_finding(project, body, suffix):
    assert rules(project, {f"host.{suffix}": c(body)}) == []


@pytest.mark.parametrize("suffix", ["c", "cpp"])
@pytest.mark.parametrize("end", ["", ","])
def test_a_long_table_of_numbers_keeps_its_length(suffix, end):
    table = f"static const float table[] = {{ {', '.join(['-1.5e-3f', '.5'] * 1500)}{end} }};\n"
    body = f"size = sizeof table / sizeof table[0]; {CREATE} {SET} {RUN}"
    (launch,) = launches(reading(table + c(body), f"host.{suffix}"))
    assert launch.global_size == (3000,)


def test_hosts_that_share_a_header_each_see_it_with_their_own_macros():
    header = "enum { WIDTH = SCALE * 2 }; static const int SCALE = 1;"
    text = '#include "sizes.h"\n' + c(f"size = WIDTH; {CREATE} {SET} {RUN}")
    for first, size in (("", 2), ("#define SCALE 8\n", 16), ("", 2)):
        (launch,) = launches(reading(first + text, sizes_h=header))
        assert launch.global_size == (size,)


def test_a_type_that_the_build_chooses_is_unknown(project):
    choice = "#ifdef SINGLE\ntypedef float real;\n#else\ntypedef double real;\n#endif"
    body = f"real r; {CREATE} {SET.replace('sizeof(float), &factor', 'sizeof r, &r')} {RUN}"
    assert rules(project, {"host.c": c(body, choice)}) == []
    assert rules(project, {"host.c": c(body, "typedef double real;")}) == ["argument-mismatch"]


def test_one_name_for_two_kernels_is_neither(project):
    makers = (f'void {n}(cl_program p) {{ k = clCreateKernel(p, "{n}", 0); }}' for n in "ab")
    host = reading(c(SET + RUN, "cl_kernel k;" + "".join(makers)))
    assert [launch.kernel for launch in launches(host)] == [""]
    assert not host.all_launches_seen


@pytest.mark.parametrize(
    "old, new, rule",
    [
        ("sizeof(int), &count", "sizeof(size), &size", "argument-mismatch"),
        ("sizeof(float), &factor", "sizeof(int), &mode", "argument-mismatch"),
        ("2, sizeof(int)", "1, sizeof(int)", "repeated-argument"),
        ("&count);", "&count); clSetKernelArg(k, 3, 4, &mode);", "extra-argument"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_fault_stands_on_its_line(project, old, new, rule, newline):
    text = c(f"/* é */ {CREATE} {SET.replace(old, new)} {RUN}")
    project.write({"k.cl": KERNELS, "host.c": text.replace("\n", newline)})
    lines = [number for number, line in enumerate(text.split("\n"), 1) if new in line]
    assert project.found("--select", "launch") == [f"host.c:{lines[-1]} {rule}"]


def test_a_fault_in_a_wrapper_stands_at_its_call(project):
    wrapper = "static void put(cl_kernel k, int i, long v) { clSetKernelArg(k, i, sizeof v, &v); }"
    text = c(f"{CREATE} {SET} put(k, 2, count); {RUN}", wrapper)
    project.write({"k.cl": KERNELS, "host.c": text})
    line = text[: text.index("put(k, 2")].count("\n") + 1
    assert project.found("--select", "launch") == [f"host.c:{line} argument-mismatch"]


def test_a_wrong_name_points_at_the_kernel_that_is_left_over(project):
    wrong = f'k = clCreateKernel(program, "zero", &error); {RUN}'
    load = 'const char *source = slurp("k.cl"), *options = "";'
    project.write({"k.cl": KERNELS, "host.c": c(load + BUILD + CREATE + SET + RUN + wrong)})
    [finding] = project.json("--select", "launch")["findings"]
    assert (finding["rule"], finding["notes"][0]["line"]) == ("unknown-kernel", 4)


def test_helpers_in_a_header_and_beside_it(project):
    files = {
        "include/util.h": "cl_program load(const char *path); void go(cl_kernel k, size_t size);",
        "include/util.c": f"""#include "util.h"
            cl_program load(const char *path) {{
                char *source = malloc(9999), *options = "-DN=1"; cl_program program;
                fread(source, 1, 9999, fopen(path, "r")); {BUILD} return program;
            }}
            void go(cl_kernel k, size_t size) {{ {RUN} }}""",
        "src/host.c": c(
            f'program = load("k.cl"); {CREATE.replace("scale", "scael")} go(k, 8);',
            '#include "util.h"',
        ),
    }
    assert rules(project, files) == ["unknown-kernel"]


@pytest.mark.parametrize(
    "body, sizes",
    [
        (
            "size_t g[2] = {up(count, 16), 1}, l[2] = {16, 1};",
            "(count + 16 - 1) / 16 * 16, 1, 16, 1",
        ),
        (
            "size_t g[2], l[2]; for (int i = 0; i < 2; i++) g[i] = 2 * (l[i] = 4 << i);",
            "8, 16, 4, 8",
        ),
        *[
            (f"size_t g[2] = {{count, 1}}, l[2] = {{16, 1}}; {rounding}", f"{size}, 1, 16, 1")
            for size in ["(count + 15) / 16 * 16"]
            for rounding in (
                "int r = count % 16; g[0] = r == 0 ? count : count + 16 - r;",
                "if (count % 16) g[0] += 16 - count % 16;",
                "if (count % 16 != 0) g[0] = (count / 16 + 1) * 16;",
                "size_t groups = count / 16; if (count % 16 > 0) groups++; g[0] = groups * 16;",
            )
        ],
        ("size_t g[2] = {W, H}, l[2] = {1, 1}; while (l[0] < 20) l[0] *= 2;", "64, 3, 32, 1"),
        ("size_t g[2] = {8, 8}, l[2] = {1, 1}; while (more()) l[0] *= 2;", "8, 8, l[0], 1"),
        ("size_t g[2] = {8, 8}, l[2] = {1, 1}; tune(l);", "8, 8, l[0], l[1]"),
        ("size_t g[2] = {ceil(100 / 16.0) * 16, changed}, l[2] = {16, 1};", "112, changed, 16, 1"),
    ],
)
def test_sizes(body, sizes):
    before = """#define W 64\nenum { H = 3 }; static int changed = 5; void f() { changed++; }
        static size_t up(size_t n, size_t step) { return (n + step - 1) / step * step; }"""
    run = "clEnqueueNDRangeKernel(queue, k, 2, NULL, g, l, 0, NULL, NULL);"
    [launch] = launches(reading(c(CREATE + body + run, before)))
    assert ", ".join(map(show, (*launch.global_size, *launch.local_size))) == sizes


@pytest.mark.parametrize(
    "body, complete",
    [
        ('char options[99]; sprintf(options, "-DA=%d -D B=%s", 2 * 8, name);', True),
        ('char options[99] = "-DA=16"; strcat(options, " -DB="); strcat(options, name);', True),
        (
            'char options[99]; int n = snprintf(options, 99, "-DA=%zu", sizeof(cl_float4));'
            'snprintf(options + n, 99 - n, " -DB=%" PRId64, count);',
            True,
        ),
        ('std::ostringstream s; s << "-DA=" << 16 << " -DB=" << count; OPTIONS(s.str());', True),
        ('std::string s = "-DA=" + std::to_string(16); s += DEFINE(B, count); OPTIONS(s);', True),
        ('OPTIONS(format("-DA=%d%s -DB=%d", 16, mode ? " -DC" : "", count));', False),
        ('std::string s = "-DA=16 -DB=" + name; if (mode) s += " -DC=1"; OPTIONS(s);', False),
    ],
)
def test_options(body, complete):
    macros = """#define OPTIONS(s) std::string t = s; const char *options = t.c_str()
        #define DEFINE(name, value) " -D " #name "=" + std::to_string(value)"""
    host = reading(cpp(body + BUILD, macros), "host.cpp")
    [program] = host.programs
    assert program.options.defines == (("A", "16"), ("B", f"{PLACEHOLDER}B"))
    assert program.all_options_seen == complete
    assert ("A", "16") in host.constants and "B" not in dict(host.constants)
    assert {"A", "B"} <= set(host.macros)


@pytest.mark.parametrize(
    "body",
    [
        'std::ifstream in("k.cl"); std::stringstream s; s << in.rdbuf(); auto text = s.str();',
        'std::ifstream in; in.open(folder + "/k.cl"); std::string text, line;'
        'while (std::getline(in, line)) text += line + "\\n";',
        'std::string text = slurp(path_to("k.cl"));',
        'std::string text; read_file("../k.cl", text);',
        'const std::string text{\n#include "k.cl.h"\n};',
    ],
)
def test_a_source_that_is_read(body):
    [program] = reading(cpp(f"{body} cl::Program made(context, text, true);"), "host.cpp").programs
    assert program.sources[0].name == "k.cl"


@pytest.mark.parametrize(
    "text",
    [
        'std::string common = R"(\ntypedef float real;\n)";\n'
        'std::string all = common + R"(\nkernel void k(global real *x) { x[0] = oops; })";',
        '#define R(...) std::string(" " #__VA_ARGS__ " ")\nstd::string code() { return R(\n'
        ')+R(kernel void k)+"("+R(global float *x\n)+"#ifdef MORE"+R(, int n\n'
        ')+"#endif"+") {"+R(x[0] = oops; }); }',
        '#include "absent.h"\nconst char *code = TEXT(typedef float real;\n\n\n'
        "kernel void k(global real *x) { x[0] = oops; });",
    ],
)
def test_sources_that_are_joined(project, text):
    project.write({"host.cpp": text})
    assert project.found("host.cpp", "--select", "language") == ["host.cpp:5 undeclared-name"]


@pytest.mark.parametrize(
    "between, found",
    [
        ("", ["unfinished-transfer"]),
        ("clFinish(queue);", []),
        ("clWaitForEvents(1, &done);", []),
        ("if (mode) clFinish(queue);", []),
        ("synchronize();", []),
    ],
)
def test_a_read_that_does_not_block(project, between, found):
    read = "clEnqueueReadBuffer(queue, data, CL_FALSE, 0, sizeof out, out, 0, NULL, &done);"
    body = f"float out[8]; cl_event done; {CREATE} {SET} {RUN} {read} {between} return out[1];"
    assert rules(project, {"host.c": c(body)}) == found


@pytest.mark.parametrize(
    "guard, found",
    [
        ("", ["launch-divergence"]),
        ("if (count % 64 != 0) return 1;", []),
        ("if (count % 64) return 1;", []),
    ],
)
def test_a_size_that_the_host_tests_is_taken_to_be_round(project, guard, found):
    kernel = """kernel void scale(global float *data, float factor, int count) {
        if (get_global_id(0) >= count) return;
        barrier(CLK_GLOBAL_MEM_FENCE);
    }"""
    run = RUN.replace("&size, NULL", "&size, &group")
    body = f"{guard} size_t group = 64; size = (count + 63) / 64 * 64; {CREATE} {SET} {run}"
    assert rules(project, {"host.c": c(body)}, kernel) == found


def test_functions_that_cannot_matter_are_not_parsed(monkeypatch):
    parsed = []
    monkeypatch.setattr(lower_cpp, "lower_cpp", lambda code: parsed.append(code.text) or [])
    reading("int sum(int *v) { return v[0] + v[1]; }\n" + HOSTS["plain.c"], "host.cpp")
    assert len(parsed) == 1 and "sum" not in parsed[0]


@pytest.mark.parametrize("space", ["cl", "ocl", "opencl", "viennacl", "pcl"])
def test_a_namespace_that_only_ends_in_cl_is_no_sign_of_a_host(space):
    assert uses_opencl("a.cpp", f"{space}::Buffer b;".encode()) == (
        space in ("cl", "ocl", "opencl")
    )


def test_endless_code_ends():
    before = "static int f(int n) { return f(n + 1) + f(n + 2); }\n#define A A A\n"
    loops = "for (int i = 0; i < 90; i++) " * 12 + "clFlush(queue);"
    assert launches(reading(c(f"{CREATE} {SET} f(0); {RUN} {loops} for (;;) A;", before)))


def test_damaged_hosts():
    assert list(fuzz(300, seed=1)) == []
