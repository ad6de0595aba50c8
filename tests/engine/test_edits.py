"""An edit costs one kernel, and gives the result of a full check."""

import multiprocessing
import os
from pathlib import Path

import pytest

from clcheck.catalogue import Selection
from clcheck.engine import checker, traces, workers
from clcheck.engine.lint import lint_programs
from clcheck.project.launches import Launch
from clcheck.project.options import parse_options
from clcheck.project.program import Program, Source
from scripts.fuzz_edits import disagreements
from tests.helpers import expect

HEADER = "int last(int *p) { return p[3]; }\n"
TEXT = """\
#include "h.h"
#define AT(i) t[i]
typedef int row[4];
constant int STEP = 1;

void share(local int *t) {
    AT(get_local_id(0)) = 1;
}

kernel void racy(global int *o) {
    local int t[64];
    share(t);
    o[get_global_id(0)] = AT(0);
}

kernel void outside(global int *o) {
    row r = {0};
#define FAR 4
#pragma unroll
    for (int i = 0; i < 2; i++) r[i] = last(r);
    o[get_global_id(0)] = r[4 * STEP];
}

// The last one.
kernel void unset(global int *o) {
    int x, a[4] = {0};
    o[get_global_id(0)] = x + a[FAR] + SCALE;
}
"""
ALL = {"last", "racy", "outside", "unset"}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLCHECK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(traces, "_WORTH_STORING", 0)
    monkeypatch.setattr(checker, "_SHORT_FILE", 0)
    Path("h.h").write_text(HEADER)
    Path("k.cl").write_text(TEXT)


def lint(selection=Selection(), options="", launches=(), **way):  # noqa: B008
    program = Program("k.cl", (Source("k.cl"),), parse_options(options), launches=launches)
    return lint_programs([program], selection, **({"jobs": 1} | way))


@pytest.fixture
def analysed(monkeypatch):
    """The functions that a cached run analyses. Its result must be that of a full check."""
    check = traces._check

    def run(**choices):
        names = set()
        with monkeypatch.context() as patched:
            patched.setattr(
                traces, "_check", lambda *given: names.add(given[2].function.name) or check(*given)
            )
            result = lint(**choices)
        assert result == lint(**choices, cache=False)
        return names

    return run


def test_the_sample_has_a_fault_in_each_kernel():
    lines = {finding.span.line for finding in lint().findings if finding.severity != "note"}
    assert lines >= {21, 27}
    assert lines & {7, 13}


@pytest.mark.parametrize(
    ("old", "new", "again"),
    [
        ("#include", "// A new\n/* first */\n\n#include", set()),
        ("// The last one.", "\n\n", set()),
        ("    share(t);", "    share(t);\n    barrier(CLK_LOCAL_MEM_FENCE);", {"racy"}),
        ("racy(global int *o", "racy(global int *o, int n", {"racy"}),
        ("AT(get_local_id(0))", "AT(0)", {"racy"}),
        ("#pragma unroll\n", "", {"outside", "last"}),
        ("int x,", "int x = 0,", {"unset"}),
        ("kernel void racy", "kernel void k(global int *o) { }\nkernel void racy", {"k"}),
        (
            "kernel void racy",
            "// clcheck: assume get_local_size(0) == 1\nkernel void racy",
            {"racy"},
        ),
        ("int x,", "racy(o); int x,", {"unset", "racy"}),
        ("    share(t);", "    share(t)", {"racy"}),
        ("row[4]", "row[5]", ALL),
        ("STEP = 1", "STEP = 0", ALL),
        ("FAR 4", "FAR 3", ALL),
        ("t[i]", "t[get_local_id(0)]", ALL),
        ("4 * STEP", "__LINE__", ALL),
    ],
)
def test_an_edit_costs_what_it_can_change(analysed, old, new, again):
    assert analysed() == ALL
    Path("k.cl").write_text(TEXT.replace(old, new))
    assert analysed() == again


@pytest.mark.parametrize(
    "choices",
    [
        {"options": "-DSCALE=2"},
        {"selection": Selection(ignore=("memory",))},
        {"launches": (("*", Launch(local_size=(1, 1, 1))),)},
    ],
)
def test_other_settings_share_nothing(analysed, choices):
    analysed()
    assert analysed(**choices) == ALL


def test_an_edit_to_a_header_counts_for_all(analysed):
    analysed()
    Path("h.h").write_text(HEADER.replace("3", "4"))
    assert analysed() == ALL


def test_a_file_that_includes_itself_is_checked_whole(analysed):
    text = '#ifndef N\n#define N 3\n#include "k.cl"\n#define a b\n#undef N\n#define N 4\n#endif\n'
    text += "kernel void a(global int *o) {\n int r[4] = {0}; o[get_global_id(0)] = r[N];\n}\n"
    for edited in (text, text.replace("r[N]", "r[N + 1]")):
        Path("k.cl").write_text(edited)
        assert analysed() == {"a", "b"}


def test_a_helpers_variable_is_not_judged_by_the_functions_after_it():
    expect("""
        void put(global int *o) {
            int sum;
            o[get_global_id(0)] = sum; // expect: uninitialized-private
        }
        #pragma OPENCL FP_CONTRACT OFF
        kernel void other(global int *sum) { sum[get_global_id(0)] = 0; }
        kernel void k(global int *o) { put(o); }
    """)


def test_random_edits_agree_with_a_full_check():
    assert list(disagreements(TEXT, Path("k.cl"), "", edits=60, seed=1)) == []


def test_kernels_are_shared_among_workers(monkeypatch):
    wanted, check = lint(cache=False), traces._check

    def noted(*given):
        Path(f"{given[2].function.name}.pid").write_text(str(os.getpid()))
        return check(*given)

    monkeypatch.setattr(workers, "_WORTH_FORKING", -1)
    monkeypatch.setattr(traces, "_check", noted)
    assert lint(jobs=2) == wanted
    assert Path("racy.pid").read_text() != str(os.getpid())
    assert multiprocessing.active_children() == []
    assert lint(cache=False, jobs=1) == wanted
    assert Path("racy.pid").read_text() == str(os.getpid())
