"""Check the concurrency analysis against Oclgrind, on small kernels made from a seed.

    python scripts/fuzz_concurrency.py FIRST_SEED COUNT [--proofs]

A kernel that `verify` calls race-free must not race or diverge in Oclgrind, for several inputs.
One that `lint` reports must do so, with the launch and the argument that the finding names.
"""

import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import click

from clcheck.analysis.concurrency import faults
from clcheck.analysis.concurrency.verdicts import prove
from clcheck.engine.session import Session
from clcheck.project.launches import Launch
from clcheck.project.program import Program, Source
from clcheck.symbolic.execution import execute
from clcheck.symbolic.job import job_for

LENGTH = 4096  # of each buffer, in ints
LOCAL, GLOBAL = "CLK_LOCAL_MEM_FENCE", "CLK_GLOBAL_MEM_FENCE"
TEMPLATE = """\
void put(local {element} *to, int at, int value) {{ to[at] = value; }}
void meet(void) {{ barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }}
int pick(int a, int b) {{ if (a & 1) return a; return b; }}
void advance(int *x, int by) {{ *x += by; }}
typedef struct {{ int at; short low, high; }} Pair;
int side(const Pair *pair, int which) {{ return which & 1 ? pair->low : pair->high; }}
void exchange(int *a, int *b) {{ const int held = *a; *a = *b; *b = held; }}
kernel void test(global int *G, global const int *in, global int *out, int n)
{{
    local {element} A[{length}], B[{length}], same[{length}];
    const int size = {size}, lid = {lid}, group = get_group_id({last}), gid = group * size + lid;
    const int groups = get_num_groups({last});
    int x = lid, sum = 0;
    uint u = 1;
    local {element} *p = A;
    int y = lid, *q = &x, own[3] = {{lid, lid, 0}};
    uint d = in[gid];
    int2 v = (int2)(lid, 1);
    Pair pair = {{lid, 1, 2}};
{body}
end:
    out[gid] = sum;
}}
"""


class Generator:
    """Most choices keep work-items apart, so that one slip decides whether a kernel races."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.counters: list[str] = []
        self.stamp = 0
        self.has_macros = seed % 5 == 0  # T and STEP, which only Oclgrind is told
        self.is_wide = seed % 3 > 0
        self.slips = self.random.choice((0.05, 0.15, 0.4))

    def one(self, *choices):
        return self.random.choice(choices)

    def slip(self) -> bool:
        return self.random.random() < self.slips

    def uniform(self) -> str:
        step = "STEP" if self.has_macros else "3"
        return self.one("1", "2", step, "4", "size", "group", "(n & 3)", "u", *self.counters * 3)

    def copy_of_lid(self) -> str:
        """It is the local id, unless an earlier statement has changed it."""
        return self.one("x", "y", "*q", "own[0]", "own[n & 1]", "v.x", "pair.at")

    def data_test(self) -> str:
        """It can hold only if the data wraps around or has its top bit set."""
        return self.one(
            "d + (uint)in[gid + 1] < d",
            "as_int(d ^ (uint)in[0]) < 0",
            "(int)(d + 1) < 0",
            "d * 2 < d",
            "d && !(d << 16)",
            "(uchar)d == 255",
            "(char)(d >> 8) < 0",
            "-d > d",
            "(long)(int)d < 0",
            "any(as_char4(d))",
            "(uint)n + d < (uint)n",
        )

    def number(self, depth: int = 2) -> str:
        if not depth or self.random.random() < 0.3:
            x = self.copy_of_lid() if self.is_wide else "x"
            return self.one("lid", "lid", "gid", x, self.uniform(), self.uniform())
        a, b, c = self.number(depth - 1), self.number(depth - 1), self.one(2, 3, 4, 8)
        return self.one(
            *(f"({a} {op} {b})" for op in "++*&|^"),
            *(f"({a} {op} {c})" for op in "*/%"),
            f"({a} >> 1)",
            f"({a} << ({b} & 3))",
            f"({a} % ({b} + 1))",
            f"min((int){a}, (int){b})",
            f"abs((int){a} - (int){b})",
            f"(((int){a} - {c}) / 2 + {c})",
            f"(((uint){a} - {c}) % 16)",
            f"(uchar)({a} * 128)",
            f"({self.condition(0)} ? {a} : {b})",
            f"pick({a}, {b})",
            f"side(&pair, {a})",
            f"(as_uchar4((int){a}).x + (short)({b} << 16))",
            f"select((int2)({a}), (int2)({b}), v > 1).x",
        )

    def index(self, own: str) -> str:
        if self.slip():
            return self.one(self.number(), self.number(1), f"{own} + {self.uniform()}")
        shuffled = (
            f"{own} ^ 1",
            f"{own} - lid + (size - 1 - lid)",
            f"{own} - lid + (lid + 1) % size",
        )
        far = f"{own} + {self.uniform()} * {'size' if own == 'lid' else 'size * groups'}"
        x = self.copy_of_lid() if self.is_wide else "x"
        return self.one(own, own, own, own, far, self.one(*shuffled), f"{own} - lid + {x}")

    def condition(self, depth: int = 1, *, uniform: bool = False) -> str:
        if uniform:
            return f"{self.uniform()} {self.one('<', '==', '!=', '>=')} {self.uniform()}"
        if depth and self.random.random() < 0.15:
            return f"({self.condition(0)} {self.one('&&', '||')} {self.condition(0)})"
        return self.one(
            f"lid < {self.uniform()}",
            f"lid == {self.one(0, 1, 'size - 1')}",
            f"(lid & {self.uniform()})",
            f"lid % (2 * {self.uniform()} + 2) == 0",
            f"{self.number(depth)} {self.one('<', '==', '>=')} {self.number(depth)}",
            f"(uint)lid - 1 < {self.uniform()}",
            "gid < n",
            "(in[gid] & 1)",
            *[self.data_test()] * 3 * self.is_wide,
        )

    def access(self) -> str:
        buffer = self.one("A", "A", "B", "p", "G", "G")
        space, own = ("global", "gid") if buffer == "G" else ("local", "lid")
        index = self.index(own)
        self.stamp += 1
        # Oclgrind compares single bytes, and so would take any that two values share as harmless.
        value = f"((gid * 7 + {self.stamp * 37}) % 127 + 1) * 0x01010101"
        element = f"{buffer}[{index}]"
        if self.slip():
            return self.one(
                f"(({space} char *){buffer})[{self.one(index, f'({index}) * 4 + 1')}] = {value};",
                f"vstore2((int2)({value}), {index}, {buffer});",
                f"sum += vload3({index}, {buffer}).y;",
                f"(({space} int2 *){buffer})[({index}) / 2].{self.one('x', 'y')} = {value};",
                f"(({space} Pair *){buffer})[({index}) / 2].{self.one('at', 'low')} = {value};",
                f"atomic_add(&{element}, {value});",
                # Apart from the rest: Oclgrind keeps only a work-item's first store to a byte.
                f"same[{index}] = 5;",
                f"G[atomic_inc(&G[{LENGTH - 1}]) + {LENGTH // 2}] = {value};",
            )
        write = f"{element} = {value};"
        helper = write if buffer == "G" else f"put({buffer}, {index}, {value});"
        return self.one(write, write, helper, *[f"sum += {element};"] * 3, f"{element} += {value};")

    def barrier(self) -> str:
        if self.slip():
            return self.one(f"barrier({LOCAL});", f"barrier({GLOBAL});", f"mem_fence({LOCAL});")
        return self.one(f"barrier({LOCAL} | {GLOBAL});", "meet();")

    def loop(self, depth: int, together: bool) -> str:
        i = f"i{len(self.counters)}"
        limit = self.one("2", "3", "4", "(n & 3)", "size")
        alike = (
            f"int {i} = 0; {i} < {limit}; {i}++",
            f"int {i} = {limit}; {i} > 0; {i}--",
            f"uint {i} = 3; {i} < 4; {i}--",
            f"int {i} = size / 2; {i} > 0; {i} >>= 1",
            f"uint {i} = 1; {i} < size; {i} *= 2",
            f"uchar {i} = 0; {i} != 4; {i} += 2",
            f"int {i} = size; {i} > 1; {i} = ({i} + 1) / 2",
        )
        differing = (
            f"int {i} = lid; {i} < 2 * size + {self.one(0, 1)}; {i} += size",
            f"int {i} = 0; {i} < lid % 3; {i}++",
        )
        head = self.one(*alike, *differing)
        self.counters.append(i)
        body = self.block(depth - 1, together and head in alike)
        self.counters.pop()
        return f"for ({head}) {body}"

    def statement(self, depth: int, together: bool) -> str:
        """`together` says that all work-items of a group get here."""
        kind = self.one(
            *["access"] * 7, *["barrier"] * 4, "if", "if", "loop", "loop", "set", "rare"
        )
        if kind == "barrier" and (together or self.slip()):
            return self.barrier()
        if kind == "if" and depth:
            uniform = self.one(True, False, False)
            arms = [self.block(depth - 1, together and uniform) for _ in range(self.one(1, 1, 2))]
            return f"if ({self.condition(uniform=uniform)}) " + " else ".join(arms)
        if kind == "loop" and depth:
            return self.loop(depth, together)
        if kind == "set" and self.is_wide and self.one(True, False):
            return self.one(
                self.one("q = &y;", "q = own;", "q = &pair.at;", "q = q == &x ? &y : &x;"),
                f"*q = {self.one('lid', '0', 'lid / 2', '*q + size')};",
                f"own[{self.one('0', '1', 'n & 1', 'lid & 1')}] = {self.one('lid', '0')};",
                self.one("exchange(&x, &own[2]);", "exchange(q, &y);", "advance(q, size);"),
                self.one("v = v.yx;", "v += (int2)(size, 1);", "v.x = v.x > 0;", "v = v > 0 & 1;"),
                self.one("pair.low = lid;", "pair = (Pair){0, 2, 1};", "pair.at += size;"),
                self.one("d <<= 1;", "d += in[0];", "d = ~d;", "while (d) { d <<= 4; sum++; }"),
            )
        if kind == "set":
            return self.one(
                f"x += {self.one('size', self.uniform())};",
                f"advance(&x, {self.one('size', 1)});",
                f"x = {self.number(1)};",
                self.one("u *= 2; u %= 15;", "u += 1;", "u = 1 - (u & 1);"),
                self.one("p = p == A ? B : A;", "p = B;", "p += size;", "p++;"),
            )
        if kind == "rare":
            return self.rarity(depth, together)
        return self.access()

    def rarity(self, depth: int, together: bool) -> str:
        test = self.condition(uniform=together and not self.slip())
        jump = self.one("return", "goto end", *("break", "continue") * 2 * bool(self.counters))
        cases = f"case 0: {self.access()} {self.one('break;', '')} case 1: {self.access()} break;"
        return self.one(
            f"if ({test}) {jump};",
            f"if ({test}) {jump};",
            f"switch ({self.number(1)}) {{ {cases} default: {self.access()} }}",
        )

    def block(self, depth: int, together: bool, least: int = 1) -> str:
        count = self.random.randint(least, least + 2)
        lines = "\n".join(self.statement(depth, together) for _ in range(count))
        return "{\n    " + lines.replace("\n", "\n    ") + "\n}"

    def kernel(self) -> tuple[str, Launch]:
        local_size = self.one((2,), (4,), (6,), (8,), (8,), (4, 2), (2, 3), (2, 2, 2))
        size, lid = "get_local_size(0)", "get_local_id(0)"
        for d in range(1, len(local_size)):
            size, lid = f"{size} * get_local_size({d})", f"get_local_id({d}) * {size} + {lid}"
        body = "    " + self.block(2, True, 2).replace("\n", "\n    ")
        # Oclgrind takes a group's global ids to be consecutive, and else misses races.
        last = len(local_size) - 1
        element = "T" if self.has_macros else "int"
        text = TEMPLATE.format(
            element=element, length=LENGTH, size=size, lid=lid, last=last, body=body
        )
        return text, Launch(local_size, (*[1] * last, self.one(1, 2, 3)))


def words(seed: int, count: int) -> str:
    """Contents for a buffer, of the kind that makes arithmetic wrap."""
    telling = (0, 1, -1, 1 << 30, -(1 << 31), (1 << 31) - 1, 0xFF00, 1 << 16, -2)
    return " ".join(map(str, random.Random(seed).choices(telling, k=count)))


def simulate(text: str, launch: Launch, n: int, odd: str) -> str:
    total = [size * count for size, count in zip(*launch[:2], strict=True)]
    contents = {"all": "fill=1>", "none": "fill=0>", "some": f"range=0:1:{LENGTH - 1}>"}
    fills = ("fill=0>", contents.get(odd, f"> {words(n, LENGTH)}"), "fill=0>")
    arguments = [*[f"<size={4 * LENGTH} {how}" for how in fills], f"<size=4> {n}"]
    return oclgrind(text, total, launch.local_size, arguments, f"-DT=int -DSTEP={1 + n % 3}")


def oclgrind(text: str, global_size, local_size, arguments: list[str], macros: str = "") -> str:
    """What Oclgrind sees: a `fault`, nothing (`clean`), or an `invalid` access."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test.cl").write_text(text)
        sizes = [" ".join(map(str, (*sizes, 1, 1)[:3])) for sizes in (global_size, local_size)]
        Path(folder, "test.sim").write_text("\n".join(["test.cl", "test", *sizes, *arguments, ""]))
        options = ["--data-races", "--num-threads", "1", "--local-mem-size", "65536"]
        options += ["--max-errors", "20", "--build-options", f"-cl-opt-disable -w {macros}".strip()]
        run = subprocess.run(
            ["oclgrind-kernel", *options, "test.sim"], cwd=folder, capture_output=True, text=True
        )
    if "Invalid" in run.stderr:
        return "invalid"
    if "data race" in run.stderr or "divergence" in run.stderr:
        return "fault"
    if run.returncode or "error" in run.stderr.lower():
        raise RuntimeError(f"Oclgrind failed: {run.stderr}\n{text}")
    return "clean"


class Trial(NamedTuple):
    verdict: str
    seen: str  # in Oclgrind
    story: str

    @property
    def is_wrong(self) -> bool:
        return (self.verdict, self.seen) in (("race-free", "fault"), ("racy", "clean"))


def trial(seed: int, session: Session, *, only_proofs: bool = False) -> Trial:
    """One seed in four leaves the launch unsaid."""
    generator = Generator(seed)
    text, launch = generator.kernel()
    unit = session.parse(Program("test.cl", (Source("test.cl", text),)))
    given = launch if seed % 4 else Launch()
    job = job_for(unit, unit.kernels[0], given)
    # A wrong proof counts, even if a finding would hide it from the user.
    verdict, reason = prove(job)[:2]
    runs = [(launch, 64, "drawn"), (launch, 3, "some"), (launch, 5, "drawn")]
    if verdict != "race-free" and only_proofs:
        return Trial(verdict, "not run", "")
    if verdict != "race-free" and not generator.has_macros:
        with execute(job, sliced=True) as trace:
            outcome = faults.check(job, trace)
        for fault in [*outcome.divergences, *[found.race for found in outcome.races]][:1]:
            verdict, reason = "racy", type(fault).__name__
            chosen = {x.name: n for x, n in fault.sample.inputs.arguments.items()}
            named = [chosen["n"]] if "n" in chosen else [64, 3, 1, 6]
            witness = Launch(*fault.sample.shape)
            runs = [(witness, n, odd) for n in named for odd in ("some", "all", "none", "drawn")]
    seen = "clean"
    for run in runs:
        if (seen := simulate(text, *run)) != "clean":
            break
    return Trial(
        verdict, seen, f"seed {seed}, {given[:2]}, {run[0][:2], *run[1:]}: {reason}\n{text}"
    )


@click.command(help=__doc__)
@click.argument("first", type=int)
@click.argument("count", type=int)
@click.option("--missed", is_flag=True, help="Also show the faults that `lint` did not report.")
@click.option("--proofs", is_flag=True, help="Run only the kernels that are proved race-free.")
def main(first, count, missed, proofs):
    session, counts, wrong = Session(), Counter(), 0
    for seed in range(first, first + count):
        result = trial(seed, session, only_proofs=proofs)
        counts[result.verdict, result.seen] += 1
        wrong += result.is_wrong
        if result.is_wrong or (missed and result[:2] == ("unknown", "fault")):
            print(f"{result.verdict}, but {result.seen} in Oclgrind: {result.story}", flush=True)
    for (verdict, seen), number in sorted(counts.items()):
        print(f"{verdict:10} {seen:8} {number}")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
