"""`switches` select branches that the usual build leaves out, and whose errors count too."""

import json

import pytest

from clcheck.engine.switches import MOST_SETTINGS
from tests.projects import kernel

BROKEN = "int helper(int n) { return n +; }"


def lint(project, head, *names):
    project.write(
        {"a.cl": f"{head}\n{kernel()}", "clcheck.toml": f"switches = {json.dumps(names)}"}
    )
    return project.json()["findings"]


@pytest.mark.parametrize(
    ("condition", "option"),
    [
        ("#ifdef FAST", "FAST"),
        ("#if defined(FAST)", "FAST"),
        ("#if FAST", "FAST=1"),
        ("#if FAST == 16", "FAST=16"),
        ("#if (FAST) == 2 && 1", "FAST=2"),
    ],
)
def test_an_error_in_a_branch_that_is_off_is_a_warning(project, condition, option):
    head = f"{condition}\n{BROKEN}\n#endif"
    [found] = lint(project, head, "FAST")
    assert (found["line"], found["severity"]) == (2, "warning")
    assert found["message"].startswith(f"with `-D {option}`, this does not build: ")
    assert lint(project, head, "OTHER") == []


def test_each_compared_value_is_tried(project):
    head = f"#if BITS == 16\n{BROKEN}\n#elif BITS == 32\n#elif BITS == 64\n{BROKEN}\n#endif"
    assert [item["line"] for item in lint(project, head, "BITS")] == [2, 5]


def test_one_setting_is_one_finding(project):
    [found] = lint(project, f"#ifdef A\n{BROKEN}\nint other(void) {{ return *1; }}\n#endif", "A")
    assert [note["line"] for note in found["notes"]] == [3]


def test_an_error_of_the_usual_build_is_not_said_again(project):
    [found] = lint(project, f"{BROKEN}\n#ifdef A\n#endif", "A")
    assert found["severity"] == "error"


@pytest.mark.parametrize(
    "branch",
    [f"#error not here\n{BROKEN}", "constant int n = ALSO_FROM_THE_HOST;", '#include "a.h"'],
)
def test_a_setting_that_needs_more_from_the_host_is_not_judged(project, branch):
    assert lint(project, f"#ifdef A\n{branch}\n#endif", "A") == []


def test_a_value_that_the_user_gives_is_the_only_one(project):
    assert lint(project, f"#if A == 2\n{BROKEN}\n#endif", "A")
    assert project.found("-DA=1") == []


def test_an_edit_to_a_header_of_that_branch_alone_is_seen(project):
    project.write({"fast.h": ""})
    assert lint(project, '#ifdef A\n#include "fast.h"\n#endif', "A") == []
    assert project.write({"fast.h": BROKEN}).found() == ["fast.h:1 syntax-error"]


def test_the_settings_of_a_program_are_limited(project):
    head = "".join(f"#if A == {n}\n{BROKEN}\n#endif\n" for n in range(1, MOST_SETTINGS + 5))
    assert len(lint(project, head, "A")) == MOST_SETTINGS
