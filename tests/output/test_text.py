import pytest

from clcheck.findings import Finding, Note, Span
from clcheck.output import emit, render
from clcheck.output.progress import build_progress, lint_progress
from clcheck.result import Build, CheckedProgram, Kernel, Result
from tests.output.samples import hostile, sample


@pytest.fixture(autouse=True)
def plain(monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.delenv("NO_COLOR", raising=False)


def shown(text, span, *notes, **texts):
    found = Finding("rule", "syntax", "error", "message", span, notes)
    lines = render(Result([found], texts={"a.cl": text, **texts}), "text").split("\n\n")[0]
    return lines.split("\n")[2:]


def test_text():
    assert render(sample(), "text") == (
        """\
error[divergent-barrier]: some work-items skip this `barrier`
 --> k/blur.cl:5:5
  |
3 |     if (get_global_id(0) >= n)
  |         --------------------- this differs between work-items
4 |         return;
5 |     barrier(CLK_LOCAL_MEM_FENCE);
  |     ^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  |
  = help: let every work-item reach it

warning[double-literal]: `0.5` is a double
 --> k/blur.cl:6:14
  |
6 |     out[0] = 0.5 * missing;
  |              ^^^
  |
  = for: variant fast
  = fix: write `0.5f` (--fix --unsafe-fixes)

error[build-error]: use of undeclared 'missing'
 --> k/blur.cl:6:20
  |
6 |     out[0] = 0.5 * missing;
  |                    ^^^^^^^
  |
  = for: device B

A: 2 ok, 1 crashed
  crashed   k/deep.cl: SIGSEGV
            | stack overflow

B: 1 failed, 1 timed out, 1 skipped
  failed    k/blur.cl [fast]
  timeout   k/deep.cl: no answer in 60 s
  skipped   k/clean.cl: it lacks CL2.0

Found 2 errors and 1 warning in 3 programs with 2 kernels.
6 builds on 2 devices: 2 ok, 1 failed, 1 crashed, 1 timed out, 1 skipped.
The analysis gave up on 1 kernel, which may have more faults.
  deep (k/deep.cl:3): the solver reached its limit
--fix --unsafe-fixes mends 1 finding.
"""
    )


def test_concise_has_a_compilers_form():
    assert render(sample(), "concise").splitlines()[:2] == [
        "k/blur.cl:5:5: error: some work-items skip this `barrier` [divergent-barrier]",
        "k/blur.cl:6:14: warning: `0.5` is a double (variant fast) [double-literal]",
    ]


def test_a_clean_run_says_what_it_checked():
    result = Result(programs=[CheckedProgram("a.cl", None, ("a.cl",))])
    assert render(result, "text") == "No findings in 1 program.\n"


def test_a_run_that_checked_nothing_does_not_claim_to_be_clean(capsys):
    emit(Result(failure="no device"), "text")
    assert capsys.readouterr() == ("", "Error: no device\n")


def test_verdicts_say_shared_assumptions_once():
    kernels = [
        Kernel("a", "k.cl", 1, None, "race-free", None, ("no aliasing", "n > 0")),
        Kernel("b", "k.cl", 9, None, "race-free", None, ("no aliasing",)),
        Kernel("c", "k.cl", 20, "half", "unknown", "a goto"),
    ]
    assert render(Result(kernels=kernels), "text").splitlines()[:7] == [
        "  race-free a (k.cl:1)",
        "            assuming n > 0",
        "  race-free b (k.cl:9)",
        "  unknown   c [half] (k.cl:20): a goto",
        "",
        "Every race-free verdict assumes:",
        "  - no aliasing",
    ]


@pytest.mark.parametrize(
    ("before", "printed", "cells"),
    [
        ("\t\t", " " * 8, 8),
        ("/*日本*/", "/*日本*/", 8),
        ("/*e\u0301*/", "/*e\u0301*/", 5),
        ("\x1b[2J", "<U+001B>[2J", 11),
        ("\udce9", "<E9>", 4),
        ("\u202e\xa0", "<U+202E><U+00A0>", 16),
        ("\f", "<U+000C>", 8),
    ],
)
def test_the_caret_stands_under_its_word(before, printed, cells):
    column = len(before) + 1
    lines = shown(f"\r\n{before}bad;\r\n", Span("a.cl", 2, column, 2, column + 3))
    assert lines[1:3] == [f"2 | {printed}bad;", f"  | {' ' * cells}^^^"]


def test_a_long_line_is_cut_around_the_finding():
    text = "a + " * 100_000 + "bad" + " + a" * 100_000
    _, source, marks, _ = shown(text, Span("a.cl", 1, 400_001, 1, 400_004))
    assert len(source) < 140
    assert source.index("bad") == marks.index("^^^")


@pytest.mark.parametrize(
    ("span", "marks"),
    [((1, 2, 3, 1), " ^^"), ((1, 4, 1, 4), "   ^"), ((1, 0, 0, 0), "^"), ((1, 99, 1, 120), "   ^")],
)
def test_odd_spans(span, marks):
    assert shown("abc\nd\ne\n", Span("a.cl", *span))[2] == f"  | {marks}"


def test_notes_in_other_files_and_in_none():
    notes = Note("declared here", Span("h", 1, 5, 1, 6)), Note("and here", Span("gone.h", 7, 2))
    assert shown("f();", Span("a.cl", 1, 1, 1, 2), *notes, h="int f;")[4:] == [
        " ::: h:1:5",
        "  |",
        "1 | int f;",
        "  |     - declared here",
        "  |",
        "  = note: gone.h:7:2: and here",
    ]


def test_a_log_that_gave_no_finding_is_shown():
    log = "".join(f"line {n}\n" for n in range(30))
    text = render(Result(builds=[Build("a.cl", None, "GPU", "failed", log)]), "text")
    assert "| line 29\n" in text
    assert "18 lines more" in text


@pytest.mark.parametrize("format", ["text", "concise"])
def test_users_text_stays_text(format, capsys):
    emit(hostile(), format)
    for stream in capsys.readouterr():
        assert "<U+001B>[2J<U+202E><E9>" in stream
        assert stream.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("variables", "coloured"),
    [
        ({}, False),
        ({"FORCE_COLOR": "1"}, True),
        ({"FORCE_COLOR": "0"}, False),
        ({"FORCE_COLOR": "1", "NO_COLOR": "1"}, False),
    ],
)
def test_colour(variables, coloured, monkeypatch, capsys):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    emit(sample(), "text")
    assert ("\x1b[1;31merror" in capsys.readouterr().out) == coloured


def test_progress_shows_only_on_a_terminal_and_erases_itself(monkeypatch, capsys):
    with build_progress() as advance, lint_progress() as other:
        assert advance is None and other is None
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    with build_progress() as advance:
        advance(1, 4, Build("a.cl", None, "GPU", "failed"))
    drawn = capsys.readouterr().err
    assert drawn.startswith("\rBuilding [#####---------------] 1/4 0:0")
    assert drawn.endswith(" 1 failed\x1b[K\r\x1b[K")
