"""Eighty kinds of fault, each beside its nearest correct kernel. They are model-labelled."""

from pathlib import Path

import pytest

from tests.helpers import expected_in, lint, serious_places

FOLDERS = [Path(__file__).with_name(name) for name in ("cases", "history-cases")]
KINDS = sorted(path for folder in FOLDERS for path in folder.iterdir() if path.is_dir())
each_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)


def findings_in(text):
    return lint(text, text.partition("\n")[0].removeprefix("// options:"))


@each_kind
def test_the_fault_is_found_on_its_line(kind):
    text = (kind / "bad.cl").read_text()
    assert expected_in(text)
    assert expected_in(text) <= serious_places(findings_in(text))


@each_kind
def test_the_correct_kernel_gets_no_finding(kind):
    assert findings_in((kind / "good.cl").read_text()) == []
