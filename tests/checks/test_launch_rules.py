"""The `launch` rules, on hosts that are played call by call. `at(n)` is line n of the host."""

import pytest

from clcheck.catalogue import Selection
from clcheck.checks.launch.accesses import RULES as ON_ACCESSES
from clcheck.engine.lint import lint_programs
from clcheck.findings import Span
from clcheck.project.host_numbers import calculate, round_up
from clcheck.project.host_types import c_type, numpy_type, packed_record
from clcheck.project.launches import (
    Buffer,
    DataType,
    DeviceLimits,
    HostValue,
    Image,
    LocalMemory,
    NullPointer,
    Scalar,
)
from clcheck.project.tracker import Tracker
from tests.helpers import lint, program

SCALE = "kernel void k(global float *x, float by, int n) { x[get_global_id(0)] *= by + n; }"
COPY = """
kernel void k(global const float *in, global float *out) { out[get_global_id(0)] = in[0]; }
kernel void j(global const float *in, global float *out) { out[get_global_id(0)] = in[1]; }
"""
N = HostValue("n")


def at(line):
    return Span("host.c", line, 1, line, 9)


def value(name, number=None):
    return Scalar(c_type(name).size, c_type(name), number)


FLOAT, INT = value("float"), value("int")


class Host(Tracker):
    def __init__(self, recorded=False, **queue):
        super().__init__(recorded)
        self.main = self.queue(**queue)

    def buffer(self, element=None, **fields):
        element = numpy_type(element) if isinstance(element, str) else element
        fields = {"size": 256, "element": element} | fields
        return self.memory(Buffer(**fields), filled=bool(element))

    def launch(self, *values, name="k", sizes=((64,), ()), names=(), on=None, line=50, **more):
        kernel = self.kernel("p", name, at(9), fresh=more.pop("fresh", True))
        for position, argument in enumerate(values):
            text = names[position] if names else ""
            self.set_argument(kernel, position, argument, text, at(10 + position))
        return self.enqueue(on or self.main, kernel, *sizes, at(line), **more)

    def check(self, source, options="", **fields):
        found = lint(source, options, "launch", host=self.uses()["p"]._replace(**fields))
        found = [it for it in found if it.family == "launch" and it.rule not in ON_ACCESSES]
        self.said = " ".join(f"{it.message}; {it.help}" for it in found)
        self.findings = found
        return [(it.rule, it.span.line) for it in found]


@pytest.fixture
def host():
    return Host()


def test_a_right_launch_and_an_unknown_one_give_nothing(host):
    host.launch(host.buffer("float32"), FLOAT, value("cl_uint"))
    host.launch(None, None, None, sizes=(None, None))
    host.launch(NullPointer(), Scalar(4), Scalar())
    host.launch(LocalMemory(8), value("int", 0), INT)
    assert host.check(SCALE) == []


def test_a_misspelt_kernel_is_named(host):
    host.launch(name="countbits")
    assert host.check("kernel void count_bits() {}") == [("unknown-kernel", 9)]
    assert "did you mean `count_bits`" in host.said


@pytest.mark.parametrize(
    "source",
    [
        "kernel void j() {}\n#ifdef A\nkernel void k() {}\n#endif",
        "#ifndef NAME\n#define NAME j\n#endif\nkernel void NAME() {}",
    ],
)
def test_unknown_options_may_give_the_kernel(host, source):
    host.launch()
    assert host.check(source, unknown_options=True) == []
    assert host.check(source) == [("unknown-kernel", 9)]


@pytest.mark.parametrize(
    "source",
    [
        "kernel void k(global float *x\n#ifdef A\n, int n\n#endif\n) {}",
        "#ifdef A\n#define MORE , int n\n#else\n#define MORE\n#endif\n"
        "kernel void k(global float *x MORE) {}",
        "#ifndef T\n#define T float\n#endif\ntypedef T real;\n"
        "kernel void k(global float *x, real n) {}",
        "struct S { float a;\n#ifndef B\nfloat b;\n#endif\n};\n"
        "kernel void k(global float *x, struct S s) {}",
    ],
)
def test_unknown_options_may_change_the_parameters(host, source):
    host.launch(host.buffer(), INT)
    assert host.check(source, unknown_options=True) == []
    assert len(host.check(source)) == 1


@pytest.mark.parametrize("rest", [" MORE", ", MORE", ", T n"])
def test_an_undefined_macro_may_be_any_parameters(host, rest):
    host.launch(host.buffer(), INT)
    assert host.check(f"kernel void k(global float *x{rest}) {{}}") == []


def test_the_last_argument_is_missing(host):
    host.launch(host.buffer(), FLOAT)
    assert host.check(SCALE) == [("missing-argument", 50)]
    assert "`n` of kernel `k`: the kernel takes 3 arguments, and the host sets 2" in host.said
    assert host.findings[0].notes[0].span[:3] == ("test.cl", 1, SCALE.index("n)") + 1)


def test_arguments_may_have_been_set_elsewhere(host):
    host.launch(host.buffer(), FLOAT, fresh=False)
    assert host.check(SCALE) == []


@pytest.mark.parametrize("fresh", [True, False])
def test_a_parameter_added_in_the_middle_is_one_finding(host, fresh):
    host.launch(host.buffer(), INT, fresh=fresh)
    assert host.check(SCALE) == [("missing-argument", 50)]
    assert "`by`" in host.said


def test_a_parameter_removed_from_the_middle_is_one_finding(host):
    host.launch(host.buffer(), host.buffer(), FLOAT, INT, names=("x", "old", "by", "n"))
    assert host.check(SCALE) == [("extra-argument", 11)]


def test_an_index_that_was_copied(host):
    kernel = host.kernel("p", "k")
    for line, (position, argument) in enumerate([(0, host.buffer()), (1, FLOAT), (1, INT)], 1):
        host.set_argument(kernel, position, argument, "", at(line))
    host.enqueue(host.main, kernel, (64,), ())
    assert host.check(SCALE) == [("repeated-argument", 3)]


def test_arguments_set_in_branches_are_neither_missing_nor_repeated(host):
    kernel = host.kernel("p", "k")
    host.set_argument(kernel, 0, host.buffer())
    for line in (1, 2):
        with host.branch():
            for position in (1, 2, 3):
                host.set_argument(kernel, position, INT, "", at(line))
    host.enqueue(host.main, kernel, (64,), ())
    assert host.check(SCALE) == []


def test_a_kernel_that_is_made_in_a_branch_keeps_its_arguments(host):
    with host.branch():
        host.set_argument(host.kernel("p", "k"), 1, INT, "", at(3))
    assert host.check(SCALE) == [("argument-mismatch", 3)]


@pytest.mark.parametrize(
    ("parameter", "argument", "words"),
    [
        ("int p", value("size_t"), "is an `int` (4 bytes), but the host passes a `size_t` (8"),
        ("float p", INT, "passes an `int`"),
        ("float p", Scalar(4, data=(640).to_bytes(4, "little")), "the integer 640"),
        ("int p", Scalar(type=DataType("int", "python", 0)), "a Python `int`"),
        ("ulong p", Buffer(), "passes a buffer"),
        ("float3 p", Scalar(12), "(16 bytes)"),
        ("local int *p", Scalar(64), "`__local` memory"),
        ("local int *p", LocalMemory(0), "0 bytes"),
        ("global int *p", LocalMemory(64), "64 bytes of local memory"),
        ("global int *p", INT, "takes a buffer"),
        ("global int *p", Buffer(handle_size=256), "its size as 256 bytes"),
        ("read_only image2d_t p", Buffer(size=4), "passes a buffer"),
        ("read_only image2d_t p", Image(kind="image3d_t"), "`image3d_t`"),
        ("sampler_t p", INT, "is a sampler"),
    ],
)
def test_an_argument_that_does_not_fit(host, parameter, argument, words):
    host.launch(argument)
    assert host.check(f"kernel void k({parameter}) {{}}") == [("argument-mismatch", 10)]
    assert words in host.said


def test_a_struct_by_value_is_compared_by_member(host):
    record = packed_record("S", [("b", c_type("int")), ("a", c_type("float"))])
    host.launch(Scalar(8, record))
    source = "typedef struct { float a; int b; } S; kernel void k(S s) {}"
    assert host.check(source) == [("argument-mismatch", 10)]
    assert host.findings[0].picture


SIZES = "kernel void k(int width, int height) {}"


@pytest.mark.parametrize("text", ["&{}", "np.int32(self.{})", "(cl_int){}", "int(d->{})"])
def test_swapped_names(host, text):
    host.launch(INT, INT, names=[text.format(name) for name in ("height", "width")])
    assert host.check(SIZES) == [("swapped-arguments", 10)]


def test_swaps_that_are_meant(host):
    host.launch(INT, INT, names=("height", "width"))
    host.launch(INT, INT, names=("width", "height"))
    assert host.check(SIZES) == []
    host = Host()
    swapped = value("int", 10), value("int", 24)
    host.launch(*swapped, names=("height", "width"), sizes=((10, 24), ()))
    assert host.check(SIZES) == []


@pytest.mark.parametrize(("element", "found"), [("float32", []), (None, ["swapped-arguments"])])
def test_buffers_may_change_roles_unless_the_input_is_empty(host, element, found):
    host.launch(host.buffer(element), host.buffer("float32"), names=("d_out", "d_in"))
    assert [rule for rule, _ in host.check(COPY)] == found


@pytest.mark.parametrize(
    ("element", "type", "body", "wrong"),
    [
        ("float64", "float", "*y = *x", True),
        ("int64", "int", "*y = *x", True),
        ("int32", "float", "*y = *x", True),
        ("complex128", "float2", "*y = x->x", True),
        ("complex64", "float2", "*y = x->x", False),
        ("float32", "float4", "*y = x->x", False),
        ("uint32", "int", "*y = *x", False),
        ("uint8", "float", "*y = *x", False),
        ("uint64", "uint", "*y = *x", False),
        ("float16", "ushort", "*y = *x", False),
        ("float32", "uint", "*y = as_float(*x)", False),
        ("float64", "int", "*y = *(global double *)x", False),
        ("float64", "float", "*y = 0", False),
    ],
)
def test_element_types(host, element, type, body, wrong):
    host.launch(host.buffer(element), None)
    source = f"kernel void k(global {type} *x, global float *y) {{ {body}; }}"
    assert host.check(source) == [("buffer-type-mismatch", 10)] * wrong


def test_a_packed_record_against_a_padded_struct(host):
    record = packed_record("order", [("id", numpy_type("i2")), ("price", numpy_type("f4"))])
    host.launch(host.buffer(record))
    source = "struct S { short id; float price; }; kernel void k(global struct S *s) { s->id++; }"
    assert host.check(source) == [("buffer-type-mismatch", 10)]
    assert "at offset 4 on the device, but at offset 2 on the host" in host.said


@pytest.mark.parametrize(("read_as", "wrong"), [("int32", True), ("float32", False)])
def test_the_read_back_shows_the_type(host, read_as, wrong):
    out = host.buffer("int32")  # zeros, which clear any buffer
    host.launch(None, out)
    host.read(host.main, out, 0, 256, at(60), element=numpy_type(read_as))
    assert host.check(COPY) == [("buffer-type-mismatch", 11)] * wrong


def test_a_scratch_buffer_may_change_its_type(host):
    scratch = host.buffer("int32")
    host.launch(scratch, name="fill")
    host.launch(scratch, None)
    assert host.check(COPY + "kernel void fill(global int *x) { *x = 0; }") == []


@pytest.mark.parametrize(
    ("strides", "pitch", "wrong"),
    [((4, 48), 8, True), ((32, 4), 8, False), ((4, 48), 12, False), ((64, 4), 8, True)],
)
def test_views(host, strides, pitch, wrong):
    host.launch(host.buffer("float32", shape=(12, 8), strides=strides), value("int", pitch))
    source = "kernel void k(global float *a, int n) { int i = get_global_id(0) * n; a[i]++; }"
    assert host.check(source) == [("array-order-mismatch", 10)] * wrong


@pytest.mark.parametrize(("channel", "wrong"), [("UNORM_INT8", True), ("UNSIGNED_INT8", False)])
def test_image_formats_through_a_helper(host, channel, wrong):
    host.launch(host.memory(Image(kind="image2d_t", channel_type=f"CL_{channel}")), None)
    source = """uint red(read_only image2d_t i) { return read_imageui(i, (int2)0).x; }
    kernel void k(read_only image2d_t photo, global uint *x) { *x = red(photo); }"""
    assert host.check(source) == [("image-format-mismatch", 10)] * wrong


@pytest.mark.parametrize(
    ("sizes", "options", "wrong"),
    [
        (((20, 12), (8, 4)), "", True),
        (((20, 12), (8, 4)), "-cl-std=CL2.0", False),
        (((20, 12), (8, 4)), "-cl-std=CL2.0 -cl-uniform-work-group-size", True),
        (((N,), (64,)), "", False),
        (((round_up(N, 64),), (32,)), "", False),
        (((calculate("+", round_up(N, 64), 1),), (32,)), "", True),
    ],
)
def test_uneven_groups(host, sizes, options, wrong):
    host.launch(sizes=sizes)
    assert host.check("kernel void k() {}", options) == [("uneven-work-groups", 50)] * wrong


@pytest.mark.parametrize(("local", "wrong"), [((16, 4), True), ((8, 8), False), ((), False)])
def test_the_required_size(host, local, wrong):
    host.launch(sizes=((32, 32), local))
    source = "__attribute__((reqd_work_group_size(8, 8, 1))) kernel void k() {}"
    assert host.check(source) == [("required-size-mismatch", 50)] * wrong


def test_limits_are_the_devices_or_else_the_targets(host):
    source = "kernel void k(local int *a) { local int b[4096]; }"
    host.launch(LocalMemory(20 << 10), sizes=((4096,), (4096,)))
    assert host.check(source) == [("launch-over-limit", 50)] * 2
    assert "needs 36 KiB of local memory (20 KiB for `a`, 16 KiB that it declares)" in host.said
    assert {it.severity for it in host.findings} == {"warning"}
    host = Host(device=DeviceLimits("big", 4096, (4096, 4096, 64), 1 << 20))
    host.launch(LocalMemory(20 << 10), sizes=((4096,), (4096,)))
    assert host.check(source) == []
    host.launch(LocalMemory(4), sizes=((1, 1, 128), (1, 1, 128)), line=51)
    host.launch(LocalMemory(4), sizes=((512,), (512,)), line=52, work_group_size=256)
    assert host.check(source) == [("launch-over-limit", 51), ("launch-over-limit", 52)]


@pytest.mark.parametrize(
    ("position", "writes", "wrong"), [(0, False, False), (0, True, True), (1, False, True)]
)
def test_a_mapped_buffer(host, position, writes, wrong):
    buffers = [host.buffer(), host.buffer()]
    host.map(host.main, buffers[position], 0, 256, at(5), writes=writes, pointer="view")
    host.launch(*buffers)
    host.unmap(host.main, buffers[position], "view")
    host.launch(*buffers, line=51)
    assert host.check(COPY) == [("mapped-buffer", 50)] * wrong


@pytest.mark.parametrize("out_of_order", [False, True])
@pytest.mark.parametrize("order", ["none", "event", "finish", "marker", "barrier", "user event"])
def test_a_consumer_must_wait_for_its_producer(order, out_of_order):
    host = Host(out_of_order=out_of_order)
    other, middle = host.main if out_of_order else host.queue(), host.buffer()
    made = host.launch(host.buffer(), middle)
    wait = {"event": [made], "user event": [None]}.get(order, [])
    if order == "finish":
        host.finish(host.main)
    elif order == "marker":
        wait = [host.marker(host.main)]
    elif order == "barrier":
        host.barrier(other, [made])
    host.launch(middle, host.buffer(), name="j", on=other, line=51, wait=wait)
    assert host.check(COPY) == [("unordered-commands", 51)] * (order == "none")


def test_queues_may_share_an_input_and_the_halves_of_an_output(host):
    shared, out = host.buffer(), host.buffer()
    host.launch(shared, host.view(out, Buffer(origin=0, size=128)))
    host.launch(shared, host.view(out, Buffer(origin=128, size=128)), name="j", on=host.queue())
    assert host.check(COPY) == []


@pytest.mark.parametrize("then", ["nothing", "wait", "blocking read", "maybe finish", "escape"])
def test_a_read_that_does_not_block(host, then):
    out = host.buffer()
    host.launch(None, out)
    event = host.read(host.main, out, 0, 256, at(60), array="table#1", blocking=False)
    if then == "wait":
        host.wait([event])
    elif then == "blocking read":
        host.read(host.main, host.buffer())
    elif then == "maybe finish":
        with host.branch():
            host.finish(None)
    elif then == "escape":
        host.forget(event)
    host.touch("table#1", at(61))
    assert host.check(COPY) == [("unfinished-transfer", 61)] * (then == "nothing")
    assert then != "nothing" or "`out`" in host.findings[0].notes[0].message


def test_a_failed_call_is_explained_once():
    host = Host(recorded=True)
    kernel = host.kernel("p", "k")
    host.set_argument(kernel, 0, Scalar(8), span=at(1), error="CL_INVALID_ARG_SIZE")
    host.enqueue(host.main, kernel, (64,), (), at(2), error="CL_INVALID_KERNEL_ARGS")
    host.launch(INT, sizes=((0,), ()), error="CL_INVALID_GLOBAL_WORK_SIZE")
    host.read(host.main, host.buffer(), 4, 256, at(60))
    found = host.check("kernel void k(int n) {}")
    assert found == [("argument-mismatch", 1), ("failed-call", 50), ("failed-call", 60)]
    assert "a value of 8 bytes; the driver answered CL_INVALID_ARG_SIZE" in host.said
    assert "ends at byte 260 of a buffer of 256 bytes" in host.said


def test_one_fault_is_one_finding_and_each_launch_has_a_verdict(tmp_path, monkeypatch):
    monkeypatch.setenv("CLCHECK_CACHE_DIR", str(tmp_path))
    host = Host(recorded=True)
    for size in (64, 64, 64, 65, 66):
        host.launch(host.buffer("float32"), FLOAT, INT, sizes=((size,), (8,)))
    programs = [program(SCALE, host=host.uses()["p"])]
    fresh, cached = (lint_programs(programs, Selection(("launch",))) for _ in range(2))
    assert [it.rule for it in fresh.findings] == ["uneven-work-groups"]
    verdicts = [(it.count, it.global_size, it.verdict) for it in fresh.launches]
    assert verdicts == [(3, (64,), "safe"), (1, (65,), "faulty"), (1, (66,), "faulty")]
    assert all(it.reason for it in fresh.launches[1:])
    assert list(tmp_path.glob("results/*.json"))
    assert (cached.findings, cached.launches) == (fresh.findings, fresh.launches)


def test_a_recording_judges_only_what_ran():
    source = """int shared(int n) { return n / 0; }
    int idle(int n) { return n / 0; }
    kernel void k(global int *x) { x[get_global_id(0)] = shared(1); }
    kernel void j(global int *x) { x[0] = idle(get_global_id(0)) + shared(1); }"""
    host = Host(recorded=True)
    host.launch(host.buffer())
    assert {it.span.line for it in lint(source)} >= {1, 2}
    assert {it.span.line for it in lint(source, host=host.uses()["p"])} == {1}
    broken = lint(source + "kernel void b() { oops; }", host=host.uses()["p"])
    assert "undeclared-name" in {it.rule for it in broken}
