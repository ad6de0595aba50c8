"""Each rule in other shapes than its page shows, beside the near misses that must stay silent."""

import pytest

from tests.helpers import expect, lint

FP64 = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"


def found(rule, text, options="", **fields):
    """The findings of one rule, on a text that the front end accepts."""
    findings = lint(text, options, (rule, "syntax", "language"), **fields)
    assert [it.message for it in findings if it.severity == "error"] == []
    return [it for it in findings if it.rule == rule]


def check(rule, text, options="", **fields):
    """The lines marked `// !`, and no others, get this rule once."""
    marked = [number for number, line in enumerate(text.split("\n"), 1) if "// !" in line]
    assert [it.span.line for it in found(rule, text, options, **fields)] == marked


def only(rule, text, options="", **fields):
    (finding,) = found(rule, text, options, **fields)
    return finding


def kernel(body, parameters="global float *x"):
    return f"kernel void k({parameters})\n{{\n{body}\n}}\n"


def edits(finding):
    return [edit.text for edit in finding.fix.edits]


@pytest.mark.parametrize(
    "text",
    [
        "kernel void k(global double *x) { x[0] += 1; } // !",
        "typedef double real; // !\ntypedef real big;\nkernel void k(global big *x) { x[0] = 1; }",
        "struct p { int a;\ndouble2 b; }; // !\nkernel void k(global struct p *x) { x->a = 1; }",
        "#define REAL double\n" + kernel("REAL d = x[0]; // !\nREAL e = d; x[1] = e;"),
        kernel("x[0] = convert_double(x[0]) / 3; // !"),
        kernel("atom_add(x, 1); // !", "global long *x"),
        kernel("write_imagef(i, (int4)0, (float4)0); // !", "write_only image3d_t i"),
        kernel("x[0] = amd_bitalign(x[0], 1u, 2u); // !", "global uint *x"),
        "#ifndef K_CL\n#define K_CL\n" + kernel("x[0] = get_sub_group_id(); // !") + "#endif",
        # Silent
        kernel("atom_add(x, 1); x[1] = atomic_inc(x);", "global int *x"),
        kernel("x[0] = vload_half(0, h) * 0.5;", "global float *x, global half *h"),
        "#ifdef cl_khr_fp64\ntypedef double real;\n#else\ntypedef float real;\n#endif\n"
        + kernel("x[0] = (real)1;", "global real *x"),
        "#ifndef cl_khr_fp64\n#error no doubles\n#endif\n"
        + kernel("x[0] = 1;", "global double *x"),
        "#ifndef SINGLE\ntypedef double real;\n#endif\nstruct p { real a; };\n"
        + kernel("x->a = (real)1;", "global struct p *x"),
        "#ifndef SINGLE\n#define REAL double\n#endif\n" + kernel("x[0] = 1;", "global REAL *x"),
    ],
)
def test_unchecked_extensions(text):
    check("unchecked-feature", text)


@pytest.mark.parametrize(
    "text",
    [
        "global int counter; // !\n" + kernel("x[0] = counter;"),
        "void f(float *p) { *p = 1; }\n" + kernel("f(x); // !"),
        "kernel void k(read_write image2d_t i) {} // !",
        "kernel void k(read_only pipe int p) {} // !",
        kernel(
            "atomic_load_explicit(a, memory_order_acquire, // !\nmemory_scope_work_group);",
            "global atomic_int *a",
        ),
        kernel("#if __OPENCL_C_VERSION__ >= 200\nx[0] = work_group_any(1); // !\n#endif"),
        kernel("#ifdef __opencl_c_subgroups\nx[0] = work_group_any(1); // !\n#endif"),
        kernel(
            "#ifdef __opencl_c_work_group_collective_functions\nx[0] = work_group_any(1);\n#endif\n"
            "x[1] = work_group_all(1); // !"
        ),
        # Silent
        "void f(float *p) { *p = 1; }\n" + kernel("float v; f(&v); x[0] = vload2(0, x).x + v;"),
        kernel("if (x != NULL) x[0] = 1;"),
        kernel(
            "atomic_load_explicit(a, memory_order_relaxed, memory_scope_work_group);",
            "global atomic_int *a",
        ),
        kernel("atomic_work_item_fence(1, memory_order_acq_rel, memory_scope_work_group);"),
        "constant int n = 1;\nconst sampler_t s = CLK_FILTER_NEAREST;\n" + kernel("x[0] = n;"),
    ],
)
def test_optional_features_of_version_3(text):
    check("unchecked-feature", text, "-cl-std=CL3.0")
    check("unchecked-feature", text.replace("// !", ""), "-cl-std=CL2.0")


def test_what_is_required_promised_or_chosen_by_the_host_needs_no_check():
    text = kernel("x[0] = 1;", "global double *x")
    check("unchecked-feature", text, requires=("fp64",))
    check("unchecked-feature", text, targets=("nvidia",))
    check("unchecked-feature", kernel("x[0] = 1;", "global T *x"), "-DT=double")
    assert only("unchecked-feature", text).severity == "warning"


def test_a_pragma_declares_a_need_but_does_not_meet_it():
    text = FP64 + kernel("x[0] = 1;", "global double *x")
    check("unchecked-feature", text)
    assert only("unchecked-feature", text, "-cl-std=CL3.0")
    assert only("unchecked-feature", text, targets=("intel",))
    half = FP64.replace("64", "16") + kernel("x[0] = h[0]; // !", "global float *x, global half *h")
    check("unchecked-feature", half, targets=("embedded",))


def test_the_embedded_profile_may_lack_long_and_images():
    text = "kernel void k(global ulong *x, // !\nimage2d_t i) // !\n{ size_t n = 1; x[0] = n; }"
    check("unchecked-feature", text, targets=("embedded",))
    check("unchecked-feature", text.replace("// !", ""))


def test_version_1_0_may_lack_byte_stores():
    check(
        "unchecked-feature",
        kernel("char c; c = 1;\nx[0] = c; // !", "global char *x"),
        "-cl-std=CL1.0",
    )


def test_each_targets_branch_is_checked_and_findings_name_their_targets():
    text = kernel(
        "#ifdef __NV_CL_C_VERSION\nx[0] = only_nvidia;\n#endif\nlocal float t[10000]; t[0] = 1;"
    )
    rules = ("undeclared-name", "local-mem-over-limit")
    findings = lint(text, "", rules, targets=("nvidia", "mali", "apple"))
    said = {(it.span.line, name) for it in findings for name in it.targets}
    assert said == {(4, "nvidia"), (6, "mali"), (6, "apple")}


def test_unsupported_target():
    text = kernel("x[0] = 1;")
    assert "CL2.0" in only("unsupported-target", text, "-cl-std=CL2.0", targets=("apple",)).message
    assert (
        only("unsupported-target", text, targets=("apple",), requires=("fp64",)).severity == "note"
    )
    check("unsupported-target", text, "-cl-std=CL3.0", targets=("nvidia",), requires=("fp64",))


def test_extension_not_enabled():
    text = "typedef half2 pair;\n" + kernel("pair p = 1; // !\nx[0] = p.x;")
    check("extension-not-enabled", text)
    text = kernel("double d = x[0]; // !\nx[0] = d;")
    check("extension-not-enabled", text, "-cl-std=CL1.1")
    check("extension-not-enabled", FP64 + text.replace("// !", ""), "-cl-std=CL1.1")


def test_local_memory_is_summed_for_each_kernel():
    text = "typedef struct { float3 v[1024]; } tile;\n" + kernel(
        "local tile a;\nlocal tile b[2]; // !"
    )
    check("local-mem-over-limit", text)
    check("local-mem-over-limit", text.replace("// !", ""), targets=("amd",))
    check("local-mem-over-limit", kernel("local char exactly[32768];"))


def test_constant_memory_is_summed_over_what_a_kernel_reaches():
    tables = "constant int a[10000] = {1}; // !\nconstant int b[9000] = {1};\n"
    helper = "int f(int i) { return b[i]; }\n"
    check("constant-mem-over-limit", tables + helper + kernel("x[0] = a[1] + f(2);"))
    check("constant-mem-over-limit", tables.replace("// !", "") + kernel("x[0] = a[1];"))
    check("constant-mem-over-limit", kernel("constant float4 c[5000] = {0}; // !\nx[0] = c[1].x;"))


def test_work_group_size_follows_the_target():
    text = "__attribute__((reqd_work_group_size(32, 16, 1))) // !\n" + kernel("")
    check("work-group-over-limit", text, targets=("apple",))
    check("work-group-over-limit", text.replace("// !", ""))


def test_unknown_extensions():
    text = """
        #pragma OPENCL EXTENSION cl_khr_fp46 : enable // !
        #pragma OPENCL EXTENSION CL_KHR_FP64 : enable // !
        #pragma OPENCL EXTENSION fp64 : enable // !
        #pragma OPENCL EXTENSION cl_khr_nothing_like_it : enable // !
        _Pragma("OPENCL EXTENSION cl_amd_print : enable") // !
        #pragma OPENCL EXTENSION cl_vendor_novelty : enable
        #pragma OPENCL EXTENSION cl_khr_gl_sharing : enable
        #pragma OPENCL EXTENSION all : disable
        #if defined(cl_khr_subgroup) // !
        #elif defined(cl_khr_subgroups) || defined(cl_my_option)
        #endif
    """
    check("unknown-extension", text)
    finding = only("unknown-extension", "#pragma OPENCL EXTENSION cl_khr_fp_64 : enable\n")
    assert edits(finding) == [FP64.strip()]


def test_malformed_pragmas():
    text = """
        #pragma OPENCL EXTENTION cl_khr_fp64 : enable // !
        #pragma OpenCL EXTENSION cl_khr_fp64 : enable // !
        #pragma EXTENSION cl_khr_fp64 : enable // !
        #pragma OPENCL EXTENSION cl_khr_fp64 : require // !
        #pragma OPENCL EXTENSION cl_khr_fp64 // !
        #pragma OPENCL EXTENSION cl_khr_fp64 : enable; // !
        #pragma OPENCL EXTENSION all : enable // !
        #pragma OPENCL // !
        #pragma unrol 4 // !
        #pragma ivdep
        #pragma
        #pragma OPENCL FP_CONTRACT ON
    """
    check("malformed-pragma", text)


@pytest.mark.parametrize(
    ("rule", "arguments", "mended"),
    [
        ("printf-format", '"%d", x[0]', '"%f"'),
        ("printf-format", '"%% %5.2f %f", x[0], 1', '"%% %5.2f %d"'),
        ("printf-format", '"%zu", get_global_id(0)', '"%lu"'),
        ("printf-format", '"%llx", 1UL', '"%lx"'),
        ("printf-format", '"%ld", 1', '"%d"'),
        ("printf-format", '"%d %d", 1', None),
        ("printf-format", '"%d", 1, 2', None),
        ("printf-format", '"%*d", 1, 2', None),
        ("printf-format", '"%s", (global char *)x', None),
        ("printf-format", '"%d", x', None),
        ("printf-format", '"100%"', None),
        ("printf-vector-format", '"%f", (float4)0', '"%v4hlf"'),
        ("printf-vector-format", '"%v4hlf", (float2)0', '"%v2hlf"'),
        ("printf-vector-format", '"%#v2hx", (uint2)0', '"%#v2hlx"'),
        ("printf-vector-format", '"%v4d", (uchar4)0', '"%v4hhd"'),
        ("printf-vector-format", '"%v4hlf", x[0]', '"%f"'),
        ("printf-vector-format", '"%v5hlf", (float4)0', None),
    ],
)
def test_printf_faults(rule, arguments, mended):
    (finding,) = lint(kernel(f"printf({arguments});"), "", ("portability",))
    assert finding.rule == rule
    assert (finding.fix and edits(finding)[0]) == mended


def test_right_printf_formats():
    text = kernel("""
        printf("%c %hhu %x %lu %lf %p %%", 'a', (uchar)1, -1, get_global_id(0), x[0], x);
        printf("%s " "%-8s", "a", x[0] > 0 ? "b" : "c");
        printf("%v16hhu %v3hld %.1v2hlg", (uchar16)0, (int3)0, (float2)0);
    """)
    assert lint(text, "", ("portability",)) == []


@pytest.mark.parametrize(
    "body",
    [
        "x[0] *= 0.1; // !",
        "x[0] = x[0] * (1.0 / 3); // !",
        "x[0] = sin(M_PI * x[0]); // !",
        "x[0] = (float)(get_global_id(0) * 1e-3); // !",
        "#define GAIN 1.1\nx[0] = -GAIN + x[0]; // !",
        "if (x[0] < 0.1) x[0] = 0; // !",
        "x[0] = (x[1] > 0 ? 0.1 : 0.2) * x[0]; // !",
        "x[0] = asin(x[0] / 3.); // !",
        # Silent
        "x[0] = 0.1; float y = 1.0 / 3; x[1] = y * (float)0.1;",
        "x[0] = x[1] > 0.5 ? 0.1 : 0.2;",
        "float2 v = (float2)(0.1, 0.2); x[0] = v.x;",
        "double d = x[0] * 0.1; x[0] = d * 0.1; x[1] = (double)x[1] * 0.1;",
        'printf("%f", 0.1);',
    ],
)
def test_double_literals(body):
    check("double-literal", kernel(body))
    check("double-literal", kernel(body.replace("// !", "")), requires=("fp64",))
    check("double-literal", kernel(body.replace("// !", "")), "-cl-single-precision-constant")


def test_a_functions_double_literals_are_one_finding_with_one_fix():
    finding = only("double-literal", kernel("x[0] *= (0.1);\nx[1] += x[2] * M_PI;"))
    assert [note.span.line for note in finding.notes] == [4]
    assert edits(finding) == ["0.1f", "M_PI_F"]
    assert not finding.fix.safe


def test_a_long_sum_of_double_literals():
    only("double-literal", kernel("x[0] = x[1]" + " + 0.1" * 5000 + ";"))


def test_long_long():
    text = """
        typedef long long wide; // !
        struct s { unsigned long long int n; }; // !
        wide f(wide w) { return w; }
        ulong g(ulong v) { return v * 3ULL; } // !
        ulong h(ulong v) { return (long long)v; } // !
        void i(long double v) {} // !
        long int j(void) { return 1L; }
    """
    check("long-long", text)
    assert edits(only("long-long", kernel("unsigned long long v = 1LLU;"))) == ["long", "1LU"]


def test_vector_literal_comma():
    text = """
        float2 f(float a) { return (a, -a); } // !
        float g(float a) { return a; }
        float f2(int2 at) { return at.x; }
        kernel void k(global float4 *x, global int2 *n, int i) {
            x[0] *= (1, 2, 3, 4); // !
            x[1] = f2((i, i + 1)); // !
            x[2].xy = (g(1), g(2)); // !
            x[3] = (float4)((1, 2), 3, 4, 5); // !
            n[0] = (int2)((1, 2)); // !
            n[1] = (i++, i);
            n[2] = (int2)(1, 2);
            for (int a = 0, b = 0; a < 2; a++, b++) n[a].x = (a, b);
        }
    """
    check("vector-literal-comma", text)
    finding = only("vector-literal-comma", kernel("x[0] = (1, 2);", "global int2 *x"))
    assert edits(finding) == ["(int2)(1, 2)"]


def test_vector_subscripts_are_mended_only_when_written_as_numbers():
    parameters = "global float16 *v, int i"
    assert edits(only("vector-subscript", kernel("v[0][11] = v[i][0];", parameters))) == [
        ".sb",
        ".s0",
    ]
    assert only("vector-subscript", kernel("v[0][i] = 1;", parameters)).fix is None
    assert (
        only("vector-subscript", "#define N 1\n" + kernel("v[0][N] = 1;", parameters)).fix is None
    )


def test_rgba_swizzle():
    text = kernel("v[0].rg = (v->ab); // !", "global float4 *v")
    assert edits(only("rgba-swizzle", text)) == ["xy", "wz"]
    check("rgba-swizzle", text.replace("// !", ""), "-cl-std=CL3.0")


def test_inline_without_static():
    text = """
        #define HELPER inline // !
        inline int a(void) { return 1; } // !
        HELPER int b(void) { return a(); }
        HELPER int c(void) { return 1; }
        inline int d(void) { return 1; }
        int d(void);
        static int e(void);
        inline int e(void) { return 1; }
        extern inline int f(void) { return 1; }
        inline __attribute__((always_inline)) int g(void) { return 1; }
        inline int unused(void) { return 1; }
    """
    check("inline-without-static", text + kernel("x[0] = b() + c() + d() + e() + f() + g();"))


def test_builtin_name_collision():
    text = """
        static uint rotate(uint a, uint b) { return a << b; } // !
        typedef int step; // !
        enum { least,
               max }; // !
        __attribute__((overloadable)) float dot(float2 a, float2 b) { return 0; } // !
        __attribute__((overloadable)) float dot(float8 a, float8 b) { return 0; }
        int ctz(int length) { int min = length; return min; }
        #if !defined(HAVE_POPCOUNT)
        uint popcount(uint v) { return v; }
        #endif
    """
    check("builtin-name-collision", text)


def test_arrays_with_no_length():
    text = """
        #define EXTRA 0
        struct a { int n; int more[2][EXTRA]; }; // !
        typedef int none[4 / 8]; // !
        struct b { none n; int one[EXTRA + 1]; };
    """
    check("zero-length-array", text)
    check("flexible-array-member", "struct a { int n; int m[]; }; // !\nconstant int t[] = {1};")


def test_variadic_macros():
    text = '#define A(x, rest...) x // !\n#define B(...) 1\n#define C(x) "(...)"'
    check("variadic-macro", text)
    check("variadic-macro", text.replace("// !", ""), "-cl-std=CL3.0")
    check("variadic-macro", "#ifndef QUIET\n#define LOG(...) printf(__VA_ARGS__)\n#endif")


def test_labels():
    body = "switch (i) { case 0: case 1: { int a; } case 2: i++; int b;\ndefault: } // !"
    check("declaration-after-label", kernel(body, "int i"))
    body = "while (i) { if (i > 2) goto next; if (i > 3) goto out; next: i--; } out:;"
    check("goto-into-loop", kernel(body, "int i"))


def test_compiler_extensions_unless_a_macro_chooses_them():
    body = """
        x[0] = ({ 1; }); // !
        x[1] = ({ 2; }) + INFINITY;
        __asm__("nop"); // !
        #ifndef PLAIN
        x[2] = __builtin_clz(1);
        #endif
    """
    check("compiler-extension", kernel(body))


def test_a_variable_as_a_constant_is_found_when_asked_for():
    expect(
        """constant int n = 4;
        kernel void k(void) { local float t[n]; } // expect: variable-as-constant
        int f(int m) {
            const int four = 4;
            switch (m) { case four: return 1; } // expect: variable-as-constant
            return 0;
        }""",
        select="variable-as-constant",
    )
