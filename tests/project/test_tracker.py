"""The state that the tracker keeps, and the arithmetic and the types that hosts share."""

import ctypes
import itertools
import random

import numpy
import pytest

from clcheck.project.host_numbers import calculate, difference, divides, round_up, show
from clcheck.project.host_types import c_type, numpy_type
from clcheck.project.launch_counts import MOST_DISTINCT
from clcheck.project.launches import Buffer, HostValue, LocalMemory, NullPointer, Scalar
from clcheck.project.tracker import Tracker

N, M = HostValue("n"), HostValue("m")


def launches(*argument_lists, tracker=None):
    tracker = tracker or Tracker()
    kernel = tracker.kernel("p", "k")
    for arguments in argument_lists:
        for position, argument in enumerate(arguments):
            tracker.set_argument(kernel, position, argument)
        tracker.enqueue(None, kernel, (8,), ())
    return tracker.uses()["p"].launches


def test_equal_launches_are_counted_with_the_least_that_their_buffers_held():
    tracker = Tracker()
    a, b = tracker.memory(Buffer(size=64)), tracker.memory(Buffer(size=64))
    tracker.write(None, a, 0, 16)
    apart, aliased = launches([a, b], [b, a], [a, b], [a, a], tracker=tracker)
    assert apart.times == 3
    assert [(it.value.identity, it.value.initialized) for it in apart.arguments] == [
        ("0", 16),
        ("1", 0),
    ]
    assert [(it.value.identity, it.value.initialized) for it in aliased.arguments] == [
        ("0", None)
    ] * 2


def test_values_of_different_classes_are_different_launches():
    assert len(launches([LocalMemory(8)], [NullPointer(8)])) == 2


def test_a_counter_does_not_make_launches_without_end():
    *distinct, rest = launches(*([Scalar(4, value=n)] for n in range(MOST_DISTINCT + 50)))
    assert len(distinct) == MOST_DISTINCT
    assert (rest.times, rest.arguments[0].value) == (50, Scalar(4))


def test_hazards_agree_with_a_search_of_the_graph_of_waits():
    from clcheck.findings import Span

    for seed in range(200):
        choose, tracker = random.Random(seed), Tracker()
        queues = [tracker.queue(), tracker.queue(), tracker.queue(out_of_order=True)]
        buffer, events, before, seen = tracker.memory(Buffer(size=4)), [], [], set()
        for n in range(8):
            queue = choose.choice(queues)
            waits = choose.sample(range(n), min(n, choose.randrange(2)))
            same = [i for i in range(n) if events[i].queue is queue and not queue.out_of_order]
            before.append(seen.union(*(before[i] | {i} for i in waits + same)))
            wait = [events[i] for i in waits]
            events.append(tracker.fill(queue, buffer, 0, 4, Span("", n), wait=wait))
            if choose.random() < 0.2:
                tracker.wait([events[i := choose.randrange(n + 1)]])
                seen |= before[i] | {i}
        uses = tracker.uses().values()
        found = {(it.first.span.line, it.second.span.line) for use in uses for it in use.hazards}
        assert found == {(i, n) for n in range(8) for i in range(n) if i not in before[n]}


def test_rounded_sizes():
    rounded = round_up(N, 64)
    assert show(rounded) == "(n + 63) / 64 * 64"
    masked = calculate("&", calculate("+", N, 63), ~63)
    assert difference(rounded, masked) == 0
    assert [divides(by, rounded) for by in (16, 64, 128)] == [True, True, None]
    assert divides(M, round_up(N, M))
    assert divides(8, calculate("-", N, calculate("%", N, 8)))
    assert divides(2, calculate("+", calculate("*", N, 2), 1)) is False


def test_what_is_said_of_a_formula_holds_for_all_values():
    choose = random.Random(0)

    def formula(depth):
        if not depth:
            leaf = choose.choice([N, M, 1, 2, 4, 6])
            return leaf, show(leaf)
        symbol, (left, a) = (
            choose.choice(["+", "-", "*", "/", "%", "<<", ">>", "&"]),
            formula(depth - 1),
        )
        right, b = formula(choose.randrange(depth) if symbol in "+-*" else 0)
        if symbol == "&":
            right, b = (number := choose.choice([-4, -6, 3])), str(number)
        return calculate(symbol, left, right), f"({a} {symbol} {b})"

    for _ in range(500):
        number, text = formula(3)
        for n, m in itertools.product((1, 3, 8), repeat=2):
            real, shown = (
                eval(it.replace("/", "//"), {"n": n, "m": m}) for it in (text, show(number))
            )
            assert shown == real, text
            assert divides(4, number) in (None, real % 4 == 0), text
            assert divides(M, number) in (None, real % m == 0), text


@pytest.mark.parametrize(
    "name",
    [
        "float32",
        "int",
        "uint",
        "intc",
        "float",
        "single",
        "complex",
        "bool",
        "<f4",
        "u1",
        "i8",
        "c8",
        "d",
        "H",
        "half",
        "longlong",
    ],
)
def test_numpy_names(name):
    real, ours = numpy.dtype(name), numpy_type(name)
    assert (ours.name, ours.kind[0], ours.size) == (real.name, real.kind, real.itemsize)


def test_c_names():
    real = {"unsigned short int": ctypes.c_ushort, "const long long": ctypes.c_longlong}
    assert all(c_type(name).size == ctypes.sizeof(type) for name, type in real.items())
    assert c_type("cl_float3")[1:4] == ("float", 16, 3)
    assert c_type("cl_mem") is c_type("float4") is None
