"""Hosts whose sizes are not known, each with one slip and without it. They are model-written.

In `slips.txt`, a line `=== rule: title` opens a project, and `--- name` one of its files.
`«wrong¦right»` marks the slip. `@NAME@` stands for a file from before the first project.
"""

import re
from pathlib import Path

import pytest

from tests.helpers import version


def files_in(text):
    return dict(re.findall(r"^--- (\S+)\n(.*?)(?=^--- |\Z)", text, re.M | re.S))


HEAD, *PROJECTS = Path(__file__).with_name("slips.txt").read_text("utf-8").split("\n=== ")
SHARED = files_in(HEAD)


@pytest.mark.parametrize("text", PROJECTS, ids=lambda text: text.partition("\n")[0])
def test_the_slip_is_found_and_its_remedy_is_not(text, project):
    whole = re.sub(r"@(\w+)@", lambda name: SHARED[name[1]], text)
    for side, rules in (1, [text.partition(":")[0]]), (2, []):
        findings = project.write(files_in(version(whole, side))).json(".")["findings"]
        assert [it["rule"] for it in findings if it["severity"] != "note"] == rules
