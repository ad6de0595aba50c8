"""OpenCL C 3.1, and what vendors add to the language."""

import pytest

from clcheck.project.targets import load_target
from tests.helpers import lint, parse


def said(body, target="portable", std="CL3.0", enable="", parameters=""):
    pragma = f"#pragma OPENCL EXTENSION {enable} : enable\n" if enable else ""
    head = f"kernel void k(global uint *o{parameters})"
    text = f"{pragma}{head} {{ int i = get_global_id(0);\n{body}\n}}"
    return [(f.rule, f.severity) for f in lint(text, f"-cl-std={std}", targets=(target,))]


UNCHECKED = [("unchecked-feature", "warning")]


@pytest.mark.parametrize(
    "call",
    [
        "bit_reverse(1u)",
        "sub_group_shuffle_xor(i, 1u)",
        "sub_group_rotate(i, 1)",
        "get_sub_group_id()",
        "dot_4x8packed_uu_uint(1u, 2u)",
    ],
)
def test_what_3_1_made_core_needs_no_test_there(call):
    assert said(f"o[i] = {call};", std="CL3.1") == []
    assert said(f"o[i] = {call};", std="CL3.0") == UNCHECKED


def test_a_test_for_3_1_is_false_before_it():
    body = "#if __OPENCL_C_VERSION__ >= CL_VERSION_3_1\nnew_only();\n#endif"
    assert said(body) == []
    assert said(body, std="CL3.1") == [("undeclared-name", "error")]


def test_printf_takes_z_and_t_since_3_1():
    body = 'printf("%zu %td", get_global_id(0), &o[1] - o);'
    assert said(body, std="CL3.1") == []
    assert said(body) == [("printf-format", "warning")] * 2
    assert said('printf("%zu", i);', std="CL3.1") == [("printf-format", "warning")]


@pytest.mark.parametrize(
    ("target", "body", "wanted"),
    [
        ("intel", "intel_work_group_barrier_arrive(1); intel_work_group_barrier_wait(1);", []),
        ("intel", "o[i] = work_group_reduce_add(i);", []),
        ("intel", "o[i] = dot_acc_sat_4x8packed_ss_int(1u, 2u, 0);", UNCHECKED),
        ("intel", "o[i] = intel_sub_group_media_block_read_ui((int2)0, 4, 4, im);", UNCHECKED),
        ("intel", "o[i] = intel_sub_group_u8_i8_matrix_mad_k32(1u, (int8)0, 0);", UNCHECKED),
        ("intel", "intel_sub_group_block_prefetch_ui4(o);", UNCHECKED),
        (
            "intel",
            "intel_sub_group_2d_block_prefetch_8b_1r32x1c(o, 64, 8, 64, (int2)0);",
            UNCHECKED,
        ),
        ("mali", "o[i] = sub_group_shuffle_xor(i, 1u);", UNCHECKED),
        (
            "adreno",
            "o[i] = qcom_sub_group_shuffle_up(i, 1, CLK_SUB_GROUP_SHUFFLE_WIDTH_W8_QCOM, 0);",
            [],
        ),
        ("nvidia", "o[i] = img_swap_x(i);", [("newer-version", "error")]),
        ("nvidia", "o[i] = read_imageh(im, (int2)0).x;", [("half-without-extension", "error")]),
    ],
)
def test_a_vendors_function_on_a_target(target, body, wanted):
    assert said(body, target, parameters=", read_only image2d_t im") == wanted


def test_a_feature_macro_is_a_test_for_float_atomics():
    use = "atomic_fetch_add((volatile global atomic_float *)o, 1.0f);"
    assert said(use) == UNCHECKED
    assert said(f"#ifdef __opencl_c_ext_fp32_global_atomic_add\n{use}\n#endif") == []


def test_wide_vectors_need_their_pragma():
    body = "float32 sum = (float32)(0); o[i] = (sum + sum).hi.s0 + sum.sv;"
    assert said(body, "adreno", enable="cl_qcom_extra_vector_types") == []
    assert ("undeclared-name", "error") in said(body, "adreno")


def test_the_names_of_an_unknown_extension_are_taken_on_trust_but_typos_are_not():
    note, error = ("unmodelled-extension", "note"), ("undeclared-name", "error")
    body = "tile_handle h = qcom_open_tile(QCOM_TILE_WIDE); o[i] = unwrap(h);"
    assert said(body, "adreno", enable="cl_qcom_tiles") == [note]
    assert said("o[i] = get_globl_id(0);", "adreno", enable="cl_qcom_tiles") == [note, error]
    assert said("o[i] = qcom_open_tile();", "nvidia", enable="cl_qcom_tiles") == [error]


def test_only_a_near_miss_of_an_extension_is_a_typo():
    assert said("#ifdef cl_intel_subgroup_2d_block_io_more\n#endif") == []
    assert said("#ifdef cl_intel_subgroup\n#endif") == [("unknown-extension", "warning")]


@pytest.mark.parametrize(
    ("attribute", "size"),
    [
        ("intel_reqd_sub_group_size(2 * 8)", 16),
        ("intel_reqd_sub_group_size(SIMD)", None),
        ('qcom_reqd_sub_group_size("half")', 64),
        ('qcom_reqd_sub_group_size("full")', 128),
        ("reqd_work_group_size(8, 1, 1)", None),
    ],
)
def test_the_sub_group_size_that_a_kernel_requires(attribute, size):
    (kernel,) = parse(f"__attribute__(({attribute})) kernel void k(global int *o) {{}}").kernels
    assert kernel.required_sub_group_size == size


def test_a_profile_gives_its_sub_group_sizes():
    assert load_target("intel").sub_group_sizes == (8, 16, 32)
    assert load_target("portable").sub_group_sizes == ()


def test_nvidia_builds_opencl_c_2_0_without_pipes():
    assert said("uint *anywhere = o; anywhere[i] = 1;", "nvidia", "CL2.0") == []
    found = said("write_pipe(p, &i);", "nvidia", "CL2.0", parameters=", write_only pipe int p")
    assert ("newer-version", "error") in found
