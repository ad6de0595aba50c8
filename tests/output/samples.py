"""Results made by hand, so that the formats are tested apart from the analyses and the drivers."""

from clcheck.findings import (
    BufferPicture,
    Edit,
    Finding,
    Fix,
    LayoutPicture,
    MemberBytes,
    Note,
    Span,
    Touch,
    merge,
)
from clcheck.result import (
    BufferNeed,
    Build,
    CheckedLaunch,
    CheckedProgram,
    Contract,
    Device,
    Kernel,
    KernelResources,
    Requirement,
    Result,
)

SOURCE = """\
__kernel void blur(__global float *out, int n)
{
    if (get_global_id(0) >= n)
        return;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[0] = 0.5 * missing;
}
"""
HOSTILE = "<script>document.title='owned'</script> \x1b[2J\u202e\udce9 ]]> %0A | [x](y) {0} & \"'"


def span(line, column, end_column, path="k/blur.cl"):
    return Span(path, line, column, line, end_column)


def device(name, local_memory=32768):
    limits = {"local_memory": local_memory, "work_group_size": 1024, "constant_args": 8}
    about = ("platform", "vendor", "GPU", "OpenCL 3.0", "1.0", ("CL1.2",), ("cl_khr_fp64",), ())
    return Device(name, name, *about, 64, limits)


BARRIER = Finding(
    "divergent-barrier",
    "concurrency",
    "error",
    "some work-items skip this `barrier`",
    span(5, 5, 33),
    (Note("this differs between work-items", span(3, 9, 30)),),
    "let every work-item reach it",
)
LITERAL = Finding(
    "double-literal",
    "portability",
    "warning",
    "`0.5` is a double",
    span(6, 14, 17),
    fix=Fix("write `0.5f`", (Edit(span(6, 14, 17), "0.5f"),), False),
    variants=("fast",),
)
UNDECLARED = Finding(
    "build-error", "build", "error", "use of undeclared 'missing'", span(6, 20, 27), devices=("B",)
)


def sample():
    """A run with something of every kind."""
    log = "input.cl:6:20: error: use of undeclared 'missing'\n1 error generated.\n"
    used = (KernelResources("blur", 256, 16384, 64, 40, 8),)
    return Result(
        findings=[BARRIER, LITERAL, UNDECLARED],
        programs=[
            CheckedProgram("k/blur.cl", "fast", ("k/blur.cl",)),
            CheckedProgram("k/clean.cl", None, ("k/clean.cl",)),
            CheckedProgram("k/deep.cl", None, ("k/deep.cl",)),
        ],
        kernels=[
            Kernel("blur", "k/blur.cl", 1, "fast"),
            Kernel("deep", "k/deep.cl", 3, reason="the solver reached its limit"),
        ],
        builds=[
            Build("k/blur.cl", "fast", "A", "ok", options="-D N=4", seconds=0.25, kernels=used),
            Build("k/blur.cl", "fast", "B", "failed", log, findings=(UNDECLARED,)),
            Build("k/clean.cl", None, "A", "ok"),
            Build("k/clean.cl", None, "B", "skipped", reason="it lacks CL2.0"),
            Build("k/deep.cl", None, "A", "crashed", reason="SIGSEGV", stderr="stack overflow"),
            Build("k/deep.cl", None, "B", "timeout", reason="no answer in 60 s"),
        ],
        devices=[device("A"), device("B")],
        texts={"k/blur.cl": SOURCE},
    )


CONTRACT = Contract(
    (
        BufferNeed("in", "read", "n + taps - 1", True, span=span(6, 5, 11)),
        BufferNeed("out", "write", "n | 1", span=span(2, 1, 4, "k/common.h")),
        BufferNeed("table", "read", None, reason="indexed by `in[i]`", span=span(4, 9, 15)),
    ),
    ("get_local_size(0) <= 64",),
    (
        Requirement("get_local_size(0) <= 64", "`tile` has 64 elements", span(3, 5, 7)),
        Requirement(None, "`in` and `out` must not overlap"),
    ),
)
OVERRUN = Finding(
    "launch-overrun",
    "launch",
    "error",
    "work-item 1099 writes `out[1099]`, but the buffer has 1,024 elements",
    span(6, 5, 11),
    picture=BufferPicture(
        "out", 1024, (Touch("work-item 1023", 1023, False), Touch("work-item 1099", 1099, True))
    ),
)
MISMATCH = Finding(
    "layout-mismatch",
    "interface",
    "error",
    "`Particle.position` is at byte 16 on the device, and at byte 4 on the host",
    span(1, 1, 9),
    picture=LayoutPicture(
        32,
        (MemberBytes("mass", 0, 4), MemberBytes("position", 16, 16)),
        16,
        (MemberBytes("mass", 0, 4), MemberBytes("position", 4, 12)),
    ),
)


def hosted():
    """The sample with a host: launches that were recorded and read, a contract and pictures."""
    result, call = sample(), span(40, 5, 9, "host.py")
    result.findings = [MISMATCH, BARRIER, OVERRUN, LITERAL, UNDECLARED]
    result.kernels[0] = result.kernels[0]._replace(contract=CONTRACT)
    result.launches = [
        CheckedLaunch("blur", 12, (128,), (32,), "safe", None, "k/blur.cl", None, True),
        CheckedLaunch(
            "blur", 1, (1100,), None, "faulty", "overruns `out`", "k/blur.cl", None, True
        ),
        CheckedLaunch(
            "deep", 2, (64, 8), (8, 8), "unknown", "indexed by data", "k/deep.cl", None, True
        ),
        CheckedLaunch("blur", 1, (None,), (32,), "unknown", "`n` is unknown", "k/blur.cl", call),
        CheckedLaunch("gone", 1, None, None, "unknown", "no such kernel", None, call),
    ]
    return result


POCL, RUSTICL, NVIDIA = "PoCL: pthread-haswell", "rusticl: llvmpipe", "NVIDIA H200"
FARM = (POCL, RUSTICL, "Oclgrind Simulator", NVIDIA, "gfx1100", "Intel Arc A770")
RACE = Finding(
    "data-race",
    "concurrency",
    "warning",
    "work-item 3 reads `tile[4]` while work-item 4 writes it",
    span(6, 5, 11, "k/scan.cl"),
    picture=BufferPicture(
        "tile", 64, (Touch("work-item 3", 4, False), Touch("work-item 4", 4, True))
    ),
)


def farm():
    """Six devices, variants, every status, a debug build, and logs as real drivers word them."""
    result = hosted()
    result.devices = [device(name)._replace(platform=name.partition(":")[0]) for name in FARM]
    result.programs += [
        CheckedProgram("k/blur.cl", "exact", ("k/blur.cl",)),
        CheckedProgram("k/link.cl", None, ("k/link.cl",)),
        CheckedProgram("k/scan.cl", None, ("k/scan.cl", "k/m.h")),
    ]
    result.kernels.append(Kernel("prefix_sum", "k/scan.cl", 1))
    result.texts |= {
        "k/link.cl": "float helper(float x);\n" + "\n" * 30 + "float y = helper(1);\n",
        "k/scan.cl": SOURCE.replace("0.5 * missing", "SCALE(1)"),
        "k/m.h": "#define INNER(x) (x * gain)\n#define SCALE(x) INNER(x)\n",
    }
    unlinked = UNDECLARED._replace(
        message="function `helper` is not defined", span=span(32, 11, 17, "k/link.cl")
    )
    expansions = (
        Note("expanded from macro 'SCALE'", span(2, 18, 23, "k/m.h")),
        Note("expanded from macro 'INNER'", span(1, 23, 27, "k/m.h")),
    )
    in_macro = UNDECLARED._replace(
        message="undeclared 'gain'", span=span(6, 14, 19, "k/scan.cl"), notes=expansions
    )
    macro_log = (
        "input.cl:6:14: error: undeclared 'gain'\n"
        "./m.h:2:18: note: expanded from macro 'SCALE'\n"
        "./m.h:1:23: note: expanded from macro 'INNER'\n"
    )
    builds = {
        (name, variant, about): Build(name, variant, about, "ok")
        for name, variant, _ in result.programs
        for about in FARM
    }

    def end(name, about, status, finding=None, variant=None, **more):
        found = (finding._replace(devices=(about,)),) if finding else ()
        builds[name, variant, about] = Build(name, variant, about, status, findings=found, **more)

    end("k/blur.cl", RUSTICL, "failed", UNDECLARED, "fast", log=sample().builds[1].log)
    end("k/link.cl", POCL, "failed", unlinked, log="Cannot find symbol helper in kernel library")
    unresolved = '(file=input,line=0,column=0,index=0): Unresolved external reference to "helper".'
    end("k/link.cl", RUSTICL, "failed", unlinked, log=unresolved)
    end("k/link.cl", FARM[2], "suspect", unlinked, stderr="Undefined external function: helper")
    end(
        "k/link.cl",
        NVIDIA,
        "failed",
        unlinked,
        log="ptxas fatal   : Unresolved extern function 'helper'",
    )
    for about in FARM:
        end("k/scan.cl", about, "failed", in_macro, log=macro_log)
    end("k/deep.cl", RUSTICL, "crashed", reason="SIGSEGV", stderr="stack overflow")
    end("k/deep.cl", FARM[4], "timeout", reason="no answer in 60 s")
    end("k/clean.cl", FARM[5], "skipped", reason="it lacks CL2.0")
    end(
        "k/blur.cl",
        NVIDIA,
        "ok",
        None,
        "exact",
        kernels=(KernelResources("blur", 256, 16384, 64, 40, 8),),
    )
    end("k/blur.cl", RUSTICL, "ok", None, "exact", kernels=(KernelResources("blur", 32, 0, 0),))
    result.builds = [*builds.values(), Build("k/clean.cl", None, POCL, "crashed", debug=True)]
    told = [finding for build in result.builds for finding in build.findings]
    result.findings = merge([MISMATCH, BARRIER, OVERRUN, LITERAL, RACE, *told])
    return result


def hostile(pictured=False):
    """A run in which all text that a user or a driver supplies is out to do harm."""
    text, where = HOSTILE, Span(HOSTILE, 1, 2, 1, 9)
    notes, fix = (Note(text, where),), Fix(text, (Edit(where, text),), True)
    message = f"{text}\n::error::{text}"
    found = Finding("build-error", "build", "error", message, where, notes, text, fix, (text,))
    member = (MemberBytes(text, 0, 4),)
    pictures = (
        BufferPicture(text, 4, (Touch(text, 5, True),)),
        LayoutPicture(4, member, 8, member),
    )
    drawn = [found._replace(message=picture.kind, picture=picture) for picture in pictures]
    needs = (BufferNeed(text, text, text, True, text, where),)
    contract = Contract(needs, (text,), (Requirement(text, text, where),))
    used = (KernelResources(text, 1, 1),)
    build = Build(text, text, text, "suspect", *[text] * 6, kernels=used, findings=(found,))
    problem = {"title": text, "evidence": [text], "remedy": text, "certain": False}
    return Result(
        findings=[found, *drawn] if pictured else [found],
        launches=[CheckedLaunch(text, 1, (1,), None, "unknown", text, text, where, True)],
        programs=[CheckedProgram(text, text, (text,))],
        kernels=[Kernel(text, text, 1, text, "unknown", text, (text,), contract)],
        builds=[build],
        devices=[Device(*[text] * 7, (text,), (text,), (text,), 64, {text: 1})],
        texts={text: text},
        doctor={"problems": [problem]},
        failure=text,
    )


def large(programs, devices=4):
    """Five kernels in each program; every tenth program fails on one device."""
    result = Result(devices=[device(f"device {n}") for n in range(devices)])
    for number in range(programs):
        path = f"kernels/m{number:05}.cl"
        result.programs.append(CheckedProgram(path, None, (path, "kernels/common.h")))
        result.texts[path] = SOURCE
        result.findings.append(LITERAL._replace(span=span(6, 14, 17, path), variants=()))
        used = tuple(KernelResources(f"m{number}_{n}", 256, 4096 * n, 64, 32) for n in range(5))
        for column, about in enumerate(result.devices):
            build = Build(path, None, about.id, "ok", options="-I kernels", kernels=used)
            if number % 10 == 9 and column == 1:
                error = UNDECLARED._replace(span=span(6, 20, 27, path), devices=(about.id,))
                log = f"input.cl:6:20: error: {error.message}"
                build = build._replace(status="failed", log=log, kernels=(), findings=(error,))
                result.findings.append(error)
            result.builds.append(build)
    return result


def crowded(findings):
    """One program, with a driver's warning on each of its lines, each in its own words."""
    path, lines = "k/crowded.cl", range(1, findings + 1)
    warning = UNDECLARED._replace(rule="build-warning", severity="warning")
    found = [warning._replace(span=span(n, 5, 8, path), message=f"unused 'm{n}'") for n in lines]
    log = "".join(f"input.cl:{f.span.line}:5: warning: {f.message}\n" for f in found)
    return Result(
        findings=found,
        programs=[CheckedProgram(path, None, (path,))],
        builds=[Build(path, None, "B", "warnings", log, findings=tuple(found))],
        devices=[device("B")],
        texts={path: "".join(f"int m{n};\n" for n in lines)},
    )
