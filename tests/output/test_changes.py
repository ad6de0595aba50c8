"""`clcheck report --since`."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from clcheck.cli import main
from clcheck.output import render
from clcheck.output.changes import compare
from clcheck.result import Build, Kernel, KernelResources, Result
from tests.output.samples import BARRIER, LITERAL, SOURCE, UNDECLARED, sample, span


def effects(old, new):
    new.changes = compare(old, new)
    return [(change.effect, change.detail) for change in new.changes], new.exit_status


def linted(*findings, text=SOURCE):
    return Result(list(findings), sample().programs, texts={"k/blur.cl": text})


def test_the_same_faults_are_no_change():
    assert effects(sample(), sample()) == ([], 0)


def test_a_finding_is_the_same_when_its_line_moves_or_is_edited():
    old = linted(BARRIER._replace(message="after line 3"), LITERAL)
    moved = linted(
        BARRIER._replace(message="after line 5", span=span(7, 5, 33)),
        LITERAL._replace(span=span(8, 14, 17)),
        text="\n\n" + SOURCE,
    )
    edited = linted(*old.findings, text=SOURCE.replace("missing", "found"))
    assert effects(old, moved) == effects(old, edited) == ([], 0)


def test_a_mended_finding_does_not_hide_its_like_elsewhere():
    elsewhere = LITERAL._replace(span=span(3, 9, 12))
    assert effects(linted(LITERAL), linted(elsewhere)) == ([("new", ""), ("mended", "")], 1)


def test_of_two_like_lines_the_added_one_is_new():
    copy = LITERAL._replace(span=span(8, 14, 17))
    new = linted(LITERAL, copy, text=SOURCE + SOURCE.splitlines()[5])
    assert [change.subject for change in compare(linted(LITERAL), new)] == [copy]


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        (LITERAL._replace(variants=("fast", "exact")), [("new", "now also for exact")]),
        (LITERAL._replace(variants=()), [("new", "now also for every variant")]),
        (LITERAL._replace(severity="error"), [("new", ""), ("mended", "")]),
    ],
)
def test_a_finding_that_spreads_or_grows_graver_is_new(now, expected):
    assert effects(linted(LITERAL), linted(now)) == (expected, 1)


def test_what_was_not_checked_again_is_not_mended():
    assert effects(linted(LITERAL), Result()) == ([("unchecked", "")], 0)
    assert effects(linted(UNDECLARED), linted()) == ([("unchecked", "")], 0)  # no device B


def test_a_finding_that_a_crash_or_an_error_hides_is_not_mended():
    new = sample()
    new.findings = [LITERAL]
    new.kernels[0] = new.kernels[0]._replace(reason="it has an error")
    new.builds[1] = new.builds[1]._replace(status="crashed", findings=())
    new.builds[3] = new.builds[3]._replace(status="ok")
    assert effects(sample(), new)[0] == [
        ("changed", "crashed, was failed"),
        ("changed", "ok, was skipped"),
        ("changed", "no longer fully checked: it has an error"),
        *[("unchecked", "")] * 2,
    ]


@pytest.mark.parametrize(
    ("was", "now", "effect", "status"),
    [
        ("ok", "failed", "new", 1),
        ("skipped", "timeout", "new", 1),
        ("warnings", "suspect", "new", 1),
        ("failed", "ok", "mended", 0),
        ("failed", "crashed", "changed", 0),
        ("failed", "skipped", "changed", 0),
    ],
)
def test_builds_are_compared_across_runners(was, now, effect, status):
    old = Result(builds=[Build("a", None, "PoCL: haswell", was)])
    new = Result(builds=[Build("a", None, "PoCL: znver3", now)])
    assert effects(old, new) == ([(effect, f"{now}, was {was}")], status)


def test_verdicts_and_figures():
    def run(verdict, *figures):
        build = Build("a", None, "N", "ok", kernels=(KernelResources("k", 256, *figures),))
        return Result(kernels=[Kernel("k", "a", 1, verdict=verdict)], builds=[build])

    figures = "`k`: registers from 32 to 40, spills from 0 bytes to 8 bytes, local memory from"
    assert effects(run("race-free", 1024, 0, 32, 0), run("racy", 2048, 0, 40, 8)) == (
        [("new", "racy, was race-free"), ("changed", f"{figures} 1 KiB to 2 KiB")],
        1,
    )


def test_the_command_exits_by_what_is_new(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old = sample()
    old.findings.remove(UNDECLARED)
    old.builds[1] = old.builds[1]._replace(status="ok", findings=())
    for name, result in {"old": old, "new": sample(), "cut": Result(failure="no")}.items():
        Path(f"{name}.json").write_text(render(result, "json"))

    def report(now, before, *more):
        return CliRunner().invoke(main, ["report", now, "--since", before, *more])

    broken = report("new.json", "old.json", "--format", "markdown")
    assert broken.exit_code == 1
    assert broken.stdout.startswith("## ❌ clcheck: New: 1 failing build and 1 error\n")
    assert "### New\n\n- `k/blur.cl [fast] on B`: failed, was ok\n" in broken.stdout
    assert "| ❌ failed **new** |" in broken.stdout
    mended = report("old.json", "new.json")
    assert mended.exit_code == 0
    assert "Since the earlier result: nothing new; 1 finding and 1 build mended." in mended.stdout
    assert report("cut.json", "old.json").exit_code == report("new.json", "gone").exit_code == 2
