"""Whole algorithms: each is quiet as written, and is reported without any one of its barriers."""

import re
from pathlib import Path

import pytest

from clcheck.project.launches import Launch
from clcheck.project.options import parse_sizes
from tests.helpers import lint

KERNELS = sorted(Path(__file__).with_name("kernels").glob("*.cl"))


def findings(text, sized):
    launch = Launch(parse_sizes(text.split()[3])) if sized else Launch()
    return lint(text, select="concurrency", launches=(("*", launch),))


@pytest.mark.parametrize("sized", [True, False])
@pytest.mark.parametrize("path", KERNELS, ids=lambda path: path.stem)
def test_each_barrier_is_missed_and_nothing_else(path, sized):
    text = path.read_text()
    assert [finding.message for finding in findings(text, sized)] == []
    lines = text.split("\n")
    needed = [n for n, line in enumerate(lines) if re.fullmatch(r"\s*barrier\(.*\);", line)]
    assert needed
    for n in needed:
        found = findings("\n".join([*lines[:n], ";", *lines[n + 1 :]]), sized)
        assert len(found) == 1, f"without line {n + 1}: {[f.message for f in found]}"
