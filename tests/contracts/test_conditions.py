"""Conditions on the launch and the arguments."""

import pytest

import clcheck
from tests.contracts.test_lengths import ROWS, contract, short

BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"
HALVING = "for (int d = ls / 2; d > 0; d >>= 1)"


@pytest.mark.parametrize(
    ("body", "requires"),
    [
        ("a[x] = 0;", []),
        ("if (x < n) a[x] = 0;", ["G >= n"]),
        ("if (4 * x < n) a[4 * x] = 0;", ["G >= ((n + 3) / 4)"]),
        ("if (x + p < n) a[x + p] = 0;", []),  # the host may go through it in parts
        ("for (int i = x; i < n; i += get_global_size(0)) a[i] = 0;", []),
        ("if (x < n) for (int i = x; i < n; i += get_global_size(0)) a[i] = 0;", []),
        (f"{ROWS} a[y * p + x] = 0;", ["p >= min(n, G)", "G >= n", "G1 >= m"]),
        (f"{ROWS} a[y * n + x] = 0;", ["G >= n", "G1 >= m"]),
        (f"local int s[64]; s[lx] = x; {BARRIER} a[x] = s[0];", ["L <= 64"]),
        (f"local int s[64]; s[lx] = x; {BARRIER} a[x] = s[63 - lx];", ["L == 64"]),
        (f"local int s[64]; if (lx < 64) s[lx] = x; {BARRIER} a[x] = s[63];", ["L >= 64"]),
        (
            f"local int s[64]; for (int i = lx; i < 64; i += ls) s[i] = 0; {BARRIER} a[x] = s[63];",
            [],
        ),
        ("int own[8]; for (int i = 0; i < n; i++) own[i] = i; a[x] = own[0];", ["n <= 8"]),
        ("a[get_group_id(0) * 32 + lx] = 0;", ["L == 32"]),
        ("for (int i = 0; i < 2; i++) a[get_group_id(0) * 64 + i * ls + lx] = 0;", ["L <= 64"]),
        ("if (lx < 32) a[get_group_id(0) * 32 + lx] = 0;", []),
        (f"if (x >= n) return; {BARRIER} a[x] = 0;", ["(min(n, G) % L) == 0", "G >= n"]),
        ("a[get_group_id(1) * get_global_size(0) + x] += 1;", ["L1 == 1"]),
    ],
)
def test_requires(body, requires):
    assert [short(test) for test in contract(body).requires] == requires


@pytest.mark.parametrize(
    "loop",
    [
        "for (int c = ls; c > 1; c = (c + 1) / 2) if (lx < c / 2) a[lx] += a[lx + (c + 1) / 2];",
        "for (int d = 1; d < ls; d *= 2) if (lx % (2 * d) == 0 && lx + d < ls) a[lx] += a[lx + d];",
        "for (int d = 512; d > 0; d >>= 1) if (lx < d && lx + d < ls) a[lx] += a[lx + d];",
        "for (int d = 1; d < ls; d *= 2) if (lx >= d) a[lx] += a[lx - d];",
    ],
)
def test_a_reduction_that_suits_any_size(loop):
    assert contract(f"a[lx] = 0; {loop}", "local int *a").requires == ()


def test_what_the_source_states():
    source = """
    // clcheck: assume n % 4 == 0 && m == 3
    kernel __attribute__((reqd_work_group_size(16, 8, 1))) void k(global int *a, int n, int m) {
        a[get_global_id(1) * get_global_size(0) + get_global_id(0) + m] = n;
    }"""
    requires = clcheck.contract(source).kernels[0].contract.requires
    assert [short(test) for test in requires] == ["L == 16", "L1 == 8", "(n % 4) == 0", "m == 3"]


def test_only_buffers_that_are_read_elsewhere_must_be_apart():
    def words(body):
        return [it.reason for it in contract(body).requirements]

    assert words("a[x] = data[x + 1];") == ["`a` must not overlap `data`"]
    assert words("a[x] = data[x];") == []
