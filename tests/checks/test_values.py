"""The memory, numeric and image rules in many shapes. The programs are model-labelled.

In `values/`, a line `=== title | options` opens a program. What follows a line `---`, or all of it
if it has no kernel, is the body of KERNEL.
"""

import re
from pathlib import Path

import pytest

from tests.helpers import expect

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
