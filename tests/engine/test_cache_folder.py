"""What the cache keeps in its folder, and what it removes."""

import os
from pathlib import Path

import pytest

from clcheck.engine import cache
from tests.projects import SLIP, kernel


@pytest.fixture
def results(project, monkeypatch):
    monkeypatch.setenv("CLCHECK_CACHE_DIR", str(project.folder))
    return Path("results")


def test_trimming_removes_only_the_caches_own_files(project, results, monkeypatch):
    project.write({"a.cl": kernel(), "results/experiment.json": "mine"})
    monkeypatch.setattr(cache, "MAX_BYTES", 1)
    project.run("lint")
    assert os.listdir(results) == ["experiment.json"]


def test_a_headers_findings_are_kept_once_and_their_loss_is_a_miss(project, results):
    project.write({"h.h": kernel(SLIP)} | {f"{name}.cl": '#include "h.h"' for name in "abc"})
    found = project.found()
    (shared,) = (path for path in results.glob("*.json") if "unused-result" in path.read_text())
    assert project.found() == found == ["h.h:2 unused-result"]
    shared.unlink()
    assert project.found() == found
