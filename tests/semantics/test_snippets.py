"""What is valid OpenCL C and what is not, line by line, with clang as the referee."""

import re
from pathlib import Path

import pytest

from scripts import compare_with_clang as compare
from tests.helpers import lint, need

KERNEL = """typedef struct { int x, y; } pair;
int twice(int n) { return 2 * n; }
kernel void k(global int *g, local int *l, constant int *c, read_only image2d_t in,
              write_only image2d_t out, int i, float f, float4 v, int4 iv, pair s) {
    int a[4] = {0};
    %s
}
"""
TESTS = Path(__file__).parent.parent
LINES = re.findall(
    r"^([a-z-]+) +(?:(\d\.\d) )?(top )?(.*)", (TESTS / "semantics/snippets.txt").read_text(), re.M
)


@pytest.mark.parametrize(("rule", "version", "top", "code"), LINES)
def test_a_line_gets_its_verdict(rule, version, top, code):
    text, options = f"{code}\n" if top else KERNEL % code, f"-cl-std=CL{version or '1.2'}"
    errors = [f.rule for f in lint(text, options, compare.FAMILIES) if f.severity == "error"]
    assert [*errors, "ok"][0] == rule
    need("clang-19")
    assert bool(compare.clang_objection("test.cl", text, options)) == (rule != "ok")


def test_verdicts_on_edited_kernels_are_clangs():
    need("clang-19")
    originals = compare.read(sorted(map(str, TESTS.glob("cases/*/good.cl"))))
    originals = [trial for trial in originals if "CL1.2" in trial.text.partition("\n")[0]]
    counts = compare.agreement(compare.edits(originals, 400, seed=1), "")
    for accepted in (True, False):
        assert counts[accepted, accepted] > 20
        assert counts[accepted, not accepted] <= counts[accepted, accepted] // 100
