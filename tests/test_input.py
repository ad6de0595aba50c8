"""Files as people save them, code as generators write it, and input that must be refused."""

import json
import os
import resource
import subprocess
import sys

import pytest

FAULTY = """\
// café
#define AT(p, i) \\
    p[i]
kernel void k(global float *out)
{
    local float t[64];
    AT(t, get_local_id(0)) = 1; /* no barrier */
    out[get_global_id(0)] = t[0] + 0.5;
}
int counter;
"""
COUNT = 20_000


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def run(folder, data, name="a.cl"):
    """The exit status and the findings, under a cap on memory and on time."""
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    command = [sys.executable, "-m", "clcheck", "lint", name, "--no-cache", "--format", "json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, preexec_fn=cap, timeout=300)
    assert done.stdout, done.stderr
    findings = json.loads(done.stdout)["findings"]
    return done.returncode, [finding for finding in findings if finding["severity"] != "note"]


def places(findings):
    return [(found["rule"], found["line"], found["message"]) for found in findings]


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (FAULTY.replace("\n", "\r\n").encode(), "a.cl"),
        (FAULTY.encode("utf-8-sig"), "a.cl"),
        (FAULTY.encode("latin-1"), "a.cl"),
        (FAULTY.replace("    ", "\t").encode(), "a.cl"),
        (FAULTY.rstrip().encode(), "a.cl"),
        (FAULTY.encode(), "mein Kern ü 核.cl"),
    ],
    ids=["crlf", "bom", "latin-1", "tabs", "no final newline", "path"],
)
def test_ways_to_save_a_file(tmp_path, data, name):
    wanted = places(run(tmp_path, FAULTY, "clean.cl")[1])
    assert len(wanted) >= 2
    assert places(run(tmp_path, data, name)[1]) == wanted


@pytest.mark.parametrize(
    ("data", "cause"), [(FAULTY.encode("utf-16"), "is UTF-16"), (b"\x7fELF\0\1", "is binary")]
)
def test_what_is_not_text_is_named(tmp_path, data, cause):
    status, (finding,) = run(tmp_path, data)
    assert status == 2
    assert cause in finding["message"]


def test_including_a_pipe_or_a_device_does_not_hang(tmp_path):
    os.mkfifo(tmp_path / "pipe.h")
    _, findings = run(tmp_path, '#include "pipe.h"\n#include "/dev/zero"\n')
    assert ["not a regular file" in found["message"] for found in findings] == [True, True]


def kernel(body):
    return f"kernel void k(global int *o, int n) {{ int i = get_global_id(0);\n{body}\n}}"


GENERATED = {
    "sum": kernel(f"o[i] = {' + '.join(f'n * {j}' for j in range(COUNT))};"),
    "else if": kernel(" else ".join(f"if (n == {j}) o[i] = {j};\n" for j in range(COUNT // 4))),
    "more else if": kernel(" else ".join(f"if (n == {j}) i++;\n" for j in range(COUNT))),
    "choices": kernel(f"o[i] = {''.join(f'n == {j} ? {j} : ' for j in range(COUNT // 4))}0;"),
    "parentheses": kernel(f"o[i] = {'(' * COUNT}n{')' * COUNT};"),
    "structs": "struct s0 { int a; };"
    + "".join(f"struct s{j + 1} {{ struct s{j} a, b; }};" for j in range(40))
    + "kernel void k(global struct s40 *p, global struct s40 *q) { p[get_global_id(0)] = *q; }",
}


@pytest.mark.parametrize("name", GENERATED)
def test_generated_code_is_ordinary(tmp_path, name):
    assert run(tmp_path, GENERATED[name]) == (0, [])


DOUBLING = "".join(f"#define A{j + 1} A{j} A{j}\n" for j in range(60))
RUNAWAY = {
    "tokens": f"{DOUBLING}A60",
    "in all": DOUBLING + "A18\n#undef X\n" * 100,
    "this macro": f"#define F(x) x\n{'F(' * COUNT}1{')' * COUNT}",
    "macros are nested": "".join(f"#define A{j + 1} A{j}\n" for j in range(2000)) + "A2000",
    "includes are nested": '#include "a.cl"\n#include "a.cl"\n',
    "code is nested": kernel("(" * 500_000),
    "loops are nested": kernel("do {" * 2000 + "o[i]++;" + "} while (0);" * 2000),
    "ranges repeat": "constant int t[] = {" + "[0 ... 900000] = 1," * 200 + "};",
    "32 MiB": " " * (33 << 20),
}


@pytest.mark.parametrize("cause", RUNAWAY)
def test_past_a_limit_comes_a_refusal(tmp_path, cause):
    status, findings = run(tmp_path, RUNAWAY[cause])
    assert status == 2
    assert cause in findings[-1]["message"]


def test_a_race_among_thousands_of_stores_is_found(tmp_path):
    stores = "".join(f"o[i + get_global_size(0) * {j}] = n;\n" for j in range(2000))
    _, findings = run(tmp_path, kernel(f"{stores}o[i + 1] = i;"))
    assert [found["family"] for found in findings] == ["concurrency"]
