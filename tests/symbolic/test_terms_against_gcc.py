"""Seeded random functions are run by gcc, and the engine's term must allow the same result.

TERM_SEEDS=5000 makes a longer run.
"""

import os
import random
import subprocess
from contextlib import closing

from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.execution import execute
from clcheck.symbolic.job import Job
from clcheck.symbolic.solver import Solver
from clcheck.symbolic.trace import ingredients
from tests.helpers import need, parse

WORDS = (0, 1, 2, 7, 255, 256, 0x8000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFE, 0xFFFFFFFF, 0x12345678)
TYPES = ("uint", "uint", "int", "uchar", "char", "ushort", "short", "ulong", "long")
PRELUDE = """\
#include <stdio.h>
#define kernel
#define global
typedef unsigned uint; typedef unsigned char uchar; typedef unsigned short ushort;
typedef unsigned long ulong;
"""
HELPER = "static void mix_in(uint *to, uint x) { if (x & 1) *to += x; else *to ^= x >> 3; }\n"


def number(pick, depth):
    """Signed numbers only meet operators that cannot overflow."""
    if not depth:
        return pick(["a", "b", "*p", "s.x", "w[1]", "in[2]", "in[3]", f"{pick(WORDS)}u"])
    x, y, type = number(pick, depth - 1), number(pick, pick([0, depth - 1])), pick(TYPES)
    return pick(
        [
            *[f"((uint){x} {op} (uint){y})" for op in "+-+-&|^"],
            f"((uint){x} * {pick([2, 3, 256, 65537])}u)",
            f"((ulong){x} + (ulong){y})",
            f"((uint){x} << {pick([1, 8, 31])})",
            f"(({type}){x} >> {pick([1, 4, 7])})",
            f"(({type}){x} {pick('/%')} {pick([2, 3, 16])})",
            f"(({type}){x} {pick(['<', '>=', '=='])} ({type}){y})",
            f"(({type}){x} < 0 ? {y} : 5)",
            *[f"(({type}){x})"] * 2,
            f"(~(uint){x})",
            f"(-(uint){x})",
            f"(!{x})",
        ]
    )


def function(seed):
    pick = random.Random(seed).choice

    def statement():
        target, value = (
            pick(["a", "b", "*p", "s.x", "w[1]", "w[a & 1]"]),
            number(pick, pick([1, 2])),
        )
        return pick(
            [
                *[f"{target} {op} {value};" for op in ("=", "=", "+=", "^=")],
                f"if ({value}) {target} = {number(pick, 1)};",
                f"for (int i = 0; i < 3; i++) {target} += {pick(['i', '7', 'in[2]'])};",
                f"switch ((uint){value} & 3) {{ case 0: a++; case 1: break; default: p = w; }}",
                f"mix_in({pick(['&a', 'p', 'w'])}, {value});",
                f"if ({value}) p = {pick(['&b', 'w + 1'])};",
            ]
        )

    return f"""kernel void f{seed}(global ulong *out, global const uint *in) {{
        uint a = in[0], b = in[1], w[2] = {{a, 3}}, *p = &a; struct {{ ushort x; }} s = {{b}};
        {" ".join(statement() for _ in range(pick([1, 2, 3])))}
        out[0] = {number(pick, 2)};
    }}\n"""


def allows(unit, kernel, words, result):
    """Whether the trace allows the result for these inputs, and whether it allows no other."""
    with execute(Job(unit, kernel, for_proof=True)) as trace:
        (stored,) = [access.value for access in trace.accesses if access.changes]
        start = trace.parameters[kernel.parameters[1]]
        loads = [x for x in ingredients(stored) if isinstance(x, tm.Load)]
        given = [al.equal(x, tm.const(words[al.sub(x.args[0], start).lo // 4])) for x in loads]
        same = al.equal(al.mod(stored, tm.const(1 << 64)), tm.const(result))
        with closing(Solver(trace, given)) as solver:
            return not solver.is_impossible(same), solver.is_impossible(al.negate(same))


def test_terms_allow_what_a_real_run_gives(tmp_path):
    seeds = range(int(os.environ.get("TERM_SEEDS", 200)))
    text = HELPER + "".join(map(function, seeds))
    inputs = [random.Random(-seed).choices(WORDS, k=4) for seed in seeds]
    runs = [
        f'f{seed}(&out, (uint[]){{{", ".join(map(str, words))}}}); printf("%lu ", out);'
        for seed, words in zip(seeds, inputs, strict=True)
    ]
    (tmp_path / "run.c").write_text(f"{PRELUDE}{text}int main() {{ ulong out; {''.join(runs)} }}")
    command = [need("gcc"), "-w", "-fsigned-char", "-o", "run", "run.c"]
    subprocess.run(command, cwd=tmp_path, check=True)
    results = map(int, subprocess.check_output([tmp_path / "run"]).split())

    unit = parse(text)
    answers = [allows(unit, *run) for run in zip(unit.kernels, inputs, results, strict=True)]
    assert [(function(seed), inputs[seed]) for seed in seeds if not answers[seed][0]][:3] == []
    assert sum(is_exact for _, is_exact in answers) > len(seeds) / 2
