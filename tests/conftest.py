import pytest

from tests.projects import Project


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    """No test reads or fills the user's cache, and an internal error shows its traceback."""
    monkeypatch.setenv("CLCHECK_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("CLCHECK_DEBUG", "1")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project, which is the working folder."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return Project(folder)
