"""Builds on the real drivers. One run takes many programs, since starting a driver is the cost."""

import hashlib
import shutil
from pathlib import Path

import pytest

from clcheck.devices.builds import build_programs
from clcheck.project.launches import Launch
from clcheck.project.options import parse_options
from clcheck.project.program import PLACEHOLDER, Anchor, Program, Source

LOGS = Path(__file__).with_name("logs")
REAL = ("pocl", "rusticl", "oclgrind")
OK = "kernel void k(global int *o) { o[0] = 1; }\n"


def program(name, text=None, options="", **fields):
    return Program(name, (Source(name, text),), parse_options(options), **fields)


def by_driver(result, name, debug=False):
    """The program's builds, in the order of REAL."""
    builds = [build for build in result.builds if (build.program, build.debug) == (name, debug)]
    return [build for driver in REAL for build in builds if driver in build.device.lower()]


def statuses(result, name, debug=False):
    return [build.status for build in by_driver(result, name, debug)]


def places(findings, rule):
    return [(f.span.path, f.span.line, f.span.column) for f in findings if f.rule == rule]


def with_local(count, attribute=""):
    body = f"local int t[{count}]; t[o[0]] = 1; barrier(CLK_LOCAL_MEM_FENCE); o[0] = t[o[1]];"
    return f"kernel {attribute} void k(global int *o) {{ {body} }}\n"


def test_each_status_on_each_driver(machine):
    machine.install(*REAL)
    shutil.copytree(LOGS, machine.folder, dirs_exist_ok=True)
    expected = {
        "recursion.cl": ["crashed", "crashed", "ok"],
        "asm.cl": ["suspect", "crashed", "crashed"],
        "ok.cl": ["ok", "ok", "ok"],
        "warning.cl": ["warnings", "ok", "warnings"],  # Mesa drops the log of a success
        "error.cl": ["failed"] * 3,
        "include.cl": ["failed"] * 3,
        "line.cl": ["failed"] * 3,
        "link.cl": ["failed", "failed", "suspect"],
    }
    result = build_programs([program(name) for name in expected], jobs=1)
    assert {name: statuses(result, name) for name in expected} == expected
    assert result.exit_status == 1

    errors = [f for f in result.findings if f.rule == "build-error"]
    assert [(f.span[:3], len(f.devices)) for f in errors] == [
        (("bad.h", 3, 16), 3),
        (("error.cl", 3, 12), 3),
        (("line.cl", 4, 12), 3),
        (("link.cl", 4, 12), 2),
    ]
    pocl, rusticl, _ = by_driver(result, "recursion.cl")
    assert (pocl.stage, rusticl.stage) == ("codegen", "kernels")
    assert "SIGSEGV" in pocl.reason
    assert "invalid register name" in by_driver(result, "asm.cl")[0].reason
    pocl, _, oclgrind = by_driver(result, "link.cl")
    assert "instructions in function" not in pocl.log  # of the programs built before it
    assert "`nowhere` is not defined" in oclgrind.reason
    assert "OCLGRIND FATAL ERROR" in oclgrind.stderr
    for build in by_driver(result, "ok.cl"):
        assert build.source_hash == hashlib.sha256((LOGS / "ok.cl").read_bytes()).hexdigest()
        assert (build.options, build.stage) == ("", "done")


def test_resources_against_limits(machine):
    machine.install(*REAL)
    group = "__attribute__((reqd_work_group_size({})))".format
    constants = ", ".join(f"constant int *c{number}" for number in range(9))
    programs = [
        program("fits", with_local(5000, group("16, 16, 1"))),  # Mesa says 40,000 bytes and 32
        program("local", with_local(10000)),
        program("group", with_local(4, group("64, 32, 1"))),
        program("launch", OK, launches=(("*", Launch((2048,))),)),
        program("constants", f"kernel void k({constants}) {{}}"),
        program("arguments", "typedef struct { int a[1000]; } S; kernel void k(S s) {}"),
    ]
    result = build_programs(programs)
    assert statuses(result, "fits") == ["ok"] * 3
    assert [b.kernels[0].local_memory for b in by_driver(result, "fits")] == [20000] * 3
    assert [b.kernels[0].private_memory for b in by_driver(result, "fits")] == [None, 0, None]
    for name in ("local", "group", "launch"):
        assert statuses(result, name) == ["ok", "suspect", "suspect"]
    assert "40,000 bytes of local memory" in by_driver(result, "local")[1].reason
    assert "64x32x1" in by_driver(result, "group")[2].reason
    assert statuses(result, "constants") == ["suspect", "ok", "ok"]
    assert "4,000 bytes of arguments" in by_driver(result, "arguments")[0].reason


def test_options_and_sources_reach_every_driver(machine, monkeypatch):
    machine.install(*REAL)
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", "-Dkernel=broken")
    monkeypatch.setenv("OCLGRIND_BUILD_OPTIONS", "-Dkernel=broken")
    machine.write("near.h", "#error the working folder must not come first\n")
    machine.write("my kernels/near.h", "#define NEAR 1\n")
    machine.write("it's here/far.h", "#define FAR 1\n")
    machine.write("it's here/bad.h", "\nint f(void) { return zzzz; }\n")
    head = (
        b'\xef\xbb\xbf#include "near.h" /* \xe9 */\n#include HEADER\n#ifdef GONE\n#error\n#endif\n'
    )
    good = machine.write(
        "my kernels/a.cl", head + b"kernel void k(global T *o) { *o = F(NEAR + FAR); }"
    )
    bad = machine.write("my kernels/b.cl", '#include "bad.h"\n')
    options = (
        r"""-DGONE -U GONE -D "T=unsigned int" -DF(x)=x+1 -DHEADER=\"far.h\" -I "it's here" """
    )
    parts = (
        Source("head.cl", "#define A 1\r\n// no line end"),
        Source("tail.cl", "\n/* é */ void f(void) { zzzz; }"),
    )
    host = Source(
        "host.py", "kernel void k(void) {\n  zzzz; }", (Anchor(0, 10, 8), Anchor(22, 14, 5))
    )
    latin = machine.write("latin.cl", b"kernel void k(void) { /* \xe9 */ zzzz; }\n")
    programs = [
        program(good, options=options),
        program(bad, options=options),
        program(latin),
        Program("parts", parts, parse_options('-D "X=a b"')),
        Program("host", (host,)),
        program("empty", ""),
    ]
    result = build_programs(programs)
    assert statuses(result, good) == statuses(result, "empty") == ["ok"] * 3
    for name, place in {
        bad: ("it's here/bad.h", 2, 22),
        latin: ("latin.cl", 1, 31),
        "parts": ("tail.cl", 2, 24),
        "host": ("host.py", 14, 7),
    }.items():
        found = [places(build.findings, "build-error") for build in by_driver(result, name)]
        assert found == [[place]] * 3


def test_skipped_with_the_reason(machine):
    machine.install(*REAL)
    programs = [
        program("three", OK, "-cl-std=CL3.0"),
        program("one", OK, "-cl-std=CL1.0"),  # PoCL lists it, and refuses the option
        program("double", OK, requires=("cl_khr_fp64",)),
        program("template", OK.replace("1", f"{PLACEHOLDER}0")),
        program("guarded", f"#ifdef cl_khr_fp64\n{OK}#endif\n"),
    ]
    result = build_programs(programs)
    assert statuses(result, "template") == ["skipped"] * 3
    assert "template" in by_driver(result, "template")[0].reason
    assert statuses(result, "three") == ["ok", "ok", "skipped"]
    assert statuses(result, "one") == ["skipped", "ok", "ok"]
    assert statuses(result, "double") == ["ok", "skipped", "ok"]
    assert statuses(result, "guarded") == ["ok"] * 3
    assert [len(build.kernels) for build in by_driver(result, "guarded")] == [1, 0, 1]
    assert result.exit_status == 0


def test_the_driver_decides_on_a_version_that_it_does_not_list(machine):
    machine.install(*REAL)
    generic = "global int n; void f(int *p) { *p = n; } kernel void k(global int *o) { f(o); }"
    texts = {"plain": OK, "generic": generic, "wrong": OK.replace("1", "oops")}
    result = build_programs([program(name, text, "-cl-std=CL2.0") for name, text in texts.items()])
    assert not any("CL2.0" in device.languages for device in result.devices)
    assert statuses(result, "plain") == ["ok"] * 3
    assert statuses(result, "wrong") == ["failed"] * 3
    assert statuses(result, "generic") == ["skipped", "skipped", "ok"]
    assert "lacks CL2.0" in by_driver(result, "generic")[0].reason


@pytest.mark.parametrize("key", ["host-macros", "optional-macros"])
def test_only_a_program_that_uses_a_host_macro_is_skipped(machine, key):
    machine.install("oclgrind")
    machine.write("clcheck.toml", f"{key} = ['N']")
    machine.write("h.h", "#define SIZE N\n")
    machine.write("uses.cl", '#include "h.h"\n' + OK.replace("1", "SIZE"))
    machine.write("other.cl", "// N\n" + OK)
    status, result = machine.json("build")
    assert (status, [build["status"] for build in result["builds"]]) == (0, ["ok", "skipped"])
    assert "only the host knows the value of `N`" in result["builds"][1]["reason"]
    assert [build["status"] for build in machine.json("build", "-DN=2")[1]["builds"]] == ["ok"] * 2


def test_no_cache_hides_or_replays_a_warning(machine):
    machine.install("pocl")
    text = (LOGS / "warning.cl").read_text()
    programs = [program(f"w{blank}", "\n" * blank + text) for blank in (0, 2)]
    result = build_programs([*programs, program("again", text)], jobs=1)
    assert places(result.findings, "build-warning") == [
        ("again", 3, 13),
        ("w0", 3, 13),
        ("w2", 5, 13),
    ]


def test_timeout_costs_one_build(machine):
    machine.install("oclgrind")
    # Each macro doubles the work, and none of it is in the program that the front end sees.
    macros = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(60))
    endless = f"#ifdef __clang__\n#define M0\n{macros}M60\n#endif\n"
    result = build_programs([program("slow", endless), program("next", OK)], timeout=3, jobs=1)
    slow, after = result.builds
    assert (slow.status, slow.stage, after.status) == ("timeout", "compile", "ok")
    assert [f.rule for f in result.findings] == ["build-timeout"]


def test_debug_build_shows_what_differs(machine):
    machine.install(*REAL)
    dead_call = "int f(void);\nkernel void k(global int *o) { int on = 0; if (on) *o = f(); }\n"
    result = build_programs([program("same", OK), program("dead", dead_call)], debug=True)
    same = by_driver(result, "same", debug=True)
    assert [(build.status, build.reason) for build in same] == [("ok", "")] * 3
    assert all("-cl-opt-disable" in build.options for build in same)
    assert [build.options.endswith(" -g") for build in same] == [True, False, False]
    normal, debug = by_driver(result, "dead")[0], by_driver(result, "dead", debug=True)[0]
    assert (normal.status, debug.status) == ("ok", "failed")
    assert debug.reason == "differs from the normal build (ok)"
    assert debug.findings[0].message == "only in the debug build: function `f` is not defined"


def test_compile_only_variants_and_progress(machine):
    machine.install("oclgrind")
    told = []
    text = "typedef char t[sizeof(T) == 4 ? 1 : -1];\n" + OK
    programs = [program("p", text, f"-DT={name}", variant=name) for name in ("int", "long", "char")]
    result = build_programs(programs, compile_only=True, progress=lambda *step: told.append(step))
    assert [(build.status, build.kernels) for build in result.builds] == [
        ("ok", ()),
        ("failed", ()),
        ("failed", ()),
    ]
    assert [finding.variants for finding in result.findings] == [("long", "char")]
    assert [step[:2] for step in told] == [(0, 3), (1, 3), (2, 3), (3, 3)]


def test_gap_in_the_driver_is_not_blamed_on_the_source(machine):
    machine.install("oclgrind")
    rotates = OK + "kernel void turn(global uint *o) { *o = *o << 5 | *o >> 27; }\n"
    result = build_programs([program("p", rotates), program("plain", rotates, "-cl-opt-disable")])
    assert [build.status for build in result.builds] == ["suspect", "ok"]
    (found,) = result.findings
    assert found.span[:3] == ("p", 2, 13)
    assert "`llvm.fshl.i32` is not defined" in found.message
    assert "-cl-opt-disable" in found.help


def test_program_that_the_front_end_refuses_is_still_built(machine):
    machine.install("oclgrind")
    machine.write("endless.h", '#include "endless.h"\n')
    endless = '#include "endless.h"\n'
    programs = [
        program("all", endless),
        program("ours", f"#ifdef __clang__\n{OK}#else\n{endless}#endif"),
    ]
    result = build_programs([*programs, program("next", OK)])
    assert [build.status for build in result.builds] == ["failed", "ok", "ok"]
    assert "not compared with the source" in result.builds[1].findings[0].message


def test_line_directives_that_repeat_or_are_left_out(machine):
    machine.install("rusticl", "oclgrind")  # the one obeys them, and the other does not
    fine, wrong = "void f(int aa) { aa++; }\n", "void g(int aa) { zz++; }\n"
    texts = {
        "first": f"#line 1\n{wrong}#line 1\n{fine}",
        "second": f"#line 1\n{fine}#line 1\n{wrong}",
        "before": f"\n{wrong}#line 1\n\n{fine}",
        "dead": f"#if 0\n#line 1\n#endif\n{wrong}\n\n\n",
        "live": f"#if 1\n#line 1\n#endif\n{wrong}",
        "named": f'#line 50 "a.cl"\n#ifdef NO\n#line 1 "b.cl"\n#endif\n{wrong}',
    }
    result = build_programs([program(name, text) for name, text in texts.items()])
    assert {(f.span[:3], len(f.devices)) for f in result.findings} == {
        ((name, text.splitlines().index(wrong.strip()) + 1, 18), 2) for name, text in texts.items()
    }
