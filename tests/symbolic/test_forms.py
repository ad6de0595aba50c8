"""The engine's forms, as the manual shows them, and what it makes of unknown names."""

import re
from pathlib import Path

import pytest

from clcheck.engine.verify import verify_programs
from clcheck.ir.printer import show
from clcheck.ir.slicing import slice_of
from clcheck.symbolic.execution import execute
from clcheck.symbolic.job import Job
from clcheck.symbolic.printer import show_trace
from tests.helpers import lint, parse, program

MANUAL = Path(__file__).parents[2] / "docs" / "architecture.md"
IDS = "int l = get_local_id(0), g = get_global_id(0);"


def test_the_manual_follows_a_kernel_through_each_form():
    section = MANUAL.read_text().split("## The symbolic engine")[1]
    source, instructions, accesses, finding = re.findall(r"```\w+\n(.*?)\n```", section, re.S)[:4]
    unit = parse(source)
    sliced = slice_of(unit, unit.kernels[0])
    assert show(unit, sliced.body, sliced.kept) == instructions
    with execute(Job(unit, unit.kernels[0]), sliced=True) as trace:
        assert show_trace(unit, trace) == accesses
    assert lint(source)[0].message.startswith(finding)


def verdict(body, options=""):
    head = "kernel void k(global int *o, global const uint *r, global float4 *v, uint n)"
    return verify_programs([program(f"{head} {{ {IDS} {body} }}", options)]).kernels[0]


@pytest.mark.parametrize(
    "body",
    [
        "uint s = r[g] + r[0]; o[g] = s; if (s < r[g]) o[g + 1] += 1;",
        "if (as_int(r[g] ^ r[0]) < 0) o[0] += 1;",
        "if (n + (uint)g < n) o[0] += 1;",
        "uint x = r[g] | 1; int i = 0; while (x) { x <<= 1; i++; } if (i) o[0] += 1;",
        "if (g & 1) v[g / 2].xy = 1; else v[g / 2].zw = 2;",
        "v[0].x = g & 1 ? 0.0f : -0.0f;",
        "((global float *)o)[0] = g & 1 ? 0.0f : -0.0f;",
        "o[atomic_inc((global uint *)v)] = g; atomic_add((global uint *)v, -1);",
        "int a = 0, b = 0, *p = &a; for (int i = 0; i < 4; i++) { *p += r[i] & 1; p = &b; }"
        "if (b) o[0] = g;",
        "local int s[4][4]; if (!n) s[0][l] = 1; else o[get_group_id(0) * 4 + l] = g;",
        "local int s[64]; s[l] = 1; barrier(CLK_LOCAL_MEM_FENCE); o[g] = s[l - 1];",
        "int a = r[g] + l; if (a < 0) o[0] += 1;",
        "uint a = r[g]; for (int i = 0; i < 3; i++) a += r[i]; if ((int)a < 0) o[0] += 1;",
        "if ((int)n < 0) o[0] += 1;",
        "if (n + 1 == 0) o[0] += 1;",
        "if (n && !(n << 16)) o[0] += 1;",
        "I = g / 2; o[I] = g;",
        "SET(o, g);",
        "((global T *)o)[g] = 1; o[g] = 2;",
    ],
)
def test_no_false_proof(body):
    assert verdict(body).verdict != "race-free"


@pytest.mark.parametrize(
    "body",
    [
        "o[g] = get_global_linear_id();",
        "local int s[65]; s[l] = 1;"
        "work_group_barrier(CLK_LOCAL_MEM_FENCE, memory_scope_sub_group); o[g] = s[l + 1];",
    ],
)
def test_no_false_proof_in_2_0(body):
    assert verdict(body, "-cl-std=CL2.0").verdict != "race-free"


def test_a_function_of_another_program_may_write_a_global_variable():
    text = """global int total; void count(void);
    kernel void k(global int *o) { count(); o[get_global_id(0)] = total; }"""
    assert verify_programs([program(text, "-cl-std=CL2.0")]).kernels[0].verdict == "unknown"


def test_a_proof_holds_for_every_type_and_names_it():
    text = f"""kernel void k(global T *a) {{ local T t[TILE]; {IDS}
        t[l] = SCALE(a[g]) * (T)2; barrier(CLK_LOCAL_MEM_FENCE); a[g] = t[TILE - 1 - l]; }}"""
    (kernel,) = verify_programs([program(text)]).kernels
    assert kernel.verdict == "race-free"
    assert all(
        f"`{name}` is any" in " ".join(kernel.assumptions) for name in ("T", "TILE", "SCALE")
    )


def test_an_error_costs_only_what_depends_on_it():
    body = "int x = 1, y = 9, a[2] = {0}; x = = 9; o[g] = a[x]; o[g] += a[y];"
    found = lint(f"kernel void k(global int *o) {{ {IDS} {body} }}")
    assert [it.rule for it in found] == ["syntax-error", "out-of-bounds"]
    assert "index 9" in found[1].message
