"""Sub-groups and the split barrier, in `lint` and in `verify`."""

import pytest

from clcheck.engine.verify import verify_programs
from clcheck.project.launches import Launch
from tests.helpers import lint, program

S, L = "sub_group_barrier(CLK_LOCAL_MEM_FENCE);", "barrier(CLK_LOCAL_MEM_FENCE);"
ARRIVE = "intel_work_group_barrier_arrive(CLK_LOCAL_MEM_FENCE);"
WAIT = "intel_work_group_barrier_wait(CLK_LOCAL_MEM_FENCE);"
KERNEL = """
{attribute} kernel void k(global uint *out, global const uint *in, int n)
{{
    local uint t[128];
    const int lid = get_local_id(0), gid = get_global_id(0), group = get_group_id(0);
    const int lane = get_sub_group_local_id(), team = get_sub_group_id();
    {body}
}}
"""
OPTIONS = "-cl-std=CL2.0"
# The rule, a body that breaks it, and one that does not, in 4 sub-groups of 16.
TWINS = [
    (
        "missing-barrier",
        f"t[lid] = gid; {S} out[gid] = t[lid ^ 16];",
        f"t[lid] = gid; {S} out[gid] = t[lid ^ 8];",
    ),
    (
        "missing-barrier",
        f"for (int i = 0; i < n; i++) {{ t[lid] = i; {S} out[gid] += t[lid ^ 1]; }}",
        f"for (int i = 0; i < n; i++) {{ t[lid] = i; {S} out[gid] += t[lid ^ 1]; {S} }}",
    ),
    ("divergent-barrier", f"if (lid < 8) {S}", f"if (team < 2) {S}"),
    (
        "divergent-barrier",
        f"if (sub_group_any(lid == 3)) {L}",
        f"if (sub_group_any(lid == 3)) {S}",
    ),
    (
        "divergent-argument",
        "out[gid] = sub_group_broadcast(in[gid], lane);",
        "out[gid] = sub_group_broadcast(in[gid], team);",
    ),
    (
        "data-race",
        "uint sum = sub_group_reduce_add(in[gid]); if (lane == 0) out[group] = sum;",
        "out[4 * group + team] = sub_group_reduce_add(in[gid]);",
    ),
    (
        "data-race",
        "intel_sub_group_block_write2(out + 128 * group + 16 * team, (uint2)(lid, n));",
        "intel_sub_group_block_write2(out + 128 * group + 32 * team, (uint2)(lid, n));",
    ),
    (
        "missing-barrier",
        "t[lid] = gid; out[gid] = intel_sub_group_block_read(t);",
        "t[lid] = gid; out[gid] = intel_sub_group_block_read(t + 16 * team);",
    ),
    (
        "missing-barrier",
        f"{ARRIVE} t[lid] = gid; {WAIT} out[gid] = t[63 - lid];",
        f"t[lid] = gid; {ARRIVE} out[gid] = n; {WAIT} out[gid] += t[63 - lid];",
    ),
    (
        "missing-barrier",
        f"t[lid] = gid; {ARRIVE} out[gid] = t[63 - lid]; {WAIT}",
        f"t[lid] = gid; {ARRIVE} out[gid] = t[lid]; {WAIT}",
    ),
]


def source(body, attribute="__attribute__((intel_reqd_sub_group_size(16)))"):
    return KERNEL.format(body=body, attribute=attribute)


def launched(target="intel", **more):
    return {"launches": (("*", Launch((64,), **more)),), "targets": (target,)}


def rules(text, select="concurrency", **fields):
    return [finding.rule for finding in lint(text, OPTIONS, select, **fields)]


def verdict(text):
    return verify_programs([program(text, OPTIONS, **launched())], jobs=1).kernels[0].verdict


@pytest.mark.parametrize(("rule", "bad", "good"), TWINS)
def test_twins(rule, bad, good):
    assert rules(source(bad), **launched()) == [rule]
    assert verdict(source(bad)) == "racy"
    assert rules(source(good), **launched()) == []
    assert verdict(source(good)) == "race-free"


def test_the_size_is_the_kernels_then_the_launchs_then_the_targets():
    body = f"t[lid] = gid; {S} out[gid] = t[lid ^ 32];"
    assert rules(source(body), **launched(sub_group_size=64))
    assert not rules(source(body, ""), **launched(sub_group_size=64))
    assert rules(source(body, ""), **launched())
    assert not rules(source(body, ""), **launched("portable"))


@pytest.mark.parametrize(
    ("call", "is_unset"),
    [
        ("sub_group_broadcast(x, 0)", False),
        ("sub_group_broadcast(x, 9)", True),
        ("work_group_broadcast(x, 0)", False),
        ("intel_sub_group_shuffle(x, lane & 3)", False),
        ("sub_group_reduce_add(x)", True),
    ],
)
def test_only_the_lanes_that_are_read_need_a_value(call, is_unset):
    text = source(f"uint x; if (lane < 4) x = in[gid]; out[gid] = {call};")
    assert bool(rules(text, "uninitialized-private", **launched())) == is_unset
