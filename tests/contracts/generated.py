"""Kernels made from a seed, and what Oclgrind says of the lengths in their contracts.

    python -m tests.contracts.generated FIRST_SEED COUNT

With buffers of just those lengths there must be no invalid access. Where a length is said to be
exact, there must be one if that buffer is one element shorter.
"""

import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter

import clcheck
from tests.contracts.formulas import evaluate

BUFFERS = ("a", "b", "t")  # the last is local
ARGUMENTS = ("n", "m", "p", "r")
ROOMY = 1 << 17
IDS = ("x", "x", "x", "y", "y", "lx", "gx", "ly")


class Maker:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.names = [x for x in IDS if seed % 2 or "y" not in x]
        self.loops = 0

    def size(self):
        return self.pick(["n", "n", "m", "p", "r", "3", "8", "n - 1", "n / 2", "n * m", "ls"])

    def index(self, depth=2):
        pick = self.pick
        if not depth:
            return pick(self.names)
        a, b = self.index(depth - 1), self.index(pick([0, depth - 1]))
        size = f"({self.size()})"
        plain = [a, a, f"{a} + {b}", f"({a}) * {size} + {b}", f"{a} + {size}", f"({a}) * 2 + 1"]
        odd = [
            f"min((int)({a}), (int){size})",
            f"clamp((int)({a}) - r, 0, (int)n - 1)",
            f"({a}) % {pick(['n', '4', 'm', '3'])}",
            f"({a}) / {pick(['m', '2', '3'])}",
            f"({a}) & {pick(['3', '~3', '6'])}",
            f"({a}) ^ 1",
            f"({a}) >> 1",
            f"{size} - ({a})",
            f"({a}) - 1",
            f"({self.test(0)} ? {a} : {b})",
            f"abs((int)({a}) - (int)r)",
            f"max((int)({a}) - 2, 0)",
        ]
        return pick(plain if self.random.random() < 0.7 else odd)

    def test(self, depth=1):
        a, size = self.index(depth), self.size()
        usual = [f"({a}) < {size}"] * 8 + [f"({a}) <= {size}", f"({a}) > 0", f"({a}) >= r"]
        odd = [f"({a}) == 0", f"({a}) != {size}", f"({a}) % 2 == 0", "r == 2", "m > 3"]
        odd += [f"(({a}) < {size} || {self.pick(self.names)} == 1)", f"(uint)(({a}) - 1) < {size}"]
        return self.pick(usual + odd)

    def loop(self, depth):
        self.loops += 1
        i, size = f"i{self.loops}", self.size()
        head = self.pick(
            [
                *[f"{i} = 0; {i} < {size}; {i}++"] * 3,
                f"{i} = x; {i} < {size}; {i} += gs",
                f"{i} = lx; {i} < {size}; {i} += ls",
                f"{i} = {self.index(1)}; {i} < {size}; {i} += {self.pick(['2', '4', 'p'])}",
                f"{i} = 0; {i} <= {self.pick(self.names)}; {i}++",
                f"{i} = {size}; {i} > 0; {i}--",
                f"{i} = ls / 2; {i} > 0; {i} >>= 1",
                f"{i} = 1; {i} < {size}; {i} *= 2",
                f"{i} = 0; {i} != r; {i}++",
            ]
        )
        self.names += [i] * 4
        leave = f"if ({self.test(0)}) break;" * (self.random.random() < 0.1)
        body = self.statement(depth - 1)
        del self.names[-4:]
        return f"for (int {head}) {{ {body} {leave} }}"

    def statement(self, depth):
        kind = self.random.random() if depth else 1
        if kind < 0.3:
            return f"if ({self.test(self.pick([0, 0, 1]))}) {{ {self.statement(depth - 1)} }}"
        if kind < 0.6:
            return self.loop(depth)
        index, buffer = self.index(self.pick([1, 1, 2])), self.pick(BUFFERS)
        plain = [f"s += {buffer}[{index}];", f"{buffer}[{index}] = s;"]
        return self.pick([*plain * 4, f"s += vload4({index}, {buffer}).y;"])

    def kernel(self, name):
        type = self.pick(["int", "int", "uint"])
        guards = ["if (x >= n) return;", "if (x >= n || y >= m) return;", ""]
        is_flat = "y" not in self.names
        body = "\n    ".join(self.statement(3) for _ in range(self.pick([1, 2, 3])))
        return f"""
kernel void {name}(global int *a, global int *b, local int *t, {type} n, int m, int p, int r) {{
    int x = get_global_id(0), lx = get_local_id(0), gx = get_group_id(0), s = 0;
    int ls = get_local_size(0), gs = get_global_size(0);
    {"" if is_flat else "int y = get_global_id(1), ly = get_local_id(1);"}
    {self.pick(guards[::2] if is_flat else guards)}
    {body}
}}"""

    def launch(self):
        number = self.random.randint
        tall = "y" in self.names
        local = self.pick([1, 2, 3, 4, 4, 6, 8]), number(1, 3) if tall else 1
        groups = number(1, 4), number(1, 3) if tall else 1
        return local, groups, {name: number(1, 4 if name == "r" else 14) for name in ARGUMENTS}


class Oclgrind:
    def __init__(self, source):
        import pyopencl as cl

        self.cl, self.context = cl, cl.Context(cl.get_platforms()[0].get_devices())
        self.queue = cl.CommandQueue(self.context)
        self.kernel = cl.Program(self.context, source).build("-cl-opt-disable -w").all_kernels()[0]

    def overruns(self, launch, lengths):
        import numpy as np

        cl, (local, groups, values) = self.cl, launch
        a, b, t = (max(4 * lengths[name], 1) for name in BUFFERS)
        buffers = [cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size) for size in (a, b)]
        arguments = [*buffers, cl.LocalMemory(t), *[np.int32(values[x]) for x in ARGUMENTS]]
        with tempfile.TemporaryFile() as log:
            saved = os.dup(2)
            os.dup2(log.fileno(), 2)
            total = [size * count for size, count in zip(local, groups, strict=True)]
            self.kernel(self.queue, total, local, *arguments).wait()
            os.dup2(saved, 2)
            os.close(saved)
            log.seek(0)
            return bool(re.search(rb"Invalid (read|write)", log.read()))


def try_seed(seed, counts):
    maker = Maker(seed)
    source = maker.kernel("k")
    result = clcheck.contract(source)
    assert not result.findings, (source, result.findings)
    needs, device = result.kernels[0].contract.buffers, Oclgrind(source)
    counts["with no length"] += sum(need.elements is None for need in needs)
    roomy = dict.fromkeys(BUFFERS, ROOMY)
    for launch in (maker.launch() for _ in range(4)):
        # An index below zero, or a size that is, is nothing that a length could mend.
        if device.overruns(launch, roomy) or not meets_premises(result, launch):
            continue
        for need in (need for need in needs if need.elements and need.access != "none"):
            length, fault = evaluate(need.elements, *launch), None
            counts["lengths"] += 1
            if length > ROOMY:
                continue
            if device.overruns(launch, roomy | {need.parameter: length}):
                fault = "too small"
            elif need.exact and length > 0 and device.overruns(launch, roomy | {need.parameter: 0}):
                counts["exact lengths"] += 1
                if not device.overruns(launch, roomy | {need.parameter: length - 1}):
                    fault = "not exact"
            if fault:
                counts[fault] += 1
                print(
                    f"seed {seed}: {fault}: {need[:3]} = {length} with {launch}{source}", flush=True
                )
                return


def meets_premises(result, launch):
    said = [it.reason for it in result.kernels[0].contract.requirements if "take it" in it.reason]
    return all(evaluate(test, *launch) for text in said for test in text.split("`")[1::2])


def in_oclgrind(first, count):
    """The counts, and the text about each fault."""
    limits = ["--max-errors", "1000000000", "--num-threads", "1", "--local-mem-size", "1048576"]
    command = [sys.executable, "-m", __spec__.name, str(first), str(count)]
    environment = os.environ | {"IN_OCLGRIND": "1", "PYOPENCL_NO_CACHE": "1"}
    done = subprocess.run(
        ["oclgrind", *limits, *command], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    if "IN_OCLGRIND" in os.environ:
        totals = Counter()
        for number in range(first, first + count):
            try_seed(number, totals)
        print(", ".join(f"{n} {what}" for what, n in totals.items()))
    else:
        print(in_oclgrind(first, count), end="")
