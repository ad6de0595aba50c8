"""Imports run one way, and heavy libraries load only on the paths that use them."""

import ast
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# Each may import those before it. The modules at the package's top come before all of them.
LAYERS = [
    *("syntax", "project", "semantics", "ir", "symbolic", "host", "recording"),
    *("analysis", "checks", "engine", "init"),
    *("doctor", "devices", "recorder", "output", "api", "server", "cli", "__init__", "__main__"),
]


def layer(name):
    return LAYERS.index(name) if name in LAYERS else -1


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "clcheck" and name[1:])


def test_imports_run_one_way():
    backwards = [
        f"{path.relative_to(ROOT)} imports {part}"
        for path in (ROOT / "clcheck").rglob("*.py")
        for part in imported_parts(path)
        if layer(part) > layer(path.relative_to(ROOT).parts[1].removesuffix(".py"))
    ]
    assert backwards == []


def imported_at_run_time(node):
    """Also inside functions; not for the type checker alone, nor to print an object."""
    if isinstance(node, ast.ImportFrom):
        for alias in node.names:
            inner = Path(*node.module.split("."), alias.name)
            is_module = (ROOT / inner).is_dir() or (ROOT / inner).with_suffix(".py").exists()
            yield ".".join(inner.parts) if is_module else node.module
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    if not is_for_types and getattr(node, "name", "") != "__repr__":
        for child in ast.iter_child_nodes(node):
            yield from imported_at_run_time(child)


def test_modules_import_one_another_in_no_circle():
    imports = {}
    for path in (ROOT / "clcheck").rglob("*.py"):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        imports[name] = set(imported_at_run_time(ast.parse(path.read_text())))
    TopologicalSorter(imports).prepare()  # raises CycleError, which names the circle


def test_every_package_ships():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT) for path in (ROOT / "clcheck").rglob("*.py")}
    assert {".".join(folder.parts) for folder in folders} <= set(listed)


@pytest.mark.parametrize("example", ["saxpy.cl", "reduce.cl"])
def test_a_plain_lint_loads_no_heavy_library(example):
    command = [sys.executable, "-X", "importtime", "-m", "clcheck", "lint", "--no-cache", example]
    report = subprocess.run(command, cwd=ROOT / "examples", capture_output=True, text=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "clcheck.semantics.frontend" in loaded
    assert not loaded & {"z3", "lark", "jinja2", "rich", "pyopencl", "pycparser", "pygls"}
