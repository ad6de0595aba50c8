"""Seeded random kernels are run for every work-item, and no finding may be on a line that ran well.

One text serves as a kernel and, under other macros, as C that records its own faults.
VALUES_SEEDS=2000 makes a longer run.
"""

import os
import random
import subprocess

from tests.helpers import lint, need

AS_KERNEL = """\
#define KERNEL(name) kernel __attribute__((reqd_work_group_size(8, 1, 1))) void name
#define INDEX(size, i) out[0] += table##size[i]
#define SET(i) cells[i] = 1
#define USE(i) out[0] += cells[i]
#define BEGIN int cells[4]; const int lid = get_local_id(0)
constant int table4[4] = {1}, table8[8] = {1}, table9[9] = {1}, table16[16] = {1};
"""
AS_C = """\
#define KERNEL(name) static void name
#define INDEX(size, i) seen[__LINE__] |= (unsigned long)(i) >= size ? 2 : 1
#define SET(i) cells[(i) & 3] = 1
#define USE(i) seen[__LINE__] |= cells[(i) & 3] ? 1 : 2
#define BEGIN int cells[4] = {0}
#include "prelude.h"
"""
PRELUDE = """\
#include <stdio.h>
#include <stdlib.h>
#define global
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
typedef unsigned uint;
static int lid;
static char seen[1 << 19]; /* for each line: 1 if it ran well, 2 if it went wrong */
static void run(void (*kernel)(int *, int *, int))
{
    int in[4], out[1];
    for (int round = 0; round < 4000; round++) {
        for (int i = 0; i < 4; i++) in[i] = rand() % 50 - 12;
        lid = round % 8;
        kernel(in, out, rand() % 50 - 12);
    }
}
"""
RULES = ("out-of-bounds", "uninitialized-private")


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.loops = 0

    def number(self, names, depth=2):
        if not depth or self.random.random() < 0.35:
            return self.pick([*names, *names, str(self.random.randrange(9))])
        a, b = self.number(names, depth - 1), self.number(names, depth - 1)
        k = self.random.randrange(1, 9)
        forms = [f"({a} + {b})", f"({a} - {b})", f"({a} + {k})", f"({a} - 1)", f"({a} * 2)"]
        forms += [f"({a} / {k})", f"({a} % {k})", f"({a} & {k})", f"({a} >> 1)", f"({a} ^ 1)"]
        forms += [f"min({a}, {b})", f"max({a}, {k})", f"(int)((uint){a} % {k}u)", f"twice({a})"]
        return self.pick([*forms, f"({self.test(names, 0)} ? {a} : {b})"])

    def test(self, names, depth=1):
        if depth and self.random.random() < 0.25:
            return f"({self.test(names, 0)} {self.pick(['&&', '||'])} {self.test(names, 0)})"
        right = self.pick([str(self.random.randrange(9))] * 2 + [self.number(names, 0)])
        cast = self.pick(["", "", "", "(uint)"])
        op = self.pick(["<", "<=", ">", ">=", "==", "!="])
        return f"{cast}{self.number(names, depth)} {op} {right}"

    def block(self, names, depth, in_loop=False):
        count = self.random.randrange(1, 4)
        return [line for _ in range(count) for line in self.statement(names, depth, in_loop)]

    def statement(self, names, depth, in_loop):
        kinds = ["index", "index", "assign", "set", "set", "use", "leave"]
        kind = self.pick(kinds + ["if", "if", "else", "loop", "loop", "switch"] * bool(depth))
        cell = self.pick(["0", "0", "1", f"{self.number(names, 1)} & 3"])
        if kind == "index":
            return [f"INDEX({self.pick([4, 8, 9, 16])}, {self.number(names)});"]
        if kind == "assign":
            target = self.pick(["x", "s.y"])
            return [self.pick([f"{target} = {self.number(names, 1)};", f"{target}++;"])]
        if kind in ("set", "use"):
            return [f"{kind.upper()}({cell});"]
        if kind == "leave":
            jump = self.pick(["break", "continue", "return"] if in_loop else ["return"])
            return [f"if ({self.test(names)}) {jump};"]
        if kind == "loop":
            self.loops += 1
            i, end = f"i{self.loops}", self.pick(["3", "4", "8", "9", "lid", "n"])
            head = self.pick(
                [
                    f"int {i} = 0; {i} < {end}; {i}++",
                    f"int {i} = {self.pick(['1', 'lid'])}; {i} <= {end}; {i} += 2",
                    f"int {i} = {end}; {i} > 0; {i}{self.pick(['--', ' /= 2'])}",
                    f"int {i} = 1; {i} < {end}; {i} *= 2",
                ]
            )
            return [f"for ({head}) {{", *self.block([*names, i, i], depth - 1, True), "}"]
        first, second = (self.block(names, depth - 1, in_loop) for _ in range(2))
        if kind == "switch":
            label = self.pick(["break; case 2:;", "break; default:;", "case 3:;"])
            return [f"switch ({self.number(names, 1)}) {{ case 1:;", *first, label, *second, "}"]
        rest = ["} else {", *second] if kind == "else" else []
        return [f"if ({self.test(names)}) {{", *first, *rest, "}"]


def kernel(seed):
    writer = Writer(seed)
    names = ["lid", "lid", "x", "s.y", *writer.pick([[], ["n"], ["n", "in[0]", "in[1]"]])]
    head = f"KERNEL(k{seed})(global int *in, global int *out, int n) {{"
    body = writer.block(names, 3) + writer.block(names, 2)
    return [head, "BEGIN; int x = 0; struct { int y; } s = {1};", *body, "}"]


def test_no_finding_is_refuted_by_a_run(tmp_path):
    seeds = range(int(os.environ.get("VALUES_SEEDS", 150)))
    lines = ["static int twice(int v) { if (v > 5) return v; return 2 * v; }"]
    lines += [line for seed in seeds for line in kernel(seed)]
    text = "\n".join(lines) + "\n"
    runs = "".join(f"run(k{seed});" for seed in seeds)
    report = 'for (int i = 0; i < 1 << 19; i++) if (seen[i] == 1) printf("%d ", i);'
    (tmp_path / "prelude.h").write_text(PRELUDE)
    (tmp_path / "run.c").write_text(f"{AS_C}{text}int main(void) {{ {runs} {report} }}")
    subprocess.run([need("gcc"), "-w", "-fwrapv", "-o", "run", "run.c"], cwd=tmp_path, check=True)
    always_well = set(map(int, subprocess.check_output([tmp_path / "run"]).split()))

    found = lint(AS_KERNEL + text, select=RULES)
    false = [f"{it.span.line}: {it.message}" for it in found if it.span.line in always_well]
    assert not false, f"in {tmp_path / 'run.c'}"
    for rule in RULES:
        assert sum(it.rule == rule for it in found) > len(seeds) / 5
