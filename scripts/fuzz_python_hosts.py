"""Feeds Python that is valid but senseless to the reader of hosts, and prints what breaks it.

    python scripts/fuzz_python_hosts.py [COUNT [SEED]]

Damage to a file's text mostly gives a syntax error, which `fuzz_project.py` covers. Here the parts
of a real host change places instead, so that every model meets values of every kind.
"""

import ast
import copy
import pickle
import random
import re
import sys
import time
import traceback

from clcheck.host.python import read
from clcheck.project.embedded import embedded_kernels

TOO_LONG = 3.0  # seconds of processor time for one input

HOST = '''
import os, math, string, collections, numpy as np, pyopencl as cl, pyopencl.array as cla
from pathlib import Path
ctx = cl.create_some_context()
q = cl.CommandQueue(ctx, properties=cl.command_queue_properties.PROFILING_ENABLE)
Pair = collections.namedtuple("Pair", "a b")
rec = np.dtype([("a", "i4"), ("b", np.float32, (2, 3))], align=True)
other = np.dtype({"names": ["a"], "formats": [rec], "offsets": [0], "itemsize": 64})
SOURCE = """kernel void k(global %(t)s *a) { a[%(n)d] = 1; }""" % {"t": "int", "n": 4}
MORE = f"kernel void m(global int *a) {{ a[{rec.itemsize:d}] = 1; }}".replace("1", "2")
class Base(cl.Program):
    files = ["a.cl", "b.cl"]
    def __init__(self, *names, size=16, **more):
        text = "\\n".join(open(os.path.join("cl", name)).read() for name in names)
        super().__init__(ctx, text + string.Template("#define N $n").substitute(n=size))
        self.build(["-D", "N={}".format(size), *more.get("options", [])])
        self.all = {k.function_name: k for k in self.all_kernels()}
    @property
    def size(self):
        return int(math.ceil(self.n / 8)) * 8, min(2, len(self.files) << 1)
    def go(self, name, *args):
        return getattr(self, name)(q, self.size[::-1], None, *args, g_times_l=True)
def work(x, n=3):
    global ctx
    a = np.arange(12, dtype=np.float32).reshape(3, -1).T.copy()[1:, 0].view(np.int32) * 2.0
    b, *rest = cla.to_device(q, np.array([[1, 2.0], [3, 4]])), Pair(1, b=np.zeros((n, 2), rec))
    buffer = cl.Buffer(ctx, cl.mem_flags.READ_ONLY | 32, hostbuf=a).get_sub_region(0, a.nbytes)
    form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
    image = cl.Image(ctx, 1, form, shape=(2, 2))
    k = cl.Kernel(cl.Program(ctx, SOURCE + Path("c.cl").read_text()).build("-DA=1"), "k")
    k.set_scalar_arg_dtypes([None, np.int32])
    table = dict(zip(("x", "y"), map(np.int32, x.shape)), z=cl.LocalMemory(4 * n))
    for at, value in enumerate(table.values()):
        if at > n or value is None:
            continue
        k.set_arg(at, value)
        table[at] = lambda: np.prod(b.shape)
    while n:
        n -= 1
        try:
            event = k(q, (n, np.int64(8) // 2), (1, 1), b.data, buffer, image, *rest)
        except ValueError:
            break
    view, done = cl.enqueue_map_buffer(q, buffer, 1, 0, (4,), np.float32)
    with view.base:
        done = cl.enqueue_copy(q, a, buffer, is_blocking=False, wait_for=[done])
    rest += [np.random.default_rng(1).random((2, 2)), np.full(3, 0.5), np.linspace(0, 1, n)]
    del table["x"]
    Base("a.cl", size=n).go("k" if x else "m", np.sin(a).astype("f4"), b.get().size)
    return cl.enqueue_nd_range_kernel(q, k, a.shape, None).wait()
work(np.ones(4))
'''
ODD = "None, -1, 0, 1e308, 10**40, '', 'é', (), [], {}, ..., x[1:], -x, b'k', '%', '{', [[x]] * 99"


def scrambled(rng):
    tree = ast.parse(HOST)
    nodes = list(ast.walk(tree))
    values = [n for n in nodes if isinstance(n, ast.expr) and _is_plain_value(n)]
    values += ast.parse(ODD, mode="eval").body.elts * 8
    places = [
        (node, field, at)
        for node in nodes
        if not isinstance(node, ast.JoinedStr | ast.FormattedValue)
        for field, child in ast.iter_fields(node)
        for at, each in (enumerate(child) if isinstance(child, list) else [(None, child)])
        if isinstance(each, ast.expr) and _is_plain_value(each)
    ]
    for node, field, at in rng.sample(places, rng.choice((1, 3, 10, 30))):
        new = copy.deepcopy(rng.choice(values))
        if at is None:
            setattr(node, field, new)
        else:
            getattr(node, field)[at] = new
    return ast.unparse(tree)


def _is_plain_value(node):
    is_part = isinstance(node, ast.Starred | ast.Slice | ast.FormattedValue)
    return not is_part and isinstance(getattr(node, "ctx", ast.Load()), ast.Load)


def fuzz(count, seed):
    """Each failure, as the input and what it caused."""
    rng = random.Random(seed)
    for _ in range(count):
        text, started = scrambled(rng), time.process_time()
        try:
            host = read("host.py", text, lambda _: None)
            assert pickle.loads(pickle.dumps(host)) == host
            embedded_kernels("host.py", text, host.written_strings(), {})
            assert time.process_time() - started < TOO_LONG, "too slow"
        except Exception:
            yield text, traceback.format_exc()


def main():
    count, seed = (*map(int, sys.argv[1:]), 0)[:2] if sys.argv[1:] else (5000, 0)
    causes = {}
    for text, trace in fuzz(count, seed):
        if causes.setdefault(re.findall(r'File ".*', trace)[-1], text) is text:
            print(f"{text!r}\n{trace}", flush=True)
    print(f"{count:,} inputs, {len(causes)} kinds of failure")
    sys.exit(bool(causes))


if __name__ == "__main__":
    main()
