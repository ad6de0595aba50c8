"""Check the verdicts on launches against Oclgrind, on kernels and launches made from a seed.

    python scripts/fuzz_launches.py FIRST_SEED COUNT

A launch that is called safe must not fault in Oclgrind, for several contents of its input. One with
an error must fault. Odd seeds take the kernels of `fuzz_concurrency.py`, with barriers and local
memory. Even seeds make kernels that index by global ids and arguments, which may overflow.
"""

import random
import sys
from collections import Counter
from math import prod
from pathlib import Path
from typing import NamedTuple

import click

sys.path.insert(0, str(Path(__file__).parents[1]))

from clcheck.analysis.launches.judgement import LaunchJudge
from clcheck.engine.session import Session
from clcheck.project.launches import Argument, Buffer, HostUse, Launch, Scalar
from clcheck.project.program import Program, Source
from scripts.fuzz_concurrency import LENGTH, Generator, oclgrind, words

TEMPLATE = """\
typedef struct {{ int first; short step[2]; }} Part;
int at(int x, int y, int pitch) {{ return mad24(y, pitch, x); }}
kernel void test(global int *G, global const int *in, global int *out, int n, int w, uint big)
{{
    const {type} x = {x}, y = get_global_id(1);
    const Part part = {{w, {{1, n}}}};
    int sum = 0, own[4] = {{0, 1, 2, 3}}, d = in[0];
{body}
}}
"""


class Indexing:
    """Most accesses are guarded as a careful author would, and some guards are slightly wrong."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.names = ["x"]

    def one(self, *choices):
        return self.random.choice(choices)

    def number(self, depth: int) -> str:
        if not depth:
            return self.one(*self.names * 4, "y", "n", "w", "2", "part.step[y & 1]")
        a, b, c = self.number(depth - 1), self.number(0), self.one(1, 2, 3, 4)
        return self.one(
            *(a, a, f"({a} + {b})", f"({a} - {b})", f"({a} * {c})", f"({a} - {c})"),
            *(f"({a} / {c})", f"({a} % n)", f"({a} & (n - 1))", f"({a} >> 1)", f"({a} ^ {c})"),
            *(f"(y * w + {a})", f"at({a}, y, part.first)", f"(n - 1 - {a})", f"({a} % w)"),
            *(f"clamp((int){a}, 0, n - {c % 2})", f"min((int){a}, n - 1)", f"abs((int){a})"),
            *(f"({a} * big)", f"(int)({a} * big)", f"(int)({a} + big)", f"({a} + d)"),
            *(f"(uchar){a}", f"(char){a}", f"(short)({a} * big)", f"(uint){a}", f"(long){a}"),
            *(f"({a} < n ? {a} : {b})", f"own[{a} & 3]", f"({a} << {c * 8 - 2})"),
        )

    def guard(self, i: str) -> str:
        return self.one(
            *[f"{i} >= 0 && {i} < n"] * 3,
            *(f"{i} < n", f"(uint){i} < n", f"{i} > 0 && {i} <= n", f"{i} >= 0 && {i} + 1 < n"),
            *(f"{i} >= 0 && {i} * 2 < n", f"{i} >= 0 && (int)({i} * big) < n", f"{i} < w && y < 2"),
            f"{i} >= 0 && {i} - n < 0",
            "1",
        )

    def access(self) -> str:
        i, type = f"j{len(self.names)}", self.one("int", "int", "uint", "long", "size_t")
        index = self.one(i, i, i, f"{i} + 1", f"y * w + {i}")
        value = "((x + y * 50) % 127 + 1) * 0x01010101"
        use = self.one(
            *[f"sum += in[{index}];"] * 5,
            *(
                f"G[{index}] = {value};",
                f"atomic_inc(G + {index});",
                f"sum += *(in + {i} - y + y);",
            ),
            *(f"sum += vload2({i} / 2, in).y;", f"sum += ((global char *)in)[{i} * 4 + 3];"),
        )
        return f"{{ {type} {i} = {self.number(self.one(0, 1, 2))}; if ({self.guard(i)}) {use} }}"

    def statement(self, depth: int) -> str:
        kind = self.one("access", "access", "loop", "return")
        if kind == "return":
            return f"if ({self.one('x >= n', 'x >= w', 'x >= w || y >= 2', 'x == 0')}) return;"
        if kind == "access" or not depth:
            return self.access()
        i, type = f"i{len(self.names)}", self.one("int", "int", "uint")
        head = self.one(
            f"{i} = x; {i} < n; {i} += get_global_size(0)",
            f"{i} = 0; {i} < {self.one('w', 'n', '3', '(d & 3)')}; {i}++",
            f"{i} = n; {i} > 0; {i} /= 2",
            f"{i} = 1; {i} <= n; {i} *= 2",
            f"{i} = w; {i} > 0; {i}--",
            f"{i} = x, k = 0; k < 3; k++, {i} += big",
            f"{i} = x, k = 0; k < 4; k++, {i} = {i} * 3 + (d & 1) * big",
        )
        self.names.append(i)
        body = " ".join(self.statement(depth - 1) for _ in range(self.one(1, 2)))
        self.names.pop()
        return f"for ({type} {head}) {{ {body} }}"

    def kernel(self) -> tuple[str, Launch]:
        lines = [self.statement(2) for _ in range(self.one(1, 2, 3))]
        lines.append("out[(get_global_id(0) - get_global_offset(0)) * 4 + y % 4] = sum;")
        x = self.one(*["get_global_id(0)"] * 3, "get_group_id(0) * 4 + get_local_id(0)")
        body = "\n".join(f"    {line}" for line in lines)
        text = TEMPLATE.format(type=self.one("int", "int", "uint", "size_t"), x=x, body=body)
        rows = self.one(1, 1, 2)
        return text, Launch((4, rows), (self.one(1, 2, 5), 1))


class Case(NamedTuple):
    text: str
    launch: Launch
    lengths: list[int]  # of `G`, `in` and `out`, in ints
    numbers: list[int]
    alias: int | None  # where in `G` the buffer `in` starts, if it is a part of it


def case_of(seed: int) -> Case:
    choose = random.Random(seed).choice
    if seed % 2:
        generator = Generator(seed)
        generator.has_macros = False
        text, sizes = generator.kernel()
    else:
        text, sizes = Indexing(seed).kernel()
    total = tuple(map(int.__mul__, sizes.local_size, sizes.num_groups))
    n = choose((4, 7, 8, 16, 19, 20))
    if seed % 2:
        text = text.replace(f"[{LENGTH}]", f"[{choose((8, 16, 64, 400))}]")
        lengths = [prod(total) * choose((1, 2, 8, 40)) + choose((0, 0, 1)) for _ in range(3)]
        numbers, offset = [n], 0
    else:
        lengths = [max(n, total[0]) * choose((1, 1, 3)) + choose((0, 0, 1, -1)) for _ in range(2)]
        lengths.append(4 * total[0])
        big = choose((1, 2, 1 << 16, 1 << 29, 1 << 30, (1 << 31) - 1, 1 << 31, (1 << 32) - 1))
        numbers, offset = [n, choose((1, 3, 4, n)), big], choose((0, 0, 0, 3))
    alias = choose((None, None, None, 0, 2))
    if alias is not None:
        lengths[1] = lengths[0] - alias
    values = [Buffer(str(i), 4 * length) for i, length in enumerate(lengths)]
    if alias is not None:
        values[1] = values[1]._replace(identity="0", origin=4 * alias)
    values += [Scalar(4, data=number.to_bytes(4, "little")) for number in numbers]
    arguments = tuple(Argument(i, value) for i, value in enumerate(values))
    offsets = (offset, 0, 0)[: len(total)]
    launch = Launch(sizes.local_size, None, total, offsets, kernel="test", arguments=arguments)
    return Case(text, launch, lengths, numbers, alias)


def simulate(case: Case, seed: int) -> str:
    """Its simulation files know no offsets and no aliases, so the kernel's text stands in."""
    launch, text = case.launch, case.text
    if offset := launch.global_offset[0]:
        text = text.replace("get_global_id(0)", f"(get_global_id(0) + {offset})")
        text = text.replace("get_global_offset(0)", str(offset))
    if case.alias is not None:
        head, start, rest = text.rpartition(")\n{\n")
        text = f"{head}{start}    in = G + {case.alias};\n{rest}"
    buffers = [f"<size={4 * length} int> {words(seed, length)}" for length in case.lengths]
    scalars = [f"<size=4 uint> {number}" for number in case.numbers]
    return oclgrind(text, launch.global_size, launch.local_size, [*buffers, *scalars])


class Trial(NamedTuple):
    verdict: str
    seen: str  # in Oclgrind
    story: str

    @property
    def is_wrong(self) -> bool:
        return self.verdict == ("faulty" if self.seen == "clean" else "safe")


def trial(seed: int, session: Session) -> Trial:
    case = case_of(seed)
    host = HostUse((case.launch,), recorded=True)
    program = Program("test.cl", (Source("test.cl", case.text),), host=host)
    unit = session.parse(program)
    faults, doubt = LaunchJudge(unit, program).judge(unit.kernels[0], case.launch)
    faults = [it for it in faults if it.rule.startswith("launch-")]
    errors = [it.problem.message for it in faults if not it.problem.severity]
    if not errors and (faults or doubt):
        return Trial("unknown", "not run", "")
    runs = (simulate(case, seed + n) for n in range(3))
    seen = next((it for it in runs if it != "clean"), "clean")
    story = f"seed {seed}, {case.launch[:4]}, {case[2:]}: {errors}\n{case.text}"
    return Trial("faulty" if errors else "safe", seen, story)


@click.command(help=__doc__)
@click.argument("first", type=int)
@click.argument("count", type=int)
def main(first, count):
    session, counts, wrong = Session(), Counter(), 0
    for seed in range(first, first + count):
        result = trial(seed, session)
        counts[result.verdict, result.seen] += 1
        wrong += result.is_wrong
        if result.is_wrong:
            print(f"{result.verdict}, but {result.seen} in Oclgrind: {result.story}", flush=True)
    for (verdict, seen), number in sorted(counts.items()):
        print(f"{verdict:10} {seen:8} {number}")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
