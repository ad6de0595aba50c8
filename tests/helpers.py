"""Checking a piece of source in one call."""

import os
import re
import shutil

import pytest

from clcheck.catalogue import Selection
from clcheck.engine.lint import lint_programs
from clcheck.engine.session import Session
from clcheck.project.options import parse_options
from clcheck.project.program import Program, Source


def program(text, options="", **fields):
    return Program("test.cl", (Source("test.cl", text),), parse_options(options), **fields)


def parse(text, options=""):
    return Session().parse(program(text, options))


def lint(text, options="", select=(), **fields):
    """The findings of the default rules, or of those selected."""
    selection = Selection((select,) if isinstance(select, str) else tuple(select))
    found = lint_programs([program(text, options, **fields)], selection, cache=False).findings
    assert not [finding.message for finding in found if finding.rule == "internal-error"]
    return found


def expected_in(text):
    """The lines marked `// expect: rule-name, ...`, each with a rule."""
    return {
        (number, rule)
        for number, line in enumerate(text.split("\n"), 1)
        for marks in re.findall(r"// expect: ([\w, -]+)", line)
        for rule in marks.replace(",", " ").split()
    }


def version(text, side):
    """With the first or the second side of each `«wrong¦right»`."""
    return re.sub(r"«(.*?)¦(.*?)»", rf"\{side}", text, flags=re.S)


def expect(text, options="", select=(), **fields):
    """The findings must be exactly those on the lines marked `// expect: rule-name, ...`."""
    wanted = expected_in(text)
    found = lint(text, options, select, **fields)
    said = [f"{f.span.line}: {f.rule}: {f.message}" for f in found]
    assert {(f.span.line, f.rule) for f in found} == wanted, f"wanted {sorted(wanted)}, got {said}"
    return found


def is_serious(finding):
    """A warning or an error, or a note of a rule that is a warning only where it bites."""
    return finding.severity != "note" or finding.rule in ("double-literal", "inline-without-static")


def serious_places(findings):
    """Each line that a serious finding or one of its notes points at, with the rule."""
    serious = filter(is_serious, findings)
    return {(place.span.line, it.rule) for it in serious for place in (it, *it.notes)}


def need(tool):
    """The path of a real program. Without it a test is skipped, but never in CI."""
    path = shutil.which(tool)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{tool} is not installed")
    return path
