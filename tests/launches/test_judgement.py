"""Verdicts and findings for launches with known and with symbolic sizes."""

import struct
import subprocess
import sys

import pytest

from clcheck.analysis.launches import judgement, series
from clcheck.catalogue import Selection
from clcheck.engine.lint import lint_programs
from clcheck.engine.session import Session
from clcheck.findings import Span
from clcheck.project.host_numbers import calculate, round_up
from clcheck.project.launches import (
    Argument,
    Buffer,
    HostUse,
    HostValue,
    Image,
    Launch,
    LocalMemory,
    NullPointer,
    Sampler,
    Scalar,
)
from scripts.fuzz_launches import trial
from tests.helpers import need, program

HOST = Span("host.c", 7, 1, 7, 9)
N, M = HostValue("n"), HostValue("m")


def floats(count, name=None, **more):
    return Buffer(name, calculate("*", count, 4), **more)


def launch(total, local, *values, offset=()):
    """Sizes of one dimension and integer arguments may be plain numbers."""
    total, local = (it if type(it) is tuple or it is None else (it,) for it in (total, local))
    arguments = []
    for position, value in enumerate(values):
        if type(value) is int:
            value = Scalar(4, data=struct.pack("<i", value))
        elif type(value) is HostValue:
            value = Scalar(4, value=value)
        elif type(value) in (Buffer, Image) and value.identity is None:
            value = value._replace(identity=str(position))
        arguments.append(Argument(position, value))
    return Launch(local, None, total, offset, local is None, None, "k", tuple(arguments), span=HOST)


def check(source, *launches, recorded=True, select=("launch",)):
    host = HostUse(launches, recorded=recorded)
    return lint_programs([program(source, host=host)], Selection(select))


def outcome(source, *launches, **more):
    """The rules that fire; or else the verdict, with its reason."""
    result = check(source, *launches, **more)
    said = [f"{it.verdict} {it.reason or ''}".strip() for it in result.launches]
    return " ".join(it.rule for it in result.findings) or "; ".join(dict.fromkeys(said))


def kernel(body, parameters="global float *x, int n"):
    return f"kernel void k({parameters}) {{\n int i = get_global_id(0);\n {body}\n}}"


TWO = "global const float *x, global float *y, int n"
GATHER = "global const int *at, global float *x, int n"
REDUCE = kernel(
    """int l = get_local_id(0); s[l] = x[i];
    for (int d = get_local_size(0) / 2; d; d /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < d) s[l] += s[l + d];
    }
    if (!l) y[get_group_id(0)] = s[0];""",
    "global const float *x, global float *y, local float *s",
)
ROWS = kernel("if (i < 30) x[get_global_id(1) * n + i] = i;")
STRUCT = "typedef struct { char tag; int2 size; int from[2]; } P;\n" + kernel(
    "if (i < p.size.y) x[i + p.from[1]] = 0;", "global float *x, P p"
)
PIXELS = kernel(
    "x[i] = read_imagef(a, s, (int2)(i + 1, 0)).x;", "global float *x, image2d_t a, sampler_t s"
)
PAINT = kernel("write_imagef(a, (int2)(i, 1), (float4)(0));", "write_only image2d_t a")
ARGMIN = kernel("int b = 0; for (int c = 1; c < n; c++) if (x[c] < x[b]) b = c; y[i] = x[b];", TWO)
OUTSIDE, RACE = "launch-out-of-bounds", "launch-race"


def by_value(*numbers):
    return Scalar(24, data=struct.pack("<8x4i", *numbers))


def image(*size):
    return Image(None, "image2d_t", size)


@pytest.mark.parametrize(
    ("source", "made", "expected"),
    [
        (kernel("if (i < n) x[i] = 0;"), launch(1024, 64, floats(1000), 1000), "safe"),
        (
            kernel("if (i <= n) x[i] = get_local_id(0);"),
            launch(1024, 64, floats(1000), 1000),
            OUTSIDE,
        ),
        (kernel("x[i] = 0;"), launch(64, None, floats(64), 0, offset=(1,)), OUTSIDE),
        (kernel("x[i - 8] = 0;"), launch(64, None, floats(64), 0, offset=(8,)), "safe"),
        (kernel("x[i - n] = 0;"), launch(64, None, floats(64), 1), OUTSIDE),
        (kernel("if (n) x[i] = 0;"), launch(64, None, NullPointer(), 1), OUTSIDE),
        (kernel("if (x) x[i] = 0;"), launch(64, None, NullPointer(), 1), "safe"),
        (
            kernel("for (; i < n; i += get_global_size(0)) x[i] = 0;"),
            launch(4096, 64, floats(99_998), 99_999),
            OUTSIDE,
        ),
        (STRUCT, launch(64, 8, floats(64), by_value(99, 60, 99, 4)), "safe"),
        (STRUCT, launch(64, 8, floats(64), by_value(0, 60, 0, 5)), OUTSIDE),
        (PIXELS, launch(8, None, floats(8), image(8, 1), Sampler(0x12)), "safe"),
        (PIXELS, launch(8, None, floats(8), image(8, 1), Sampler(0x10)), OUTSIDE),
        (PAINT, launch(8, None, image(8, 2)), "safe"),
        (PAINT, launch(8, None, image(8, 1)), OUTSIDE),
        (REDUCE, launch(128, 64, floats(128), floats(2), LocalMemory(256)), "safe"),
        (REDUCE, launch(128, 64, floats(128), floats(2), LocalMemory(64)), OUTSIDE),
        (REDUCE, launch(96, 48, floats(96), floats(2), LocalMemory(192)), "broken-contract"),
        (REDUCE, launch(128, None, floats(128), floats(2), LocalMemory(512)), OUTSIDE),
        (
            kernel("y[i] = x[(int)(i * 0.5f)];", TWO),
            launch(64, 8, floats(32), floats(64), 0),
            "safe",
        ),
        (ARGMIN, launch(8, 8, floats(40), floats(8), 40), "safe"),
        # Races
        (ROWS, launch((32, 900), (8, 4), floats(27_000), 30), "safe"),
        (ROWS, launch((32, 900), (8, 4), floats(27_000), 29), RACE),
        (kernel("x[i] += 1;"), launch((64, 2), None, floats(64), 0), RACE),
        (kernel("y[i] = x[i];", TWO), launch(64, 8, floats(64, "a"), floats(64, "a"), 0), "safe"),
        (
            kernel("y[i] = x[i];", TWO),
            launch(64, 8, floats(64, "a"), floats(64, "a", origin=256), 0),
            "safe",
        ),
        (
            kernel("y[i] = x[i];", TWO),
            launch(9000, 8, floats(9000, "a"), floats(9000, "a", origin=8192), 0),
            RACE,
        ),
        # Flags, contents and coverage
        (kernel("if (n) x[i] = 0;"), launch(8, 8, floats(8, access="read-only"), 0), "safe"),
        (
            kernel("if (n) x[i] = 0;"),
            launch(8, 8, floats(8, access="read-only"), 1),
            "buffer-access-flags",
        ),
        (
            kernel("x[i] += 1;"),
            launch(8, 8, floats(8, access="write-only"), 1),
            "buffer-access-flags",
        ),
        (kernel("x[i] += 1;"), launch(8, 8, floats(8, initialized=28), 0), "unwritten-buffer"),
        (kernel("x[i] = 0; x[i] += 1;"), launch(8, 8, floats(8, initialized=0), 0), "safe"),
        (kernel("if (i < n) x[i] = 0;"), launch(64, 8, floats(70), 70), "uncovered-elements"),
        (kernel("if (i < n) x[i] = 0;"), launch(64, 8, floats(64), 70), "safe"),
        (kernel("if (i < n) x[i] = 0;"), launch(8, 8, floats(70), 70, offset=(8,)), "safe"),
        (
            "// clcheck: assume n == 4\n" + kernel("x[i] = n;"),
            launch(8, 8, floats(8), 5),
            "broken-contract",
        ),
    ],
)
def test_a_launch_with_known_numbers(source, made, expected):
    assert outcome(source, made) == expected


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("atomic_inc((global int *)x + at[i]);", "the contents of `at`"),
        ("int j = at[i]; if (j >= 0 && j + 1 < n) x[i] = x[j];", "the contents of `at`"),
        ("for (int j = 0; at[j]; j++) x[i] = 0;", "the contents of `at`"),
        ("if (at[i]) x[i] = at[i - 1];", "outside `at`"),
        ("int j = at[i]; if (j >= 0 && j < n) x[j] = i;", "the same element of `x`"),
        ("x[i] = at[i % (n - 64)];", "divisor may be zero"),
        ("for (int k = 0; k < 4; k++) if (k * n * 262144 * n < 64) x[i] = at[k * 64];", ""),
        ("for (int k = 0; k < 4; k++) if (k * 0x7fffff * n * 2 < 64) x[i] = at[k * 64];", ""),
        ("for (uint j = 5, k = 0; k < 4; j += (uint)at[k++]) if (j < 9) x[i] += at[j - 5];", ""),
        ("x[i] = at[get_sub_group_local_id()];", "sub-group"),
    ],
)
def test_what_may_go_wrong_is_never_safe(body, reason):
    source = kernel(body, GATHER)
    [judged] = check(source, launch(64, 8, floats(64), floats(64), 64)).launches
    assert judged.verdict != "safe"
    assert reason in judged.reason


def test_two_calls_that_store_the_same_result_are_no_race():
    source = kernel("if (i < 8) y[i] = erf(x[i]); if (i >= 8) y[i - 8] = erf(x[i - 8]);", TWO)
    assert not check(source, launch(16, 8, floats(8), floats(8), 0)).findings


def test_an_assumption_on_data_proves_nothing():
    source = "// clcheck: assume n < 8\n" + kernel("x[i] = at[n];", GATHER)
    assert "`n`" in outcome(source, launch(8, 8, floats(8), floats(8), Scalar(4)))


def test_uneven_groups_are_not_called_safe():
    made = launch(100, 64, floats(128), floats(2), LocalMemory(256))
    result = check(REDUCE, made, select=("launch-race",))
    assert result.launches[0].reason == "its work-groups are not all of one size"


@pytest.mark.parametrize(
    ("body", "made", "expected"),
    [
        ("x[i] = 0;", launch(round_up(N, 64), 64, floats(N), N), OUTSIDE),
        ("if (i < n) x[i] = 0;", launch(N, None, Buffer(size=N), N), OUTSIDE),
        ("if (i < n) x[i] = 0;", launch(round_up(N, 64), 64, floats(N), N), "unknown"),
        ("x[i] = 0;", launch(N, 64, floats(N), N), "unknown"),
        ("x[i] = 0;", launch(round_up(N, 64), 64, floats(M), N), "unknown"),
        ("x[i] = 0;", launch(N, None, floats(64), N), "unknown"),
        ("x[i * n] = 0;", launch(N, None, floats(calculate("*", N, 2)), M), "unknown"),
        ("x[i] = 0;", launch(N, None, floats(M), M), "unknown"),
    ],
)
def test_sizes_that_only_the_running_host_knows(body, made, expected):
    assert outcome(kernel(body), made, recorded=False).split()[0] == expected


def test_a_finding_has_both_lines_the_numbers_and_a_picture():
    launches = [launch(128, 32, floats(n), n) for n in (120, 121)]
    [finding] = check(kernel("x[i] = 0;"), *launches).findings
    assert "work-item 127 writes element 127 of `x`, which has 120 elements" in finding.message
    assert (finding.span, finding.notes[0].span.line) == (HOST, 3)
    assert finding.picture[:3] == ("x", 120, (("work-item 127", 127, True),))


def test_a_fault_of_the_kernel_itself_is_reported_once():
    source = kernel("local int s[8]; s[get_local_id(0)] = i; x[i] = s[0];")
    result = check(source, launch(8, 8, floats(8), 0), select=("launch", "concurrency"))
    [finding] = result.findings
    assert (finding.family, finding.notes[-1].span) == ("concurrency", HOST)
    assert result.launches[0].verdict == "faulty"


def test_launches_that_are_alike_share_one_run(monkeypatch):
    runs, execute = [], judgement.execute
    for module in (judgement, series):
        monkeypatch.setattr(module, "execute", lambda *a, **k: runs.append(1) or execute(*a, **k))
    source = kernel("if (i < n) x[first + i] = 0;", "global float *x, int n, int first")
    sizes = [(n, n % 5, n + n % 5 - (n == 77)) for n in range(60, 160)]
    launches = [launch(round_up(n, 8), 8, floats(size), n, first) for n, first, size in sizes]
    verdicts = [it.verdict for it in check(source, *launches).launches]
    assert verdicts == ["faulty" if n == 77 else "safe" for n, _, _ in sizes]
    assert len(runs) == 2


def test_a_guard_that_is_off_by_one_asks_for_no_more_work_items():
    source, both = kernel("if (i <= n) x[i] = 0;"), ("launch", "memory")
    assert outcome(source, launch(64, 8, floats(128), 64), select=both) == "guard-off-by-one"


def test_a_reduction_in_lock_step_is_one_fault_in_a_group_of_any_size():
    steps = "".join(f"\nif ((i & 63) < {d}) s[l] += s[l + {d}];" for d in (32, 16, 8, 4, 2, 1))
    body = f"int l = get_local_id(0); s[l] = x[i]; {steps}\nif (!l) x[i] = s[0];"
    source, both = kernel(body, "global float *x, local float *s"), ("launch", "concurrency")
    result = check(
        source, launch(64, 64, floats(64), LocalMemory(256)), recorded=False, select=both
    )
    assert (len(result.findings), result.launches[0].verdict) == (1, "faulty")


def test_a_static_host_never_loads_the_solver(project):
    from tests.launches.test_hosts import HOSTS, unpack

    unpack(HOSTS[0].with_stem("reduction-local-not-pow2"), project, "-")
    code = "import sys; from clcheck.cli import main; sys.modules['z3'] = None; main()"
    command = [sys.executable, "-c", code, "lint", "-j1", "--format", "json", "."]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "it takes a recording" in done.stdout


def test_generated_launches_against_oclgrind():
    need("oclgrind-kernel")
    session = Session()
    trials = [trial(seed, session) for seed in (*range(16), 252)]
    assert [it.story for it in trials if it.is_wrong] == []
    assert {it.verdict for it in trials} >= {"safe", "faulty"}
