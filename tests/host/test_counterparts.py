"""Finding hosts and kernels from one another, and what a host's builds do to a program."""

import os
import pickle

import pytest

from clcheck.engine import host_readings, host_search, tuple_cache, workers
from clcheck.engine.planner import plan_for_file
from clcheck.project.includes import Includes
from clcheck.project.program import PLACEHOLDER

STALE = ["src/host.py:3 missing-argument"]


def kernel(parameters="", name="k", body="a[get_global_id(0)] = 1;"):
    return f"kernel void {name}(global float *a{parameters}) {{ {body} }}\n"


def host(source='open("k.cl").read()', options="", local="None", name="k"):
    return (
        "import pyopencl as cl\n"
        f"p = cl.Program(ctx, {source}).build({options})\n"
        f"p.{name}(queue, (64,), {local}, data)\n"
    )


def said(project, *arguments):
    return project.found(*arguments, "--ignore", "unused-parameter,unused-function")


@pytest.fixture
def stale(project):
    return project.write({"cl/k.cl": kernel(", float gain"), "src/host.py": host()})


@pytest.mark.parametrize(
    "arguments",
    [".", "cl", "src", "cl/k.cl", "src/host.py", "--changed cl/k.cl", "--changed src/host.py"],
)
def test_either_side_finds_the_other(stale, arguments):
    assert said(stale, *arguments.split()) == STALE


def test_the_editor_sees_unsaved_text_on_both_sides(stale):
    path = str(stale.folder / "src/host.py")
    for opened in (path, str(stale.folder / "cl/k.cl")):
        (program,) = plan_for_file(opened, {path: host(local="(8,)")}).programs
        assert [launch.local_size for launch in program.host.launches] == [(8,)]


def test_hosts_can_be_left_unread(stale):
    assert said(stale, "--no-hosts") == said(stale, "--exclude", "src") == []
    assert said(stale.write({"clcheck.toml": "read-hosts = false"})) == []


def test_a_host_is_read_again_only_if_it_or_a_module_of_its_has_changed(stale, monkeypatch):
    stale.write({"src/host.py": "from names import NAME; " + host("open(NAME).read()")})
    stale.write({"src/names.py": "NAME = 'k' + '.' + 'cl'", "cl/other.cl": kernel()})
    assert said(stale) == STALE
    with monkeypatch.context() as patch:
        patch.setattr(host_readings, "read_host", None)
        assert said(stale) == STALE
    assert said(stale.write({"src/names.py": "NAME = 'other' + '.' + 'cl'"})) == []


def test_hosts_that_workers_read_give_the_same_and_are_cached(project, monkeypatch):
    for name in ("a", "b", "c", "d", "e"):
        project.write({f"{name}.cl": kernel(", float gain", name)})
        project.write({f"{name}.py": host(f'open("{name}.cl").read()', name=name)})
    alone = said(project, "-j1", "--no-cache")
    assert len(alone) == 5
    monkeypatch.setattr(workers, "_WORTH_FORKING", 0)
    assert said(project, "-j2") == alone
    monkeypatch.setattr(host_readings, "read_host", None)
    assert said(project) == alone


@pytest.mark.parametrize(
    ("text", "is_read"),
    [
        ('load("bloom")', True),
        ("cl_kernel kernel_glow;", True),
        ('load("kernels//bloom.cl")', True),
        ('"*/*.cl"; create("glow"); /* */', True),
        ("int lindbloom, glowing;", False),
        ('// bloom.cl\n/* "glow" */', False),
    ],
)
def test_a_host_is_read_for_a_file_only_if_its_code_names_it(project, text, is_read):
    project.write({"bloom.cl": kernel(name="glow"), "host.c": text})
    search = host_search.HostSearch(Includes({}), (), cache=False, editor=False)
    file, other = (str(project.folder / name) for name in ("bloom.cl", "host.c"))
    assert search.speaking_of([file], [other]) == [other] * is_read


def test_a_cache_entry_can_run_no_code(project):
    class Harmful:
        def __reduce__(self):
            return open, (str(project.folder / "ran"), "w")

    cache = tuple_cache.TupleCache(True)
    cache.store("key", Harmful())
    assert pickle.dumps(Harmful()) and cache.load("key") is None
    assert not (project.folder / "ran").exists()


def test_namesakes_are_told_apart_by_their_files_or_not_at_all(project):
    project.write({"a/k.cl": kernel(), "b/k.cl": kernel(", float gain"), "a/host.py": host()})
    project.write({"loose.py": host("make()")})
    result = project.json("--select", "launch")
    assert result["findings"] == []
    assert sorted(str(launch["program"]) for launch in result["launches"]) == ["None", "a/k.cl"]
    (project.folder / "a/k.cl").unlink()
    (project.folder / "a/host.py").unlink()
    assert said(project) == ["loose.py:3 missing-argument"]


def test_the_users_options_win_and_void_the_launches(project):
    text = "__attribute__((reqd_work_group_size(N, 1, 1))) " + kernel(body="float t[N]; t[8] = *a;")
    project.write({"k.cl": text, "host.py": host(options='"-DN=16"', local="(16,)")})
    chosen = ("--select", "launch,out-of-bounds,undefined-macro")
    assert project.found(*chosen) == []
    assert project.found(*chosen, "-DN=8") == ["k.cl:1 out-of-bounds"]
    project.write({"clcheck.toml": "host-macros = ['N']", "host.py": host(options='"-DN=8"')})
    assert "k.cl:1 out-of-bounds" in project.found(*chosen)


def test_a_macro_that_is_only_mentioned_is_a_symbol(project):
    project.write({"k.cl": kernel(body="a[get_global_id(0)] = N + M;")})
    project.write({"host.py": host(options="options()") + 'more = "-D N=%d" % n'})
    (finding,) = project.json()["findings"]
    assert finding["message"] == "`M` is not defined"


@pytest.mark.parametrize(
    "text, options",
    [
        ("#ifndef N\n#define N 4\n#endif\n%s", 'f"-DN={n}"'),
        ("#define N 4\n#ifndef OFF\n%s#endif", '"-DOFF"'),
        ("#define N 4\n#ifdef ON\n#include <more.h>\n#endif\n%s", '["-DON", *more]'),
    ],
    ids=["default", "switched off", "broken by a part of the options"],
)
def test_a_host_never_costs_a_finding_or_breaks_the_build(project, text, options):
    body = "float t[N]; t[4] = 1; a[get_global_id(0)] = t[0] = 2;"
    project.write({"k.cl": text % kernel(body=body), "host.py": host(options=options)})
    alone = project.found("--no-hosts")
    assert [f for f in alone if "out-of-bounds" in f]
    assert project.found("--ignore", "launch") == alone


def test_a_driver_is_given_the_kernels_own_default(project):
    project.write({"k.cl": "#ifndef N\n#define N 4\n#endif\n" + kernel()})
    project.write({"host.py": host(options='f"-DN={n} -DM=2"')})
    (program,) = plan_for_file(str(project.folder / "k.cl")).programs
    assert dict(program.options.defines) == {"N": PLACEHOLDER + "N", "M": "2"}
    assert program.with_own_defaults().options.defines == (("M", "2"),)


def test_each_build_is_a_program_until_there_are_many(project):
    project.write({"k.cl": kernel(body="float t[N]; t[2] = 1; a[get_global_id(0)] = t[2];")})
    text = (
        "import pyopencl as cl\nfor n in %s: cl.Program(c, open('k.cl').read()).build(f'-DN={n}')"
    )
    project.write({"host.py": text % "(2, 4, 2)"})
    assert (len(project.checked()), project.found()) == (2, ["k.cl:1 out-of-bounds"])
    assert len(project.write({"host.py": text % "range(3, 12)"}).checked()) == 1


def test_a_joined_file_comes_behind_those_that_it_needs(project):
    files = {"types.cl": "typedef float real;", "other.cl": kernel(name="other")}
    files["k.cl"] = kernel(", real n", body="a[get_global_id(0)] = n * SCALE;")
    source = f'"#define SCALE 2\\n" + "".join(open(name).read() for name in {list(files)})'
    project.write(files | {"host.py": host(source)})
    assert project.found() == ["host.py:3 missing-argument"]
    (program,) = (p for p in project.json("k.cl")["programs"] if p["name"] == "k.cl")
    assert program["files"] == ["host.py", "types.cl", "k.cl"]


def test_a_file_that_is_joined_on_from_elsewhere_excuses_its_names(project):
    project.write({"k.cl": kernel(body="a[get_global_id(0)] = helper();")})
    project.write({"host.py": host('open(path("lib/helpers.cl")).read() + open("k.cl").read()')})
    assert project.found() == []


def test_a_kernel_in_another_modules_string(project):
    project.write({"source.py": f'S = """{kernel(", float gain")}"""'})
    project.write({"host.py": "from source import S; " + host("S")})
    assert said(project) == said(project, "host.py") == ["host.py:3 missing-argument"]
    assert said(project, "source.py") == ["host.py:3 missing-argument"]


def test_a_host_that_cannot_be_read_is_said_to_be(project):
    project.write({"k.cl": kernel(), "host.py": host() + "x = ("})
    (launch,) = project.json()["launches"]
    assert launch["program"] is None and "cannot be read as Python" in launch["reason"]


def test_a_call_is_one_launch_however_often_it_runs(project):
    text = host().replace("p.k(queue, (64,)", "for n in (8, 16): p.k(queue, (n,)")
    (launch,) = project.write({"k.cl": kernel(), "host.py": text}).json()["launches"]
    assert (launch["program"], launch["global_size"]) == ("k.cl", None)


def test_a_string_whose_build_is_not_seen_fails_no_run_that_did_not_ask_for_it(project):
    source = repr(kernel(body="a[get_global_id(0)] = N;"))
    project.write({"host.py": host(source, "options()")})
    assert (
        project.run("lint").exit_code == project.run("lint", "--changed", "host.py").exit_code == 0
    )
    assert project.found() == ["host.py:2 skipped-template"]
    assert project.found("host.py") == ["host.py:2 undefined-macro"]
    assert project.write({"host.py": host(source)}).found() == ["host.py:2 undefined-macro"]


def test_a_large_projects_files_are_opened_again_only_if_they_change(stale, monkeypatch):
    stale.write({f"other/{n}.py": "x = 1" for n in range(50)})
    for path in stale.folder.rglob("*.py"):
        os.utime(path, (1, 1))
    assert said(stale, "cl/k.cl") == STALE
    opened, read_bytes = [], host_search.read_bytes
    monkeypatch.setattr(host_search, "read_bytes", lambda p: opened.append(p) or read_bytes(p))
    stale.write({"other/7.py": host()})
    assert said(stale, "cl/k.cl") == ["other/7.py:3 missing-argument", *STALE]
    assert [os.path.basename(path) for path in opened] == ["7.py", "k.cl"]
