"""Arrays that are read further than they are filled, or that are too short for their group."""

from collections.abc import Iterator

from clcheck.analysis.beliefs.tiles import partial_fills, reads_past_count, short_arrays
from clcheck.checks.memory.guards import sides_of, written_test
from clcheck.checks.registry import Context, rule
from clcheck.findings import BufferPicture, Touch
from clcheck.symbolic import algebra as al
from clcheck.symbolic.terms import Const
from clcheck.symbolic.trace import Trace, call_notes
from clcheck.syntax.problems import Problem


@rule("partly-filled-tile", Trace)
def partly_filled_tile(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for store, limit, read in partial_fills(trace):
        coordinate, end = sides_of(limit, ctx)
        yield Problem(
            store.node,
            f"a work-item whose `{coordinate}` is `{end}` or more leaves its element of "
            f"`{store.region.name}` without a value, and the others of its group read it",
            "let each work-item store something, or read only the elements that were filled",
            [
                (written_test(trace, limit.test, store.node), "this expects such work-items"),
                (read.node, "the element is read here"),
                *call_notes(store.at),
            ],
        )


@rule("short-local-array", Trace)
def short_local_array(trace: Trace, ctx: Context) -> Iterator[Problem]:
    found = set()
    for subscript, size, evidence in short_arrays(trace):
        name, length, last = subscript.array, subscript.length, al.plus(size, -1)
        if name in found:
            continue
        found.add(name)
        picture = None
        if type(length) is Const:
            touch = Touch(f"work-item {last}", length.value, subscript.is_store)
            picture = BufferPicture(name, length.value, (touch,))
        yield Problem(
            subscript.node,
            f"`{name}` has `{length}` elements, and work-item `{last}` uses element `{length}`",
            "make the array one element longer",
            [(evidence, f"this is written for a group of `{size}`"), *call_notes(subscript.at)],
            picture=picture,
        )


@rule("read-past-count", Trace)
def read_past_count(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for read, store, count, test in reads_past_count(trace):
        yield Problem(
            read.node,
            f"`{ctx.stream.text(read.node)}` reaches element `{count}` of `{read.array}`, which is "
            "one past the last that was filled",
            "end the loop one step sooner",
            [
                (store.node, f"`{count}` counts the elements that are stored here"),
                (written_test(trace, test, read.node), "this lets the index reach it"),
                *call_notes(read.at),
            ],
        )
