"""Sixty kinds of fault, each beside its nearest correct kernel. They are model-labelled."""

from pathlib import Path

import pytest

from tests.helpers import is_serious, lint

KINDS = sorted(path for path in (Path(__file__).parent / "cases").iterdir() if path.is_dir())
each_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)


def findings_in(text):
    return lint(text, text.partition("\n")[0].removeprefix("// options:"))


@each_kind
def test_the_fault_is_found_on_its_line(kind):
    text = (kind / "bad.cl").read_text()
    marked = {number for number, line in enumerate(text.split("\n"), 1) if "// expect" in line}
    serious = [finding for finding in findings_in(text) if is_serious(finding)]
    assert marked & {place.span.line for found in serious for place in (found, *found.notes)}


@each_kind
def test_the_correct_kernel_gets_no_finding(kind):
    assert findings_in((kind / "good.cl").read_text()) == []
