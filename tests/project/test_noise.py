"""What a run says of code that it left out, and what it keeps quiet about."""

import pytest

import clcheck

SHOWN = "kernel void shown(global int *o) { o[get_global_id(0)] = 1; }\n"
HIDDEN = "kernel void {}(global int *o) {{ o[get_global_id(0)] = 2; }}\n"


def run(folder, monkeypatch, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    monkeypatch.chdir(folder)
    return clcheck.lint_files(".").findings


def test_the_kernels_that_an_undefined_macro_hides_are_one_note():
    text = f"{SHOWN}#if TILE > 8\n{HIDDEN.format('a')}{HIDDEN.format('b')}#endif\n"
    (note,) = clcheck.lint(text).findings
    assert (note.rule, note.span.line, note.notes[0].span.line) == ("unchecked-kernel", 3, 4)
    assert "`a`" in note.message and "`TILE`" in note.message
    assert clcheck.lint(text, defines={"TILE": 4}).findings == []


@pytest.mark.parametrize("test", ["if 0", "ifdef cl_qcom_perf_hint", "ifdef __CUDACC__"])
def test_a_kernel_that_no_option_would_show_gets_no_note(test):
    assert clcheck.lint(f"{SHOWN}#{test}\n{HIDDEN.format('a')}#endif\n").findings == []


def test_a_kernel_that_another_variant_checks_gets_no_note(tmp_path, monkeypatch):
    files = {
        "k.cl": f"{SHOWN}#ifdef WIDE\n{HIDDEN.format('a')}#endif\n",
        "clcheck.toml": 'variants.plain = {}\nvariants.wide.defines = ["WIDE"]\n',
    }
    assert run(tmp_path, monkeypatch, files) == []


def test_a_condition_on_a_host_macro_is_said_to_be_guessed(tmp_path, monkeypatch):
    text = f"#ifdef CN\n#if CN == 3\n#elif 12 % CN\n#endif\n#endif\n{SHOWN}"
    (note,) = run(tmp_path, monkeypatch, {"k.cl": text, "clcheck.toml": 'host-macros = ["CN"]'})
    assert (note.rule, note.span.line, len(note.notes)) == ("guessed-condition", 2, 1)
    assert "`CN`" in note.message


@pytest.mark.parametrize(
    ("folder", "rules"),
    [("include", {"long-long", "bad-literal"}), ("../vendor", {"bad-literal"})],
)
def test_only_errors_are_reported_in_a_foreign_header(tmp_path, monkeypatch, folder, rules):
    files = {
        f"{folder}/lib.h": "long long wide(void);\nconstant float x = 1f;\n",
        "k.cl": f'#include "{folder}/lib.h"\n{SHOWN}',
    }
    (tmp_path / "project").mkdir()
    assert {item.rule for item in run(tmp_path / "project", monkeypatch, files)} == rules


def test_a_finding_names_the_place_that_a_line_directive_states():
    text = '#line 40 "models/shape.c"\nkernel void k(global float *a) {\n    a[0] = nope;\n}\n'
    (error,) = clcheck.lint(text).findings
    assert error.span.line == 3
    assert "models/shape.c:41" in error.message


@pytest.mark.parametrize(
    ("definition", "rules"),
    [
        ("M_PI 3.14159f", ["macro-redefined"]),
        ("M_PI 3.14159265358979323846f", []),
        ("UINT_MAX (4294967295u)", []),
        ("NULL 0", []),
    ],
)
def test_a_built_in_macro_that_gets_another_value(definition, rules):
    assert [item.rule for item in clcheck.lint(f"#define {definition}\n{SHOWN}").findings] == rules


INLINE = """inline int one(void) { return 1; }
inline int two(void) { return 2; }
kernel void k(global int *o) { o[get_global_id(0)] = one() + two(); }
"""


@pytest.mark.parametrize(
    ("choices", "severity"),
    [({}, "note"), ({"options": "-cl-opt-disable"}, "warning"), ({"targets": "amd"}, "warning")],
)
def test_plain_inline_is_one_finding_with_one_fix_for_a_file(choices, severity):
    (found,) = clcheck.lint(INLINE, **choices).findings
    assert (found.rule, found.severity) == ("inline-without-static", severity)
    assert [edit.span.line for edit in found.fix.edits] == [1, 2]


@pytest.mark.parametrize(
    ("value", "severity"),
    [
        ("v * 0.3", "note"),
        ("v * M_PI", "warning"),
        ("exp(v * 0.3)", "warning"),
        ("(v * 0.3 + 1.5f) * 2.5f", "warning"),
    ],
)
def test_double_literals_are_one_finding_as_grave_as_the_worst(value, severity):
    text = f"float f(float v) {{ return v * 0.1; }}\nfloat g(float v) {{ return {value}; }}\n"
    (found,) = clcheck.lint(text).findings
    assert (found.rule, found.severity, len(found.notes)) == ("double-literal", severity, 1)


def test_the_undeclared_names_of_one_macro_use_are_one_error():
    text = "#define SUM (i0 + i1 + i2)\nkernel void k(global int *o) { o[get_global_id(0)] = SUM; }"
    (error,) = [item for item in clcheck.lint(text).findings if item.severity == "error"]
    assert error.message == "`i0` is not declared; likewise 2 more here"
