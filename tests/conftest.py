import os

import pytest

from clcheck.devices.inventory import libraries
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


@pytest.fixture(scope="session")
def pocl(tmp_path_factory):
    """The variables that leave PoCL as the only driver."""
    library = next((library for library in libraries() if "libpocl" in (library or "")), None)
    if library is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PoCL is not installed")
    vendors = tmp_path_factory.mktemp("vendors")
    (vendors / "pocl.icd").write_text(library + "\n")
    return {"OCL_ICD_VENDORS": str(vendors), "POCL_MAX_PTHREAD_COUNT": "1"}
