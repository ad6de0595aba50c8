"""Compare clcheck's layouts of seeded random structs with real compilers' and drivers'.

    python scripts/compare_layouts.py [--structs N] [--seed S]

Our figures become static assertions, which each compiler must accept. The hosts' `cl_` types come
from the real Khronos headers.
"""

import argparse
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from clcheck.host.structs.abis import ABIS
from clcheck.host.structs.headers import read_headers
from clcheck.host.structs.shapes import Shape, designators
from clcheck.project.program import Options

CLANG = shutil.which("clang-19") or "clang"
# MSVC defines no such macros, and the Khronos headers go by them.
_AS_MSVC = ["-U__SSE__", "-U__SSE2__", "-U__MMX__"]
COMPILERS = {
    "linux-64": [["gcc", "-m64"], [CLANG, "-target", "x86_64-linux-gnu"]],
    "linux-32": [["gcc", "-m32"], [CLANG, "-target", "i386-linux-gnu"]],
    "windows-64": [[CLANG, "-target", "x86_64-pc-windows-msvc", *_AS_MSVC]],
    "windows-32": [[CLANG, "-target", "i386-pc-windows-msvc", *_AS_MSVC]],
}
_SCALARS = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float"]
_VECTORS = [f"{name}{length}" for name in _SCALARS for length in (2, 3, 4, 8, 16)]
DEVICE_TYPES = _SCALARS * 6 + _VECTORS + ["bool", "size_t", "enum small", "__global int *"] * 2
HOST_TYPES = [f"cl_{name}" for name in _SCALARS + _VECTORS + ["double", "double3", "half"]] + [
    *("char", "unsigned short", "int", "long", "unsigned long long", "double", "long double"),
    *("bool", "size_t", "uint8_t", "int64_t", "uintptr_t", "wchar_t", "void *", "enum small"),
] * 4


def random_structs(count: int, seed: int, types: list[str]) -> str:
    """Typedefs `T0` and on, with arrays, nesting, unions, packing and alignment."""
    dice = random.Random(seed)
    members = iter(range(10**9))

    def aligned(chance: float) -> str:
        alignment = dice.choice((1, 2, 4, 8, 16, 32))
        return f" __attribute__((aligned({alignment})))" if dice.random() < chance else ""

    def packed(chance: float) -> str:
        return " __attribute__((packed))" if dice.random() < chance else ""

    def member(number: int, depth: int) -> str:
        roll = dice.random()
        if roll < 0.08 and depth < 2:
            type = record(number, depth + 1)
            if dice.random() < 0.5:
                return f"{type};"
        elif roll < 0.2 and number:
            type = f"T{dice.randrange(min(number, 40))}"
        elif roll < 0.25:
            return f"{dice.choice(('wide_t', 'loose_t'))} m{next(members)}{packed(0.1)};"
        else:
            type = dice.choice(types)
        names = []
        for _ in range(1 if "*" in type else dice.choice((1, 1, 1, 2))):
            lengths = "".join(
                f"[{dice.randint(1, 5)}]" for _ in range(dice.choice((0, 0, 0, 1, 2)))
            )
            names.append(f"m{next(members)}{lengths}{aligned(0.06)}{packed(0.04)}")
        return f"{type} {', '.join(names)};"

    def record(number: int, depth: int) -> str:
        body = " ".join(
            member(number if number > 9 else 0, depth) for _ in range(dice.randint(1, 6))
        )
        keyword = "union" if dice.random() < 0.15 else "struct"
        # Given two alignments, GCC takes the last and clang the greater.
        before = aligned(0.05)
        after = "" if before else aligned(0.05)
        return f"{keyword}{packed(0.06)}{before} {{ {body} }}{packed(0.06)}{after}"

    lines = [
        "enum small { SMALL_A, SMALL_B = 300 };",
        "typedef int wide_t __attribute__((aligned(16)));",
        "typedef long loose_t __attribute__((aligned(2)));",
    ]
    for number in range(count):
        typedef = f"typedef {record(number, 0)} T{number};"
        if dice.random() < 0.2:
            pack = dice.choice((1, 2, 4, 8, 16))
            typedef = f"#pragma pack(push, {pack})\n{typedef}\n#pragma pack(pop)"
        lines.append(typedef)
    return "\n".join(lines) + "\n"


def random_program(count: int, seed: int) -> str:
    kernels = (f"kernel void k{n}(global T{n} *p) {{}}\n" for n in range(count))
    return random_structs(count, seed, DEVICE_TYPES) + "".join(kernels)


def assertions(name: str, shape: Shape) -> str:
    tests = [f"sizeof({name}) == {shape.size}", f"_Alignof({name}) == {shape.alignment}"]
    tests += [f"__builtin_offsetof({name}, {p}) == {at}" for p, at, _ in designators(shape)]
    return f'_Static_assert({" && ".join(tests)}, "wrong:{name}");\n'


def refuted(compiler: list[str], source: str, folder: Path) -> list[str]:
    """The types whose assertions fail."""
    if not (folder / "CL").exists():
        os.symlink("/usr/include/CL", folder / "CL")
    limit = "-fmax-errors=0" if compiler[0] == "gcc" else "-ferror-limit=0"
    command = [*compiler, "-w", "-ffreestanding", "-fsyntax-only", limit, "-I", str(folder), "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, timeout=300)
    wrong = sorted(set(re.findall(r"error: static assertion failed.*wrong:(\w+)", done.stderr)))
    if done.returncode and not wrong:
        raise RuntimeError(done.stderr[:2000])
    return wrong


def host_disagreements(count: int, seed: int, folder: Path) -> dict[str, list[str]]:
    """For each compiler, the structs that it lays out otherwise than we do."""
    text = "#include <CL/cl_platform.h>\n#include <stdbool.h>\n#include <stddef.h>\n"
    text += random_structs(count, seed, HOST_TYPES)
    header = folder / "random.h"
    header.write_text(text)
    found = {}
    for abi, declared in read_headers((str(header),), Options(), tuple(ABIS)).declared.items():
        shapes = {host.name: host.shape for host in declared.types}
        checks = ""
        for name in (f"T{number}" for number in range(count)):
            shape = shapes[name]
            assert isinstance(shape, Shape), shape
            checks += assertions(name, shape)
        for compiler in COMPILERS[abi]:
            label = f"{abi} {os.path.basename(compiler[0])}"
            found[label] = refuted([*compiler, "-x", "c"], text + checks, folder)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--structs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    count = arguments.structs
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        found = host_disagreements(count, arguments.seed, folder)
        for label, wrong in found.items():
            print(f"{label}: {count - len(wrong)} of {count} equal", *wrong[:10])
        (folder / "random.cl").write_text(random_program(count, arguments.seed))
        command = [sys.executable, "-m", "clcheck", "layout", "--build", "random.cl"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=1800)
    verdicts = re.findall(r"^  ((?:confirmed|differs|unconfirmed) on .*)", done.stdout, re.M)
    for verdict in sorted(set(verdicts)):
        print(f"{verdicts.count(verdict)} of {count} {verdict}")
    print(done.stderr, end="", file=sys.stderr)
    return done.returncode or int(any(found.values()))


if __name__ == "__main__":
    sys.exit(main())
