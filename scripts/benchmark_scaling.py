"""How the cost of `clcheck lint` grows when generated code is ten times as large.

python -m scripts.benchmark_scaling [SHAPE...]
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from scripts.timing import CLCHECK, Cost, cost

TILE = "local int t[64]; int l = get_local_id(0);"
EXCHANGE = "t[l] = x; barrier(CLK_LOCAL_MEM_FENCE); x += t[63 - l]; barrier(CLK_LOCAL_MEM_FENCE);\n"


def kernel(body: str, name: str = "k") -> str:
    head = f"kernel void {name}(global int *o, global const int *a, int n)"
    return f"{head} {{ int i = get_global_id(0), x = a[i] + n;\n{body}\no[i] = x; }}\n"


def each(count: int, pattern: str, between: str = "\n") -> str:
    """The pattern for each number, which stands as `@`, with the one before it as `$`."""
    numbers = range(1, count + 1)
    return between.join(pattern.replace("@", f"{j}").replace("$", f"{j - 1}") for j in numbers)


def calls(count: int, body: str) -> str:
    helpers = each(count, f"int f@(int v) {{ return {body}; }}")
    return f"int f0(int v) {{ return v; }}\n{helpers}\n{kernel(f'x = f{count}(x);')}"


def structs(count: int) -> str:
    nested = each(count, "struct s@ { struct s$ inner; int x; };")
    use = f"kernel void k(global struct s{count} *o) {{ o[get_global_id(0)].x = 1; }}"
    return f"struct s0 {{ int x; }};\n{nested}\n{use}"


SHAPES: dict[str, tuple[int, Callable[[int], str]]] = {
    "lines": (2000, lambda n: kernel(each(n, "x = x * 3 + @;"))),
    "variables": (2000, lambda n: kernel(f"int v0 = x;{each(n, 'int v@ = v$ + n;')} x = v{n};")),
    "terms": (2000, lambda n: kernel(f"x = {each(n, 'a[i + @]', ' + ')};")),
    "else-ifs": (2000, lambda n: kernel(each(n, "if (n == @) x = @;", " else "))),
    "cases": (2000, lambda n: kernel(f"switch (n) {{ {each(n, 'case @: x = @; break;')} }}")),
    "stores": (200, lambda n: kernel(each(n, "o[i + get_global_size(0) * @] = x;"))),
    "barriers": (100, lambda n: kernel(TILE + EXCHANGE * n)),
    "kernels": (500, lambda n: each(n, kernel("", "k@"))),
    "calls": (500, lambda n: calls(n, "f$(v) + 1")),
    "diamonds": (20, lambda n: calls(n, "f$(v) + f$(v + 1)")),
    "macros": (2000, lambda n: f"{each(n, '#define M@ @')}\n{kernel(each(n, 'x += M@;'))}"),
    "exchanges": (30, lambda n: kernel(TILE + each(n, "t[l] = x; x += t[(l + @) % 64];"))),
    "unrolled": (
        30,
        lambda n: kernel(TILE + each(n, "if (l < 64 - @ % 64) t[l] += t[l + @ % 64];")),
    ),
    "structs": (200, structs),
    "ors": (200, lambda n: kernel(f"if ({each(n, 'x == @', ' || ')}) return;")),
    "guards": (200, lambda n: kernel(f"if ({each(n, 'a[i + @] == n', ' || ')}) return;")),
    "printf": (200, lambda n: kernel(f'printf("{each(n, "%d", " ")}", {each(n, "x + @", ", ")});')),
    "findings": (2000, lambda n: kernel(each(n, "x = o->m@;"))),
}
TABLE = "[[programs]]\nfiles = '**/d@/**/*.cl'\ndefines = { N = @ }"
HELPER = "static int f@(int v) { v + @; return v; }"


def files(count: int, name: str, text: str) -> dict[str, str]:
    return {name.replace("@", f"{j}"): text.replace("@", f"{j}") for j in range(1, count + 1)}


PROJECTS: dict[str, tuple[int, Callable[[int], dict[str, str]]]] = {
    "files": (100, lambda n: files(n, "k@.cl", kernel(""))),
    "tables": (
        50,
        lambda n: {"clcheck.toml": each(n, TABLE)} | files(n, "src/d@/k.cl", kernel("")),
    ),
    "header": (
        50,
        lambda n: {"h.h": each(n, HELPER)} | files(n, "k@.cl", '#include "h.h"\n' + kernel("")),
    ),
    "parts": (
        50,
        lambda n: {"all.cl": each(n, '#include "p@.cl"')} | files(n, "p@.cl", kernel("", "k@")),
    ),
}


def measure(shape: str, size: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        made = PROJECTS[shape][1](size) if shape in PROJECTS else {"k.cl": SHAPES[shape][1](size)}
        for name, text in made.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        return cost([[CLCHECK, "lint", "--no-cache", "-j1"]], Path(folder))


def main() -> None:
    print("| Shape | Size | Cost | At ten times the size | Processor time |\n|---|---|---|---|---|")
    for shape in sys.argv[1:] or (*SHAPES, *PROJECTS):
        size = (SHAPES | PROJECTS)[shape][0]
        usual, large = measure(shape, size), measure(shape, 10 * size)
        print(f"| {shape} | {size:,} | {usual} | {large} | {large.cpu / usual.cpu:.1f}x |")


if __name__ == "__main__":
    main()
