"""Python hosts: each line that is marked with a rule gets it, and no other line gets any."""

import ast
import re

import pytest

from clcheck.host.python import read, record_types
from scripts.fuzz_python_hosts import HOST, fuzz

HEAD = (
    "import numpy as np, pyopencl as cl, pyopencl.array as cla; "
    "ctx = cl.create_some_context(); q = cl.CommandQueue(ctx); mf = cl.mem_flags\n"
)
KERNELS = """
kernel void scale(global float *x, float by) { x[get_global_id(0)] *= by; }
kernel void shift(global float *x, int2 by) { x[get_global_id(0)] += by.x + by.y; }
kernel void clear(global float *x) { x[get_global_id(0)] = 0; }
"""
BUILT = 'p = cl.Program(ctx, open("k.cl").read()).build(); x = cla.zeros(q, 8, np.float32)\n'
WRAPPER = """
import os, pyopencl
class Unit(pyopencl.Program):
    def __init__(self, name, options=()):
        with open(os.path.join(os.path.dirname(__file__), name)) as file:
            super().__init__(context(), file.read())
        self.build(options=options)
        self._made = {}
    def go(self, name, total, local, *rest, **more):
        if name not in self._made:
            self._made[name] = getattr(self, name)
        self._made[name](queue(), total, local, *rest, **more)
class Table:
    def __init__(self, program):
        self._all = {}
        for kernel in program.all_kernels():
            self._all[kernel.function_name] = kernel
    def __getattr__(self, name):
        return self._all[name]
"""

CASES = {
    "python number": "p.scale(q, (8,), None, x.data, 2.0)  # argument-mismatch",
    "scalar dtypes": """
k = p.scale
k.set_scalar_arg_dtypes([None, np.float32])
k(q, (8,), None, x.data, 2)
k.set_scalar_arg_dtypes([None, np.float64])
k(q, (8,), None, x.data, 2)  # argument-mismatch""",
    "lists that are too long for sizes": """
def f(runner, a):
    runner.run("scale", [a, a, a, a], [a, a, a, a, a], None, [a], None, 8)""",
    "wrong name": "p.scal(q, (8,), None, x.data)  # unknown-kernel",
    "optional name": """
try:
    p.fast(q, (8,), None, x.data)
except AttributeError:
    p.clear(q, (8,), None, x.data)""",
    "tests of wrong calls": """
with pytest.raises(TypeError):
    p.scale(q, (8,), None, x.data)
with case.assertRaisesRegex(cl.Error, "nope"):
    cl.Program(ctx, "kernel void z(global int *p) { p[0] = nope; }").build()
with open("log"):
    p.scale(q, (8,), None, x.data)  # missing-argument""",
    "tested name": 'if hasattr(p, "fast"):\n    p.fast(q, (8,), None, x.data)',
    "too few scalar dtypes": """
k = p.scale
k.set_scalar_arg_dtypes([None])
k(q, (8,), None, x.data, 2)  # failed-call""",
    "sizes that pyopencl refuses": """
def f(n):
    p.clear(q, (n / 4,), None, x.data)  # failed-call
    p.clear(q, (8, 1), (8,), x.data)  # failed-call
    p.clear(q, (int(n / 4),), None, x.data)""",
    "older transfers": """
b = cl.Buffer(ctx, mf.READ_WRITE, 64)
cl.enqueue_write_buffer(q, b, np.ones(8))
p.clear(q, (8,), None, b)  # buffer-type-mismatch
b = cl.Buffer(ctx, 33, 64, np.ones(8))
p.scale(q, (8,), None, b, np.float32(1))  # buffer-type-mismatch""",
    "helper that forwards": """
def go(name, *args):
    getattr(p, name)(q, (8,), None, *args)
go("clear", x.data)
go("scale", x.data)  # missing-argument""",
    "uncalled function": "def f(a):\n    p.scale(q, a.shape, None, a.data)  # missing-argument",
    "branch that no caller takes": """
def f(fast):
    if fast:
        p.scale(q, (8,), None, x.data)  # missing-argument
f(False)""",
    "arguments by branch": """
def f(fast):
    args = [x.data]
    if fast:
        args.append(np.float32(2))
    (p.scale if fast else p.clear)(q, (8,), None, *args)""",
    "name and call by one condition": """
def f(fast):
    name = "scale" if fast else "clear"
    if fast:
        getattr(p, name)(q, (8,), None, x.data, np.float32(2))""",
    "choice of names": """
def f(mode):
    name = {0: "scale", 1: "clear"}[mode]
    getattr(p, name)(q, (8,), None, x.data)  # missing-argument""",
    "unknown count": "def f(rest):\n    p.scale(q, (8,), None, x.data, *rest)",
    "continue": """
def f(skip):
    args = [x.data]
    for value in (1, 2):
        if value == skip:
            continue
        args.append(np.float32(value))
    p.scale(q, (8,), None, *args)""",
    "table of arguments": """
class A:
    def __init__(self):
        self.args = dict(x=x.data, by=np.float32(1))
    def run(self):
        self.args["by"] = np.int32(2)  # argument-mismatch
        p.scale(q, (8,), None, *self.args.values())""",
    "arguments set in another method": """
class A:
    def __init__(self):
        self.k = p.scale
    def run(self):
        cl.enqueue_nd_range_kernel(q, self.k, (8,), None)
    def bind(self):
        self.k.set_args(x.data, np.float32(2))""",
    "size set in another method": """
class A:
    def __init__(self):
        self.n = 3
    def run(self):
        p.clear(q, (self.n,), (2,), x.data)
    def resize(self, n):
        self.n = n""",
    "groups": "p.clear(q, (1,), (8,), x.data, g_times_l=True)",
    "uneven": "p.clear(q, (int(np.ceil(7 / 2)) * 2,), (3,), x.data)  # uneven-work-groups",
    "vector from a tuple": """
def f(by):
    p.shift(q, (8,), None, x.data, np.int32(by))
    p.shift(q, (8,), None, x.data, np.int32((1, 2)))
    p.shift(q, (8,), None, x.data, cl.cltypes.make_int2(1, 2))
    p.shift(q, (8,), None, x.data, np.int32(len(by)))  # argument-mismatch""",
    "defaults of numpy": """
p.clear(q, (8,), None, cla.to_device(q, np.ones(8, "f4") * 0.5).data)
p.scale(q, (8,), None, cla.to_device(q, np.arange(8) / 2).data, np.float32(1))  # buffer-type-mismatch
""",  # noqa: E501
    "read that is not awaited": """
out = np.empty(8, np.float32)
cl.enqueue_copy(q, out, x.data, is_blocking=False)
print(out)
done = cl.enqueue_copy(q, out, x.data, is_blocking=False)
done.wait()
print(out)
done = cl.enqueue_copy(q, out, x.data, is_blocking=False)
p.clear(q, (8,), None, x.data)
print(out[0])  # unfinished-transfer""",
    "subclass in another module": """
from lib.wrap import Unit
def f():
    Unit("k.cl").go("clear", (8,), None, x.data)
    Unit("k.cl").go("scale", (8,), None, x.data)  # missing-argument""",
    "table in another module": """
from lib import wrap
wrap.Table(p).scale(q, (8,), None, x.data)  # missing-argument""",
    "wrapper of another package": """
import elsewhere
class A(elsewhere.Base):
    def run(self, a):
        self.kernels.scale(self.queue, (8,), None, a)  # missing-argument
        self.kernels.get("clear")(self.queue, (8,), None, a, a)  # extra-argument
        name = {1: "scale", 2: "shift"}[a.kind]
        self.kernels.get_kernel(name)(self.queue, (8,), None, a, a)
        name = {1: "scale", 2: "clear"}[a.kind]
        self.kernels.get_kernel(name)(self.queue, (8,), None, a)  # missing-argument
        self.helper.other(self.queue, (8,), None, a)
        elsewhere.scale(a, a, a, a)""",
    "python 2": 'print "go"\np.scale(q, (8,), None, x.data)  # missing-argument',
}


@pytest.mark.parametrize("text", CASES.values(), ids=CASES)
def test_a_host_gets_just_the_marked_findings(project, text):
    text = HEAD + BUILT + text
    project.write({"host.py": text, "k.cl": KERNELS, "lib/wrap.py": WRAPPER, "lib/__init__.py": ""})
    marks = enumerate((re.search(r"# ([a-z]+-[a-z-]+)", line) for line in text.split("\n")), 1)
    expected = [f"host.py:{number} {mark[1]}" for number, mark in marks if mark]
    assert project.found("--select", "launch") == expected


def host(text):
    return read("host.py", HEAD + text, lambda _: None)


def test_sizes_are_formulas_and_loops_forget_what_they_change():
    text = "def f(n):\n m = 8\n while n:\n  p.clear(q, ((n + 7) // 8 * 8,), (m,), x.data)\n  m *= 2"
    (launch,) = host(BUILT + text).programs[0].use.launches
    assert launch.global_size[0].operator == "*"
    assert launch.local_size[0].name == "m"


def test_a_kernel_of_no_known_name_is_still_a_launch():
    read = host(BUILT + "p.all_kernels()[0](q, (8,), None, x.data)\npick()(q, (8,), None, x.data)")
    launches = read.programs[0].use.launches + read.by_name.launches
    assert ([each.kernel for each in launches], read.all_launches_seen) == (["", ""], False)


def test_buffers_that_change_places_are_seen_in_both_roles():
    text = """
a, b = cl.Buffer(ctx, mf.READ_WRITE, 32), cl.Buffer(ctx, mf.READ_ONLY, 32)
for _ in range(100):
    p.clear(q, (8,), None, a)
    a, b = b, a"""
    launches = host(BUILT + text).programs[0].use.launches
    assert [each.arguments[0].value.access for each in launches] == ["read-write", "read-only"]


@pytest.mark.parametrize(
    "options, defines, complete",
    [
        ('"-DN=%d -D M=1" % 4', {"N": "4", "M": "1"}, True),
        ('["-D", f"N={n}", "-I", folder]', {"N": "__clcheck_unknown_N"}, True),
        ('["-DN=4"] + more', {"N": "4"}, False),
        ('"-DN=16" if small else "-DN=160"', {"N": "__clcheck_unknown_N"}, True),
        ('" ".join(f"-D{k}={v}" for k, v in dict(A=1, B=2).items())', {"A": "1", "B": "2"}, True),
    ],
)
def test_options(options, defines, complete):
    (program,) = host(f'cl.Program(ctx, open("k.cl").read()).build({options})').programs
    assert (dict(program.options.defines), program.all_options_seen) == (defines, complete)


@pytest.mark.parametrize(
    "spec",
    [
        '[("a", "i1"), ("b", np.float32, (2, 3)), ("c", np.complex64), ("d", "u2")]',
        '[("a", "i1"), ("b", np.float64), ("c", [("x", "u1"), ("y", "i4")]), ("d", "?")], True',
        '[("a", np.int8), ("v", cl.cltypes.float3), ("c", float)], align=True',
        '"u1, f8, i2", align=True',
        '{"names": ["a", "b"], "formats": ["i4", "f4"], "offsets": [0, 8], "itemsize": 16}',
    ],
)
def test_records_are_laid_out_as_numpy_does(spec):
    import numpy as np
    import pyopencl as cl
    import pyopencl.cltypes

    real = eval(f"np.dtype({spec})", {"np": np, "cl": cl})
    ((name, _, ours),) = record_types("host.py", f"{HEAD}R = np.dtype({spec})")
    offsets = [real.fields[field][1] for field in real.names]
    assert (name, ours.size, [m.offset for m in ours.members]) == ("R", real.itemsize, offsets)


def test_a_record_that_matches_excuses_the_structs_padding(project):
    kernel = "typedef struct { short a; float b; } S; kernel void k(global S *s) { s->b = 0; }"
    text = 'r = np.dtype([("a", "i2"), ("b", "f4")], align=True)\n'
    text += 'cl.Program(ctx, open("k.cl").read()).build().k(q, (1,), None, cla.zeros(q, 1, r).data)'
    project.write({"k.cl": kernel, "host.py": HEAD + text})
    assert project.found("--select", "interface") == []
    assert project.found("--select", "interface", "--no-hosts") == ["k.cl:1 hidden-padding"]


def test_scrambled_hosts_break_nothing():
    assert read("host.py", HOST, lambda _: None).programs
    assert list(fuzz(60, seed=1)) == []


@pytest.mark.parametrize(
    ("guard", "names"),
    [
        ("m = n % 64", []),
        ("assert n % 64 == 0", ["n"]),
        ("assert not n % 64", ["n"]),
        ("if n % 64: raise ValueError", ["n"]),
    ],
)
def test_a_size_that_the_host_tests_is_taken_to_be_round(guard, names):
    function = f"def run(n):\n    {guard}\n    p.clear(q, (n // 64,), None, x.data)\n"
    (program,) = read("host.py", HEAD + BUILT + function, lambda _: None).programs
    (launch,) = program.use.launches
    assert [value.name for value in launch.round_values] == names


NUMPY = """
np.abs(A), np.square(A), np.round(A, 2), A.round(), np.flip(A), np.roll(A, 1), np.tile(A, 2),
np.pad(A, 1), np.sort(A), A.repeat(2), A.squeeze(), np.reshape(A, (2, 4)), np.ravel(A),
np.cumsum(A), A.cumsum(dtype="f4"), np.clip(A, 0, 1), A.clip(0.0, 0.5), np.maximum(A, A),
np.where(A > 0, A, 0), np.where(A > 0, 1, 0), np.where(A > 0, 1.0, 0), np.meshgrid(A, A)[1],
np.argsort(A), A.argsort(), np.flatnonzero(A), np.fft.fftshift(A), np.full(8, A.max()), np.full(8,
np.sqrt(2)), np.sqrt(A), np.full(8, np.prod(A.shape)), np.fft.fft(A), np.floor(A), np.full(8,
A.mean())
"""


@pytest.mark.parametrize("dtype", ["float64", "float32", "int32", "uint8"])
def test_results_have_the_types_that_numpy_gives_them(dtype):
    import numpy as np

    results = eval(f"[{NUMPY}]", {"np": np, "A": np.ones(8, dtype)})
    lines = [f"A = np.ones(8, np.{dtype})"] + [
        f"p.clear(q, (8,), None, cla.to_device(q, {ast.unparse(call)}).data)"
        for call in ast.parse(f"[{NUMPY}]").body[0].value.elts
    ]
    launches = host(BUILT + "\n".join(lines)).programs[0].use.launches
    ours = [getattr(launch.arguments[0].value, "element", None) for launch in launches]
    pairs = zip(lines[1:], ours, results, strict=True)
    assert [line for line, it, real in pairs if it and it.name != real.dtype.name] == []
    assert ours.count(None) <= {"float64": 0, "float32": 1}.get(dtype, 4)
