"""How the cost of `clcheck lint` grows when generated code is ten times as large.

python -m scripts.benchmark_scaling [SHAPE...]
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from scripts.timing import CLCHECK, Cost, cost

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


SHAPES: dict[str, tuple[int, Callable[[int], str]]] = {
    "lines": (2000, lambda n: kernel(each(n, "x = x * 3 + @;"))),
    "variables": (2000, lambda n: kernel(f"int v0 = x;{each(n, 'int v@ = v$ + n;')} x = v{n};")),
    "terms": (2000, lambda n: kernel(f"x = {each(n, 'a[i + @]', ' + ')};")),
    "else-ifs": (2000, lambda n: kernel(each(n, "if (n == @) x = @;", " else "))),
    "cases": (2000, lambda n: kernel(f"switch (n) {{ {each(n, 'case @: x = @; break;')} }}")),
    "stores": (200, lambda n: kernel(each(n, "o[i + get_global_size(0) * @] = x;"))),
    "barriers": (100, lambda n: kernel(f"local int t[64]; int l = get_local_id(0);{EXCHANGE * n}")),
    "kernels": (500, lambda n: each(n, kernel("", "k@"))),
    "calls": (500, lambda n: calls(n, "f$(v) + 1")),
    "diamonds": (20, lambda n: calls(n, "f$(v) + f$(v + 1)")),
    "macros": (2000, lambda n: f"{each(n, '#define M@ @')}\n{kernel(each(n, 'x += M@;'))}"),
    "findings": (2000, lambda n: kernel(each(n, "x = o->m@;"))),
    "files": (100, lambda _: kernel("")),
}


def measure(shape: str, size: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(size if shape == "files" else 1):
            Path(folder, f"k{number}.cl").write_text(SHAPES[shape][1](size))
        return cost([[CLCHECK, "lint", "--no-cache", "-j1"]], Path(folder))


def main() -> None:
    print("| Shape | Size | Cost | At ten times the size | Processor time |\n|---|---|---|---|---|")
    for shape in sys.argv[1:] or SHAPES:
        size = SHAPES[shape][0]
        usual, large = measure(shape, size), measure(shape, 10 * size)
        print(f"| {shape} | {size:,} | {usual} | {large} | {large.cpu / usual.cpu:.1f}x |")


if __name__ == "__main__":
    main()
