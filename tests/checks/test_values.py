"""The memory, numeric and image rules in many shapes. The programs are model-labelled.

In `values/`, a line `=== title | options` opens a program. What follows a line `---`, or all of it
if it has no kernel, is the body of KERNEL.
"""

import re
from pathlib import Path

import pytest

from tests.helpers import expect, lint

FAMILIES = ("memory", "numeric", "image", "syntax", "undeclared-name", "no-matching-overload")
KERNEL = """
kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void k(global const float *in, global float *out, global int *ints, global uint *words,
       global float4 *f4, global int4 *i4, int n, read_only image2d_t img, write_only image2d_t dst)
{
const int lid = get_local_id(0); const size_t gid = get_global_id(0);
"""
PROGRAMS = [
    pytest.param(text, options, id=f"{path.stem}: {title.strip()}")
    for path in sorted(Path(__file__).with_name("values").iterdir())
    for title, options, text in re.findall(
        r"^=== ([^|\n]*)\|?([^\n]*)\n(.*?)(?=^===|\Z)", path.read_text(), re.M | re.S
    )
]


def complete(text):
    before, _, body = text.rpartition("---\n")
    return text if "kernel " in text else f"{before}{KERNEL}{body}}}\n"


@pytest.mark.parametrize(("text", "options"), PROGRAMS)
def test_shape(text, options):
    expect(complete(text), options, FAMILIES)


@pytest.mark.parametrize(
    ("rule", "body", "findings"),
    [
        (
            "sampler-mismatch",
            "x = read_imagei(a, LINEAR, p).x;\nx += read_imagei(a, LINEAR, p).y;",
            1,
        ),
        (
            "sampler-mismatch",
            "x = read_imagei(a, LINEAR, p).x;\nx += read_imagei(a, OTHER, p).y;",
            2,
        ),
        ("image-out-of-bounds", "x = read_imagei(a, i - 1).x;\nx += read_imagei(a, i - 2).x;", 1),
        ("image-out-of-bounds", "x = read_imagei(a, i - 1).x;\nx += read_imagei(b, i - 1).x;", 2),
        ("uninitialized-private", "int u, v; if (n) { u = 1; v = 2; } x = u;\nx += v;", 1),
        ("uninitialized-private", "int u, v; if (n) u = 1; if (i.x) v = 2; x = u;\nx += v;", 2),
        ("dropped-qualifier", "x = first(in);\nx += first(in + 1);", 1),
        ("dropped-qualifier", "x = first(in);\nglobal int *q = in; x += *q;", 2),
    ],
)
def test_places_with_one_cause_are_one_finding(rule, body, findings):
    text = f"""const sampler_t LINEAR = CLK_FILTER_LINEAR, OTHER = CLK_FILTER_LINEAR;
    int first(global int *p) {{ return *p; }}
    kernel void k(image2d_t a, image2d_t b, global const int *in, global int *out, int n) {{
    float2 p = 0; int2 i = (int2)(get_global_id(0), get_global_id(1)); int x;
    {body}
    out[i.x] = x; }}"""
    found = lint(text, select=rule)
    assert len(found) == findings
    assert {place.span.line for it in found for place in (it, *it.notes)} >= {5, 6}
    assert found[0].message.endswith("likewise in 1 more place") == (findings == 1)
