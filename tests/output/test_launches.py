"""Launches and contracts in each format, and where the output goes."""

import json
from dataclasses import replace
from xml.etree.ElementTree import fromstring

import pytest
from markdown_it import MarkdownIt

from clcheck.findings import Span
from clcheck.output import contracts, emit, render
from clcheck.output.merging import merge_results
from clcheck.output.stored import load
from clcheck.result import Contract, Kernel, Result
from tests.output.samples import BARRIER, CONTRACT, LITERAL, RACE, UNDECLARED, hosted, hostile


def test_json_has_the_public_keys_and_opens_whole(tmp_path):
    (tmp_path / "run.json").write_text(text := render(hosted(), "json"))
    data = json.loads(text)
    launch = {"kernel": "blur", "count": 12, "global_size": [128], "local_size": [32]}
    assert data["launches"][0].items() >= (launch | {"verdict": "safe", "reason": None}).items()
    contract = data["kernels"][0]["contract"]
    need = {"parameter": "in", "access": "read", "elements": "n + taps - 1"}
    assert contract["buffers"][0].items() >= need.items()
    assert contract["requires"] == ["get_local_size(0) <= 64"]
    assert replace(load(str(tmp_path / "run.json")), excerpts=None) == replace(hosted(), texts={})


def test_text_counts_launches_and_gives_reasons():
    text = render(hosted(), "text")
    assert (
        "Launches\n"
        "  faulty    blur (global 1100): overruns `out`\n"
        "  unknown   deep (global 64 x 8, local 8 x 8): indexed by data\n"
        "  unmatched gone (at host.py:40): no such kernel\n\n"
    ) in text
    assert "Recorded 15 launches, 3 distinct: 1 safe, 1 faulty, 1 unknown.\n" in text
    assert "2 launches in host code: 1 matched to a kernel (1 unknown), 1 could not be" in text


@pytest.mark.parametrize("format", ["concise", "sarif", "github", "gitlab", "junit", "markdown"])
def test_no_format_passes_over_a_launch_that_was_not_judged(format):
    text = render(hosted(), format)
    assert "indexed by data" in text and "no such kernel" in text


def test_junit_has_a_test_for_each_launch():
    suite = fromstring(render(hosted(), "junit")).find("testsuite[@name='launches']")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["5", "1", "3"]


def test_merging_keeps_each_launch_and_contract_once():
    shard = hosted()
    shard.launches = [launch._replace(program=None) for launch in shard.launches]
    shard.kernels[0] = shard.kernels[0]._replace(contract=None, verdict="race-free")
    merged = merge_results({"a": hosted(), "b": shard, "c": hosted()})
    assert merged.launches == hosted().launches
    blur = [(k.verdict, k.contract) for k in merged.kernels if k.name == "blur"]
    assert blur == [("race-free", CONTRACT)]


def test_much_text_ends_with_what_matters_most():
    habits = [LITERAL._replace(span=Span("z.cl", line), variants=()) for line in range(1, 31)]
    text = render(Result([UNDECLARED, BARRIER, *habits]), "text")
    by_rule, start, _ = text.split("\n\n")[-3:]
    assert by_rule.split()[3:] == [
        *("warning", "30", "double-literal", "error", "1", "build-error"),
        *("error", "1", "divergent-barrier"),
    ]
    places = [line.split()[0] for line in start.splitlines()[1:]]
    assert places == ["k/blur.cl:5:5:", "k/blur.cl:6:20:", "z.cl:1:1:", "z.cl:2:1:", "z.cl:3:1:"]
    errors = [UNDECLARED._replace(span=Span("z.cl", line)) for line in range(1, 31)]
    assert "[data-race]" in render(Result([RACE, *errors]), "text").partition("Start with")[2]
    assert "Start with" not in render(hosted(), "text")


def test_the_result_can_leave_standard_output_alone(tmp_path, capsys):
    emit(hosted(), "text", stderr=True)
    assert capsys.readouterr() == ("", render(hosted(), "text"))
    emit(hosted(), "json", output=str(tmp_path / "out"), stderr=True)
    assert capsys.readouterr() == ("", "")
    assert (tmp_path / "out").read_text() == render(hosted(), "json")


def test_contracts_as_text():
    result = hosted()
    result.kernels.append(Kernel("idle", "k/idle.cl", 2, contract=Contract()))
    assert contracts.render(result) == (
        "blur [fast]  k/blur.cl:1\n"
        "  Buffer  Access  Least length, in elements  Line\n"
        "  in      read    n + taps - 1               6\n"
        "  out     write   n | 1 is enough            k/common.h:2\n"
        "  table   read    indexed by in[i]           4\n"
        "  Requires                     Why                   Line\n"
        "  get_local_size(0) <= 64      tile has 64 elements  3\n"
        "  in and out must not overlap\n\n"
        "deep  k/deep.cl:3\n"
        "  Its needs are not known: the solver reached its limit\n\n"
        "idle  k/idle.cl:2\n"
        "  Needs nothing from its host.\n"
    )


def test_contracts_stay_text_in_markdown_and_html():
    as_html = MarkdownIt("commonmark").enable("table").render
    assert "<td><code>n | 1</code> is enough</td>" in as_html(
        contracts.render(hosted(), "markdown")
    )
    (kernel,) = hostile().kernels
    for page in (as_html(contracts.markdown(kernel)), contracts.html(kernel)):
        assert "&lt;script&gt;" in page and "<script" not in page and "\x1b" not in page
