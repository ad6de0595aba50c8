"""What `lint` and `verify` say of small kernels: each fault beside its nearest correct twin."""

import subprocess
import sys

import pytest

from clcheck.analysis.concurrency.verdicts import prove
from clcheck.engine.verify import verify_programs
from clcheck.project.launches import Launch
from clcheck.symbolic.job import job_for
from tests.helpers import lint, parse, program

L, G = "barrier(CLK_LOCAL_MEM_FENCE);", "barrier(CLK_GLOBAL_MEM_FENCE);"
COPY = "async_work_group_copy(t, in + group * 64, 64, 0)"
PRELUDE = """
typedef struct { int a; short b[2]; } Pair;
void meet(void) { barrier(CLK_LOCAL_MEM_FENCE); }
void put(local int *to, int value) { *to = value; }
int leave(int x) { if (x > 3) return 1; meet(); return 0; }
kernel void k(global int *out, global const int *in, int n, write_only image2d_t image)
{
    local int t[256], one;
    const int lid = get_local_id(0), gid = get_global_id(0), group = get_group_id(0);
    int x = 0;
"""
# The rule, a body that breaks it, and one that does not.
TWINS = [
    ("divergent-barrier", "if (lid < 32) meet();", "if (group < 32) meet();"),
    ("divergent-barrier", "leave(lid);", "leave(gid - lid);"),
    ("divergent-barrier", f"if (lid) goto end; {L} end:;", f"if (n) goto end; {L} end:;"),
    (
        "divergent-barrier",
        f"for (int i = 0; i < 4; i++) {{ if (i == lid) continue; {L} }}",
        f"for (int i = 0; i < 4; i++) {{ if (i == n) continue; {L} }}",
    ),
    (
        "divergent-barrier",
        f"while (x < 9) {{ {L} if (in[gid] > x++) break; }}",
        f"while (x < 9) {{ {L} if (in[group] > x++) break; }}",
    ),
    (
        "divergent-barrier",
        f"t[lid] = in[gid]; {L} if (t[lid]) {L}",
        f"t[lid] = in[gid]; {L} if (t[0]) {L}",
    ),
    (
        "divergent-barrier",
        f"switch (lid & 1) {{ case 0: {L} }}",
        f"switch (lid / 64) {{ case 0: {L} }}",
    ),
    (
        "divergent-barrier",
        f"for (int i = lid; i < 100; i += 64) {L}",
        f"for (int i = lid; i < 128; i += 64) {L}",
    ),
    (
        "divergent-collective",
        "if (lid < 5) x = work_group_reduce_add(lid);",
        "if (work_group_any(lid < n)) x = work_group_reduce_add(lid);",
    ),
    (
        "divergent-argument",
        "x = work_group_broadcast(1, lid);",
        "x = work_group_broadcast(lid, 1);",
    ),
    (
        "missing-barrier",
        "put(&t[lid], gid); out[gid] = t[lid ^ 1];",
        "put(&t[lid], gid); meet(); out[gid] = t[lid ^ 1];",
    ),
    (
        "missing-barrier",
        "t[lid] = gid; out[gid] = vload2(0, t + lid).y;",
        "t[2 * lid] = gid; out[gid] = vload2(lid, t).x;",
    ),
    (
        "missing-barrier",
        "if (lid == 0) one = 0; atomic_inc(&one);",
        f"if (lid == 0) one = 0; {L} atomic_inc(&one);",
    ),
    (
        "missing-barrier",
        "t[lid] = in[gid]; out[gid] = t[in[gid] & 63];",
        f"t[lid] = in[gid]; {L} out[gid] = t[in[gid] & 63];",
    ),
    (
        "missing-barrier",
        "local Pair *p = (local Pair *)t; p[lid].b[1] = gid; x = p[lid + 1].b[1];",
        "local Pair *p = (local Pair *)t; p[lid].b[1] = gid; x = p[lid + 1].b[0];",
    ),
    (
        "missing-barrier",
        "t[lid + 1] = gid; x = t[get_local_id(0) + 1 + (-1)];",
        "t[lid] = gid; x = t[get_local_id(0) + 1 + (-1)];",
    ),
    (
        "missing-barrier",
        "t[lid] = gid; x = ((local char *)t)[lid];",
        "t[lid] = gid; x = ((local char *)t)[4 * lid + 3];",
    ),
    (
        "divergent-barrier",
        f"if (any((int2)(lid, group) >= n)) return; {L}",
        f"if (any((int2)(gid - lid, group) >= n)) return; {L}",
    ),
    ("divergent-barrier", f"if (floor(lid / 9.0f) > 1) {L}", f"if (floor(n / 9.0f) > 1) {L}"),
    (
        "non-atomic-update",
        "x = out[0]; out[0] = x + lid;",
        "x = out[gid]; out[gid] = x + lid;",
    ),
    ("data-race", "t[0] = lid;", "t[0] = group;"),
    ("data-race", "t[(uchar)(lid * 8)] = lid;", "t[(uchar)(lid * 4)] = lid;"),
    ("data-race", "frexp((float)lid, &one);", "frexp((float)lid, &t[lid]);"),
    (
        "data-race",
        "write_imagei(image, (int2)(gid / 2, 0), gid);",
        "write_imagei(image, (int2)(gid / 2, gid % 2), gid);",
    ),
    ("non-atomic-update", "if (in[gid] == n) out[0]++;", "if (gid == n) out[0]++;"),
    (
        "non-atomic-update",
        "if (lid == 0) out[0] += group;",
        "if (lid == 0) atomic_add(out, group);",
    ),
    (
        "wrong-barrier-fence",
        f"out[gid] = lid; {L} x = out[gid ^ 1];",
        f"out[gid] = lid; {G} x = out[gid ^ 1];",
    ),
    (
        "race-between-groups",
        f"out[gid] = lid; {G} x = out[gid ^ 64];",
        f"out[gid] = lid; {G} x = out[gid ^ 32];",
    ),
    (
        "async-copy-not-awaited",
        f"event_t e = {COPY}; x = t[lid]; wait_group_events(1, &e);",
        f"event_t e = {COPY}; x = t[lid + 64]; wait_group_events(1, &e);",
    ),
]


def source(body):
    return f"{PRELUDE}    {body}\n}}\n"


def launches(sized=True):
    return (("*", Launch((64,))),) if sized else ()


def rules(body, sized=True):
    found = lint(source(body), "-cl-std=CL2.0", "concurrency", launches=launches(sized))
    return [finding.rule for finding in found if finding.rule != "not-analysed"]


def verdict(body, sized=True):
    made = program(source(body), "-cl-std=CL2.0", launches=launches(sized))
    (kernel,) = verify_programs([made]).kernels
    return kernel


def proof(body):
    """What the prover says by itself, with no finding to overrule it."""
    unit = parse(source(body), "-cl-std=CL2.0")
    return prove(job_for(unit, unit.kernels[0], Launch((64,)))).name


@pytest.mark.parametrize(
    "body",
    [
        "int a[2] = {lid, lid}; a[n & 1] = 0; t[a[0]] = gid;",
        "x = lid; int *p = n ? &x : &n; *p = 0; t[x] = gid;",
        "x = lid; int y, *p = &y; for (int i = 0; i < n; i++) { *p = 0; p = &x; } t[x] = gid;",
        "x = lid; again: t[x] = gid; if (++x < 70) goto again;",
        "x = lid; if (n) goto skip; x *= 2; skip: t[x / 2] = gid;",
        "union { int i; char c[4]; } u; u.i = lid * 256; t[u.c[0]] = gid;",
        "struct { local int *p; } s = {t + lid}; if (n) s.p = t; *s.p = gid;",
        "int2 v = (int2)(lid, 0); v = v.yx; t[v.x] = gid;",
        "int2 v = (int2)(lid); v = v >= 0; t[-v.x] = gid;",
        "x = lid; ((char *)&x)[0] = 0; t[x] = gid;",
        "t[lid << 32 >> 32 << 31 << 1 & 255] = gid;",
        "t[(uint)lid * 0x80000000u >> 31] = gid;",
        "t[lid + 0xffffffffu + 1] = gid; x = t[1];",
        "t[(lid - 1) / 2 * 2 + (lid - 1) % 2 * (lid > 0)] = gid;",
        "t[abs(lid - 9)] = gid;",
        "t[(int)(lid * 0.5f)] = gid;",
        "t[(bool)lid] = gid;",
        "t[lid] = 1; x = t[0];",
        "((local char *)t)[lid] = 1; t[0] = 1;",
        "t[atomic_inc(out + lid)] = gid;",
        "t[atomic_add(out, n) & 255] = gid;",
        f"if (!lid) one = 0; {L} out[atomic_inc(&one)] = gid;",
        f"if (!lid) one = group; {L} out[one + lid] = gid;",
        f"for (int i = 0; i < n; i++) {{ t[lid] = i; if (i % 4 == 3) {L} x += t[lid ^ 1]; {L} }}",
        f"for (int i = 0; i < 9; i++) {{ if (i == 5) t[lid] = i; if (i > 9) {L} }} x = t[0];",
        f"t[lid] = gid; for (int i = 0; i < n; i++) {L} x = t[0];",
        "t[lid] = gid; barrier(n); x = t[0];",
        "x = lid; for (int i = 0; i < n; i++) if (in[i]) x /= 2; t[x] = gid;",
        "x = lid; for (int i = 0; i < n; i++) { t[x] = gid; x = in[i] ? lid : 0; }",
        "t[({ x = lid; if (n) x = 0; x; })] = gid;",
        "x = lid; n && (x = 0); t[x] = gid;",
        f"t[lid] = gid; event_t e = {COPY}; wait_group_events(1, &e);",
        f"event_t e = {COPY}; if (n) wait_group_events(1, &e); x = t[lid];",
        f"event_t e = {COPY}, f = {COPY}; wait_group_events(1, &e); wait_group_events(1, &f);",
        "event_t e = async_work_group_copy(out + group * 63, t, 64, 0); wait_group_events(1, &e);",
        "int *p = n ? (int *)t : (int *)&x; *p = gid;",
        "vstore_half(gid, lid / 2, (local half *)t);",
    ],
)
def test_no_race_is_proved_away(body):
    assert proof(body) == "unknown"


@pytest.mark.parametrize(("rule", "bad", "good"), TWINS)
def test_a_fault_is_one_finding_and_its_twin_is_proved(rule, bad, good):
    assert rules(bad) == [rule]
    assert verdict(bad).verdict == "racy"
    assert proof(bad) == "unknown"
    assert rules(good) == []
    assert verdict(good)[4:6] == ("race-free", None)


@pytest.mark.parametrize(
    "body",
    [
        "out[gid] = 1;",
        "for (int i = gid; i < n; i += get_global_size(0)) out[i] += 1;",
        "if (gid < n) out[get_global_id(1) * n + gid] = gid;",
        "out[gid / n * n + gid % n] = gid;",
        "out[atomic_inc((global uint *)in)] = gid;",
        "for (int s = get_local_size(0) / 2; s; s /= 2) "
        f"{{ if (lid < s) t[lid] += t[lid + s]; {L} }}",
        f"for (int s = 1; s < 64; s *= 2) {{ if (lid % (2 * s) == 0) t[lid] += t[lid + s]; {L} }}",
        "for (int i = 0; i < 4; i++) out[gid * 4 + i] = i;",
    ],
)
def test_proved_for_any_launch(body):
    assert rules(body, sized=False) == []
    assert verdict(body, sized=False)[4:6] == ("race-free", None)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("out[in[gid]] = gid;", "the contents of `in`"),
        ("out[group * n + lid] = gid;", "assume n >= 64"),
        ("out[gid & (n - 1)] = gid;", "`out`"),
        ("if (gid == 0) out[0] = 1; if (gid == 7) out[n] = 2;", "assume n >= 1"),
        ("if (!in) out[0] = gid;", "`out`"),
        ("if ((int)((global uint *)in)[0] == -5 - n * n) out[in[gid]] = gid;", "`out`"),
        ("((global int *)(long)in[0])[gid] = 1;", "no known buffer"),
        ('asm("nop");', "inline assembly"),
        ("uint m = 1; while (m <<= 1) x++; if (x == 31) out[in[gid]] = gid;", "`out`"),
        ("while (1) out[in[gid]] = gid;", "`out`"),
        ("out[atomic_inc((global uint *)in)] = gid; atomic_dec((global uint *)in);", "`out`"),
    ],
)
def test_what_only_some_inputs_break_is_no_finding_and_no_proof(body, reason):
    assert rules(body) == []
    kernel = verdict(body)
    assert kernel.verdict == "unknown"
    assert reason in kernel.reason


def test_a_race_names_the_work_items_the_element_and_the_place_for_a_barrier():
    text = source("t[lid] = gid;\nx = 1;\nout[gid] = t[63 - lid];")
    (finding,) = lint(text, select="concurrency", launches=launches())
    assert finding.message.startswith("work-item 0 reads `t[63]`, which work-item 63 writes")
    assert {note.span.line - finding.span.line: note.message for note in finding.notes} == {
        0: "the barrier belongs before this",
        -2: "work-item 63 writes it here",
    }


def test_a_copy_may_fill_one_half_while_the_other_is_read():
    body = f"""event_t e = {COPY};
    for (int i = 0; i < n; i++) {{
        wait_group_events(1, &e); {L}
        e = async_work_group_copy(t + (i + 1) % 2 * 64, in + 64 * i, 64, 0);
        x += t[i % 2 * 64 + lid];
    }}
    wait_group_events(1, &e);"""
    assert rules(body) == []
    assert rules(body.replace("(i + 1) % 2", "i % 2")) == ["async-copy-not-awaited"]


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("global int *p = 0; p[gid] = 1;", "null-pointer-access"),
        ("async_work_group_copy((local int *)0, in, 64, 0);", "null-pointer-access"),
        ("global int *q = 0; int *p = 0; p[gid] = 1;", "null-dereference"),
    ],
)
def test_a_null_pointer_is_one_finding(body, rule):
    assert [finding.rule for finding in lint(source(body), "-cl-std=CL2.0", "memory")] == [rule]


def test_long_chains_are_analysed_to_their_end():
    arms = "".join(f"if (gid == {i}) out[{i}] = gid; else " for i in range(48))
    assert verdict(arms + "x = 1;")[4:6] == ("race-free", None)
    assert rules(arms + "out[999] = gid;", sized=False) == []  # small launches never get there
    assert rules(arms.replace("out[40]", "out[39]") + ";") == ["data-race"]
    terms = " || ".join(f"lid == {i}" for i in range(64))
    assert rules(f"if ({terms}) {L}") == []
    assert rules(f"if ({terms.replace('== 40', '== 41')}) {L}") == ["divergent-barrier"]


def test_an_assumption_rules_out_a_fault_and_is_printed():
    body = f"if (gid >= n) return; {L}"
    assert rules(body) == ["divergent-barrier"]
    assumed = f"// clcheck: assume n % 64 == 0\n{body}"
    assert rules(assumed) == []
    assert verdict(assumed).verdict == "race-free"
    assert "`n % 64 == 0`" in verdict(assumed).assumptions
    assert rules(assumed.replace("64", "32")) == ["divergent-barrier"]


def test_contradictory_assumptions_prove_nothing():
    kernel = verdict("// clcheck: assume n > 5\n// clcheck: assume n < 3\nout[in[gid]] = gid;")
    assert kernel.verdict == "unknown"
    assert "contradict" in kernel.reason


def test_an_assumption_that_is_switched_off_does_not_count():
    body = f"#if 0\n// clcheck: assume n % 64 == 0\nx = 1;\n#endif\nif (gid >= n) return; {L}"
    assert rules("\n" + body) == ["divergent-barrier"]


@pytest.mark.parametrize("text", ["n = 4", "m > 1", "n >", "", "leave(n)"])
def test_an_assumption_that_cannot_be_read_is_reported(text):
    assert rules(f"// clcheck: assume {text}\n") == ["invalid-assumption"]


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("if (!gid) *out = 1; while (!*(volatile global int *)out) { }", ["spin-lock"]),
        (f"if (!lid) one = n; {L} while (x < *(volatile local int *)&one) x++;", []),
        ("do x = *out; while (atomic_cmpxchg(out, x, x * 3) != x);", []),
    ],
)
def test_a_wait_is_told_from_a_retry_and_from_a_count(body, found):
    assert rules(body) == found


@pytest.mark.parametrize(
    "body",
    [
        "for (int i = 0; i < 8; i++) t[i] = in[gid + i]; out[gid] = t[n];",  # built for CPUs
        "t[get_local_id(1)] = in[gid]; meet(); x = t[0];",  # launched as one column
        "int y = get_global_id(1); x = y * 999 + 2 * gid + (n >> y & 1); out[x] = out[x + 999];",
    ],
)
def test_a_launch_or_an_argument_that_the_kernel_implies_is_respected(body):
    assert rules(body, sized=False) == []


@pytest.mark.parametrize(
    "body",
    [
        "i /= 2; out[i] = j;",
        "out[i] = out[i + 1];",
        "out[i] = get_global_id(1);",
        "(&out[i])[1] = out[i];",
        "n = 0; out[get_global_id(1) * n + i] = get_global_id(1);",
        "out[(uchar)i / 2] = j;",
    ],
)
def test_the_short_cut_for_plain_kernels_hides_no_race(body):
    text = f"kernel void k(global int *out, int n) {{ int i = get_global_id(0), j = i; {body} }}"
    assert lint(text, select="concurrency")


def test_an_array_in_a_struct_is_taken_to_be_long_enough():
    text = """typedef struct { int key, sums[4]; } State;
    kernel void k(global State *s, int n) {
        for (int i = 0; i < n; i += 4) s[get_global_id(0)].sums[i] = s[get_global_id(0)].key;
    }"""
    assert lint(text, select="concurrency") == []
    assert lint(text.replace("i < n", "i < 8"), select="concurrency")


def test_lint_never_loads_the_solver(tmp_path):
    (tmp_path / "tile.cl").write_text(source(f"t[lid] = gid; {L} out[gid] = t[63 - lid];"))
    command = [sys.executable, "-X", "importtime", "-m", "clcheck", "lint", "--no-cache", "tile.cl"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "symbolic.execution" in run.stderr
    assert "z3" not in run.stderr


def test_assembly_may_fill_a_local_array_that_it_is_given():
    def found(operand):
        body = f'asm("st" : : "l"({operand})); {L} out[gid] = t[lid];'
        return [it.rule for it in lint(source(body), select=("memory", "concurrency"))]

    assert found("gid") == ["uninitialized-local"]
    assert found("t + lid") == []


def test_a_product_of_many_strides_is_no_internal_error():
    names = "abcdefgh"
    head = f"kernel void k(global int *out, {', '.join(f'ulong {name}' for name in names)})"
    index = f"i * {' * '.join(names)} + get_global_id(0) / a + get_local_id(0) % b"
    body = f"for (int i = 0; i < out[0]; i++) out[{index}] = get_global_id(0);"
    found = lint(f"{head} {{ {body} }}", select=("concurrency",))
    assert "internal-error" not in [it.rule for it in found]


@pytest.mark.parametrize("index", ["in[gid] & 255", "(uchar)in[gid]", "(int)(in[gid] * 0.25f)"])
def test_a_histogram_in_a_buffer(index):
    assert rules(f"out[{index}] += 1;") == ["non-atomic-update"]
    assert rules(f"atomic_inc(&out[{index}]);") == []


def test_a_table_of_whole_indices_may_have_each_once():
    assert rules("out[in[gid]] += 1;") == []


@pytest.mark.parametrize("test", ["in[gid] == n", "rotate(in[gid], 7) * in[gid] == 0x12345678"])
def test_a_counter_is_reset_by_the_kernel_that_counts(test):
    count = f"if ({test}) atomic_inc(out);"
    assert rules(f"if (gid == 0) *out = 0; {count}") == ["race-between-groups"]
    assert rules(f"if (gid == 0) out[1] = 0; {count}") == []


def test_a_message_gives_no_index_that_only_a_guess_made_large():
    (finding,) = lint(source("out[n] = gid;"), select="concurrency")
    assert "an element of `out`" in finding.message
    assert finding.picture is None
