"""Neither the cache, nor workers, nor sharing a header's work may ever change a result."""

import gc
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from clcheck.catalogue import Selection
from clcheck.engine import cache, checker, workers
from clcheck.engine.lint import lint_programs
from clcheck.errors import ClcheckError
from clcheck.findings import merge
from clcheck.project.options import parse_options
from clcheck.project.program import Program, Source
from clcheck.semantics.tree import Function

# Each line of a file is one of a few choices, so that edits change what other files mean.
HEADER = [
    ["#ifndef SIZE\n#define SIZE 8\n#endif", "#undef SIZE\n#define SIZE 4"],
    ["#ifndef WIDE\ntypedef float real;\n#else\ntypedef float4 real;\n#endif", "typedef int real;"],
    ['#include "extra.h"', "", "#pragma pack(1)"],
    ["struct item { char tag; real value; };", "struct item;", "struct item { bool tag; };"],
    ["real scale(real x);", "static real scale(real x) { return x * FACTOR; }"],
    ["float first(real x) { return x; }", "inline float first(real x) { return scale(x); }"],
    ["#if SIZE > 4\nvoid sync(void) { barrier(CLK_LOCAL_MEM_FENCE); }\n#endif", "#define sync()"],
    ["int pick(int *p) { return p[SIZE - 1]; }", "int pick(int *p) { return p[6] }"],
]
SOURCE = [
    ["", "#define WIDE", "#define SIZE 16", "#define FACTOR 2", "constant int FACTOR = 3;"],
    [
        '#include "common.h"',
        '#include "common.h"',
        '#define scale(x) half_exp(x)\n#include "common.h"',
    ],
    ["", "real scale(real x) { return first(x); }", "struct item { int tag; };"],
    ["kernel void k(global struct item *items, global real *out) {"],
    ["int a[6] = {0}; local real t[SIZE]; t[get_local_id(0)] = pick(a);"],
    ["sync();", "if (get_local_id(0)) sync();", ""],
    ["out[get_global_id(0)] = first(t[0]); }", "out[0] = scale(t[1]) + items->tag; }"],
]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLCHECK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(workers, "_WORTH_A_PROCESS", 1)


def programs(*names, options=""):
    return [Program(name, (Source(name),), parse_options(options)) for name in names]


def entries():
    return sorted(Path("cache/results").iterdir())


def rules(result):
    return [finding.rule for finding in result.findings]


@pytest.mark.parametrize("seed", range(3))
def test_every_way_to_run_agrees_across_edits(seed):
    chance = random.Random(seed)
    names = [f"k{number}.cl" for number in range(6)]
    files = {"common.h": HEADER, "extra.h": [["", "#define FACTOR 1.0"]]}
    files |= dict.fromkeys(names, SOURCE)
    seen = set()
    for step in range(15):
        for name in chance.sample(sorted(files), len(files) if step == 0 else 2):
            Path(name).write_text("\n".join(map(chance.choice, files[name])))
        if chance.random() < 0.2:
            Path("extra.h").unlink(missing_ok=True)
        given = programs(*names, options=chance.choice(["", "", "-DWIDE"]))
        alone = [lint_programs([program], cache=False) for program in given]
        wanted = merge([finding for result in alone for finding in result.findings])
        for way in ({"cache": False, "jobs": 1}, {"cache": False, "jobs": 2}, {}, {}):
            result = lint_programs(given, **way)
            assert result.findings == wanted
            assert result.kernels == [kernel for one in alone for kernel in one.kernels]
        seen.update(rules(result))
    assert len(seen) > 5


def test_an_unchanged_program_is_not_checked_again(monkeypatch):
    Path("a.cl").write_text("int x;")
    first = lint_programs(programs("a.cl"))
    monkeypatch.setattr(checker, "check_program", None)
    assert lint_programs(programs("a.cl")) == first


def test_an_edit_that_keeps_the_size_and_the_time_is_noticed():
    Path("a.cl").write_text("int f();")
    before = os.stat("a.cl")
    assert rules(lint_programs(programs("a.cl"))) == []
    Path("a.cl").write_text("int f  ;")
    os.utime("a.cl", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert rules(lint_programs(programs("a.cl"))) == ["program-scope-variable"]


def test_a_new_header_that_hides_another_is_noticed():
    Path("inc").mkdir()
    Path("inc/h.h").write_text("")
    Path("a.cl").write_text('#include "h.h"')
    assert rules(lint_programs(programs("a.cl", options="-Iinc"))) == []
    Path("h.h").write_text("#error nearer")
    assert rules(lint_programs(programs("a.cl", options="-Iinc"))) == ["error-directive"]


def test_the_selection_is_part_of_the_key():
    Path("a.cl").write_text("int x;")
    assert rules(lint_programs(programs("a.cl"), Selection(ignore=("language",)))) == []
    assert rules(lint_programs(programs("a.cl"))) == ["program-scope-variable"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"",
        lambda data: data[:-9],
        lambda data: data.replace(b"error", b"note"),
        bytes.upper,
    ],
)
def test_a_damaged_entry_is_a_miss(damage):
    Path("a.cl").write_text("int x;")
    wanted = lint_programs(programs("a.cl"))
    (entry,) = entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert lint_programs(programs("a.cl")) == wanted


def test_a_cache_that_cannot_be_written_changes_nothing():
    Path("a.cl").write_text("int x;")
    Path("cache").write_text("a file stands where the folder should")
    assert rules(lint_programs(programs("a.cl"))) == ["program-scope-variable"]


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 40_000)
    Path("a.cl").write_text("int x;")
    for number in range(40):
        lint_programs(programs("a.cl", options=f"-DN={number}"))
    assert 0 < len(entries()) < 10


def test_runs_at_the_same_time_agree():
    for number in range(20):
        Path(f"k{number}.cl").write_text(f"int x{number};")
    command = [sys.executable, "-m", "clcheck", "lint", "--format", "concise"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(4)]
    outputs = {run.communicate()[0] for run in runs}
    assert outputs == {subprocess.run(command, capture_output=True, text=True).stdout}
    assert outputs.pop().count("[program-scope-variable]") == 20


def die(session, program):
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_killed_worker_is_a_clear_error():
    given = [Program(name, (Source(name, "int x;"),), parse_options("")) for name in "ab"]
    with pytest.raises(ClcheckError, match="worker process was killed"):
        workers.run_all(die, given, jobs=2)


def test_a_fault_in_one_program_spares_the_others(monkeypatch):
    Path("a.cl").write_text("")
    Path("b.cl").write_text("int x;")
    monkeypatch.delenv("CLCHECK_DEBUG")
    run_rules = checker._run_rules

    def fail_on_a(context, *rest):
        return 1 / 0 if context.program.name == "a.cl" else run_rules(context, *rest)

    with monkeypatch.context() as patched:
        patched.setattr(checker, "_run_rules", fail_on_a)
        result = lint_programs(programs("a.cl", "b.cl"), jobs=1)
    assert rules(result) == ["internal-error", "program-scope-variable"]
    assert result.failure == "1 program could not be checked"
    assert rules(lint_programs(programs("a.cl"))) == []  # the failure was not cached


def test_finished_programs_are_freed(monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_COLLECTING", 1000)
    monkeypatch.setattr(workers, "_collect_at", 1000)
    body = "int f(int x) { int y = x; %s return y; }" % ("y += x;" * 500)
    given = [Program("a", (Source("a", f"{body} // {n}"),), parse_options("")) for n in range(40)]

    def trees_alive(session, program):
        checker.check_program(session, program, Selection())
        return sum(type(thing) is Function for thing in gc.get_objects())

    gc.collect()
    alive = workers.run_all(trees_alive, given, jobs=1)
    assert max(alive) - alive[0] < 20
