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
from clcheck.host.structs.shapes import TypeShape, designators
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


_CONDITIONS = [
    *("UINTPTR_MAX > 0xffffffffu", "SIZE_MAX == UINT32_MAX", "__SIZEOF_LONG__ == 8"),
    *("defined(__x86_64__)", "defined(_WIN32) && defined(__AVX__)", "__GNUC__ >= 4 || WIDE"),
    *("defined(__SSE2__)", "__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__", "defined(__APPLE__)"),
    *("defined(__AVX__)", "defined(WIDE)", "WIDE == 2"),
]
_PLAIN_TYPES = ["char", "short", "int", "long", "long long", "float", "double"]


def random_forms(count: int, seed: int, cplusplus: bool) -> str:
    """Typedefs `T0` and on, with names that hide others, conditions, constants and bit-fields."""
    dice = random.Random(seed)

    def type() -> str:
        return dice.choice(_PLAIN_TYPES)

    def number(name: str, depth: int = 0) -> str:
        if depth > 1 or dice.random() < 0.4:
            leaves = ("3", "7u", "-2", "010", "5L", "'a'", f"sizeof({type()})", "sizeof(R@)")
            return dice.choice((name, name, *leaves))
        a, b = number(name, depth + 1), number(name, depth + 1)
        op = dice.choice(("+", "-", "*", "|", "^", ">=", "!="))
        forms = (f"(unsigned char)({a})", f"~({a})", f"({a}) / 2", f"(({a}) ? {b} : 1u)")
        return dice.choice((f"({a} {op} {b})", f"({a} {op} {b})", *forms))

    def names() -> str:
        """A type `R@` and a constant `N@`, in which `@` becomes the struct's number."""
        types = ["typedef {} R@;", *["using R@ = {};", "struct R@ {{ {} x; }};"] * cplusplus]
        constants = ["enum {{ N@ = {} }};", *["static constexpr int N@ = {};"] * cplusplus]
        return dice.choice(types).format(type()) + dice.choice(constants).format(dice.randint(1, 9))

    def either(then: str, otherwise: str) -> str:
        return f"\n#if {dice.choice(_CONDITIONS)}\n{then}\n#else\n{otherwise}\n#endif\n"

    def member(name: str, scopes: list[str]) -> str:
        scope, integer = dice.choice(scopes), dice.choice(_PLAIN_TYPES[:5])
        common = [
            f"{type()} {name};",
            f"{scope}R@ {name};",
            f"{type()} {name}[{scope}N@][{dice.randint(1, 4)}];",
            f"char {name}[({number(scope + 'N@')}) % 5 + 5];",
            f"{integer} {name} : {dice.randint(1, 8)}; {integer} {name}b : {dice.randint(1, 8)};",
        ]
        rare = [f"{integer} : {dice.choice((0, 3))};", either(f"{type()} {name};", "")]
        rare.append(f"int {name} {either('__attribute__((aligned(16)))', '')};")
        atomic = f"_Atomic {dice.choice((type(), 'Pair'))} {name};"
        rare.append(f"int get{name}() const {{ return 1; }}" if cplusplus else atomic)
        return dice.choice(common * 2 + rare)

    def case() -> str:
        text = either(names(), names()) if dice.random() < 0.2 else names()
        scopes, inner = [""], ""
        if cplusplus:
            text += f"namespace a@ {{ {dice.choice(('', 'inline '))}namespace v {{ {names()} }} }}"
            text += f"struct Other@ {{ {names()} }}; enum class E@ {{ N@ = 11 }};"
            scopes += ["", "", "::", "a@::v::", "Other@::"]
            inner = dice.choice(("", "", names()))
        body = inner + " char first; " + " ".join(member(f"m{i}", scopes) for i in range(3))
        packs = dice.random() < 0.1
        record = "struct S@ { " + body + "\n#pragma pack(push, 2)\n" * packs + "};"
        record += "\n#pragma pack(pop)\n" * packs
        if not cplusplus or dice.random() < 0.4:
            return f"{text} {record} typedef struct S@ T@;"
        used = "using a@::v::R@; using a@::v::N@;"
        outer = dice.choice(("", names(), used, names() + "using namespace a@::v;"))
        nearer = "using namespace a@::v;" * (bool(outer) and dice.random() < 0.5)
        text += f"namespace b@ {{ {outer} namespace c {{ {nearer} {record} }} }}"
        return f"{text} typedef b@::c::S@ T@;"

    start = "#include <stdint.h>\n#include <settings.h>\ntypedef struct { int x, y; } Pair;\n"
    return start + "".join(
        case().replace("@", f"_{n}").replace(f"T_{n}", f"T{n}") + "\n" for n in range(count)
    )


def random_program(count: int, seed: int) -> str:
    kernels = (f"kernel void k{n}(global T{n} *p) {{}}\n" for n in range(count))
    return random_structs(count, seed, DEVICE_TYPES) + "".join(kernels)


def assertions(name: str, shape: TypeShape) -> str:
    tests = [f"sizeof({name}) == {shape.size}", f"_Alignof({name}) == {shape.alignment}"]
    for path, offset, member in designators(shape):
        inner = member.shape
        if inner.bits is None:
            tests.append(f"__builtin_offsetof({name}, {path}) == {offset}")
        while inner.kind == "array" and inner.element:
            path, inner = path + "[0]", inner.element
            tests.append(f"sizeof((({name} *)0)->{path}) == {inner.size}")
    return f'_Static_assert({" && ".join(tests)}, "wrong:{name}");\n'


def refuted(compiler: list[str], source: str, folder: Path) -> list[str]:
    """The types whose assertions fail."""
    if not (folder / "CL").exists():
        os.symlink("/usr/include/CL", folder / "CL")
    limit = "-fmax-errors=0" if compiler[0] in ("gcc", "g++") else "-ferror-limit=0"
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
            assert isinstance(shape, TypeShape), shape
            checks += assertions(name, shape)
        for compiler in COMPILERS[abi]:
            label = f"{abi} {os.path.basename(compiler[0])}"
            found[label] = refuted([*compiler, "-x", "c"], text + checks, folder)
    return found


def forms_disagreements(count: int, seed: int, folder: Path) -> dict[str, tuple[list[str], int]]:
    """For each language and compiler, the wrong layouts, and how many were given at all.

    clcheck does not see `settings.h` or the -m flags. What it lays out must hold whatever they are.
    """
    found = {}
    for language, suffix in (("c", ".h"), ("c++", ".hpp")):
        text = random_forms(count, seed, language == "c++")
        header = folder / f"forms{suffix}"
        header.write_text(text)
        for abi in ("linux-64", "linux-32"):
            types = read_headers((str(header),), Options(), (abi,)).declared[abi].types
            shapes = {host.name: host.shape for host in types if re.fullmatch(r"T\d+", host.name)}
            checks = [assertions(*it) for it in shapes.items() if isinstance(it[1], TypeShape)]
            compiler = ["g++" if language == "c++" else "gcc", COMPILERS[abi][0][1], "-x", language]
            compiler += ["-D_Static_assert=static_assert", "-D_Alignof=alignof"] * (suffix != ".h")
            wrong = set()
            for settings, flags in (("", []), ("#define WIDE 2", ["-mavx"])):
                (folder / "system").mkdir(exist_ok=True)
                (folder / "system" / "settings.h").write_text(settings)
                flags = [*flags, "-I", str(folder / "system")]
                wrong.update(refuted([*compiler, *flags], text + "".join(checks), folder))
            found[f"{abi} {compiler[0]}"] = (sorted(wrong), len(checks))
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
        for label, (wrong, given) in forms_disagreements(count, arguments.seed, folder).items():
            found[f"forms {label}"] = wrong
            equal = f"{given - len(wrong)} equal, {count - given} not compared, {len(wrong)} wrong"
            print(f"scopes and macros, {label}: {equal}", *wrong[:10])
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
