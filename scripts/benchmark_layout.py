"""Time `clcheck layout` and `lint --fix` on inputs of growing size, beside clang in the same run.

    python scripts/benchmark_layout.py [--sizes 10 100 1000 10000]

For layouts, clang dumps the same records for the device and each of the four hosts. For fixes,
clang-tidy rewrites the same literals and checks nothing else. Times are CPU seconds.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from compare_layouts import CLANG, COMPILERS

CLCHECK = [sys.executable, "-m", "clcheck"]
DEVICE = ["-x", "cl", "-cl-std=CL1.2", "-target", "spir64"]
DUMP = ["-fsyntax-only", "-ffreestanding", "-I.", "-Xclang", "-fdump-record-layouts-complete"]


def seconds(*commands: list[str]) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = used()
    for command in commands:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return used() - start


def layouts(count: int) -> tuple[float, float]:
    struct = "typedef struct {{ {0}float4 at; {0}long id; {0}int n[2]; }} T{1};\n"
    kernel = "kernel void k{0}(global T{0} *p) {{}}\n"
    Path("a.cl").write_text("".join(struct.format("", n) + kernel.format(n) for n in range(count)))
    structs = "".join(struct.format("cl_", n) for n in range(count))
    Path("a.h").write_text(f"#include <CL/cl_platform.h>\n{structs}")
    hosts = [[*compilers[-1], *DUMP, "a.h"] for compilers in COMPILERS.values()]
    ours = seconds([*CLCHECK, "layout", "a.cl", "--host", "a.h"])
    return ours, seconds([CLANG, *DEVICE, *DUMP, "a.cl"], *hosts)


def fixes(count: int) -> tuple[float, float]:
    function = "float f{0}(float v)\n{{\n    return v * 0.3 + {0};\n}}\n"
    text = "".join(function.format(n) for n in range(count))
    Path("a.cl").write_text(text)
    options = ["--no-cache", "--select", "double-literal", "--fix", "--unsafe-fixes"]
    ours = seconds([*CLCHECK, "lint", "a.cl", *options])
    assert Path("a.cl").read_text() == text.replace("0.3", "0.3f")
    # clang-tidy has no such fix, so it gets one of the same size: `0.3f` to `0.3F`.
    tidy = [shutil.which("clang-tidy-19") or "clang-tidy", "a.cl", "--fix"]
    theirs = seconds([*tidy, "--checks=-*,readability-uppercase-literal-suffix", "--", *DEVICE])
    assert Path("a.cl").read_text() == text.replace("0.3", "0.3F")
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 100, 1000, 10000])
    sizes = parser.parse_args().sizes
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.symlink("/usr/include/CL", "CL")
        for job, things, peer in ((layouts, "structs", "clang"), (fixes, "fixes", "clang-tidy")):
            for size in sizes:
                ours, theirs = job(size)
                print(f"{size:6} {things}: {ours:.2f} s, {peer} {theirs:.2f} s", flush=True)


if __name__ == "__main__":
    main()
