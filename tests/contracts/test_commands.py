"""Contracts and assumptions, through the command line and the API."""

import json
import re
import subprocess
import sys

import pytest

import clcheck
from clcheck.output import FORMATS
from tests.helpers import expect

FIR = """kernel void fir(global const float *in, global float *out, int n, int taps) {
    int i = get_global_id(0);
    if (i >= n) return;
    float sum = 0;
    for (int k = 0; k < taps; k++) sum += in[i + k];
    out[i] = sum;
}
"""
IN = "taps + min(n, get_global_size(0)) - 1"
XY = "int x = get_global_id(0), y = get_global_id(1);"


def image(name="k", width="nx"):
    return (
        f"kernel void {name}(global int *out, int {width}) {{ {XY} out[x + {width} * y] = x; }}\n"
    )


def verdicts(project):
    return {it["name"]: it["verdict"] for it in project.json(command="verify")["kernels"]}


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_shows_the_length(project, format):
    done = project.write({"a.cl": FIR}).run("contract", "--format", format)
    assert done.exit_code == 0
    assert IN in done.stdout


@pytest.mark.parametrize(("command", "flags"), [("contract", []), ("lint", ["--contracts"])])
def test_json(project, command, flags):
    project.write({"a.cl": FIR}).run(command)  # what this leaves in the cache has no contract
    contract = project.json(*flags, command=command)["kernels"][0]["contract"]
    wanted = {"parameter": "in", "access": "read", "elements": IN}
    assert contract["buffers"][0].items() >= wanted.items()
    assert contract["requires"] == ["get_global_size(0) >= n"]


@pytest.mark.parametrize("command", ["contract", "lint", "verify"])
def test_html(project, command):
    project.write({"a.cl": FIR}).run(command, "--html", "report.html")
    assert IN in project.read("report.html")


@pytest.mark.parametrize("flags", [[], ["--format=json"], ["--html=a.html", "--no-contracts"]])
def test_lint_does_not_work_them_out_unasked(project, flags):
    project.write({"a.cl": FIR})
    command = [sys.executable, "-X", "importtime", "-m", "clcheck", "lint", "--no-cache", *flags]
    imports = subprocess.run(command, capture_output=True, text=True, cwd=project.folder).stderr
    assert "clcheck.symbolic.execution" in imports
    assert "contracts.lengths" not in imports


def test_an_error_is_shown_with_the_contract(project):
    done = project.write({"a.cl": FIR.replace("= sum;", "= total;")}).run("contract")
    assert done.exit_code == 1
    assert IN in done.stdout and "`total` is not declared" in done.stdout


def test_the_api():
    assert clcheck.lint(FIR).kernels[0].contract is None
    for result in (clcheck.contract(FIR), clcheck.lint(FIR, contracts=True)):
        assert result.kernels[0].contract.buffers[0].elements == IN
        assert json.loads(clcheck.render(result, "json"))["kernels"][0]["contract"]


@pytest.mark.parametrize(
    ("body", "condition"),
    [
        (f"{XY} out[x + nx * y] = x;", "nx >= get_global_size(0)"),
        (f"{XY} if (x < nx && y < ny) out[x + pitch * y] = x;", "pitch >= nx"),
        (
            f"{XY} out[x + nx * y + nx * ny * get_global_id(2)] = x + y;",
            "nx >= get_global_size(0) && ny >= get_global_size(1)",
        ),
        (f"{XY} out[x + y * WIDTH] = x;", "WIDTH >= get_global_size(0)"),
        (
            f"{XY} y *= 4; int at = y * pitch + x; if (x < nx) for (int i = 0; i < 4; i++)"
            "if (y < ny) { out[at] = x; y++; at += pitch; }",
            "pitch >= nx",
        ),
        ("int x = get_global_id(0); out[x % nx] = x;", None),
    ],
)
def test_verify_proposes_what_then_gives_a_proof(project, body, condition):
    source = f"kernel void k(global int *out, int nx, int ny, int pitch) {{ {body} }}"
    (kernel,) = project.write({"a.cl": source}).json(command="verify")["kernels"]
    comments = re.findall("`(// clcheck: assume [^`]+)`", kernel["reason"])
    assert comments == ([f"// clcheck: assume {condition}"] if condition else [])
    if condition:
        assert verdicts(project.write({"a.cl": f"{comments[0]}\n{source}"})) == {"k": "race-free"}


def test_a_contracts_condition_can_be_pasted(project):
    source = (
        f"kernel void k(global int *out, int w, int p) {{ {XY} if (x < w) out[x + p * y] = x; }}"
    )
    requires = project.write({"a.cl": source}).json(command="contract")["kernels"][0]["contract"][
        "requires"
    ]
    assert requires[0] == "p >= min(w, get_global_size(0))"
    project.write({"a.cl": f"// clcheck: assume {requires[0]}\n{source}"})
    assert verdicts(project) == {"k": "race-free"}


def test_the_configuration_assumes_for_each_kernel_that_has_the_names(project):
    source = image("one") + image("two") + image("blur_x", "w") + image("other", "w")
    config = """
    assume = "nx >= get_global_size(0)"
    kernels."blur_*".assume = ["w >= get_global_size(0)"]
    """
    project.write({"a.cl": source, "clcheck.toml": config})
    free = "race-free"
    assert verdicts(project) == {"one": free, "two": free, "blur_x": free, "other": "unknown"}
    assert project.found() == []


@pytest.mark.parametrize(
    "config", ['assume = "nx >="', 'kernels.k.assume = "ny > 0"', 'assume = "elements(out) < 3"']
)
def test_a_mistake_in_the_configuration(project, config):
    project.write({"a.cl": image(), "clcheck.toml": config})
    assert project.found() == ["a.cl:1 invalid-assumption"]


@pytest.mark.parametrize(
    ("assumed", "body", "verdict", "reason"),
    [
        ("== n", "if (x < n) out[x] = 0;", "race-free", None),
        (
            ">= n * m",
            "int y = get_global_id(1); if (x < n && y < m) out[y * n + x] = 0;",
            "race-free",
            None,
        ),
        ("== n", "int i = data[x]; if (i >= 0 && i < n) out[i] = 0;", "race-free", None),
        ("== n", "int i = data[x]; if (i < n) out[i] = 0;", "unknown", "may be before the start"),
        ("== n", "out[x] = 0;", "unknown", "`// clcheck: assume n >= get_global_size(0)`"),
        ("== n", "if (x < m) out[x] = 0;", "unknown", "is past the `n` elements of `out` with"),
        ("== n", "if (x < n) out[x * m] = 0;", "unknown", "`out[x * m]` is "),
        ("== n && m > 0", "if (x < n) out[x / m] = 0;", "race-free", None),
        ("== n", "STORE(out);", "unknown", "`STORE`"),
    ],
)
def test_verify_holds_accesses_to_a_stated_length(project, assumed, body, verdict, reason):
    source = f"""// clcheck: assume elements(out) {assumed}
    kernel void k(global int *out, global const int *data, int n, int m) {{
        int x = get_global_id(0); {body}
    }}"""
    (kernel,) = project.write({"a.cl": source}).json(command="verify")["kernels"]
    assert kernel["verdict"] == verdict
    assert (
        reason in kernel["reason"] if reason else "proved to be within" in kernel["assumptions"][-1]
    )


def test_lint_uses_a_stated_length():
    marked = FIR.replace("in[i + k];", "in[i + k]; // expect: out-of-bounds")
    expect(f"// clcheck: assume elements(in) == n && elements(out) == n\n{marked}")
    expect(f"// clcheck: assume elements(in) == n + taps - 1\n{FIR}")
    expect(f"// clcheck: assume elements(in) == n && taps == 1\n{FIR}")
    expect(f"// clcheck: assume elements(in) >= n\n{FIR}")  # it may be longer
