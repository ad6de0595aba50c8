"""Check the concurrency analysis against Oclgrind, on small kernels made from a seed.

    python scripts/fuzz_concurrency.py FIRST_SEED COUNT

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

from clcheck.analysis.concurrency.verdicts import judge, prove
from clcheck.engine.session import Session
from clcheck.project.launches import Launch
from clcheck.project.program import Program, Source
from clcheck.symbolic.job import job_for

LENGTH = 4096  # of each buffer, in ints
LOCAL, GLOBAL = "CLK_LOCAL_MEM_FENCE", "CLK_GLOBAL_MEM_FENCE"
TEMPLATE = """\
void put(local int *to, int at, int value) {{ to[at] = value; }}
void meet(void) {{ barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }}
int pick(int a, int b) {{ if (a & 1) return a; return b; }}
void advance(int *x, int by) {{ *x += by; }}
kernel void test(global int *G, global const int *in, global int *out, int n)
{{
    local int A[{length}], B[{length}], same[{length}];
    const int size = {size}, lid = {lid}, group = get_group_id({last}), gid = group * size + lid;
    const int groups = get_num_groups({last});
    int x = lid, sum = 0;
    uint u = 1;
    local int *p = A;
{body}
    out[gid] = sum;
}}
"""


class Generator:
    """Most choices keep work-items apart, so that one slip decides whether a kernel races."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.counters: list[str] = []
        self.stamp = 0
        self.slips = self.random.choice((0.05, 0.15, 0.4))

    def one(self, *choices):
        return self.random.choice(choices)

    def slip(self) -> bool:
        return self.random.random() < self.slips

    def uniform(self) -> str:
        return self.one("1", "2", "3", "4", "size", "group", "(n & 3)", "u", *self.counters * 3)

    def number(self, depth: int = 2) -> str:
        if not depth or self.random.random() < 0.3:
            return self.one("lid", "lid", "gid", "x", self.uniform(), self.uniform())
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
        return self.one(own, own, own, own, far, self.one(*shuffled), f"{own} - lid + x")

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
        jump = self.one("return", *("break", "continue") * 2 * bool(self.counters))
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
        local_size = self.one((2,), (4,), (6,), (8,), (8,), (4, 2), (2, 3))
        size, lid = "get_local_size(0)", "get_local_id(0)"
        if len(local_size) > 1:
            size, lid = f"{size} * get_local_size(1)", f"get_local_id(1) * {size} + {lid}"
        body = "    " + self.block(2, True, 2).replace("\n", "\n    ")
        # Oclgrind takes a group's global ids to be consecutive, and else misses races.
        last = len(local_size) - 1
        text = TEMPLATE.format(length=LENGTH, size=size, lid=lid, last=last, body=body)
        return text, Launch(local_size, (*[1] * last, self.one(1, 2, 3)))


def simulate(text: str, launch: Launch, n: int, odd: str) -> str:
    """What Oclgrind sees: a `fault`, nothing (`clean`), or an `invalid` access."""
    local_size, groups = ((*sizes, 1, 1)[:3] for sizes in launch[:2])
    total = [size * count for size, count in zip(local_size, groups, strict=True)]
    contents = {"all": "fill=1", "none": "fill=0", "some": f"range=0:1:{LENGTH - 1}"}[odd]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test.cl").write_text(text)
        buffers = [f"<size={4 * LENGTH} {how}>" for how in ("fill=0", contents, "fill=0")]
        sizes = [" ".join(map(str, sizes)) for sizes in (total, local_size)]
        lines = ["test.cl", "test", *sizes, *buffers, f"<size=4> {n}", ""]
        Path(folder, "test.sim").write_text("\n".join(lines))
        options = ["--data-races", "--num-threads", "1", "--local-mem-size", "65536"]
        options += ["--max-errors", "20", "--build-options", "-cl-opt-disable -w"]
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


def trial(seed: int, session: Session) -> Trial:
    """One seed in four leaves the launch unsaid."""
    text, launch = Generator(seed).kernel()
    unit = session.parse(Program("test.cl", (Source("test.cl", text),)))
    given = launch if seed % 4 else Launch()
    job = job_for(unit, unit.kernels[0], given)
    verdict = judge(job)
    runs = [(launch, n, odd) for n, odd in ((64, "all"), (3, "some"), (1, "none"), (6, "all"))]
    if verdict.faults:
        fault = verdict.faults[0]
        named = [fault.arguments["n"]] if "n" in (fault.arguments or ()) else [64, 3, 1, 6]
        witness = Launch(*fault.shape) if fault.shape else launch
        runs = [(witness, n, odd) for n in named for odd in ("some", "all", "none")]
    seen = "clean"
    for run in runs:
        if (seen := simulate(text, *run)) != "clean":
            break
    if seen == "fault" and verdict.faults and prove(job).name == "race-free":
        verdict = prove(job)  # a wrong proof counts, even if a finding hides it from the user
    return Trial(verdict.name, seen, f"seed {seed}, {given}, {run}: {verdict.reason}\n{text}")


@click.command(help=__doc__)
@click.argument("first", type=int)
@click.argument("count", type=int)
@click.option("--missed", is_flag=True, help="Also show the faults that `lint` did not report.")
def main(first, count, missed):
    session, counts, wrong = Session(), Counter(), 0
    for seed in range(first, first + count):
        result = trial(seed, session)
        counts[result.verdict, result.seen] += 1
        wrong += result.is_wrong
        if result.is_wrong or (missed and result[:2] == ("unknown", "fault")):
            print(f"{result.verdict}, but {result.seen} in Oclgrind: {result.story}", flush=True)
    for (verdict, seen), number in sorted(counts.items()):
        print(f"{verdict:10} {seen:8} {number}")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
