"""The hooks, the action and the manual's recipes, each run by the tool that it is for."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from clcheck.cli import main
from clcheck.project.config import ENTRY_KEYS, RECIPE_KEYS, TOP_KEYS
from clcheck.project.patterns import expand_braces
from tests.helpers import need
from tests.projects import Project, kernel, using

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def files_in(page):
    """The YAML blocks, by the path in their first line."""
    return {block.split()[1]: block for block in blocks(page, "yaml")}


@pytest.mark.parametrize("text", blocks("recipes.md", "toml") + blocks("configuration.md", "toml"))
def test_each_configuration_is_short_and_valid(project, text):
    assert text.count("\n") <= 30
    config = tomllib.loads(text)
    patterns = ["a.cl", *(f"{folder}/a.h" for folder in config.get("include-dirs", ()))]
    for table in (config, *config.get("programs", ())):
        for value in (table.get(key, []) for key in ("files", "sources", "prepend")):
            patterns += [value] if isinstance(value, str) else value
    names = [
        re.sub(r"\*|\[(\w)\w*]", r"\1x", name)
        for pattern in patterns
        for name in expand_braces(pattern)
    ]
    project.write(dict.fromkeys(names, "") | {"clcheck.toml": text})
    assert project.checked()


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", page.read_text()))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_manuals_links_lead_somewhere():
    pages = sorted(ROOT.glob("docs/*.md"))
    dead = []
    for page in (*ROOT.glob("*.md"), *pages, *ROOT.glob("rules/*.md")):
        prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text())
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / (file or page.name)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                dead.append(f"{page.name}: {file}#{anchor}")
    assert dead == []
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in pages if f"](docs/{page.name}) |" not in readme] == []


def test_the_manual_has_every_key():
    manual = (ROOT / "docs" / "configuration.md").read_text()
    rows = "".join(line.split("|")[1] for line in manual.splitlines() if line.startswith("| `"))
    assert [key for key in TOP_KEYS + RECIPE_KEYS + ENTRY_KEYS if f"`{key}`" not in rows] == []


def test_the_manuals_suppressions_hide_real_findings(project):
    (source,) = blocks("configuration.md", "c")
    assert project.write({"a.cl": source}).found() == []
    assert len(project.write({"a.cl": source.replace("clcheck:", "")}).found()) == 2


@pytest.fixture
def tutorial(project, pocl, monkeypatch):
    """A copy of the tutorial's project, with PoCL as the only driver."""
    need("cc")
    for name, value in pocl.items():
        monkeypatch.setenv(name, value)
    shutil.copytree(ROOT / "examples" / "tutorial", project.folder, dirs_exist_ok=True)
    return project


def shell(script):
    command = [need("bash"), "-c", script]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def follow_edit(project, diff):
    """Apply a `diff` block, whose first line names the file, as a reader would by hand."""
    heading, *lines = diff.splitlines(keepends=True)
    name = heading.split()[1]
    old, new = ("".join(it[1:] or it for it in lines if it[0] != other) for other in "+-")
    assert project.read(name).count(old) == 1, diff
    project.write({name: project.read(name).replace(old, new)})


def follow_session(session):
    """Each command must print what the page shows. A line `[...]` stands for any lines."""
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", session):
        printed = re.sub(r"(?m) +$", "", shell(command).stdout)
        pattern = "(?:.*\n)*".join(map(re.escape, shown.split("[...]\n")))
        assert re.fullmatch(pattern, printed), f"$ {command}\n{printed}"


def test_the_tutorial(tutorial, with_our_hooks):
    text = (ROOT / "docs" / "tutorial.md").read_text()
    for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", text):
        if language == "console":
            follow_session(block)
        elif language == "diff":
            follow_edit(tutorial, block)
        elif language in ("toml", "yaml"):
            tutorial.write({block.split()[1]: with_our_hooks(block)})
        else:  # the first step, which the fixture has taken
            assert "examples/tutorial" in block
    assert "launch-out-of-bounds" in tutorial.read("report.html")
    workflow = files_in("tutorial.md")[".github/workflows/kernels.yml"]
    assert f"$ {re.search(r'clcheck lint.*', workflow)[0]}\n" in text


def test_the_api_examples(tutorial):
    """They pass on the tutorial's project once it is mended, and not before."""
    names = {}
    exec("".join(blocks("api.md", "python")), names)
    compile_host = "cc -g main.c -lOpenCL -o smooth"
    assert shell(compile_host).returncode == 0
    with pytest.raises(AssertionError, match="launch-out-of-bounds"):
        names["test_application"]()
    for diff in blocks("tutorial.md", "diff")[:2]:
        follow_edit(tutorial, diff)
    assert shell(compile_host).returncode == 0
    tests = [test for name, test in names.items() if name.startswith("test_")]
    assert len(tests) == 4
    for test in tests:
        test()
    names["make_kernel"] = lambda _: "kernel void k(global ulong *p) { *(global int *)*p = 1; }"
    with pytest.raises(AssertionError, match="not-analysed"):
        names["test_kernel"]()


def test_the_recipes_commands_parse():
    commands = re.findall(
        r"(?m)^ *- (?:run: )?clcheck (\w+) ([^>\n]*)", "".join(files_in("ci.md").values())
    )
    assert len(commands) >= 6
    for name, arguments in commands:
        command = main.get_command(None, name)
        command.make_parser(command.context_class(command)).parse_args(arguments.split())


def test_the_workflows_pass_actionlint(project):
    """The action is used from the same repository here, so that its inputs are checked too."""
    files = {
        name: text.replace("uses: OWNER/clcheck@REVISION", "uses: ./")
        for name, text in files_in("ci.md").items()
        if name.startswith(".github/")
    }
    assert len(files) == 3 and "uses: ./" in "".join(files.values())
    tutorial = files_in("tutorial.md")[".github/workflows/kernels.yml"]
    files[".github/workflows/tutorial.yml"] = tutorial
    project.write(files | {"action.yml": (ROOT / "action.yml").read_text()}).git("init")
    done = subprocess.run([need("actionlint")], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_action_runs_with_its_defaults(project, tmp_path):
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    (tmp_path / "clcheck").symlink_to(sys.prefix)  # stands for what the step before installs
    project.write({"my kernels/a.cl": using("oops"), "b.cl": using("oops"), "shlex.py": "1 / 0"})
    inputs = {"ARGS": action["inputs"]["args"]["default"], "SRC": "'my kernels'"}
    done = subprocess.run(
        [need("bash"), "-e", "-c", action["runs"]["steps"][-1]["run"]],
        env=os.environ | inputs | {"RUNNER_TEMP": str(tmp_path), "RUNNER_OS": "Linux"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stderr
    assert re.findall("::error .*file=(.*?),line=2,", done.stdout) == ["my kernels/a.cl"]


@pytest.fixture
def with_our_hooks(tmp_path, monkeypatch):
    """Points a page's configuration at a copy of our hook file.

    That copy uses this environment, so pre-commit needs no network.
    """
    need("git")
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    ours = (
        (ROOT / ".pre-commit-hooks.yaml")
        .read_text()
        .replace("language: python", "language: system")
    )
    source = Project(tmp_path / "clcheck").write({".pre-commit-hooks.yaml": ours})
    for command in ("init", "add .", "commit -m hooks"):
        source.git(*command.split())
    ours = f"repo: {source.folder}\n    rev: {source.git('rev-parse', 'HEAD').stdout.strip()}"
    return lambda text: re.sub(r"repo: \S+/OWNER/clcheck\n +rev: REVISION", ours, text)


@pytest.fixture
def hooked(project, with_our_hooks):
    """A repository with the manual's hooks installed by the real pre-commit."""
    config = with_our_hooks(files_in("ci.md")[".pre-commit-config.yaml"])
    project.write({".pre-commit-config.yaml": config}).git("init")
    subprocess.run([shutil.which("pre-commit"), "install"], check=True, capture_output=True)
    return project


def commit(project, files):
    project.write(files).git("add", ".")
    done = project.git("commit", "-m", "change")
    return done.returncode, done.stderr


def test_the_hooks_under_pre_commit(hooked):
    files = {
        "clcheck.toml": "include-dirs = 'inc'\nexclude = 'vendor'",
        "inc/limits.h": "#define LIMIT 1\n",
        "k/my kernel.cl": '#include "limits.h"\n' + using("LIMIT"),
        "k/other.cl": kernel(),
        "vendor/lisp.cl": "(defun f ())",
        "main.cpp": "class Host;",
    }
    status, output = commit(hooked, files)
    assert status == 0 and re.search(r"clcheck\.+Passed", output), output

    status, output = commit(hooked, {"inc/limits.h": "#define LIMTI 1\n"})
    assert status == 1 and "k/my kernel.cl:3" in output and "in 1 program" in output, output

    fixable = "inline int one(void) { return 1; }\n#define LIMIT one()\n"
    status, output = commit(hooked, {"inc/limits.h": fixable})
    assert status == 1 and "files were modified by this hook" in output, output
    assert hooked.read("inc/limits.h") == "static " + fixable
    assert commit(hooked, {})[0] == 0

    hooked.write({"k/other.cl": using("oops")})
    command = "pre-commit run clcheck-build --hook-stage pre-push --files k/other.cl"
    done = subprocess.run(command.split(), capture_output=True, text=True)
    assert done.returncode == 1 and "error[build-error]" in done.stdout, done.stdout
