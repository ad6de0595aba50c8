import json
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from clcheck.cli import main
from clcheck.errors import ClcheckError
from clcheck.findings import Span
from clcheck.output import FORMATS, render
from clcheck.output.merging import merge_results
from clcheck.output.stored import load
from clcheck.result import Build, CheckedProgram, Result
from tests.output.samples import (
    BARRIER,
    LITERAL,
    SOURCE,
    UNDECLARED,
    device,
    hosted,
    hostile,
    sample,
    span,
)

# Written by the first release. It must open for ever, so never write it again.
VERSION_1 = Path(__file__).parent / "stored" / "version-1.json"


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def store(result, name="run.json"):
        Path(name).write_text(render(result, "json"))
        return load(name)

    return store


def test_version_1_opens_whole():
    opened = load(str(VERSION_1))
    assert replace(opened, excerpts=None) == replace(sample(), texts={})
    assert render(opened, "text") == render(sample(), "text")


@pytest.mark.parametrize("format", [*FORMATS, "html"])
def test_a_stored_result_prints_as_the_run_did(store, format):
    assert render(store(hosted()), format) == render(hosted(), format)


def test_bytes_that_were_not_utf8_make_valid_json(store):
    assert "\ufffd" in store(hostile()).failure
    assert "\\udc" not in Path("run.json").read_text()


def test_utf16_from_powershell_and_keys_of_later_releases(tmp_path):
    data = json.loads(VERSION_1.read_text())
    data["new"] = data["builds"][0]["new"] = data["findings"][0]["new"] = 1
    (tmp_path / "run.json").write_text(json.dumps(data), encoding="utf-16")
    assert load(str(tmp_path / "run.json")) == load(str(VERSION_1))


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"version": 1', '"version": 2', "has version 2.*upgrade"),
        ('"findings"', '"results"', "not a result of clcheck"),
        ("{", "Found 3 errors {", "is not JSON"),
        ('"status": "ok"', '"status": "fine"', r"'fine' - at `\$.builds\[0\].status`"),
        ('"line": 5', '"line": "5"', r"Expected `int`, got `str` - at `\$.findings\[0\].line`"),
        ('"log": ""', '"log": null', "Expected `str`, got `null` - at .*log`"),
        ('"message": ', '"text": ', "missing required field `message`"),
        ('"doctor": null', '"doctor": {"problems": [{}]}', "missing required field `title`"),
    ],
)
def test_a_bad_file_gets_a_clear_error(tmp_path, old, new, complaint):
    (tmp_path / "run.json").write_text(VERSION_1.read_text().replace(old, new, 1))
    with pytest.raises(ClcheckError, match=complaint):
        load(str(tmp_path / "run.json"))


def test_only_the_marked_lines_of_a_host_file_are_kept(store):
    found = LITERAL._replace(span=Span("host.py", 2, 1, 2, 2))
    opened = store(Result([found], texts={"host.py": "password = 'x'\nkernel = '0.5'\n"}))
    assert opened.excerpts["host.py"].lines == {2: "kernel = '0.5'"}


@pytest.mark.parametrize("format", ["text", "json", "html"])
def test_a_stored_result_never_reads_this_disk(store, format):
    opened = store(Result([LITERAL._replace(span=Span("private.cl"))]))
    Path("private.cl").write_text("of this machine")
    assert "machine" not in render(merge_results({"a": opened}), format)


def run(*builds, text=SOURCE, memory=32768):
    findings = [UNDECLARED._replace(devices=(builds[0].device,))]
    devices = [device(builds[0].device, memory)]
    return Result(findings, builds=list(builds), devices=devices, texts={"k/blur.cl": text})


def merged(store, *runs):
    return merge_results({f"{n}.json": store(result) for n, result in enumerate(runs)})


def test_runners_become_columns_and_share_findings(store):
    nvidia, amd = run(Build("a", None, "N", "failed")), run(Build("a", None, "A", "failed"))
    amd.texts["k/blur.cl"] = SOURCE.replace("\n", "\r\n")
    result = merged(store, nvidia, amd)
    assert [d.id for d in result.devices] == ["N", "A"]
    assert [finding.devices for finding in result.findings] == [("N", "A")]


def test_shards_share_a_column_and_repeats_are_dropped(store):
    first, second = run(Build("a", None, "N", "ok")), run(Build("b", None, "N", "ok"))
    result = merged(store, first, second, first)
    assert [build[:3] for build in result.builds] == [("a", None, "N"), ("b", None, "N")]


@pytest.mark.parametrize(("program", "memory"), [("a", 32768), ("b", 1024)])
def test_like_names_hide_nothing(store, program, memory):
    other = run(Build(program, None, "N", "failed"), memory=memory)
    result = merged(store, run(Build("a", None, "N", "ok")), other)
    assert [(b.device, b.status) for b in result.builds] == [("N", "ok"), ("N (1.json)", "failed")]
    assert result.findings[0].devices == ("N", "N (1.json)")


def test_two_versions_of_a_file_keep_their_own_lines(store):
    build = Build("a", None, "N", "failed")
    result = merged(store, run(build), run(build, text=SOURCE.replace("0.5", "2.5")))
    lines = {f.span.path: result.excerpts[f.span.path].lines[6] for f in result.findings}
    assert lines == {
        "k/blur.cl": "    out[0] = 0.5 * missing;",
        "k/blur.cl (1.json)": "    out[0] = 2.5 * missing;",
    }


def test_report_command(store):
    store(sample(), "a.json")
    store(Result(), "clean.json")
    store(Result(failure="no device"), "broken.json")

    def report(*arguments):
        return CliRunner().invoke(main, ["report", *arguments])

    assert report("a.json", "clean.json", "--html", "out.html").exit_code == 1
    assert "CLK_LOCAL_MEM_FENCE" in Path("out.html").read_text()
    assert report("clean.json").exit_code == report("a.json", "--exit-zero").exit_code == 0
    broken = report("a.json", "broken.json", "--exit-zero")
    assert (broken.exit_code, broken.stderr) == (2, "Error: broken.json: no device\n")
    assert "cannot read gone.json" in report("gone.json").stderr
    assert "is not overwritten" in report("a.json", "--html", "a.json").stderr
    unwritable = report("a.json", "--html", "no/such/folder.html")
    assert unwritable.exit_code == 2 and "Found 2 errors" in unwritable.stdout


@pytest.mark.parametrize(("path", "kept"), [("k/a.h", 7), ("host.h", 1), ("k/b.py", 1)])
def test_only_kernel_code_is_stored_around_a_finding(path, kept):
    result = Result(
        findings=[BARRIER._replace(span=span(5, 5, 33, path), notes=())],
        programs=[CheckedProgram("p", None, ("host.h", "k/b.py", "k/a.h"))],
        texts={path: SOURCE},
    )
    (source,) = json.loads(render(result, "json"))["sources"]
    assert len(source["lines"]) == kept
