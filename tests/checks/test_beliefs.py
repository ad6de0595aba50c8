"""Kernels that contradict their own tests, each beside its nearest correct one. Model-labelled.

In `beliefs.txt`, a line `=== title` opens a program. `«wrong¦right»` marks where the two differ,
and `// expect` the findings of the wrong one. A program with no such mark is correct. One with no
kernel is the body of KERNEL.
"""

import re
from pathlib import Path

import pytest

from tests.helpers import expected_in, lint, version

KERNEL = """
kernel void k(global const float *in, global const float *aux, global float *out, int n, int width,
              int height, int radius, int spare, int unused)
{
const int i = get_global_id(0), lid = get_local_id(0);
"""
PROGRAMS = {
    title: text if "kernel " in text else f"{KERNEL}{text}}}\n"
    for title, text in re.findall(
        r"^=== ([^\n]*)\n(.*?)(?=^===|\Z)",
        Path(__file__).with_name("beliefs.txt").read_text(encoding="utf-8"),
        re.M | re.S,
    )
}


def findings_in(text):
    """Some programs leave macros and types for the host to define."""
    found = lint(text, select=("memory", "numeric"))
    assert {it.rule for it in found if it.family == "syntax"} <= {
        "undefined-macro",
        "undeclared-name",
    }
    return {(it.span.line, it.rule) for it in found if it.family in ("memory", "numeric")}


@pytest.mark.parametrize("title", [title for title in PROGRAMS if "«" in PROGRAMS[title]])
def test_the_fault_is_found(title):
    text = version(PROGRAMS[title], 1)
    assert findings_in(text) == expected_in(text) != set()


@pytest.mark.parametrize("title", PROGRAMS)
def test_the_correct_kernel_gets_no_finding(title):
    assert findings_in(version(PROGRAMS[title], 2)) == set()


def test_a_message_gives_the_work_item_the_element_and_the_test():
    (found,) = lint(f"{KERNEL}float x = in[2 * i];\nif (i >= n) return;\nout[i] = x;\n}}")
    assert found.message.endswith("the work-item whose `i` is `n` reads element `2 * n` of `in`")
    assert [note.span.line - found.span.line for note in found.notes] == [1, 2]


def test_a_negative_index_is_drawn():
    (found,) = lint(f"{KERNEL}if (i > 0 && i < n) out[i] = in[i - 2];\n}}")
    assert found.picture.touches == (("work-item 1", -1, False),)


@pytest.mark.parametrize(
    ("step", "severity"),
    [
        ("sum += in[k * n + i]; barrier(CLK_LOCAL_MEM_FENCE);", "note"),
        ("sum += in[k * n + i];", "warning"),
        ("t[lid] = in[k * n + i]; barrier(CLK_LOCAL_MEM_FENCE); sum += t[0];", "warning"),
        (
            "sum += in[k * n + i]; if (i < n) sum += aux[i]; barrier(CLK_LOCAL_MEM_FENCE);",
            "warning",
        ),
    ],
)
def test_a_read_by_spare_work_items_that_stay_for_a_barrier(step, severity):
    loop = f"local float t[64]; float sum = 0; for (int k = 0; k < radius; k++) {{ {step} }}"
    found = lint(KERNEL + loop + " if (i < n) out[i] = sum; }", select="unguarded-access")
    assert [it.severity for it in found] == [severity]
