"""What `lint` makes of the launches and the macros that nobody has told it about."""

import pytest

from clcheck.project.launches import HostUse, HostValue, Launch
from tests.helpers import lint

L = "barrier(CLK_LOCAL_MEM_FENCE);"
KERNEL = """
float pair(local const float *t, int i) {{ return t[i] + t[i + 1]; }}
kernel void k(global float *out, global const float *in, global const uint *keys, int n)
{{
    const int lid = get_local_id(0), gid = get_global_id(0);
    {}
}}
"""
ROWS = "const int y = get_local_id(1), row = get_global_id(1);"
# The rule, a body that breaks it, and one that is right in a launch that its text allows.
TWINS = {
    "a tile's side is the group's": (
        "missing-barrier",
        "local T t[TILE]; t[lid] = in[gid]; out[gid] = t[TILE - 1 - lid];",
        f"local T t[TILE]; t[lid] = in[gid]; {L} out[gid] = t[TILE - 1 - lid];",
    ),
    "an array of the host's type": (
        "missing-barrier",
        "local T t[64]; t[lid] = in[gid]; out[gid] = t[63 - lid];",
        f"local T t[64]; t[lid] = in[gid]; {L} out[gid] = t[63 - lid];",
    ),
    "two parts of one array": (
        "missing-barrier",
        "local T t[A + B]; t[lid] = in[gid]; t[A + lid] = 0; out[gid] = t[lid ^ 1];",
        "local T t[A + B]; t[lid] = in[gid]; t[A + lid] = 0; out[gid] = t[lid];",
    ),
    "a radius": (
        "missing-barrier",
        "local T t[N + 2 * R]; t[lid + R] = in[gid];"
        "for (int k = -R; k <= R; k++) out[gid] += t[lid + R + k];",
        f"local T t[N + 2 * R]; t[lid + R] = in[gid]; {L}"
        "for (int k = -R; k <= R; k++) out[gid] += t[lid + R + k];",
    ),
    "a macro that bounds a loop suits the group": (
        "divergent-barrier",
        f"for (int i = lid; i < n; i += get_local_size(0)) {L}",
        f"for (int i = lid; i < TILE; i += get_local_size(0)) {L}",
    ),
    "a second dimension that nothing tests": (
        "data-race",
        f"{ROWS} local float t[64]; t[lid] = in[row * n + lid]; {L}"
        "if (!y) out[row * n + gid] = t[0];",
        f"{ROWS} local float t[64]; t[lid] = in[row * n + lid] + y; {L} out[row * n + gid] = t[0];",
    ),
    "a third group": (
        "race-between-groups",
        "out[(get_group_id(0) > 1 ? 4096 : 0) + lid] = gid;",
        "out[(get_group_id(0) ? 4096 : 0) + lid] = gid;",
    ),
    "groups that are numbered by division": (
        "race-between-groups",
        "if (!lid) out[get_group_id(0) / 32] = gid;",
        "if (!lid) out[gid / 32] = gid;",
    ),
    "one group across": (
        "race-between-groups",
        "if (!lid) out[get_global_id(1)] = in[get_group_id(0)];",
        "if (!lid) out[get_global_id(1)] = get_group_id(0);",
    ),
    "the same value by another way": (
        "missing-barrier",
        f"local float t[65], m[64]; t[lid] = in[gid]; {L} m[lid] = pair(t, lid);"
        "if (!lid) m[5] = pair(t, 6);",
        f"local float t[65], m[64]; t[lid] = in[gid]; {L} m[lid] = pair(t, lid);"
        "if (!lid) m[5] = pair(t, 5);",
    ),
    "no barrier mends a race between groups": (
        "race-between-groups",
        "if (!gid) out[0] = 0; atomic_inc((global int *)out);",
        "atomic_inc((global int *)out);",
    ),
    "only one work-item writes": (
        "race-between-groups",
        "if (gid >= n) return; float x = out[n]; if (!gid) out[n] = x + 1;",
        "if (!gid) out[n] += 1;",
    ),
    "a histogram that is being zeroed": (
        "missing-barrier",
        "local int h[256]; h[lid] = 0; atomic_inc(h + (int)in[gid] + n / 2);",
        f"local int h[256]; h[lid] = 0; {L} atomic_inc(h + (int)in[gid] + n / 2);",
    ),
    "counting by data": (
        "non-atomic-update",
        f"local int h[256]; h[lid] = 0; {L} h[keys[gid]]++; {L} out[gid] = h[lid];",
        f"local int h[256]; h[lid] = 0; {L} h[keys[gid]] += gid; {L} out[gid] = h[lid];",
    ),
    "a bin worked out from data": (
        "non-atomic-update",
        f"local float h[64]; h[lid] = 0; {L} h[(int)(in[gid] * 63)] += in[gid];",
        f"local float h[64]; h[lid] = 0; {L} if (!lid) h[(int)(in[gid] * 63)] += in[gid];",
    ),
    "a tile under a mask": (
        "missing-barrier",
        "local float t[64]; float on[2]; for (int q = 0; q < 2; q++) on[q] = in[2 * gid + q];"
        "t[lid] = gid; for (int q = 0; q < 2; q++) if (on[q] != 0) out[gid] += t[q];",
        "local float t[64]; float on[2]; for (int q = 0; q < 2; q++) on[q] = in[2 * gid + q];"
        f"t[lid] = gid; {L} for (int q = 0; q < 2; q++) if (on[q] != 0) out[gid] += t[q];",
    ),
    "a flag that is rewritten while it is tested": (
        "missing-barrier",
        f"local int go; if (!lid) go = n; {L} while (go > 0) {{ if (!lid) go = keys[n--]; {L} }}",
        f"local int go; if (!lid) go = n; {L}"
        f"while (go > 0) {{ {L} if (!lid) go = keys[n--]; {L} }}",
    ),
    "a reversal in place": (
        "race-between-groups",
        "float x = out[gid]; out[gid] = out[n - 1 - gid]; out[n - 1 - gid] = x;",
        "if (gid >= n / 2) return;"
        "float x = out[gid]; out[gid] = out[n - 1 - gid]; out[n - 1 - gid] = x;",
    ),
}


def races(body, **fields):
    found = lint(KERNEL.format(body), select="concurrency", **fields)
    return [finding for finding in found if finding.family == "concurrency"]


@pytest.mark.parametrize("name", TWINS)
def test_twins(name):
    rule, bad, good = TWINS[name]
    assert [finding.rule for finding in races(bad)] == [rule]
    assert [finding.message for finding in races(good)] == []


def test_a_message_states_each_guess():
    (found,) = races("local T t[TILE]; t[lid] = in[gid]; out[gid] = t[TILE - 1 - lid];")
    assert found.message.endswith("(with a local size of 8, `TILE` = 8)")
    (found,) = races("out[lid] = gid;")
    assert found.message.endswith("(with a local size of 8, 4 groups)")


def test_a_length_that_overruns_a_member_is_no_race():
    text = """
    typedef struct { uchar v[32]; } Key;
    kernel void k(global Key *out, global const uint *length)
    {
        const int gid = get_global_id(0);
        for (int round = 0, j = 0; j < *length; round++)
            for (int i = 0; i < 20 && j < *length; i++)
                out[%s].v[j++] = gid;
    }"""
    assert not lint(text % "gid", select="concurrency")
    assert lint(text % "gid / 2", select="concurrency")


@pytest.mark.parametrize("size", ["32", "SIZE"])
def test_nor_is_it_one_with_a_read_of_the_next_struct(size):
    text = """
    typedef struct { uchar v[%s]; } Key;
    kernel void k(global Key *out, global const uint *length, global int *first)
    {
        const int gid = get_global_id(0);
        for (int round = 0, j = 0; j < *length; round++)
            for (int i = 0; i < 20 && j < *length; i++)
                out[gid].v[j++] = gid;
        first[gid] = out[%s].v[0];
    }"""
    for element, is_racy in ("gid", False), ("gid + 1", True):
        found = lint(text % (size, element), select="concurrency")
        assert any(item.family == "concurrency" for item in found) == is_racy


def test_a_reduction_in_place_is_for_one_group():
    text = """
    kernel void k(global int *v, global int *sum)
    {
        const int lid = get_local_id(0), gid = get_global_id(0);
        for (int half_ = get_local_size(0) / 2; half_ > 0; half_ >>= 1) {
            if (lid < half_) v[gid] = v[lid] + v[lid + half_];
            barrier(CLK_GLOBAL_MEM_FENCE);
        }
        if (lid == 0) sum[%s] = v[gid];
    }"""
    assert not lint(text % "0", select="concurrency")
    assert lint(text % "get_group_id(0)", select="concurrency")


def test_a_copy_whose_length_is_an_argument_may_fit_its_row():
    body = """local float t[64];
    event_t e = async_work_group_copy(out + 64 * get_group_id(0), t, %s, 0);
    wait_group_events(1, &e);"""
    assert not races(body % "n")
    assert races(body % "65")


def test_a_fault_in_a_shared_helper_is_one_finding_whatever_the_example(project):
    helper = f"void wait(int n) {{ if (get_local_id(0) < n) {L} }}"
    caller = '#include "wait.h"\nkernel void k(int %s) { wait(%s); }'
    project.write({"wait.h": helper, "a.cl": caller % ("a", "a"), "b.cl": caller % ("b", "b")})
    assert project.found() == ["wait.h:1 divergent-barrier"]


def test_a_search_that_runs_out_of_effort_says_so(monkeypatch):
    body = "local float t[64]; t[lid] = gid; out[gid] = t[63 - lid];"
    for most in range(0, 400, 10):
        monkeypatch.setattr("clcheck.analysis.concurrency.races.MOST_EFFORT", most)
        assert {it.rule for it in lint(KERNEL.format(body))} & {"missing-barrier", "not-analysed"}


def test_a_value_from_the_last_iteration_of_a_loop_is_evaluated_there():
    body = f"""local float t[64]; local int count;
    do {{ UPDATE(n); {L} if (lid == 0) count += keys[0]; {L} }} while (count < 3);
    event_t e = async_work_group_copy(out, t, n, 0);
    wait_group_events(1, &e);"""
    assert "undefined-macro" in {it.rule for it in lint(KERNEL.format(body))}  # and no failure


def test_a_dimension_whose_id_is_only_tested_may_have_one_work_item():
    text = """kernel void k(global T *out, global const T *in, int n) {
        int x = get_global_id(0), y = get_global_id(1);
        if (x < n) out[y] %s;
    }"""
    stores = {"= LOOK_UP(y)": False, "= in[x]": True, "= x": True, "+= in[y]": True}
    for store, is_racy in stores.items():
        found = lint(text % store, select="concurrency")
        assert any(it.family == "concurrency" for it in found) == is_racy, store


def test_a_scan_in_place_by_local_id_is_for_one_group():
    body = f"local float t[64]; t[lid] = out[lid] + %s; {L} out[lid] = t[63 - lid];"
    assert not races(body % "1" + "if (gid == 0) out[64] = t[0];")
    assert races(body % "in[gid]")


def test_the_lanes_may_lie_in_the_dimension_of_which_only_the_group_is_asked():
    text = """kernel void k(global int *out, int n) {
        int x = get_global_id(0), at = %s * 16 + get_sub_group_local_id();
        if (x < n) out[at * 4096 + x] = sub_group_reduce_add(at);
    }"""
    for row, wanted in ("get_group_id(1)", []), ("get_global_id(1)", ["divergent-collective"]):
        found = lint(text % row, "-cl-std=CL2.0", select="divergent-collective")
        assert [it.rule for it in found] == wanted


def test_an_undefined_macro_that_is_named_like_an_id_is_no_constant():
    body = "if (%s == 0) out[0] += in[lid];"
    for name, is_racy in ("LOCAL_ID", False), ("GET_GLOBAL_IDX", False), ("MODE", True):
        assert bool(races(body % name)) == is_racy


def test_a_race_has_a_picture():
    (found,) = races("local float t[64]; t[lid] = gid; out[gid] = t[63 - lid];")
    assert found.picture[:2] == ("t", 64)
    assert [touch[1:] for touch in found.picture.touches] == [(63, True), (63, False)]


def test_a_divergent_barrier_hides_only_the_race_that_it_was_to_prevent():
    exchange = "local float t[64]; t[lid] = gid; {} out[gid] = t[63 - lid];"
    found = races(f"if (lid < 3) {L} " + exchange.format(""))
    assert {finding.rule for finding in found} == {"divergent-barrier", "missing-barrier"}
    assert [it.rule for it in races(exchange.format(f"if (lid < 3) {L}"))] == ["divergent-barrier"]


def test_many_steps_with_one_cause_are_one_finding_and_hide_no_other():
    steps = "".join(f"t[(lid + {n}) % 64] = x; x += t[(lid + {n + 1}) % 64];\n" for n in range(300))
    body = f"local float t[64]; float x = gid; {steps} {L} t[lid] = x; out[gid] = t[lid ^ 1];"
    assert [finding.span.line for finding in races(body)] == [6, 306]


def host(*launches, **fields):
    made = tuple(Launch(local, global_size=total, kernel="k") for total, local in launches)
    return HostUse(made, **{"all_launches_seen": True, **fields})


def test_a_known_launch_rules_a_race_out():
    body = TWINS["a second dimension that nothing tests"][1]
    width, height = HostValue("w"), HostValue("h")
    assert not races(body, host=host(((width, height), (64, 1)), ((width, height), (32, 1))))
    assert not races(body, host=host(((width,), None), all_launches_seen=False))
    assert races(body, host=host(((width, height), (64, 1)), ((width, height), (8, 8))))


def test_a_known_launch_breaks_what_the_text_allows():
    body = TWINS["a second dimension that nothing tests"][2]
    assert races(body, host=host(((HostValue("w"), HostValue("h")), (8, 8))))
    assert races(TWINS["a third group"][2], host=host(((192,), (64,))))


def test_one_group_is_trusted_from_the_text_but_not_from_one_recorded_input():
    assert not races("out[lid] = gid;", host=host(((64,), (64,))))
    assert races("out[lid] = gid;", host=host(((64,), (64,)), recorded=True))


def test_arguments_that_pick_an_axis_are_not_large():
    text = """kernel void k(global int *out, int a, int b) {
        int at[2] = {get_global_id(0), get_global_id(1)};
        int size[2] = {get_global_size(0), get_global_size(1)};
        out[INDEX] = at[0] + at[1];
    }"""
    assert lint(text.replace("INDEX", "at[b] * size[a] + at[a]"), select="concurrency") == []
    assert lint(text.replace("INDEX", "at[a]"), select="concurrency") != []


def test_an_id_is_not_lost_in_a_float_that_only_a_guess_made_huge():
    text = """kernel void k(global float *out, global const float *in, int rows, int cols,
                            int n, int m, float by, float up) {
        int z = get_global_id(0), y = get_global_id(1), x = get_global_id(2);
        y = y + by * n; x = x + by * n; z = z + up * m;
        out[z * rows * cols + y * cols + x] = in[get_global_id(0)];
    }"""
    assert lint(text, select="concurrency") == []
