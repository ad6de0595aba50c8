"""The least length of each buffer."""

import pytest

import clcheck
from tests.contracts.generated import in_oclgrind
from tests.helpers import need

IDS = "int x = get_global_id(0), lx = get_local_id(0), ls = get_local_size(0);"
ROWS = "int y = get_global_id(1); if (x >= n || y >= m) return;"


def contract(body, buffer="global int *a", before=""):
    parameters = f"{buffer}, global const int *data, int n, int m, int p"
    source = f"{before}\nkernel void k({parameters}) {{\n{IDS}\n{body}\n}}"
    return clcheck.contract(source).kernels[0].contract


def short(text):
    for name, letters in (
        ("get_global_size", "G"),
        ("get_local_size", "L"),
        ("get_num_groups", "N"),
    ):
        text = text.replace(f"{name}(0)", letters).replace(f"{name}(1)", f"{letters}1")
    return text


@pytest.mark.parametrize(
    ("body", "elements"),
    [
        ("a[x] = 0;", "G"),
        ("a[3] = 0;", "4"),
        ("if (x < n) a[x] = 0;", "min(n, G)"),
        ("if (x < n) for (int k = 0; k < m; k++) a[x + k] = 0;", "m + min(n, G) - 1"),
        ("for (int i = x; i < n; i += get_global_size(0)) a[i] = 0;", "n"),
        ("for (int i = lx; i < n; i += ls) a[get_group_id(0) * n + i] = 0;", "N * n"),
        ("for (int i = x * m; i < min(x * m + m, n); i++) a[i] = 0;", "min(n, m * G)"),
        ("for (int i = 0; i != n; i++) a[i] = 0;", "n"),
        ("int i = 0; do a[i] = 0; while (++i < 4);", "4"),
        ("for (int i = 0; i < n; i++) *a++ = 0;", "n"),
        (f"{ROWS} a[y * p + x] = 0;", "min(n, G) + p * (min(m, G1) - 1)"),
        ("if (lx == 0) a[get_group_id(0)] = 0;", "N"),
        ("if (x < n) a[n - 1 - x] = 0;", "n"),
        ("a[clamp(x + 1, 0, n - 1)] = 0;", "min(n, G + 1)"),
        ("if ((uint)(x - 1) < n) a[x - 1] = 0;", "min(n + 1, G) - 1"),
        ("if (4 * x + 3 < n) vstore4((int4)0, x, a);", "4 * min(n / 4, G)"),
        ("((global char *)a)[x] = 0;", "(G + 3) / 4"),
        ("if (p == 2) a[x] = 0; else barrier(data[0]);", "(p == 2) * G"),
        ("if (a) a[x] = 0;", "G"),
        ("a[x * TILE + TILE - 1] = 0;", "TILE * G"),
        ("a[x - get_global_offset(0)] = 0;", "G"),
        ("a[x] = get_global_offset(0);", "get_global_offset(0) + G"),
    ],
)
def test_exact(body, elements):
    found = contract(body).buffers[0]
    assert (short(found.elements), found.exact, found.span.line) == (elements, True, 4)


@pytest.mark.parametrize(
    ("body", "elements"),
    [
        ("if (data[x]) a[x] = 0;", "G"),
        ("a[data[x] & 255] = 0;", "256"),
        ("int i = data[x]; if (i < n) a[i] = 0;", "n"),
        ("a[clamp(data[x], 0, n - 1)] = 0;", "n"),
        ("int i = 0; for (int k = 0; k < n; k++) if (data[k]) a[i++] = 0;", "n"),
    ],
)
def test_enough_whatever_the_data(body, elements):
    found = contract(body).buffers[0]
    assert (short(found.elements), found.exact) == (elements, False)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("a[data[x]] = 0;", "depends on data in `data`"),
        ("a[atomic_inc(a)] = 0;", "atomic"),
        ("a[(int)(x * 1.5f)] = 0;", "floating-point"),
        ("a[0] = 0; STORE(a + x);", "`STORE`"),
        ("a[0] = load(a + x);", "`load`"),
        ("((global T *)a)[x] = 0;", "the size of `T`"),
        ("a[0] = 0; BODY;", "`BODY`"),
    ],
)
def test_no_length_is_made_up(body, reason):
    found = contract(body, before="int load(global int *p);").buffers[0]
    assert found.elements is None
    assert reason in found.reason


def test_what_is_read_and_written():
    assert [it[:3] for it in contract("a[0] += 1;").buffers] == [
        ("a", "read-write", "1"),
        ("data", "none", "0"),
    ]
    assert [it.access for it in contract("a[0] = data[0];").buffers] == ["write", "read"]


def test_members_of_a_struct_and_an_undefined_type():
    before = "typedef struct { long dims[4]; long offset; } Info;"
    found = contract(
        "if (x < info.dims[0]) a[info.offset + x] = 0;", "global T *a, Info info", before
    )
    assert short(found.buffers[0].elements) == "info.offset + min(info.dims[0], G)"


def test_a_helper_that_a_slice_only_sums_up():
    work = "s = s * s + 1;" * 60
    before = f"int far(global int *q, int i) {{ int s = q[i + 2]; {work} return s; }}"
    assert short(contract("a[0] = far(a, x);", before=before).buffers[0].elements) == "G + 2"


def test_a_stride_is_taken_not_to_be_negative():
    found = contract("a[x * p] = 0;")
    assert "`p >= 0`" in found.requirements[-1].reason


@pytest.mark.parametrize(
    ("loop", "elements"),
    [
        ("for (int d = ls / 2; d > 0; d >>= 1) if (lx < d) a[lx] += a[lx + d];", "L"),
        ("for (int d = 1; d < ls; d *= 2) if (lx % (2 * d) == 0) a[lx] += a[lx + d];", "L"),
        (
            "for (int d = ls, o = 1; d; d /= 2, o *= 2) if (lx < d) a[o * (2 * lx + 2) - 1]++;",
            "2 * L",
        ),
    ],
)
def test_trees_in_local_memory(loop, elements):
    found = contract(f"a[lx] = 0; {loop}", "local int *a")
    assert short(found.buffers[0].elements) == elements
    assert [short(test) for test in found.requires] == ["(L & (L - 1)) == 0"]


def test_against_oclgrind():
    need("oclgrind")
    *faults, counts = in_oclgrind(0, 30).splitlines()
    assert not faults, "\n".join(faults)
    assert int(counts.split(", ")[-1].removesuffix(" exact lengths")) > 50
